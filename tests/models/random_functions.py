"""Nonlinear operators with random shapes and attributes. A maker gives a graph and its output."""

import numpy as np
from models.graphs import Graph
from models.random_operators import pick

PLAIN = "Acos Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor HardSwish Mish Reciprocal Sin Sinh"
WITH_ATTRIBUTES = {
    "Celu": ["alpha"],
    "Elu": ["alpha"],
    "HardSigmoid": ["alpha", "beta"],
    "Selu": ["alpha", "gamma"],
    "Swish": ["alpha"],
}


def start(random, opsets, ranks=(1, 2, 3), least=1):
    shape = random.integers(least, 5, pick(random, *ranks)).tolist()
    return Graph(shape, pick(random, *opsets), seed=random.integers(2**32))


def any_axis(random, g):
    return int(random.integers(-len(g.shape), len(g.shape)))


def function(random):
    g = start(random, [18])
    return g, getattr(g, pick(random, *PLAIN.split(), "Softplus", "Softsign", "Tan"))(g.x)


def function_with_attributes(random):
    g, name = start(random, [24]), pick(random, *WITH_ATTRIBUTES, "Gelu", "Shrink")
    drawn = {key: random.uniform(0.05, 3) for key in WITH_ATTRIBUTES.get(name, ())}
    attributes = {key: value for key, value in drawn.items() if random.random() < 0.8}
    if name == "Gelu":
        attributes = {"approximate": pick(random, "none", "tanh")}
    if name == "Shrink":
        attributes = dict.fromkeys(["lambd", "bias"], random.uniform(0, 1))
    return g, getattr(g, name)(g.x, **attributes)


def fused_gelu(random):
    g, name = start(random, [18]), pick(random, "BiasGelu", "FastGelu", "Gelu", "QuickGelu")
    bias = [g.random(g.shape[-1])] if name in ("BiasGelu", "FastGelu") else []
    return g, getattr(g, name)(g.x, *bias, domain="com.microsoft")


def function_with_a_domain(random):
    g, name = start(random, [18]), pick(random, "Acosh", "Log", "Sqrt")
    return g, getattr(g, name)(g.Add(g.Abs(g.x), float(name == "Acosh")))


def power(random):
    g = start(random, [13, 18])
    return g, pick(
        random,
        lambda: g.Pow(g.x, np.float32(random.integers(-3, 6, g.shape[-1]))),
        lambda: g.Pow(g.x, int(random.integers(-3, 6))),
        lambda: g.Pow(g.Abs(g.x), pick(random, 0.5, -0.5, 1.5, 1 / 3, 7.3)),
        lambda: g.Pow(g.random(g.shape[-1], low=0.1, high=10), g.x),
    )()


def product(random):
    g = start(random, [13, 18], ranks=(2, 3))
    other = g.ReduceSum(g.Mul(g.x, g.random(*g.shape)), [any_axis(random, g)])
    root = g.Sqrt(g.Abs(other))
    return g, pick(
        random,
        lambda: g.Mul(g.x, other),
        lambda: g.Mul(g.x, g.x),
        lambda: g.Div(other, g.x),
        lambda: g.Div(g.random(*g.shape), other),
        lambda: g.Div(g.x, root),
        lambda: g.Mul(g.Reciprocal(root), g.x),
        lambda: g.Mul(g.Div(1.0, other), g.x),
        lambda: g.Mul(g.x, g.Sqrt(g.Div(1.0, g.Sqrt([3.0])))),
        lambda: g.Mean(g.x, other, g.random(1)),
    )()


def matrix_product(random):
    g = start(random, [18], ranks=(2, 3))
    order = [*range(len(g.shape) - 2), len(g.shape) - 1, len(g.shape) - 2]
    left = pick(random, g.x, g.Relu(g.x), g.Mul(g.x, 0.3), g.Div(g.x, 1e-5))
    right = g.Transpose(pick(random, g.x, g.Mul(g.x, g.random(*g.shape))), perm=order)
    y = pick(
        random,
        lambda: g.MatMul(left, right),
        lambda: g.Einsum(left, right, equation="...ab,...bc->...ca"),
        lambda: g.Einsum(left, g.x, g.random(g.shape[-1]), equation="...b,...b,b->..."),
        lambda: g.Gemm(g.Flatten(left), g.Flatten(g.x), g.random(1), transB=1, alpha=0.7),
    )()
    return g, pick(random, y, g.Div(y, 7.0), g.Add(y, 100.0))


