"""Labelled rows from a CSV file, a block at a time. No row is left out, and none is guessed at."""

import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from netproof.claims.numbers import MAX_CHARACTERS, counted, parse_number
from netproof.formats.data.categories import (
    Encoding,
    TextColumn,
    TextColumns,
    source_columns,
    text_columns_in,
)
from netproof.formats.data.names import NameIndex, listed
from netproof.formats.data.records import Record, find_header, lines_of, records
from netproof.model.errors import InputError, naming, quoted
from netproof.model.maps import Floats
from netproof.model.specification import Point

_OTHER = {".": ",", ",": "."}
_WORDS = {".": "point", ",": "comma"}
_TRUTHS = {"false": "0", "true": "1"}
_SIGN = r"[+\-\N{MINUS SIGN}]?"
_EITHER_WAY = re.compile(rf"{_SIGN}[1-9][0-9]{{0,2}}[.,][0-9]{{3}}")
_WRITTEN = {
    mark: re.compile(
        rf"({_SIGN}(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{other}'’\s][0-9]{{3}})+))"
        rf"(?:[{mark}]([0-9]*))?([eE][+-]?[0-9]+)?"
    )
    for mark, other in _OTHER.items()
}
_PLAIN = {mark: re.compile(rf"[0-9eE+\-\n{mark}]*") for mark in _OTHER}
_LONG_EXPONENT = re.compile(r"[eE][+-]?[0-9]{3}")
_BLOCK_CELLS = 2**15
_INDEX = re.compile(r"(Unnamed: 0)?")  # what pandas and R call the column of row names


def decimal_mark(rows: Iterable[tuple[int, Sequence[str]]], separator: str) -> str:
    """By the first number that can be read only one way. `rows` come with their lines."""
    doubts: dict[str, tuple[int, str]] = {}
    for line, cells in rows:
        if "." not in (joined := "".join(cells)) and "," not in joined:
            continue
        for cell in cells:
            if _EITHER_WAY.fullmatch(cell):
                doubts.setdefault(cell[-4], (line, cell))
            elif len(marks := [m for m in _OTHER if _WRITTEN[m].fullmatch(cell)]) == 1:
                return marks[0]
    doubt = doubts.get(",") or (doubts.get(".") if separator == ";" else None)
    if doubt is None:
        return "."
    raise InputError(
        f"line {doubt[0]}: {quoted(doubt[1])} could be a decimal or thousands, and no other cell "
        "tells which; save the file with commas between cells, decimal points and no thousands "
        "separators"
    )


def plain_numbers(cells: list[str], mark: str) -> tuple[list[str], Floats] | None:
    """What `exact_text` would give for each cell, and the nearest doubles, if all are plain."""
    joined = "\n".join(cells)
    if (
        _PLAIN[mark].fullmatch(joined)
        and not _LONG_EXPONENT.search(joined)
        and max(map(len, cells)) <= MAX_CHARACTERS // 8  # so that none overflows
    ):
        texts = cells if mark == "." else [cell.replace(",", ".") for cell in cells]
        with suppress(ValueError):
            return texts, np.fromiter(map(float, texts), np.float64, len(texts))
    return None


def exact_text(cell: str, mark: str) -> str:
    """The cell as `parse_number` reads it.

    >>> exact_text("1.234,5", ","), exact_text("1,234.5", "."), exact_text("True", ".")
    ('1234.5', '1234.5', '1')
    """
    if not cell:
        raise InputError("the cell is empty; fill it in, or remove the row")
    if (truth := _TRUTHS.get(cell.lower())) is not None:
        return truth
    if len(cell) > MAX_CHARACTERS or re.fullmatch(rf"{_SIGN}[0-9]+/[0-9]+", cell):
        text = cell
    elif (match := _WRITTEN[mark].fullmatch(cell)) and re.search("[0-9]", cell):
        whole, places, exponent = match.groups("")
        text = re.sub(r"[.,'’\s]", "", whole) + f".{places}" * bool(places) + exponent
    elif _WRITTEN[_OTHER[mark]].fullmatch(cell) and re.search("[0-9]", cell):
        raise InputError(
            f"{quoted(cell)} has a decimal {_WORDS[_OTHER[mark]]}, but earlier numbers have a "
            f"decimal {_WORDS[mark]}; write them all one way"
        )
    else:
        raise InputError(f"{quoted(cell)} is not a finite number; correct it, or remove the row")
    parse_number(text)
    return text


