"""A point that meets a region's linear constraints, or the certainty that there is none."""

from fractions import Fraction

import numpy as np

from netproof.model.clock import notice_time
from netproof.model.errors import InputError
from netproof.model.specification import Point, Region, Specification
from netproof.search.options import Deadline
from netproof.search.simplex import solve_constraints

_SMALL = 200  # coefficients, up to which rationals are quicker than importing HiGHS


def point_within(region: Region, lower: Point, upper: Point, deadline: Deadline) -> Point | None:
    """A point between `lower` and `upper` that meets the region's constraints, if there is one."""
    notice_time()
    centre = tuple((low + high) / 2 for low, high in zip(lower, upper, strict=True))
    if region.contains(centre):
        return centre
    if sum(len(row.inputs) for row in region.constraints) > _SMALL:
        shares = _deepest(region, lower, upper, deadline)
        ends = zip(map(Fraction, shares), lower, upper, strict=True)
        guess = tuple(low + share * (high - low) for share, low, high in ends)
        if region.contains(guess):
            return guess
    return solve_constraints(region, lower, upper, deadline)


def inner_points(specification: Specification, deadline: Deadline) -> dict[int, Point | None]:
    """For each region with constraints, a point or None. Any claim holds on an empty region, and
    only a disjunct among others can be meant that way."""
    regions = specification.regions
    cut = ((n, r) for n, r in enumerate(regions) if r.constraints)
    points = {n: point_within(r, r.lower, r.upper, deadline) for n, r in cut}
    empty = [number for number, x in points.items() if not x]
    if empty and (len(empty) == len(regions) or not specification.disjuncts):
        raise InputError(f"'{regions[empty[0]].name}' is empty: no point meets its constraints")
    return points


@np.errstate(all="ignore")
def _deepest(region: Region, lower: Point, upper: Point, deadline: Deadline) -> list[float]:
    """In floats, the point furthest inside the constraints, as a share of each input's width."""
    import highspy

    highs, count = highspy.Highs(), len(lower)
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("threads", 1)  # a process has one pool, so every solver must ask alike
    highs.setOptionValue("time_limit", deadline.left)
    highs.addVars(count + 1, np.r_[np.zeros(count), -1.0], np.ones(count + 1))
    highs.changeColCost(count, 1.0)
    low, high = np.array([lower, upper], np.float64) / 2  # halved, so that no width overflows
    for row in region.constraints:
        columns = np.array([i for i, _ in row.inputs], np.int32)
        factors = np.array([c for _, c in row.inputs], np.float64)
        rises = factors * (high - low)[columns]
        constant = float(row.constant) / 2 + factors @ low[columns]
        scale = np.abs(rises).sum() + abs(constant) or 1
        values, columns = np.r_[rises / scale, -1], np.r_[columns, count].astype(np.int32)
        highs.addRow(-np.inf, -constant / scale, len(columns), columns, values)
    highs.run()
    shares = np.resize(np.nan_to_num(highs.getSolution().col_value), count)
    return list(np.clip(shares, 0, 1).tolist())
