"""Boxes of inputs: widened inside a domain, or narrowed to whole numbers."""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction

from netproof.claims.numbers import number_text, within_limits
from netproof.model.curve import Interval
from netproof.model.errors import InputError, naming

Box = list[tuple[Fraction, Fraction]]  # the lowest and highest value of each input


class NoWholeNumber(InputError):
    """Bounds leave none of the values that an input can have."""


def check_inside(box: Box, domain: Box | None, name: Callable[[int], str] = "x{}".format) -> None:
    if domain is None:
        return
    for i, ((low, high), (least, most)) in enumerate(zip(box, domain, strict=True)):
        if low < least or high > most:
            raise InputError(
                f"{name(i)} = {number_text(low if low < least else high)} is outside the domain "
                f"[{number_text(least)}, {number_text(most)}]; correct one of them"
            )


def widened(box: Box, radius: Fraction | list[Fraction], domain: Box | None) -> Box:
    """The points of the domain that are within `radius` of the box in every input."""
    ends = zip(box, radius if isinstance(radius, list) else [radius] * len(box), strict=True)
    wide = [(within_limits(low - r), within_limits(high + r)) for (low, high), r in ends]
    if domain is None:
        return wide
    return [(max(a[0], b[0]), min(a[1], b[1])) for a, b in zip(wide, domain, strict=True)]


def whole_part(ends: Interval) -> Interval:
    """The least and the greatest whole number between them."""
    low, high = Fraction(math.ceil(ends[0])), Fraction(math.floor(ends[1]))
    if low > high:
        first, last = map(number_text, ends)
        where = f"{first} is not one" if first == last else f"there is none from {first} to {last}"
        raise NoWholeNumber(f"it is a whole number, but {where}")
    return low, high


def on_whole_numbers(
    box: Box,
    integers: Iterable[int],
    groups: Iterable[tuple[str, tuple[int, ...]]],
    name: Callable[[int], str],
) -> Box:
    """The least box that has the same whole numbers and one-hot points."""
    box, zero, one = list(box), Fraction(0), Fraction(1)
    for i in integers:
        with naming(name(i)):
            box[i] = whole_part(box[i])
    for title, group in groups:
        chosen = [i for i in group if box[i][0] > 0]
        allowed = [i for i in chosen or group if box[i][0] <= 1 <= box[i][1]]
        if chosen[1:] or not allowed or any(box[i][1] < 0 for i in group):
            raise NoWholeNumber(f"{title}: its bounds do not let just one of its inputs be 1")
        for i in group:
            box[i] = (zero if allowed[1:] else one, one) if i in allowed else (zero, zero)
    return box
