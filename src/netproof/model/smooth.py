"""Curves that are given by a formula. One bisection gives the linear relaxation of them all."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from netproof.model.curve import Curve, Interval, Undefined, clamp
from netproof.model.maps import Floats, Numbers

MOST_MARKS, MOST_PARAMETERS = 9, 3
FARTHEST = 2.0**20  # beyond it, a periodic curve is known only by its range
SLOPE_ALLOWANCE = 2.0**-40  # the error of g·slope - m near 0, as a share of |g|·floor + |m|
NEAR = 2.0**-48  # a kink is within this share of its mark
LINE_HALVINGS, HALVINGS = 5, 17
_PRECISION = 384

erfc = np.vectorize(math.erfc, otypes=[np.float64])


class Smooth(Curve):
    """A subclass gives `formula`, `slope`, `precise` and `marks`.

    The first two take numbers or arrays. The kernels compile them, and `formula` is also written as
    C and into reports, so they use only operators, NumPy's ufuncs and `erfc`. Outside the domain
    `formula` is NaN or infinite. The C library's functions are trusted to keep it within `error`
    times the `error_scale`, which is hundreds of units in the last place, and `slope` within
    `SLOPE_ALLOWANCE·(slope_floor + |slope|) / 2`. `checker/fast/formulas.py` has its own `span`,
    `slope_range`, `slopes` and `least`, so a subclass must not change those.
    """

    is_approximated, is_rational, error = True, False, 2.0**-44
    period = 0.0  # if it has one, `marks` covers two periods from 0
    slope_floor = 1.0  # 0 if `slope` has only a relative error, however small it is
    limits = -math.inf, math.inf  # of its exact values

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        raise NotImplementedError

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        raise NotImplementedError

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        """The formula in MPFR: `mp` is gmpy2. It may lose up to 128 bits of its `error_scale`."""
        raise NotImplementedError

    def marks(self, p: Any) -> Sequence[Any]:
        """Rising points between which it is smooth, monotone, and convex or concave. Poles are
        exact, and a jump has two marks, at neighbouring doubles. Others are so near that the
        difference hides in `error`."""
        return ()

    def values(self, z: Numbers, p: Numbers) -> Numbers:
        return np.asarray(self.formula(z, p), z.dtype)

    def rounded(self, z: Numbers, p: Numbers) -> Numbers:
        return self.values(z.astype(np.float64), p.astype(np.float64)).astype(z.dtype)

    def derivative(self, z: Numbers, p: Numbers) -> Numbers:
        return np.asarray(self.slope(z, p), z.dtype)

    def is_unstable(self, low: Floats, high: Floats, p: Floats) -> Numbers:
        return np.ones(low.shape, np.bool_)

    def _is_wild(self, low: Any, high: Any) -> Any:
        return (self.period > 0) & ((high - low > self.period) | (np.abs(low) > FARTHEST))

    def _corners(self, low: Any, high: Any, p: Any) -> list[Floats]:
        """The ends with the marks between them. One period stands for a wild interval."""
        shift = 0.0
        if self.period:
            is_wild = self._is_wild(low, high)
            low, high = np.where(is_wild, 0, low), np.where(is_wild, self.period, high)
            shift = np.floor(low / self.period) * self.period
        return [low, *(clamp(shift + mark, low, high) for mark in self.marks(p)), high]

    def span(self, low: Floats, high: Floats, p: Floats) -> tuple[Floats, Floats]:
        heights = [self.values(z, p) for z in self._corners(low, high, p)]
        return reduce(np.minimum, heights), reduce(np.maximum, heights)

    def slope_range(self, low: Floats, high: Floats, p: Floats) -> tuple[Floats, Floats]:
        corners = self._corners(low - NEAR * np.abs(low), high + NEAR * np.abs(high), p)
        beside = (np.nextafter(z, end) for z in corners for end in (corners[0], corners[-1]))
        slopes = [self.derivative(z, p) for z in beside]
        least, most = reduce(np.minimum, slopes), reduce(np.maximum, slopes)
        jumps = reduce(np.logical_or, (np.nextafter(a, np.inf) == b for a, b in pairwise(corners)))
        allowance = np.where(jumps, np.inf, SLOPE_ALLOWANCE)
        least = least - allowance * (1 + np.abs(least))
        most = most + allowance * (1 + np.abs(most))
        return np.fmax(least, -np.inf), np.fmin(most, np.inf)  # NaN is from past a domain's end

    def slopes(self, low: Floats, high: Floats, is_steep: Numbers, p: Floats) -> Sequence[Floats]:
        """The relaxation's lower and upper slope. Both are the chord's; but with no mark inside,
        the side that the curve bulges towards takes the tangent at the middle."""
        middle, is_tame = (low + high) / 2, ~self._is_wild(low, high)
        is_plain = reduce(
            np.logical_and, ((z <= low) | (z >= high) for z in self._corners(low, high, p))
        )
        bulge = self.values(low, p) + self.values(high, p) - 2 * self.values(middle, p)
        tangent = self.derivative(middle, p)
        chord = np.where(high - low > 2.0**-20 * np.abs(middle), self.chord(low, high, p), tangent)
        sides = (np.where(is_plain & (g * bulge > 0), tangent, chord) for g in (1, -1))
        return [np.where(is_tame & (np.abs(side) < 2.0**100), side, 0.0) for side in sides]

    def least(
        self, g: Any, m: Any, low: Floats, high: Floats, p: Floats, halvings: int = HALVINGS
    ) -> Floats:
        """A lower bound on `g·f(z) - m·z`. Between two marks that is concave and least at an end,
        or convex. Then bisection on its slope brackets the least, and it lies above its tangent in
        the bracket. Past a misjudged sign, the slope stays within its allowance of 0."""
        corners = self._corners(low, high, p)
        least = reduce(np.minimum, (g * self.values(z, p) - m * z for z in corners))
        for start, stop in pairwise(corners):
            if (is_piece := start < stop).any():
                z, reach = (start + stop) / 2, (stop - start) / 2
                for _ in range(halvings):
                    reach = reach / 2
                    z = z - np.where(g * self.derivative(z, p) > m, reach, -reach)
                dip = np.abs(g * self.derivative(z, p) - m) * (reach + 2.0**-48 * np.abs(z))
                allowance = SLOPE_ALLOWANCE * (self.slope_floor * np.abs(g) + np.abs(m))
                allowance = allowance * (stop - start)
                dip = dip * (1 + SLOPE_ALLOWANCE) + allowance
                tangent = g * self.values(z, p) - m * z - dip
                least = np.where(is_piece, np.minimum(least, tangent), least)
        lowest, highest = self.span(low, high, p)
        by_order = np.minimum(g * lowest, g * highest) - np.maximum(m * low, m * high)
        is_thin = high - low <= 2.0**-30 * np.abs(low)  # rounding would spoil the bisection
        is_plain = self._is_wild(low, high) | is_thin
        return np.asarray(np.where(is_plain, by_order, np.fmax(least, by_order)))

    def least_for_lines(self, g: Any, m: Any, low: Floats, high: Floats, p: Floats) -> Floats:
        return self.least(g, m, low, high, p, LINE_HALVINGS)

    def at(self, z: Fraction, p: Sequence[float]) -> Interval:
        """Rational bounds on its value at z, by MPFR. The point is held so finely that its distance
        from any whole number keeps all of the precision: domains end at whole numbers, and the
        slope may be unbounded there."""
        import gmpy2

        length = max(part.bit_length() for part in z.as_integer_ratio())
        with gmpy2.context(precision=_PRECISION + length) as context:
            point = gmpy2.mpfr(gmpy2.mpq(z.numerator, z.denominator))
            value = self.precise(gmpy2, point, list(map(gmpy2.mpfr, p)))
            is_exact = not context.inexact and point == z
            if not abs(value) < 2**4096:
                raise Undefined(self.name)
            is_tiny = abs(value) * 2**4096 < 1
        h = Fraction(0) if is_tiny else Fraction(*map(int, value.as_integer_ratio()))
        if is_exact and h == value:
            return h, h
        return self._widened(z, z, h, h, Fraction(1, 2 ** (_PRECISION - 160)), p)

    def enclose(self, low: Fraction, high: Fraction, p: Sequence[float]) -> Interval:
        if self.period and (high - low > self.period or abs(low) > FARTHEST):
            return Fraction(self.limits[0]), Fraction(self.limits[1])
        shift = self.period and math.floor(low / Fraction(self.period)) * self.period
        marks, near = [Fraction(shift + mark) for mark in self.marks(p)], Fraction(1, 2**16)
        corners = {low, high, *(mark for mark in marks if low < mark < high)}
        ends = [end for z in corners for end in self.at(z, p)]
        is_near = any(mark and low - near < mark < high + near for mark in marks)
        return self._widened(low, high, min(ends), max(ends), Fraction(self.error * is_near), p)

    def _widened(
        self,
        low: Fraction,
        high: Fraction,
        lowest: Fraction,
        highest: Fraction,
        share: Fraction,
        p: Sequence[float],
    ) -> Interval:
        absolute, by_h, by_z = map(Fraction, self.error_scale)
        size = absolute + by_h * max(-lowest, highest) + by_z * max(-low, high)
        allowance = share * (size + Fraction(1, 2**2048))
        floor = max(self.limits[0], 0 if low >= self.nonnegative_from(p) else -math.inf)
        lowest, highest, ceiling = lowest - allowance, highest + allowance, self.limits[1]
        return (
            Fraction(floor) if lowest < floor else lowest,
            Fraction(ceiling) if highest > ceiling else highest,
        )
