"""Proofs with a LEMMA, by hand and by the search, for both checkers and for Lean."""

import functools
from fractions import Fraction

import numpy as np
from proofs.subjects import chain, claim, outputs, row, singles

from netproof.model import certificate as c
from netproof.model.convolution import Convolution
from netproof.model.forward import run_layers
from netproof.model.maps import Dense
from netproof.model.network import Activation, Layer, Network, maximum_layers

RAMP = chain(([[1], [1]], [0, -1]), ([[1, -1]], [0]))  # relu(x) - relu(x - 1), from 0 to 1
X, FIRST, SECOND, Y, ROW = range(5)  # its variables, and then the first row


def above(*levels):
    return claim(RAMP, *([row([-1], level)] for level in levels), box=(-1, 2))


def at_most(level):
    return c.LEMMA, 0, [Y, ROW], [1, -level]


def refute(case, *rows):
    return c.REFUTE, case, [ROW + r for r in rows], 1.0


def proof(*steps):
    return c.join([c.one_step(ROW, *step) for step in steps])


def split(variable, value):
    return c.SPLIT_BELOW_FIRST, 0, [variable], value


EMPTY = refute(c.EVERY_CASE, 0)
SUBTREE = [split(FIRST, 0), split(SECOND, 0), EMPTY, EMPTY, split(SECOND, 0), EMPTY, EMPTY]
SUBTREE[3] = c.REFUTE, c.EVERY_CASE, [FIRST, SECOND], [1, -1]  # x <= 0 and x >= 1
SUBTREE[5] = c.REFUTE, c.EVERY_CASE, [FIRST, SECOND, ROW], [-1, 1, 1]
HONEST = [at_most(1.125), *SUBTREE, refute(0, 0, 1), refute(1, 0, 1)]

# Each would show that y stays below 1/2, though it reaches 1.
FORGED = {
    "no subtree": [at_most(0.25), refute(0, 0, 1)],
    "a false row": [at_most(0.25), *SUBTREE, refute(0, 0, 1)],
    "proved by itself": [at_most(0.25), EMPTY, refute(0, 0, 1)],
    "used in its own subtree": [at_most(0.25), refute(0, 0, 1), refute(0, 0, 1)],
    "its reverse used after": [(c.LEMMA, 0, [Y, ROW], [-1, -1]), *SUBTREE, refute(0, 0, 1)],
    "only its subtree": [at_most(1.125), *SUBTREE],
    "a weaker row": [at_most(1.125), *SUBTREE, refute(0, 0, 1)],
    "used in the other half": [split(X, 0), at_most(0.25), *SUBTREE, *[refute(0, 0, 1)] * 2],
    "a negative weight": [at_most(1.125), *SUBTREE, (c.REFUTE, 0, [ROW + 1], [-1])],
    "a row that is not there": [at_most(1.125), *SUBTREE, refute(0, 0, 2)],
}


@functools.cache
def pooled(seed, has_relu=True):
    """A convolution and a max pool, and an output near its least on [-1/2, 1/2]."""
    random, channels, places = np.random.default_rng(seed), 4, 16
    windows = np.arange(3)[:, None] + np.arange(places)
    kernel, columns = singles(random, 1, channels, 1, 3), np.arange(places + 2)[None, None, None]
    curve = Activation.RELU if has_relu else Activation.IDENTITY
    weights, width = Convolution(kernel, columns, windows, places + 2), channels * places
    layers = [Layer((0,), weights, singles(random, width, scale=0.3), curve)]
    for size in width, width // 2:
        layers += maximum_layers(
            (len(layers),), size, np.arange(size).reshape(-1, 2), len(layers) + 1
        )
    layers.append(Layer((len(layers),), Dense(singles(random, 1, width // 4)), np.zeros(1)))
    network = Network(places + 2, tuple(layers))
    x = random.choice([-0.5, 0.5], (places + 2, 20_000))
    lowest = x[:, run_layers(network, x, ())[1][-1].argmin()]
    return network, outputs(network, list(map(Fraction, lowest)))[0]


def pooled_claim(network, level):
    return claim(network, [row([1], -level)], box=("-1/2", "1/2"))
