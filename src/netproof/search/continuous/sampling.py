"""Sampled runs from one region of a loop in continuous time, and how near they come to failing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from netproof.checker.claim import claim_on
from netproof.claims.continuous.conditions import When
from netproof.claims.continuous.problem import ContinuousProblem, Plant
from netproof.model.forward import outputs_of, row_values
from netproof.model.maps import Floats
from netproof.model.specification import Point
from netproof.model.verdict import Arithmetic
from netproof.search.candidates import scatter
from netproof.search.continuous.instants import slack_network
from netproof.search.continuous.simulation import FINE, Runs, Simulator, as_lanes, from_lanes
from netproof.search.into_sets import into_sets

_RUNS, _DRAWS = 64, 2048
PARTS = 2  # of a period, in each of which a sampled disturbance is steady
_INSTANTS = 256  # at which the conditions are read, if there are fewer periods and knots
_ZOOMS, _ZOOM = 4, 32


class RunStart(NamedTuple):
    """What fixes one run."""

    x: Floats  # [states]
    disturbances: Floats  # [samples, parts, disturbances]


class Closest(NamedTuple):
    """Where a run has its least slack."""

    slack: float
    condition: int  # a place among the requirements
    instant: float
    run: int


class Sampler:
    def __init__(self, problem: ContinuousProblem, simulator: Simulator, region: int) -> None:
        self.simulator, self.part = simulator, problem.graph.statement.parts[region]
        self.requirements, self._slacks = slack_network(problem, region)
        own = problem.specification.regions[region]
        count = len(self.part.box)
        self.region = replace(own, lower=own.lower[:count], upper=own.upper[:count], cases=())
        self._claim = claim_on(problem.network, own, [Arithmetic.REAL])
        self.disturbance_box = np.array(problem.plant.loop.disturbance_box, float).reshape(-1, 2)

    def sampled(
        self, periods: int, known: Sequence[Point], more: Sequence[RunStart], tolerance: float
    ) -> "RunSurvey":
        """From the region's centre, faces and inside, from `known` points, and then `more`. The
        disturbances are steady, or switch between their ends at various rates."""
        random, count = np.random.default_rng(0), len(self.part.box)
        box = self._claim.box.clip(-1e300, 1e300)
        corners = np.where(random.random((_DRAWS, len(box))) < 0.5, *box.T)
        drawn = np.stack([scatter(box, _DRAWS, random), corners], axis=1).reshape(-1, len(box))
        x = into_sets(self._claim, np.vstack([box.mean(axis=1), drawn]).T)[:count]
        x = x[:, self._room_in_region(x, is_boxed=False) >= 0]
        x = np.hstack([x, np.array([point[:count] for point in known], float).reshape(-1, count).T])
        x = x[:, np.sort(np.unique(x, axis=1, return_index=True)[1])]
        x = np.resize(x.T, (_RUNS, count)).T if len(self.disturbance_box) else x[:, :_RUNS]
        own_parts = PARTS if len(self.disturbance_box) else 1
        parts = max([own_parts, *(start.disturbances.shape[1] for start in more)])
        shape = (periods + 1) * own_parts, len(self.disturbance_box), x.shape[1]
        rates = 2.0 ** random.uniform(-math.log2(shape[0]) - 1, -1, x.shape[1])
        rates[: len(rates) // 2] = 0
        flips = (random.random(shape) < rates).cumsum(axis=0) + random.integers(0, 2, shape[1:])
        d = np.where(flips % 2, *self.disturbance_box.T[..., None])
        d = d.repeat(parts // own_parts, axis=0).reshape(periods + 1, parts, *shape[1:])
        own = (_fitted(start.disturbances, periods, parts)[..., None] for start in more)
        x, d = (
            np.column_stack([x, *(start.x for start in more)]),
            np.concatenate([d, *own], axis=-1),
        )
        survey = RunSurvey(self, self.simulator.runs(x, d, tolerance))
        while tolerance > FINE and 0 < abs(survey.nearness) < 4 * tolerance:
            survey = RunSurvey(self, self.simulator.runs(x, d, tolerance := tolerance / 100))
        return survey

    def followed(self, start: RunStart, *instants: float) -> "RunSurvey":
        """One run, finely, which is read at these instants too."""
        return RunSurvey(
            self,
            self.simulator.runs(start.x[:, None], start.disturbances[..., None], FINE),
            *instants,
        )

    def innermost(self, starts: Floats, x: Floats) -> Floats:
        """The start with the most room in `where`; or `x`, unless it has next to none."""
        rooms = self._room_in_region(starts := np.column_stack([x, starts]), is_boxed=False)
        return starts[:, rooms.argmax()] if rooms[0] < 1e-6 * rooms.max() else x

    @np.errstate(all="ignore")
    def slacks_at(self, inputs: Floats) -> Floats:
        """[requirements and the return, lanes], for the inputs of a `SlackNetwork`."""
        found = outputs_of(self._slacks, inputs.T).T
        return np.vstack([found[:-1], self._room_in_region(inputs[: len(self.part.box)], True)])

    @np.errstate(all="ignore")
    def _room_in_region(self, x: Floats, is_boxed: bool) -> Floats:
        """Within its box and its ball, this is a share of their radii."""
        inputs = np.vstack([x, np.zeros((self._slacks.inputs - len(x), x.shape[1]))])
        rooms = [outputs_of(self._slacks, inputs.T)[:, -1]]
        rooms += (-row_values(row, x, x) for row in self.region.constraints)
        if is_boxed:
            low, high = np.array(self.part.box, float).T[..., None]
            shares = np.minimum(x - low, high - x) * 2 / (high - low)
            rooms += list(np.where(high > low, shares, np.where(x == low, 1, -1)))
        if is_boxed and (ball := self.region.ball):
            offsets = (x[list(ball.inputs)].T - np.array(ball.centre, float)) / np.array(
                ball.radii, float
            )
            rooms.append(1 - np.linalg.norm(offsets, ball.norm, axis=1))
        return np.asarray(np.min(rooms, axis=0))


class RunSurvey:
    """Runs, read at many instants."""

    def __init__(self, sampler: Sampler, runs: Runs, *more: float) -> None:
        self.sampler, self.runs = sampler, runs
        each = 2 ** math.ceil(math.log2(max(_INSTANTS / max(runs.periods, 1), 2)))
        self.instants: Floats = np.union1d(
            [*runs.times, *more], np.arange(runs.periods * each) / each
        )

    @cached_property
    def states(self) -> Floats:
        return self.sampler.simulator.states_at(self.runs, self.instants)

    def start_of(self, run: int) -> RunStart:
        return RunStart(self.runs.states[0, :, run], self.runs.disturbances[..., run])

    def inputs_at(self, runs: Runs, instants: Floats, states: Floats) -> Floats:
        """Those of a `SlackNetwork`, [instants, inputs, runs]."""
        now, samples = instants.astype(np.int64), runs.at_samples
        later, d = np.minimum(now + 1, runs.periods), runs.disturbances[:, 0]
        within = states, runs.disturbances_at(instants)
        return np.concatenate([samples[now], d[now], *within, samples[later], d[later]], axis=1)

    @cached_property
    def slacks(self) -> Floats:
        """[instants, requirements and the return, runs]: infinite where one is not asked for, or
        not known. Of `eventually`, only a run's best sample counts."""
        instants, last = self.instants, self.runs.periods
        lanes = as_lanes(self.inputs_at(self.runs, instants, self.states))
        found, is_sample = (
            from_lanes(self.sampler.slacks_at(lanes), len(instants)),
            instants % 1 == 0,
        )
        is_due = np.zeros(found.shape, np.bool_)
        is_due[-1, -1] = self.sampler.part.steps is None
        for n, (_, when) in enumerate(self.sampler.requirements):
            if when is When.SOME:
                best = np.where(is_sample[:, None], found[:, n], -np.inf).argmax(axis=0)
                is_due[best, n, np.arange(len(best))] = True
            else:
                due = {When.NEXT: is_sample & (instants < last), When.LAST: instants == last}
                is_due[:, n] = due.get(when, instants >= 0)[:, None]
        return np.where(is_due & ~np.isnan(found), found, np.inf)

    def closest(self, condition: int | None = None, until: float = math.inf) -> Closest:
        """Of one condition, or of any."""
        own = slice(0, -1) if condition is None else slice(condition, condition + 1)
        slacks = self.slacks[self.instants <= until, own]
        at, n, run = map(int, np.unravel_index(slacks.argmin(), slacks.shape))
        return Closest(float(slacks[at, n, run]), own.start + n, float(self.instants[at]), run)

    @property
    def nearness(self) -> float:
        """The least slack after the start, beside the size of that condition's slacks."""
        slacks, sizes = (
            self.slacks[1:, :-1],
            np.where(np.isfinite(self.slacks), abs(self.slacks), 0),
        )
        scales = sizes.max(axis=(0, 2))[:-1] + np.nan_to_num(abs(self.runs.states)).max() / 16
        return float((slacks.min(axis=(0, 2), initial=np.inf) / (scales + 1e-300)).min())

    def failures(self) -> Iterator[Closest]:
        """Where to try to prove one, or else the least slack. A short run is quicker to enclose and
        easier to read, so it is the worst soon after the first that is not slight. That may be
        beside a singularity, so there is also one that is far less bad."""
        if not (worst := self.closest()).slack < 0:
            yield self.sharpened(worst)
            return
        least, start = self.slacks[:, :-1].min(axis=(1, 2)), self.slacks[0]
        size = abs(start[np.isfinite(start)]).max(initial=0) + abs(self.runs.states[0]).max() + 1e-3
        first, early = (
            self.instants[(least <= max(worst.slack / share, -size / part)).argmax()]
            for share, part in ((16, 1000), (4, 4))
        )
        soon = self.closest(until=math.floor(first) + 2)
        if self.is_whole and soon.slack > -8 * size:
            yield self.sharpened(soon)
        yield self.closest(until=early)

    @property
    def is_whole(self) -> bool:
        """Whether no run is lost."""
        return bool(np.isfinite(self.runs.states[-1]).all())

    def sharpened(self, found: Closest) -> Closest:
        """With the instant moved to the nearest minimum of that run's slack."""
        if self.sampler.requirements[found.condition].when is not When.ALWAYS:
            return found
        at = int(np.searchsorted(self.instants, found.instant))
        low, high = (
            self.instants[max(at - 1, 0)],
            self.instants[min(at + 1, len(self.instants) - 1)],
        )
        for _ in range(_ZOOMS):
            instants = np.linspace(low, high, _ZOOM + 1)
            slacks = self.slacks_of(found, instants)
            if slacks[best := int(slacks.argmin())] < found.slack - 1e-6 * abs(found.slack):
                found = found._replace(slack=float(slacks[best]), instant=float(instants[best]))
            low, high = instants[max(best - 1, 0)], instants[min(best + 1, _ZOOM)]
        return found

    def slacks_of(self, found: Closest, instants: Floats) -> Floats:
        """Of that run and condition."""
        run = self.runs.only(found.run)
        inputs = self.inputs_at(run, instants, self.sampler.simulator.states_at(run, instants))
        slacks = self.sampler.slacks_at(as_lanes(inputs))[found.condition]
        return np.asarray(np.nan_to_num(slacks, nan=np.inf))

    def loss(self, plant: Plant) -> str | None:
        """In words, the first run that blows up or leaves a domain, if any does."""
        if not (is_lost := ~np.isfinite(self.runs.states).all(axis=1)).any():
            return None
        knot, run = np.unravel_index(is_lost.argmax(), is_lost.shape)
        start = zip(plant.loop.state, self.runs.states[0, :, run], strict=True)
        time = self.runs.times[knot] * float(plant.period)
        return (
            f"the simulated run from {', '.join(f'{name} = {x:.9g}' for name, x in start)} blows "
            f"up, leaves the domain of a term or is too stiff for this period, near time {time:.4g}"
        )


def _fitted(disturbances: Floats, periods: int, parts: int) -> Floats:
    """The last period's values go on, if there are too few."""
    samples = np.minimum(np.arange(periods + 1), len(disturbances) - 1)
    return disturbances[samples].repeat(parts // disturbances.shape[1], axis=1)
