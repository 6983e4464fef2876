"""Verdicts as text and as JSON, and claims in plain words."""

import math
import re
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

from netproof.analyses import digits
from netproof.analyses.caveats import assumes_function_error
from netproof.analyses.traces import Trace, as_trace, categories_at
from netproof.claims.numbers import approximate, counted
from netproof.cli.output import line_width, print_table, say, say_verdict
from netproof.formats.wording.arithmetics import ArithmeticWords
from netproof.formats.wording.rows import claim_texts, input_texts
from netproof.formats.wording.statements import Section
from netproof.model.specification import NUMBERED, Names, Point, Specification
from netproof.model.verdict import Counterexample, Result, Verdict
from netproof.report.runs import abridged, in_blocks, table_of

if TYPE_CHECKING:  # `check` prints with this module, and must not load the search
    from netproof.analyses.verify import Verified

MOST_INPUTS_SHOWN = 100
_MOST_VALUES_SHOWN, _MOST_ROWS_SHOWN = 12, 200
_MOST_SHOWN = 12
_LONG_RATIO = re.compile(r"-?\b[0-9]+/[0-9]{5,}")


def values_text(values: Sequence[Fraction | float]) -> str:
    return _first_few([approximate(value, 9) for value in values])


def _first_few(texts: Sequence[str]) -> str:
    shown, hidden = ", ".join(texts[:_MOST_VALUES_SHOWN]), len(texts) - _MOST_VALUES_SHOWN
    return f"{shown} and {hidden} more (see --json)" if hidden > 0 else shown


def point_text(point: Point, names: Names = NUMBERED) -> str:
    """All of the point, exactly, or none of it: a part could not be typed into `infer`."""
    if len(point) > MOST_INPUTS_SHOWN:
        return f"the {len(point):,} numbers that --json gives"
    labels = [f"{name} = " for name in names.inputs] or [""] * len(point)
    return ", ".join(label + digits.exact_text(x) for label, x in zip(labels, point, strict=True))


def as_printed(verified: "Verified", example: Counterexample) -> Counterexample:
    if len(example.input) > MOST_INPUTS_SHOWN:
        return example
    return digits.short_counterexample(verified.problem, example)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        say(f"Note: {note}")


def print_verification(verified: "Verified") -> None:
    words = ArithmeticWords.of(verified.problem.models)
    say_verdict(verified.verdict)
    say()
    print_table(
        ["Arithmetic", "Verdict", "Meaning"],
        [
            (words.name(name), r.verdict, _explanation(words.meaning(name), r))
            for name, r in verified.results.items()
        ],
    )
    for name, result in verified.results.items():
        if result.counterexample:
            _print_counterexample(words.name(name), result.counterexample, verified)
    say()
    print_notes(verified.notes)
    work = f"Searched {counted(verified.cells, 'cell')} in {verified.search_seconds:.2f} s"
    if verified.certificate is not None:
        work += f"; the checker accepted the certificate in {verified.check_seconds:.2f} s"
    say(f"{work}.")


def _explanation(meaning: str, result: Result) -> str:
    if result.verdict is Verdict.HOLDS:
        return f"true {meaning}"
    if result.counterexample:
        return f"false at the point below, confirmed by {result.counterexample.replayed_by}"
    if result.proved_share is None:
        return str(result.reason)
    percent = math.floor(result.proved_share * 1000) / 10  # down, so that 100% is never a rounding
    return f"{result.reason}; {percent:g}% of the regions proved"


def _trace(verified: "Verified", found: Counterexample) -> Trace | None:
    claim = verified.specification
    if isinstance(found, Trace) or (claim.has_names and len(found.input) <= MOST_INPUTS_SHOWN):
        return as_trace(verified.problem, found)
    return None


