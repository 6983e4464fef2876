"""The C function that tells whether an input lies in a proved region. In doubt it says no."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

import numpy as np

from netproof.exporting.c.tables import Tables, double_literal, table
from netproof.model.rounding import double_above, double_below, nearest_binary32
from netproof.model.specification import Ball, Region, Row, Specification

_LARGEST = Fraction(float(np.finfo(np.float32).max))
_ALL_WHOLE = double_literal(2.0**23)  # every binary32 number from here on is


def membership_function(
    declaration: str, specification: Specification, listed: Mapping[int, Sequence[int]]
) -> str:
    """`listed` has all the values of each input whose categories have gaps."""
    boxes = np.array([_inner_box(region) for region in specification.regions])
    tables, cases = Tables("region_"), []
    for number, region in enumerate(specification.regions):
        rows = [row for row in region.constraints if len(row.inputs) != 1]
        tests = [f"inside = inside && {_test(row, region)};" for row in rows]
        if tests := [*tests, *_set_tests(region, tables)]:
            lines = "".join(f"            {line}\n" for line in (*tests, "break;"))
            cases.append(f"        case {number}:\n{lines}")
    constraints = f"        switch (region) {{\n{''.join(cases)}        }}\n" if cases else ""
    gaps = "".join(_listed_test(i, values, tables) for i, values in listed.items())
    return f"""\
/* The least and the greatest binary32 number of each input, in each region. */
{table("least", boxes[:, 0])}{table("greatest", boxes[:, 1])}{"".join(tables.definitions)}
{declaration}
{{
{gaps}    for (long region = 0; region < {len(boxes)}; region++) {{
        int inside = 1;
        for (long i = 0; i < {specification.inputs}; i++)
            inside = inside && least[region][i] <= input[i] && input[i] <= greatest[region][i];
        if (!inside) continue;
{constraints}        if (inside) return 1;
    }}
    return 0;
}}
"""


def _listed_test(index: int, values: Sequence[int], tables: Tables) -> str:
    """A statement that returns 0 unless the input is one of the values. One that binary32 lacks
    is left out, since no float is that."""
    singles = [float(value) for value in values if nearest_binary32(Fraction(value)) == value]
    name = tables.stored("categories", np.array(singles or [np.inf], np.float64))
    return (
        f"    for (long i = 0; input[{index}] != {name}[i]; i++)\n"
        f"        if (i + 1 >= {len(singles)}) return 0;  /* not one of its categories */\n"
    )


def _inner_box(region: Region) -> tuple[list[float], list[float]]:
    """The box rounded inward, and cut by the constraints that are about one input."""
    least = [0.0 - _single_below(-end, strict=False) for end in region.lower]
    greatest = [_single_below(end, strict=False) for end in region.upper]
    for row in region.constraints:
        if len(row.inputs) == 1:
            ((index, coefficient),) = row.inputs
            end = _single_below(-row.constant / abs(coefficient), row.strict)
            if coefficient > 0:
                greatest[index] = min(greatest[index], end)
            else:
                least[index] = max(least[index], -end)
    return least, greatest


def _single_below(limit: Fraction, strict: bool) -> float:
    """The greatest binary32 number that is at most the limit, or below it if strict."""
    nearest = nearest_binary32(limit)
    if nearest > limit or (strict and nearest == limit):
        with np.errstate(over="ignore"):
            return float(np.nextafter(np.float32(nearest), np.float32(-np.inf)))
    return nearest


def _test(row: Row, region: Region) -> str:
    """A comparison in doubles that implies the row, with room for every rounding in it."""
    scale = max((abs(coefficient) for _, coefficient in row.inputs), default=Fraction(1))
    terms, room = [], Fraction(0)
    for index, coefficient in row.inputs:
        size = min(max(abs(region.lower[index]), abs(region.upper[index])), _LARGEST)
        rounded = float(coefficient / scale)
        terms.append(f"{double_literal(rounded)} * input[{index}]")
        room += abs(Fraction(rounded) - coefficient / scale) * size
        room += abs(Fraction(rounded)) * size * len(row.inputs) / 2**52 + Fraction(1, 2**1074)
    limit = double_below(-row.constant / scale - room)
    return f"{' + '.join(terms) or 0} {'<' if row.strict else '<='} {double_literal(limit)}"


def _set_tests(region: Region, tables: Tables) -> Iterator[str]:
    """Statements that clear `inside` unless the input is whole, one-hot and in the ball."""

    def over(inputs: tuple[int, ...], *body: str) -> str:
        x = f"input[{tables.position('places', np.array(inputs), 'i')}]"
        return f"for (long i = 0; i < {len(inputs)}; i++) {{ double x = {x}; {' '.join(body)} }}"

    if region.integers:
        is_whole = f"x <= -{_ALL_WHOLE} || x >= {_ALL_WHOLE} || x == (double)(long)x"
        yield over(region.integers, f"inside = inside && ({is_whole});")
    for group in region.one_hot:
        yield f"{{ double sum = 0; {over(group, 'sum += x;')} inside = inside && sum == 1; }}"
    if ball := region.ball:
        centre, doubt, scale = (
            tables.number(name, column, "i")
            for name, column in zip(("centres", "doubts", "scales"), _axes(ball), strict=True)
        )
        distance = f"x = ((x < {centre} ? {centre} - x : x - {centre}) + {doubt}) * {scale};"
        total = over(ball.inputs, distance, f"sum += x{' * x' * (ball.norm == 2)};")
        limit = double_literal(1 - (len(ball.inputs) + 8) * 2.0**-52)  # room for each rounding
        yield f"{{ double sum = 0; {total} inside = inside && sum <= {limit}; }}"


def _axes(ball: Ball) -> np.ndarray:
    """The rounded centre, how far it is from the true one, and one over each radius."""
    rows = [
        (near := double_below(centre), double_above(centre - Fraction(near)), double_above(1 / r))
        for centre, r in zip(ball.centre, ball.radii, strict=True)
    ]
    return np.array(rows).T
