"""`z / (1 + |z|)`."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from netproof.model.curve import Interval
from netproof.model.smooth import Smooth


class Softsign(Smooth):
    name, onnx_operator, limits = "softsign", "Softsign", (-1.0, 1.0)
    roundings, is_approximated = 6, False  # a sum, an inverse that may be refined, and a product

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return z / (1 + np.abs(z))

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        return 1 / (1 + np.abs(z)) / (1 + np.abs(z))

    def marks(self, p: Any) -> Sequence[Any]:
        return (0.0,)

    def nonnegative_from(self, p: Any) -> Any:
        return 0.0

    def at(self, z: Fraction, p: Sequence[float]) -> Interval:
        return z / (1 + abs(z)), z / (1 + abs(z))


CURVE = Softsign()
