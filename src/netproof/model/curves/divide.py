"""`z / p[0]`."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from netproof.model.curve import Curve, Interval
from netproof.model.maps import Floats, Numbers


class Divide(Curve):
    name, parameters, roundings, is_linear = "divide", 1, 1, True
    error = 2.0**-48
    wording, c_expression = "divide by {0}", "z / {0}"

    def accepts(self, p: Floats) -> bool:
        return super().accepts(p) and bool(p.all())

    def values(self, z: Numbers, p: Numbers) -> Numbers:
        return np.asarray(z / p[0])

    def at(self, z: Fraction, p: Sequence[float]) -> Interval:
        return z / Fraction(p[0]), z / Fraction(p[0])

    def derivative(self, z: Numbers, p: Numbers) -> Numbers:
        return np.asarray(1 / p[0])


CURVE = Divide()