def _print_counterexample(arithmetic: str, found: Counterexample, verified: "Verified") -> None:
    problem = verified.problem
    region = digits.as_judged(problem, verified.specification.regions[found.region])
    say()
    if trace := _trace(verified, found):
        say(f"Counterexample ({arithmetic}), in {region.name}: {trace.summary}.")
        header, rows = table_of(trace)
        blocks = in_blocks(header, abridged(rows, _MOST_ROWS_SHOWN), line_width())
        for number, block in enumerate(blocks):
            if number:
                say()
            print_table(*block, folds=False)
        if trace is not found:
            numbers = " ".join(map(digits.exact_text, trace.input))
            say(f"Replay: netproof infer MODEL {numbers} {digits.replay_options(problem, trace)}")
        return
    example = as_printed(verified, found)
    say(f"Counterexample ({arithmetic}), in {region.name}:")
    say(f"  input   {point_text(example.input)}")
    say(f"  output  {_first_few(digits.output_texts(region, example, 9))}")
    say(f"  replay  netproof infer MODEL INPUT {digits.replay_options(problem, example)}")


def verification_json(verified: "Verified") -> dict[str, object]:
    assumed = assumes_function_error(verified.problem, verified.results)
    return {
        "verdict": verified.verdict,
        "results": {
            name: _result_json(result, verified.specification)
            for name, result in verified.results.items()
        },
        "notes": verified.notes,
        "function_error": verified.function_error if assumed else None,
        "assumptions": sorted(verified.assumptions),
        "interrupted": verified.interrupted,
        "cells": verified.cells,
        "search_seconds": verified.search_seconds,
        "check_seconds": verified.check_seconds,
    }


def _by_name(example: Counterexample, claim: Specification) -> dict[str, object]:
    if isinstance(example, Trace):
        run = [{name: str(value) for name, value in step.items()} for step in example.run]
        for step, categories in zip(run, example.categories, strict=False):
            step |= categories
        times = {"times": list(map(str, example.times))} if example.times else {}
        return {"condition": example.condition, "run": run, **times}
    if not claim.has_names:
        return {}
    values = {claim.naming.input(i): x for i, x in enumerate(example.input)}
    inputs = {name: str(x) for name, x in values.items()} | categories_at(claim.naming, values)
    return {
        "run": [inputs | {claim.naming.output(i): str(y) for i, y in enumerate(example.output)}]
    }


def _result_json(result: Result, claim: Specification) -> dict[str, object]:
    entry: dict[str, object] = {"verdict": result.verdict}
    if example := result.counterexample:
        entry["counterexample"] = _by_name(example, claim) | {
            "input": [str(value) for value in example.input],
            "output": [str(value) for value in example.output],
            "region": claim.regions[example.region].name,
            "replayed_by": example.replayed_by,
        }
    if result.verdict is Verdict.UNKNOWN:
        entry |= {"reason": result.reason, "proved_share": result.proved_share}
    return entry


def print_regions(specification: Specification, everything: bool = False) -> None:
    most, names = None if everything else _MOST_SHOWN, specification.naming
    for region in specification.regions[:most]:
        claimed = claim_texts(region, specification.outputs, names)
        lists = [("wherever", list(input_texts(region, names))), ("always", claimed)]
        _print_section(Section(region.name, lists), most)
    _count_hidden(len(specification.regions), most)


def print_sections(sections: Sequence[Section], everything: bool) -> None:
    most = None if everything else _MOST_SHOWN
    for section in sections[:most]:
        _print_section(section, most)
    _count_hidden(len(sections), most)


def _count_hidden(count: int, most: int | None) -> None:
    if most and count > most:
        say(f"and {count - most:,} more regions")


def _print_section(section: Section, most: int | None) -> None:
    say(f"{section.title}:")
    width = max(8, *(len(heading) for heading, _ in section.lists))
    for heading, lines in section.lists:
        for number, line in enumerate(lines[:most]):
            text = _LONG_RATIO.sub(_with_decimal, line)
            say(f"  {'and' if number else heading:>{width}}  {text}")
        if most and len(lines) > most:
            say(f"  {'and':>{width}}  {len(lines) - most:,} more")


def _with_decimal(ratio: re.Match[str]) -> str:
    return f"{ratio[0]} (about {approximate(Fraction(ratio[0]), 9)})"
