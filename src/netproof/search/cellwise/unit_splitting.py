"""Depth-first branch and bound on the kinks of units, with an LP and conflict clauses.

The method is that of Planet (Ehlers, 2017). Every split removes a kink and a cell without any is
settled exactly, so this is complete. Splits are tentative until a dive ends in a refutation. Only
those that it needs enter the proof, so a bad guess costs one LP and not a subtree.

Where the LP's bound lies flat, as when a network encodes logic, the same few splits decide many
cells. A refutation is then kept as a conflict clause, which closes other cells without an LP, and
shows which split is worth making next.
"""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netproof.checker.cell import Cell
from netproof.checker.exact import refutes_by_range, refutes_exactly
from netproof.checker.fast import units as u
from netproof.checker.fast.claim import FlatClaim, is_in_range
from netproof.checker.fast.rule import new_work
from netproof.checker.fast.steps import narrow, refutation_bound
from netproof.jit.lanes import WIDTH
from netproof.model import certificate as c
from netproof.model.curve import TINY
from netproof.model.maps import Floats, Integers
from netproof.search.candidates import confirm_near, replay_work, scatter
from netproof.search.cellwise import attack
from netproof.search.cellwise.bounds import new_reach, tighten_unstable_units
from netproof.search.cellwise.exact_programme import solve_exactly
from netproof.search.cellwise.goals import CellGoal, KinkSplit, Multipliers, SplitMethod, input_box
from netproof.search.cellwise.hull import activate_all, inner_kinks, kinks
from netproof.search.cellwise.programme import LpSolution, Programme
from netproof.search.cellwise.proof_buffer import new_buffer, take_proof
from netproof.search.into_sets import into_sets
from netproof.search.ranges import close_by_range, loosened
from netproof.search.strategy import GoalProgress, SearchTask

_NEGLIGIBLE = 1e-9
_SLIVER = 1e-5  # a unit may cross its kink by this much through rounding alone; those go last
_FLAT = 0.02  # a bound this near 0, beside the largest cost of a unit, is lying flat
_EXPENDABLE = 1e-3  # of a bound, which may be given up to drop splits
_OVERTIME = 0.5  # work for which a dive may run past the pause, since a new LP starts cold
_POINTS_IN_A_CELL = 16
_WELL_COVERED = 0.5  # of a cell, by clauses, for them to choose the split without an LP
Sides = NDArray[np.int8]


class ConflictClause(NamedTuple):
    """A refutation, and the side of its first kink that each variable must be on."""

    case: int
    sides: Sides
    entries: Multipliers


def sides_of(cell: Floats, kinks: Floats) -> Sides:
    """For each variable: 1 above its first kink, -1 below it, and 0 across it."""
    above, below = cell[:, u.LOWER] >= kinks[:, 0], cell[:, u.UPPER] <= kinks[:, 0]
    sides: Sides = above.astype(np.int8) - below
    return sides


class ClauseDatabase:
    def __init__(self, known: Iterable[ConflictClause], variables: int) -> None:
        self._clauses = list(known)
        self._sides = np.array([a.sides for a in self._clauses], np.int8).reshape(-1, variables)

    def add(self, clause: ConflictClause) -> None:
        self._clauses.append(clause)
        self._sides = np.vstack([self._sides, clause.sides])

    def consult(self, sides: Sides) -> tuple[ConflictClause | None, NDArray[np.int64], float]:
        """A clause that applies to the cell; for each variable, how many that may yet apply need
        it split; and the share of the cell's sign patterns that those would close."""
        fitting = np.flatnonzero((self._sides * sides).min(axis=1) >= 0)
        needs = (self._sides[fitting] != 0) & (sides == 0)
        counts = needs.sum(axis=1)
        ready = self._clauses[fitting[counts.argmin()]] if 0 in counts else None
        return ready, needs.sum(axis=0), float((0.5**counts).sum())


