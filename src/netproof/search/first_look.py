"""Easy claims, decided with the reference checker's own passes before any kernel is loaded.

It is CROWN with a few splits of the inputs, and a short attack. It gives up once it has done about
the work that loading or compiling the kernels would take.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from netproof.checker.cell import Cell, first_cell, narrow_input
from netproof.checker.claim import Claim, Rejected
from netproof.checker.rule import tightening_work
from netproof.jit.status import Thrift
from netproof.model import certificate as c
from netproof.model.maps import Floats
from netproof.search.attack import confirm, descend
from netproof.search.candidates import middle_of, scatter
from netproof.search.codes import CodeRuns, is_quick, work_of_all
from netproof.search.gradients import Slacks
from netproof.search.options import Deadline
from netproof.search.plain_steps import refute, tighten
from netproof.search.ranges import close_by_range
from netproof.search.strategy import Findings, Replay, SearchTask

_THRIFT = Thrift("netproof.search.cellwise.input_splitting", "explore")
_STARTS, _STEPS = 16, 20
_ROW_WORK = 1e-4
_MOST_SPLITS = 24  # one inside another. A claim that needs more is tight


class _GivenUp(Exception):
    """The kernels are to take over."""


@dataclass
class FirstLook:
    replay: Replay
    deadline: Deadline
    cells: int = 0
    findings: Findings = field(default_factory=dict)
    low_points: list[Floats] = field(default_factory=list)
    _work: float = 0.0

    @np.errstate(all="ignore")
    def proofs(self, claims: Iterable[Claim]) -> tuple[c.Proof, ...] | None:
        """One for each region; or None, perhaps with `findings`."""
        proofs = []
        try:
            for number, claim in enumerate(claims):
                if claim.network.is_quantised:
                    proofs.append(self._run_codes(number, claim))
                    continue
                self._spend(claim, len(claim.region.cases))
                proofs.append(c.join(self._prove(number, claim)))
        except (_GivenUp, Rejected):
            return None
        return tuple(proofs)

    def _spend(self, claim: Claim, cases: int) -> None:
        rows = cases * (
            len(claim.region.constraints) + max(map(len, claim.region.cases), default=0)
        )
        work = tightening_work(claim.network) + _ROW_WORK * rows
        if not _THRIFT.affords(self._work, work):
            raise _GivenUp
        self._work += work
        self.deadline.notice()

    def _run_codes(self, number: int, claim: Claim) -> c.Proof:
        """Bounds at a quantiser's ties need the kernels' own ways, so only this is tried."""
        if not (is_quick(claim, 0) and claim.region.cases):
            raise _GivenUp
        goal = (strategy := CodeRuns(claim)).first_goal(range(len(claim.region.cases)))
        if not is_quick(claim, self._work + work_of_all(claim, goal.cell)):
            raise _GivenUp
        (done,) = strategy.advance(
            SearchTask(strategy, [goal], (), 0, self.deadline, 0, self.replay)
        )
        self.cells, self._work = self.cells + 1, self._work + done.work
        self.findings = {name: replace(x, region=number) for name, x in done.findings.items()}
        if done.goals or done.findings or done.is_stuck:
            raise _GivenUp
        return done.steps

    def _prove(self, number: int, claim: Claim) -> list[c.Proof]:
        variables, steps = claim.network.starts[-1], list[c.Proof]()
        goals = [(first_cell(claim), list(range(len(claim.region.cases))), 0)]
        while goals:
            cell, cases, splits = goals.pop()
            self._spend(claim, len(cases))
            self.cells += 1
            if not (tighten(claim, cell, steps) and cases):
                raise _GivenUp
            cases = refute(claim, cell, cases, steps)
            if cases and not splits:
                closed, cases = close_by_range(claim, cell, cases, self.deadline)
                steps += closed
            if cases and splits in (0, _MOST_SPLITS // 2):
                self._attack(number, claim, cell, cases)
            if cases and claim.network.has_decisions:  # only the kernels split on those
                raise _GivenUp
            if cases:
                i, middle = _choose_split(claim, cell, cases, splits)
                steps.append(c.one_step(variables, c.SPLIT_BELOW_FIRST, 0, [i], middle))
                for half, keeps_below in (cell, False), (cell.copy(), True):
                    narrow_input(claim, half, i, middle, keeps_below)
                    goals.append((half, cases, splits + 1))
        return steps

    def _attack(self, number: int, claim: Claim, cell: Cell, cases: list[int]) -> None:
        starts = scatter(_box(claim, cell), _STARTS, np.random.default_rng(0))
        found = descend(
            Slacks(claim, cases), starts, np.arange(_STARTS), _STEPS, self.deadline, True
        )
        self.low_points[-1:] = [found.point]
        if found.slack <= 0:  # a deeper point says more, and is likelier to survive rounding
            start = Slacks(claim, cases), found.point[None], np.zeros(1, np.int64)
            found = descend(*start, _STEPS, self.deadline, floor=-np.inf)
            findings = confirm(claim, found, self.replay, self.deadline)
            self.findings = {name: replace(x, region=number) for name, x in findings.items()}
            raise _GivenUp


def _box(claim: Claim, cell: Cell) -> Floats:
    return np.column_stack([cell.lower, cell.upper])[: claim.network.inputs]


def _choose_split(claim: Claim, cell: Cell, cases: list[int], splits: int) -> tuple[int, float]:
    """The input across which the slack's slope varies most, and its middle."""
    box, slacks = _box(claim, cell), Slacks(claim, cases)
    by_case, run = slacks.by_case(scatter(box, _STARTS, np.random.default_rng(0)).T)
    slopes = np.nan_to_num(slacks.gradient(run, by_case.argmin(axis=0))[0])
    scores = np.ptp(slopes, axis=1) + np.abs(slopes).mean(axis=1) / 4
    i = int(np.argmax((scores + scores.mean() / 16 + 1e-300) * np.ptp(box, axis=1)))
    if (
        splits == _MOST_SPLITS
        or not box[i, 0] < (middle := middle_of(claim, i, *box[i])) < box[i, 1]
    ):
        raise _GivenUp
    return i, middle
