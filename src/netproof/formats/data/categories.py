"""Columns of text as categories: telling them from damaged numbers, and reading them as inputs."""

import re
import shlex
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import chain

import numpy as np

from netproof.claims.numbers import counted
from netproof.formats.data.names import NameIndex, label_key, listed
from netproof.model.errors import InputError, naming, quoted
from netproof.model.maps import Floats

MOST_CATEGORIES = 1000
_FEW = 20  # categories, which need not each have several rows
_DIGITS = r"[+\-\N{MINUS SIGN}]?(?:[0-9]+(?:[.,'’\s][0-9]+)*[.,]?|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?"
_NUMBER = re.compile(rf"{_DIGITS}|true|false|[+-]?(nan|inf|infinity)", re.IGNORECASE)
# As "$1,200", "12 %", "5 kg" or "2024-01-31". A band such as "18-25" is a category.
_QUANTITY = re.compile(
    rf"[-(]?[$€£¥]?\s?{_DIGITS}\s?(?:[%°$€£¥)]|[^\W\d_]){{0,8}}|[0-9]+([-/:])[0-9]+\1[0-9]+.*"
)
_MISSING = {"n/a", "na", "#n/a", "null", "none", "?", "-"}


@dataclass(frozen=True)
class TextColumn:
    """A column whose cells name categories. It gives an input of 0 or 1 for each of them or,
    without `one_hot`, a single input: the category's position."""

    categories: tuple[str, ...]
    one_hot: tuple[str, ...] = ()  # the name of each category's input
    is_unread: bool = False  # by the model, so that any cell will do

    @classmethod
    def of_group(cls, name: str, inputs: Sequence[str]) -> "TextColumn":
        """From inputs that are named as pandas and scikit-learn name them.

        >>> TextColumn.of_group("sex", ["sex_f", "sex_m"]).categories
        ('f', 'm')
        """
        return cls(tuple(each.removeprefix(f"{name}_") for each in inputs), tuple(inputs))

    def position(self, cell: str) -> int:
        if self.is_unread:
            return 0
        if not cell:
            raise InputError("the cell is empty; fill it in, or remove the row")
        if (place := self._index.place(cell)) is None:
            raise InputError(
                f"there is no category {quoted(cell)}; there are {listed(self.categories)}"
            )
        return place

    def position_of_value(self, cell: object) -> int:
        """For a cell of an array or a data frame, which a model that takes text gets as it is."""
        if self.is_unread:
            return 0
        if isinstance(cell, str) and cell in self.categories:
            return self.categories.index(cell)
        shown = quoted(cell) if isinstance(cell, str) else f"{cell}, which is not text"
        raise InputError(f"there is no category {shown}; there are {listed(self.categories)}")

    @cached_property
    def _index(self) -> NameIndex:
        """A model that is given the text itself tells "F" from "f", and "01" from "1". A file's
        cells come without the spaces around them."""
        names = [name.strip() for name in self.categories]
        return NameIndex(names, label_key if self.one_hot else str)


TextColumns = Mapping[str, TextColumn]  # by the name of the table's column


def source_columns(inputs: Sequence[str], text: TextColumns, names: NameIndex) -> list[str]:
    """The columns that give these inputs. A table with `names` may have a group's inputs
    themselves, or else its column of text."""
    owners = {
        each: name
        for name, column in text.items()
        if names.place(name) is not None and None in map(names.place, column.one_hot)
        for each in column.one_hot
    }
    seen, sources = set[str](), []
    for each in inputs:
        if each not in owners or owners[each] not in seen:
            sources.append(source := owners.get(each, each))
            seen.add(source)
    return sources


