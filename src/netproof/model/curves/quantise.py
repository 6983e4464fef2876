"""`step·k`, where the code k is `(z + tail) / step`, rounded with ties to even and then clamped.

The parameters are the step, the least and the greatest code, the tail and the blur. Codes count
from the zero point. The tail is what binary64 cannot hold of an integer kernel's bias. The blur is
how far beyond the sum's own budget a runtime may misplace z, in binary32.

On a cell, z stands for `z + tail`, moved off a tie by an infinitesimal towards the code that it
gets. The sum's error covers both. So an interval that ends at a tie has only the codes on its own
side, and a split there parts the codes. Steps and ties are exact in binary64.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from netproof.model.curve import TINY, Curve, Interval
from netproof.model.maps import Floats, Numbers

STEP, LEAST, GREATEST, TAIL, BLUR = range(5)
LEAST_BLUR = 2.0**-14  # of a step: four roundings of a code, with or without its zero point


class Quantise(Curve):
    name, parameters, roundings = "quantise", 5, 1
    is_rational, is_stepped, has_ties = False, True, True
    wording = "round to a multiple of {0}, from {1} to {2} times it"

    def in_words(self, p: Floats) -> str:
        return super().in_words(p[:TAIL])

    def in_c(self, p: Floats, stored: Callable[[Numbers], str]) -> str:
        step, least, greatest = map(stored, p[:TAIL])
        return f"nearest_code(z / {step}, {least}, {greatest}) * {step}"

    def accepts(self, p: Floats) -> bool:
        step, least, greatest, _, blur = p
        ends = p[LEAST:TAIL]
        return super().accepts(p) and bool(
            ((step >= 2.0**-60) & (step <= 2.0**60)).all()
            and ((step.astype(np.float32) == step) & (least <= greatest) & (blur >= 0)).all()
            and ((np.abs(ends) <= 255) & (ends % 1 == 0)).all()
        )

    def argument_error(self, p: Floats, is_rounded: bool) -> Any:
        return 2 * np.abs(p[TAIL]) + is_rounded * (p[BLUR] + LEAST_BLUR * p[STEP])

    def values(self, z: Numbers, p: Numbers) -> Numbers:
        return np.asarray(np.clip(np.rint(z / p[STEP]), p[LEAST], p[GREATEST]) * p[STEP] + 0)

    def at(self, z: Fraction, p: Sequence[float]) -> Interval:
        step = Fraction(p[STEP])
        code = min(max(round((z + Fraction(p[TAIL])) / step), int(p[LEAST])), int(p[GREATEST]))
        return code * step, code * step

    def derivative(self, z: Numbers, p: Numbers) -> Numbers:
        """Of its trend, for descents. An end code itself counts, however it has been rounded."""
        codes = z / p[STEP]
        return np.asarray((p[LEAST] - 0.01 < codes) & (codes < p[GREATEST] + 0.01), z.dtype)

    def rise(self, p: Any) -> Any:
        return p[STEP]

    def tie_above(self, h: Any, p: Any) -> Any:
        return h + p[STEP] / 2

    def codes(self, low: Floats, high: Floats, p: Floats) -> tuple[Floats, Floats]:
        """The first and the last. A quotient may round onto a tie, so exact products decide."""
        first, last = (np.clip(np.rint(z / p[STEP]), -256, 256) for z in (low, high))
        first += (low >= (first + 0.5) * p[STEP]) * 1.0 - (low < (first - 0.5) * p[STEP])
        last += (high > (last + 0.5) * p[STEP]) * 1.0 - (high <= (last - 0.5) * p[STEP])
        return np.clip(first, p[LEAST], p[GREATEST]), np.clip(last, p[LEAST], p[GREATEST])

    def span(self, low: Floats, high: Floats, p: Floats) -> tuple[Floats, Floats]:
        first, last = self.codes(low, high, p)
        return np.minimum(first, last) * p[STEP], np.maximum(first, last) * p[STEP]

    def is_unstable(self, low: Floats, high: Floats, p: Floats) -> Numbers:
        return np.less(*self.codes(low, high, p))

    def slopes(self, low: Floats, high: Floats, is_steep: Numbers, p: Floats) -> Sequence[Floats]:
        """Those of the hull, at the middle. With the hint, or a single jump, the rule stops."""
        bottom, top = self.span(low, high, p)
        start, end, middle = bottom + p[STEP] / 2, top - p[STEP] / 2, (low + high) / 2
        follows = (top - bottom > p[STEP]) & ~is_steep
        below = np.where(follows & (middle > start), (top - bottom) / (high - start + TINY), 0)
        above = np.where(follows & (middle < end), (top - bottom) / (end - low + TINY), 0)
        return np.minimum(below, 1), np.minimum(above, 1)

    def least(self, g: Any, m: Any, low: Floats, high: Floats, p: Floats) -> Floats:
        """The tops of the jumps lie on one line and their feet on another, so only the first jump
        and the last count."""
        (bottom, top), half = self.span(low, high, p), p[STEP] / 2
        ends = np.minimum(g * bottom - m * low, g * top - m * high)
        jumps = (g * h - m * z for z in (bottom + half, top - half) for h in (z - half, z + half))
        return np.asarray(np.where(bottom < top, reduce(np.minimum, jumps, ends), ends))

    def slope_range(self, low: Floats, high: Floats, p: Floats) -> tuple[Floats, Floats]:
        return np.zeros(low.shape), np.where(self.is_unstable(low, high, p), np.inf, 0.0)

    def budget_slopes(self, low: Floats, high: Floats, p: Floats) -> tuple[Floats, Floats]:
        """Two values differ by at most a step more than their arguments do."""
        bottom, top = self.span(low, high, p)
        return np.zeros(low.shape), (top - bottom > p[STEP]) * 1.0


CURVE = Quantise()
