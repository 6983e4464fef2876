"""Shares the time between the sides: cheap bounds on all of them first, then a claim at a time."""

import heapq
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from netproof.analyses.margin import has_few_values, suits_exact_descent
from netproof.analyses.ranges.incumbents import FARTHEST, PRECISION, Aim, Gaps, Incumbents
from netproof.analyses.ranges.objectives import Levels, Objective, RangeQuery
from netproof.analyses.ranges.proved_bounds import ProvedBounds
from netproof.checker.door import Judge
from netproof.claims.problem import Problem
from netproof.model import clock
from netproof.model.errors import NoAnswer
from netproof.model.evidence import Candidate
from netproof.model.verdict import Arithmetic
from netproof.search.cellwise.windows import windows_for
from netproof.search.options import Deadline, Options
from netproof.search.prover import TIME_RAN_OUT
from netproof.search.session import is_interrupt

_FIRST_PATIENCE = 0.5  # seconds for one verification
_EXACT_PATIENCE, _LOOP_PATIENCE = 2.0, 30.0
_MOST_FIRST_GROUPS = 64


class Extent(NamedTuple):
    lower: Fraction | None  # None if no bound was proved
    upper: Fraction | None
    least_seen: Fraction | None  # None if no point gave a finite value
    greatest_seen: Fraction | None


class Extents(NamedTuple):
    rows: tuple[Extent, ...]
    is_finished: bool  # whether more time would be of no use
    interrupted: bool
    obstacle: str  # why a side may have no bound


def extents(
    query: RangeQuery, judge: Judge, arithmetics: frozenset[Arithmetic], options: Options, aim: Aim
) -> Extents:
    """Bounds that hold in all of these arithmetics, on the union of the regions. The judge is
    one for the query's problem."""
    try:
        search = _Narrowing(query.problem, judge, query.objectives, arithmetics, options, aim)
    except TimeoutError:
        return Extents(
            (Extent(None, None, None, None),) * len(query.labels), False, False, TIME_RAN_OUT
        )
    is_finished = interrupted = False
    try:
        search.run()
        is_finished = True
    except (TimeoutError, NoAnswer):  # the latter from a margin that had no time
        pass
    except BaseException as error:
        if not (interrupted := is_interrupt(error)):
            raise
        search.obstacle = "interrupted"
    return Extents(search.extents(), is_finished, interrupted, search.obstacle)


@dataclass(order=True)
class _Group:
    """Sides that are tried in one claim. The group that has had the least time goes next."""

    seconds: float
    sides: list[int] = field(compare=False)
    patience: float = field(compare=False)
    stride: float = field(default=4.0, compare=False)  # by which the next try divides the gap
    reach: float = field(default=0.25, compare=False)  # the gap tried, for sides with no bound

    def halves(self) -> list["_Group"]:
        half = len(self.sides) // 2
        return [replace(self, sides=s) for s in (self.sides[:half], self.sides[half:]) if s]


