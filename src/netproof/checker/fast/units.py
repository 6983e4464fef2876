"""One unit on its pre-activation bounds: its post-activation bounds, its term of the Lagrangian
bound, and its linear relaxation. `units` is `Net.units`, and i is the unit's variable."""

import math

from netproof.checker.fast import formulas, stairs
from netproof.checker.fast import tables as t
from netproof.jit.compiled import inlined, subroutine
from netproof.model.curve import TINY
from netproof.model.maps import Floats
from netproof.model.smooth import HALVINGS, LINE_HALVINGS

# Columns of a cell, which has a row per variable. z lies in [LOWER, UPPER] and h in [POST_LOWER,
# POST_UPPER]. With s = sum of W·h, the bias left out, the linear relaxation is
#     SLOPE_BELOW·s + SHIFT_BELOW <= h <= SLOPE_ABOVE·s + SHIFT_ABOVE
# MASS bounds sum |W·h| + |b|, and ERROR is eps plus the error allowance on it. In the last row
# it is infinite until the cell is in range.
LOWER, UPPER, POST_LOWER, POST_UPPER, SLOPE_BELOW, SHIFT_BELOW, SLOPE_ABOVE, SHIFT_ABOVE = range(8)
MASS, ERROR, IS_STEEP = range(8, 11)
COLUMNS = 11

_PIECES = 16


@subroutine
def logistic(z: float) -> float:
    """1 / (1 + exp(-z)) to within 2^-40, without trusting a library.

    The series has positive terms and a remainder under 2^-65, so it errs by under 45 roundings.
    Seven squarings make that 128·46·2^-53 < 2^-40. Beyond 40, the function moves by under 2^-57.
    """
    small, power = min(abs(z), 40.0) / 128, 1.0
    for degree in range(14, 0, -1):
        power = 1 + power * small / degree
    for _ in range(7):
        power *= power
    return power / (1 + power) if z >= 0 else 1 / (1 + power)


@inlined
def activate(units: Floats, i: int, z: float) -> float:
    return _smooth(units, i, z) if units[i, t.SMOOTH] else _broken_line(units, i, z)


@subroutine
def _smooth(units: Floats, i: int, z: float) -> float:
    if units[i, t.SMOOTH] == t.FORMULA:
        return formulas.evaluate(units, i, z, False)
    if units[i, t.SMOOTH] >= t.STAIRS:
        return stairs.height(units, i, z)
    return logistic(z) if units[i, t.SMOOTH] == 1 else 2 * logistic(2 * z) - 1


@inlined
def _broken_line(units: Floats, i: int, z: float) -> float:
    z = min(max(z, units[i, t.FLOOR]), units[i, t.CEILING])
    slope: float = units[i, t.LEFT] if z < 0 else units[i, t.RIGHT]
    return z * slope


@subroutine
def _least_smooth(units: Floats, i: int, low: float, high: float, g: float, m: float) -> float:
    """A lower bound on `g·act(z) - m·z` for a sigmoid or a tanh. On each of 16 pieces it takes the
    better of two bounds: by monotonicity, and by curvature."""
    curvature = 0.1 if units[i, t.SMOOTH] == 1 else 0.8  # above |act''|: 0.0963 and 0.7699
    a, at_a = low, g * _smooth(units, i, low)
    least = at_a - m * a
    for piece in range(1, _PIECES + 1):
        b = high if piece == _PIECES else low + (high - low) * piece / _PIECES
        at_b = g * _smooth(units, i, b)
        by_order = min(at_a, at_b) - max(m * a, m * b)
        by_curvature = min(at_a - m * a, at_b - m * b) - abs(g) * curvature * (b - a) * (b - a) / 8
        least = min(least, max(by_order, by_curvature))
        a, at_a = b, at_b
    return least


@inlined
def own_error(units: Floats, i: int, low: float, high: float, size: float) -> float:
    delta: float = units[i, t.ABSOLUTE] + units[i, t.BY_H] * size
    return delta + units[i, t.BY_Z] * max(-low, high) if units[i, t.BY_Z] else delta


@inlined
def unit_term(
    units: Floats, error_allowance: float, cell: Floats, i: int, g: float, m: float, is_line: bool
) -> float:
    """A lower bound on `m·b - |m|·eps - |g|·delta + min of g·act(z) - m·z`."""
    low, high = cell[i, LOWER], cell[i, UPPER]
    if units[i, t.SMOOTH] == t.FORMULA:
        least = formulas.least(units, i, low, high, g, m, LINE_HALVINGS if is_line else HALVINGS)
    elif units[i, t.SMOOTH] >= t.STAIRS:
        least = stairs.least(units, i, low, high, g, m)
    elif units[i, t.SMOOTH]:
        least = _least_smooth(units, i, low, high, g, m)
    else:
        at_low, at_high = _broken_line(units, i, low), _broken_line(units, i, high)
        least = min(g * at_low - m * low, g * at_high - m * high)
        for corner in (0.0, units[i, t.FLOOR], units[i, t.CEILING]):
            if low < corner < high:
                least = min(least, g * _broken_line(units, i, corner) - m * corner)
    size = max(-cell[i, POST_LOWER], cell[i, POST_UPPER])
    delta = own_error(units, i, low, high, size) + error_allowance * size + TINY
    term: float = least + m * units[i, t.BIAS] - abs(m) * cell[i, ERROR] - abs(g) * delta
    return term


