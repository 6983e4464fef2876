"""Random polynomial and trigonometric plants, against a high-precision integrator."""

import random
from fractions import Fraction
from itertools import product

import pytest
from claims.plants import CONTROLLER
from continuous.loops import end_of, integrated, plant, value_of, verdicts

import netproof
from netproof.analyses.continuous.attempts import Attempts
from netproof.analyses.loading import load_problem
from netproof.checker.cell import first_cell, least_value
from netproof.checker.claim import claims
from netproof.checker.door import Judge
from netproof.model.verdict import Arithmetic
from netproof.search.continuous import planning
from netproof.search.continuous.boxes import Fineness
from netproof.search.continuous.sensitivity import demand_of
from netproof.search.options import Options
from netproof.search.plain_steps import tighten

TERMS = {
    "polynomial": ["p", "v", "p*v", "p^2", "v^3", "p^2*v", "u*p"],
    "trigonometric": ["sin(p)", "cos(p + v)", "v*cos(p)", "sin(2*v)*p", "atan(v)", "tan(p/2)"],
    "kinked": ["v*abs(v)", "max(p, v)", "clip(3*p, -1, 1)", "min(u, 0.1)", "abs(p - 0.3)"],
    "disturbed": ["w", "w*p", "sin(v + w)", "w^2", "abs(p + w)", "p", "v"],
}
CASES = list(product(TERMS, range(3)))


def random_loop(kind, seed, **region):
    draw = random.Random(f"{kind} {seed}")

    def some(count):
        return "".join(
            f" + {draw.randint(-9, 9) / 10}*{t}" for t in draw.sample(TERMS[kind], count)
        )

    derivative = {"p": "v" + some(1), "v": "u" + some(2)}
    bounds = {name: [low := draw.randint(-4, 4) / 10, low + 1 / 16] for name in derivative}
    disturbance = {"w": [-0.25, 0.25]} if kind == "disturbed" else None
    period = draw.choice([0.2, 0.25, 0.4])
    return plant(derivative, bounds, period, draw.randint(2, 4), disturbance, ["p", "v"], **region)


def true_runs(claim):
    """From the corners. A disturbance is steady, or jumps between its ends within each period."""
    (region,), loop, draw = claim["region"], claim["loop"], random.Random(0)
    ends = loop["disturbance"].get("w")
    parts = 4 if ends else 1
    times = [loop["period"] * n / parts for n in range(region["steps"] * parts + 1)]
    signals = [[end] * len(times) for end in ends or ()]
    signals += ([draw.choice(ends) for _ in times] for _ in range(2 * bool(ends)))
    for x, signal in product(product(*region["bounds"].values()), signals or [None]):
        yield integrated(claim, x, times, signal and [{"w": w} for w in signal], 16 // parts)


@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_the_verdicts_on_either_side_of_the_highest_run(kind, seed):
    highest = max(
        value_of("p + v/2", at) for run in true_runs(random_loop(kind, seed)) for at in run
    )
    false = random_loop(kind, seed, conditions=[f"p + v/2 <= {highest - 1e-3}"])
    verified = netproof.verify(CONTROLLER, false, timeout=120)
    assert verdicts(verified) == ["violated"] * 2
    assert value_of("p + v/2", end_of(false, verified.counterexample)) > highest - 1e-3
    true = random_loop(kind, seed, conditions=[f"p + v/2 <= {highest + 0.05}"])
    assert netproof.verify(CONTROLLER, true, timeout=120)


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_coarse_steps_still_enclose_every_run(kind, seed, order, monkeypatch):
    """From one point, the remainders are all that keeps a run within the bounds."""
    claim = random_loop(kind, seed, conditions=["p >= -9", "p <= 9", "v >= -9", "v <= 9"])
    claim["region"][0]["bounds"] = {n: [a, a] for n, (a, _) in claim["region"][0]["bounds"].items()}
    problem, real = load_problem(CONTROLLER, claim), frozenset([Arithmetic.REAL])
    (attempts := Attempts(problem, Judge(problem, Options().granted), real, Options())).survey()
    monkeypatch.setattr(planning, "_ORDERS", (order,))
    demands = [demand_of(survey, survey.slacks) for survey in attempts.surveys]
    chosen = planning.discretisation_for(problem, demands, Fineness(accuracy=0.1), 1)
    reduced = problem.discretised(chosen, keeps_slack=True)
    (own,) = claims(reduced.network, reduced.specification, real, Fraction(0))
    assert tighten(own, cell := first_cell(own), [])
    runs, compared = list(true_runs(claim)), 0
    for (row,), means in zip(own.region.cases, reduced.graph.violated_conditions[0], strict=True):
        if means.text[0] in "pv":
            first = last = 16 * means.step
            if means.substep is not None:
                first, last = (
                    first + 16 * (means.substep + n) / chosen.substeps[means.step] for n in (0, 1)
                )
            slack = f"9 {'+' if '>' in means.text else '-'} {means.text[0]}"
            seen = [
                value_of(slack, at)
                for run in runs
                for n, at in enumerate(run)
                if first <= n <= last
            ]
            assert least_value(own, cell, row) <= min(seen, default=99) + 1e-9
            compared += len(seen)
    assert compared > 100
