"""The benchmark's network for one trial, written from its definition with scalar arithmetic."""

import math
from itertools import product

import numpy as np

import netproof

NEVER = {"criterion": "tolerance", "tolerance": 1e-300, "failure": "count"}


def weights_after(epochs, preset, trials=3, **settings):
    """The experiment, and each trial's weights after exactly this many epochs."""
    run = netproof.learn(preset, trials=trials, **(settings | NEVER), limit=epochs)
    return run.experiment, run.outcomes.weights


def patterns(experiment):
    for bits in product((0, 1), repeat=experiment.bits):
        yield [experiment.inputs[bit] for bit in bits], experiment.target_codes[sum(bits) % 2]


def activation(experiment, z):
    if experiment.activation == "logistic":
        return 1 / (1 + math.exp(-z))
    return math.copysign(0.5, z) if abs(z) > 15 else 1 / (1 + math.exp(-z)) - 0.5


def forward(experiment, weights, inputs):
    """The hidden values, and the output's sum."""
    rest = iter(weights)
    hidden = [
        activation(experiment, sum(next(rest) * x for x in [*inputs, experiment.bias]))
        for _ in range(experiment.hidden)
    ]
    feeds = [*hidden, *(inputs if experiment.shortcuts else ()), experiment.bias]
    return hidden, sum(w * x for w, x in zip(rest, feeds, strict=True))


def output(experiment, weights, inputs):
    return activation(experiment, forward(experiment, weights, inputs)[1])


def error(experiment, weights):
    total, floor = 0, experiment.activation.floor
    for inputs, target in patterns(experiment):
        value = output(experiment, weights, inputs)
        d, p, q = target - value, target - floor, value - floor
        if experiment.error == "squared":
            total += d * d / 2
        elif experiment.error == "atanh":
            total += (1 + d) * math.log(1 + d) + (1 - d) * math.log(1 - d)
        else:
            total -= p * math.log(q) + (1 - p) * math.log(1 - q)
    return total


def pattern_slope(experiment, weights, inputs, target):
    def derivative(value):
        return 0.25 - (value - experiment.activation.floor - 0.5) ** 2 + experiment.offset

    hidden, total = forward(experiment, weights, inputs)
    value = activation(experiment, total)
    delta = target - value
    if experiment.error == "atanh":
        edge = abs(delta) > 0.9999999
        delta = math.copysign(17, delta) if edge else math.log((1 + delta) / (1 - delta))
    if experiment.error != "cross-entropy":
        delta *= derivative(value)
    outgoing = weights[experiment.hidden * (experiment.bits + 1) :]
    inner = [
        delta * w * derivative(h) * x
        for w, h in zip(outgoing, hidden, strict=False)
        for x in [*inputs, experiment.bias]
    ]
    feeds = [*hidden, *(inputs if experiment.shortcuts else ()), experiment.bias]
    return np.array(inner + [delta * x for x in feeds])


def slope(experiment, weights):
    return sum(pattern_slope(experiment, weights, *pattern) for pattern in patterns(experiment))


def differences(function, weights, step=1e-6):
    """Central differences of a function of the weights, one row a weight."""
    moves = step * np.eye(len(weights))
    return np.array([(function(weights + m) - function(weights - m)) / (2 * step) for m in moves])
