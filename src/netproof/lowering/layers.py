"""Steps become layers. Steps are joined only where one layer rounds exactly as they do."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from netproof.lowering.expressions import single
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import (
    MAX_NUMBERS,
    PADDING,
    STAND_INS,
    Primitive,
    RecordedStep,
    Signal,
    UnitNumbers,
    reads_exactly,
)
from netproof.model.convolution import Convolution
from netproof.model.errors import InputError, naming
from netproof.model.forward import run_outputs
from netproof.model.maps import NOTHING, Dense, Floats, Map, Sparse
from netproof.model.network import Layer, Network, maximum_layers
from netproof.model.products import Products

# Certificates hash each map in its form, so these choices must not change.
_SPARSE_FROM = 16  # columns for each weight that is not zero
_ALWAYS_DENSE = 2**10  # weights
_QUANTISED_ROUNDINGS = 8  # docs/int8.md counts them

StepSources = Mapping[
    RecordedStep, list[RecordedStep]
]  # each step, in running order, with those that it reads
# Given the sources, each step's reader if it has only one, and the steps of each layer: the extra
# roundings that a runtime's rewrites may add to each step, and why those may not be enough.
Folding = Callable[
    [StepSources, Mapping[RecordedStep, RecordedStep], list[list[RecordedStep]]],
    tuple[Mapping[RecordedStep, int], str | None],
]


@dataclass(frozen=True)
class Assembly:
    layers: tuple[Layer, ...]
    float32_refusal: str | None
    places: UnitNumbers  # of each unit, as in `TensorRead`


def to_layers(recorder: Recorder, outputs: Signal, folding: Folding) -> Assembly:
    """The layers that lead to the outputs, with the budget that the runtime's `folding` needs."""
    recorder.require_modest()
    steps = recorder.steps
    last = next(step for step in reversed(steps) if step.first <= outputs.units.flat[0])
    if last.kind is Primitive.INPUT or not reads_exactly(outputs.units, last):
        recorder.copy(outputs)
        last = steps[-1]
    owner = np.repeat(np.arange(len(steps)), [step.units for step in steps])
    sources = _needed_steps(steps, last, owner)
    for step in sources:
        if step.activation in STAND_INS:
            raise InputError(f"{step.node}: {STAND_INS[step.activation]}")
    readers = defaultdict(list)
    for step, read in sources.items():
        for source in read:
            readers[source].append(step)
    sole_reader = {step: found[0] for step, found in readers.items() if len(found) == 1}
    chains = _chains(sources, sole_reader)
    extra, refusal = folding(sources, sole_reader, chains)

    number, layers = {steps[0]: 0}, list[Layer]()
    column, maps = np.zeros(len(owner) + 1, np.intp), dict[object, Map]()
    for chain in chains:
        with naming(chain[-1].node):
            layers += _layers(
                chain, sources[chain[0]], number, extra, column, maps, len(layers) + 1
            )
        if recorder.constants.has_dequantised:
            layers[-1] = _with_quantised_budget(layers[-1], chain[0])
            refusal = refusal or _rounded_parameter(layers[-1])
        if chain[-1].is_sum and any(step.kind is Primitive.PAIRS for step in readers[chain[-1]]):
            layers[-1] = replace(layers[-1], activation="factor")
        number[chain[-1]] = len(layers)
    return Assembly(tuple(layers), refusal, _places(steps, chains, number, layers))


def _places(
    steps: list[RecordedStep],
    chains: list[list[RecordedStep]],
    number: Mapping[RecordedStep, int],
    layers: list[Layer],
) -> UnitNumbers:
    """A chain's last step is its layer's values, and the one before an activation its sums."""
    places = np.full(steps[-1].first + steps[-1].units, NOTHING)
    starts = np.cumsum([0, steps[0].units, *(layer.units for layer in layers)])
    for *earlier, last in [steps[:1], *chains]:
        own = 2 * (starts[number[last]] + np.arange(last.units))
        places[last.first : last.first + last.units] = own
        if earlier and last.kind is Primitive.ACTIVATION:
            places[earlier[-1].first : earlier[-1].first + last.units] = own + 1
    return places


def _with_quantised_budget(layer: Layer, first: RecordedStep) -> Layer:
    """Dequantising a weight rounds, and so do the scales and the quotient of a quantiser."""
    constants = np.concatenate([layer.map.values.ravel(), layer.bias])
    is_plain = first.kind not in (Primitive.PRODUCT, Primitive.PAIRS) and not layer.curve.is_stepped
    if layer.is_exact or (is_plain and single(constants).dtype == np.float32):
        return layer
    roundings = layer.extra_roundings + _QUANTISED_ROUNDINGS
    return replace(layer, extra_roundings=roundings, rounds_weights=True)


def _rounded_parameter(layer: Layer) -> str | None:
    """That budget is for the terms of a sum. A curve may magnify its parameter's rounding."""
    if layer.is_exact or layer.curve.is_stepped or single(layer.parameters).dtype == np.float32:
        return None
    return f"at {layer.node}, it uses a dequantised constant other than as a weight or a bias"


def fixed_values(recorder: Recorder, x: Signal) -> Floats:
    """The rough values of a signal that is computed from constants alone."""
    recorder.reserve([recorder.steps[-1].first])
    layers = to_layers(recorder, x, folding=lambda *_: ({}, None)).layers
    network = Network(recorder.steps[0].units, layers)
    return run_outputs(network, np.zeros((1, network.inputs))).ravel()


