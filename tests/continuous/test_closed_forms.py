"""Loops in continuous time whose extremes are known, with thresholds just either side of them."""

import math
from copy import deepcopy
from fractions import Fraction

import pytest
from continuous.loops import COPY, cart, end_of, model_for, plant, saturated, value_of, verdicts

import netproof

SWING = {"p": "v", "v": "-p"}
AT_REST = {"p": [0, 0], "v": [0, 0]}


def overshoot(p, v, period, steps):
    """The highest p of a double integrator, which is a parabola in each period."""
    highest = p
    for _ in range(steps):
        u = saturated(p, v)
        if u and 0 < -v / u < period:
            highest = max(highest, p - v * v / (2 * u))
        p, v = p + v * period + u * period**2 / 2, v + u * period
        highest = max(highest, p)
    return highest


def resonance(time):
    """The integral of |sin| from 0."""
    turns, rest = divmod(time, math.pi)
    return 2 * turns + 1 - math.cos(rest)


# A claim without its conditions; their key; a term; its greatest value; and how near to go.
EXTREMES = {
    "a peak between samples": (
        plant(SWING, {"p": [0, 0], "v": [0.9, 1]}, 1, 3), "conditions", "p", 1, 1e-5,
    ),
    "a stiff decay": (
        plant({"x": "-1000*(x - c)", "c": "-c"}, {"x": [-1, 1], "c": [0.5, 1]}, 0.1, 3),
        "finally", "x", 1000 / 999 * math.exp(-0.3), 1e-4,
    ),
    "the overshoot of a held input": (
        cart(), "conditions", "p", overshoot(0.5, 0.25, 0.5, 8), 1e-4,
    ),
    "just before a blow-up": (
        plant({"x": "x^2"}, {"x": [0.9, 1]}, 0.3, 3), "conditions", "x", 10, 1e-2,
    ),
    "a disturbance in resonance": (
        plant({"p": "v", "v": "-p + w"}, AT_REST, 2, 5, {"w": [-0.1, 0.1]}),
        "conditions", "p", 0.1 * resonance(10), 2e-3,
    ),
    "a disturbance that is a rate": (
        plant({"x": "-k*x"}, {"x": [1, 2]}, 0.5, 2, {"k": [1, 2]}),
        "finally", "x", 2 / math.e, 1e-2,
    ),
    "a disturbance whose average is not among its values": (
        plant({"a": "w", "b": "w^2"}, {"a": [0, 0], "b": [0, 0]}, 0.5, 2, {"w": [-1, 1]}),
        "finally", "b - abs(a)", 1, 1e-2,
    ),
    "noise in a sensor": (
        plant({"x": "-u"}, {"x": [1, 1]}, 0.5, 2, {"n": [-0.1, 0.1]}, ["x + n"]),
        "finally", "x", 0.25 + 0.025 + 0.05, 1e-4,
    ),
    "drag through a kink": (
        plant({"v": "1 - v*abs(v)"}, {"v": [-0.6, -0.5]}, 0.5, 3),
        "finally", "v", math.tanh(1.5 - math.atan(0.5)), 1e-3,
    ),
    "a rate limit": (
        plant({"x": "clip(2 - x, -1, 1)"}, {"x": [-0.1, 0]}, 0.4, 5),
        "conditions", "x", 2 - 1 / math.e, 1e-3,
    ),
    "the larger of two rates": (
        plant({"x": "max(x, 1)"}, {"x": [0, 0.5]}, 0.5, 3), "finally", "x", math.e, 1e-2,
    ),
    "a draining tank": (
        plant({"h": "-sqrt(h)"}, {"h": [0.9, 1]}, 0.25, 4), "finally", "h", 0.25, 1e-5,
    ),
    "a logistic curve": (
        plant({"x": "x*(1 - x)"}, {"x": [0.1, 0.2]}, 1, 3),
        "conditions", "x", 1 / (1 + 4 * math.exp(-3)), 1e-5,
    ),
    "exp": (plant({"x": "exp(-x)"}, {"x": [-1, 0]}, 1, 2), "finally", "x", math.log(3), 1e-5),
    "log": (
        plant({"x": "x*log(x)"}, {"x": [1.5, 2]}, 0.5, 1), "finally", "x", 2 ** math.exp(0.5), 1e-4,
    ),
    "cos": (
        plant({"x": "cos(x)^2"}, {"x": [-0.1, 0]}, 1, 2), "finally", "x", math.atan(2), 1e-5,
    ),
    "tan": (
        plant({"x": "-tan(x)"}, {"x": [0.4, 0.5]}, 1, 1),
        "finally", "x", math.asin(math.sin(0.5) / math.e), 1e-5,
    ),
    "tanh": (
        plant({"x": "tanh(x)"}, {"x": [0.4, 0.5]}, 1, 1),
        "finally", "x", math.asinh(math.sinh(0.5) * math.e), 1e-5,
    ),
    "atan and pi": (
        plant({"x": "atan(t) + pi", "t": "1"}, {"x": [-1, 0], "t": [0, 0]}, 0.5, 2),
        "finally", "x", 1.25 * math.pi - math.log(2) / 2, 1e-5,
    ),
    "a power": (plant({"x": "-x^3"}, {"x": [0.5, 1]}, 0.5, 3), "finally", "x", 0.5, 1e-5),
    "a quotient": (plant({"x": "1/x"}, {"x": [0.5, 1]}, 0.5, 3), "finally", "x", 2, 1e-5),
    "a rate that the held output chooses": (
        plant({"x": "if(u > 1, -x, 1 - x/2)"}, {"x": [2, 2.1]}, 1, 2),
        "finally", "x", 2 - (2 - 2.1 / math.e) * math.exp(-0.5), 1e-4,
    ),
}  # fmt: skip


