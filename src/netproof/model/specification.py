"""A specification: regions of input, each with the ways in which the outputs could be unsafe."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple, TypeVar

from netproof.model.errors import InputError

Item = TypeVar("Item")
Terms = tuple[tuple[int, Fraction], ...]  # (index, nonzero coefficient), by rising index
Point = tuple[Fraction, ...]
Shape = tuple[int, ...]
Ends = tuple[Point, Point]  # of a box: its lowest corner and its highest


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


class Ball(NamedTuple):
    """The points at which the norm of `(x - centre) / radii`, over some inputs, is at most 1."""

    norm: int  # 1 or 2
    inputs: tuple[int, ...]  # rising
    centre: Point
    radii: Point  # above 0

    def size_of(self, x: Sequence[Fraction]) -> Fraction:
        """The norm at a point of all inputs, to the power of itself."""
        axes = zip(self.inputs, self.centre, self.radii, strict=True)
        return sum((abs((x[i] - c) / r) ** self.norm for i, c, r in axes), Fraction(0))


@dataclass(frozen=True, slots=True)
class Region:
    """The points of a closed box that meet every constraint, are in the ball, and are whole numbers
    and one-hot where that is said. None of them may meet a case."""

    name: str
    lower: Point
    upper: Point
    cases: tuple[Case, ...]
    constraints: tuple[Row, ...] = ()  # rows on inputs alone: strict bounds, related inputs
    label: int | None = None  # the class expected here, if the claim was stated as one
    # Where `cases` keep a condition's truth but not its slack, those that do. None are given if
    # they would need another network.
    measured: tuple[Case, ...] | None = field(default=None, compare=False, repr=False)
    integers: tuple[int, ...] = ()  # the inputs that are whole numbers, rising
    one_hot: tuple[tuple[int, ...], ...] = ()  # groups of those: one of each is 1, and the rest 0
    ball: Ball | None = None  # on inputs that are in no group

    @property
    def has_sets(self) -> bool:
        """Whether it is cut by more than linear constraints."""
        return bool(self.integers or self.ball)

    @property
    def centre(self) -> Point:
        """Its middle, moved into the ball and onto whole numbers. Constraints play no part."""
        x = [(low + high) / 2 for low, high in zip(self.lower, self.upper, strict=True)]
        for i, c in zip(*self.ball[1:3], strict=True) if self.ball else ():
            x[i] = min(max(c, self.lower[i]), self.upper[i])
        for i in self.integers:
            x[i] = Fraction(math.floor(x[i] + Fraction(1, 2)))
        for group in self.one_hot:
            chosen = max(group, key=lambda i: (self.lower[i], self.upper[i]))
            for i in group:
                x[i] = Fraction(i == chosen)
        return tuple(x)

    def contains(self, x: Sequence[Fraction]) -> bool:
        return (
            all(a <= v <= b for a, v, b in zip(self.lower, x, self.upper, strict=True))
            and all(row.is_met(x, ()) for row in self.constraints)
            and all(x[i].denominator == 1 for i in self.integers)
            and all(sum(x[i] for i in group) == 1 for group in self.one_hot)
            and (self.ball is None or self.ball.size_of(x) <= 1)
        )

    def with_slacks(self) -> "Region":
        """With the cases that keep each condition's slack, if it has them."""
        return replace(self, cases=self.measured, measured=None) if self.measured else self

    def is_unsafe(self, x: Sequence[Fraction], y: Sequence[Fraction]) -> bool:
        return any(all(row.is_met(x, y) for row in case) for case in self.cases)


@dataclass(frozen=True)
class Names:
    """What a claim calls the model's inputs and outputs. Without a list they are numbered."""

    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    # One-hot groups with their titles, and the categories of inputs that are positions among those.
    # Stored results of `batch` hash the `repr`, so these stay out of it.
    groups: tuple[tuple[str, tuple[int, ...]], ...] = field(default=(), repr=False)
    categories: tuple[tuple[int, tuple[str, ...]], ...] = field(default=(), repr=False)

    def input(self, index: int) -> str:
        return self.inputs[index] if self.inputs else f"x{index}"

    def category(self, title: str, index: int) -> str:
        """An input of a one-hot group, without the group's title: `rent` for `home_rent`."""
        return self.input(index).removeprefix(f"{title}_") or self.input(index)

    def output(self, index: int) -> str:
        return self.outputs[index] if self.outputs else f"y{index}"


NUMBERED = Names()


