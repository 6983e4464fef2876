"""`cos(z)`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from netproof.model.smooth import Smooth


class Cosine(Smooth):
    name, period, limits = "cos", math.tau, (-1.0, 1.0)
    error_scale = 1.0, 0.0, 0.0
    onnx_operator, onnx_opset, c_expression = "Cos", 7, "(float)cos((double)z)"

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return np.cos(z)

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        return -np.sin(z)

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return mp.cos(z)

    def marks(self, p: Any) -> Sequence[Any]:
        return [quarter * math.pi / 2 for quarter in range(9)]


CURVE = Cosine()
