"""Whole numbers, one-hot groups and balls in TOML: what they mean, and what is refused."""

import json
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from claims.plants import CONTROLLER, cart
from problems import as_model
from proofs.subjects import chain, random_network

import netproof
from netproof.analyses.loading import load_problem
from netproof.checker.claim import claims
from netproof.formats.models import save_network
from netproof.formats.toml.draft import read_toml
from netproof.formats.toml.writer import toml_text
from netproof.model.network import Activation
from netproof.model.verdict import Arithmetic
from netproof.runtimes.model import WholeInput
from netproof.search.cellwise.compared import compared_inputs

# score = income + late + 2·own + 4·rent
SCORE = as_model(chain(([[1, 1, 0, 2, 4]], [0])))
HEAD = {
    "inputs": ["income", "late", "home_free", "home_own", "home_rent"],
    "outputs": ["score"],
    "integers": ["late"],
    "one_hot": {"home": ["home_free", "home_own", "home_rent"]},
}
BOUNDS = {"income": [0, 1], "late": [0, 3]}
POINT = {"income": 0.5, "late": 1, "home": "home_own"}
SUM = as_model(chain(([[1, 1]], [0])))


def loan(*conditions, head=HEAD, **region):
    start = {} if "point" in region else {"bounds": BOUNDS}
    return head | {"region": [start | {"conditions": list(conditions)} | region]}


def extremes(model, claim):
    found = netproof.ranges(model, claim, timeout=20)
    assert found.least_seen[-1] - found.lower[-1] < 0.01 > found.upper[-1] - found.greatest_seen[-1]
    return [pytest.approx(float(x[-1]), abs=1e-4) for x in (found.least_seen, found.greatest_seen)]


@pytest.mark.parametrize(
    ("region", "expected"),
    [
        ({}, [0, 8]),
        ({"bounds": BOUNDS | {"home": ["home_free", "own"], "late": [0.5, 2.9]}}, [1, 5]),
        ({"where": ["late > 1", "home_free == 0"]}, [4, 8]),
        ({"where": ["2*late + 3*home_rent <= 4.5"]}, [0, 5]),
        ({"point": POINT, "radius": 1.5}, [1, 6]),
        ({"point": POINT, "radius": {"late": 1}}, [2.5, 4.5]),
        ({"point": POINT, "radius": {"income": 2, "late": 1}, "norm": 1}, [1.5, 5.5]),
        ({"point": POINT, "radius": {"income": 1, "late": 1.25}, "norm": 2}, [1.9, 5.1]),
        (
            {"bounds": BOUNDS, "point": {"income": 0}, "radius": {"income": 0.5}, "norm": 2},
            [0, 7.5],
        ),
        ({"change": {"home": "any"}}, [-4, 4]),
        ({"change": {"late": "any"}}, [-3, 3]),
        ({"change": [-1.5, 0.5]}, [-2.5, 0.5]),
        ({"point": POINT, "change": {"home": "ANY"}}, [-2, 2]),
    ],
)
def test_the_range_is_over_just_the_points_that_are_meant(region, expected):
    assert extremes(SCORE, loan(**region)) == expected


def test_only_the_region_that_says_any_lets_the_category_change():
    fair, rising = loan("abs(score' - score) <= 4.01", change={"home": "any"}), loan("")
    rising["region"][0] |= {"change": {"income": [0, 1]}, "conditions": ["score' >= score - 0.01"]}
    assert netproof.verify(SCORE, fair | {"region": fair["region"] + rising["region"]})
    rising["region"][0]["conditions"] = ["score' <= score + 0.5"]
    found = netproof.verify(SCORE, fair | {"region": fair["region"] + rising["region"]})
    first, second = found.counterexample.categories
    assert found.counterexample.region == 1 and first == second


def test_a_comparison_of_whole_numbers_has_no_tie_to_round():
    claim = loan("late' == late or score' >= score + 0.99", change={"late": [0, 1]})
    assert netproof.verify(SCORE, claim)
    assert netproof.verify(SCORE, claim | {"integers": []}).verdict == "violated"
    assert netproof.margin(SCORE, loan("late <= 5 and score < 99"), arithmetic="real").upper == 2