class _Narrowing:
    def __init__(
        self,
        problem: Problem,
        judge: Judge,
        objectives: Sequence[Objective],
        arithmetics: frozenset[Arithmetic],
        options: Options,
        aim: Aim,
    ) -> None:
        sides = [objective.with_sides() for objective in objectives]
        self._deadline = Deadline(options.timeout)
        self._proved = ProvedBounds(
            problem, judge, sides, arithmetics, replace(options, progress=None)
        )
        self._seen = Incumbents(problem, self._proved.claims, sides)
        self._gaps = Gaps(self._proved.floats, self._seen.least, aim)
        self._is_long_loop = bool(windows_for(problem.network))
        self._progress, self._cells, self._count = options.progress, 0, len(sides[0].rows)
        self._attained: dict[int, Fraction] = {}  # values seen that are known exactly
        self._can_be_exact = (
            arithmetics == {Arithmetic.REAL}
            and aim.precision <= PRECISION
            and suits_exact_descent(problem)
            and not any(objective.premises for objective in objectives)
        )
        self._has_few_values = has_few_values(problem, arithmetics)
        self._can_meet = self._has_few_values and not problem.graph
        self.obstacle = TIME_RAN_OUT

    def extents(self) -> tuple[Extent, ...]:
        proved, seen = self._proved.exact, list[Fraction | None]()
        for side, (bound, least) in enumerate(zip(proved, self._seen.least, strict=True)):
            value = self._attained.get(side, Fraction(str(least)) if least < np.inf else None)
            # A run in binary64 can pass an exactly tight bound by its own rounding.
            seen.append(value if bound is None or value is None else max(bound, value))
        sides = zip(proved[::2], proved[1::2], seen[::2], seen[1::2], strict=True)
        return tuple(Extent(a, b and -b, c, d and -d) for a, b, c, d in sides)

    def run(self) -> None:
        self._proved.raise_by_intervals()  # this much is done whatever the timeout
        self._seen.sample(self._deadline)
        if self._is_long_loop:  # its steps share all the work, which only the search does quickly
            self._try_together()
            return
        if self._can_meet and self._meet_values_seen(Deadline(self._deadline.left / 2)):
            return
        cost = self._at_the_root(is_optimised=False)
        self._seen.descend(range(self._count), Deadline(min(self._deadline.left / 8, 30)))
        self._deadline.notice()
        if not self._has_few_values:
            self._gaps.noise = self._seen.rounding_noise()
        if 16 * cost < self._deadline.left:
            cost = max(cost, self._at_the_root(is_optimised=True) / 2)
        self._by_verifying(cost)
        if self._can_be_exact:
            self._finish_exactly()

    def _meet_values_seen(self, deadline: Deadline) -> bool:
        """Claims that no side goes past what was seen, until that holds or is left undecided."""
        self._seen.descend(range(self._count), Deadline(deadline.left / 8))
        while deadline.left and np.isfinite(before := self._seen.least.copy()).all():
            levels = dict(enumerate(map(Fraction, before.tolist())))
            holds, outcome = self._proved.raise_by_verifying(levels, deadline.left)
            if outcome.interrupted:
                raise KeyboardInterrupt
            self._cells += outcome.cells
            if holds:
                self._attained |= levels
                return True
            for name, candidate in outcome.candidates.items():
                self._seen.learn(candidate, name, levels)
            if (self._seen.least == before).all():
                break
        return False

    def _at_the_root(self, is_optimised: bool) -> float:
        """Returns the seconds that it took."""
        began = clock.now()
        if sides := self._gaps.open():
            self._deadline.notice()
            self._proved.raise_at_the_root(sides, is_optimised, self._deadline)
        return clock.now() - began

    def _by_verifying(self, cost: float) -> None:
        """Sides share a claim while bounding the hidden units for each would take too long."""
        sides = self._gaps.open()
        count = int(min(self._deadline.left / (16 * cost + 1e-9), len(sides), _MOST_FIRST_GROUPS))
        parts = np.array_split(np.array(sides, np.int64), max(count, 1))
        patience = max(_FIRST_PATIENCE, 3 * cost)
        self._take_turns([_Group(0.0, part.tolist(), patience) for part in parts])

    def _try_together(self) -> None:
        patience = min(self._deadline.left / 2, _LOOP_PATIENCE)
        self._take_turns([_Group(0.0, self._gaps.open(), patience, reach=0.125)])

    def _take_turns(self, waiting: list[_Group]) -> None:
        while waiting:
            group = heapq.heappop(waiting)
            group.sides = self._gaps.open(group.sides)
            for following in self._try(group) if group.sides else ():
                heapq.heappush(waiting, following)
            if self._progress:
                self._progress(1 - len(self._gaps.open()) / self._count, self._cells)

    def _try(self, group: _Group) -> list[_Group]:
        """One claim about the group. Returns what is to be tried later in its place."""
        self._deadline.notice()
        if not (levels := self._gaps.levels(group.sides, group.stride, group.reach)):
            return []
        began = clock.now()
        holds, outcome = self._proved.raise_by_verifying(
            levels, min(group.patience, self._deadline.left)
        )
        if outcome.interrupted:
            raise KeyboardInterrupt
        taken = clock.now() - began
        self._cells += outcome.cells
        group.seconds += taken
        if holds:
            group.stride = min(group.stride ** (2 if 4 * taken < group.patience else 1), 64)
            group.patience = max(group.patience, 3 * taken)
            return [group]
        if outcome.candidates:
            return self._refuted(group, levels, outcome.candidates, taken)
        gaps = sorted(outcome.gaps.items(), reverse=True)
        return self._undecided(group, levels, [gap.reason for _, gap in gaps] or [self.obstacle])

    def _refuted(
        self, group: _Group, levels: Levels, found: Mapping[Arithmetic, Candidate], taken: float
    ) -> list[_Group]:
        began = clock.now()
        for name, candidate in sorted(found.items(), reverse=True):
            if not self._seen.learn(candidate, name, levels):
                self.obstacle, self._gaps.ceilings[:] = "an output is infinite or NaN", -np.inf
        self._seen.descend(group.sides, Deadline(min(taken + 0.05, self._deadline.left)))
        group.stride = max(math.sqrt(group.stride), 2)
        group.seconds += clock.now() - began
        is_cheap = taken < group.patience / 8 and not self._is_long_loop
        return group.halves() if is_cheap else [group]

    def _undecided(self, group: _Group, levels: Levels, reasons: list[str]) -> list[_Group]:
        self.obstacle = reasons[0]
        if TIME_RAN_OUT in reasons:
            group.stride, group.patience = max(math.sqrt(group.stride), 1.1), 1.5 * group.patience
            group.reach *= 4
            return group.halves()
        if any(self._proved.exact[side] is None for side in levels):
            group.reach = 16 * max(group.reach, 1) ** 2
            return [group] if group.reach < FARTHEST else []
        if len(levels) == 1:
            self._gaps.ceilings[list(levels)] = float(*levels.values())
        group.stride = 2
        return group.halves()

    def _finish_exactly(self) -> None:
        for side in range(self._count):
            self._deadline.notice()
            share = self._deadline.left / (self._count - side)
            found = self._proved.raise_by_margin(side, min(share, _EXACT_PATIENCE))
            if found.lower == found.upper:
                self._attained[side] = found.upper
            if found.interrupted:
                raise KeyboardInterrupt
