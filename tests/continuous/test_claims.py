"""What each key of a claim means in continuous time, and what is refused."""

import math
from fractions import Fraction

import pytest
from claims.classifiers import classifier
from claims.plants import CONTROLLER
from continuous.loops import COPY, cart, end_of, plant, verdicts
from problems import as_model
from proofs.subjects import chain

import netproof
from netproof.formats.models import save_network

HOLDS, VIOLATED = ["holds"] * 2, ["violated"] * 2
SWING = {"p": "v", "v": "-p"}
DECAY = {"x": "-x"}, {"x": [1, 2]}, 0.5


def decided(claim, model=COPY, **settings):
    return verdicts(netproof.verify(model, claim, timeout=120, **settings))


@pytest.mark.parametrize(
    ("key", "true", "false"),
    [
        ("conditions", "x >= 0.36", "x >= 0.37"),
        ("finally", "x <= 0.74", "x <= 0.73"),
        ("eventually", "x <= 0.74", "x <= 0.73"),
        ("eventually", "0.6 <= x <= 1.22", "0.8 <= x <= 0.9"),
        ("conditions", "x' >= 0.6*x", "x' >= 0.61*x"),  # a prime is about the samples
        ("conditions", "x >= 0.6*u", "x >= 0.61*u"),  # the output is held
        ("conditions", "x >= 0.6*x0", "x >= 0.61*x0"),  # and so is the model's input
        ("conditions", "u >= 0.36", "u >= 0.37"),
        ("conditions", "x < 2.001", "x < 2"),
        ("conditions", "x^2 + sin(x) > 0.49", "x^2 + sin(x) > 0.5"),
    ],
)
def test_each_kind_of_condition(key, true, false):
    assert decided(plant(*DECAY, 2, **{key: [true]})) == HOLDS
    assert decided(plant(*DECAY, 2, **{key: [false]})) == VIOLATED


@pytest.mark.parametrize(
    ("derivative", "bounds", "condition"),
    [
        ({"x": "-x"}, {"x": [1, 2]}, "x <= 2"),
        ({"x": "1 + x^2"}, {"x": [0, 0]}, "x >= 0"),
        ({"x": "1"}, {"x": [0, 0]}, "x >= 0"),
        ({"x": "-x", "k": "0"}, {"x": [1, 2], "k": [0, 1]}, "0 <= k <= 1"),
    ],
)
def test_a_run_may_start_on_the_limit(derivative, bounds, condition):
    assert decided(plant(derivative, bounds, 0.1, 5, conditions=[condition])) == HOLDS


def test_a_clock_makes_a_window_in_time():
    def claim(limit):
        bounds = {"x": [1, 2], "t": [0, 0]}
        return plant({"x": "-x", "t": "1"}, bounds, 0.5, 4, conditions=[f"t < 0.7 or x <= {limit}"])

    assert decided(claim(2 * math.exp(-0.7) + 1e-3)) == HOLDS
    assert decided(claim(2 * math.exp(-0.7) - 1e-2)) == VIOLATED


def test_a_condition_reads_a_disturbance_at_its_own_instant():
    """The run that rises most has had w = 1, and may then have w = -1."""
    loop = {"x": "w"}, {"x": [0, 0]}, 1, 1, {"w": [-1, 1]}
    assert decided(plant(*loop, conditions=["x - w <= 2.01"])) == HOLDS
    assert "holds" not in decided(plant(*loop, conditions=["x - w <= 1.9"]))
    assert decided(plant(*loop, conditions=["x + w <= 1.9"])) == VIOLATED


