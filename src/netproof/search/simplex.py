"""The dual simplex method (Lemke, 1954) in rationals, for cells that floats cannot settle."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from gmpy2 import mpq

from netproof.model.specification import Point, Region, Row
from netproof.search.options import Deadline

Bounds = tuple[mpq | None, mpq | None]
SparseRow = dict[int, mpq]
ONE = -1  # the column name of a constant term
SLACK_FLOOR = mpq(-(2**64))


class Solution(NamedTuple):
    values: list[mpq] | None  # of the columns; None if there is no feasible point
    duals: list[mpq]  # y such that cost - sum of y·row is the reduced cost; else a Farkas ray


def minimise(
    target: int,
    columns: Sequence[tuple[mpq, mpq | None]],
    rows: Sequence[tuple[SparseRow, Bounds]],
    deadline: Deadline,
) -> Solution:
    """Minimise one column. Every column starts at its lower bound, which is dual feasible.

    Rows are variables too, numbered after the columns. Ties go to the latest column, which for a
    network's equations is plain substitution. The worst violation is mended first, until so many
    pivots suggest a cycle, which Bland's rule then breaks.
    """
    bounds: list[Bounds] = [*columns, *(limits for _, limits in rows)]
    row_names = range(len(columns), len(bounds))
    basic = {
        n: {j: a for j, a in row.items() if a} for n, (row, _) in enumerate(rows, len(columns))
    }
    values = [low for low, _ in columns]
    values += [sum((a * values[j] for j, a in row.items()), mpq(0)) for row in basic.values()]
    cost = {target: mpq(1)}
    patience = 10 * len(bounds)
    while violations := _violations(basic, bounds, values):
        patience -= 1
        equations = [n for n in violations if bounds[n][0] == bounds[n][1]]
        if patience < 0:
            leaving = max(violations)
        else:
            leaving = min(
                equations, default=max(violations, key=lambda n: abs(violations[n] - values[n]))
            )
        limit = violations[leaving]
        row, rise = basic.pop(leaving), limit - values[leaving]
        movable = [j for j, a in row.items() if values[j] != bounds[j][a * rise > 0]]
        if not movable:
            ray = {leaving: mpq(-1), **row}
            return Solution(None, [-rise * ray.get(n, 0) for n in row_names])
        entering = min(movable, key=lambda j: (abs(cost.get(j, 0) / row[j]), -j))
        pivot = row.pop(entering)
        solved = {j: -a / pivot for j, a in row.items()} | {leaving: 1 / pivot}
        for n, other in basic.items():
            deadline.notice()
            values[n] += _eliminate(other, entering, solved) * rise / pivot
        _eliminate(cost, entering, solved)
        values[entering] += rise / pivot
        values[leaving], basic[entering] = limit, solved
    return Solution(values[: len(columns)], [cost.get(n, mpq(0)) for n in row_names])


def _violations(names: Iterable[int], bounds: list[Bounds], values: list[mpq]) -> SparseRow:
    """The variables that are out of bounds, each with the bound that it has passed."""
    violations = {}
    for n in names:
        low, high = bounds[n]
        if low is not None and values[n] < low:
            violations[n] = low
        elif high is not None and values[n] > high:
            violations[n] = high
    return violations


def _eliminate(row: SparseRow, name: int, solved: SparseRow) -> mpq:
    """Replace a variable by its expression, and return the coefficient that it had."""
    factor = row.pop(name, 0)
    for j, a in solved.items() if factor else ():
        if total := row.get(j, 0) + factor * a:
            row[j] = total
        else:
            del row[j]
    return factor


def fraction(value: mpq) -> Fraction:
    return Fraction(int(value.numerator), int(value.denominator))


def constraint(terms: list[tuple[mpq, SparseRow]], is_equation: bool) -> tuple[SparseRow, Bounds]:
    """The sum of the scaled expressions is 0, or at most 0."""
    total: SparseRow = defaultdict(mpq)
    for factor, expression in terms:
        for column, coefficient in expression.items():
            total[column] += factor * coefficient
    limit = -total.pop(ONE, mpq(0))
    return total, (limit if is_equation else None, limit)


def row_constraints(
    rows: Sequence[Row], h: dict[int, SparseRow], first_output: int, slack_column: int, firm: int
) -> list[tuple[SparseRow, Bounds]]:
    """Strict rows stay under the variable in `slack_column`, so they can all be met just when its
    least value is negative. With none, the rows after the first `firm` do."""
    has_strict = any(row.strict for row in rows)
    constraints = []
    for r, row in enumerate(rows):
        variables = [*row.inputs, *((first_output + i, c) for i, c in row.outputs)]
        terms = [(mpq(c), h.get(i, {})) for i, c in variables]
        is_soft = row.strict if has_strict else r >= firm
        terms.append((mpq(1), {ONE: mpq(row.constant), slack_column: mpq(-is_soft)}))
        constraints.append(constraint(terms, is_equation=False))
    return constraints


def solve_constraints(
    region: Region, lower: Point, upper: Point, deadline: Deadline
) -> Point | None:
    """A point between `lower` and `upper` that meets the region's constraints, if there is one."""
    columns: list[tuple[mpq, mpq | None]] = [
        (mpq(low), mpq(high)) for low, high in zip(lower, upper, strict=True)
    ]
    inputs, rows = len(columns), region.constraints
    h = {i: {i: mpq(1)} for i in range(inputs)}
    constraints = row_constraints(rows, h, inputs, inputs, len(rows))
    values, _ = minimise(inputs, [*columns, (SLACK_FLOOR, None)], constraints, deadline)
    if values is None or values[inputs] >= 0:
        return None
    return tuple(map(fraction, values[:inputs]))


def farkas_weights(
    rows: Sequence[tuple[list[tuple[int, Fraction]], Row]], deadline: Deadline
) -> list[Fraction]:
    """Weights under which the rows' terms cancel, and their constants sum to more than 0, or to 0
    with some weight on a strict row. None are given if there are none."""
    cancelling: defaultdict[int, SparseRow] = defaultdict(dict)
    for r, (terms, _) in enumerate(rows):
        for i, factor in terms:
            cancelling[i][r] = mpq(factor)
    constants = {r: mpq(row.constant) for r, (_, row) in enumerate(rows)}
    lead = {r: constants[r] + row.strict for r, (_, row) in enumerate(rows)}
    equations = [(terms, (mpq(0), mpq(0))) for terms in cancelling.values()]
    wanted: list[tuple[SparseRow, Bounds]] = [(constants, (mpq(0), None)), (lead, (mpq(1), None))]
    values, _ = minimise(0, [(mpq(0), None)] * len(rows), [*equations, *wanted], deadline)
    return list(map(fraction, values or ()))
