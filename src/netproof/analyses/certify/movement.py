"""How a row's inputs may move: `radius`, `norm`, `relative`, `columns` and `domain` as a region."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from netproof.analyses.certify.kinds import Column, ColumnKinds
from netproof.analyses.settings import Number, exact
from netproof.claims.numbers import number_text
from netproof.formats.data.names import listed
from netproof.model.errors import InputError, naming, quoted
from netproof.model.maps import Numbers
from netproof.model.specification import Ball, Case, Point, Region

Domain = tuple[Fraction, Fraction]
RadiusSetting = Number | Iterable[Number] | Mapping[Any, Number]  # the last by `Column`
ANY = "any"  # in place of a radius: every category

_MOST_RADII = 100
_MOST_NAMED = 12
_NORMS = {"1": 1, "2": 2, "inf": None, "infinity": None, "∞": None}


class Moves(NamedTuple):
    """What the user asks to move, before any standard deviation is known."""

    radii: tuple[Fraction, ...]  # rising. Only 1, if each column has its own
    sizes: Point  # of each input: its own radius, or 1, or 0 if it stays
    free: tuple[int, ...] = ()  # inputs of categories that may be any
    is_by_column: bool = False

    @property
    def is_moving(self) -> Numbers:
        return np.array([size > 0 for size in self.sizes])

    def scales(self, relative: bool | Iterable[Number], deviations: Callable[[], Point]) -> Point:
        """How far each input moves at a radius of 1."""
        if not isinstance(relative, Iterable):
            units = deviations() if relative else (Fraction(1),) * len(self.sizes)
        else:
            with naming("relative"):
                units = tuple(map(exact, relative))
                if len(units) != len(self.sizes) or min(units) < 0:
                    raise InputError("give True, or a scale of 0 or more for each input")
        return tuple(unit * size for unit, size in zip(units, self.sizes, strict=True))


def movement_text(moves: Moves, movement: "Movement", unit: str) -> str:
    """What the largest radius allows, to follow "while"."""
    kinds, unit = movement.kinds, f" {unit}" * bool(unit)
    moving = np.flatnonzero(moves.is_moving).tolist()
    names = [kinds.columns[i] for i in moving]
    in_ball = movement.norm is not None and len(moving) > 1
    if moves.is_by_column:
        each = [
            f"{quoted(kinds.columns[i])} by up to {number_text(moves.sizes[i])}{unit}"
            for i in moving[:_MOST_NAMED]
        ]
        each += [f"{len(moving) - _MOST_NAMED:,} more"] * (len(moving) > _MOST_NAMED)
        parts = ["the inputs move: " + ", ".join(each)] if moving else []
        parts += [f"together within the L{movement.norm} ball with those axes"] * in_ball
    else:
        if set(moving) != set(range(len(kinds.columns))) - kinds.categorical.keys():
            subject = ("each of " * (len(names) > 1 and not in_ball)) + listed(names)
        else:
            subject = "the inputs" if in_ball else "every input"
            subject += " but the categories" * bool(kinds.categorical)
        parts = [f"{subject} move{'s' * (not in_ball)} by up to {number_text(moves.radii[-1])}"]
        parts[0] += unit + f" in the L{movement.norm} norm" * in_ball
    if movement.domain and moving:
        parts.append(f"within {' to '.join(map(number_text, movement.domain))}")
    if set(moving).intersection(kinds.integers):
        parts.append("whole numbers by whole steps")
    if owners := list(dict.fromkeys(kinds.categorical[i] for i in moves.free)):
        verb = "takes" if len(owners) == 1 else "each take"
        parts.append("and " * bool(parts) + f"{listed(owners)} {verb} any category")
    return ", ".join(parts) or "nothing moves"


def moves_of(radius: RadiusSetting, columns: Sequence[Column] | None, kinds: ColumnKinds) -> Moves:
    """Categories stay, unless their radius is "any"."""
    count = len(kinds.columns)
    if not hasattr(radius, "items"):
        everything = (i for i in range(count) if i not in kinds.categorical)
        moving = set(everything) if columns is None else {_numeric(x, kinds) for x in columns}
        if not moving:
            raise InputError(
                "every input is a category; let one change with --radius NAME=any"
                if columns is None
                else "the list of columns to move is empty"
            )
        return Moves(radii_of(radius), tuple(Fraction(i in moving) for i in range(count)))
    if columns is not None:
        raise InputError("a radius for each column says which move; leave out --columns")
    sizes, free = dict[int, Fraction](), list[int]()
    for name, size in radius.items():
        with naming(f"the radius of {quoted(str(name))}"):
            is_any = str(size).strip().lower() == ANY
            places = _categories(name, kinds) if is_any else (_numeric(name, kinds),)
            if places[0] in sizes:
                raise InputError("another name is of the same column")
            sizes |= dict.fromkeys(places, Fraction(0) if is_any else not_negative(exact(size)))
            free += places if is_any else ()
    if not sizes:
        raise InputError("the radius names no column")
    every = tuple(sizes.get(i, Fraction(0)) for i in range(count))
    return Moves((Fraction(1),), every, tuple(sorted(free)), is_by_column=True)


def _numeric(name: Column, kinds: ColumnKinds) -> int:
    """Categories that are numbered without gaps may move by steps, if the user names them."""
    place = kinds.places(name, "to move")[0]
    whole = kinds.known.get(place)
    is_numbered = whole and whole.is_category and not whole.is_listed
    if (owner := kinds.categorical.get(place)) and (owner in kinds.groups or not is_numbered):
        raise InputError(
            f"{quoted(owner)} has categories, between which there is no distance; leave it out, "
            f"or let it change with --radius {owner}=any"
        )
    if place in kinds.truncated:
        raise InputError(
            f"the model cuts any fraction off {quoted(kinds.columns[place])}; to move it by whole "
            "steps, list it in --integers"
        )
    return place


def _categories(name: Column, kinds: ColumnKinds) -> tuple[int, ...]:
    place = kinds.places(name, "to move")[0]
    if (owner := kinds.categorical.get(place)) is None:
        raise InputError("only a category can be 'any'; give a number, or name a --one-hot group")
    return group if place in (group := kinds.groups.get(owner, ())) else (place,)


def radii_of(given: Number | Iterable[Number]) -> tuple[Fraction, ...]:
    with naming("the radius"):
        several = given if np.iterable(given) and not isinstance(given, str) else [given]
        radii = sorted(set(map(exact, several)))
        if not 0 < len(radii) <= _MOST_RADII:
            raise InputError(f"give from 1 to {_MOST_RADII} of them, not {len(radii):,}")
        return tuple(map(not_negative, radii))


def not_negative(radius: Fraction) -> Fraction:
    if radius < 0:
        raise InputError(f"{number_text(radius)} is negative; it must be 0 or more")
    return radius


def norm_of(given: Number | None) -> int | None:
    """None for a box.

    >>> norm_of(2), norm_of("L1"), norm_of(math.inf)
    (2, 1, None)
    """
    name = "inf" if given is None else str(given).strip().lower()
    if (key := name.removeprefix("l").removesuffix(".0")) not in _NORMS:
        raise InputError(f"there is no norm {quoted(str(given))}: choose 1, 2 or inf")
    return _NORMS[key]


@dataclass(frozen=True, eq=False)
class Movement:
    """The region around any row. It only grows with the radius, and at 0 it is the row."""

    kinds: ColumnKinds
    scales: Point  # how far each input moves at a radius of 1
    domain: Domain | None = None  # of the inputs that have a scale
    norm: int | None = None  # None for a box
    free: tuple[int, ...] = ()  # inputs of categories that may be any

    def reaches(self, radius: Fraction) -> list[tuple[int, Fraction]]:
        """The inputs that can move by a distance, each with the radius of its axis."""
        pairs = enumerate(self.scales if radius else ())
        every = ((i, radius if scale == 1 else radius * scale) for i, scale in pairs if scale)
        return [(i, reach) for i, reach in every if i not in self._whole or reach >= 1]

    def stuck(self, radius: Fraction) -> list[str]:
        """The columns of whole numbers that have a radius, but one too small for a step."""
        kinds = self.kinds
        return [kinds.columns[i] for i in kinds.integers if 0 < radius * self.scales[i] < 1]

    @cached_property
    def limits(self) -> dict[int, Domain]:
        """The ends that an input does not move past, if it has any."""
        found = {i: self.domain for i, scale in enumerate(self.scales) if scale and self.domain}
        flags = (i for group in self.kinds.groups.values() for i in group)
        found |= dict.fromkeys(flags, (Fraction(0), Fraction(1)))
        for i, whole in self.kinds.known.items():
            low, high = Fraction(whole.least), Fraction(whole.most)
            own = found.get(i, (low, high))
            found[i] = max(own[0], low), min(own[1], high)
        return found

    def require_readable(self, least: Point, greatest: Point, radius: Fraction) -> None:
        for i in self.free:
            if i in self.kinds.known and any(self.kinds.known[i].goes_on):
                raise InputError(f"not every value of {quoted(self.kinds.columns[i])} is read")
        for i, reach in self.reaches(radius):
            low, high = least[i] - reach, greatest[i] + reach
            if self.domain:
                low, high = max(low, self.domain[0]), min(high, self.domain[1])
            if not (whole := self.kinds.known.get(i)):
                continue
            low, high = whole.stopped(low, high)
            if low <= whole.least - 1 or high >= whole.most + 1:
                raise InputError(
                    f"column {quoted(self.kinds.columns[i])} could move out of the range from "
                    f"{whole.least} to {whole.most}, in which the model is read; give a smaller "
                    "radius, or a --domain"
                )

    def region(
        self,
        name: str,
        x: Point,
        radius: Fraction,
        cases: tuple[Case, ...] = (),
        label: int | None = None,
    ) -> Region:
        lower, upper, reaches = list(x), list(x), self.reaches(radius)
        for i, reach in reaches:
            low, high = x[i] - reach, x[i] + reach
            if ends := self.limits.get(i):
                low, high = max(low, ends[0]), min(high, ends[1])
            if i in self._whole:
                low, high = Fraction(math.ceil(low)), Fraction(math.floor(high))
            lower[i], upper[i] = low, high
        for i in self.free if radius else ():
            lower[i], upper[i] = self.limits[i]
        ball = None
        if self.norm and len(reaches) > 1:  # on one axis, every ball is the box
            inputs, radii = zip(*reaches, strict=True)
            ball = Ball(self.norm, inputs, tuple(x[i] for i in inputs), radii)
        return Region(
            name,
            tuple(lower),
            tuple(upper),
            cases,
            label=label,
            integers=self.kinds.integers,
            one_hot=tuple(self.kinds.groups.values()),
            ball=ball,
        )

    @cached_property
    def _whole(self) -> frozenset[int]:
        return frozenset(self.kinds.integers)
