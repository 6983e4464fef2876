"""`log(1 + exp(z))` up to `p[0]`, and `z` above it: PyTorch's softplus, which drops there."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from netproof.model.maps import Floats
from netproof.model.smooth import Smooth

_SLIGHT_FROM = 15.0  # the drop is then under half a rounding


class SoftplusUpTo(Smooth):
    name, parameters, wording = "softplus_up_to", 1, "softplus, or z itself above {0}"
    roundings, error_scale = 2, (1.0, 1.0, 0.0)  # one for a beta that cancels, one for the drop

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return np.maximum(z, 0.0) + (z <= p[0]) * np.log1p(np.exp(-np.abs(z)))

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        return np.exp(np.minimum(z, 0.0)) / (1 + (z <= p[0]) * np.exp(-np.abs(z)))

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return z if z > p[0] else max(z, 0) + mp.log1p(mp.exp(-abs(z)))

    def marks(self, p: Any) -> Sequence[Any]:
        """The top of the drop and its foot."""
        return p[0], np.nextafter(p[0], math.inf)

    def budget_slopes(self, low: Floats, high: Floats, p: Floats) -> tuple[Floats, Floats]:
        least, most = self.slope_range(low, high, p)
        is_slight = p[0] >= _SLIGHT_FROM
        return np.maximum(least, np.where(is_slight, 0, -math.inf)), np.minimum(most, 1)

    def accepts(self, p: Floats) -> bool:
        return bool(((p >= 1) & (p <= 2.0**20)).all())

    def nonnegative_from(self, p: Any) -> Any:
        return -math.inf


CURVE = SoftplusUpTo()
