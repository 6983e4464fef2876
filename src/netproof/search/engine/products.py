"""Passes through a layer of products, each relaxed by a plane between two of McCormick's (1976).

With operands `a' + r·u` and `b' + s·w`, where u and w are in [-1, 1], any t in [-1, 1] has
`u·w >= t·(u + w) - 1` and `-u·w >= t·(u - w) - 1`. Tuning t follows Shi et al. (2024). Here it is
the sum or the difference of the operands' anchors, clipped, so a proof has one number an operand.
"""

from netproof.jit.compiled import inlined, subroutine
from netproof.search.engine import alpha_beta as ab
from netproof.search.engine import relaxations as rx
from netproof.search.engine import vectors as v
from netproof.search.engine.alpha_beta import FIELDS, AlphaBeta
from netproof.search.engine.relaxations import Relaxations
from netproof.search.engine.sweep import ROWS, Sweep
from netproof.search.engine.wiring import Wiring


@inlined
def _operand(relaxed: Relaxations, duals: AlphaBeta, j: int) -> tuple[v.Vector, v.Vector, v.Vector]:
    """The middle and the radius of operand j's range, and its anchor, in each lane."""
    t, anchor = duals.place_of[j], v.splat(0.0)
    if t >= 0 and relaxed.is_factor[j]:
        at = t * FIELDS
        anchor = v.load(duals.state, at + ab.ANCHOR)
        if duals.is_split[t]:
            low, high = v.load(duals.state, at + ab.LOW), v.load(duals.state, at + ab.HIGH)
            return (low + high) * v.splat(0.5), (high - low) * v.splat(0.5), anchor
    return v.splat(relaxed.lines[j, rx.MIDDLE]), v.splat(relaxed.lines[j, rx.RADIUS]), anchor


@inlined
def _credit(
    relaxed: Relaxations, duals: AlphaBeta, row: int, j: int, g: v.Vector, loss: v.Vector
) -> None:
    v.store(duals.table, row, v.load(duals.table, row) + g)
    if duals.place_of[j] >= 0 and relaxed.is_factor[j]:
        at = duals.place_of[j] * FIELDS + ab.LOSS
        v.store(duals.state, at, v.load(duals.state, at) + loss)


@subroutine
def multiply_pairs(
    wiring: Wiring,
    sweep: Sweep,
    relaxed: Relaxations,
    duals: AlphaBeta,
    source: int,
    backward: bool,
) -> None:
    """Each unit's row holds its m. Backward, the planes' coefficients go to the operands' rows, and
    their constants to the scratch row of the table. Forward, the planes' value replaces m."""
    table, total, zero, one = duals.table, v.splat(0.0), v.splat(0.0), v.splat(1.0)
    for i in sweep.members[wiring.starts[source] :][: sweep.counts[source]]:
        m, place, value = v.load(table, sweep.row_of[i]), wiring.units[i, 0], zero
        sign = v.if_below(m, zero, zero - one, one)
        for read in range(wiring.read_starts[place], wiring.read_starts[place + 1], 2):
            a, b = wiring.reads[read, 0], wiring.reads[read + 1, 0]
            row_a, row_b = sweep.row_of[a], sweep.row_of[b]
            if row_a < 0 or row_b < 0:  # always 0
                continue
            at_a, radius_a, anchor_a = _operand(relaxed, duals, a)
            at_b, radius_b, anchor_b = _operand(relaxed, duals, b)
            t = v.larger(v.smaller(v.multiply_add(sign, anchor_b, anchor_a), one), zero - one)
            at_a, at_b = v.multiply_add(t, radius_a, at_a), v.multiply_add(sign * t, radius_b, at_b)
            gap = sign * radius_a * radius_b
            value = value - v.multiply_add(at_a, at_b, gap * (one - t * t))
            if backward:
                _credit(relaxed, duals, row_a, a, m * at_b, m * gap)
                _credit(relaxed, duals, row_b, b, m * at_a, m * gap)
            else:
                value = v.multiply_add(at_b, v.load(table, row_a), value)
                value = v.multiply_add(at_a, v.load(table, row_b), value)
        if backward:
            total = v.multiply_add(m, value, total)
        else:
            v.store(table, sweep.row_of[i], value)
    if backward:
        v.store(table, sweep.used[ROWS], total)


@inlined
def drift(relaxed: Relaxations, duals: AlphaBeta, i: int, h: v.Vector, rate: v.Vector) -> None:
    """The gradient in t is along `u + w` or `u - w`, so summing each operand's u is projected
    ascent on all of its products at once, by dual averaging (Nesterov, 2009)."""
    middle, radius, anchor = _operand(relaxed, duals, i)
    u = v.larger(v.smaller((h - middle) / (radius + v.splat(1e-30)), v.splat(1.0)), v.splat(-1.0))
    moved = v.multiply_add(u, rate * v.splat(duals.pace), anchor)
    moved = v.larger(v.smaller(moved, v.splat(64.0)), v.splat(-64.0))
    v.store(duals.state, duals.place_of[i] * FIELDS + ab.DRIFT, moved)
