"""What is read, what is refused, and where onnxruntime leaves the graph as written."""

from fractions import Fraction

import numpy as np
import onnx
import pytest
from models.graphs import Graph, session
from onnxruntime.quantization import quantize_dynamic
from quantised.models import FORMS, MICROSOFT, dense, float_model, mlp, quantised, run

import netproof
from netproof.exporting.c.program import run_compiled
from netproof.model.binary32 import run_reference
from netproof.model.exact import enclose
from netproof.model.verdict import Assumption
from netproof.runtimes.model import UNCHECKED, Evaluation

STEP, WEIGHT_STEP, OUT_STEP = np.float32([0.008, 0.011, 0.05])
POINTS = np.random.default_rng(1).uniform(-1, 1, (500, 32)).astype(np.float32)
TINY = np.full((32, 1), 1e-50)


def graph():
    return Graph(["batch", 32], opset=21)


def rounded(g, x, step=STEP, zero=0, kind=np.int8):
    return g.DequantizeLinear(g.QuantizeLinear(x, step, kind(zero)), step, kind(zero))


def weights(g, size=127, kind=np.int8):
    codes = g.generator.integers(-size, size + 1, (32, 16)).astype(kind)
    return g.DequantizeLinear(codes, WEIGHT_STEP, kind(0))


def bias(g, scale=STEP * WEIGHT_STEP, size=9999):
    return g.DequantizeLinear(g.generator.integers(-size, size, 16).astype(np.int32), scale)


def layer(g, w, b, **settings):
    return rounded(g, g.Gemm(rounded(g, g.x), w, b, **settings), OUT_STEP)


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda g: layer(g, g.random(32, 16), g.random(16)), "quantises the float weights"),
        (lambda g: layer(g, weights(g), bias(g, np.float32(0.001))), "not the product"),
        (lambda g: rounded(g, rounded(g, g.x), OUT_STEP), "may merge it"),
        (
            lambda g: rounded(
                g,
                g.Add(g.MatMul(rounded(g, g.x), weights(g)), bias(g, np.float32(0.001))),
                OUT_STEP,
            ),
            "not the product",
        ),
    ],
)
def test_a_rewrite_that_changes_outputs_leaves_no_float32_verdict(build, reason):
    g = graph()
    model = g.model(build(g))
    loaded = netproof.load(model)
    assert reason in loaded.float32_refusal
    as_written = run(model, POINTS, optimises=False)
    assert (run_reference(loaded.network, POINTS) != as_written).mean() < 0.01


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda g: layer(g, weights(g), 1e6 * g.random(16)), "quantises the float weights"),
        (lambda g: layer(g, weights(g), bias(g), alpha=0.5), "by alpha"),
        (
            lambda g: layer(
                g, weights(g), g.DequantizeLinear(np.full(16, 2**31 - 9, "i4"), STEP * WEIGHT_STEP)
            ),
            "overflow 32 bits",
        ),
        (
            lambda g: g.Neg(rounded(g, g.Softmax(rounded(g, g.x)), np.float32(1 / 256))),
            "coarser table",
        ),
        (lambda g: rounded(g, g.x, np.float32(1e-8)), "so large or so small"),
        (
            lambda g: g.PRelu(g.x, g.DequantizeLinear(np.full(32, 77, "i1"), STEP)),
            "other than as a weight",
        ),
    ],
)
def test_other_graphs_that_integer_kernels_may_not_follow(build, reason):
    g = graph()
    assert reason in netproof.load(g.model(build(g))).float32_refusal


@pytest.mark.parametrize(
    ("size", "kind", "assumed"),
    [(127, np.int8, {Assumption.EXACT_INTEGER_SUMS}), (64, np.int8, set()), (127, np.uint8, set())],
)
def test_saturation_is_ruled_out_or_assumed(size, kind, assumed):
    g = graph()
    model = g.model(layer(g, weights(g, size, kind), bias(g)))
    loaded = netproof.load(model)
    assert loaded.assumptions == assumed
    settings = ["session.x64quantprecision"] * len(assumed)
    assert (
        run(model, POINTS, True, settings) != run_reference(loaded.network, POINTS)
    ).mean() < 0.01


def test_quantised_weights_alone_keep_float_activations():
    g = graph()
    loaded = netproof.load(g.model(g.Relu(g.Add(g.MatMul(g.x, weights(g)), g.random(16)))))
    assert (loaded.assumptions, loaded.network.is_quantised) == (
        {Assumption.FLOAT_ACTIVATIONS},
        False,
    )
    reference = run_reference(loaded.network, POINTS)
    assert np.abs(loaded.run(POINTS, Evaluation.NATIVE) - reference).max() < 1e-5
    assert np.array_equal(run_compiled(loaded.network, POINTS, "cc -ffp-contract=off"), reference)
    claim = {"region": [{"bounds": [-0.01, 0.01], "conditions": ["y0 <= 2"]}]}
    assert "--assume float-activations" in netproof.verify(loaded, claim).results["float32"].reason
    verified = netproof.verify(loaded, claim, assume=["float-activations"])
    assert verified
    assert "qdq_matmulnbits_accuracy_level" in " ".join(verified.notes)


