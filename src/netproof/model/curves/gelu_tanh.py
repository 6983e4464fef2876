"""`0.5·z·(1 + tanh(p[0]·(z + p[1]·z³)))`, as exporters spell GELU's tanh form out."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from netproof.model.maps import Floats
from netproof.model.smooth import Smooth

_SHAPE = 0.044715 * math.pi / 2  # p[1] / p[0]², which alone places the marks in p[0]·z
# Each mark, and how fast it moves with the shape.
_MARKS = (
    (-1.131802448051174, 1.073941),
    (-0.6003773512702323, 0.462004),
    (1.131802448051174, -1.073941),
)


class TanhGelu(Smooth):
    name, parameters, wording = "gelu_tanh", 2, "GELU, tanh form"
    # The gate errs by half of tanh's error and under four roundings, and two products follow.
    roundings, error_scale = 6, (0.0, 0.0, 1.0)
    largest_argument = 2.0**40  # its cube is finite

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        u = 2 * p[0] * (z + p[1] * z * z * z)
        return z * np.exp(np.minimum(u, 0.0)) / (1 + np.exp(-np.abs(u)))

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        u = 2 * p[0] * (z + p[1] * z * z * z)
        e, rate = np.exp(-np.abs(u)), 2 * p[0] * (1 + 3 * p[1] * z * z)
        return (np.exp(np.minimum(u, 0.0)) + z * rate * e / (1 + e)) / (1 + e)

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return z * (1 + mp.tanh(p[0] * (z + p[1] * z**3))) / 2

    def marks(self, p: Any) -> Sequence[Any]:
        excess = p[1] / p[0] ** 2 - _SHAPE
        return [(mark + drift * excess) / p[0] for mark, drift in _MARKS]

    def accepts(self, p: Floats) -> bool:
        is_near = (np.abs(p[0] - 0.8) <= 0.2) & (np.abs(p[1] - _SHAPE * p[0] ** 2) <= 2.0**-17)
        return bool(is_near.all())

    def nonnegative_from(self, p: Any) -> Any:
        return 0.0


CURVE = TanhGelu()
