"""A trace as a table."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction

from netproof.analyses.digits import exact_text, rounded
from netproof.analyses.traces import Trace
from netproof.claims.numbers import approximate
from netproof.formats.wording.rows import printable

TextTable = tuple[list[str], list[list[str]]]  # a header and rows
_NUMBER = re.compile(r"(?<![\w.])(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?")
_MOST_DIGITS = 20
_GUTTER = 3  # characters between two columns


def table_of(trace: Trace) -> TextTable:
    """What was chosen is exact, and what follows from it has nine digits."""
    chosen, names = set(trace.choices), trace.columns
    limits = list(map(Fraction, _NUMBER.findall(trace.condition or "")))

    def text(number: int, name: str) -> str:
        if trace.categories and name in trace.categories[number]:
            return printable(trace.categories[number][name])
        run = trace.run[number]
        if isinstance(value := run.get(name), Fraction):
            is_decisive = name in trace.blamed and (run is trace.run[-1] or not trace.is_loop)
            return exact_text(
                value if value in chosen else _clear_of(limits if is_decisive else [], value)
            )
        return "" if value is None else approximate(value, 9)

    runs = range(len(trace.run))
    if trace.is_loop:
        moments = list(map(exact_text, trace.times)) or list(map(str, runs))
        rows = [[moments[n], *(text(n, name) for name in names)] for n in runs]
        return ["time" if trace.times else "step", *names], rows
    header = ["", "first run", "second run"] if trace.run[1:] else ["", "value"]
    return header, [[name, *(text(n, name) for n in runs)] for name in names]


def _clear_of(limits: Sequence[Fraction], value: Fraction) -> Fraction:
    """The value in nine digits, or in more if its size would seem to be at or past a limit."""

    def sides(number: Fraction) -> list[tuple[bool, bool]]:
        return [(abs(number) < limit, abs(number) > limit) for limit in limits]

    shorter = (rounded(value, digits) for digits in range(9, _MOST_DIGITS + 1))
    return next((short for short in shorter if sides(short) == sides(value)), value)


def column_widths(header: list[str], rows: Sequence[list[str]]) -> list[int]:
    return [max(map(len, column)) for column in zip(header, *rows, strict=True)]


def in_blocks(header: list[str], rows: Sequence[list[str]], width: int) -> Iterator[TextTable]:
    """Tables of at most `width` characters, or of one value. Each repeats the first column."""
    widths, blocks = column_widths(header, rows), [[0, 1]]
    for column in range(2, len(header)):
        if sum(widths[k] + _GUTTER for k in blocks[-1]) + widths[column] > width:
            blocks.append([0])
        blocks[-1].append(column)
    for block in blocks:
        yield [header[k] for k in block], [[row[k] for k in block] for row in rows]


def abridged(rows: Sequence[list[str]], most: int) -> list[list[str]]:
    """The first and the last rows, with one between that says how many are left out."""
    if len(rows) <= most + 1:
        return list(rows)
    gap = ["...", f"{len(rows) - most:,} more", *[""] * (len(rows[0]) - 2)]
    return [*rows[: most // 2], gap, *rows[-(most // 2) :]]
