"""Whole numbers, one-hot groups, balls and the step, in both checkers and in every strategy."""

import itertools
from dataclasses import replace
from fractions import Fraction

import highspy
import numba
import numpy as np
import pytest
from problems import check, verify
from proofs.subjects import (
    BOTH,
    REAL,
    STRATEGIES,
    chain,
    claim,
    forged,
    outputs,
    random_network,
    row,
    tightened_first,
)

from netproof.checker.claim import Rejected
from netproof.checker.fast import sets as fast
from netproof.checker.sets import gain_on_sets, input_sets
from netproof.model import certificate as c
from netproof.model.errors import InputError
from netproof.model.maps import Dense
from netproof.model.network import Activation, Layer, Network
from netproof.model.specification import Ball, Region
from netproof.model.verdict import Verdict

ALLOWANCE = 2.0**-40


def with_sets(specification, **sets):
    return replace(specification, regions=(replace(specification.regions[0], **sets),))


def unit_ball(norm, count, radius=1, centre=0):
    return Ball(norm, tuple(range(count)), (Fraction(centre),) * count, (Fraction(radius),) * count)


@numba.njit(error_model="numpy")
def _compiled_gain(table, work):
    fast.gain_on_sets(table, ALLOWANCE, work)


def bounds_by_both(region, g, box):
    """On `g·x` in each lane, by the reference checker and by the fast one."""
    sets, (low, high) = input_sets(region, False), box.T[..., None]
    work = fast.new_set_work(table := fast.table_of(sets), g.shape[1])
    work.g[:], work.box[:] = g, box
    _compiled_gain(table, work)
    on_box = np.minimum(g * low, g * high).sum(axis=0)
    return on_box + gain_on_sets(sets, ALLOWANCE, g, low, high), on_box + work.lanes[fast.GAIN]


def least_in_l1(a, low, high):
    """Of a·u on the unit ball within the box, by a linear programme in u's two parts."""
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("threads", 1)
    rises = [highs.addVariable(max(b, 0), max(t, 0)) for b, t in zip(low, high, strict=True)]
    falls = [highs.addVariable(max(-t, 0), max(-b, 0)) for b, t in zip(low, high, strict=True)]
    highs.addConstr(sum(rises + falls) <= 1)
    highs.minimize(sum(float(w) * (p - q) for w, p, q in zip(a, rises, falls, strict=True)))
    return highs.getObjectiveValue()


def least_in_l2(a, low, high):
    """The lowest point is the clipped multiple of -a that is on the sphere, or else a corner."""
    near, far = 0.0, 1e9
    for _ in range(200):
        middle = (near + far) / 2
        is_inside = np.linalg.norm(np.clip(-middle * a, low, high)) <= 1
        near, far = (middle, far) if is_inside else (near, middle)
    return a @ np.clip(-near * a, low, high)


@pytest.mark.parametrize("norm", [1, 2])
@pytest.mark.parametrize("seed", range(12))
def test_the_bound_on_a_ball_within_a_box_is_just_below_the_truth(norm, seed):
    random, count = np.random.default_rng(seed), seed % 6 + 1
    centre, radii = random.normal(size=count) * 10, 2.0 ** random.uniform(-6, 6, count)
    inner = random.uniform(-1, 1, count) / count
    low, high = (np.clip(inner + s * random.random(count) * 2, -1, 1) for s in (-1, 1))
    ball = Ball(norm, tuple(range(count)), *(tuple(map(Fraction, v)) for v in (centre, radii)))
    box = centre[:, None] + radii[:, None] * np.column_stack([low, high])
    a = random.normal(size=(count, 5))
    region = Region("", (0,) * count, (0,) * count, (), ball=ball)
    least = least_in_l1 if norm == 1 else least_in_l2
    truth = np.array([least(lane, low, high) for lane in a.T]) + centre / radii @ a
    for bounds in bounds_by_both(region, a / radii[:, None], box):
        assert (bounds <= truth + 1e-9).all()
        assert (bounds >= truth - 0.01 * np.abs(a).max(axis=0)).all()


@pytest.mark.parametrize("norm", [1, 2])
def test_on_a_whole_ball_the_bound_is_the_dual_norm(norm):
    g, region = np.random.default_rng(0).normal(size=(64, 3)), Region("", (0,) * 64, (0,) * 64, ())
    truth = -np.linalg.norm(g, 2 if norm == 2 else np.inf, axis=0)
    box = np.tile([-1.0, 1.0], (64, 1))
    for bounds in bounds_by_both(replace(region, ball=unit_ball(norm, 64)), g, box):
        assert (bounds <= truth).all() and bounds == pytest.approx(truth, rel=1e-6)


