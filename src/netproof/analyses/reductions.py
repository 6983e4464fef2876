"""Searching for evidence about a claim that has several reductions: a loop forever, by k-induction
for ever larger k; two models, as twins or apart; and a claim that orders the outputs of a final
softmax or argmax.

The search and the checker know only the scores. So a proof is of a claim about those that is
strong enough, and a counterexample counts only once it has been through the model's ending.
"""

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from netproof.analyses.digits import exact_text
from netproof.claims.compiled_problem import HORIZONS
from netproof.claims.logic.orders import GAP, Orders
from netproof.claims.problem import Problem
from netproof.model.clock import time_limit
from netproof.model.errors import InputError
from netproof.model.evidence import Candidate, Gap
from netproof.model.specification import Point, Specification
from netproof.model.verdict import Arithmetic
from netproof.search.codes import has_few_codes
from netproof.search.options import Deadline
from netproof.search.prover import TIME_RAN_OUT
from netproof.search.session import Searched

Search = Callable[[Problem, Collection[Arithmetic]], Searched]
_MAY_TIE = "outputs of the final {} may tie or underflow, but no input that we ran breaks the claim"
_HUNTING_SECONDS = 2.0  # at each horizon, for a run that breaks a condition

_TRIAL = 0.25  # work, for each form of a pair

# It takes the seconds for a hunt, if no proof is wanted, and the most work.
Settle = Callable[[Problem, Collection[Arithmetic], float | None, float], Searched]


def search_past_ending(
    problem: Problem, wanted: Collection[Arithmetic], prove: Search, hunt: Search
) -> Searched:
    """A weaker claim is tried only for an arithmetic in which the last had a false alarm."""
    orders = problem.orders
    assert orders is not None
    candidates: dict[Arithmetic, Candidate] = {}
    gaps: dict[Arithmetic, Gap] = {}  # one certificate cannot be for two claims, so a proof has one
    proved, best = set[Arithmetic](), None

    def confirm(found: Searched) -> list[Arithmetic]:
        """Returns the arithmetics with a false alarm."""
        candidates.update({a: c for a, c in found.candidates.items() if problem.violation(c, a)})
        return [name for name in found.candidates if name not in candidates]

    def unsettled() -> list[Arithmetic]:
        return [name for name in wanted if name not in candidates and name not in gaps]

    for rows, implies in problem.reductions(wanted):
        left = [name for name in unsettled() if name in implies]
        if left and (rows.network is problem.network or has_few_codes(rows)):
            confirm(found := prove(rows, [*left, *proved & implies]))
            gaps |= {name: gap for name, gap in found.gaps.items() if name not in found.candidates}
            gaps |= {name: _apart(name) for name in found.proved}
            proved = proved - found.gaps.keys() | found.proved
            best = found if best is None or len(found.proved) > len(best.proved) else best
        if not unsettled():
            break
    assert best is not None
    suspected = unsettled()
    for weaker in _hunted_claims(orders, problem.specification):
        if not suspected:
            break
        suspected = confirm(hunt(problem.literal(weaker), suspected))
    for name in unsettled():
        doubt = name is Arithmetic.FLOAT32 and problem.ending_doubt
        gaps[name] = Gap(doubt or _MAY_TIE.format(orders.runs[0].ending.name))
    return replace(best, candidates=candidates, gaps=gaps)


def _hunted_claims(orders: Orders, claim: Specification) -> Iterator[Specification]:
    """Ever weaker ones, whose counterexamples are ever more likely to be true ones."""
    steps = [Fraction(q.step) for run in orders.runs if (q := run.ending.quantiser)]
    for lead in (max(steps), max(steps) / 8) if steps else (GAP / 2**11,):
        yield orders.with_lead(claim, lead)
    yield claim
    yield orders.with_lead(claim, -2 * GAP)
    if steps:
        yield orders.with_lead(claim, -64 * max(steps))


