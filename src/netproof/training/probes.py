"""The part of the loss that comes from a claim.

Over a whole region the bound of an untrained network is so loose that its gradient flattens the
network. So each case has probes that climb to where it is nearest to being met, and the bound is
taken on the region shrunk towards a probe. That box grows while its bound holds. The probes take
PGD's steps, and small boxes around an attack's points are the idea of SABR (Müller et al., 2023).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from netproof.model.maps import Integers, Numbers
from netproof.model.verdict import Counterexample
from netproof.training.cases import CaseArrays
from netproof.training.crown_ibp import CrownIbpBound
from netproof.training.stack import Stack, StackRun

_PROBES, _BATCH = 256, 512
_LEAST_STRIDE = 2.0**-9  # of a probe, as a share of its box
_RESTART = 0.02  # the chance at each step, for a probe that has found nothing
_GROWTH = 0.005  # of a box at each step, as a share of its region
_FIRST_REACH = 0.004
_WEIGHTS = 1e-3, 1e3  # the range of a weight that adapts
_RISE, _FALL = 1.02, 0.99


class ProbeBound(NamedTuple):
    least: Numbers  # of the slack, around each probe
    room: Numbers | float  # what that should be
    backpropagate: Callable[[Numbers], None]  # takes a loss's gradient at `least`


class Probes:
    """Asks each case to be avoided by `room`.

    Probes that are *sparing* disturb the rest of the loss as little as they can: their weight is
    just enough for them to avoid their cases, and their boxes stay small until a proof needs more.
    """

    _most_for_a_case = 64

    def __init__(
        self, cases: CaseArrays, room: float, random: np.random.Generator, is_sparing: bool = False
    ) -> None:
        self._is_sparing, self._first_room, self._room = is_sparing, room, room
        self._reach, self._weight = (_FIRST_REACH, 0.1) if is_sparing else (1.0, 1.0)
        self._cases, self._random = cases, random
        count = len(cases.regions)
        self._owners = np.repeat(
            np.arange(count), np.clip(_PROBES // count, 1, self._most_for_a_case)
        )
        centres = (cases.lower + cases.upper)[self._owners] / 2
        self._points, self._is_inside = cases.brought_inside(self._owners, centres)
        self._shares = np.zeros(len(self._owners), centres.dtype)
        self._shortfalls = np.full(len(self._owners), np.inf)
        self._drawn = len(self._owners)  # later probes are counterexamples, and stay where they are

    def add(self, found: Counterexample) -> None:
        """Keep to a point that the verifier found, in the region's cases that apply there."""
        owners = np.flatnonzero(self._cases.regions == found.region)
        point = self._cases.scale.scaled(self._point_of(found))
        points = np.tile(point.astype(self._points.dtype), (len(owners), 1))
        points, is_inside = self._cases.brought_inside(owners, points)
        self._owners = np.append(self._owners, owners)
        self._points = np.vstack([self._points, points])
        self._is_inside = np.append(self._is_inside, is_inside)
        self._shares = np.append(self._shares, np.zeros(len(owners), points.dtype))
        self._shortfalls = np.append(self._shortfalls, np.full(len(owners), np.inf))

    def slacks(self, stack: Stack) -> Numbers:
        """By how much each probe avoids its case."""
        inside = np.flatnonzero(self._is_inside)
        parts = np.array_split(inside, len(inside) // _BATCH + 1)
        return np.concatenate([self._slacks(stack, part, self._points[part]) for part in parts])

    def ask_for_more(self, needs_bound: bool = False) -> None:
        """After a round that gave no proof; `needs_bound` if it gave no counterexample either."""
        if self._is_sparing:
            self._room = min(self._room * (2 if needs_bound else 1.4), 50 * self._first_room)
            self._reach = min(self._reach * (16 if needs_bound else 4), 1.0)

    def ask_for_less_rounding(self) -> bool:
        """After a proof over the reals alone. False if more training cannot help."""
        self.ask_for_more(needs_bound=True)
        return True

    def finds_fault(self, stack: Stack) -> bool:
        """Whether a probe meets its case."""
        return bool((self.slacks(stack) <= 0).any())

    def is_hopeless(self, stack: Stack) -> bool:
        """Whether probes still meet their cases by more than the room."""
        return bool((self.slacks(stack) < -self._room).any())

    def step(self, stack: Stack, done: float) -> float:
        """Add to the stack's gradient, and return the mean squared shortfall."""
        chosen = self._chosen()
        self._climb(stack, chosen[chosen < self._drawn])
        chosen = chosen[self._is_inside[chosen]]
        least, room, backpropagate = self._bound(stack, chosen)
        self._shortfalls[chosen] = shortfalls = np.maximum(room - least, 0)
        weight = self._weight if self._is_sparing else min(2 * done, 1.0)
        emphasis = np.minimum(shortfalls / room, 1) * (weight / max(len(chosen), 1))
        is_short = (least < room / 2).any()
        self._weight = float(np.clip(self._weight * (_RISE if is_short else _FALL), *_WEIGHTS))
        backpropagate(-emphasis)
        return float(shortfalls @ shortfalls) / max(len(chosen), 1)

    def _point_of(self, found: Counterexample) -> Numbers:
        return np.array(found.input, np.float64)

    def _bound(self, stack: Stack, chosen: Integers) -> ProbeBound:
        """It also grows or shrinks each probe's box."""
        owners, points, shares = self._owners[chosen], self._points[chosen], self._shares[chosen]
        least, bounds = np.zeros_like(shares), []
        for places, shapes in self._cases.shrunk(owners, points, shares):
            bound = CrownIbpBound(stack, shapes, self._cases.rows(owners[places]))
            least[places] = bound.least.max(axis=1)
            bounds.append((places, bound))
        growth = np.where(least > 0, _GROWTH, -_GROWTH)
        self._shares[chosen] = np.clip(shares + growth, 0, self._reach)

        def backpropagate(at_least: Numbers) -> None:
            for places, bound in bounds:
                bound.backpropagate(at_least[places, None] * _first_largest(bound.least))

        return ProbeBound(least, self._room, backpropagate)

    def _chosen(self) -> Integers:
        """A batch in which up to half are those that fell shortest when last seen."""
        count = len(self._owners)
        if count <= _BATCH:
            return np.arange(count)
        worst = np.argpartition(-self._shortfalls, _BATCH // 2)[: _BATCH // 2]
        return np.union1d(worst, self._random.integers(count, size=_BATCH // 2))

    def _climb(self, stack: Stack, chosen: Integers) -> None:
        """A stride of random length against the slack's gradient, kept if it loses slack. Now
        and then a probe that has found nothing starts again."""
        owners, points = self._owners[chosen], self._points[chosen]
        lower, upper = self._cases.lower[owners], self._cases.upper[owners]
        slacks, slopes, has_nothing = self._descent(stack, chosen)
        strides = _LEAST_STRIDE ** self._random.random((len(chosen), 1))
        steps, regions = -strides * np.sign(slopes) * (upper - lower), self._cases.regions[owners]
        tried = points + self._cases.sets.adjusted(
            regions, points, steps, slopes, strides, self._random
        )
        is_idle = has_nothing & (self._random.random(len(chosen)) < _RESTART)
        is_idle |= ~self._is_inside[chosen]
        tried[is_idle] = self._random.uniform(lower[is_idle], upper[is_idle])
        tried, is_inside = self._cases.brought_inside(owners, tried.astype(points.dtype))
        moves = is_inside & (is_idle | (self._slacks(stack, chosen, tried) < slacks))
        self._points[chosen[moves]], self._is_inside[chosen[moves]] = tried[moves], True

    def _descent(self, stack: Stack, chosen: Integers) -> tuple[Numbers, Numbers, Numbers]:
        """Each probe's slack, the slopes to step against, and whether it has found nothing."""
        points = self._points[chosen]
        rows, run = self._cases.rows(self._owners[chosen]), StackRun(stack, points)
        values = rows.at(points[:, None], run.outputs[:, None])
        best = np.arange(len(chosen)), values.argmax(axis=1)
        slopes = run.at_inputs(rows.outputs[best])
        if rows.inputs is not None:
            slopes += rows.inputs[best]
        return values[best], slopes, values[best] > self._room / 2

    def _slacks(self, stack: Stack, chosen: Integers, points: Numbers) -> Numbers:
        rows = self._cases.rows(self._owners[chosen])
        return np.asarray(
            rows.at(points[:, None], StackRun(stack, points).outputs[:, None]).max(axis=1)
        )


def _first_largest(values: Numbers) -> Numbers:
    return np.asarray(np.arange(values.shape[1]) == values.argmax(axis=1)[:, None])
