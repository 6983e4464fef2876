"""The VNN-LIB 2.0 command line and the VNN-COMP scripts."""

import os
import re
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from cli.cases import absorbing, endless, one_unit, query, query_2, saved
from models.graphs import Graph
from specs.networks import Tiny, assignment_in, box, declared, same, write

SCRIPTS = Path(__file__).parents[2] / "vnncomp"


def write_query(element_type, unsafe, low="0.0", high="0.2"):
    Path("query.vnnlib").write_text(f"""
        (vnnlib-version <2.0>)
        (declare-network f
            (declare-input In {element_type} [1, 2]) (declare-output Out {element_type} [1, 2]))
        (assert (and (>= In[0,0] {low}) (<= In[0,0] {high}) (>= In[0,1] 0.8) (<= In[0,1] 1.0)))
        (assert {unsafe})""")


@pytest.mark.parametrize("element_type", ["real", "float32"])
def test_unsat_is_one_line_and_the_element_type_picks_the_arithmetic(cli, xor, element_type):
    write_query(element_type, "(<= Out[0,1] Out[0,0])")
    ran = cli("verify", "query.vnnlib", "--network", "f=xor.onnx", "--timeout", "10")
    assert (ran.status, ran.out) == (0, "unsat\n")
    results = cli("verify", "xor.onnx", "query.vnnlib", "--json").json["results"]
    assert list(results) == [element_type]


@pytest.mark.parametrize("element_type", ["real", "float32"])
def test_sat_lists_the_declared_tensors_exactly(cli, xor, element_type):
    write_query(element_type, "(> Out[0,1] Out[0,0])", low="0.1", high="0.1")
    ran = cli("verify", "query.vnnlib", "--network", "f=xor.onnx")
    answer, inputs, x0, x1, outputs, y0, y1 = ran.out.splitlines()
    assert (ran.status, answer) == (1, "sat")
    assert (inputs, outputs) == (f"In {element_type} [1,2]", f"Out {element_type} [1,2]")
    tenth = Fraction(1, 10) if element_type == "real" else Fraction(float(np.float32(0.1)))
    assert Fraction(x0) == tenth
    assert 0.8 <= float(x1) <= 1 and float(y1) > float(y0)


def test_timed_out(cli, tmp_path):
    model, spec = endless(tmp_path)
    assertions = re.sub(r"_(\d+)", r"[\1]", spec.read_text().split("Y_0 Real)")[1])
    declaration = "(declare-network f (declare-input X real [30]) (declare-output Y real [1]))"
    spec.write_text(f"(vnnlib-version <2.0>) {declaration} {assertions}")
    assert cli("verify", spec, f"--network=f={model}", "--timeout=0").out == "timed-out\n"


@pytest.mark.parametrize("networks", [["g=xor.onnx"], ["xor.onnx"], ["f=xor.onnx", "g=xor.onnx"]])
def test_networks_must_match_the_declaration(cli, xor, networks):
    write_query("real", "(<= Out[0,1] Out[0,0])")
    ran = cli("verify", "query.vnnlib", *(f"--network={network}" for network in networks))
    assert (ran.status, ran.out) == (2, "")
    assert re.search("--network f=PATH|write NAME=PATH", ran.err)


def test_capabilities(cli):
    def lines(*arguments):
        ran = cli(*arguments)
        assert ran.status == 0
        return ran.out.splitlines()

    assert lines("--name") == ["netproof"]
    assert re.fullmatch(r"\d+\.\d+\.\d+", *lines("--version"))
    assert {"Gemm", "Relu", "Tanh"} <= set(lines("supports", "--onnx-operators"))
    oldest, newest = map(int, lines("supports", "--onnx-opset-versions"))
    assert oldest <= 8 and newest >= 20
    assert lines("supports", "--onnx-element-types") == ["float32", "real"]
    assert lines("supports", "--multiple-network-theories") == ["SNET", "MENET", "MINET", "MNET"]
    assert lines("supports", "--serialise-assignments") == ["false"]
    assert cli("supports").status == cli("supports", "--flying").status == 2


