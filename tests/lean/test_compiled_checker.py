"""The compiled checker on its own: it gets certificates that nothing in Python has judged."""

import shutil
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from lean.examples import claim, network_and_rows, on, region, row
from problems import as_model
from proofs import subjects

from netproof.api.check import write_lean_proof
from netproof.api.verify import verify
from netproof.exporting.lean.toolchain import ALLOWED_AXIOMS, Refused, confirm
from netproof.model import certificate as c
from netproof.model.maps import Dense
from netproof.model.network import Layer, Network
from netproof.training.xor import reference_network, xor_specification


@pytest.fixture(scope="module", params=[0, 1])
def branching(request):
    network, true, false = subjects.branching(request.param)
    return network, true, false, verify(as_model(network), true).certificate


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_proof_passes_for_its_claim_and_not_for_a_false_one(confirms, branching, jobs):
    network, true, false, certificate = branching
    assert confirms(network, true, certificate, jobs)
    assert not confirms(network, false, certificate, jobs)


def test_another_network_is_rejected(confirms, branching):
    network, true, _, certificate = branching
    *hidden, last = network.layers
    other = Network(network.inputs, (*hidden, replace(last, bias=last.bias - [0.125, 0])))
    assert verify(as_model(other), true).verdict == "violated"
    assert not confirms(other, true, certificate)


def without(number):
    def edit(text):
        lines = text.splitlines(keepends=True)
        del lines[number]
        return "".join(lines)

    return edit


@pytest.mark.parametrize(
    "edit",
    [
        pytest.param(without(-1), id="last step"),
        pytest.param(without(1), id="plan"),
        pytest.param(lambda text: text.replace("refute", "accept"), id="unknown step"),
        pytest.param(lambda text: text[: text.index("step")] + "step done\n" * 99, id="only done"),
        pytest.param(lambda text: text.replace("refute some 1", "refute some 0"), id="case"),
        pytest.param(lambda text: text.replace("refute some 1", "refute none"), id="emptiness"),
        pytest.param(
            lambda text: "".join(it for it in text.splitlines(True) if "split" not in it),
            id="splits",
        ),
    ],
)
def test_a_mutated_proof_is_rejected(confirms, branching, edit):
    network, true, _, certificate = branching
    assert not confirms(network, true, certificate, edit=edit)


def test_no_mutation_proves_a_false_claim(confirms, branching):
    network, _, false, certificate = branching
    random = np.random.default_rng(0)

    def mutated(text):
        lines = [line.split() for line in text.splitlines()]
        for words in lines[2:]:
            at = random.integers(len(words))
            if words[at][-1].isdigit() and words[0] == "step" and random.random() < 0.2:
                words[at] = str(random.choice([0, 1, -1, 2, 10**12, -Fraction(words[at])]))
        return "".join(" ".join(words) + "\n" for words in lines)

    assert not any(confirms(network, false, certificate, edit=mutated) for _ in range(100))


def test_a_real_proof_does_not_pass_for_binary32(confirms):
    """`(x + 2^25) - 2^25` is x over the reals, and 0 in binary32."""
    network = Network(
        1, (Layer((0,), Dense([[1.0]]), [2.0**25]), Layer((1,), Dense([[1.0]]), [-(2.0**25)]))
    )
    stated = claim(network, region([("1/2", 1)], [row([1], constant="-1/4")]))
    certificate = verify(as_model(network), stated, arithmetic="real").certificate
    both = c.Part(subjects.BOTH, certificate.parts[0].proofs)
    assert confirms(network, stated, certificate)
    assert not confirms(network, stated, replace(certificate, parts=(both,)))


@pytest.mark.parametrize("strategy", subjects.STRATEGIES)
def test_the_proofs_of_every_strategy_pass(confirms, branching, strategy, search_by):
    network, true, *_ = branching
    search_by(strategy)
    assert confirms(network, true, verify(as_model(network), true).certificate)


def test_a_project_that_was_checked_out_with_windows_line_ends_is_confirmed(confirms):
    network, stated = reference_network(), xor_specification()
    assert (
        len(
            confirms(network, stated, verify(as_model(network), stated).certificate, newline="\r\n")
        )
        == 2
    )


def test_the_project_is_checked_again_without_netproof(lake, tmp_path):
    network, stated = reference_network(), xor_specification()
    certificate = verify(as_model(network), stated).certificate
    proof = write_lean_proof(as_model(network), stated, certificate, tmp_path, compiled=True)
    assert proof.compiled and len(proof.theorems) == 2 and proof.axioms == ALLOWED_AXIOMS

    shutil.copytree(lake.built_library() / ".lake", tmp_path / "library/.lake")
    main = "library/Netproof/Main.lean"  # `lake exe confirm` would take a minute to compile it
    again = "env", "lean", "--run", main, "claim.txt", "proof.txt"
    assert lake.run(tmp_path, *again).split()[-2:] == [it.name for it in proof.theorems]
    data = tmp_path / "claim.txt"
    data.write_text(data.read_text().replace("-1/4", "-9/10"))
    with pytest.raises(Refused, match="does not refute its case"):
        lake.run(tmp_path, *again)


@pytest.mark.parametrize("proofs", [[], ["empty.txt"], ["nothing.txt"]])
def test_without_a_proof_the_checker_fails(lake, confirms, tmp_path, proofs):
    network, stated = reference_network(), xor_specification()
    assert confirms(network, stated, verify(as_model(network), stated).certificate)
    (tmp_path / "empty.txt").touch()
    steps = without(0)((tmp_path / "proof.txt").read_text())
    (tmp_path / "nothing.txt").write_text(f"0\n{steps}")  # it names no arithmetic
    with pytest.raises(Refused):
        confirm(lake.built_checker(), tmp_path, ["claim.txt", *proofs], 1)


@pytest.mark.parametrize(
    ("activation", "parameters", "bias", "true", "false"),
    [
        ("relu", [], 0.25, "y0 >= 0.25", "y0 > 0.25"),
        ("clip", [-0.5, 0.75], 0, "-0.5 <= y0 <= 0.75", "-0.5 <= y0 < 0.75"),
        ("square", [], 0, "y0 >= 0", "y0 > 0"),
        ("exp", [], 1, "y0 >= 1", "y0 >= 1.5"),
    ],
)
def test_rounding_is_monotone_so_a_claim_needs_no_slack(
    confirms, activation, parameters, bias, true, false
):
    first = Layer((0,), Dense([[1.0]]), [0.0], activation, parameters)
    model = as_model(Network(1, (first, Layer((1,), Dense([[1.0]]), [bias]))))
    true, false = (on([-1, 1], condition) for condition in (true, false))
    certificate = verify(model, true).certificate
    assert len(confirms(*network_and_rows(model, true), certificate)) == 2
    assert not confirms(*network_and_rows(model, false), certificate)


@pytest.mark.parametrize(("name", "least"), [("sigmoid", 0), ("tanh", -1), ("sin", -1)])
def test_a_saturated_curve_stays_within_its_range(confirms, name, least):
    model = as_model(Network(1, (Layer((0,), Dense([[1.0]]), [0.0], name),)))
    true, false = (on([-900, 900], f"{least} <= y0 <= {most}") for most in (1, 0.999999))
    certificate = verify(model, true, arithmetic="real").certificate
    assert confirms(*network_and_rows(model, true), certificate)
    assert not confirms(*network_and_rows(model, false), certificate)
