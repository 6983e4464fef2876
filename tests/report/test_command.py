"""netproof report, and the parts of its page that need no browser."""

import hashlib
import re
import shlex
from fractions import Fraction

import numpy as np
import onnx
import pytest
from report.networks import claim, dense, linear
from report.texts import commands_on, words

import netproof
from netproof.analyses.margin import Margin
from netproof.model.maps import Dense
from netproof.model.network import Activation, Layer, Network
from netproof.report.claim import claim_sentence
from netproof.report.margins import bounds_text
from netproof.training.xor import reference_network, xor_specification


@pytest.mark.parametrize(
    ("margin", "status", "headline"),
    [("1/4", 0, "The claim holds"), ("3/4", 1, "The claim is violated")],
)
def test_the_status_and_the_page_give_the_verdict(cli, saved, page, margin, status, headline):
    files = saved(reference_network(), xor_specification(Fraction(margin)))
    ran = cli("report", *files, "--out", page)
    assert (ran.status, str(page) in ran.out) == (status, True)
    assert headline in words(page)
    assert ("Accepted the certificate" in words(page)) == (status == 0)


def test_an_undecided_claim_gets_a_page_that_claims_no_proof(cli, saved, page):
    network = dense(30, 40, 40, 1)
    files = saved(network, claim(network, ("all", [[-1, 1]] * 30, ["y0 <= 6"])))
    assert cli("report", *files, "--out", page, "--timeout", 0).status == 3
    assert "The claim is undecided" in words(page) and "no proof to check" in words(page)


def test_the_hashes_are_the_files_and_the_commands_repeat_it(cli, saved, page, monkeypatch):
    files = saved(reference_network(), xor_specification(), name="-my xor")
    cli("report", *files, "--out", page)
    for title, path in zip(("Model file", "Claim file"), files, strict=True):
        assert f"{title} {hashlib.sha256(path.read_bytes()).hexdigest()}" in words(page)
    assert str(page.parent) not in page.read_text("utf-8")
    monkeypatch.chdir(page.parent)
    assert [cli(*shlex.split(line)[1:]).status for line in commands_on(page)] == [0, 0, 0]


def test_a_class_is_recognised_in_vnnlib(saved, page, tmp_path):
    model, _ = saved(reference_network(), "")
    names = "".join(f"(declare-const {name} Real)" for name in ("X_0", "X_1", "Y_0", "Y_1"))
    box = "(>= X_0 0) (<= X_0 0.2) (>= X_1 0.8) (<= X_1 1)"
    (tmp_path / "q.vnnlib").write_text(f"{names} (assert (and {box} (<= (- Y_1 Y_0) 0.5)))")
    netproof.write_report(model, tmp_path / "q.vnnlib", page)
    assert "the score of class 1 leads every other by more than 0.5" in words(page)


@pytest.mark.parametrize(
    ("conditions", "meaning"),
    [
        (["y1 < y0", "y1 < y2"], "y1 is the smallest score"),
        (["y1 > y0 or y1 > y2"], "y1 is not the smallest score"),
        (["y1 < y0 or y1 < y2"], "y1 is not the largest score"),
        (["y1 >= y0", "y1 >= y2"], "the score of class 1 is at least as high as every other"),
        (["y1 > y0"], "the outputs meet the region's conditions"),
        (["y1 > y0", "y1 < y2"], "the outputs meet the region's conditions"),
        (["y1 > y0", "y1 >= y0"], "the outputs meet the region's conditions"),
        (["y1 > y0 + 1", "y1 > y2"], "the outputs meet the region's conditions"),
    ],
)
def test_plain_words_say_no_more_than_the_conditions(saved, conditions, meaning):
    network = dense(1, 3)
    _, path = saved(network, claim(network, ("r", [[0, 1]], conditions)))
    assert claim_sentence(netproof.load_specification(path)).endswith(f"below, {meaning}.")


def test_bounds_are_rounded_outward(saved, page):
    network = linear(1)
    netproof.write_report(*saved(network, claim(network, ("r", [[0, 0]], ["y0 <= 2/3"]))), page)
    assert "Least margin: 0.666666" in words(page) and "Margin to spare ≥ 0.666" in words(page)


def test_the_cost_of_rounding_covers_a_real_rounding_error(saved, page):
    network, point = linear(1, 1), [1, 2**-24]
    region = ("r", [[x, x] for x in point], ["1000*y0 <= 2000"])
    netproof.write_report(*saved(network, claim(network, region)), page)
    cost = re.search(r"at any point ≤ (\S+)", words(page))[1].replace("−", "-")
    assert 1000 * 2**-24 <= float(cost) <= 10_000 * 2**-24


@pytest.mark.parametrize("which", [0, 1])
def test_the_page_never_replaces_an_input(cli, saved, which):
    files = saved(reference_network(), xor_specification())
    before = files[which].read_bytes()
    ran = cli("report", *files, "--out", files[which])
    assert (ran.status, files[which].read_bytes()) == (2, before)
    assert files[which].name in ran.err


def test_lean_s_theorems_are_listed(lake, cli, saved, page, tmp_path):
    files = saved(reference_network(), xor_specification())
    assert cli("report", *files, "--out", page, "--lean", tmp_path / "proof").status == 0
    assert "Its kernel accepted" in words(page) and "propext" in words(page)


def test_the_page_says_when_lean_s_compiler_is_trusted(lake, cli, saved, page, tmp_path):
    files = saved(reference_network(), xor_specification())
    assert cli("report", *files, "--out", page, "--lean", tmp_path / "p", "--compiled").status == 0
    assert "trusts Lean's compiler" in words(page) and "Its kernel accepted" not in words(page)


