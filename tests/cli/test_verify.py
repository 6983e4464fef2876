import signal
from dataclasses import replace
from fractions import Fraction

import pytest
from cli.cases import endless, one_unit, query
from problems import as_model

import netproof
from netproof.analyses.caveats import caveats
from netproof.claims.problem import Problem
from netproof.lowering.ending import Ending
from netproof.model.network import Activation
from netproof.training.xor import reference_network, xor_specification

LEAST_MARGIN = Fraction(1412841698534653, 2814749767106560)  # published with the checkpoint


def test_holds_in_both_arithmetics_by_default(cli, xor):
    ran = cli("verify", "xor.onnx", "holds.vnnlib", "--json")
    assert (ran.status, ran.json["verdict"]) == (0, "holds")
    assert ran.json["results"] == {"real": {"verdict": "holds"}, "float32": {"verdict": "holds"}}


@pytest.mark.parametrize("arithmetic", ["real", "float32"])
def test_a_counterexample_is_exact_and_breaks_the_claim(cli, xor, arithmetic):
    ran = cli("verify", "xor.onnx", "violated.vnnlib", "--arithmetic", arithmetic, "--json")
    assert (ran.status, list(ran.json["results"])) == (1, [arithmetic])
    example = ran.json["results"][arithmetic]["counterexample"]
    (x0, x1), (y0, y1) = (map(Fraction, example[key]) for key in ("input", "output"))
    assert 0 <= x0 <= Fraction(1, 5) and Fraction(4, 5) <= x1 <= 1
    assert y1 - y0 < Fraction(3, 5)


def test_the_text_starts_with_the_verdict_and_shows_the_point(cli, xor):
    out = cli("verify", "xor.onnx", "violated.vnnlib").out
    assert out.splitlines()[0] == "violated"
    assert "Counterexample (real" in out


def test_a_saved_certificate_proves_its_own_claim_only(cli, xor):
    cli("verify", "xor.onnx", "holds.vnnlib", "--arithmetic=real", "--certificate=proof")
    accepted = cli("check", "xor.onnx", "holds.vnnlib", "proof")
    assert accepted.status == 0
    assert "real" in accepted.out and "float32" not in accepted.out
    assert cli("check", "xor.onnx", "holds.vnnlib", "proof", "--arithmetic=both").status == 1
    rejected = cli("check", "xor.onnx", "violated.vnnlib", "proof", "--json")
    assert (rejected.status, rejected.json["accepted"]) == (1, False)
    assert "another specification" in rejected.json["reason"]


def test_no_certificate_is_written_without_a_proof(cli, xor):
    ran = cli("verify", "xor.onnx", "violated.vnnlib", "--certificate", "proof")
    assert "proof was not written" in ran.err
    assert not (xor / "proof").exists()


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["verify", "missing.onnx", "holds.vnnlib"], "missing.onnx"),
        (["verify", "cut.onnx", "holds.vnnlib"], "cut.onnx"),
        (["verify", "unit.onnx", "holds.vnnlib"], "holds.vnnlib"),
        (["verify", "xor.onnx"], "MODEL SPEC"),
        (["verify", "xor.onnx", "holds.vnnlib", "--certificate", "xor.onnx"], "xor.onnx"),
        (["verify", "xor.onnx", "holds.vnnlib", "--function-error", "small"], "function error"),
        (["check", "xor.onnx", "holds.vnnlib", "cut.onnx"], "cut.onnx"),
        (["margin", "xor.onnx", "missing.toml"], "missing.toml"),
    ],
)
def test_bad_input_gives_one_message(cli, xor, arguments, named):
    (xor / "cut.onnx").write_bytes((xor / "xor.onnx").read_bytes()[:100])
    one_unit(xor, "unit")
    ran = cli(*arguments)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert named in ran.err


def test_a_timeout_is_unknown(cli, tmp_path):
    ran = cli("verify", *endless(tmp_path), "--timeout", "0.2", "--json")
    result = ran.json["results"]["real"]
    assert (ran.status, result["verdict"]) == (3, "unknown")
    assert "time" in result["reason"]
    assert 0 <= result["proved_share"] < 1


