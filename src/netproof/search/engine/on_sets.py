"""The batched engine's bounds on one-hot groups and a ball, by the fast checker's own gain."""

import math

from netproof.checker.fast import sets
from netproof.jit.compiled import subroutine
from netproof.search.engine import vectors as v
from netproof.search.engine.alpha_beta import AlphaBeta
from netproof.search.engine.relaxations import Relaxations
from netproof.search.engine.sweep import Sweep

_ALLOWANCE = 2.0**-22  # a checker's g differs a little from ours, and so may its multiplier


@subroutine
def add_gain(sweep: Sweep, relaxed: Relaxations, duals: AlphaBeta) -> None:
    """After a back-substitution has left the inputs' g in the table."""
    g, box, lanes = duals.on_sets
    for i in range(len(g)):
        box[i, 0], box[i, 1], row = relaxed.box[i, 0], relaxed.box[i, 1], sweep.row_of[i]
        for lane in range(v.LANES):
            g[i, lane] = duals.table[row, lane] if row >= 0 else 0.0
    sets.gain_on_sets(relaxed.sets, _ALLOWANCE, duals.on_sets)
    for lane in range(v.LANES):
        duals.bounds[lane] += lanes[sets.GAIN, lane]


@subroutine
def start_on_sets(sweep: Sweep, relaxed: Relaxations, duals: AlphaBeta) -> None:
    """Move the table's inputs from the box's worst corner to where the last bound was least."""
    (g, box, lanes), table = duals.on_sets, relaxed.sets
    for i in range(len(g)):
        row, radius = sweep.row_of[i], table[i, sets.RADIUS]
        if row >= 0 and radius:
            low, high = sets.ends_in_ball(table, box, i)
            for lane in range(v.LANES):
                a, weight = g[i, lane] * radius, lanes[sets.WEIGHT, lane]
                u = sets.least_point(table[-1, sets.NORM], a, weight, low, high)
                duals.table[row, lane] = table[i, sets.CENTRE] + radius * u
        for lane in range(v.LANES if table[i, sets.IS_FIRST] else 0):
            least, best, j = math.inf, -1, int(table[i, sets.NEXT])
            while j >= 0:
                if box[j, 1] >= 1 and g[j, lane] < least:
                    least, best = g[j, lane], j
                if sweep.row_of[j] >= 0:
                    duals.table[sweep.row_of[j], lane] = 0.0
                j = sets.following(table, j, i)
            if best >= 0 and sweep.row_of[best] >= 0:
                duals.table[sweep.row_of[best], lane] = 1.0