def test_twenty_flags_are_one_region_and_take_few_cells():
    model = as_model(random_network(3, (20, 12, 1), kinds=[Activation.RELU]))
    corners = (np.arange(2**20)[:, None] >> np.arange(20) & 1).astype(np.float32)
    first, last = model.network.layers
    h = np.maximum(corners @ first.map.dense().T.astype(np.float32) + first.bias, 0)
    reads = np.hstack([[corners, h][source] for source in last.sources])
    most = float((reads @ last.map.dense().T + last.bias).max())
    for gap, verdict in (0.05, "holds"), (-0.05, "violated"):
        region = {"bounds": [0, 1], "conditions": [f"y0 <= {most + gap}"]}
        claim = {"integers": [f"x{i}" for i in range(20)], "region": [region]}
        found = netproof.verify(model, claim, timeout=60)
        assert found.verdict == verdict and found.cells < 2**14


def test_counterexamples_and_pages_name_categories(cli, tmp_path):
    model, claim, page = tmp_path / "m.onnx", tmp_path / "c.toml", tmp_path / "page.html"
    save_network(SCORE.network, model)
    head = "".join(
        f"{key} = {json.dumps(HEAD[key])}\n" for key in ("inputs", "outputs", "integers")
    )
    head += f"[one_hot]\nhome = {json.dumps(HEAD['one_hot']['home'])}\n"
    region = "[[region]]\nbounds = { income = [0, 1], late = [0, 3] }\n"
    for more in (
        "conditions = 'score < 7.5'",
        "change = {home = 'any'}\nconditions = \"score' < 7.5\"",
    ):
        claim.write_text(f"version = 2\n{head}{region}{more}")
        said = cli("verify", model, claim).out
        assert " rent" in said and "home_rent" not in said
        run = cli("verify", model, claim, "--json").json["results"]["real"]["counterexample"]["run"]
        assert run[-1]["home"] == "rent" and run[-1]["late"] == "3"
        assert cli("report", model, claim, "--out", page).status == 1
        assert "home is free, own or rent" in page.read_text().replace("\N{NO-BREAK SPACE}", " ")
        assert "0 <= late <= 3, a whole number" in cli("show", claim).out


@pytest.mark.parametrize(
    ("claim", "words"),
    [
        (loan("score > 0", bounds=BOUNDS | {"late": [0.2, 0.7]}), "bounds: late: it is a whole"),
        (loan("score > 0", point=POINT | {"late": 2.56}), "late: it is a whole number, but 2.56"),
        (loan("score > 0", where="0.2 < late < 0.7"), "it is empty"),
        (loan("score > 0", where="2*late + 4*home_own == 3"), "empty"),
        (loan("score' > 0", change={"late": [0.2, 0.7]}), "change: late: it is a whole"),
        (loan("score > 0", point=POINT | {"home": "rnt"}), "home: there is no category 'rnt'; did"),
        (loan("score > 0", point={"income": 0, "late": 0}), "nothing is given for home"),
        (loan("score > 0", where="home_own == 1 and home_rent == 1"), "where leaves home no value"),
        (loan("score' > 0", change={"income": "any"}), 'income: "any" is for a one-hot group'),
        (loan("score' > 0", change={"home_own": [0, 1]}), 'write home = "any"'),
        (loan("score' > 0", point=POINT, change={"late": "any"}), 'what "any" means'),
        (loan("score > 0", point=POINT, radius={"home": 1}), "radius: home: categories have no"),
        (loan("score > 0", point=POINT, radius={"income": -1}), "radius: -1 is negative"),
        (loan("score > 0", point=POINT, radius=1, norm=3), 'norm: expected 1, 2 or "inf"'),
        (loan("score > 0", norm=2), "norm: it is that of a ball"),
        (
            loan("score > 0", point=POINT, radius=1, norm=2, where=["income >= 1.4", "late >= 2"]),
            "empty",
        ),
        (loan("score > 0") | {"integers": ["score"]}, "integers: 'score' is an output"),
        (
            loan("score > 0") | {"one_hot": {"late": ["x2", "x3"]}},
            "one_hot.late: a group needs a name",
        ),
        (loan("score > 0") | {"one_hot": {"g": ["x2"]}}, "one_hot.g: a group needs two"),
        (
            loan("score > 0") | {"one_hot": {"g": ["x2", "x3"], "h": ["home_own", "x4"]}},
            "one_hot.h: home_own is already in the group g",
        ),
    ],
)
def test_a_mistake_is_named_with_its_key(claim, words):
    with pytest.raises(netproof.InputError, match=words):
        netproof.verify(SCORE, claim)


def coded(**whole):
    return replace(SUM, whole_inputs={1: WholeInput(**{"least": 0, "most": 2} | whole)})


