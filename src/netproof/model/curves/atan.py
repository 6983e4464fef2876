"""The inverse of the tangent."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from netproof.model.smooth import Smooth


class ArcTangent(Smooth):
    name, onnx_operator, onnx_opset = "atan", "Atan", 7

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return np.arctan(z)

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        return 1 / (1 + z * z)

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return mp.atan(z)

    def marks(self, p: Any) -> Sequence[Any]:
        return (0.0,)

    def nonnegative_from(self, p: Any) -> Any:
        return 0.0


CURVE = ArcTangent()
