"""`0.5·z·(1 + erf(z·p[0]))`, as exporters spell GELU out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from netproof.model.maps import Floats
from netproof.model.smooth import Smooth, erfc


class Gelu(Smooth):
    name, parameters, wording = "gelu", 1, "GELU"
    # The gate errs by half of erf's error and under two roundings, and two products follow.
    roundings, error_scale, largest_argument = 4, (0.0, 0.0, 1.0), 2.0**100

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return 0.5 * z * erfc(-(z * p[0]))

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        u = z * p[0]
        return 0.5 * erfc(-u) + u * np.exp(-u * u) / np.sqrt(np.pi)

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return z * mp.erfc(-z * p[0]) / 2

    def marks(self, p: Any) -> Sequence[Any]:
        return [mark / p[0] for mark in (-1.0, -0.5315968851493932, 1.0)]

    def accepts(self, p: Floats) -> bool:
        return bool(((p >= 2.0**-20) & (p <= 2.0**20)).all())

    def nonnegative_from(self, p: Any) -> Any:
        return 0.0


CURVE = Gelu()
