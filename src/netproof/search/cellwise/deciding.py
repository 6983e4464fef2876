"""Splitting on decisions: the steps that `if`, `argmax` and a model's comparisons are made of.

No split of the inputs parts the two sides of a decision, so the earliest one that is in doubt and
that matters is split itself. Each side then keeps only the part of the box that can lead to it.
"""

import math
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from netproof.checker.cell import Cell
from netproof.checker.exact import NoExecution, exact_ranges, refutes_by_range
from netproof.checker.fast import tables as t
from netproof.checker.fast import units as u
from netproof.checker.fast.claim import FlatClaim
from netproof.checker.fast.rule import Work
from netproof.checker.fast.steps import narrow, refutation_bound
from netproof.checker.fast.tables import FlatRows, Net
from netproof.jit.compiled import inlined, subroutine
from netproof.jit.lanes import WIDTH
from netproof.model import certificate as c
from netproof.model.maps import Floats, Integers
from netproof.search.cellwise import proof_buffer, shrinking
from netproof.search.cellwise.factors import THIN
from netproof.search.cellwise.goals import CellGoal

MOST_CUTS = 64  # in one cell
_NOTHING = 2.0**-100
_TIMES_ZERO = 2.0**-30  # about what is left of a value that is multiplied by a rounded 0
_FEW_INPUTS = 6
_TIE, _EXACT_LAYERS, _MOST_ROWS = 2.0**-20, 40, 3
_LOOSE = 0.25  # the gap between a decision's two planes, beside their rise across the box
_ROUNDING = 2.0**-14  # of its mass: a gap that no split may narrow
_MOST_FOLLOWED = 24  # of the latest decisions. The box has been cut by earlier ones many times


@inlined
def is_in_doubt(cell: Floats, i: int) -> bool:
    return bool((cell[i, u.LOWER] < 0) & (cell[i, u.UPPER] > 0))


@inlined
def _exceeds_rounding(cell: Floats, i: int, size: float) -> bool:
    return not size <= THIN * cell[i, u.MASS] + _NOTHING


@subroutine
def mark_what_matters(
    net: Net, rows: FlatRows, cell: Floats, is_open: NDArray[np.bool_], matters: NDArray[np.bool_]
) -> None:
    """The variables that can move an open case. A value that is fixed, or multiplied by 0, hides
    all that it was made from. While a value may be undefined, everything matters."""
    is_in_range = cell[-1, u.ERROR] < math.inf
    for i in range(len(matters)):
        matters[i] = not is_in_range
    for case in range(len(is_open) * is_in_range):
        first, stop = rows.case_starts[case], rows.case_starts[case + 1]
        for entry in range(rows.row_starts[first], rows.row_starts[stop]):
            matters[rows.variables[entry]] |= is_open[case]
    for k in range(len(net.layers) * is_in_range - 1, -1, -1):
        start, stop, first = net.layers[k, t.START], net.layers[k, t.STOP], net.layers[k, t.FIRST]
        for i in range(start, stop):
            width = cell[i, u.POST_UPPER] - cell[i, u.POST_LOWER]
            is_step = net.units[i, t.SMOOTH] == t.JUMP
            matters[i] &= width > 0 if is_step else _exceeds_rounding(cell, i, width)
            if not matters[i]:
                continue
            for j in range(first, net.layers[k, t.LAST] * (net.layers[k, t.FORM] == t.BLOCK)):
                at = net.layers[k, t.OFFSET] + (j - first) * (stop - start) + i - start
                matters[j] |= net.weights[at] != 0
            for entry in range(net.entry_starts[i], net.entry_starts[i + 1]):
                for side in range(2):
                    own, other = net.reads[entry, side], net.reads[entry, 1 - side]
                    size = max(-cell[other, u.POST_LOWER], cell[other, u.POST_UPPER])
                    is_pair = net.layers[k, t.FORM] == t.PAIRS
                    matters[own] |= not is_pair or _exceeds_rounding(cell, other, size)


@subroutine
def earliest(
    net: Net, cell: Floats, matters: NDArray[np.bool_], layers: int
) -> tuple[int, int, int]:
    """Among so many layers, the first with decisions that matter. Returns it, the one of them that
    is most evenly in doubt or -1, and how many they are."""
    for k in range(min(layers, len(net.layers))):
        best, evenness, count = -1, -1.0, 0
        is_step = net.units[net.layers[k, t.START], t.SMOOTH] == t.JUMP
        for i in range(net.layers[k, t.START], net.layers[k, t.STOP] * is_step):
            if matters[i] and is_in_doubt(cell, i):
                low, high = cell[i, u.LOWER], cell[i, u.UPPER]
                own, count = min(-low, high) / (high - low), count + 1
                best, evenness = (i, own) if not own <= evenness else (best, evenness)
        if count:
            return k, best, count
    return 0, -1, 0


