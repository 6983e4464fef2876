"""Runs of a loop in continuous time, by the classical Runge-Kutta method with adaptive steps.

They prove nothing. Time is counted in periods, and the last axis of every array is the run.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from netproof.claims.continuous.problem import ContinuousProblem
from netproof.model.binary32 import run_reference
from netproof.model.clock import notice_time
from netproof.model.forward import run_outputs
from netproof.model.maps import Floats, Integers
from netproof.model.verdict import Arithmetic
from netproof.search.continuous.instants import control_network, field_network

ROUGH, CLOSE, FINE = 1e-3, 1e-5, 1e-8  # the error of a step, beside the size of a state
# A run that needs a shorter step has blown up. Once one has, less care is taken of the others.
_SHORTEST, _SHORTEST_AFTER_LOSS = 2.0**-20, 2.0**-8
_MOST_STEPS = 20_000  # in one period
_LANES = 4096


@dataclass(frozen=True)
class Runs:
    """A run that blows up or leaves a domain is NaN from then on."""

    times: Floats  # [knots], with every sample among them
    states: Floats  # [knots, states, runs]
    controls: Floats  # [samples, held terms and then outputs, runs]
    disturbances: Floats  # [samples, equal parts of a period, disturbances, runs]

    @property
    def periods(self) -> int:
        return len(self.controls) - 1

    @property
    def at_samples(self) -> Floats:
        return self.states[np.searchsorted(self.times, np.arange(self.periods + 1))]

    def only(self, run: int) -> "Runs":
        arrays = self.states, self.controls, self.disturbances
        return Runs(self.times, *(each[..., run : run + 1] for each in arrays))

    def disturbances_at(self, instants: Floats) -> Floats:
        parts = self.disturbances.shape[1]
        place: Integers = np.floor(instants * parts).astype(np.int64)
        return np.asarray(self.disturbances[place // parts, place % parts])


class Simulator:
    def __init__(self, problem: ContinuousProblem, arithmetics: Collection[Arithmetic]) -> None:
        """Unless the reals are among the arithmetics, the models run in binary32."""
        self._field, self.control = field_network(problem.plant.field), control_network(problem)
        self._period, self.arithmetics = float(problem.plant.period), arithmetics
        self.held = len(problem.plant.field.held)

    @np.errstate(all="ignore")
    def controls(self, x: Floats, d: Floats) -> Floats:
        points = np.vstack([x, d]).T
        if [*self.arithmetics] == [Arithmetic.FLOAT32]:
            return run_reference(self.control, points.astype(np.float32)).astype(np.float64).T
        return run_outputs(self.control, points).T

    def runs(self, starts: Floats, disturbances: Floats, tolerance: float = ROUGH) -> Runs:
        """For one period less than there are of `disturbances`."""
        times, states, controls, step = [0.0], [starts], [], 1.0
        sizes = np.zeros((len(starts), 1))
        for period, parts in enumerate(disturbances):
            controls.append(self.controls(states[-1], parts[0]))
            if period < len(disturbances) - 1:
                own, found, step = self.through(
                    states[-1], controls[-1], parts, step, sizes, tolerance
                )
                times += (period + time for time in own)
                states += found
        return Runs(np.array(times), np.array(states), np.array(controls), disturbances)

    @np.errstate(all="ignore")
    def through(
        self,
        x: Floats,
        controls: Floats,
        parts: Floats,
        step: float,
        sizes: Floats,
        tolerance: float,
    ) -> tuple[list[float], list[Floats], float]:
        """One period, from a first guess at the step: the knots, the states there, and a guess for
        the next. All runs share their steps. It keeps up the `sizes` that each state has had."""
        times, states, time = list[float](), list[Floats](), 0.0
        while time < 1:
            notice_time()
            step = min(step, 1 / len(parts))
            given = np.vstack([parts[int(time * len(parts))], controls[: self.held]])
            moved, stages = self._stepped(x, given, step)
            size = np.where(np.isfinite(moved), np.fmax(abs(x), abs(moved)), 0).max(axis=1)
            size = np.fmax(sizes, size[:, None])
            room = tolerance * (size + 1e-3 * size.max()) + 1e-300
            errors = np.nan_to_num(
                (self._error(x, moved, given, step, stages) / room).max(0), nan=np.inf
            )
            worst = errors[np.isfinite(x + stages[0]).all(axis=0)].max(initial=0)
            shortest = _SHORTEST if np.isfinite(x).all() else _SHORTEST_AFTER_LOSS
            if worst > 1 and step > shortest and len(times) < _MOST_STEPS:
                step /= 2
                continue
            x, time = np.where(errors <= 1, moved, np.nan), time + step
            sizes[:] = size
            times.append(time)
            states.append(x)
            step *= 2 if (worst < 1 / 32 or step < shortest) and time % (2 * step) == 0 else 1
        return times, states, step

    @np.errstate(all="ignore")
    def states_at(self, runs: Runs, instants: Floats) -> Floats:
        """[instants, states, runs], each by one step from the knot before it."""
        found, count = [], runs.states.shape[-1]
        for own in np.array_split(instants, math.ceil(len(instants) * count / _LANES) or 1):
            notice_time()
            knots = np.searchsorted(runs.times, own, "right") - 1
            if (steps := np.repeat(own - runs.times[knots], count)).any():
                held = runs.controls[own.astype(np.int64), : self.held]
                x, given = as_lanes(runs.states[knots]), as_lanes(runs.disturbances_at(own), held)
                moved = self._stepped(x, given, steps)[0]
                found.append(from_lanes(np.where(steps > 0, moved, x), len(own)))
            else:
                found.append(runs.states[knots])
        return np.concatenate(found)

    def _rate(self, x: Floats, given: Floats) -> Floats:
        return self._period * run_outputs(self._field, np.vstack([x, given]).T).T

    def _stepped(
        self, x: Floats, given: Floats, step: Floats | float
    ) -> tuple[Floats, list[Floats]]:
        """With the stages."""
        k = [self._rate(x, given)]
        for share in 0.5, 0.5, 1:
            k.append(self._rate(x + share * step * k[-1], given))
        return x + step / 6 * (k[0] + 2 * (k[1] + k[2]) + k[3]), k

    def _error(
        self, x: Floats, moved: Floats, given: Floats, step: float, k: list[Floats]
    ) -> Floats:
        """Of two embedded methods of order 3: Zonneveld's, and that with the rate at the end. Each
        is blind on some plant."""
        more = x + step / 32 * (5 * k[0] + 7 * k[1] + 13 * k[2] - k[3])
        inner, last = np.hsplit(self._rate(np.hstack([more, moved]), np.tile(given, 2)), 2)
        first = 2 / 3 * k[0] - 2 * (k[1] + k[2] + k[3]) + 16 / 3 * inner
        return np.asarray(step * np.maximum(abs(first), abs(last - k[3]) / 6))


def as_lanes(*arrays: Floats) -> Floats:
    """From arrays [instants, values, runs] to one [all their values, instants·runs]."""
    joined = np.concatenate(arrays, axis=1)
    return joined.swapaxes(0, 1).reshape(joined.shape[1], joined.shape[0] * joined.shape[2])


def from_lanes(lanes: Floats, instants: int) -> Floats:
    return lanes.reshape(len(lanes), instants, lanes.shape[1] // instants).swapaxes(0, 1)
