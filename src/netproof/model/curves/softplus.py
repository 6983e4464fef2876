"""`log(1 + exp(z))`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from netproof.model.smooth import Smooth


class Softplus(Smooth):
    name, onnx_operator = "softplus", "Softplus"
    error_scale = 1.0, 1.0, 0.0

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return np.maximum(z, 0.0) + np.log1p(np.exp(-np.abs(z)))

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        return np.exp(np.minimum(z, 0.0)) / (1 + np.exp(-np.abs(z)))

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return max(z, 0) + mp.log1p(mp.exp(-abs(z)))

    def nonnegative_from(self, p: Any) -> Any:
        return -math.inf


CURVE = Softplus()
