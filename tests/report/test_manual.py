"""What the manual says of the code, and the certificate that it works through."""

import re
from pathlib import Path

import pytest
from problems import as_model
from proofs.subjects import BOTH, chain, claim, forged, row

import netproof
from netproof.model import certificate as c

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")), ROOT / "CHANGELOG.md"]


def text_of(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def lines_in(name):
    path = ROOT / "src/netproof" / name
    files = [*path.rglob("*.py"), *path.rglob("*.lean")] if path.is_dir() else [path]
    return sum(bool(line) for file in files for line in file.read_text("utf-8").splitlines())


def test_the_sizes_of_trusted_code_are_right_to_a_tenth():
    rows = re.findall(r"^\| (`.*?`) \| ([\d,]+) \|", text_of("trust.md"), re.MULTILINE)
    stated = {paths: int(size.replace(",", "")) for paths, size in rows}
    counted = {paths: sum(map(lines_in, re.findall("`(.*?)`", paths))) for paths in stated}
    assert "`checker/`" in stated and stated == pytest.approx(counted, rel=0.1)


def anchors_in(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors_in(target)), (name, anchor)


def step_of(line):
    kind, target, *entries = line.split()
    indices, numbers = ([int(entry.split(":")[k]) for entry in entries] for k in (0, 1))
    return c.one_step(4, getattr(c, kind), int(target), indices, numbers)


def test_the_worked_certificate_is_accepted_and_needs_every_step():
    (block,) = re.findall(r"```text\n(.*?)```", text_of("certificate-example.md"), re.DOTALL)
    steps = [step_of(line) for line in block.splitlines()]
    network = chain(([[1], [1]], [0, -1]), ([[1, -1]], [0]))

    def passes(steps, most="5/4"):
        stated = claim(network, [row([-1], most, strict=True)], box=(-1, 2))
        certificate = forged(network, stated, c.join(steps), BOTH)
        return netproof.check(as_model(network), stated, certificate, reference=True).accepted

    assert passes(steps) and passes(steps, "1.00001") and not passes(steps, "0.99999")
    assert not any(passes(steps[:k] + steps[k + 1 :]) for k in range(len(steps)))
