"""The bound that training uses, and its gradient."""

import numpy as np
import pytest

from netproof.model.curves import CURVES
from netproof.training.crown_ibp import CrownIbpBound, LinearRows
from netproof.training.shapes import Boxes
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


def test_its_gradient_agrees_with_finite_differences():
    stack, boxes, rows, random = subject("relu")
    weights, start = random.normal(size=(6, 2)), stack.weights.copy()
    CrownIbpBound(stack, boxes, rows).backpropagate(weights)

    def at(values):
        stack.weights[:] = values
        return (CrownIbpBound(stack, boxes, rows).least * weights).sum()

    slopes = [(at(start + move) - at(start - move)) / 2e-6 for move in 1e-6 * np.eye(len(start))]
    assert stack.gradient == pytest.approx(slopes, abs=1e-5)
