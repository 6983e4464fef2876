"""LinearClassifier, LinearRegressor and Normalizer, in the graphs that skl2onnx writes."""

import numpy as np
import pytest
from models.graphs import Graph, session
from models.wholes import ML
from onnx import TensorProto as T

import netproof
from netproof.formats.onnx.labels import labels_of
from netproof.model.evidence import Granted
from netproof.model.verdict import Arithmetic
from netproof.runtimes.model import Evaluation

OPPOSED = np.float32([[-2, 1, 0.5], [2, -1, -0.5]])  # each class's weights, and then its intercept
THREE = np.float32([[1, 0, 0], [0, 1, 0], [-1, -1, 0.5]])
POINTS = np.random.default_rng(0).uniform(-2, 2, (32, 2)).astype(np.float32)


def classifier(g, rows, transform, labels=(7, 3, 5), **others):
    kind = "strings" if isinstance(labels[0], str) else "ints"
    others |= {f"classlabels_{kind}": labels[: len(rows)], "post_transform": transform}
    numbers = {"coefficients": rows[:, :2].ravel().tolist(), "intercepts": rows[:, 2].tolist()}
    return g.LinearClassifier(g.x, outputs=2, **numbers, **others, **ML)


def pipeline(rows, transform, normalises=False, element=T.FLOAT):
    g = Graph(["batch", 2], element=element)
    label, values = classifier(g, rows, transform)
    return g.model(label, g.Normalizer(values, norm="L1", **ML) if normalises else values)


def claim(bounds, **keys):
    scores = {"scores": keys.pop("scores")} if "scores" in keys else {}
    return {"version": 2, **scores, "region": [{"bounds": bounds, **keys}]}


@pytest.mark.parametrize(
    ("rows", "transform", "normalises", "head"),
    [
        (OPPOSED, "LOGISTIC", False, "Sigmoid"),
        (OPPOSED, "LOGISTIC", True, "ArgMax"),
        (THREE, "LOGISTIC", False, "ArgMax"),
        (THREE, "LOGISTIC", True, "ArgMax"),
        (THREE, "SOFTMAX", False, "Softmax"),
        (THREE, "SOFTMAX", True, "Softmax"),
        (THREE, "NONE", False, "ArgMax"),
    ],
)
def test_its_values_and_its_label_are_onnxruntimes(rows, transform, normalises, head):
    proto = pipeline(rows, transform, normalises)
    model, (labels, values) = netproof.load(proto), session(proto).run(None, {"x": POINTS})
    assert (model.head, model.float32_refusal) == (head, None)
    assert labels_of(model).classes == ("7", "3", "5")[: len(rows)]
    own = model if head == "ArgMax" else model.with_softmax
    for how in Evaluation.IEEE, Evaluation.NATIVE:
        assert own.run(POINTS, how) == pytest.approx(values, abs=1e-6)
        assert np.array_equal(np.take([7, 3, 5], model.run(POINTS, how).argmax(axis=1)), labels)
    for each in model, own:
        objections = each.runtime.check_reading(each, POINTS, list(Arithmetic), Granted())
        assert not objections.reasons and not objections.notes


def test_claims_on_a_logistic_regression():
    model, box = pipeline(OPPOSED, "LOGISTIC"), [[1, 2], [0, 1]]  # its logit is from 0.5 to 3.5
    assert netproof.verify(model, claim(box, **{"class": 1}))
    assert netproof.verify(model, claim(box, **{"class": 0})).verdict == "violated"
    assert netproof.verify(model, claim(box, conditions=["y1 >= 0.49"], scores=True))
    for keys in {"conditions": ["p1 >= {}"]}, {"conditions": ["y1 >= {}"], "scores": False}:
        for limit, verdict in (0.622, "holds"), (0.623, "violated"):
            stated = keys | {"conditions": [keys["conditions"][0].format(limit)]}
            assert netproof.verify(model, claim(box, **stated)).verdict == verdict


def test_a_real_counterexample_shows_the_probabilities():
    found = netproof.verify(pipeline(OPPOSED, "LOGISTIC"), claim([[1, 1], [0, 0]], **{"class": 0}))
    shown = found.results[Arithmetic.REAL].counterexample.output
    assert list(map(float, shown)) == pytest.approx(1 / (1 + np.exp([1.5, -1.5])))


def test_sigmoids_that_saturate_together_are_not_proved_to_differ():
    model = pipeline(np.float32([[1, 0, 30], [1, 0, 40]]), "LOGISTIC")
    ahead = claim([0, 1], **{"class": 1})
    assert netproof.verify(model, ahead, arithmetic="float32", timeout=10).verdict == "violated"


@pytest.mark.parametrize("transform", ["PROBIT", "SOFTMAX_ZERO", "LOGISTIC", "SOFTMAX"])
def test_the_label_alone_is_read_whatever_the_transform(transform):
    model = pipeline(THREE, transform)
    label = netproof.load(model, tensor=0)
    assert netproof.verify(label, claim([[2, 3], [0, 1]], **{"class": 0}))
    if transform in ("PROBIT", "SOFTMAX_ZERO"):
        with pytest.raises(netproof.InputError, match=f"{transform}.*--tensor"):
            netproof.load(model)


def test_a_support_vector_machine_gives_one_of_its_two_scores():
    g = Graph(["batch", 2], element=T.INT64)
    label, scores = classifier(g, OPPOSED, "NONE", ["no", "yes"])
    model = netproof.load(g.model(label, g.ArrayFeatureExtractor(scores, 1, **ML)))
    assert labels_of(model).classes == ("no", "yes")
    assert netproof.infer(model, [2, 1], arithmetic="native").output == (-2.5, 2.5)


def test_values_in_another_order_than_the_label_are_refused():
    g = Graph([1, 2])
    label, scores = classifier(g, THREE, "NONE")
    for values in g.Neg(scores), g.Div(scores, g.ReduceSum(scores, [1])):
        with pytest.raises(netproof.InputError, match="only some of the outputs"):
            g.read(label, values)


@pytest.mark.parametrize(
    ("rows", "labels", "cause"),
    [(OPPOSED[:1], (0, 1), "two or more classes"), (THREE, (1, 2, 1), "a label of their own")],
)
def test_classifiers_without_one_meaning_are_refused(rows, labels, cause):
    g = Graph([1, 2])
    with pytest.raises(netproof.InputError, match=cause):
        g.read(*classifier(g, rows, "NONE", labels))


def test_a_fixed_batch_of_labels_is_read_as_one_row():
    g = Graph([4, 2])
    model = g.read(*classifier(g, OPPOSED, "LOGISTIC"))
    assert netproof.verify(model, claim([[1, 2], [0, 1]], **{"class": 1}))
