"""The reference order: binary32 evaluation with every product and every sum rounded by itself.

Layers that are exact run in binary64, and a layer that reads one rounds its sums once, at the end.
An integer program runs by the rules of its first runtime.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netproof.model.errors import InputError
from netproof.model.maps import Numbers
from netproof.model.network import Layer, Network

Singles = NDArray[np.float32]

_BLOCK = 2**16  # sums worked on at once, so that they stay in the cache


class Running(NamedTuple):
    """A layer that the reference order runs, and in which type, for code that imitates it."""

    layer: Layer
    sources: tuple[int, ...]  # those that run
    sums_doubles: bool
    gives_doubles: bool


def running_layers(network: Network) -> dict[int, Running]:
    """By number, without the first half of each maximum, which only proofs need."""
    skipped = {layer.sources[-1] for layer in network.layers if layer.larger_of is not None}
    running: dict[int, Running] = {}
    for number, layer in enumerate(network.layers, start=1):
        if number in skipped:
            continue
        sources = tuple(source for source in layer.sources if source not in skipped)
        is_wide = any(source and running[source].gives_doubles for source in sources)
        is_wide |= layer.is_exact and layer.larger_of is None
        running[number] = Running(layer, sources, is_wide, is_wide and layer.is_exact)
    return running


@lru_cache(maxsize=4)
def has_binary32_weights(network: Network) -> bool:
    with np.errstate(all="ignore"):
        return all(
            (values.astype(np.float32) == values).all()
            for layer in network.layers
            if not (layer.is_exact or layer.rounds_weights)
            for values in (layer.map.values, layer.bias, layer.parameters)
        )


def require_binary32_weights(network: Network) -> None:
    if not has_binary32_weights(network):
        raise InputError(
            "the model has float64 weights; export it in float32 to run it in binary32"
        )


def with_rounded_weights(layer: Layer) -> Layer:
    """As a runtime has it, once it has dequantised the constants."""
    if not layer.rounds_weights:
        return layer
    weights = layer.map.changed(lambda values: values.astype(np.float32).astype(np.float64))
    return replace(layer, map=weights, bias=layer.bias.astype(np.float32).astype(np.float64))


def run_reference(network: Network, inputs: Singles) -> Singles:
    """The outputs [n, outputs] for inputs [n, inputs]."""
    require_binary32_weights(network)
    outputs = np.empty((len(inputs), network.outputs), np.float32)
    rows = max(1, _BLOCK // max(network.widths[1:]))
    with np.errstate(all="ignore"):
        for start in range(0, len(inputs), rows):
            outputs[start : start + rows] = _run_layers(network, inputs[start : start + rows])[-1].T
    return outputs


@np.errstate(all="ignore")
def first_fault(network: Network, x: Sequence[float]) -> str | None:
    """Where the reference order first meets a value that is not finite, at one input."""
    values = _run_layers(network, np.array([x], np.float32))
    if not np.isfinite(values[0]).all():
        return "an input overflows"
    for number, run in running_layers(network).items():
        if not np.isfinite(values[number]).all():
            fault = "is undefined or overflows" if run.layer.curve.has_domain else "overflows"
            return f"{network.place_of(number)} {fault}"
    return None


def _run_layers(network: Network, inputs: Singles) -> list[Numbers]:
    values: list[Numbers] = [np.ascontiguousarray(inputs.T, np.float32)]
    while len(values) < len(network.widths):
        layer = network.layers[len(values) - 1]
        if program := network.programs.get(len(values)):
            inner = [np.zeros((0, len(inputs)))] * (program.span - 1)
            values += [*inner, program.run(values[layer.sources[0]])]
            continue
        read = layer.sources if layer.larger_of is None else layer.sources[:-1]
        values.append(_run_layer(layer, np.concatenate([values[source] for source in read])))
    return values


def _run_layer(layer: Layer, terms: Numbers) -> Numbers:
    """Left to right from +0, with the bias last: [columns, n] to [units, n]."""
    if layer.larger_of is not None:
        a, b = terms[layer.larger_of.T]
        return np.asarray(np.where((a > b) | np.isnan(a), a, b))
    terms = terms.astype(np.float64) if layer.is_exact else terms
    layer = with_rounded_weights(layer) if terms.dtype == np.float64 else layer
    sums = layer.map.apply_in_order(terms) + layer.bias.astype(terms.dtype)[:, None]
    p = layer.parameters.T[:, :, None]
    if layer.is_exact:
        return layer.curve.rounded(sums, p)
    return layer.curve.rounded(sums.astype(np.float32, copy=False), p.astype(np.float32))
