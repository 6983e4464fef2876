"""What each command shows for a `.tflite` model, against runs of the makers' own interpreters."""

import csv
import re
import shlex
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from tflite.models import RUNTIMES, every_point, input_grid, model, run, unpacked

import netproof
from netproof.analyses.compare import compare
from netproof.analyses.loading import load_problem
from netproof.formats.models import save_network
from netproof.model.binary32 import run_reference
from netproof.model.forward import outputs_of
from netproof.model.verdict import Arithmetic
from netproof.report.sampling import sample_outputs
from netproof.runtimes.tflite import interpreters

MICRO, LITERT = RUNTIMES
BOTH = "in the integer arithmetic of TFLite Micro and LiteRT"
IDEAL = "not about any runtime"
FLOAT_WORDS = re.compile("float32|binary32|onnxruntime|order of the sums|function-error")


@dataclass(frozen=True)
class Case:
    """A model, with each runtime's outputs at every code of a box."""

    content: bytes
    points: np.ndarray
    outputs: dict[str, np.ndarray]

    @property
    def box(self):
        return np.stack([self.points.min(axis=0), self.points.max(axis=0)], axis=1).tolist()

    def where(self, first, second):
        """A point at which the first runtime's y0 is above the second's."""
        (places,) = (self.outputs[first][:, 0] > self.outputs[second][:, 0]).nonzero()
        return int(places[0])


@cache
def case(shape="dense", ends=None):
    content = model(shape, ends=ends)
    points = every_point(content, [(-0.2, 0.2)] * 2)
    return Case(content, points, {name: run(content, points, name) for name in RUNTIMES})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.tflite").write_bytes(case().content)


def claim(condition, bounds=None, top="", name="c.toml"):
    region = f'bounds = {bounds or case().box}\nconditions = ["{condition}"]'
    Path(name).write_text(f"version = 2\n{top}\n[[region]]\n{region}\n")
    return name


def broken_only_on(runtime):
    """A claim on one point, which the other runtime meets."""
    (other,) = set(RUNTIMES) - {runtime}
    n = case().where(runtime, other)
    limit = (float(case().outputs[runtime][n, 0]) + float(case().outputs[other][n, 0])) / 2
    return claim(f"y0 <= {limit}", [[x, x] for x in case().points[n].tolist()]), n


def text_of(page):
    html = re.sub(r"<(script|style).*?</\1>", "", Path(page).read_text(), flags=re.DOTALL)
    return " ".join(re.sub("<[^>]*>", "", html).split())


def numbers(texts):
    return [float(Fraction(text)) for text in texts]


def test_people_read_int8_and_programs_read_float32(cli):
    Path("m.tflite").write_bytes(case("classifier").content)
    files = "m.tflite", claim("p0 <= 1")
    verified = cli("verify", *files, "--certificate", "proof")
    checked = cli("check", *files, "proof")
    assert re.search(f"int8 +holds +true {BOTH}\n", verified.out)
    assert re.search(f"int8 +proved {BOTH}\n", checked.out)
    scale, zero = input_grid(case("classifier").content)
    for text in verified.out + verified.err, checked.out:
        assert not FLOAT_WORDS.search(text)
        assert text.count("real units") == 1
        assert f"inputs have scale {scale!s} and zero point {zero}" in text
    found = cli("verify", *files, "--json").json
    assert list(found["results"]) == ["float32"]
    assert found["function_error"] is None
    assert cli("check", *files, "proof", "--json").json["function_error"] is None


@pytest.mark.parametrize("command", ["verify", "margin", "range", "radius"])
def test_only_a_result_over_the_reals_is_called_ideal(cli, command):
    line = [command, "m.tflite", claim("y0 <= 9"), "--timeout", 1]
    line += ["--limit", 0] * (command == "radius")
    own = cli(*line).out
    assert "int8" in own
    assert IDEAL not in own
    assert not FLOAT_WORDS.search(own)
    assert IDEAL in cli(*line, "--arithmetic", "real").out


@pytest.mark.parametrize("is_chosen", [False, True])
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_replay_line_gives_the_counterexample(cli, runtime, is_chosen):
    spec, n = broken_only_on(runtime)
    out = cli("verify", "m.tflite", spec, *["--runtime", runtime] * is_chosen).out
    assert "Counterexample (int8)" in out
    point, options = re.search(r"input +(.*)\n.*\n.*MODEL INPUT (.*)", out).groups()
    assert ("--runtime" in options) == is_chosen
    replayed = cli("infer", "m.tflite", point, *options.split(), "--json").json
    assert numbers(replayed["output"]) == case().outputs[runtime][n].tolist()


