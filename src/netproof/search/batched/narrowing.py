"""What the batched strategies share: IBP, then CROWN, then α-CROWN, each dearer than the last."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from netproof.checker.cell import narrow_input
from netproof.checker.claim import Claim
from netproof.model import certificate as c
from netproof.model.maps import Floats, Numbers
from netproof.search.attack import confirm, descend
from netproof.search.batched.intermediate_bounds import (
    CASE_RATES,
    IntermediateBounds,
    Narrower,
    OpenCase,
    Overflow,
    ibp_bounds,
)
from netproof.search.batched.pool_cuts import refute_by_cuts
from netproof.search.engine.bounder import NO_STEPS
from netproof.search.gradients import Slacks
from netproof.search.strategy import Goal, GoalProgress, SearchTask, Strategy

_MIXING_RATES = np.geomspace(0.4, 0.02, 12)  # for the weights of a case's rows
_ATTACK_SHARE = 0.1  # of the work
_MOST_ATTACK_STEPS = 30


class NarrowingStage(Enum):
    IBP = auto()
    CROWN = auto()  # unstable units are back-substituted


class Narrowing(NamedTuple):
    """A cell whose layers from `source` on have yet to go through the stage."""

    cases: Sequence[int]
    stage: NarrowingStage = NarrowingStage.IBP
    intermediate: IntermediateBounds | None = None
    rates: Floats = NO_STEPS  # for Adam, to optimise the intermediate bounds
    leaves: int = 0  # of the trees that then improve the bounds of the earliest layers, if any
    has_tried_cuts: bool = False
    source: int = 1
    is_wanted: Numbers | None = None  # by variable; by default, all that the cases depend on
    reach: Numbers | float = 0.0  # as far as the stage has come
    work: float = 0.0  # that the stage has taken so far
    cut: tuple[int, float, bool] | None = None  # an input, a value and whether to keep below it
    splits: int = 0
    share: float = 1.0
    slack: float = np.inf
    bound: float = -np.inf
    first_bound: float = -np.inf  # on the intermediate bounds of plain CROWN

    def restarted(self, bounds: IntermediateBounds) -> "Narrowing":
        """At the first layer again, from these bounds."""
        return self._replace(intermediate=bounds, source=1, is_wanted=None, reach=0.0, work=0.0)


class Narrowed(NamedTuple):
    """A cell that has been through a stage, and still has open cases."""

    goal: Narrowing  # ready for another stage
    narrower: Narrower
    left: list[OpenCase]  # the worst first
    work: float  # that the stage took


class Batched(Strategy[Any]):
    def __init__(self, claim: Claim, safety_margin: float) -> None:
        super().__init__(claim)
        self.safety_margin = safety_margin

    def first_goal(self, cases: Sequence[int]) -> Narrowing:
        return Narrowing(cases)

    def follow(self, narrowed: Narrowed, progress: GoalProgress) -> Sequence[Goal]:
        """What to do next."""
        raise NotImplementedError

    def escape(self, goal: Narrowing, narrower: Narrower) -> Sequence[Goal]:
        """What to do with a cell that is not in range, if anything."""
        return ()

    def narrow(self, task: SearchTask[Any], goal: Narrowing) -> GoalProgress:
        claim, variables = self.claim, self.claim.network.starts[-1]
        intermediate = (
            goal.intermediate.copy() if goal.intermediate else ibp_bounds(claim, self.safety_margin)
        )
        narrower = Narrower(claim, intermediate, self.safety_margin, task.deadline)
        narrower.reach += goal.reach
        narrower.bounder.work += 2e-8 * variables * (1 if goal.intermediate else 20)
        progress = GoalProgress(c.no_steps(variables))
        if goal.cut:
            narrow_input(claim, intermediate.cell, *goal.cut)
            narrower.redraw(0)
        try:
            stage = self._by_ibp if goal.stage is NarrowingStage.IBP else self._by_crown
            progress.goals = stage(task, goal._replace(cut=None), narrower, progress)
        except Overflow as overflow:
            progress.goals = self.escape(goal._replace(cut=None), narrower)
            if not progress.goals:
                progress.goals, progress.is_stuck = [goal], True
                progress.out_of_range = overflow.args[0]
        progress.steps = c.join([progress.steps, *narrower.steps])
        progress.work += narrower.bounder.work
        return progress

    def _by_ibp(
        self, task: SearchTask[Any], goal: Narrowing, narrower: Narrower, progress: GoalProgress
    ) -> Sequence[Goal]:
        cases = goal.cases
        if narrower.is_in_range:
            cases = narrower.refute_by_range(cases)
            cases = [one.case for one in narrower.refute(cases, _MIXING_RATES, is_optimised=False)]
            if not cases:
                progress.cells += 1
                return []
        goal = goal._replace(cases=cases, intermediate=narrower.intermediate)
        return [goal._replace(stage=NarrowingStage.CROWN)]

    def _by_crown(
        self, task: SearchTask[Any], goal: Narrowing, narrower: Narrower, progress: GoalProgress
    ) -> Sequence[Goal]:
        bounder = narrower.bounder
        is_wanted = narrower.needed_for(goal.cases) if goal.is_wanted is None else goal.is_wanted
        for source in range(goal.source, len(self.claim.network.widths)):
            if source > goal.source and bounder.work > task.work:
                goal = goal._replace(reach=narrower.reach, work=goal.work + bounder.work)
                goal = goal._replace(intermediate=narrower.intermediate, source=source)
                return [goal._replace(is_wanted=is_wanted)]
            narrower.narrow_layer(source, is_wanted, goal.rates, goal.leaves)
        if not narrower.is_in_range:
            raise Overflow(len(self.claim.network.layers))
        progress.cells += 1
        work, cases = goal.work + bounder.work, narrower.refute_by_range(goal.cases)
        cases = [one.case for one in narrower.refute(cases, _MIXING_RATES, is_optimised=False)]
        left = narrower.refute(cases, CASE_RATES, is_optimised=True)
        left.sort(key=lambda one: one.bound)
        if len(goal.rates) and not goal.has_tried_cuts:
            left = refute_by_cuts(self.claim, narrower, left, task.deadline)
            goal = goal._replace(has_tried_cuts=True)
        if not left:
            return []
        cases, corners = [one.case for one in left], np.array([one.corner for one in left[:4]])
        self.attack(task, progress, cases, corners, bounder.work)
        goal = goal.restarted(narrower.intermediate)._replace(cases=cases, slack=progress.slack)
        return self.follow(Narrowed(goal, narrower, left, work), progress)

    def attack(
        self,
        task: SearchTask[Any],
        progress: GoalProgress,
        cases: Sequence[int],
        corners: Floats,
        work: float,
    ) -> None:
        """PGD, from the corners [n, inputs] at which bounds are least."""
        slacks, ranks = Slacks(self.claim, cases), np.zeros(len(corners), np.int64)
        steps = min(int(_ATTACK_SHARE * work / slacks.work(len(corners))), _MOST_ATTACK_STEPS)
        found = descend(slacks, corners, ranks, steps, task.deadline, is_hasty=True)
        progress.point, progress.slack = found.point, found.slack
        progress.findings = confirm(self.claim, found, task.replay, task.deadline)
        progress.work += found.work
