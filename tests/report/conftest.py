"""Pages in Chromium and in Firefox. Any page error or network request fails the test."""

import pytest
from report import browsers
from report.reader import WATCH_FOR_PROBLEMS, Reader

import netproof
from netproof.formats.models import save_network
from netproof.formats.toml.writer import toml_text


@pytest.fixture(scope="session", params=[browsers.chromium, browsers.firefox])
def browser(request):
    try:
        driver = request.param()
    except browsers.Missing as missing:
        pytest.skip(str(missing))
    with driver:
        driver.script.add_preload_script(function_declaration=WATCH_FOR_PROBLEMS)
        yield driver


@pytest.fixture
def read(browser):
    """Opens a file, in a window of the size given, and returns a Reader of it."""
    readers = []

    def open_page(path, **size):
        assert not readers or readers[-1].problems() == []
        readers.append(Reader(browser, path, **size))
        return readers[-1]

    yield open_page
    assert not readers or readers[-1].problems() == []


@pytest.fixture
def page(tmp_path):
    return tmp_path / "page.html"


@pytest.fixture
def report(saved, read, tmp_path):
    def write_and_read(network, specification, name="net", timeout=None, **size):
        path = tmp_path / "page.html"
        netproof.write_report(*saved(network, specification, name), path, timeout=timeout)
        return read(path, **size)

    return write_and_read


@pytest.fixture
def saved(tmp_path):
    """Saves a network and a claim, which is TOML text or a Specification, and gives their paths."""

    def save(network, claim, name="net"):
        model, specification = tmp_path / f"{name}.onnx", tmp_path / f"{name}.toml"
        save_network(network, model)
        specification.write_text(claim if isinstance(claim, str) else toml_text(claim), "utf-8")
        return model, specification

    return save
