"""The staircase against exact arithmetic, in both checkers."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from problems import as_model, problem

import netproof
from netproof.checker.claim import claims
from netproof.checker.fast import units as u
from netproof.checker.fast.claim import FlatClaim
from netproof.checker.fast.steps import narrow
from netproof.model import certificate as c
from netproof.model.curves import CURVES
from netproof.model.maps import Dense
from netproof.model.network import Layer, Network
from netproof.model.specification import Region, Specification
from netproof.search.options import Options
from netproof.search.session import certificate_of

CURVE = CURVES["quantise"]
REAL = frozenset([netproof.Arithmetic.REAL])
STEPS = st.sampled_from([0.25, *np.float32([0.007843, 0.1345, 3.3]).tolist()])
# Counted in steps: ties, codes and places between, each perhaps moved by one double.
PLACES = st.tuples(st.integers(-40, 40).map(lambda n: n / 4), st.sampled_from([-1, 0, 0, 1]))


def interval(step, one, other):
    ends = [np.nextafter(k * step, k * step + shift) for k, shift in (one, other)]
    return min(ends), max(ends)


def points_inside(low, high, step):
    """The ends of the open interval, and both sides of each tie within it."""
    low, high, hair = Fraction(low), Fraction(high), Fraction(1, 2**1100)
    ties = [(k + Fraction(1, 2)) * Fraction(step) for k in range(-12, 12)]
    near = [z + side * hair for z in (low, high, *ties) for side in (-1, 1)]
    return [z for z in near if low < z < high]


def staircase(step, tail=0.0):
    return Network(
        1, (Layer((0,), Dense(np.ones((1, 1))), np.zeros(1), "quantise", [step, -5, 7, tail, 0]),)
    )


@given(STEPS, PLACES, PLACES, st.floats(-3, 3), st.floats(-3, 3))
def test_its_range_and_its_least_term_are_exact(step, one, other, g, m):
    (low, high), p = interval(step, one, other), [step, -5, 7, 0, 0]
    if points := points_inside(low, high, step):
        heights = [CURVE.at(z, p)[0] for z in points]
        arguments = np.array([low]), np.array([high]), np.array(p)[:, None]
        assert [end[0] for end in CURVE.span(*arguments)] == [min(heights), max(heights)]
        least = min(Fraction(g) * h - Fraction(m) * z for z, h in zip(points, heights, strict=True))
        assert CURVE.least(g, m, *arguments)[0] == pytest.approx(float(least), abs=1e-12)


@given(STEPS, PLACES, PLACES)
def test_the_fast_checker_has_the_same_range_and_lines_that_hold(step, one, other):
    (low, high), network = interval(step, one, other), staircase(step)
    region = Region("box", (Fraction(-99),), (Fraction(99),), ())
    claim = FlatClaim.of(next(claims(network, Specification(1, 1, (region,)), REAL, Fraction(0))))
    cell = claim.first_cell()
    narrow(claim.net, cell, 1, low, False)
    narrow(claim.net, cell, 1, high, True)
    points, unit = points_inside(low, high, step), list(map(Fraction, cell[1]))
    heights = [CURVE.at(z, [step, -5, 7, 0, 0])[0] for z in points]
    assert not points or (unit[u.POST_LOWER], unit[u.POST_UPPER]) == (min(heights), max(heights))
    for z, h in zip(points, heights, strict=True):
        assert unit[u.SLOPE_BELOW] * z + unit[u.SHIFT_BELOW] <= h
        assert h <= unit[u.SLOPE_ABOVE] * z + unit[u.SHIFT_ABOVE]


def verdict(network, bounds, condition):
    claim = {"region": [{"bounds": [bounds], "conditions": [condition]}]}
    return netproof.verify(as_model(network), claim, arithmetic="real", timeout=20).verdict


@pytest.mark.parametrize(
    ("tail", "bounds", "condition", "expected"),
    [
        (0, [0, 0.125], "y0 <= 0", "holds"),  # a tie goes to the even code
        (0, [0.25, 0.375], "y0 <= 0.25", "violated"),
        (0, [0.375, 0.5], "y0 >= 0.5", "holds"),
        (0, [0.125, 0.25], "y0 >= 0.25", "violated"),
        (2.0**-70, [0, 0.125], "y0 <= 0", "violated"),  # unless the tail tips it
        (2.0**-70, [0.125, 0.25], "y0 >= 0.25", "holds"),
        (0, [-50, 50], "y0 <= 1.75", "holds"),
    ],
)
def test_ties_are_decided_exactly(tail, bounds, condition, expected):
    assert verdict(staircase(0.25, tail), bounds, condition) == expected


@pytest.mark.parametrize("reference", [False, True])
@pytest.mark.parametrize("kind", [c.REFUTE, c.REFUTE_BY_RANGE, c.REFUTE_EXACTLY])
def test_a_split_at_a_tie_does_not_lose_the_tie(reference, kind):
    """Only x = 0.375 gives 0.5, so no refutation of the upper half may pass."""
    network = staircase(0.25)
    claim = netproof.load_specification(
        {
            "inputs": 1,
            "outputs": 1,
            "region": [{"bounds": [[0.25, 0.375]], "conditions": ["y0 < 0.4"]}],
        }
    )
    hints = np.zeros((1, 1), np.uint8)
    tighten = c.Proof(
        np.array([[c.TIGHTEN, 0, 0]], np.int32), np.zeros(0, np.int32), np.zeros(0), hints
    )
    below = c.one_step(2, c.REFUTE, 0, [1, 2], [0, 1])
    forgeries = {
        c.REFUTE: c.one_step(2, c.REFUTE, c.EVERY_CASE, [1], -1),
        c.REFUTE_BY_RANGE: c.one_step(2, c.REFUTE_BY_RANGE, 0, [2], 1),
        c.REFUTE_EXACTLY: c.exact_step(2, 0, {1: Fraction(-(10**30)), 2: Fraction(1)}),
    }
    split = c.one_step(2, c.SPLIT_BELOW_FIRST, 0, [1], 0.375)
    part = c.Part(REAL, (c.join([tighten, split, below, forgeries[kind]]),))
    certificate = certificate_of(
        problem(network, claim), [part], Options(function_error=Fraction(0))
    )
    assert (
        "step 3 does not refute"
        in netproof.check(as_model(network), claim, certificate, reference=reference).reason
    )


@pytest.mark.parametrize("reference", [False, True])
@pytest.mark.parametrize(("blur", "is_true"), [(0.0, True), (0.0625, False)])
def test_a_refutation_by_range_allows_for_the_blur(reference, blur, is_true):
    """The tie is at 0.375, so only the blur can take an input of 0.36 to the code above."""
    layer = Layer((0,), Dense(np.ones((1, 1))), np.zeros(1), "quantise", [0.25, -5, 7, 0, blur])
    network, region = Network(1, (layer,)), {"bounds": [[0.25, 0.36]], "conditions": ["y0 < 0.4"]}
    claim = netproof.load_specification({"inputs": 1, "outputs": 1, "region": [region]})
    steps = np.array([[c.TIGHTEN, 0, 0]], np.int32)
    tighten = c.Proof(steps, np.zeros(0, np.int32), np.zeros(0), np.zeros((1, 1), np.uint8))
    proof = c.join([tighten, c.one_step(2, c.REFUTE_BY_RANGE, 0, [2], 1)])
    part = c.Part(frozenset([netproof.Arithmetic.FLOAT32]), (proof,))
    certificate = certificate_of(problem(network, claim), [part], Options())
    checked = netproof.check(as_model(network), claim, certificate, reference=reference)
    assert checked.accepted == is_true
    assert is_true or "step 1 does not refute" in checked.reason
