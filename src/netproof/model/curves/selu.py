"""`p[1]·z` above 0, and `p[1]·p[0]·(exp(z) - 1)` below."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from netproof.model.curves.elu import Elu


class Selu(Elu):
    name, parameters, roundings = "selu", 2, 3
    onnx_operator, wording = "Selu", "SELU, alpha {0}, gamma {1}"
    onnx_attributes = ("alpha", 1.67326319217681884765625), ("gamma", 1.05070102214813232421875)

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return p[1] * (np.maximum(z, 0.0) + p[0] * np.expm1(np.minimum(z, 0.0)))

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        return p[1] * ((z >= 0) + (z < 0) * p[0] * np.exp(np.minimum(z, 0.0)))

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return p[1] * super().precise(mp, z, p)


CURVE = Selu()