def test_the_bound_on_groups_is_that_of_their_best_open_members():
    g, groups = np.random.default_rng(0).normal(size=(7, 9)), ((0, 2, 5), (1, 3, 4))
    box = np.array([[0, 1], [0, 1], [0, 1], [0, 0], [0, 1], [0, 1], [-2, 3]], float)
    region = Region("", (0,) * 7, (1,) * 7, (), integers=tuple(range(6)), one_hot=groups)
    truth = g[[0, 2, 5]].min(axis=0) + g[[1, 4]].min(axis=0) + np.minimum(-2 * g[6], 3 * g[6])
    for bounds in bounds_by_both(region, g, box):
        assert (bounds <= truth).all() and bounds == pytest.approx(truth, abs=1e-9)


def test_a_ball_allows_for_the_rounding_of_its_points():
    """Binary32 has only whole numbers here, so a point of the ball rounds to one outside it."""
    network, base = chain(([[1, 1]], [0])), 2**23
    ball = unit_ball(2, 2, Fraction(3, 4), base)
    box = base - Fraction(3, 4), base + Fraction(3, 4)
    rows = claim(network, [row([-1], 2 * base + Fraction(3, 2))], box=box)
    real, float32 = verify(network, with_sets(rows, ball=ball), BOTH).results.values()
    assert real.verdict is Verdict.HOLDS and float32.verdict is not Verdict.HOLDS
    assert input_sets(with_sets(rows, ball=ball).regions[0], True).reach > 2 / 0.75**2


@pytest.mark.parametrize("strategy", [*STRATEGIES, "any"])
@pytest.mark.parametrize("seed", range(3))
def test_whole_numbers_and_groups_against_every_point(strategy, seed, search_by):
    network = random_network(seed, (6, 6, 5, 1), kinds=[Activation.RELU])
    flags = [tuple(map(Fraction, one)) for one in np.eye(3, dtype=int).tolist()]
    whole = itertools.product(map(Fraction, range(-2, 3)), repeat=2)
    points = [(*n, Fraction(f), *g) for n in whole for f in (0, 1) for g in flags]
    least = min(outputs(network, x)[0] for x in points)
    ends = {"lower": (-2, -2, 0, 0, 0, 0), "upper": (2, 2, 1, 1, 1, 1)}
    sets = {key: tuple(map(Fraction, value)) for key, value in ends.items()}
    sets |= {"integers": tuple(range(6)), "one_hot": ((3, 4, 5),)}
    true, false = (
        with_sets(claim(network, [row([1], gap - least)]), **sets)
        for gap in (Fraction(1, 1000), Fraction(-1, 1000))
    )
    search_by(strategy)
    verified = verify(network, true, BOTH)
    if strategy != "BatchedUnits":  # which does not split inputs
        assert verified.verdict is Verdict.HOLDS
        assert check(network, true, verified.certificate, reference=True) == BOTH
    assert verified.verdict is not Verdict.VIOLATED
    refuted = verify(network, false, BOTH)
    assert refuted.verdict is Verdict.VIOLATED and refuted.counterexample.input in points


@pytest.mark.parametrize("strategy", ["CellwiseInputs", "BatchedUnits", "any"])
@pytest.mark.parametrize("norm", [1, 2])
def test_a_ball_against_dense_samples(strategy, norm, search_by):
    network = random_network(norm, (2, 8, 8, 1), kinds=[Activation.RELU])
    angles = np.linspace(0, 2 * np.pi, 97)
    edge = np.array([np.cos(angles), np.sin(angles)])
    edge /= np.linalg.norm(edge, norm, axis=0)
    points = [tuple(map(Fraction, x * share)) for x in edge.T for share in (0.3, 0.6, 0.999)]
    values = [outputs(network, x)[0] for x in points]
    gap = (max(values) - min(values)) / 12
    search_by(strategy)
    for level, verdict in (min(values) - gap, Verdict.HOLDS), (min(values) + gap / 8, "violated"):
        rows = claim(network, [row([1], -level)], box=(-1, 1))
        verified = verify(network, ball := with_sets(rows, ball=unit_ball(norm, 2)), BOTH)
        assert verified.verdict == verdict
        if verified:
            assert check(network, ball, verified.certificate, reference=True) == BOTH
        else:
            assert sum(abs(x) ** norm for x in verified.counterexample.input) <= 1


def is_accepted(network, specification, *steps):
    """By both checkers, which must agree."""
    variables, answers = network.starts[-1], set()
    proof = c.join([c.one_step(variables, *step) for step in steps])
    for reference, whole in (True, proof), (False, tightened_first(proof, variables)):
        try:
            certificate = forged(network, specification, whole)
            answers.add(check(network, specification, certificate, reference=reference) == {REAL})
        except Rejected:
            answers.add(False)
    (answer,) = answers
    return answer


def test_a_split_skips_only_what_lies_between_whole_numbers():
    network = chain(([[1], [-1]], [-0.5, 0.5]), ([[1, 1]], [0]))  # |x - 1/2|
    rows, refute = claim(network, [row([1], "-1/4")], box=(0, 1)), (c.REFUTE, 0, [3, 4], [0, 1])
    half = [(c.RENEW, 1), (c.RENEW, 2), refute]
    steps = [(c.SPLIT_BELOW_FIRST, 0, [0], 0.5), *half, *half]
    assert is_accepted(network, with_sets(rows, integers=(0,)), *steps)
    assert not is_accepted(network, rows, *steps)


