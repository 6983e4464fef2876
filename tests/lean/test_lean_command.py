"""What users see of `netproof lean`, with and without Lean."""

import re
from fractions import Fraction

import numpy as np
import pytest
from lean.examples import claim, region, row
from problems import as_model

from netproof.api.check import write_lean_proof
from netproof.api.verify import verify
from netproof.exporting.lean.outcome import LeanProof
from netproof.exporting.lean.project import library_sources
from netproof.formats.models import save_network
from netproof.model.certificate import REFUTE_BY_RANGE, Certificate, Part, one_step
from netproof.model.errors import InputError
from netproof.model.maps import Dense
from netproof.model.network import Activation, Layer, Network
from netproof.model.specification import Region, Row, Specification
from netproof.model.verdict import Arithmetic
from netproof.training.xor import reference_network, xor_specification

CLAIM = """version = 1
inputs = 2
outputs = 2
[[region]]
bounds = [[0, 0.2], [0.8, 1]]
class = 1
margin = {margin}
"""


@pytest.fixture
def run(cli, tmp_path):
    def run_lean(*options, margin=0.5019, network=None, command="lean"):
        save_network(network or reference_network(), tmp_path / "xor.onnx")
        (tmp_path / "xor.toml").write_text(CLAIM.format(margin=margin))
        out = ("--out", tmp_path / "proof") if command == "lean" else ()
        return cli(command, tmp_path / "xor.onnx", tmp_path / "xor.toml", *out, *options)

    return run_lean


def test_it_prints_each_theorem(lake, run):
    ran = run("--arithmetic", "float32")
    assert ran.status == 0, ran.out
    assert "Claim.holds_in_float32" in ran.out and "Claim.holds_exactly" not in ran.out
    assert "accepted by Lean 4.33.0" in ran.out


def test_a_false_claim_exits_1_with_its_counterexample(run, tmp_path):
    ran = run(margin=0.502)
    assert ran.status == 1
    assert "Counterexample" in ran.out and "No Lean project" in ran.out
    assert not (tmp_path / "proof").exists()


def test_without_lean_the_project_is_written_and_may_be_written_again(run, no_lean, tmp_path):
    assert run("--certificate", tmp_path / "xor.cert", command="verify").status == 0
    for options in ((), ("--certificate", tmp_path / "xor.cert")):
        ran = run(*options)
        assert ran.status == 3
        assert "nothing was checked" in ran.out and "lean4=4.33.0" in ran.out
    assert (tmp_path / "proof/library/Netproof/Statement/Claim.lean").is_file()
    assert "holds_exactly" in (tmp_path / "proof/Claim.lean").read_text("utf-8")


def test_another_version_of_lean_is_named(run, tmp_path, monkeypatch):
    old = tmp_path / "lake"
    old.write_text("#!/bin/sh\necho 'Lake version 5.0.0 (Lean version 4.9.0)'\n")
    old.chmod(0o755)
    monkeypatch.setenv("NETPROOF_LAKE", str(old))
    ran = run()
    assert ran.status == 3 and "is Lean 4.9.0" in ran.out


def test_a_setting_that_names_no_program_is_bad_input(run, tmp_path, monkeypatch):
    monkeypatch.setenv("NETPROOF_LAKE", str(tmp_path / "missing"))
    ran = run()
    assert ran.status == 2 and "NETPROOF_LAKE" in ran.err


def test_another_project_is_left_alone(run, tmp_path):
    (tmp_path / "proof").mkdir()
    (tmp_path / "proof/lakefile.toml").write_text("mine")
    ran = run()
    assert ran.status == 2 and "already has lakefile.toml" in ran.err
    assert (tmp_path / "proof/lakefile.toml").read_text() == "mine"


def test_compiled_says_that_it_trusts_the_compiler(lake, run):
    ran = run("--compiled", "--jobs", 2)
    assert ran.status == 0, ran.out
    assert "Claim.holds_in_float32" in ran.out and "Claim.holds_exactly" in ran.out
    assert "trusts Lean's compiler" in " ".join(ran.out.split())


def test_a_project_keeps_no_file_of_the_other_mode(run, no_lean, tmp_path):
    run()
    assert "lake exe confirm" in run("--compiled").out
    assert not (tmp_path / "proof/Claim.lean").exists()
    run()
    assert not list((tmp_path / "proof").glob("*.txt"))


def test_a_certificate_of_another_claim_is_refused(tmp_path):
    network = reference_network()
    certificate = verify(as_model(network), xor_specification()).certificate
    with pytest.raises(InputError, match="rejected"):
        write_lean_proof(as_model(network), xor_specification(1), certificate, tmp_path)


def test_a_proof_that_is_too_big_is_said_so_beforehand(tmp_path):
    wide = Layer((0,), Dense(np.ones((256, 784))), np.zeros(256), Activation.RELU)
    network = Network(784, (wide, Layer((1,), Dense(np.ones((1, 256))), [0.0])))
    specification = claim(network, region([(0, 1)] * 784, [row([1], constant=1)]))
    certificate = verify(as_model(network), specification).certificate
    outcome = write_lean_proof(as_model(network), specification, certificate, tmp_path)
    assert re.search(r"too big .* about \d+ minutes and \d+ GB.* --compiled", outcome.reason)
    assert not outcome.theorems and not list(tmp_path.iterdir())


def test_a_proof_with_too_many_cases_is_refused_early(tmp_path):
    network = Network(1, (Layer((0,), Dense([[1.0]]), [0.0]),))
    cases = [[row([1], constant=k + 1)] for k in range(5000)]
    specification = claim(network, region([(0, 1)], *cases))
    certificate = verify(as_model(network), specification, arithmetic="real").certificate
    assert (
        "too big"
        in write_lean_proof(as_model(network), specification, certificate, tmp_path).reason
    )


def test_the_library_takes_no_shortcut():
    words = "sorry|native_decide|axiom|unsafe|partial|implemented_by|extern|csimp|skipKernelTC"
    banned = rf"\b({words})\b|\+native"
    sources = {n: s.decode() for n, s in library_sources().items() if n.endswith(".lean")}
    assert "Netproof/Packed/Check.lean" in sources
    for name, source in sources.items():
        assert not re.search(banned, re.sub(r"/-.*?-/", "", source, flags=re.S)), name


def test_a_proof_is_true_only_if_lean_checked_it(tmp_path):
    assert LeanProof(tmp_path) and not LeanProof(tmp_path, reason="Lean was not found")


def by_range():
    """A ReLU is never negative, which one step of version 2 shows."""
    network = Network(1, (Layer((0,), Dense([[1.0]]), [0.0], Activation.RELU),))
    below = Row(outputs=((0, Fraction(1)),), inputs=(), constant=Fraction(1), strict=False)
    stated = Specification(1, 1, (Region("r", (Fraction(-1),), (Fraction(1),), ((below,),)),))
    part = Part(frozenset(Arithmetic), (one_step(2, REFUTE_BY_RANGE, 0, [2], 1.0),))
    return (
        as_model(network),
        stated,
        Certificate(network.digest, stated.digest, (part,), Fraction(1, 2**20)),
    )


def test_newer_steps_are_replaced_by_a_second_search(no_lean, tmp_path):
    said = []
    proof = write_lean_proof(*by_range(), tmp_path / "proof", progress=said.append)
    assert len(proof.theorems) == 2 and "Lean was not found" in proof.reason
    assert "Searching" in said[0]


def test_a_second_search_that_fails_is_the_reason(no_lean, tmp_path):
    proof = write_lean_proof(*by_range(), tmp_path / "proof", timeout=0)
    assert not proof.theorems and "found none without them" in proof.reason
