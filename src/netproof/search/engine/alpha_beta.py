"""The α and β of optimised units: their state in each lane, their terms, and Adam's steps.

An optimised unit's multiplier is `m = slope·g + β`. Its slope lies between the least and the
greatest that touch its relaxation, at the share α in [0, 1], as in α-CROWN (Xu et al., 2021). Only
a unit that was split has a β, the Lagrange multiplier of its split, as in β-CROWN (Wang et al.,
2021). Here β has a sign: negative against the lower end, and positive against the upper.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netproof.checker.fast.sets import SetWork
from netproof.jit.compiled import inlined, kernel, subroutine
from netproof.model.maps import Floats, Integers
from netproof.search.engine import relaxations as rx
from netproof.search.engine import vectors as v
from netproof.search.engine.relaxations import Relaxations
from netproof.search.engine.wiring import Indices

# The vectors of an optimised unit. In the latest pass COEFFICIENT was its g, and its line was
# SLOPE·z + SHIFT, which touches the relaxation at TOUCH. MEAN is a running mean of z. Those from
# BETA on are used only if it is split.
ALPHA, ALPHA_MOMENT, ALPHA_SQUARE, COEFFICIENT, SLOPE, SHIFT, TOUCH, MEAN = range(8)
BETA, BETA_MOMENT, BETA_SQUARE, STRIDE, LOW, HIGH = range(8, 14)
LEAST_BELOW, SPAN_BELOW, LEAST_ABOVE, SPAN_ABOVE = range(14, 18)
LOSS = 18  # what products lose by the width of this operand
# An operand's anchor picks the planes of its products. The latest pass used ANCHOR, and the next
# will use DRIFT.
ANCHOR, DRIFT = 19, 20
FIELDS = 21
HUGE = 1e30


class AlphaBeta(NamedTuple):
    """The dual variables of every lane, and the bounds that they gave."""

    place_of: Indices  # by variable: its place among the optimised units, or -1
    state: v.LaneSingles  # [optimised · FIELDS, LANES]
    ranges: v.LaneSingles  # [optimised + 1, 4]: LEAST_BELOW to SPAN_ABOVE where a unit is not split
    is_split: NDArray[np.bool_]  # in any lane
    table: v.LaneSingles  # [rows of the sweep + 2, LANES]: g, then m; or h, going forward
    bounds: Floats  # [LANES]
    pace: float  # of the anchors, beside the rate; 0 keeps each product at its middle plane
    on_sets: SetWork


@subroutine
def _slope_ranges(corners: v.LaneSingles, first: int, last: int, ranges: v.LaneSingles) -> None:
    """For the corners first to last: the least slope of each side's hull, and the greatest less
    the least. Those of the upper side are negated."""
    for side in range(2):
        least, most = math.inf, -math.inf
        for k in range(first, last + 1):
            z, h = corners[k, rx.Z], corners[k, rx.BELOW + side]
            if z > corners[first, rx.Z]:
                rise = h - corners[first, rx.BELOW + side]
                least = min(least, rise / (z - corners[first, rx.Z]))
            if z < corners[last, rx.Z]:
                most = max(most, (corners[last, rx.BELOW + side] - h) / (corners[last, rx.Z] - z))
        least = min(max(least, -3e4), 3e4) if least < math.inf else 0.0  # to fit in binary16
        ranges[2 * side], ranges[2 * side + 1] = least, min(max(most - least, 0.0), 3e4)


@kernel
def reset_alphas(relaxed: Relaxations, duals: AlphaBeta, optimised: Integers) -> None:
    """Start each unit, unsplit, from the α of CROWN's own slope."""
    for t, i in enumerate(optimised):
        duals.place_of[i], duals.is_split[t], ranges = t, False, duals.ranges[t]
        first, stop = relaxed.corner_starts[i], relaxed.corner_starts[i + 1]
        _slope_ranges(relaxed.corners, first, stop - 1, ranges)
        side = 2 * (ranges[3] > ranges[1])
        own = -relaxed.lines[i, rx.SLOPE_ABOVE] if side else relaxed.lines[i, rx.SLOPE_BELOW]
        alpha = (own - ranges[side]) / (ranges[side + 1] + 1e-30)
        v.store(duals.state, t * FIELDS + ALPHA, v.splat(min(max(alpha, 0.0), 1.0)))
        v.store(duals.state, t * FIELDS + DRIFT, v.splat(0.0))


