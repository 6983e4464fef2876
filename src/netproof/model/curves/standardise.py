"""`z / sqrt(p[0] + p[1])`, as in batch normalisation."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache

import numpy as np

from netproof.model.curve import Curve, Interval
from netproof.model.maps import Floats, Numbers

_BITS = 256


class Standardise(Curve):
    name, parameters, is_rational, is_linear = "standardise", 2, False, True
    roundings = 6  # the sum, a root that may be four roundings off, and the quotient
    error = 2.0**-48
    wording = "divide by the standard deviation"

    def in_c(self, p: Floats, stored: Callable[[Numbers], str]) -> str:
        variance, epsilon = p.astype(np.float32)
        return f"z / {stored(np.sqrt(variance + epsilon))}"

    def accepts(self, p: Floats) -> bool:
        return super().accepts(p) and bool((p[0] + p[1] > 0).all())

    def fits(self, p: Floats, limit: float) -> bool:
        return bool((p[0] + p[1] <= limit).all())

    def values(self, z: Numbers, p: Numbers) -> Numbers:
        return np.asarray(z / np.sqrt(p[0] + p[1]))

    def at(self, z: Fraction, p: Sequence[float]) -> Interval:
        low, high = sorted(z * factor for factor in _inverse_root(p[0], p[1]))
        return low, high

    def derivative(self, z: Numbers, p: Numbers) -> Numbers:
        return np.asarray(1 / np.sqrt(p[0] + p[1]))


@lru_cache(maxsize=1024)
def _inverse_root(variance: float, epsilon: float) -> Interval:
    """Bounds on 1/sqrt(n/d) = sqrt(n·d)/n, equal if it is rational."""
    value = Fraction(variance) + Fraction(epsilon)
    square = value.numerator * value.denominator << 2 * _BITS
    root, denominator = math.isqrt(square), value.numerator << _BITS
    below, above = Fraction(root, denominator), Fraction(root + 1, denominator)
    if root * root == square:
        return below, below
    # A power of two as the denominator keeps the next layer's common scale short.
    scale = 1 << _BITS + value.numerator.bit_length()
    return Fraction(math.floor(below * scale), scale), Fraction(math.ceil(above * scale), scale)


CURVE = Standardise()