@pytest.mark.parametrize("size", [2**12, 2**30])
@pytest.mark.parametrize("is_fused", [False, True])
def test_the_real_outputs_are_those_of_plain_fractions(size, is_fused):
    """Such a bias has more bits than a double. Unrounded, the outputs show every one."""
    g, random = graph(), np.random.default_rng(2)
    codes, b = (
        random.integers(-127, 128, (32, 3)).astype("i1"),
        random.integers(-size, size, 3).astype("i4"),
    )
    unit = Fraction(float(STEP)) * Fraction(float(WEIGHT_STEP))
    if is_fused:
        first = g.QuantizeLinear(g.x, STEP, np.int8(3)), STEP, np.int8(3)
        y, bias_unit = g.QGemm(*first, codes, WEIGHT_STEP, np.int8(0), b, **MICROSOFT), unit
    else:
        constants = (
            g.DequantizeLinear(codes, WEIGHT_STEP),
            g.DequantizeLinear(b, STEP * WEIGHT_STEP),
        )
        y = g.Gemm(rounded(g, g.x, zero=3), *constants)
        bias_unit = Fraction(float(STEP * WEIGHT_STEP))
    x = [Fraction(int(n), 800) for n in random.integers(-999, 999, 32)]
    taken = [min(max(round(value / Fraction(float(STEP))), -131), 124) for value in x]
    expected = [
        int(total) * unit + int(n) * bias_unit
        for total, n in zip(taken @ codes.astype(int), b, strict=True)
    ]
    assert enclose(netproof.load(g.model(y)).network, x) == tuple((y, y) for y in expected)


def test_scales_by_channel_and_codes_that_are_read_on_another_scale():
    g = graph()
    steps, zeros = g.random(32, low=0.01, high=0.02), np.arange(32, dtype="u1")
    codes = g.Cast(g.QuantizeLinear(rounded(g, g.x), STEP, np.int8(0)), to=onnx.TensorProto.INT8)
    other = g.DequantizeLinear(codes, OUT_STEP, np.int8(9))
    model = g.model(
        g.Add(other, g.DequantizeLinear(g.QuantizeLinear(g.x, steps, zeros), steps, zeros))
    )
    difference = run(model, POINTS, optimises=False) - run_reference(
        netproof.load(model).network, POINTS
    )
    assert np.abs(difference).max() < 1e-5


@pytest.mark.parametrize("form", FORMS)
def test_a_final_softmax_is_cut_off_with_its_quantiser(form, tmp_path):
    model = quantised(float_model(lambda g: g.Softmax(mlp(g))), form)
    loaded = netproof.load(model)
    assert (loaded.head, loaded.float32_refusal) == ("quantised Softmax", None)
    assert (
        loaded.run(POINTS[:, :2], Evaluation.NATIVE) != run_reference(loaded.network, POINTS[:, :2])
    ).mean() < 0.01
    query = tmp_path / "query.vnnlib"
    query.write_text(
        "".join(f"(declare-const {name} Real)" for name in ("X_0", "X_1", "Y_0", "Y_1"))
        + "".join(f"(assert (<= X_{n} 1))(assert (>= X_{n} 0))" for n in range(2))
        + "(assert (<= Y_0 Y_1))"
    )
    assert netproof.verify(loaded, query, assume="exact-integer-sums")
    query.write_text(query.read_text().replace("<= Y_0", ">= Y_0"))
    example = netproof.verify(loaded, query, arithmetic="float32").counterexample
    x = np.array([example.input], np.float32)
    (y,) = session(model).run(None, {"x": x})[0]
    assert y[0] >= y[1]


def test_a_softmax_after_a_qgemm_that_gives_floats_is_cut_off_and_the_reading_checked():
    g, grid = Graph(["batch", 2], opset=13), (np.float32(0.1), np.uint8(128))
    codes = np.uint8([[120, 140, 130], [135, 100, 128]])
    scores = g.QGemm(g.QuantizeLinear(g.x, *grid), *grid, codes, *grid, **MICROSOFT)
    loaded, points = netproof.load(g.model(g.Softmax(scores))), POINTS[:, :2]
    assert loaded.head == "Softmax"
    assert np.array_equal(loaded.run(points, Evaluation.NATIVE), run(g.model(scores), points, True))
    claim = {"region": [{"bounds": [[0.5, 1], [-1, -0.5]], "class": 1}]}
    verified = netproof.verify(loaded, claim)
    assert verified.verdict == "holds"
    assert not [note for note in verified.notes if UNCHECKED in note]