def test_forever_needs_the_runs_to_come_back():
    bounds = {"p": [-0.5, 0.5], "v": [-0.25, 0.25]}
    safe = cart(steps="forever", bounds=bounds, conditions=["abs(p) <= 0.54"])
    verified = netproof.verify(CONTROLLER, safe)
    assert verified and netproof.check(CONTROLLER, safe, verified.certificate, reference=True)
    assert (
        decided(cart(steps="forever", bounds=bounds, conditions=["p <= 0.53"]), CONTROLLER)
        == VIOLATED
    )
    drifting = plant({"x": "1e-6"}, {"x": [0, 1]}, 1, "forever", conditions=["x <= 2"])
    assert "lead back" in netproof.verify(COPY, drifting).results["real"].reason


def test_a_slow_failure_forever_is_found():
    claim = plant({"x": "x/10"}, {"x": [0.5, 1]}, 1, "forever", conditions=["x <= 20"])
    trace = netproof.verify(COPY, claim).counterexample
    assert end_of(claim, trace)["x"] > 20


@pytest.mark.parametrize(
    "region",
    [
        {"bounds": [-1, 1], "where": ["p^2 + v^2 <= 1"]},
        {"bounds": [-1, 1], "point": [0, 0], "radius": 1, "norm": 2},
        {"bounds": [-1, 1], "where": ["p + v <= 1", "p - v <= 1", "v - p <= 1", "p + v >= -1"]},
    ],
)
def test_only_runs_from_the_region_count(region):
    def claim(limit):
        whole = plant(SWING, None, 0.5, 3)
        return whole | {"region": [region | {"steps": 3, "conditions": [f"p <= {limit}"]}]}

    assert decided(claim(1.1)) == HOLDS
    trace = netproof.verify(COPY, claim(0.9)).counterexample
    assert sum(x * x for x in trace.input) <= 1 and end_of(claim(0.9), trace)["p"] > 0.9


def test_regions_have_their_own_boxes_and_lengths():
    claim = plant({"x": "-x^2"}, {"x": [1, 2]}, 0.5, 2, **{"finally": ["x <= 0.67"]})
    claim["region"].append({"bounds": {"x": [3, 4]}, "steps": 6, "finally": ["x <= 0.31"]})
    assert decided(claim) == HOLDS
    claim["region"][1]["finally"] = ["x <= 0.3"]
    assert netproof.verify(COPY, claim).counterexample.region == 1


def test_a_policy_chooses_among_actions():
    policy = as_model(chain(([[1], [-1]], [0, 0])))
    claim = plant({"x": "pick(argmax(up, down), -1, 1) - x/10"}, {"x": [0.9, 1]}, 0.25, 8)
    claim["outputs"] = ["up", "down"]
    for region, expected in [
        ({"conditions": ["x >= -0.26"]}, HOLDS),
        ({"conditions": ["x >= -0.01"]}, VIOLATED),
        ({"class": "up", "steps": 3}, HOLDS),
        ({"class": "up"}, VIOLATED),
        ({"class": "up", "steps": 3, "margin": 1}, VIOLATED),
    ]:
        assert decided(claim | {"region": [claim["region"][0] | region]}, policy) == expected


def test_a_whole_mode_that_never_changes_may_choose():
    claim = plant({"x": "pick(m, -x, -2*x)", "m": "0"}, {"x": [1, 1], "m": [0, 1]}, 0.5, 2)
    claim |= {"integers": ["m"]}
    for condition, expected in ("abs(x - 0.25) >= 0.1", HOLDS), ("x >= 0.14", VIOLATED):
        assert (
            decided(claim | {"region": [claim["region"][0] | {"finally": [condition]}]}) == expected
        )


def test_rounding_in_the_model_is_covered():
    """In binary32 the model loses all of x, so the state does not move."""
    lossy = as_model(chain(([[1]], [2**26]), ([[1]], [-(2**26)])))
    claim = plant({"x": "-u"}, {"x": [0.9, 1]}, 0.25, 4, **{"finally": ["x <= 0.5"]})
    real, rounded = decided(claim, lossy)
    assert real == "holds" != rounded


