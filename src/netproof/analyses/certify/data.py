"""The rows to certify: matched to the model, and read through once before any work is done."""

import hashlib
import math
import re
from array import array
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from fractions import Fraction
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from netproof.analyses.certify.kinds import ColumnKinds, model_text_columns
from netproof.analyses.certify.movement import Domain
from netproof.analyses.loading import FileName
from netproof.analyses.settings import Number, exact
from netproof.claims.numbers import approximate, counted, number_text, parse_number
from netproof.formats.data.arrays import DataArrays
from netproof.formats.data.categories import Encoding, TextColumns
from netproof.formats.data.names import NameIndex, label_key, listed
from netproof.formats.data.reader import DataFile, DataRows
from netproof.formats.models import fitted_to
from netproof.formats.onnx.labels import Labels, labels_of
from netproof.model.errors import InputError, naming, quoted
from netproof.model.maps import Floats, Integers, Numbers
from netproof.model.network import Network
from netproof.model.specification import Ends, Point
from netproof.runtimes.model import Model

DataTable = DataFile | DataArrays
_DIGITS = 12  # of a standard deviation, so that the order of the rows does not show in it
_PIXEL = re.compile(r"(pixel|pix|px)[ _-]?[0-9]+([ _-][0-9]+)?|[0-9]+x[0-9]+", re.IGNORECASE)


def open_table(
    inputs: ArrayLike | FileName,
    labels: ArrayLike,
    names: Labels,
    ignore: Sequence[str],
    text: TextColumns | None = None,
    has_values: bool = False,
) -> DataTable:
    def opened(columns: Sequence[str] | None) -> DataTable:
        if not isinstance(inputs, str | PathLike):
            return DataArrays(inputs, labels, columns, ignore, text, has_values)
        several = labels if has_values and isinstance(labels, list | tuple) else [labels]
        if not (stated := [x for x in several if isinstance(x, str)]) or len(stated) < len(several):
            raise InputError("with a file of rows, give the name of the column of labels")
        return DataFile(Path(inputs), stated, columns, ignore, text, has_values)

    if names.columns is None and names.inputs is not None:
        with suppress(InputError):  # a graph's inputs need not be named after any columns
            return opened(names.inputs)
    return opened(names.columns)


def open_for(
    model: Model,
    inputs: ArrayLike | FileName,
    labels: ArrayLike,
    ignore: Sequence[str],
    has_values: bool,
) -> tuple[DataTable, Model]:
    """The table as the model's inputs, and the model, or a row of its batch if that fits."""
    names = labels_of(model)
    table = open_table(inputs, labels, names, ignore, model_text_columns(model, names), has_values)
    model = fitted_to(len(table.columns), model)
    with blaming(table):
        require_fit(table, model.network)
    if any(whole.categories for whole in model.whole_inputs.values()):
        # Columns that went by position are only now known by name.
        text = model_text_columns(model, Labels(table.columns))
        table.encoding = Encoding(table.encoding.sources, text, table.columns)
    return table, model


def blaming(table: DataTable) -> AbstractContextManager[None]:
    return naming(table.path) if isinstance(table, DataFile) else nullcontext()


def require_fit(table: DataTable, network: Network) -> None:
    if (count := len(table.columns)) != network.inputs:
        cure = "; leave out the others with --ignore" if count > network.inputs else ""
        raise InputError(
            f"the model has {counted(network.inputs, 'input')}, but there "
            f"{'is' if count == 1 else 'are'} {counted(count, 'column')} beside the label: "
            f"{listed(table.columns)}{cure}"
        )


def require_label_for_each(table: DataTable, network: Network) -> None:
    """Of a regressor's outputs."""
    if (count := len(next(table.blocks(1)).labels[0].split())) != network.outputs:
        raise InputError(
            f"the model has {counted(network.outputs, 'output')}, but each row has "
            f"{counted(count, 'label')}; give a --label for each output, in their order"
        )


def domain_of(given: Sequence[Number] | None) -> Domain | None:
    if given is None:
        return None
    with naming("the domain"):
        if np.asarray(given, object).shape != (2,):
            raise InputError("give two numbers, the lowest and the highest value of any input")
        low, high = map(exact, given)
        if low > high:
            raise InputError(
                f"{number_text(low)} is above {number_text(high)}; give LOW, then HIGH"
            )
    return low, high


def image_size(
    given: Sequence[int] | None, columns: Sequence[str], is_flat: bool
) -> tuple[int, int] | None:
    """If the model takes a flat row, columns that are named as pixels are drawn as a square."""
    if given is None:
        side = math.isqrt(len(columns))
        is_square = side * side == len(columns) and all(map(_PIXEL.fullmatch, columns))
        return (side, side) if is_flat and is_square else None
    if len(given) != 2 or min(given) < 2 or given[0] * given[1] != len(columns):
        raise InputError(
            f"an image of {' by '.join(map(str, given))} does not fit the model's "
            f"{counted(len(columns), 'input')}; give its height and width"
        )
    return given[0], given[1]


