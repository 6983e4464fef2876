"""Two runs of alike networks, as one run and the differences of twin units.

With z and h for the first run, the second has `z' = z + D` and `h' = h + E`, where

    D = W'·E_before + (W' - W)·h_before + b' - b + both runs' rounding        E = act(z') - act(z)

Whatever the runs share then cancels in every bound. E also lies in a sector, between the least and
the greatest slope of the activation times D. That is the one fact that a checker adds.
"""

import math
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from netproof.model.curve import Logistic
from netproof.model.maps import Dense, Floats, Map, Sparse
from netproof.model.network import Layer, Network, Sector
from netproof.model.smooth import Smooth

_WHOLE = 2.0**24  # noise on this many times a value can be as large as the value
_MOST_ROUNDINGS, _LARGEST_BIAS = 2**16, 2.0**60


class Twin(NamedTuple):
    """Sources: a layer of the first run, its twin, and the second less the first."""

    first: int
    second: int
    difference: int


class Copy(NamedTuple):
    """Sources, or 0: where one layer of a model lies in one run. Lean is told of these."""

    values: int
    sums: int  # which a second run does not compute itself
    errors: int = 0  # the noise that stands for their rounding


def are_alike(one: Network, other: Network) -> bool:
    """Whether every unit has a twin, so that they differ only in weights and biases."""
    if one.programs or other.programs:  # each needs its own run of layers
        return False
    return one.widths == other.widths and all(
        (a.sources, a.activation, a.is_product) == (b.sources, b.activation, b.is_product)
        and np.array_equal(a.parameters, b.parameters)
        for a, b in zip(one.layers, other.layers, strict=True)
    )


