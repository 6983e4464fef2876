"""CROWN (Zhang et al., 2018) in binary32 with a bound in each lane, and gradient ascent on it.

Back-substitution is the rule of docs/certificates.md. The ascent is on α, β and the rows' weights,
as in α-CROWN (Xu et al., 2021) and β-CROWN (Wang et al., 2021). The bound's gradient is one
forward pass through the lines that the back-substitution chose.
"""

import math
from typing import NamedTuple

import numpy as np

from netproof.jit.compiled import kernel, subroutine
from netproof.model.maps import Floats, Integers
from netproof.search.engine import alpha_beta as ab
from netproof.search.engine import relaxations as rx
from netproof.search.engine import vectors as v
from netproof.search.engine.alpha_beta import FIELDS, HUGE, AlphaBeta, climb, optimised_term
from netproof.search.engine.on_sets import add_gain, start_on_sets
from netproof.search.engine.products import drift, multiply_pairs
from netproof.search.engine.relaxations import Relaxations
from netproof.search.engine.sweep import ROWS, Sweep, multiply
from netproof.search.engine.wiring import Wiring

_SOFTNESS = 2.0


class LaneRows(NamedTuple):
    """What is bounded: in each lane, the sum of these rows with that lane's weights."""

    starts: Integers  # [rows + 1], into the next two
    variables: Integers
    coefficients: v.LaneSingles
    constants: v.LaneSingles
    weights: v.LaneSingles  # [rows, LANES]
    values: v.LaneSingles  # [rows, LANES], scratch space
    top: int  # a source whose z the rows read, or -1 if they read h


@subroutine
def _bank(duals: AlphaBeta, row: int) -> None:
    """Move a short sum into the binary64 bounds."""
    for lane in range(v.LANES):
        duals.bounds[lane] += duals.table[row, lane]


@subroutine
def back_substitute(
    wiring: Wiring, sweep: Sweep, relaxed: Relaxations, rows: LaneRows, duals: AlphaBeta
) -> None:
    """Leave a lower bound on each lane's mixture of rows in `duals.bounds` [LANES].

    From the last source to the first, a unit whose h has the coefficient g takes its lower line if
    g >= 0 and its upper one if not. The bound gains `g·shift`, and `m = g·slope` goes back through
    the weights as `m·W`. The table [rows of the sweep, LANES] ends with m, or g for the inputs.
    """
    table, lines, scratch_row, zero = duals.table, relaxed.lines, sweep.used[ROWS], v.splat(0.0)
    for row in range(scratch_row):
        v.store(table, row, zero)
    for lane in range(v.LANES):
        duals.bounds[lane] = 0.0
    for t in range(len(duals.is_split) * wiring.is_product.any()):
        at = t * FIELDS
        v.store(duals.state, at + ab.LOSS, zero)
        v.store(duals.state, at + ab.ANCHOR, ab.shortened(v.load(duals.state, at + ab.DRIFT)))
    for r in range(len(rows.constants)):
        weight = v.load(rows.weights, r)
        v.store(table, scratch_row, weight * v.splat(rows.constants[r]))
        _bank(duals, scratch_row)
        for entry in range(rows.starts[r], rows.starts[r + 1]):
            row = sweep.row_of[rows.variables[entry]]
            coefficient = v.splat(rows.coefficients[entry])
            v.store(table, row, v.multiply_add(coefficient, weight, v.load(table, row)))
    for source in range(len(sweep.counts) - 1, -1, -1):
        start, count = wiring.starts[source], sweep.counts[source] * (source != rows.top)
        for block in range(start, start + count, 16):
            total = zero
            for n in range(block, min(block + 16, start + count)):
                i = sweep.members[np.uint64(n)]
                g, t = v.load(table, sweep.row_of[i]), duals.place_of[i]
                if t >= 0:
                    term, m = optimised_term(relaxed, duals, i, t, g)
                else:
                    below, above = (
                        v.splat(lines[i, rx.SHIFT_BELOW]),
                        v.splat(lines[i, rx.SHIFT_ABOVE]),
                    )
                    term = g * v.if_below(g, zero, above, below)
                    below, above = (
                        v.splat(lines[i, rx.SLOPE_BELOW]),
                        v.splat(lines[i, rx.SLOPE_ABOVE]),
                    )
                    m = g * v.if_below(g, zero, above, below)
                total = total + term
                v.store(table, sweep.row_of[i], m if source else g)
            v.store(table, scratch_row, total)
            _bank(duals, scratch_row)
        if wiring.is_product[source]:
            multiply_pairs(wiring, sweep, relaxed, duals, source, True)
            _bank(duals, scratch_row)
        elif source:
            multiply(wiring, sweep, table, source, True)
    if len(duals.on_sets.g):
        add_gain(sweep, relaxed, duals)


