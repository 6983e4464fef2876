"""The boxes of a discretisation, for one region.

A proof has to keep its own bounds within them, so roomy boxes save it splits. But a roomy box has
a wide remainder. So each starts a little wider than the runs, and grows while that is cheap.
"""

from copy import copy
from fractions import Fraction
from itertools import islice
from typing import NamedTuple

import numpy as np

from netproof.claims.continuous.compiler import substeps_until
from netproof.claims.continuous.enclosure import Substeps, is_inside, swept
from netproof.claims.continuous.problem import ContinuousProblem
from netproof.claims.continuous.series import TaylorSeries
from netproof.model.maps import Floats, Integers, Numbers
from netproof.search.continuous.sensitivity import Demand, scales_of

_SIGNS = np.array([-1.0, 1.0])
_ALWAYS = 0.125  # of a value's widest spread: room that it has at every step
_EULERS_BEND = 0.125
_TRIED_STEPS, _NEXT_TO_NOTHING = 6, 0.125
_GROWTHS = [2.0**n for n in range(-2, 5)]
_GROWTH_ERROR = 0.5  # what growth may add to the weighted errors


class Fineness(NamedTuple):
    room: float = 0.75  # beyond the sampled runs, as a multiple of their spread
    accuracy: float = 16.0  # by which the weights are multiplied
    least: int = 1  # sub-steps in a period
    slop: float = 0.125  # the least share of it that the boxes make room for


class StepBoxes(NamedTuple):
    held: Floats
    starts: Floats
    tubes: Floats
    remainders: Floats
    excess: Floats  # [periods]: the weighted errors; infinite where there is no enclosure
    bend: float  # how wide the higher terms of a step are, beside its first
    doubts: int  # how many slopes at kinks are not known


class _Steps(NamedTuple):
    """Each is by sub-step. The values are the boxed states and then the boxed held terms."""

    periods: Integers
    lengths: Numbers  # of rationals
    shares: Floats  # of a period
    disturbances: Floats
    hulls: Floats  # [values, 2], of the sampled runs
    strides: Floats  # [values]: how far those have moved since the step before


