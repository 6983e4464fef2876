"""`netproof train` with categories, balls and claims about two runs. What it calls proved is tried
again on onnxruntime."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

import netproof

HOMES = "let by kin", "own", "rent"
BOUNDS = {"income": [0, 100_000], "late": [0, 3]}
RISING = {"bounds": BOUNDS, "change": {"income": [0, 20_000]}}
RISING["conditions"] = ["score' >= score - 0.001"]
FAIR = {"bounds": BOUNDS, "change": {"sex": "any"}, "conditions": ["abs(score' - score) <= 0.2"]}
QUICK = {"hidden": 12, "steps": 400}


def loans(count=600, seed=0):
    """The rate favours men, and has a dip at a middling income."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"income": random.integers(100_000, size=count)})
    table["sex"], table["late"] = random.choice(["m", "f"], count), random.integers(4, size=count)
    table["home"], share = random.choice(HOMES, count), table.income / 100_000
    table["rate"] = 4 * share - 1.5 * np.exp(-(((share - 0.5) / 0.1) ** 2)) - 0.5 * table.late
    table["rate"] += 0.6 * (table.sex == "m") + (table.home == "own") - 1.5
    return table


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans().to_csv("loans.csv", index=False)


def claim(*regions):
    return {"outputs": ["score"], "integers": ["late"], "region": list(regions)}


def native(model, x):
    return onnxruntime.InferenceSession(model).run(None, {"input": np.float32(x)})[0]


def scores_on_a_grid(model):
    """[incomes, sexes, late payments, homes]."""
    axes = np.linspace(0, 100_000, 101), np.eye(2), range(4), np.eye(3)
    return native(model, [np.hstack(row) for row in product(*axes)]).reshape(101, 2, 4, 3)


def is_rising(scores):
    return np.diff(scores, axis=0).min() >= -0.001


def is_fair(scores):
    return np.abs(np.diff(scores, axis=1)).max() <= 0.2


def test_text_becomes_the_columns_of_get_dummies_and_the_model_says_so(cli):
    test = loans(50, seed=1)
    test[test.columns[::-1]].to_csv("test.csv", index=False)
    options = "--label=rate", "--tolerance=0.5", "--json"
    ran = cli("train", "loans.csv", *options, "--steps=300", "--test=test.csv", "--out=m.onnx").json
    assert ran["columns"][:5] == ["income", "sex_f", "sex_m", "late", "home_let by kin"]
    errors = np.abs(native("m.onnx", pd.get_dummies(test)[ran["columns"]])[:, 0] - test.rate)
    assert ran["held_out"]["correct"] == (errors <= 0.5).sum() > 35
    assert netproof.load("m.onnx").one_hot == {"sex": (1, 2), "home": (4, 5, 6)}
    certified = cli("certify", "m.onnx", "test.csv", *options, "--radius=0").json
    assert certified["correct"] == ran["held_out"]["correct"]


def test_a_frame_trains_as_its_file_does_and_numbers_may_be_categories():
    settings = {"categories": "late", "inputs": ["late", "sex"], "steps": 5}
    first, second = (netproof.train(rows, "rate", **settings) for rows in (loans(), "loans.csv"))
    assert first.onnx == second.onnx and first.columns[:2] == ("late_0", "late_1")
    assert list(first.one_hot) == ["late", "sex"]


@pytest.mark.parametrize(
    "groups",
    [[], {"sex": "sex_f"}, {"sex": ["sex_x"]}, {"a": ["sex_f"], "b": ["sex_f"]}, {"a": []}],
)
def test_damaged_groups_in_a_file_are_refused(groups):
    model = onnx.load_from_string(netproof.train("loans.csv", "rate", steps=0).onnx)
    (entry,) = (each for each in model.metadata_props if each.key == "netproof.one_hot")
    entry.value = json.dumps(groups)
    with pytest.raises(netproof.InputError, match=r"netproof\.one_hot"):
        netproof.load(model)


def test_a_classifier_with_one_score_is_trained_to_be_monotone_and_fair():
    table = loans().assign(rate=lambda rows: np.where(rows.rate > 0, "yes", "no"))
    training = netproof.train(table, "rate", specification=claim(RISING, FAIR), **QUICK)
    scores = scores_on_a_grid(training.onnx)
    assert training.proved and is_rising(scores) and is_fair(scores)
    chosen = native(training.onnx, pd.get_dummies(table)[list(training.columns)])[:, 0] > 0
    assert training.classes == ("no", "yes") and (chosen == (table.rate == "yes")).mean() > 0.85


@pytest.mark.parametrize("rows", [None, "unlabelled.csv"])
def test_a_regressor_is_repaired_to_be_fair(rows):
    first = netproof.train("loans.csv", "rate", **QUICK).onnx
    loans().drop(columns="rate").to_csv("unlabelled.csv", index=False)
    repaired = netproof.train(rows, start=first, specification=claim(FAIR), steps=400)
    before, after = scores_on_a_grid(first), scores_on_a_grid(repaired.onnx)
    assert repaired.proved and is_fair(after) and not is_fair(before)
    assert np.abs(after - before).mean() < 0.35  # each sex has to move by 0.2


def test_a_step_of_a_whole_number_can_be_made_to_cost():
    costly = {"bounds": BOUNDS, "change": {"late": [0, 1]}}
    costly["conditions"] = ["late' == late or score' <= score - 0.6"]
    training = netproof.train("loans.csv", "rate", specification=claim(costly), **QUICK)
    assert training.proved and np.diff(scores_on_a_grid(training.onnx), axis=2).max() <= -0.6
    assert training.held_out.mean_error < 0.4