@subroutine
def _forward(
    wiring: Wiring, sweep: Sweep, relaxed: Relaxations, rows: LaneRows, duals: AlphaBeta, step: int
) -> None:
    """Run the relaxed network from the worst corner of the box, and step each multiplier. An input
    whose g is small beside the rate stays short of its end, which keeps the ascent from zigzagging.
    The scratch row of the table holds each lane's rate."""
    table, lines, zero = duals.table, relaxed.lines, v.splat(0.0)
    rate = v.load(table, sweep.used[ROWS])
    inputs, softness = sweep.members[: sweep.counts[0]], v.splat(1e-30)
    for i in inputs:
        width = v.splat(lines[i, rx.SHIFT_ABOVE] - lines[i, rx.SHIFT_BELOW])
        softness = v.multiply_add(v.magnitude(v.load(table, sweep.row_of[i])), width, softness)
    sharpness = v.splat(len(inputs) / _SOFTNESS) / (softness * v.larger(rate, v.splat(1e-6)))
    for i in inputs:
        low, high = lines[i, rx.SHIFT_BELOW], lines[i, rx.SHIFT_ABOVE]
        push = v.load(table, sweep.row_of[i]) * v.splat(high - low) * sharpness
        share = v.smaller(v.larger(v.splat(0.5) - push, zero), v.splat(1.0))
        v.store(table, sweep.row_of[i], v.multiply_add(share, v.splat(high - low), v.splat(low)))
    if len(duals.on_sets.g):
        start_on_sets(sweep, relaxed, duals)
    for source in range(1, len(sweep.counts) if rows.top < 0 else rows.top):
        members = sweep.members[wiring.starts[source] :][: sweep.counts[source]]
        if wiring.is_product[source]:
            multiply_pairs(wiring, sweep, relaxed, duals, source, False)
        else:
            for i in members:
                v.store(table, sweep.row_of[i], zero)
            multiply(wiring, sweep, table, source, False)
        for i in members:
            h, t = v.load(table, sweep.row_of[i]), duals.place_of[i]
            if t >= 0:
                z, at = h + v.splat(lines[i, rx.BIAS]), t * FIELDS
                slope = v.load(duals.state, at + ab.SLOPE)
                h = v.multiply_add(slope, z, v.load(duals.state, at + ab.SHIFT))
                climb(relaxed, duals, i, t, z, rate, step)
                if relaxed.is_factor[i]:
                    drift(relaxed, duals, i, h, rate)
            else:
                shift = (lines[i, rx.SHIFT_BELOW] + lines[i, rx.SHIFT_ABOVE]) / 2
                h = v.multiply_add(v.splat(lines[i, rx.SLOPE_BELOW]), h, v.splat(shift))
            v.store(table, sweep.row_of[i], h)
    if rows.top < 0:
        _reweigh(sweep, rows, duals)