def test_ctrl_c_tells_the_share_proved(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("netproof.cli.progress._SECONDS_BETWEEN_LOG_LINES", 0)
    monkeypatch.setattr("netproof.cli.progress.warn", lambda _: signal.raise_signal(signal.SIGINT))
    ran = cli("verify", *endless(tmp_path), "--timeout", "60")
    assert ran.status == 3
    assert "interrupted" in ran.out and "% of the regions proved" in ran.out


def test_the_assumed_function_error_is_used_and_printed(cli, xor):
    model = one_unit(xor, "sigmoid", activation=Activation.SIGMOID)
    (xor / "q.vnnlib").write_text(query([("0", "1")], 1, "(>= Y_0 0.75)"))  # sigmoid(1) = 0.731
    ran = cli("verify", model, "q.vnnlib", "--function-error=0.001", "--certificate=proof")
    assert ran.status == 0
    assert "at most 1/1000" in ran.out
    assert "at most 1/1000" in cli("check", model, "q.vnnlib", "proof").out
    assert "Note" not in cli("verify", model, "q.vnnlib", "--arithmetic=real").out
    loose = cli("verify", model, "q.vnnlib", "--function-error=0.1", "--timeout=1", "--json").json
    assert (loose["results"]["float32"]["verdict"], loose["function_error"]) == ("unknown", "1/10")


def test_heads_float64_and_the_readers_notes_are_told():
    model = replace(
        netproof.load(as_model(reference_network())), head="Softmax", ending=Ending("Softmax")
    )
    model = replace(model, float32_refusal="it is float64")
    claim = replace(xor_specification(), notes=("One disjunct is empty.",), scores=True)
    problem = Problem.of(model, claim)
    empty, head, float64 = caveats(problem, list(netproof.Arithmetic), Fraction(0))
    assert empty == "One disjunct is empty."
    assert "before the model's final Softmax" in head
    assert "it is float64" in float64


def test_a_disjunct_that_no_point_meets_is_told(cli, xor):
    unsafe = "(or (< Y_1 Y_0) (and (>= X_0 X_1) (> Y_1 Y_0)))"
    (xor / "q.vnnlib").write_text(query([("0", "0.2"), ("0.8", "1")], 2, unsafe))
    ran = cli("verify", "xor.onnx", "q.vnnlib", "--json")
    assert (ran.status, len(ran.json["notes"])) == (0, 1)
    assert "isjunct" in ran.json["notes"][0]


def test_the_real_margin_is_exact(cli, xor):
    found = cli("margin", "xor.onnx", "holds.vnnlib", "--json").json
    assert Fraction(found["lower"]) == Fraction(found["upper"]) == LEAST_MARGIN - Fraction(1, 2)
    assert found["point"] == ["1/5", "4/5"]
    assert f"exactly {found['lower']}" in cli("margin", "xor.onnx", "holds.vnnlib").out


def test_the_float32_margin_comes_with_rounding_errors(cli, xor):
    found = cli("margin", "xor.onnx", "holds.vnnlib", "--arithmetic=float32", "--json").json
    assert Fraction("0.0019") <= Fraction(found["lower"]) <= Fraction(found["upper"])
    assert [0 < Fraction(error) < 1e-5 for error in found["rounding_errors"]] == [True, True]


def test_the_api_takes_paths_and_objects(xor):
    network = netproof.load("xor.onnx")
    verified = netproof.verify(network, "holds.vnnlib")
    assert verified.verdict == "holds"
    checked = netproof.check(xor / "xor.onnx", verified.specification, verified.certificate)
    assert checked.arithmetics == ("real", "float32")
    assert not netproof.check(network, "violated.vnnlib", verified.certificate)
    assert netproof.margin(network, xor_specification()).lower == LEAST_MARGIN - Fraction(1, 4)
    with pytest.raises(netproof.InputError, match="real, float32 or both"):
        netproof.verify(network, "holds.vnnlib", arithmetic="float16")
    with pytest.raises(netproof.InputError, match="sizes"):
        netproof.verify(one_unit(xor, "unit"), xor_specification())


def test_a_result_is_true_only_if_the_claim_is_proved(xor):
    for claim, holds in ("holds.vnnlib", True), ("violated.vnnlib", False):
        verified = netproof.verify("xor.onnx", claim)
        results = [verified, *verified.results.values(), netproof.margin("xor.onnx", claim)]
        results.append(netproof.radius("xor.onnx", claim, precision="0.1"))
        results.append(netproof.export("xor.onnx", "net.c", claim))
        assert list(map(bool, results)) == [holds] * 6
    assert not netproof.verify(*endless(xor), timeout=0)
    assert netproof.train(steps=1) and not netproof.train(steps=1, until_proved=True, attempts=1)


@pytest.mark.parametrize(("unsafe", "holds"), [("(> Y_0 1)", True), ("(>= Y_0 1)", False)])
def test_a_margin_of_nothing_is_true_if_that_is_enough(xor, unsafe, holds):
    (xor / "q.vnnlib").write_text(query([(0, 1)], 1, unsafe))
    slack = netproof.margin(one_unit(xor, "unit"), "q.vnnlib")
    assert (slack.lower, bool(slack)) == (0, holds)


def test_a_float64_model_holds_only_if_the_reals_alone_are_asked_for(cli, xor):
    files = one_unit(xor, "doubles", weight=0.1), "q.vnnlib"
    (xor / "q.vnnlib").write_text(query([(0, 1)], 1, "(>= Y_0 1)"))
    ran = cli("verify", *files, "--json")
    assert (ran.status, ran.json["results"]["real"]["verdict"]) == (3, "holds")
    assert "float64" in ran.json["notes"][0]
    assert cli("verify", *files, "--arithmetic=real").status == 0


def test_a_condition_on_the_unrounded_input_is_told(xor):
    (xor / "q.vnnlib").write_text(query([(0.1, 0.1)], 1, "(> Y_0 X_0)"))
    files = one_unit(xor, "same"), "q.vnnlib"
    verified = netproof.verify(*files)
    assert verified.verdict == "violated" and "unrounded input" in verified.notes[0]
    assert not netproof.verify(*files, arithmetic="real").notes
