"""`z` itself."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from netproof.model.curve import Curve, Interval
from netproof.model.maps import Numbers


class Identity(Curve):
    name, is_linear = "identity", True
    wording, c_expression = "", "z"

    def values(self, z: Numbers, p: Numbers) -> Numbers:
        return z

    def at(self, z: Fraction, p: Sequence[float]) -> Interval:
        return z, z

    def derivative(self, z: Numbers, p: Numbers) -> Numbers:
        return np.ones_like(z)


CURVE = Identity()
