"""Depth-first branch and bound on the kinks of units, with a linear programme at each cell.

Every split removes a kink and a cell without any is settled exactly, so this is complete.
"""

import dataclasses
import math
import time
from fractions import Fraction

import numpy as np

from netproof.arithmetic.lanes import WIDTH
from netproof.checker import tables as t
from netproof.checker import units as u
from netproof.checker.claim import Claim
from netproof.checker.exact import refutes_exactly
from netproof.checker.rule import new_work
from netproof.checker.steps import narrow, refutation_bound
from netproof.model import certificate as c
from netproof.model.network import Floats
from netproof.search import attack, tape
from netproof.search.bounds import new_insight, tighten_bent_units
from netproof.search.exact_programme import is_rational, solve_exactly
from netproof.search.goals import Goal, Method, Progress
from netproof.search.hull import inner_kinks, kinks
from netproof.search.programme import Answer, Programme
from netproof.search.replay import confirm_near, replay

_NEGLIGIBLE = 1e-9


def split_units(claim: Claim, goal: Goal, pause: float, deadline: float) -> Progress:
    """Work on the goal until it is proved or `time.monotonic()` reaches `pause`."""
    case, *others = np.flatnonzero(goal.is_open).tolist()
    if not others:
        return _Dive(claim, goal, case, deadline).run(pause)
    alone = np.arange(len(goal.is_open)) == case
    share = goal.share / (1 + len(others))
    goals = [
        goal._replace(is_open=alone, share=share),
        goal._replace(is_open=goal.is_open & ~alone, share=goal.share - share),
    ]
    focus = tape.one_step(len(goal.cell), c.FOCUS, case)
    return Progress(focus, goals, 0, goal.cell[: claim.network.inputs, u.LOWER], math.inf)


