"""`certify` with regressors, balls, whole numbers and categories, against brute force."""

import html
import itertools
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from data.tables import read_rows, scores, write_rows
from problems import as_model
from proofs.subjects import chain, outputs, random_network

import netproof
from netproof.formats.onnx.writer import to_onnx
from netproof.model.network import Activation

COLUMNS = ["income", "debt", "late", "home_own", "home_rent", "home_none"]
NETWORK = random_network(3, (6, 8, 6, 1), [Activation.RELU])
MODEL, RADII = as_model(NETWORK), {"income": 0.3, "debt": 0.2, "late": 1.5}
KINDS = "--integers=late", "--one-hot=home"
_random = np.random.default_rng(0)
X = np.c_[
    _random.uniform(-1, 1, (24, 2)).round(2),
    _random.integers(0, 3, 24),
    np.eye(3)[_random.integers(3, size=24)],
]
Y = (scores(NETWORK, X)[:, 0] + _random.normal(0, 0.05, 24)).round(2)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows(Path("rows.csv"), X, Y.tolist(), COLUMNS, "rate")
    Path("model.onnx").write_bytes(to_onnx(NETWORK))


@pytest.fixture
def certify(cli):
    return lambda *options: cli("certify", "model.onnx", "rows.csv", "--label=rate", *options)


def worst_errors(norm, is_free):
    """On a grid of the region around each row."""
    shares = np.array(list(itertools.product(*[np.linspace(-1, 1, 41)] * 2, [-2 / 3, 0, 2 / 3])))
    moves = shares[np.linalg.norm(shares, norm, axis=1) <= 1 + 1e-12] * list(RADII.values())
    worst = []
    for x, y in zip(X, Y, strict=True):
        homes = np.eye(3) if is_free else [x[3:]]
        points = np.vstack([np.c_[x[:3] + moves, np.tile(h, (len(moves), 1))] for h in homes])
        worst.append(np.abs(scores(NETWORK, points) - y).max())
    return np.array(worst)


@pytest.mark.parametrize(("norm", "is_free"), [(np.inf, 0), (2, 0), (1, 0), (np.inf, 1), (2, 1)])
def test_every_row_has_the_verdict_of_brute_force_and_of_its_own_claim(norm, is_free):
    worst = worst_errors(norm, is_free)
    tolerance = Fraction(f"{np.median(worst):.2f}")
    settings = {"norm": norm, "tolerance": tolerance, "integers": "late", "one_hot": "home"}
    radii = RADII | {"home": "any"} if is_free else RADII
    found = netproof.certify(MODEL, "rows.csv", "rate", radii, **settings)
    assert found.holds > 5 and found.violated > 5 and not found.unknown
    for n, verdict in enumerate(found.verdicts):
        x, y = [Fraction(str(v)) for v in X[n]], Fraction(str(Y[n]))
        if verdict == "holds":
            assert worst[n] <= tolerance
        else:
            point = found.counterexample(n)
            shares = [abs(point[i] - x[i]) / Fraction(str(r)) for i, r in enumerate(RADII.values())]
            assert (max(shares) if norm == np.inf else sum(s**norm for s in shares)) <= 1
            assert point[2].denominator == 1 and sorted(point[3:]) == [0, 0, 1]
            assert is_free or list(point[3:]) == x[3:]
            assert abs(outputs(NETWORK, point)[0] - y) > tolerance
        if not is_free and n % 3 == 0:
            region = {"point": dict(zip(COLUMNS, X[n].tolist(), strict=True)), "radius": RADII}
            region |= {"conditions": [f"y0 <= {y + tolerance}", f"y0 >= {y - tolerance}"]}
            region |= {} if norm == np.inf else {"norm": norm}
            claim = {"inputs": COLUMNS, "integers": ["late"], "region": [region]}
            assert netproof.verify(MODEL, claim).verdict == verdict


SUM = as_model(chain(([[1, 1]], [0])))


@pytest.mark.parametrize(
    ("settings", "largest"),
    [
        ({"radius": 0.5}, 1),
        ({"radius": 0.5, "norm": 1}, 0.5),
        ({"radius": {0: 3, 1: 4}, "norm": 2}, 5),
        ({"radius": {0: 3, 1: 4}, "norm": 1, "domain": (-3, 3)}, 3.75),
        ({"radius": {1: 0.25}, "norm": 2}, 0.25),
        ({"radius": 1.5, "integers": [0]}, 2.5),
        ({"radius": 0.75, "integers": [0]}, 0.75),
        ({"radius": 1.5, "integers": [0, 1], "norm": 1}, 1),
        ({"radius": {0: 1, 1: 0.25}, "integers": [0], "norm": 2}, 1),
    ],
)
def test_the_region_is_exactly_what_was_asked(settings, largest):
    found = [
        netproof.certify(SUM, [[0, 0]], [0], tolerance=largest * share, **settings).verdicts
        for share in (1.001, 0.999)
    ]
    assert found == [("holds",), ("violated",)]


def test_rows_that_are_bounded_together_keep_their_own_labels():
    labels = np.arange(-120, 121, 3) / 100
    found = netproof.certify(
        SUM, [[0, 0]] * len(labels), labels, 0.25, tolerance=1, arithmetic="real"
    )
    assert [v == "holds" for v in found.verdicts] == (np.abs(labels) <= 0.5).tolist()
    assert (found.correct, found.unknown) == ((np.abs(labels) <= 1).sum(), 0)


