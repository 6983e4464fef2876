"""Debian's Chromium, driven by Playwright. Any page error or network request fails the test."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright
from report.reader import Reader

from netproof.formats.models import save_network
from netproof.formats.toml.writer import toml_text

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")  # Playwright holds the thread's event loop until it stops
def browser():
    program = shutil.which("chromium")
    if program is None:
        (pytest.fail if os.getenv("CI") == "true" else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=_QUIET)
        yield chromium
        chromium.close()


@pytest.fixture
def read(browser):
    """Opens a file, with Playwright's page settings, and returns a Reader of it."""
    pages, problems = [], []

    def open_page(path, **settings):
        page = browser.new_page(**settings)
        pages.append(page)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda r: r.url == path.as_uri() or problems.append(r.url))
        page.goto(path.as_uri())
        return Reader(page)

    yield open_page
    for page in pages:
        page.close()
    assert problems == []


@pytest.fixture
def saved(tmp_path):
    """Saves a network and a claim, which is TOML text or a Specification, and gives their paths."""

    def save(network, claim, name="net"):
        model, specification = tmp_path / f"{name}.onnx", tmp_path / f"{name}.toml"
        save_network(network, model)
        specification.write_text(claim if isinstance(claim, str) else toml_text(claim), "utf-8")
        return model, specification

    return save
