"""`z` above 0, and `p[0]·(exp(z) - 1)` below."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from netproof.model.maps import Floats
from netproof.model.smooth import Smooth


class Elu(Smooth):
    name, parameters, roundings, error_scale = "elu", 1, 2, (1.0, 1.0, 0.0)
    onnx_operator, onnx_attributes = "Elu", (("alpha", 1.0),)
    wording = "ELU, alpha {0}"

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return np.maximum(z, 0.0) + p[0] * np.expm1(np.minimum(z, 0.0))

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        return (z >= 0) + (z < 0) * p[0] * np.exp(np.minimum(z, 0.0))

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return z if z >= 0 else p[0] * mp.expm1(z)

    def marks(self, p: Any) -> Sequence[Any]:
        return (0.0,)

    def accepts(self, p: Floats) -> bool:
        return bool(((p >= 0) & (p <= 2.0**20)).all())

    def nonnegative_from(self, p: Any) -> Any:
        return 0.0


CURVE = Elu()
