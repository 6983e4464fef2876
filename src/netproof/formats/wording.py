"""Rows, cases and regions as formulas and in plain words.

Rows and cases state what is unsafe. `row_text` and `case_text` say that; `requirement_text` says
the opposite, which is what users want to be true, in the syntax of TOML conditions.
"""

from collections.abc import Iterator
from fractions import Fraction

from netproof.formats.logic.classes import class_claim
from netproof.formats.numbers import number_text
from netproof.model.specification import Case, Region, Row

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def row_text(row: Row, *, negated: bool = False) -> str:
    """The row, or its negation, as in `y1 - y0 < 0.25`."""
    relation = (">=" if row.strict else ">") if negated else ("<" if row.strict else "<=")
    terms = [(f"y{i}", c) for i, c in row.outputs] + [(f"x{i}", c) for i, c in row.inputs]
    limit = -row.constant
    if all(c < 0 for _, c in terms):
        terms, limit, relation = [(n, -c) for n, c in terms], -limit, _MIRRORED[relation]
    added, taken = [t for t in terms if t[1] > 0], [(n, -c) for n, c in terms if c < 0]
    if taken and not limit:
        return f"{_sum_text(added, ' + ')} {relation} {_sum_text(taken, ' + ')}"
    left = _sum_text(added, " + ") + (" - " + _sum_text(taken, " - ") if taken else "")
    return f"{left or 0} {relation} {number_text(limit)}"


def _sum_text(terms: list[tuple[str, Fraction]], joint: str) -> str:
    return joint.join(name if c == 1 else f"{number_text(c)}*{name}" for name, c in terms)


def case_text(case: Case) -> str:
    """When the case is unsafe, as in `y0 >= y1 and y0 >= y2`."""
    return " and ".join(map(row_text, case)) or "true"


def requirement_text(case: Case) -> str:
    """What must be true for the case not to occur, as in `y0 < y1 or y0 < y2`."""
    return " or ".join(row_text(row, negated=True) for row in case) or "false"


def claim_texts(region: Region, outputs: int) -> list[str]:
    """Everything that must be true in the region, with a class put in words."""
    texts, cases = [], region.cases
    if claim := class_claim(region, outputs):
        margin, cases = claim
        lead = "is above every other output"
        if margin is not None:
            lead = f"minus any other output is at least {number_text(margin)}"
        texts.append(f"class {region.label}: y{region.label} {lead}")
    impossible = "false (nothing is said of the outputs, so every point here counts as unsafe)"
    return texts + [requirement_text(case) if case else impossible for case in cases]


def input_texts(region: Region) -> Iterator[str]:
    """Each input's range, as in `0 <= x0 <= 0.2`, then each constraint."""
    for i, (low, high) in enumerate(zip(region.lower, region.upper, strict=True)):
        if low == high:
            yield f"x{i} = {number_text(low)}"
        else:
            yield f"{number_text(low)} <= x{i} <= {number_text(high)}"
    yield from map(row_text, region.constraints)
