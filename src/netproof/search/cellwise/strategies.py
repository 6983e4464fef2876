"""The two cellwise strategies. Either hands a cell to the other's method where that suits it."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from netproof.checker.cell import Cell
from netproof.checker.fast import tables as t
from netproof.checker.fast import units as u
from netproof.checker.fast.claim import FlatClaim, is_in_range
from netproof.model import certificate as c
from netproof.model.maps import Floats
from netproof.search.attack import confirm, descend
from netproof.search.candidates import (
    TIE,
    away_from_zero,
    confirm_near,
    replay_work,
    scatter,
    wide_inputs,
)
from netproof.search.cellwise.attack import attack, new_run, slack_at
from netproof.search.cellwise.goals import CellGoal, SplitMethod
from netproof.search.cellwise.input_splitting import InputSplitter
from netproof.search.gradients import Slacks
from netproof.search.strategy import GoalProgress, SearchTask, Strategy

_ATTACK_SHARE = 0.06  # of the work
_FIRST_STARTS, _STARTS = 32, 128
_ATTACK_STEPS, _POLISH_STEPS = 24, 40
_CHEAP_ATTACK = 0.01  # work, for one start. A dearer one is made only as often as its share pays
_CELL_BYTES_KEPT = 2**26
_FEW_CELLS = 48  # if no more fit in those bytes, the search goes strictly depth first
_BLOWN = 4.0  # times as wide as sampled runs are: bounds like that only grow from step to step
_FEW_INPUTS = 16  # up to here, the deepest cells are as good as points


class _Cellwise(Strategy[CellGoal]):
    claim: FlatClaim
    method: SplitMethod

    def __init__(self, claim: FlatClaim, window: int | None = None) -> None:
        """A long loop has a `window`, which may be 0 for all of it."""
        super().__init__(claim)
        self.window = window or 0
        self.blown = np.inf if window is None else _BLOWN * _widest_factor(claim)
        has_few_inputs = len(wide_inputs(claim.box)) <= _FEW_INPUTS
        self.is_complete = not window and (claim.network.is_piecewise_linear or has_few_inputs)
        self.shortest_slice = 1e-5 * claim.network.starts[-1]  # its scratch space is that large
        self.most_waiting = _CELL_BYTES_KEPT // (8 * u.COLUMNS * claim.network.starts[-1])
        self._deepest = max(8 * self.most_waiting, _FEW_CELLS)

    def first_goal(self, cases: Sequence[int]) -> CellGoal:
        is_open = np.zeros(len(self.claim.region.cases), np.bool_)
        is_open[cases] = True
        return CellGoal(self.claim.first_cell(), is_open, self.method)

    def first_cell(self) -> Cell | None:
        cell = self.claim.first_cell()
        return Cell(*cell.T) if is_in_range(cell) else None

    def longest_slice(self, goal: CellGoal, is_shared: bool) -> float:
        if goal.method is SplitMethod.UNITS:  # each goal that a slice leaves needs an LP of its own
            return 0.5 if is_shared else 1.5
        return 0.3 if is_shared or self.shortest_slice > 0.03 else 0.03

    def advance(self, task: SearchTask[CellGoal]) -> list[GoalProgress]:
        if not self.claim.region.cases and is_in_range(task.goals[0].cell):
            return [GoalProgress(c.no_steps(self.claim.network.starts[-1]))]
        splitter = InputSplitter(self.claim, self.window, self.blown)
        done, clauses, work = list[GoalProgress](), task.memory, 1e-4
        for goal in task.goals:
            if goal.method is SplitMethod.UNITS:
                # HiGHS is slow to import.
                from netproof.search.cellwise.unit_splitting import split_units

                done.append(split_units(self.claim, task, goal, clauses, task.work - work))
                clauses += tuple(done[-1].memory)
            else:
                done.append(splitter.advance(goal, task.work - work, task.deadline.at))
            last, work = done[-1], work + done[-1].work
            # Each split keeps a cell, so a window that is too short must give up in time.
            last.is_stuck |= bool(self.window and last.goals and goal.splits > self._deepest)
            is_crowding = len(last.goals) > 1 and self.most_waiting <= _FEW_CELLS
            if last.findings or last.is_stuck or last.slack <= 0 or work > task.work or is_crowding:
                break
        done[0].work += 1e-4 + self._attack(task, done, _ATTACK_SHARE * work)
        return done

    def _attack(
        self, task: SearchTask[CellGoal], done: list[GoalProgress], allowed: float
    ) -> float:
        nearest, box = min(done, key=lambda progress: progress.slack), self.claim.box
        is_needed = nearest.slack <= 0 or any(progress.goals for progress in done)
        is_needed &= bool(self.claim.region.cases)
        if nearest.point is None or not is_needed or any(progress.findings for progress in done):
            return 0.0
        starts, random, work = nearest.point[None], np.random.default_rng(task.seed), 0.0
        run_work = 1.5e-10 * (self.claim.size + 20 * len(self.claim.table.constants))
        least = 2 * _ATTACK_STEPS * run_work
        if least > _CHEAP_ATTACK and nearest.slack > 0 and random.random() * least > allowed:
            return 0.0
        if task.seed == 1 and least <= _CHEAP_ATTACK:
            centre = np.clip(box, -1e300, 1e300).mean(axis=1)
            starts = np.vstack([starts, centre, scatter(box, _FIRST_STARTS, random)])
        if self.claim.region.has_sets:
            return self._attack_on_sets(task, nearest, allowed, random)
        while True:
            if (point := self._unsafe_point(starts, random)) is not None:
                nearest.findings = confirm_near(self.claim, point, task.replay, task.deadline)
                work += replay_work(self.claim)
            runs = len(starts) + 2 * _ATTACK_STEPS * min(len(starts), 4)
            work += 5e-5 + runs * run_work
            if nearest.findings or work > allowed:
                return work
            starts = scatter(box, _STARTS, random)
            if random.random() < 0.5:  # counterexamples tend to lie near points of low slack
                shares = 1 - 2.0 ** random.uniform(-6, 0, (_STARTS, 1))
                starts += (nearest.point - starts) * shares

    def _attack_on_sets(
        self,
        task: SearchTask[CellGoal],
        nearest: GoalProgress,
        allowed: float,
        random: np.random.Generator,
    ) -> float:
        """The compiled descent knows only boxes. This one is dearer, so it is made less often."""
        claim, slacks, work = self.claim, Slacks(self.claim), 0.0
        assert nearest.point is not None
        if nearest.slack <= 0:
            nearest.findings = confirm_near(claim, nearest.point, task.replay, task.deadline)
            work += replay_work(claim)
        is_due = task.seed == 1 or random.random() * _ATTACK_STEPS * slacks.work(16) < allowed
        if is_due and not nearest.findings:
            starts = np.vstack([nearest.point, scatter(claim.box, 15, random)])
            found = descend(slacks, starts, np.arange(16) // 4, _ATTACK_STEPS, task.deadline, True)
            nearest.findings = confirm(claim, found, task.replay, task.deadline)
            work += found.work
        return work

    def _unsafe_point(self, starts: Floats, random: np.random.Generator) -> Floats | None:
        net, rows, box = self.claim.net, self.claim.table, self.claim.box
        point, slack = attack(net, rows, box, starts, _ATTACK_STEPS, random)
        if abs(slack) < TIE and not np.array_equal(far := away_from_zero(box, point), box):
            # A tie draws every descent to it, and hides the slopes elsewhere.
            other, lower = attack(net, rows, far, starts.clip(*far.T), _ATTACK_STEPS, random)
            point, slack = (other, lower) if lower < slack else (point, slack)
        if slack > 0:
            return None
        # A deeper point is likelier to survive rounding.
        return attack(net, rows, box, point[None], _POLISH_STEPS, random)[0]


@lru_cache(maxsize=2)
@np.errstate(all="ignore")
def _widest_factor(claim: FlatClaim) -> float:
    box, run = np.clip(claim.box, -1e300, 1e300), new_run(claim.net)
    is_factor, values = claim.net.units[:, t.ROLE] == t.FACTOR, []
    for x in np.vstack([box.T, scatter(box, 14, np.random.default_rng(0))]):
        run.h[: len(x)] = x
        slack_at(claim.net, claim.table, run, 0)
        values.append(run.h[: len(is_factor)][is_factor])
    return float(np.nan_to_num(np.ptp(values, axis=0).max(initial=0), nan=1e300)) or 1e300


class CellwiseInputs(_Cellwise):
    method = SplitMethod.INPUTS


class CellwiseUnits(_Cellwise):
    method = SplitMethod.FIRST_LOOK
