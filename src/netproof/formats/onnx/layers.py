"""Steps become layers. Steps are joined only where one layer rounds exactly as they do."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from netproof.formats.onnx import folding
from netproof.formats.onnx.steps import (
    MAX_NUMBERS,
    PADDING,
    Kind,
    Recorder,
    Signal,
    Step,
    Units,
    reads_exactly,
)
from netproof.formats.reading import naming
from netproof.model.errors import InputError
from netproof.model.network import Layer


@dataclass(frozen=True)
class Assembly:
    layers: tuple[Layer, ...]
    float32_refusal: str | None


def assemble(recorder: Recorder, outputs: Signal) -> Assembly:
    """The layers that lead to the outputs."""
    steps = recorder.steps
    last = next(step for step in reversed(steps) if step.first <= outputs.units.flat[0])
    if last.kind is Kind.INPUT or not reads_exactly(outputs.units, last):
        recorder.copy(outputs)
        last = steps[-1]
    owner = np.repeat(np.arange(len(steps)), [step.units for step in steps])
    sources = _needed_steps(steps, last, owner)
    readers = defaultdict(list)
    for step, read in sources.items():
        for source in read:
            readers[source].append(step)
    sole_reader = {step: found[0] for step, found in readers.items() if len(found) == 1}
    chains = _chains(sources, sole_reader)

    extra: dict[Step, int] = {}
    refusal = None
    dense = {(chain[0], chain[1]) for chain in chains if chain[1:] and chain[1].kind is Kind.SHIFT}
    for run in folding.foldable_runs(sources, sole_reader):
        if tuple(run) not in dense:  # a sum and its bias may take any order already
            extra |= folding.extra_roundings(run)
            refusal = refusal or folding.refusal(run, recorder.fixed_weights)

    if sum(c[0].units * sum(s.units for s in sources[c[0]]) for c in chains) > MAX_NUMBERS:
        raise InputError(f"as dense layers it exceeds the limit of {MAX_NUMBERS:,} weights")
    number = {steps[0]: 0} | {chain[-1]: n for n, chain in enumerate(chains, start=1)}
    column = np.zeros(len(owner) + 1, np.intp)
    layers = [_layer(chain, sources[chain[0]], number, extra, column) for chain in chains]
    return Assembly(tuple(layers), refusal)


def _needed_steps(steps: list[Step], last: Step, owner: Units) -> dict[Step, list[Step]]:
    """The steps that lead to the last, each with its sources in the order that it reads them."""
    sources, needed = {}, {last}
    for step in reversed(steps[1:]):
        if step in needed:
            indices = owner[step.reads[step.reads != PADDING]]
            changes = indices[1:][indices[1:] != indices[:-1]]
            in_order = dict.fromkeys(indices[:1].tolist() + changes.tolist() or [0])
            sources[step] = [steps[index] for index in in_order]
            needed.update(sources[step])
    return dict(reversed(sources.items()))


def _chains(sources: folding.Sources, sole_reader: Mapping[Step, Step]) -> list[list[Step]]:
    """The steps of each layer: a sum, then perhaps its bias, then perhaps its activation."""
    chains: dict[Step, list[Step]] = {}  # by last step
    for step, (source, *_) in sources.items():
        joins = (
            source in chains
            and source.kind is not Kind.ACTIVATION
            and sole_reader.get(source) is step
            and (step.kind is Kind.ACTIVATION or (step.kind is Kind.SHIFT and source.shift is None))
            and reads_exactly(step.reads, source)
        )
        chains[step] = [*chains.pop(source), step] if joins else [step]
    return list(chains.values())


def _layer(
    chain: list[Step],
    sources: list[Step],
    number: Mapping[Step, int],
    extra: Mapping[Step, int],
    column: Units,
) -> Layer:
    """`column` is scratch space, with a place for each unit and a last one for padding."""
    first, last, width = chain[0], chain[-1], 0
    for source in sources:
        column[source.first : source.first + source.units] = np.arange(width, width + source.units)
        width += source.units
    column[PADDING] = width
    weights = np.zeros((first.units, width + 1))
    weights[np.arange(first.units)[:, None], column[first.reads]] = first.factors
    bias = next((step.shift for step in chain if step.shift is not None), np.zeros(first.units))
    with naming(last.node):
        return Layer(
            tuple(number[source] for source in sources),
            weights[:, :width],
            bias,
            last.activation,
            last.parameters,
            max(extra.get(step, 0) for step in chain),
        )
