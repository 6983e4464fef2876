"""Runs the console blocks of the worked examples. In their output, `...` stands for any text."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = {"cruise": "tutorial.md", "pendulum": "pendulum.md"}


def blocks_of(example, language):
    text = (ROOT / "docs" / PAGES[example]).read_text("utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def steps_of(example):
    return [
        step.split("\n", 1)
        for block in blocks_of(example, "console")
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]
    ]


def uses_lean(command):
    return command.startswith("netproof lean")


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    def run(command):
        program, *arguments = shlex.split(command)
        if program == "netproof":
            ran = cli(*arguments)
            return ran.status, ran.out
        ran = subprocess.run([program, *arguments], capture_output=True, text=True)
        return ran.returncode, ran.stdout

    def follow_steps(example, with_lean=False):
        monkeypatch.chdir(shutil.copytree(ROOT / "examples" / example, tmp_path / example))
        steps = [step for step in steps_of(example) if uses_lean(step[0]) == with_lean]
        assert steps
        for command, shown in steps:
            status, output = run(command)
            parts = (re.escape(" ".join(part.split())) for part in shown.split("..."))
            assert re.fullmatch(".*".join(parts), " ".join(output.split())), f"{command}\n{output}"
            assert status == (1 if shown.startswith("violated") else 0), command

    return follow_steps


@pytest.mark.skipif(shutil.which("cc") is None, reason="there is no C compiler")
@pytest.mark.parametrize("example", PAGES)
def test_the_steps_print_what_the_page_shows(follow, example):
    follow(example)


@pytest.mark.skipif(shutil.which("lake") is None, reason="Lean is not installed")
def test_the_lean_step(follow):
    follow("cruise", with_lean=True)


@pytest.mark.parametrize(("example", "claim"), [("cruise", "cruise"), ("pendulum", "upright")])
def test_the_quoted_claim_is_the_stored_one(example, claim):
    stored = (ROOT / "examples" / example / f"{claim}.toml").read_text("utf-8")
    assert blocks_of(example, "toml")[0] in stored
