"""`z·tanh(log(1 + exp(z)))`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from netproof.model.smooth import Smooth


class Mish(Smooth):
    name, wording = "mish", "Mish"
    roundings, error_scale = 2, (0.0, 0.0, 2.5)
    onnx_operator, onnx_opset = "Mish", 18

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return z * np.tanh(np.maximum(z, 0.0) + np.log1p(np.exp(-np.abs(z))))

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        e = np.exp(-np.abs(z))
        soft, gate = np.maximum(z, 0.0) + np.log1p(e), np.exp(np.minimum(z, 0.0)) / (1 + e)
        fall = np.exp(-2 * soft)
        return np.tanh(soft) + z * gate * 4 * fall / ((1 + fall) * (1 + fall))

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return z * mp.tanh(max(z, 0) + mp.log1p(mp.exp(-abs(z))))

    def marks(self, p: Any) -> Sequence[Any]:
        return -2.256376396360793, -1.1924312145154952, 1.4905711794854284

    def nonnegative_from(self, p: Any) -> Any:
        return 0.0


CURVE = Mish()
