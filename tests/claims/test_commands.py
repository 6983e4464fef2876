"""Every command on claims with names, a loop or two runs."""

import shutil
import subprocess
from fractions import Fraction
from pathlib import Path

import numpy as np
import onnx
import pytest
from claims.plants import CONTROLLER, cart, states
from cli.cases import read_results
from models.graphs import Graph

import netproof

SAMPLES = Path(__file__).parent / "samples"
MODEL = "controller.onnx"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLES, tmp_path / "samples"))
    for name, old, new in (
        ("named", "-0.4", "-0.6"),
        ("pair", "0.31", "0.1"),
        ("loop", "<= 0.25", "<= 0.205"),
    ):
        Path(f"false-{name}.toml").write_text(Path(f"{name}.toml").read_text().replace(old, new))


@pytest.mark.parametrize("name", ["loop", "pair", "named"])
@pytest.mark.parametrize("options", [[], ["--reference"]])
def test_stored_claims_and_certificates_still_pass(cli, name, options):
    ran = cli("check", MODEL, f"{name}.toml", f"{name}.cert", "--json", *options)
    assert ran.json["arithmetics"] == ["real", "float32"]


def test_show_says_each_claim_in_words(cli):
    words = " ".join(cli("show", "loop.toml", "pair.toml", "named.toml").out.split())
    for part in (
        "a closed loop with 2 state variables, on 2 regions",
        "for any -0.02 <= w <= 0.02 next p' = p + 0.1*v",
        "and energy >= 0.01 at steps 0 to 5 abs(p) <= 0.25",
        "at step 5 energy <= 0.05",
        "forever abs(p) <= 0.2",
        "changed by 0 to 0.1 in speed always abs(push' - push) <= 0.31",
        "which uses controller.onnx",
        "wherever 0.25 <= position <= 1",
    ):
        assert part in words


def test_counterexamples_are_tables_with_names(cli):
    named, pair, loop = (cli("verify", MODEL, f"false-{n}.toml") for n in ("named", "pair", "loop"))
    assert (named.status, pair.status, loop.status) == (1, 1, 1)
    assert "push <= -0.6 is false" in named.out and "\nposition " in named.out
    command = next(line for line in named.out.splitlines() if line.startswith("Replay")).split()
    assert Fraction(cli("infer", MODEL, *command[4:], "--json").json["output"][0]) > Fraction(-3, 5)
    assert "first run" in pair.out and "second run" in pair.out
    assert "abs(p) <= 0.205 is false at step" in loop.out and "\nstep " in loop.out


def test_json_has_the_run_by_name(cli):
    found = cli("verify", MODEL, "false-pair.toml", "--json").json["results"]["real"]
    first, second = ({k: Fraction(v) for k, v in r.items()} for r in found["counterexample"]["run"])
    assert first["position"] == second["position"] and first["push"] - second["push"] > Fraction(
        1, 10
    )
    named = cli("verify", MODEL, "false-named.toml", "--json").json["results"]["real"]
    assert list(named["counterexample"]["run"][0]) == ["position", "speed", "push"]


def test_margin_takes_a_pair(cli):
    found = cli("margin", MODEL, "pair.toml", "--timeout", 3, "--json").json
    assert 0 < Fraction(found["lower"]) <= Fraction(16, 100) <= Fraction(found["upper"]) < 0.17
    assert "the change of speed = 0.1" in cli("margin", MODEL, "pair.toml", "--timeout", 1).out


def test_batch_takes_them_all_and_resumes(cli):
    names = [
        f"{start}{name}.toml" for name in ("named", "pair", "loop") for start in ("", "false-")
    ]
    Path("all.csv").write_text("".join(f"{MODEL},{name},60\n" for name in names))
    assert cli("batch", "all.csv", "--out", "out.csv", "--jobs", 2).status == 0
    rows = read_results(Path("out.csv"))
    assert [row.verdict for row in rows] == ["holds", "violated"] * 3
    assert len(rows[3].counterexample.split()) == 4
    cli("batch", "all.csv", "--out", "out.csv")
    assert read_results(Path("out.csv")) == rows


