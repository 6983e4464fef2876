"""Graphs that a default onnxruntime session computes otherwise than they are written.

Points can miss, so each has a rule of its own in the reader.
"""

import numpy as np
import pytest
from models.graphs import Graph
from onnx import TensorProto
from quantised.models import run

import netproof
from netproof.model.binary32 import run_reference
from netproof.runtimes.onnxruntime import propagation

F = np.float32


def on_grid(g, x, scale, zero=128, kind=np.uint8):
    grid = F(scale), np.array(zero, kind)
    return g.DequantizeLinear(g.QuantizeLinear(x, *grid), *grid)


def by_axis(g, axis, shape=(3, 3)):
    scales = F([0.01, 0.03, 0.002])
    return g.DequantizeLinear(np.int8(60 * g.random(*shape)), scales, np.int8([0] * 3), axis=axis)


def overhanging_pool(g):
    x = g.Reshape(g.x, [1, 1, 1, 3])
    window = {"kernel_shape": [1, 2], "strides": [1, 2], "ceil_mode": 1, "count_include_pad": 1}
    return on_grid(g, g.AveragePool(on_grid(g, x, 0.01), **window), 0.0073)


def scales_in_gemm(g):
    return on_grid(g, g.Gemm(on_grid(g, g.x, 0.01), by_axis(g, 1), transB=1), 0.02)


def scales_in_conv(g):
    x = on_grid(g, g.Reshape(g.x, [1, 3, 1, 1]), 0.01)
    return on_grid(g, g.Conv(x, by_axis(g, 1, (3, 3, 1, 1))), 0.02)


def two_quantisers(between):
    def build(g):
        x = on_grid(g, g.Reshape(g.x, [1, 1, 3]), 0.02, 0, np.int8)
        return between(g, on_grid(g, between(g, x), 0.0731, 0, np.int8))

    return build


def normalised_matmul(g):
    y = g.MatMul(on_grid(g, g.x, 0.1), g.random(3, 8))
    return on_grid(g, g.BatchNormalization(y, *g.statistics(8)), 0.02)


def wrapping_product(g):
    x = on_grid(g, g.Mul(g.x, 255.0), 1, 0)
    return on_grid(g, g.Mul(x, on_grid(g, g.Mul(g.Abs(g.x), 255.0), 1, 0)), 2.0**-16, 0)


def wrapping_pool(g):
    x = on_grid(g, g.Reshape(g.Mul(g.x, 25500.0), [1, 1, 3]), 100, 0)
    return on_grid(g, g.AveragePool(x, kernel_shape=[2]), 2.0**-19, 0)


def norm_of_sum(g):
    x = g.Reshape(g.Concat(g.x, g.Abs(g.x), axis=1), [1, 3, 2])
    return g.Neg(g.LayerNormalization(g.Add(x, g.Relu(x)), g.random(2), g.random(2), axis=1))


def pooled_between_quantisers(g):
    x = on_grid(g, g.Abs(g.Reshape(g.Tile(g.x, [1, 4]), [2, 2, 3])), 1, 0)
    pooled = g.MaxPool(g.Transpose(x, perm=[0, 2, 1]), kernel_shape=[2], pads=[1, 0])
    return on_grid(g, g.Transpose(on_grid(g, pooled, 0.01, 0), perm=[0, 1, 2]), 0.01, 0)


def rescaled(g, move, weights):
    codes = g.QuantizeLinear(g.Mul(g.x, 255.0), F(1), np.uint8(0))
    x = move(g.DequantizeLinear(codes, F(0.5), np.uint8(0)))
    return on_grid(g, g.Conv(x, weights), 2)


def float_weights_after_a_pad(g):
    g.x = g.Reshape(g.x, [1, 1, 3])
    weights = F([[[100, 0.15]], [[0, 0]]])  # eight bits round 0.15 to 0, on any processor
    return rescaled(g, lambda x: g.Pad(x, [0, 0, 1, 0, 0, 0]), weights)


def output_before_a_quantiser(g):
    y = g.Relu(g.Mul(g.x, 10.0))
    on_grid(g, g.Transpose(y, perm=[1, 0]), 0.01)
    return y


def weights_before_an_unread_quantiser(g):
    y = g.Gemm(on_grid(g, g.x, 0.01), F([[100], [0.3], [0.7]]))
    on_grid(g, y, 1)
    return y


