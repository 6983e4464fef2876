"""A network and a region in integers, as `Netproof/Packed/Translation.lean` has them.

Nothing here is trusted. It only foresees what Lean will work out, so that the writer claims
bounds that Lean can confirm.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from netproof.exporting.lean.words import Format
from netproof.model.network import Activation, Network
from netproof.model.rounding import nearest_binary32
from netproof.model.specification import Region, Row
from netproof.model.verdict import Arithmetic

Rational = int | Fraction  # the common activations stay in integers, which are much faster
IntegerTerms = tuple[tuple[int, int], ...]  # (variable, nonzero coefficient)

_ROUNDOFF, _UNDERFLOW = Fraction(1, 2**24), Fraction(1, 2**150)


@dataclass(frozen=True)
class BrokenLine:
    """h = base + slope·z + sum of bend·max(z - kink, 0), within relative·|z| + absolute."""

    slope: Rational
    hinges: tuple[tuple[Rational, Rational], ...] = ()  # (kink, bend)
    base: Rational = 0
    relative: Rational = 0
    absolute: Rational = 0
    follows_hint: bool = False  # whether STEEP chooses a slope across the kink

    def at(self, z: Rational) -> Rational:
        bends: list[Rational] = [bend * (z - kink) for kink, bend in self.hinges if kink < z]
        return self.base + self.slope * z + sum(bends)

    def slope_after(self, z: Rational) -> Rational:
        return self.slope + sum(bend for kink, bend in self.hinges if kink <= z)

    def rounded(self, roundings: int = 1) -> "BrokenLine":
        return replace(self, relative=roundings * abs(self.slope * _ROUNDOFF), absolute=_UNDERFLOW)

    def scaled(self, grid: int) -> "BrokenLine":
        hinges = tuple((grid * kink, bend) for kink, bend in self.hinges)
        return replace(self, hinges=hinges, base=grid * self.base, absolute=grid * self.absolute)


@dataclass(frozen=True)
class GridUnit:
    """unit·z = terms·h + bias + error, with the error at most `noise`, or a binary32 sum's."""

    terms: IntegerTerms
    bias: int
    noise: int | None
    curve: BrokenLine

    @cached_property
    def norm(self) -> int:
        return sum(abs(weight) for _, weight in self.terms)


@dataclass(frozen=True)
class InputRange:
    lower: int
    upper: int
    rounded_ends: tuple[float, float] | None

    def node(self, unit: int) -> GridUnit:
        half = unit // 2
        return GridUnit(
            (), half * (self.lower + self.upper), half * (self.upper - self.lower), BrokenLine(1)
        )


@dataclass(frozen=True)
class Inequality:
    """terms·h + constant <= 0, or < 0: a row, times `factor` and on the grid."""

    terms: IntegerTerms
    constant: int
    strict: bool
    factor: int


def curve_of(activation: str, parameters: Sequence[float], rounding: bool) -> BrokenLine:
    match activation:
        case Activation.IDENTITY:
            return BrokenLine(1)
        case Activation.RELU:
            return BrokenLine(0, ((0, 1),), follows_hint=True)
        case Activation.ABS:
            return BrokenLine(-1, ((0, 2),), follows_hint=True)
        case Activation.CLIP:
            low, high = parameters
            cap = ((Fraction(high), -1),) if high < math.inf else ()
            if low == -math.inf:
                return BrokenLine(1, cap)
            return BrokenLine(0, ((Fraction(low), 1), *cap), base=Fraction(low))
        case Activation.LEAKY_RELU:
            slope = Fraction(parameters[0])
            curve = BrokenLine(slope, ((0, 1 - slope),), follows_hint=True)
        case Activation.DIVIDE:
            curve = BrokenLine(1 / Fraction(parameters[0]))
        case _:
            return _standard_curve(parameters[0], parameters[1], rounding)
    return curve.rounded() if rounding else curve