def test_a_report_repeats_with_its_runtime(cli):
    spec, _ = broken_only_on(MICRO)
    assert cli("report", "m.tflite", spec, "--runtime", LITERT, "--out", "r.html").status == 0
    text = text_of("r.html")
    assert "True in the integer arithmetic of LiteRT." in text
    assert "cannot run the model&#39;s integer arithmetic" in text
    assert not FLOAT_WORDS.search(text)
    lines = re.findall(r"netproof ((?:verify|check) .*?)(?= netproof)", text)
    assert [cli(*shlex.split(line)).status for line in lines] == [0, 0]
    rejected = cli("check", "m.tflite", spec, "proof.cert")
    assert rejected.status == 1
    assert "--runtime must be the one" in rejected.out


def test_python_displays_say_int8():
    spec, _ = broken_only_on(LITERT)
    with pytest.raises(AssertionError, match=r"int8: violated in .* confirmed by LiteRT"):
        netproof.assert_holds("m.tflite", spec)
    assert "Replay the int8 counterexample" in netproof.verify("m.tflite", spec)._repr_html_()
    assert "Least slack (int8)" in netproof.margin("m.tflite", spec)._repr_html_()
    assert IDEAL in netproof.margin("m.tflite", spec, arithmetic="real")._repr_html_()


@pytest.mark.parametrize("ends", ["int8", "uint8"])
@pytest.mark.parametrize("shape", ["dense", "classifier"])
def test_infer_gives_each_runtimes_codes(shape, ends):
    own = case(shape, ends)
    graph = unpacked(own.content).subgraphs[0]
    coding = graph.tensors[graph.outputs[0]].quantization
    n = np.abs(own.outputs[MICRO] - own.outputs[LITERT]).max(axis=1).argmax()
    ways = {MICRO: [{}], LITERT: [{"runtime": LITERT}, {"arithmetic": "native"}]}
    for runtime, y in own.outputs.items():
        for settings in ways[runtime]:
            found = netproof.infer(own.content, own.points[n], after_softmax=True, **settings)
            assert list(found.output) == y[n].tolist()
            assert list(found.codes) == list(np.rint(y[n] / coding.scale) + coding.zeroPoint)


def test_infer_names_what_ran(cli):
    def title(*options):
        return cli("infer", "m.tflite", 0.1, 0.2, *options).out.partition(":")[0]

    assert title() == "In int8, by the integer rules of TFLite Micro"
    assert title("--runtime", LITERT) == "In int8, by the integer rules of LiteRT"
    assert title("--arithmetic", "native", "--runtime", MICRO) == "In int8, on TFLite Micro"
    found = cli("infer", "m.tflite", 0.1, 0.2, "--json").json
    assert found["arithmetic"] == "ieee"
    assert tuple(found["codes"]) == netproof.infer("m.tflite", [0.1, 0.2]).codes
    assert IDEAL in cli("infer", "m.tflite", 0.1, 0.2, "--arithmetic", "real").out
    Path("m.tflite").write_bytes(model("dense", "float32"))
    assert title() == "Over the reals"
    assert title("--arithmetic", "native") == "In binary32, on LiteRT"


@pytest.mark.parametrize("runtime", [None, *RUNTIMES])
def test_range_and_margin_end_at_the_extreme_codes(runtime):
    y = np.vstack([own for name, own in case().outputs.items() if runtime in (None, name)])
    found = netproof.ranges("m.tflite", claim("y0 - y1 <= 1"), runtime=runtime)
    assert list(found.lower) == list(found.least_seen) == y.min(axis=0).tolist()
    assert list(found.upper) == list(found.greatest_seen) == y.max(axis=0).tolist()
    slack = netproof.margin("m.tflite", "c.toml", runtime=runtime)
    assert slack.lower == slack.upper == 1 - (y[:, 0].astype(float) - y[:, 1]).max()
    assert slack.rounding_errors is None


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_bounds_meet_the_worse_runtime(runtime):
    spec, n = broken_only_on(runtime)
    slack, found = netproof.margin("m.tflite", spec), netproof.ranges("m.tflite", spec)
    assert slack.lower == slack.upper < 0
    assert found.upper[0] == found.greatest_seen[0] == float(case().outputs[runtime][n, 0])


