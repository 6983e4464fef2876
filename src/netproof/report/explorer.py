"""The data that the page's scripts read. Exact numbers travel as text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import ROUND_CEILING
from fractions import Fraction

import numpy as np

from netproof.analyses.digits import as_judged, exact_text, rounded, short_point
from netproof.claims.numbers import number_text
from netproof.claims.problem import Problem
from netproof.formats.wording.rows import row_text
from netproof.model.network import Network
from netproof.model.specification import Names, Point, Region, Row, Specification, Terms
from netproof.model.verdict import Arithmetic
from netproof.report import claim
from netproof.report.findings import ReportFindings
from netproof.report.graph import Data, layers_data, packed, stored_numbers, unknown_activations
from netproof.report.phrases import typeset
from netproof.report.sampling import liveliest_inputs, tying_softmax

_WHOSE = {Arithmetic.REAL: "real ", Arithmetic.FLOAT32: "binary32 "}
_PASSES = {Arithmetic.REAL: "binary64", Arithmetic.FLOAT32: "binary32"}  # nearest in the browser


@dataclass(frozen=True)
class Mark:
    title: str
    region: int
    point: Point
    confirmed_by: dict[Arithmetic, str] = field(default_factory=dict)  # where it breaks the claim


def marks(findings: ReportFindings) -> list[Mark]:
    found, examples = [], findings.examples
    for point, region in {example.point: example.region for example in examples.values()}.items():
        by = {name: e.replayed_by for name, e in examples.items() if e.point == point}
        whose = "" if len(by) == len(examples) else _WHOSE[next(iter(by))]
        found.append(Mark(f"{whose}counterexample", region, point, by))
    if not found and findings.slacks:
        arithmetic, slack = next(iter(findings.slacks.items()))
        title = "worst point" if slack.lower == slack.upper else "worst point found"
        shown = rounded(slack.upper, 9, ROUND_CEILING)
        point = short_point(findings.problem, slack.region, arithmetic, slack.point, shown)
        found.append(Mark(title, slack.region, point))
    return found


def explorer_refusal(network: Network, specification: Specification) -> str | None:
    """Why the page leaves the explorer out, if it does."""
    if network.programs:
        return "the page cannot run the model's integer arithmetic"
    if any(region.has_sets for region in specification.regions):
        return "the sliders cannot keep to whole numbers, categories or a ball"
    if unknown := unknown_activations(network):
        return f"the page cannot compute {' or '.join(unknown)}"
    sizes = [
        ("the model has {:,} inputs", network.inputs, 5_000),
        ("the model has {:,} outputs", network.outputs, 1_000),
        ("one run of the model takes {:,} products", network.products, 4_000_000),
        ("the model would put {:,} numbers in the page", stored_numbers(network), 1_000_000),
        ("the regions have {:,} intervals", len(specification.regions) * network.inputs, 200_000),
    ]
    for what, size, most in sizes:
        if size > most:
            return f"{what.format(size)}, and the limit is {most:,}"
    return None


def explorer_data(findings: ReportFindings, marks: Sequence[Mark]) -> Data:
    problem = findings.problem
    network, specification = problem.network, problem.specification
    start = marks[0].point if marks else specification.regions[0].centre
    margin = claim.shared_margin(specification)
    classifies = claim.is_about_classes(specification) or any(
        region.label is not None for region in specification.regions
    )
    return {
        "inputs": network.inputs,
        "names": {"x": specification.naming.inputs, "y": specification.naming.outputs},
        "layers": layers_data(network),
        "binary32": problem.float32_refusal is None,
        "asked": [_PASSES[name] for name in _asked(findings)],
        "proved": [_PASSES[name] for name, holds in findings.verification.results.items() if holds],
        "claim": _claim_data(problem),
        "endings": _endings_data(problem),
        "classifies": classifies,
        "required": None if margin is None else float(margin),
        "sign": 1 if classifies else _deciding_sign(specification),
        "cells": packed(np.array(findings.cells, dtype=np.float64)),
        "marks": list(map(_mark_data, marks)),
        "start": _texts(start),
        "axes": liveliest_inputs(network, specification, start),
    }


def _asked(findings: ReportFindings) -> list[Arithmetic]:
    """The arithmetics in which the page judges a point: those of the verdict that it can run."""
    if findings.problem.float32_refusal:
        return [Arithmetic.REAL]
    return list(findings.verification.results)


def _texts(numbers: Iterable[Fraction]) -> list[str]:
    return [exact_text(number) for number in numbers]


def _endings_data(problem: Problem) -> Data:
    """By arithmetic, a final softmax that may tie the scores, as a network of its own."""
    endings = {name: tying_softmax(problem, name) for name in Arithmetic}
    return {
        _PASSES[name]: layers_data(ending)
        for name, ending in endings.items()
        if ending and not unknown_activations(ending)
    }


def _claim_data(problem: Problem) -> Data:
    """Rows and demands are stored once each, since regions often share them."""
    specification = problem.specification
    rows: dict[Row, int] = {}
    demands: list[Data] = []
    demand_of: dict[int, int] = {}

    def numbered(group: Iterable[Row]) -> list[int]:
        return [rows.setdefault(row, len(rows)) for row in group]

    def region_data(region: Region) -> Data:
        key = id(region.measured or region.cases)
        if demand_of.setdefault(key, len(demands)) == len(demands):
            lead = claim.required_lead(region, specification.outputs)
            judged = as_judged(problem, region.with_slacks())
            demands.append(
                {
                    "cases": [numbered(case) for case in judged.cases],
                    "leader": lead.label if lead else None,
                    "required": float(lead.margin) if lead else 0,
                }
            )
        return {
            "name": region.name,
            "label": region.label,
            "lower": _texts(region.lower),
            "upper": _texts(region.upper),
            "constraints": numbered(region.constraints),
            "demand": demand_of[key],
        }

    regions = [region_data(region) for region in specification.regions]
    described = [_row_data(row, specification.naming) for row in rows]
    return {"regions": regions, "demands": demands, "rows": described}


def _row_data(row: Row, names: Names) -> Data:
    def texts(terms: Terms) -> list[tuple[int, str]]:
        return [(index, number_text(coefficient)) for index, coefficient in terms]

    return {
        "outputs": texts(row.outputs),
        "inputs": texts(row.inputs),
        "constant": number_text(row.constant),
        "strict": row.strict,
        "text": typeset(row_text(row, names, negated=True)),
    }


def _mark_data(mark: Mark) -> Data:
    return {
        "kind": "counterexample" if mark.confirmed_by else "worst",
        "title": mark.title,
        "point": _texts(mark.point),
        "by": {_PASSES[name]: witness for name, witness in mark.confirmed_by.items()},
    }


def _deciding_sign(specification: Specification) -> int:
    """1 if the claim is about the largest score, -1 if the smallest, 0 if it compares none."""
    if ranking := claim.required_ranking(specification.regions[0], specification.outputs):
        return ranking.sign
    return int(
        any(claim.is_comparison(row) for case in specification.regions[0].cases for row in case)
    )