def test_without_lean_the_page_says_that_it_checked_nothing(cli, saved, page, monkeypatch):
    monkeypatch.delenv("NETPROOF_LAKE", raising=False)
    monkeypatch.setenv("PATH", "")
    files = saved(reference_network(), xor_specification())
    ran = cli("report", *files, "--out", page, "--lean", page.parent / "proof")
    assert "Lean checked nothing" in ran.out
    assert "Checked nothing" in words(page) and "What Lean checked" not in words(page)


def test_a_network_that_lean_refuses_still_gets_its_page(cli, saved, page):
    hidden = Layer((0,), Dense([[1.0]] * 200), [0.0] * 200, "sin")
    network = Network(1, (hidden, Layer((1,), Dense([[1.0] * 200]), [0.0])))
    files = saved(network, claim(network, ("all", [[0, 0.01]], ["y0 <= 1000"])))
    cli("report", *files, "--out", page, "--lean", page.parent / "proof")
    assert re.search("Checked nothing.*too big", words(page))
    assert "--function-error" in words(page)


@pytest.mark.parametrize(
    ("condition", "sentence"),
    [
        ("y0 - y1 >= 1.000000002", "1, where at least 1.000000002 was needed"),
        ("y0 - y1 > 1", "1, where more than 1 was needed"),
        ("y0 - y1 >= 0.5", "1, where at least 0.5 is needed"),
        ("y0 >= 1.5", "−0.5, where at least 0 was needed"),
    ],
)
def test_the_least_margin_stands_beside_the_needed_one(saved, page, condition, sentence):
    network = Network(1, (Layer((0,), Dense([[1.0], [0.0]]), np.zeros(2)),))
    netproof.write_report(*saved(network, claim(network, ("r", [[1, 2]], [condition]))), page)
    assert f"Least margin: {sentence}" in words(page).replace(" ,", ",")


@pytest.mark.parametrize(("seconds", "least", "most"), [(0, 1e-3, 1e-2), (60, 0, 1e-4)])
def test_a_margin_is_narrowed_past_a_hundredth_only_while_that_is_quick(
    saved, page, monkeypatch, seconds, least, most
):
    monkeypatch.setattr("netproof.analyses.margin._EAGER_SECONDS", seconds)
    curve = Layer((0,), Dense([[1.0]]), np.zeros(1), Activation.TANH)
    network = Network(1, (curve, Layer((1,), Dense([[1.0]]), np.zeros(1))))
    files = saved(network, claim(network, ("r", [[1, 2]], ["y0 >= 0"])))
    netproof.write_report(*files, page, arithmetic="real")
    lower, upper = map(float, re.search(r"margin: ([\d.]+) to ([\d.]+)", words(page)).groups())
    assert lower <= np.tanh(1) <= upper and least < 1 - lower / upper <= most


def test_a_margin_that_suffices_is_not_rounded_below_the_needed_one():
    slack = Margin(Fraction(1, 10**9), Fraction(1, 10**9), (), 0)
    assert bounds_text(slack, Fraction("0.5019421")) == "0.501942101"


def test_the_commands_keep_the_settings(cli, saved, page):
    files = saved(reference_network(), xor_specification())
    cli("report", *files, "--out", page, "--timeout", 12.5, "--jobs", 2)
    for command in ("verify", "report"):
        assert f"netproof {command} net.onnx net.toml --timeout 12.5 --jobs 2" in words(page)


@pytest.fixture
def with_side_file(saved):
    model, specification = saved(reference_network(), xor_specification())
    onnx.save(
        onnx.load(model), model, save_as_external_data=True, location="w.bin", size_threshold=0
    )
    return model, specification, model.with_name("w.bin")


def test_external_weights_are_listed_and_hashed(cli, with_side_file, page):
    *files, weights = with_side_file
    cli("report", *files, "--out", page)
    assert "net.onnx , w.bin and net.toml" in words(page)
    assert f"w.bin {hashlib.sha256(weights.read_bytes()).hexdigest()}" in words(page)
    assert str(page.parent) not in page.read_text("utf-8")


def test_the_page_never_replaces_external_weights(cli, with_side_file):
    *files, weights = with_side_file
    before = weights.read_bytes()
    assert (cli("report", *files, "--out", weights).status, weights.read_bytes()) == (2, before)


def test_the_assumed_error_is_beside_the_verdict_that_rests_on_it(saved, page):
    network = Network(1, (Layer((0,), Dense([[1.0]]), np.zeros(1), Activation.SIGMOID),))
    files = saved(network, claim(network, ("r", [[0, 1]], ["y0 <= 0.9"])))
    netproof.write_report(*files, page, function_error="1/4096")
    real, single = re.search("Over the reals(.*)In binary32(.*)What checked", words(page)).groups()
    assert "1/4096" in single and "assumes" not in real


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["absent", "no program", "other version", "fails", "a file"])
def test_no_failure_of_lean_names_a_folder(cli, saved, tmp_path, monkeypatch, page, fault):
    private = tmp_path / "my secret"
    private.mkdir()
    scripts = {"other version": "echo 'Lean version 1'", "fails": 'echo "error in $PWD"; exit 1'}
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("NETPROOF_LAKE", "" if fault == "absent" else str(private / "lake"))
    if fault in scripts:
        (private / "lake").write_text(f"#!/bin/sh\n{scripts[fault]}\n")
        (private / "lake").chmod(0o755)
    if fault == "a file":
        (private / "proof").touch()
    files = saved(reference_network(), xor_specification())
    ran = cli("report", *files, "--out", page, "--lean", private / "proof")
    assert "secret" in ran.out and "Checked nothing" in words(page)
    assert "secret" not in page.read_text("utf-8") and tmp_path.name not in words(page)
