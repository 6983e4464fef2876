"""`z` above 0, and `p[0]·(exp(z) - 1)` below."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from netproof.model.curve import Interval
from netproof.model.maps import Floats
from netproof.model.smooth import Smooth


class Elu(Smooth):
    name, parameters, roundings, error_scale = "elu", 1, 2, (1.0, 1.0, 0.0)
    onnx_operator = "Elu"
    onnx_attributes: tuple[tuple[str, float], ...] = (("alpha", 1.0),)
    short_name, wording = "ELU", "ELU with alpha {0}"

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

    def binary32_error(self, share: float, p: Floats) -> tuple[float, float, float]:
        """Runtimes subtract 1 from exp, and then multiply its error by every parameter."""
        return share * float(p.prod(axis=0).max(initial=1)), share, 0.0

    def at(self, z: Fraction, p: Sequence[float]) -> Interval:
        h = math.prod(map(Fraction, p[1:]), start=z)
        return (h, h) if z >= 0 else super().at(z, p)

    def nonnegative_from(self, p: Any) -> Any:
        return 0.0


CURVE = Elu()
