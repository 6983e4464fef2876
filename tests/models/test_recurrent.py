"""LSTM, GRU and RNN: their values, their refusals, their size and verdicts about them."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models.graphs import Graph, bits, session
from models.recurrent import GATES, SEQUENCE, joined, layer, random_layer
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

import netproof
from netproof.exporting.c.program import run_compiled
from netproof.formats.onnx import reader
from netproof.lowering.operators import recurrent
from netproof.lowering.steps import Signal
from netproof.model.binary32 import run_reference
from netproof.model.evidence import Granted
from netproof.model.forward import outputs_of
from netproof.model.verdict import Arithmetic
from netproof.runtimes.model import FLOAT64_REFUSAL, Evaluation
from netproof.search.cellwise import bounds
from netproof.search.cellwise.windows import windows_for

BOTH_WAYS = {"direction": "bidirectional"}
SHARED = {
    "plain": {},
    "no bias": {"B": ""},
    "reverse": {"direction": "reverse"},
    "bidirectional": {**BOTH_WAYS, "initial_h": True},
    "clip": {"clip": 0.4},
    "whole lengths": {"sequence_lens": np.int32([3, 3])},
}
FORMS = {
    **{f"{name}, {form}": (name, SHARED[form]) for name in GATES for form in SHARED},
    "peepholes": ("LSTM", {**BOTH_WAYS, "P": True, "initial_c": True}),
    "coupled gates": ("LSTM", {"input_forget": 1, "P": True, "initial_c": True}),
    "a cell past the clip": ("LSTM", {"clip": 0.3, "initial_c": np.full((1, 2, 3), 4, "f")}),
    "as Keras 2": ("LSTM", {"activations": ["HardSigmoid", "Tanh", "Tanh"]}),
    "lower case": ("GRU", {"activations": ["sigmoid", "relu"]}),
    "default alphas": ("GRU", {"activations": ["LeakyRelu", "Elu"]}),
    "alphas in turn": (
        "LSTM",
        {
            **BOTH_WAYS,
            "activations": ["HardSigmoid", "Relu", "LeakyRelu", "Softsign", "ScaledTanh", "Affine"],
            "activation_alpha": [0.3, 0.1, 1.5, 0.7],
            "activation_beta": [0.4, 0.6, -0.2],
        },
    ),
    "linear before reset": ("GRU", {**BOTH_WAYS, "linear_before_reset": 1, "initial_h": True}),
    "tanh gates": ("GRU", {"activations": ["Tanh", "Sigmoid"], "linear_before_reset": 1}),
    "an activation for each direction": ("RNN", {**BOTH_WAYS, "activations": ["Relu", "Sigmoid"]}),
    "an activation to spare": ("RNN", {"activations": ["Relu", "Tanh"]}),
    "an alpha for each direction": (
        "RNN",
        {**BOTH_WAYS, "activations": ["LeakyRelu", "Elu"], "activation_alpha": [0.3, 2.0]},
    ),
}


def objections(loaded, points):
    """To a verdict, from the check of the reading."""
    return loaded.runtime.check_reading(loaded, points, list(Arithmetic), Granted())


def assert_agrees(g, output):
    loaded = g.read(output)
    points = g.random(4, loaded.inputs)
    close = pytest.approx(loaded.run(points, Evaluation.NATIVE), rel=1e-4, abs=2e-5)
    assert run_reference(loaded.network, points) == close
    assert outputs_of(loaded.network, points) == close
    assert loaded.float32_refusal is None
    assert tuple(objections(loaded, points)) == ({}, ())


@pytest.mark.parametrize("form", FORMS)
def test_each_form_agrees_with_onnxruntime(form):
    name, options = FORMS[form]
    g = Graph(SEQUENCE)
    assert_agrees(g, joined(g, layer(g, name, **options)))


@given(st.integers(0, 2**32))
def test_random_layers_stay_within_the_budget(seed):
    assert_agrees(*random_layer(np.random.default_rng(seed)))


@pytest.mark.parametrize("kept", range(3))
def test_any_output_may_be_left_out(kept):
    g = Graph(SEQUENCE)
    y = layer(g, "LSTM", **BOTH_WAYS)[kept]
    g.nodes[-1].output[:] = [name * (name == y) for name in g.nodes[-1].output]
    assert_agrees(g, y)


def test_stacked_layers_with_computed_states():
    g = Graph(SEQUENCE)
    y, h = layer(g, "GRU", **BOTH_WAYS)
    y = g.Reshape(g.Transpose(y, perm=[0, 2, 1, 3]), [3, 2, 6])
    assert_agrees(
        g, joined(g, layer(g, "LSTM", y, 6, **BOTH_WAYS, initial_h=h, initial_c=h, P=True))
    )


@pytest.mark.parametrize("name", GATES)
def test_one_value_may_be_several_inputs_and_states(name):
    g = Graph([1, 1, 1])
    x, h = g.Expand(g.x, [3, 1, 2]), g.Expand(g.x, [1, 1, 3])
    assert_agrees(g, joined(g, layer(g, name, x, initial_h=h)))


@pytest.mark.parametrize("name", GATES)
def test_the_batch_may_come_first(name):
    """onnxruntime does not run that layout, so ONNX's own evaluator is the judge."""
    g = Graph([2, 4, 2])
    outputs = layer(g, name, layout=1, initial_h=g.random(2, 1, 3))[:2]
    loaded, x = g.read(*outputs), g.random(2, 4, 2)
    expected = ReferenceEvaluator(g.model(*outputs)).run(None, {"x": x})
    assert loaded.output_shapes == tuple(y.shape for y in expected)
    found = outputs_of(loaded.network, x.reshape(1, -1))[0]
    assert found == pytest.approx(np.concatenate(expected, axis=None), abs=1e-6)