class _Refuter:
    """Turns an LP's duals into a refutation that the checker will accept."""

    def __init__(self, claim: FlatClaim, case: int) -> None:
        self._claim, self._case, self._work = claim, case, new_work(claim.net)

    def bound(self, cell: Floats, entries: Multipliers) -> float:
        if not np.abs(entries.numbers).max(initial=0) <= c.LARGEST:
            return -math.inf
        net, rows = self._claim.net, self._claim.wary_table
        return refutation_bound(net, rows, cell, self._work, self._case, *entries)

    def coefficients_of(self, units: Integers) -> Floats:
        """The coefficient g of these units' h, in the latest back-substitution."""
        return self._work.g[self._work.place[units] * WIDTH]

    def losses(self, narrow: Floats, wide: Floats, entries: Multipliers, units: Integers) -> Floats:
        """What the latest bound, on `narrow`, would lose if each unit had its wide interval."""
        given = np.zeros(len(narrow) + len(self._claim.table.constants))
        given[entries.indices] = entries.numbers
        g, m = self.coefficients_of(units), given[units]
        kinds = self._claim.net.units[units]

        def least(cell: Floats) -> Floats:
            low, high = cell[units, u.LOWER], cell[units, u.UPPER]
            terms: Floats = np.minimum(*(g * activate_all(kinds, z) - m * z for z in (low, high)))
            return terms

        return least(narrow) - least(wide)

    def by_duals(self, cell: Floats, entries: Multipliers) -> c.Proof | None:
        # FlatRows of weight 0, and multipliers that the checker would choose anyway, go unsaid.
        is_unit = entries.indices < len(cell)
        slopes = cell[np.where(is_unit, entries.indices, 0)][:, [u.SLOPE_BELOW, u.SLOPE_ABOVE]]
        is_said = (entries.numbers != 0) | (is_unit & slopes.any(axis=1))
        indices, numbers = entries.indices[is_said], entries.numbers[is_said]
        fractions, exponents = np.frexp(numbers)
        short = np.ldexp(np.round(fractions * 2**20), exponents - 20)  # these compress well
        for choice in (short, numbers):
            if self.bound(cell, Multipliers(indices, choice)) > 0:
                return c.one_step(len(cell), c.REFUTE, self._case, indices, choice)
        return None

    def exactly(self, cell: Floats, entries: dict[int, Fraction]) -> c.Proof | None:
        if not refutes_exactly(self._claim, Cell(*cell.T), self._case, entries):
            return None
        return c.exact_step(len(cell), self._case, entries)


def split_units(
    claim: FlatClaim,
    task: SearchTask[CellGoal],
    goal: CellGoal,
    clauses: Iterable[ConflictClause],
    pause: float,
) -> GoalProgress:
    """Work on the goal until it is proved or the work reaches `pause`."""
    case, *others = np.flatnonzero(goal.is_open).tolist()
    if not others:
        known = ClauseDatabase((one for one in clauses if one.case == case), len(goal.cell))
        return _Diver(claim, task, goal, case, known).run(pause)
    alone = np.arange(len(goal.is_open)) == case
    share = goal.share / (1 + len(others))
    goals = [
        goal._replace(is_open=alone, share=share),
        goal._replace(is_open=goal.is_open & ~alone, share=goal.share - share),
    ]
    return GoalProgress(c.one_step(len(goal.cell), c.FOCUS, case), goals, work=2e-5)