class Encoding:
    """How the columns of a table, its `sources`, become inputs."""

    def __init__(
        self, sources: Sequence[str], text: TextColumns, wanted: Sequence[str] | None = None
    ) -> None:
        """`wanted` is the order of the inputs, in which a group need not stand together."""
        names, self.sources = NameIndex(sources), tuple(sources)
        places = ((names.place(name), column) for name, column in text.items())
        self.text = {place: column for place, column in places if place is not None}
        # Each input's name, its source, and the category at which it is 1 if it is one-hot.
        inputs: list[tuple[str, int, int]] = []
        for place, name in enumerate(sources):
            group = self.text[place].one_hot if place in self.text else ()
            inputs += [(each, place, k) for k, each in enumerate(group)] or [(name, place, -1)]
        if len(inputs) > len(sources):
            order = NameIndex([name for name, _, _ in inputs])
            found = [order.place(name) for name in wanted or [name for name, _, _ in inputs]]
            if len(found) == len(inputs) and None not in found:
                inputs = [inputs[k] for k in found if k is not None]
        self.columns = tuple(name for name, _, _ in inputs)
        self._from, self._at = np.array([each[1:] for each in inputs], np.int64).reshape(-1, 2).T

    def positions(
        self, cells: list[str], place_of: Callable[[int], str], values: Sequence[object] = ()
    ) -> None:
        """In the cells of the sources, row after row, put each category's position for its name.
        `values` are the objects that the cells were written from, if they are not from a file."""
        width = len(self.sources)
        for place, column in self.text.items():
            known, positions = dict[tuple[str, str | None], str](), []
            own = () if column.one_hot else values[place::width]
            for row, cell in enumerate(cells[place::width]):
                text = value if own and isinstance(value := own[row], str) else None
                if (key := (cell, text)) not in known:
                    with naming(f"{place_of(row)}, column {quoted(self.sources[place])}"):
                        if own and (cell or text is not None):
                            known[key] = str(column.position_of_value(own[row]))
                        else:
                            known[key] = str(column.position(cell))
                positions.append(known[key])
            cells[place::width] = positions

    def spread(self, values: Floats, texts: list[str]) -> tuple[Floats, list[str]]:
        """From the sources [rows, sources], with positions for categories, to the inputs."""
        if not (is_flag := self._at >= 0).any():
            return values, texts
        taken = values[:, self._from]
        is_set = taken == self._at
        written = np.array(texts, object).reshape(values.shape)[:, self._from]
        written[:, is_flag] = np.where(is_set[:, is_flag], "1", "0")
        return np.ascontiguousarray(np.where(is_flag, is_set, taken)), written.ravel().tolist()


def text_columns_in(
    names: Sequence[str], rows: Iterable[tuple[str, Sequence[str]]], stated: Collection[str] = ()
) -> dict[str, TextColumn]:
    """The columns in which no cell is a number, and those that are `stated` to have categories,
    as one-hot groups. So a column of numbers with a typo stays one, and reading it is an error.
    Each of the `rows` comes with its place."""
    index, forced = NameIndex(names), set[int]()
    for name in stated:
        if (place := index.place(name)) is None:
            raise InputError(f"there is no input column {quoted(name)}; there are {listed(names)}")
        forced.add(place)
    seen, count = {place: dict[str, str]() for place in range(len(names))}, 0
    for where, cells in rows:
        count += 1
        for place in list(seen):
            if (cell := cells[place]) and cell not in seen[place]:
                if place not in forced and _NUMBER.fullmatch(cell):
                    del seen[place]
                elif len(seen[place]) <= MOST_CATEGORIES:
                    seen[place][cell] = where
        if not seen:
            break
    found = {}
    for place, cells_seen in seen.items():
        if place in forced or any(cell.casefold() not in _MISSING for cell in cells_seen):
            with naming(f"column {quoted(name := names[place])}"):
                categories = _categories(name, cells_seen, count, place in forced)
            found[name] = TextColumn(categories, tuple(f"{name}_{each}" for each in categories))
    _require_new_names(names, found)
    return found


def _categories(name: str, cells: Mapping[str, str], rows: int, is_stated: bool) -> tuple[str, ...]:
    """Numbers in rising order, then words. Each is spelt as it first was."""
    spellings: dict[Fraction | str, str] = {}
    for cell in cells:
        spellings.setdefault(label_key(cell), cell)
    argument = shlex.quote(name)
    cure = f"if they are categories, give --categories {argument}, or else --ignore {argument}"
    if len(cells) > MOST_CATEGORIES:
        raise InputError(
            f"it has more than {MOST_CATEGORIES:,} different texts, which is too many categories; "
            f"leave it out with --ignore {argument}"
        )
    quantities = [cell for cell in cells if _QUANTITY.fullmatch(cell)]
    if not is_stated and 2 * len(quantities) > len(cells):
        raise InputError(
            f"its cells look like dates or numbers with units, as {quoted(quantities[0])} in "
            f"{cells[quantities[0]]}. Write plain numbers; {cure}"
        )
    if not is_stated and len(spellings) > max(rows // 2, _FEW):
        raise InputError(
            f"{counted(rows, 'row')} have {len(spellings):,} different texts, as names or remarks "
            f"would; {cure}"
        )
    return tuple(spellings[key] for key in sorted(spellings, key=lambda k: (isinstance(k, str), k)))


def _require_new_names(names: Sequence[str], text: TextColumns) -> None:
    taken = set(names)
    for each in chain.from_iterable(column.one_hot for column in text.values()):
        if each in taken:
            raise InputError(
                f"a category's input would be called {quoted(each)}, as another input is; rename "
                "a column, or leave one out with --ignore"
            )
        taken.add(each)
