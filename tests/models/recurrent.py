"""Recurrent layers with random weights, for a `Graph`."""

import numpy as np
from models.graphs import Graph

GATES = {"GRU": 3, "LSTM": 4, "RNN": 1}
SEQUENCE = [3, 2, 2]  # times, batch, inputs


def layer(g, name, x=Graph.x, inputs=2, units=3, scale=1.0, **given):
    """All of its outputs. Among `given`, the optional operands are named as in ONNX, and True
    stands for random ones. The rest are attributes."""
    count, rows = 1 + (given.get("direction") == "bidirectional"), GATES[name] * units
    state = count, g.shape[1], units
    shapes = {"B": (count, 2 * rows), "sequence_lens": None, "initial_h": state}
    if name == "LSTM":
        shapes |= {"initial_c": state, "P": (count, 3 * units)}
    optional = {key: given.pop(key, True if key == "B" else "") for key in shapes}
    operands = [g.random(*shapes[key]) if v is True else v for key, v in optional.items()]
    weights = [np.float32(scale) * g.random(count, rows, columns) for columns in (inputs, units)]
    given = {"hidden_size": units, "outputs": 2 + (name == "LSTM")} | given
    return getattr(g, name)(x, *weights, *operands, **given)


def joined(g, tensors):
    return g.Concat(*(g.Reshape(y, [-1]) for y in tensors), axis=0)


def random_layer(random):
    """A graph and its output, with any mixture of the optional operands and attributes."""
    name = str(random.choice(list(GATES)))
    shape = random.integers(1, [11, 3, 4]).tolist()
    g = Graph(shape, seed=random.integers(2**32))
    given = {"direction": str(random.choice(["forward", "reverse", "bidirectional"]))}
    extras = {"B": "", "initial_h": True, "clip": 0.8}
    extras |= {"linear_before_reset": 1} if name == "GRU" else {}
    extras |= {"initial_c": True, "P": True, "input_forget": 1} if name == "LSTM" else {}
    given |= {key: value for key, value in extras.items() if random.random() < 0.5}
    if random.random() < 0.5:
        count = {"RNN": 1, "GRU": 2, "LSTM": 3}[name] * (1 + (given["direction"][0] == "b"))
        given["activations"] = random.choice(["Sigmoid", "Softsign", "Tanh"], count).tolist()
    return g, joined(g, layer(g, name, g.x, shape[2], int(random.integers(1, 5)), **given))