@dataclass(frozen=True, eq=False)
class DataRows:
    first: int  # the number of the first, counting rows of data from 1
    lines: Sequence[int]  # where each starts in its file
    values: Floats  # [rows, columns]: the double that is nearest to each cell
    texts: Sequence[str]  # the cells, row after row, as `parse_number` reads them
    labels: Sequence[str]

    def __len__(self) -> int:
        return len(self.labels)

    def cells(self, row: int) -> Sequence[str]:
        width = self.values.shape[1]
        return self.texts[row * width : (row + 1) * width]

    def exact(self, row: int) -> Point:
        return tuple(map(parse_number, self.cells(row)))

    def place(self, row: int) -> str:
        """For a message."""
        return (
            _place(self.first + row, self.lines[row]) if self.lines else f"row {self.first + row}"
        )


class DataFile:
    """Every named column but the label and those to `ignore` is an input, in the file's order.
    Given the `columns` that a model has, those are the inputs, in that order. Columns of `text`
    are read as categories, if the file has them. If it `has_values`, there may be several labels,
    and a row's are given as exact numbers with spaces between them."""

    def __init__(
        self,
        path: Path,
        label: str | Sequence[str],
        columns: Sequence[str] | None = None,
        ignore: Sequence[str] = (),
        text: TextColumns | None = None,
        has_values: bool = False,
    ) -> None:
        self.path, self._are_inputs_named = path, columns is not None
        label, *others = [label] if isinstance(label, str) else label
        with naming(path):
            self._lines = lines_of(path)
            self._header = header = find_header(self._lines, label)
            names = NameIndex(header.names)
            self._label = self._find(names, header.label)
            self._values = [self._label, *(self._find(names, x) for x in others)] * has_values
            skipped = {self._label, *self._values, *(self._find(names, name) for name in ignore)}
            sources = None if columns is None else source_columns(columns, text or {}, names)
            self._inputs = self._input_places(names, sources, skipped)
            self.encoding = Encoding([header.names[k] for k in self._inputs], text or {}, columns)
            self._unnamed = self._unnamed_places()
            self._mark = decimal_mark(self._numbers(*self._values), header.separator)
        self.label = header.names[self._label]
        self.columns = self.encoding.columns
        used = {*skipped, *self._inputs}
        self.unused = tuple(name for k, name in enumerate(header.names) if name and k not in used)

    def blocks(self, size: int | None = None) -> Iterator[DataRows]:
        """From the start of the file, each time it is called."""
        size, first = size or max(_BLOCK_CELLS // len(self.columns), 1), 1
        with naming(self.path):
            rest = self._records()
            while block := list(islice(rest, size)):
                yield self._rows(first, block)
                first += len(block)
            if first == 1:
                raise InputError("there are no rows below the header")

    def read(self) -> DataRows:
        """All the rows at once."""
        blocks = list(self.blocks())
        return DataRows(
            1,
            list(chain.from_iterable(block.lines for block in blocks)),
            np.concatenate([block.values for block in blocks]),
            list(chain.from_iterable(block.texts for block in blocks)),
            list(chain.from_iterable(block.labels for block in blocks)),
        )

    def text_columns(self, stated: Collection[str] = ()) -> dict[str, TextColumn]:
        """See `text_columns_in`. To read them, open the file again with these as its `text`."""

        def rows() -> Iterator[tuple[str, list[str]]]:
            for number, (line, cells) in enumerate(self._records(), start=1):
                self._require_whole(number, line, cells)
                yield _place(number, line), [cells[k] for k in self._inputs]

        with naming(self.path):
            return text_columns_in(self.encoding.sources, rows(), stated)

    def targets(self, rows: DataRows) -> Floats:
        """The labels as numbers, for a regressor."""
        with naming(self.path):
            mark = decimal_mark(self._numbers(self._label), self._header.separator)
            numbers = []
            for row, label in enumerate(rows.labels):
                with naming(f"{rows.place(row)}, column {quoted(self.label)}"):
                    numbers.append(float(parse_number(exact_text(label, mark))))
        return np.array(numbers)

    def _find(self, names: NameIndex, name: str) -> int:
        if (place := names.place(name)) is None:
            there = listed(list(filter(None, self._header.names)))
            raise InputError(f"there is no column {quoted(name)}; the header has {there}")
        return place

    def _input_places(
        self, names: NameIndex, columns: Sequence[str] | None, skipped: set[int]
    ) -> list[int]:
        written = self._header.names
        if columns is None or not (self._header.is_written or set(columns) <= set(written)):
            places = [k for k, name in enumerate(written) if not _INDEX.fullmatch(name)]
            if not (places := [k for k in places if k not in skipped]):
                raise InputError("it has no column of inputs beside the label")
            return places
        found = [names.place(name) for name in columns]
        if missing := [name for name, k in zip(columns, found, strict=True) if k is None]:
            raise InputError(
                f"the model reads {counted(len(missing), 'column')} that the header lacks: "
                f"{listed(missing)}; it has {listed(list(filter(None, written)))}"
            )
        places = [k for k in found if k is not None]
        if taken := skipped.intersection(places):
            raise InputError(f"column {quoted(written[min(taken)])} is one of the model's inputs")
        if len(set(places)) < len(places):
            raise InputError("two of the model's inputs match one column; spell them as it does")
        return places

    def _unnamed_places(self) -> list[int]:
        """They must stay empty, unless they come before any name, as row numbers do."""
        names = self._header.names
        start = next(k for k, name in enumerate(names) if name)
        return [k for k in range(start, len(names)) if not names[k]]

    def _records(self) -> Iterator[Record]:
        header = self._header
        for line, cells in records(self._lines(), header.separator):
            is_comment = cells[0].startswith("#") and (
                not any(cells[1:])
                or (cells[0].startswith("# ") and len(cells) < len(header.names))
                or (cells[0] == "#" and header.separator == " ")
            )
            if line > header.line and not is_comment:
                yield line, cells

    def _numbers(self, *more: int) -> Iterator[Record]:
        places = [k for place, k in enumerate(self._inputs) if place not in self.encoding.text]
        for line, cells in self._records():
            yield line, [cells[k] for k in (*places, *more) if k < len(cells)]

    def _rows(self, first: int, block: list[Record]) -> DataRows:
        for number, (line, cells) in enumerate(block, start=first):
            self._require_whole(number, line, cells)
        lines, labels = [line for line, _ in block], [cells[self._label] for _, cells in block]
        if self._values:
            labels = [self._targets(number, *record) for number, record in enumerate(block, first)]
        written, width = [cells[k] for _, cells in block for k in self._inputs], len(self._inputs)
        self.encoding.positions(written, lambda row: _place(first + row, lines[row]))
        if (plain := plain_numbers(written, self._mark)) is None:
            rows = [
                self._row(first + row, line, written[row * width : (row + 1) * width])
                for row, line in enumerate(lines)
            ]
            plain = [text for row in rows for text in row[0]], np.array([row[1] for row in rows])
        values, texts = self.encoding.spread(plain[1].reshape(len(block), -1), plain[0])
        return DataRows(first, lines, values, texts, labels)

    def _targets(self, number: int, line: int, cells: list[str]) -> str:
        texts = []
        for k in self._values:
            with naming(f"{_place(number, line)}, column {quoted(self._header.names[k])}"):
                texts.append(exact_text(cells[k], self._mark))
        return " ".join(texts)

    def _require_whole(self, number: int, line: int, cells: list[str]) -> None:
        names = self._header.names
        if len(cells) != len(names) or self._unnamed or not cells[self._label]:
            with naming(_place(number, line)):
                self._require_fit(cells)
        if cells[self._inputs[0]] == names[self._inputs[0]] and all(
            cells[k] == names[k] for k in (*self._inputs, self._label)
        ):
            raise InputError(f"line {line} repeats the header; remove it")

    def _require_fit(self, cells: list[str]) -> None:
        names = self._header.names
        width, extra = len(names) - len(self._unnamed), range(len(names), len(cells))
        if any(cells[k] for k in (*self._unnamed, *extra) if k < len(cells)):
            cure = "name every column, and quote any cell that has the separator in it"
            if self._header.separator == ",":
                cure += ", such as a number with a decimal comma"
            raise InputError(f"it has more cells than the header's {width:,} names; {cure}")
        if (needed := max(self._label, *self._values, *self._inputs)) >= len(cells):
            missing = next(k for k in range(len(cells), needed + 1) if names[k])
            raise InputError(
                f"it has {counted(len(cells), 'cell')}, and ends before column "
                f"{quoted(names[missing])}; complete the row, or remove it"
            )
        if not cells[self._label]:
            raise InputError(
                f"column {quoted(self.label)}: the label is empty; fill it in, or remove the row"
            )

    def _row(self, number: int, line: int, written: list[str]) -> tuple[list[str], Floats]:
        if plain := plain_numbers(written, self._mark):
            return plain
        texts = []
        for name, cell in zip(self.encoding.sources, written, strict=True):
            try:
                texts.append(exact_text(cell, self._mark))
            except InputError as error:
                place = f"{_place(number, line)}, column {quoted(name)}"
                raise InputError(f"{place}: {error}{self._other_cure(name)}") from error
        return texts, np.array([float(parse_number(text)) for text in texts])

    def _other_cure(self, column: str) -> str:
        if self._are_inputs_named:
            return ""
        return f". If the column is no input, leave it out with --ignore {shlex.quote(column)}"


def _place(number: int, line: int) -> str:
    return f"row {number} (line {line})"
