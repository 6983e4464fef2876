"""A claim about a model that ends in a softmax or an argmax is true of the model's own outputs."""

import itertools
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from claims.classifiers import (
    ENDINGS,
    ML,
    UINT8,
    classifier,
    int8,
    on,
    quantised,
    runner,
    verdicts,
    wins,
)
from cli.cases import query, read_results
from onnx import TensorProto
from problems import problem

import netproof
from netproof.formats.onnx.labels import labels_of
from netproof.model.specification import Region, Row, Specification
from netproof.runtimes.model import Evaluation, Model
from netproof.runtimes.onnxruntime.softmax import kernel_doubt

HOLDS, VIOLATED = ["holds"] * 2, ["violated"] * 2
CLEAR, CLOSE, TIED = [[0, 0], [0.5, 1]], [[0, 0], [1e-9, 1]], [[0, 0], [0, 0]]
SURE = [[0.95, 1], [-1, -0.95]]  # where the first probability is from 0.869 to 0.881
SCORES, OWN = {"scores": True}, {"scores": False}
LOOP = {"loop": {"state": ["a", "b"], "next": ["a", "b"]}}


def on_scores(model, claim):
    return problem(model, claim).on_scores(list(netproof.Arithmetic)).specification


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_class_holds_only_where_the_model_gives_it(ending, tmp_path):
    model = classifier(ending)
    verified = netproof.verify(model, on(CLEAR, label=1), certificate=tmp_path / "proof")
    assert verdicts(verified) == HOLDS
    assert netproof.check(model, on(CLEAR, label=1), tmp_path / "proof", arithmetic="both")
    close = netproof.verify(model, on(CLOSE, label=1)).results["float32"]
    if wins(runner(model)([0, 1e-9]), 1):
        assert close
    else:
        assert not wins(runner(model)(close.counterexample.input), 1)


@pytest.mark.parametrize("ending", ["softmax, first", "uint8", "int8"])
@pytest.mark.parametrize(
    "more",
    [
        {"change": [0, 0.125]},
        {"where": ["x1^2 <= 0.9"]},
        {"keys": LOOP, "steps": 2},
        {"keys": LOOP, "steps": "forever"},
    ],
    ids=["pair", "where", "loop", "forever"],
)
def test_so_does_it_in_a_graph(ending, more):
    model = classifier(ending)
    verified = netproof.verify(model, on(CLEAR, label=1, **more))
    assert verdicts(verified) == HOLDS
    assert netproof.check(
        model, on(CLEAR, label=1, **more), verified.certificate, arithmetic="both"
    )
    trace = netproof.verify(model, on(CLOSE, label=1, **more)).results["float32"].counterexample
    points = [trace.input, trace.choices[-2:]]
    assert trace.condition == "class 1" and not all(wins(runner(model)(x), 1) for x in points)


def test_the_other_models_ending_counts(tmp_path):
    plain, other = classifier(lambda g, x: g.Relu(x)), tmp_path / "other.onnx"
    other.write_bytes(classifier("uint8").SerializeToString())
    near, keys = [[0, 0], [0.001, 1]], {"other": other}
    assert verdicts(netproof.verify(plain, on(near, label=1, keys=keys))) == VIOLATED
    assert netproof.verify(plain, on(near, label=1, keys=keys | SCORES))
    with pytest.raises(netproof.InputError, match="scores = false"):
        netproof.verify(plain, on(near, "y1' >= y1 - 2", keys=keys))


@pytest.mark.parametrize(("ending", "winner"), [("first", 0), ("last", 1)])
def test_an_argmax_settles_a_tie(ending, winner):
    model, loser = classifier(ending), 1 - winner
    assert wins(runner(model)([0, 0]), winner)
    verified = netproof.verify(model, on(TIED, label=winner))
    assert verified and netproof.check(model, on(TIED, label=winner), verified.certificate)
    assert netproof.verify(model, on(TIED, f"y{winner} >= y{loser}"))
    assert netproof.radius(model, point=[0, 0], limit=0)
    for claim in (
        on(TIED, label=loser),
        on(TIED, label=loser, margin=0),
        on(TIED, f"y{loser} >= y{winner}"),
    ):
        assert verdicts(netproof.verify(model, claim)) == VIOLATED


