"""`netproof certify`, row by row against `verify` and against plain arithmetic."""

import shutil
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from data.tables import CLASSES, NETWORK, labelled, named_model, read_rows, write_rows
from proofs.subjects import chain, outputs, shaped_network

import netproof
from netproof.model.network import Activation

SAMPLES = Path(__file__).parent / "samples"
X, LABELS = labelled()
COMMAND = "certify", "model.onnx", "rows.csv", "--label", "kind"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.onnx").write_bytes(named_model())
    write_rows(Path("rows.csv"), X, [CLASSES[k] for k in LABELS])


def alone(network, x, label, radius):
    claim = {"region": [{"point": x, "radius": radius, "class": int(label)}]}
    return netproof.verify(network, claim).verdict


def test_every_row_has_the_verdict_of_its_own_claim():
    found = netproof.certify(NETWORK, X, LABELS, [0.02, 0.15])
    assert found.verdicts == tuple(
        alone(NETWORK, x, k, 0.15) for x, k in zip(X, LABELS, strict=True)
    )
    assert (found.rows, found.correct) == (40, 38) and found.curve[0].holds > found.holds > 0
    violated = [n for n, verdict in enumerate(found.verdicts) if verdict == "violated"]
    assert len(violated) > 2 and {3, 7} < set(violated)
    for n in violated:
        y = outputs(NETWORK, point := found.counterexample(n))
        assert max(abs(a - Fraction(str(b))) for a, b in zip(point, X[n], strict=True)) <= Fraction(
            "0.15"
        )
        assert max(y[: LABELS[n]] + y[LABELS[n] + 1 :]) >= y[LABELS[n]]


@pytest.mark.parametrize("form", ["convolution", "max"])
def test_other_forms_of_network(form):
    network, x = shaped_network(0, form), np.random.default_rng(0).uniform(-1, 1, (12, 4)).round(2)
    labels = [netproof.infer(network, row).predicted_class for row in x]
    found = netproof.certify(network, x, labels, 0.3)
    assert found.verdicts == tuple(alone(network, *row, 0.3) for row in zip(x, labels, strict=True))


LARGER = chain(([[1, 0], [0, 1]], [0, 0]))


@pytest.mark.parametrize(
    ("settings", "verdict"),
    [
        ({"radius": 0.149}, "holds"),
        ({"radius": 0.15}, "violated"),  # a tie
        ({"radius": 0.29, "columns": [0]}, "holds"),
        ({"radius": 0.31, "columns": [0]}, "violated"),
        ({"radius": 5, "columns": [0], "domain": (0.2, 1)}, "holds"),
        ({"radius": 0.37, "relative": True}, "holds"),  # the deviations are 0.3 and 0.5
        ({"radius": 0.38, "relative": True}, "violated"),
    ],
)
def test_the_box_is_exactly_what_was_asked(settings, verdict):
    rows = [[0.4, 0.1], [1.0, -0.9]]
    found = netproof.certify(LARGER, rows, [0, 0], arithmetic="real", **settings)
    assert found.verdicts[0] == verdict


def test_rounding_can_break_a_row_that_holds_over_the_reals():
    found = netproof.certify(LARGER, [[1.00000001, 1]], [0], 0)
    assert [c.holds for c in found.arithmetics.values()] == [1, 0] and found.violated == 1


def test_a_single_sigmoid_stands_for_two_classes():
    network = chain(([[4]], [0]), last=Activation.SIGMOID)
    found = netproof.certify(network, [[-1], [0.05], [1], [1]], [0, 1, 1, 0], 0.1)
    assert found.verdicts == ("holds", "violated", "holds", "violated") and found.correct == 3


def test_the_counts_add_up_and_kept_certificates_pass(cli):
    ran = cli(
        *COMMAND, "--radius", "0.05,0.15", "--out", "out.csv", "--certificates", "kept", "--json"
    )
    assert ran.json["holds"] + ran.json["violated"] + ran.json["unknown"] == ran.json["rows"] == 40
    rows = read_rows(Path("out.csv"))
    assert len(rows) == 80 and sum(r["verdict"] == "holds" for r in rows[1::2]) == ran.json["holds"]
    for row in [row for row in rows if row["verdict"] == "holds"][::4]:
        files = (f"kept/{row[key]}" for key in ("claim", "certificate"))
        assert len(netproof.check("model.onnx", *files, reference=True).arithmetics) == 2


def test_a_run_resumes_only_what_is_unchanged(cli):
    arguments = *COMMAND, "--radius", "0.1", "--out", "out.csv"
    cli(*arguments)
    whole = Path("out.csv").read_bytes()
    Path("out.csv").write_bytes(whole[: len(whole) // 2])
    assert "Keeping" in cli(*arguments).err and Path("out.csv").read_bytes() == whole
    Path("out.csv").write_bytes(whole.replace(b"violated", b"holds"))
    cli(*arguments)
    assert Path("out.csv").read_bytes() == whole
    assert "Keeping" not in cli(*COMMAND, "--radius", "0.2", "--out", "out.csv").err


def test_the_stored_rows_of_format_1_are_resumed(cli):
    for name in "model.onnx", "rows.csv", "certified-1.csv":
        shutil.copy(SAMPLES / name, name)
    assert "Keeping 8 of 8" in cli(*COMMAND, "--radius", "0.1", "--out", "certified-1.csv").err


def test_two_processes_give_the_same_file(cli):
    for jobs in 1, 2:
        cli(*COMMAND, "--radius", "0.15", "--out", f"{jobs}.csv", "--jobs", jobs)
    assert Path("1.csv").read_bytes() == Path("2.csv").read_bytes()


def test_labels_stay_text(cli):
    names = "<img src=x>", "+SUM(1)", "=cmd()"
    write_rows(Path("rows.csv"), X, [names[k] for k in LABELS])
    cli(*COMMAND, "--radius=0.1", "--classes", ",".join(names), "--out=o.csv", "--html=p.html")
    cells = [cell for row in read_rows(Path("o.csv")) for cell in (row["label"], row["predicted"])]
    assert len(set(cells)) > 1 and not any(cell.startswith(("=", "+")) for cell in cells)
    assert "<img src=x>" not in Path("p.html").read_text()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--radius=-1"], "negative"),
        (["--radius=0,1"], "one number or two"),
        (["--radius=1", "--columns=depth"], "no input column 'depth'"),
        (["--radius=1", "--domain", "0", "1"], "outside the domain"),
        (["--radius=1", "--classes=x,y,z"], "has no class"),
        (["--radius=1", "--out=rows.csv"], "rows.csv"),
    ],
)
def test_a_wrong_setting_is_refused_and_nothing_is_lost(cli, options, words):
    before, ran = Path("rows.csv").read_bytes(), cli(*COMMAND, *options)
    assert ran.status == 2 and words in ran.err and Path("rows.csv").read_bytes() == before