@subroutine
def favours_inputs(
    net: Net,
    rows: FlatRows,
    cell: Floats,
    work: Work,
    unit: int,
    count: int,
    scores: Floats,
    buffer: proof_buffer.ProofBuffer,
) -> bool:
    """Whether to split one of a few inputs first: if `count` decisions of the unit's layer are too
    many, or if the unit is in doubt more by the looseness of its bounds than by their slopes. Both
    sides of it would then seem possible all over the box. The inputs are scored by those slopes."""
    inputs, wide = net.layers[0, t.START], 0
    for i in range(inputs):
        low, high = cell[i, u.LOWER], cell[i, u.UPPER]
        wide += high - low > 1e-6 * max(-low, high)
    if not (0 < wide <= _FEW_INPUTS and cell[-1, u.ERROR] < math.inf):
        return False
    gap, rise = cell[unit, u.LOWER] - cell[unit, u.UPPER], 0.0
    for sign in (1.0, -1.0):
        gap -= _bound_of(net, rows, cell, work, unit, sign, buffer)
        for place in range(work.place[inputs]):
            i, slope = work.live[place], abs(work.g[place * WIDTH])
            rise += slope * (cell[i, u.UPPER] - cell[i, u.LOWER]) / 2
            scores[i] += slope / (cell[unit, u.UPPER] - cell[unit, u.LOWER])
    is_loose = gap - rise > max(_LOOSE * rise, _ROUNDING * cell[unit, u.MASS], _TIMES_ZERO)
    favours: bool = is_loose | ((count > wide + 1) & (rise > _ROUNDING * cell[unit, u.MASS]))
    return favours


@subroutine
def _bound_of(
    net: Net,
    rows: FlatRows,
    cell: Floats,
    work: Work,
    unit: int,
    sign: float,
    buffer: proof_buffer.ProofBuffer,
) -> float:
    """The least of `sign·z` by back-substitution, less the most that the cell allows."""
    at = buffer.used[proof_buffer.ENTRIES]  # the next entry serves as scratch space
    buffer.indices[at], buffer.numbers[at] = unit, sign
    entries = buffer.indices[at : at + 1], buffer.numbers[at : at + 1]
    return refutation_bound(net, rows, cell, work, c.EVERY_CASE, *entries)


@subroutine
def follow_decisions(
    net: Net,
    rows: FlatRows,
    cell: Floats,
    work: Work,
    decisions: Integers,
    buffer: proof_buffer.ProofBuffer,
) -> float:
    """Cut off the ends of the box from which a decision cannot fall as it was split. Returns the
    share of the box that is left, which is 0 if the cell has been refuted."""
    left, followed, cuts = 1.0, 0, 0
    for n in range(len(decisions) * (cell[-1, u.ERROR] < math.inf) - 1, -1, -1):
        unit = decisions[n]
        if (cell[unit, u.LOWER] != 0 and cell[unit, u.UPPER] != 0) or followed == _MOST_FOLLOWED:
            continue
        sign, followed = 1.0 if cell[unit, u.UPPER] == 0 else -1.0, followed + 1
        noise = net.error_allowance * cell[unit, u.MASS]
        if _bound_of(net, rows, cell, work, unit, sign, buffer) > noise:
            _record_refutation(buffer, unit, sign)
            return 0.0
        for place in range(work.place[net.layers[0, t.START]]):
            i, g = work.live[place], work.g[place * WIDTH]
            low, high = cell[i, u.LOWER], cell[i, u.UPPER]
            share = shrinking.refuted_share(work, 0, g, high - low)
            is_clear = abs(g) * (high - low) > 2**14 * noise and high - low > 1e-9 * max(-low, high)
            if is_clear and share > shrinking.LEAST_CUT and cuts < MOST_CUTS:
                end, cuts = (
                    shrinking.record_cut(buffer, cell, i, (low, high), share, g > 0),
                    cuts + 1,
                )
                _record_refutation(buffer, unit, sign)
                narrow(net, cell, i, end, g > 0)
                left *= shrinking.share_left(net, cell, i, high - low)
    return max(left, _NOTHING)


@subroutine
def _record_refutation(buffer: proof_buffer.ProofBuffer, unit: int, sign: float) -> None:
    proof_buffer.record_step(buffer, c.REFUTE, c.EVERY_CASE)
    proof_buffer.record_entry(buffer, unit, sign)


@subroutine
def next_tie(cell: Floats, decisions: Integers, last: float) -> int:
    """A decision after the last that was split as above 0, and can only just be; or -1."""
    for i in decisions:
        is_thin = cell[i, u.UPPER] <= _TIE * cell[i, u.MASS] + _TIMES_ZERO
        if i > last and cell[i, u.LOWER] == 0 and is_thin and cell[-1, u.ERROR] < math.inf:
            return int(i)
    return -1


def refute_at_tie(claim: FlatClaim, goal: CellGoal) -> tuple[list[c.Proof], NDArray[np.bool_]]:
    """A value that is exactly 0, as where a clip is saturated, is not above 0, but only rationals
    can tell. Returns the steps, and the cases that are still open."""
    cell, variables, is_open = Cell(*goal.cell.T), len(goal.cell), goal.is_open.copy()
    first = max(int(np.searchsorted(claim.starts, goal.last_tie, "right")) - _EXACT_LAYERS, 1)
    steps = list[c.Proof]()
    with suppress(NoExecution):  # a row's range would take all later layers to say as much
        exact_ranges(claim, cell, {int(goal.last_tie)}, first)
        return steps, is_open
    for case in np.flatnonzero(is_open).tolist():
        rows = range(len(claim.rows(case)))[::-1][:_MOST_ROWS]
        r = next((r for r in rows if refutes_by_range(claim, cell, case, r, first)), None)
        if r is None:
            break
        steps.append(c.one_step(variables, c.REFUTE_BY_RANGE, case, [variables + r], first))
        is_open[case] = False
    return steps, is_open