class _Dive:
    def __init__(self, claim: Claim, goal: Goal, case: int, deadline: float) -> None:
        self._claim, self._case, self._deadline = claim, case, deadline
        self._variables = len(goal.cell)
        self._work, self._trace = new_work(claim.net), attack.new_trace(claim.net)
        self._kinks = kinks(claim.net.units)
        self._steps: list[c.Proof] = []
        self._stack = [goal._replace(cell=self._tightened(goal.cell), method=Method.UNITS)]
        centre = goal.cell[: claim.network.inputs, [u.LOWER, u.UPPER]].mean(axis=1)
        self._progress = Progress(tape.join(self._variables, []), [], 0, centre, math.inf)

    def _tightened(self, cell: Floats) -> Floats:
        net, tighter = self._claim.net, cell.copy()
        record = tape.new_tape(self._variables, 1, 0, 1)
        reach = new_insight(net, self._claim.rows).reach
        tighten_bent_units(net, tighter, self._work, reach, record)
        if (tighter[:, u.LOWER] > tighter[:, u.UPPER]).any():
            return cell  # empty, but it takes the LP's ray to say so
        self._steps.append(tape.take_proof(record))
        return tighter

    def run(self, pause: float) -> Progress:
        progress, first = self._progress, self._stack[0].cell
        if self._refute_by_range(first):
            self._stack.pop()
        elif self._claim.net.units[:, t.SMOOTH].any():
            progress.is_stuck = True
        else:
            programme = Programme(self._claim, first, self._case)
            while self._stack and not (progress.findings or progress.is_stuck):
                progress.cells += 1
                self._visit(programme)
                if time.monotonic() > pause:
                    break
        progress.steps, progress.goals = tape.join(self._variables, self._steps), self._stack[::-1]
        return progress

    def _refute_by_range(self, cell: Floats) -> bool:
        """An output that is clipped to its limit meets it exactly, however big the network."""
        network, region = self._claim.network, self._claim.region
        ranges = cell[network.starts[-2] :, [u.LOWEST, u.HIGHEST]].tolist()
        for r, row in enumerate(region.cases[self._case], len(region.constraints)):
            least = sum(min(a * Fraction(end) for end in ranges[i]) for i, a in row.outputs)
            if row.strict and least + row.constant == 0:
                if self._refute_exactly(cell, {self._variables + r: Fraction(1)}):
                    return True
        return False

    def _visit(self, programme: Programme) -> None:
        """Close the top goal, split it, or record why neither can be done."""
        cell = self._stack[-1].cell
        programme.restrict(cell)
        answer = programme.solve(self._deadline, enough=1e-6)
        if answer and answer.slack > 0:
            if self._refute(cell, answer):
                self._stack.pop()
                return
            answer = programme.solve(self._deadline)
        if answer is None or math.isinf(answer.slack):
            self._settle(cell)
        elif answer.slack > 0 and self._refute(cell, answer):
            self._stack.pop()
        elif not self._try_point(cell, answer.inputs):
            self._branch(cell, programme, answer)

    def _bound(self, cell: Floats, answer: Answer) -> float:
        net, rows = self._claim.net, self._claim.rows
        if not np.abs(answer.numbers).max(initial=0) <= t.LARGEST:
            return -math.inf
        return refutation_bound(
            net, rows, cell, self._work, self._case, answer.indices, answer.numbers
        )

    def _refute(self, cell: Floats, answer: Answer) -> bool:
        # A multiplier of 0 goes without saying for a row, or a unit that is off.
        is_live = np.append(cell[:, u.HIGHEST] != 0, False)
        is_needed = (answer.numbers != 0) | is_live[np.minimum(answer.indices, len(cell))]
        indices, numbers = answer.indices[is_needed], answer.numbers[is_needed]
        fractions, exponents = np.frexp(numbers)
        short = np.ldexp(np.round(fractions * 2**20), exponents - 20)  # these compress well
        for choice in (short, numbers):
            if self._bound(cell, answer._replace(indices=indices, numbers=choice)) > 0:
                step = tape.one_step(self._variables, c.REFUTE, self._case, indices, choice)
                self._steps.append(step)
                return True
        return False

    def _refute_exactly(self, cell: Floats, entries: dict[int, Fraction]) -> bool:
        if not refutes_exactly(self._claim, cell, self._case, entries):
            return False
        step = tape.one_step(self._variables, c.REFUTE_EXACTLY, self._case)
        self._steps.append(dataclasses.replace(step, exact=(tuple(entries.items()),)))
        return True

    def _try_point(self, cell: Floats, point: Floats) -> bool:
        claim, progress = self._claim, self._progress
        low, high = cell[: len(point), u.LOWER], cell[: len(point), u.UPPER]
        near = _NEGLIGIBLE * (high - low)
        point = np.where(point <= low + near, low, np.where(point >= high - near, high, point))
        self._trace.h[: len(point)] = point
        slack = attack.slack_at(claim.net, claim.rows, self._trace, self._case)
        self._last_point = point
        if slack < progress.slack:
            progress.point, progress.slack = point, slack
        if slack <= _NEGLIGIBLE:
            progress.findings = confirm_near(claim, point, self._deadline)
        return bool(progress.findings)

    def _branch(self, cell: Floats, programme: Programme, answer: Answer) -> None:
        bent = programme.hull.bent
        is_unsplit = inner_kinks(self._kinks[bent], cell[bent]).any(axis=1)
        heights = cell[bent, u.HIGHEST] - cell[bent, u.LOWEST]
        gaps = answer.gaps * (is_unsplit & (answer.gaps > _NEGLIGIBLE * heights))
        if not gaps.any():
            self._progress.point = self._last_point
            self._settle(cell)
            return
        self._bound(cell, answer)
        g = np.abs(self._work.g[self._work.place[bent] * WIDTH])
        choice = int(np.argmax(gaps * (g + _NEGLIGIBLE)))
        self._split(int(bent[choice]), answer.z[choice], answer.slack)

    def _split(self, unit: int, z: float, bound: float) -> None:
        goal = self._stack.pop()
        inner = self._kinks[unit, inner_kinks(self._kinks[[unit]], goal.cell[[unit]])[0]]
        kink = float(inner[np.abs(inner - z).argmin()])
        below_first = bool(z <= kink)
        kind = c.SPLIT_BELOW_FIRST if below_first else c.SPLIT_ABOVE_FIRST
        self._steps.append(tape.one_step(self._variables, kind, 0, [unit], [kink]))
        for keep_below in (not below_first, below_first):
            cell = goal.cell.copy()
            narrow(self._claim.net, cell, unit, kink, keep_below)
            self._stack.append(goal._replace(cell=cell, share=goal.share / 2, bound=bound))

    def _settle(self, cell: Floats) -> None:
        """Floats have nothing more to say about this cell."""
        claim, progress = self._claim, self._progress
        if claim.is_rounded or not is_rational(claim.network):
            progress.is_stuck = True
            return
        entries, point, gaps = solve_exactly(claim, cell, self._case, self._deadline)
        if point is None:
            progress.is_stuck = not self._refute_exactly(cell, entries)
            if not progress.is_stuck:
                self._stack.pop()
        elif findings := replay(claim, point):
            progress.findings = findings
        elif any(gaps.values()):
            self._split(max(gaps, key=gaps.__getitem__), 0.0, 0.0)
        else:
            progress.is_stuck = True
