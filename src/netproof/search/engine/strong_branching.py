"""Strong branching: in each lane, score all units, try the best few splits, and take the best.

The scores are like BaBSR's (Bunel et al., 2020), and trying only the best of them is filtered smart
branching (FSB; De Palma et al., 2021).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netproof.jit.compiled import kernel, subroutine
from netproof.model.maps import Floats, Integers
from netproof.search.engine import alpha_beta as ab
from netproof.search.engine import relaxations as rx
from netproof.search.engine import vectors as v
from netproof.search.engine.alpha_beta import FIELDS, HUGE, AlphaBeta, narrow_lane
from netproof.search.engine.crown import LaneRows, back_substitute
from netproof.search.engine.relaxations import Relaxations
from netproof.search.engine.sweep import Sweep
from netproof.search.engine.wiring import Wiring

_COST, _COST_AT_MEAN, _CORNER, _SLOPE, _SHIFT = range(5)
NOTES = 5
_BEST, _BOUND, _GAINS = range(3)
_BETTER_HALF = 4.0  # how much more its gain counts: a half that closes at once is worth most


class StrongBranching(NamedTuple):
    ends: NDArray[np.int8]  # [optimised, LANES, 2]: each unit's first and last corner
    notes: v.LaneSingles  # [optimised · NOTES + 1, LANES]
    facts: Floats  # [LANES, 4]: _BEST worth, the parent's _BOUND, and both halves' _GAINS
    choices: Integers  # [LANES, 2]: a place among the optimised units and a corner, or -1


def new_branching(ends: NDArray[np.int8]) -> StrongBranching:
    notes = v.new_table(len(ends) * NOTES + 1)
    return StrongBranching(ends, notes, np.full((v.LANES, 4), -np.inf), np.full((v.LANES, 2), -1))


@subroutine
def _score(
    relaxed: Relaxations, duals: AlphaBeta, optimised: Integers, notes: v.LaneSingles
) -> None:
    """For each optimised unit and lane: the inner corner at which the latest line is furthest from
    the relaxation, or -1; and two scores, `|g|·gap` at that corner and at MEAN."""
    state, corners, zero = duals.state, relaxed.corners, v.splat(0.0)
    for t, i in enumerate(optimised):
        at, first, last = t * FIELDS, relaxed.corner_starts[i], relaxed.corner_starts[i + 1] - 1
        low, high = v.splat(corners[first, rx.Z]), v.splat(corners[last, rx.Z])
        if duals.is_split[t]:
            low, high = v.load(state, at + ab.LOW), v.load(state, at + ab.HIGH)
        g = v.load(state, at + ab.COEFFICIENT)
        slope, shift = v.load(state, at + ab.SLOPE), v.load(state, at + ab.SHIFT)
        widest, corner, middle = v.splat(-HUGE), v.splat(-1.0), low
        for k in range(first + 1, first if relaxed.is_bridge[i] else last):
            z = v.splat(corners[k, rx.Z])
            line = v.multiply_add(slope, z, shift)
            below, above = (
                v.splat(corners[k, rx.BELOW]) - line,
                v.splat(corners[k, rx.ABOVE]) + line,
            )
            gap = v.if_below(g, zero, above, below)
            if relaxed.is_factor[i]:  # so that its middle is the furthest
                gap = v.smaller(z - low, high - z)
            gap = v.if_below(low, z, v.if_below(z, high, gap, v.splat(-HUGE)), v.splat(-HUGE))
            foot = k - first - (relaxed.has_ties[i] and (k - first) % 2 == 0)
            corner = v.if_below(widest, gap, v.splat(foot), corner)
            middle, widest = v.if_below(widest, gap, z, middle), v.larger(gap, widest)
        cost = v.larger(widest, zero) * v.magnitude(g) + v.splat(1e-30)
        if relaxed.is_factor[i]:
            cost = v.load(state, at + ab.LOSS) + v.splat(1e-30)
        mean, tiny = v.load(state, at + ab.MEAN), v.splat(1e-30)
        nearness = v.smaller(
            (mean - low) / (middle - low + tiny), (high - mean) / (high - middle + tiny)
        )
        at = t * NOTES
        v.store(notes, at + _COST, v.if_below(corner, zero, v.splat(-1.0), cost))
        at_mean = cost * v.larger(nearness, v.splat(1e-3))
        v.store(notes, at + _COST_AT_MEAN, v.if_below(corner, zero, v.splat(-1.0), at_mean))
        v.store(notes, at + _CORNER, corner)
        v.store(notes, at + _SLOPE, slope)
        v.store(notes, at + _SHIFT, shift)


@subroutine
def _pick(notes: v.LaneSingles, count: int, score: int) -> None:
    """Put the place of each lane's best unit, or -1, in the last row."""
    best, place = v.splat(-0.5), v.splat(-1.0)
    for t in range(count):
        own = v.load(notes, t * NOTES + score)
        place, best = v.if_below(best, own, v.splat(t), place), v.larger(own, best)
    v.store(notes, count * NOTES, place)


