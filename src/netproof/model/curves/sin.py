"""`sin(z)`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from netproof.model.smooth import Smooth


class Sine(Smooth):
    name, period, limits = "sin", math.tau, (-1.0, 1.0)
    error_scale = 1.0, 0.0, 0.0
    onnx_operator, onnx_opset, c_expression = "Sin", 7, "(float)sin((double)z)"

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return np.sin(z)

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        return np.cos(z)

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return mp.sin(z)

    def marks(self, p: Any) -> Sequence[Any]:
        return [quarter * math.pi / 2 for quarter in range(9)]


CURVE = Sine()
