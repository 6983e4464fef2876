"""The error function."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from netproof.model.smooth import Smooth, erfc


class Erf(Smooth):
    name, onnx_operator, onnx_opset, limits = "erf", "Erf", 9, (-1.0, 1.0)
    error_scale = 1.0, 0.0, 0.0

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return np.sign(z) * (1 - erfc(np.abs(z)))

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        return 2 * np.exp(-z * z) / np.sqrt(np.pi)

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return mp.erf(z)

    def marks(self, p: Any) -> Sequence[Any]:
        return (0.0,)


CURVE = Erf()
