"""The curves of `model/smooth.py`, compiled for one unit. That file says why each bound holds."""

import math

import numpy as np

from netproof.checker.fast import tables as t
from netproof.jit.compiled import call_at, subroutine
from netproof.model.curve import TINY
from netproof.model.maps import Floats
from netproof.model.smooth import FARTHEST, NEAR, SLOPE_ALLOWANCE


@subroutine
def evaluate(units: Floats, i: int, z: float, wants_slope: bool) -> float:
    p = units[i, t.PARAMETERS], units[i, t.PARAMETERS + 1], units[i, t.PARAMETERS + 2]
    return call_at(int(units[i, t.ADDRESSES + wants_slope]), z, p)


@subroutine
def _is_wild(units: Floats, i: int, low: float, high: float) -> bool:
    period: float = units[i, t.PERIOD]
    return period > 0 and (high - low > period or abs(low) > FARTHEST)


@subroutine
def _corner_after(units: Floats, i: int, z: float, low: float, high: float) -> float:
    """The first mark above z, or the end."""
    period = units[i, t.PERIOD]
    shift = math.floor(low / period) * period if period else 0.0
    for column in range(t.MARKS, units.shape[1]):
        mark: float = shift + units[i, column]
        if mark > z:
            return min(mark, high)
    return high


@subroutine
def span(units: Floats, i: int, low: float, high: float) -> tuple[float, float]:
    """The least and the greatest value on [low, high]; infinite if any is undefined."""
    if _is_wild(units, i, low, high):
        low, high = 0.0, units[i, t.PERIOD]
    z, post_lower, post_upper = low, math.inf, -math.inf
    while True:
        h = evaluate(units, i, z, False)
        if not abs(h) < math.inf:
            return -math.inf, math.inf
        post_lower, post_upper = min(post_lower, h), max(post_upper, h)
        if not z < high:
            return post_lower, post_upper
        z = _corner_after(units, i, z, low, high)


@subroutine
def slope_range(units: Floats, i: int, low: float, high: float) -> tuple[float, float]:
    low, high = low - NEAR * abs(low), high + NEAR * abs(high)
    if _is_wild(units, i, low, high):
        low, high = 0.0, units[i, t.PERIOD]
    z, least, most = low, math.inf, -math.inf
    while True:
        for end in (low, high):
            slope = evaluate(units, i, np.nextafter(z, end), True)
            least, most = _smaller(least, slope), -_smaller(-most, -slope)
        if not z < high:
            least -= SLOPE_ALLOWANCE * (1 + abs(least))
            return least, most + SLOPE_ALLOWANCE * (1 + abs(most))
        start, z = z, _corner_after(units, i, z, low, high)
        if z == np.nextafter(start, math.inf):  # a jump
            return -math.inf, math.inf


@subroutine
def slopes(units: Floats, i: int, low: float, high: float) -> tuple[float, float]:
    if _is_wild(units, i, low, high):
        return 0.0, 0.0
    at_low, at_high = evaluate(units, i, low, False), evaluate(units, i, high, False)
    middle = (low + high) / 2
    below = above = tangent = evaluate(units, i, middle, True)
    if high - low > 2.0**-20 * abs(middle):
        below = above = (at_high - at_low) / (high - low + TINY)
    if _corner_after(units, i, low, low, high) == high:
        bulge = at_low + at_high - 2 * evaluate(units, i, middle, False)
        below, above = tangent if bulge > 0 else below, tangent if bulge < 0 else above
    return below if abs(below) < 2.0**100 else 0.0, above if abs(above) < 2.0**100 else 0.0


@subroutine
def _smaller(a: float, b: float) -> float:
    """NaN counts as the smallest."""
    return a if a <= b else b if b < a else -math.inf


@subroutine
def least(
    units: Floats, i: int, low: float, high: float, g: float, m: float, halvings: int
) -> float:
    """A lower bound on `g·f(z) - m·z`."""
    post_lower, post_upper = span(units, i, low, high)
    by_order = _smaller(g * post_lower, g * post_upper) + _smaller(-m * low, -m * high)
    if _is_wild(units, i, low, high) or high - low <= 2.0**-30 * abs(low):
        return by_order
    start, found = low, g * evaluate(units, i, low, False) - m * low
    while start < high:
        stop = _corner_after(units, i, start, low, high)
        z, reach = (start + stop) / 2, (stop - start) / 2
        for _ in range(halvings):
            reach /= 2
            z -= reach if g * evaluate(units, i, z, True) > m else -reach
        dip = abs(g * evaluate(units, i, z, True) - m) * (reach + 2.0**-48 * abs(z))
        allowance = SLOPE_ALLOWANCE * (units[i, t.SLOPE_FLOOR] * abs(g) + abs(m))
        dip = dip * (1 + SLOPE_ALLOWANCE) + allowance * (stop - start)
        found = _smaller(found, g * evaluate(units, i, z, False) - m * z - dip)
        found, start = _smaller(found, g * evaluate(units, i, stop, False) - m * stop), stop
    return found if found > by_order else by_order
