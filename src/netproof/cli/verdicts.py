"""Verdicts as text and as JSON."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction

from netproof.api.caveats import assumes_function_error
from netproof.api.verify import Verified
from netproof.cli.output import print_table, say, say_verdict
from netproof.formats.numbers import approximate, counted
from netproof.model.specification import Specification
from netproof.model.verdict import Arithmetic, Counterexample, Result, Verdict

MEANING = {
    Arithmetic.REAL: "at every real point of every region, in exact arithmetic",
    Arithmetic.FLOAT32: "in binary32, for any order of the sums, and every value stays finite",
}
_MOST_VALUES_SHOWN = 12


def values_text(values: Sequence[Fraction | float]) -> str:
    shown = ", ".join(approximate(value, 9) for value in values[:_MOST_VALUES_SHOWN])
    hidden = len(values) - _MOST_VALUES_SHOWN
    return f"{shown} and {hidden} more (see --json)" if hidden > 0 else shown


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        say(f"Note: {note}")


def print_verification(verified: Verified) -> None:
    say_verdict(verified.verdict)
    say()
    print_table(
        ["Arithmetic", "Verdict", "Meaning"],
        [(name, r.verdict, _explanation(name, r)) for name, r in verified.results.items()],
    )
    for name, result in verified.results.items():
        if result.counterexample:
            _print_counterexample(name, result.counterexample, verified.specification)
    say()
    print_notes(verified.notes)
    work = f"Searched {counted(verified.cells, 'cell')} in {verified.search_seconds:.2f} s"
    if verified.certificate is not None:
        work += f"; the checker accepted the certificate in {verified.check_seconds:.2f} s"
    say(f"{work}.")


def _explanation(arithmetic: Arithmetic, result: Result) -> str:
    if result.verdict is Verdict.HOLDS:
        return f"true {MEANING[arithmetic]}"
    if result.counterexample:
        return f"false at the point below, confirmed by {result.counterexample.replayed_by}"
    if result.proved_share is None:
        return str(result.reason)
    percent = math.floor(result.proved_share * 1000) / 10  # down, so that 100% is never a rounding
    return f"{result.reason}; {percent:g}% of the regions proved"


def _print_counterexample(
    arithmetic: Arithmetic, example: Counterexample, claim: Specification
) -> None:
    say()
    say(f"Counterexample ({arithmetic}), in {claim.regions[example.region].name}:")
    say(f"  input   {values_text(example.input)}")
    say(f"  output  {values_text(example.output)}")


def verification_json(verified: Verified) -> dict[str, object]:
    assumed = assumes_function_error(verified.network, verified.results)
    return {
        "verdict": verified.verdict,
        "results": {
            name: _result_json(result, verified.specification)
            for name, result in verified.results.items()
        },
        "notes": verified.notes,
        "function_error": verified.function_error if assumed else None,
        "interrupted": verified.interrupted,
        "cells": verified.cells,
        "search_seconds": verified.search_seconds,
        "check_seconds": verified.check_seconds,
    }


def _result_json(result: Result, claim: Specification) -> dict[str, object]:
    entry: dict[str, object] = {"verdict": result.verdict}
    if example := result.counterexample:
        entry["counterexample"] = {
            "input": [str(value) for value in example.input],
            "output": [str(value) for value in example.output],
            "region": claim.regions[example.region].name,
            "replayed_by": example.replayed_by,
        }
    if result.verdict is Verdict.UNKNOWN:
        entry |= {"reason": result.reason, "proved_share": result.proved_share}
    return entry
