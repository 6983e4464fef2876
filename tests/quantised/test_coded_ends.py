"""Models that take or give codes, held against the user's own file on onnxruntime."""

import shutil
from fractions import Fraction

import numpy as np
import onnx
import pytest
from models.graphs import Graph, session
from onnx import helper, numpy_helper
from quantised.models import branches, dense, float_model, matmuls, max_pool, mlp, quantised

import netproof
from netproof.exporting.c.program import run_compiled
from netproof.formats.onnx.reader import one_row_of
from netproof.runtimes.model import UNCHECKED, Evaluation
from netproof.runtimes.onnxruntime import tensors
from netproof.runtimes.onnxruntime.codes import TensorCoding
from netproof.runtimes.onnxruntime.runtime import file_of

I8, U8 = np.int8, np.uint8
ELEMENTS = {I8: onnx.TensorProto.INT8, U8: onnx.TensorProto.UINT8}
BOUNDS = [[-0.25, 0.125], [0, 0.25]]
STEP, OUTPUT_STEP = np.float32(0.011), np.float32(0.023)


def graph(shape, kind=I8):
    return Graph(shape, opset=17, element=ELEMENTS[kind])


def every(kind):
    return np.arange(np.iinfo(kind).min, np.iinfo(kind).max + 1).astype(kind)


def real(codes, scale, zero):
    return (np.asarray(codes, np.float32) - np.float32(zero)) * np.float32(scale)


def claim(*conditions, bounds=BOUNDS, **settings):
    return {"region": [{"bounds": bounds, "conditions": list(conditions)}], **settings}


def layer(g, x, inputs, outputs, kind=I8, step=STEP):
    """Codes from dequantised values. The weights are too small for a pair to saturate."""
    weights = g.generator.integers(-60, 60, (inputs, outputs)).astype(I8)
    product = g.Gemm(x, g.DequantizeLinear(weights, 0.02, I8(0)), bias(g, outputs, step))
    return g.QuantizeLinear(product, OUTPUT_STEP, kind(9))


def bias(g, outputs, step):
    codes = g.generator.integers(-900, 900, outputs).astype(np.int32)
    return g.DequantizeLinear(codes, step * np.float32(0.02))


def one_layer(shape, kind=I8):
    g = graph(shape, kind)
    return g.model(layer(g, g.DequantizeLinear(g.x, STEP, kind(40)), shape[-1], 2, kind))


def on_codes(model):
    """Without its first quantiser and last dequantiser, and the scale and zero point of each."""
    model, ends = onnx.load_from_string(model.SerializeToString()), []
    stored = {t.name: numpy_helper.to_array(t) for t in model.graph.initializer}
    (x,), (y,), nodes = model.graph.input, model.graph.output, model.graph.node
    first = next(node for node in nodes if x.name in node.input)
    last = next(node for node in nodes if y.name in node.output)
    for info, node, name in (x, first, first.output[0]), (y, last, last.input[0]):
        ends.append([stored[name] for name in node.input[1:]])
        info.name = name
        info.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(ends[-1][1].dtype)
        nodes.remove(node)
    return model, *ends


def run_codes(model, codes, optimises=True):
    return session(model, optimises=optimises).run(None, {model.graph.input[0].name: codes})[0]


