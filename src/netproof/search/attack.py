"""Projected gradient descent (PGD) on the slack, for networks of any form.

It is the sign-gradient attack of Madry et al. (2018), from many starts at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from netproof.checker.claim import Claim
from netproof.model.certificate import no_steps
from netproof.model.maps import Floats, Integers, Numbers
from netproof.model.specification import Case, Row
from netproof.search.candidates import confirm_near, replay_work, scatter
from netproof.search.gradients import Slacks
from netproof.search.into_sets import descend_in_sets, into_sets
from netproof.search.options import Deadline
from netproof.search.strategy import Findings, GoalProgress, Replay, SearchTask, Strategy

_POLISH_STEPS = 6
_PATIENCE = 4  # steps without a gain worth having, after which the first round ends
_HUGE = 1e300
_REPLAYS = 4  # that a false alarm takes


@dataclass(eq=False)
class Pgd:
    """Points x [inputs, lanes] on their way down the slack, each inside its box.

    A step is `x = clip(x - sign(gradient)·strides·span, low, high)`. As in Rprop (Riedmiller and
    Braun, 1993), an input's stride grows while its gradient keeps its sign and shrinks when it
    flips, which settles into valleys.
    """

    slacks: Slacks
    x: Numbers
    low: Numbers  # [inputs, lanes or 1]
    high: Numbers
    span: Numbers  # how far a stride of 1 goes; it sets the precision of the strides
    first_stride: float
    longest_stride: float
    factors: Sequence[Any]  # by which a stride shrinks, and by which it grows

    def __post_init__(self) -> None:
        self._strides = np.full(self.x.shape, self.first_stride, self.span.dtype)
        self._gradient: Numbers = np.zeros_like(self._strides)
        # Small steps add up in this, before it is moved onto any whole numbers.
        self._free, self.x = self.x, into_sets(self.slacks.claim, self.x)
        claim = self.slacks.claim
        if claim.region.ball:
            self._free = self._free.copy()
            self._free[claim.sets.axes] = self.x[claim.sets.axes]

    def evaluate(self) -> Floats:
        """The slacks [cases, lanes] at x."""
        by_case, self._run = self.slacks.by_case(self.x)
        return by_case

    def step(self, cases: Integers) -> None:
        """After `evaluate`, move lane n down the slack of `cases[n]`."""
        g = np.nan_to_num(self.slacks.gradient(self._run, cases)[0])
        self._strides *= np.where(g * self._gradient < 0, *self.factors)
        np.minimum(self._strides, self.longest_stride, out=self._strides)
        moved = np.clip(self._free - np.sign(g) * self._strides * self.span, self.low, self.high)
        if (claim := self.slacks.claim).region.has_sets:
            descend_in_sets(claim, self._free, moved, g, self._strides.mean(axis=0))
        self._free, self.x, self._gradient = moved, into_sets(claim, moved), g


class Descent(NamedTuple):
    point: Floats
    slack: float
    work: float


@np.errstate(all="ignore")
def descend(
    slacks: Slacks,
    starts: Floats,
    ranks: Integers,
    steps: int,
    deadline: Deadline,
    is_hasty: bool = False,
    floor: float = 0.0,
    stride: float = 0.25,
) -> Descent:
    """PGD in binary32 from starts [n, inputs]. Start n pursues the case that is at first the
    `ranks[n]`th nearest. It ends early once well below `floor`, or if hasty and gaining little."""
    low, high = np.clip(slacks.claim.box.T[..., None], -3e38, 3e38).astype(np.float32)
    x, lanes = np.clip(starts.T.astype(np.float32), low, high), np.arange(len(starts))
    pgd = Pgd(slacks, x, low, high, high - low, stride, 0.5, (np.float32(0.6), np.float32(1.15)))
    best, history, cases = Descent(starts[0], np.inf, 0.0), list[float](), ranks
    while True:
        deadline.notice()
        by_case = pgd.evaluate()
        nearest = by_case.min(axis=0)
        if nearest.min() < best.slack:
            best = Descent(pgd.x[:, nearest.argmin()].astype(np.float64), float(nearest.min()), 0.0)
        if not history:
            cases = by_case.argsort(axis=0, kind="stable")[ranks % len(by_case), lanes]
        history.append(best.slack)
        is_deep = (
            sum(slack < 0 for slack in history) > _POLISH_STEPS or best.slack < -history[0] / 64
        )
        gain = history[-min(_PATIENCE + 1, len(history))] - best.slack
        is_hopeless = is_hasty and len(history) > _PATIENCE and gain < best.slack / 8
        if len(history) > steps or (best.slack < floor and is_deep) or is_hopeless:
            return best._replace(work=len(history) * slacks.work(len(starts)))
        pgd.step(cases)


def confirm(claim: Claim, found: Descent, replay: Replay, deadline: Deadline) -> Findings:
    return confirm_near(claim, found.point, replay, deadline) if found.slack <= 0 else {}


class Round(NamedTuple):
    cases: Sequence[int]
    number: int = 0
    point: Floats | None = None  # the best so far
    slack: float = np.inf
    share: float = 1.0
    bound: float = -np.inf


class RoundsOfAttack(Strategy[Round]):
    """It proves nothing, so its one goal never ends."""

    proves = False

    def first_goal(self, cases: Sequence[int]) -> Round:
        return Round(cases)

    @np.errstate(all="ignore")
    def advance(self, task: SearchTask[Round]) -> list[GoalProgress]:
        (goal,), steps = task.goals, no_steps(self.claim.network.starts[-1])
        if not goal.cases:
            return [GoalProgress(steps, [goal], work=1.0)]
        slacks, random = Slacks(self.claim, goal.cases), np.random.default_rng(goal.number)
        found, following = self.attack(goal, slacks, random, task.deadline)
        findings = confirm(self.claim, found, task.replay, task.deadline)
        work = found.work + _REPLAYS * replay_work(self.claim) * (found.slack <= 0)
        return [GoalProgress(steps, [following], 0, work, found.point, found.slack, findings)]

    def attack(
        self, goal: Round, slacks: Slacks, random: np.random.Generator, deadline: Deadline
    ) -> tuple[Descent, Round]:
        """This round's best point, and the next round."""
        raise NotImplementedError


