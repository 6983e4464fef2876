"""Widening a box of inputs inside a domain."""

from collections.abc import Callable
from fractions import Fraction

from netproof.claims.numbers import number_text, within_limits
from netproof.model.errors import InputError

Box = list[tuple[Fraction, Fraction]]  # the lowest and highest value of each input


def check_inside(box: Box, domain: Box | None, name: Callable[[int], str] = "x{}".format) -> None:
    if domain is None:
        return
    for i, ((low, high), (least, most)) in enumerate(zip(box, domain, strict=True)):
        if low < least or high > most:
            raise InputError(
                f"{name(i)} = {number_text(low if low < least else high)} is outside the domain "
                f"[{number_text(least)}, {number_text(most)}]; correct one of them"
            )


def widened(box: Box, radius: Fraction, domain: Box | None) -> Box:
    """The points of the domain that are within `radius` of the box in every input."""
    wide = [(within_limits(low - radius), within_limits(high + radius)) for low, high in box]
    if domain is None:
        return wide
    return [(max(a[0], b[0]), min(a[1], b[1])) for a, b in zip(wide, domain, strict=True)]