@pytest.mark.parametrize("kind", [I8, U8])
def test_a_real_input_gets_the_code_of_quantize_linear(kind):
    ties = real(every(kind) + 0.5, STEP, 40)
    odd = np.float32([np.nan, np.inf, -np.inf, 3e38, -3e38, -0.0])
    x = np.concatenate([ties, np.nextafter(ties, 9), np.nextafter(ties, -9), odd])
    g = Graph([len(x)])
    expected = session(g.model(g.QuantizeLinear(g.x, STEP, kind(40)))).run(None, {"x": x})[0]
    with np.errstate(over="ignore"):
        codes = TensorCoding(np.array(STEP), np.array(40, kind)).encode(x)
    assert codes.dtype == kind
    assert codes.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("shape", "form"),
    [
        (mlp, "qdq"),
        (matmuls, "qdq"),
        (branches, "qdq_channels"),
        (mlp, "operators"),
        (max_pool, "operators_channels"),
    ],
    ids=lambda x: getattr(x, "__name__", x),
)
def test_no_pair_of_codes_contradicts_a_verdict(shape, form):
    with_floats = quantised(float_model(shape), form, reduce_range=True)
    model, (scale, zero), output = on_codes(with_floats)
    loaded = netproof.load(model)
    assert loaded.digest == netproof.load(with_floats).digest
    assert loaded.float32_refusal is None

    codes = np.stack(np.meshgrid(*[every(zero.dtype)] * 2), axis=-1).reshape(-1, 2)
    x = real(codes, scale, zero)
    runs = np.array([real(run_codes(model, codes, o), *output) for o in (True, False)])
    assert (loaded.run(x, Evaluation.IEEE) != runs).mean() < 0.01  # only near ties

    low, high = np.transpose(BOUNDS)
    inside = ((low - scale / 2 < x) & (x < high + scale / 2)).all(axis=1)
    least, half = float(runs[:, inside, 0].min()), float(output[0]) / 2
    assert netproof.verify(loaded, claim(f"y0 >= {least - half}"), timeout=60)
    false = netproof.verify(loaded, claim(f"y0 >= {least + half}"), timeout=60)
    point = np.float32([list(map(float, false.results["float32"].counterexample.input))])
    witness = (np.rint(point / scale) + zero).astype(zero.dtype)
    assert real(run_codes(model, witness), *output)[0, 0] == least


@pytest.mark.parametrize("kind", [I8, U8])
def test_onnxruntime_runs_the_kernels_of_the_users_file(kind, tmp_path):
    """With quantisers around it, int8 codes would become uint8 and the product would be fused."""
    g = graph([1, 1], kind)
    weights = g.DequantizeLinear(I8([[50, -23]]), 0.02, I8(0))
    product = g.MatMul(g.DequantizeLinear(g.x, STEP, kind(40)), weights)
    model = g.model(g.QuantizeLinear(product, 2 * STEP, kind(9)))  # many products are ties
    loaded, x = netproof.load(model), real(every(kind), STEP, 40)[:, None]
    own = session(model, tmp_path / "optimised.onnx")
    given = [own.run(None, {"x": code.reshape(1, 1)})[0][0] for code in every(kind)]
    assert np.array_equal(loaded.run(x, Evaluation.NATIVE), real(given, 2 * STEP, 9))
    checked = next(tensors.optimised(file_of(loaded), x, frozenset(), True))
    assert checked.operators == {
        node.op_type for node in onnx.load(tmp_path / "optimised.onnx").graph.node
    }


@pytest.mark.parametrize("has_float_ends", [False, True])
def test_codes_may_change_their_type_at_the_ends(has_float_ends):
    """As TensorFlow's converter gives an int8 model uint8 ends."""
    g = Graph(["rows", 1], opset=17) if has_float_ends else graph(["rows", 1], U8)
    given = g.QuantizeLinear(g.x, STEP, U8(168)) if has_float_ends else g.x
    signed = g.QuantizeLinear(g.DequantizeLinear(given, STEP, U8(168)), STEP, I8(40))
    y = layer(g, g.DequantizeLinear(signed, STEP, I8(40)), 1, 4)
    y = g.QuantizeLinear(g.DequantizeLinear(y, OUTPUT_STEP, I8(9)), OUTPUT_STEP, U8(137))
    model = g.model(g.DequantizeLinear(y, OUTPUT_STEP, U8(137)) if has_float_ends else y)
    loaded, codes = netproof.load(model), every(U8)[:, None]
    assert loaded.float32_refusal is None
    x = real(codes, STEP, 168)
    for optimises in True, False:
        own = run_codes(model, x if has_float_ends else codes, optimises)
        values = own if has_float_ends else real(own, OUTPUT_STEP, 137)
        assert np.array_equal(loaded.run(x, Evaluation.IEEE), values)


def test_the_reading_is_checked_though_weights_share_a_zero_point():
    """As tf2onnx writes them. onnxruntime cannot load that with its setting for exact sums."""
    g = graph([1, 2], U8)
    g.constants.append(numpy_helper.from_array(np.array(0, I8), "shared"))
    codes = g.x
    for weights in I8([[127, -127], [127, -120]]), I8([[120, 3], [127, -5]]):
        x = g.DequantizeLinear(codes, STEP, U8(200))
        product = g.MatMul(x, g.DequantizeLinear(weights, 0.004, "shared"))
        codes = g.QuantizeLinear(product, STEP, U8(200))
    verified = netproof.verify(g.model(codes), claim("y0 <= 9"), assume="exact-integer-sums")
    assert verified
    assert verified.assumptions
    assert not any(note.startswith(UNCHECKED) for note in verified.notes)


