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
        size = np.abs(z)
        small = np.minimum(size, 2.0**-12)  # below this the difference would lose its digits
        series = 2 / np.sqrt(np.pi) * small * (1 - small * small / 3)
        return np.copysign((size <= small) * series + (size > small) * (1 - erfc(size)), z)

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        return 2 * np.exp(-z * z) / np.sqrt(np.pi)

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return mp.erf(z)

    def marks(self, p: Any) -> Sequence[Any]:
        return (0.0,)


CURVE = Erf()
