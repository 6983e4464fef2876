"""Pairs, loops and sets, which Lean has as their user wrote them."""

import pytest
from claims.plants import CONTROLLER, cart, windy
from claims.test_discrete import POINT, SCORE, loan
from lean.examples import certificate_of, network_and_rows
from problems import as_model
from proofs.subjects import chain, random_network
from report.networks import classifier

import netproof
from netproof.analyses.loading import load_problem
from netproof.exporting.lean.stated import as_written
from netproof.formats.models import save_network

SMOOTH = as_model(chain(([[-2, -1.5], [1, 0.5]], [0.25, 0]), ([[1, -1]], [0]), last="tanh"))


def pair(most):
    change = {"change": {"x1": [0, 0.1]}, "conditions": [f"abs(y0' - y0) <= {most}"]}
    return {"region": [{"bounds": [-1, 1], **change}]}


def with_force(force, most):
    claim = windy(steps=6, conditions=[f"p <= {most}"])
    claim["loop"]["next"] = ["p + 0.1*v", f"v + 0.1*({force})"]
    return claim


def forever(most):
    return cart(steps="forever", bounds=[-0.1, 0.1], conditions=[f"abs(p) <= {most}"])


CLAIMS = {
    "pair": (CONTROLLER, pair, 0.31, 0.14),
    "smooth pair": (SMOOTH, pair, 0.21, 0.15),
    "loop": (CONTROLLER, lambda a: cart(steps=6, conditions=[f"p <= {a}"]), 0.55, 0.53),
    "wind": (CONTROLLER, lambda a: windy(steps=4, conditions=[f"p <= {a}"]), 0.56, 0.55),
    "polynomial": (CONTROLLER, lambda a: with_force("u - p^3 + p*v*w", a), 0.545, 0.53),
    "sine": (CONTROLLER, lambda a: with_force("u - sin(p) + w", a), 0.55, 0.53),
    "choice": (CONTROLLER, lambda a: with_force("if(v > 0, u, 2*u) + w", a), 0.57, 0.54),
    "move": (CONTROLLER, lambda a: cart(steps=4, conditions=[f"v' - v <= {a}"]), 0.11, 0.09),
    "eventually": (CONTROLLER, lambda a: cart(steps=9, eventually=[f"p <= {a}"]), 0.49, 0.3),
    "forever": (CONTROLLER, forever, 0.2, 0.11),
    "category": (
        SCORE,
        lambda a: loan(f"abs(score' - score) <= {a}", change={"home": "any"}),
        4.01,
        3.99,
    ),
}


def term_of(model, claim, certificate):
    return as_written(load_problem(model, claim).reduction_for(certificate)[0], 0, True).term


@pytest.fixture
def confirms_as_written(confirms):
    def run(model, claim, certificate, edit=lambda stated: stated):
        problem = load_problem(model, claim).reduction_for(certificate)[0]
        stated = edit(as_written(problem, abs(certificate.function_error), True))
        return confirms(problem.network, problem.specification, certificate, stated=stated)

    return run


@pytest.mark.parametrize("name", CLAIMS)
def test_a_proof_passes_for_its_claim_and_not_for_a_false_one(confirms_as_written, name):
    model, claim, true, false = CLAIMS[name]
    certificate = certificate_of(model, claim(true))
    assert netproof.verify(model, claim(false)).verdict == "violated"
    assert len(confirms_as_written(model, claim(true), certificate)) == 2
    untrue = term_of(model, claim(false), certificate)
    assert not confirms_as_written(
        model, claim(true), certificate, lambda stated: stated._replace(term=untrue)
    )


def test_a_wrong_unrolling_is_noticed(confirms_as_written):
    """The proof is of a harmless plant. The stated one has the same gates and other numbers."""
    harmless, other = (with_force(f"u + {k}*w", 0.57) for k in (0.5, 9))
    certificate = certificate_of(CONTROLLER, harmless)
    assert confirms_as_written(CONTROLLER, harmless, certificate)
    term = term_of(CONTROLLER, other, certificate)
    assert not confirms_as_written(
        CONTROLLER, harmless, certificate, lambda stated: stated._replace(term=term)
    )


def test_a_model_against_itself_is_a_theorem_about_two_runs(lake, tmp_path):
    model = as_model(random_network(0))
    claim = {"region": [{"bounds": [-1, 1], "change": [0, 0], "conditions": ["y0' == y0"]}]}
    certificate = certificate_of(model, claim, arithmetic="real")
    proof = netproof.write_lean_proof(model, claim, certificate, tmp_path, compiled=True)
    assert proof and "two runs" in proof.theorems[0].meaning, proof.reason
    assert (tmp_path / "claim.txt").read_text().split().count("run") == 2


