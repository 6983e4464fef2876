"""`z·clip(z + 3, 0, 6) / 6`."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from netproof.model.curve import Interval
from netproof.model.smooth import Smooth


class HardSwish(Smooth):
    name, onnx_operator, onnx_opset = "hard_swish", "HardSwish", 14
    is_approximated, largest_argument = False, 2.0**120
    roundings, error_scale = 4, (0.0, 0.0, 1.0)  # of 1/6, two in the gate, and the product

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return z * (np.minimum(np.maximum(z + 3, 0.0), 6.0) / 6)

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        return (z >= 3) + ((z >= -3) & (z < 3)) * (z / 3 + 0.5)

    def marks(self, p: Any) -> Sequence[Any]:
        return -3.0, -1.5, 3.0

    def nonnegative_from(self, p: Any) -> Any:
        return 0.0

    def at(self, z: Fraction, p: Sequence[float]) -> Interval:
        h = z * min(max(z + 3, Fraction(0)), Fraction(6)) / 6
        return h, h


CURVE = HardSwish()