def test_a_model_says_which_of_its_inputs_are_whole_and_what_they_are_called():
    model, names = coded(categories=("low", "mid", "high")), {"inputs": ["x", "level"]}
    region = {"bounds": {"x": [0, 0.5]}, "conditions": ["y0 < 2"]}
    found = netproof.verify(model, names | {"region": [region]}, arithmetic="real")
    assert found.counterexample.input[1] == 2
    region["bounds"]["level"] = ["low", "mid"]
    assert netproof.verify(model, names | {"region": [region]}, arithmetic="real")
    region["bounds"]["level"] = "top"
    with pytest.raises(netproof.InputError, match="level: there is no category 'top'"):
        netproof.verify(model, names | {"region": [region]})


@pytest.mark.parametrize(
    "region", [{"bounds": [0, 3]}, {"bounds": [0, 2], "change": [0, 1], "conditions": ["y0' < 9"]}]
)
def test_no_run_may_leave_the_values_that_the_model_takes(region):
    claim = {"region": [{"conditions": ["y0 < 9"]} | region]}
    for job in netproof.verify, netproof.ranges:
        with pytest.raises(netproof.InputError, match="from 0 to 2 there, but it can be 3"):
            job(coded(), claim)


def test_a_loop_may_not_give_a_fraction_to_a_whole_input():
    with pytest.raises(netproof.InputError, match=r"loop\.observe: x1: the model takes only whole"):
        netproof.verify(coded(), cart(conditions=["u < 9"]))


def test_a_counterexample_is_never_in_a_gap_between_categories():
    model = coded(least=10, most=30, values=(10, 20, 30))
    region = {"bounds": [[0, 0], [10, 30]], "conditions": ["y0 < 15 or y0 > 25"]}
    assert (
        netproof.verify(model, {"region": [region]}, arithmetic="real").counterexample.input[1]
        == 20
    )


def test_radius_moves_whole_numbers_by_whole_steps_and_leaves_categories():
    found = netproof.radius(SCORE, loan("score < 6", point=POINT), limit=4, precision=0.25)
    assert (found.proved, found.refuted) == (Fraction(5, 4), Fraction(3, 2))


def test_sets_are_written_as_toml_that_reads_back():
    region = {"point": POINT, "radius": {"income": 1 / 3, "late": 2}, "norm": 1}
    rows = load_problem(SCORE, loan("score > 0", **region)).specification
    assert read_toml(toml_text(rows)).linear().digest == rows.digest


DISC = {"bounds": [-1, 1], "where": ["2*x0^2 + 2*(x1 - 0.25)^2 <= 0.5"]}


@pytest.mark.parametrize(("level", "verdict"), [(0.958, "holds"), (0.956, "violated")])
def test_a_ball_that_where_spells_out_takes_one_cell(level, verdict):
    claim = {"region": [DISC | {"conditions": [f"y0 <= {level}"]}]}
    found = netproof.verify(SUM, claim, jobs=1)
    assert found.verdict == verdict and (not found or found.cells == 1)


def test_a_certificate_that_knows_nothing_of_a_spelled_ball_still_counts():
    claim = {"region": [DISC | {"conditions": ["y0 <= 1.1"]}]}
    problem = load_problem(SUM, claim)
    options = netproof.search.options.Options()
    found = netproof.analyses.verify.verify(problem.as_spelled(), ["real"], options)
    assert found.certificate.specification_digest != problem.specification.digest
    assert netproof.check(SUM, claim, found.certificate)


def test_groups_that_where_spells_out_are_found():
    flags = [f"x{i} == 0 or x{i} == 1" for i in (2, 3, 4)]
    claim = {"region": [{"bounds": [0, 1], "where": [*flags, "x2 + x3 + x4 == 1"]}]}
    claim["region"][0]["conditions"] = ["y0 <= 6.01"]
    assert load_problem(SCORE, claim).specification.regions[0].one_hot == ((2, 3, 4),)
    assert netproof.verify(SCORE, claim)


def test_forever_from_a_ball_needs_a_return_to_the_ball_and_not_to_its_box():
    """A turn of 45 degrees that stretches by 1.13 takes the ball's axes out of it, but not out of
    its box. Every run then grows without end."""
    claim = cart(bounds=None, point=[0, 0], radius=1, norm=1, steps="forever")
    claim["loop"]["next"] = ["0.8*p - 0.8*v", "0.8*p + 0.8*v"]
    claim["region"][0]["conditions"] = ["abs(p) <= 3"]
    assert netproof.verify(CONTROLLER, claim, timeout=20).verdict == "violated"
    claim["loop"]["next"] = ["0.4*p - 0.4*v", "0.4*p + 0.4*v"]
    assert netproof.verify(CONTROLLER, claim, timeout=20)


