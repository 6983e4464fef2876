"""`z·clip(p[0]·z + p[1], 0, 1)`: hard swish as it is spelled out with a HardSigmoid.

Its kinks are rounded, which moves a value by far less than `error`.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from netproof.model.curve import Interval
from netproof.model.maps import Floats
from netproof.model.smooth import Smooth


class HardGate(Smooth):
    name, parameters, short_name = "hard_gate", 2, "hard swish"
    wording = "hard swish with alpha {0} and beta {1}"
    is_approximated, largest_argument = False, 2.0**100
    roundings, error_scale = 4, (0.0, 0.0, 1.0)

    @staticmethod
    def formula(z: Any, p: Any) -> Any:
        return z * np.minimum(np.maximum(p[0] * z + p[1], 0.0), 1.0)

    @staticmethod
    def slope(z: Any, p: Any) -> Any:
        start, stop = -p[1] / p[0], (1 - p[1]) / p[0]
        return (z >= stop) + ((z >= start) & (z < stop)) * (2 * p[0] * z + p[1])

    def marks(self, p: Any) -> Sequence[Any]:
        return -p[1] / p[0], -p[1] / p[0] / 2, (1 - p[1]) / p[0]

    def accepts(self, p: Floats) -> bool:
        return bool(((p[0] >= 2.0**-20) & (p[0] <= 2.0**20) & (p[1] >= 0) & (p[1] <= 1)).all())

    def nonnegative_from(self, p: Any) -> Any:
        return 0.0

    def at(self, z: Fraction, p: Sequence[float]) -> Interval:
        h = z * min(max(Fraction(p[0]) * z + Fraction(p[1]), Fraction(0)), Fraction(1))
        return h, h


CURVE = HardGate()
