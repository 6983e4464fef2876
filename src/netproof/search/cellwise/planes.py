"""Tuning the planes of products for one case of one cell, as `engine/products.py` does."""

import math

from netproof.checker.fast import rule
from netproof.checker.fast import tables as t
from netproof.checker.fast import units as u
from netproof.checker.fast.rule import Work
from netproof.checker.fast.tables import FlatRows, Net
from netproof.jit.compiled import subroutine
from netproof.jit.lanes import WIDTH
from netproof.model.maps import Floats, Integers
from netproof.search.cellwise import attack
from netproof.search.cellwise.bounds import Insight, try_mixtures
from netproof.search.cellwise.on_sets import move_onto_sets
from netproof.search.cellwise.proof_buffer import ProofBuffer, record_entry
from netproof.search.cellwise.shrinking import record_refutation

_RATES = 0.5, 0.4, 0.3, 0.2, 0.15


@subroutine
def pick_point(net: Net, cell: Floats, work: Work, run: attack.PointRun, lane: int) -> None:
    """Set the inputs to the corner where the lane's bound is least, or for -1 to the centre."""
    for i in range(net.layers[0, t.START]):
        low, high = cell[i, u.LOWER], cell[i, u.UPPER]
        run.h[i] = low / 2 + high / 2
        if lane >= 0:
            run.h[i] = low if work.g[work.place[i] * WIDTH + lane] > 0 else high
    if len(net.sets):
        move_onto_sets(net.sets, cell, work, run.h, lane)


@subroutine
def refute_by_planes(
    net: Net,
    rows: FlatRows,
    cell: Floats,
    work: Work,
    insight: Insight,
    run: attack.PointRun,
    buffer: ProofBuffer,
    operands: Integers,
    case: int,
    lane: int,
) -> bool:
    """After a bound that fell short in this lane. Each anchor moves towards the side of its range
    on which the operand lies at the worst corner."""
    is_refuted, work.anchors[-1] = False, 1.0
    for rate in _RATES:
        pick_point(net, cell, work, run, lane)
        attack.forward(net, run)
        for i in operands:
            middle, radius = rule.midpoint(cell, i)
            side = (run.h[i] - middle) / radius
            if abs(side) <= 2:
                work.anchors[i] += math.floor(16 * rate * side + 0.5) / 16  # short numbers
        lane = try_mixtures(net, rows, cell, work, insight, case, 0)
        if work.totals[lane] > 0:
            is_refuted = True
            record_refutation(buffer, rows, len(cell), case, insight.mixtures[lane])
            break
    for i in operands:
        if is_refuted and work.anchors[i]:
            record_entry(buffer, -1 - i, work.anchors[i])
        work.anchors[i] = 0.0
    work.anchors[-1] = 0.0
    return is_refuted
