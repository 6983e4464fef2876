"""A claim's rows as the constraints of a linear programme over the rationals."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction

from gmpy2 import mpq

from netproof.model.specification import Point, Region, Row
from netproof.search.simplex import Bounds, Sparse, minimise
from netproof.search.strategy import Deadline

ONE = -1  # the column name of a constant term
SLACK_FLOOR = mpq(-(2**64))


def fraction(value: mpq) -> Fraction:
    return Fraction(int(value.numerator), int(value.denominator))


def constraint(terms: list[tuple[mpq, Sparse]], is_equation: bool) -> tuple[Sparse, Bounds]:
    """The sum of the scaled expressions is 0, or at most 0."""
    total: Sparse = defaultdict(mpq)
    for factor, expression in terms:
        for column, coefficient in expression.items():
            total[column] += factor * coefficient
    limit = -total.pop(ONE, mpq(0))
    return total, (limit if is_equation else None, limit)


def row_constraints(
    rows: Sequence[Row], h: dict[int, Sparse], first_output: int, slack: int, firm: int
) -> list[tuple[Sparse, Bounds]]:
    """Strict rows stay under the slack, so they can all be met just when its least value is
    negative. With none, the rows after the first `firm` do."""
    has_strict = any(row.strict for row in rows)
    constraints = []
    for r, row in enumerate(rows):
        variables = [*row.inputs, *((first_output + i, c) for i, c in row.outputs)]
        terms = [(mpq(c), h.get(i, {})) for i, c in variables]
        is_soft = row.strict if has_strict else r >= firm
        terms.append((mpq(1), {ONE: mpq(row.constant), slack: mpq(-is_soft)}))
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