def test_a_misread_end_withholds_the_verdict(monkeypatch):
    true = claim("y0 <= 9")
    assert netproof.verify(one_layer([1, 2]), true)
    for name in "encode", "dequantise":
        with monkeypatch.context() as patch:
            right = getattr(TensorCoding, name)
            patch.setattr(
                TensorCoding, name, lambda c, x, f=right: f(c._replace(zero=c.zero + 9), x)
            )
            verified = netproof.verify(one_layer([1, 2]), true)
            assert "more than rounding can explain" in verified.results["real"].reason


def test_the_scales_are_found_through_rearranging():
    g = graph([1, 2, 3], U8)
    moved = g.Reshape(g.Transpose(g.Cast(g.x, to=ELEMENTS[U8]), perm=[0, 2, 1]), [1, 6])
    x = g.DequantizeLinear(moved, g.Constant(value=numpy_helper.from_array(STEP)))
    model = g.model(g.Transpose(g.Reshape(layer(g, x, 6, 4), [2, 2])))
    codes = g.generator.integers(0, 99, (1, 2, 3)).astype(U8)
    loaded = netproof.load(model)
    expected = real(run_codes(model, codes), OUTPUT_STEP, 9).reshape(1, -1)
    for how in Evaluation.IEEE, Evaluation.NATIVE:
        assert np.array_equal(loaded.run(real(codes, STEP, 0).reshape(1, -1), how), expected)
    assert "uint8 codes, with scale 0.011 and zero point 0." in loaded.notes[0]
    assert "int8 codes, with scale 0.023 and zero point 9." in loaded.notes[1]


def test_each_channel_may_have_its_own_scale():
    g = graph([1, 2])
    x = g.DequantizeLinear(g.x, [0.5, 0.25], I8([1, -2]), axis=1)
    model = g.model(g.QuantizeLinear(g.Neg(x), [0.125, 0.0625], U8([100, 7]), axis=1))
    for arithmetic in "real", "native":
        assert list(netproof.infer(model, [0.7, -0.3], arithmetic=arithmetic).output) == [
            -0.5,
            0.25,
        ]
    assert "scale [0.5, 0.25] and zero point [1, -2]" in netproof.load(model).notes[0]


def two_readers(*second):
    def build(g):
        other = g.DequantizeLinear(g.Identity(g.x), *second)
        return g.Add(g.DequantizeLinear(g.x, 0.5, U8(3)), other)

    return build