@pytest.mark.parametrize(("level", "is_true"), [("-1.42", True), ("-1.41", False)])
def test_a_proof_for_a_ball_needs_the_ball_and_its_true_reach(level, is_true):
    network, refute = chain(([[1, 1]], [0])), (c.REFUTE, 0, [3], [1])
    rows = claim(network, [row([1], -Fraction(level))], box=(-1, 1))
    assert is_accepted(network, with_sets(rows, ball=unit_ball(2, 2)), refute) == is_true
    assert not is_accepted(network, rows, refute)


def test_a_split_does_not_let_the_gain_on_a_ball_count_twice():
    """x0 + x1 reaches -1 where x0 >= 0, so the upper half cannot be refuted at -0.9."""
    network = chain(([[1, 1]], [0]))
    rows = claim(
        network, [row([1], "0.9")], box=(-1, 1), constraints=[row([], "0.01", inputs=[-1])]
    )
    ball, empty = with_sets(rows, ball=unit_ball(2, 2)), (c.REFUTE, c.EVERY_CASE, [3], [1])
    refute = c.REFUTE, 0, [4], [1]
    assert not is_accepted(network, ball, (c.SPLIT_BELOW_FIRST, 0, [0], 0.0), empty, refute)


@pytest.mark.parametrize(
    "sets",
    [
        {"integers": (1, 0)},
        {"integers": (0, 5)},
        {"integers": (0, 1), "one_hot": ((0, 1), (1,))},
        {"integers": (0,), "one_hot": ((0, 1),)},
        {"integers": (0, 1), "one_hot": ((0, 1),), "ball": unit_ball(2, 2)},
        {"ball": unit_ball(3, 2)},
        {"ball": unit_ball(2, 2, radius=0)},
        {"ball": unit_ball(2, 3)},
    ],
)
def test_sets_that_overlap_or_stray_are_refused(sets):
    with pytest.raises(InputError):
        with_sets(claim(chain(([[1, 1]], [0])), [row([1], 0)], box=(0, 1)), **sets)


def test_each_set_changes_the_digest():
    rows = claim(chain(([[1, 1]], [0])), [row([1], 0)], box=(0, 1))
    balls = unit_ball(1, 2), unit_ball(2, 2), unit_ball(2, 2, 2), unit_ball(2, 2, 1, 1)
    kinds = [{}, {"integers": (0,)}, {"integers": (0, 1)}, *({"ball": ball} for ball in balls)]
    kinds.append({"integers": (0, 1), "one_hot": ((0, 1),)})
    assert len({with_sets(rows, **sets).digest for sets in kinds}) == len(kinds)


def stepped(*more):
    """[x > 0], after any further layers that it does not read."""
    step = Layer((0,), Dense(np.ones((1, 1))), np.zeros(1), Activation.STEP, is_exact=True)
    return Network(1, (*more, step))


@pytest.mark.parametrize("has_root", [False, True])
@pytest.mark.parametrize("strategy", [*STRATEGIES, "any"])
def test_a_step_is_0_at_the_end_of_an_interval_that_starts_at_0(strategy, has_root, search_by):
    root = Layer((0,), Dense(np.ones((1, 1))), np.ones(1), "sqrt", is_exact=True)
    network = stepped(*[root] * has_root)
    search_by(strategy)
    always_one = claim(network, [row([1], "-1/2")], box=(0, 1))
    assert verify(network, always_one, BOTH).verdict is not Verdict.HOLDS
    last = network.starts[-1]
    assert not is_accepted(network, always_one, (c.REFUTE, 0, [last], [1]))
    assert not is_accepted(network, always_one, (c.REFUTE_BY_RANGE, 0, [last], [1]))
    assert verify(network, claim(network, [row([1], "-1/2")], box=("1/99", 1)), BOTH)


@pytest.mark.parametrize("strategy", ["CellwiseInputs", "BatchedUnits", "any"])
def test_a_split_at_0_parts_the_values_of_a_step(strategy, search_by):
    """|[x > 0] - 1/2| is always 1/2, which no split of x shows."""
    fold = Layer((1,), Dense(np.ones((1, 1))), np.array([-0.5]), Activation.ABS)
    network = Network(1, (*stepped().layers, fold))
    search_by(strategy)
    rows = claim(network, [row([1], "-1/4")], box=(-1, 1))
    if strategy == "BatchedUnits":  # which keeps the bounds of later units, and so may fall short
        assert verify(network, rows, BOTH).verdict is not Verdict.VIOLATED
    else:
        assert check(network, rows, verify(network, rows, BOTH).certificate, reference=True) == BOTH
