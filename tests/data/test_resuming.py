"""`certify --out` keeps every result, and trusts one only for its own row and radius."""

import csv
import shutil
from pathlib import Path

import pytest
from data.tables import CLASSES, labelled, named_model, read_rows, write_rows

from netproof.analyses.certify import tasks
from netproof.analyses.certify.records import RadiusRecord

SAMPLES, OUT = Path(__file__).parent / "samples", Path("out.csv")
X, LABELS = labelled()


@pytest.fixture
def certify(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.onnx").write_bytes(named_model())
    write_rows(Path("rows.csv"), X, [CLASSES[k] for k in LABELS])
    command = "certify", "model.onnx", "rows.csv", "--label=kind", "--json", "--out", OUT
    return lambda radii, *options: cli(*command, "--radius", radii, *options)


@pytest.fixture
def screened(monkeypatch):
    """The number and the radius of each row that is worked on."""
    found, screen = [], tasks.screen

    def spy(question, rows, values):
        found.extend((row.number, float(radius)) for row in rows for radius in question.radii)
        return screen(question, rows, values)

    monkeypatch.setattr(tasks, "screen", spy)
    return found


def verdicts():
    return {(int(row["row"]), row["radius"]): row["verdict"] for row in read_rows(OUT)}


def test_a_file_that_was_cut_short_is_completed(certify):
    certify("0.1")
    OUT.write_bytes((whole := OUT.read_bytes())[: len(whole) // 2])
    assert "Keeping" in certify("0.1").err and OUT.read_bytes() == whole


def test_a_sorted_file_gives_the_same_figures_with_no_work(certify, screened):
    first = certify("0.02,0.3").json
    header, *lines = (whole := OUT.read_text()).splitlines(keepends=True)
    OUT.write_text(header + "".join(sorted(lines + lines[:5], reverse=True)))
    screened.clear()
    assert certify("0.02,0.3").json == first and not screened and OUT.read_text() == whole


@pytest.mark.parametrize(
    "edit",
    [
        lambda line: line.replace("violated", "holds"),
        lambda line: line.replace(",0.02,", ",0.3,") if ",0.02," in line else "",
        lambda line: f"{41 - int(line.partition(',')[0])},{line.partition(',')[2]}",
    ],
    ids=["verdict", "radius", "row"],
)
def test_an_edited_line_is_run_again(certify, edit):
    first, before = certify("0.02,0.3").json, verdicts()
    header, *lines = OUT.read_text().splitlines(keepends=True)
    OUT.write_text(header + "".join(map(edit, lines)))
    ran = certify("0.02,0.3")
    assert ran.json == first and verdicts() == before and "with edits" in ran.err


def test_another_radius_adds_to_the_file_and_is_counted_alone(certify, screened):
    alone = certify("0.1").json
    certify("0.02,0.3", "--fresh", "--certificates=kept")
    before, known = OUT.read_text().splitlines(), verdicts()
    screened.clear()
    assert certify("0.1", "--certificates=kept").json == alone
    assert set(before) < set(OUT.read_text().splitlines()) and len(verdicts()) == 120
    between = [n for n in range(1, 41) if known[n, "0.02"] == "holds" != known[n, "0.3"]]
    assert between and sorted(screened) == [(n, 0.1) for n in between]
    assert "Keeping 120 of 120" in certify("0.02,0.1,0.3", "--certificates=kept").err


def test_a_longer_timeout_redoes_only_unknown_rows(certify, screened):
    assert certify("0.3", "--timeout=0").json["unknown"]
    unknown = [(n, 0.3) for (n, _), verdict in verdicts().items() if verdict == "unknown"]
    screened.clear()
    assert certify("0.3", "--timeout=0").json["unknown"] and not screened
    assert not certify("0.3").json["unknown"] and sorted(screened) == unknown


def test_rows_may_be_added_to_the_data(certify):
    write_rows(Path("rows.csv"), X[:30], [CLASSES[k] for k in LABELS[:30]])
    certify("0.1")
    write_rows(Path("rows.csv"), X, [CLASSES[k] for k in LABELS])
    assert "Keeping 30 of 40" in certify("0.1").err


@pytest.mark.parametrize(
    "change",
    [
        "data",
        "fewer rows",
        "model",
        "--relative",
        "--arithmetic=real",
        "--assume=float-activations",
    ],
)
def test_results_about_anything_else_are_replaced_only_with_fresh(certify, change):
    certify("0.1")
    before, options = OUT.read_bytes(), [change] * change.startswith("--")
    if change == "model":  # the same weights, in another file
        Path("model.onnx").write_bytes(named_model() + b"\x32\x03new")
    elif not options:
        x = X[:30] if change == "fewer rows" else X / 2
        write_rows(Path("rows.csv"), x, [CLASSES[k] for k in LABELS[: len(x)]])
    ran = certify("0.2", *options)
    assert ran.status == 2 and "--fresh" in ran.err and OUT.read_bytes() == before
    assert certify("0.2", *options, "--fresh").status == 0


@pytest.mark.parametrize(
    ("version", "words"),
    [(1, "Redoing 8 results of netproof 0.1.0"), (2, "Keeping 8 of 8"), (3, "Keeping 8 of 8")],
)
def test_the_stored_rows_of_each_format_open_whole(certify, version, words):
    for name in "model.onnx", "rows.csv":
        shutil.copy(SAMPLES / name, name)
    shutil.copy(SAMPLES / f"certified-{version}.csv", OUT)
    stored = verdicts()
    assert certify("0.2").status == 0 and stored.items() < verdicts().items()
    shutil.copy(SAMPLES / f"certified-{version}.csv", OUT)
    assert words in certify("0.1").err and verdicts() == stored


def test_lines_that_cannot_be_matched_are_kept_in_a_copy(certify):
    for copy in "out.earlier.csv", "out.earlier2.csv":
        shutil.copy(SAMPLES / "certified-1.csv", OUT)  # of another model and other data
        assert copy in certify("0.1").err
        assert Path(copy).read_bytes() == (SAMPLES / "certified-1.csv").read_bytes()


def test_a_remark_after_a_line_is_not_dropped(certify):
    certify("0.1")
    OUT.write_text(text := OUT.read_text().rstrip() + ",look again\n")
    ran = certify("0.2")
    assert (ran.status, OUT.read_text()) == (2, text) and "'look again'" in ran.err


def test_a_run_for_certificates_that_decides_nothing_keeps_the_verdicts(certify, monkeypatch):
    certify("0.1")
    before = verdicts()
    monkeypatch.setattr(tasks, "screen", lambda _, rows, __: rows)
    certify("0.1", "--certificates=proofs", "--timeout=0")
    assert verdicts() == before and "unknown" not in before.values()


def test_a_line_with_a_long_counterexample_is_read_back():
    csv.field_size_limit(2**17)  # Python's own, as in a run that reads no table
    record = RadiusRecord(*["1"] * 13, " ".join(["0.5"] * 2**16), *[""] * 4).sealed()
    assert RadiusRecord.decode(record.encode()) == record
