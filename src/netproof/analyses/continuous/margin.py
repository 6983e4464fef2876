"""The least slack of a claim about a loop in continuous time. Both of its bounds are proved: the
lower one of every run, and the upper one of the worst run that was seen."""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np

from netproof.analyses.continuous.attempts import Attempts
from netproof.analyses.continuous.witnesses import enclosure_of, witness_for
from netproof.analyses.margin import Margin, short_below
from netproof.checker.door import Judge
from netproof.claims.continuous.problem import ContinuousProblem
from netproof.model.clock import time_limit
from netproof.model.errors import InputError, NoAnswer
from netproof.model.evidence import Evidence
from netproof.model.verdict import Arithmetic
from netproof.search.continuous.sampling import Closest
from netproof.search.continuous.sensitivity import Demand, demand_of
from netproof.search.continuous.simulation import CLOSE
from netproof.search.options import Deadline, Options

_FIRST_GAP, _LAST_GAP, _WIDEST_GAP = 2.0**-3, 2.0**-13, 2.0**10  # of the slack's size
_DISTURBED = (
    "The point is the first state of the worst run that was found. Its disturbances are not shown.",
)


def continuous_margin(
    problem: ContinuousProblem,
    judge: Judge,
    arithmetic: Arithmetic,
    options: Options,
    enough: Fraction,
) -> Margin:
    if problem.is_forever:
        raise InputError(
            'steps: in continuous time a margin needs a number of steps, not "forever"'
        )
    found: list[Margin] = []
    interrupted, reason = False, "time ran out before a run was enclosed; allow more"
    try:
        with suppress(TimeoutError), time_limit(options.timeout):
            attempts = Attempts(problem, judge, [arithmetic], options, CLOSE)
            known = attempts.inhabitants.added_to(Evidence())
            reasons, notes = judge.objections([arithmetic], known)
            narrowing, last = _Narrowing(attempts, found), max(float(enough), _LAST_GAP)
            reason = reasons.get(arithmetic) or narrowing.run(last) or reason
    except KeyboardInterrupt:
        if not found:
            raise
        interrupted = True
    if not found:
        raise NoAnswer(reason)
    return replace(
        found[-1],
        interrupted=interrupted,
        notes=notes + _DISTURBED * bool(problem.plant.loop.disturbances),
    )


class _Narrowing:
    def __init__(self, attempts: Attempts, found: list[Margin]) -> None:
        """Each better result is added to `found`."""
        self._attempts, self._found = attempts, found

    def run(self, enough: float) -> str | None:
        """Returns why there is no result, if it knows."""
        attempts, share = self._attempts, _FIRST_GAP
        attempts.survey()
        while share < _WIDEST_GAP:
            region, worst = self._worst()
            if not np.isfinite(worst.slack):
                return attempts.surveys[region].loss(attempts.problem.plant)
            own = attempts.surveys[region].slacks[:, worst.condition]
            gap = share * max(abs(worst.slack), np.median(abs(own[np.isfinite(own)])) / 32, 1e-9)
            self._bound_above(region, worst, gap / 8)
            if not self._found:
                share *= 8
                continue
            if any(survey.loss(attempts.problem.plant) for survey in attempts.surveys):
                break
            level, is_first = (
                short_below(Fraction(worst.slack - gap), Fraction(gap / 8)),
                self._found[-1].lower is None,
            )
            patience = attempts.patience(is_first)
            if self._is_above(level, patience):
                self._found.append(replace(self._found[-1], lower=level))
                if share <= enough:
                    break
                share /= 8 if is_first else 4
            elif self._worst()[1].slack > level:
                if not is_first:
                    break
                share, enough = 4 * share, 4 * share
        return "no run could be enclosed" if attempts.deadline.left else None

    def _is_above(self, level: Fraction, deadline: Deadline) -> bool:
        attempts, demands = self._attempts, partial(self._demands, level)
        return attempts.holds(attempts.proof(attempts.problem, demands, lambda *_: level, deadline))

    def _worst(self) -> tuple[int, Closest]:
        each = (
            survey.sharpened(survey.closest()) if survey.is_whole else next(survey.failures())
            for survey in self._attempts.surveys
        )
        return min(enumerate(each), key=lambda found: found[1].slack)

    def _demands(self, level: Fraction) -> list[Demand] | None:
        if self._worst()[1].slack <= level:
            return None
        return [
            demand_of(survey, survey.slacks - float(level)) for survey in self._attempts.surveys
        ]

    def _bound_above(self, region: int, worst: Closest, gap: float) -> None:
        level = -short_below(-Fraction(worst.slack + gap), Fraction(gap / 8))
        if self._found and level >= self._found[-1].upper:
            return
        witness = witness_for(self._attempts, region, worst, float(level))
        attempt = witness and enclosure_of(self._attempts, witness, level)
        if witness and self._attempts.holds(attempt, is_one_run=True):
            lower = self._found[-1].lower if self._found else None
            self._found.append(Margin(lower, level, witness.point.x, region))
