"""`z` to the power `p[0]`. Below 0 that must be whole, and at 0 positive."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from netproof.model.curve import Interval
from netproof.model.maps import Floats
from netproof.model.smooth import Smooth


class Power(Smooth):
    name, parameters, has_domain, wording = "power", 1, True, "to the power {0}"

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return np.power(z, p[0])

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        return p[0] * np.power(z, p[0] - 1)

    def precise(self, mp: Any, z: Any, p: Sequence[Any]) -> Any:
        return z ** p[0]

    def marks(self, p: Any) -> Sequence[Any]:
        return (0.0,)

    def accepts(self, p: Floats) -> bool:
        return bool(((p != 0) & (np.abs(p) <= 64)).all())

    def nonnegative_from(self, p: Any) -> Any:
        return np.where(p[0] % 2 == 0, -math.inf, 0.0)

    def at(self, z: Fraction, p: Sequence[float]) -> Interval:
        if p[0] % 1 or (p[0] < 0 and not z):
            return super().at(z, p)
        return z ** int(p[0]), z ** int(p[0])


CURVE = Power()
