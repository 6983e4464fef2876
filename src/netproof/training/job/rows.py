"""The user's rows as examples for a classifier or a regressor."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from os import PathLike
from typing import Any

import numpy as np

from netproof.analyses.certify.data import Classes, DataTable, blaming, require_fit
from netproof.analyses.certify.kinds import ColumnKinds, kinds_of, model_text_columns
from netproof.analyses.certify.threshold import threshold_for
from netproof.analyses.settings import Number
from netproof.claims.numbers import counted, number_text
from netproof.formats.data.categories import TextColumns
from netproof.formats.data.names import (
    NameIndex,
    column_key,
    label_key,
    listed,
    require_same_places,
)
from netproof.formats.data.reader import DataFile, DataRows
from netproof.formats.onnx.labels import Labels, labels_of
from netproof.model.errors import InputError, naming, quoted
from netproof.model.maps import Floats, Integers
from netproof.model.network import Network
from netproof.model.specification import NUMBERED
from netproof.runtimes.model import Model
from netproof.training.examples import Examples
from netproof.training.job.claims import GivenClaim
from netproof.training.job.settings import TrainSettings
from netproof.training.job.start import Start
from netproof.training.job.tables import all_rows, open_tables, targets_of, without_labels

MOST_CLASSES = 1000
_FEW_VALUES = 20  # whole numbers that take no more values than this are classes
_AS_SAVETXT = re.compile(r"-?\d\.\d+e[-+]\d\d")
_NUMBER_LIKE = re.compile(r"[-+−]?[\d.,' ]*\d[.,]?([eE][-+]?\d+)?")
_COUNTER_NAME = re.compile(
    r"(.* )?(id|idx|index|key|no|nr|#|№)|id .*|unnamed:? ?[0-9]*"
    r"|(row|line|record|sample|case|serial|obs)? ?(id|n|nr|no|num|number)?"
)
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ONE_FOR_EACH = (
    ". A column of text gives an input for each category; list those in the claim's `inputs`, or "
    "leave that key out"
)
# Fewer rows than these may be in order, or all differ, by chance.
_ROWS_IN_STEP, _ROWS_IN_ORDER, _ROWS_SHUFFLED = 5, 10, 30


@dataclass(frozen=True, eq=False)
class LabelledData:
    table: DataTable
    rows: DataRows
    examples: Examples
    classes: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()  # columns that number the rows
    text: TextColumns = field(default_factory=dict)
    kinds: ColumnKinds = field(default_factory=lambda: ColumnKinds(()))

    @property
    def sizes(self) -> tuple[int, int]:
        """The inputs and outputs of a model for it."""
        return self.examples.points.shape[1], self.examples.outputs

    @property
    def groups(self) -> dict[str, tuple[str, ...]]:
        """The columns of each one-hot group."""
        columns = self.table.columns
        return {name: tuple(columns[i] for i in own) for name, own in self.kinds.groups.items()}

    @property
    def columns(self) -> tuple[str, ...] | None:
        """None if they were only numbered, and no group needs their names."""
        columns = self.table.columns
        are_numbered = columns == tuple(f"x{k}" for k in range(len(columns)))
        return None if are_numbered and not self.kinds.groups else columns


def read_data(
    inputs: Any,
    labels: Any,
    settings: TrainSettings,
    start: Start | None,
    claim: GivenClaim | None,
) -> LabelledData:
    names = labels_of(start.model) if start else Labels(_named_inputs(inputs, settings))
    if start:
        text = model_text_columns(start.model, names)
    else:
        (table, *_) = open_tables(inputs, labels, names, settings.ignore, {})
        if names.columns and len(names.columns) != len(table.columns):
            raise InputError(f"--inputs must choose among the columns {listed(table.columns)}")
        text = table.text_columns(settings.categories)
    tables = open_tables(inputs, labels, names, settings.ignore, text)
    rows, counters = all_rows(tables[0]), list[str]()
    is_fixed = start or names.columns or (claim and claim.inputs == len(tables[0].columns))
    if _has_columns(inputs) and not is_fixed:
        with blaming(tables[0]):
            counters = _counters_in(tables[0].columns, rows.values, settings.columns or ())
    if counters:
        kept = [name not in counters for name in tables[0].columns]
        tables = open_tables(inputs, labels, names, [*settings.ignore, *counters], text)
        rows = replace(rows, values=np.ascontiguousarray(rows.values[:, kept]))
    data = _labelled(tables, rows, names, settings, start, claim)
    data = replace(data, text=text, kinds=_kinds(data.table, text, settings, start))
    _require_met(data.kinds, data.table)
    if not counters:
        return data
    note = (
        f"Left out {listed(counters)}, as a model can learn the rows' order from a column that "
        "numbers them. To learn from it, list it with the other inputs in --inputs."
    )
    return replace(data, notes=(note, *data.notes), left_out=tuple(counters))


def _kinds(
    table: DataTable, text: TextColumns, settings: TrainSettings, start: Start | None
) -> ColumnKinds:
    with blaming(table):
        if start:
            return kinds_of(table.columns, start.model, settings.integers, settings.one_hot)
        stated = kinds_of(table.columns, None, settings.integers, settings.one_hot)
        groups = {name: tuple(map(table.columns.index, text[name].one_hot)) for name in text}
        for name in groups.keys() & {*stated.groups}:
            raise InputError(f"{quoted(name)} is a column of text, so it needs no --one-hot")
    whole = {*stated.integers, *(i for group in groups.values() for i in group)}
    return ColumnKinds(stated.columns, tuple(sorted(whole)), {**groups, **stated.groups})


def _require_met(kinds: ColumnKinds, table: DataTable) -> None:
    for block in table.blocks() if kinds.integers else ():
        with blaming(table):
            kinds.require_met(block)


def _has_columns(inputs: Any) -> bool:
    """Every column of a bare array was given as an input."""
    is_named = any(isinstance(name, str) for name in getattr(inputs, "columns", ()))
    return is_named or isinstance(inputs, str | PathLike)


def _named_inputs(inputs: Any, settings: TrainSettings) -> tuple[str, ...] | None:
    if settings.inputs is None:
        return None
    if not settings.inputs or not _has_columns(inputs):
        raise InputError("--inputs takes one or more columns of a file or a data frame, by name")
    return tuple(settings.inputs)


def _labelled(
    tables: Sequence[DataTable],
    rows: DataRows,
    names: Labels,
    settings: TrainSettings,
    start: Start | None,
    claim: GivenClaim | None,
) -> LabelledData:
    table, outputs = tables[0], claim.outputs if claim else None
    classes = names.classes if settings.classes is None else settings.classes
    with blaming(table):
        if start:
            start.fit_to(len(table.columns))
            require_fit(table, start.model.network)
            outputs = start.model.network.outputs
        elif claim and claim.inputs and claim.inputs != len(table.columns):
            raise InputError(
                f"the claim has {counted(claim.inputs, 'input')}, but the data has "
                f"{counted(len(table.columns), 'column')} beside the label: {listed(table.columns)}"
                + _ONE_FOR_EACH
                * bool(table.encoding.text)
            )
        stated = claim.names if claim else NUMBERED
        require_same_places(stated.inputs, table.columns, "the columns")
        is_classifier = settings.task == "classification"
        if settings.task is None and not tables[1:]:
            is_classifier = classes is not None or settings.threshold is not None
            is_classifier = is_classifier or _are_classes(rows.labels, outputs)
        if is_classifier and tables[1:]:
            raise InputError(f"a classifier takes one column of labels, not {len(tables)}")
        if is_classifier:
            if start:
                data = _in_known_classes(
                    table, rows, classes, start.model.network, settings.threshold
                )
            else:
                data = _in_new_classes(table, rows, classes, outputs)
            require_same_places(() if outputs == 1 else stated.outputs, data.classes, "the classes")
            return data
        if settings.classes is not None:
            raise InputError("--classes is for a classifier, and these labels are values")
        if outputs not in (None, len(tables)):
            raise InputError(
                f"{counted(outputs or 0, 'output')} cannot be fitted to "
                f"{counted(len(tables), 'column')} of values; give a label for each output"
            )
    targets, notes = targets_of(tables, rows), []
    is_guess = settings.task is None and outputs is None and not tables[1:]
    if is_guess and (targets == targets.round()).all():
        notes.append(
            f"The labels are {len(np.unique(targets)):,} different whole numbers, and were read "
            "as values. If they are classes, give --task classification."
        )
    return LabelledData(table, rows, Examples(rows.values, targets=targets), None, tuple(notes))


def read_like(data: LabelledData, inputs: Any, labels: Any, ignore: Sequence[str]) -> LabelledData:
    """More rows, with the columns and the classes of the first."""
    tables = open_tables(
        inputs, labels, Labels(data.columns), () if data.columns else ignore, data.text
    )
    table, rows, first = tables[0], all_rows(tables[0]), data.examples
    with blaming(table):
        if len(table.columns) != first.points.shape[1]:
            found = counted(len(table.columns), "input")
            raise InputError(f"the test rows have {found}, not {first.points.shape[1]:,}")
        if len(tables) != (1 if first.targets is None else first.targets.shape[1]):
            raise InputError("the test rows must have the same labels as the training rows")
    _require_met(data.kinds, table)
    with blaming(table):
        if data.classes:
            return LabelledData(
                table, rows, Examples(rows.values, _class_places(rows, data.classes))
            )
    return LabelledData(table, rows, Examples(rows.values, targets=targets_of(tables, rows)))


def read_points(inputs: Any, ignore: Sequence[str], model: Model) -> Examples:
    """DataRows without labels, at which a model is to keep its outputs."""
    names = labels_of(model)
    table, points = without_labels(inputs, names, ignore, model_text_columns(model, names))
    if points.shape[1] != model.inputs:
        cure = "; name the labels with --label, or leave columns out with --ignore"
        with blaming(table):
            raise InputError(
                f"the data has {counted(points.shape[1], 'column')}, and the model "
                f"{counted(model.inputs, 'input')}" + cure * isinstance(table, DataFile)
            )
    return Examples(points)


def _in_known_classes(
    table: DataTable,
    rows: DataRows,
    classes: Sequence[object] | None,
    network: Network,
    given: Number | None,
) -> LabelledData:
    known, threshold = Classes(network, classes), threshold_for(network, given)
    examples = Examples(
        rows.values,
        np.array(known.of(rows)),
        classes=len(known.names),
        threshold=None if threshold is None else float(threshold),
    )
    return LabelledData(table, rows, examples, known.names)


def _in_new_classes(
    table: DataTable, rows: DataRows, classes: Sequence[object] | None, outputs: int | None
) -> LabelledData:
    names = _class_names(rows.labels) if classes is None else tuple(map(str, classes))
    labels, notes = _class_places(rows, names), []
    if len(np.unique(labels)) < 2:
        raise InputError(f"every row has the label {quoted(rows.labels[0])}: nothing to learn")
    is_score = outputs == 1 and len(names) == 2
    if outputs not in (None, len(names)) and not is_score:
        raise InputError(
            f"the claim has {counted(outputs or 0, 'output')}, but the data has {len(names):,} "
            "classes, and a classifier of more than two has an output for each"
        )
    counts = np.bincount(labels, minlength=len(names))
    if lone := [names[k] for k in np.flatnonzero(counts == 1) if np.median(counts) > 1]:
        notes.append(f"Only one row has the label {listed(lone)}. Check the spelling.")
    examples = Examples(rows.values, labels, classes=len(names), threshold=0 if is_score else None)
    return LabelledData(table, rows, examples, names, tuple(notes))


def _are_classes(labels: Sequence[str], outputs: int | None) -> bool:
    """Whether the labels are classes and not values. `outputs` is how many the model must have, if
    that is known."""
    if (outputs or 0) > 1:
        return True
    distinct = {label_key(label): label for label in dict.fromkeys(labels)}
    numbers = [key for key, label in distinct.items() if _NUMBER_LIKE.fullmatch(label)]
    if 2 * len(numbers) <= len(distinct) or set(numbers) == {0, 1}:
        return True
    is_whole = all(isinstance(key, Fraction) and key.denominator == 1 for key in numbers)
    return is_whole and len(numbers) <= _FEW_VALUES and outputs is None


def _class_names(labels: Sequence[str]) -> tuple[str, ...]:
    """Numbers in rising order, then words. Each is spelt as it first was, but 2.000e+00 as 2."""
    spellings: dict[Fraction | str, str] = {}
    for label in dict.fromkeys(labels):
        key = label_key(label)
        is_padded = isinstance(key, Fraction) and _AS_SAVETXT.fullmatch(label)
        spellings.setdefault(key, number_text(Fraction(key)) if is_padded else label)
    if len(spellings) > min(MOST_CLASSES, max(len(labels) // 2, _FEW_VALUES)):
        raise InputError(
            f"{counted(len(labels), 'row')} have {len(spellings):,} different labels, which is too "
            f"many classes: {listed(list(spellings.values()))}; check that this is the right column"
        )
    return tuple(spellings[key] for key in sorted(spellings, key=lambda k: (isinstance(k, str), k)))


def _class_places(rows: DataRows, classes: Sequence[str]) -> Integers:
    names, known = NameIndex(classes, label_key), dict[str, int]()
    for row, label in enumerate(rows.labels):
        if label not in known:
            with naming(rows.place(row)):
                if label in ("", "nan", "None", "<NA>") and not rows.lines:
                    raise InputError("the label is missing")
                if (place := names.place(label)) is None:
                    raise InputError(
                        f"there is no class {quoted(label)}; there are {listed(classes)}"
                    )
            known[label] = place
    return np.array([known[label] for label in rows.labels])


def _counters_in(columns: Sequence[str], values: Floats, named: Sequence[str | int]) -> list[str]:
    """Columns that number the rows, but for those that the user has `named` as columns to move.
    In a table that is sorted by label, they give the label away."""
    keys = {column_key(name) for name in named if isinstance(name, str)}
    found = [
        name
        for place, (name, column) in enumerate(zip(columns, values.T, strict=True))
        if column_key(name) not in keys and place not in named and _counts_rows(name, column)
    ]
    if len(found) == len(columns):
        raise InputError(
            f"there is no input but {listed(found)}, which seems only to number the rows; to learn "
            "from it all the same, name it with --inputs"
        )
    return found


def _counts_rows(name: str, column: Floats) -> bool:
    """By its name, or by whole numbers that are in order or nearly fill their range."""
    if (rows := len(column)) < 3 or (column % 1).any():
        return False
    distinct, steps, span = len(np.unique(column)), np.diff(column), np.ptp(column) + 1
    words = column_key(_WORD_START.sub(" ", name))
    share_in_step = max((steps == 1).mean(), (steps == -1).mean())
    is_in_order = (steps > 0).all() or (steps < 0).all()
    return bool(
        ("id" in words.split() and distinct > _FEW_VALUES)
        or (_COUNTER_NAME.fullmatch(words) and distinct == rows)
        or (rows >= _ROWS_IN_STEP and share_in_step >= 0.8 and 2 * distinct > rows)
        or (rows >= _ROWS_IN_ORDER and (is_in_order or span == distinct == rows))
        or (rows >= _ROWS_SHUFFLED and span <= 2 * rows == 2 * distinct)
    )