class Classes:
    """The model's classes in the order of its outputs. Without names they are 0, 1, ..."""

    def __init__(self, network: Network, names: Sequence[object] | None) -> None:
        count = max(network.outputs, 2)
        self.names = tuple(map(str, range(count) if names is None else names))
        if len(self.names) != count:
            raise InputError(
                f"the model tells {count:,} classes apart, but {len(self.names):,} are named: "
                f"{listed(self.names)}"
            )
        self._names, self._known = NameIndex(self.names, label_key), dict[str, int]()
        self._cure = "" if names else "; if they have names, give those in order with --classes"
        if network.outputs == 1 and not names:
            self._cure += ". For a regressor, give the error that is allowed with --tolerance"

    def of(self, rows: DataRows) -> list[int]:
        for row, label in enumerate(rows.labels):
            if label not in self._known:
                with naming(rows.place(row)):
                    self._known[label] = self._find(label)
        return [self._known[label] for label in rows.labels]

    def _find(self, label: str) -> int:
        if (place := self._names.place(label)) is None:
            raise InputError(
                f"the model has no class {quoted(label)}; it has {listed(self.names)}{self._cure}"
            )
        return place


@dataclass(frozen=True)
class Survey:
    """A few bytes for each row, and a few numbers for each column."""

    classes: Integers  # all 0 for a regressor
    keys: Numbers  # a hash of each row, for resuming
    least: Floats
    greatest: Floats
    variances: Floats  # of the population

    @property
    def ends(self) -> Ends:
        """Of a box around the rows."""
        return tuple(map(exact, self.least.tolist())), tuple(map(exact, self.greatest.tolist()))

    def deviations(self) -> Point:
        if not np.isfinite(self.variances).all():
            raise InputError("a column's numbers are too large to have a standard deviation")
        return tuple(Fraction(approximate(s, _DIGITS)) for s in np.sqrt(self.variances).tolist())


@np.errstate(all="ignore")
def survey(
    table: DataTable,
    classes: Classes | None,
    kinds: ColumnKinds,
    domain: Domain | None,
    is_moving: Numbers,
) -> Survey:
    expected, keys = array("q"), array("Q")
    least, greatest = np.full((2, len(table.columns)), [[np.inf], [-np.inf]])
    origin, mean, squares = np.zeros((3, len(table.columns)))
    for rows in table.blocks():
        before = len(expected)
        with blaming(table):
            expected.extend(classes.of(rows) if classes else [0] * len(rows))
            kinds.require_met(rows)
            if domain:
                _require_inside(rows, table.columns, domain, is_moving)
        keys.extend(_keys(rows))
        least = np.minimum(least, rows.values.min(axis=0))
        greatest = np.maximum(greatest, rows.values.max(axis=0))
        # Chan's update. Measuring from the first row gives a constant column exactly 0.
        origin = origin if before else rows.values[0]
        values, share = rows.values - origin, len(rows) / len(expected)
        step = values.mean(axis=0) - mean
        squares = squares + len(rows) * values.var(axis=0) + step * step * before * share
        mean = mean + step * share
    return Survey(np.array(expected), np.array(keys), least, greatest, squares / len(expected))


def _keys(rows: DataRows) -> Iterator[int]:
    for row, label in enumerate(rows.labels):
        text = "\n".join([rows.place(row), *rows.cells(row), label])
        yield int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest())


def _require_inside(
    rows: DataRows, columns: Sequence[str], domain: Domain, is_moving: Numbers
) -> None:
    """Rounding is monotone, so only a cell whose double reaches an end can be outside."""
    low, high = domain
    doubted = np.flatnonzero(
        ((rows.values <= float(low)) | (rows.values >= float(high))) & is_moving
    )
    texts = list(map(rows.texts.__getitem__, doubted.tolist()))
    for text in dict.fromkeys(texts):
        if not low <= parse_number(text) <= high:
            row, column = divmod(int(doubted[texts.index(text)]), len(columns))
            raise InputError(
                f"{rows.place(row)}, column {quoted(columns[column])}: {text} is outside the "
                f"domain from {number_text(low)} to {number_text(high)}; correct one of them"
            )


def read_again(table: DataTable, first: Survey, size: int | None = None) -> Iterator[DataRows]:
    """Everything that the survey found must still be true of the rows."""
    count = 0
    for rows in table.blocks(size):
        if list(_keys(rows)) != first.keys[count : (count := count + len(rows))].tolist():
            break
        yield rows
    else:
        if count == len(first.keys):
            return
    with blaming(table):
        raise InputError("the data changed while it was being read; run this again")