def test_range_needs_no_conditions_and_is_exact_on_a_small_network(cli):
    Path("box.toml").write_text("version = 2\n[[region]]\nbounds = [[0, 0.25], [-0.1, 0]]\n")
    found = cli("range", MODEL, "box.toml", "--arithmetic", "real", "--json").json
    assert (found["lower"], found["upper"]) == (["-1/2"], ["3/20"])
    both = cli("range", MODEL, "named.toml", "--timeout", 5, "--json").json
    assert both["names"] == ["push"] and -0.5 <= Fraction(both["upper"][0]) < -0.499
    assert "number of steps" in cli("range", MODEL, "loop.toml").err


@pytest.mark.skipif(shutil.which("cc") is None, reason="there is no C compiler")
def test_the_header_has_the_names_and_the_claim(cli):
    assert cli("export", MODEL, "--spec", "named.toml", "--out", "net.c").status == 0
    header = Path("net.h").read_text()
    assert "#define NET_INPUT_speed 1" in header and "push <= -0.4" in header
    Path("odd.toml").write_text(
        Path("loop.toml").read_text().replace('"u"', '"ü"').replace("(u", "(ü")
    )
    ran = cli("export", MODEL, "--spec", "odd.toml", "--out", "net.c")
    assert "forever" in Path("net.h").read_text() and "in_proved_region" not in ran.out
    subprocess.run(["cc", "-std=c99", "-pedantic", "-Werror", "-c", "net.c"], check=True)


@pytest.mark.parametrize("command", ["radius", "compare"])
def test_other_commands_refuse_this_loop_by_name(cli, command):
    ran = cli(command, MODEL, "loop.toml")
    assert ran.status == 2 and "closed loop" in ran.err


def test_a_model_may_be_bytes_or_a_proto_and_a_claim_a_dictionary():
    claim = {"region": [{"bounds": np.array([[0.25, 1], [0, 1]]), "conditions": ["y0 < 0"]}]}
    for model in Path(MODEL).read_bytes(), onnx.load(MODEL):
        assert netproof.assert_holds(model, claim).certificate


def test_assert_holds_names_the_counterexample_or_the_reason():
    with pytest.raises(AssertionError, match=r"push <= -0.6 is false(.|\n)*position +0\.2"):
        netproof.assert_holds(MODEL, "false-named.toml")
    with pytest.raises(AssertionError, match=r"false at step 20(.|\n)*\n +20 "):
        netproof.assert_holds(CONTROLLER, cart(**{"finally": "p <= 0"}))
    with pytest.raises(AssertionError, match="unknown: time ran out"):
        netproof.assert_holds(MODEL, "pair.toml", timeout=0)


def test_a_notebook_shows_the_run():
    verified = netproof.verify(CONTROLLER, cart(conditions="p <= 0.51"))
    last = states(*verified.counterexample.input, len(verified.counterexample.run) - 1)[-1]
    assert f"<td>{float(last[0]):.9g}</td>" in verified._repr_html_()


def test_one_of_several_outputs_is_chosen_and_the_rest_is_not_read(cli):
    g = Graph([1, 2])
    Path("two.onnx").write_bytes(g.model(g.Hardmax(g.x), g.Tanh(g.x)).SerializeToString())
    text = '[[region]]\nbounds = [-1, 1]\nconditions = ["abs(y1) <= 0.77"]\n'
    Path("any.toml").write_text(f"version = 2\n{text}")
    Path("second.toml").write_text(f"version = 2\ntensor = 1\n{text}")
    refused = cli("verify", "two.onnx", "any.toml")
    assert refused.status == 2 and "Hardmax" in refused.err and "--tensor" in refused.err
    assert cli("verify", "two.onnx", "second.toml").status == 0
    assert cli("verify", "two.onnx", "any.toml", "--tensor", g.nodes[1].output[0]).status == 0
    assert cli("verify", "two.onnx", "second.toml", "--tensor", 0).status == 2


@pytest.mark.parametrize(("share", "status"), [("0.73", 0), ("0.74", 1)])
def test_vnnlib_may_bound_a_probability(cli, share, status):
    g = Graph([1, 2])
    Path("soft.onnx").write_bytes(g.model(g.Softmax(g.x)).SerializeToString())
    lines = [f"(declare-const {name} Real)" for name in ("X_0", "X_1", "Y_0", "Y_1")]
    bounds = ">= X_0 1", "<= X_0 2", ">= X_1 -1", "<= X_1 0", f"<= Y_0 {share}"
    Path("p.vnnlib").write_text("\n".join([*lines, *(f"(assert ({b}))" for b in bounds)]))
    assert cli("verify", "soft.onnx", "p.vnnlib").status == status
