"""The two batched strategies: branch and bound on units, and on inputs.

Intermediate bounds stay those of the root. A child starts from its parent's α and β.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from netproof.checker.claim import Claim
from netproof.model import certificate as c
from netproof.model.maps import Floats, Integers, Numbers
from netproof.search.attack import confirm, descend
from netproof.search.batched.intermediate_bounds import CASE_RATES, Narrower, refutation
from netproof.search.batched.narrowing import Batched, Narrowed, Narrowing
from netproof.search.candidates import TIE, confirm_near, middle_of
from netproof.search.engine.alpha_beta import BETA, COEFFICIENT
from netproof.search.engine.bounder import Bounder
from netproof.search.engine.relaxations import BIAS
from netproof.search.engine.vectors import LANES
from netproof.search.gradients import Slacks
from netproof.search.strategy import Goal, GoalProgress, Restart, SearchTask

_RATES = np.geomspace(0.4, 0.04, 14)
_CELL_WORK = 1e-4  # spent on a cell outside the kernels, its check included
_FEWEST_CANDIDATES, _MOST_CANDIDATES = 8, 32
_QUICK_RATES, _THOROUGH_RATES = np.geomspace(0.4, 0.05, 8), np.geomspace(0.4, 0.03, 24)
_CHEAP_ROUND = 0.5  # work, up to which a round of α-CROWN may be followed by a thorough one
_WORTHWHILE = 0.85  # of what a bound lacked, to which a round must bring it for there to be another
_FIRST_LEAVES, _GROWTH, _MOST_LEAVES = 32, 3, 1000  # of the trees for intermediate bounds
_FIRST_COST = 900  # passes for each bound, in a round with the first of those
_WORTH_A_RESTART = 0.7  # as _WORTHWHILE, for a round that costs all branching so far
_FLAT = 0.002  # of what a bound lacks: a split that gains less has done nothing
_STALL = 4  # how many stalls a slice of such splits counts as
_EDGE_STEPS, _EDGE_STRIDE = 30, 2.0**-14
_UNOPTIMISED_SHARE = 0.01  # of the relaxations' cost, that a quick round leaves alone


class Branch(NamedTuple):
    """A part of the root cell, with the α, β and row weights of its parent."""

    case: int
    share: float
    bound: float
    splits: Integers = np.zeros(
        (0, 3), np.int64
    )  # a place in `optimised`, its first and last corner
    betas: Numbers = np.zeros(0, np.float32)  # [splits]
    alphas: Numbers | None = None  # [optimised units]; for a factor, its anchor
    weights: Numbers | None = None  # [rows]
    slack: float = np.inf


def branch(bounder: Bounder, goals: list[Branch], rows: slice) -> list[GoalProgress]:
    """Refute or split up to LANES goals. The bounder is aimed at their case, and optimised."""
    state, count = bounder.state, len(goals)
    owners = np.repeat(np.arange(count), [len(goal.splits) for goal in goals])
    splits = np.concatenate([goal.splits for goal in goals])
    bounder.unsplit()
    bounder.narrow(np.column_stack([owners, splits]))
    state[splits[:, 0], BETA, owners] = np.concatenate([goal.betas for goal in goals])
    if goals[0].alphas is not None:
        bounder.start_from(np.array([goal.alphas for goal in goals]).T)
        bounder.rows.weights[:, :count] = np.array([goal.weights for goal in goals]).T
    enough = np.where(np.arange(LANES) < count, 0.0, -np.inf)
    rates = CASE_RATES if goals[0].alphas is None else _RATES
    bounds = bounder.ascend(rates, enough).tolist()
    bounder.work += 3e-4 + count * (_CELL_WORK / 2 + 1e-8 * len(bounder.optimised))
    done = {
        lane: GoalProgress(refutation(bounder, goal.case, lane, rows, goal.splits[:, 0]), cells=1)
        for lane, goal in enumerate(goals)
        if bounds[lane] > 0
    }
    if len(done) < count:
        betas, weights = state[splits[:, 0], BETA, owners], bounder.rows.weights.T.copy()
        ends = bounder.ends_after(owners, splits)
        # Where a pass costs little beside a cell, it pays to try more.
        affordable = _CELL_WORK * LANES / 4 / bounder.pass_work
        candidates = int(np.clip(affordable, _FEWEST_CANDIDATES, _MOST_CANDIDATES))
        choices = bounder.choose_splits(ends, candidates).tolist()
        for lane in set(range(count)) - done.keys():
            multipliers = betas[owners == lane], bounder.alphas(lane), weights[lane]
            parent = Branch(*goals[lane][:2], bounds[lane], goals[lane].splits, *multipliers)
            place, corner = choices[lane]
            done[lane] = _split(bounder, parent, place, corner, ends[:, lane])
    return [done[lane] for lane in range(count)]


def _split(
    bounder: Bounder, parent: Branch, place: int, corner: int, ends: Numbers
) -> GoalProgress:
    variables = len(bounder.wiring.units)
    is_too_deep = parent.share < 2.0**-900
    if place < 0 or is_too_deep or parent.bound == -np.inf:
        return GoalProgress(c.no_steps(variables), [parent], 1, is_stuck=True, is_lost=place >= 0)
    others, (first, last) = parent.splits[:, 0] != place, ends[place].tolist()
    betas = np.concatenate([parent.betas[others], np.zeros(1, np.float32)])
    value, top = bounder.split_at(place, corner)
    halves = [
        parent._replace(share=parent.share / 2, splits=splits, betas=betas)
        for half in ([[place, first, corner]], [[place, top, last]])
        for splits in [np.concatenate([parent.splits[others], half])]
    ]
    unit = bounder.optimised[place]
    return GoalProgress(c.one_step(variables, c.SPLIT_BELOW_FIRST, 0, [unit], value), halves, 1)


class BatchedUnits(Batched):
    """α,β-CROWN: optimises the intermediate bounds, then splits units. If that is slow, it tightens
    the bounds by branching and starts again."""

    least_goals, most_goals = LANES, 32 * LANES

    def advance(self, task: SearchTask[Narrowing | Branch]) -> list[GoalProgress]:
        if isinstance(first := task.goals[0], Narrowing):
            return [self.narrow(task, first)]
        cell, relaxed, *_ = task.memory[-1]  # the root's intermediate bounds
        bounder = Bounder(self.claim, cell, relaxed, self.safety_margin)
        done, corners, cases = list[GoalProgress](), [], list[int]()
        while len(done) < len(task.goals) and (not done or bounder.work < task.work):
            task.deadline.notice()
            goals = _of_one_case(task.goals[len(done) : len(done) + LANES])
            if cases[-1:] != [goals[0].case]:
                cases.append(goals[0].case)
                rows = bounder.aim_at_cases(cases[-1:] * LANES)[0]
                bounder.optimise()
            fresh = branch(bounder, goals, rows)
            corners.append(np.where(bounder.coefficients()[:, 0] > 0, *self.claim.box.T))
            done += [
                self._settle(task, bounder, goal, rows, progress) if progress.is_stuck else progress
                for goal, progress in zip(goals, fresh, strict=True)
            ]
            if goals[0].alphas is None:
                choice = c.one_step(len(cell.lower), c.CHOOSE, 0, bounder.chosen)
                done[-1].steps = c.join([choice, done[-1].steps])
            if any(progress.is_stuck for progress in done[-LANES:]):
                break
        done[0].work, done[0].stalls = bounder.work, _has_stalled(task.goals, done)
        if not any(progress.is_stuck for progress in done):
            self.attack(task, done[0], cases, np.array(corners[-4:]), bounder.work)
        return done

    def _settle(
        self,
        task: SearchTask[Any],
        bounder: Bounder,
        goal: Branch,
        rows: slice,
        stuck: GoalProgress,
    ) -> GoalProgress:
        from netproof.search.batched.linear_cells import settle  # HiGHS is slow to import

        bound, stuck.point = settle(bounder, goal.splits, self.claim.box, task.deadline)
        if bound > 0:
            return GoalProgress(refutation(bounder, goal.case, 0, rows, goal.splits[:, 0]), cells=1)
        if stuck.point is not None and self._is_worth_replay(goal.case, stuck.point):
            stuck.findings = confirm_near(self.claim, stuck.point, task.replay, task.deadline)
        return stuck

    @np.errstate(all="ignore")
    def _is_worth_replay(self, case: int, point: Floats) -> bool:
        """With smooth units the programme is only a relaxation, and a replay can take long."""
        if self.claim.network.is_piecewise_linear:
            return True
        return not Slacks(self.claim, [case]).by_case(point[:, None])[0].min() > TIE

    def follow(self, narrowed: Narrowed, progress: GoalProgress) -> Sequence[Goal]:
        goal, narrower, left, work = narrowed
        has_gained = left[0].bound > _WORTHWHILE * goal.bound
        following = goal._replace(bound=left[0].bound)
        if not len(goal.rates):
            following = following._replace(first_bound=following.bound)
            return [following._replace(rates=_QUICK_RATES, is_wanted=_worth_optimising(narrowed))]
        if (
            has_gained
            and not goal.leaves
            and work < _CHEAP_ROUND * len(goal.rates) / len(_QUICK_RATES)
        ):
            return [following._replace(rates=_THOROUGH_RATES)]
        progress.restart = _restart(narrowed, following)
        progress.memory, variables = [narrower.intermediate], len(narrower.cell.lower)
        progress.joints = [c.one_step(variables, c.FOCUS, one.case) for one in left[:-1]]
        return [Branch(one.case, goal.share / len(left), one.bound) for one in left]


def _restart(narrowed: Narrowed, following: Narrowing) -> Restart | None:
    """A round of bounds by branching, with larger trees than the last. Branching on the cases goes
    first for a share of what that round will cost, which is less the more the last round gained."""
    goal = narrowed.goal
    leaves = _GROWTH * goal.leaves or _FIRST_LEAVES
    is_deep = narrowed.narrower.depth_of(-1) > 0
    if leaves > _MOST_LEAVES or not is_deep:  # the first unstable layer's bounds are exact
        return None
    cost = narrowed.work * (_GROWTH - 1 if goal.leaves else _FIRST_COST / (2 * len(goal.rates) + 1))
    before = goal.bound if goal.leaves else goal.first_bound
    still_lacking = min(following.bound / before, 1) if -np.inf < before < 0 else 1
    after = (
        np.inf
        if goal.leaves and still_lacking > _WORTH_A_RESTART
        else cost * max(still_lacking, 0.25) ** 2
    )
    return Restart(following._replace(rates=_QUICK_RATES, leaves=leaves), after)


def _has_stalled(goals: Sequence[Goal], done: list[GoalProgress]) -> int:
    """Where a network encodes logic, the bound lies flat, and splits do nothing until the last."""
    if not all(progress.goals for progress in done) or len(done) < 4:
        return 0
    before = np.array([goal.bound for goal in goals[: len(done)]])
    after = np.array([progress.goals[0].bound for progress in done])
    return _STALL * bool(np.median(after - before) < _FLAT * -np.median(before))


def _of_one_case(goals: Sequence[Narrowing | Branch]) -> list[Branch]:
    """The first few, as far as they are about one case."""
    alike: list[Branch] = []
    for goal in goals:
        if not isinstance(goal, Branch) or (alike and goal.case != alike[0].case):
            break
        alike.append(goal)
    return alike


@np.errstate(all="ignore")
def _worth_optimising(narrowed: Narrowed) -> Numbers:
    """The unstable units that make up nearly all of what the open cases lose to relaxations."""
    bounder, (cell, relaxed, *_) = narrowed.narrower.bounder, narrowed.narrower.intermediate
    bounder.aim_at_cases([one.case for one in narrowed.left[:LANES]])
    bounder.optimise()
    bounder.ascend()
    units, coefficients = bounder.optimised, bounder.state[:, COEFFICIENT, : len(narrowed.left)]
    tilts = (cell.slope_above - cell.slope_below)[units]
    gaps = (cell.shift_above - cell.shift_below)[units] - tilts * relaxed.lines[units, BIAS]
    costs = np.nan_to_num(np.abs(coefficients).mean(axis=1) * np.abs(gaps))
    order = np.argsort(costs, kind="stable")
    is_wanted = np.zeros(len(cell.lower), np.bool_)
    is_wanted[units[order[costs[order].cumsum() >= _UNOPTIMISED_SHARE * costs.sum()]]] = True
    return is_wanted


class BatchedInputs(Batched):
    """Splits inputs, with CROWN on every unit again in each half. It suits few inputs."""

    most_goals, most_waiting = 1, 16

    def advance(self, task: SearchTask[Narrowing]) -> list[GoalProgress]:
        progress = self.narrow(task, goal := task.goals[0])
        if progress.is_stuck and progress.point is not None and not progress.findings:
            # The smallest cells lie where the slack is 0, which may be the edge of a plain fault.
            start = Slacks(self.claim, goal.cases), progress.point[None], np.zeros(1, np.int64)
            found = descend(*start, _EDGE_STEPS, task.deadline, stride=_EDGE_STRIDE)
            progress.findings = confirm(self.claim, found, task.replay, task.deadline)
        return [progress]

    def follow(self, narrowed: Narrowed, progress: GoalProgress) -> Sequence[Goal]:
        goal, narrower, left, _ = narrowed
        halves = _halves(self.claim, goal._replace(bound=left[0].bound), narrower, left[0].corner)
        progress.is_stuck = not halves
        return halves or [goal]

    def escape(self, goal: Narrowing, narrower: Narrower) -> Sequence[Goal]:
        centre = (narrower.box() / 2).sum(axis=1)
        with np.errstate(all="ignore"):
            run = Slacks(self.claim, goal.cases).by_case(centre[:, None])[1]
        if not all((np.abs(h) < 2.0**126).all() for h in run.h):
            return ()
        return _halves(self.claim, goal.restarted(narrower.intermediate), narrower, centre)


def _halves(claim: Claim, goal: Narrowing, narrower: Narrower, suspect: Floats) -> list[Narrowing]:
    """The half with the suspect point first; none if the cell is as small as it gets."""
    low, high = narrower.box().T
    i = int(np.argmax((narrower.reach + 1e-30) * (high - low)))
    middle = float(np.float32(middle_of(claim, i, low[i], high[i])))
    if not low[i] < middle < high[i] or goal.splits > 16 * np.count_nonzero(high > low):
        return []
    below_first = bool(suspect[i] <= middle)
    narrower.record(c.SPLIT_BELOW_FIRST if below_first else c.SPLIT_ABOVE_FIRST, 0, [i], [middle])
    half = goal._replace(share=goal.share / 2, splits=goal.splits + 1)
    return [half._replace(cut=(i, middle, side)) for side in (below_first, not below_first)]
