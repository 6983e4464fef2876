"""Labelled rows from arrays or a data frame, read as the CSV file of their digits would be."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from netproof.claims.numbers import counted
from netproof.formats.data.categories import (
    Encoding,
    TextColumn,
    TextColumns,
    source_columns,
    text_columns_in,
)
from netproof.formats.data.names import NameIndex, listed
from netproof.formats.data.reader import DataRows, exact_text
from netproof.model.errors import InputError, naming, quoted
from netproof.model.maps import Numbers

_BLOCK_CELLS = 2**15
_TRUTHS = {"False": "0", "True": "1"}
_MISSING = {"None", "nan", "<NA>", "NaT"}


class DataArrays:
    """The counterpart of `DataFile`. The columns of a data frame are matched by name, and its
    `labels` may be one of them."""

    def __init__(
        self,
        inputs: ArrayLike,
        labels: ArrayLike,
        columns: Sequence[str] | None = None,
        ignore: Sequence[str] = (),
        text: TextColumns | None = None,
        has_values: bool = False,
    ) -> None:
        self.unused: tuple[str, ...] = ()
        text, sources, self._has_values = text or {}, columns, has_values
        if hasattr(inputs, "columns"):
            inputs, labels, sources = self._from_frame(inputs, labels, columns, ignore, text)
        elif ignore or isinstance(labels, str):
            raise InputError("an array has no named columns; give the inputs and the labels apart")
        self._values, self._labels = _matrix(inputs), _labels(labels, has_values)
        if len(self._labels) != len(self._values):
            raise InputError(
                f"there are {counted(len(self._values), 'row')} of inputs, "
                f"but {counted(len(self._labels), 'label')}"
            )
        width = self._values.shape[1]
        if sources and len(sources) > width:  # an array may have one column for each group
            sources = source_columns(sources, text, NameIndex(list(text)))
        is_named = sources is not None and len(sources) == width
        names = sources if sources and is_named else list(map("x{}".format, range(width)))
        self.encoding = Encoding(names, text, columns)
        self.columns = self.encoding.columns

    def _from_frame(
        self,
        frame: Any,
        labels: Any,
        columns: Sequence[str] | None,
        ignore: Sequence[str],
        text: TextColumns,
    ) -> tuple[Any, Any, Sequence[str] | None]:
        keys = list(frame.columns)
        written = list(map(str, keys))
        names = NameIndex(written)

        def find(name: str) -> int:
            if (place := names.place(name)) is None:
                raise InputError(f"there is no column {quoted(name)}; there are {listed(written)}")
            return place

        skipped = set(map(find, ignore))
        if isinstance(labels, str):
            skipped.add(label := find(labels))
            labels = frame[keys[label]]
        elif self._has_values and _are_names(labels, names):
            skipped.update(several := list(map(find, labels)))
            labels = frame[[keys[k] for k in several]]
        places = [k for k in range(len(keys)) if k not in skipped]
        if all(isinstance(keys[k], str) for k in places):  # otherwise they are only numbered
            sources = None if columns is None else source_columns(columns, text, names)
            chosen = places if sources is None else list(map(find, sources))
            if taken := skipped.intersection(chosen):
                raise InputError(
                    f"column {quoted(written[min(taken)])} is one of the model's inputs"
                )
            self.unused = tuple(written[k] for k in sorted(set(places) - set(chosen)))
            places, columns = chosen, [written[k] for k in chosen]
        return frame[[keys[k] for k in places]], labels, columns

    def blocks(self, size: int | None = None) -> Iterator[DataRows]:
        size = size or max(_BLOCK_CELLS // len(self.columns), 1)
        for start in range(0, len(self._values), size):
            block = self._numbers(start, self._values[start : start + size])
            if not (is_finite := np.isfinite(block)).all():
                row, column = np.argwhere(~is_finite)[0]
                raise InputError(
                    f"row {start + row + 1}, column {quoted(self.encoding.sources[column])}: "
                    f"{block[row, column]} is not a finite number"
                )
            # NumPy's own scalars print the shortest digits for their type.
            is_narrow = block.dtype in (np.float16, np.float32)
            texts = list(map(str, block.ravel() if is_narrow else block.ravel().tolist()))
            values = np.fromiter(map(float, texts), np.float64).reshape(block.shape)
            given = self._labels[start : start + size]
            if self._has_values:
                labels = [_targets(number, row) for number, row in enumerate(given, start + 1)]
            else:
                labels = [str(label).strip() for label in given.tolist()]
            yield DataRows(start + 1, (), *self.encoding.spread(values, texts), labels)

    def text_columns(self, stated: Collection[str] = ()) -> dict[str, TextColumn]:
        """See `text_columns_in`. To read them, make the table again with these as its `text`."""
        rows = ((f"row {k}", list(map(_text, row))) for k, row in enumerate(self._values, start=1))
        return text_columns_in(self.encoding.sources, rows, stated)

    def _numbers(self, start: int, block: Any) -> Numbers:
        """With each category's position for its name."""
        encoding = self.encoding
        if block.dtype.kind != "O" and not encoding.text:
            return np.asarray(block)
        cells = list(map(_text, block.ravel()))
        encoding.positions(cells, lambda row: f"row {start + row + 1}", list(block.ravel()))
        numbers = np.empty(len(cells))
        for place, cell in enumerate(cells):
            try:
                numbers[place] = float(_TRUTHS.get(cell, cell))
            except ValueError as error:
                row, column = divmod(place, len(encoding.sources))
                cause = f"{quoted(cell)} is not a number" if cell else "the value is missing"
                raise InputError(
                    f"row {start + row + 1}, column {quoted(encoding.sources[column])}: {cause}"
                ) from error
        return numbers.reshape(block.shape)


def _text(cell: object) -> str:
    """Empty for what Python and pandas put where a value is missing."""
    text = (cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)).strip()
    return "" if text in _MISSING and not isinstance(cell, str | bytes) else text


def _matrix(inputs: ArrayLike) -> Any:
    try:
        values = np.asarray(inputs)
        if values.dtype.kind == "c":
            raise TypeError("they are complex")
        if values.dtype.kind in "OSUT":
            values = np.asarray(inputs, object)
        elif values.dtype.kind not in "fiu":
            values = values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the inputs are not a table of numbers: {error}") from error
    if values.ndim < 2 or not values.size:
        raise InputError(
            f"the inputs have the shape {values.shape}; give one or more rows, as [rows, columns]"
        )
    return values.reshape(len(values), -1)


def _are_names(labels: Any, names: NameIndex) -> bool:
    is_list = isinstance(labels, list | tuple) and all(isinstance(x, str) for x in labels)
    return is_list and len(labels) > 0 and names.place(labels[0]) is not None


def _targets(number: int, row: Any) -> str:
    texts = list(map(_text, row))
    with naming(f"the label of row {number}"):
        return " ".join(exact_text(text, ".") for text in texts)


def _labels(labels: ArrayLike, has_values: bool) -> Any:
    given = np.asarray(labels)
    if has_values and given.ndim and given.size:
        return given.reshape(len(given), -1)
    if given.ndim == 0 or given.size != len(given):
        raise InputError(f"the labels have the shape {given.shape}; give one label for each row")
    return given.ravel()
