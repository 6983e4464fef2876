"""Fewer than 8 bits, and the float weights and biases that quantisation-aware training exports."""

from pathlib import Path

import numpy as np
import pytest
from models.graphs import Graph, session
from onnx import TensorProto, helper

import netproof
from netproof.formats.certificates import save_certificate
from netproof.formats.onnx.reader import earlier_reading
from netproof.model.evidence import Granted
from netproof.model.verdict import Arithmetic
from netproof.runtimes.model import Evaluation

F, I8, U8 = np.float32, np.int8, np.uint8
I4, U4 = (helper.tensor_dtype_to_np_dtype(t).type for t in (TensorProto.INT4, TensorProto.UINT4))
RAMP = np.arange(-48, 48, dtype=F).reshape(-1, 1) / 16  # ties, at steps of 1/4


def fake(g, x, step, zero, *ends):
    codes = g.QuantizeLinear(x, F(step), zero)
    if ends:
        codes = g.Clip(codes, *("" if end is None else type(zero)(end) for end in ends))
    return g.DequantizeLinear(codes, F(step), zero)


def proto_of(g, y):
    model = g.model(y)
    model.ir_version = 10
    return model


FEW_BITS = {
    "clipped": lambda g: fake(g, g.x, 0.25, I8(1), -8, 7),
    "clipped above": lambda g: fake(g, g.Relu(g.x), 0.25, U8(3), None, 7),
    "crossed": lambda g: fake(g, g.x, 0.25, U8(3), 9, 5),
    "clipped weights": lambda g: g.Mul(g.x, fake(g, F([9, -0.3, -9]), 0.25, I8(0), -4, 3)),
    "int4": lambda g: fake(g, g.x, 0.25, I4(-2)),
    "uint4": lambda g: fake(g, g.Relu(g.x), 0.25, U4(0)),
    "uint4 after a clip": lambda g: fake(g, g.Clip(g.x, -0.5, 1.0), 0.25, U4(5)),
    "int4 after a clip": lambda g: fake(g, g.Clip(g.x, 0.0, 1.0), 0.25, I4(-8)),
    "stated int4": lambda g: g.DequantizeLinear(g.QuantizeLinear(g.x, 0.25, output_dtype=22), 0.25),
    "int4 weights": lambda g: g.Mul(g.x, g.DequantizeLinear(np.array([-8, 7, -1], I4), 0.5)),
    "uint4 weights": lambda g: g.Mul(g.x, g.DequantizeLinear(np.array([15, 8, 0], U4), 0.5, U4(9))),
    "round, clip": lambda g: g.Clip(g.Round(g.Mul(g.x, 4.0)), -8.0, 7.0),
    "clip, round": lambda g: g.Round(g.Clip(g.Div(g.x, 0.25), -2.5, 3.5)),
    "zero point": lambda g: g.Clip(g.Add(g.Round(g.Mul(g.x, 4.0)), 3.0), 0.0, 7.0),
}


@pytest.mark.parametrize("name", FEW_BITS)
def test_every_code_is_onnxruntimes(name):
    g = Graph(["batch", 1], opset=21)
    proto = proto_of(g, FEW_BITS[name](g))
    model, (expected,) = netproof.load(proto), session(proto).run(None, {"x": RAMP})
    assert np.array_equal(model.run(RAMP, Evaluation.IEEE), expected)
    objections = model.runtime.check_reading(model, RAMP, list(Arithmetic), Granted())
    assert not (objections.reasons or objections.notes or model.float32_refusal)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda g: g.Flatten(g.QuantizeLinear(g.x, 0.5, I4(0))), "not supported on 4-bit codes"),
        (lambda g: g.QuantizeLinear(g.x, 0.5, g.Cast(I4(0), to=3)), "not supported on 4-bit codes"),
        (lambda g: g.QuantizeLinear(g.x, 0.5, I4(0)), "has 4 bits"),
        (lambda g: g.Round(g.x), "only beside a Clip"),
        (lambda g: g.Clip(g.Round(g.x), 0.5, 3.0), "only beside a Clip"),
    ],
)
def test_refusals(build, cause):
    g = Graph([1, 2], opset=21)
    with pytest.raises(netproof.InputError, match=cause):
        netproof.load(proto_of(g, build(g)))


