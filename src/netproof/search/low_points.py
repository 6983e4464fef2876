"""Points of low slack and a rough bound on it, for `margin`."""

from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np

from netproof.checker.cell import first_cell, is_in_range, least_value
from netproof.checker.claim import Claim
from netproof.checker.fast import claim as cellwise
from netproof.checker.fast.claim import FlatClaim
from netproof.checker.fast.steps import narrow
from netproof.model.clock import notice_time
from netproof.model.specification import Point
from netproof.search.attack import descend
from netproof.search.candidates import exact_points_near, scatter
from netproof.search.cellwise import attack
from netproof.search.cellwise.exact_programme import solve_exactly
from netproof.search.cellwise.hull import inner_kinks, kinks
from netproof.search.gradients import Slacks
from netproof.search.options import Deadline
from netproof.search.portfolio import suits_cellwise


def least_by_ranges(claims: Iterable[Claim]) -> Fraction | None:
    """About the least slack that IBP allows, if its values stay in range."""
    slacks = []
    for claim in claims:
        notice_time()
        cell = first_cell(claim)
        if not is_in_range(claim, cell):
            return None
        rows = {id(row): row for case in claim.region.cases for row in case}
        least = {key: least_value(claim, cell, row) for key, row in rows.items()}
        for case in claim.region.cases:
            notice_time()
            slacks.append(max(least[id(row)] for row in case))
    return min(slacks)


def points_downhill(claim: Claim, start: Point | None, deadline: Deadline) -> Iterator[Point]:
    """Exact points near where a descent ends, from this start or from random ones."""
    if not np.abs(claim.box).max() < 1e300:
        return
    random = np.random.default_rng(0)
    starts = np.array([start], np.float64) if start else scatter(claim.box, 32, random)
    if suits_cellwise(claim.network) and not claim.region.has_sets:
        flat = FlatClaim.of(claim)
        point, _ = attack.attack(flat.net, flat.table, claim.box, starts, 60, random)
    else:
        slacks, ranks = Slacks(claim), np.arange(len(starts[:4]))
        point = descend(slacks, starts[:4], ranks, 30, deadline, floor=-np.inf).point
    yield from exact_points_near(claim.region, point, deadline)


def lowest_in_piece(claim: Claim, point: Point, deadline: Deadline) -> Point | None:
    """The lowest point of the linear piece around this one, if that meets a case."""
    flat = FlatClaim.of(claim)
    cell, run = flat.first_cell(), attack.new_run(flat.net)
    if not (cellwise.is_in_range(cell) and flat.has_modest_rows):
        return None
    run.h[: len(point)] = point
    cases = range(len(claim.region.cases))
    case = min(cases, key=lambda n: attack.slack_at(flat.net, flat.table, run, n))
    points = kinks(flat.net.units)
    for i, which in np.argwhere(inner_kinks(points, cell)).tolist():
        narrow(flat.net, cell, i, points[i, which], bool(run.z[i] <= points[i, which]))
    return solve_exactly(flat, cell, case, deadline).point