def script(name, *arguments):
    environment = os.environ | {"NETPROOF_PYTHON": sys.executable}
    return subprocess.run([SCRIPTS / name, *arguments], env=environment).returncode


@pytest.mark.slow
def test_the_competitions_counterexample_replays_on_onnxruntime(xor):
    instance = ["v1", "xor", "xor.onnx", "violated.vnnlib"]
    assert script("prepare_instance.sh", *instance) == 0
    assert script("run_instance.sh", *instance, "out.txt", "30") == 0
    verdict, listed = (xor / "out.txt").read_text().split("\n", 1)
    pairs = re.findall(r"\((\w+) (\S+?)\)", listed)
    assert (verdict, listed[:2], listed[-3:]) == ("sat", "((", "))\n")
    assert [name for name, _ in pairs] == ["X_0", "X_1", "Y_0", "Y_1"]
    x0, x1, y0, y1 = (float(value) for _, value in pairs)
    session = onnxruntime.InferenceSession("xor.onnx")
    (outputs,) = session.run(None, {session.get_inputs()[0].name: np.float32([[x0, x1]])})
    assert outputs.tolist() == [[y0, y1]]
    assert 0 <= x0 <= 0.2 and 0.8 <= x1 <= 1 and y1 - y0 < 0.6


def test_the_script_takes_a_list_of_networks_and_lists_each_of_them(xor):
    f, g = Tiny(1), Tiny(2)
    networks = [declared("f"), declared("g", "(isomorphic-to f)")]
    write(networks, *box("f", 0.1, 0.7), *same("g", "f"), "(!= Yg[0] (* Yf[0] Xf[1]))")
    instance = "v1", "c", str([("f", f.path), ("g", f"{xor}/{g.path}")]), "q.vnnlib"
    assert script("run_instance.sh", *instance, g.path, "30") == 2
    assert script("run_instance.sh", *instance, "out.txt", "30") == 0
    text = Path("out.txt").read_text()
    heads = ["sat", *(f"{name} real [2]" for name in ("Xf", "Yf", "Xg", "Yg"))]
    assert re.findall("^[a-zA-Z].*", text, re.MULTILINE) == heads
    found = assignment_in(text)
    assert found["Xf"] == found["Xg"] and all(0.1 <= x <= 0.7 for x in found["Xf"])
    for name, model in ("f", f), ("g", g):
        outputs = model.session().run(None, {"x": np.float32([found[f"X{name}"]])})[0]
        assert outputs.tolist() == [found[f"Y{name}"]]


def test_the_scripts_report_an_error_and_refuse_another_version(xor):
    assert script("run_instance.sh", "v1", "xor", "no.onnx", "holds.vnnlib", "out.txt", "30") == 0
    assert (xor / "out.txt").read_text() == "error\n"
    for name in ("install_tool.sh", "prepare_instance.sh", "run_instance.sh"):
        assert script(name, "v2") == 2


def test_the_competitions_other_answers(cli, xor):
    def answer(*arguments):
        cli("verify", *arguments, "--arithmetic=real", "--vnncomp-result=out.txt")
        return (xor / "out.txt").read_text()

    assert answer("xor.onnx", "holds.vnnlib") == "unsat\n"
    assert answer(*endless(xor), "--timeout=0") == "timeout\n"
    # x + 2^30 exceeds 2^30 over the reals, but binary32 absorbs x.
    (xor / "absorb.vnnlib").write_text(query([("0", "1")], 1, f"(> Y_0 {2**30})"))
    assert answer(one_unit(xor, "absorb", bias=2.0**30), "absorb.vnnlib") == "unknown\n"


def standard(cli, model, *query_arguments, options=(), **declarations):
    Path("q.vnnlib").write_text(query_2(*query_arguments, **declarations))
    return cli("verify", "q.vnnlib", f"--network=f={model}", *options)


