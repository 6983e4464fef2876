"""Steps of a proof that the reference checker's own passes find, with no kernel."""

from dataclasses import replace

import numpy as np

from netproof.checker.budget import tighten_unstable
from netproof.checker.cell import Cell
from netproof.checker.claim import Claim
from netproof.checker.rows import float_row, weigh
from netproof.checker.rule import NO_CHOICES, back_substitute
from netproof.model import certificate as c

_CLEAR = 2.0**-30  # of a row's size: what another checker's rounding cannot take back


def tighten(claim: Claim, cell: Cell, steps: list[c.Proof]) -> bool:
    """Bound every unstable unit again. False if a value may overflow."""
    if (hints := tighten_unstable(claim, cell)) is not None:
        step = c.one_step(len(hints), c.TIGHTEN)
        steps.append(replace(step, hints=c.packed_hints(hints[None])))
    return hints is not None


def refute(claim: Claim, cell: Cell, cases: list[int], steps: list[c.Proof]) -> list[int]:
    """Try each row alone, and all of a case's together. Returns the cases that are left."""
    left, variables = [], len(cell.lower)
    for case in cases:
        rows = [float_row(claim, row) for row in claim.rows(case)]
        weights = np.column_stack([np.eye(len(rows)), np.ones(len(rows))])
        read, g, constants = weigh(claim, cell, rows, weights)
        sizes = np.maximum(-cell.post_lower[read], cell.post_upper[read]) @ np.abs(g)
        bounds = back_substitute(claim, cell, read, g, constants, NO_CHOICES).finish()
        bounds -= _CLEAR * (sizes + np.abs(constants))
        if bounds.max() > 0:
            (used,) = weights[:, bounds.argmax()].nonzero()
            steps.append(c.one_step(variables, c.REFUTE, case, variables + used, 1.0))
        else:
            left.append(case)
    return left
