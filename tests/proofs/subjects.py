"""Small networks and claims, and plain exact evaluation that shares nothing with the product."""

from fractions import Fraction

import numpy as np

from netproof.model.network import Activation, Layer, Network
from netproof.model.specification import Region, Row, Specification
from netproof.model.verdict import Arithmetic

REAL, FLOAT32 = Arithmetic.REAL, Arithmetic.FLOAT32
BOTH = frozenset(Arithmetic)
PARAMETERS = {
    Activation.RELU: [],
    Activation.IDENTITY: [],
    Activation.ABS: [],
    Activation.LEAKY_RELU: [float(np.float32(0.1))],
    Activation.CLIP: [-0.25, 0.5],
    Activation.DIVIDE: [-3.0],
}


def chain(*layers, last=Activation.IDENTITY, parameters=()):
    """ReLU layers, each given as (weights, bias)."""
    *hidden, (weights, bias) = layers
    built = [
        Layer((n,), np.array(w, float), np.array(b, float), Activation.RELU)
        for n, (w, b) in enumerate(hidden)
    ]
    built.append(
        Layer(
            (len(hidden),),
            np.array(weights, float),
            np.array(bias, float),
            last,
            np.array(parameters),
        )
    )
    return Network(len(layers[0][0][0]), tuple(built))


def random_network(seed, widths=(2, 3, 3, 2), kinds=tuple(PARAMETERS), scale=1.0):
    """Binary32 weights, with a shortcut into about a third of the layers."""
    random, layers = np.random.default_rng(seed), []
    for n, units in enumerate(widths[1:], start=1):
        sources = (
            (n - 1, int(random.integers(n - 1))) if n > 1 and random.random() < 0.3 else (n - 1,)
        )
        shape = units, sum(widths[s] for s in sources) + 1
        values = (random.normal(size=shape) * scale).astype(np.float32).astype(float)
        kind = kinds[0] if random.random() < 0.5 else kinds[random.integers(len(kinds))]
        kind = Activation.IDENTITY if n == len(widths) - 1 else kind
        parameters = np.array(PARAMETERS.get(kind, []))
        layers.append(Layer(sources, values[:, :-1], values[:, -1] / 4, kind, parameters))
    return Network(widths[0], tuple(layers))


def row(outputs, constant, strict=False, inputs=()):
    def terms(coefficients):
        return tuple((i, Fraction(a)) for i, a in enumerate(coefficients) if a)

    return Row(terms(outputs), terms(inputs), Fraction(constant), strict)


def claim(network, *cases, box=("-7/10", "9/10"), constraints=()):
    lower, upper = ((Fraction(end),) * network.inputs for end in box)
    region = Region("box", lower, upper, tuple(map(tuple, cases)), tuple(constraints))
    return Specification(network.inputs, network.outputs, (region,))


def activate(layer, unit, z, choose=lambda test, a, b: a if test else b, number=Fraction):
    p = [number(Fraction(value)) for value in layer.parameters[unit]]
    match layer.activation:
        case Activation.IDENTITY:
            return z
        case Activation.RELU:
            return choose(z < 0, number(0), z)
        case Activation.ABS:
            return choose(z < 0, -z, z)
        case Activation.LEAKY_RELU:
            return choose(z < 0, p[0] * z, z)
        case Activation.CLIP:
            return choose(z < p[0], p[0], choose(z > p[1], p[1], z))
        case Activation.DIVIDE:
            return z / p[0]


def run(network, x, add_up=lambda products, bias: sum(products, bias), finish=lambda h: h):
    """The z and the h of every variable."""
    z, h = list(x), list(x)
    for layer in network.layers:
        reads = [h[j] for j in network.columns(layer)]
        for unit in range(layer.units):
            products = [Fraction(w) * v for w, v in zip(layer.weights[unit], reads, strict=True)]
            z.append(add_up(products, Fraction(layer.bias[unit])))
            h.append(finish(activate(layer, unit, z[-1])))
    return z, h


def outputs(network, x):
    return run(network, x)[1][-network.outputs :]
