"""No float32 result is given for a model that onnxruntime runs differently from our reading."""

from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from cli.cases import absorbing, query
from models.graphs import every_activation

import netproof
from netproof.api.batch.results import read_results
from netproof.api.runtime_guard import _least_budget
from netproof.formats import models
from netproof.model.network import Layer
from netproof.training.xor import reference_network
from netproof.verdicts.budget import rounding_budget

pytestmark = pytest.mark.usefixtures("xor")
FILES = "xor.onnx", "holds.vnnlib"


def misread(offset):
    network = reference_network()
    *hidden, last = network.layers
    other = replace(network, layers=(*hidden, replace(last, bias=np.float32(last.bias + offset))))
    return replace(network, onnx=models.to_onnx(other))


@pytest.fixture
def misreading(monkeypatch):
    """A certificate is left from when nobody knew."""
    assert netproof.verify(*FILES, certificate="earlier.cert")
    monkeypatch.setattr(models, "load_network", lambda *_: misread(1e-4))


def test_only_the_real_verdict_and_its_certificate_stay(misreading):
    verified = netproof.verify(*FILES)
    assert not verified and verified.results["real"]
    assert "onnxruntime gives y0" in verified.results["float32"].reason
    honest = reference_network()
    assert netproof.check(honest, FILES[1], verified.certificate).arithmetics == ("real",)
    alone = netproof.verify(*FILES, arithmetic="float32", certificate="new.cert")
    assert (alone.verdict, alone.certificate, Path("new.cert").exists()) == ("unknown", None, False)
    assert netproof.verify(FILES[0], "violated.vnnlib", arithmetic="float32").verdict == "violated"


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["margin", *FILES, "--arithmetic=float32"], 3),
        (["radius", *FILES, "--precision=0.1"], 3),
        (["report", *FILES, "--out=page.html"], 3),
        (["export", FILES[0], "--spec", FILES[1], "--out=net.c"], 3),
        (["lean", *FILES, "--out=proof"], 3),
        (["lean", *FILES, "--out=proof", "--certificate=earlier.cert"], 2),
        (["check", *FILES, "earlier.cert", "--arithmetic=float32"], 1),
    ],
)
def test_no_command_gives_a_float32_result(cli, misreading, arguments, status):
    ran = cli(*arguments)
    assert ran.status == status
    assert "onnxruntime gives" in ran.out + ran.err


def test_batch_and_check_keep_the_reals(cli, misreading):
    Path("instances.csv").write_text(",".join(FILES))
    cli("batch", "instances.csv", "--out=results.csv")
    (row,) = read_results(Path("results.csv"))
    assert (row.real, row.float32) == ("holds", "unknown")
    assert cli("check", *FILES, "earlier.cert").status == 1
    checked = cli("check", *FILES, "earlier.cert", "--arithmetic=real", "--json").json
    assert checked["arithmetics"] == ["real"] and "onnxruntime gives" in checked["notes"][0]


def test_a_difference_that_rounding_explains_is_allowed():
    assert netproof.verify(misread(6e-8), FILES[1])
    Path("q.vnnlib").write_text(query([(0, 1)], 1, "(>= Y_0 100)"))
    assert netproof.verify(absorbing(), "q.vnnlib")


def test_the_shortcut_allows_no_more_than_the_budget():
    for network in reference_network(), every_activation():
        last = Layer((len(network.layers),), np.ones((1, network.outputs)), [0.5])
        network = replace(network, layers=(*network.layers, last))
        points = np.float32(np.random.default_rng(0).normal(size=(5, network.inputs)))
        for x, least in zip(points.tolist(), _least_budget(network, points), strict=True):
            point = tuple(map(Fraction, x))
            assert 0 < least[0] <= rounding_budget(network, point, point).outputs[0]


def test_a_runtime_that_gives_nan_is_an_objection(monkeypatch):
    monkeypatch.setattr("netproof.api.runtime_guard.run_native", lambda *_: np.full((4, 2), np.nan))
    assert "y0 = nan" in netproof.verify(*FILES).results["float32"].reason


def test_a_model_that_onnxruntime_cannot_load_gets_a_note():
    network = replace(reference_network(), onnx=b"not a model")
    verified = netproof.verify(network, FILES[1])
    assert verified and "onnxruntime cannot load the model" in verified.notes[0]
    assert not netproof.verify(network, FILES[1], arithmetic="real").notes
