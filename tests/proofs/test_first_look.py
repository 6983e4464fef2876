"""Easy claims, which are decided and checked before any kernel is loaded."""

import os
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest
from problems import check, verify
from proofs.subjects import (
    BOTH,
    FORMS,
    branching,
    claim,
    least_slack,
    row,
    shaped_network,
    with_threshold,
)

from netproof.checker import certificates, walk
from netproof.checker.claim import Rejected
from netproof.jit import status
from netproof.search.session import _Session

CRUISE = Path(__file__).parents[2] / "examples" / "cruise"


@pytest.fixture
def without_kernels(new_process, monkeypatch):
    new_process()
    monkeypatch.setattr(status, "_BEFORE_LOADING", status._BEFORE_COMPILING)
    monkeypatch.setattr(_Session, "_prover", lambda *_: pytest.fail("the kernels were asked"))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", [1, 3])
def test_it_agrees_with_z3_either_side_of_the_truth(seed, form, without_kernels):
    network = shaped_network(seed, form)
    stated = claim(network, [row([1, -1], 0)], [row([0, 1], 0)])
    least = least_slack(network, stated)
    true, false = (
        with_threshold(stated, least + gap, False) for gap in (Fraction(-1, 2), 1 / Fraction(5))
    )
    assert verify(network, false, BOTH).verdict == "violated"
    verified = verify(network, true, BOTH)
    status.in_use.set()
    assert verified and check(network, true, verified.certificate) == BOTH


def test_a_tight_claim_goes_on_to_the_kernels(new_process):
    network, true, false = branching(1)
    new_process()
    assert verify(network, true, BOTH) and not verify(network, false, BOTH)


def test_a_process_with_many_claims_soon_loads_them(new_process):
    new_process()
    thrift = status.Thrift("netproof.checker.fast.steps", "confirm")
    assert [thrift.affords(0, 0.09) for _ in range(6)] == [True] * 4 + [False] * 2


@pytest.mark.parametrize("is_cached", [False, True])
def test_a_short_proof_does_not_wait_for_the_fast_checker_to_compile(monkeypatch, is_cached):
    monkeypatch.setattr("netproof.checker.fast.steps.confirm.is_cached", lambda: is_cached)
    monkeypatch.setattr(certificates._THRIFT, "spent", 0.0)
    assert status.in_use.is_set()
    assert certificates._THRIFT.affords(0, 0.01) is not is_cached
    assert not certificates._THRIFT.affords(0, 2)


def test_the_fast_checker_has_the_last_word_on_a_short_proof(new_process, monkeypatch):
    network, true, _ = branching(1)
    certificate = verify(network, true, BOTH).certificate
    new_process()
    monkeypatch.setattr(status, "_BEFORE_LOADING", status._BEFORE_COMPILING)

    def reject(*_):
        raise Rejected("by a hair")

    monkeypatch.setattr(walk, "check_proof", reject)
    assert check(network, true, certificate) == BOTH


def test_the_first_commands_import_no_compiler_and_leave_no_cache(tmp_path):
    program = (
        "import sys; from netproof.cli.main import run; good, bad, spec, proof = sys.argv[1:]; "
        "print(run(['verify', good, spec, '--certificate', proof]), "
        "run(['check', good, spec, proof]), run(['verify', bad, spec]), 'numba' in sys.modules)"
    )
    files = [CRUISE / name for name in ("cruise.onnx", "first.onnx", "cruise.toml")]
    ran = subprocess.run(
        [sys.executable, "-c", program, *files, tmp_path / "proof"],
        capture_output=True,
        text=True,
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")},
    )
    assert ran.stdout.splitlines()[-1] == "0 0 1 False" and not (tmp_path / "cache").exists()
