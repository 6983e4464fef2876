"""Balls, whole numbers and one-hot groups that a region's `where` spells out.

Its rows stay as they are. Every point that meets them is in the sets too, so saying so changes only
how tightly the checker can bound the region.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from netproof.claims.graph import premises_of
from netproof.claims.logic.linear import CONSTANT, ZERO
from netproof.claims.program import Node, keys_of
from netproof.model.rounding import double_above
from netproof.model.specification import Ball, Case, Region, Row

_NORMS = {"square": 2, "abs": 1}
_FEWEST_AXES = 2


def with_spelled_sets(region: Region, nodes: Sequence[Node]) -> Region:
    """Its rows read node n as output n."""
    if not (ways := premises_of(region)):
        return region
    if pinned := set.intersection(*map(_pinned_to_whole, ways)) - set(region.integers):
        region = replace(region, integers=tuple(sorted({*region.integers, *pinned})))
        region = replace(region, one_hot=region.one_hot + _groups(region, pinned))
    grouped = {i for group in region.one_hot for i in group}
    shared = set(ways[0]).intersection(*ways[1:])
    balls = (_ball(row, nodes) for row in ways[0] if row in shared)
    free = (ball for ball in balls if ball and grouped.isdisjoint(ball.inputs))
    return replace(region, ball=region.ball or next(free, None))


def _pinned_to_whole(way: Case) -> set[int]:
    """The inputs that are both at most and at least one whole number."""
    rows = (row for row in way if not row.outputs and len(row.inputs) == 1)
    sides = {(i, c > 0, -row.constant / c) for row in rows for i, c in row.inputs}
    return {i for i, is_up, value in sides if (i, not is_up, value) in sides and value % 1 == 0}


def _groups(region: Region, whole: set[int]) -> tuple[tuple[int, ...], ...]:
    """Of those from 0 to 1, sets whose sum is both at most and at least 1."""
    taken = set(region.ball.inputs if region.ball else ())
    flags = {i for i in whole if region.lower[i] >= 0 and region.upper[i] <= 1}
    sides = [
        (tuple(i for i, _ in row.inputs), row.constant > 0)
        for row in region.constraints
        if all(i in flags and c == -row.constant for i, c in row.inputs)
    ]
    groups = []
    for group, is_lower in sides:
        if (group, not is_lower) in sides and taken.isdisjoint(group):
            groups.append(group)
            taken.update(group)
    return tuple(groups)


def _ball(row: Row, nodes: Sequence[Node]) -> Ball | None:
    """From a sum of `weight·(a·x + b)^2`, or of `weight·|a·x + b|`, that is at most a constant."""
    terms = [(nodes[n], weight) for n, weight in row.outputs]
    kinds, axes = {node.kind for node, _ in terms}, dict[int, tuple[Fraction, Fraction]]()
    if row.inputs or row.constant >= 0 or len(kinds) != 1 or not kinds <= _NORMS.keys():
        return None
    norm = _NORMS[kinds.pop()]
    for node, weight in terms:
        (form,), keys = node.operands, keys_of(node.operands)
        if weight < 0 or len(keys) != 1 or keys[0] < 0:
            return None
        slope, reach = form[keys[0]], -row.constant / weight
        if not 2.0**-500 < reach < 2.0**500:
            return None
        if norm == 2:  # a little above the root, which may be irrational
            reach = Fraction(math.nextafter(math.sqrt(double_above(reach)), math.inf))
        axes[keys[0]] = -form.get(CONSTANT, ZERO) / slope, reach / abs(slope)
    if len(axes) < _FEWEST_AXES:
        return None
    inputs = tuple(sorted(axes))
    return Ball(norm, inputs, *(tuple(axes[i][part] for i in inputs) for part in (0, 1)))
