"""Terms: what they mean, what is refused, and that nothing in them is executed."""

import contextlib
import math
from fractions import Fraction

import numpy as np
import pytest
from claims.plants import CONTROLLER, cart
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import as_model
from proofs.subjects import chain

import netproof
from netproof.analyses.loading import load_problem
from netproof.claims.evaluation import GraphValues
from netproof.claims.graph import ClaimGraph
from netproof.model.exact import enclose
from netproof.runtimes.model import Evaluation

SUM = as_model(chain(([[1, 1]], [0])))
# Python reads the same text with the same precedence.
FUNCTIONS = {name: getattr(math, name) for name in ("sqrt", "exp", "sin", "cos", "tanh")}
FUNCTIONS["clip"] = lambda x, low, high: min(max(x, low), high)
SHAPES = [
    *("{} + {}", "{} - {}", "{} * {}", "({})*({})", "-{}", "({})^2", "({})^3", "{}/3", "0.7*{}"),
    *("abs({})", "min({}, {})", "max({}, {}, 0.1)", "clip({}, -0.3, 0.7)", "sin({})", "cos({})"),
    *("tanh({})", "exp(tanh({}))", "sqrt(1 + ({})^2)", "({})/(2 + sin({}))", "(2 + cos({}))^-1.5"),
]
TERMS = st.recursive(
    st.sampled_from(["a", "b", "y0", "0.1", "3", "1/7"]),
    lambda inner: st.builds(str.format, st.sampled_from(SHAPES), inner, inner),
    max_leaves=8,
)


def about_sum(condition, **more):
    region = {"bounds": [-1, 1], "conditions": [condition]}
    return {"inputs": ["a", "b"], "region": [region], **more}


@settings(max_examples=150)
@given(TERMS, st.fractions(-1, 1, max_denominator=50), st.fractions(-1, 1, max_denominator=50))
def test_the_nodes_and_the_layers_compute_what_python_does(term, a, b):
    truth = eval(term.replace("^", "**"), FUNCTIONS | {"a": a, "b": b, "y0": a + b})
    problem = load_problem(SUM, about_sum(f"tanh(({term})/100) + sin(y0) < 5"))
    graph, claim = problem.graph, problem.specification
    (row,), expected = claim.regions[0].cases[0], 5 - math.tanh(truth / 100) - math.sin(a + b)
    assert isinstance(graph, ClaimGraph)
    by_nodes = GraphValues(graph, (a, b), Evaluation.REAL).row(row)[0]
    assert float(by_nodes) == pytest.approx(expected, abs=1e-12)
    by_layers = row.value((a, b), [low for low, _ in enclose(graph.network, (a, b))])
    assert float(by_layers) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("term", "largest"),
    [
        ("a*b", 1),
        ("y0^2 - 2*a*b", 2),
        ("abs(a) + abs(b) - abs(y0)", 2),
        ("sin(3*a)*cos(b)", 1),
        ("max(a, b) - min(a, b)", 2),
        ("exp(a)/(2 + b)", math.e),
        ("sqrt(2.5 + y0)", 4.5**0.5),
    ],
)
def test_a_threshold_on_either_side_of_the_largest_value(term, largest, tmp_path):
    true, path = about_sum(f"{term} <= {largest + 0.01}"), tmp_path / "proof.cert"
    assert netproof.verify(SUM, true, certificate=path)
    assert netproof.check(SUM, true, path, reference=True).arithmetics == ("real", "float32")
    results = netproof.verify(SUM, about_sum(f"{term} <= {largest - 0.01}")).results
    assert [result.verdict for result in results.values()] == ["violated"] * 2


def test_probabilities_are_the_softmax_of_the_scores():
    scores, most = chain(([[1, 0], [0, 1], [0, 0]], [0, 0, 0])), 1 / (1 + math.exp(-2) + 1 / math.e)
    assert netproof.verify(as_model(scores), about_sum(f"p0 <= {most + 0.001}"))
    assert (
        netproof.verify(as_model(scores), about_sum(f"p0 <= {most - 0.001}")).verdict == "violated"
    )