@kernel
def narrow_lanes(
    relaxed: Relaxations, duals: AlphaBeta, optimised: Integers, splits: Integers
) -> None:
    """Each of the splits [n, 4] is a lane, an optimised unit, and its first and last corner."""
    for n in range(len(splits)):
        t = splits[n, 1]
        narrow_lane(relaxed, duals, optimised[t], splits[n, 0], splits[n, 2], splits[n, 3])


@subroutine
def narrow_lane(
    relaxed: Relaxations, duals: AlphaBeta, i: int, lane: int, first: int, last: int
) -> None:
    """Split unit i in one lane, keeping its corners from `first` to `last`."""
    state, ranges, t = duals.state, duals.ranges[-1], duals.place_of[i]
    corners = relaxed.corners
    at, start, stop = t * FIELDS, relaxed.corner_starts[i], relaxed.corner_starts[i + 1]
    if not duals.is_split[t]:
        duals.is_split[t] = True
        v.store(state, at + BETA, v.splat(0.0))
        v.store(state, at + LOW, v.splat(corners[start, rx.Z]))
        v.store(state, at + HIGH, v.splat(corners[stop - 1, rx.Z]))
        for field in range(4):
            v.store(state, at + LEAST_BELOW + field, v.splat(duals.ranges[t, field]))
    state[at + LOW, lane] = corners[start + first, rx.Z]
    state[at + HIGH, lane] = corners[start + last, rx.Z]
    _slope_ranges(corners, start + first, start + last, ranges)
    for field in range(4):
        state[at + LEAST_BELOW + field, lane] = ranges[field]


@inlined
def _range(duals: AlphaBeta, t: int, g: v.Vector, field: int) -> v.Vector:
    """LEAST_BELOW or SPAN_BELOW where g >= 0, and its twin elsewhere."""
    if duals.is_split[t]:
        at = t * FIELDS + field
        return v.if_below(g, v.splat(0.0), v.load(duals.state, at + 2), v.load(duals.state, at))
    ranges, at = duals.ranges[t], field - LEAST_BELOW
    return v.if_below(g, v.splat(0.0), v.splat(ranges[at + 2]), v.splat(ranges[at]))


@inlined
def shortened(x: v.Vector) -> v.Vector:
    """Rounded to binary16, as the certificate will have it."""
    x = (x + v.splat(0.75)) - v.splat(0.75)
    spread = x * v.splat(8193.0)
    return spread - (spread - x)


@inlined
def optimised_term(
    relaxed: Relaxations, duals: AlphaBeta, i: int, t: int, g: v.Vector
) -> tuple[v.Vector, v.Vector]:
    """The term that unit i, in place t, adds to the bound, and its multiplier m; both [LANES].

    With `shift` the least of `side(z) - slope·z` over its corners, the term is
    `|g|·shift - max(β·low, β·high) + m·bias - |m|·error`.
    """
    state, at, corners, zero = duals.state, t * FIELDS, relaxed.corners, v.splat(0.0)
    least, span = _range(duals, t, g, LEAST_BELOW), _range(duals, t, g, SPAN_BELOW)
    slope = shortened(v.multiply_add(v.load(state, at + ALPHA), span, least))
    first, last = relaxed.corner_starts[i], relaxed.corner_starts[i + 1] - 1
    low, high = v.splat(corners[first, rx.Z]), v.splat(corners[last, rx.Z])
    is_split = duals.is_split[t]
    if is_split:
        low, high = v.load(state, at + LOW), v.load(state, at + HIGH)
    shift, inner, touch = v.splat(HUGE), v.splat(HUGE), low
    for k in range(first, last + 1):
        z = v.splat(corners[k, rx.Z])
        side = v.if_below(g, zero, v.splat(corners[k, rx.ABOVE]), v.splat(corners[k, rx.BELOW]))
        gap = side - slope * z
        if is_split:
            gap = v.if_below(z, low, v.splat(HUGE), v.if_below(high, z, v.splat(HUGE), gap))
        shift = v.smaller(gap, shift)
        if first < k < last:  # an end ties with an inner corner, which gives the better gradient
            gap = v.if_below(low, z, v.if_below(z, high, gap, v.splat(HUGE)), v.splat(HUGE))
            touch, inner = v.if_below(gap, inner, z, touch), v.smaller(gap, inner)
    v.store(state, at + COEFFICIENT, g)
    v.store(state, at + SLOPE, v.if_below(g, zero, zero - slope, slope))
    v.store(state, at + SHIFT, v.if_below(g, zero, zero - shift, shift))
    v.store(state, at + TOUCH, touch)
    m, term = v.magnitude(g) * slope, v.magnitude(g) * shift
    if is_split:
        beta = v.load(state, at + BETA)
        m, term = m + beta, term - v.larger(beta * low, beta * high)
    term = v.multiply_add(m, v.splat(relaxed.lines[i, rx.BIAS]), term)
    return term - v.magnitude(m) * v.splat(relaxed.lines[i, rx.ERROR]), m


