"""A cell's linear programme over the rationals. It settles bounds that are exactly tight."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from netproof.checker.cell import Cell
from netproof.checker.exact import input_interval
from netproof.engine.cellwise import units as u
from netproof.engine.cellwise.claim import FlatClaim
from netproof.model.network import Floats
from netproof.model.specification import Point, Region, Row
from netproof.search.cellwise.hull import hull_of
from netproof.search.simplex import Bounds, Sparse, minimise
from netproof.search.strategy import Deadline

_ONE = -1  # the column name of a constant term
_SLACK_FLOOR = mpq(-(2**64))


class ExactAnswer(NamedTuple):
    entries: dict[int, Fraction]  # the duals, as entries of a refutation
    point: Point | None  # where the relaxation is unsafe, if the entries do not refute it
    gaps: dict[int, mpq]  # how far each bent unit is from its true value there


def _fraction(value: mpq) -> Fraction:
    return Fraction(int(value.numerator), int(value.denominator))


def _constraint(terms: list[tuple[mpq, Sparse]], is_equation: bool) -> tuple[Sparse, Bounds]:
    """The sum of the scaled expressions is 0, or at most 0."""
    total: Sparse = defaultdict(mpq)
    for factor, expression in terms:
        for column, coefficient in expression.items():
            total[column] += factor * coefficient
    limit = -total.pop(_ONE, mpq(0))
    return total, (limit if is_equation else None, limit)


def _row_constraints(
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
        terms.append((mpq(1), {_ONE: mpq(row.constant), slack: mpq(-is_soft)}))
        constraints.append(_constraint(terms, is_equation=False))
    return constraints


def solve_exactly(claim: FlatClaim, cell: Floats, case: int, deadline: Deadline) -> ExactAnswer:
    network, region, hull = claim.network, claim.region, hull_of(claim.net, cell)
    units = [(layer, n) for layer in network.layers for n in range(layer.units)]

    def activate(i: int, z: mpq) -> mpq:
        if i < network.inputs:
            return z
        layer, n = units[i - network.inputs]
        return mpq(layer.curve.at(_fraction(z), layer.parameters[n].tolist())[0])

    z: dict[int, Sparse] = defaultdict(dict)
    h: dict[int, Sparse] = defaultdict(dict)
    columns: list[tuple[mpq, mpq | None]] = []
    for i in hull.linear.tolist():
        low, high = mpq(cell[i, u.LOWER]), mpq(cell[i, u.UPPER])
        if i < network.inputs:
            low, high = map(mpq, input_interval(claim, Cell(*cell.T), i))
            if low > high:
                return ExactAnswer({}, None, {})
        slope = (activate(i, high) - activate(i, low)) / (high - low or 1)
        z[i][len(columns)] = mpq(1)
        h[i] = {len(columns): slope, _ONE: activate(i, low) - slope * low}
        columns.append((low, high))
    for i, corner in zip(hull.bent[hull.owners].tolist(), hull.corners.tolist(), strict=True):
        z[i][len(columns)], h[i][len(columns)] = mpq(corner), activate(i, mpq(corner))
        columns.append((mpq(0), None))
    slack = len(columns)
    columns.append((_SLACK_FLOOR, None))

    kept = sorted(i for i in z if i >= network.inputs)
    constraints = []
    for i in kept:
        deadline.notice()
        layer, n = units[i - network.inputs]
        row = layer.map.rows(np.array([n]))
        reads = zip(row.values.tolist(), network.columns(layer)[row.columns].tolist(), strict=True)
        terms = [(mpq(-w), h.get(j, {})) for w, j in reads if w]
        terms += [(mpq(1), z[i]), (mpq(-layer.bias[n]), {_ONE: mpq(1)})]
        constraints.append(_constraint(terms, is_equation=True))
    rows = region.constraints + region.cases[case]
    constraints += _row_constraints(rows, h, network.starts[-2], slack, len(region.constraints))
    constraints += [(dict.fromkeys(z[i], mpq(1)), (mpq(1), mpq(1))) for i in hull.bent.tolist()]

    values, duals = minimise(slack, columns, constraints, deadline)
    weights = {network.starts[-1] + r: -duals[len(kept) + r] for r in range(len(rows))}
    entries = {
        i: _fraction(y) for i, y in (dict(zip(kept, duals, strict=False)) | weights).items() if y
    }
    if values is None or (values[slack] >= 0 if any(r.strict for r in rows) else values[slack] > 0):
        return ExactAnswer(entries, None, {})

    def value(expression: Sparse) -> mpq:
        return sum((a * values[column] for column, a in expression.items()), mpq(0))

    gaps = {i: abs(value(h[i]) - activate(i, value(z[i]))) for i in hull.bent.tolist()}
    return ExactAnswer(entries, tuple(map(_fraction, values[: network.inputs])), gaps)


def solve_constraints(
    region: Region, lower: Point, upper: Point, deadline: Deadline
) -> Point | None:
    """A point between `lower` and `upper` that meets the region's constraints, if there is one."""
    columns: list[tuple[mpq, mpq | None]] = [
        (mpq(low), mpq(high)) for low, high in zip(lower, upper, strict=True)
    ]
    inputs, rows = len(columns), region.constraints
    h = {i: {i: mpq(1)} for i in range(inputs)}
    constraints = _row_constraints(rows, h, inputs, inputs, len(rows))
    values, _ = minimise(inputs, [*columns, (_SLACK_FLOOR, None)], constraints, deadline)
    if values is None or values[inputs] >= 0:
        return None
    return tuple(map(_fraction, values[:inputs]))