def test_a_balls_class_is_that_of_the_integer_run():
    content = model("dense", seed=2)
    network, points = netproof.load(content).network, every_point(content, [(-1, 1)] * 2)
    ideal, own = outputs_of(network, points), run_reference(network, points)
    x = points[np.flatnonzero(ideal.argmax(axis=1) != own.argmax(axis=1))[0]]
    (ball,) = netproof.radius(content, point=x.tolist(), limit=0).as_stated.specification.regions
    assert ball.label == run(content, [x], MICRO).argmax()


def test_samples_are_integer_runs():
    network = netproof.load("m.tflite").network
    found = sample_outputs(network, case().points, Arithmetic.FLOAT32)
    assert (found == case().outputs[MICRO]).all()
    assert (found != sample_outputs(network, case().points).astype(np.float32)).any()


def test_certify_counts_and_measures_integer_runs(cli):
    y = case().outputs
    places = np.flatnonzero((y[MICRO] != y[LITERT]).any(axis=1))[:12]
    rows = [f"{a},{b},{n % 2}\n" for n, (a, b) in enumerate(case().points[places].tolist())]
    Path("d.csv").write_text("a,b,kind\n" + "".join(rows))
    options = "--label", "kind", "--radius", 0, "--out", "rows.csv", "--html", "rows.html"
    out = cli("certify", "m.tflite", "d.csv", *options).out
    signs = (-1) ** np.arange(len(places))
    leads = {name: signs * (own[places, 0] - own[places, 1]) for name, own in y.items()}
    found = list(csv.DictReader(Path("rows.csv").read_text().splitlines()))
    assert [float(row["margin"]) for row in found] == pytest.approx(leads[MICRO], rel=1e-4)
    assert [row["correct"] == "yes" for row in found] == list(np.minimum(*leads.values()) > 0)
    assert "(int8)" in out
    assert not FLOAT_WORDS.search(out + text_of("rows.html"))


def test_batch_sends_models_to_workers(cli):
    spec, _ = broken_only_on(LITERT)
    lines = [f"m.tflite,{name},60\n" for name in (spec, claim("y0 <= 9", name="true.toml"))]
    Path("instances.csv").write_text("".join(lines))
    assert cli("batch", "instances.csv", "--out", "out.csv", "--jobs", 2).status == 0
    found = csv.DictReader(Path("out.csv").read_text().splitlines())
    assert [row["float32"] for row in found] == ["violated", "holds"]


def test_compare_runs_each_runtime_against_its_own_rules(cli):
    Path("m.tflite").write_bytes(case("classifier").content)
    found = cli("compare", "m.tflite", claim("y0 >= y1"), "--points", 300, "--json").json
    assert found["within_budget"]
    assert list(found["results"]) == [f"{r}{end}" for r in RUNTIMES for end in ("", " softmax")]
    assert {(r["differing"], r["allowed"]) for r in found["results"].values()} == {(0, "0")}


def test_compare_tells_how_far_the_runtimes_are_apart(cli):
    line = "compare", "m.tflite", claim("y0 <= 9"), "--points", 900
    apart = cli(*line, "--json").json["between_runtimes"]
    x = [numbers(apart["point"])]
    gap = np.abs(run(case().content, x, MICRO) - run(case().content, x, LITERT)).max()
    step = netproof.load("m.tflite").network.program.outputs.step[0]
    assert apart["codes"] == round(gap / step) > 0
    out = cli(*line).out
    assert f"differ on {apart['differing']} of" in out
    assert not FLOAT_WORDS.search(out)
    assert list(cli(*line, "--runtime", LITERT, "--json").json["results"]) == [LITERT]


def test_compare_allows_the_c_no_difference():
    problem = load_problem("m.tflite", claim("y0 <= 9"), runtime=LITERT)
    for runtime in RUNTIMES:

        def run_c(_, inputs, runtime=runtime):
            return run(case().content, inputs, runtime)

        found = compare(problem, points=900, run_c=run_c).agreements["c"]
        assert found.exceeding == found.differing
        assert bool(found.exceeding) == (runtime == LITERT)