def limited(claim, key, condition):
    claim = deepcopy(claim)
    claim["region"][0][key] = [condition]
    return claim


@pytest.mark.parametrize("name", EXTREMES)
def test_a_threshold_just_above_the_truth_holds(name):
    claim, key, term, largest, gap = EXTREMES[name]
    true, false = (limited(claim, key, f"{term} <= {largest + side}") for side in (gap, -gap))
    verified = netproof.verify(model := model_for(claim), true, timeout=120)
    assert verdicts(verified) == ["holds"] * 2, verified
    assert not netproof.check(model, false, verified.certificate)


@pytest.mark.parametrize("name", EXTREMES)
def test_one_just_below_it_is_broken_by_a_true_run(name):
    claim, key, term, largest, gap = EXTREMES[name]
    false = limited(claim, key, f"{term} <= {largest - gap}")
    verified = netproof.verify(model_for(claim), false, timeout=120)
    assert verdicts(verified) == ["violated"] * 2, verified
    assert value_of(term, end_of(claim, verified.counterexample)) > largest - gap


def test_a_peak_between_samples_is_told_with_its_time():
    claim = plant(SWING, {"p": [0, 0], "v": [0.9, 1]}, 1, 3, conditions=["p <= 0.95"])
    trace = netproof.verify(COPY, claim).counterexample
    assert trace.times[:2] == (0, 1) and 1 < trace.times[2] < 2 and len(trace.times) == 3
    assert trace.run[-1]["p"] == pytest.approx(trace.input[1] * math.sin(trace.times[2]))
    assert trace.summary.startswith("p <= 0.95 is false at time 1.")


@pytest.mark.parametrize(
    ("derivative", "steps"),
    [("x^2", 4), ("-sqrt(x)", 8), ("-1/x", 4), ("log(x) - 2", 6), ("0*sqrt(x) - 1", 4)],
)
def test_a_solution_that_blows_up_or_leaves_a_domain_never_holds(derivative, steps):
    claim = plant({"x": derivative}, {"x": [0.9, 1]}, 0.3, steps, conditions=["x > -100"])
    verified = netproof.verify(COPY, claim, timeout=120)
    assert verdicts(verified) == ["unknown"] * 2 and verified.certificate is None
    assert "blow" in verified.results["real"].reason


def test_a_failure_before_a_blow_up_is_a_counterexample():
    claim = plant({"x": "x^2"}, {"x": [0.9, 1]}, 0.3, 4, conditions=["x <= 100"])
    trace = netproof.verify(COPY, claim).counterexample
    assert 1 / trace.input[0] - Fraction(1, 100) < trace.times[-1] < 1 / trace.input[0]
