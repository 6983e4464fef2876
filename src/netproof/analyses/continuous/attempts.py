"""Attempts at a proof about a loop in continuous time.

Sampled runs show how much slack there is, and a discretisation is chosen to fit it. When the search
of that graph suspects a run, the run is simulated. Unless it really fails, the next is finer.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from netproof.analyses.inhabitants import Inhabitants, inhabitants
from netproof.analyses.margin import shifted
from netproof.analyses.verify import Searches
from netproof.checker.claim import Rejected
from netproof.checker.door import Judge
from netproof.claims.compiled_problem import HORIZONS
from netproof.claims.continuous.problem import ContinuousProblem
from netproof.claims.graph import ENCLOSED, ViolatedCondition
from netproof.claims.numbers import approximate
from netproof.claims.replay import violation
from netproof.model.errors import InputError
from netproof.model.evidence import Candidate, Gap
from netproof.model.maps import Floats
from netproof.model.verdict import Arithmetic
from netproof.search.continuous.boxes import Fineness
from netproof.search.continuous.planning import NoEnclosure, discretisation_for
from netproof.search.continuous.sampling import PARTS, RunStart, RunSurvey, Sampler
from netproof.search.continuous.sensitivity import Demand
from netproof.search.continuous.simulation import FINE, ROUGH, Simulator
from netproof.search.options import Deadline, Options
from netproof.search.prover import TIME_RAN_OUT
from netproof.search.session import Searched

_ATTEMPTS = 8
_MOMENT = 16  # parts of a period
_TOO_TIGHT = "the claim is too tight for the finest discretisation that was tried"
_OR_RESTLESS = ", or fails only under a disturbance that changes very often"

Wanted = Collection[Arithmetic]
# The level below which a case's slack must not fall, given the problem that it is a case of.
Levels = Callable[[ContinuousProblem, ViolatedCondition], Fraction]


class Suspect(NamedTuple):
    region: int
    start: RunStart
    broken: ViolatedCondition | None  # in the graph; None if it only left a box


class Attempt(NamedTuple):
    found: Searched
    judge: Judge  # of the problem that its certificate is about
    suspect: Suspect | None = None

    @property
    def is_late(self) -> bool:
        return any(gap.reason == TIME_RAN_OUT for gap in self.found.gaps.values())


class Attempts:
    """They raise `KeyboardInterrupt` and `TimeoutError`."""

    def __init__(
        self,
        problem: ContinuousProblem,
        judge: Judge,
        wanted: Wanted,
        options: Options,
        tolerance: float = ROUGH,
    ) -> None:
        self.problem, self.wanted, self.done = problem, problem.decidable(wanted), list[Searched]()
        self._judge, self._options, self._tolerance = judge, options, tolerance
        self.deadline = Deadline(options.timeout)
        self.inhabitants = inhabitants(problem, wanted, options)
        self.inhabitants.require_none_empty()
        simulator, regions = Simulator(problem, self.wanted), problem.specification.regions
        self.samplers = [Sampler(problem, simulator, number) for number in range(len(regions))]
        self.suspects = list[Suspect]()
        self.horizon, self.surveys = HORIZONS[0], list[RunSurvey]()

    def survey(self) -> None:
        """Sample every region, with the runs that were suspected so far."""
        self.surveys = []
        for number, sampler in enumerate(self.samplers):
            known = [x for (own, _), x in self.inhabitants.points.items() if own == number]
            more = (
                known or [sampler.region.centre],
                [s.start for s in self.suspects if s.region == number],
                self._tolerance,
            )
            self.surveys.append(sampler.sampled(sampler.part.steps or self.horizon, *more))

    def proof(
        self,
        problem: ContinuousProblem,
        demands: Callable[[], Sequence[Demand] | None],
        levels: Levels | None = None,
        deadline: Deadline | None = None,
        least: int = 1,
    ) -> Attempt | None:
        """The best of ever finer ones, from so many sub-steps in a period. Each suspect joins the
        sampled runs, after which `demands` may find that there can be no proof, and give None."""
        best, fineness = None, Fineness(least=least)
        for _ in range(_ATTEMPTS // 2 if problem.breach else _ATTEMPTS):
            if (asked := demands()) is None:
                break
            latest = self._attempt(problem, asked, fineness, levels, deadline or self.deadline)
            if not best or len(latest.found.proved) >= len(best.found.proved):
                best = latest
            if (finer := self._refined(fineness, latest, bool(problem.breach))) is None:
                break
            fineness = finer
            if latest.suspect and not problem.breach:
                self.suspects.append(latest.suspect)
                self._tolerance = max(self._tolerance / 10, FINE)
                self.survey()
        return best

    def patience(self, is_first: bool) -> Deadline:
        """For one of a series of bounds. The first must leave time to try a looser one."""
        return Deadline(self.deadline.left / (3 if is_first else 1))

    def holds(self, attempt: Attempt | None, is_one_run: bool = False) -> bool:
        """Whether the door takes it, in every arithmetic. One run is a region of its own."""
        points = Inhabitants() if is_one_run else self.inhabitants
        evidence = attempt and points.added_to(attempt.found)
        return bool(
            attempt and evidence and all(attempt.judge.verdicts(self.wanted, evidence).values())
        )

    def _attempt(
        self,
        problem: ContinuousProblem,
        demands: Sequence[Demand],
        fineness: Fineness,
        levels: Levels | None,
        deadline: Deadline,
    ) -> Attempt:
        judge = self._judge.of(problem)
        try:
            chosen = discretisation_for(problem, demands, fineness, self.horizon)
            reduced = problem.discretised(chosen, keeps_slack=levels is not None)
        except (NoEnclosure, InputError, Rejected) as error:
            return Attempt(Searched(gaps=dict.fromkeys(self.wanted, self._no_graph(error))), judge)
        if levels:
            judge = judge.of(reduced := _with_levels(reduced, levels))
        timeout = deadline.left if deadline.left < np.inf else None
        searches = Searches(reduced, judge, replace(self._options, timeout=timeout))
        found = searches.settle(reduced, self.wanted)
        self.done += searches.done
        if found.interrupted:
            raise KeyboardInterrupt
        point = next(iter(found.candidates.values()), None)
        gaps = {
            **found.gaps,
            **dict.fromkeys(
                found.candidates,
                Gap(_TOO_TIGHT + _OR_RESTLESS * bool(problem.plant.loop.disturbances)),
            ),
        }
        return Attempt(
            replace(found, candidates={}, gaps=gaps), judge, point and _suspect(reduced, point)
        )

    def _no_graph(self, error: Exception) -> Gap:
        if not isinstance(error, NoEnclosure):
            return Gap(f"it could not be discretised: {error}")
        time = approximate(error.period * self.problem.plant.period)
        return Gap(
            f"the runs could not be enclosed in the period that begins at time {time}; the "
            "solution may blow up, be too stiff, or come near where a term has no slope"
        )

    def _refined(self, fineness: Fineness, latest: Attempt, is_one_run: bool) -> Fineness | None:
        """None if all is proved, or if no other discretisation would help."""
        found, (room, accuracy, least, slop) = latest.found, fineness
        if found.proved >= {*self.wanted} or latest.is_late or not (found.cells or latest.suspect):
            return None
        if latest.suspect and not latest.suspect.broken:
            return Fineness(2 * room, (16 if is_one_run else 2) * accuracy, least, 2 * slop)
        if latest.suspect:  # the planner does not see all that the averages of signals lose
            is_due = accuracy > Fineness().accuracy and self.problem.plant.series(1).signals
            return Fineness(room, 6 * accuracy, 2 * least if is_due else least, slop)
        is_first = room == Fineness().room  # rounding, or a tie, may have kept a run from its box
        return Fineness(4 * room, 4 * accuracy, least, 4 * slop) if is_first else None


def _with_levels(reduced: ContinuousProblem, levels: Levels) -> ContinuousProblem:
    regions = []
    for region, own in zip(
        reduced.specification.regions, reduced.graph.violated_conditions, strict=True
    ):
        cases = (
            case
            if means.text == ENCLOSED
            else tuple(shifted(row, levels(reduced, means)) for row in case)
            for case, means in zip(region.cases, own, strict=True)
        )
        regions.append(replace(region, cases=tuple(cases)))
    return reduced.literal(replace(reduced.specification, regions=tuple(regions)))


def _suspect(reduced: ContinuousProblem, point: Candidate) -> Suspect:
    region, count = reduced.specification.regions[point.region], len(reduced.plant.loop.state)
    pairs = zip(region.cases, reduced.graph.violated_conditions[point.region], strict=True)
    claimed = [(case, means) for case, means in pairs if means.text != ENCLOSED]
    only = replace(region, cases=tuple(case for case, _ in claimed))
    found = violation(reduced.literal(), only, point.x, Arithmetic.REAL)
    broken = claimed[found.case][1] if found and found.case is not None else None
    x = np.array(point.x, float)
    return Suspect(point.region, RunStart(x[:count], _disturbances(reduced, x)), broken)


def _disturbances(reduced: ContinuousProblem, x: Floats) -> Floats:
    """Each is held at its average in each sub-step, after a moment at any value that is read at
    the sample."""
    assert reduced.discretisation is not None
    box = np.array(reduced.plant.loop.disturbance_box, float).reshape(-1, 2)
    counts, inputs = (*reduced.discretisation.substeps, 1), reduced.graph.disturbed
    is_read = any(part < 0 for _, part, _ in inputs.values())
    parts = max(*counts, _MOMENT if is_read else PARTS) if len(box) else 1
    sums, terms = np.zeros((2, len(counts), parts, len(box)))
    for key, (period, part, number) in inputs.items():
        if part >= 0:
            own = period, slice(*(n * parts // counts[period] for n in (part, part + 1))), number
            sums[own], terms[own] = sums[own] + x[key], terms[own] + 1
    values = np.where(terms > 0, sums / np.maximum(terms, 1), box[:, 0])
    for key, (period, part, number) in inputs.items():
        if part < 0:
            values[period, : 1 if terms[period, 0, number] else parts, number] = x[key]
    return np.asarray(values.clip(*box.T))
