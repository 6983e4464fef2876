"""VNN-LIB 2.0 beyond linear rows on one run: what each query becomes, and what is refused."""

import re
import shlex
import shutil
from fractions import Fraction
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from cli.cases import absorbing, query, saved
from models.graphs import Graph, session
from onnx import TensorProto, helper
from specs.networks import Tiny, assignment_in, box, declared, same, write

import netproof
from netproof.analyses.loading import load_problem
from netproof.claims.program import RUN, TWINS
from netproof.model.errors import InputError

EQUAL, ISOMORPHIC = "(equal-to f)", "(isomorphic-to f)"
NEAR = "(and (<= Xf[0] Xg[0]) (<= Xg[0] (+ Xf[0] 0.125)))", "(== Xg[1] Xf[1])"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def two(relation, *assertions, element="real"):
    return write([declared("f", "", element), declared("g", relation, element)], *assertions)


def runs_in(problem):
    return [node.kind for node in problem.graph.nodes if node.kind in (RUN, TWINS)]


@pytest.mark.parametrize("is_equal", [True, False])
def test_tied_inputs_give_the_graph_of_the_same_pair_in_toml(is_equal):
    f, g = Tiny(1).path, Tiny(1 if is_equal else 2).path
    claim = two(EQUAL if is_equal else ISOMORPHIC, *box("f"), *NEAR, "(> (- Yg[0] Yf[0]) 9)")
    region = {"bounds": [-1, 1], "change": [[0, 0.125], [0, 0]], "conditions": ["y0' - y0 <= 9"]}
    pair = load_problem(f, {"region": [region]} | ({} if is_equal else {"other": g}))
    problem = load_problem({"f": f, "g": g}, claim)
    assert runs_in(problem) == [TWINS] and problem.network.digest == pair.network.digest
    assert runs_in(problem.apart()) == [RUN, RUN]
    assert problem.specification.digest == pair.specification.digest


@pytest.mark.parametrize("element", ["real", "float32"])
def test_a_bounded_difference_makes_twins_and_free_inputs_do_not(element):
    model, unsafe = Tiny(1).path, "(> Yg[0] (+ Yf[0] 9))"
    tied = two(EQUAL, *box("f"), *NEAR, unsafe, element=element)
    assert runs_in(load_problem(model, tied)) == [TWINS] and netproof.verify(model, tied)
    free = two(EQUAL, *box("f"), *box("g"), unsafe, element=element)
    assert runs_in(load_problem(model, free)) == [RUN, RUN]


@pytest.mark.parametrize("element", ["real", "float32"])
@pytest.mark.parametrize("tie", ["(== Xg[1] Xf[1])", "(and (== Xg[1] 0.5) (== Xf[1] 0.5))"])
def test_equal_networks_agree_on_equal_inputs_however_they_round(element, tie):
    claim = two(EQUAL, *box("f"), same("g", "f")[0], tie, "(!= Yg[0] Yf[0])", element=element)
    verified = netproof.verify(model := Tiny(1).path, claim, arithmetic="both")
    assert verified and netproof.check(model, claim, verified.certificate)


@pytest.mark.parametrize("element", ["real", "float32"])
@pytest.mark.parametrize(
    "nothing",
    [
        "(> Xf[0] 2)",
        "(and (> (+ Xf[0] Xf[1]) 0.5) (< (+ Xf[0] Xf[1]) 0.25))",
        "(> (* Xf[0] Xf[1]) 1.5)",
        "(< (* Xf[0] Yf[1]) (* Yf[1] Xf[0]))",
    ],
)
def test_a_query_that_no_input_meets_is_unsat_with_a_certificate(cli, element, nothing):
    claim = write([declared("f", "", element)], *box("f"), nothing, "(> Yf[0] -99)")
    network = f"--network=f={Tiny(1).path}"
    assert cli("verify", claim, network, "--certificate=c").out == "unsat\n"
    assert cli("check", claim, "c", network).status == 0
    write([declared("f", "", element)], *box("f"), "(> Yf[0] -99)")
    assert cli("check", claim, "c", network).status == 1


