"""What a TOML claim says of each input: bounds, a point with a ball, and a second run's change."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from fractions import Fraction
from typing import Any

from netproof.claims.logic.boxes import Box, check_inside, on_whole_numbers, whole_part, widened
from netproof.claims.numbers import number_text, parse_number
from netproof.claims.statement import Kind
from netproof.claims.vocabulary import NeedsModel, Vocabulary
from netproof.claims.whole_inputs import IS_TRUNCATED, require_stated
from netproof.formats.toml import values
from netproof.formats.toml.values import Table
from netproof.formats.vnnlib.declarations import MAX_VARIABLES
from netproof.model.curve import Interval
from netproof.model.errors import InputError, naming, quoted
from netproof.model.specification import Ball, Names
from netproof.runtimes.model import WholeInput

_ZERO, _ONE = (Fraction(0), Fraction(0)), (Fraction(1), Fraction(1))
_FLAG = _ZERO[0], _ONE[0]
_MOST_OF_A_TABLE = 2**16  # values. A model that takes more is saying only what its type can hold
Entry = Callable[[object], Interval]  # reads what is said of one input


@dataclass
class BoxReader:
    words: Vocabulary
    names: Names
    state: tuple[str, ...]  # of a loop, which takes the place of the inputs
    count: int | None
    integers: tuple[int, ...]
    taken: Mapping[int, WholeInput]  # by the model
    unlisted: Mapping[int, WholeInput]  # those of them that are not listed under `integers`
    domain: Box | None = None
    _groups: dict[str, tuple[int, ...]] = field(init=False)

    def __post_init__(self) -> None:
        self.truncated = {i for i, taken in self.unlisted.items() if taken.is_cast}
        self._groups = dict(() if self.state else self.names.groups)
        self._grouped = {i for group in self._groups.values() for i in group}
        self._categories = dict(() if self.state else self.names.categories)
        self._unbounded = dict.fromkeys(self._grouped, _FLAG)  # the inputs that need no bounds
        named = (i for i, taken in self.taken.items() if taken.is_listed)
        self._unbounded |= {i: self._taken_range(i) for i in named}

    def bounds(self, value: object) -> Box:
        return self._as_taken(self._box(value, values.interval, self._unbounded.get))

    def region(self, table: Table) -> tuple[Box, Ball | None]:
        if {"bounds", "point", "radius", "norm"} <= table.keys():
            return self._ball_within_bounds(table)
        if ("bounds" in table) == ("point" in table) or ("bounds" in table and "radius" in table):
            raise InputError("give it either bounds, or a point with or without a radius")
        if "norm" in table and "radius" not in table:
            raise InputError("norm: it is that of a ball, so give a point and a radius too")
        with naming(key := "bounds" if "bounds" in table else "point"):
            box = self.bounds(table[key]) if key == "bounds" else self._point(table[key])
            check_inside(box, self.domain, self._name)
        if "radius" not in table:
            return box, None
        with naming("radius"):
            radii = self._radii(table["radius"], len(box))
            wide = widened(box, radii, self.domain)
        for i, taken in self.taken.items():
            if taken.least <= box[i][0] <= taken.most:
                wide[i] = taken.stopped(*wide[i])
        return self._whole(wide), _ball(table, box, radii)

    def _ball_within_bounds(self, table: Table) -> tuple[Box, Ball | None]:
        """The inputs without a radius have only their bounds."""
        with naming("bounds"):
            check_inside(box := self.bounds(table["bounds"]), self.domain, self._name)
        with naming("radius"):
            radii = self._radii(table["radius"], len(box))
        with naming("point"):
            centre = self._box(table["point"], _point, lambda i: None if radii[i] else _ZERO)
            for i, (low, high) in enumerate(widened(centre, radii, box)):
                if radii[i] and low > high:
                    raise InputError(f"{self._name(i)}: the ball is outside its bounds")
                box[i] = (low, high) if radii[i] else box[i]
            return self._whole(box), _ball(table, centre, radii)

    def _point(self, value: object) -> Box:
        return self._as_taken(self._box(value, _point))

    def _as_taken(self, box: Box) -> Box:
        for i, taken in self.taken.items():
            with naming(self._name(i)):
                require_stated(taken, box[i])
        return self._whole(box)

    def change(self, value: object, box: Box) -> tuple[Box, dict[int, Interval]]:
        """Bounds on the change of each input, and on the new value of those that take "any"."""
        anew: dict[int, Interval] = {}
        if isinstance(value, dict):
            for name in (name for name, stated in value.items() if _is_any(stated)):
                with naming(name if name.isidentifier() else quoted(name)):
                    anew |= self._any(name, box)
            value = {name: stated for name, stated in value.items() if not _is_any(stated)}
            self._require_numbers(value, 'write {} = "any"')
        change = self._box(value, ordered, lambda _: _ZERO, dict.fromkeys(self._unbounded, _ZERO))
        for i in self.integers:
            with naming(self._name(i)):
                if i in self._unbounded and any(change[i]):
                    raise InputError('it is a category, so it has no steps; give it "any"')
                if i in self.truncated and any(change[i]):
                    raise InputError(IS_TRUNCATED)
                change[i] = whole_part(change[i])
        for i, (low, high) in anew.items():
            change[i] = low - box[i][1], high - box[i][0]
        return change, anew

    def _any(self, name: str, box: Box) -> dict[int, Interval]:
        places = self._groups.get(name) or (self._place(name),)
        if name not in self._groups:
            self._require_numbers([name] * (places[0] in self._grouped), 'write {} = "any"')
        if places[0] not in self.integers:
            raise NeedsModel('"any" is for a one-hot group or a whole number; list it in integers')
        if self.domain:
            return {i: self.domain[i] for i in places}
        if places[0] in self._unbounded:
            return {i: self._unbounded[i] for i in places}
        (i,), (low, high) = places, box[places[0]]
        if low == high and i in self.taken and not any(self.taken[i].goes_on):
            low, high = self._taken_range(i)
        if low == high or (high - low > _MOST_OF_A_TABLE and (low, high) != box[i]):
            raise NeedsModel('the region gives it one value, so say what "any" means with a domain')
        return {i: (low, high)}

    def _radii(self, value: object, count: int) -> list[Fraction]:
        """One for all inputs leaves categories as they are."""
        if not isinstance(value, dict | list):
            radius = values.number(value)
            indices = {i for i, taken in self.unlisted.items() if taken.is_category}
            stay = {*self._unbounded, *(indices - self.truncated)}
            if radius and len(stay) == count:
                raise InputError(
                    "every input is a category, so none would move; to move an index by steps, "
                    "list it under `integers`"
                )
            radii = [Fraction(0) if i in stay else radius for i in range(count)]
        else:
            self._require_numbers(value if isinstance(value, dict) else (), "leave {} out")
            radii = [radius for radius, _ in self._box(value, _point, lambda _: _ZERO)]
        for i, radius in enumerate(radii):
            if radius < 0:
                raise InputError(
                    f"{number_text(radius)} is negative, which leaves the region empty"
                )
            if radius and i in self._unbounded:
                raise InputError(f"{self._name(i)} is a category, so it has no distances")
            if radius and i in self.truncated:
                raise InputError(f"{self._name(i)}: {IS_TRUNCATED}")
        return radii

    def _require_numbers(self, names: Iterable[str], cure: str) -> None:
        for name in names:
            place = self._groups[name][0] if name in self._groups else self._place(name)
            if place in self._unbounded:
                owners = (title for title, group in self._groups.items() if place in group)
                cure = cure.format(next(owners, name))
                raise InputError(f"{name}: categories have no distances; {cure}")

    def _whole(self, box: Box) -> Box:
        return on_whole_numbers(box, self.integers, self._groups.items(), self._name)

    def _taken_range(self, i: int) -> Interval:
        return Fraction(self.taken[i].least), Fraction(self.taken[i].most)

    def _name(self, number: int) -> str:
        return self.state[number] if self.state else self.names.input(number)

    def _place(self, name: str) -> int:
        kind = Kind.STATE if self.state else Kind.INPUT
        try:
            symbol = self.words.symbol(name)
        except InputError as error:  # it may be one of the model's groups
            raise NeedsModel(str(error)) from None
        if symbol.kind is not kind:
            raise InputError(f"{quoted(name)} is not {kind}, or is given twice")
        if symbol.number >= MAX_VARIABLES:
            raise InputError(f"{name} is past the limit of {MAX_VARIABLES:,} inputs")
        return symbol.number

    def _box(
        self,
        value: object,
        entry: Entry,
        default: Callable[[int], Interval | None] = lambda _: None,
        exempt: Mapping[int, Interval] | None = None,
    ) -> Box:
        """From a list, a table by name, or one pair for all that are not `exempt`, which by
        default are the groups and the categories with names."""
        if isinstance(value, dict):
            found = self._by_name(value, entry)
            box = []
            for number in range(self.count or max(found, default=0) + 1):
                if not (ends := found.get(number) or default(number)):
                    owners = (title for title, group in self._groups.items() if number in group)
                    raise NeedsModel(f"nothing is given for {next(owners, self._name(number))}")
                box.append(ends)
            return box
        if entry is not _point and is_one_pair(value):
            named = {i: self._unbounded[i] for i in (*self._grouped, *self._categories)}
            ends, own = entry(value), named if exempt is None else exempt
            if exempt is None and len(own) == self.count and ends != _FLAG:
                raise InputError("every input is a category, so give them by name, or none at all")
            return [own.get(i, ends) for i in range(self.count or 1)]
        listed = values.entries(
            value, self.count or 1, "state variables" if self.state else "inputs"
        )
        return [self._entry(i, entry, stated) for i, stated in enumerate(listed)]

    def _by_name(self, table: Table, entry: Entry) -> dict[int, Interval]:
        found: dict[int, Interval] = {}
        for name, stated in table.items():
            places = self._groups.get(name) or (self._place(name),)
            if not found.keys().isdisjoint(places):
                raise InputError(f"{quoted(name)} is given twice")
            with naming(name):
                if name in self._groups:
                    found |= self._of_group(name, stated, entry is _point)
                else:
                    found[places[0]] = self._entry(places[0], entry, stated)
        for group in self._groups.values() if entry is _point else ():
            if any(found.get(i) == _ONE for i in group):
                found = dict.fromkeys(group, _ZERO) | found
        return found

    def _of_group(self, title: str, stated: object, is_point: bool) -> dict[int, Interval]:
        """One of its inputs, or a list of those that may be 1."""
        group, texts = self._groups[title], _texts(stated)
        if not texts or (is_point and texts[1:]):
            example = quoted(self._name(group[0]))
            raise InputError(f"expected the name of one of its inputs in quotes, such as {example}")
        known = {self.names.category(title, i): i for i in group}
        known |= {self._name(i): i for i in group}
        chosen = {known[_category(as_name(text), known)] for text in texts}
        return {i: _FLAG if i in chosen else _ZERO for i in group}

    def _entry(self, i: int, entry: Entry, stated: object) -> Interval:
        texts = _texts(stated)
        if not (texts and i in self._categories):
            if any(text[:1].isalpha() for text in texts):
                try:
                    list(map(parse_number, texts))
                except InputError as error:  # it may be one of the model's categories
                    raise NeedsModel(str(error)) from None
            return entry(stated)
        known = self._categories[i]
        places = {known.index(_category(text, known)) for text in texts}
        if max(places) - min(places) >= len(places) or (entry is _point and len(places) > 1):
            raise InputError("give each of these categories a region of its own")
        return Fraction(min(places)), Fraction(max(places))


def _ball(table: Table, centre: Box, radii: list[Fraction]) -> Ball | None:
    with naming("norm"):
        norm, axes = values.norm(table.get("norm", "inf")), [i for i, r in enumerate(radii) if r]
    ends = tuple(centre[i][0] for i in axes), tuple(radii[i] for i in axes)
    return Ball(norm, tuple(axes), *ends) if norm and axes else None


def as_name(text: str) -> str:
    """A column's title as a claim writes it."""
    return re.sub(r"\W", "_", text)


def _category(text: str, known: Iterable[str]) -> str:
    if text in (names := list(known)):
        return text
    lowered = {name.lower(): name for name in names}
    close = get_close_matches(text[:40].lower(), lowered, n=1)
    listed = ", ".join(map(quoted, names[:12])) + ", and more" * (len(names) > 12)
    cure = f"did you mean {quoted(lowered[close[0]])}?" if close else f"it has {listed}"
    raise InputError(f"there is no category {quoted(text)}; {cure}")


def _texts(value: object) -> list[str]:
    """Nothing, unless it is a text or a list of them."""
    items: list[Any] = value if isinstance(value, list) else [value]
    return items if all(isinstance(item, str) for item in items) else []


def _is_any(value: object) -> bool:
    return isinstance(value, str) and value.strip().lower() == "any"


def is_one_pair(value: object) -> bool:
    return isinstance(value, list) and len(value) == 2 and not isinstance(value[0], list)


def _point(value: object) -> Interval:
    return (values.number(value),) * 2


def ordered(value: object) -> Interval:
    low, high = values.interval(value)
    if low > high:
        raise InputError(f"{number_text(low)} is above {number_text(high)}; put the low end first")
    return low, high
