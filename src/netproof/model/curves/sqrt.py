"""The square root."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from netproof.model.curve import Interval
from netproof.model.smooth import Smooth


class Root(Smooth):
    name, is_approximated, has_domain = "sqrt", False, True
    roundings = 4  # IEEE 754 allows one, but vector code may refine an estimate instead
    onnx_operator, short_name = "Sqrt", "square root"
    slope_floor = 0.0

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return np.sqrt(z)

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        return 0.5 / np.sqrt(z)

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return mp.sqrt(z)

    def nonnegative_from(self, p: Any) -> Any:
        return 0.0

    def at(self, z: Fraction, p: Sequence[float]) -> Interval:
        root = Fraction(math.isqrt(max(z.numerator, 0)), math.isqrt(z.denominator))
        return (root, root) if root * root == z else super().at(z, p)


CURVE = Root()
