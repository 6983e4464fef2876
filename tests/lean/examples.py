"""Networks and claims for the Lean tests."""

from fractions import Fraction

import numpy as np
from problems import as_model

import netproof
from netproof.analyses.loading import load_problem
from netproof.model.maps import Dense
from netproof.model.network import Activation, Layer, Network
from netproof.model.specification import Region, Row, Specification

LEAST_XOR_MARGIN = Fraction(1412841698534653, 2814749767106560)
_LAYERS = (
    (Activation.RELU, []),
    (Activation.LEAKY_RELU, [[0.1], [-1.5]]),
    (Activation.ABS, []),
    (Activation.CLIP, [[-0.3, 0.4], [-np.inf, 0.2]]),
    (Activation.CLIP, [[0.1, np.inf], [-np.inf, np.inf]]),
    (Activation.DIVIDE, [[0.7], [-3.0]]),
    (Activation.STANDARDISE, [1.3, 1e-5]),
    (Activation.IDENTITY, []),
)


def every_activation(dtype=np.float32):
    """Two inputs and two outputs. Each layer reads the one before and the input."""
    random = np.random.default_rng(0)
    layers = []
    for k, (activation, parameters) in enumerate(_LAYERS):
        sources = (k, 0) if k else (0,)
        weights, bias = random.normal(size=(2, 2 * len(sources))) / 2, random.normal(size=2) / 8
        weights, bias, parameters = (np.asarray(a, dtype) for a in (weights, bias, parameters))
        layers.append(Layer(sources, Dense(weights), bias, activation, parameters))
    return Network(2, tuple(layers))


def row(outputs=(), inputs=(), constant=0, strict=False):
    terms = (tuple((i, Fraction(c)) for i, c in enumerate(t) if c) for t in (outputs, inputs))
    return Row(*terms, Fraction(constant), strict)


def region(box, *cases, constraints=(), name="here"):
    lower, upper = (tuple(map(Fraction, ends)) for ends in zip(*box, strict=True))
    return Region(name, lower, upper, tuple(map(tuple, cases)), tuple(constraints))


def claim(network, *regions):
    return Specification(network.inputs, network.outputs, regions)


def on(bounds, *conditions):
    return {"region": [{"bounds": bounds, "conditions": list(conditions)}]}


def network_and_rows(model, claim):
    problem = load_problem(as_model(model), claim)
    return problem.network, problem.specification


def certificate_of(model, claim, **settings):
    verified = netproof.verify(
        as_model(model), claim, timeout=60, assume="exact-integer-sums", **settings
    )
    assert verified, verified.results
    return verified.certificate