@subroutine
def relax(units: Floats, error_allowance: float, cell: Floats, i: int, is_input: bool) -> None:
    """Renew the post-activation bounds and the linear relaxation, after the pre-activation bounds
    or the hint have changed. Any slopes are sound, as the intercepts are worked out for them."""
    if units[i, t.SMOOTH] == t.FORMULA:
        below, above = _span_formula(units, cell, i)
    elif units[i, t.SMOOTH] >= t.STAIRS:
        below, above = _span_stairs(units, cell, i)
    else:
        below, above = _span_others(units, cell, i, is_input)
    if cell[i, POST_LOWER] == 0 == cell[i, POST_UPPER]:
        cell[i, SHIFT_BELOW] = cell[i, SHIFT_ABOVE] = 0.0
        cell[i, SLOPE_BELOW] = cell[i, SLOPE_ABOVE] = 0.0
    else:
        cell[i, SLOPE_BELOW], cell[i, SLOPE_ABOVE] = below, above
        cell[i, SHIFT_BELOW] = unit_term(units, error_allowance, cell, i, 1.0, below, True)
        cell[i, SHIFT_ABOVE] = -unit_term(units, error_allowance, cell, i, -1.0, -above, True)


@subroutine
def _span_formula(units: Floats, cell: Floats, i: int) -> tuple[float, float]:
    """Set a `Smooth` unit's post-activation bounds, and return its lower and upper slope."""
    low, high = cell[i, LOWER], cell[i, UPPER]
    post_lower, post_upper = formulas.span(units, i, low, high)
    post_lower -= own_error(units, i, low, high, abs(post_lower))
    cell[i, POST_LOWER] = (
        0.0 if low >= units[i, t.NONNEGATIVE_FROM] and post_lower < 0 else post_lower
    )
    cell[i, POST_UPPER] = post_upper + own_error(units, i, low, high, abs(post_upper))
    return formulas.slopes(units, i, low, high)


@subroutine
def _span_stairs(units: Floats, cell: Floats, i: int) -> tuple[float, float]:
    """Set a quantiser's post-activation bounds, and return its lower and upper slope."""
    low, high = cell[i, LOWER], cell[i, UPPER]
    bottom, top = stairs.span(units, i, low, high)
    cell[i, POST_LOWER] = bottom - own_error(units, i, low, high, abs(bottom))
    cell[i, POST_UPPER] = top + own_error(units, i, low, high, abs(top))
    return (0.0, 0.0) if cell[i, IS_STEEP] else stairs.slopes(units, i, low, high)


@inlined
def _span_others(units: Floats, cell: Floats, i: int, is_input: bool) -> tuple[float, float]:
    """Set the post-activation bounds of a piecewise-linear unit, a sigmoid or a tanh, and return
    its lower and upper slope. An unstable ReLU gets 0 or 1 by its hint, and the chord's."""
    low, high = cell[i, LOWER], cell[i, UPPER]
    at_low, at_high = activate(units, i, low), activate(units, i, high)
    post_lower, post_upper = min(at_low, at_high), max(at_low, at_high)
    if low < 0 < high:
        at_zero = activate(units, i, 0.0)
        post_lower, post_upper = min(post_lower, at_zero), max(post_upper, at_zero)
    delta = own_error(units, i, low, high, max(-post_lower, post_upper))
    cell[i, POST_LOWER], cell[i, POST_UPPER] = post_lower - delta, post_upper + delta
    left, right = units[i, t.LEFT], units[i, t.RIGHT]
    if is_input or (units[i, t.ROLE] == t.BRIDGE and cell[i, IS_STEEP]):
        below = above = 0.0
    elif units[i, t.SMOOTH] or low < units[i, t.FLOOR] or high > units[i, t.CEILING]:
        below = above = min(max((at_high - at_low) / (high - low + TINY), 0.0), 1.0)
    elif low < 0 < high and left != right:
        below, above = right if cell[i, IS_STEEP] else left, (at_high - at_low) / (high - low)
    else:
        below = above = left if high <= 0 else right
    return below, above


@subroutine
def slope_range(units: Floats, i: int, low: float, high: float) -> tuple[float, float]:
    """Bounds on the slope of any chord within the interval."""
    if units[i, t.SMOOTH] == t.FORMULA:
        return formulas.slope_range(units, i, low, high)
    if units[i, t.SMOOTH] >= t.STAIRS:
        return 0.0, math.inf
    if units[i, t.SMOOTH]:
        rate = units[i, t.SMOOTH]
        far, near = logistic(rate * max(-low, high)), logistic(rate * min(max(low, 0.0), high))
        least, most = rate * rate * far * (1 - far), rate * rate * near * (1 - near)
        return max(least - 2.0**-37, 0.0), most + 2.0**-37
    least, most, floor, ceiling = math.inf, -math.inf, units[i, t.FLOOR], units[i, t.CEILING]
    for z in (low, 0.0, floor, ceiling):
        if z == low or low < z < high:
            slope = (units[i, t.LEFT] if z < 0 else units[i, t.RIGHT]) * (floor <= z < ceiling)
            least, most = min(least, slope), max(most, slope)
    return least, most