def test_a_case_that_contradicts_itself_at_a_tie_is_left_out():
    tie = "(and (> Yf[0] (* Xf[0] Xf[1])) (<= (* 2 Yf[0]) (* 2 Xf[1] Xf[0])))"
    touching = tie.replace(">", ">=")
    claim = write([declared("f")], *box("f"), f"(or {tie} {touching})")
    (region,) = load_problem(Tiny(1).path, claim).specification.regions
    assert [[row.strict for row in case] for case in region.cases] == [[False, False]]


def test_an_output_may_feed_a_network_that_is_declared_before_it(cli):
    f, g = Tiny(1), Tiny(2)
    claim = two("", *box("g"), *same("f", "g", "Y"), "(> Yf[0] -99)")
    found = assignment_in(
        cli("verify", claim, f"--network=f={f.path}", "--network", f"g={g.path}").out
    )
    assert list(found) == ["Xf", "Yf", "Xg", "Yg"] and found["Xf"] == found["Yg"]
    assert list(netproof.infer(f.path, found["Xf"], arithmetic="real").output) == found["Yf"]


def test_a_float32_query_is_about_the_rounding_of_its_models_and_of_its_terms():
    def verdict(model, element, unsafe):
        tensors = f"(declare-input X {element} [1]) (declare-output Y {element} [1])"
        claim = write([f"(declare-network f {tensors})"], "(>= X[0] 0.75)", "(<= X[0] 1)", unsafe)
        return netproof.verify(model, claim).verdict

    g = Graph([1])
    plain = saved("plain.onnx", g, g.Relu(g.x))
    for model, unsafe in [
        (absorbing(), "(< (* Y[0] X[0]) 0.25)"),
        (plain, "(< (- (+ Y[0] 33554432) 33554432) (* 0.5 X[0]))"),
    ]:
        assert verdict(model, "real", unsafe) == "holds"
        assert verdict(model, "float32", unsafe) == "violated"


def two_in_and_two_out():
    g = Graph([1, 2])
    g.inputs.append(helper.make_tensor_value_info("z", TensorProto.FLOAT, [1]))
    return saved("m.onnx", g, g.Sub(g.x, "z"), g.Relu("z"))


def test_several_inputs_and_outputs_are_in_the_models_order(cli):
    def answer(inputs, unsafe):
        tensors = f"{inputs} (declare-output D real [2]) (declare-output R real [])"
        bounds = "(== A[0,0] 1)", "(== A[0,1] 5)", "(>= B 2)", "(<= B 3)"
        claim = write([f"(declare-network f {tensors})"], *bounds, unsafe)
        return cli("verify", claim, f"--network=f={two_in_and_two_out()}")

    a, b = "(declare-input A real [1,2])", "(declare-input B real [])"
    assert answer(a + b, "(> D[1] (+ R 1))").out == "unsat\n"
    found = assignment_in(answer(a + b, "(>= D[1] (+ R 1))").out)
    assert found == {"A": [1, 5], "B": [2], "D": [-1, 3], "R": [2]}
    assert "shape [] and [1, 2], but the model has [1, 2] and [1]" in answer(b + a, "(> R 0)").err
    with pytest.raises(InputError, match="but the model has"):
        netproof.verify("m.onnx", netproof.load_specification("q.vnnlib"))


def test_a_hidden_tensor_and_the_outputs_come_from_one_run(cli):
    g = Graph([1, 2])
    model = saved("m.onnx", g, y := g.Softmax(scores := g.Relu(g.x)))
    hidden = f'(declare-hidden S real [2] "{scores}") (declare-hidden P real [2] "{y}")'
    networks = [declared("f").replace("(declare-output", hidden + "(declare-output")]
    claim = write(networks, *box("f"), "(> S[0] (+ S[1] 0.5))", "(< P[0] 0.6)")
    assert load_problem(model, claim).graph is None and netproof.verify(model, claim)
    claim = write(networks, *box("f"), "(> S[0] (+ S[1] 0.5))", "(< Yf[0] 0.7)")
    cli("verify", model, claim, "--vnncomp-result=out.txt")
    found = assignment_in(Path("out.txt").read_text())
    seen = session(g.model(scores, y, y)).run([scores, y], {"x": np.float32([found["Xf"]])})
    assert [found["S"], found["P"]] == [each[0].tolist() for each in seen]
    assert list(found) == ["Xf", "S", "P", "Yf"] and found["P"] == found["Yf"]


