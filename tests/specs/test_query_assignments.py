"""A `sat` needs an assignment in which every network runs and no comparison is of a NaN."""

import re

import numpy as np
import pytest
from cli.cases import saved
from models.graphs import Graph
from models.wholes import ML, floats, graph
from specs.networks import assignment_in, box, declared, same, write

import netproof
from netproof.model.errors import InputError

EQUAL = "(equal-to f)"
both_types = pytest.mark.parametrize("element", ["real", "float32"])


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plain():
    g = Graph([1, 2])
    return saved("plain.onnx", g, g.Relu(g.x))


def whole():
    g = graph([1, 2])
    return saved("whole.onnx", g, g.Relu(floats(g, g.x)))


def with_gaps():
    g, terms = graph([1, 2]), [12, 36, 60]
    y = g.LabelEncoder(g.x, keys_int64s=terms, values_floats=list(map(float, terms)), **ML)
    return saved("gaps.onnx", g, y)


def two(element, *assertions, relation=""):
    return write([declared("f", "", element), declared("g", relation, element)], *assertions)


@both_types
def test_a_network_whose_outputs_are_unused_gets_no_fraction(element):
    claim = two(element, *box("f", 0.25, 0.75), *same("g", "f", "Y"), "(>= Yf[0] 0)")
    with pytest.raises(InputError, match="takes only whole numbers"):
        netproof.verify({"f": plain(), "g": whole()}, claim)


@both_types
@pytest.mark.parametrize("read", ["(>= Yf[0] 0)", "(or (>= Yf[0] 0) (> Yg[0] 99))"])
def test_a_network_whose_outputs_are_unused_gets_no_value_in_a_gap(cli, element, read):
    models = {"f": plain(), "g": with_gaps()}
    with pytest.raises(InputError, match="one of 12, 36, 60"):
        netproof.verify(models, two(element, *box("f"), *box("g", 12, 60), read))
    claim = two(element, *box("f"), *box("g", 59.5, 60), read)
    ran = cli("verify", claim, *(f"--network={name}={path}" for name, path in models.items()))
    assert assignment_in(ran.out)["Xg"] == [60, 60]


def test_the_only_network_must_take_inputs_of_which_alone_a_query_speaks():
    claim = write([declared("f")], *box("f", 12, 60), "(== (* Xf[0] Xf[1]) 576)")  # 24 · 24
    with pytest.raises(InputError, match="a disjunct of its own"):
        netproof.verify(with_gaps(), claim)
    claim = write([declared("f")], *box("f", 70, 80), "(> (* Xf[0] Xf[1]) 0)")
    with pytest.raises(InputError, match="one of 12, 36, 60"):
        netproof.verify(with_gaps(), claim)


@pytest.mark.parametrize(
    "assertion",
    [
        "(== (- (* Yf[0] Yf[0]) (* Yf[0] Yf[0])) 0)",
        "(<= (- (* Yf[0] 1e20) (* Yg[0] 1e20)) 1)",
        "(<= (* (* Yf[0] Yf[0]) (- Xf[0] Xg[0])) 1)",
        "(<= (- (* Yf[0] Yf[0]) (* Yf[1] Yf[1])) (- (* Yg[0] Yg[0]) (* Yg[1] Yg[1])))",
        "(or (> Yf[1] 1e30) (>= (+ (- (* Xf[0] Xf[0]) (* Xg[0] Xg[0])) Yf[0]) 0))",
    ],
)
def test_terms_that_cancel_give_a_counterexample_only_where_they_are_finite(assertion):
    def verdict(low, high):
        ties = *box("f", low, high), *same("g", "f")
        claim = two("float32", *ties, assertion, relation=EQUAL)
        return netproof.verify(plain(), claim, timeout=1).verdict

    assert verdict(1, 2) == "violated" and verdict("1e20", "2e20") != "violated"


def test_terms_that_cancel_are_of_the_outputs_and_not_of_the_scores():
    g = Graph([1, 2])
    model = saved("m.onnx", g, g.LogSoftmax(g.x))
    bounds = "(== Xf[0] 0)", "(== Xf[1] 1e20)"  # so that Yf[0] is -1e20
    nan = "(== (- (* Yf[0] Yf[0]) (* Yf[0] Yf[0])) 0)"
    claim = write([declared("f", "", "float32")], *bounds, nan)
    assert netproof.verify(model, claim, timeout=1).verdict != "violated"


def test_terms_that_cancel_still_give_a_proof():
    unsafe = "(> (- (* Yf[0] Yf[0]) (* Yg[0] Yg[0])) 0)"
    claim = two("float32", *box("f"), *same("g", "f"), unsafe, relation=EQUAL)
    assert netproof.verify(plain(), claim)


@both_types
@pytest.mark.parametrize(
    "nothing",
    [
        "(and (> (- Xg[0] Xf[0]) 0.25) (< (- Xg[0] Xf[0]) 0.75))",
        "(and (> Xf[0] 0.25) (< Xf[0] 0.75))",
        "(and (> Xg[0] 1) (< Xg[0] 2))",
        "(and (<= Xf[0] 0.5) (> Xf[0] 0))",
    ],
)
def test_a_disjunct_without_whole_numbers_is_false(cli, element, nothing):
    network, bounds = f"--network=f={whole()}", (*box("f", 0, 3), *box("g", 0, 3))
    claim = two(element, *bounds, nothing, "(>= Yg[0] Yf[0])", relation=EQUAL)
    assert cli("verify", claim, network, "--certificate=c").out == "unsat\n"
    assert cli("check", claim, "c", network).status == 0
    two(element, *bounds, f"(or {nothing} (>= Xf[0] 3))", "(>= Yg[0] Yf[0])", relation=EQUAL)
    assert assignment_in(cli("verify", claim, network).out)["Xg"][0] == 3
    assert cli("check", claim, "c", network).status == 1
    assert re.search(r"Yf\[0\] +\S+ +3 +3 ", cli("range", claim, network).out)


@both_types
@pytest.mark.parametrize(
    "bounds", [box("f", 0.25, 0.75), [*box("f", 0, 1), "(> Xf[0] 0)", "(< Xf[0] 1)"]]
)
def test_a_linear_query_without_whole_numbers_is_unsat(cli, element, bounds):
    claim = write([declared("f", "", element)], *bounds, "(>= Yf[0] 0)")
    assert cli("verify", claim, f"--network=f={whole()}", "--certificate=c").out == "unsat\n"
    assert cli("check", whole(), claim, "c").status == 0


@both_types
def test_a_hidden_tensor_of_codes_is_refused_and_its_values_are_read(element):
    g, grid = Graph([1, 2]), (np.float32(0.01), np.uint8(10))
    values = g.DequantizeLinear(codes := g.QuantizeLinear(g.x, *grid), *grid)
    model = saved("m.onnx", g, g.Neg(values))

    def about(name, unsafe):
        network = declared("f", "", element, hidden=2).replace('"h"', f'"{name}"')
        return netproof.verify(model, write([network], *box("f", 0, 1), unsafe))

    with pytest.raises(InputError, match="holds uint8 codes"):
        about(codes, "(>= Hf[0] 50)")
    assert about(values, "(>= Hf[0] 50)") and about(values, "(>= Hf[0] 0.5)").verdict == "violated"