def test_the_two_biases_are_added_exactly():
    g = Graph([1, 1, 1])
    y = layer(g, "RNN", g.x, 1, 1, 0.0, B=[[2.0**30, 2.0**-30]], activations=["Relu"])[0]
    assert netproof.infer(g.read(y), [0]).output[0] == 2**30 + Fraction(1, 2**30)


def test_float64_gets_no_float32_verdict():
    g = Graph([2, 1, 1], element=TensorProto.DOUBLE)
    y = g.RNN(g.x, np.full((1, 1, 1), 0.1), np.full((1, 1, 1), 0.3), hidden_size=1)
    assert g.read(y).float32_refusal == FLOAT64_REFUSAL


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("LSTM", {"sequence_lens": np.int32([3, 2])}, "sequence_lens are not all 3"),
        ("LSTM", {"cell_clip": 10.0}, "'cell_clip' is not supported"),
        ("LSTM", {"clip": 0.0}, "clip is 0.0, but must be positive"),
        ("LSTM", {"activations": ["Sigmoid", "Tanh"]}, "2 activations, not 3"),
        ("LSTM", {"P": np.ones((1, 3), "f")}, r"shape \[1, 3\], not \[1, 9\]"),
        ("GRU", {"activations": ["Sigmoid", "Softplus"]}, "'Softplus' is not supported"),
        ("GRU", {"activations": ["Sigmoid", "Affine"]}, "differ on the activation_alpha"),
        ("GRU", {"initial_h": np.ones((1, 1, 3), "f")}, r"not \[1, 2, 3\]"),
        ("GRU", {"input_forget": 1}, "'input_forget' is not supported"),
        ("GRU", {"hidden_size": 4}, "malformed"),
        ("GRU", {"layout": 2}, "no layout 2"),
        ("GRU", {"B": Graph.x}, "operand 4 is computed"),
        ("RNN", {"activations": ["ThresholdedRelu"]}, "'ThresholdedRelu' is not supported"),
        ("RNN", {"activations": ["relu"]}, "'relu' is not supported"),
        ("RNN", {"activations": ["LeakyRelu"]}, "differ on the activation_alpha"),
        (
            "RNN",
            {**BOTH_WAYS, "activations": ["Tanh", "Elu"], "activation_alpha": [1.0, 2.0]},
            "differ on the activation_alpha",
        ),
        ("RNN", {"direction": "sideways"}, "no direction"),
    ],
)
def test_the_rest_is_refused_by_name(name, options, words):
    g = Graph(SEQUENCE)
    with pytest.raises(netproof.InputError, match=rf"\({name}\).*{words}"):
        g.read(layer(g, name, **options)[0])


@pytest.mark.parametrize(
    ("length", "opset", "words"), [(recurrent.MAX_LENGTH + 1, 18, "2,049 steps"), (2, 6, "opset 7")]
)
def test_long_sequences_and_old_opsets_are_refused(length, opset, words):
    g = Graph([length, 1, 2], opset)
    with pytest.raises(netproof.InputError, match=words):
        g.read(layer(g, "GRU")[0])


@pytest.mark.parametrize(("cell_clip", "expected"), [(0.0, 2.75), (2.5, 1.5)])
def test_cell_clip_limits_the_state_after_each_step(monkeypatch, cell_clip, expected):
    """Every gate is 1 and every other function the identity, so the cell adds up its inputs."""
    monkeypatch.setattr(reader, "require_supported", lambda _: None)
    g = Graph([3, 1, 1])
    lines = {"activation_alpha": [0.0, 1.0, 1.0], "activation_beta": [1.0, 0.0, 0.0]}
    weights = np.ones((1, 4, 1), "f"), np.zeros((1, 4, 1), "f")
    _, *states = g.LSTM(
        g.x, *weights, outputs=3, activations=["Affine"] * 3, cell_clip=cell_clip, **lines
    )
    assert list(netproof.infer(g.read(*states), [2, 1.75, -1]).output) == [expected] * 2