def test_a_linear_claim_means_the_same_in_both_versions():
    named = {"inputs": ["a", "b"], "outputs": ["s"], "define": {"d": "a - b"}}
    named["region"] = [{"bounds": [0, 0.2], "where": ["d <= 0.1"], "conditions": ["abs(s) < 1/3"]}]
    plain = {"version": 1, "inputs": 2, "outputs": 1}
    plain["region"] = [
        {
            "bounds": [[0, 0.2]] * 2,
            "where": ["x0 - x1 <= 0.1"],
            "conditions": ["y0 < 1/3", "y0 > -1/3"],
        }
    ]
    first, second = (netproof.load_specification(c).regions[0] for c in (named, plain))
    assert (set(first.cases), first.constraints) == (set(second.cases), second.constraints)


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_a_float_means_its_shortest_decimal(kind):
    claim = {
        "region": [{"bounds": np.array([[0, 0.1], [0, 0.2]], kind), "conditions": "y0 <= 0.3"}]
    }
    verified = netproof.verify(SUM, claim, arithmetic="real")
    assert verified and verified.specification.regions[0].upper == (Fraction(1, 10), Fraction(1, 5))


def changed_loop(**keys):
    claim = cart(conditions=["p < 9"])
    return claim | {"loop": claim["loop"] | keys}


@pytest.mark.parametrize(
    ("claim", "words"),
    [
        (about_sum("y0 <= bb"), ["conditions", "no name 'bb'", "did you mean 'b'"]),
        (about_sum("y0 < c", define={"c": "d + 1", "d": "2*c"}), ["define.", "refers to itself"]),
        (about_sum("y0 < 1", outputs=["s", "t"]), ["outputs", "has 2, but the model has 1"]),
        (about_sum("y0' < y0", other="missing.onnx"), ["other", "missing.onnx"]),
        (about_sum("y0/a < 1"), ["conditions", "division may be by zero"]),
        (about_sum("y0/0 < 1"), ["conditions", "zero"]),
        (about_sum("sqrt(a) < 2"), ["conditions", "negative"]),
        (about_sum("y0' < 1"), ["prime needs a second run"]),
        (about_sum("a^b < 1"), ["exponent must be"]),
        (about_sum("a^1000 < 1"), ["limit of ±64"]),
        (about_sum("(" * 5000 + "a" + ")" * 5000 + " < 1"), ["nested past the limit of 40"]),
        (about_sum("-" * 5000 + "a < 1"), ["nested past the limit of 40"]),
        (about_sum("((((9^64)^64)^64)^64)*a < 1"), ["conditions"]),
        (about_sum("y0 < 0,5"), ["decimals with a point"]),
        (about_sum("y0 + 1"), ["expected a condition"]),
        (about_sum("ln(a) < 1"), ["no function 'ln'"]),
        (about_sum("__import__('os').system('false') < 1"), ["conditions"]),
        (about_sum("y0 < 1", define={"a": "1"}), ["'a' already names an input"]),
        (cart(conditions=["p < 1"], steps=10**9), ["steps", "10,000"]),
        (cart(steps="forever", **{"finally": ["p < 1"]}), ["finally", "no last step"]),
        (cart(conditions=["p < 1"], bounds={"p": [0, 1]}), ["bounds", "nothing is given for v"]),
        (cart(), ["claims nothing"]),
        (changed_loop(next=["p"]), ["loop.next", "2 state variables, not 1"]),
        (changed_loop(observe=["p", "u"]), ["loop.observe", "only state"]),
        (changed_loop(observe=["p"]), ["loop.observe", "2 inputs, not 1"]),
    ],
)
def test_a_mistake_is_named_with_its_key(claim, words):
    with pytest.raises(netproof.InputError) as refusal:
        netproof.verify(CONTROLLER, claim)
    assert all(word in str(refusal.value) for word in words), refusal.value


def test_a_long_chain_of_definitions_needs_no_recursion():
    chained = {f"d{n}": f"d{n + 1} + 1" for n in range(3000)} | {"d3000": "y0"}
    assert netproof.verify(SUM, about_sum("d0 <= 3002", define=chained), arithmetic="real")


def test_a_divisor_that_is_zero_at_one_point_is_never_passed_over():
    verified = netproof.verify(SUM, about_sum("0*y0/(a - 0.3)^2 + y0 < 3"), timeout=2)
    assert verified.verdict == "unknown" and "undefined" in verified.results["real"].reason


WORDS = "a b y0 y0' p0 1 0 2.5 1e9 + - * / ^ ( ) , < <= == != and or not abs min clip sqrt ' ²"


@settings(max_examples=400)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=9).map(" ".join) | st.text(max_size=12))
def test_any_text_is_read_or_refused(text):
    with contextlib.suppress(netproof.InputError):
        problem = load_problem(SUM, about_sum(f"y0 < {text}"))
        network, claim = problem.network, problem.specification
        assert claim.inputs == network.inputs and claim.regions[0].cases
