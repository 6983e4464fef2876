"""Graphs on integers and text, and graphs that jump."""

from pathlib import Path

import numpy as np
from models.graphs import Graph
from onnx import TensorProto as T
from onnx import helper

SAMPLES = Path(__file__).parent / "samples"
ML = {"domain": "ai.onnx.ml"}
TABLE = np.float32([[0.5, -3e-9], [0, 7], [-1.25, 1e9], [0.1, 0.3]])
HOMES = ["own", "rent or board", "other"]


def graph(shape, element=T.INT64, **others):
    g = Graph(shape, element=element)
    g.inputs += [helper.make_tensor_value_info(name, *kind) for name, kind in others.items()]
    return g


def floats(g, x):
    return g.Cast(x, to=T.FLOAT)


def column(g, place):
    return g.Gather(g.x, place, axis=1)


def imputed_text(g):
    filler = g.LabelEncoder([0], keys_int64s=[0], values_strings=["?"], **ML)
    gone = g.LabelEncoder(g.x, keys_strings=[""], values_int64s=[1], default_int64=0, **ML)
    x = g.Where(g.Cast(gone, to=T.BOOL), filler, g.x)
    return g.OneHotEncoder(x, cats_strings=["a", "", "?"], **ML)


def compared(name):
    def build(g):
        pairs = (g.x, [1, -1]), ([0, 2], g.x), (column(g, [0]), column(g, [1]))
        return floats(g, g.Concat(*(getattr(g, name)(*pair) for pair in pairs), axis=1))

    return T.INT64, build


