"""Which inputs of a table are whole numbers or categories, as the model or the user says."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

import numpy as np

from netproof.claims.numbers import parse_number
from netproof.formats.data.categories import TextColumn
from netproof.formats.data.names import NameIndex, column_key, listed
from netproof.formats.data.reader import DataRows
from netproof.formats.onnx.labels import Labels
from netproof.formats.onnx.whole_inputs import UNREAD
from netproof.model.errors import InputError, naming, quoted
from netproof.model.specification import Point
from netproof.runtimes.model import Model, WholeInput

Column = str | int  # a name, or a place among the inputs, counting from 0
OneHotGroups = Mapping[str, Sequence[Column]] | Sequence[str]  # or only the groups' names


@dataclass(frozen=True, eq=False)
class ColumnKinds:
    columns: tuple[str, ...]
    integers: tuple[int, ...] = ()  # rising; with every category and every member of a group
    groups: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # one-hot
    known: Mapping[int, WholeInput] = field(default_factory=dict)  # those that the model limits
    truncated: frozenset[int] = frozenset()  # floats that it cuts, which are not said to be whole

    @cached_property
    def categorical(self) -> dict[int, str]:
        """The inputs that stand for categories, each with the name of its group or column."""
        named = {i: self.columns[i] for i, w in self.known.items() if w.categories or w.is_category}
        return named | {i: name for name, group in self.groups.items() for i in group}

    def place(self, column: Column, purpose: str) -> int:
        place = self._names.place(column) if isinstance(column, str) else column
        if place is None or not 0 <= place < len(self.columns):
            raise InputError(
                f"there is no input column {quoted(str(column))} {purpose}; "
                f"the inputs are {listed(self.columns)}"
            )
        return place

    def places(self, name: Column, purpose: str) -> tuple[int, ...]:
        """Of a group, or of one column."""
        groups = list(self.groups)
        if isinstance(name, str) and name not in self.columns:
            found = NameIndex(groups).place(name)
            if found is not None:
                return self.groups[groups[found]]
        return (self.place(name, purpose),)

    def readable(self, x: Point) -> Iterator[tuple[str, Fraction | str]]:
        """A point as the table would have it: a group is one entry, and a category is its name."""
        for i, (name, value) in enumerate(zip(self.columns, x, strict=True)):
            if (owner := self.categorical.get(i)) is None:
                yield name, value
            elif i not in (group := self.groups.get(owner, ())):
                names = self.known[i].categories
                yield name, names[int(value)] if names else value
            elif i == min(group):
                chosen = self.columns[max(group, key=x.__getitem__)]
                yield owner, TextColumn.of_group(owner, [chosen]).categories[0]

    def require_met(self, rows: DataRows) -> None:
        """Every row must itself be one of the points that these kinds allow."""
        if not self.integers:
            return
        cells = np.array(rows.texts, object).reshape(len(rows), -1)
        for places in self._alike:
            texts = cells[:, places].ravel().tolist()
            for text in dict.fromkeys(texts):
                if fault := self._fault(places[0], parse_number(text)):
                    row, k = divmod(texts.index(text), len(places))
                    place = f"{rows.place(row)}, column {quoted(self.columns[places[k]])}"
                    raise InputError(f"{place}: {text} {fault}")
        for name, group in self.groups.items():
            sums = rows.values[:, group].sum(axis=1)
            for row in np.flatnonzero(sums != 1)[:1].tolist():
                raise InputError(
                    f"{rows.place(row)}: {sums[row]:.0f} columns of the one-hot group "
                    f"{quoted(name)} are 1, and exactly one must be"
                )

    def _fault(self, i: int, value: Fraction) -> str | None:
        if (owner := self.categorical.get(i, "")) in self.groups and value not in (0, 1):
            return f"is neither 0 nor 1, but the column is in the one-hot group {quoted(owner)}"
        if value.denominator != 1:
            return "is not a whole number, but the column is one of whole numbers"
        if (whole := self.known.get(i)) and not whole.takes(value):
            return f"is no value that the model is read at; it must be {whole.wording}"
        return None

    @cached_property
    def _alike(self) -> list[list[int]]:
        """The whole numbers, in lists that take the same values, as an image's pixels do."""
        by_kind = defaultdict[object, list[int]](list)
        for i in self.integers:
            by_kind[self.known.get(i), self.categorical.get(i)].append(i)
        return list(by_kind.values())

    @cached_property
    def _names(self) -> NameIndex:
        return NameIndex(self.columns)


def model_text_columns(model: Model, names: Labels) -> dict[str, TextColumn]:
    """The columns of text from which a model's inputs can be read, by its own category names."""
    columns = names.columns or names.inputs or ()
    if len(columns) != model.inputs:
        columns = tuple(f"x{i}" for i in range(model.inputs))
    named = ((i, whole.categories) for i, whole in model.whole_inputs.items() if whole.categories)
    return {columns[i]: TextColumn(own, is_unread=own == UNREAD) for i, own in named} | {
        name: TextColumn.of_group(name, [columns[i] for i in group])
        for name, group in model.one_hot.items()
    }


def kinds_of(
    columns: Sequence[str],
    model: Model | None = None,
    integers: Iterable[Column] = (),
    one_hot: OneHotGroups = (),
) -> ColumnKinds:
    """What the user says is added to what the model does."""
    plain, known = ColumnKinds(tuple(columns)), model.whole_inputs if model else {}
    groups = dict(model.one_hot) if model else {}
    stated = one_hot if isinstance(one_hot, Mapping) else dict.fromkeys(one_hot, ())
    for name, members in stated.items():
        with naming(f"the one-hot group {quoted(name)}"):
            group = tuple(sorted({plain.place(x, "for it") for x in members}))
            group = group or groups.get(name) or _named_after(name, columns)
            if set(group) not in map(set, groups.values()):
                _require_new(name, group, ColumnKinds(plain.columns, (), groups, known))
                groups[name] = group
    listed = {plain.place(x, "of whole numbers") for x in integers}
    truncated = frozenset(i for i, whole in known.items() if whole.is_cast) - listed
    whole = tuple(sorted(listed.union(known, *groups.values())))
    return ColumnKinds(plain.columns, whole, groups, known, truncated)


def _named_after(name: str, columns: Sequence[str]) -> tuple[int, ...]:
    start = f"{column_key(name)} "
    if group := tuple(i for i, x in enumerate(columns) if column_key(x).startswith(start)):
        return group
    raise InputError(f"no column's name starts with {quoted(name + '_')}; list them, as NAME=A,B")


def _require_new(name: str, group: Sequence[int], kinds: ColumnKinds) -> None:
    if len(group) < 2:
        raise InputError("it needs two columns or more; a lone flag belongs in --integers")
    for i in (i for i in group if i in kinds.categorical):
        column, owner = quoted(kinds.columns[i]), quoted(kinds.categorical[i])
        raise InputError(f"it overlaps {owner} in column {column}")
    if name in (*kinds.groups, *kinds.columns):
        raise InputError("a column or another group has that name")