def _needed_steps(
    steps: list[RecordedStep], last: RecordedStep, owner: UnitNumbers
) -> dict[RecordedStep, list[RecordedStep]]:
    """The steps that lead to the last, each with its sources in the order that it reads them."""
    sources, needed = {}, {last}
    for step in reversed(steps[1:]):
        if step in needed:
            indices = owner[_reads_in_order(step)]
            changes = indices[1:][indices[1:] != indices[:-1]]
            in_order = dict.fromkeys(indices[:1].tolist() + changes.tolist() or [0])
            sources[step] = [steps[index] for index in in_order]
            needed.update(sources[step])
    return dict(reversed(sources.items()))


def _reads_in_order(step: RecordedStep) -> UnitNumbers:
    """The units that the step reads, each at least once, in the order of their first use."""
    if step.windows is None:
        return np.asarray(step.reads[step.reads != PADDING])
    offsets, places = np.nonzero(step.windows != PADDING)
    never = step.windows.size * step.reads.shape[2]
    first_use = np.full(step.reads.shape[3], never)
    span = len(step.windows) * step.reads.shape[2]
    np.minimum.at(first_use, step.windows[offsets, places], places * span + offsets)
    times = first_use + len(step.windows) * np.arange(step.reads.shape[2])[:, None]
    order = np.argsort(times, axis=None, kind="stable")
    return step.reads.reshape(-1, times.size)[:, order].ravel()


def _chains(
    sources: StepSources, sole_reader: Mapping[RecordedStep, RecordedStep]
) -> list[list[RecordedStep]]:
    """The steps of each layer: a sum, then perhaps its bias, then perhaps its activation."""
    chains: dict[RecordedStep, list[RecordedStep]] = {}  # by last step
    for step, (source, *_) in sources.items():
        joins = (
            source in chains
            and source.is_sum
            and source.is_exact == step.is_exact
            and sole_reader.get(source) is step
            and (step.kind is Primitive.ACTIVATION or _is_bias(step, source, sources))
            and reads_exactly(step.reads, source)
        )
        chains[step] = [*chains.pop(source), step] if joins else [step]
    return list(chains.values())


def _is_bias(step: RecordedStep, source: RecordedStep, sources: StepSources) -> bool:
    """A step that rounds an exact value, such as a quotient, does so before anything is added."""
    rounds_first = not source.is_exact and any(read.is_exact for read in sources[source])
    return step.kind is Primitive.SHIFT and source.shift is None and not rounds_first


def _layers(
    chain: list[RecordedStep],
    sources: list[RecordedStep],
    number: Mapping[RecordedStep, int],
    extra: Mapping[RecordedStep, int],
    column: UnitNumbers,
    maps: dict[object, Map],
    own_number: int,
) -> tuple[Layer, ...]:
    """`column` is scratch space, with a place for each unit and a last one for padding."""
    first, last, width = chain[0], chain[-1], 0
    for source in sources:
        column[source.first : source.first + source.units] = np.arange(width, width + source.units)
        width += source.units
    column[PADDING] = NOTHING
    numbers = tuple(number[source] for source in sources)
    if first.kind is Primitive.MAXIMUM:
        return maximum_layers(numbers, width, column[first.reads], own_number)
    weights = _shared_map(first, column[first.reads], width, maps)
    bias = next((step.shift for step in chain if step.shift is not None), np.zeros(first.units))
    roundings = max(extra.get(step, 0) for step in chain)
    roundings += max(step.own_roundings or 0 for step in chain)
    curve = last.activation, last.parameters
    return (Layer(numbers, weights, bias, *curve, roundings, last.is_exact, node=last.node),)


def _shared_map(
    step: RecordedStep, columns: UnitNumbers, width: int, maps: dict[object, Map]
) -> Map:
    """Steps that use one stored matrix alike, as at each time of a sequence, hold it once."""
    if step.kind is not Primitive.PRODUCT or step.windows is not None or len(columns) > 1:
        return _map(step, columns, width)
    matrix = step.factors  # the steps keep it alive, so no other has its address
    key = matrix.ctypes.data, matrix.shape, matrix.strides, matrix.dtype, columns.tobytes(), width
    if key not in maps:
        maps[key] = _map(step, columns, width)
    return maps[key]


def _map(step: RecordedStep, columns: UnitNumbers, width: int) -> Map:
    if step.kind is Primitive.PAIRS:
        left, right = np.hsplit(columns, 2)
        return Products.of(left, right, width)
    if step.windows is not None:
        try:
            return Convolution(step.factors, columns, step.windows, width)
        except InputError:  # no one order of the terms suits every place
            return _written_out(step, columns, width)
    if step.kind is not Primitive.PRODUCT or _SPARSE_FROM * columns.shape[1] <= width:
        return Sparse.gathering(columns, step.factors, width)
    matrix = step.factors
    if not np.array_equal(columns, [np.arange(width)]):
        matrix = np.zeros((step.units, width + 1), matrix.dtype)
        matrix[np.arange(step.units)[:, None], columns] = step.factors
        matrix = matrix[:, :width]
    if matrix.size < _ALWAYS_DENSE or _SPARSE_FROM * np.count_nonzero(matrix) > matrix.size:
        return Dense(matrix)
    owners, kept = np.nonzero(matrix)
    starts = np.searchsorted(owners, np.arange(step.units + 1))
    return Sparse(matrix[owners, kept], starts, kept, width, written=matrix)


def _written_out(step: RecordedStep, columns: UnitNumbers, width: int) -> Sparse:
    assert step.windows is not None
    if step.units * step.factors[0, 0].size > MAX_NUMBERS:
        raise InputError(f"written out it exceeds the limit of {MAX_NUMBERS:,} weights")
    reads = np.where(step.windows == PADDING, NOTHING, columns[..., step.windows])
    tables = np.broadcast_arrays(np.moveaxis(reads, 4, 2)[:, :, None], step.factors[:, :, None])
    return Sparse.gathering(
        tables[0].reshape(step.units, -1), tables[1].reshape(step.units, -1), width
    )
