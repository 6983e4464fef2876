"""0 over the reals, and in binary32 anything up to one rounding of `z`.

It stands for an error that a runtime makes on values that the graph does not show.
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from netproof.model.curve import Curve, Interval
from netproof.model.maps import Numbers


class Noise(Curve):
    name, roundings, is_linear = "noise", 1, True
    error, error_scale = 0.0, (0.0, 0.0, 1.0)
    wording, c_expression = "room for rounding", "0.0f"

    def values(self, z: Numbers, p: Numbers) -> Numbers:
        return np.zeros_like(z)

    def at(self, z: Fraction, p: Sequence[float]) -> Interval:
        return Fraction(0), Fraction(0)

    def derivative(self, z: Numbers, p: Numbers) -> Numbers:
        return np.zeros_like(z)


CURVE = Noise()