@pytest.mark.slow
@pytest.mark.parametrize("width", [2, 3, 5])
@pytest.mark.parametrize("ending", ["uint8", "int8", "int8 in 256", "softmax"])
def test_whatever_is_unsafe_after_the_ending_is_unsafe_on_the_scores(ending, width):
    model, random = classifier(ending, width), np.random.default_rng(width)
    network, run, box, only_after = netproof.load(model), runner(model), (Fraction(0),) * width, 0

    def below(i, j, strict=False):
        return Row(tuple(sorted([(i, Fraction(1)), (j, Fraction(-1))])), (), Fraction(0), strict)

    rows = [
        below(*pair, s) for pair in itertools.permutations(range(width), 2) for s in (False, True)
    ]
    for turn in range(40):
        cases = tuple(tuple(random.choice(rows, n)) for n in random.integers(1, 3, 2))
        region = Region(
            "r", box, box, cases if turn % 2 else tuple((below(0, j),) for j in range(1, width))
        )
        claim = Specification(width, width, (region,))
        (stronger,) = on_scores(network, claim).regions
        assert () not in stronger.cases
        spread = 1 if "int8" in ending.split() else 5
        for _ in range(60):
            levels = random.choice([-120, 0, 120], width) * spread + random.integers(-3, 4, width)
            s = levels / 64 * (20 if ending == "softmax" else 1)
            s, y = (list(map(Fraction, values.tolist())) for values in (s, run(s)))
            if region.is_unsafe(box, y):
                assert stronger.is_unsafe(box, s)
                only_after += not region.is_unsafe(box, s)
    assert only_after or width == 2  # some ties were met


@pytest.mark.parametrize("width", [2, 10, 300])
def test_the_least_lead_that_is_proved_gets_a_code_of_its_own(width):
    model, random = classifier("uint8", width), np.random.default_rng(0)
    claim = netproof.load_specification(on([0, 0], label=0), netproof.load(model))
    (region,) = on_scores(model, claim).regions
    gap, run = -float(region.cases[0][0].constant), runner(model)
    for turn in range(200):
        lower = random.exponential(10.0 ** random.uniform(-4, 0), width - 1) * bool(turn)
        assert wins(run([0, *(-gap - lower)]), 0)
    assert gap < 0.005 * width + 0.01


def test_nothing_is_proved_where_both_probabilities_saturate():
    model = classifier(lambda g, x: quantised(g, g.Softmax(x), np.float32(1 / 1024), np.uint8(0)))
    assert not wins(runner(model)([0, 1]), 1)
    assert verdicts(netproof.verify(model, on(CLEAR, label=1))) == VIOLATED


def test_a_runtime_whose_kernel_wraps_gets_no_float32_proof(monkeypatch):
    model = classifier("int8 in 256")
    assert kernel_doubt(netproof.load(model)) is None
    run = Model.run

    def wrapped(model, x, how):
        return run(model, x, how) * np.float32(how is not Evaluation.NATIVE)

    monkeypatch.setattr(Model, "run", wrapped)
    for claim in on(CLEAR, label=1), on(CLEAR, "p1 >= 0.5"), on(CLEAR, "y1 >= 0.5", keys=OWN):
        real, float32 = netproof.verify(model, claim).results.values()
        assert real and "wraps" in float32.reason


def test_scales_that_differ_by_class_are_computed():
    def ending(g, x):
        codes = g.QuantizeLinear(g.Softmax(x), *UINT8)
        return g.DequantizeLinear(codes, np.float32([1 / 16, 1 / 256]), np.uint8([0, 0]))

    model = classifier(ending)
    assert wins(runner(model)([0, 1]), 0)
    assert netproof.verify(model, on(CLEAR, label=1)).verdict == "violated"
    for claim in on(CLEAR, "p0 <= 1"), on(CLEAR, "y0 >= 0", keys=SCORES):
        with pytest.raises(netproof.InputError, match=r"probabilities already|not at hand"):
            netproof.verify(model, claim)


