"""One run of a loop in continuous time, in exact numbers, and the proof that its slack is low."""

import math
from fractions import Fraction
from itertools import product
from typing import NamedTuple

import numpy as np

from netproof.analyses.continuous.attempts import Attempt, Attempts
from netproof.analyses.digits import rounded
from netproof.claims.continuous.conditions import When
from netproof.claims.continuous.problem import ContinuousProblem
from netproof.claims.logic.boxes import Box
from netproof.model.discretisation import Breach
from netproof.model.evidence import Candidate
from netproof.model.maps import Floats
from netproof.model.specification import Point
from netproof.search.candidates import clamp
from netproof.search.continuous.sampling import Closest, RunStart, RunSurvey
from netproof.search.continuous.sensitivity import demand_of

_DIGITS = 3, 6, 17
_INWARDS = 0, 2.0**-12, 2.0**-30


class Witness(NamedTuple):
    point: Candidate
    claim: ContinuousProblem  # that its run breaks the condition
    survey: RunSurvey  # of that run alone
    worst: Closest


def witness_for(
    attempts: Attempts, region: int, found: Closest, level: float = 0
) -> Witness | None:
    """That run in few digits, if a finer simulation also has its slack at most at the level."""
    sampler, (x, disturbances) = (
        attempts.samplers[region],
        attempts.surveys[region].start_of(found.run),
    )
    when, box = (
        sampler.requirements[found.condition].when,
        attempts.problem.plant.loop.disturbance_box,
    )
    until = math.inf
    if when in (When.ALWAYS, When.NEXT):
        disturbances, until = disturbances[: int(found.instant) + 2], found.instant
    # The run may start on an edge that a strict `where` leaves out.
    inner = sampler.innermost(attempts.surveys[region].runs.states[0], x)
    for share, digits in product(_INWARDS if (inner != x).any() else [0], _DIGITS):
        moved = (x + share * (inner - x)).tolist()
        first = clamp(sampler.region, [rounded(Fraction(v), digits) for v in moved])
        signal = tuple(_exact(parts, box, digits) for parts in disturbances)
        survey = sampler.followed(start_of(first, signal), found.instant)
        worst = survey.closest(found.condition, until)
        worst = survey.sharpened(worst) if survey.is_whole else worst
        if worst.slack <= level + min(found.slack - level, 0) / 2 * (digits < _DIGITS[-1]):
            later = {When.NEXT: worst.instant + 1, When.SOME: survey.runs.periods}
            instant = Fraction(later.get(when, worst.instant))
            if when is When.ALWAYS:
                instant = _short_instant(survey, worst, level, attempts.problem.plant.period)
            breach = Breach(worst.condition, instant, signal[: math.floor(instant) + 1])
            point = Candidate(region, first, breach=breach)
            if claim := attempts.problem.breach_of(point, attempts.wanted[0]):
                return Witness(point, claim[0], survey, worst)
    return None


def enclosure_of(
    attempts: Attempts, witness: Witness, level: Fraction | None = None
) -> Attempt | None:
    """A proof that its slack is at most the level; by default, that it breaks the claim."""
    survey, worst = witness.survey, witness.worst
    gaps = np.full(survey.slacks.shape, np.inf)
    at = min(int(np.searchsorted(survey.instants, worst.instant)), len(gaps) - 1)
    gaps[at, worst.condition] = float(level or 0) - worst.slack
    demands, levels = [demand_of(survey, gaps)], None if level is None else lambda *_: -level
    return attempts.proof(witness.claim, lambda: demands, levels)


def start_of(x: Point, signal: tuple[tuple[Point, ...], ...]) -> RunStart:
    parts = max(map(len, signal))
    each = [np.array(own, float).reshape(len(own), -1 if own[0] else 0) for own in signal]
    return RunStart(
        np.array(x, float), np.array([own.repeat(parts // len(own), 0) for own in each])
    )


def _exact(parts: Floats, box: Box, digits: int) -> tuple[Point, ...]:
    """One period's disturbances, in as few equal parts as they allow."""
    while len(parts) > 1 and (parts[::2] == parts[1::2]).all():
        parts = parts[::2]
    short = ((rounded(Fraction(value), digits) for value in values) for values in parts.tolist())
    return tuple(
        tuple(min(max(v, low), high) for v, (low, high) in zip(own, box, strict=True))
        for own in short
    )


def _short_instant(survey: RunSurvey, worst: Closest, level: float, period: Fraction) -> Fraction:
    """One whose time has few digits, and at which the slack is nearly as low."""
    exact = Fraction(worst.instant)
    short = [rounded(exact * period, digits) / period for digits in range(1, 12)]
    short = [each for each in short if each <= survey.runs.periods and exact % 1]
    slacks = survey.slacks_of(worst, np.array(short, float)) if short else np.zeros(0)
    near = (
        t
        for t, slack in zip(short, slacks, strict=True)
        if slack <= level + 0.9 * (worst.slack - level)
    )
    return next(near, exact)