@pytest.mark.parametrize(
    ("derivative", "named"),
    [
        ("-sign(x)", "sign"),
        ("if(x > 0, -1, 1)", "if"),
        ("pick(argmax(x, 0), -1, 1)", "pick"),
        ("if(w > 0, -1, 1)", "if"),
        ("jump", "sign"),
    ],
)
def test_a_derivative_that_may_jump_is_refused_by_name(derivative, named):
    claim = plant({"x": derivative}, {"x": [1, 2]}, 0.1, 2, {"w": [-1, 1]}, conditions=["x > 0"])
    with pytest.raises(netproof.InputError, match=f"{named} may make the derivative jump"):
        netproof.verify(COPY, claim | {"define": {"jump": "sign(x - u)"}})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"period": None}, "loop.period: it is missing"),
        ({"period": 0}, "loop.period: expected a time"),
        ({"period": -1}, "loop.period: expected a time"),
        ({"period": "soon"}, "loop.period"),
        ({"next": ["x"]}, "not both"),
        ({"next": ["x"], "derivative": None}, "it goes with derivative"),
        ({"derivative": []}, "loop.derivative: expected a term for each"),
        ({"derivative": ["x'"]}, "cannot have a prime"),
        ({"derivative": ["1/(x - 1.5)"]}, "loop.derivative"),
        ({"derivative": {"y": "1"}}, "loop.derivative"),
    ],
)
def test_a_mistake_in_the_loop_is_named(change, message):
    claim = plant(*DECAY, 2, conditions=["x > 0"])
    claim["loop"] = {k: v for k, v in (claim["loop"] | change).items() if v is not None}
    with pytest.raises(netproof.InputError, match=message):
        netproof.verify(COPY, claim)


def test_a_period_may_be_a_ratio():
    claim = plant({"x": "1"}, {"x": [0, 0]}, "1/3", 3, **{"finally": ["x <= 0.99"]})
    assert netproof.verify(COPY, claim).counterexample.times == tuple(
        Fraction(n, 3) for n in range(4)
    )


@pytest.mark.parametrize("arithmetic", ["real", "float32"])
@pytest.mark.parametrize("limit", [1.25, 0.75])
def test_the_margin_encloses_the_least_slack(limit, arithmetic):
    claim = plant(SWING, {"p": [0, 0], "v": [0.9, 1]}, 1, 3, conditions=[f"p <= {limit}"])
    found = netproof.margin(COPY, claim, arithmetic=arithmetic)
    assert limit - 1.001 < found.lower <= limit - 1 <= found.upper < limit - 0.999
    assert found.point == (0, 1) and bool(found) == (limit > 1)


def test_the_range_encloses_every_instant():
    found = netproof.ranges(COPY, plant(SWING, {"p": [0, 0], "v": [0.9, 1]}, 1, 3))
    truth = {"u": (0, math.sin(2)), "p": (0, 1), "v": (math.cos(3), 1)}
    assert found.finished and set(found.names) == set(truth)
    for n, (least, most) in enumerate(map(truth.get, found.names)):
        assert least - 0.01 < found.lower[n] <= least and most <= found.upper[n] < most + 0.01
        assert (found.least_seen[n], found.greatest_seen[n]) == pytest.approx(
            (least, most), abs=1e-4
        )


def test_a_range_follows_the_worst_disturbance():
    claim = plant(
        {"p": "v", "v": "-p + w"}, {"p": [0, 0], "v": [0, 0]}, math.pi / 2, 4, {"w": [-1, 1]}
    )
    found = netproof.ranges(COPY, claim, timeout=5)
    assert 4 <= found.upper[found.names.index("p")] < 7


def test_a_range_of_a_blow_up_has_no_bound():
    found = netproof.ranges(COPY, plant({"x": "x^2"}, {"x": [0.9, 1]}, 0.3, 4))
    assert set(found.upper) == {None} and "blows up" in found.notes[-1]


