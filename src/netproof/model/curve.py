"""What netproof has to know of an activation: its values, bounds and linear relaxation.

Each is a file in `curves/`. Arrays broadcast. `low` and `high` are pre-activation bounds, and `p`
holds the unit's parameters along its first axis. `checker/rule.py` defines g and m.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from netproof.model.errors import InputError
from netproof.model.maps import Floats, Numbers

Interval = tuple[Fraction, Fraction]
TINY = 2.0**-400  # more than binary64 underflow can lose anywhere in a proof


class Undefined(ArithmeticError, InputError):
    """A value is outside a curve's domain, or too large to write down."""


def clamp(z: Any, low: Floats, high: Floats) -> Floats:
    """`np.clip`, which is several times slower on a few numbers."""
    return np.asarray(np.minimum(np.maximum(z, low), high))


class Curve:
    """A function of one variable. The defaults suit one that is linear between its `kinks`."""

    name: str
    parameters = 0
    roundings = 0  # of its result, in binary32
    is_approximated = False  # by runtimes, so that float32 assumes the function error
    is_rational = True  # piecewise linear, with values that are rational at every rational
    is_linear = False
    is_factor = False  # the identity, as an operand of products
    is_bridge = False  # the identity, at which back-substitution may stop
    is_stepped = False  # a quantiser, whose values are exact multiples of its step
    has_ties = False  # whether it jumps, at points that a cell counts as on one side or the other
    has_domain = False  # whether it is undefined somewhere
    largest_argument = math.inf  # in size, for which its binary32 budget holds
    error = 0.0  # of `values`
    # `error`, the roundings and the function error are shares of a + b·|h| + c·|z|, with these:
    error_scale = 0.0, 1.0, 0.0

    # How it is read, written and named. In a text, {0} stands for the first parameter.
    onnx_operator: str | None = None  # of one operand, which it takes element by element
    onnx_attributes: tuple[tuple[str, float], ...] = ()  # each parameter's name and default
    onnx_opset = 1  # the first that has the operator
    short_name: str | None = None  # by default its name
    wording: str | None = None  # by default its short name, with the parameters
    c_expression: str | None = None  # in the float or double `z`, with the bits of `rounded`

    @property
    def title(self) -> str:
        return self.short_name or self.name.replace("_", " ")

    def in_words(self, p: Floats) -> str:
        texts = [f"{row[0]:g}" if (row == row[0]).all() else "a constant per unit" for row in p]
        if self.wording is None:
            return self.title + f" ({', '.join(texts)})" * bool(texts)
        return self.wording.format(*texts)

    def in_c(self, p: Floats, stored: Callable[[Numbers], str]) -> str | None:
        """`stored` turns a number for each unit into an expression for this unit's."""
        return self.c_expression and self.c_expression.format(*map(stored, p))

    def accepts(self, p: Floats) -> bool:
        return bool(np.isfinite(p).all())

    def fits(self, p: Floats, limit: float) -> bool:
        """Whether what it computes from its parameters alone stays within the limit."""
        return True

    def binary32_error(self, share: float, p: Floats) -> tuple[float, float, float]:
        """`absolute`, `by_h` and `by_z` of its error in a runtime: that share of its `error_scale`,
        with what these parameters add."""
        absolute, by_h, by_z = (share * part for part in self.error_scale)
        return absolute, by_h, by_z

    def argument_error(self, p: Floats, is_rounded: bool) -> Any:
        """What it adds to the error of each unit's sum."""
        return 0.0

    def nonnegative_from(self, p: Any) -> Any:
        """The least z from which neither its exact nor its computed value is ever negative."""
        return math.inf

    def values(self, z: Numbers, p: Numbers) -> Numbers:
        """The activation at z, in binary64, to within `error` times its `error_scale`."""
        raise NotImplementedError

    def rounded(self, z: Numbers, p: Numbers) -> Numbers:
        """As the reference order computes it: in binary32, or for an exact layer in binary64."""
        return self.values(z, p)

    def at(self, z: Fraction, p: Sequence[float]) -> Interval:
        """Rational bounds on its value at z, equal if it `is_rational`. May raise `Undefined`."""
        raise NotImplementedError

    def derivative(self, z: Numbers, p: Numbers) -> Numbers:
        """Its slope at z; at a kink, the slope on the right."""
        raise NotImplementedError

    def kinks(self, p: Any) -> Sequence[Any]:
        """Where its slope jumps, in rising order. They may be infinite."""
        return ()

    def turns(self, p: Any) -> Sequence[Any]:
        """Points between which it is monotone."""
        return self.kinks(p)

    def is_unstable(self, low: Floats, high: Floats, p: Floats) -> Numbers:
        """Whether it may not be linear on the interval."""
        inner = ((low < kink) & (kink < high) for kink in self.kinks(p))
        return reduce(np.logical_or, inner, np.zeros(low.shape, np.bool_))

    def slopes(self, low: Floats, high: Floats, is_steep: Numbers, p: Floats) -> Sequence[Floats]:
        """The default slopes of the linear relaxation: the lower line's, for g >= 0, and the upper
        line's, for g < 0. Any would be sound, since `least_for_lines` gives the intercepts."""
        return [self.derivative(low, p) + 0 * low] * 2

    def least(self, g: Any, m: Any, low: Floats, high: Floats, p: Floats) -> Floats:
        """The least of `g·values(z) - m·z` on the interval, to within a few roundings."""
        corners = [low, high, *(clamp(kink, low, high) for kink in self.kinks(p))]
        return np.asarray(reduce(np.minimum, (g * self.values(z, p) - m * z for z in corners)))

    def least_for_lines(self, g: Any, m: Any, low: Floats, high: Floats, p: Floats) -> Floats:
        """A lower bound on `g·values(z) - m·z` for the default slopes. It may be a cheap one."""
        return self.least(g, m, low, high, p)

    def span(self, low: Floats, high: Floats, p: Floats) -> tuple[Floats, Floats]:
        """Post-activation bounds: the least and the greatest of `values` on the interval."""
        corners = [low, high, *(clamp(turn, low, high) for turn in self.turns(p))]
        heights = [self.values(z, p) for z in corners]
        return reduce(np.minimum, heights), reduce(np.maximum, heights)

    def enclose(self, low: Fraction, high: Fraction, p: Sequence[float]) -> Interval:
        """Rational bounds on its exact values on the whole interval."""
        corners = {low, high, *(Fraction(turn) for turn in self.turns(p) if low < turn < high)}
        ends = [end for z in corners for end in self.at(z, p)]
        return min(ends), max(ends)

    def slope_range(self, low: Floats, high: Floats, p: Floats) -> tuple[Floats, Floats]:
        """Bounds on the slope of any chord within the interval."""
        starts = [low, *(np.where((low < k) & (k < high), k, low) for k in self.kinks(p))]
        slopes = [self.derivative(z, p) + 0 * low for z in starts]
        return reduce(np.minimum, slopes), reduce(np.maximum, slopes)

    def budget_slopes(self, low: Floats, high: Floats, p: Floats) -> tuple[Floats, Floats]:
        """Bounds on a chord's slope, less any jump among its `roundings`. No proof uses these."""
        return self.slope_range(low, high, p)

    def rise(self, p: Any) -> Any:
        """The height of each jump, if it `has_ties`."""
        raise NotImplementedError

    def tie_above(self, h: Any, p: Any) -> Any:
        """The z at which it jumps up from the value h, if it `has_ties`."""
        raise NotImplementedError

    def chord(self, low: Floats, high: Floats, p: Floats) -> Floats:
        return np.asarray((self.values(high, p) - self.values(low, p)) / (high - low + TINY))


