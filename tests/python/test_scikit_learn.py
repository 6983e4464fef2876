"""Real scikit-learn estimators as models, against their own predictions."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    Binarizer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    StandardScaler,
)
from sklearn.svm import SVR, LinearSVC

import netproof
from netproof import InputError

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
_random = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "income": _random.uniform(20_000, 90_000, 40).round(),
        "late": _random.integers(0, 5, 40),
        "home": _random.choice(["own", "rent", "with parents"], 40),
        "term": _random.choice([12, 36, 60], 40),
        "is new": _random.random(40) < 0.5,
        "name": [f"person {k}" for k in range(40)],
    }
)
SCORE = PEOPLE.income / 30_000 - 0.3 * PEOPLE.late + 0.5 * (PEOPLE.home == "own") + PEOPLE.term / 99
ANSWER = np.where(SCORE.median() < SCORE, "yes", "no")
NUMBERS = PEOPLE[["income", "late"]]


def pipeline(last):
    scaled, encoded = ["income", "late", "is new"], ["home", "term"]
    columns = make_column_transformer((StandardScaler(), scaled), (OneHotEncoder(), encoded))
    return make_pipeline(columns, last)


def frame_of(named):
    row = {k: v if isinstance(v, str) else float(v) for k, v in named.items()}
    return pd.DataFrame([row]).astype(PEOPLE.dtypes)


@pytest.mark.parametrize(
    "last",
    [MLPClassifier((6,), solver="lbfgs", random_state=0), LogisticRegression(), LinearSVC()],
    ids=type,
)
def test_a_pipeline_is_certified_on_a_data_frame(last):
    fitted = pipeline(last).fit(PEOPLE, ANSWER)
    before, data = pickle.dumps(fitted), PEOPLE.assign(answer=ANSWER).iloc[:, ::-1]
    found = netproof.certify(fitted, data, "answer", {"income": 4000, "late": 1}, example=PEOPLE)
    assert (
        pickle.dumps(fitted) == before and found.correct == (fitted.predict(PEOPLE) == ANSWER).sum()
    )
    assert found.holds > 5 and found.violated > 5 and not found.unknown
    holds = np.array(found.verdicts) == "holds"
    for income in np.linspace(-4000, 4000, 5):
        for late in -1, 0, 1:
            moved = PEOPLE.assign(income=PEOPLE.income + income, late=PEOPLE.late + late)
            assert (fitted.predict(moved) == ANSWER)[holds].all()
    for n in np.flatnonzero(~holds)[:8]:
        named = found.named_counterexample(n)
        assert (named["home"], named["term"]) == (PEOPLE.home[n], PEOPLE.term[n])
        assert named["late"].denominator == 1 and fitted.predict(frame_of(named)) != ANSWER[n]


def test_categories_may_be_any_that_the_model_has(tmp_path):
    fitted = pipeline(Ridge(0.01)).fit(PEOPLE, SCORE)
    model, path = netproof.load(fitted, example=PEOPLE), tmp_path / "rows.csv"
    PEOPLE.assign(score=SCORE).to_csv(path)
    found = netproof.certify(model, path, "score", {"home": "any", "term": "any"}, tolerance=0.75)
    errors = [
        fitted.predict(PEOPLE.assign(home=home, term=term)) - SCORE
        for home in set(PEOPLE.home)
        for term in set(PEOPLE.term)
    ]
    is_within = np.abs(errors).max(axis=0) <= 0.75
    assert (
        found.verdicts == tuple(np.where(is_within, "holds", "violated")) and 0 < found.holds < 40
    )
    for n in np.flatnonzero(~is_within)[:8]:
        assert abs(fitted.predict(frame_of(found.named_counterexample(n)))[0] - SCORE[n]) > 0.75
    for change, words in [
        ({"home": "boat"}, "row 1, column 'home'.* 'boat'.* 'own', 'rent'"),
        ({"home": None}, "row 1, column 'home'.* empty"),
        ({"term": 48}, "row 1, column 'term'.* 12, 36, 60"),
    ]:
        with pytest.raises(InputError, match=words):
            netproof.certify(model, PEOPLE.assign(**change), SCORE, 1, tolerance=1)


def test_text_that_looks_like_positions_is_read_by_name(tmp_path):
    """The model has no names for its columns, and its categories are in the order 1, 10, 2."""
    rows = np.array([["10"], ["2"], ["1"]], object)
    fitted = make_pipeline(OneHotEncoder(), Ridge(1e-6)).fit(rows, [10, 2, 1])
    (path := tmp_path / "rows.csv").write_text("size,y\n1,1\n2,2\n10,10\n")
    assert (
        netproof.certify(fitted, path, "y", {"size": "any"}, tolerance=0.1, example=rows).correct
        == 3
    )


def test_verify_and_assert_holds_take_an_estimator():
    fitted = LinearRegression().fit([[0, 0], [1, 0], [0, 1]], [0, 1, -2])

    def claim(most):
        return {"region": [{"bounds": [0, 1], "conditions": [f"y0 <= {most}"]}]}

    proved = netproof.assert_holds(fitted, claim(1.001), example=[[0, 0]])
    assert str(proved).startswith("the claim holds\nreal: holds\nfloat32: holds\nNote: The verd")
    broken = netproof.verify(fitted, claim(0.999), example=np.zeros((1, 2)))
    assert fitted.predict([list(map(float, broken.counterexample.input))]) > 0.999
    assert repr(broken).startswith("the claim is violated\nreal: violated in ")


def test_a_claim_that_only_the_rounded_weights_meet_does_not_hold():
    fitted = LinearRegression().fit([[0], [1]], [0, 1 + 1e-9])
    claim = {"region": [{"bounds": [0, 1], "conditions": ["y0 <= 1"]}]}
    assert fitted.predict([[1]]) > 1 and not netproof.verify(fitted, claim, example=[[0]])


def test_only_a_data_frame_says_that_numbers_are_whole():
    fitted = make_pipeline(StandardScaler(), MLPRegressor(hidden_layer_sizes=4)).fit(NUMBERS, SCORE)
    examples = NUMBERS, NUMBERS.astype(float), NUMBERS.to_numpy(int)
    assert [list(netproof.load(fitted, example=x).whole_inputs) for x in examples] == [[1], [], []]


def test_columns_cannot_change_places():
    fitted = Ridge().fit(NUMBERS, SCORE)
    with pytest.raises(InputError, match="'income', 'late', in that order"):
        netproof.load(fitted, example=NUMBERS.iloc[:, ::-1])
    claim = {"inputs": ["late", "income"], "region": [{"bounds": [0, 1], "conditions": ["y0 < 9"]}]}
    with pytest.raises(InputError, match="keep their order"):
        netproof.verify(fitted, claim, example=NUMBERS.to_numpy())


def test_an_export_that_differs_is_refused():
    clipped = Ridge().fit(NUMBERS, SCORE)
    clipped.predict = lambda x, own=clipped.predict: own(x).clip(-5, 5)
    times = 1.7e9 + np.arange(40.0)[:, None] * 10  # binary32 has steps of 128 there
    on_times = make_pipeline(StandardScaler(), Ridge()).fit(times, np.arange(40))
    for fitted, example in (clipped, NUMBERS), (on_times, times):
        with pytest.raises(InputError, match="where its export gives"):
            netproof.load(fitted, example=example)


def between(low, high, condition):
    return {"region": [{"bounds": [low, high], "conditions": [condition]}]}


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([MinMaxScaler(), Binarizer(threshold=0.5)], "the MinMaxScaler before it"),
        ([make_column_transformer((StandardScaler(), [0])), Binarizer()], "StandardScaler before"),
        ([MinMaxScaler(), make_column_transformer((OneHotEncoder(), [0]))], "moves the jump"),
        ([Binarizer(threshold=1_700_000_100)], "such as 1700000128"),
        ([Binarizer(threshold=0.1)], "moves the jump"),
        ([SimpleImputer(missing_values=1.5)], "missing value 1.5"),
        ([MaxAbsScaler(clip=True)], "clip=True"),
        ([make_column_transformer((MaxAbsScaler(clip=True), [0]))], "clip=True"),
        ([Normalizer("max")], "norm='max'"),
        ([SimpleImputer(add_indicator=True)], "add_indicator=True"),
    ],
)
def test_what_the_exporter_would_change_is_refused(steps, words):
    scores = pd.DataFrame({"score": range(101)})
    fitted = make_pipeline(*steps, LinearRegression()).fit(scores, scores.score >= 70)
    with pytest.raises(InputError, match=words):
        netproof.load(fitted, example=scores)


def test_jumps_and_clips_that_are_exported_exactly_get_their_verdicts():
    x = np.arange(101.0)[:, None]
    jump = make_pipeline(Binarizer(threshold=70), LinearRegression()).fit(x, 100 * (x > 70))
    clip = make_pipeline(MinMaxScaler(clip=True), LinearRegression()).fit(x, x)
    for fitted, claim, verdict in [
        (jump, between(0, 70, "y0 <= 10"), "holds"),
        (jump, between(0, 70.001, "y0 <= 10"), "violated"),
        (clip, between(2e5, 3e5, "y0 <= 101"), "holds"),
        (clip, between(2e5, 3e5, "y0 >= 101"), "violated"),
    ]:
        for example in x, [[0]]:  # at 0 the output is rounding noise alone
            assert netproof.verify(fitted, claim, example=example).verdict == verdict


def test_the_export_is_compared_far_from_the_example_and_in_the_regions():
    far, narrow = (LinearRegression().fit([[0], [1]], [0, 1]) for _ in range(2))
    far.predict = lambda x: x[:, 0].clip(-1e7, None)
    narrow.predict = lambda x: np.where(abs(x[:, 0] - 555) < 0.01, 0, x[:, 0])
    with pytest.raises(InputError, match=r"gives -1e\+07 where its export gives"):
        netproof.load(far, example=[[0]])
    assert netproof.verify(narrow, between(500, 550, "y0 >= 1"), example=[[0]])
    with pytest.raises(InputError, match=r"gives 0 where its export gives 555, at \[555\]"):
        netproof.verify(narrow, between(500, 555, "y0 >= 1"), example=[[0]])


def test_a_cell_must_be_its_category_exactly(tmp_path):
    rows = pd.DataFrame({"c": ["1", "a", "a ", "", "b"]})
    fitted = make_pipeline(OneHotEncoder(handle_unknown="ignore"), Ridge(1e-6)).fit(rows, range(5))
    model, path = netproof.load(fitted, example=rows), tmp_path / "rows.csv"

    def correct(data, labels):
        return netproof.certify(model, data, labels, {"c": "any"}, tolerance=0.1).correct

    assert correct(rows, range(5)) == 5
    for cell in " a", "b ", "01", "1.0", "true", 1:
        with pytest.raises(InputError, match=f"row 2, column 'c': there is no category '?{cell}"):
            correct(pd.DataFrame({"c": ["1", cell]}), [0, 0])
    path.write_text("y,c\n4, b\n0, 1\n")
    assert correct(path, "y") == 2
    for cell, words in ("01", "no category '01'"), ("a", "could be"):
        path.write_text(f"y,c\n0,{cell}\n")
        with pytest.raises(InputError, match=words):
            correct(path, "y")


@pytest.mark.parametrize(
    ("fitted", "example", "words"),
    [
        (Ridge(), [[0]], "not fitted"),
        (SVR().fit([[0], [1]], [0, 1]), [[0]], "SVR is not among"),
        (Ridge().fit([[0], [1]], [0, 1]), None, "example="),
        (Ridge().fit([[0], [1]], [0, 1]), [[0, 1]], "takes 1 column"),
        (Ridge().fit([[0], [1]], [0, 1]), np.zeros((0, 1)), "one or more rows"),
        ("model.onnx", [[0]], "only for"),
    ],
)
def test_a_fault_is_named(fitted, example, words):
    with pytest.raises(InputError, match=words):
        netproof.load(fitted, example=example)


def test_a_missing_exporter_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "skl2onnx", None)
    with pytest.raises(InputError, match="pip install skl2onnx"):
        netproof.load(Ridge().fit(NUMBERS, SCORE), example=NUMBERS)


def test_no_library_is_imported_for_other_models():
    libraries = {"torch", "sklearn", "skl2onnx", "pandas"}
    code = f"from netproof import *; import sys; print({libraries} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