class Twins:
    """Adds layers to those of a graph."""

    def __init__(self, inputs: int, layers: list[Layer]) -> None:
        self._inputs, self._layers = inputs, layers
        self.copies: list[tuple[Copy, Copy]] = []  # by layer of the models

    def run(self, one: Network, other: Network, given: Twin, is_same_input: bool) -> Twin:
        """The outputs of alike networks, for inputs that are already rounded."""
        twins = [given]
        for a, b in zip(one.layers, other.layers, strict=True):
            twins.append(self._layer(a, b, [twins[source] for source in a.sources]))
        if is_same_input and one.digest == other.digest:  # they differ by rounding alone
            return twins[-1]._replace(difference=self._as_large_as((twins[-1].difference,), 1))
        return twins[-1]

    def _layer(self, a: Layer, b: Layer, reads: list[Twin]) -> Twin:
        firsts, seconds, differences = zip(*reads, strict=True)
        if a.is_product or not (_has_modest_budget(a) and _has_modest_budget(b)):
            first, second = self._add(_reading(a, firsts)), self._add(_reading(b, seconds))
            self.copies.append((Copy(first, first), Copy(second, second)))
            return Twin(first, second, self._sum({second: 1, first: -1}))
        matrix = Dense(a.map.dense())  # as lowering 1 has it, which certificates hash
        sums = replace(
            _reading(a, firsts), map=matrix, activation="identity", parameters=np.zeros(0)
        )
        z, zeros = self._add(sums), np.zeros(a.units)
        parts = {self._add(Layer(differences, b.map, zeros, is_exact=True)): 1.0}
        parts |= self._change_of_weights(a, b, firsts)
        errors = [
            0 if layer.is_exact else self._rounding(layer, sources)
            for layer, sources in ((a, firsts), (b, seconds))
        ]
        change = self._sum(parts | dict.fromkeys(filter(None, errors), 1.0), "bridge")
        if is_linear := a.activation == "identity":
            first, second = z, self._sum({z: 1, change: 1})
        else:
            first, second = self._activate(a, {z: 1}), self._activate(b, {z: 1, change: 1})
        self.copies.append((Copy(first, z, errors[0]), Copy(second, 0, errors[1])))
        if is_linear:
            return Twin(first, second, change)
        curve = a.curve
        if curve.has_domain or not (a.is_piecewise_linear or isinstance(curve, Logistic | Smooth)):
            return Twin(first, second, self._sum({second: 1, first: -1}))
        # The sector is widest beside D / 2, so what is left of E after that has a narrow interval.
        sector = Sector(first, second, change, 0.5)
        rest = self._sum({second: 1, first: -1, change: -0.5}, "bridge", sector)
        whole = self._sum({rest: 1, change: 0.5}, "bridge", sector._replace(slope=0.0))
        return Twin(first, second, whole)

    def _change_of_weights(self, a: Layer, b: Layer, sources: tuple[int, ...]) -> dict[int, float]:
        """The parts of `(W' - W)·h + b' - b`, with their signs."""
        if _have_one_layout(a.map, b.map):
            weights, bias = _difference(a.map.values, b.map.values), _difference(a.bias, b.bias)
            if weights is not None and bias is not None:
                if not (weights.any() or bias.any()):
                    return {}
                change = a.map.changed(lambda _: weights)
                return {self._add(Layer(sources, change, bias, is_exact=True)): 1.0}
        return {
            self._add(Layer(sources, layer.map, layer.bias, is_exact=True)): sign
            for layer, sign in ((b, 1.0), (a, -1.0))
        }

    def _rounding(self, layer: Layer, sources: tuple[int, ...]) -> int:
        """Noise as large as the layer's budget, `gamma(k)·mass + 2·k·underflow`. Its own mass is
        over the layer's, so it is in range only if the layer would be."""
        count = _roundings(layer)
        times = math.ceil(count / (1 - Fraction(count, 2**24)))
        underflow = 2.0**-100 if layer.extra_roundings else 2.0**-150
        bias = times * (np.abs(layer.bias) + 2 * underflow * _WHOLE)
        above = np.nextafter(bias.astype(np.float32), np.float32(np.inf)).astype(np.float64)
        sizes, is_folded = self._as_large_as(sources, times), layer.extra_roundings > 0
        weights = layer.map.magnitudes  # so that one choice of `sizes` serves every unit at once
        extra, rounds = int(is_folded), layer.rounds_weights
        return self._add(
            Layer((sizes,), weights, above, "noise", extra_roundings=extra, rounds_weights=rounds)
        )

    def _as_large_as(self, sources: tuple[int, ...], times: int) -> int:
        """0 over the reals; in binary32, anything up to so many times the size of each value."""
        width = sum(map(self._width, sources))
        scale = Sparse.gathering(np.arange(width)[:, None], np.array(times * _WHOLE), width)
        return self._add(Layer(sources, scale, np.zeros(width), "noise"))

    def _activate(self, layer: Layer, parts: dict[int, float]) -> int:
        curve = layer.curve
        is_exact = layer.is_exact or not (curve.roundings or curve.is_approximated)
        settings = layer.activation, layer.parameters, min(layer.extra_roundings, 1), is_exact
        weights, zeros = self._adding(parts), np.zeros(layer.units)
        node, rounds = layer.node, layer.rounds_weights
        return self._add(
            Layer(tuple(parts), weights, zeros, *settings, node=node, rounds_weights=rounds)
        )

    def _sum(
        self, parts: dict[int, float], activation: str = "identity", sector: Sector | None = None
    ) -> int:
        weights = self._adding(parts)
        zeros = np.zeros(weights.shape[0])
        return self._add(
            Layer(tuple(parts), weights, zeros, activation, is_exact=True, sector=sector)
        )

    def _adding(self, parts: dict[int, float]) -> Sparse:
        """Sources of one width, each times its number."""
        width = self._width(next(iter(parts)))
        columns = np.arange(width)[:, None] + width * np.arange(len(parts))
        return Sparse.gathering(columns, np.array([*parts.values()], float), width * len(parts))

    def _width(self, source: int) -> int:
        return self._layers[source - 1].units if source else self._inputs

    def _add(self, layer: Layer) -> int:
        self._layers.append(layer)
        return len(self._layers)


def _reading(layer: Layer, sources: tuple[int, ...]) -> Layer:
    return replace(layer, sources=sources, larger_of=None)


def _roundings(layer: Layer) -> int:
    return int(layer.map.terms.max()) + 1 + layer.extra_roundings


def _has_modest_budget(layer: Layer) -> bool:
    return _roundings(layer) <= _MOST_ROUNDINGS and np.abs(layer.bias).max() <= _LARGEST_BIAS


def _have_one_layout(a: Map, b: Map) -> bool:
    is_alike = type(a) is type(b) and a.values.shape == b.values.shape
    return is_alike and all(map(np.array_equal, a.layout, b.layout))


def _difference(a: Floats, b: Floats) -> Floats | None:
    """`b - a`, if binary64 holds it exactly: subtracting the larger from a sum never rounds."""
    difference = b - a
    is_exact = (b - difference == a).all() and (difference + a == b).all()
    return difference if is_exact else None
