"""Smooth curves, convolutions, products and quantisers, in Lean."""

from fractions import Fraction

import pytest
from lean.examples import certificate_of, network_and_rows, on
from quantised import models as m

import netproof
from netproof.exporting.lean.direct import kernel_files
from netproof.exporting.lean.project import write_project
from netproof.exporting.lean.toolchain import Refused

BOX = [[0.1, 0.4], [-0.3, 0.1]]


def through(function):
    def shape(g):
        return m.dense(g, function(g, m.dense(g, g.x, 2, 3)), 3, 2)

    return m.float_model(shape)


MODELS = {
    "sigmoid": lambda: through(lambda g, z: g.Sigmoid(z)),
    "tanh": lambda: through(lambda g, z: g.Tanh(z)),
    "cube": lambda: through(lambda g, z: g.Pow(z, 3.0)),
    "square": lambda: through(lambda g, z: g.Mul(z, z)),
    "sine": lambda: through(lambda g, z: g.Sin(z)),
    "softmax": lambda: through(lambda g, z: g.Softmax(z)),
    "gate": lambda: through(lambda g, z: g.Mul(g.Sigmoid(z), g.Relu(m.dense(g, g.x, 2, 3)))),
    "max pool": lambda: m.float_model(m.max_pool),
    "average pool": lambda: m.float_model(m.average_pool),
    "depthwise": lambda: m.float_model(m.depthwise),
    "int8": lambda: m.quantised(m.float_model(m.mlp)),
    "int8 operators": lambda: m.quantised(m.float_model(m.shortcut), "operators"),
    "int8 curves": lambda: m.quantised(m.float_model(m.branches)),
}


@pytest.fixture(params=MODELS)
def model(request):
    return MODELS[request.param]()


def at_most(model, room):
    """Around the greatest output that onnxruntime gives on a grid."""
    points = m.every_code(BOX, [0.005, 0.005])
    return on(BOX, f"y0 <= {m.run(model, points, False)[:, 0].max() + room:.6f}")


def test_a_true_bound_passes_and_a_false_one_does_not(confirms, model):
    certificate = certificate_of(model, true := at_most(model, 0.03))
    assert confirms(*network_and_rows(model, true), certificate)
    assert not confirms(*network_and_rows(model, at_most(model, -0.001)), certificate)


def test_the_statement_evaluates_as_infer_does(confirms, model):
    """There is a run at each point, by `Graph.exists_run`, and all of them end this near."""
    point, near = ["0.3", "-0.7"], Fraction(1, 10**7)
    y = [Fraction(float(value)) for value in netproof.infer(model, point).output]
    conditions = [f"{v - near} <= y{k} <= {v + near}" for k, v in enumerate(y)]
    claim = on([[float(x)] * 2 for x in point], *conditions)
    assert confirms(
        *network_and_rows(model, claim), certificate_of(model, claim, arithmetic="real")
    )


def test_the_kernel_proves_both_theorems(lake, tmp_path):
    claim = at_most(model := MODELS["gate"](), 0.03)
    proof = netproof.write_lean_proof(model, claim, certificate_of(model, claim), tmp_path)
    assert proof and len(proof.theorems) == 2, proof.reason
    assert "graph.Holds (rounds := true)" in (tmp_path / "Claim.lean").read_text("utf-8")


def test_a_graph_that_is_too_big_for_the_kernel_is_sent_to_the_compiled_checker(tmp_path):
    claim = at_most(model := MODELS["max pool"](), 0.03)
    proof = netproof.write_lean_proof(model, claim, certificate_of(model, claim), tmp_path)
    assert "too big" in proof.reason and "--compiled" in proof.reason
    assert not list(tmp_path.iterdir())


def test_the_kernel_refuses_a_false_claim_about_a_graph(lake, tmp_path):
    certificate = certificate_of(model := MODELS["square"](), at_most(model, 0.03))
    files, _ = kernel_files(*network_and_rows(model, at_most(model, -0.001)), certificate)
    write_project(tmp_path, files)
    with pytest.raises(Refused, match="did not accept a step"):
        lake.build(tmp_path)
