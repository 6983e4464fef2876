"""Projected gradient descent on the slack, from many starts at once, for networks of any form."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netproof.checker.claim import Claim
from netproof.model.certificate import no_steps
from netproof.model.maps import Floats, Integers
from netproof.search.candidates import confirm_near, scatter
from netproof.search.gradients import Slacks
from netproof.search.strategy import Deadline, Findings, Progress, Replay, Strategy, Task

_POLISH_STEPS = 6
_PATIENCE = 4  # steps without a gain worth having, after which the first round ends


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
    """Start n pursues the case that is at first the `ranks[n]`th nearest. An input's stride grows
    while its gradient keeps its sign and shrinks when it flips, which settles into valleys."""
    low, high = np.clip(slacks.claim.box.T[..., None], -3e38, 3e38).astype(np.float32)
    x, lanes = np.clip(starts.T.astype(np.float32), low, high), np.arange(len(starts))
    strides, drift = np.full(x.shape, stride, np.float32), np.zeros_like(x)
    best, history, cases = Descent(starts[0], np.inf, 0.0), list[float](), ranks
    while True:
        deadline.notice()
        by_case, run = slacks.by_case(x)
        nearest = by_case.min(axis=0)
        if nearest.min() < best.slack:
            best = Descent(x[:, nearest.argmin()].astype(np.float64), float(nearest.min()), 0.0)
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
        g = np.nan_to_num(slacks.gradient(run, cases)[0])
        strides *= np.where(g * drift < 0, np.float32(0.6), np.float32(1.15))
        np.minimum(strides, 0.5, out=strides)
        x, drift = np.clip(x - np.sign(g) * strides * (high - low), low, high), g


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
    def advance(self, task: Task[Round]) -> list[Progress]:
        (goal,), steps = task.goals, no_steps(self.claim.network.starts[-1])
        if not goal.cases:
            return [Progress(steps, [goal], work=1.0)]
        slacks, random = Slacks(self.claim, goal.cases), np.random.default_rng(goal.number)
        found, following = self.attack(goal, slacks, random, task.deadline)
        findings = confirm(self.claim, found, task.replay, task.deadline)
        return [Progress(steps, [following], 0, found.work, found.point, found.slack, findings)]

    def attack(
        self, goal: Round, slacks: Slacks, random: np.random.Generator, deadline: Deadline
    ) -> tuple[Descent, Round]:
        """This round's best point, and the next round."""
        raise NotImplementedError


class Attack(RoundsOfAttack):
    def attack(
        self, goal: Round, slacks: Slacks, random: np.random.Generator, deadline: Deadline
    ) -> tuple[Descent, Round]:
        claim = self.claim
        count = 4 if goal.number == 0 or slacks.work(16) > 0.1 else 16
        starts, ranks = scatter(claim.box, count, random), random.geometric(0.3, count) - 1
        if goal.point is None:
            starts[:3], ranks = np.clip(claim.box, -3e38, 3e38).mean(axis=1), np.array([0, 1, 2, 0])
        elif goal.number % 2:  # pockets tend to lie beside low ground
            starts += (goal.point - starts) * (1 - 2.0 ** random.uniform(-5, 0, (count, 1)))
        if goal.number and claim.network.inputs <= 32:  # few inputs can be sampled instead
            samples = scatter(claim.box, 8 * count, random)
            starts[::2] = samples[slacks.by_case(samples.T.astype(np.float32))[0].min(0).argsort()][
                : count // 2
            ]
        found = descend(slacks, starts, ranks, 40, deadline, is_hasty=goal.number % 4 < 3)
        best = found if found.slack < goal.slack else goal
        return found, Round(goal.cases, goal.number + 1, best.point, best.slack)
