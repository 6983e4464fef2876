"""`quantise.py` and `step.py` of `model/curves/`, compiled. They say why each bound holds."""

import numpy as np

from netproof.checker.fast import tables as t
from netproof.jit.compiled import inlined, subroutine
from netproof.model.curve import TINY
from netproof.model.maps import Floats


@inlined
def _clamped(units: Floats, i: int, h: float) -> float:
    return float(min(max(h, units[i, t.FLOOR]), units[i, t.CEILING]))


@subroutine
def height(units: Floats, i: int, z: float) -> float:
    if units[i, t.SMOOTH] == t.JUMP:
        return 1.0 * (z > 0)
    return _clamped(units, i, np.rint(z / units[i, t.STEP]) * units[i, t.STEP])


@subroutine
def span(units: Floats, i: int, low: float, high: float) -> tuple[float, float]:
    step, first, last = units[i, t.STEP], height(units, i, low), height(units, i, high)
    if units[i, t.SMOOTH] == t.JUMP:
        first = 1.0 * (low >= 0)
    else:
        first += step * (low >= first + step / 2) - step * (low < first - step / 2)
        last += step * (high > last + step / 2) - step * (high <= last - step / 2)
    first, last = _clamped(units, i, first), _clamped(units, i, last)
    return min(first, last), max(first, last)


@subroutine
def slopes(units: Floats, i: int, low: float, high: float) -> tuple[float, float]:
    (bottom, top), step = span(units, i, low, high), units[i, t.STEP]
    start, end, middle = bottom + step / 2, top - step / 2, (low + high) / 2
    if top - bottom <= step:
        return 0.0, 0.0
    below = (top - bottom) / (high - start + TINY) if middle > start else 0.0
    above = (top - bottom) / (end - low + TINY) if middle < end else 0.0
    return min(below, 1.0), min(above, 1.0)


@subroutine
def least(units: Floats, i: int, low: float, high: float, g: float, m: float) -> float:
    (bottom, top), half = span(units, i, low, high), units[i, t.STEP] / 2
    found: float = min(g * bottom - m * low, g * top - m * high)
    if bottom < top and units[i, t.SMOOTH] == t.JUMP:
        found = min(found, g, 0.0)
    elif bottom < top:
        for z in (bottom + half, top - half):
            found = min(found, g * (z - half) - m * z, g * (z + half) - m * z)
    return found
