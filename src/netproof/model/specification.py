"""A specification: regions of input, each with the ways in which the outputs could be unsafe."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

Terms = tuple[tuple[int, Fraction], ...]  # (index, nonzero coefficient), by rising index
Point = tuple[Fraction, ...]


@dataclass(frozen=True, slots=True)
class Row:
    """The comparison `value <= 0`, or `value < 0` if strict, where
    `value = outputs·y + inputs·x + constant`.

    Rows state what is unsafe, so `value` is the slack: "y1 - y0 >= 1/4 must hold" is the strict
    row with value `y1 - y0 - 1/4`.
    """

    outputs: Terms
    inputs: Terms
    constant: Fraction
    strict: bool

    def value(self, x: Sequence[Fraction], y: Sequence[Fraction]) -> Fraction:
        products = [c * y[i] for i, c in self.outputs] + [c * x[i] for i, c in self.inputs]
        return sum(products, self.constant)

    def is_met(self, x: Sequence[Fraction], y: Sequence[Fraction]) -> bool:
        value = self.value(x, y)
        return value < 0 if self.strict else value <= 0


Case = tuple[Row, ...]  # unsafe when every row is met


@dataclass(frozen=True, slots=True)
class Region:
    """The points of a closed box that meet every constraint. None of them may meet a case."""

    name: str
    lower: Point
    upper: Point
    cases: tuple[Case, ...]
    constraints: tuple[Row, ...] = ()  # rows on inputs alone: strict bounds, related inputs
    label: int | None = None  # the class expected here, if the claim was stated as one

    def contains(self, x: Sequence[Fraction]) -> bool:
        in_box = all(a <= v <= b for a, v, b in zip(self.lower, x, self.upper, strict=True))
        return in_box and all(row.is_met(x, ()) for row in self.constraints)

    def is_unsafe(self, x: Sequence[Fraction], y: Sequence[Fraction]) -> bool:
        return any(all(row.is_met(x, y) for row in case) for case in self.cases)


@dataclass(frozen=True)
class Specification:
    inputs: int
    outputs: int
    regions: tuple[Region, ...]
    float32_query: bool | None = None  # VNN-LIB 2.0 only: whether the element type is float32
    notes: tuple[str, ...] = ()  # what the reader wants users to know, such as an empty disjunct
    disjuncts: bool = False  # the regions come from multiplying out a formula, so some may be empty

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the claim, without names. Certificates store it, so it must never change."""
        digest = hashlib.sha256(f"{self.inputs} {self.outputs}\n".encode())
        for region in self.regions:
            box = " ".join(map(str, region.lower + region.upper))
            groups = "|".join(
                ";".join(map(_row_text, rows)) for rows in (region.constraints, *region.cases)
            )
            digest.update(f"{box}|{groups}\n".encode())
        return digest.hexdigest()


def _row_text(row: Row) -> str:
    terms = [f"{c}y{i}" for i, c in row.outputs] + [f"{c}x{i}" for i, c in row.inputs]
    return " ".join([*terms, str(row.constant), "<" if row.strict else "<="])
