"""A claim as a reader thinks of it: a class with a margin where it is one, else conditions."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

from netproof.claims.numbers import counted, number_text
from netproof.formats.wording.rows import class_name, input_texts, requirement_text
from netproof.model.specification import Names, Region, Row, Specification
from netproof.report.phrases import typeset

MOST_REGIONS = 16
_MOST_FORMULAS = 6
_LONGEST_UNBROKEN = 32


@dataclass(frozen=True)
class Lead:
    """The score `label` must lead every other by `margin`."""

    label: int
    margin: Fraction
    may_equal: bool


@dataclass(frozen=True)
class Ranking:
    """The score `index` must be, or must not be, the largest (sign 1) or the smallest (sign -1)."""

    index: int
    sign: int
    must: bool

    def text(self, names: Names) -> str:
        rank = "largest" if self.sign > 0 else "smallest"
        return f"{names.output(self.index)} is {'' if self.must else 'not '}the {rank} score"


@dataclass(frozen=True)
class Listing:
    shown: list[str]
    more: int


def required_lead(region: Region, outputs: int) -> Lead | None:
    """Recognises a claim about a class by its rows, so that VNN-LIB reads as well as TOML."""
    leads, rivals = set(), set()
    for case in region.cases:
        if len(case) != 1 or not is_comparison(case[0]):
            return None
        (rival, _), (label, _) = sorted(case[0].outputs, key=lambda term: term[1])
        leads.add(Lead(label, -case[0].constant, case[0].strict))
        rivals.add(rival)
    return leads.pop() if len(leads) == 1 and len(rivals) == outputs - 1 else None


def required_ranking(region: Region, outputs: int) -> Ranking | None:
    """Recognises one score compared with each of the others, in one case or in a case each."""
    rows = [row for case in region.cases for row in case]
    must = all(len(case) == 1 for case in region.cases)
    if len(rows) != outputs - 1 or not (must or len(region.cases) == 1):
        return None
    if not rows or not all(is_comparison(row) and not row.constant for row in rows):
        return None
    shared = set.intersection(*(set(row.outputs) for row in rows))
    if len(shared) != 1 or len({row.outputs for row in rows}) != len(rows):
        return None
    index, coefficient = shared.pop()
    return Ranking(index, int(coefficient if must else -coefficient), must)


def is_comparison(row: Row) -> bool:
    """Whether the row is about the difference of two scores."""
    return not row.inputs and sorted(c for _, c in row.outputs) == [-1, 1]


def is_about_classes(specification: Specification) -> bool:
    return all(required_lead(region, specification.outputs) for region in specification.regions)


def shared_margin(specification: Specification) -> Fraction | None:
    """The margin that all regions require, if they agree. Plain conditions require 0."""
    leads = (required_lead(region, specification.outputs) for region in specification.regions)
    margins = {lead.margin if lead else Fraction(0) for lead in leads}
    return margins.pop() if len(margins) == 1 else None


def expected_class(region: Region, outputs: int) -> int | None:
    lead = required_lead(region, outputs) if region.label is None else None
    return lead.label if lead else region.label


def claim_sentence(specification: Specification) -> str:
    regions = specification.regions
    one = len(regions) == 1
    where = "the region" if one else f"each of the {counted(len(regions), 'region')}"
    leads = {required_lead(region, specification.outputs) for region in regions}
    demands = {lead and (lead.margin, lead.may_equal) for lead in leads}
    if len(demands) > 1 or (lead := leads.pop()) is None or lead.margin < 0:
        rankings = {required_ranking(region, specification.outputs) for region in regions}
        ranking = rankings.pop() if len(rankings) == 1 else None
        what = "the outputs meet the region's conditions"
        what = ranking.text(specification.naming) if ranking else what
        return f"for every input in {where} below, {what}."
    which = class_name(specification.naming, lead.label) if one else "the region's class"
    if lead.margin:
        amount = f"{'at least' if lead.may_equal else 'more than'} {number_text(lead.margin)}"
        relation = f"leads every other by {amount}"
    else:
        relation = "is at least as high as every other" if lead.may_equal else "beats every other"
    return f"for every input in {where} below, the score of {which} {relation}."


def input_listing(region: Region, names: Names) -> Listing:
    count = len(region.lower) - sum(len(group) - 1 for group in region.one_hot)
    return _listing(input_texts(region, names), count + bool(region.ball) + len(region.constraints))


def condition_listing(region: Region, names: Names) -> Listing:
    return _listing((requirement_text(case, names) for case in region.cases), len(region.cases))


def _listing(formulas: Iterable[str], count: int) -> Listing:
    shown = [_unbroken(typeset(formula)) for formula in islice(formulas, _MOST_FORMULAS)]
    return Listing(shown, count - len(shown))


def _unbroken(formula: str) -> str:
    """Lines then break only between alternatives, unless one is too long for a line."""
    return " or ".join(
        part.replace(" ", "\N{NO-BREAK SPACE}") if len(part) <= _LONGEST_UNBROKEN else part
        for part in formula.split(" or ")
    )
