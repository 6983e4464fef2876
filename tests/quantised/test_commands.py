"""Every command on a quantised model."""

import dataclasses
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from models.graphs import Graph
from problems import as_model
from quantised.models import dense, every_code, float_model, mlp, quantised, run

import netproof
from netproof.formats.certificates import load_certificate
from netproof.model import certificate as c
from netproof.model.binary32 import run_reference
from netproof.model.maps import Dense
from netproof.model.network import Layer, Network
from netproof.search import portfolio

SAMPLES, ROOT = Path(__file__).parent / "samples", Path(__file__).parents[2]
CRUISE, KERAS = ROOT / "examples/cruise", ROOT / "examples/keras"
BOX = [[-1, 1], [-1, 1]]
EXACT = "exact-integer-sums"


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    onnx.save(float_model(mlp), folder / "float.onnx")
    onnx.save(quantised(float_model(mlp)), folder / "int8.onnx")
    return folder / "float.onnx", folder / "int8.onnx"


@pytest.fixture(scope="module")
def classifier():
    return quantised(float_model(lambda g: dense(g, g.Relu(dense(g, g.x, 16, 8)), 8, 3), 3, 16))


def test_the_stored_certificate_states_what_its_model_may_need(cli):
    files = [SAMPLES / name for name in ("int8.onnx", "int8.toml", "int8.cert")]
    for options in [], ["--reference"]:
        assert cli("check", *files, *options).status == 0  # its region rules saturation out
    certificate = load_certificate(files[2])
    assert certificate.assumptions == {"exact integer sums"}
    assert cli("verify", *files[:2], "--json").json["assumptions"] == []
    silent = dataclasses.replace(certificate, assumptions=frozenset())
    assert "integer kernels" in netproof.check(*files[:2], silent).reason
    real = cli("verify", *files[:2], "--arithmetic", "real", "--json").json
    assert (real["assumptions"], real["notes"]) == ([], [])


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("shortcut", "b3cc78416b04f2fa94618ec4813d732b707890ae3351accc07aa953b52559ea2"),
        ("pools", "169bbeeee5799a0769e6e24e7c5ee5e16bfac8b158857edf212eaec75e76513e"),
    ],
)
def test_the_readings_that_certificates_name_stay(name, digest):
    assert netproof.load(SAMPLES / f"{name}.onnx").digest == digest


def test_the_documented_script_gives_a_model_that_is_proved(tmp_path):
    page = (ROOT / "docs/int8.md").read_text("utf-8")
    [script] = re.findall(r"```python\n(import numpy.*?)```", page, re.DOTALL)
    shutil.copy(CRUISE / "cruise.onnx", tmp_path)
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
    assert netproof.verify(tmp_path / "int8.onnx", CRUISE / "cruise.toml")


def test_the_gap_to_the_float_model(pair):
    points = every_code(BOX, [0.004, 0.004])
    first, second = (run_reference(netproof.load(path).network, points)[:, 0] for path in pair)
    gap = float(np.abs(first - second).max())
    for share, expected in (0.9, "violated"), (1.15, "holds"):
        region = {"bounds": BOX, "conditions": [f"abs(y0' - y0) <= {gap * share:.6f}"]}
        claim = {"other": str(pair[1]), "region": [region]}
        assert netproof.verify(pair[0], claim, arithmetic="real", timeout=60).verdict == expected
    region["conditions"] = [f"abs(y0' - y0) <= {gap * 2:.6f}"]
    assert netproof.verify(pair[0], claim, timeout=60, assume=EXACT)


def test_two_runs_of_one_model(pair):
    def claim(limit):
        conditions = [f"abs(y0' - y0) <= {limit}"]
        return {"region": [{"bounds": BOX, "change": {"x0": [0, 0.001]}, "conditions": conditions}]}

    assert netproof.verify(pair[1], claim(0.001), timeout=60).verdict == "violated"  # at a jump
    assert netproof.verify(pair[1], claim(0.25), timeout=60, assume=EXACT)


@pytest.mark.parametrize(("limit", "expected"), [(0.03, "holds"), (0.0005, "violated")])
def test_a_closed_loop_settles_to_within_its_steps(limit, expected):
    def brake(g):
        return g.Gemm(g.Relu(g.Gemm(g.x, np.float32([[1, -1]]))), np.float32([[-0.5], [0.5]]))

    region = {"bounds": {"p": [-1, 1]}, "steps": 12, "finally": [f"abs(p) <= {limit}"]}
    claim = {"loop": {"state": ["p"], "next": ["p + y0"]}, "region": [region]}
    model = quantised(float_model(brake, inputs=1))
    assert netproof.verify(model, claim, timeout=60).verdict == expected