def test_equal_networks_may_declare_different_hidden_tensors(cli):
    networks = [declared("f"), declared("g", EQUAL, hidden=2), declared("k", EQUAL, hidden=2)]
    claim = write(networks, *box("f"), *same("g", "f"), *box("k"), "(> Hg[1] (+ Hk[1] 0.1))")
    found = assignment_in(cli("verify", claim, f"--network=f={Tiny(1).path}").out)
    assert found["Hg"][1] > found["Hk"][1] + Fraction(1, 10) and found["Yg"] == found["Yf"]


def test_scores_and_their_softmax_may_both_be_outputs():
    g = Graph([1, 2])
    model = saved("m.onnx", g, scores := g.Relu(g.x), g.Softmax(scores))
    networks = [
        declared("f").replace("(declare-output", "(declare-output S real [2]) (declare-output")
    ]
    for limit, verdict in (0.6, "holds"), (0.7, "violated"):
        claim = write(networks, *box("f"), "(> S[0] (+ S[1] 0.5))", f"(< Yf[0] {limit})")
        assert netproof.verify(model, claim).verdict == verdict


@pytest.mark.parametrize("ties", [[NEAR[0].replace("0.125", "1.5"), NEAR[1]], box("g", 0, 2.5)])
def test_only_whole_numbers_enter_an_integer_tensor(cli, ties):
    g = Graph([1, 2], element=TensorProto.INT64)
    model = saved("m.onnx", g, g.Relu(g.Cast(g.x, to=TensorProto.FLOAT)))
    between = "(and (> (- Yg[0] Yf[0]) 0.25) (< (- Yg[0] Yf[0]) {}))"
    assert netproof.verify(model, two(EQUAL, *box("f", 0, 2.5), *ties, between.format(0.75)))
    claim = two(EQUAL, *box("f", 0, 2.5), *ties, between.format(1.25))
    found = assignment_in(cli("verify", claim, f"--network=f={model}").out)
    assert found["Xg"][0] - found["Xf"][0] == 1 and found["Xf"][0] in (0, 1, 2)


def test_version_1_may_have_products(cli):
    Path("q.vnnlib").write_text(query([(0, 1)], 1, "(> (* X_0 Y_0) 0.81)"))
    g = Graph([1])
    cli("verify", saved("m.onnx", g, g.Relu(g.x)), "q.vnnlib", "--vnncomp-result=out.txt")
    x, y = re.fullmatch(
        r"sat\n\(\(X_0 (.*)\)\n \(Y_0 (.*)\)\)\n", Path("out.txt").read_text()
    ).groups()
    assert 0.9 < float(x) == float(y) <= 1


def test_a_long_chain_of_terms_needs_no_recursion():
    total = " ".join(f"Xf[{i % 2}]" for i in range(1100))
    claim = write([declared("f", "", "float32")], *box("f"), f"(> (+ {total}) (+ Yf[0] 2000))")
    assert len(load_problem(Tiny(1).path, claim).network.layers) > 1100


@pytest.mark.parametrize(
    ("relation", "given", "cause"),
    [
        (EQUAL, {"f": (1,), "g": (2,)}, "network g: it is declared equal-to f, but is another"),
        (ISOMORPHIC, {"f": (1,), "g": (2, 3)}, "isomorphic-to f, but their graphs differ"),
        (ISOMORPHIC, {"f": (1,)}, "g has no model; give --network f=PATH --network g=PATH"),
        (EQUAL, {"f": (1,), "h": (1,)}, "no network 'h' is declared"),
    ],
)
def test_the_models_must_be_what_is_declared(relation, given, cause):
    claim = two(relation, *box("f"), *same("g", "f"), "(> Yg[0] Yf[0])")
    with pytest.raises(InputError, match=re.escape(cause)):
        netproof.verify({name: Tiny(*how).path for name, how in given.items()}, claim)