def test_each_output_has_its_label(cli):
    Path("two.onnx").write_bytes(to_onnx(chain(([[1], [-2]], [0, 0]))))
    Path("two.csv").write_text("b;x;a\n-2;1;1,05\n-2,15;1;1\n1;1;-2\n")
    command = "certify", "two.onnx", "two.csv", "--label=a", "--tolerance=0.3", "--radius=0.1"
    cli(*command, "--label=b", "--out=out.csv")
    assert [r["verdict"] for r in read_rows(Path("out.csv"))] == ["holds", "violated", "violated"]
    assert "a --label for each output" in cli(*command, "--ignore=b").err


def test_a_classifier_in_a_ball():
    """The distance from (x, 0) to the diagonal is x in L1, x/√2 in L2 and x/2 in a box."""
    model, rows = as_model(chain((np.eye(2), [0, 0]))), [[0.9, 0], [1.1, 0], [1.5, 0], [2.1, 0]]
    found = [netproof.certify(model, rows, [0] * 4, 1, norm=n) for n in (1, 2, "inf")]
    assert [(each.holds, each.violated) for each in found] == [(3, 1), (2, 2), (1, 3)]


def test_categories_are_shown_by_name(certify):
    options = "--tolerance=0.3", "--radius=income=0.1,home=any", *KINDS
    assert "'home' takes any category" in certify(*options, "--out=o.csv", "--html=p.html").out
    broken = [row for row in read_rows(Path("o.csv")) if row["verdict"] == "violated"]
    for row in broken:
        point = list(map(Fraction, row["counterexample"].split()))
        assert row["counterexample_categories"] == COLUMNS[point.index(1, 3)].replace("_", "=")
        assert float(row["counterexample_output"]) == pytest.approx(
            outputs(NETWORK, point)[0], 1e-5
        )
    assert broken and '<th scope="row">home</th>' in Path("p.html").read_text()


def test_a_result_prints_and_shows_its_page():
    found = netproof.certify(MODEL, "rows.csv", "rate", 0.1, tolerance=0.3, one_hot=["home"])
    assert f"{found.correct} of 24 rows within 0.3" in str(found) == repr(found)
    assert "every input but the categories moves by up to 0.1" in str(found)
    named = found.named_counterexample(found.verdicts.index("violated"))
    assert list(named) == ["income", "debt", "late", "home"] and f"home_{named['home']}" in COLUMNS
    page = html.unescape(found._repr_html_())
    assert f"{found.holds} of 24 rows proved" in page and "The weakest rows" in page
    Path("rows.csv").unlink()
    assert f"{found.holds} of 24 rows proved" in html.unescape(found._repr_html_())


@pytest.mark.parametrize("norm", ["inf", "2"])
def test_kept_certificates_pass(certify, norm):
    options = "--radius=income=0.1,debt=0.1,late=1.5", f"--norm={norm}", *KINDS
    certify("--tolerance=1", *options, "--out=o.csv", "--certificates=kept")
    proved = [row for row in read_rows(Path("o.csv")) if row["verdict"] == "holds"]
    for row in proved[::4]:
        files = (f"kept/{row[key]}" for key in ("claim", "certificate"))
        assert len(netproof.check("model.onnx", *files, reference=True).arithmetics) == 2
    assert proved


def test_resuming_tells_the_settings_apart(certify):
    usual = ["--tolerance=1", "--radius=income=0.1,late=1", "--norm=inf", *KINDS]
    others = "--tolerance=2", "--radius=income=0.2,late=1", "--norm=2", "--integers=home_own"
    assert certify(*usual, "--out=o.csv").status == 0
    stored = Path("o.csv").read_bytes()
    changed = [[*usual[:k], other, *usual[k + 1 :]] for k, other in enumerate(others)]
    for options in *changed, usual[:-1], [*usual, "--radius=home=any"]:
        assert "other settings" in certify(*options, "--out=o.csv").err
    assert "Keeping 24 of 24" in certify(*usual, "--out=o.csv").err
    assert Path("o.csv").read_bytes() == stored


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--radius=income=0,5"], "decimal point"),
        (["--radius=income=1,income=2"], "twice"),
        (["--radius=income=1,Income=2"], "same column"),
        (["--radius=pay=1"], "no input column 'pay'"),
        (["--radius=income=-1"], "negative"),
        (["--radius=income=1", "--columns=debt"], "leave out --columns"),
        (["--radius=income=any"], "only a category"),
        (["--radius=home=1", *KINDS], "home=any"),
        (["--radius=1", "--columns=home_own", *KINDS], "home=any"),
        (["--radius=1", "--norm=3"], "no norm"),
        (["--radius=1", "--integers=debt"], "row 1 (line 2), column 'debt'"),
        (["--radius=1", "--one-hot=h=home_own,home_rent"], "exactly one must be"),
        (["--radius=1", "--one-hot=h=late,home_rent"], "neither 0 nor 1"),
        (["--radius=1", "--one-hot=sex"], "starts with 'sex_'"),
        (["--radius=1", *KINDS, "--one-hot=h=late,home_own"], "'h': it overlaps 'home'"),
        (["--radius=1", "--threshold=0"], "regressor"),
        (["--radius=1", "--tolerance=-1"], "negative"),
    ],
)
def test_a_wrong_setting_is_refused(certify, options, words):
    ran = certify("--tolerance=1", *options)
    assert ran.status == 2 and words in ran.err, ran.err


def test_a_label_that_is_no_number_is_named(certify):
    write_rows(Path("rows.csv"), X[:2], ["1.5", "n/a"], COLUMNS, "rate")
    assert "row 2 (line 3), column 'rate'" in certify("--tolerance=1", "--radius=1").err