@dataclass(frozen=True)
class Specification:
    inputs: int
    outputs: int
    regions: tuple[Region, ...]
    float32_query: bool | None = None  # VNN-LIB 2.0 only: whether the element type is float32
    notes: tuple[str, ...] = ()  # what the reader wants users to know, such as an empty disjunct
    disjuncts: bool = False  # the regions come from multiplying out a formula, so some may be empty
    scores: bool | None = None  # whether the outputs are those before a final softmax or argmax
    shapes: tuple[Shape, Shape] | None = None  # VNN-LIB 2.0 only: of the input and the output
    names: Names | None = None  # TOML version 2 only

    def __post_init__(self) -> None:
        """The checker's kernels follow these indices blindly, and read every sequence twice."""
        for region in _tuple(self.regions):
            if not len(region.lower) == len(region.upper) == self.inputs:
                raise InputError(f"'{region.name}' does not bound exactly {self.inputs} inputs")
            _require_sets(region)
            in_cases = {id(row): row for case in _tuple(region.cases) for row in _tuple(case)}
            for rows, outputs in (_tuple(region.constraints), 0), (in_cases.values(), self.outputs):
                for row in rows:
                    _require_rising((i for i, _ in _tuple(row.inputs)), self.inputs)
                    _require_rising((i for i, _ in _tuple(row.outputs)), outputs)

    @property
    def cases(self) -> Iterator[Case]:
        return (case for region in self.regions for case in region.cases)

    @property
    def boxes(self) -> tuple[Ends, ...]:
        """Those of the regions, each once."""
        return tuple(dict.fromkeys((region.lower, region.upper) for region in self.regions))

    @property
    def naming(self) -> Names:
        return self.names or NUMBERED

    @property
    def has_names(self) -> bool:
        return self.naming != NUMBERED

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the claim, without names. Certificates store it, so it must never change."""
        digest = hashlib.sha256(f"{self.inputs} {self.outputs}\n".encode())
        for region in self.regions:
            box = " ".join(map(str, region.lower + region.upper))
            lists = (region.constraints, *region.cases)
            distinct = {id(row): row for rows in lists for row in rows}
            texts = {key: _row_text(row) for key, row in distinct.items()}
            groups = "|".join(";".join([texts[id(row)] for row in rows]) for rows in lists)
            digest.update(f"{box}|{groups}\n".encode())
            if region.has_sets:
                digest.update(_sets_text(region).encode())
        return digest.hexdigest()


def hull_of(boxes: Iterable[Ends]) -> Ends:
    lowers, uppers = zip(*boxes, strict=True)
    return tuple(map(min, zip(*lowers, strict=True))), tuple(map(max, zip(*uppers, strict=True)))


def _tuple(items: tuple[Item, ...]) -> tuple[Item, ...]:
    if not isinstance(items, tuple):
        raise TypeError(f"a specification is made of tuples, not {type(items).__name__}")
    return items


def _require_rising(indices: Iterable[int], count: int) -> None:
    last = -1
    for index in indices:
        if not last < index < count:
            raise InputError(f"the index {index} is out of order, or out of range")
        last = index


def _require_sets(region: Region) -> None:
    """A bound gains from each group and from the ball, which is sound only if none overlap."""
    count, ball = len(region.lower), region.ball
    grouped = [i for group in _tuple(region.one_hot) for i in _tuple(group)]
    _require_rising(_tuple(region.integers), count)
    _require_rising(sorted([*grouped, *(_tuple(ball.inputs) if ball else ())]), count)
    are_flags = all(region.lower[i] >= 0 and region.upper[i] <= 1 for i in grouped)
    if not (are_flags and all(region.one_hot) and set(grouped) <= set(region.integers)):
        raise InputError(f"a one-hot group of '{region.name}' is not of whole numbers from 0 to 1")
    if ball:
        _require_rising(ball.inputs, count)
        sizes = {len(_tuple(part)) for part in ball[1:]}
        if ball.norm not in (1, 2) or len(sizes) > 1 or min(ball.radii, default=0) <= 0:
            raise InputError(f"the ball of '{region.name}' needs a norm of 1 or 2, and radii")


def _sets_text(region: Region) -> str:
    ball = region.ball and [(region.ball.norm,), *region.ball[1:]]
    lists = [("whole", region.integers), *(("one-hot", group) for group in region.one_hot)]
    lines = (*lists, *(("ball", part) for part in ball or ()))
    return "".join(f"{kind} {' '.join(map(str, items))}\n" for kind, items in lines)


def _row_text(row: Row) -> str:
    terms = [f"{c}y{i}" for i, c in row.outputs] + [f"{c}x{i}" for i, c in row.inputs]
    return " ".join([*terms, str(row.constant), "<" if row.strict else "<="])
