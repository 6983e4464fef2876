"""The least value that each row has been seen to take, and which levels to try in the gap
between those and the proved bounds. They guide a search, and prove nothing."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from netproof.analyses.margin import short_below
from netproof.analyses.ranges.objectives import Levels, Objective
from netproof.checker.budget import rounding_budget
from netproof.checker.claim import Claim
from netproof.claims.evaluation import evaluation_in
from netproof.claims.problem import Problem
from netproof.model.binary32 import run_reference
from netproof.model.clock import notice_time
from netproof.model.curve import Undefined
from netproof.model.evidence import Candidate
from netproof.model.maps import Floats
from netproof.model.specification import Point
from netproof.model.verdict import Arithmetic
from netproof.runtimes.model import Evaluation, move_past_gaps
from netproof.search.attack import RowAttack
from netproof.search.candidates import scatter
from netproof.search.inner_points import point_within
from netproof.search.into_sets import into_sets, is_in_ball
from netproof.search.options import Deadline

_LANES, _STEPS = 64, 40
_SAMPLING_WORK, _MOST_SAMPLES = 0.1, 512
PRECISION = 2.0**-20  # of a row's width: sides that are this close have met
FARTHEST = 2.0**210  # past every value that the checker allows


class Incumbents:
    def __init__(
        self, problem: Problem, claims: Sequence[Claim], objectives: Sequence[Objective]
    ) -> None:
        self._problem = problem
        self._claims, self._objectives, self._random = claims, objectives, np.random.default_rng(0)
        self._rows = [
            RowAttack(c, g.premises, g.rows) for c, g in zip(claims, objectives, strict=True)
        ]
        count = len(objectives[0].rows)
        self.least = np.full(count, np.inf)
        self.places: list[tuple[int, Floats] | None] = [None] * count  # a region and a point

    def sample(self, deadline: Deadline) -> None:
        """Random points may all miss a region's constraints, so one that meets them is added."""
        for number, (rows, objective) in enumerate(zip(self._rows, self._objectives, strict=True)):
            notice_time()
            work = rows.work(_MOST_SAMPLES) * len(self._rows)
            count = max(int(_MOST_SAMPLES * min(_SAMPLING_WORK / work, 1)), 2)
            self.look(number, scatter(rows.box, count, self._random))
            region = objective.region
            if inner := point_within(region, region.lower, region.upper, deadline):
                self.look(number, _doubles(inner))

    def learn(self, example: Candidate, arithmetic: Arithmetic, places: Iterable[int]) -> bool:
        """Take in a counterexample, whose values count even if floats place it outside the region.
        Returns whether its outputs are finite."""
        try:
            how = Evaluation.NATIVE if example.on_runtime else evaluation_in(arithmetic)
            at, rows = self._problem.values(example.x, how), self._objectives[example.region].rows
            values = {place: at.row(rows[place])[1] for place in places}
        except Undefined:
            return False
        self.look(example.region, point := _doubles(example.x))
        for place, value in values.items():
            if value < self.least[place]:
                self.least[place], self.places[place] = float(value), (example.region, point[0])
        return True

    def rounding_noise(self) -> Floats:
        """A proof in binary32 keeps about the rounding budget away from what one order gives."""
        place, claim = next(filter(None, self.places), None), self._claims[0]
        if not place or not claim.is_rounded:
            return np.zeros(len(self.least))
        point = tuple(map(Fraction, place[1].tolist()))
        errors = rounding_budget(claim.network, point, point, claim.function_error).outputs
        rows = self._objectives[place[0]].rows
        noise = [sum(abs(float(c)) * errors[i] for i, c in row.outputs) for row in rows]
        return np.nan_to_num(np.array(noise, np.float64), posinf=0)

    @np.errstate(all="ignore")
    def look(self, region: int, points: Floats) -> None:
        claim, rows = self._claims[region], self._rows[region]
        points = into_sets(claim, points.T).T
        move_past_gaps(points, self._problem.listed_values)
        runs = [rows.values(points)] if Arithmetic.REAL in claim.arithmetics else []
        if claim.is_rounded:
            outputs = run_reference(claim.network, points.astype(np.float32))
            runs.append(rows.values(points, outputs.astype(np.float64)))
        values = np.where(is_in_ball(claim, points.T), np.minimum.reduce(runs), np.inf)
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


