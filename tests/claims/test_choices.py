"""Terms by cases, `eventually`, further networks, and claims that are true by logic alone."""

from fractions import Fraction
from pathlib import Path

import pytest
from claims.classifiers import classifier, on
from claims.plants import CONTROLLER, cart
from problems import as_model
from proofs.subjects import chain, random_network

import netproof
from netproof.formats.models import save_network

SUM = as_model(chain(([[1, 1]], [0])))
SAMPLES = Path(__file__).parent / "samples"


def about_sum(*conditions, **region):
    region = {"bounds": [-1, 1], "conditions": list(conditions)} | region
    return {"inputs": ["a", "b"], "region": [region]}


@pytest.mark.parametrize(
    ("term", "value"),
    [
        ("argmax(a, y0, b, y0)", 1),
        ("argmax(0, 0, b - b, 0, 0, 0, 0, 0, 0, 0, y0, y0, a)", 10),
        ("if(y0 > 3/4, 1, 2) + if(y0 >= 3/4, 10, 20) + if(y0 == 3/4 and not a < b, 100, 0)", 112),
        ("sign(y0 - 3/4) + 2*sign(y0) + 4*SIGN(-y0)", -2),
        ("pick(argmax(b, y0), 5, y0, 7)", Fraction(3, 4)),
    ],
)
def test_ties_go_to_the_first_and_strictness_counts(term, value):
    claim = about_sum("v < -9", bounds=[[0.5, 0.5], [0.25, 0.25]]) | {"define": {"v": term}}
    for result in netproof.verify(SUM, claim).results.values():
        assert result.counterexample.run[0]["v"] == value


@pytest.mark.parametrize(
    ("term", "largest"),
    [
        ("if(a > b, a - b, 2*(b - a))", 4),
        ("if(y0 < 0.5, y0, -5)", 0.5),
        ("sign(a)*b + sign(b)", 2),
        ("pick(argmax(a, b, 0.5), -a, -b, y0)", 1),
        ("tan(a) + atan(b)", 2.342806),
        ("log(2 + a) + sin(pi*b)", 2.098612),
    ],
)
def test_a_level_just_above_the_largest_holds_and_one_just_below_does_not(term, largest):
    assert netproof.verify(SUM, about_sum(f"{term} <= {largest + 0.01}"), timeout=30)
    below = netproof.verify(SUM, about_sum(f"{term} <= {largest - 0.01}"), timeout=30)
    assert below.verdict == "violated"


def test_a_claim_may_still_call_something_pi():
    assert netproof.verify(SUM, about_sum("y0 + pi < 5.1") | {"define": {"pi": "3"}})


@pytest.mark.parametrize(
    ("claim", "words"),
    [
        (about_sum("pick(a, 1, 2) > 0"), "conditions: .* may not be a whole number"),
        (about_sum("pick(2, a, b) > -5"), "the position of pick is 2, but it has terms for 0 to 1"),
        (about_sum("pick(a, 1, 2) > 0") | {"integers": ["a"]}, "pick may be out of range"),
        (about_sum("pick(argmax(a, b, y0), 1, 2) > 0"), "pick may be out of range"),
        (about_sum("if(a, 1, 2) > 0"), "expected a condition"),
        (about_sum("max(a > b, 1) > 0"), "expected a term"),
        (about_sum("if(a > b, 1) > 0"), "if takes 3 operands"),
        (about_sum("log(a) < 1"), "a logarithm may be of 0 or less"),
        (about_sum("tan(2*a) < 99"), "a division may be by zero"),
        (about_sum("y0 < 9", eventually="y0 > 0"), "eventually: there is no loop"),
        (cart(steps="forever", eventually="p > 0"), "eventually: give the number of steps"),
        (cart(eventually="p' > p"), "eventually: .* no primes"),
    ],
)
def test_a_mistake_is_named_with_its_key(claim, words):
    with pytest.raises(netproof.InputError, match=words):
        netproof.verify(SUM, claim)


