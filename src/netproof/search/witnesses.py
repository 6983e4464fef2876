"""Points that may meet a `where` that is not linear. Whoever asks confirms them."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import islice

import numpy as np

from netproof.model.errors import InputError
from netproof.model.maps import Floats
from netproof.model.network import Network
from netproof.model.specification import Case, Point, Region, Row
from netproof.search.candidates import scatter
from netproof.search.probes import excess_at, sample_count

_MOST_TRIED = 8  # of each kind of sample
_NEAR = 1e-9
_MOST_BASES, _MOST_AXES, _STEPS = 4, 8, 48


def sampled(graph: Network, region: Region, way: Case) -> Iterator[Point]:
    """Corners and middles, short decimals and random points, which seem to meet the rows. Only
    the first two kinds can meet an equality."""
    for points in _samples(graph, region):
        excess = excess_at(graph, (*region.constraints, *way), points)
        order = np.argsort(excess, kind="stable")
        near = np.unique(points[order[excess[order] <= _NEAR][:_MOST_TRIED]], axis=0)
        yield from (_decimal(region, point) for point in near)


def along_lines(
    graph: Network, region: Region, way: Case, inner: Point, value: Callable[[Row, Point], Fraction]
) -> Iterator[Point]:
    """Where a row that is not met changes sign, as one input moves. A secant hits the root of a
    linear piece exactly, and a root with few digits is the simplest fraction near it."""
    points = np.vstack(list(_samples(graph, region))[:2])
    nearest = np.argsort(excess_at(graph, (*region.constraints, *way), points))[:_MOST_BASES]
    for base in dict.fromkeys([inner, *(_decimal(region, point) for point in points[nearest])]):
        axes = (i for i in range(len(base)) if region.lower[i] < region.upper[i])
        for axis in islice(axes, _MOST_AXES):
            for end in region.lower[axis], region.upper[axis]:
                yield from _towards(base, axis, end, way, value)


def _towards(
    base: Point, axis: int, end: Fraction, way: Case, value: Callable[[Row, Point], Fraction]
) -> Iterator[Point]:
    def moved(t: Fraction) -> Point:
        return (*base[:axis], t, *base[axis + 1 :])

    try:
        row = max(way, key=lambda row: value(row, base))
        (a, above), (b, below) = ((t, value(row, moved(t))) for t in (base[axis], end))
        for step in range(_STEPS if below <= 0 < above else 0):
            secant = a + (b - a) * above / (above - below)
            if step % 4 == 0:
                simple = secant.limit_denominator(4 ** (step // 4 + 2))
                yield from map(moved, dict.fromkeys([secant, simple, b]))
            if (height := value(row, moved(middle := (a + b) / 2))) > 0:
                a, above = middle, height
            else:
                b, below = middle, height
    except InputError:  # a term is undefined there
        return


@np.errstate(all="ignore")
def _samples(graph: Network, region: Region) -> Sequence[Floats]:
    box = np.array([region.lower, region.upper], np.float64).T.clip(-1e300, 1e300)
    (low, high), random, count = box.T, np.random.default_rng(0), sample_count(graph)
    marks = np.array([low / 2 + high / 2, low, high, np.clip(0, low, high)])
    choices = np.vstack(
        [np.tile(np.arange(4)[:, None], len(box)), random.integers(4, size=(count, len(box)))]
    )
    points = scatter(box, count, random)
    places = np.ceil(-np.log10(high - low + 1e-300)) + random.integers(3, size=(count, 1))
    scale = 10 ** places.clip(-15, 15)
    decimals = (np.rint(points * scale) / scale).clip(low, high)
    return np.take_along_axis(marks, choices, axis=0), decimals, points


def _decimal(region: Region, point: Floats) -> Point:
    """An end of the box if it is one, and otherwise the shortest decimal."""
    ends = zip(point.tolist(), region.lower, region.upper, strict=True)
    return tuple(
        low if x <= float(low) else high if x >= float(high) else Fraction(str(x))
        for x, low, high in ends
    )