def test_a_copy_is_equal_and_names_do_not_matter_to_isomorphism():
    f, g = Tiny(1).path, Graph([1, 2])
    other = saved(
        "other.onnx",
        g,
        g.Gemm(g.Relu(g.Gemm(g.x, g.random(2, 2), [0.0, 0])), g.random(2, 2), [0.0, 0]),
    )
    for relation, path in (EQUAL, shutil.copy(f, "copy.onnx")), (ISOMORPHIC, other):
        claim = two(relation, *box("f"), *NEAR, "(> Yg[0] (+ Yf[0] 99))")
        assert netproof.verify({"f": f, "g": Path(path).read_bytes()}, claim)


def test_a_hidden_tensor_must_be_in_the_model_with_its_shape():
    for old, new, cause in ('"h"', '"hh"', "did you mean 'h'"), ('[2] "', '[3] "', "do not fit"):
        claim = write([declared("f", hidden=2).replace(old, new)], *box("f"), "(> Hf[0] 9)")
        with pytest.raises(InputError, match=cause):
            netproof.verify(Tiny(1).path, claim)


def test_commands_refuse_what_they_would_get_wrong(cli):
    model = Tiny(1).path
    write([declared("f", hidden=2)], *box("f"), "(> Hf[0] 9)")
    assert "those of Yf, then Hf" in cli("show", "q.vnnlib").out
    assert "hidden tensors" in cli("export", model, "--spec=q.vnnlib", "--out=net.c").err
    assert "hidden tensors" in cli("train", "--from", model, "--spec=q.vnnlib", "--out=o.onnx").err
    write([declared("f")], *box("f"), "(> Xf[0] 9)")
    assert all("is empty" in cli(c, model, "q.vnnlib").err for c in ("radius", "range", "margin"))
    assert "about two runs" in cli("show", two(EQUAL, *box("f"), *NEAR), "--toml").err


def test_the_other_commands_take_networks(cli, monkeypatch):
    Path("sub").mkdir()
    f, g = Tiny(1), Tiny(2)
    networks = f"--network=f={f.path}", f"--network=g={shutil.move(g.path, f'sub/{f.path}')}"
    claim = two(ISOMORPHIC, *box("f", 0, 0), *same("g", "f"), "(> (* Yg[0] 1) (+ Yf[0] 9))")
    y, other = (each.session().run(None, {"x": np.float32([[0, 0]])})[0][0] for each in (f, g))
    assert "Yf[0] - Yg[0] >= -9" in cli("show", claim).out
    slack, least = cli("margin", claim, *networks, "--json").json, 9 + y[0] - other[0]
    assert least - 0.001 < Fraction(slack["lower"]) <= least == Fraction(slack["upper"])
    found = cli("range", claim, *networks, "--json").json
    assert Fraction(found["least_seen"][found["names"].index("Yf[1]' - Yf[1]")]) == other[1] - y[1]
    assert cli("report", claim, *networks, "--out=page.html").status == 0
    monkeypatch.setenv("PATH", "")  # the project is written, and Lean is not run
    assert cli("lean", claim, *networks, "--out=proof", "--compiled").status == 3
    assert Path("proof/claim.txt").is_file()
    page = unescape(re.sub(r"</?span.*?>", "", Path("page.html").read_text()))
    (command,) = re.findall(r"netproof (verify .*?)(?:\n|<)", page)
    shutil.move("sub", "model-2")
    assert cli(*shlex.split(command)).out == "unsat\n"
    assert (
        "would replace"
        in cli("report", claim, networks[0], f"--network=g={f.path}", f"--out={f.path}").err
    )


def test_a_range_is_over_the_disjuncts_that_have_points(cli):
    g = Graph([1, 2])
    model = saved("m.onnx", g, g.Relu(g.x))
    ways = (
        "(and (<= Xf[0] -0.5) (> (* Xf[0] Xf[1]) 2)) (and (>= Xf[0] 0.5) (< (* Xf[0] Xf[0]) 0.5))"
    )
    claim = two("", *box("f"), *same("g", "f", "Y"), f"(or {ways})", "(> Yg[0] 1)")
    found = netproof.ranges({"f": model, "g": model}, claim, timeout=5)
    for name in "Yf[0]", "Yg[0]":
        place = found.names.index(name)
        assert 0.49 < found.lower[place] <= 0.5 and 0.5**0.5 <= found.upper[place] < 0.72
    assert netproof.margin({"f": model, "g": model}, claim, timeout=5).lower > 0.25