def test_a_product_of_codes_is_read_but_not_exported(tmp_path):
    model = quantised(
        float_model(lambda g: g.Mul(dense(g, g.x, 2, 2), dense(g, g.x, 2, 2))), "operators"
    )
    loaded = netproof.load(model)
    assert (
        run(model, POINTS[:, :2], True) != run_reference(loaded.network, POINTS[:, :2])
    ).mean() < 0.01
    with pytest.raises(netproof.InputError, match="multiplies computed values"):
        netproof.export(loaded, tmp_path / "net.c")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda g: rounded(g, g.x, kind=np.int16), "int16 is not supported"),
        (lambda g: g.DequantizeLinear(g.QuantizeLinear(g.x, STEP, output_dtype=26), STEP), "int2"),
        (lambda g: g.Relu(g.QuantizeLinear(g.x, STEP)), "not supported on quantised values"),
        (lambda g: rounded(g, g.x, g.ReduceMax(g.x, keepdims=0)), "dynamic quantisation"),
        (lambda g: rounded(g, g.x, np.float32(0)), "a scale is not between"),
        (lambda g: rounded(g, g.x, np.float32(-1)), "a scale is not between"),
        (lambda g: rounded(g, g.x, np.float32("nan")), "a scale is not between"),
        (lambda g: rounded(g, g.x, np.float16(1)), "its scale is float16"),
        (lambda g: g.DequantizeLinear(g.x, STEP), "must be int8 or uint8"),
        (lambda g: g.QuantizeLinear(g.x, np.ones((1, 2), "f"), block_size=16), "by block"),
    ],
)
def test_refusals(build, message):
    g = graph()
    with pytest.raises(netproof.InputError, match=message):
        netproof.load(g.model(build(g)))


@pytest.mark.parametrize(
    "double",
    [
        lambda g: TINY,
        lambda g: g.Constant(value=onnx.numpy_helper.from_array(TINY)),
        lambda g: g.Mul(*[g.Cast(np.float32(TINY**0.5), to=onnx.TensorProto.DOUBLE)] * 2),
    ],
    ids=["stored", "constant", "cast"],
)
def test_a_float64_constant_does_not_pass_for_a_dequantised_one(double):
    """Its cast gives 0. Left unrounded, it would make every output positive."""
    g = graph()
    y = g.MatMul(g.x, g.Cast(double(g), to=onnx.TensorProto.FLOAT))
    model = g.model(g.Add(y, g.DequantizeLinear(np.zeros(1, "i1"), STEP)))
    assert run(model, np.full((1, 32), 1e30), True) == 0
    with pytest.raises(netproof.InputError, match="both quantised and float64"):
        netproof.load(model)


def test_a_dequantised_parameter_of_a_curve_leaves_no_float32_verdict():
    """Rounding this variance moves the output by 6%, since epsilon nearly cancels it."""
    g, one = Graph(["batch", 1], opset=21), np.ones(1, "f")
    epsilon = float(np.nextafter(np.float32(77) * WEIGHT_STEP, np.float32(9)))
    variance = g.DequantizeLinear(np.int8([-77]), WEIGHT_STEP)
    x = g.MatMul(g.x, g.DequantizeLinear(np.int8([[77]]), np.float32(1 / 77)))
    model = g.model(g.BatchNormalization(x, one, 0 * one, 0 * one, variance, epsilon=epsilon))
    assert run(model, [[1]], True) > 4000
    verified = netproof.verify(
        model, {"region": [{"bounds": [1, 1], "conditions": ["y0 <= 3900"]}]}
    )
    assert "onnxruntime gives 4096" in verified.results["real"].reason
    assert "other than as a weight" in verified.results["float32"].reason


def test_dynamic_quantisation_is_refused_by_name(tmp_path):
    onnx.save(float_model(mlp), tmp_path / "float.onnx")
    quantize_dynamic(tmp_path / "float.onnx", tmp_path / "int8.onnx")
    with pytest.raises(
        netproof.InputError, match="'DynamicQuantizeLinear' is dynamic quantisation"
    ):
        netproof.load(tmp_path / "int8.onnx")


@pytest.mark.slow
@pytest.mark.parametrize("form", ["qdq", "operators"])
def test_damaged_models_get_a_message_or_a_reading(form):
    """Operands are swapped, dropped and repeated."""
    model, random, refused = quantised(float_model(mlp), form), np.random.default_rng(0), 0
    names = [
        "",
        *(t.name for t in model.graph.initializer),
        *(n.output[0] for n in model.graph.node),
    ]
    for _ in range(300):
        damaged = onnx.ModelProto.FromString(model.SerializeToString())
        operands = damaged.graph.node[random.integers(len(model.graph.node))].input
        operands[random.integers(len(operands))] = random.choice(names)
        del operands[random.integers(1, 16) :]
        try:
            netproof.load(damaged)
        except netproof.InputError:
            refused += 1
    assert 100 < refused < 300
