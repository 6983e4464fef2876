"""Runs the tutorial's console blocks in order. In their output, `...` stands for any text."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TUTORIAL = (ROOT / "docs/tutorial.md").read_text("utf-8")
STEPS = [
    step.split("\n", 1)
    for block in re.findall(r"```console\n(.*?)```", TUTORIAL, re.DOTALL)
    for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]
]


def uses_lean(command):
    return command.startswith("netproof lean")


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/cruise", tmp_path / "cruise"))

    def run(command):
        program, *arguments = shlex.split(command)
        if program == "netproof":
            ran = cli(*arguments)
            return ran.status, ran.out
        ran = subprocess.run([program, *arguments], capture_output=True, text=True)
        return ran.returncode, ran.stdout

    def follow_steps(steps):
        assert steps
        for command, shown in steps:
            status, output = run(command)
            parts = (re.escape(" ".join(part.split())) for part in shown.split("..."))
            assert re.fullmatch(".*".join(parts), " ".join(output.split())), f"{command}\n{output}"
            assert status == (1 if shown.startswith("violated") else 0), command

    return follow_steps


@pytest.mark.skipif(shutil.which("cc") is None, reason="there is no C compiler")
def test_the_steps_print_what_the_tutorial_shows(follow):
    follow([step for step in STEPS if not uses_lean(step[0])])


@pytest.mark.skipif(shutil.which("lake") is None, reason="Lean is not installed")
def test_the_lean_step(follow):
    follow([step for step in STEPS if uses_lean(step[0])])


def test_the_quoted_claim_is_the_stored_one():
    quoted = re.search(r"```toml\n(.*?)```", TUTORIAL, re.DOTALL)[1]
    assert quoted in (ROOT / "examples/cruise/cruise.toml").read_text("utf-8")