def test_a_loop_keeps_the_lead_that_rules_out_ties(confirms_as_written):
    """The scores (s, 0) are in order, but a softmax in binary32 ties them if s is tiny."""

    def claim(least):
        region = {"bounds": {"s": [least, 1]}, "steps": 1, "class": 0}
        return {"loop": {"state": ["s"], "next": ["s"]}, "region": [region]}

    model = classifier([[1, 0]], [0, 0])
    assert netproof.verify(model, claim(1e-9), arithmetic="float32").verdict == "violated"
    certificate = certificate_of(model, claim(0.5))
    assert len(confirms_as_written(model, claim(0.5), certificate)) == 2
    untrue = term_of(model, claim(1e-9), certificate)
    assert not confirms_as_written(
        model, claim(0.5), certificate, lambda stated: stated._replace(term=untrue)
    )


def test_the_last_step_may_call_a_further_network_alone(confirms_as_written, tmp_path):
    sizes = chain(([[1, 0], [-1, 0], [0, 1], [0, -1]], [0] * 4), ([[1] * 4], [0]))
    save_network(sizes, tmp_path / "v.onnx")

    def claim(rate):
        falls = cart(steps=1, where="V(p, v) >= 0.1", conditions=f"V(p', v') <= {rate}*V(p, v)")
        falls["loop"]["next"] = ["0.5*p", "0.5*v + 0.0625*u"]
        return falls | {"networks": {"V": tmp_path / "v.onnx"}}

    certificate = certificate_of(CONTROLLER, claim(0.63))
    assert netproof.verify(CONTROLLER, claim(0.55)).verdict == "violated"
    assert len(confirms_as_written(CONTROLLER, claim(0.63), certificate)) == 2
    untrue = term_of(CONTROLLER, claim(0.55), certificate)
    assert not confirms_as_written(
        CONTROLLER, claim(0.63), certificate, lambda stated: stated._replace(term=untrue)
    )


def test_a_proof_with_simplified_steps_is_sought_again(lake, tmp_path):
    """At the first step the choice is known, so that step is not like the others."""
    claim = cart(bounds={"p": [0, 0.2], "v": [0, 0]}, steps=3, conditions=["p <= 0.25"])
    claim["loop"]["next"] = ["p + 0.1*v", "if(v < -1, 0, v + 0.1*u)"]
    certificate, told = certificate_of(CONTROLLER, claim), []
    proof = netproof.write_lean_proof(
        CONTROLLER, claim, certificate, tmp_path, compiled=True, progress=told.append
    )
    assert proof and not proof.left_out, proof.reason
    assert any("steps that differ" in line for line in told)


def test_a_run_on_constants_is_not_stated_once_for_two_steps():
    claim = cart(steps=1, conditions=["u' == u"])
    assert as_written(load_problem(CONTROLLER, claim), 0, True)
    claim["loop"]["observe"] = ["0.1", "0.3"]
    assert as_written(load_problem(CONTROLLER, claim), 0, True) is None


def test_forever_is_all_in_lean(lake, tmp_path):
    certificate = certificate_of(CONTROLLER, claim := forever(0.2))
    proof = netproof.write_lean_proof(CONTROLLER, claim, certificate, tmp_path, compiled=True)
    assert proof and not any("not in Lean" in theorem.meaning for theorem in proof.theorems)


@pytest.mark.parametrize(
    ("region", "most"),
    [
        ({}, 8),
        ({"where": ["2*late + 3*home_rent <= 4.5"]}, 5),
        ({"point": POINT, "radius": {"income": 2, "late": 1}, "norm": 1}, 5.5),
        ({"point": POINT, "radius": {"income": 1, "late": 1.25}, "norm": 2}, 5.1),
    ],
)
def test_whole_numbers_groups_and_balls(confirms, region, most):
    true, false = (loan(f"score <= {most + room}", **region) for room in (0.01, -0.01))
    certificate = certificate_of(SCORE, true)
    assert len(confirms(*network_and_rows(SCORE, true), certificate)) == 2
    assert not confirms(*network_and_rows(SCORE, false), certificate)


@pytest.mark.parametrize("error", ["1/100", "1/10000000"])
def test_a_second_search_keeps_the_function_error(no_lean, tmp_path, error):
    """The kernel takes no whole numbers, so its proof is found anew."""
    claim = {"integers": ["x0"], "region": [{"bounds": [0, 1], "conditions": ["y0 <= 0.5"]}]}
    netproof.write_report(
        SMOOTH, claim, tmp_path / "page.html", function_error=error, lean=tmp_path / "proof"
    )
    stated = "mkRat ({}) {}".format(*error.split("/"))
    assert stated in (tmp_path / "proof" / "Claim" / "Network.lean").read_text()
