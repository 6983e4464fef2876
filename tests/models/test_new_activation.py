"""Curves that only this file knows go through every command."""

import shutil
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from models.graphs import Graph, bits, session
from problems import as_model

import netproof
from netproof.exporting.c.program import run_compiled
from netproof.formats.onnx.writer import to_onnx
from netproof.model.binary32 import run_reference
from netproof.model.curve import Curve
from netproof.model.curves import CURVES
from netproof.model.errors import InputError
from netproof.model.maps import Dense
from netproof.model.network import Layer, Network
from netproof.model.smooth import Smooth


class HardSigmoid(Curve):
    """`p[0]·z + p[1]`, clipped to [0, 1]. The sum may cancel, so its error is an absolute one."""

    name, parameters, is_approximated, error = "hard_sigmoid", 2, True, 2.0**-48
    error_scale = 1.0, 0.0, 0.0
    onnx_operator, onnx_attributes = "HardSigmoid", (("alpha", 0.2), ("beta", 0.5))
    wording = "hard sigmoid of slope {0} through {1}"
    c_expression = "(float)fmin(fmax((double){0} * z + {1}, 0.0), 1.0)"

    def accepts(self, p):
        return super().accepts(p) and bool(((p[0] > 0) & (abs(p[1]) <= 1)).all())

    def values(self, z, p):
        return np.clip(p[0] * z + p[1], 0, 1)

    def rounded(self, z, p):
        return np.float32(self.values(np.float64(z), np.float64(p)))

    def at(self, z, p):
        return (Fraction(min(max(Fraction(p[0]) * z + Fraction(p[1]), 0), 1)),) * 2

    def derivative(self, z, p):
        low, high = self.kinks(p)
        return np.asarray(np.where((low <= z) & (z < high), p[0], 0), z.dtype)

    def kinks(self, p):
        return -p[1] / p[0], (1 - p[1]) / p[0]


class SquarePlus(Smooth):
    """`(z + sqrt(z² + 4)) / 2`, which rises and is convex, so that it needs no marks."""

    name, error_scale = "square_plus", (1.0, 0.0, 1.0)

    @staticmethod
    def formula(z, p):
        return (z + np.sqrt(z * z + 4)) / 2

    @staticmethod
    def slope(z, p):
        return (1 + z / np.sqrt(z * z + 4)) / 2

    def precise(self, mp, z, p):
        return (z + mp.sqrt(z * z + 4)) / 2


POINTS = np.float32(np.random.default_rng(0).uniform(-4, 4, (200, 1)))


@pytest.fixture(autouse=True)
def model(monkeypatch, tmp_path):
    """h(x) - h(x - 1) is at most 1/4, which interval arithmetic does not show."""
    monkeypatch.setitem(CURVES, HardSigmoid.name, HardSigmoid())
    monkeypatch.setitem(CURVES, SquarePlus.name, SquarePlus())
    monkeypatch.chdir(tmp_path)
    g = Graph([1, 1])
    hidden = g.HardSigmoid(g.Add(g.MatMul(g.x, [[1.0, 1.0]]), [0.0, -1.0]), alpha=0.25)
    proto = g.model(g.MatMul(hidden, [[1.0], [-1.0]]))
    Path("m.onnx").write_bytes(proto.SerializeToString())
    for name, most in (("true", 0.26), ("false", 0.24)):
        region = f'[[region]]\nbounds = [[-4, 4]]\nconditions = ["y0 <= {most}"]'
        Path(f"{name}.toml").write_text(f"version = 1\ninputs = 1\noutputs = 1\n{region}\n")
    return proto


def test_it_is_read_listed_and_shown(cli):
    assert netproof.load("m.onnx").network.layers[0].parameters.tolist() == [[0.25, 0.5]] * 2
    assert "HardSigmoid" in cli("supports", "--onnx-operators").out.split()
    assert "hard sigmoid of slope 0.25 through 0.5" in " ".join(cli("show", "m.onnx").out.split())


@pytest.mark.parametrize("arithmetic", ["real", "ieee", "native"])
def test_it_is_evaluated(arithmetic):
    assert list(netproof.infer("m.onnx", [2.5], arithmetic=arithmetic).output) == [Fraction(1, 8)]


def test_it_is_proved_and_checked_in_both_arithmetics(cli):
    ran = cli("verify", "m.onnx", "true.toml", "--certificate", "c", "--timeout", 60)
    assert ran.status == 0, ran.out
    assert "the runtime computes hard sigmoid with" in " ".join(ran.out.split())
    checked = cli("check", "m.onnx", "true.toml", "c", "--reference", "--json").json
    assert sorted(checked["arithmetics"]) == ["float32", "real"]
    assert cli("check", "m.onnx", "true.toml", "c").status == 0


def test_a_counterexample_is_one_on_onnxruntime(model):
    results = netproof.verify("m.onnx", "false.toml", timeout=60).results
    assert len(results) == 2
    for result in results.values():
        x = np.float32([[float(result.counterexample.input[0])]])
        assert session(model).run(None, {"x": x})[0] > 0.24


def test_it_is_written_as_onnx():
    network = netproof.load("m.onnx").network
    Path("again.onnx").write_bytes(to_onnx(network))
    assert netproof.load("again.onnx").network.dense_digest == network.dense_digest
    uneven = Layer((0,), Dense(np.ones((2, 1))), np.zeros(2), "hard_sigmoid", [[1, 0], [2, 0]])
    with pytest.raises(InputError, match="one float32 alpha"):
        to_onnx(Network(1, (uneven,)))


@pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not installed")
def test_it_is_exported_as_c(cli):
    assert cli("export", "m.onnx", "--out", "net.c").status == 0
    assert "<math.h>" in Path("net.c").read_text()
    network = netproof.load("m.onnx").network
    compiled = run_compiled(network, POINTS, "gcc -std=c99 -Wall -Werror")
    assert bits(compiled) == bits(run_reference(network, POINTS))


@pytest.mark.slow
def test_the_report_and_lean_name_it(cli):
    assert cli("report", "m.onnx", "true.toml", "--out", "page.html").status == 0
    page = Path("page.html").read_text("utf-8")
    assert "cannot compute hard_sigmoid" in page and "computes hard sigmoid with" in page
    ran = cli("lean", "m.onnx", "true.toml", "--out", "proof")
    assert ran.status == 3 and "no definition of hard_sigmoid" in ran.out


def test_a_formula_is_enough_for_proofs_pages_and_c():
    """s(x) - s(x - 1) on [-4, 4] is greatest at 4, where it is 0.93329."""
    hidden = Layer((0,), Dense(np.ones((2, 1))), np.array([0.0, -1.0]), "square_plus")
    network = Network(1, (hidden, Layer((1,), Dense(np.array([[1.0, -1.0]])), np.zeros(1))))
    assert netproof.verify(as_model(network), "true.toml", timeout=60).verdict == "violated"
    Path("true.toml").write_text(Path("true.toml").read_text().replace("0.26", "0.934"))
    assert (
        netproof.write_report(as_model(network), "true.toml", "page.html", timeout=60).verdict
        == "holds"
    )
    assert "cannot compute" not in Path("page.html").read_text("utf-8")
    if shutil.which("gcc"):
        compiled = run_compiled(network, POINTS, "gcc -std=c99 -Wall -Werror")
        assert bits(compiled) == bits(run_reference(network, POINTS))