def looked_up(labels, cast=None):
    def ending(g, x):
        position = g.ArgMax(x, axis=1)
        label = g.ArrayFeatureExtractor(np.array(labels), position, **ML)
        return g.Cast(label, to=cast) if cast else label

    return ending


@pytest.mark.parametrize(
    "ending",
    [
        looked_up([3, 3]),
        looked_up([3]),
        looked_up(["a", "a"]),
        looked_up([2**24, 2**24 + 1], TensorProto.FLOAT),
        looked_up(np.float32([0.25, 0.75]), TensorProto.INT64),
        lambda g, x: g.ZipMap(g.Softmax(x), classlabels_int64s=[1, 1], **ML),
        lambda g, x: g.ZipMap(x, classlabels_strings=["a", "a"], **ML),
        lambda g, x: [g.ArgMax(x, axis=1), g.ArgMax(x, axis=1, select_last_index=1)],
        lambda g, x: g.QuantizeLinear(g.Cast(g.ArgMax(x, axis=1), to=TensorProto.FLOAT), *UINT8),
    ],
)
def test_an_ending_that_confuses_classes_is_refused(ending):
    assert netproof.load(classifier(looked_up([3, 4], TensorProto.FLOAT))).head == "ArgMax"
    with pytest.raises(netproof.InputError):
        netproof.verify(classifier(ending), on(CLEAR, label=1))


def test_a_float64_softmax_that_is_cast_to_float32_has_no_float32_proof():
    def ending(g, x):
        return g.Cast(g.Softmax(g.Cast(x, to=TensorProto.DOUBLE)), to=TensorProto.FLOAT)

    model = classifier(ending)
    assert not wins(runner(model)([0, 1e-9]), 1)
    assert not netproof.verify(model, on(CLOSE, label=1), arithmetic="float32")


def test_a_label_beside_the_probabilities_keeps_the_softmax():
    def ending(g, x):
        return [g.ArgMax(x, axis=1), g.ZipMap(g.Softmax(x), classlabels_int64s=[0, 1], **ML)]

    model = classifier(ending)
    assert verdicts(netproof.verify(model, on(CLOSE, label=1))) == ["holds", "violated"]
    assert netproof.verify(model, on(SURE, "y0 <= 0.89", keys=OWN))


