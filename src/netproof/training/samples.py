"""Points drawn in and around the regions of a specification."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product

import numpy as np
from numpy.typing import NDArray

from netproof.model.errors import InputError
from netproof.model.maps import Floats, Integers
from netproof.model.specification import Region, Specification
from netproof.training.scales import Scaling
from netproof.training.sets import RegionSets

MOST_REGIONS = 4096
_LARGEST = 2**60
_GRID = (0.0, 0.5, 1.0)
_SAMPLE_BUDGET = 2048
_FEWEST_PER_REGION, _MOST_PER_REGION = 9, 243


@dataclass(frozen=True)
class Samples:
    points: Floats  # [samples, inputs]
    labels: NDArray[np.intp]  # [samples]


def margin_of(region: Region) -> Fraction:
    """By how much the region's class must lead."""
    claim = region.label is not None and region.cases and region.cases[0]
    return max(-claim[0].constant, Fraction(0)) if claim else Fraction(0)


def boxes(specification: Specification) -> tuple[Floats, Floats]:
    """The lower and upper corners of the regions, each [regions, inputs]."""
    regions = specification.regions
    return (
        np.array([region.lower for region in regions], dtype=np.float64),
        np.array([region.upper for region in regions], dtype=np.float64),
    )


def draw_samples(specification: Specification, random: np.random.Generator) -> Samples:
    """A grid of three points a side in each region with a class, or random points if that is
    too many."""
    share = _SAMPLE_BUDGET // len(specification.regions)
    count = min(max(share, _FEWEST_PER_REGION), _MOST_PER_REGION)
    points, labels = [np.zeros((0, specification.inputs))], []
    for region, lower, upper in zip(specification.regions, *boxes(specification), strict=True):
        if region.label is None:
            continue
        drawn = lower + _unit_points(specification.inputs, count, random) * (upper - lower)
        drawn = _in_sets([region], np.zeros(len(drawn), np.int64), drawn)
        if region.constraints:
            drawn = _meeting_constraints(region, drawn)
        points.append(drawn)
        labels += [region.label] * len(drawn)
    return Samples(np.vstack(points), np.array(labels, np.intp))


def points_inside(specification: Specification, count: int, random: np.random.Generator) -> Floats:
    """Uniform in the box of a region that is chosen at random."""
    lower, upper = boxes(specification)
    chosen = random.integers(len(lower), size=count)
    return _in_sets(specification.regions, chosen, random.uniform(lower[chosen], upper[chosen]))


def points_around(
    specification: Specification, domain: Floats | None, count: int, random: np.random.Generator
) -> Floats:
    """Where a model may be used, if no data says so: in the box that spans the regions, and in
    the domain [inputs, 2]. Without a domain, fewer lie in a box three times as wide."""
    lower, upper = boxes(specification)
    low, high = lower.min(axis=0), upper.max(axis=0)
    if_fixed = np.minimum((high - low).max() or 1.0, np.maximum(np.abs(low), 1))  # units differ
    width = np.where(high > low, high - low, if_fixed)
    wide, far = (low - width, high + width), count // 16
    if domain is not None:
        wide, far = (domain[:, 0], domain[:, 1]), count // 2
    sizes = (count - far, len(low)), (far, len(low))
    points = np.vstack([random.uniform(low, high, sizes[0]), random.uniform(*wide, sizes[1])])
    kinds = replace(specification.regions[0], ball=None)  # whole numbers are so everywhere
    for group in map(list, kinds.one_hot):
        points[:, group] = random.random((count, len(group)))
    return _in_sets([kinds], np.zeros(count, np.int64), points)


def is_in_a_box(specification: Specification, points: Floats) -> NDArray[np.bool_]:
    found = np.zeros(len(points), np.bool_)
    for lower, upper in zip(*boxes(specification), strict=True):
        found |= ((lower <= points) & (points <= upper)).all(axis=1)
    return found


def _in_sets(regions: Sequence[Region], owners: Integers, points: Floats) -> Floats:
    if not any(region.has_sets for region in regions):
        return points
    return RegionSets(regions, Scaling.plain(points.shape[1])).snapped(owners, points)


def _unit_points(inputs: int, count: int, random: np.random.Generator) -> Floats:
    if len(_GRID) ** inputs <= count:
        return np.array(list(product(_GRID, repeat=inputs)))
    points = random.random((count, inputs))
    points[::2] = points[::2].round()  # corners are where a margin is usually least
    return points


def _meeting_constraints(region: Region, points: Floats) -> Floats:
    exact = ([Fraction(value) for value in point] for point in points)
    return points[[all(row.is_met(x, ()) for row in region.constraints) for x in exact]]


def require_learnable(specification: Specification) -> None:
    regions = specification.regions
    if not 1 <= len(regions) <= MOST_REGIONS:
        raise InputError(f"training takes 1 to {MOST_REGIONS} regions, not {len(regions)}")
    for region in regions:
        rows = [*region.constraints, *(row for case in region.cases for row in case)]
        factors = [factor for row in rows for _, factor in (*row.outputs, *row.inputs)]
        numbers = *region.lower, *region.upper, *factors, *(row.constant for row in rows)
        if max(map(abs, numbers)) > _LARGEST:
            raise InputError(f"region {region.name!r} has a number beyond 2^60: rescale it")
    labels = np.array([-1 if region.label is None else region.label for region in regions])
    lower, upper = boxes(specification)
    for index in range(len(regions)):
        touching = ((lower <= upper[index]) & (lower[index] <= upper)).all(axis=1)
        for other in np.flatnonzero(touching & (labels > labels[index]) & (labels[index] >= 0)):
            _require_apart(*(regions[k] for k in sorted([index, int(other)])))


def _require_apart(first: Region, second: Region) -> None:
    corner = tuple(map(max, first.lower, second.lower))
    shared = first.contains(corner) and second.contains(corner)
    if shared and not _allows_ties(first, second):
        raise InputError(
            f"regions {first.name!r} and {second.name!r} share a point but have different "
            "classes, which no network can satisfy: leave a gap between them"
        )


def _allows_ties(*regions: Region) -> bool:
    rows = (row for region in regions for case in region.cases for row in case)
    return all(row.strict and row.constant >= 0 for row in rows)