class RegionBoxes:
    def __init__(
        self, problem: ContinuousProblem, series: TaylorSeries, demand: Demand, fineness: Fineness
    ) -> None:
        self._problem, self._series, self._demand, self._fineness = (
            problem,
            series,
            demand,
            fineness,
        )
        survey, (states, held) = demand.survey, series.boxed
        self._boxed = [*states, *(series.field.states + n for n in held)]
        self._held = own = survey.runs.controls
        widest = [
            np.nan_to_num(np.ptp(each, axis=2)).max(axis=0) / 2 for each in (survey.states, own)
        ]
        motion = np.nan_to_num(np.abs(np.diff(survey.runs.at_samples, axis=0))).max(
            (0, 2), initial=0
        )
        least = (
            _ALWAYS * motion / 16 + scales_of(survey),
            1e-3 * np.abs(own).max(axis=(0, 2)) + 1e-9,
        )
        self._spare = _ALWAYS * np.concatenate(widest) + np.concatenate(least)

    def boxes(self, counts: Integers) -> StepBoxes:
        return self._fitted(self._steps(counts), self._fineness.slop)[0]

    def grown(self, counts: Integers) -> StepBoxes:
        """All rooms grow together, by bisection, and then those that cost next to nothing."""
        best, rooms, weights = self._fitted(steps := self._steps(counts), self._fineness.slop)
        if not rooms.size:
            return best
        most, growths = (
            max(best.excess.mean(), 1 - _GROWTH_ERROR) + _GROWTH_ERROR,
            [g for g in _GROWTHS if g > self._fineness.slop],
        )
        most_doubts = 1.125 * best.doubts
        while growths:
            found = self._fitted(steps, growths[half := len(growths) // 2])
            if found[0].excess.mean() <= most and found[0].doubts <= most_doubts:
                (best, rooms, weights), growths = found, growths[half + 1 :]
            else:
                growths = growths[:half]
        factors = self._free_growth(steps, rooms, weights)
        for share in (1, 0.5) * bool((factors > 1).any()):
            wider = self._boxes(steps, rooms * factors**share, weights)
            if wider.excess.mean() <= most + 2 * _NEXT_TO_NOTHING and wider.doubts <= most_doubts:
                return wider
        return best

    def _free_growth(self, steps: _Steps, rooms: Floats, weights: Floats) -> Floats:
        """The most by which each room can grow alone, judged on a few steps."""
        count, factors = rooms.shape[1], 4.0 ** np.arange(1, 7)[:, None]
        trials = np.vstack([np.ones(count), *(1 + (factors[..., None] - 1) * np.eye(count))])
        each = np.tile(np.linspace(0, len(rooms) - 1, _TRIED_STEPS).astype(np.int64), len(trials))
        tried = (
            _Steps._make(part[each] for part in steps),
            rooms[each] * trials.repeat(_TRIED_STEPS, 0),
        )
        errors = self._enclosed(*tried, weights)[-1].reshape(len(trials), -1).mean(axis=1)
        added = (errors[1:] - errors[0]) * len(rooms) / (steps.periods[-1] + 1)
        is_free = added.reshape(-1, count) <= _NEXT_TO_NOTHING / count
        return np.asarray(np.where(is_free, factors, 1).max(axis=0))

    def _steps(self, counts: Integers) -> _Steps:
        survey, breach, (states, held) = (
            self._demand.survey,
            self._problem.breach,
            self._series.boxed,
        )
        own = counts[: survey.runs.periods].tolist()
        each = ((k, part / count) for k, count in enumerate(own) for part in range(count))
        places = list(islice(each, substeps_until(breach.instant, own) if breach else None))
        periods = np.array([k for k, _ in places], np.int64)
        instants = periods + np.array([share for _, share in places])
        signals = np.tile(survey.sampler.disturbance_box, (len(places), 1, 1))
        signals = _inflated(survey.runs.disturbances_at(instants) if breach else signals, 0)
        runs = survey.sampler.simulator.states_at(survey.runs, instants)
        hulls = _inflated(np.hstack([runs[:, states], self._held[periods][:, held]]), 0)
        strides = np.abs(np.diff(hulls, axis=0, prepend=hulls[:1])).max(axis=2)
        strides[:, len(states) :] = 0  # a held term has one box for its whole period
        lengths = self._problem.plant.period / np.array(list(map(Fraction, own)), object)[periods]
        return _Steps(periods, lengths, 1 / counts[periods], signals, hulls, strides)

    def _fitted(self, steps: _Steps, growth: float) -> tuple[StepBoxes, Floats, Floats]:
        """With the rooms and the weights. A `growth` of 1 makes room for the slop of a proof with
        no split. The remainders must not push a run out of its boxes either, so if they would,
        the boxes are made wider once."""
        (_, linear, weights), boxed = self._demand, self._boxed
        room = self._fineness.room * (1 + 2 * growth)
        spares, weights = (
            room * self._spare + growth * linear.slop,
            self._fineness.accuracy * weights,
        )
        for _ in range(2):
            pushes = (linear.to_errors / spares[..., None])[:, boxed].max(axis=(0, 1), initial=0)
            pushes *= self._fineness.accuracy / Fineness().accuracy
            rooms = (spares + 1.25 * linear.reach)[:, boxed][steps.periods]
            rooms += room * (np.ptp(steps.hulls, axis=2) / 2 + _ALWAYS * steps.strides)
            found = self._boxes(steps, rooms, np.maximum(weights, pushes))
            radii = np.ptp(found.remainders, axis=2).sum(axis=0) / 2 / max(len(found.held), 1)
            inexact = self._series.inexact
            if not radii @ weights[inexact] < min(1, radii @ pushes[inexact] / 2):
                break
            spares = spares + 8 * linear.to_errors[..., inexact] @ radii
        return found, rooms, np.maximum(weights, pushes)

    def _boxes(self, steps: _Steps, rooms: Floats, weights: Floats) -> StepBoxes:
        held, starts, tubes, remainders, bends, doubts, errors = self._enclosed(
            steps, rooms, weights
        )
        firsts = np.unique(steps.periods, return_index=True)[1]
        excess, bend = (
            np.bincount(steps.periods, errors).astype(np.float64),
            bends.sum() / max(bends.size, 1),
        )
        return StepBoxes(held[firsts], starts, tubes, remainders, excess, bend, int(doubts.sum()))

    @np.errstate(all="ignore")
    def _enclosed(self, own: _Steps, rooms: Floats, weights: Floats) -> tuple[Floats, ...]:
        """The held boxes, starts, tubes and remainders, each a little wider than the checker needs,
        then the bends, the doubts and the weighted errors."""
        series = self._series
        starts, held = np.hsplit(own.hulls + _SIGNS * rooms[..., None], [len(series.boxed[0])])
        steps = Substeps(series, own.lengths.tolist(), held, own.disturbances)
        polynomial = steps.bounds(starts, steps.any_signals).terms[:, :-1]
        reach = swept(starts, polynomial)
        for _ in range(2):
            tubes = _inflated(reach, 1 / 32)
            bounds = steps.bounds(tubes, signals := steps.signals_in(tubes))
            reach = swept(starts, polynomial, 1.001 * bounds.terms[:, -1:])
            stays = is_inside(reach, tubes)
            if stays.all():
                break
            reach = np.where(
                stays[:, None, None], _inflated(tubes, -1 / 33), _inflated(reach, 1 / 8)
            )
        remainders = _inflated(bounds.remainders, 2.0**-20)
        errors = np.ptp(remainders, axis=2) @ weights[series.inexact] / 2
        if series.kinks or (series.signals and not self._problem.breach):
            errors += self._lost_to_signals(steps, starts, signals) @ weights[series.boxed[0]] / 4
        errors = np.where(stays & bounds.is_defined, np.nan_to_num(errors, nan=np.inf), np.inf)
        widths = np.ptp(polynomial, axis=-1)
        bends = np.fmin(widths[:, 1:].sum(axis=1) / widths[:, 0], 4)
        doubts = np.ptp(signals[:, series.kinks], axis=2).sum(axis=1)
        # A slope in doubt lets the graph take Euler's step, which is unstable unless it is short.
        sizes = np.abs(polynomial).max(axis=-1)
        stiffness = np.nan_to_num(sizes[:, 1:2].sum(axis=1) / sizes[:, 0], posinf=0).clip(max=4)
        errors += (doubts > 0) * (stiffness.max(axis=1, initial=0) / _EULERS_BEND) ** 2 * own.shares
        return held, starts, tubes, remainders, bends, doubts, errors

    def _lost_to_signals(self, steps: Substeps, starts: Floats, signals: Floats) -> Floats:
        """About how much wider than the truth their independent averages make a step. It falls
        slowly with the step's length, so it is allowed more of the slack."""
        is_kink = np.isin(np.arange(signals.shape[1]), self._series.kinks)[:, None]
        (thin := copy(steps)).held, middles = _middles(steps.held), _middles(starts)
        second = thin.bounds(middles, np.where(is_kink, signals, _middles(signals))).terms[:, 1]
        later = thin.bounds(middles, signals).terms[:, 2:]
        return np.asarray((np.ptp(second, axis=-1) + np.ptp(later, axis=-1).sum(axis=1)) / 2)


def _middles(boxes: Floats) -> Floats:
    return np.asarray(boxes.mean(axis=2, keepdims=True).repeat(2, 2))


def _inflated(points: Floats, share: float) -> Floats:
    """The hull over the last axis, with that share of its radius more on each side."""
    low, high = points.min(axis=-1), points.max(axis=-1)
    room = share * (high - low) / 2 + 2.0**-36 * np.maximum(-low, high) + 2.0**-300
    return np.stack([low - room, high + room], axis=-1)
