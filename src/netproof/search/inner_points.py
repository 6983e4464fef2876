"""A point that meets a region's linear constraints, or the certainty that there is none."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from netproof.model.clock import notice_time
from netproof.model.errors import InputError
from netproof.model.specification import Point, Region, Row, Specification
from netproof.search.candidates import clamp
from netproof.search.options import Deadline
from netproof.search.simplex import solve_constraints

_SHARES_OF_A_BALL = tuple(Fraction(n, 16) for n in (1, 2, 4, 6, 8, 10, 11, 12, 14, 16))
_SMALL = 200  # coefficients, up to which rationals are quicker than importing HiGHS


def point_within(region: Region, lower: Point, upper: Point, deadline: Deadline) -> Point | None:
    """A point of the region between `lower` and `upper`, if there is one. With a ball, one may be
    missed."""
    if not region.has_sets:
        return _within_constraints(region, lower, upper, deadline)
    centre = replace(region, lower=lower, upper=upper).centre
    if region.contains(centre):
        return centre
    for share in _SHARES_OF_A_BALL if region.ball else [Fraction(1)]:
        low, high = list(lower), list(upper)
        for i, _, radius in zip(*region.ball[1:], strict=True) if region.ball else ():
            low[i] = max(low[i], centre[i] - share * radius)
            high[i] = min(high[i], centre[i] + share * radius)
        if (x := _on_whole_numbers(region, low, high, deadline)) and region.contains(x):
            return x
    return None


def _on_whole_numbers(
    region: Region, lower: list[Fraction], upper: list[Fraction], deadline: Deadline
) -> Point | None:
    """Branch and bound (Land and Doig, 1960), with each group's sum as two more constraints."""
    sums = (
        Row((), tuple((i, Fraction(sign)) for i in group), Fraction(-sign), strict=False)
        for group in region.one_hot
        for sign in (1, -1)
    )
    relaxed, boxes = Region("", (), (), (), (*region.constraints, *sums)), [(lower, upper)]
    while boxes:
        deadline.notice()
        low, high = boxes.pop()
        for i in region.integers:
            low[i], high[i] = Fraction(math.ceil(low[i])), Fraction(math.floor(high[i]))
        own = replace(relaxed, lower=tuple(low), upper=tuple(high))
        is_empty = any(low[i] > high[i] for i in region.integers)
        if is_empty or not (x := _within_constraints(own, own.lower, own.upper, deadline)):
            continue
        if region.contains(near := clamp(region, list(map(float, x)))) and own.contains(near):
            return near
        if (i := next((i for i in region.integers if x[i].denominator > 1), -1)) < 0:
            return x
        boxes.append((list(low), [*high[:i], x[i], *high[i + 1 :]]))
        boxes.append(([*low[:i], x[i], *low[i + 1 :]], list(high)))
    return None


def _within_constraints(
    region: Region, lower: Point, upper: Point, deadline: Deadline
) -> Point | None:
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


def inner_points(
    specification: Specification, deadline: Deadline, needs_one: bool = True
) -> dict[int, Point | None]:
    """For each region with constraints, a point or None. Any claim holds on an empty region, and
    only a disjunct among others can be meant that way, unless the caller `needs_one` of none."""
    regions = specification.regions
    cut = ((n, r) for n, r in enumerate(regions) if r.constraints or r.ball)
    found = {n: point_within(r, r.lower, r.upper, deadline) for n, r in cut}
    points = {n: x for n, x in found.items() if x or not _may_be_missed(regions[n])}
    empty = [number for number, x in points.items() if not x]
    if empty and ((needs_one and len(empty) == len(regions)) or not specification.disjuncts):
        raise InputError(f"'{regions[empty[0]].name}' is empty: no point meets its constraints")
    return points


def _may_be_missed(region: Region) -> bool:
    """Unless even its box is outside its ball."""
    if not (ball := region.ball):
        return False
    return ball.size_of(replace(region, integers=(), one_hot=()).centre) <= 1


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
