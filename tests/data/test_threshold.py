"""Where a single output parts its two classes, however the model spells its last steps."""

from fractions import Fraction

import numpy as np
import pytest
from models.graphs import Graph
from onnx import TensorProto

import netproof

ROWS, LABELS = [[1, 0], [-2, 0], [4, 0]], [1, 1, 1]


def coded(g, y, step, zero):
    return g.DequantizeLinear(g.QuantizeLinear(y, step, np.uint8(zero)), step, np.uint8(zero))


PROBABILITIES = {
    "reshaped": lambda g, z: g.Cast(g.Reshape(g.Sigmoid(z), [-1]), to=TensorProto.FLOAT),
    "quantised": lambda g, z: coded(g, g.Sigmoid(coded(g, z, 0.0625, 128)), 1 / 256, 0),
    "narrowly calibrated": lambda g, z: coded(g, g.Sigmoid(z), 0.003, 0),
    "clipped": lambda g, z: g.Clip(g.Sigmoid(z), 1e-7, 1 - 1e-7),
    "hard": lambda g, z: g.HardSigmoid(z),
    "relu6": lambda g, z: g.Div(g.Clip(g.Add(z, 3.0), 0.0, 6.0), 6.0),
    "two relus": lambda g, z: g.Sub(g.Relu(g.Add(z, 0.5)), g.Relu(g.Sub(z, 0.5))),
    "min and max": lambda g, z: g.Min(g.Max(g.Add(z, 0.5), 0.0), 1.0),
    "reciprocal": lambda g, z: g.Reciprocal(g.Add(g.Exp(g.Neg(z)), 1.0)),
    "quotient": lambda g, z: g.Div(e := g.Exp(z), g.Add(e, 1.0)),
    "tanh": lambda g, z: g.Add(g.Mul(g.Tanh(z), 0.5), 0.5),
    "complement": lambda g, z: g.Sub(1.0, g.Sigmoid(g.Neg(z))),
    "ensemble": lambda g, z: g.Mul(g.Add(g.Sigmoid(z), g.Sigmoid(g.Mul(z, 2.0))), 0.5),
    "one of a softmax": lambda g, z: g.Gather(g.Softmax(g.MatMul(z, [[0.0, 1.0]])), [1], axis=1),
}
LOGITS = {
    "plain": lambda g, z: z,
    "quantised": lambda g, z: coded(g, z, 0.05, 90),
    "clipped": lambda g, z: g.Clip(z, -5.0, 8.0),
    "tanh": lambda g, z: g.Tanh(z),
    "centred sigmoid": lambda g, z: g.Sub(g.Sigmoid(z), 0.5),
    "after sigmoids": lambda g, z: g.MatMul(g.Sigmoid(g.MatMul(z, [[1.0, -1.0]])), [[3.0], [-3.0]]),
}
UNCLEAR = {
    "per cent": (lambda g, z: g.Mul(g.Sigmoid(z), 100.0), 50),
    "relu": (lambda g, z: g.Relu(g.Add(z, 3.0)), 3),
    "quantised relu": (lambda g, z: coded(g, g.Add(z, 3.0), 0.05, 0), 3),
    "odds": (lambda g, z: g.Exp(z), 1),
    "log probability": (lambda g, z: g.Neg(g.Softplus(g.Neg(z))), -0.693),
    "per cent, never near 0": (
        lambda g, z: g.MatMul(g.Sigmoid(g.MatMul(g.Tanh(z), [[3.0, 4.0]])), [[50.0], [50.0]]),
        50,
    ),
    "widened": (lambda g, z: g.Sub(g.Mul(g.Sigmoid(z), 1.2), 0.1), 0.5),
}


def ending_in(last):
    g = Graph([1, 2])
    return g.model(last(g, g.MatMul(g.x, [[1.0], [0.25]])))


def assert_parts_the_classes_where_the_logit_is_0(model, **settings):
    found = netproof.certify(model, ROWS, LABELS, 1.5, arithmetic="real", **settings)
    assert (found.correct, found.verdicts) == (2, ("violated", "violated", "holds"))
    return found.threshold


@pytest.mark.parametrize("name", PROBABILITIES)
def test_a_probability_parts_at_a_half(name):
    model = ending_in(PROBABILITIES[name])
    assert assert_parts_the_classes_where_the_logit_is_0(model) == Fraction(1, 2)


@pytest.mark.parametrize("name", LOGITS)
def test_a_logit_parts_at_0(name):
    assert assert_parts_the_classes_where_the_logit_is_0(ending_in(LOGITS[name])) == 0


@pytest.mark.parametrize("name", UNCLEAR)
def test_any_other_output_needs_the_option(name):
    model, threshold = ending_in(UNCLEAR[name][0]), UNCLEAR[name][1]
    with pytest.raises(netproof.InputError, match="--threshold"):
        netproof.certify(model, ROWS, LABELS, 1.5)
    assert_parts_the_classes_where_the_logit_is_0(model, threshold=threshold)


def test_training_goes_on_with_the_same_threshold():
    x = np.random.default_rng(0).normal(size=(100, 2)).round(2)
    model, labels = ending_in(UNCLEAR["per cent"][0]), (x @ [1, 0.25] > 0).astype(int)
    with pytest.raises(netproof.InputError, match="--threshold"):
        netproof.train(x, labels, start=model, steps=0)
    held = netproof.train(x, labels, start=model, steps=0, threshold=50, radius=0.001).held_out
    assert held.correct == held.holds == held.rows
