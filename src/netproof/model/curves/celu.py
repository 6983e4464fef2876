"""`z` above 0, and `p[0]·(exp(z / p[0]) - 1)` below."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from netproof.model.curves.elu import Elu
from netproof.model.maps import Floats


class Celu(Elu):
    name, roundings, largest_argument = "celu", 3, 2.0**100
    onnx_operator, onnx_opset, wording = "Celu", 12, "CELU, alpha {0}"

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return np.maximum(z, 0.0) + p[0] * np.expm1(np.minimum(z, 0.0) / p[0])

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        return np.exp(np.minimum(z, 0.0) / p[0])

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return z if z >= 0 else p[0] * mp.expm1(z / p[0])

    def accepts(self, p: Floats) -> bool:
        return bool(((p >= 2.0**-20) & (p <= 2.0**20)).all())


CURVE = Celu()
