"""What the tests of the readers share."""

from pathlib import Path

from netproof.formats.toml.draft import read_toml
from netproof.formats.vnnlib.claim import reduced
from netproof.formats.vnnlib.query import parse_query

SAMPLES = Path(__file__).parent / "samples"
DECLARATIONS = "".join(f"(declare-const {name} Real)\n" for name in ("X_0", "X_1", "Y_0", "Y_1"))
BOX = "(assert (<= 0 X_0 1))\n(assert (<= 0 X_1 1))\n"


def read_query(text):
    return reduced(parse_query(text)).claim


def is_unsafe(specification, x, y):
    return any(
        region.contains(x) and any(all(row.is_met(x, y) for row in case) for case in region.cases)
        for region in specification.regions
    )


def parse_toml(text):
    """A claim that is linear, about one run, and gives its sizes."""
    return read_toml(text).linear()
