"""Formulas as exporters and users spell them out, and the curves that each must be read as."""

import math
from typing import NamedTuple

import numpy as np
from models.graphs import Graph

ROOT_2, TANH_RATE, CUBIC = math.sqrt(2), math.sqrt(2 / math.pi), 0.044715
PLAIN = {"identity", "factor", "divide"}
NORM, CENTRED_NORM = "square power", "square noise power"


class Spelling(NamedTuple):
    curves: str  # in order, without the `PLAIN` ones
    build: object


def spelled(build, shape=(1, 2, 6), opset=18):
    g = Graph(list(shape), opset)
    return g, build(g, g.x)


def erf_gate(g, x, divisor=ROOT_2):
    return g.Add(g.Erf(g.Div(x, divisor)), 1.0)


def tanh_gate(g, x, cube):
    return g.Add(1.0, g.Tanh(g.Mul(TANH_RATE, g.Add(x, g.Mul(CUBIC, cube)))))


def fast_tanh_gate(g, x):
    rest = g.Add(g.Mul(g.Mul(x, CUBIC), x), 1.0)
    return g.Add(g.Tanh(g.Mul(g.Mul(x, TANH_RATE), rest)), 1.0)


def relu6_gate(g, x):
    return g.Clip(g.Add(x, 3.0), 0.0, 6.0)


def cast_where(g, condition, a, b):
    return g.Add(g.Mul(g.Cast(condition, to=1), a), g.Mul(g.Cast(g.Not(condition), to=1), b))


def torch_softplus(g, x, beta):
    scaled = g.Mul(x, beta)
    return g.Where(g.Greater(scaled, 5.0), x, g.Div(g.Softplus(scaled), beta))


def torch_softshrink(g, x):
    return g.Where(g.Greater(g.Abs(x), 0.3), g.Sub(x, g.Mul(g.Sign(x), 0.3)), 0.0)


def mean(g, x, axes=(-1,)):
    return g.ReduceMean(x, list(axes))


def layer_norm(g, x, axes=(-1,), exponent=2.0):
    centred = g.Sub(x, mean(g, x, axes))
    y = g.Div(centred, g.Sqrt(g.Add(mean(g, g.Pow(centred, exponent), axes), 1e-5)))
    return g.Add(g.Mul(y, g.random(6)), g.random(6))


def one_pass_norm(g, x):
    middle = mean(g, x)
    variance = g.Max(g.Sub(mean(g, g.Mul(x, x)), g.Mul(middle, middle)), 0.0)
    return g.Mul(g.Sub(x, middle), g.Mul(g.Reciprocal(g.Sqrt(g.Add(variance, 1e-6))), g.random(6)))


def rms(g, x):
    return g.Sqrt(g.Add(mean(g, g.Pow(x, 2.0)), 1e-6))


def larger_inverse(g, x):
    inverse = g.Div(1.0, x)
    return g.Where(g.Greater(inverse, x), inverse, x)


_TABLE = {
    "gelu_divided": [
        lambda g, x: g.Mul(g.Mul(x, erf_gate(g, x)), 0.5),
        lambda g, x: g.Mul(g.Mul(x, 0.5), erf_gate(g, x)),
        lambda g, x: g.Mul(g.Div(erf_gate(g, x), 2.0), x),
        lambda g, x: g.Mul(g.Mul(x, erf_gate(g, x, 3.0)), 0.7),
        lambda g, x: g.Mul(x, erf_gate(g, x)),
    ],
    "gelu": [
        lambda g, x: g.Mul(g.Mul(0.5, x), g.Add(1.0, g.Erf(g.Mul(x, 1 / ROOT_2)))),
        lambda g, x: g.Mul(g.Mul(0.5, x), g.Sub(1.0, g.Erf(g.Mul(g.Neg(x), 1 / ROOT_2)))),
    ],
    "gelu_tanh": [
        lambda g, x: g.Mul(g.Mul(x, 0.5), tanh_gate(g, x, g.Pow(x, 3.0))),
        lambda g, x: g.Mul(x, g.Mul(0.5, tanh_gate(g, x, g.Mul(x, g.Mul(x, x))))),
        lambda g, x: g.Mul(g.Mul(x, 0.5), fast_tanh_gate(g, x)),
    ],
    "swish": [
        lambda g, x: g.Mul(x, g.Sigmoid(x)),
        lambda g, x: g.Mul(g.Sigmoid(g.Mul(x, 1.702)), x),
        lambda g, x: g.Mul(g.Mul(x, -3.0), g.Sigmoid(g.Mul(x, g.random(6, low=0.1)))),
    ],
    "mish": [lambda g, x: g.Mul(x, g.Tanh(g.Softplus(x)))],
    "hard_gate": [lambda g, x: g.Mul(x, g.HardSigmoid(x, alpha=1 / 6))],
    "hard_swish": [
        lambda g, x: g.Div(g.Mul(x, relu6_gate(g, x)), 6.0),
        lambda g, x: g.Mul(g.Div(x, 6.0), relu6_gate(g, x)),
        lambda g, x: g.Mul(g.Mul(x, relu6_gate(g, x)), 1 / 6),
    ],
    "softsign": [lambda g, x: g.Div(x, g.Add(g.Abs(x), 1.0))],
    "softplus_up_to": [lambda g, x: torch_softplus(g, x, 0.3)],
    "elu": [
        lambda g, x: g.Where(g.Greater(x, 0.0), x, g.Mul(g.Sub(g.Exp(x), 1.0), 1.7)),
        lambda g, x: g.Where(g.Less(x, 0.0), g.Sub(g.Exp(g.Min(x, 0.0)), 1.0), x),
        lambda g, x: cast_where(g, g.Greater(x, 0.0), g.Elu(x), g.Mul(g.Elu(x), 0.5)),
    ],
    "leaky_relu": [lambda g, x: cast_where(g, g.GreaterOrEqual(x, 0.0), x, g.Mul(x, 0.1))],
    "relu": [lambda g, x: g.Where(g.LessOrEqual(x, 0.0), 0.0, x), larger_inverse],
    "clip": [lambda g, x: g.Where(g.Greater(x, 0.2), x, 0.2), torch_softshrink],
    CENTRED_NORM: [layer_norm, lambda g, x: layer_norm(g, x, (1, 2)), one_pass_norm],
    NORM: [
        lambda g, x: g.Mul(g.Div(x, rms(g, x)), g.random(6)),
        lambda g, x: g.Mul(g.random(6), g.Mul(x, g.Div(1.0, rms(g, x)))),
    ],
    # Near misses, which stay products.
    "sigmoid": [
        lambda g, x: g.Mul(x, g.Sigmoid(g.Neg(x))),
        lambda g, x: g.Mul(x, g.Sigmoid(g.Gather(x, [1, 0], axis=1))),
    ],
    "erf": [lambda g, x: g.Mul(x, g.Add(g.Erf(x), np.float32([1, 1, 1, 1, 1, 2])))],
    "softplus tanh": [lambda g, x: g.Mul(g.Mul(x, 16.0), g.Tanh(g.Softplus(x)))],
    "abs reciprocal": [lambda g, x: g.Div(x, g.Add(g.Abs(x), 2.0))],
}
SPELLINGS = {
    f"{curves} {number}": Spelling(curves, build)
    for curves, builds in _TABLE.items()
    for number, build in enumerate(builds)
}
SPELLINGS["relu 1"] = Spelling("reciprocal relu", larger_inverse)
