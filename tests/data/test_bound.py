"""The bounds that training uses, and their gradients."""

from functools import partial

import numpy as np
import pytest

from netproof.model.curves import CURVES
from netproof.training.crown_ibp import CrownIbpBound, LinearRows
from netproof.training.differences import DifferenceBound
from netproof.training.shapes import Balls, Boxes
from netproof.training.stack import DenseStage, Stack, StackRun


def subject(curve):
    random = np.random.default_rng(0)

    def stage(sources, units, columns, name):
        tables = random.normal(size=(units, columns)), random.normal(size=units)
        return DenseStage(sources, *tables, CURVES[name], np.zeros((0, units)))

    stages = stage((0,), 5, 3, curve), stage((1, 0), 4, 8, curve), stage((2,), 2, 4, "identity")
    boxes = Boxes(random.normal(size=(6, 3)), random.uniform(0, 0.4, (6, 3)))
    rows = LinearRows(*(random.normal(size=shape) for shape in [(6, 2, 2), (6, 2, 3), (6, 2)]))
    return Stack(3, stages, np.float64), boxes, rows, random


@pytest.mark.parametrize("curve", ["relu", "tanh", "gelu_exact"])
def test_it_is_below_every_point(curve):
    stack, boxes, rows, random = subject(curve)
    least = CrownIbpBound(stack, boxes, rows).least
    for _ in range(200):
        x = boxes.centre + boxes.spread * random.uniform(-2, 2, (6, 3)).clip(-1, 1)
        assert (rows.at(x[:, None], StackRun(stack, x).outputs[:, None]) >= least - 1e-9).all()


@pytest.mark.parametrize("kind", ["box", 1, 2, "difference"])
def test_its_gradient_agrees_with_finite_differences(kind):
    stack, boxes, rows, random = subject("relu")
    bound = partial(CrownIbpBound, stack, boxes if kind == "box" else balls_at(boxes, kind), rows)
    if kind == "difference":
        bound = partial(DifferenceBound, stack, *pairs_in(boxes, random))
    weights, start = random.normal(size=bound().least.shape), stack.weights.copy()
    bound().backpropagate(weights)

    def at(values):
        stack.weights[:] = values
        return (bound().least * weights).sum()

    slopes = [(at(start + move) - at(start - move)) / 2e-6 for move in 1e-6 * np.eye(len(start))]
    assert stack.gradient == pytest.approx(slopes, abs=1e-5)


def balls_at(boxes, norm):
    return Balls(boxes.centre, boxes.spread[:, 0], np.array([1.0, 0.0, 2.0]), norm)


@pytest.mark.parametrize("norm", [1, 2])
def test_on_a_ball_it_is_below_every_point_and_exact_for_a_linear_network(norm):
    for curve in "relu", "identity":
        stack, boxes, rows, _ = subject(curve)
        balls, lowest = balls_at(boxes, norm), np.inf
        for angle in np.linspace(0, 2 * np.pi, 400, endpoint=False):
            move = np.array([np.cos(angle), 0, np.sin(angle)])
            move /= np.linalg.norm(move, norm)
            x = balls.centre + np.outer(balls.sizes, move * balls.radii)
            lowest = np.minimum(lowest, rows.at(x[:, None], StackRun(stack, x).outputs[:, None]))
        least = CrownIbpBound(stack, balls, rows).least
        assert (least <= lowest + 1e-9).all()
    assert least == pytest.approx(lowest, abs=1e-2)


def pairs_in(boxes, random):
    """Hulls, changes and factors."""
    hulls = Boxes(boxes.centre, boxes.spread + 0.3)
    changes = Boxes(random.uniform(-0.2, 0.2, (6, 3)), random.uniform(0, 0.1, (6, 3)))
    return hulls, np.arange(6), changes, random.normal(size=(6, 2))


@pytest.mark.parametrize("curve", ["relu", "abs", "tanh", "gelu_exact"])
def test_the_bound_on_a_difference_is_below_every_pair(curve):
    stack, boxes, _, random = subject(curve)
    _, _, changes, factors = pairs = pairs_in(boxes, random)
    least = DifferenceBound(stack, *pairs).least
    for _ in range(200):
        x, change = (
            b.centre + b.spread * random.uniform(-2, 2, (6, 3)).clip(-1, 1)
            for b in (boxes, changes)
        )
        difference = StackRun(stack, x + change).outputs - StackRun(stack, x).outputs
        assert ((factors * difference).sum(axis=1) >= least - 1e-9).all()
