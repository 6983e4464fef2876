"""Cases that a cell just touches. A run in continuous time may start on a limit and move away from
it, so its slack is exactly 0 at first, which only rationals can confirm."""

import numpy as np
from numpy.typing import NDArray

from netproof.checker.cell import Cell
from netproof.checker.exact import refutes_by_range
from netproof.checker.fast import units as u
from netproof.checker.fast.claim import FlatClaim
from netproof.checker.fast.tables import FlatRows
from netproof.jit.compiled import kernel
from netproof.model import certificate as c
from netproof.model.clock import notice_time
from netproof.model.maps import Floats
from netproof.search.cellwise.goals import CellGoal

_NEAR = 2.0**-26  # of a row's size


@kernel
def touching_row(rows: FlatRows, cell: Floats, case: int) -> int:
    """One of the case's that all but fails on the post-activation bounds, or -1."""
    for row in range(rows.case_starts[case], rows.case_starts[case + 1]):
        least, size = rows.constants[row], abs(rows.constants[row])
        for entry in range(rows.row_starts[row], rows.row_starts[row + 1]):
            i, factor = rows.variables[entry], rows.coefficients[entry]
            least += factor * cell[i, u.POST_LOWER if factor > 0 else u.POST_UPPER]
            size += abs(factor) * max(-cell[i, u.POST_LOWER], cell[i, u.POST_UPPER])
        if least > -_NEAR * size:
            return int(row - rows.case_starts[case])
    return -1


def refute_touching(claim: FlatClaim, goal: CellGoal) -> tuple[list[c.Proof], CellGoal]:
    """The steps, and the goal that is left. It counts the tries that fail."""
    cell, variables, steps = Cell(*goal.cell.T), len(goal.cell), list[c.Proof]()
    is_open: NDArray[np.bool_] = goal.is_open.copy()
    for case in np.flatnonzero(is_open).tolist():
        notice_time()
        if (r := touching_row(claim.wary_table, goal.cell, case)) < 0:
            continue
        if not refutes_by_range(claim, cell, case, r, 1):
            return steps, goal._replace(is_open=is_open, misses=goal.misses + 1)
        steps.append(c.one_step(variables, c.REFUTE_BY_RANGE, case, [variables + r], 1))
        is_open[case] = False
    return steps, goal._replace(is_open=is_open)