# Each has two inputs of that type.
WHOLE_CASES = {
    "cast": (T.INT64, lambda g: g.Mul(floats(g, g.x), 0.1)),
    "cast alike": (T.INT64, lambda g: g.CastLike(g.Add(g.x, g.CastLike(2.0, g.x)), 0.5)),
    "image": (T.UINT8, lambda g: g.Div(floats(g, g.Transpose(g.x)), 255.0)),
    "short": (T.INT16, lambda g: floats(g, g.Cast(g.x, to=T.INT32))),
    "embedding": (T.INT64, lambda g: g.Gather(TABLE, g.x)),
    "embedding by column": (T.INT32, lambda g: g.Gather(TABLE.T, g.x, axis=1)),
    "one row": (T.INT64, lambda g: g.Gather(TABLE[:1], g.x)),
    "long table": (T.INT64, lambda g: g.Gather(g.random(70, 2), g.x)),
    "offsets": (T.INT64, lambda g: g.Gather(TABLE, g.Add(g.x, [-1, 2]))),
    "mirrored": (T.INT64, lambda g: g.Gather(TABLE, g.Sub(3, g.Mul(g.x, 2)))),
    "clamped": (T.INT64, lambda g: g.Gather(TABLE, g.Clip(g.x, 0, 3))),
    "table of indices": (T.INT64, lambda g: g.Gather(TABLE, g.Gather([3, 0, 0, 2, 1], g.x))),
    "computed table": (T.INT64, lambda g: g.Gather(g.Sin(floats(g, g.x)), g.x, axis=1)),
    "float codes": (T.FLOAT, lambda g: g.Gather(TABLE, g.Cast(g.x, to=T.INT64))),
    "one hot": (T.INT64, lambda g: floats(g, g.OneHot(g.x, 3, [0, 1]))),
    "one hot of floats": (T.INT64, lambda g: g.OneHot(g.x, 3, [0.1, 0.7], axis=1)),
    "one hot of integers": (T.INT64, lambda g: g.OneHot(g.x, 2, [5, -2])),
    "gaps": (T.INT64, lambda g: g.OneHotEncoder(g.x, cats_int64s=[7, -2, 3], zeros=0, **ML)),
    "text": (T.STRING, lambda g: g.OneHotEncoder(g.x, cats_strings=HOMES, **ML)),
    "imputed text": (T.STRING, imputed_text),
    "ordinal": (
        T.STRING,
        lambda g: floats(g, g.LabelEncoder(g.x, keys_strings=HOMES, values_int64s=[2, 0, 9], **ML)),
    ),
    "target": (
        T.INT64,
        lambda g: g.LabelEncoder(g.x, keys_int64s=[4, 1], values_floats=[0.3, -0.1], **ML),
    ),
    "imputed": (
        T.INT64,
        lambda g: g.Imputer(g.x, imputed_value_int64s=[5, 6], replaced_value_int64=-1, **ML),
    ),
    "scaled": (T.INT64, lambda g: g.Scaler(g.x, offset=[0.5], scale=[0.3], **ML)),
    "padding": (T.INT64, lambda g: g.ReduceSum(g.Cast(g.Cast(g.x, to=T.BOOL), to=T.INT64), [1])),
    "product": (T.INT64, lambda g: floats(g, g.Mul(g.Clip(g.x, -2, 3), g.Neg(g.Clip(g.x, 0, 4))))),
    "flags": (T.BOOL, lambda g: g.Where(g.Or(column(g, [0]), g.Not(g.x)), [0.5, 2.0], 0.0)),
    "both": (T.BOOL, lambda g: g.Where(g.And(column(g, [1]), g.x), [4, -3], 1)),
    "joined": (T.INT64, lambda g: g.Gather(TABLE, g.Concat(g.x, [[2]], axis=1))),
    **{n: compared(n) for n in ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")},
}

# On three floats. Quarters meet the thresholds exactly.
JUMP_CASES = {
    "sign": lambda g: g.Sign(g.x),
    "sign of relu": lambda g: g.Sign(g.Relu(g.x)),
    "gradient": lambda g: g.MatMul(g.Mul(floats(g, g.Greater(g.x, 0.0)), g.random(3)), TABLE[:3]),
    "autograd": lambda g: g.Where(g.LessOrEqual(g.Relu(g.x), 0.0), 0.0, g.random(3)),
    "threshold": lambda g: g.Where(g.Greater(g.x, 0.5), g.x, 0.0),
    "branches": lambda g: g.Where(g.GreaterOrEqual(0.25, g.x), g.Tanh(g.x), g.Neg(g.x)),
    "two values": lambda g: floats(g, g.Less(g.x, g.Gather(g.x, [1], axis=1))),
    "band": lambda g: g.Where(g.And(g.Greater(g.x, -0.5), g.Not(g.Greater(g.x, 0.5))), 3.0, g.x),
    "equal": lambda g: g.Equal(g.x, [0.0, 0.25, -1.0]),
    "nonzero": lambda g: floats(g, g.Cast(g.x, to=T.BOOL)),
    "gate": lambda g: g.Mul(g.Exp(g.x), floats(g, g.GreaterOrEqual(g.x, 0.0))),
    "count": lambda g: g.ReduceSum(g.Cast(g.Less(g.x, 0.0), to=T.INT64), [1]),
    "bin": lambda g: g.Gather(TABLE, g.Where(g.Greater(g.x, 0.25), 3, 1)),
    "binarizer": lambda g: g.Binarizer(g.x, threshold=0.25, **ML),
    "blend": lambda g: g.Add(
        g.Mul(floats(g, above := g.Greater(g.x, 0.5)), g.x), g.Mul(floats(g, g.Not(above)), 2.0)
    ),
}


def whole_case(name, batch=1):
    element, build = WHOLE_CASES[name]
    g = graph([batch, 2], element)
    return g, build(g)


def jump_case(name, batch=1):
    g = Graph([batch, 3])
    return g, JUMP_CASES[name](g)


def loan():
    """`income·0.5 + late + (0, 1, -2)[home]`, as scikit-learn would lay it out."""
    g = graph([1, 1], T.FLOAT, late=(T.INT32, [1, 1]), home=(T.STRING, [1, 1]))
    flags = g.Flatten(g.OneHotEncoder("home", cats_strings=HOMES, **ML))
    row = g.Concat(g.x, floats(g, "late"), flags, axis=1)
    return g.model(g.MatMul(row, [[0.5], [1], [0], [1], [-2]]))
