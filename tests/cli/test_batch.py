import csv
import shutil
import signal
import time
import tomllib
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import psutil
import pytest
from cli.cases import endless, read_results, start, write_results, xor_query
from specs.networks import Tiny, box, declared, same, write

from netproof.jobs.table import RELEASE

ROWS = "xor.onnx,holds.vnnlib,30\nmissing.onnx,holds.vnnlib,30\nxor.onnx,violated.vnnlib,30\n"
SAMPLES = Path(__file__).parent / "samples"
COMMAND = ["batch", "instances.csv", "--out", "results.csv"]


@pytest.fixture
def folder(xor):
    (xor / "instances.csv").write_text(ROWS)
    return xor


def results():
    with Path("results.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def verdicts():
    return [row["verdict"] for row in results()]


@pytest.mark.parametrize("jobs", [1, 2])
def test_each_row_gets_a_result_in_order(cli, folder, jobs):
    ran = cli(*COMMAND, "--jobs", jobs, "--certificates", "proofs")
    assert (ran.status, verdicts()) == (0, ["holds", "error", "violated"])
    holds, error, violated = results()
    assert (error["onnx"], error["vnnlib"]) == ("missing.onnx", "holds.vnnlib")
    assert "missing.onnx" in error["reason"]
    x0, x1 = map(Fraction, violated["counterexample"].split(" "))
    assert 0 <= x0 <= Fraction(1, 5) and Fraction(4, 5) <= x1 <= 1
    proof = folder / "proofs" / holds["certificate"]
    assert proof.stat().st_size == int(holds["certificate_bytes"])
    assert cli("check", "xor.onnx", "holds.vnnlib", proof).status == 0


def test_a_row_may_list_the_networks_of_its_query(cli, folder):
    f, g = Tiny(1).path, Tiny(2).path
    networks = [declared("f"), declared("g", "(isomorphic-to f)")]
    write(networks, *box("f"), *same("g", "f"), "(> Yg[0] (+ Yf[0] 0.001))")
    cells = [[("f", f), ("g", f)], [("f", f), ("g", g)], [("f", g), ("g", f)], [("f", f)], f]
    Path("instances.csv").write_text("".join(f'"{cell}",q.vnnlib,30\n' for cell in cells))
    assert cli(*COMMAND, "--certificates", "proofs").status == 0
    assert verdicts()[0] == "holds" and "violated" in verdicts()[1:3]
    assert all("the network g has no model" in row["reason"] for row in results()[3:])
    proof = f"proofs/{results()[0]['certificate']}"
    assert cli("check", "q.vnnlib", proof, f"--network=f={f}", f"--network=g={f}").status == 0
    assert cli("check", "q.vnnlib", proof, f"--network=f={f}", f"--network=g={g}").status == 1
    assert cli("batch", "instances.csv", "--out", g).status == 2


def test_paths_are_relative_to_the_instances(cli, folder, monkeypatch):
    (folder / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    cli("batch", "../instances.csv", "--out", "results.csv")
    assert (results()[0]["onnx"], results()[0]["verdict"]) == ("xor.onnx", "holds")


def test_a_malformed_row_does_not_stop_the_batch(cli, folder):
    (folder / "instances.csv").write_text(f"{ROWS}xor.onnx,holds.vnnlib,soon\n{ROWS}")
    cli(*COMMAND)
    assert verdicts()[3:5] == ["error", "holds"]


def test_an_internal_failure_marks_its_row_only(cli, folder, monkeypatch):
    monkeypatch.setattr("netproof.analyses.batch.task.save_certificate", lambda *_: 1 / 0)
    cli(*COMMAND)
    assert verdicts() == ["error", "error", "violated"]
    assert "netproof itself failed: ZeroDivisionError" in results()[0]["reason"]


def test_resuming_keeps_whole_rows_and_redoes_a_torn_one(cli, folder):
    cli(*COMMAND)
    first, file = results()[0], folder / "results.csv"
    file.write_bytes(file.read_bytes()[:-3])
    assert "Keeping 1 of 3" in cli(*COMMAND).err
    assert results()[0] == first
    assert verdicts() == ["holds", "error", "violated"]


def test_resuming_never_keeps_a_result_for_a_changed_claim(cli, folder):
    cli(*COMMAND)
    (folder / "holds.vnnlib").write_text(xor_query("0.7"))
    first, ran = read_results(folder / "results.csv")[0], cli(*COMMAND)
    assert "Keeping 1 of 3" in ran.err and "results.earlier.csv" in ran.err
    assert verdicts() == ["violated", "error", "violated"]
    assert read_results(folder / "results.earlier.csv") == [first]


def test_resuming_tells_a_where_from_a_condition_with_the_same_rows(cli, folder):
    (folder / "instances.csv").write_text("xor.onnx,claim.toml,30\n")
    head = "version = 2\n[[region]]\nbounds = [0, 1]\n"
    for verdict, body in {
        "holds": 'conditions = ["y0*y0 < 900 or y0 <= 40"]',
        "error": 'where = ["y0*y0 >= 900"]\nconditions = ["y0 <= 40"]',
    }.items():
        (folder / "claim.toml").write_text(head + body)
        cli(*COMMAND)
        assert verdicts() == [verdict]


def test_a_model_that_is_gone_does_not_cost_its_results(cli, folder):
    cli(*COMMAND)
    (folder / "xor.onnx").unlink()
    cli(*COMMAND)
    aside = read_results(folder / "results.earlier.csv")
    assert verdicts() == ["error"] * 3 and [r.verdict for r in aside] == ["holds", "violated"]


def test_results_of_other_instances_stay_with_their_proofs_and_are_not_counted(cli, folder):
    cli(*COMMAND, "--certificates", "proofs")
    first = results()[0]
    (folder / "easy").mkdir()
    (folder / "easy/holds.vnnlib").write_text(xor_query("0.4"))
    (folder / "other.csv").write_text("xor.onnx,easy/holds.vnnlib,30\n")
    ran = cli("batch", "other.csv", "--out", "results.csv", "--certificates", "proofs")
    assert verdicts() == ["holds", "holds", "violated"] and results()[1] == first
    assert "violated" not in ran.out and "--fresh" in ran.err
    assert cli("check", "xor.onnx", "holds.vnnlib", f"proofs/{first['certificate']}").status == 0
    assert "Keeping 2 of 3" in cli(*COMMAND).err


def test_a_longer_timeout_redoes_only_unknown_rows(cli, folder):
    model, spec = endless(folder)
    cli(*COMMAND)
    first = results()[0]
    (folder / "instances.csv").write_text(f"xor.onnx,holds.vnnlib,60\n{model},{spec},0.2\n")
    assert "Keeping 1 of 2" in cli(*COMMAND, "--timeout=0.1").err
    assert "Keeping 2 of 2" in cli(*COMMAND, "--timeout=0.05").err
    assert "Keeping 1 of 2" in cli(*COMMAND).err
    assert results()[0] == first and results()[1]["timeout"] == "0.2"


@pytest.mark.parametrize("columns", [["verdict"], ["vnnlib"], ["vnnlib", "question"]])
def test_a_verdict_cannot_be_moved_to_another_row(cli, folder, columns):
    cli(*COMMAND)
    holds, _, violated = rows = read_results(folder / "results.csv")
    for row, other in (holds, violated), (violated, holds):
        rows[rows.index(row)] = replace(row, **{name: getattr(other, name) for name in columns})
    write_results(folder / "results.csv", rows)
    assert "Redoing 2 results with edits" in cli(*COMMAND).err
    assert verdicts() == ["holds", "error", "violated"]


def test_a_sorted_file_is_kept_and_put_in_order(cli, folder):
    cli(*COMMAND)
    write_results(folder / "results.csv", read_results(folder / "results.csv")[::-1])
    assert "Keeping 2 of 3" in cli(*COMMAND).err and verdicts() == ["holds", "error", "violated"]


def test_the_summary_is_printed_though_the_results_cannot_be_written(cli, folder):
    ran = cli("batch", "instances.csv", "--out", "/dev/full")
    assert ran.status == 2 and "violated" in ran.out and "cannot be written" in ran.err


@pytest.mark.parametrize("change", ["--arithmetic=real", "--assume=float-activations", "--fresh"])
def test_other_settings_start_again(cli, folder, change):
    cli(*COMMAND)
    assert "Keeping" not in cli(*COMMAND, change).err


def test_resuming_makes_a_certificate_that_is_now_wanted(cli, folder):
    cli(*COMMAND)
    cli(*COMMAND, "--certificates", "proofs")
    assert [path.name for path in (folder / "proofs").iterdir()] == [results()[0]["certificate"]]


@pytest.mark.parametrize("out", [["holds.vnnlib"], ["instances.csv", "--fresh"]])
def test_another_file_is_not_replaced(cli, folder, out):
    before = (folder / out[0]).read_bytes()
    assert cli("batch", "instances.csv", "--out", *out).status == 2
    assert (folder / out[0]).read_bytes() == before


def test_no_cell_from_the_user_is_a_formula(cli, folder):
    (folder / "=1+1.onnx").write_bytes((folder / "xor.onnx").read_bytes())
    (folder / "instances.csv").write_text("=1+1.onnx,holds.vnnlib,30\n@a.onnx,-b.vnnlib,30\n")
    cli(*COMMAND, "--certificates", "proofs")
    assert verdicts() == ["holds", "error"]
    assert Path(results()[0]["onnx"]) == Path("=1+1.onnx")
    assert not [cell for row in results() for cell in row.values() if cell[:1] in tuple("=+-@")]


def test_results_of_format_1_open_whole_and_are_run_again(cli, folder):
    rows = read_results(shutil.copy(SAMPLES / "results-1.csv", folder / "results.csv"))
    assert [row.verdict for row in rows] == ["holds", "error", "violated"]
    (folder / "instances.csv").write_text("xor.onnx,holds.vnnlib,30\n")
    (folder / "holds.vnnlib").write_text(xor_query("0.7"))
    assert "Redoing 1 result of netproof 0.1.0" in cli(*COMMAND).err
    redone, other = read_results(folder / "results.csv")
    assert (redone.verdict, redone.release, other) == ("violated", RELEASE, rows[2])


def test_results_of_format_2_are_kept_until_their_release_is_distrusted(cli, folder, monkeypatch):
    shutil.copy(SAMPLES / "results-2.csv", "results.csv")
    assert "Keeping 2 of 3" in cli(*COMMAND).err
    assert Path("results.csv").read_text() == (SAMPLES / "results-2.csv").read_text()
    monkeypatch.setattr("netproof.jobs.table.DISTRUSTED_RELEASES", {"0.2.0"})
    assert "Redoing 2 results of netproof 0.2.0" in cli(*COMMAND).err


def test_results_name_this_release():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    assert project["project"]["version"] == RELEASE


def start_with_endless_rows(folder, jobs, rows_after="", timeout=120):
    """Returns once the rows before the endless ones are on disk."""
    model, spec = endless(folder)
    (folder / "instances.csv").write_text(ROWS + f"{model},{spec},{timeout}\n" * jobs + rows_after)
    process = start(*COMMAND, "--jobs", jobs)
    while process.poll() is None and len(read_results(folder / "results.csv")) < 3:
        time.sleep(0.05)
    return process


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_saves_the_finished_rows_and_no_others(folder, jobs):
    process = start_with_endless_rows(folder, jobs)
    time.sleep(0.5)  # for the endless search to be under way
    process.send_signal(signal.SIGINT)
    _, err = process.communicate()  # workers share the pipes, so this waits for them too
    assert (process.returncode, verdicts()) == (130, ["holds", "error", "violated"])
    assert "Interrupted with 3 of" in err and "Traceback" not in err


@pytest.mark.slow
def test_a_killed_process_costs_only_its_own_row(folder):
    process = start_with_endless_rows(folder, 2, "xor.onnx,holds.vnnlib,30\n", timeout=5)
    time.sleep(0.5)  # for the second endless row to be handed out
    children = psutil.Process(process.pid).children()
    next(child for child in children if "spawn_main" in " ".join(child.cmdline())).kill()
    process.communicate()
    assert (process.returncode, sorted(verdicts()[3:])) == (0, ["error", "holds", "unknown"])
    assert any("process was killed" in row["reason"] for row in results())


def test_a_run_for_certificates_that_decides_nothing_keeps_the_verdicts(cli, folder):
    cli(*COMMAND)
    before = verdicts()
    cli(*COMMAND, "--certificates", "proofs", "--timeout=0")
    assert verdicts() == before


def test_the_file_is_not_replaced_unless_outdated_results_are_safe(cli, folder):
    cli(*COMMAND)
    before = Path("results.csv").read_bytes()
    Path("results.earlier.csv").symlink_to("xor.onnx/cannot-exist")
    (folder / "holds.vnnlib").write_text(xor_query("0.7"))
    assert cli(*COMMAND).status == 2 and Path("results.csv").read_bytes() == before


def test_fresh_replaces_nothing_if_there_are_no_workers(cli, folder):
    cli(*COMMAND)
    before = Path("results.csv").read_bytes()
    assert cli(*COMMAND, "--fresh", "--scheduler=").status == 2
    assert Path("results.csv").read_bytes() == before