@inlined
def _adam(state: v.LaneSingles, at: int, gradient: v.Vector, step: int) -> v.Vector:
    """Adam's move (Kingma and Ba, 2015), of about unit size: `moment / sqrt(square)`. These two
    running means are stored after the parameter, which is at `at`."""
    moment, square = gradient, gradient * gradient
    if step:
        kept = min(1 - 1 / (step + 1), 0.7)
        moment = v.multiply_add(v.load(state, at + 1) - moment, v.splat(kept), moment)
        square = v.multiply_add(v.load(state, at + 2) - square, v.splat(1 - 1 / (step + 1)), square)
    v.store(state, at + 1, moment)
    v.store(state, at + 2, square)
    return moment / v.root(square + v.splat(1e-37))


@inlined
def climb(
    relaxed: Relaxations, duals: AlphaBeta, i: int, t: int, z: v.Vector, rate: v.Vector, step: int
) -> None:
    """One projected step of Adam on unit i's α and β, given its z [LANES] in the relaxed network.

    The gradient in α is along `|g|·(z - TOUCH)`, and in β it is z less the end that β pushes on.
    """
    state, at, zero = duals.state, t * FIELDS, v.splat(0.0)
    g = v.load(state, at + COEFFICIENT)
    mean = v.load(state, at + MEAN) if step else z
    v.store(state, at + MEAN, v.multiply_add(z - mean, v.splat(max(1 / (step + 1), 0.15)), mean))
    span = _range(duals, t, g, SPAN_BELOW)
    gradient = v.if_below(
        span, v.splat(1e-4), zero, v.magnitude(g) * (z - v.load(state, at + TOUCH))
    )
    alpha = v.multiply_add(
        _adam(state, at + ALPHA, gradient, step), rate, v.load(state, at + ALPHA)
    )
    v.store(state, at + ALPHA, v.smaller(v.larger(alpha, zero), v.splat(1.0)))
    if duals.is_split[t]:
        # A β pushes only against an end that a split has moved.
        low, high, beta = (
            v.load(state, at + LOW),
            v.load(state, at + HIGH),
            v.load(state, at + BETA),
        )
        first = v.splat(relaxed.corners[relaxed.corner_starts[i], rx.Z])
        last = v.splat(relaxed.corners[relaxed.corner_starts[i + 1] - 1, rx.Z])
        floor = v.if_below(first, low, v.splat(-HUGE), zero)
        ceiling = v.if_below(high, last, v.splat(HUGE), zero)
        side = v.if_below(zero, v.magnitude(beta), beta, (floor + ceiling) + (z + z - low - high))
        move = _adam(state, at + BETA, z - v.if_below(side, zero, low, high), step)
        beta = v.multiply_add(move * rate, v.load(state, at + STRIDE) + v.magnitude(beta), beta)
        v.store(state, at + BETA, v.smaller(v.larger(beta, floor), ceiling))
