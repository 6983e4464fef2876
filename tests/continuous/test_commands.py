"""Loops in continuous time at the command line, and on pages."""

import csv
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from claims.plants import CONTROLLER
from continuous.loops import COPY, cart, integrated, plant

import netproof
from netproof.analyses.continuous.ranges import continuous_bounds, span_of
from netproof.analyses.loading import load_problem
from netproof.jobs.table import hash_cell
from netproof.model.verdict import Arithmetic
from netproof.search.options import Options

ROOT = Path(__file__).parents[2]
ARM = ROOT / "examples/arm"
MODEL, SLOW, FAST = ARM / "arm.onnx", ARM / "slow.toml", ARM / "fast.toml"


def test_show_says_what_was_read(cli):
    shown = " ".join(cli("show", FAST).out.split())
    assert "in continuous time" in shown and "runs every 0.25" in shown
    assert "dangle/dt = speed" in shown and "from time 0 to 4 angle <= 1.33" in shown


def test_json_has_the_times_of_a_run(cli):
    example = cli("verify", MODEL, SLOW, "--json").json["results"]["real"]["counterexample"]
    assert example["times"] == ["0", "1/2", "4/5"] and len(example["run"]) == 3


@pytest.mark.parametrize(
    "edit", [("0.25", "0.5"), ("- 0.5*speed", "+ 2*speed"), ("[-0.1, 0.1]", "[-3, 3]")]
)
def test_a_batch_runs_a_changed_plant_again(cli, tmp_path, edit):
    shutil.copy(MODEL, tmp_path)
    (tmp_path / "instances.csv").write_text("arm.onnx,claim.toml,60\n")
    found = []
    for text in FAST.read_text(), FAST.read_text().replace(*edit):
        (tmp_path / "claim.toml").write_text(text)
        cli("batch", tmp_path / "instances.csv", "--out", tmp_path / "results.csv")
        found += (row["verdict"] for row in csv.DictReader((tmp_path / "results.csv").open()))
    assert found == ["holds", "violated"]


def test_a_batch_knows_which_region_a_condition_is_in():
    def hashed(first, second):
        claim = plant({"x": "-1"}, {"x": [5, 6]}, 1, 2, conditions=first)
        claim["region"].append({"bounds": {"x": [1, 1.5]}, "steps": 2, "conditions": second})
        problem = load_problem(COPY, claim)
        return hash_cell("", problem, problem.specification)

    moved = "sign(x) > 0"
    assert hashed(["x <= 10", moved], ["x <= 11"]) != hashed(["x <= 10"], [moved, "x <= 11"])


def test_export_records_the_claim(cli, tmp_path):
    assert cli("export", MODEL, "--spec", FAST, "--out", tmp_path / "arm.c").status == 0
    assert "dspeed/dt" in (tmp_path / "arm.h").read_text()


def test_an_integer_model_controls_a_plant():
    def claim(gap):
        loop = {"state": ["gap", "closing"], "period": 0.25, "derivative": ["-closing", "y0"]}
        bounds = {"gap": [24.9, 25], "closing": [4.4, 4.5]}
        return {
            "loop": loop,
            "region": [{"bounds": bounds, "steps": 4, "conditions": [f"gap >= {gap}"]}],
        }

    model = ROOT / "examples/keras/int8.tflite"
    assert [netproof.verify(model, claim(gap)).verdict for gap in (21, 22.5)] == [
        "holds",
        "violated",
    ]


def test_a_short_timeout_gives_unknown():
    verified = netproof.verify(MODEL, FAST, timeout=0)
    assert {result.reason for result in verified.results.values()} == {"time ran out"}


def test_the_tube_holds_the_true_runs():
    claim = cart(steps=4, push="u - sin(p)", conditions=["p <= 9"])
    problem = load_problem(CONTROLLER, claim)
    found = continuous_bounds(
        problem.graph.statement, problem.models, tuple(Arithmetic), Options(), 0.25, True
    )
    run = integrated(claim, (0.5, 0.25), [n / 2 for n in range(5)], reads=64)
    assert len(found.proved) > 200
    for means, level in found.proved.items():
        (name, sign), (first, last) = divmod(int(means.text), 2), span_of(means, found.substeps)
        own = run[round(64 * first) : round(64 * last) + 1]
        assert level <= min((1 - 2 * sign) * at[found.names[name]] for at in own) < level + 0.5


def drawn(page, shape):
    """The corners of the plane's shape, in pixels."""
    plane = page[page.index('class="plane"') :].partition("</figure>")[0]
    (path,) = re.findall(rf'class="{shape}[ a-z]*" d="([^"]*)"', plane)
    return np.array(re.findall(r"M([\d.]+) ([\d.]+)H([\d.]+)V([\d.]+)", path), float)


def test_the_page_draws_the_tube_the_goal_and_the_unsafe_set(tmp_path):
    swing = {"p": "v", "v": "-p"}, {"p": [0, 0], "v": [0.95, 1]}, 1, 3
    claim = plant(*swing, conditions=["p <= 0.9"], **{"finally": ["abs(p) <= 0.3 and v <= -0.8"]})
    assert netproof.write_report(COPY, claim, tmp_path / "page.html").verdict == "violated"
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "proved tube" in page and "fails at time 1." in page and ">time</text>" in page
    tube, (unsafe,), (goal,) = (drawn(page, shape) for shape in ("band", "beyond", "goal"))
    assert tube[0, 0] < goal[2] < unsafe[0] < tube[:, 2].max()
    assert goal[0] < tube[-1, 0] < goal[2] and goal[3] < tube[-1, 1] < goal[1]


def test_a_page_about_a_blow_up_says_why_it_has_no_tube(tmp_path):
    claim = plant({"x": "x^2"}, {"x": [0.9, 1]}, 0.3, 4, conditions=["x > 0"])
    netproof.write_report(COPY, claim, tmp_path / "page.html")
    assert "There is no tube: the simulated run" in (tmp_path / "page.html").read_text("utf-8")


def test_lean_says_that_the_reduction_is_outside_it(lake, tmp_path):
    claim = plant({"x": "-u - x^2"}, {"x": [0.9, 1]}, 0.25, 2, conditions=["x >= 0.1"])
    proof = netproof.verify(COPY, claim).certificate
    found = netproof.write_lean_proof(COPY, claim, proof, tmp_path / "proof", compiled=True)
    assert found.checked and all("is not in Lean" in each.meaning for each in found.theorems)
    assert "Taylor steps" in found.left_out[0]