class _Diver:
    def __init__(
        self,
        claim: FlatClaim,
        task: SearchTask[CellGoal],
        goal: CellGoal,
        case: int,
        clauses: ClauseDatabase,
    ) -> None:
        self._claim, self._case, self._deadline = claim, case, task.deadline
        self._replay = task.replay
        self._refuter, self._run = _Refuter(claim, case), attack.new_run(claim.net)
        self._kinks = kinks(claim.net.units)
        self._steps: list[c.Proof] = []
        self._clauses, self._was_flat = clauses, True
        self._is_stale = False  # once an input is split, the LP has to be made again
        self._enough = 1e-6  # an LP may stop once its bound is past this
        self._region_cell = claim.first_cell()
        cell = self._tightened(goal.cell)
        self._stack = [goal._replace(cell=cell, method=SplitMethod.UNITS, tentative=())]
        self._tentative = [
            s for s in goal.tentative if cell[s.unit, u.LOWER] < s.kink < cell[s.unit, u.UPPER]
        ]
        self._cell = cell.copy()  # the top goal's, after the tentative splits
        for unit, kink, keeps_below, _ in self._tentative:
            narrow(claim.net, self._cell, unit, kink, keeps_below)
        self._point = input_box(cell, claim.network.inputs).mean(axis=1)
        self._progress = GoalProgress(c.no_steps(len(cell)), point=self._point)

    def _tightened(self, cell: Floats) -> Floats:
        net, tighter, record = self._claim.net, cell.copy(), new_buffer(len(cell), 1, 0, 1)
        reach = new_reach(self._claim)
        tighten_unstable_units(net, tighter, new_work(net), reach, record, 0, math.inf, 0)
        # How much each unit shares inputs with other unstable units, which its split may narrow.
        unstable = inner_kinks(self._kinks, tighter).any(axis=1)
        shares = reach.sizes[unstable] / (reach.sizes[unstable].sum(axis=1, keepdims=True) + TINY)
        self._coupling = np.ones(len(cell))
        self._coupling[unstable] = (shares * shares.sum(axis=0)).sum(axis=1)
        if (tighter[:, u.LOWER] > tighter[:, u.UPPER]).any() or not is_in_range(tighter):
            return cell  # empty, but it takes the LP's ray to say so
        self._steps.append(take_proof(record))
        return tighter

    def run(self, pause: float) -> GoalProgress:
        progress = self._progress
        if self._claim.network.is_quantised or self._claim.network.has_decisions:
            self._settle_codes()
        elif not self._claim.network.is_piecewise_linear:
            progress.is_stuck = True
        else:
            programme = Programme(self._claim, self._stack[-1].cell, self._case)
            while self._stack and not (progress.findings or progress.is_stuck or self._is_stale):
                self._deadline.notice()
                progress.cells += 1
                progress.work += 2e-4 + 1e-9 * self._claim.size
                self._visit(programme)
                if progress.work + programme.work > pause + _OVERTIME * bool(self._tentative):
                    break
            if self._tentative:
                self._stack[-1] = self._stack[-1]._replace(tentative=tuple(self._tentative))
            progress.work += programme.work
        progress.steps, progress.goals = c.join([progress.steps, *self._steps]), self._stack[::-1]
        return progress

    def _settle_codes(self) -> None:
        """No split narrows the cell's codes any more, so one run shows what happens in it."""
        claim, cell, progress = self._claim, Cell(*self._cell.T), self._progress
        progress.work += 2e-4
        if self._try_point(self._point):
            return
        steps, _ = close_by_range(claim, cell, [self._case], self._deadline)
        if not (steps or claim.is_rounded):  # which rounds a value that is on a tie exactly
            progress.work += replay_work(claim) * 8
            case, variables = self._case, len(self._cell)
            for r in range(len(claim.rows(case))):
                if refutes_by_range(claim, cell, case, r, 1):
                    steps = [c.one_step(variables, c.REFUTE_BY_RANGE, case, [variables + r], 1)]
                    break
        if steps:
            return self._close([], steps[0])
        box = input_box(self._cell, claim.network.inputs)
        points = scatter(box, _POINTS_IN_A_CELL, np.random.default_rng(0))
        progress.is_stuck = not any(map(self._try_point, points))
        return None

    def _visit(self, programme: Programme) -> None:
        """Close the cell, split it, or record why neither can be done."""
        clause, votes, covered = self._clauses.consult(sides_of(self._cell, self._kinks))
        if clause and self._refute(clause.entries, is_new=False):
            return
        if covered >= _WELL_COVERED and votes.any():
            self._split(int(votes.argmax()), 0.0, 0.0)
            return
        programme.restrict(self._cell)
        answer = programme.solve(self._deadline, self._enough)
        if answer and answer.slack > 0:
            if self._refute(answer.entries):
                return
            # Rounding took the bound back. Ask for more from now on, and allow for it here.
            shortfall = answer.slack - self._refuter.bound(self._cell, answer.entries)
            self._enough = 4 * shortfall if shortfall < math.inf else self._enough
            answer = programme.solve_with_rounding(self._deadline)
            if answer and answer.slack > 0 and self._refute(answer.entries):
                return
        if answer is None or math.isinf(answer.slack):
            self._settle()
        elif not self._try_point(answer.inputs):
            self._branch(programme, answer, votes)

    def _refute(self, entries: Multipliers, is_new: bool = True) -> bool:
        bound, wide = self._refuter.bound(self._cell, entries), self._stack[-1].cell
        if bound <= 0:
            return False
        if is_new and self._was_flat:
            self._learn(entries, bound)
        units = np.array([split.unit for split in self._tentative], np.int64)
        losses = self._refuter.losses(self._cell, wide, entries, units).clip(0)
        order = np.argsort(losses)
        dropped = set(order[np.cumsum(losses[order]) < bound * _EXPENDABLE].tolist())
        for splits in (
            [s for n, s in enumerate(self._tentative) if n not in dropped],
            self._tentative,
        ):
            cell = wide.copy()
            for unit, kink, keeps_below, _ in splits:
                narrow(self._claim.net, cell, unit, kink, keeps_below)
            if step := self._refuter.by_duals(cell, entries):
                self._close(splits, step)
                return True
        return False

    def _learn(self, entries: Multipliers, bound: float) -> None:
        units = entries.indices[entries.indices < len(self._cell)].astype(np.int64)
        losses = self._refuter.losses(self._cell, self._region_cell, entries, units)
        is_needed = np.zeros(len(self._cell), np.bool_)
        is_needed[units] = losses > bound * _EXPENDABLE
        clause = ConflictClause(self._case, sides_of(self._cell, self._kinks) * is_needed, entries)
        self._clauses.add(clause)
        self._progress.memory.append(clause)

    def _commit(self, splits: list[KinkSplit]) -> None:
        for unit, kink, keeps_below, bound in splits:
            goal, kind = self._stack.pop(), c.SPLIT_BELOW_FIRST + (not keeps_below)
            self._steps.append(c.one_step(len(goal.cell), kind, 0, [unit], [kink]))
            for side in (not keeps_below, keeps_below):
                cell = goal.cell.copy()
                narrow(self._claim.net, cell, unit, kink, side)
                self._stack.append(goal._replace(cell=cell, share=goal.share / 2, bound=bound))

    def _close(self, splits: list[KinkSplit], refutation: c.Proof) -> None:
        self._commit(splits)
        self._steps.append(refutation)
        self._stack.pop()
        self._tentative = []
        if self._stack:
            self._cell = self._stack[-1].cell.copy()

    def _try_point(self, point: Floats) -> bool:
        claim, progress = self._claim, self._progress
        low, high = self._cell[: len(point), u.LOWER], self._cell[: len(point), u.UPPER]
        near = _NEGLIGIBLE * (high - low)
        point = np.where(point <= low + near, low, np.where(point >= high - near, high, point))
        self._run.h[: len(point)] = self._point = point
        slack = attack.slack_at(claim.net, claim.table, self._run, self._case)
        if slack < progress.slack:
            progress.point, progress.slack = point, slack
        if slack <= _NEGLIGIBLE:
            progress.findings = confirm_near(claim, point, self._replay, self._deadline)
        return bool(progress.findings)

    def _branch(self, programme: Programme, answer: LpSolution, votes: Integers) -> None:
        unstable, cell = programme.hull.unstable, self._cell
        is_unsplit = inner_kinks(self._kinks[unstable], cell[unstable]).any(axis=1)
        heights = cell[unstable, u.POST_UPPER] - cell[unstable, u.POST_LOWER]
        for least_gap in (_SLIVER, _NEGLIGIBLE):
            if (is_loose := is_unsplit & (answer.gaps > least_gap * heights)).any():
                break
        else:
            self._settle()
            return
        self._refuter.bound(cell, answer.entries)
        costs = (np.abs(self._refuter.coefficients_of(unstable)) + _NEGLIGIBLE) * programme.bulges
        worth = is_loose * costs
        self._was_flat = answer.slack > -_FLAT * costs.max()
        if self._was_flat:  # the LP cannot tell which split would raise it
            worth = (is_loose + votes[unstable]) * self._coupling[unstable]
        choice = int(np.argmax(np.where(is_unsplit, worth, -1.0)))
        self._split(int(unstable[choice]), answer.z[choice], answer.slack)

    def _split(self, unit: int, z: float, bound: float) -> None:
        inner = self._kinks[unit, inner_kinks(self._kinks[[unit]], self._cell[[unit]])[0]]
        kink = float(inner[np.abs(inner - z).argmin()])
        self._tentative.append(KinkSplit(unit, kink, bool(z <= kink), bound))
        narrow(self._claim.net, self._cell, *self._tentative[-1][:3])

    def _settle(self) -> None:
        """Floats have nothing more to say about this cell."""
        claim, progress = self._claim, self._progress
        if claim.region.integers and self._split_whole_number():
            return None
        if not claim.is_rounded and claim.network.is_rational:
            cell = np.column_stack(loosened(claim, Cell(*self._cell.T)))
            entries, point, gaps = solve_exactly(claim, cell, self._case, self._deadline)
            progress.work += 1e-3 + 1e-7 * len(cell) ** 3
            if point is None and (step := self._refuter.exactly(cell, entries)):
                return self._close(self._tentative, step)
            if point and claim.arithmetics & (findings := self._replay(claim, point)).keys():
                progress.findings = findings
                return None
            if any(gaps.values()):
                return self._split(max(gaps, key=gaps.__getitem__), 0.0, 0.0)
        progress.is_stuck, progress.point = True, self._point
        return None

    def _split_whole_number(self) -> bool:
        """If the LP's point is between whole numbers, or is not one-hot."""
        box, point = input_box(self._cell, len(self._point)), self._point
        misses = np.abs(into_sets(self._claim, point[:, None])[:, 0] - point)
        misses *= self._claim.sets.is_whole & (box[:, 0] < box[:, 1]) & (np.abs(point) < 2.0**52)
        if misses[i := int(misses.argmax())] <= _NEGLIGIBLE:
            return False
        between = min(max(math.floor(point[i]), box[i, 0]), box[i, 1] - 1) + 0.5
        self._commit([*self._tentative, KinkSplit(i, between, bool(point[i] < between), 0.0)])
        self._tentative, self._is_stale = [], True
        return True
