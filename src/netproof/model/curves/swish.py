"""`z·sigmoid(p[0]·z)`, which is SiLU if `p[0]` is 1."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from netproof.model.maps import Floats
from netproof.model.smooth import Smooth


class Swish(Smooth):
    name, parameters, wording = "swish", 1, "SiLU, z·sigmoid({0}·z)"
    # The gate errs by the sigmoid's error and under one rounding, and a product follows.
    roundings, error_scale, largest_argument = 2, (0.0, 0.0, 1.0), 2.0**100
    onnx_operator, onnx_attributes, onnx_opset = "Swish", (("alpha", 1.0),), 24

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        u = p[0] * z
        return z * np.exp(np.minimum(u, 0.0)) / (1 + np.exp(-np.abs(u)))

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        u = p[0] * z
        e = np.exp(-np.abs(u))
        return (np.exp(np.minimum(u, 0.0)) + u * e / (1 + e)) / (1 + e)

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return z * (1 + mp.tanh(p[0] * z / 2)) / 2

    def marks(self, p: Any) -> Sequence[Any]:
        return [
            mark / p[0] for mark in (-2.3993572805154675, -1.2784645427610737, 2.3993572805154675)
        ]

    def accepts(self, p: Floats) -> bool:
        return bool(((p >= 2.0**-20) & (p <= 2.0**20)).all())

    def nonnegative_from(self, p: Any) -> Any:
        return 0.0


CURVE = Swish()
