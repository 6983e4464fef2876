"""Rows, cases and regions as formulas and in plain words.

Rows and cases state what is unsafe. `row_text` and `case_text` say that; `requirement_text` says
the opposite, which is what users want to be true, in the syntax of TOML conditions.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from netproof.claims.logic.classes import class_claim
from netproof.claims.numbers import number_text
from netproof.model.specification import NUMBERED, Ball, Case, Names, Region, Row

_MOST_AXES = 6
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def row_text(row: Row, names: Names = NUMBERED, *, negated: bool = False) -> str:
    """The row, or its negation, as in `y1 - y0 < 0.25`."""
    relation = (">=" if row.strict else ">") if negated else ("<" if row.strict else "<=")
    terms = [(names.output(i), c) for i, c in row.outputs]
    terms += [(names.input(i), c) for i, c in row.inputs]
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


def requirement_text(case: Case, names: Names = NUMBERED) -> str:
    """What must be true for the case not to occur, as in `y0 < y1 or y0 < y2`."""
    return " or ".join(row_text(row, names, negated=True) for row in case) or "false"


def claim_texts(region: Region, outputs: int, names: Names = NUMBERED) -> list[str]:
    """Everything that must be true in the region, with a class put in words."""
    texts, cases = [], region.cases
    if claim := class_claim(region, outputs):
        margin, cases = claim
        texts.append(class_text(region.label or 0, margin, names))
    impossible = "false (nothing is said of the outputs, so every point here counts as unsafe)"
    return texts + [requirement_text(case, names) if case else impossible for case in cases]


def class_text(label: int, margin: Fraction | None, names: Names) -> str:
    lead = "is above every other output"
    if margin is not None:
        lead = f"minus any other output is at least {number_text(margin)}"
    return f"class {label}: {names.output(label)} {lead}"


def scores_text(scores: bool) -> str:
    """What the key `scores` makes the outputs."""
    when = "the scores before" if scores else "the model's own values, after"
    return f"{when} any final softmax or argmax"


def input_texts(region: Region, names: Names = NUMBERED) -> Iterator[str]:
    """Any ball, then each input's range, then each constraint."""
    box = list(zip(region.lower, region.upper, strict=True))
    titles = {group: title for title, group in names.groups}
    groups = tuple((titles.get(g) or "the input that is 1", g) for g in region.one_hot)
    yield from [ball_text(region.ball, names.input)] if region.ball else ()
    yield from box_texts(box, names.input, region.integers, replace(names, groups=groups))
    yield from (row_text(row, names) for row in region.constraints)


def box_texts(
    box: Sequence[tuple[Fraction, Fraction]],
    name: Callable[[int], str],
    integers: Collection[int] = (),
    names: Names = NUMBERED,
) -> Iterator[str]:
    """As in `0 <= x0 <= 0.2`. A group of `names` takes one line, in the place of its first."""
    owners = {i: (title, group) for title, group in names.groups for i in group}
    categories, whole = dict(names.categories), set(integers)
    for i, (low, high) in enumerate(box):
        if i in owners:
            title, group = owners[i]
            allowed = (names.category(title, j) for j in group if box[j][1])
            yield from [_one_of(title, allowed)] if i == group[0] else ()
        elif i in categories:
            yield _one_of(name(i), categories[i][int(low) : int(high) + 1])
        elif low == high:
            yield f"{name(i)} = {number_text(low)}"
        else:
            kind = ", a whole number" * (i in whole)
            yield f"{number_text(low)} <= {name(i)} <= {number_text(high)}{kind}"


def _one_of(title: str, categories: Iterable[str]) -> str:
    *others, last = map(printable, categories)
    return f"{title} is {', '.join(others)} or {last}" if others else f"{title} is {last}"


def printable(category: str) -> str:
    return category if category.isprintable() and category.strip() else repr(category)


def ball_text(ball: Ball, name: Callable[[int], str]) -> str:
    def size(i: int, centre: Fraction, radius: Fraction) -> str:
        offset = name(i) + f" {'-' if centre > 0 else '+'} {number_text(abs(centre))}" * bool(
            centre
        )
        scale = f"({text})" if "/" in (text := number_text(radius)) else text
        if ball.norm == 1:
            return f"abs({offset})/{scale}"
        return f"(({offset})/{scale})^2" if centre else f"({offset}/{scale})^2"

    sizes = list(map(size, ball.inputs[:_MOST_AXES], ball.centre, ball.radii))
    hidden = len(ball.inputs) - len(sizes)
    return " + ".join(sizes) + f" + {hidden:,} more such terms" * bool(hidden) + " <= 1"


def class_name(names: Names, index: int) -> str:
    return f"class “{names.output(index)}”" if names.outputs else f"class {index}"
