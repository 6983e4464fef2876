"""Each curve's definition for gmpy2, written without its code, and parameters to try it with."""

import math
from typing import NamedTuple

import gmpy2 as mp
import numpy as np


class Formula(NamedTuple):
    function: object
    choices: list = [[]]  # noqa: RUF012
    domain: tuple = (-math.inf, math.inf)  # closed, apart from poles


def sigmoid(z):
    return 1 / (1 + mp.exp(-z))


def softplus(z):
    return z if z > 10**6 else mp.log1p(mp.exp(z))


def elu(z, alpha):
    return max(z, 0) + min(alpha * mp.expm1(min(z, 0)), 0)


def gelu(z, scaled):
    return z * (1 + mp.erf(scaled)) / 2


def tanh_gelu(z, a, b):
    return z * (1 + mp.tanh(a * (z + b * z**3))) / 2


def clip(z, low, high):
    return min(max(z, low), high)


def singles(*choices):
    return [np.float32(np.atleast_1d(p)).tolist() for p in choices]


FORMULAS = {
    "identity": Formula(lambda z: z),
    "factor": Formula(lambda z: z),
    "bridge": Formula(lambda z: z),
    "softmax": Formula(lambda z: z),
    "log_sum_exp": Formula(lambda z: z),
    "noise": Formula(lambda z: 0 * z),
    "relu": Formula(lambda z: max(z, 0)),
    "abs": Formula(abs),
    "leaky_relu": Formula(lambda z, a: a * z if z < 0 else z, singles(0.1, -2, 3)),
    "clip": Formula(clip, singles([-0.25, 0.5], [-np.inf, 6], [1, 1])),
    "divide": Formula(lambda z, a: z / a, singles(-3, 1e-5)),
    "standardise": Formula(lambda z, a, b: z / mp.sqrt(a + b), singles([0.3, 1e-5], [4, 0])),
    "floor": Formula(mp.floor),
    "step": Formula(lambda z: mp.mpfr(int(z > 0))),
    "quantise": Formula(
        lambda z, step, least, greatest, *_: min(max(mp.rint(z / step), least), greatest) * step,
        [(0.125, -9, 20, 0, 0), (0.375, 0, 255, 0, 0)],
    ),
    "sigmoid": Formula(sigmoid),
    "tanh": Formula(mp.tanh),
    "elu": Formula(elu, singles(1, 0.1, 3, 0, 1e6)),
    "selu": Formula(lambda z, a, c: c * elu(z, a), singles([1.6732632, 1.050701], [0.5, 40])),
    "celu": Formula(lambda z, a: a * elu(z / a, 1), singles(1, 0.3, 5, 1e-6, 1e6)),
    "gelu": Formula(lambda z, c: gelu(z, z * c), singles(0.70710678, 3, 1e-6, 1e6)),
    "gelu_divided": Formula(lambda z, d: gelu(z, z / d), singles(1.41421356, 1.41, 1e-6, 1e6)),
    "gelu_exact": Formula(lambda z: gelu(z, z / mp.sqrt(2))),
    "gelu_tanh": Formula(
        tanh_gelu, singles([0.79788456, 0.044715], [0.7979, 0.04471], [0.6001, 0.025287])
    ),
    "gelu_tanh_exact": Formula(
        lambda z: tanh_gelu(z, mp.sqrt(2 / mp.const_pi()), mp.mpq(44715, 10**6))
    ),
    "swish": Formula(lambda z, b: z * sigmoid(b * z), singles(1, 1.702, 1e-6, 1e6)),
    "mish": Formula(lambda z: z * mp.tanh(softplus(z))),
    "softplus": Formula(softplus),
    "softplus_up_to": Formula(lambda z, t: z if z > t else softplus(z), singles(20, 1, 5.5)),
    "softsign": Formula(lambda z: z / (1 + abs(z))),
    "hard_swish": Formula(lambda z: 0 if z <= -3 else z if z >= 3 else z * (z + 3) / 6),
    "hard_gate": Formula(
        lambda z, a, b: z * clip(a * z + b, 0, 1),
        singles([1 / 6, 0.5], [0.2, 0.5], [3, 0], [0.7, 1], [1e6, 0.3]),
    ),
    "square": Formula(lambda z: z**2),
    "reciprocal": Formula(lambda z: 1 / z),
    "sqrt": Formula(mp.sqrt, domain=(0, math.inf)),
    "power": Formula(lambda z, e: z**e, singles(3, 4, -1, -2, 1.5, 1 / 3, -0.5, 1, 64, -63)),
    "exp": Formula(mp.exp),
    "log": Formula(mp.log, domain=(0, math.inf)),
    "erf": Formula(mp.erf),
    "sin": Formula(mp.sin),
    "cos": Formula(mp.cos),
    "atan": Formula(mp.atan),
    "asin": Formula(mp.asin, domain=(-1, 1)),
    "acos": Formula(mp.acos, domain=(-1, 1)),
    "sinh": Formula(mp.sinh),
    "cosh": Formula(mp.cosh),
    "asinh": Formula(mp.asinh),
    "acosh": Formula(mp.acosh, domain=(1, math.inf)),
    "atanh": Formula(mp.atanh, domain=(-1, 1)),
}
