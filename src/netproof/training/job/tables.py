"""Whole tables of numbers, from a CSV file, a data frame or arrays."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from netproof.analyses.certify.data import DataTable, blaming, open_table
from netproof.claims.numbers import parse_number
from netproof.formats.data.categories import Encoding, TextColumns
from netproof.formats.data.names import NameIndex, listed
from netproof.formats.data.reader import DataFile, DataRows
from netproof.formats.data.records import find_header, lines_of
from netproof.formats.onnx.labels import Labels
from netproof.model.errors import InputError, naming, quoted
from netproof.model.maps import Floats

MOST_CELLS = 2**26
_LARGEST = 2.0**60


def open_tables(
    inputs: Any, labels: Any, names: Labels, ignore: Sequence[str], text: TextColumns
) -> list[DataTable]:
    """One for each column of labels."""
    if labels is None:
        raise InputError("say which column has the labels, with --label")
    if _are_column_names(labels, inputs):
        return [
            open_table(inputs, label, names, [*ignore, *(x for x in labels if x != label)], text)
            for label in dict.fromkeys(labels)
        ]
    if not isinstance(labels, str) and (given := np.asarray(labels, object)).ndim == 2:
        return [open_table(inputs, column, names, ignore, text) for column in given.T]
    return [open_table(inputs, labels, names, ignore, text)]


def _are_column_names(labels: Any, inputs: Any) -> bool:
    if not (isinstance(labels, list | tuple) and labels):
        return False
    is_frame = hasattr(inputs, "columns")
    return len(labels) != len(inputs) if is_frame else isinstance(inputs, str | PathLike)


def all_rows(table: DataTable) -> DataRows:
    """Without the texts of the cells, which would take ten times the memory."""
    values, labels, lines, cells = [], list[str](), list[int](), 0
    for block in table.blocks():
        with blaming(table):
            if (cells := cells + block.values.size) > MOST_CELLS:
                raise InputError(f"training takes up to {MOST_CELLS:,} cells; use fewer rows")
            for row, column in np.argwhere(np.abs(block.values) > _LARGEST)[:1]:
                place = f"{block.place(row)}, column {quoted(table.columns[column])}"
                raise InputError(f"{place}: the number is beyond 2^60; rescale the column")
        values.append(block.values)
        labels += block.labels
        lines += block.lines
    return DataRows(1, lines, np.concatenate(values), (), labels)


def targets_of(tables: Sequence[DataTable], first: DataRows) -> Floats:
    """The labels as numbers, [rows, tables]. `first` is the first table's rows."""
    rest = [_numbers(table, all_rows(table)) for table in tables[1:]]
    return np.column_stack([_numbers(tables[0], first), *rest])


def _numbers(table: DataTable, rows: DataRows) -> Floats:
    if isinstance(table, DataFile):
        numbers = table.targets(rows)
    else:
        numbers = np.zeros(len(rows))
        for row, label in enumerate(rows.labels):
            with naming(f"the label of {rows.place(row)}"):
                numbers[row] = parse_number(label)
    for row in np.flatnonzero(np.abs(numbers) > _LARGEST)[:1]:
        with blaming(table):
            raise InputError(f"{rows.place(row)}: the label is beyond 2^60; rescale the column")
    return numbers


def without_labels(
    inputs: Any, names: Labels, ignore: Sequence[str], text: TextColumns
) -> tuple[DataTable, Floats]:
    """The points of a table that has only inputs. A reader needs a label, so one is lent to it."""
    if not isinstance(inputs, str | PathLike):
        table = open_table(inputs, np.zeros(np.shape(inputs)[:1]), names, ignore, text)
        return table, all_rows(table).values
    file = DataFile(Path(inputs), "last", None, ignore, text)
    rows = all_rows(file)
    columns, points = file.columns, rows.values
    if NameIndex(ignore).place(file.label) is None:
        last = Encoding([file.label], text)
        columns, points = (*columns, *last.columns), np.hstack([points, _lent(file, rows, last)])
    header = Encoding(find_header(lines_of(file.path), "last").names, text).columns
    in_order = sorted(columns, key=header.index)
    with blaming(file):
        for wanted in names.columns, names.inputs, in_order:
            places = list(map(NameIndex(columns).place, wanted or ()))
            if places and None not in places:
                break
            if wanted and wanted is names.columns:
                raise InputError(f"the model reads {listed(wanted)}; there are {listed(in_order)}")
    return file, points[:, np.array(places)]


def _lent(file: DataFile, rows: DataRows, encoding: Encoding) -> Floats:
    """The inputs that are in the column that was read as the label."""
    if not encoding.text:
        return _numbers(file, rows)[:, None]
    with blaming(file):
        encoding.positions(cells := list(rows.labels), rows.place)
    return encoding.spread(np.array(cells, np.float64)[:, None], cells)[0]