def test_certify_agrees_with_onnxruntime(classifier, cli, tmp_path):
    random = np.random.default_rng(0)
    rows = random.uniform(-0.9, 0.9, (30, 16)).astype(np.float32)
    labels = run(classifier, rows, True).argmax(axis=1)
    data, model = tmp_path / "rows.csv", tmp_path / "int8.onnx"
    header = ",".join([*(f"c{n}" for n in range(16)), "kind"])
    np.savetxt(data, np.column_stack([rows, labels]), "%.9g", ",", header=header, comments="")
    onnx.save(classifier, model)
    options = "--label", "kind", "--radius", 0.03, "--timeout", 1, "--out", tmp_path / "out.csv"
    counts = cli("certify", model, data, *options, "--assume", EXACT, "--json").json
    assert counts["holds"] >= 15
    assert counts["violated"] >= 1
    proved = [
        ",holds,holds,holds," in row for row in (tmp_path / "out.csv").read_text().splitlines()
    ]
    for row, label in zip(rows[proved[1:]], labels[proved[1:]], strict=True):
        corners = row + 0.0299 * random.choice([-1, 1], (300, 16))
        assert (run(classifier, corners, True).argmax(axis=1) == label).all()


def test_the_batched_search_splits_at_ties(monkeypatch):
    """The sums differ by a quarter of a step, so their codes are in order. With half a step of
    noise in each, they might not be."""
    monkeypatch.setattr(portfolio, "suits_cellwise", lambda *_: False)
    layer = Layer(
        (0,), Dense(np.ones((2, 40))), np.array([0, 0.0625]), "quantise", [0.25, -99, 99, 0, 0]
    )
    network = Network(40, (layer,))
    claim = {"region": [{"bounds": [0, 0.05], "conditions": ["y0 - y1 <= 0.1"]}]}
    verified = netproof.verify(as_model(network), claim, timeout=60)
    assert verified
    proof = verified.certificate.parts[0].proofs[0].whole()
    assert (proof.steps[:, 0] == c.SPLIT_BELOW_FIRST).sum() >= 8


def test_compare_infer_and_report(pair, cli, tmp_path):
    claim = tmp_path / "claim.toml"
    claim.write_text(f'version = 2\n[[region]]\nbounds = {BOX}\nconditions = ["y0 <= 9"]\n')
    compared = cli("compare", pair[1], claim, "--points", 400, "--assume", EXACT, "--json")
    assert compared.status == 0, compared.err
    compared = compared.json
    assert compared["within_budget"]
    assert compared["by_default"]["outputs"] == compared["results"]["native"]["outputs"]
    expected = run(onnx.load(pair[1]), [[0.3, -0.2]], True)[0]
    for arithmetic in "real", "ieee", "native":
        outputs = netproof.infer(
            pair[1], ["0.3", "-0.2"], arithmetic=arithmetic, assume=EXACT
        ).output
        assert np.array_equal(np.float32(list(map(float, outputs))), expected)
    assert (
        cli("report", pair[1], claim, "--out", tmp_path / "page.html", "--assume", EXACT).status
        == 0
    )
    assert "x64quantprecision" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.skipif(shutil.which("arm-none-eabi-gcc") is None, reason="there is no Arm compiler")
@pytest.mark.parametrize(
    ("model", "claim"),
    [
        (SAMPLES / "int8.onnx", SAMPLES / "int8.toml"),
        (KERAS / "int8.tflite", KERAS / "gentler.toml"),
    ],
    ids=["onnx", "tflite"],
)
def test_a_small_model_fits_a_cortex_m4(model, claim, tmp_path):
    def tool(name, *arguments):
        command = [f"arm-none-eabi-{name}", *arguments]
        return subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, check=True
        ).stdout

    assert netproof.export(model, tmp_path / "cruise.c", claim)
    build = (
        "gcc",
        "-mcpu=cortex-m4",
        "-mthumb",
        "-Os",
        "-ffreestanding",
        "-Werror",
        "-c",
        "cruise.c",
    )
    tool(*build)
    text, data, zeroed = map(int, tool("size", "cruise.o").split()[6:9])
    assert (text < 8192, data, zeroed) == (True, 0, 0)
    tool(*build, "-DCRUISE_NO_FLOAT")
    assert tool("nm", "--undefined-only", "cruise.o") == ""  # no float routine, and no allocation


def test_infer_and_compare_run_a_default_session_unless_told_otherwise(cli, tmp_path):
    g = Graph([1, 2], opset=21)
    weights = g.DequantizeLinear(np.int8([[0], [1]]), np.float32(1), np.int8(0))
    onnx.save(model := g.model(g.MatMul(g.x, weights)), path := tmp_path / "weights.onnx")
    assert run(model, [[400, 1]], True, settings=()) == 0
    for options, expected in ([], "0"), (["--assume=float-activations"], "1"):
        ran = cli("infer", path, 400, 1, "--arithmetic=native", "--json", *options)
        assert ran.json["output"] == [expected]
    claim = tmp_path / "claim.toml"
    claim.write_text('version = 2\n[[region]]\npoint = [400, 1]\nconditions = ["y0 <= 9"]\n')
    assert cli("compare", path, claim).status == 1
    assert cli("compare", path, claim, "--assume=float-activations").status == 0