@pytest.mark.parametrize(
    ("shapes", "status"),
    [
        (([2, 3], [2, 3]), 0),
        (([1, 2, 1, 3], [2, 3, 1]), 0),
        (([3, 2], [2, 3]), 2),
        (([2, 3], [3, 2]), 2),
        (([6], [2, 3]), 2),
    ],
)
def test_declared_shapes_are_the_models_but_for_axes_of_size_1(cli, xor, shapes, status):
    g = Graph([1, 2, 3])
    model = saved("m.onnx", g, g.Relu(g.x))
    assert standard(cli, model, "real", [(0, 1)] * 6, 6, "(> Y_4 2)", shapes).status == status


def test_one_declared_tensor_is_not_two_of_the_model(cli, xor):
    g = Graph([1])
    model = saved("m.onnx", g, g.Relu(g.x), g.Abs(g.x))
    ran = standard(cli, model, "real", [(0, 1)], 2, "(> Y_1 2)")
    assert ran.status == 2 and "[1] and [1]" in ran.err


def test_a_hidden_tensor_that_the_model_lacks_matters_only_to_an_assignment(cli, xor):
    hidden = '(declare-hidden H real [1] "h")'
    ran = standard(cli, one_unit(xor, "m"), "real", [(0, 1)], 1, "(> Y_0 0)", hidden=hidden)
    assert (ran.status, ran.out) == (2, "") and "has an output 'h'" in ran.err
    assert cli("verify", "m.onnx", "q.vnnlib").status == 1


def test_values_are_decimals_or_the_answer_is_unknown(cli, xor):
    triple = one_unit(xor, "triple", weight=3.0)
    ran = standard(cli, triple, "real", [(0, 1)], 1, "(== Y_0 1)")
    assert (ran.status, ran.out) == (3, "unknown\n")
    ran = standard(cli, triple, "real", [(0, 1)], 1, f"(and (>= Y_0 1) (<= Y_0 1.{1:025}))")
    x, y = map(Decimal, ran.out.splitlines()[2::2])
    assert 1 <= 3 * Fraction(x) == Fraction(y) <= 1 + Fraction(1, 10**25)
    g = Graph([1])
    ran = standard(cli, saved("third.onnx", g, g.Div(g.x, [3.0])), "real", [(1, 1)], 1, "(> Y_0 0)")
    assert float(ran.out.split()[-1]) == 1 / 3


def test_a_float32_query_is_never_answered_over_the_reals(cli, xor):
    options = ["--arithmetic=real", "--certificate=real.cert", "--vnncomp-result=out.txt"]
    ran = standard(cli, absorbing(), "float32", [(0.75, 1)], 1, "(<= Y_0 0.5)", options=options)
    assert (ran.status, ran.out, Path("out.txt").read_text()) == (3, "unknown\n", "unknown\n")
    assert "does not answer the float32 query" in ran.err
    files = "absorb.onnx", "q.vnnlib"
    assert cli("check", *files, "real.cert").status == 1
    assert cli("check", *files, "real.cert", "--arithmetic=real").status == 0
    assert "no proof in float32" in cli("lean", *files, "--certificate=real.cert", "--out=l").err
    script("run_instance.sh", "v1", "c", *files, "out.txt", "30")
    verdict, inputs, x, outputs, y = Path("out.txt").read_text().splitlines()
    assert (verdict, inputs, outputs, y) == ("sat", "X float32 [1]", "Y float32 [1]", "0.0")
    assert 0.75 <= float(x) <= 1


def test_the_competition_sees_rounded_inputs_and_a_float64_model_as_it_runs(cli, xor):
    def answer(model, *claim):
        Path("q.vnnlib").write_text(query(*claim))
        cli("verify", model, "q.vnnlib", "--vnncomp-result=out.txt", "--arithmetic=both")
        return Path("out.txt").read_text()

    assert answer(one_unit(xor, "same"), [(0.1, 0.1)], 1, "(> Y_0 X_0)") == "unknown\n"
    doubles = one_unit(xor, "doubles", weight=0.1)
    assert answer(doubles, [(3, 3)], 1, "(> Y_0 0)") == f"sat\n((X_0 3.0)\n (Y_0 {0.1 * 3}))\n"
