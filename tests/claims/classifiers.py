"""Small classifiers with every kind of ending, and what a default onnxruntime makes of them."""

import numpy as np
from models.graphs import Graph, session

ML = {"domain": "ai.onnx.ml"}
UINT8 = np.float32(1 / 256), np.uint8(0)


def quantised(g, x, scale, zero):
    return g.DequantizeLinear(g.QuantizeLinear(x, scale, zero), scale, zero)


def int8(g, x, scale=1 / 255, zero=-128):
    """As onnxruntime's quantiser writes it, so that it is fused into a QLinearSoftmax."""
    scores = quantised(g, x, np.float32(1 / 64), np.int8(0))
    return quantised(g, g.Softmax(scores), np.float32(scale), np.int8(zero))


ENDINGS = {
    "softmax": lambda g, x: g.Softmax(x),
    "log": lambda g, x: g.LogSoftmax(x),
    "first": lambda g, x: g.ArgMax(x, axis=1),
    "last": lambda g, x: g.ArgMax(x, axis=1, select_last_index=1),
    "softmax, first": lambda g, x: g.ArgMax(g.Softmax(x), axis=1),
    "uint8": lambda g, x: quantised(g, g.Softmax(x), *UINT8),
    "uint8, first": lambda g, x: g.ArgMax(quantised(g, g.Softmax(x), *UINT8), axis=1),
    "int8": int8,
    "int8 in 256": lambda g, x: int8(g, x, 1 / 256),
}


def classifier(ending, width=2):
    """Its scores are its inputs."""
    g = Graph([1, width])
    made = (ENDINGS[ending] if isinstance(ending, str) else ending)(g, g.Identity(g.x))
    return g.model(*(made if isinstance(made, list) else [made]))


def runner(model):
    runtime = session(model)
    return lambda x: runtime.run(None, {"x": np.array([x], np.float32)})[0].ravel()


def wins(y, label):
    """Whether the model's own output gives this class."""
    return y[0] == label if len(y) == 1 else bool((np.delete(y, label) < y[label]).all())


def on(bounds, *conditions, keys=(), **region):
    stated = {"conditions": list(conditions)} if conditions else {}
    if "label" in region:
        stated["class"] = region.pop("label")
    return {**dict(keys), "region": [{"bounds": bounds, **stated, **region}]}


def verdicts(verified):
    return [str(result.verdict) for result in verified.results.values()]
