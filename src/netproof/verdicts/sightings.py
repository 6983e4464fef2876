"""The least value that each row has been seen to take. These guide a search, and prove nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from netproof.arithmetic.binary32 import run_reference
from netproof.checker.claim import Claim
from netproof.model.network import Floats
from netproof.model.specification import Case, Point, Region, Row
from netproof.model.verdict import Arithmetic
from netproof.search.candidates import scatter
from netproof.search.extremes import Rows
from netproof.search.strategy import Deadline

_LANES, _STEPS = 64, 40
_SAMPLING_WORK, _MOST_SAMPLES = 0.1, 512


@dataclass(frozen=True)
class Gauge:
    """What is measured on one region. Every region has as many rows, and they count together."""

    region: Region  # its cases play no part
    rows: tuple[Row, ...]
    premises: Case = ()  # rows, on outputs too, that a point must meet to count


class Sightings:
    def __init__(self, claims: Sequence[Claim], gauges: Sequence[Gauge]) -> None:
        self._claims, self._random = claims, np.random.default_rng(0)
        self._rows = [Rows(c, g.premises, g.rows) for c, g in zip(claims, gauges, strict=True)]
        count = len(gauges[0].rows)
        self.least = np.full(count, np.inf)
        self.places: list[tuple[int, Floats] | None] = [None] * count  # a region and a point

    def sample(self, region: int, inner: Point) -> None:
        """`inner` meets the region's constraints, which random points may all miss."""
        rows = self._rows[region]
        work = rows.work(_MOST_SAMPLES) * len(self._rows)
        count = max(int(_MOST_SAMPLES * min(_SAMPLING_WORK / work, 1)), 2)
        self.look(region, np.vstack([_doubles(inner), scatter(rows.box, count, self._random)]))

    def look_at(self, region: int, point: Point) -> None:
        self.look(region, _doubles(point))

    def record(self, place: int, value: Fraction, region: int, point: Point) -> None:
        """A value that is known exactly, at a point that floats may place outside the region."""
        if value < self.least[place]:
            self.least[place], self.places[place] = float(value), (region, _doubles(point)[0])

    @np.errstate(all="ignore")
    def look(self, region: int, points: Floats) -> None:
        claim, rows = self._claims[region], self._rows[region]
        runs = [rows.values(points)] if Arithmetic.REAL in claim.arithmetics else []
        if claim.is_rounded:
            outputs = run_reference(claim.network, points.astype(np.float32))
            runs.append(rows.values(points, outputs.astype(np.float64)))
        values = np.minimum.reduce(runs)
        lowest = values.argmin(axis=1)
        for place in np.flatnonzero(values.min(axis=1) < self.least):
            self.least[place] = values[place, lowest[place]]
            self.places[place] = region, points[lowest[place]]

    def descend(self, places: Sequence[int], deadline: Deadline) -> None:
        """From where each row was least so far and, if there are few, from random points too."""
        starts: dict[int, list[tuple[int, Floats]]] = {}
        for place in places:
            if found := self.places[place]:
                starts.setdefault(found[0], []).append((place, found[1]))
        for region, own in starts.items():
            rows = self._rows[region]
            more = min(_LANES // len(places) - 1, 7) if rows.work(_LANES) < 0.01 else 0
            fresh = scatter(rows.box, max(more, 0) * len(own), self._random)
            own += [(own[n % len(own)][0], point) for n, point in enumerate(fresh)]
            for first in range(0, len(own), _LANES):
                if not deadline.left:
                    return
                targets, points = map(np.array, zip(*own[first : first + _LANES], strict=True))
                self.look(region, rows.descend(points, targets, _STEPS, deadline))


def _doubles(point: Point) -> Floats:
    return np.array([point], np.float64)