def test_a_relu_that_onnxruntime_drops_before_four_bits_leaves_no_float32_verdict():
    g = Graph(["batch", 1], opset=21)
    proto = proto_of(g, fake(g, g.Relu(g.x), 0.25, U4(5)))
    model, (expected,) = (
        netproof.load(proto),
        session(proto, optimises=False).run(None, {"x": RAMP}),
    )
    assert np.array_equal(model.run(RAMP, Evaluation.IEEE), expected)
    assert "drops the Relu" in model.float32_refusal


def trained(bias, after=lambda g, y: y):
    """Its sum is a multiple of 1/16, and its codes change at each odd multiple of 1/16."""
    g = Graph([1, 1], opset=17)
    y = g.Gemm(fake(g, g.x, 0.25, U8(128)), fake(g, F([[0.25]]), 0.25, U8(128)), [bias])
    return g.model(fake(g, after(g, y), 0.125, U8(128)))


@pytest.mark.parametrize("bias", [-0.03, 0.02, 0.09])
def test_the_budget_covers_a_bias_that_onnxruntime_quantises(bias):
    model = netproof.load(trained(bias))
    gaps = np.abs(model.run(RAMP, Evaluation.NATIVE) - model.run(RAMP, Evaluation.IEEE))
    assert model.float32_refusal is None and gaps.any()
    for x, y in zip(RAMP.tolist(), model.run(RAMP, Evaluation.NATIVE).tolist(), strict=True):
        if x[0] * 4 % 1 == 0 and gaps[x == RAMP].any():
            other = {"point": x, "conditions": [f"abs(y0 - {y[0]}) >= 0.01"]}
            claim = {"version": 2, "region": [other]}
            assert netproof.verify(model, claim, arithmetic="real")
            assert not netproof.verify(model, claim, arithmetic="float32", timeout=5)
            break
    else:
        pytest.fail("no code differs away from a tie of the input")


def test_a_float_bias_that_is_scaled_before_its_quantiser_has_no_float32_verdict():
    model = netproof.load(trained(0.02, lambda g, y: g.Mul(y, 9.0)))
    assert "quantises the float weights or bias" in model.float32_refusal


def test_a_weight_beside_a_tie_has_the_code_that_onnxruntime_gives_it():
    g, sizes = Graph([1, 1]), np.random.default_rng(0).uniform(0.1, 1, 16).astype(F)
    steps, zeros = sizes / F(127.5), np.zeros(16, I8)  # as PyTorch's symmetric observer has them
    codes = g.QuantizeLinear(-sizes, steps, zeros, axis=0)
    proto = g.model(g.Mul(g.x, g.DequantizeLinear(codes, steps, zeros, axis=0)))
    model, (expected,) = netproof.load(proto), session(proto).run(None, {"x": F([[1]])})
    assert np.array_equal(model.run(F([[1]]), Evaluation.IEEE), expected)
    assert "near a tie" in model.notes[0]


def test_a_certificate_from_before_the_budget_for_biases_is_still_accepted():
    proto, region = trained(0.02), {"bounds": [0, 1], "conditions": ["y0 <= 1"]}
    earlier, claim = earlier_reading(netproof.load(proto)), {"version": 2, "region": [region]}
    assert earlier.digest == "f59cdaed30d2dbca150767f655ffb738d6af3f585ed856a4ec225285e561063f"
    proof = netproof.verify(earlier, claim, arithmetic="real").certificate
    assert netproof.check(proto, claim, proof).arithmetics == (Arithmetic.REAL,)


def test_lean_is_given_the_reading_that_such_a_certificate_is_about(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")  # the project is written, and Lean is not run
    Path("m.onnx").write_bytes(trained(0.02).SerializeToString())
    Path("c.toml").write_text('version = 2\n[[region]]\nbounds = [0, 1]\nconditions = ["y0 <= 1"]')
    earlier = earlier_reading(netproof.load("m.onnx"))
    save_certificate(netproof.verify(earlier, "c.toml", arithmetic="real").certificate, Path("c"))
    ran = cli("lean", "m.onnx", "c.toml", "--certificate=c", "--out=proof")
    assert ran.status == 3 and Path("proof/Claim.lean").exists(), ran