def reduction(random):
    g = start(random, [18])
    name = pick(random, "L1", "L2", "LogSum", "LogSumExp", "Prod", "SumSquare")
    x = g.Abs(g.x) if name == "LogSum" else g.x
    keeps = pick(random, 0, 1)
    return g, getattr(g, f"Reduce{name}")(x, [any_axis(random, g)], keepdims=keeps)


def running_sum(random):
    g, flags = start(random, [14]), {name: pick(random, 0, 1) for name in ("exclusive", "reverse")}
    return g, g.CumSum(g.x, any_axis(random, g), **flags)


def softmax(random):
    g = start(random, [11, 13])
    g = Graph([*g.shape[:1], pick(random, 2, 3, 9, 21)], g.opset) if random.random() < 0.4 else g
    y = getattr(g, pick(random, "Softmax", "LogSoftmax"))(g.x, axis=any_axis(random, g))
    return g, g.Neg(y)


def masked_softmax(random):
    g, low = start(random, [18], ranks=(2, 3)), pick(random, -np.inf, -1e9, -1e4)
    rows, columns = (g.Range(0, size, 1) for size in g.shape[-2:])
    rows = g.Unsqueeze(rows, [1])
    is_seen = pick(
        random,
        g.Trilu(np.ones(g.shape[-2:], bool), upper=0),
        g.Or(g.LessOrEqual(columns, rows), g.Equal(g.Mod(columns, 3), 2)),
        g.Not(g.And(g.Less(rows, columns), g.GreaterOrEqual(columns, 2))),
    )
    masked = pick(random, g.Where(is_seen, g.x, low), g.Add(g.x, g.Where(is_seen, 0.0, low)))
    y = g.Softmax(masked)
    return g, g.Neg(pick(random, y, g.Where(g.IsNaN(y), g.CastLike(0, y), y)))


def normalisation(random):
    g = start(random, [23], ranks=(3, 4))
    if random.random() < 0.3:
        g = Graph([1, 2, pick(random, 17, 40)], 23)
    axis, channels = any_axis(random, g), g.shape[1]
    scale, bias = g.random(*g.shape[axis:]), g.random(*g.shape[axis:])
    tiny = {"epsilon": pick(random, 1e-5, 1e-12, 0.1)}
    groups = pick(random, 1, channels, 2 - channels % 2)
    affine = g.random(channels), g.random(channels)
    return g, pick(
        random,
        lambda: g.LayerNormalization(g.x, scale, bias, axis=axis, **tiny),
        lambda: g.LayerNormalization(g.Add(g.Relu(g.x), g.x), scale, axis=axis, **tiny),
        lambda: g.RMSNormalization(g.x, scale, axis=axis, **tiny),
        lambda: g.InstanceNormalization(g.x, *affine, **tiny),
        lambda: g.GroupNormalization(g.x, *affine, num_groups=groups, **tiny),
        lambda: g.LpNormalization(g.x, axis=axis, p=pick(random, 1, 2)),
    )()


def attention(random):
    places, keys, heads = pick(random, 1, 2, 3), pick(random, 2, 3), pick(random, 1, 2)
    g, is_flat = Graph([1, 3, 4], 23, seed=random.integers(2**32)), random.random() < 0.5
    options = {"is_causal": pick(random, 0, 1)} | pick(random, {}, {"scale": 0.37})
    options |= {"q_num_heads": 2, "kv_num_heads": heads} if is_flat else {}

    def part(length, count):
        y = g.MatMul(g.Slice(g.x, [0], [length], [1]), g.random(4, 3 * count))
        return y if is_flat else g.Reshape(y, [1, count, length, 3])

    is_seen = (random.random((places, keys)) < 0.6) | (np.arange(keys) == 0)
    mask = pick(random, [], [is_seen], [g.random(places, keys)])
    return g, g.Attention(part(places, 2), part(keys, heads), part(keys, heads), *mask, **options)


def features(random):
    g, ml = start(random, [18], ranks=[2], least=2), {"domain": "ai.onnx.ml"}
    x = g.Imputer(g.x, imputed_value_floats=[7.0], replaced_value_float=np.nan, **ml)
    return g, g.ArrayFeatureExtractor(x, random.integers(g.shape[1], size=3), **ml)


FUNCTIONS = [
    *(function, function_with_attributes, fused_gelu, function_with_a_domain, power, product),
    *(matrix_product, reduction, running_sum, softmax, masked_softmax, normalisation, attention),
    features,
]
