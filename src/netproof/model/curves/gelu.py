"""`0.5·z·(1 + erf(z·p[0]))`, as exporters spell GELU out."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from netproof.model.maps import Floats
from netproof.model.smooth import Smooth, erfc


def swap_error(ratios: Floats) -> float:
    """onnxruntime fuses a GELU whose constants are within about 10^-5 of the standard ones, and
    then uses those. A constant that moves by a share s moves the gate by under s/4.

    `ratios` are the constants over the standard ones, [constants, units].
    """
    shares = np.abs(ratios - 1)
    return float(np.where(shares <= 2.0**-15, shares, 0).sum(axis=0).max() / 4)


class Gelu(Smooth):
    name, parameters, short_name, wording = "gelu", 1, "GELU", "GELU"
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

    def rate(self, p: Any) -> Any:
        """What `z` is multiplied by."""
        return p[0]

    def marks(self, p: Any) -> Sequence[Any]:
        return [mark / self.rate(p) for mark in (-1.0, -0.5315968851493932, 1.0)]

    def binary32_error(self, share: float, p: Floats) -> tuple[float, float, float]:
        return 0.0, 0.0, share + swap_error(np.atleast_2d(self.rate(p) * math.sqrt(2)))

    def accepts(self, p: Floats) -> bool:
        return bool(((p >= 2.0**-20) & (p <= 2.0**20)).all())

    def nonnegative_from(self, p: Any) -> Any:
        return 0.0


CURVE = Gelu()
