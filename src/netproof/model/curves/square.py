"""`z·z`."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from netproof.model.curve import Interval
from netproof.model.smooth import Smooth


class Square(Smooth):
    name, roundings, is_approximated = "square", 1, False
    c_expression = "z * z"

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return z * z

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        return z + z

    def marks(self, p: Any) -> Sequence[Any]:
        return (0.0,)

    def nonnegative_from(self, p: Any) -> Any:
        return -math.inf

    def at(self, z: Fraction, p: Sequence[float]) -> Interval:
        return z * z, z * z


CURVE = Square()
