"""Proved bounds on the outputs and the state of a loop in continuous time: over all of its time, or
in each sub-step. Each is a claim that no value goes far past the sampled runs."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np

from netproof.analyses.continuous.attempts import Attempts, Wanted
from netproof.analyses.margin import short_below
from netproof.analyses.ranges.narrowing import Extent
from netproof.analyses.ranges.objectives import measuring
from netproof.checker.door import Judge
from netproof.claims.continuous.problem import ContinuousProblem, continuous_problem
from netproof.claims.graph import ViolatedCondition
from netproof.claims.statement import Statement
from netproof.model.clock import time_limit
from netproof.model.evidence import Evidence
from netproof.model.maps import Floats
from netproof.runtimes.model import Model
from netproof.search.continuous.sampling import RunSurvey
from netproof.search.continuous.sensitivity import Demand, demand_of
from netproof.search.continuous.simulation import CLOSE
from netproof.search.options import Deadline, Options
from netproof.search.prover import TIME_RAN_OUT

_FIRST_GAP, _WIDEST_GAP = 0.25, 2.0**8
_FEWEST_SUBSTEPS = 64


@dataclass
class Bounds:
    """The sides are each value and then its negation, so every bound is a lower one."""

    problem: ContinuousProblem
    names: list[str]
    surveys: Sequence[RunSurvey] = ()
    proved: dict[ViolatedCondition, Fraction] = field(default_factory=dict)  # its text is the side
    substeps: tuple[int, ...] = ()  # of each period, in the proof of those
    is_finished: bool = False
    interrupted: bool = False
    obstacle: str = TIME_RAN_OUT
    notes: tuple[str, ...] = ()

    def extents(self) -> list[Extent]:
        lowest: list[Fraction | None] = [None] * (2 * len(self.names))
        for means, level in self.proved.items():
            known = lowest[side := int(str(means.text))]
            lowest[side] = level if known is None else min(known, level)
        seen = [
            Fraction(f"{x:.9g}") if abs(x) < np.inf else None
            for x in _least_seen(self.surveys, len(lowest))
        ]
        seen = [
            x if x is None or low is None else max(x, low)
            for x, low in zip(seen, lowest, strict=True)
        ]
        sides = zip(lowest[::2], lowest[1::2], seen[::2], seen[1::2], strict=True)
        return [Extent(a, b and -b, c, d and -d) for a, b, c, d in sides]


def continuous_bounds(
    statement: Statement,
    models: Sequence[Model],
    wanted: Wanted,
    options: Options,
    precision: float,
    by_step: bool = False,
) -> Bounds:
    """With `by_step`, the statement must have one region."""
    terms = (measured := measuring(statement)).parts[0].conditions
    pairs = ((term, replace(term, tree=["<", *term.tree[1:]])) for term in terms)
    sides = tuple(replace(t, text=str(n)) for n, t in enumerate(t for pair in pairs for t in pair))
    parts = tuple(part.only(sides) for part in measured.parts)
    problem = continuous_problem(replace(measured, parts=parts), models)
    found, judge = (
        Bounds(problem, [term.text for term in terms]),
        Judge(problem, options.granted, options.jobs),
    )
    try:
        with suppress(TimeoutError), time_limit(options.timeout):
            attempts = Attempts(problem, judge, wanted, options, CLOSE)
            reasons, found.notes = judge.objections(
                wanted, attempts.inhabitants.added_to(Evidence())
            )
            narrowing = _Narrowing(attempts, found, by_step)
            narrowing.run(precision, next(iter(reasons.values()), None))
    except KeyboardInterrupt:
        found.interrupted, found.obstacle = True, "interrupted"
    return found


def _least_seen(surveys: Sequence[RunSurvey], sides: int) -> Floats:
    each = [[s.sharpened(s.closest(side)).slack for side in range(sides)] for s in surveys]
    return np.asarray(np.min([[np.inf] * sides, *each], axis=0))


class _Narrowing:
    def __init__(self, attempts: Attempts, found: Bounds, by_step: bool) -> None:
        self._attempts, self._found, self._by_step = attempts, found, by_step

    def run(self, precision: float, objection: str | None) -> None:
        """Each side has a gap, as a share of its value's width, and a least gap that may do."""
        attempts, found = self._attempts, self._found
        attempts.survey()
        found.surveys, sides = attempts.surveys, 2 * len(found.names)
        losses = (survey.loss(attempts.problem.plant) for survey in attempts.surveys)
        if obstacle := objection or next(filter(None, losses), None):
            found.obstacle, found.is_finished = obstacle, True
        shares, least = np.full(sides, _FIRST_GAP), np.full(sides, precision)
        proved = shares
        while not found.is_finished:
            known, is_first = len(attempts.suspects), not found.proved
            holds, is_late = self._try(shares, attempts.patience(is_first))
            found.surveys, new = attempts.surveys, attempts.suspects[known:]
            if holds:
                found.is_finished, proved = bool((shares <= least).all()), shares
                shares = np.maximum(shares / 4, least)
            elif is_late and not is_first:
                return
            elif is_late or not new or self._demands() is not None:  # no sampled run fails
                blamed = [int(str(one.broken.text)) for one in new[-1:] if one.broken]
                least[blamed or slice(None)] = 4 * shares[blamed or slice(None)]
                shares = np.maximum(shares, least if is_first else np.minimum(least, proved))
                found.is_finished = bool(
                    least.max() > _WIDEST_GAP if is_first else (shares >= proved).all()
                )

    def _try(self, share: Floats, deadline: Deadline) -> tuple[bool, bool]:
        """Whether the bounds hold, and whether time ran out."""
        attempts, found = self._attempts, self._found
        seen = _least_seen(attempts.surveys, 2 * len(found.names))
        widths = np.maximum(
            -seen.reshape(-1, 2).sum(axis=1), 2.0**-10 * abs(seen).reshape(-1, 2).max(axis=1)
        )
        self._gaps = share * np.where(widths > 0, widths, 2.0**-10 * (widths.max() or 1)).repeat(2)
        self._floors = seen - self._gaps
        levels, asked = dict[ViolatedCondition, Fraction](), list[ContinuousProblem]()

        def level(reduced: ContinuousProblem, means: ViolatedCondition) -> Fraction:
            if not asked or asked[-1] is not reduced:
                asked.append(reduced)
                levels.clear()
            levels[means] = self._level(reduced, means)
            return levels[means]

        periods = attempts.surveys[0].runs.periods
        least = 1 << ((_FEWEST_SUBSTEPS - 1) // periods).bit_length() if self._by_step else 1
        attempt = attempts.proof(attempts.problem, self._demands, level, deadline, least)
        if holds := attempts.holds(attempt):
            assert asked[-1].discretisation is not None
            found.proved, found.substeps = levels, asked[-1].discretisation.substeps
        elif attempt and attempt.found.gaps:
            found.obstacle = next(iter(attempt.found.gaps.values())).reason
        return holds, bool(attempt and attempt.is_late)

    def _demands(self) -> list[Demand] | None:
        surveys, floors = self._attempts.surveys, np.append(self._floors, 0)[:, None]
        if not self._by_step:
            is_false = (_least_seen(surveys, len(self._floors)) <= self._floors).any()
            return None if is_false else [demand_of(s, s.slacks - floors) for s in surveys]
        slacks = surveys[0].slacks[:, :-1]
        gaps = slacks - slacks.min(axis=2, keepdims=True) + self._gaps[:, None] / 4
        demand = demand_of(
            surveys[0], np.pad(gaps, ((0, 0), (0, 1), (0, 0)), constant_values=np.inf)
        )
        # Sampled disturbances do not reach as far as the worst do.
        outputs, states = self._attempts.problem.model.outputs, surveys[0].states.shape[1]
        self._reach = np.hstack(
            [demand.linear.reach[:, -outputs:], demand.linear.reach[:, :states]]
        )
        return [demand]

    def _level(self, reduced: ContinuousProblem, means: ViolatedCondition) -> Fraction:
        side, survey = int(str(means.text)), self._attempts.surveys[0]
        floor = self._floors[side]
        if self._by_step:
            assert reduced.discretisation is not None
            first, last = span_of(means, reduced.discretisation.substeps)
            low, high = np.searchsorted(survey.instants, [first, last], "right") - 1
            own = survey.slacks[low : high + 1 + (survey.instants[high] < last), side]
            floor = (
                min(own.min(), own[:, 0].min() - self._reach[means.step, side // 2])
                - self._gaps[side] / 4
            )
        return short_below(Fraction(floor), Fraction(self._gaps[side] / 64))


def span_of(means: ViolatedCondition, substeps: Sequence[int]) -> tuple[float, float]:
    """The instants that a case is about, in periods."""
    if means.substep is None:
        return means.step, means.step
    first, last = (
        means.step + n / substeps[means.step] for n in (means.substep, means.substep + 1)
    )
    return first, last