def test_a_pick_that_is_seldom_out_of_range_is_neither_proved_nor_replayed_there():
    rare = "pick(if(abs(a - 0.3) < 1e-9, 2, 0), 1, -1) > 0"
    assert netproof.verify(SUM, about_sum(rare), timeout=5).verdict == "unknown"
    assert netproof.verify(SUM, about_sum("pick(if(y0 > 3, 2, 0), 1, -1) > 0"))


def test_a_divisor_may_jump_across_zero():
    assert netproof.verify(SUM, about_sum("1/if(a > 0, 2, -2) < 0.6"))


def bang_bang(**region):
    """A full push, in the controller's direction. A clock ends it after ten steps."""
    claim = cart(**{"bounds": {"p": [0.2, 0.4], "v": [0, 0.1], "t": [0, 0]}} | region)
    push = "v + 0.1*if(t >= 1, 0, 2*argmax(0, u) - 1)"
    claim["loop"] = {
        "state": list("pvt"),
        "observe": ["p", "v"],
        "next": ["p + 0.1*v", push, "t + 0.1"],
    }
    return claim


def runs(steps, count=12):
    for i in range((count + 1) ** 2):
        p, v = (
            Fraction(1, 5) * (1 + Fraction(i % (count + 1), count)),
            Fraction(i // (count + 1), 10 * count),
        )
        yield (run := [])
        for step in range(steps + 1):
            run.append((p, v))
            p, v = p + v / 10, v + Fraction((step < 10) * (1 if -2 * p > v * 3 / 2 else -1), 10)


def test_a_loop_with_decisions_against_exact_runs():
    most = max(abs(v) for run in list(runs(12)) for _, v in run)
    found = netproof.verify(CONTROLLER, bang_bang(steps=12, conditions=f"abs(v) <= {most} + 0.05"))
    assert found and found.cells > 1
    broken = netproof.verify(CONTROLLER, bang_bang(steps=12, conditions=f"abs(v) <= {most} - 0.01"))
    assert broken.verdict == "violated"


@pytest.mark.parametrize(
    ("eventually", "verdict"),
    [
        (["p >= 0.95"], "holds"),
        (["abs(p - 0.7) <= 0.06"], "holds"),
        (["abs(p - 0.7) <= 0.04"], "violated"),  # some runs step over it
        (["p > 0.5", "p <= 0.62"], "holds"),
        (["p > 0.5", "p <= 0.4"], "violated"),  # each is met, but not together
        (["p < -5 or (p >= 0.5 and not p > 0.62)"], "holds"),
        (["p <= 0.21"], "holds"),  # at step 0
        (["p >= 1.05"], "violated"),
    ],
)
def test_eventually_needs_all_its_conditions_at_one_step_of_each_run(eventually, verdict):
    claim = cart(bounds={"p": [0, 0.2], "v": [1, 1]}, steps=10, eventually=eventually)
    claim["loop"]["next"] = ["p + 0.1*v", "v"]
    found = netproof.verify(CONTROLLER, claim, timeout=30)
    assert found.verdict == verdict
    assert found or found.counterexample.summary.endswith("is true at no step from 0 to 10")


@pytest.fixture
def networks(tmp_path):
    """V(p, v) = |p| + |v|, and a plant that shrinks both."""
    sizes = chain(([[1, 0], [-1, 0], [0, 1], [0, -1]], [0] * 4), ([[1] * 4], [0]))
    save_network(sizes, tmp_path / "v.onnx")
    save_network(chain(([[0.5, 0, 0], [0, 0.5, 0.0625]], [0, 0])), tmp_path / "plant.onnx")
    return {"V": tmp_path / "v.onnx", "plant": tmp_path / "plant.onnx"}


@pytest.mark.parametrize(("rate", "verdict"), [(0.63, "holds"), (0.55, "violated")])
def test_a_neural_lyapunov_function_on_a_learned_plant(networks, rate, verdict):
    claim = cart(steps=1, where="V(p, v) >= 0.1", conditions=f"V(p', v') <= {rate}*V(p, v)")
    claim["loop"]["next"] = ["plant(p, v, u)[0]", "plant(p, v, u)[1]"]
    found = netproof.verify(CONTROLLER, claim | {"networks": networks}, timeout=30)
    assert [result.verdict for result in found.results.values()] == [verdict] * 2


def test_a_certificate_is_tied_to_the_further_networks(networks):
    claim = about_sum("V(a, b) >= y0 - 0.01") | {"networks": networks}
    certificate = netproof.verify(SUM, claim).certificate
    assert netproof.check(SUM, claim, certificate)
    save_network(chain(([[1, 0], [0, 1]], [0, 0]), ([[1, 1]], [0])), networks["V"])
    assert not netproof.check(SUM, claim, certificate)


def test_a_further_network_rounds_in_binary32(tmp_path):
    save_network(chain(([[1]], [2**25]), ([[1]], [-(2**25)])), tmp_path / "far.onnx")
    claim = about_sum("abs(f(a) - a) < 0.1") | {"networks": {"f": tmp_path / "far.onnx"}}
    real, float32 = netproof.verify(SUM, claim).results.values()
    assert (real.verdict, float32.verdict) == ("holds", "violated")


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("V(a)", "V takes 2 inputs, not 1"),
        ("plant(a, b, a)", "plant has 2 outputs; choose one"),
        ("plant(a, b, a)[2]", "plant has no output 2"),
        ("v(a, b)", "there is no function 'v'"),
        ("V", r"write V\(...\)"),
        ("V(a, b)[a]", "expected the position of an output"),
    ],
)
def test_a_wrong_call_is_named(networks, term, words):
    with pytest.raises(netproof.InputError, match=words):
        netproof.verify(SUM, about_sum(f"{term} > 0") | {"networks": networks})