class Hinge(Curve):
    """`z` above 0, and `left·z` below: ReLU, leaky ReLU and abs. Where it is unstable, it is
    relaxed as in CROWN (Zhang et al., 2018), by the chord and the piece that its hint picks."""

    def left(self, p: Any) -> Any:
        raise NotImplementedError

    def values(self, z: Numbers, p: Numbers) -> Numbers:
        return np.where(z < 0, self.left(p) * z, z)

    def at(self, z: Fraction, p: Sequence[float]) -> Interval:
        h = z * Fraction(self.left(p)) if z < 0 else z
        return h, h

    def derivative(self, z: Numbers, p: Numbers) -> Numbers:
        return np.asarray(np.where(z < 0, self.left(p), 1), z.dtype)

    def kinks(self, p: Any) -> Sequence[Any]:
        return (0.0,)

    def slopes(self, low: Floats, high: Floats, is_steep: Numbers, p: Floats) -> Sequence[Floats]:
        is_unstable, straight = (low < 0) & (high > 0), np.where(high <= 0, self.left(p), 1.0)
        below = np.where(is_unstable & ~is_steep, self.left(p), straight)
        return below, np.where(is_unstable, self.chord(low, high, p), straight)


@dataclass(frozen=True)
class Logistic(Curve):
    """`floor + height·sigmoid(rate·z)`: convex below 0 and concave above."""

    name: str
    floor: int
    height: int
    rate: int
    curvature: float  # above the size of the second derivative

    is_approximated, is_rational = True, False
    error, error_scale = 2.0**-37, (1.0, 0.0, 0.0)

    def values(self, z: Numbers, p: Numbers) -> Numbers:
        power = _exponential(self.rate * z)
        return np.asarray(self.floor + self.height * np.where(z < 0, 1, power) / (1 + power))

    def derivative(self, z: Numbers, p: Numbers) -> Numbers:
        power = _exponential(self.rate * z)
        slope = self.height * self.rate / (power + 2 + 1 / power)
        return np.where(np.abs(self.rate * z) <= _FLAT_BEYOND, slope, 0)

    def at(self, z: Fraction, p: Sequence[float]) -> Interval:
        half = z * self.rate / 2
        low, high = _tanh_below(half), -_tanh_below(-half)
        return self.floor + self.height * (1 + low) / 2, self.floor + self.height * (1 + high) / 2

    def is_unstable(self, low: Floats, high: Floats, p: Floats) -> Numbers:
        return np.ones(low.shape, np.bool_)

    def slopes(self, low: Floats, high: Floats, is_steep: Numbers, p: Floats) -> Sequence[Floats]:
        return [np.clip(self.chord(low, high, p), 0, 1)] * 2

    def slope_range(self, low: Floats, high: Floats, p: Floats) -> tuple[Floats, Floats]:
        least = np.minimum(self.derivative(low, p), self.derivative(high, p))
        most = self.derivative(np.clip(0.0, low, high), p)
        return np.maximum(least - self.error, 0), most + self.error

    def least(self, g: Any, m: Any, low: Floats, high: Floats, p: Floats) -> Floats:
        """A lower bound on `g·values(z) - m·z`. On its concave side of 0 the least is at an end.
        The convex side lies above any tangent, so the point of tangency needs no accuracy. On a
        vast interval that tangent falls too far, and it is enough that the curve rises."""
        middle = np.clip(0.0, low, high)
        start, stop = np.where(g < 0, middle, low), np.where(g < 0, high, middle)
        share = np.clip(np.nan_to_num(m / (g * self.height * self.rate)), 2.0**-57, 0.25)
        touch = np.copysign(2 * np.arccosh(0.5 / np.sqrt(share)) / self.rate, -g)
        touch = np.clip(touch, start, stop)
        rise = g * self.derivative(touch, p)
        allowance = 2.0**-38 * (np.abs(rise) + np.abs(m))
        dip = np.minimum(
            (rise - m + allowance) * (start - touch), (rise - m - allowance) * (stop - touch)
        )
        lifted = [g * self.values(z, p) for z in (low, middle, high)]
        ends = (h - m * z for h, z in zip(lifted, (low, middle, high), strict=True))
        tangent = g * self.values(touch, p) - m * touch + np.minimum(dip, 0)
        by_order = np.minimum(lifted[0], lifted[2]) - np.maximum(m * low, m * high)
        return np.asarray(np.maximum(reduce(np.minimum, ends, tangent), by_order))

    def least_for_lines(self, g: Any, m: Any, low: Floats, high: Floats, p: Floats) -> Floats:
        """A lower bound on `g·values(z) - m·z`. On each of 16 pieces it takes the better of two
        bounds: by monotonicity, and by curvature."""
        z = np.stack([*(low + (high - low) * piece / 16 for piece in range(16)), high])
        lifted, line, step = g * self.values(z, p), m * z, np.diff(z, axis=0)
        by_order = np.minimum(lifted[1:], lifted[:-1]) - np.maximum(line[1:], line[:-1])
        by_ends = np.minimum((lifted - line)[1:], (lifted - line)[:-1])
        by_curvature = by_ends - np.abs(g) * self.curvature * step * step / 8
        return np.asarray(np.maximum(by_order, by_curvature).min(axis=0))


_FLAT_BEYOND = 40.0  # from here on the sigmoid moves by under 2^-57


def _exponential(z: Numbers) -> Numbers:
    """exp(min(|z|, 40)) to within 2^-40 of itself in binary64, without trusting a library.

    The series has positive terms and a remainder under 2^-65, so it errs by under 45 roundings.
    Seven squarings make that 128·46·2^-53 < 2^-40.
    """
    small = np.minimum(np.abs(z), _FLAT_BEYOND) / 128
    if small.dtype == np.float32:  # only the attack asks for this, and nothing rests on it
        return np.asarray(np.exp(small * 128))
    power = np.ones_like(small)
    for degree in range(14, 0, -1):
        power = 1 + power * small / degree
    for _ in range(7):
        power = power * power
    return np.asarray(power)


def _tanh_below(z: Fraction) -> Fraction:
    """A lower bound: tanh rises, and MPFR rounds both the argument and the result down."""
    import gmpy2

    with gmpy2.context(precision=256, round=gmpy2.RoundDown):
        value = gmpy2.tanh(gmpy2.mpfr(gmpy2.mpq(z.numerator, z.denominator)))
    return Fraction(*map(int, value.as_integer_ratio()))