def search_pair(
    problem: Problem, wanted: Collection[Arithmetic], settle: Settle, deadline: Deadline
) -> Searched:
    """Twins bound a small difference far better than two models side by side do, but a cell of
    theirs costs some twenty times as much. So each form gets a trial, and the one that has come
    further goes on. If neither has, two runs of one model stay twins."""

    def left_by(found: Searched) -> list[Gap]:
        decided = {*found.proved, *found.candidates}
        return [gap for name, gap in found.gaps.items() if name not in decided]

    tried = [settle(problem, wanted, None, _TRIAL)]
    if (progress := _progress(left_by(tried[0]))) < 0 or not deadline.left:
        return tried[0]
    apart = problem.apart() or problem
    tried.append(settle(apart, wanted, None, _TRIAL))
    lead = _progress(left_by(tried[1])) - progress
    is_one_model = problem.graph and problem.graph.statement.own_models == 1
    for form in [apart] * (lead > 0 if is_one_model else lead >= 0) + [problem]:
        if left_by(tried[-1]) and deadline.left and not tried[-1].interrupted:
            tried.append(settle(form, wanted, None, math.inf))
    return min(reversed(tried), key=lambda found: len(left_by(found)))


def _progress(gaps: list[Gap]) -> float:
    """The share proved by a search that was cut short, or else -1."""
    return min((gap.proved_share or 0 for gap in gaps if gap.reason == TIME_RAN_OUT), default=-1)


def search_forever(
    problem: Problem, wanted: Collection[Arithmetic], settle: Settle, deadline: Deadline
) -> Searched:
    broken: dict[Arithmetic, Candidate] = {}
    gaps, best, escape = {name: _apart(name) for name in wanted}, None, None
    for horizon, step in _inductions(problem, deadline):
        found = settle(step, [name for name in wanted if name not in broken], None, math.inf)
        best = found if best is None or len(found.proved) >= len(best.proved) else best
        for name, gap in found.gaps.items():
            if name not in found.proved and (
                gap.reason != TIME_RAN_OUT or gaps[name] == _apart(name)
            ):
                gaps[name] = gap
        for name, candidate in sorted(found.candidates.items(), reverse=True):
            if problem.replay(own := candidate._replace(unrolling=(horizon, True)), name):
                broken[name] = own
            else:
                gaps[name] = no_return(problem, escape := escape or candidate.x, horizon)
        left = [a for a in problem.decidable(wanted) if a not in broken and a not in best.proved]
        if not left or not deadline.left or found.interrupted:
            break
        try:
            with time_limit(deadline.left):
                plain = problem.unrolled(horizon, must_return=False)
        except TimeoutError:
            break
        hunted = settle(plain, left, _HUNTING_SECONDS, math.inf).candidates
        broken |= {name: one._replace(unrolling=(horizon, False)) for name, one in hunted.items()}
        if broken.keys() >= set(left) or not deadline.left:
            break
    assert best is not None
    first_steps = {key: x[: problem.network.inputs] for key, x in best.inner_points.items()}
    return replace(best, candidates=broken, gaps=gaps, inner_points=first_steps)


def _inductions(problem: Problem, deadline: Deadline) -> Iterator[tuple[int, Problem]]:
    with suppress(InputError, TimeoutError):  # the graph has grown past its limits, or the time
        for horizon in HORIZONS:
            with time_limit(deadline.left):
                step = problem.unrolled(horizon, must_return=True)
            yield horizon, step


def no_return(problem: Problem, escape: Point, horizon: int) -> Gap:
    loop = problem.graph and problem.graph.statement.loop
    start = zip(loop.state if loop else (), escape, strict=False)
    return Gap(
        f"the region was not shown to lead back into itself within {horizon:,} "
        f"step{'s' * (horizon > 1)}, and no run was found to break a condition; the run from "
        f"{', '.join(f'{name} = {exact_text(value)}' for name, value in start)} leaves it"
    )


def _apart(name: Arithmetic) -> Gap:
    return Gap(f"it needs a certificate of its own: give --arithmetic {name}")
