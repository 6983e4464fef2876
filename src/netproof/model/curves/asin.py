"""The inverse of the sine, on [-1, 1]."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from netproof.model.smooth import Smooth


class ArcSine(Smooth):
    name, onnx_operator, onnx_opset = "asin", "Asin", 7
    has_domain = True

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return np.arcsin(z)

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        return 1 / np.sqrt((1 - z) * (1 + z))

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return mp.asin(z)

    def marks(self, p: Any) -> Sequence[Any]:
        return (0.0,)

    def nonnegative_from(self, p: Any) -> Any:
        return 0.0


CURVE = ArcSine()