def test_forever_needs_a_whole_state_to_stay_whole():
    claim = cart(bounds=[0, 1], steps="forever", conditions=["abs(p - 0.5) >= 0.2"])
    claim["loop"]["next"], claim["integers"] = ["0.75*p", "v"], ["p"]
    with pytest.raises(netproof.InputError, match="p must stay a whole number"):
        netproof.verify(CONTROLLER, claim)


def test_a_whole_disturbance_takes_only_whole_values():
    claim = cart(bounds=[0, 0], steps=3, conditions=["abs(p - 0.5) >= 0.4"])
    claim["loop"] |= {"next": ["p + w", "v"], "disturbance": {"w": [-0.5, 1.5]}}
    assert netproof.verify(CONTROLLER, claim).verdict == "violated"
    assert netproof.verify(CONTROLLER, claim | {"integers": ["w"]})


@pytest.mark.parametrize("norm", [1, 2])
def test_a_counterexample_may_be_at_the_tip_of_a_ball_on_a_whole_input(norm):
    region = {"point": POINT, "radius": {"income": 0.1, "late": 1}, "norm": norm}
    found = netproof.verify(SCORE, loan("score < 4", **region), timeout=20)
    assert found.counterexample.input[:2] == (Fraction(1, 2), 2)


def test_widening_a_fixed_input_does_not_keep_what_was_true_only_of_its_value():
    region = {"point": [0, 0], "conditions": ["x0 + x1 <= 0.2 or y0 > 9"]}
    found = netproof.radius(SUM, {"integers": ["x1"], "region": [region]}, limit=1, precision=0.1)
    assert found.proved <= Fraction(1, 5)
    region["conditions"] = ["if(x0 > 0.1, -1, y0 + 1) > 0"]
    with pytest.raises(netproof.InputError, match="is not linear"):
        netproof.radius(SUM, {"region": [region]})


def test_a_query_is_about_fractions_even_if_the_model_declares_a_group(tmp_path):
    model, query = replace(SUM, one_hot={"g": (0, 1)}), tmp_path / "q.vnnlib"
    declared = "".join(f"(declare-const {name} Real)" for name in ("X_0", "X_1", "Y_0"))
    bounds = "".join(f"(assert (>= X_{i} 0))(assert (<= X_{i} 1))" for i in (0, 1))
    query.write_text(f"{declared}{bounds}(assert (<= Y_0 0.5))")
    assert netproof.verify(model, query).verdict == "violated"
    assert netproof.verify(model, {"region": [{"bounds": [0, 1], "conditions": ["y0 > 0.5"]}]})


def test_an_input_that_is_fixed_at_a_whole_value_is_not_whole_once_it_is_widened():
    region = {"point": [0, 0], "conditions": ["y0 <= 0.05 or abs(x1) < 0.1"]}
    found = netproof.radius(SUM, {"integers": ["x0"], "region": [region]})
    assert 0.09 < found.proved < Fraction(1, 10)


def test_a_batch_does_not_keep_a_result_once_a_later_branch_has_changed(cli, tmp_path):
    save_network(as_model(chain(([[1]], [0]))).network, tmp_path / "m.onnx")
    (tmp_path / "list.csv").write_text("m.onnx,c.toml,20\n")
    for later, verdict in ("s - 2", "holds"), ("s + 20", "violated"):
        (tmp_path / "c.toml").write_text(
            f'version = 2\n[loop]\nstate = ["s"]\nnext = ["if(s <= 1, s + 2, {later})"]\n'
            '[[region]]\nbounds = [0.25, 0.5]\nsteps = "forever"\nconditions = ["y0 <= 10"]\n'
        )
        cli("batch", tmp_path / "list.csv", "--out", tmp_path / "out.csv")
        assert f",{verdict}," in (tmp_path / "out.csv").read_text()


def test_a_compared_category_is_split_before_the_other_inputs():
    claim = loan("abs(score' - score) <= 9", change={"home": "any"})
    model = as_model(chain((np.eye(5), np.zeros(5)), ([[1, 1, 0, 2, 4]], [0])))
    problem = load_problem(model, claim)
    first = next(claims(problem.network, problem.specification, frozenset(Arithmetic), 0))
    assert np.flatnonzero(compared_inputs(first)).tolist() == [2, 3, 4, 5, 6, 7]
