"""Rounding an exact number, once."""

import math
import sys
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

DEFAULT_FUNCTION_ERROR = Fraction(1, 2**20)  # times a curve's `error_scale`


def nearest_binary32(value: Fraction) -> float:
    """Round to nearest, ties to even. Going through a double would round twice."""
    top, bottom = abs(value.numerator), value.denominator
    exponent = top.bit_length() - bottom.bit_length()
    if top << max(-exponent, 0) < bottom << max(exponent, 0):
        exponent -= 1
    last_place = max(exponent - 23, -149)
    top, bottom = top << max(-last_place, 0), bottom << max(last_place, 0)
    digits, rest = divmod(top, bottom)
    digits += 2 * rest + digits % 2 > bottom
    size = math.inf if digits.bit_length() + last_place > 128 else math.ldexp(digits, last_place)
    return -size if value.numerator < 0 else size


def nearest_binary32s(values: Sequence[Fraction]) -> NDArray[np.float64]:
    """Of each. Going through a double is right unless that has at most 25 bits but is no single,
    so that it may lie halfway between two."""
    with suppress(OverflowError), np.errstate(over="ignore"):
        doubles = np.array([value.numerator / value.denominator for value in values])
        found = doubles.astype(np.float32).astype(np.float64)
        is_in_doubt = (doubles.view(np.int64) % 2**28 == 0) & (found != doubles)
        for i in np.flatnonzero(is_in_doubt).tolist():
            found[i] = nearest_binary32(values[i])
        return found
    return np.array(list(map(nearest_binary32, values)))


def double_below(value: Fraction) -> float:
    """The largest binary64 number that is at most `value`."""
    try:
        nearest = value.numerator / value.denominator
    except OverflowError:
        return sys.float_info.max if value > 0 else -math.inf
    top, bottom = nearest.as_integer_ratio()
    too_high = top * value.denominator > value.numerator * bottom
    return math.nextafter(nearest, -math.inf) if too_high else nearest


def double_above(value: Fraction) -> float:
    """The smallest binary64 number that is at least `value`."""
    return 0.0 - double_below(-value)