def _standard_curve(variance: float, epsilon: float, rounding: bool) -> BrokenLine:
    if rounding:
        deviation = np.sqrt(np.float32(variance) + np.float32(epsilon))
        return BrokenLine(1 / Fraction(float(deviation))).rounded(2)
    top, bottom = (Fraction(variance) + Fraction(epsilon)).as_integer_ratio()
    slope = Fraction(math.isqrt(top * bottom << 200), top << 100)
    return BrokenLine(slope, relative=slope / 2**90)


def neuron_nodes(network: Network, words: Format, rounding: bool, grid: int) -> list[GridUnit]:
    nodes = []
    for layer in network.layers:
        columns = network.columns(layer)
        for weights, bias, parameters in zip(
            layer.map.dense().tolist(), layer.bias.tolist(), layer.parameters.tolist(), strict=True
        ):
            terms = tuple((j, words.units(w)) for j, w in zip(columns, weights, strict=True) if w)
            curve = curve_of(layer.activation, parameters, rounding).scaled(grid)
            nodes.append(GridUnit(terms, grid * words.units(bias), None if rounding else 0, curve))
    return nodes


def input_range(
    low: Fraction, high: Fraction, arithmetics: frozenset[Arithmetic], grid: int
) -> InputRange:
    ends = [low, high] if Arithmetic.REAL in arithmetics else []
    rounded = None
    if Arithmetic.FLOAT32 in arithmetics:
        rounded = (_least_rounding(low), 0.0 - _least_rounding(-high))
        ends += map(Fraction, rounded)
    return InputRange(math.floor(min(ends) * grid), math.ceil(max(ends) * grid), rounded)


def _least_rounding(value: Fraction) -> float:
    """Lean's theorem lets a tie go either way."""
    nearest = nearest_binary32(value)
    below = Fraction(nearest) - Fraction(2) ** step_below(nearest)
    return float(below) if Fraction(nearest) + below == 2 * value else nearest


def step_below(value: float) -> int:
    """The exponent of the distance down to the next binary32 number."""
    gap = value - float(np.nextafter(np.float32(value), np.float32(-np.inf)))
    return math.frexp(gap)[1] - 1


def inequality(
    row: Row, network: Network, ranges: Sequence[InputRange], rounding: bool, grid: int
) -> Inequality:
    terms = [(network.starts[-2] + k, c) for k, c in row.outputs] + list(row.inputs)
    factor = math.lcm(*(c.denominator for _, c in terms))
    constant = row.constant - (_allowance(row, ranges, grid) if rounding else 0)
    whole = tuple((variable, int(factor * c)) for variable, c in terms)
    return Inequality(whole, math.floor(factor * grid * constant), row.strict, factor)


def _allowance(row: Row, ranges: Sequence[InputRange], grid: int) -> Rational:
    if not row.inputs and sorted(c for _, c in row.outputs) == [-1, 1]:
        return _rounding_error(abs(row.constant))
    return sum(
        abs(c) * _rounding_error(Fraction(max(ranges[i].upper, -ranges[i].lower), grid))
        for i, c in row.inputs
    )


def _rounding_error(size: Fraction) -> Fraction:
    return (1 + Fraction(1, 2**20)) * _ROUNDOFF * size + 4 * _UNDERFLOW


def exact_grid(network: Network, region: Region, splits: Sequence[float]) -> tuple[int, int]:
    """What an exactly tight proof needs: a grid that has every number of the claim on it, and the
    step between bounds at which every activation's value is on the grid too."""
    curves = [
        curve_of(layer.activation, parameters, rounding=False)
        for layer in network.layers
        if layer.activation is not Activation.STANDARDISE
        for parameters in layer.parameters.tolist()
    ]
    numbers: list[Rational] = [*region.lower, *region.upper, *map(Fraction, splits)]
    numbers += [row.constant for rows in (region.constraints, *region.cases) for row in rows]
    numbers += [kink for curve in curves for kink, _ in curve.hinges]
    step = math.lcm(*(curve.slope.denominator for curve in curves))
    return math.lcm(*(number.denominator for number in numbers)), step
