"""`cosh(z)`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from netproof.model.smooth import Smooth


class HyperbolicCosine(Smooth):
    name, onnx_operator, onnx_opset = "cosh", "Cosh", 9

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return np.cosh(z)

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        return np.sinh(z)

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return mp.cosh(z)

    def marks(self, p: Any) -> Sequence[Any]:
        return (0.0,)

    def nonnegative_from(self, p: Any) -> Any:
        return -math.inf


CURVE = HyperbolicCosine()