@subroutine
def _reweigh(sweep: Sweep, rows: LaneRows, duals: AlphaBeta) -> None:
    """Shift each lane's weight towards the rows that are furthest from being met."""
    rate, zero = v.load(duals.table, sweep.used[ROWS]), v.splat(0.0)
    mean, spread, total = zero, v.splat(1e-30), zero
    for r in range(len(rows.constants)):
        value = v.splat(rows.constants[r])
        for entry in range(rows.starts[r], rows.starts[r + 1]):
            h = v.load(duals.table, sweep.row_of[rows.variables[entry]])
            value = v.multiply_add(v.splat(rows.coefficients[entry]), h, value)
        v.store(rows.values, r, value)
        mean = v.multiply_add(v.load(rows.weights, r), value, mean)
    for r in range(len(rows.constants)):
        distance = v.magnitude(v.load(rows.values, r) - mean)
        spread = v.larger(spread, v.if_below(zero, v.load(rows.weights, r), distance, zero))
    for r in range(len(rows.constants)):
        weight, lead = v.load(rows.weights, r), (v.load(rows.values, r) - mean) / spread
        growth = v.multiply_add(lead, v.smaller(rate + rate, v.splat(0.8)), v.splat(1.0))
        moved = v.larger(weight * growth, v.splat(1e-6))
        v.store(rows.values, r, v.if_below(zero, weight, moved, zero))
        total = total + v.load(rows.values, r)
    for r in range(len(rows.constants)):
        moved = v.load(rows.values, r) / v.larger(total, v.splat(1e-30))
        v.store(rows.weights, r, v.if_below(zero, rate, moved, v.load(rows.weights, r)))


@subroutine
def _set_strides(wiring: Wiring, sweep: Sweep, relaxed: Relaxations, duals: AlphaBeta) -> None:
    """A β moves on the scale of its unit's g, of the others' in its layer, and of what would make
    up for the lane's whole bound."""
    for lane in range(v.LANES):
        duals.table[sweep.used[ROWS] + 1, lane] = abs(duals.bounds[lane])
    lacking = v.load(duals.table, sweep.used[ROWS] + 1)
    for source in range(1, len(sweep.counts)):
        members = sweep.members[wiring.starts[source] :][: sweep.counts[source]]
        total, count = v.splat(0.0), 0
        for i in members:
            t = duals.place_of[i]
            if t >= 0:
                total = total + v.magnitude(v.load(duals.state, t * FIELDS + ab.COEFFICIENT))
                count += 1
        for i in members:
            t = duals.place_of[i]
            if t >= 0 and duals.is_split[t]:
                first, stop = relaxed.corner_starts[i], relaxed.corner_starts[i + 1]
                width = relaxed.corners[stop - 1, rx.Z] - relaxed.corners[first, rx.Z]
                g = v.load(duals.state, t * FIELDS + ab.COEFFICIENT)
                own = v.magnitude(g) + lacking / v.splat(width)
                v.store(duals.state, t * FIELDS + ab.STRIDE, own + total * v.splat(1 / count))


@kernel
def ascend(
    wiring: Wiring,
    sweep: Sweep,
    relaxed: Relaxations,
    rows: LaneRows,
    duals: AlphaBeta,
    rates: Floats,
    enough: Floats,
) -> int:
    """Take a step at each rate, and leave the bounds of the last multipliers. A lane stands still
    once its bound exceeds `enough`. Returns the number of steps before all did."""
    for step in range(len(rates) + 1):
        back_substitute(wiring, sweep, relaxed, rows, duals)
        is_moving = False
        for lane in range(v.LANES):
            if not abs(duals.bounds[lane]) < HUGE:
                duals.bounds[lane] = -math.inf
            moves = step < len(rates) and -math.inf < duals.bounds[lane] <= enough[lane]
            duals.table[sweep.used[ROWS], lane] = rates[step] if moves else 0.0
            is_moving |= moves
        if not is_moving:
            return step
        if step == 0:
            _set_strides(wiring, sweep, relaxed, duals)
        _forward(wiring, sweep, relaxed, rows, duals, step)
    return len(rates)