@pytest.mark.parametrize(
    ("condition", "verdict"),
    [
        ("y0 >= y2 or y2 >= y0", "holds"),
        ("y0 >= y1 or y1 >= y2 or y2 >= y0", "holds"),
        ("y0 + y1 > 0.1 or y0 <= 0.05 or y1 <= 0.05", "holds"),
        ("x0 >= y0 or y0 > x0", "holds"),
        ("sin(y0) < y1*y2 or sin(y0) >= y1*y2", "holds"),
        ("x0 > x1 or x1 > x0 or y0 > y0", "violated"),
    ],
)
def test_what_logic_alone_makes_true_holds_in_binary32(condition, verdict):
    model = as_model(random_network(1, (4, 8, 8, 3)))
    claim = {"region": [{"bounds": [-5, 5], "conditions": [condition]}]}
    assert netproof.verify(model, claim, timeout=30).verdict == verdict


@pytest.mark.parametrize("name", ["choices", "sets"])
@pytest.mark.parametrize("reference", [False, True])
def test_stored_certificates_still_check(name, reference):
    files = SAMPLES / "controller.onnx", SAMPLES / f"{name}.toml", SAMPLES / f"{name}.cert"
    assert len(netproof.check(*files, reference=reference).arithmetics) == 2


@pytest.mark.parametrize(
    ("term", "verdict"),
    [
        ("if(clip(2*a, -1, 1) >= 1, 0, a)", "holds"),  # the clip is exactly 1 from a = 0.5 on
        ("-a*sign(max(a, 0)) + if(max(a, 0) > 0, 0, a)", "holds"),
        ("if(if(a > 0, 0, b - 2) == 0, -a, a)", "holds"),
        ("if(clip(2*a, -1, 1) > 1, 0, a)", "violated"),
    ],
)
def test_a_decision_that_is_exactly_at_its_tie_goes_the_one_way(term, verdict):
    assert netproof.verify(SUM, about_sum(f"{term} + y0/100 <= 0.6"), timeout=20).verdict == verdict


@pytest.mark.parametrize("ending", ["softmax", "log", "first", "last", "uint8"])
def test_logic_alone_holds_past_an_ending_that_may_tie(ending):
    model = classifier(ending, 3)
    for condition in "y0 >= y2 or y2 >= y0", "y0 >= y1 or y1 >= y2 or y2 >= y0":
        certificate = (
            found := netproof.verify(model, claim := on([-99, 99], condition))
        ).certificate
        assert found and netproof.check(model, claim, certificate)
    assert not netproof.verify(model, on([-99, 99], "y0 >= y1 or y1 >= y2 or y0 >= y2"))