FAULTS = {
    "pool between quantisers": (pooled_between_quantisers, "merge"),
    "float weights after a Pad": (float_weights_after_a_pad, "quantises the float weights"),
    "output before a quantiser": (output_before_a_quantiser, "also feeds a quantiser"),
    "unread quantiser": (weights_before_an_unread_quantiser, "also feeds a quantiser"),
    "overhanging pool": (overhanging_pool, "past the padding"),
    "scales in Gemm": (scales_in_gemm, "one for each output"),
    "scales in Conv": (scales_in_conv, "one for each output"),
    "transposes": (two_quantisers(lambda g, x: g.Transpose(x, perm=[0, 2, 1])), "merge"),
    "times one": (two_quantisers(lambda g, x: g.Mul(x, 1.0)), "merge"),
    "normalised MatMul": (normalised_matmul, "quantises the float weights"),
    "wrapping product": (wrapping_product, "wrap"),
    "wrapping pool": (wrapping_pool, "wrap"),
    "norm of a sum": (norm_of_sum, "last axis alone"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_it_has_no_float32_verdict(name):
    build, cause = FAULTS[name]
    g = Graph([1, 3], opset=19)
    model = g.model(build(g))
    assert cause in netproof.load(model).float32_refusal
    points = np.random.default_rng(0).uniform(-1, 1, (30, 1, 3))
    gaps = [np.abs(run(model, x, True, ()) - run(model, x, False, ())).max() for x in points]
    assert max(gaps) > 1e-4  # so the rule is still needed


@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_scale_for_each_output_keeps_the_verdict(is_transposed):
    g = Graph([1, 3], opset=19)
    weights = g.Transpose(by_axis(g, 0)) if is_transposed else by_axis(g, 1)
    model = g.model(on_grid(g, g.MatMul(on_grid(g, g.x, 0.01), weights), 0.02))
    assert netproof.verify(model, {"region": [{"bounds": [-1, 1], "conditions": ["y0 <= 3"]}]})


@pytest.mark.parametrize("scale", [0.125, 0.1])
@pytest.mark.parametrize("move", ["Transpose", "Identity", "Neg"])
def test_dequantised_weights_are_known_whatever_their_scale(scale, move):
    g = Graph([1, 4], opset=19)
    weights = g.DequantizeLinear(np.int8(60 * g.random(4, 4)), F(scale), np.int8(0))
    loaded = netproof.load(g.model(g.MatMul(g.x, getattr(g, move)(weights))))
    assert loaded.assumptions == {"float activations"}


def test_a_cast_like_a_dequantised_constant_is_to_float32():
    g = Graph([1, 1], opset=19)
    x = g.CastLike(g.x, g.DequantizeLinear(np.int8([3]), F(0.1)))
    model = g.model(g.Sub(g.Add(x, 2.0**25), 2.0**25))
    verified = netproof.verify(model, {"region": [{"bounds": [0.5, 1], "conditions": ["y0 > 0"]}]})
    assert [result.verdict for result in verified.results.values()] == ["holds", "violated"]


def test_an_index_that_depends_on_rounding_is_refused():
    def picking(code):
        g = Graph([1, 8], opset=19)
        index = g.Cast(g.DequantizeLinear(np.int8([code]), F(0.7)), to=TensorProto.INT64)
        return g.model(g.Neg(g.Gather(g.x, index, axis=1)))

    with pytest.raises(netproof.InputError, match="casts a dequantised constant"):
        netproof.load(picking(10))
    assert netproof.infer(picking(9), range(8)).output == (-6,)


@pytest.mark.parametrize(
    "move",
    [
        lambda g, codes: g.Cast(codes, to=TensorProto.INT8),
        lambda g, codes: g.Concat(np.int8([[-5]]), codes, axis=1),
        lambda g, codes: g.Flatten(codes),
    ],
)
def test_codes_without_a_zero_point_keep_their_type(move):
    g = Graph([1, 3], opset=21)
    codes = g.QuantizeLinear(g.x, F(0.01), output_dtype=TensorProto.INT8)
    model, x = g.model(g.DequantizeLinear(move(g, codes), F(0.01))), F([[-1, 0.5, -0.25]])
    assert np.array_equal(run_reference(netproof.load(model).network, x), run(model, x, False, ()))


def test_a_cast_of_codes_keeps_the_axis_of_their_scales():
    g, grid = Graph([2, 2], opset=21), (F([0.5, 0.01]), np.int8([0, 0]))
    codes = g.Cast(g.QuantizeLinear(g.x, *grid, axis=0), to=TensorProto.INT8)
    model, x = g.model(g.DequantizeLinear(codes, *grid, axis=0)), F([[3, 4], [0.1, 0.2]])
    found = run_reference(netproof.load(model).network, x.reshape(1, 4))
    assert np.array_equal(found.ravel(), run(model, x, False, ()).ravel())


LOOSE = {"region": [{"bounds": [0, 1], "conditions": ["y0 <= 1000"]}]}


@pytest.mark.parametrize("outputs", [1, 2])
def test_without_its_rule_an_unread_quantiser_is_seen_in_the_whole_file(monkeypatch, outputs):
    g = Graph([1, 3], opset=19)
    y = output_before_a_quantiser(g)
    model = g.model(*[y, g.nodes[-1].output[0]][:outputs])
    monkeypatch.setattr(propagation, "refusal", lambda *_: None)
    reason = netproof.verify(model, LOOSE, tensor=0).results["float32"].reason
    assert "with its default optimisations" in reason


def test_two_heads_on_a_quantised_trunk_keep_the_verdict():
    g = Graph([1, 3], opset=19)
    trunk = on_grid(g, g.x, 0.01)
    heads = [on_grid(g, g.MatMul(trunk, by_axis(g, 1)), 0.02) for _ in range(2)]
    assert netproof.verify(g.model(*heads), LOOSE, tensor=1)


def test_rescaled_codes_may_saturate_after_a_move():
    g = Graph([1, 2], opset=19)
    weights = g.DequantizeLinear(np.full((1, 2, 1), 127, np.int8), F(0.01), np.int8(0))
    model = g.model(rescaled(g, lambda x: g.Reshape(x, [1, 2, 1]), weights))
    assert "--assume exact-integer-sums" in netproof.verify(model, LOOSE).results["float32"].reason
    assert netproof.verify(model, {"region": [LOOSE["region"][0] | {"bounds": [0, 0.5]}]})


def test_a_quantiser_that_is_moved_back_raises_no_alarm():
    g = Graph([2, 3], opset=19)
    assert netproof.verify(g.model(on_grid(g, g.Transpose(g.Abs(g.x)), 0.05)), LOOSE)
