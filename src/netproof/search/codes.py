"""Running every code. A cell with few codes left is run at them all, which is exact. A larger one
is bounded by the reference checker's own passes, and split on an input. It needs no kernel."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from netproof.checker.cell import Cell, first_cell, is_in_range, relax
from netproof.checker.claim import Claim, claims
from netproof.checker.codes import CodeRun, TooManyCodes, first_quantisers, open_lane, runtimes_of
from netproof.checker.rule import tightening_work
from netproof.claims.problem import Problem
from netproof.model import certificate as c
from netproof.model.maps import Floats
from netproof.model.verdict import Arithmetic
from netproof.search.candidates import confirm_near
from netproof.search.input_quantisers import input_quantisers
from netproof.search.plain_steps import refute, tighten
from netproof.search.strategy import GoalProgress, SearchTask, Strategy

_MOST_VARYING = 6  # inputs, with more of which the codes are too many unless they are few in all
_QUICK = 6.0  # work, up to which all the codes are run before anything else is tried
_BOUNDS_IN_A_RUN = 8  # a cell is run once that costs no more than bounding it so many times
_MOST_SPLITS = 120  # one inside another
_FINEST = 2.0**-24  # of a code


class _Part(NamedTuple):
    cell: Cell
    cases: Sequence[int]
    share: float = 1.0
    splits: int = 0
    slack: float = 0.0
    bound: float = -np.inf


def _counts(claim: Claim, cell: Cell) -> Floats:
    """How many codes each unit of the first quantisers has."""
    run = CodeRun(claim, cell, runtimes_of(claim)[0])
    ends = (run.codes(source, {}) for source in first_quantisers(claim.network))
    return np.concatenate([(last - first + 1.0)[:, 0] for first, last in ends])


def _lane_work(claim: Claim) -> float:
    """Integers take a few passes over each unit, and intervals many."""
    network, names = claim.network, runtimes_of(claim)
    programs = [program.network for program in network.programs.values()]
    outside = network.starts[-1] - sum(
        network.starts[first + p.span] - network.starts[first]
        for first, p in network.programs.items()
    )
    exact = sum(1e-8 * own.starts[-1] + 1e-10 * own.products for own in programs) + 6e-8 * outside
    by_intervals = 6e-8 * network.starts[-1] + 4e-10 * network.products
    return sum(exact if name else by_intervals for name in names)


@np.errstate(all="ignore")
def work_of_all(claim: Claim, cell: Cell) -> float:
    """For running the whole region at once. Infinite if even with splits it is hopeless."""
    if not is_in_range(claim, cell):
        return np.inf
    counts = _counts(claim, cell)
    work = float(counts.prod()) * _lane_work(claim)
    return work if (counts > 1).sum() <= _MOST_VARYING or work < 100 * _QUICK else np.inf


def has_few_codes(problem: Problem) -> bool:
    """Whether each region can be run at every code, with splits or without."""
    own = claims(
        problem.network, problem.specification, frozenset([Arithmetic.FLOAT32]), Fraction(0)
    )
    return all(work_of_all(claim, first_cell(claim)) < np.inf for claim in own)


def is_quick(claim: Claim, work: float) -> bool:
    """Bounds on an integer program are loose, so they go first only if there are many codes."""
    return claim.is_rounded and bool(claim.network.programs) and work <= _QUICK


class CodeRuns(Strategy[_Part]):
    most_goals = 1

    def first_goal(self, cases: Sequence[int]) -> _Part:
        return _Part(first_cell(self.claim), cases)

    @np.errstate(all="ignore")
    def advance(self, task: SearchTask[_Part]) -> list[GoalProgress]:
        claim, (goal,) = self.claim, task.goals
        variables, cell, cases = claim.network.starts[-1], goal.cell.copy(), list(goal.cases)
        steps, bounding = [c.no_steps(variables)], tightening_work(claim.network)
        progress, each = GoalProgress(steps[0], cells=1), _lane_work(claim)
        most = max(_BOUNDS_IN_A_RUN * bounding, _QUICK * (not goal.splits and is_quick(claim, 0)))
        if goal.splits or _counts(claim, cell).prod() * each > most:
            if not tighten(claim, cell, steps):
                return [replace(progress, is_stuck=True)]
            cases, progress.work = refute(claim, cell, cases, steps), bounding
        if cases and (lanes := _counts(claim, cell).prod()) * each <= most:
            progress.work += lanes * each + bounding / 8
            with suppress(TooManyCodes):  # a loop's later runs may have more
                limit = int(4 * max(lanes, most / each))
                if (lane := open_lane(claim, cell, cases, task.deadline.notice, limit)) is None:
                    steps += [c.one_step(variables, c.RUN_CODES, c.EVERY_CASE)]
                    cases = []
                else:
                    progress.point, progress.slack = _point_of(claim, cell, lane), 0.0
                    found = confirm_near(claim, progress.point, task.replay, task.deadline)
                    progress.findings = found
        if cases and not progress.findings:
            progress.goals = self._halves(goal._replace(cell=cell, cases=cases), steps)
            progress.is_stuck = not progress.goals
        return [replace(progress, steps=c.join(steps))]

    def _halves(self, goal: _Part, steps: list[c.Proof]) -> list[_Part]:
        """Of the input with the most codes. Within a code, only the claim's own terms can gain."""
        claim, cell, count = self.claim, goal.cell, self.claim.network.inputs
        pitch, whole = input_quantisers(claim.network).pitch, np.ptp(claim.box, axis=1)
        codes = np.nan_to_num(
            (cell.upper - cell.lower)[:count] / np.where(pitch, pitch, whole / 256)
        )
        i, rows = int(codes.argmax()), (row for case in goal.cases for row in claim.rows(case))
        is_plain = claim.network.rounds_inputs and pitch.all() and not any(r.inputs for r in rows)
        middle = (cell.lower[i] + cell.upper[i]) / 2
        if codes[i] < (1 if is_plain else _FINEST) or goal.splits == _MOST_SPLITS:
            return []
        steps.append(c.one_step(len(cell.lower), c.SPLIT_BELOW_FIRST, 0, [i], middle))
        below = cell.copy()
        below.upper[i] = cell.lower[i] = middle
        for half in below, cell:
            relax(claim, half, 0, np.array([i]))
        return [_Part(half, goal.cases, goal.share / 2, goal.splits + 1) for half in (below, cell)]


def _point_of(claim: Claim, cell: Cell, lane: dict[int, Floats]) -> Floats:
    """Of the cell, with these codes where an input has its own."""
    network, values = claim.network, np.zeros(len(cell.lower))
    for source, own in lane.items():
        values[slice(*network.starts[source : source + 2])] = own
    variable, scale, offset, _ = input_quantisers(network)
    low, high = cell.lower[: network.inputs], cell.upper[: network.inputs]
    point = np.where(variable >= 0, (values[variable] - offset) / scale, (low + high) / 2)
    return np.clip(point, low, high)
