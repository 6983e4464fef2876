"""`sinh(z)`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from netproof.model.smooth import Smooth


class HyperbolicSine(Smooth):
    name, onnx_operator, onnx_opset = "sinh", "Sinh", 9

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return np.sinh(z)

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        return np.cosh(z)

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return mp.sinh(z)

    def marks(self, p: Any) -> Sequence[Any]:
        return (0.0,)

    def nonnegative_from(self, p: Any) -> Any:
        return 0.0


CURVE = HyperbolicSine()
