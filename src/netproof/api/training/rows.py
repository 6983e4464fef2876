"""The user's rows as examples: classes or values, split into those to train on and the rest."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from os import PathLike
from typing import Any

import numpy as np

from netproof.api.certify.data import Classes, Table, blaming, open_table, require_fit
from netproof.api.certify.question import threshold_of
from netproof.api.training.start import Start
from netproof.formats.data.names import Names, label_key, listed
from netproof.formats.data.reader import DataFile, Rows
from netproof.formats.numbers import counted, parse_number
from netproof.formats.onnx.labels import Labels, labels_of
from netproof.formats.reading import naming, quoted
from netproof.model.errors import InputError
from netproof.model.maps import Floats, Integers
from netproof.training.on_data import Examples

TASKS = ("classification", "regression")
MOST_CELLS = 2**26
MOST_CLASSES = 1000
_FEW_VALUES = 20  # whole numbers that take no more values than this are classes
_LARGEST = 2.0**60
_NUMBER_LIKE = re.compile(r"[-+−]?[\d.,' ]*\d[.,]?([eE][-+]?\d+)?")


@dataclass(frozen=True, eq=False)
class Data:
    table: Table
    rows: Rows
    examples: Examples
    classes: tuple[str, ...] | None
    notes: tuple[str, ...] = ()

    @property
    def columns(self) -> tuple[str, ...] | None:
        """None if they were only numbered."""
        columns = self.table.columns
        is_named = isinstance(self.table, DataFile) or columns != tuple(
            f"x{k}" for k in range(len(columns))
        )
        return columns if is_named else None


def read_data(
    inputs: Any,
    labels: Any,
    ignore: Sequence[str],
    task: str | None,
    classes: Sequence[object] | None,
    start: Start | None,
    outputs: int | None,
) -> Data:
    """`outputs` is how many the model must have, if that is known."""
    if task not in (None, *TASKS):
        raise InputError(f"there is no task {task!r}: choose classification or regression")
    names = labels_of(start.network) if start else Labels()
    if labels is None and start:
        return _unlabelled(inputs, ignore, start, names)
    tables = _tables(inputs, labels, names, ignore)
    table, rows = tables[0], _all_rows(tables[0])
    classes = names.classes if classes is None else classes
    with blaming(table):
        if start:
            start.fit_to(len(table.columns))
            require_fit(table, start.network)
            outputs = start.network.outputs
        chosen = task or _task_of(rows.labels, len(tables), classes, outputs, start is not None)
        if chosen == "classification":
            if tables[1:]:
                raise InputError(f"a classifier takes one column of labels, not {len(tables)}")
            return _classified(table, rows, classes, start)
        if outputs not in (None, len(tables)):
            raise InputError(
                f"{counted(outputs or 0, 'output')} cannot be fitted to "
                f"{counted(len(tables), 'column')} of values; give a label for each output"
            )
    targets = np.column_stack([_targets(t, rows if t is table else _all_rows(t)) for t in tables])
    notes = []
    if task is None and outputs is None and not tables[1:] and (targets == targets.round()).all():
        notes.append(
            f"The labels are {len(np.unique(targets)):,} different whole numbers, and were read "
            "as values. If they are classes, give --task classification."
        )
    return Data(table, rows, Examples(rows.values, targets=targets), None, tuple(notes))


def read_like(data: Data, inputs: Any, labels: Any, ignore: Sequence[str]) -> Data:
    """More rows, with the columns and the classes of the first."""
    tables = _tables(inputs, labels, Labels(data.columns), () if data.columns else ignore)
    table, rows, first = tables[0], _all_rows(tables[0]), data.examples
    with blaming(table):
        if len(table.columns) != first.points.shape[1]:
            found = counted(len(table.columns), "input")
            raise InputError(f"the test rows have {found}, not {first.points.shape[1]:,}")
        if data.classes:
            return Data(
                table, rows, Examples(rows.values, _places(rows, data.classes)), data.classes
            )
    targets = np.column_stack([_targets(t, rows if t is table else _all_rows(t)) for t in tables])
    if first.targets is None or targets.shape[1] != first.targets.shape[1]:
        raise InputError("the test rows must have the same labels as the training rows")
    return Data(table, rows, Examples(rows.values, targets=targets), None)


def split(examples: Examples, share: float, most: int, seed: int) -> tuple[Integers, Integers]:
    """The rows to train on, and those held out. Each class gives its share, but keeps a row."""
    order = np.random.default_rng([seed, 1]).permutation(len(examples.points))
    labels = np.zeros_like(order) if examples.labels is None else examples.labels
    order = order[np.argsort(labels[order], kind="stable")]
    spare = order[1:][labels[order][1:] == labels[order][:-1]]
    count = min(int(share * len(order) + 1e-9), most, len(spare))
    held = np.sort(spare[((np.arange(count) + 0.5) * len(spare) / max(count, 1)).astype(np.int64)])
    return np.setdiff1d(order, held), held


def _tables(inputs: Any, labels: Any, names: Labels, ignore: Sequence[str]) -> list[Table]:
    """One for each column of labels."""
    has_names = isinstance(inputs, str | PathLike) or hasattr(inputs, "columns")
    if labels is None:
        raise InputError("say which column has the labels, with --label")
    if has_names and isinstance(labels, list | tuple) and _are_columns(inputs, labels):
        return [
            open_table(inputs, label, names, [*ignore, *(x for x in labels if x != label)])
            for label in dict.fromkeys(labels)
        ]
    if not isinstance(labels, str) and (given := np.asarray(labels, object)).ndim == 2:
        return [open_table(inputs, column, names, ignore) for column in given.T]
    return [open_table(inputs, labels, names, ignore)]


def _are_columns(inputs: Any, labels: Sequence[object]) -> bool:
    return not hasattr(inputs, "columns") or len(labels) != len(inputs)


def _all_rows(table: Table) -> Rows:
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
    return Rows(1, lines, np.concatenate(values), (), labels)


def _unlabelled(inputs: Any, ignore: Sequence[str], start: Start, names: Labels) -> Data:
    """The readers want a label, so the last column stands in for one."""
    if not isinstance(inputs, str | PathLike):
        table = open_table(inputs, np.zeros(len(inputs)), names, ignore)
        rows = _all_rows(table)
        require_fit(table, start.network)
        return Data(table, rows, Examples(rows.values), None)
    table = open_table(inputs, "last", Labels(), ignore)
    assert isinstance(table, DataFile)
    columns = (*table.columns, table.label)
    start.fit_to(len(columns))
    with blaming(table):
        if len(columns) != start.network.inputs:
            raise InputError(
                f"it has {counted(len(columns), 'column')}, and the model "
                f"{counted(start.network.inputs, 'input')}; say which has the labels with --label, "
                "or leave some out with --ignore"
            )
        order = [Names(columns).place(name) for name in names.columns or columns]
        if None in order:
            raise InputError(f"the model reads the columns {listed(names.columns or ())}")
    rows = _all_rows(table)
    points = np.column_stack([rows.values, _targets(table, rows)])[:, np.array(order)]
    table.columns = names.columns or columns
    return Data(table, rows, Examples(points), None)


def _task_of(
    labels: Sequence[str],
    columns: int,
    classes: Sequence[object] | None,
    outputs: int | None,
    has_model: bool,
) -> str:
    if columns > 1:
        return "regression"
    if classes is not None or (outputs or 0) > 1:
        return "classification"
    distinct = {label_key(label): label for label in dict.fromkeys(labels)}
    numbers = [key for key, label in distinct.items() if _NUMBER_LIKE.fullmatch(label)]
    if 2 * len(numbers) <= len(distinct) or (has_model and set(numbers) == {0, 1}):
        return "classification"
    is_whole = all(isinstance(key, Fraction) and key.denominator == 1 for key in numbers)
    is_few = is_whole and len(numbers) <= _FEW_VALUES and outputs is None
    return "classification" if is_few else "regression"


def _classified(
    table: Table, rows: Rows, classes: Sequence[object] | None, start: Start | None
) -> Data:
    threshold, notes = None, []
    if start:
        known = Classes(start.network, classes)
        names, labels, threshold = (
            known.names,
            np.array(known.of(rows)),
            threshold_of(start.network),
        )
    else:
        names = _class_names(rows.labels) if classes is None else tuple(map(str, classes))
        labels = _places(rows, names)
        if len(np.unique(labels)) < 2:
            raise InputError(f"every row has the label {quoted(rows.labels[0])}: nothing to learn")
        counts = np.bincount(labels, minlength=len(names))
        if lone := [names[k] for k in np.flatnonzero(counts == 1) if np.median(counts) > 1]:
            notes.append(f"Only one row has the label {listed(lone)}. Check the spelling.")
    examples = Examples(
        rows.values, labels, None, len(names), None if threshold is None else float(threshold)
    )
    return Data(table, rows, examples, names, tuple(notes))


def _class_names(labels: Sequence[str]) -> tuple[str, ...]:
    """Numbers in rising order, then words. Each is spelt as it first was."""
    spellings: dict[Fraction | str, str] = {}
    for label in dict.fromkeys(labels):
        spellings.setdefault(label_key(label), label)
    if len(spellings) > min(MOST_CLASSES, max(len(labels) // 2, _FEW_VALUES)):
        raise InputError(
            f"{counted(len(labels), 'row')} have {len(spellings):,} different labels, which is too "
            f"many classes: {listed(list(spellings.values()))}; check that this is the right column"
        )
    return tuple(spellings[key] for key in sorted(spellings, key=lambda k: (isinstance(k, str), k)))


def _places(rows: Rows, classes: Sequence[str]) -> Integers:
    names, known = Names(classes, label_key), dict[str, int]()
    for row, label in enumerate(rows.labels):
        if label not in known:
            with naming(rows.place(row)):
                if label in ("", "nan", "None") and not rows.lines:
                    raise InputError("the label is missing")
                if (place := names.place(label)) is None:
                    raise InputError(
                        f"there is no class {quoted(label)}; there are {listed(classes)}"
                    )
            known[label] = place
    return np.array([known[label] for label in rows.labels])


def _targets(table: Table, rows: Rows) -> Floats:
    if isinstance(table, DataFile):
        targets = table.targets(rows)
    else:
        targets = np.zeros(len(rows))
        for row, label in enumerate(rows.labels):
            with naming(f"the label of {rows.place(row)}"):
                targets[row] = parse_number(label)
    for row in np.flatnonzero(np.abs(targets) > _LARGEST)[:1]:
        with blaming(table):
            raise InputError(f"{rows.place(row)}: the label is beyond 2^60; rescale the column")
    return targets