class Attack(RoundsOfAttack):
    """PGD with restarts: a few new starts in each round."""

    def attack(
        self, goal: Round, slacks: Slacks, random: np.random.Generator, deadline: Deadline
    ) -> tuple[Descent, Round]:
        claim = self.claim
        count = 4 if goal.number == 0 or slacks.work(16) > 0.1 else 16
        starts, ranks = scatter(claim.box, count, random), random.geometric(0.3, count) - 1
        if goal.point is None:
            starts[:3], ranks = np.clip(claim.box, -3e38, 3e38).mean(axis=1), np.array([0, 1, 2, 0])
        elif goal.number % 2:  # counterexamples tend to lie near points of low slack
            starts += (goal.point - starts) * (1 - 2.0 ** random.uniform(-5, 0, (count, 1)))
        if goal.number and claim.network.inputs <= 32:  # few inputs can be sampled instead
            samples = scatter(claim.box, 8 * count, random)
            samples = into_sets(claim, samples.T).T
            nearest = slacks.by_case(samples.T.astype(np.float32))[0].min(axis=0)
            starts[::2] = samples[nearest.argsort()[: count // 2]]
        found = descend(slacks, starts, ranks, 40, deadline, is_hasty=goal.number % 4 < 3)
        best = found if found.slack < goal.slack else goal
        return found, Round(goal.cases, goal.number + 1, best.point, best.slack)


class RowAttack:
    """The least values that many rows are seen to take on one region, at the points of its box
    that meet its constraints and the premises."""

    def __init__(self, claim: Claim, premises: Case, rows: Sequence[Row]) -> None:
        cases = claim.region.constraints + premises, *((row,) for row in rows)
        region = replace(claim.region, cases=cases, constraints=())
        self._slacks = Slacks(replace(claim, region=region))
        self.box = np.clip(claim.box, -_HUGE, _HUGE)

    def work(self, points: int) -> float:
        return self._slacks.work(points)

    @np.errstate(all="ignore")
    def values(self, points: Floats, outputs: Floats | None = None) -> Floats:
        """[rows, points], infinite at a point that is left out. By default the network runs in
        binary64."""
        x = points.T
        found = (self._slacks.by_case(x) if outputs is None else self._slacks.at(x, outputs.T))[0]
        return np.where((found[0] <= 0) & (np.abs(found[1:]) < _HUGE), found[1:], np.inf)

    @np.errstate(all="ignore")
    def descend(self, starts: Floats, rows: Integers, steps: int, deadline: Deadline) -> Floats:
        """PGD in binary64: the lowest point that each of the starts [n, inputs] reaches on its own
        row. One that has left the region heads back."""
        (low, high), lanes = self.box.T[..., None], np.arange(len(starts))
        best, least = starts.copy(), np.full(len(starts), np.inf)
        pgd = Pgd(self._slacks, starts.T, low, high, high - low, 0.25, 0.5, (0.5, 1.15))
        for _ in range(steps):
            x, found = pgd.x, pgd.evaluate()
            own = found[rows + 1, lanes]
            is_lower = (found[0] <= 0) & (own < least)
            best[is_lower], least[is_lower] = x.T[is_lower], own[is_lower]
            if not deadline.left:
                break
            pgd.step(np.where(found[0] > 0, 0, rows + 1))
            if (pgd.x == x).all():
                break
        return best