class Aim(NamedTuple):
    """Rows of one kind, such as a state at every step, are narrowed against their joint width."""

    precision: float = PRECISION
    kinds: Sequence[int] = ()  # by default each row is its own
    is_joint: bool = False  # whether only the extremes of each kind are wanted


class Gaps:
    """Arrays by side. Others keep `proved` and `seen` up to date, in place."""

    def __init__(self, proved: Floats, seen: Floats, aim: Aim) -> None:
        self._proved, self._seen, self._precision = proved, seen, aim.precision
        self._kinds = np.array(aim.kinds or range(len(proved) // 2))
        self._is_joint, self._has_steps = aim.is_joint, self._kinds.max() + 1 < len(self._kinds)
        self.ceilings = np.full(len(proved), np.inf)  # levels that no time would prove
        self.noise: Floats = np.zeros(len(proved))  # how far rounding keeps a proof from the truth

    @np.errstate(all="ignore")
    def open(self, sides: Sequence[int] | None = None) -> list[int]:
        """Those that have not met the values seen, or come close to a ceiling."""
        tops = self._tops()
        lost = np.where(self._seen < np.inf, self._least_seen() - tops, 0)
        enough = np.maximum(self._precision * self._scales() + 2 * self.noise, lost / 4)
        is_open = (tops - self._proved > enough) & (tops > -np.inf)
        return [side for side in (range(len(tops)) if sides is None else sides) if is_open[side]]

    def levels(self, sides: list[int], stride: float, reach: float) -> Levels:
        """The same gap for all, in their own widths: the widest divided by `stride`, or `reach` if
        that is far less. Sides that are closer already sit out."""
        tops, scales = self._tops()[sides], self._scales()[sides]
        rooms = tops - self._proved[sides]
        widest = float((rooms / scales).max())
        # A loop's bounds either stay close or blow up, so a loose level is no easier to prove.
        aim = reach if widest > (stride if self._has_steps else 256) * reach else widest / stride
        gaps = np.maximum(aim, self._precision / 2) * scales + self.noise[sides]
        return {
            side: short_below(Fraction(top - gap), Fraction(min(gap, room - gap) / 8))
            for side, top, gap, room in zip(sides, tops, gaps, rooms, strict=True)
            if gap < min(room, FARTHEST)
        } or {
            side: Fraction(top - room / 2)
            for side, top, room in zip(sides, tops, rooms, strict=True)
            if room < np.inf
        }

    @np.errstate(all="ignore")
    def _scales(self) -> Floats:
        """The width that each side's gap is measured in: that seen of all the rows of its kind."""
        least = np.where(self._seen < np.inf, self._seen, 0).reshape(-1, 2)
        ends = np.full((self._kinds.max() + 1, 2), np.inf)
        np.minimum.at(ends, self._kinds, least)
        widths = np.maximum(-ends.sum(axis=1), 2.0**-10 * np.abs(ends).max(axis=1))[self._kinds]
        return np.repeat(np.where(widths > 0, widths, 2.0**-10 * (widths.max() or 1)), 2)

    def _least_seen(self) -> Floats:
        if not self._is_joint:
            return self._seen
        ends = np.full((self._kinds.max() + 1, 2), np.inf)
        np.minimum.at(ends, self._kinds, self._seen.reshape(-1, 2))
        return np.asarray(ends[self._kinds].ravel())

    def _tops(self) -> Floats:
        """The highest level that is worth trying. With no point seen, it is a guess."""
        tops = np.minimum(self._least_seen(), self.ceilings)
        opposite = -self._proved.reshape(-1, 2)[:, ::-1].ravel()
        return np.where(tops < np.inf, tops, np.where(opposite < np.inf, opposite, 0))