def test_a_float_model_is_compared_with_the_runtimes_that_are_there(cli, monkeypatch):
    Path("m.tflite").write_bytes(model("dense", "float32"))
    line = "compare", "m.tflite", claim("y0 <= 9"), "--points", 50
    found = cli(*line, "--json").json
    assert found["within_budget"]
    assert tuple(found["results"]) == RUNTIMES
    interpreters.interpreter_for.cache_clear()
    monkeypatch.setattr(interpreters, "find_spec", lambda _: None)
    ran = cli(*line)
    assert ran.status == 0
    assert "TFLite Micro is not installed" in ran.out
    assert "onnxruntime" not in ran.out
    assert cli(*line, "--runtime", MICRO).status == 2


def test_show_says_what_a_verdict_covers(cli):
    out = cli("show", "m.tflite").out
    assert "The int8 verdict covers TFLite Micro and LiteRT." in out
    assert "real units" in out
    Path("m.tflite").write_bytes(model("dense", "float32"))
    out = cli("show", "m.tflite").out
    assert "The float32 verdict covers TFLite Micro and LiteRT." in out
    assert "folds" not in out


@pytest.mark.parametrize("files", [("m.tflite", "m.onnx"), ("m.onnx", "m.tflite")])
def test_a_pair_across_formats_names_both_arithmetics(cli, files):
    save_network(netproof.load(model("dense", "float32")).network, Path("m.onnx"))
    first, top = files[0], f'other = "{files[1]}"'
    out = cli("verify", first, claim("abs(y0' - y0) <= 99", top=top)).out
    assert re.search(f"int8/float32 +holds +true {BOTH} for the integer", out)
    found = cli("verify", first, claim("y0' - y0 >= 99", top=top), "--json").json
    witnesses = found["results"]["float32"]["counterexample"]["replayed_by"].split(" and ")
    assert sorted(witnesses) == ["the integer rules of TFLite Micro", "the reference order"]


def test_a_loops_page_says_int8(cli):
    Path("loop.toml").write_text(
        'version = 2\n[loop]\nstate = ["a", "b"]\nnext = ["y0/8", "y1/8"]\n[[region]]\n'
        'bounds = { a = [0, 0.02], b = [0, 0.02] }\nsteps = 2\nconditions = ["a <= 1"]\n'
    )
    assert cli("report", "m.tflite", "loop.toml", "--out", "r.html", "--timeout", 3).status == 0
    assert f"True {BOTH}." in (text := text_of("r.html"))
    assert not FLOAT_WORDS.search(text)


@pytest.mark.parametrize("shape", ["dense", "classifier"])
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_competitions_answer_is_a_run_of_the_runtime(cli, shape, runtime):
    own = case(shape)
    Path("m.tflite").write_bytes(own.content)
    y = own.outputs[runtime]
    n = np.abs(own.outputs[MICRO] - own.outputs[LITERT]).max(axis=1).argmax()
    names = ["X_0", "X_1", *(f"Y_{i}" for i in range(y.shape[1]))]
    lines = [f"(declare-const {name} Real)" for name in names]
    for i, x in enumerate(own.points[n].tolist()):
        lines += [f"(assert (>= X_{i} {x - 1e-4:f}))", f"(assert (<= X_{i} {x + 1e-4:f}))"]
    lines.append(f"(assert (>= Y_{y[n].argmax()} Y_{y[n].argmin()}))")
    Path("q.vnnlib").write_text("\n".join(lines))
    ran = cli("verify", "m.tflite", "q.vnnlib", "--runtime", runtime, "--vnncomp-result", "r.txt")
    assert "Counterexample (int8)" in ran.out
    assert numbers(re.findall(r"Y_\d ([^)]*)", Path("r.txt").read_text())) == y[n].tolist()


def test_training_refuses_to_start_from_one(cli):
    ran = cli("train", claim("y0 <= 9"), "--from", "m.tflite", "--out", "new.onnx")
    assert ran.status == 2
    assert "cannot start from a .tflite model" in ran.err


def test_compare_takes_a_model_on_which_versions_of_tflite_micro_differ(cli, tmp_path):
    (path := tmp_path / "lstm.tflite").write_bytes(model("lstm"))
    assert len(netproof.load(path).network.program.kernels) == 3
    claim = tmp_path / "claim.toml"
    claim.write_text('version = 2\n[[region]]\nbounds = [-1, 1]\nconditions = ["y0 <= 9"]\n')
    found = cli("compare", path, claim, "--c", "--points", 200, "--json")
    assert found.status == 0 and found.json["results"]["c"]["differing"] == 0
