"""Closing the cases that the outputs' ranges already rule out, as a tanh's or a clamp's do."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from netproof.checker.cell import Cell
from netproof.checker.claim import Claim
from netproof.checker.exact import refutes_by_range, refutes_exactly
from netproof.model import certificate as c
from netproof.model.rounding import double_below
from netproof.model.specification import Row
from netproof.search.options import Deadline

_CLEAR = 2.0**-30  # of a row's size: what another checker's rounding cannot take back
_NEAR = 2.0**-12  # of the sums behind it: what monotone rounding might win back
_MOST_LOGIC_ROWS = 64
_MOST_EXACT_PRODUCTS = 2**16  # for one row


def close_by_range(
    claim: Claim, cell: Cell, cases: Sequence[int], deadline: Deadline, is_packed: bool = False
) -> tuple[list[c.Proof], list[int]]:
    """Refutations on this cell, and the cases that are left."""
    steps, left = [], []
    for case in cases:
        deadline.notice()
        rows = enumerate(claim.region.cases[case], len(claim.region.constraints))
        found = (_refutation(claim, cell, case, r, row) for r, row in rows)
        step = next(filter(None, found), None) or by_logic(claim, cell, case, deadline)
        if step and not (is_packed and step.steps[0, 0] == c.REFUTE_BY_RANGE):
            steps.append(step)
        else:
            left.append(case)
    return steps, left


def by_logic(claim: Claim, cell: Cell, case: int, deadline: Deadline) -> c.Proof | None:
    """If no values at all meet a case's rows, their Farkas weights refute it in any arithmetic. A
    row with a variable that no other row opposes can have no part in that."""
    rows = dict(enumerate(claim.region.cases[case], len(claim.region.constraints)))
    while 1 < len(rows) <= _MOST_LOGIC_ROWS:
        sides = {(i, factor > 0) for row in rows.values() for i, factor in claim.terms(row)}
        kept = {
            r: row
            for r, row in rows.items()
            if all((i, factor < 0) in sides for i, factor in claim.terms(row))
        }
        if len(kept) == len(rows):
            from netproof.search.simplex import farkas_weights

            terms = [(claim.terms(row), row) for row in rows.values()]
            weights = zip(rows, farkas_weights(terms, deadline), strict=False)
            entries = {len(cell.lower) + r: weight for r, weight in weights if weight}
            is_refuted = entries and refutes_exactly(claim, cell, case, entries)
            return c.exact_step(len(cell.lower), case, entries) if is_refuted else None
        rows = kept
    return None


def _refutation(claim: Claim, cell: Cell, case: int, r: int, row: Row) -> c.Proof | None:
    variables, terms = len(cell.lower), claim.terms(row)
    least = double_below(claim.constant(row))
    size, mass = abs(least), 0.0
    for i, exact in terms:
        if not abs(factor := double_below(exact)) <= c.LARGEST:
            return None
        least += min(factor * cell.post_lower[i], factor * cell.post_upper[i])
        size += abs(factor) * max(-cell.post_lower[i], cell.post_upper[i])
        mass += abs(factor) * cell.mass[i]
    if least > (_CLEAR + 4 * claim.error_allowance) * size + 2.0**-300:
        units = [i for i, _ in terms if i >= claim.network.inputs]
        numbers = [*(0.0 for _ in units), 1.0]
        return c.one_step(variables, c.REFUTE, case, [*units, variables + r], numbers)
    if least < -_NEAR * (size + mass) - 2.0**-90:
        return None
    entries = {variables + r: Fraction(1)}
    if refutes_exactly(claim, loosened(claim, cell), case, entries):  # which Lean can take too
        return c.exact_step(variables, case, entries)
    # Twins of one model differ by nothing over the reals, which the last two layers say.
    last_two = [len(claim.network.layers) - 1] * claim.network.has_factors
    for first in *last_two, _earliest_affordable(claim, len(terms)):
        if refutes_by_range(claim, cell, case, r, first):
            return c.one_step(variables, c.REFUTE_BY_RANGE, case, [variables + r], first)
    return None


def _earliest_affordable(claim: Claim, outputs: int) -> int:
    source, units, products = len(claim.network.widths), float(outputs), 0.0
    for layer in reversed(claim.network.layers):
        units *= max(layer.map.products / layer.units, 1)
        if (products := products + min(units, layer.map.products)) > _MOST_EXACT_PRODUCTS:
            break
        source, units = source - 1, min(units, layer.map.shape[1])
    return source


def loosened(claim: Claim, cell: Cell) -> Cell:
    """The cell with its units' intervals a little wider, but across no new kink. An exact
    refutation of this does not depend on the last bits of the intervals that a checker finds."""
    wider = cell.copy()
    for source, layer in enumerate(claim.network.layers, start=1):
        own = slice(*claim.network.starts[source : source + 2])
        low, high = cell.lower[own], cell.upper[own]
        lower, upper = low - _CLEAR * cell.mass[own], high + _CLEAR * cell.mass[own]
        for kink in layer.curve.kinks(layer.parameters.T):
            lower = np.where(kink <= low, np.maximum(lower, kink), lower)
            upper = np.where(kink >= high, np.minimum(upper, kink), upper)
        wider.lower[own], wider.upper[own] = lower, upper
    return wider
