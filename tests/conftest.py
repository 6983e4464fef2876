"""Settings and fixtures for every test."""

import json
import os
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from netproof.cli.main import run

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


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
