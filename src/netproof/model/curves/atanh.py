"""The inverse of tanh, between -1 and 1."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from netproof.model.smooth import Smooth


class AreaTangent(Smooth):
    name, onnx_operator, onnx_opset = "atanh", "Atanh", 9
    has_domain = True

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return np.arctanh(z)

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        return 1 / ((1 - z) * (1 + z))

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return mp.atanh(z)

    def marks(self, p: Any) -> Sequence[Any]:
        return (0.0,)

    def nonnegative_from(self, p: Any) -> Any:
        return 0.0


CURVE = AreaTangent()