def test_a_region_that_ends_early_need_not_outlast_the_others():
    claim = plant({"x": "x^2"}, {"x": [1, 1]}, 0.25, 2, conditions=["x <= 3"])
    claim["region"].append({"bounds": {"x": [-2, -1]}, "steps": 12, "conditions": ["x >= -4"]})
    assert decided(claim) == HOLDS


def test_a_tank_may_break_a_claim_before_it_runs_dry():
    claim = plant({"h": "-sqrt(h)"}, {"h": [1, 1]}, 3, 1, conditions=["h >= 0.5"])
    assert end_of(claim, netproof.verify(COPY, claim).counterexample)["h"] < 0.5


def test_a_disturbance_may_differ_at_the_sample_that_reads_it():
    loop = {"x": "u - w"}, {"x": [0, 0]}, 1, 1, {"w": [-1, 1]}, ["w"]
    assert decided(plant(*loop, conditions=["x <= 0.9"])) == VIOLATED
    assert decided(plant(*loop, conditions=["x <= 2.01"])) == HOLDS


def test_a_rate_limit_is_followed_through_its_kinks():
    claim = plant({"x": "clip((1 - x)/0.05, -2, 2)"}, {"x": [0, 0.1]}, 0.1, 10)
    claim["region"][0] |= {"conditions": ["x <= 1.05"], "finally": ["x >= 0.95"]}
    assert decided(claim) == HOLDS


def test_a_witness_starts_in_the_region_in_its_own_arithmetic(tmp_path):
    """In binary32 the copy of x is that large only if x is above 2^24 + 1."""
    save_network(chain(([[1]], [0])), tmp_path / "copy.onnx")
    region = {"where": ["V(x) >= 16777216.5"], "conditions": ["x >= 16777216.9"]}
    claim = plant({"x": "0"}, {"x": [2**24, 2**24 + 2]}, 1, 1, **region)
    real, rounded = decided(claim | {"networks": {"V": tmp_path / "copy.onnx"}})
    assert real == "violated" != rounded


def test_a_margin_and_a_run_are_about_a_softmax_and_not_its_scores():
    """The scores differ by 0.4, and the outputs by tanh(0.2)."""
    model, loop = classifier("softmax"), ({"k": "0", "t": "1"}, {"k": [1, 1], "t": [0, 0]}, 1, 1)
    claim = plant(*loop, observe=["0.4*k", "0*k"]) | {"outputs": ["a", "b"]}
    claim["region"][0]["conditions"] = ["if(t > 0.5, 1, 0) < 0.5 or a > b", "t <= 100"]
    found = netproof.margin(model, claim)
    assert found.lower <= math.tanh(0.2) + 1e-8 and found.upper == pytest.approx(0.1974, abs=1e-3)
    claim["region"][0]["conditions"] = ["a < b"]
    row = netproof.verify(model, claim).counterexample.run[0]
    assert float(row["a"] - row["b"]) == pytest.approx(math.tanh(0.2))


@pytest.mark.parametrize("where", ["x < 1", "x^2 < 1", "abs(x - 0.5) <= 0.5"])
def test_the_worst_run_may_start_on_an_edge_of_where(where):
    def claim(limit):
        return plant(
            {"x": "1"}, {"x": [0, 2]}, 0.25, 2, where=[where], conditions=[f"x <= {limit}"]
        )

    assert 0.99 < netproof.verify(COPY, claim(1.49)).counterexample.input[0] <= 1
    found = netproof.margin(COPY, claim(2))
    assert 0.49 < found.lower <= 0.5 <= found.upper < 0.51


def test_a_margin_in_a_region_with_a_hole_and_a_mode():
    region = {"where": ["abs(x - 1.07) >= 0.02"], "eventually": ["max(x, u) <= 1.42"]}
    claim = plant({"x": "k*x/10", "k": "0"}, {"x": [0.82, 1.32], "k": [0, 1]}, 0.25, 4, **region)
    found = netproof.margin(COPY, claim | {"integers": ["k"]})
    assert 0.09 < found.lower <= Fraction(1, 10) <= found.upper < 0.11
