"""Sign and comparisons of computed floats, on and beside their jumps."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from models.graphs import Graph, session
from models.wholes import JUMP_CASES, floats, jump_case

import netproof
from netproof.model.evidence import Granted
from netproof.model.exact import enclose
from netproof.model.verdict import Arithmetic
from netproof.runtimes.model import Evaluation

MARKS = np.float32([-1, -0.5, 0, 0.25, 0.5])
BESIDE = np.concatenate([MARKS, *(np.nextafter(MARKS, np.float32(end)) for end in (-9, 9))])


@pytest.mark.parametrize("name", JUMP_CASES)
def test_it_agrees_with_onnxruntime_at_ties(name):
    g, y = jump_case(name, "batch")
    model, points = g.read(y), np.random.default_rng(0).choice(BESIDE, (100, 3))
    expected = np.float32(session(g.model(y)).run(None, {"x": points})[0]).reshape(100, -1)
    assert model.run(points, Evaluation.IEEE) == pytest.approx(expected, rel=1e-6, abs=1e-30)
    exact = [enclose(model.network, list(map(Fraction, x))) for x in points[:20].tolist()]
    assert np.array(exact, float)[..., 0] == pytest.approx(expected[:20], rel=1e-6, abs=1e-30)
    objections = model.runtime.check_reading(model, points, list(Arithmetic), Granted())
    assert not (objections.reasons or objections.notes or model.float32_refusal)


def claim(bounds, condition):
    return {"version": 2, "region": [{"bounds": bounds, "conditions": [condition]}]}


def test_a_claim_about_signs_is_decided_as_brute_force_has_it():
    g, first, second = Graph([1, 2]), [[1, 1, -1.5], [-1, 0.5, 0.25]], [[1], [-2], [0.5]]
    model = g.model(g.MatMul(g.Sign(g.Add(g.MatMul(g.x, first), [0.3, 0.9, -0.2])), second))
    grid = np.array(list(itertools.product(np.linspace(-1, 1, 201), repeat=2)))
    most = (np.sign(grid @ first + [0.3, 0.9, -0.2]) @ second).max()
    assert netproof.verify(model, claim([-1, 1], f"y0 <= {most + 0.1}"), timeout=60)
    assert netproof.verify(model, claim([-1, 1], f"y0 <= {most - 0.1}")).verdict == "violated"


def test_the_value_on_a_jump_counts():
    g = Graph([1, 1])
    model = g.model(floats(g, g.Greater(g.x, 0.5)))
    assert netproof.verify(model, claim([0.5, 1], "y0 >= 0.5"), timeout=10).verdict != "holds"
    assert netproof.verify(model, claim([0.51, 1], "y0 >= 0.5"))


def test_the_gradient_of_a_relu_that_is_off_is_proved_to_be_zero():
    g = Graph([1, 1])
    model = g.model(g.Where(g.LessOrEqual(g.Relu(g.x), 0.0), 0.0, 3.0))
    assert netproof.verify(model, claim([-2, -1], "y0 <= 0.01"), timeout=10)


def test_branches_that_meet_once_constants_are_folded_do_not_jump():
    g = Graph([1, 2])
    model = g.read(g.Where(g.Greater(g.x, g.Mul(0.5, 0.5)), g.x, 0.25))
    assert all(layer.activation != "step" for layer in model.network.layers)


def test_a_comparison_across_the_rows_of_a_free_batch_is_refused():
    g = Graph(["batch", 1])
    with pytest.raises(netproof.InputError, match="rows"):
        g.read(g.ReduceSum(floats(g, g.Less(g.x, g.Squeeze(g.x, [1]))), [1]))