def test_a_model_may_fall_outside_the_region_in_which_it_rises():
    x = np.random.default_rng(0).uniform(0, 1, (500, 2))
    y = x[:, 1] + 2 * x[:, 0] - 6 * np.maximum(x[:, 0] - 0.6, 0)
    region = {"bounds": [[0, 0.4], [0, 1]], "change": {"x0": [0, 0.1]}}
    region["conditions"] = ["y0' >= y0 - 0.001"]
    training = netproof.train(x, y, specification={"region": [region]}, hidden=16, steps=600)
    assert training.proved and training.held_out.mean_error < 0.08


def test_a_model_is_trained_to_stay_near_another():
    x = np.random.default_rng(0).uniform(0, 1, (300, 2))
    netproof.train(x, x.sum(axis=1), out="other.onnx", **QUICK)
    region = {"bounds": [0, 1], "conditions": ["abs(y0' - y0) <= 0.2"]}
    near = {"other": "other.onnx", "region": [region]}
    training = netproof.train(x, 1.3 * x.sum(axis=1), specification=near, **QUICK)
    assert (
        training.proved and np.abs(native(training.onnx, x) - native("other.onnx", x)).max() <= 0.2
    )
    with pytest.raises(netproof.InputError, match="would replace"):
        netproof.train(x, x[:, 0], specification=near, out="other.onnx")


def test_a_claim_with_no_room_for_rounding_is_given_up_with_advice(cli):
    region = "bounds = { income = [0, 1e5], late = [0, 3] }\nchange = { income = [0, 9] }"
    Path("c.toml").write_text(f'version = 2\n[[region]]\n{region}\nconditions = ["y0\' >= y0"]\n')
    options = "--label=rate", "--hidden=4", "--steps=300", "--spec=c.toml", "--out=m.onnx"
    ran = cli("train", "loans.csv", *options)
    assert ran.status in (1, 3) and "more room" in " ".join(ran.out.split())


@pytest.mark.parametrize("norm", [1, 2])
def test_a_claim_on_a_ball_does_not_spread_to_its_box(norm):
    x = np.random.default_rng(0).uniform(-1, 1, (500, 4))
    most = 1.05 * 0.5 * 4 ** (1 - 1 / norm)  # a little over the greatest sum on the ball
    region = {"point": [0] * 4, "radius": 0.5, "norm": norm, "conditions": [f"y0 <= {most}"]}
    training = netproof.train(x, 1.15 * x.sum(axis=1), specification={"region": [region]}, **QUICK)
    assert training.proved and native(training.onnx, [[0.5] * 4])[0, 0] > 1.9


def test_a_claim_on_whole_numbers_and_groups_leaves_the_points_between_them_free():
    x = np.random.default_rng(0).uniform(0, 1, (400, 3))
    y = 1 - 2 * np.abs(x[:, 0] - 0.5) + 0.5 * (x[:, 1] + x[:, 2])  # 0.5 where it is claimed
    sets = {"integers": ["x0"], "one_hot": {"g": ["x1", "x2"]}}
    sets["region"] = [{"bounds": [0, 1], "conditions": ["y0 <= 0.45"]}]
    training = netproof.train(x, y, specification=sets, hidden=16, steps=600)
    assert training.proved and native(training.onnx, [[0.5, 1, 0], [0, 1, 1]]).min() > 0.7


@pytest.mark.parametrize("norm", ["1", "2", "inf"])
def test_held_out_rows_move_as_in_certify(cli, norm):
    loans(25, seed=1).to_csv("test.csv", index=False)
    options = "--label=rate --tolerance=0.7 --radius=income=5000,late=1,sex=any --integers=late"
    options = *options.split(), "--norm", norm, "--json"
    more = "--hidden=8", "--steps=300", "--test=test.csv", "--out=m.onnx"
    held = cli("train", "loans.csv", *options, *more).json["held_out"]
    certified = cli("certify", "m.onnx", "test.csv", *options).json
    assert 0 < held["holds"] == certified["holds"] < held["correct"]


@pytest.mark.parametrize(("norm", "radius"), [(1, 0.9), (2, 0.45)])
def test_training_in_a_ball_keeps_what_a_box_would_lose(norm, radius):
    """Each of 16 columns is 0.2 from the boundary, and all together 0.8 in L2 and 3.2 in L1."""
    random = np.random.default_rng(0)
    labels = random.integers(2, size=300)
    x = random.normal(0, 0.1, (300, 16)) + 0.2 * (2 * labels[:, None] - 1)
    assert netproof.train(x, labels, radius=radius, norm=norm, **QUICK).held_out.holds >= 29


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--norm 2", "--radius"),
        ("--radius 1 --norm 3", "no norm"),
        ("--radius 0.1,0.2", "one number"),
        ("--radius sex=1", "sex=any"),
        ("--radius 1 --integers income,rate", "'rate'"),
        ("--categories age", "'age'"),
        ("--one-hot pair=income,late", "neither 0 nor 1"),
        ("--test strange.csv", "no category 'boat'"),
        ("--spec short.toml", "an input for each category"),
        ("--spec loop.toml", "closed loop"),
    ],
)
def test_a_wrong_setting_is_refused(cli, options, words):
    loans(5).assign(home="boat").to_csv("strange.csv", index=False)
    region = '[[region]]\nbounds = [0, 1]\nconditions = ["y0 >= 0"]\n'
    Path("short.toml").write_text(f"version = 2\ninputs = 4\n{region}")
    loop = '[loop]\nstate = ["a"]\nnext = ["y0"]\nobserve = ["a", "1", "0", "a", "1", "0", "0"]\n'
    Path("loop.toml").write_text(f"version = 2\n{loop}{region}steps = 2\n")
    ran = cli("train", "loans.csv", "--label=rate", *options.split(), "--out=m.onnx")
    assert ran.status == 2 and words in " ".join(ran.err.split()) and not Path("m.onnx").exists()