USES = {
    "threshold": lambda keys: on(SURE, "y0 >= 0.9", keys=keys),
    "version 1": lambda keys: on(
        SURE, "y0 >= 0.9", keys={"version": 1, "inputs": 2, "outputs": 2} | keys
    ),
    "margin": lambda keys: on(SURE, label=0, margin=1, keys=keys),
    "term": lambda keys: on(SURE, "y0^2 >= 0.85", keys=keys),
    "where": lambda keys: on(SURE, "x0 >= 0.97", where=["y0 >= 0.98 or y1 >= 0.1"], keys=keys),
    "pair": lambda keys: on(SURE, "y0' - y0 >= 0.4", change={"x0": [0.5, 1]}, keys=keys),
    "plant": lambda keys: on(
        SURE,
        "b <= -0.95",
        steps=2,
        keys={"loop": {"state": ["a", "b"], "next": ["a", "b + y1"]}} | keys,
    ),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
@pytest.mark.parametrize("ending", ["softmax", "uint8", "first"])
def test_any_other_use_needs_the_key(ending, use):
    """Each is true of the scores, and false of the probabilities."""
    model = classifier(ending)
    for job in netproof.verify, netproof.margin, netproof.ranges, netproof.assert_holds:
        with pytest.raises(netproof.InputError, match=r"scores = true"):
            job(model, use({}))
    assert netproof.verify(model, use(SCORES))
    if ending == "first":
        with pytest.raises(netproof.InputError, match="index that ArgMax gives"):
            netproof.verify(model, use(OWN))
    else:
        assert verdicts(netproof.verify(model, use(OWN))) == VIOLATED


def test_naming_the_index_of_an_argmax_says_so():
    with pytest.raises(netproof.InputError, match="final ArgMax chooses among 2 scores"):
        netproof.verify(classifier("first"), on(SURE, "action <= 1", keys={"outputs": ["action"]}))


def test_a_probability_rounds_as_the_model_does():
    sure = [[10, 11], [0, 1]]
    assert runner(classifier("uint8"))([11, 0])[0] == 255 / 256
    assert verdicts(netproof.verify(classifier("uint8"), on(sure, "p0 >= 0.999"))) == VIOLATED
    assert netproof.verify(classifier("uint8"), on(sure, "p0 >= 0.99", "y0 >= 9", keys=SCORES))
    for ending in "softmax", "log", "first":
        assert netproof.verify(classifier(ending), on(sure, "p0 >= 0.999", label=0))
    far = on([[17, 18], [0, 0]], "p0 < 1")
    assert runner(classifier("softmax"))([18, 0])[0] == 1
    assert verdicts(netproof.verify(classifier("softmax"), far)) == ["holds", "violated"]


def test_a_probability_allows_for_the_factor_of_the_integer_kernel():
    model, sure = classifier(lambda g, x: int8(g, x, 1 / 100.9)), [[1.9, 1.9], [-1.9, -1.9]]
    given = runner(model)([1.9, -1.9])[0]
    assert given < 0.975 and netproof.verify(model, on(sure, "p0 >= 0.975"), arithmetic="real")
    assert not netproof.verify(model, on(sure, "p0 >= 0.975"), arithmetic="float32")


@pytest.mark.parametrize("ending", ["softmax", "log", "uint8"])
def test_ranges_and_margins_are_of_the_models_own_outputs(ending, tmp_path):
    model, path = classifier(ending), tmp_path / "q.vnnlib"
    path.write_text(query(SURE, 2, "(>= Y_1 Y_0)"))
    least, most = runner(model)([0.95, -0.95]), runner(model)([1, -1])
    for claim in path, on(SURE, keys=OWN):
        found = netproof.ranges(model, claim, timeout=1)
        assert (
            least[0] - 0.1 < found.lower[0] <= least[0]
            and most[0] <= found.upper[0] < most[0] + 0.1
        )
    for claim in path, on(SURE, label=0):
        slack = netproof.margin(model, claim, timeout=1)
        assert slack and float(slack.upper) == pytest.approx(least[0] - least[1], abs=0.01)
    assert netproof.margin(model, on(SURE, label=0, keys=SCORES)).lower == Fraction("1.9")


def test_a_radius_stops_at_the_first_tie():
    model = classifier("uint8")
    found = netproof.radius(model, point=[0, 1], precision="0.001")
    r = float(found.proved)
    assert 0.49 < r < 0.497 and wins(runner(model)([r, 1 - r]), 1)


def test_a_proof_about_the_scores_of_a_graph_says_what_it_lacks():
    model = classifier("softmax")
    bare = replace(netproof.load(model), head=None, ending=None)
    for claim, cure in (
        (on(CLEAR, label=1, change=[0, 0.1]), "scores = true"),
        (on(CLEAR, "p1 >= 0.6"), "verify"),
    ):
        proof = netproof.verify(bare, claim).certificate
        reason = netproof.check(model, claim, proof).reason
        assert cure in reason and "--arithmetic real" in reason
        assert netproof.check(model, claim, proof, arithmetic="real").arithmetics == ("real",)
        assert not netproof.check(classifier("uint8"), claim, proof, arithmetic="real")


def test_the_key_is_shown_and_survives_conversion(cli, tmp_path):
    model, path, toml = tmp_path / "m.onnx", tmp_path / "q.vnnlib", tmp_path / "q.toml"
    model.write_bytes(classifier("softmax").SerializeToString())
    path.write_text(query(SURE, 2, "(< Y_0 0.9)"))
    toml.write_text(cli("show", path, "--toml").out)
    assert "the model's own values" in cli("show", toml).out
    assert cli("verify", model, toml).status == cli("verify", model, path).status == 1
    with pytest.raises(netproof.InputError, match="true or false"):
        netproof.verify(model, on(SURE, label=0, keys={"scores": "yes"}))


def test_exported_c_computes_the_outputs_that_were_proved(tmp_path):
    model, source = classifier("softmax"), tmp_path / "net.c"
    assert netproof.export(model, source, on(SURE, "y0 <= 0.89", keys=OWN))
    assert "exp" in source.read_text() and "scores before" not in source.read_text()
    assert not netproof.export(model, tmp_path / "tie.c", on(CLOSE, label=1))


def test_a_pair_sees_an_ending_that_only_one_model_has(tmp_path):
    (tmp_path / "scores.onnx").write_bytes(classifier(lambda _, x: x).SerializeToString())
    keys, near = {"other": str(tmp_path / "scores.onnx")}, "abs(y0' - y0) <= 0.001"
    with pytest.raises(netproof.InputError, match="scores = true"):
        netproof.verify(classifier("softmax"), on([1, 2], near, keys=keys))
    for scores, verdict in (True, "holds"), (False, "violated"):
        claim = on([1, 2], near, keys=keys | {"scores": scores})
        assert netproof.verify(classifier("softmax"), claim).verdict == verdict
    assert netproof.verify(classifier("softmax"), on([[1, 2], [-1, 0]], label=0, keys=keys))


@pytest.mark.parametrize("more", [{}, {"where": ["x0^2 <= 0.5"]}])
def test_a_class_wins_its_ties_in_a_graph_too_and_a_batch_knows_it(more, cli, tmp_path):
    """The first score is never below the second, and often equal to it."""
    model = classifier(lambda g, x: g.ArgMax(g.Relu(x), axis=1))
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    (tmp_path / "i.csv").write_text("m.onnx,c.toml")
    start = "version = 2\n[[region]]\nbounds = [[-1, 1], [-1, -0.5]]\n"
    start += "".join(f"{key} = {value}\n" for key, value in more.items())
    for stated, verdict in ("class = 0", "holds"), ('conditions = ["y0 > y1"]', "violated"):
        (tmp_path / "c.toml").write_text(start + stated)
        cli("batch", tmp_path / "i.csv", "--out", tmp_path / "r.csv")
        assert [row.verdict for row in read_results(tmp_path / "r.csv")] == [verdict]


@pytest.mark.parametrize("operator", ["Softmax", "LogSoftmax"])
def test_p0_is_never_the_softmax_of_probabilities_and_a_value(operator):
    model = classifier(lambda g, x: [getattr(g, operator)(x), g.Tanh(g.ReduceSum(x))])
    with pytest.raises(netproof.InputError, match="probabilities already"):
        netproof.verify(model, on([[9, 10], [0, 1]], "p0 <= 0.75"))


def test_labels_are_those_after_every_lookup():
    def ending(g, x):
        first = g.ArrayFeatureExtractor(
            np.int64([0, 1]), g.Reshape(g.ArgMax(x, axis=1), [-1]), **ML
        )
        return g.ArrayFeatureExtractor(np.int64([7, 3]), first, **ML)

    assert labels_of(netproof.load(classifier(ending))).classes == ("7", "3")


@pytest.mark.parametrize("more", [[], ["p0' >= 0"]])
def test_a_call_gets_the_probability_and_not_the_score(tmp_path, more):
    (path := tmp_path / "same.onnx").write_bytes(classifier(lambda g, x: x, 1).SerializeToString())
    keys = {"networks": {"V": str(path)}}
    for name, change in [("y0", {})] * (not more) + [("y0'", {"change": [0, 0.01]})]:
        claim = on([[3, 3.1], [2, 2.1]], *more, f"V({name}) >= 1.5", keys=keys, **change)
        with pytest.raises(netproof.InputError, match="needs more than the order"):
            netproof.verify(classifier("softmax"), claim)
        assert verdicts(netproof.verify(classifier("softmax"), claim | OWN)) == VIOLATED
        assert verdicts(netproof.verify(classifier("softmax"), claim | SCORES)) == HOLDS


def test_a_tautology_is_broken_where_the_scores_overflow():
    model = classifier(lambda g, x: g.Softmax(g.Mul(x, np.float32(1e30))))
    found = netproof.verify(model, on([1e9, 1e10], "y0 >= y1 or y1 >= y0"), timeout=5)
    assert verdicts(found)[1] != "holds"
