"""Results as plain text: for `print`, a failed test and the terminal."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from netproof.analyses.certify.figures import percent
from netproof.analyses.traces import as_trace
from netproof.claims.numbers import counted, number_text
from netproof.formats.wording.arithmetics import ArithmeticWords
from netproof.model.verdict import Counterexample
from netproof.report.runs import TextTable, abridged, column_widths, table_of
from netproof.runtimes.model import Model

if TYPE_CHECKING:
    from netproof.analyses.certify.result import Certified
    from netproof.analyses.verify import Verified

_MOST_ROWS = 40


def verification_text(verified: "Verified") -> str:
    lines = ["the claim holds" if verified else f"the claim is {verified.verdict}"]
    words = ArithmeticWords.of(verified.problem.models)
    for key, result in verified.results.items():
        name = words.name(key)
        if example := result.counterexample:
            lines += _counterexample(verified, name, example)
        else:
            lines.append(f"{name}: {result.verdict}" + f": {result.reason}" * bool(result.reason))
    return "\n".join([*lines, *(f"Note: {note}" for note in verified.notes)])


def _counterexample(verified: "Verified", name: str, found: Counterexample) -> Iterator[str]:
    trace = as_trace(verified.problem, found)
    region = verified.specification.regions[found.region].name
    yield f"{name}: violated in {region}: {trace.summary}, confirmed by {trace.replayed_by}"
    header, rows = table_of(trace)
    yield from (f"    {line}" for line in _aligned(header, abridged(rows, _MOST_ROWS)))


def certification_text(found: "Certified", model: Model) -> str:
    above, table, below = figures_text(found, ArithmeticWords.of([model]))
    return "\n".join([*above, "", *_aligned(*table), "", *below]).rstrip()


def figures_text(
    found: "Certified", words: ArithmeticWords
) -> tuple[list[str], TextTable, list[str]]:
    """The table of `certify`, with the lines above and below it."""

    def share(count: int) -> str:
        return f"{count:,} ({percent(count, found.rows)})"

    within = "" if found.tolerance is None else f" within {number_text(found.tolerance)}"
    above = [
        f"Accuracy: {percent(found.correct, found.rows)}, "
        f"{found.correct:,} of {found.rows:,} rows{within}.",
        f"Proved accuracy: {percent(found.holds, found.rows)} "
        f"({words.names(found.arithmetics)}), while {found.movement}.",
    ]
    table = [["Radius", "Arithmetic", "Proved", "Violated", "Unknown"]] + [
        [number_text(level.radius), words.name(name), *map(share, (c.holds, c.violated, c.unknown))]
        for level in found.curve
        for name, c in level.by_arithmetic()
    ]
    header, *rows = (row[1:] if found.is_by_column else row for row in table)
    below = []
    if wrong := found.misclassified:
        kind = "beyond the tolerance with no move" if within else "misclassified"
        below.append(f"The violated rows include the {wrong:,} {kind}.")
    below += [f"Unknown, {counted(n, 'row')}: {reason}." for reason, n in found.reasons.items()]
    return above, (header, rows), below + [f"Note: {note}" for note in found.notes]


def _aligned(header: list[str], rows: list[list[str]]) -> Iterator[str]:
    widths = column_widths(header, rows)
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows))