def batch_first(first, length, state=lambda g, x: "", scale=1.0):
    """As PyTorch writes it. It gives the last h."""
    g = Graph([first, length, 2])
    x = g.Transpose(g.x, perm=[1, 0, 2])
    h = layer(g, "GRU", x, units=2, scale=scale, initial_h=state(g, x), linear_before_reset=1)[1]
    return g.model(g.Squeeze(h, [0]))


@pytest.mark.parametrize("scale", [1.0, 20.0])
def test_a_free_batch_is_one_row(scale):
    def zeros(g, x):
        return g.Expand(0.0, g.Concat([1], g.Gather(g.Shape(x), [1]), [2], axis=0))

    free, fixed = (netproof.load(batch_first(n, 60, zeros, scale)) for n in ("batch", 1))
    assert free.digest == fixed.digest


def test_rows_that_mix_only_in_the_first_state_of_a_long_sequence_are_refused():
    def mixed(g, x):
        return g.CumSum(g.Gather(x, [0]), np.int64(1))

    with pytest.raises(netproof.InputError, match="first axis has no fixed size"):
        netproof.load(batch_first("batch", 150, mixed, 0.1))


def test_a_free_time_axis_is_not_taken_for_a_batch():
    g = Graph(["time", 1, 2])
    with pytest.raises(netproof.InputError, match="first axis has no fixed size"):
        g.read(layer(g, "LSTM")[0])


def last_value(name, length, **options):
    g = Graph([length, 1, 2], seed=1)
    y = g.Gather(layer(g, name, **options)[0], [-1])
    return g, g.MatMul(g.Flatten(y), g.random(3, 1))


@pytest.mark.parametrize("name", GATES)
def test_the_size_grows_in_line_with_the_length(name):
    networks = [g.read(y).network for g, y in (last_value(name, n) for n in (32, 64, 96))]
    for sizes in [n.products for n in networks], [n.starts[-1] for n in networks]:
        assert sizes[2] - sizes[1] == sizes[1] - sizes[0]
    assert windows_for(networks[2])
    assert (
        len({id(a.map) for a in networks[2].layers if a.curve.is_approximated and a.bias.any()}) < 9
    )


def test_the_check_of_the_reading_is_sharp_late_in_a_sequence(monkeypatch):
    lower, times = recurrent._with_one, itertools.count()

    def misread(recorder, x):
        off = np.float32(1e-3 * (next(times) == 79))
        return lower(recorder, recorder.shift(Signal(x), np.asarray(off)).units)

    g, y = last_value("LSTM", 80, scale=3.0)
    points = g.random(4, 160)
    assert tuple(objections(g.read(y), points)) == ({}, ())
    monkeypatch.setattr(recurrent, "_with_one", misread)
    assert "(LSTM)" in objections(g.read(y), points)[0][Arithmetic.REAL]


def assert_verdicts_beside_the_greatest(g, y):
    """The first and the last input vary."""
    model, x = g.model(y), g.random(*g.shape)
    run, box, values = session(model).run, np.repeat(x.reshape(-1, 1), 2, axis=1), []
    box[[0, -1]] = -1, 1
    for x.flat[[0, -1]] in itertools.product(np.linspace(-1, 1, 41), repeat=2):
        values.append(run(None, {"x": x})[0].item())
    for side, verdict in (1, "holds"), (-1, "violated"):
        limit = max(values) + side * 0.01 * np.ptp(values)
        claim = {"region": [{"bounds": box.tolist(), "conditions": [f"y0 <= {limit:.9f}"]}]}
        results = netproof.verify(model, claim, timeout=60).results
        assert [results[name].verdict for name in Arithmetic] == [verdict] * 2


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LSTM", {}),
        ("LSTM", {"P": True, "clip": 1.0, "input_forget": 1}),
        ("GRU", {}),
        ("GRU", {"linear_before_reset": 1}),
        ("RNN", {"activations": ["Relu"]}),
    ],
)
def test_verdicts_on_either_side_of_the_greatest_output(name, options):
    assert_verdicts_beside_the_greatest(*last_value(name, 3, scale=2.0, **options))


def test_the_latest_input_of_a_long_sequence_is_split(monkeypatch):
    monkeypatch.setattr(bounds, "_MOST_REACHES", 2**12)
    assert_verdicts_beside_the_greatest(*last_value("LSTM", 30, scale=2.0))


@pytest.mark.slow
def test_exported_c_has_the_bits_of_the_reference_order():
    g, y = last_value("LSTM", 10, P=True)
    network, points = g.read(y).network, g.random(100, 20)
    assert bits(run_compiled(network, points, "cc")) == bits(run_reference(network, points))