REFUSED = {
    "two scales": (two_readers(0.25, U8(3)), "different scales"),
    "two zero points": (two_readers(0.5), "different scales or zero points"),
    "a cast to int8": (lambda g: g.DequantizeLinear(g.Cast(g.x, to=3), 0.5), "on integers"),
    "also cast": (
        lambda g: g.Add(g.Cast(g.x, to=1), g.DequantizeLinear(g.x, 0.5)),
        "not supported on quantised values",
    ),
    "arithmetic": (
        lambda g: g.DequantizeLinear(g.Add(g.x, U8(1)), 0.5),
        "not supported on quantised values",
    ),
    "another type": (lambda g: g.DequantizeLinear(g.x, 0.5, I8(0)), "zero point at node 1 is int8"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_an_input_without_one_meaning_is_refused(name):
    build, cause = REFUSED[name]
    g = graph([1, 2], U8)
    with pytest.raises(netproof.InputError, match=cause):
        netproof.load(g.model(build(g)))


def test_an_input_may_be_read_twice_alike():
    g = graph([1, 2], U8)
    model = g.model(two_readers(0.5, U8(3))(g))
    assert list(netproof.infer(model, [0.7, -9], arithmetic="native").output) == [1, -3]


def test_one_output_of_several_is_chosen():
    g = graph([1, 1])
    g.inputs.append(helper.make_tensor_value_info("other", ELEMENTS[U8], [1, 1]))
    first = g.QuantizeLinear(g.Abs(g.DequantizeLinear(g.x, 0.5, I8(1))), 0.25, U8(2))
    model = g.model(first, g.Neg(g.DequantizeLinear("other", 0.125, U8(30))))
    assert list(netproof.infer(model, [-1.1, 0.3], arithmetic="native").output) == [1, -0.25]
    for tensor, (least, most) in enumerate([(0, 1), (-0.5, 0)]):
        conditions, bounds = (f"y0 >= {least - 0.01}", f"y0 <= {most + 0.01}"), [[-1, 1], [0, 0.5]]
        verified = netproof.verify(model, claim(*conditions, bounds=bounds, tensor=tensor))
        assert verified
        assert ["real units" in note for note in verified.notes] == [True] * (2 - tensor)


@pytest.mark.parametrize("batch", ["rows", 3])
def test_a_row_of_a_batch(batch):
    model = one_layer([batch, 2])
    codes = I8([[30, 50], [-100, 7], [127, -128]])
    expected, x = real(run_codes(model, codes), OUTPUT_STEP, 9), real(codes, STEP, 40)
    row = one_row_of(whole := netproof.load(model)) or whole
    assert np.array_equal(row.run(x, Evaluation.NATIVE), expected)
    bounds, y = [[value - 0.001, value + 0.001] for value in x[0].tolist()], float(expected[0, 0])
    verified = netproof.verify(
        model, claim(f"y0 >= {y - 0.01}", f"y0 <= {y + 0.01}", bounds=bounds)
    )
    assert verified
    assert sum("real units" in note for note in verified.notes) == 2


@pytest.mark.parametrize("form", ["qdq", "operators"])
def test_a_final_softmax_gives_real_probabilities(form):
    classifier = float_model(lambda g: g.Softmax(dense(g, g.x, 2, 3)))
    model, (scale, zero), output = on_codes(quantised(classifier, form, reduce_range=True))
    codes = np.stack(np.meshgrid(*[np.arange(-9, 10) + zero] * 2), axis=-1).astype(zero.dtype)
    given = real(run_codes(model, codes.reshape(-1, 2)), *output)
    most, bounds = float(given[:, 0].max()), [[-9 * float(scale), 9 * float(scale)]] * 2
    verified = netproof.verify(model, claim(f"y0 <= {most + 0.01}", bounds=bounds, scores=False))
    assert verified
    assert any(f"scale {output[0]!s} and zero point {output[1]}." in n for n in verified.notes)
    false = netproof.verify(model, claim(f"y0 <= {most - 0.01}", bounds=bounds, scores=False))
    assert false.results["float32"].counterexample


def test_codes_may_be_given_beside_their_argmax():
    g = graph([1, 2])
    codes = layer(g, g.DequantizeLinear(g.x, STEP, I8(40)), 2, 3)
    model = g.model(codes, g.ArgMax(codes, axis=1))
    expected = real(run_codes(model, I8([[49, 22]])), OUTPUT_STEP, 9)
    assert np.array_equal(netproof.load(model).run([[0.1, -0.2]], Evaluation.NATIVE), expected)
    near = [[0.098, 0.1], [-0.2, -0.198]]
    assert netproof.verify(model, {"region": [{"bounds": near, "class": int(expected.argmax())}]})


def test_the_commands_work_in_real_units(cli, tmp_path):
    onnx.save(model := one_layer([1, 2]), path := tmp_path / "codes.onnx")
    expected = real(run_codes(model, I8([[49, 22]])), OUTPUT_STEP, 9)[0]
    for arithmetic in "ieee", "native":
        output = cli("infer", path, 0.1, -0.2, "--arithmetic", arithmetic, "--json").json["output"]
        assert [float(Fraction(y)) for y in output] == expected.tolist()
    (rows := tmp_path / "rows.csv").write_text(f"a,b,label\n0.1,-0.2,{expected.argmax()}\n")
    certified = cli("certify", path, rows, "--label", "label", "--radius", "0.001", "--json")
    assert certified.status == 0
    assert any("real units" in note for note in certified.json["notes"])
    (stated := tmp_path / "claim.toml").write_text(
        f'version = 2\n[[region]]\nbounds = {BOUNDS}\nconditions = ["y0 <= 9"]\n'
    )
    assert cli("compare", path, stated, "--points", 200).status == 0


@pytest.mark.skipif(shutil.which("cc") is None, reason="there is no C compiler")
def test_exported_c_gives_the_files_codes():
    model, codes = one_layer(["rows", 1], U8), every(U8)[:, None]
    outputs = run_compiled(netproof.load(model).network, real(codes, STEP, 40), "cc")
    assert np.array_equal(outputs, real(run_codes(model, codes), OUTPUT_STEP, 9))
