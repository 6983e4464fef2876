"""1 where `z` is above 0, and otherwise 0: the truth of a comparison.

On a cell, a z of 0 counts as moved down by an infinitesimal, which the sum's error covers, as a
quantiser's tie does. So an interval that starts at 0 has only the value 1, and a split at 0 parts
the two values.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from netproof.model.curve import Curve, Interval
from netproof.model.maps import Floats, Numbers


class UnitStep(Curve):
    name, is_rational, has_ties = "step", False, True
    wording, c_expression = "1 if above 0, else 0", "z > 0.0f ? 1.0f : 0.0f"

    def values(self, z: Numbers, p: Numbers) -> Numbers:
        return np.asarray(z > 0, z.dtype)

    def at(self, z: Fraction, p: Sequence[float]) -> Interval:
        return Fraction(z > 0), Fraction(z > 0)

    def derivative(self, z: Numbers, p: Numbers) -> Numbers:
        return np.zeros_like(z)

    def span(self, low: Floats, high: Floats, p: Floats) -> tuple[Floats, Floats]:
        first, last = (low >= 0) * 1.0, (high > 0) * 1.0
        return np.minimum(first, last), np.maximum(first, last)

    def is_unstable(self, low: Floats, high: Floats, p: Floats) -> Numbers:
        return np.asarray((low < 0) & (high > 0))

    def slope_range(self, low: Floats, high: Floats, p: Floats) -> tuple[Floats, Floats]:
        return np.zeros(low.shape), np.where(self.is_unstable(low, high, p), np.inf, 0.0)

    def budget_slopes(self, low: Floats, high: Floats, p: Floats) -> tuple[Floats, Floats]:
        return np.zeros(low.shape), np.zeros(low.shape)

    def least(self, g: Any, m: Any, low: Floats, high: Floats, p: Floats) -> Floats:
        bottom, top = self.span(low, high, p)
        ends = np.minimum(g * bottom - m * low, g * top - m * high)
        return np.asarray(np.where(bottom < top, np.minimum(ends, np.minimum(g, 0)), ends))

    def rise(self, p: Any) -> Any:
        return 1.0

    def tie_above(self, h: Any, p: Any) -> Any:
        return 0.0 * h


CURVE = UnitStep()
