"""The evidence for a verdict on a loop in continuous time."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from netproof.analyses.continuous.attempts import Attempts, Wanted
from netproof.analyses.continuous.witnesses import enclosure_of, witness_for
from netproof.analyses.digits import rounded
from netproof.analyses.reductions import no_return
from netproof.checker.door import Judge
from netproof.claims.compiled_problem import HORIZONS
from netproof.claims.continuous.problem import ContinuousProblem
from netproof.model import clock
from netproof.model.evidence import Candidate, Gap
from netproof.model.verdict import Arithmetic
from netproof.search.continuous.sampling import Closest, RunSurvey
from netproof.search.continuous.sensitivity import Demand, demand_of
from netproof.search.options import Options
from netproof.search.prover import TIME_RAN_OUT
from netproof.search.session import INTERRUPTED, Searched

# Up to this many periods, runs should come back inside a region by this share of its radius.
_SOON, _COMFORTABLE = 16, 0.02
_NOISE = 1e-7  # of a slack's largest size, which a simulation may get wrong
_READ_STATES = 8
_UNCONFIRMED = "a simulated run breaks the claim, but no enclosure of that run confirmed it"


def search_continuous(
    problem: ContinuousProblem, judge: Judge, wanted: Wanted, options: Options
) -> Searched:
    began, search, interrupted = clock.now(), _Search(problem, wanted), False
    try:
        with clock.time_limit(options.timeout):
            if problem.decidable(wanted):
                search.decide(Attempts(problem, judge, wanted, options))
    except TimeoutError:
        search.give_up(TIME_RAN_OUT)
    except KeyboardInterrupt:
        search.give_up(INTERRUPTED)
        interrupted = True
    if refusal := problem.float32_refusal:
        search.gaps[Arithmetic.FLOAT32] = Gap(refusal)
    checking = sum(done.check_seconds for done in search.done)
    return replace(
        search.found,
        candidates=search.broken,
        gaps={**search.found.gaps, **search.gaps},
        cells=sum(done.cells for done in search.done),
        search_seconds=clock.now() - began - checking,
        check_seconds=checking,
        interrupted=interrupted,
    )


class _Search:
    def __init__(self, problem: ContinuousProblem, wanted: Wanted) -> None:
        self._problem, self._wanted = problem, wanted
        self.found, self.done = Searched(), list[Searched]()
        self.broken: dict[Arithmetic, Candidate] = {}
        self.gaps: dict[Arithmetic, Gap] = {}
        self._tried: set[tuple[int, float]] = set()  # regions and slacks, for which no witness did

    def give_up(self, reason: str) -> None:
        self.gaps = dict.fromkeys(self._wanted, Gap(reason))

    def decide(self, attempts: Attempts) -> None:
        self._attempts, self.done = attempts, attempts.done
        for attempts.horizon in HORIZONS if self._problem.is_forever else HORIZONS[:1]:
            attempts.survey()
            self.gaps, self._is_final = {}, False
            if attempt := attempts.proof(self._problem, self._demands):
                self.found = self._with_points(attempt.found)
            if self._is_final or (attempt and (attempt.found.proved or attempt.is_late)):
                break

    def _with_points(self, found: Searched) -> Searched:
        """Those at which the reading is checked are from all along a run."""
        runs, rest = self._attempts.surveys[0].runs, self._problem.specification.regions[0].lower
        samples = np.unique(np.linspace(0, runs.periods, _READ_STATES).astype(np.int64))
        states = np.nan_to_num(runs.at_samples[samples, :, -1]).tolist()
        points = tuple((*map(Fraction, x), *rest[len(x) :]) for x in states)
        return self._attempts.inhabitants.added_to(replace(found, worst_points=points))

    def _demands(self) -> list[Demand] | None:
        """None if the sampled runs show that there is no proof, or none over this horizon."""
        surveys, horizon = self._attempts.surveys, self._attempts.horizon
        self._is_final = any(map(self._is_broken, range(len(surveys)))) or any(
            map(self._is_lost, surveys)
        )
        if self._is_final:
            return None
        for survey in surveys:
            if (room := survey.slacks[-1, -1]).min() < _COMFORTABLE * (horizon <= _SOON):
                start = tuple(
                    rounded(Fraction(v), 9) for v in survey.start_of(int(room.argmin())).x
                )
                self.give_up(no_return(self._problem, start, horizon).reason)
                return None
        return [demand_of(survey, survey.slacks) for survey in surveys]

    def _is_broken(self, region: int) -> bool:
        is_broken = False
        for worst in self._attempts.surveys[region].failures():
            is_broken |= not self.broken and self._is_broken_at(region, worst)
        return is_broken

    def _is_broken_at(self, region: int, worst: Closest) -> bool:
        attempts, survey = self._attempts, self._attempts.surveys[region]
        if worst.slack > 0 or (region, worst.slack) in self._tried:
            return False
        self._tried.add((region, worst.slack))
        witness = witness_for(attempts, region, worst)
        if not (witness and (attempt := enclosure_of(attempts, witness))):
            return False
        point = witness.point._replace(proof=attempt.found.certificate)
        self.broken |= dict.fromkeys(attempt.found.proved, point)
        own = survey.slacks[:, worst.condition]
        if (
            is_broken := self.broken
            or -witness.worst.slack > _NOISE * abs(own[np.isfinite(own)]).max()
        ):
            objections = attempt.judge.objections(attempt.found.proved, attempt.found).reasons
            self.give_up(TIME_RAN_OUT if attempt.is_late else _UNCONFIRMED)
            self.gaps |= {name: Gap(f"{_UNCONFIRMED}: {why}") for name, why in objections.items()}
        return bool(is_broken)

    def _is_lost(self, survey: RunSurvey) -> bool:
        if reason := survey.loss(self._problem.plant):
            self.give_up(reason)
        return bool(reason)
