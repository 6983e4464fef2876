"""Settings and fixtures for every test."""

import json
import os
import threading
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from netproof.checker import certificates
from netproof.checker.fast.claim import FlatClaim
from netproof.cli.main import run
from netproof.exporting.lean.toolchain import Lake
from netproof.jit import status
from netproof.search import first_look, portfolio
from netproof.search.batched import strategies as batched
from netproof.search.cellwise import strategies as cellwise

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
status.in_use.set()  # so that no test depends on whether an earlier one has loaded the kernels


TOOL_OF_FIXTURE = {"browser": "browser", "lake": "lean"}


def pytest_itemcollected(item):
    for fixture in TOOL_OF_FIXTURE.keys() & set(getattr(item, "fixturenames", ())):
        item.add_marker(TOOL_OF_FIXTURE[fixture])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs Lean, Chromium and the compilers, so a skipped test there is a fault."""
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and os.getenv("NETPROOF_REQUIRE_TOOLS"):
        report.outcome = "failed"
        report.longrepr = f"NETPROOF_REQUIRE_TOOLS is set, but: {report.longrepr[-1]}"
    return report


@dataclass(frozen=True)
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Runs a command line in this process: `cli("verify", model, spec, "--json").json`."""

    def run_command(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return Ran(status, *capsys.readouterr())

    return run_command


@pytest.fixture
def new_process(monkeypatch):
    """Call it to have searches and checks start as in a process that has loaded no kernel."""

    def start():
        monkeypatch.setattr(status, "in_use", threading.Event())
        for thrift in first_look._THRIFT, certificates._THRIFT:
            monkeypatch.setattr(thrift, "spent", 0.0)
        return status.in_use

    return start


@pytest.fixture(scope="session")
def lake():
    found = Lake.find()
    if found is None:
        pytest.skip("Lean is not installed: `lake` is not on PATH")
    return found


@pytest.fixture
def search_by(monkeypatch):
    """Leaves the search one strategy, named by its class, or all the "batched" ones."""

    def make(name, claim, safety_margin):
        if name.startswith("Batched"):
            return getattr(batched, name)(claim, safety_margin)
        return getattr(cellwise, name)(FlatClaim.of(claim))

    def choose(name):
        def members_for(claim, safety_margin, *_, **__):
            return [portfolio.Member(lambda: make(name, claim, safety_margin))]

        if name == "batched":
            monkeypatch.setattr(portfolio, "suits_cellwise", lambda *_: False)
        elif name != "any":
            monkeypatch.setattr(portfolio, "members_for", members_for)

    return choose
