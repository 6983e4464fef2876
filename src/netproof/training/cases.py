"""The unsafe cases of a specification as arrays, in the units that training sees."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from netproof.model.errors import InputError
from netproof.model.maps import Floats, Integers, Numbers
from netproof.model.specification import Row, Specification
from netproof.training.crown_ibp import LinearRows
from netproof.training.samples import boxes
from netproof.training.scales import Scaling
from netproof.training.sets import RegionSets
from netproof.training.shapes import Boxes, Shapes

MOST_NUMBERS = 2**26
_PROJECTIONS = 8
_NEARLY = 1e-4  # a point this close to meeting a constraint is as good to train on


@dataclass(frozen=True, eq=False)
class CaseArrays:
    """A case is avoided at a point of its box if a row is above 0 there, or a constraint is."""

    regions: Integers  # [cases]
    lower: Numbers  # [cases, inputs]
    upper: Numbers
    outputs: Numbers  # [cases, rows, outputs]; a case with fewer rows repeats them
    inputs: Numbers | None  # [cases, rows, inputs]
    constant: Numbers  # [cases, rows]
    normals: Numbers  # [cases, constraints, inputs], of length 1, or 0 for none
    offsets: Numbers  # [cases, constraints]
    sets: RegionSets
    scale: Scaling  # of the points

    def rows(self, cases: Integers) -> LinearRows:
        inputs = None if self.inputs is None else self.inputs[cases]
        return LinearRows(self.outputs[cases], inputs, self.constant[cases])

    def brought_inside(self, cases: Integers, points: Numbers) -> tuple[Numbers, Numbers]:
        """The points, moved towards their cases' regions and constraints, and which got there."""
        lower, upper, regions = self.lower[cases], self.upper[cases], self.regions[cases]
        normals, offsets, each = self.normals[cases], self.offsets[cases], np.arange(len(cases))

        def excess_of(points: Numbers) -> Numbers:
            return np.asarray((normals @ points[..., None])[..., 0] + offsets)

        points = self.sets.snapped(regions, np.clip(points, lower, upper))
        if ((excess := excess_of(points)) > 0).any():
            for _ in range(_PROJECTIONS):
                worst = excess.argmax(axis=1)
                step = np.maximum(excess[each, worst], 0)[:, None] * normals[each, worst]
                excess = excess_of(points := np.clip(points - step, lower, upper))
            excess = excess_of(points := self.sets.snapped(regions, points))
        excess = np.hstack([excess, lower - points, points - upper])
        return points, (excess <= _NEARLY).all(axis=1) & self.sets.are_in_balls(regions, points)

    def shrunk(
        self, cases: Integers, points: Numbers, shares: Numbers
    ) -> Iterator[tuple[Integers, Shapes]]:
        """Each case's box or ball, shrunk towards its point to a share of its size. Those of one
        shape come together, with their places in `cases`."""
        regions, is_box = self.regions[cases], np.ones(len(cases), np.bool_)
        for places, balls in self.sets.balls(regions, points.dtype):
            centre = points[places] + shares[places, None] * (balls.centre - points[places])
            yield places, balls._replace(centre=centre, sizes=shares[places])
            is_box[places] = False
        low, high = (
            self.sets.rounded(regions, points + shares[:, None] * (ends[cases] - points))[is_box]
            for ends in (self.lower, self.upper)
        )
        yield np.flatnonzero(is_box), Boxes((low + high) / 2, (high - low) / 2)


def cases_of(
    specification: Specification, inputs: Scaling, outputs: Scaling, spread: Numbers, dtype: type
) -> CaseArrays:
    """Each row is measured in `spread`, the usual size of the scaled outputs.

    A case that does not mention the outputs is left out, as no weights can change it.
    """
    owners, rows, constraints = [], [], []
    for number, region in enumerate(specification.regions):
        for case in region.cases:
            if on_outputs := [row for row in case if row.outputs]:
                owners.append(number)
                rows.append(on_outputs)
                constraints.append([*region.constraints, *(r for r in case if not r.outputs)])
    if not owners:
        raise InputError("the claim says nothing of the outputs, so there is nothing to train for")
    depth, cuts = (max(map(len, groups)) for groups in (rows, constraints))
    if len(rows) * (depth + cuts) * (specification.inputs + specification.outputs) > MOST_NUMBERS:
        raise InputError(
            f"the claim's {len(rows):,} cases are too many to train on: as tables they have more "
            f"than {MOST_NUMBERS:,} numbers"
        )
    on_y, on_x, constant = _tables([(group * depth)[:depth] for group in rows], inputs, outputs)
    size = np.abs(on_y * spread).max(axis=2)
    _, normals, offsets = _tables(constraints, inputs, outputs)
    length = np.linalg.norm(normals, axis=2)
    length[length == 0] = 1
    for number, group in enumerate(constraints):  # a whole number must not rest on a strict bound
        offsets[number, : len(group)] += [2 * _NEARLY * row.strict for row in group] * length[
            number, : len(group)
        ]
    lower, upper = (inputs.scaled(ends)[owners] for ends in boxes(specification))
    return CaseArrays(
        np.array(owners),
        lower.astype(dtype),
        upper.astype(dtype),
        (on_y / size[..., None]).astype(dtype),
        (on_x / size[..., None]).astype(dtype) if on_x.any() else None,
        (constant / size).astype(dtype),
        (normals / length[..., None]).astype(dtype),
        (offsets / length).astype(dtype),
        RegionSets(specification.regions, inputs),
        inputs,
    )


def _tables(
    groups: Sequence[Sequence[Row]], inputs: Scaling, outputs: Scaling
) -> tuple[Floats, Floats, Floats]:
    """The coefficients of the scaled outputs and inputs, and the constants."""
    shape = len(groups), max(map(len, groups))
    on_y, on_x = np.zeros((*shape, len(outputs.span))), np.zeros((*shape, len(inputs.span)))
    constant = np.zeros(shape)
    for number, group in enumerate(groups):
        for place, row in enumerate(group):
            constant[number, place] = row.constant
            for table, terms in (on_y, row.outputs), (on_x, row.inputs):
                for index, factor in terms:
                    table[number, place, index] = factor
    constant += on_y @ outputs.origin + on_x @ inputs.origin
    return on_y * outputs.span, on_x * inputs.span, constant
