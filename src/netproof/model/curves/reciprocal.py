"""`1 / z`."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from netproof.model.curve import Interval, Undefined
from netproof.model.smooth import Smooth


class Reciprocal(Smooth):
    name, roundings, is_approximated, has_domain = "reciprocal", 1, False, True
    onnx_operator, slope_floor = "Reciprocal", 0.0

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return 1 / z

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        return -1 / (z * z)

    def marks(self, p: Any) -> Sequence[Any]:
        return (0.0,)

    def nonnegative_from(self, p: Any) -> Any:
        return 0.0

    def at(self, z: Fraction, p: Sequence[float]) -> Interval:
        if not z:
            raise Undefined(self.name)
        return 1 / z, 1 / z


CURVE = Reciprocal()