@subroutine
def _gain(
    duals: AlphaBeta, branching: StrongBranching, t: int, lane: int, is_factor: bool
) -> float:
    """What a half would gain once optimised. Trying it jumps to the half's own multiplier, where an
    ascent would stop short. So take the top of a parabola that starts as the line's move at MEAN
    promises, and ends at the bound that was found."""
    state, at, lacking = duals.state, t * FIELDS, -branching.facts[lane, _BOUND]
    slope = state[at + ab.SLOPE, lane] - branching.notes[t * NOTES + _SLOPE, lane]
    shift = state[at + ab.SHIFT, lane] - branching.notes[t * NOTES + _SHIFT, lane]
    promised = state[at + ab.COEFFICIENT, lane] * (slope * state[at + ab.MEAN, lane] + shift)
    gain = duals.bounds[lane] + lacking
    if is_factor:  # a half loses half as much, once a β keeps the relaxation inside it
        return float(min(max(gain, branching.notes[t * NOTES + _COST, lane] / 4), lacking))
    bend = max(promised - gain, 1e-30)
    share = min(max(promised / (2 * bend), 0.0), 1.0)
    best: float = min(max(share * (promised - bend * share), gain), lacking)
    return best if best > 0 else 0.0


@kernel
def choose_splits(
    wiring: Wiring,
    sweep: Sweep,
    relaxed: Relaxations,
    rows: LaneRows,
    duals: AlphaBeta,
    optimised: Integers,
    branching: StrongBranching,
    count: int,
) -> None:
    """After an ascent, fill in the choices by bounding both halves of `count` candidates."""
    notes, facts, places = branching.notes, branching.facts, branching.notes[-1]
    _score(relaxed, duals, optimised, notes)
    for lane in range(v.LANES):
        facts[lane, _BOUND] = duals.bounds[lane]
    for candidate in range(count):
        _pick(notes, len(optimised), _COST_AT_MEAN if candidate % 4 == 1 else _COST)
        for side in range(3):  # the lower half, the upper half, and then the whole again
            for lane in range(v.LANES):
                t = int(places[lane])
                if t >= 0:
                    corner = int(notes[t * NOTES + _CORNER, lane])
                    top = corner + relaxed.has_ties[optimised[t]]
                    first = top if side == 1 else int(branching.ends[t, lane, 0])
                    last = corner if side == 0 else int(branching.ends[t, lane, 1])
                    narrow_lane(relaxed, duals, optimised[t], lane, first, last)
            if side < 2:
                back_substitute(wiring, sweep, relaxed, rows, duals)
                for lane in range(v.LANES):
                    t = int(places[lane])
                    if t >= 0:
                        is_factor = relaxed.is_factor[optimised[t]]
                        facts[lane, _GAINS + side] = _gain(duals, branching, t, lane, is_factor)
        for lane in range(v.LANES):
            t, below, above = int(places[lane]), facts[lane, _GAINS], facts[lane, _GAINS + 1]
            if t >= 0:
                notes[t * NOTES + _COST, lane] = notes[t * NOTES + _COST_AT_MEAN, lane] = -1.0
                worth = min(below, above) + _BETTER_HALF * max(below, above)
                if worth > facts[lane, _BEST]:
                    facts[lane, _BEST], branching.choices[lane, 0] = worth, t
                    branching.choices[lane, 1] = int(notes[t * NOTES + _CORNER, lane])
