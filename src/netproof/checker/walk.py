"""The reference checker. It replays a tree of branch and bound (Bunel et al., 2018), depth first
and as the proof streams past. docs/certificates.md says what each kind of step means.

A stack holds the open subproblems. A step tightens the intermediate bounds of the top one, branches
it, or refutes one of its cases. The proof is accepted if no case is open at the end.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from netproof.checker import rule
from netproof.checker.cell import (
    Cell,
    adopt,
    first_cell,
    is_in_range,
    is_summed,
    narrow_input,
    relax,
    renew,
)
from netproof.checker.claim import OUT_OF_RANGE, Claim
from netproof.checker.codes import TooManyCodes, open_lane
from netproof.checker.exact import refutes_by_range, refutes_exactly
from netproof.checker.lanes import Refutation, chosen_for_bounds, confirm_refutations
from netproof.checker.passes import Passes
from netproof.checker.rows import FloatRow
from netproof.model import certificate as c
from netproof.model import clock
from netproof.model.maps import Integers, Numbers


@dataclass
class _Goal:
    """An open subproblem: a cell, the splits made since, and the cases still to be refuted."""

    cell: Cell  # shared with other goals, unless `owns_cell`
    cases: set[int]
    narrowed: dict[int, tuple[float, float]] = field(default_factory=dict)  # since `cell`
    chosen: Integers = field(default_factory=lambda: np.zeros(0, np.int64))  # see CHOOSE
    lemmas: tuple[FloatRow, ...] = ()  # further rows, which every case has
    owns_cell: bool = False
    is_in_range: bool = False  # once it is, so is every part of it


@np.errstate(all="ignore")
def check_proof(claim: Claim, proof: c.Steps, deadline: float = np.inf, jobs: int = 1) -> None:
    """Raises `Rejected`, or `TimeoutError` once `clock.now()` passes the deadline."""
    # Once it has freed a block this large, glibc keeps smaller ones instead of mapping each anew.
    np.empty(min(4 * c.MAX_LANES * max(claim.network.widths), 4_000_000))
    with Passes(jobs) as passes:
        walk = _Walk(claim, deadline, passes)
        try:
            for piece in proof.pieces():
                walk.take(c.steps_of(piece, claim.network.starts[-1], walk.chosen_count))
        except c.Malformed:
            claim.require(False)
        walk.finish()


class _Walk:
    def __init__(self, claim: Claim, deadline: float, passes: Passes) -> None:
        self._passes, self._bounded_layer = passes, 0  # the layer that running passes bound, if any
        self._claim, self._deadline, self._starts = claim, deadline, claim.network.starts
        self._goals = [_Goal(first_cell(claim), set(range(len(claim.region.cases))))]
        self._due: list[Refutation] = []  # on one cell, so that they can share a pass
        self._due_cell = self._goals[0].cell
        self._number = 0

    def chosen_count(self) -> int:
        return len(self._goals[-1].chosen) if self._goals else 0

    def take(self, steps: Iterator[c.Step]) -> None:
        require = self._claim.require
        for step in steps:
            self._notice_time()
            require(bool(self._goals and self._goals[-1].cases))
            goal = self._goals[-1]
            if step.kind == c.CHOOSE:
                goal.chosen, count = step.indices, self._starts[-1]
                require(np.diff(np.r_[-count - 1, goal.chosen, count]) > 0)
                require((goal.chosen < 0) | (goal.chosen >= self._starts[1]))
            elif step.kind == c.LEMMA:
                self._assume(goal, step)
            elif step.kind == c.RUN_CODES:
                self._run_codes(goal, step)
            elif step.kind == c.TIGHTEN:
                require(step.target >= 0)
                self._tighten(self._own_cell(goal), step.hints, step.target)
            elif step.kind in (c.RENEW, c.BOUND):
                require(0 < step.target < len(self._starts) - 1)
                (self._renew if step.kind == c.RENEW else self._bound)(goal, step)
            else:
                (self._refute if step.kind in c.REFUTATIONS else self._divide)(goal, step)
            self._number += 1

    def finish(self) -> None:
        self._settle()
        self._passes.wait()
        for goal in self._goals:
            self._require_range(goal)
            self._claim.require(not goal.cases)

    def _require_range(self, goal: _Goal) -> None:
        goal.is_in_range = goal.is_in_range or is_in_range(self._claim, goal.cell)
        self._claim.require(goal.is_in_range, OUT_OF_RANGE)

    def _notice_time(self) -> None:
        if clock.now() > self._deadline:
            raise TimeoutError

    def _divide(self, goal: _Goal, step: c.Step) -> None:
        """Branch: on a variable's pre-activation bounds, or for FOCUS on the open cases."""
        goal.owns_cell = False
        goal.is_in_range = goal.is_in_range or is_in_range(self._claim, goal.cell)
        if step.kind == c.FOCUS:
            self._claim.require(step.target in goal.cases and len(goal.cases) > 1)
            goal.cases.remove(step.target)
            self._goals.append(replace(goal, cases={step.target}))
            return
        self._claim.require(len(step.indices) == 1 and 0 <= step.indices[0] < self._starts[-1])
        self._claim.require(len(self._goals) < c.MAX_DEPTH)
        i, value = int(step.indices[0]), float(step.numbers[0])
        if i < self._starts[1] and self._claim.region.has_sets:
            self._divide_sets(goal, i, value, step.kind == c.SPLIT_BELOW_FIRST)
            return
        low, high = goal.narrowed.get(i, (goal.cell.lower[i], goal.cell.upper[i]))
        halves = [(low, min(high, value)), (max(low, value), high)]
        self._goals[-1:] = [
            replace(goal, cases=set(goal.cases), narrowed={**goal.narrowed, i: half})
            for half in (halves[::-1] if step.kind == c.SPLIT_BELOW_FIRST else halves)
        ]

    def _divide_sets(self, goal: _Goal, i: int, value: float, is_below_first: bool) -> None:
        """Each half gets a cell at once, since the gain on the sets is worked out on its box."""
        self._own_cell(goal)
        self._goals.pop()
        for keeps_below in not is_below_first, is_below_first:
            narrow_input(self._claim, cell := goal.cell.copy(), i, value, keeps_below)
            self._goals.append(replace(goal, cell=cell, cases=set(goal.cases), narrowed={}))

    def _assume(self, goal: _Goal, step: c.Step) -> None:
        """LEMMA: close every open case where the row fails, and then go on with the row."""
        require, indices = self._claim.require, np.r_[-1, step.indices]
        require(step.target == 0 and indices[-1] == self._starts[-1] and np.diff(indices) > 0)
        require(len(step.indices) <= c.MAX_LEMMA_TERMS and len(goal.lemmas) < c.MAX_LEMMAS)
        require(len(self._goals) < c.MAX_DEPTH)
        goal.owns_cell = False
        self._goals[-1:] = [
            replace(goal, cases=set(goal.cases), lemmas=(*goal.lemmas, row))
            for sign in (1, -1)
            for row in [
                FloatRow(step.indices[:-1], sign * step.numbers[:-1], sign * step.numbers[-1])
            ]
        ]

    def _own_cell(self, goal: _Goal, bounded_layer: int = 0) -> Cell:
        """The goal's cell, with its splits taken in, for a step to change. No pass may be reading
        it then, but for those that bound one layer, which read only the layers before."""
        self._settle()
        if not 0 < bounded_layer == self._bounded_layer:
            self._passes.wait()
        self._bounded_layer = bounded_layer
        if not goal.owns_cell:
            goal.cell, goal.owns_cell = goal.cell.copy(), True
        for i, interval in goal.narrowed.items():
            goal.cell.lower[i], goal.cell.upper[i] = interval
            source = int(np.searchsorted(self._starts, i, "right")) - 1
            relax(self._claim, goal.cell, source, np.array([i]))
        goal.narrowed = {}
        return goal.cell

    def _tighten(self, cell: Cell, hints: Numbers, window: int) -> None:
        """TIGHTEN: layer by layer, IBP and then CROWN on the units whose hint is REBOUND."""
        for source in range(1, len(self._starts) - 1):
            self._notice_time()
            own = np.arange(*self._starts[source : source + 2])
            cell.is_steep[own], units = hints[own] & c.STEEP, own[hints[own] & c.REBOUND != 0]
            if not renew(self._claim, cell, source, units):
                return
            rule.rebound(self._claim, cell, source, units, window, self._notice_time)

    def _renew(self, goal: _Goal, step: c.Step) -> None:
        own = np.arange(*self._starts[step.target : step.target + 2])
        (cell := self._own_cell(goal)).is_steep[own] = np.isin(own, step.indices)
        self._claim.require(renew(self._claim, cell, step.target), OUT_OF_RANGE)

    def _bound(self, goal: _Goal, step: c.Step) -> None:
        """BOUND: confirm the stated intermediate bounds with the given α, then adopt them."""
        cell, sides, source = self._own_cell(goal, step.target), step.indices, step.target
        first, stop = self._starts[source : source + 2]
        self._claim.require(0 < len(sides) <= c.MAX_LANES and is_summed(self._claim, cell, source))
        self._claim.require((2 * first <= sides) & (sides < 2 * stop))
        choices = chosen_for_bounds(cell, goal.chosen, step.slopes)
        fault = f"step {self._number} states too tight a bound"
        self._passes.run(
            lambda: self._claim.require(
                rule.bound_units(self._claim, cell, source, sides, choices) >= step.numbers, fault
            )
        )
        adopt(self._claim, cell, source, sides, step.numbers)

    def _refute(self, goal: _Goal, step: c.Step) -> None:
        """Close a case. A refutation in binary64 is only queued here, and `_settle` judges it."""
        claim, case, variables = self._claim, step.target, self._starts[-1]
        self._require_range(goal)
        claim.require(case == c.EVERY_CASE or case in goal.cases)
        stop, indices = variables + len(claim.rows(case)), step.indices
        claim.require(len(indices) <= stop)  # `error_allowance` covers no longer sum
        stop += len(goal.lemmas) * (step.kind != c.REFUTE_BY_RANGE)
        is_anchor = (step.kind == c.REFUTE) & (-variables <= indices) & (indices < 0)
        claim.require((is_anchor | (self._starts[1] <= indices)) & (indices < stop))
        claim.require(step.numbers[indices >= variables] >= 0)
        if step.kind == c.REFUTE_EXACTLY:
            self._confirm(refutes_exactly(claim, self._own_cell(goal), case, dict(step.exact)))
        elif step.kind == c.REFUTE_BY_RANGE:
            claim.require(len(indices) == 1 and indices[0] >= variables)
            row, first = int(indices[0]) - variables, int(step.numbers[0])
            self._confirm(refutes_by_range(claim, self._own_cell(goal), case, row, first))
        else:
            if self._due and (len(self._due) == 32 or self._due_cell is not goal.cell):
                self._settle()
            self._due.append(
                Refutation(self._number, step, goal.narrowed, goal.chosen, goal.lemmas)
            )
            self._due_cell = goal.cell
        goal.cases.discard(case)
        if case == c.EVERY_CASE or not goal.cases:
            self._goals.pop()

    def _run_codes(self, goal: _Goal, step: c.Step) -> None:
        """RUN_CODES: close every open case."""
        claim, cell = self._claim, self._own_cell(goal)
        claim.require(step.target == c.EVERY_CASE and not len(step.indices))
        claim.require(is_in_range(claim, cell), OUT_OF_RANGE)
        try:
            self._confirm(open_lane(claim, cell, goal.cases, self._notice_time) is None)
        except TooManyCodes:
            claim.require(False, f"step {self._number} has too many codes to run")
        self._goals.pop()

    def _confirm(self, is_refuted: bool) -> None:
        self._claim.require(is_refuted, f"step {self._number} does not refute its case")

    def _settle(self) -> None:
        due, self._due = self._due, []
        if due:
            self._bounded_layer = 0
            self._passes.run(partial(confirm_refutations, self._claim, self._due_cell, due))
