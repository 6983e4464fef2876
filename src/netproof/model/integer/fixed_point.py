"""Fixed-point arithmetic with the roundings of gemmlowp (Jacob and Warden), which TensorFlow Lite's
kernels use. A number of `bits` bits with w whole bits counts in steps of 2^(w + 1 - bits)."""

import math
from typing import Any

import numpy as np

from netproof.model.maps import Integers

_NEWTON_STEPS = 3


def nearest_away(x: Any) -> Integers:
    """Floats rounded with ties away from zero, as C's `round` does."""
    whole = np.trunc(x)
    return np.asarray(whole + np.trunc(2 * (x - whole)), np.int64)


def shifted(x: Integers, places: Any) -> Integers:
    """`x / 2^places`, with ties away from zero."""
    half = (1 << np.asarray(places, np.int64)) >> 1
    return np.asarray((x + half - ((x < 0) & (half > 0))) >> places)


def times(a: Any, b: Any, bits: int = 32) -> Integers:
    """The product, whose whole bits are those of both factors. Ties go up."""
    return np.asarray((a * b + (1 << bits - 2)) >> bits - 1, np.int64)


def _constant(value: float, whole: int, bits: int) -> int:
    """Shorter constants are rounded from the 32-bit ones."""
    return int(shifted(np.array(round(value * 2 ** (31 - whole))), 32 - bits))


def _saturated(x: Integers, bits: int) -> Integers:
    return np.clip(x, -(1 << bits - 1), (1 << bits - 1) - 1)


def exponential(x: Integers, whole: int, bits: int = 32) -> Integers:
    """exp(x) with no whole bits, for x <= 0: a series about -1/8 for the part within a quarter of
    0, and then a factor for each higher bit."""
    quarter = 1 << bits - 3 - whole
    part = (x & quarter - 1) - quarter
    u = (part << whole) + (1 << bits - 4)
    square = times(u, u, bits)
    higher = shifted(times(square, square, bits), 2) + times(square, u, bits)
    series = u + shifted(times(higher, _constant(1 / 3, 0, bits), bits) + square, 1)
    centre = _constant(math.exp(-1 / 8), 0, bits)
    result = _saturated(centre + times(centre, series, bits), bits)
    for power in range(-2, min(whole, 5)):
        factor = _constant(math.exp(-(2.0**power)), 0, bits)
        result = np.where((part - x) & (quarter << power + 2), times(result, factor, bits), result)
    if whole > 5:
        result = np.where(x < -128 * quarter, 0, result)
    return np.where(x == 0, (1 << bits - 1) - 1, result)


def _twice_reciprocal(x: Integers, bits: int) -> Integers:
    """`2 / (1 + x)` with two whole bits, for x from 0 to 1, by Newton's method."""
    half = (x + (1 << bits - 1)) >> 1
    y = _constant(48 / 17, 2, bits) + times(half, _constant(-32 / 17, 2, bits), bits)
    for _ in range(_NEWTON_STEPS):
        y = y + 4 * times(y, (1 << bits - 3) - times(half, y, bits), bits)
    return y


def reciprocal_of_one_plus(x: Integers, bits: int = 32) -> Integers:
    """For x from 0 to 1. Neither has whole bits."""
    return _saturated(2 * _twice_reciprocal(x, bits), bits)


def logistic(x: Integers, whole: int, bits: int = 32) -> Integers:
    upper = reciprocal_of_one_plus(exponential(-np.abs(x), whole, bits), bits)
    return np.select([x > 0, x < 0], [upper, (1 << bits - 1) - 1 - upper], 1 << bits - 2)


def tanh(x: Integers, whole: int, bits: int = 32) -> Integers:
    ratio = _twice_reciprocal(exponential(-np.abs(x), whole + 1, bits), bits) - (1 << bits - 3)
    return np.asarray(np.sign(x) * _saturated(4 * ratio, bits))
