"""Every operator, in each of its forms, against onnxruntime."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models.graphs import Graph, session
from models.random_functions import FUNCTIONS
from models.random_operators import MAKERS
from models.recurrent import random_layer
from models.spellings import SPELLINGS, spelled
from models.wholes import JUMP_CASES, ML, WHOLE_CASES, jump_case, whole_case
from onnx import TensorProto, helper, numpy_helper

from netproof.formats.onnx.reader import NEWEST_OPSET, OLDEST_OPSET
from netproof.lowering.operators.catalogue import operators, short_name
from netproof.model.binary32 import run_reference
from netproof.model.exact import enclose
from netproof.model.network import Activation
from netproof.runtimes.model import FLOAT64_REFUSAL, Evaluation

ROW, GRID, CUBE, IMAGE = [1, 4], [3, 4], [2, 3, 4], [1, 4, 5, 4]
TWO = numpy_helper.from_array(np.float32([2]))


def batch_size(g):
    return g.Unsqueeze(g.Gather(g.Shape(g.x), 0), [0])


# The input's shape, the graph, and the opset if it is not the default.
CASES = {
    "abs": (ROW, lambda g: g.Abs(g.x)),
    "add": (CUBE, lambda g: g.Add(g.random(3, 1), g.x)),
    "add, widening": (ROW, lambda g: g.Add(g.x, g.random(3, 4))),
    "add zeros, widening": (ROW, lambda g: g.Add(g.x, np.zeros((2, 1), np.float32))),
    "add to itself": (ROW, lambda g: g.Add(g.x, g.x)),
    "add its transpose": ([3, 3], lambda g: g.Add(g.x, g.Transpose(g.x))),
    "add constants": (ROW, lambda g: g.Add(g.x, g.Sub(g.random(4), g.random(4)))),
    "batch norm": (GRID, lambda g: g.BatchNormalization(g.x, *g.statistics(4), epsilon=0.1)),
    "batch norm, rank 3": (CUBE, lambda g: g.BatchNormalization(g.x, *g.statistics(3)), 7),
    "cast": (ROW, lambda g: g.Mul(g.Cast(g.x, to=1), g.Cast([1, 2, 3, 4], to=1))),
    "cast half": (ROW, lambda g: g.Mul(g.x, g.Cast(g.random(4).astype(np.float16), to=1))),
    "clip": (ROW, lambda g: g.Clip(g.x, -0.2, 0.3)),
    "clip above": (ROW, lambda g: g.Clip(g.x, "", 0.3)),
    "clip below": (ROW, lambda g: g.Clip(g.x, 0.3)),
    "clip crossed": (ROW, lambda g: g.Clip(g.x, 0.3, -0.2)),
    "clip by attribute": (ROW, lambda g: g.Clip(g.x, min=-0.2), 10),
    "clip after relu": (ROW, lambda g: g.Clip(g.Relu(g.x), -1.0, 0.5)),
    "concat": (GRID, lambda g: g.Concat(g.Relu(g.x), g.random(3, 2), g.x, axis=-1)),
    "constant": (ROW, lambda g: g.Mul(g.x, g.Constant(value=TWO))),
    "constant float": (ROW, lambda g: g.Mul(g.x, g.Constant(value_float=0.3))),
    "constant floats": ([2], lambda g: g.Mul(g.x, g.Constant(value_floats=[0.3, 2.0]))),
    "constant int": (GRID, lambda g: g.Gather(g.x, g.Constant(value_int=1))),
    "constant ints": (GRID, lambda g: g.Gather(g.x, g.Constant(value_ints=[2, 0]))),
    "constant of shape": (GRID, lambda g: g.Add(g.x, g.ConstantOfShape(g.Shape(g.x), value=TWO))),
    "conv as dense": (IMAGE, lambda g: g.Conv(g.x, g.random(3, 4, 5, 4), g.random(3))),
    "conv 1x1": (CUBE, lambda g: g.Conv(g.x, g.random(5, 3, 1), kernel_shape=[1])),
    "conv groups": (IMAGE, lambda g: g.Conv(g.x, g.random(6, 2, 2, 3), g.random(6), group=2)),
    "conv pads": (IMAGE, lambda g: g.Conv(g.x, g.random(2, 4, 2, 2), pads=[2, 0, 1, 1])),
    "conv strides": (
        IMAGE,
        lambda g: g.Conv(g.x, g.random(2, 4, 2, 2), strides=[2, 1], dilations=[1, 2]),
    ),
    "conv valid": (CUBE, lambda g: g.Conv(g.x, g.random(2, 3, 2), auto_pad="VALID")),
    "conv upper": (CUBE, lambda g: g.Conv(g.x, g.random(2, 3, 2), auto_pad="SAME_UPPER")),
    "conv lower": (
        IMAGE,
        lambda g: g.Conv(g.x, g.random(2, 4, 2, 3), auto_pad="SAME_LOWER", strides=[2, 2]),
    ),
    "div": (GRID, lambda g: g.Div(g.x, g.random(4, low=0.5) * np.float32([1, -1, 1, 1]))),
    "dropout": (ROW, lambda g: g.Dropout(g.x, 0.5, False, outputs=2)[0]),
    "dropout by attribute": (ROW, lambda g: g.Dropout(g.x, ratio=0.5), 9),
    "expand": (ROW, lambda g: g.Expand(g.x, [2, 3, 1])),
    "flatten": (CUBE, lambda g: g.MatMul(g.Flatten(g.x, axis=-1), g.random(4, 2))),
    "flatten all": (GRID, lambda g: g.MatMul(g.Flatten(g.x, axis=0), g.random(12, 2))),
    "gather": (CUBE, lambda g: g.Gather(g.x, [[2, -1], [0, 0]], axis=1)),
    "gather nd": (CUBE, lambda g: g.GatherND(g.x, [[[1, -1]], [[0, 1]]])),
    "gemm": (GRID, lambda g: g.Gemm(g.x, g.random(4, 2), g.random(3, 1), alpha=0.3, beta=1.7)),
    "gemm transposed": (GRID, lambda g: g.Gemm(g.x, g.random(2, 3), transA=1, transB=1)),
    "gemm from the left": (GRID, lambda g: g.Gemm(g.random(2, 3), g.x, g.random(4))),
    "gemm without beta": (ROW, lambda g: g.Gemm(g.x, g.random(4, 2), g.random(2), beta=0.0)),
    "gemm with a shortcut": (ROW, lambda g: g.Gemm(g.x, g.random(4, 4), g.x, beta=0.3)),
    "identity": (ROW, lambda g: g.MatMul(g.Identity(g.x), g.Identity(g.random(4, 2)))),
    "leaky relu": (ROW, lambda g: g.LeakyRelu(g.LeakyRelu(g.x), alpha=-30.0)),
    "reverse sequence": (CUBE, lambda g: g.ReverseSequence(g.x, [2, 1, 2])),
    "reverse part of each row": (
        CUBE,
        lambda g: g.ReverseSequence(g.x, [2, 3], batch_axis=0, time_axis=1),
    ),
    "matmul batched": (CUBE, lambda g: g.MatMul(g.x, g.random(2, 4, 5))),
    "matmul by a vector": (CUBE, lambda g: g.MatMul(g.x, g.random(4))),
    "matmul of a vector": ([4], lambda g: g.MatMul(g.x, g.random(2, 4, 3))),
    "matmul of vectors": ([4], lambda g: g.MatMul(g.random(4), g.x)),
    "matmul from the left": (CUBE, lambda g: g.MatMul(g.random(5, 3), g.x)),
    "matmul of a column": ([4], lambda g: g.MatMul(g.random(3, 4), g.x)),
    "matmul of repeats": (ROW, lambda g: g.MatMul(g.Concat(g.x, g.x, axis=1), g.random(8, 2))),
    "max and min": (GRID, lambda g: g.Min(g.random(4), g.Max(g.x, g.random(3, 1)))),
    "mod": (GRID, lambda g: g.Gather(g.x, g.Mod([-1, 5, 4], [3, 3, -3]))),
    "mod as in C": (GRID, lambda g: g.Gather(g.x, g.Mod([-1, 5], 3, fmod=1), axis=1)),
    "mul": (CUBE, lambda g: g.Mul(g.random(3, 4), g.x)),
    "neg": (ROW, lambda g: g.Mul(g.Neg(g.x), g.Neg(g.random(4)))),
    "prelu": (GRID, lambda g: g.PRelu(g.x, g.random(4))),
    "relu beside its sum": (ROW, lambda g: g.Sub(g.Relu(z := g.MatMul(g.x, g.random(4, 4))), z)),
    "relu of a part": (ROW, lambda g: g.Relu(g.Gather(g.Neg(g.x), [1, 0], axis=1))),
    "reshape": (CUBE, lambda g: g.MatMul(g.Reshape(g.x, [0, -1, 2]), g.random(2, 3))),
    "scaler": (
        GRID,
        lambda g: g.Scaler(g.x, offset=g.random(4), scale=g.random(4), domain="ai.onnx.ml"),
    ),
    "shape of a batch": (
        ["batch", 2, 2],
        lambda g: g.Gemm(g.Reshape(g.x, g.Concat(batch_size(g), [-1], axis=0)), g.random(4, 2)),
    ),
    "shape arithmetic": (
        CUBE,
        lambda g: g.Gather(g.x, g.Div(g.Sub(g.Mul(g.Shape(g.x, start=1), 2), g.Add(4, 5)), 2)),
    ),
    "sigmoid": (ROW, lambda g: g.Sigmoid(g.x)),
    "slice": (CUBE, lambda g: g.Slice(g.x, [1, -3], [2**63 - 1, -1], [0, -1])),
    "slice backwards": (CUBE, lambda g: g.Slice(g.x, [9, -9], [-9, -9], [2, 1], [-2, -1])),
    "slice by attribute": (GRID, lambda g: g.Slice(g.x, starts=[1, 0], ends=[3, -1]), 9),
    "split": (GRID, lambda g: g.Sub(*g.Split(g.x, [1, 3], axis=1, outputs=2))),
    "split unevenly": (GRID, lambda g: g.Sub(*g.Split(g.x, num_outputs=2, outputs=2))),
    "split by attribute": (GRID, lambda g: g.Sub(*g.Split(g.x, split=[2, 1], outputs=2)), 11),
    "squeeze": ([1, 4, 1], lambda g: g.MatMul(g.Squeeze(g.x, [-1]), g.random(4, 2))),
    "squeeze all": ([1, 4, 1], lambda g: g.MatMul(g.Squeeze(g.x), g.random(4, 2))),
    "squeeze by attribute": (ROW, lambda g: g.Squeeze(g.x, axes=[0]), 11),
    "gather elements": (GRID, lambda g: g.GatherElements(g.x, [[3, -1], [0, 2]], axis=1)),
    "assign": (
        GRID,
        lambda g: g.ScatterND(g.x, [[0, -1], [2, 1]], g.Neg(g.Gather(g.Gather(g.x, 1), [0, 3]))),
    ),
    "assign a constant": (GRID, lambda g: g.ScatterND(g.x, [[1]], g.random(1, 4))),
    "assign into zeros": (ROW, lambda g: g.ScatterND(np.zeros((3, 4), "f"), [[-1]], g.x)),
    "assign to a shape": (GRID, lambda g: g.Reshape(g.x, g.ScatterElements([2, 1], [1], [6]))),
    "scatter": (ROW, lambda g: g.ScatterElements(g.random(2, 5), [[4, 0, 1, -2]], g.x, axis=1)),
    "scatter sums": (
        ROW,
        lambda g: g.ScatterElements(g.x, [[1, 3, 1, 1]], g.x, axis=1, reduction="add"),
    ),
    **{
        f"scatter {name}": (
            ROW,
            lambda g, name=name: g.ScatterElements(
                g.x, [[2, 3, 1, 0]], g.Sin(g.x), axis=-1, reduction=name
            ),
        )
        for name in ("max", "min", "mul")
    },
    "linear regressor": (
        GRID,
        lambda g: g.LinearRegressor(
            g.x, coefficients=g.random(8), intercepts=[0.5, -1.0], targets=2, **ML
        ),
    ),
    "no intercept": (
        ROW,
        lambda g: g.LinearRegressor(g.x, coefficients=g.random(4), targets=1, **ML),
    ),
    "normalizer": (GRID, lambda g: g.Normalizer(g.x, norm="L1", **ML)),
    "normalizer by the largest": (GRID, lambda g: g.Normalizer(g.Exp(g.x), norm="MAX", **ML)),
    "sub": (GRID, lambda g: g.Sub(g.random(4), g.Sub(g.x, g.random(3, 1)))),
    "sum": (ROW, lambda g: g.Sum(g.x, g.random(4), g.Abs(g.x))),
    "tanh": (ROW, lambda g: g.Tanh(g.x)),
    "transpose": (CUBE, lambda g: g.MatMul(g.Transpose(g.x, perm=[2, 0, 1]), g.random(3, 2))),
    "unsqueeze": (GRID, lambda g: g.Add(g.Unsqueeze(g.x, [-1, 1]), g.random(2))),
    "unsqueeze by attribute": (ROW, lambda g: g.Add(g.Unsqueeze(g.x, axes=[2]), g.random(2)), 11),
    "where": (ROW, lambda g: g.Expand(g.x, g.Where(g.Equal([3, -1], -1), 1, [3, -1]))),
    "oldest opset": (ROW, lambda g: g.Relu(g.MatMul(g.x, g.random(4, 2))), OLDEST_OPSET),
    "newest opset": (ROW, lambda g: g.Relu(g.Flatten(g.Cast(g.x, to=1))), NEWEST_OPSET),
}


def built(shape, build, opset=18):
    graph = Graph(shape, opset)
    return graph, build(graph)


def assert_agrees_with_onnxruntime(graph, output):
    loaded, runtime = graph.read(output), session(graph.model(output))
    shape = [1 if isinstance(size, str) else size for size in graph.shape]
    points = graph.random(5, loaded.inputs)
    expected = np.array([runtime.run(None, {"x": x.reshape(shape)})[0].ravel() for x in points])
    assert np.array_equal(loaded.run(points, Evaluation.NATIVE), expected)
    close = pytest.approx(expected, rel=1e-4, abs=2e-5)
    assert run_reference(loaded.network, points) == close
    exact = [enclose(loaded.network, list(map(Fraction, x))) for x in points.tolist()]
    assert np.array(exact, float)[:, :, 0] == close
    assert loaded.float32_refusal is None


@pytest.mark.parametrize("name", CASES)
def test_operator(name):
    assert_agrees_with_onnxruntime(*built(*CASES[name]))


def test_no_operator_goes_untested():
    tested = {node.op_type for case in CASES.values() for node in built(*case)[0].nodes}
    makers = *MAKERS, *FUNCTIONS, random_layer
    graphs = (make(np.random.default_rng(seed))[0] for make in makers for seed in range(150))
    tested |= {node.op_type for graph in graphs for node in graph.nodes}
    tested |= {node.op_type for case in SPELLINGS.values() for node in spelled(case.build)[0].nodes}
    others = *map(whole_case, WHOLE_CASES), *map(jump_case, JUMP_CASES)
    tested |= {node.op_type for graph, _ in others for node in graph.nodes}
    elsewhere = {"ArgMax", "LinearClassifier", "Round", "ZipMap"}  # in tests of their own
    assert set(map(short_name, operators())) - tested == elsewhere


MOVES = [  # each takes two 3×3 tensors and gives one
    lambda g, a, b: g.Add(a, b),
    lambda g, a, b: g.Sub(a, b),
    lambda g, a, b: g.Add(a, g.random(3)),
    lambda g, a, b: g.Add(a, 0.0),
    lambda g, a, b: g.Mul(a, g.random()),
    lambda g, a, b: g.Div(a, g.random(3, 1, low=0.5)),
    lambda g, a, b: g.MatMul(a, g.random(3, 3)),
    lambda g, a, b: g.Gemm(g.random(3, 3), a, b),
    lambda g, a, b: g.Relu(a),
    lambda g, a, b: g.Abs(a),
    lambda g, a, b: g.Transpose(a),
    lambda g, a, b: g.Gather(g.Concat(a, b, axis=1), g.generator.integers(0, 6, 3), axis=1),
    lambda g, a, b: g.Gather(g.Concat(a, b, axis=0), g.generator.integers(0, 6, 3), axis=0),
]


@given(st.integers(0, 2**32))
def test_random_graphs_with_shared_and_unused_values(seed):
    graph = Graph([3, 3], seed=seed)
    values = [graph.x]
    for move in graph.generator.choice(MOVES, 10):
        values.append(move(graph, *map(str, graph.generator.choice(values[-3:], 2))))
    assert_agrees_with_onnxruntime(graph, values[-1])


def outline(network):
    return [(layer.sources, layer.activation.value) for layer in network.layers]


def test_rearranging_and_adding_zeros_make_no_layer():
    g = Graph([1, 1, 1, 5], opset=8)
    row = g.Flatten(g.Sub(g.x, np.zeros((1, 1, 1, 5), np.float32)))
    hidden = g.Relu(g.Add(g.MatMul(row, g.random(5, 3)), g.random(3)))
    network = g.read(g.Add(g.MatMul(hidden, g.random(3, 2)), g.random(2))).network
    assert outline(network) == [((0,), "relu"), ((1,), "identity")]
    assert [layer.extra_roundings for layer in network.layers] == [0, 0]


@pytest.mark.parametrize(
    "build",
    [
        lambda g: g.Sub(g.Add(g.x, 2.0**24), 2.0**24),
        lambda g: g.Sub(g.Gemm(g.x, [[1.0]], [2.0**24]), 2.0**24),
        lambda g: g.Mul(g.Mul(g.x, 2.0**-149), 2.0**127),
        lambda g: g.MatMul(g.MatMul(g.x, [[2.0**-149]]), [[2.0**127]]),
    ],
)
def test_roundings_are_never_merged(build):
    g = Graph([1, 1])
    network = g.read(build(g)).network
    assert run_reference(network, np.float32([[0.25]])) == 0
    assert enclose(network, [Fraction(1, 4)])[0][0] > 0


def test_two_weights_on_one_value_stay_apart():
    g = Graph([1, 1])
    network = g.read(g.MatMul(g.Concat(g.x, g.x, axis=1), [[2.0**100], [2.0**-100]])).network
    assert enclose(network, [Fraction(1)])[0][0] == 2**100 + Fraction(1, 2**100)


def test_a_sum_that_is_read_twice_keeps_its_own_layer():
    g = Graph(ROW)
    sums = g.MatMul(g.x, g.random(4, 4))
    network = g.read(g.Add(g.Relu(sums), sums)).network
    assert outline(network) == [((0,), "identity"), ((1,), "relu"), ((2, 1), "identity")]


def test_several_inputs_and_outputs_are_numbered_in_order():
    g = Graph([1, 2])
    g.inputs.append(helper.make_tensor_value_info("more", TensorProto.FLOAT, [1]))
    loaded = g.read(g.Neg("more"), g.Sub(g.x, "more"))
    point = np.float32([[1, 2, 8]])
    assert run_reference(loaded.network, point).tolist() == [[-8, -7, -6]]
    assert loaded.run(point, Evaluation.NATIVE).tolist() == [[-8, -7, -6]]


@pytest.mark.parametrize(
    ("head", "opset", "build"),
    [
        ("Softmax", 18, lambda g, y: g.Softmax(y)),
        ("Softmax", 11, lambda g, y: g.Softmax(g.Reshape(y, [1, 3, 1]))),
        ("LogSoftmax", 18, lambda g, y: g.Identity(g.LogSoftmax(y, axis=1))),
        ("ArgMax", 18, lambda g, y: g.Cast(g.ArgMax(y, axis=-1, keepdims=0), to=1)),
        ("ArgMax", 18, lambda g, y: g.ArgMax(g.Softmax(y), axis=1)),
    ],
)
def test_a_head_is_cut_off_for_every_evaluator(head, opset, build):
    g = Graph(ROW, opset)
    scores = g.MatMul(g.x, g.random(4, 3))
    bare, loaded = g.read(scores), g.read(build(g, scores))
    points = g.random(3, 4)
    assert (loaded.head, loaded.digest) == (head, bare.digest)
    assert np.array_equal(
        loaded.run(points, Evaluation.NATIVE), bare.run(points, Evaluation.NATIVE)
    )


def test_float64_weights_stay_exact_and_get_no_float32_verdict():
    g = Graph([1, 1], element=TensorProto.DOUBLE)
    loaded = g.read(g.Relu(g.MatMul(g.x, np.array([[0.1]]))))
    assert enclose(loaded.network, [Fraction(1)]) == ((Fraction(0.1), Fraction(0.1)),)
    assert loaded.float32_refusal == FLOAT64_REFUSAL
    assert loaded.network.layers[0].activation is Activation.RELU


def test_a_detour_through_float64_gets_no_float32_verdict():
    g = Graph(ROW)
    wide = g.Cast(g.x, to=TensorProto.DOUBLE)
    assert g.read(g.Cast(g.Add(wide, g.Abs(wide)), to=1)).float32_refusal == FLOAT64_REFUSAL
