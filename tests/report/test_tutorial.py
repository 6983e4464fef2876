"""Runs the console blocks of the worked examples. In their output, `...` stands for any text."""

import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = {
    "../../README": "cruise",
    "tutorial": "cruise",
    "quantising": "keras",
    "pendulum": "pendulum",
    "arm": "arm",
    "classifier": "pumps",
    "fairness": "loans",
    "xor": None,
}


def blocks_of(page, language):
    text = (ROOT / "docs" / "guides" / f"{page}.md").read_text("utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def steps_of(page):
    return [
        step.split("\n", 1)
        for block in blocks_of(page, "console")
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]
    ]


def marked(page):
    runs_lean = any(command.startswith("netproof lean") for command, _ in steps_of(page))
    return pytest.param(page, marks=[pytest.mark.lean] * runs_lean)


@pytest.fixture
def follow(cli, new_process):
    def run(command):
        program, *arguments = shlex.split(command)
        if program == "netproof":
            new_process()
            ran = cli(*arguments)
            return ran.status, ran.out
        program = sys.executable if program == "python" else program
        ran = subprocess.run([program, *arguments], capture_output=True, text=True)
        return ran.returncode, ran.stdout

    def follow_steps(steps):
        for command, shown in steps:
            status, output = run(command)
            parts = (re.escape(" ".join(part.split())) for part in shown.split("..."))
            assert re.fullmatch(".*".join(parts), " ".join(output.split())), f"{command}\n{output}"
            assert status == (1 if shown.startswith("violated") else 0), command

    return follow_steps


@pytest.mark.skipif(shutil.which("cc") is None, reason="there is no C compiler")
@pytest.mark.parametrize("page", [marked(page) for page in FOLDERS])
def test_the_steps_print_what_the_page_shows(follow, page, tmp_path, monkeypatch):
    if FOLDERS[page]:
        shutil.copytree(ROOT / "examples" / FOLDERS[page], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    steps = steps_of(page)
    in_lean = [step for step in steps if step[0].startswith("netproof lean")]
    assert len(steps) > len(in_lean)
    follow(step for step in steps if step not in in_lean)
    if in_lean and shutil.which("lake") is None:
        pytest.skip("Lean is not installed")
    follow(in_lean)


@pytest.mark.parametrize(
    ("page", "file"),
    [
        ("../../README", "cruise.toml"),
        ("tutorial", "cruise.toml"),
        ("quantising", "brakes.toml"),
        ("pendulum", "upright.toml"),
        ("arm", "slow.toml"),
        ("classifier", "train.csv"),
        ("fairness", "fair.toml"),
    ],
)
def test_the_quoted_file_is_the_stored_one(page, file):
    stored = (ROOT / "examples" / FOLDERS[page] / file).read_text("utf-8")
    assert blocks_of(page, file.split(".")[1])[0] in stored


def test_the_quoted_conversion_is_the_stored_one():
    [quoted] = blocks_of("quantising", "python")
    assert textwrap.indent(quoted, "    ") in (ROOT / "examples/keras/train.py").read_text("utf-8")
