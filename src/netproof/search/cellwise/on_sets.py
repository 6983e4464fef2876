"""What splitting inputs does about whole numbers, one-hot groups and a ball."""

import math

import numpy as np
from numpy.typing import NDArray

from netproof.checker.fast import sets
from netproof.checker.fast import tables as t
from netproof.checker.fast import units as u
from netproof.checker.fast.rule import Work
from netproof.checker.fast.tables import FlatRows, Net
from netproof.jit.compiled import inlined, subroutine
from netproof.model import certificate as c
from netproof.model.maps import Floats
from netproof.search.cellwise.proof_buffer import ProofBuffer, record_step


@inlined
def is_whole(net: Net, i: int) -> bool:
    whole: bool = i < len(net.sets) - 1 and net.sets[i, sets.IS_WHOLE] != 0
    return whole


@subroutine
def refute_outside_ball(net: Net, cell: Floats, buffer: ProofBuffer) -> bool:
    """Close a cell whose nearest point is outside the ball. The gain alone shows that."""
    used, norm = 0.0, net.sets[-1, sets.NORM]
    for i in range(len(net.sets) - 1):
        if net.sets[i, sets.RADIUS]:
            low, high = sets.ends_in_ball(net.sets, cell, i)
            used += abs(min(max(0.0, low), high)) ** norm
    is_outside = used > net.sets[-1, sets.REACH] * (1 + 8 * net.error_allowance)
    is_refuted: bool = is_outside & (cell[-1, u.ERROR] < math.inf)
    if is_refuted:
        record_step(buffer, c.REFUTE, c.EVERY_CASE)
    return is_refuted


@subroutine
def favour_whole_numbers(
    net: Net, rows: FlatRows, cell: Floats, is_open: NDArray[np.bool_], scores: Floats
) -> bool:
    """On a cell that is nearly linear, several rows may be met only between whole numbers. Returns
    whether any is left to split. Those that the rows read go first."""
    is_left = False
    for i in range(net.layers[0, t.START]):
        if is_whole(net, i) and cell[i, u.LOWER] < cell[i, u.UPPER] < 2.0**52:
            is_left, scores[i] = True, (scores[i] + 1e-20) * 1e30
    for case in range(len(is_open)):
        first, stop = rows.case_starts[case], rows.case_starts[case + 1]
        for i in rows.variables[rows.row_starts[first] : rows.row_starts[stop] * is_open[case]]:
            if is_whole(net, i):
                scores[i] += 1e60
    return is_left


@subroutine
def move_onto_sets(table: Floats, cell: Floats, work: Work, x: Floats, lane: int) -> None:
    """To where the lane's bound is least on them, or for -1 to a point near x."""
    norm, used, (g, box, lanes) = table[-1, sets.NORM], 0.0, work.sets
    for i in range(len(table) - 1):
        centre, radius = table[i, sets.CENTRE], table[i, sets.RADIUS]
        if radius and lane >= 0:
            low, high = sets.ends_in_ball(table, box, i)
            weight = lanes[sets.WEIGHT, lane]
            x[i] = centre + radius * sets.least_point(norm, g[i, lane] * radius, weight, low, high)
        used += abs((x[i] - centre) / radius) ** norm if radius else 0.0
    for i in range(len(table) - 1):
        if table[i, sets.RADIUS] and used > 1:
            x[i] -= (x[i] - table[i, sets.CENTRE]) * (1 - (1 - 2.0**-20) / used ** (1 / norm))
        x[i] = np.rint(x[i]) if table[i, sets.IS_WHOLE] else x[i]
    for first in range(len(table) - 1):
        least, best = math.inf, first
        j = int(table[first, sets.NEXT]) if table[first, sets.IS_FIRST] else -1
        while j >= 0:
            own, x[j] = g[j, lane] if lane >= 0 else 0.0, 0.0
            least, best = (own, j) if cell[j, u.UPPER] >= 1 and own < least else (least, best)
            j = sets.following(table, j, first)
        x[best] = 1.0 if table[first, sets.IS_FIRST] else x[best]
