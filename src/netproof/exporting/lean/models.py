"""A model and its regions as values of the types in `Netproof/Statement/`. This is trusted."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from netproof.exporting.lean.outcome import NotChecked
from netproof.exporting.lean.project import library_sources
from netproof.exporting.lean.terms import Call, LeanValue, Some, call
from netproof.exporting.lean.words import Format, format_of
from netproof.model.curves.quantise import BLUR, TAIL
from netproof.model.maps import Floats
from netproof.model.network import Activation, Layer, Network
from netproof.model.products import Products
from netproof.model.specification import Case, Region, Row

_ON_FLOATS: dict[str, str] = {
    **{name: name for name in ("identity", "relu", "abs", "clip", "divide", "standardise")},
    Activation.LEAKY_RELU: "leakyRelu",
}
# By which of its ends are finite.
_CLIPS = {(1, 1): "clip", (1, 0): "at_least", (0, 1): "at_most", (0, 0): "identity"}


class NamedCurve(NamedTuple):
    """An entry of the table in `Statement/Curves.lean`."""

    name: str
    parameters: tuple[float, ...] = ()


class Gate(NamedTuple):
    terms: tuple[tuple[int, float | Fraction], ...]
    pairs: tuple[tuple[int, int], ...]
    bias: float | Fraction
    curve: NamedCurve
    extra: int | None  # None if it is exact

    @property
    def term(self) -> LeanValue:
        curve = Call(self.curve.name, (list(self.curve.parameters),))
        extra = None if self.extra is None else Some(self.extra)
        return list(self.terms), list(self.pairs), self.bias, curve, extra


def is_plain(network: Network) -> bool:
    """Whether Lean has it as a `Network`, which runs on `Float32` itself, or else as a `Graph`."""
    return network.rounds_inputs and all(
        layer.activation in _ON_FLOATS
        and not (layer.is_exact or layer.is_product or layer.rounds_weights)
        for layer in network.layers
    )


def network_term(network: Network) -> LeanValue:
    words = format_of(network)
    neurons = [
        (reads, activation(layer.activation, p, words), bias, words.bits(weights))
        for layer in network.layers
        for (reads, weights), p, bias in zip(
            rows_of(network, layer), layer.parameters, words.bits(layer.bias), strict=True
        )
    ]
    return words.fields, network.inputs, network.outputs, neurons


def graph_term(network: Network, function_error: Fraction) -> LeanValue:
    parts = [call("gates", gate_terms(network))]
    return [], network.inputs, network.outputs, network.rounds_inputs, function_error, parts


def gate_terms(network: Network) -> list[LeanValue]:
    return [gate.term for layer in network.layers for gate in gates(network, layer)]


def rows_of(network: Network, layer: Layer) -> Iterator[tuple[list[int], Floats]]:
    """What each unit reads, and the weights."""
    rows = layer.map.rows(np.arange(layer.units))
    variables = network.columns(layer)[rows.columns]
    return ((variables[a:b].tolist(), rows.values[a:b]) for a, b in pairwise(rows.starts))


def activation(name: str, parameters: Floats, words: Format) -> Call:
    arguments: list[LeanValue] = words.bits(parameters)
    if name == Activation.CLIP:
        ends = zip(arguments, np.isfinite(parameters), strict=True)
        arguments = [Some(word) if is_finite else None for word, is_finite in ends]
    return call(_ON_FLOATS[name], *arguments)


def gates(network: Network, layer: Layer) -> Iterator[Gate]:
    sums: list[tuple[LeanValue, LeanValue]]
    if isinstance(layer.map, Products):
        pairs = network.columns(layer)[layer.map.pairs].transpose(1, 2, 0).tolist()
        sums = [((), tuple(map(tuple, unit))) for unit in pairs]
    else:
        sums = [
            (tuple(term for term in zip(reads, weights.tolist(), strict=True) if term[1]), ())
            for reads, weights in rows_of(network, layer)
        ]
    extra = None if layer.is_exact else layer.extra_roundings
    for parts, bias, p in zip(sums, layer.bias.tolist(), layer.parameters.tolist(), strict=True):
        whole = Fraction(bias) + Fraction(p[TAIL]) if layer.curve.is_stepped else bias
        yield Gate(*parts, whole, named_curve(layer.activation, tuple(p)), extra)


@cache
def _require_defined(name: str) -> None:
    if f'"{name}", ['.encode() not in library_sources()["Netproof/Statement/Curves.lean"]:
        raise NotChecked(f"Lean's library has no definition of {name}.")


def named_curve(name: str, p: tuple[float, ...]) -> NamedCurve:
    _require_defined(name)
    if name == Activation.CLIP:
        is_finite = np.isfinite(p)
        return NamedCurve(_CLIPS[tuple(is_finite)], tuple(np.array(p)[is_finite].tolist()))
    return NamedCurve(str(name), (*p[:TAIL], p[BLUR]) if name == "quantise" else p)


def region_term(region: Region) -> LeanValue:
    box, ball = list(zip(region.lower, region.upper, strict=True)), region.ball
    rows = list(map(row_term, region.constraints)), cases_term(region.cases)
    whole = list(region.integers), list(map(list, region.one_hot))
    axes = list(zip(*ball[1:], strict=True)) if ball else []
    return box, *rows, *whole, not ball or ball.norm == 2, axes


def cases_term(cases: tuple[Case, ...]) -> LeanValue:
    return [list(map(row_term, case)) for case in cases]


def row_term(row: Row) -> LeanValue:
    return list(row.outputs), list(row.inputs), row.constant, row.strict
