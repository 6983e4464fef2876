"""Linear maps, each in its own form. Vectors are columns: a batch is `[width, n]`."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from netproof.model.errors import InputError

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Numbers = NDArray[Any]  # binary32 or binary64: a product is taken in the type of its argument
NOTHING = -1  # in a window: a term that is left out, as padding is
_Plan = TypeVar("_Plan")


def frozen(values: Any, dtype: Any = np.float64) -> NDArray[Any]:
    copy = np.array(values, dtype=dtype, order="C")
    copy.flags.writeable = False
    return copy


@dataclass(frozen=True, eq=False)
class Map:
    """A layer's weights W, [units, columns]. IBP uses `apply`, and CROWN `transposed`."""

    values: Floats  # the stored weights

    @property
    def shape(self) -> tuple[int, int]:
        """Units, then columns."""
        raise NotImplementedError

    @property
    def products(self) -> int:
        """About how many multiplications it takes."""
        return self.values.size

    @property
    def layout(self) -> tuple[Integers, ...]:
        """The tables that say where the stored weights go."""
        return ()

    def apply(self, x: Numbers) -> Numbers:
        """`W @ x`, summed in any order."""
        raise NotImplementedError

    def apply_in_order(self, x: Numbers) -> Numbers:
        """`W @ x`, each product rounded and added to +0 by rising column."""
        raise NotImplementedError

    def transposed(self, units: Integers, m: Numbers) -> tuple[Integers, Numbers]:
        """`W[units].T @ m` for rising units and m [units, n]: the columns in their receptive field,
        and the result for those, [columns, n]."""
        raise NotImplementedError

    def _planned(self, plan: Callable[[Integers], _Plan], units: Integers) -> _Plan:
        """`plan(units)`. The latest is kept, since passes in a row tend to reach the same units."""
        key, latest = units.astype(np.int64).tobytes(), vars(self).get("_latest_plan")
        if latest is None or latest[0] != key:
            latest = vars(self)["_latest_plan"] = key, plan(units)
        return cast(_Plan, latest[1])

    def rows(self, units: Integers) -> "Sparse":
        """The rows of these units."""
        raise NotImplementedError

    def dense(self) -> Floats:
        rows, matrix = self.rows(np.arange(self.shape[0])), np.zeros(self.shape)
        matrix[rows.owners, rows.columns] = rows.values
        return matrix

    def changed(self, change: Callable[[Floats], Numbers]) -> Self:
        """The same form with other weights. The change must keep zeros."""
        return dataclasses.replace(self, values=change(self.values))

    @cached_property
    def magnitudes(self) -> Self:
        return self.changed(np.abs)

    @cached_property
    def terms(self) -> Floats:
        """How many weights of each unit are not zero."""
        return self.changed(lambda values: values != 0).apply(np.ones((self.shape[1], 1)))[:, 0]

    @cached_property
    def _singles(self) -> Numbers:
        return self.values.astype(np.float32)

    def _like(self, x: Numbers) -> Numbers:
        return self._singles if x.dtype == np.float32 else self.values


@dataclass(frozen=True, eq=False)
class Dense(Map):
    """A fully connected layer: `values` is the matrix."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", frozen(self.values))
        if self.values.ndim != 2:
            raise InputError("a layer's weights must be a matrix")

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.values), self.values.shape[1]

    def apply(self, x: Numbers) -> Numbers:
        return np.asarray(self._like(x) @ x)

    def apply_in_order(self, x: Numbers) -> Numbers:
        sums = np.zeros((len(self.values), x.shape[1]), x.dtype)
        for weights, term in zip(self._like(x).T[:, :, None], x, strict=True):
            sums += weights * term
        return sums

    def transposed(self, units: Integers, m: Numbers) -> tuple[Integers, Numbers]:
        matrix = self._like(m) if len(units) == len(self.values) else self._like(m)[units]
        return np.arange(self.shape[1]), matrix.T.dot(m)

    def rows(self, units: Integers) -> "Sparse":
        owners, columns = np.nonzero(matrix := self.values[units])
        starts = np.searchsorted(owners, np.arange(len(units) + 1))
        return Sparse(matrix[owners, columns], starts, columns, self.shape[1])

    def dense(self) -> Floats:
        return self.values


@dataclass(frozen=True, eq=False)
class Sparse(Map):
    """Compressed sparse rows (CSR): unit i has the entries `starts[i]:starts[i + 1]`, by rising
    column. With one entry a unit, this is a diagonal map or a rearrangement."""

    starts: Integers
    columns: Integers
    width: int
    # The matrix as its file had it, if it was one. Version 1 certificates hash its zeros' signs.
    written: Numbers | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for name, dtype in ("values", np.float64), ("starts", np.int64), ("columns", np.int64):
            object.__setattr__(self, name, frozen(getattr(self, name), dtype))
        if not (
            self.starts[0] == 0
            and self.values.shape == self.columns.shape == self.owners.shape
            and ((self.columns >= 0) & (self.columns < self.width)).all()
            and (np.diff(self.owners * self.width + self.columns) > 0).all()
        ):
            raise InputError("a sparse map must list each unit's columns once, in rising order")

    @classmethod
    def gathering(cls, columns: Integers, values: Numbers, width: int) -> "Sparse":
        """From tables [units, terms], in any order and with `NOTHING` for a term left out."""
        columns, values = np.broadcast_arrays(columns, values)
        order = np.argsort(columns, axis=1, kind="stable")
        columns, values = (np.take_along_axis(table, order, 1) for table in (columns, values))
        is_kept = columns != NOTHING
        return cls(values[is_kept], np.r_[0, is_kept.sum(axis=1).cumsum()], columns[is_kept], width)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts) - 1, self.width

    @property
    def layout(self) -> tuple[Integers, ...]:
        return self.starts, self.columns

    @cached_property
    def owners(self) -> Integers:
        """The unit of each entry."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def apply(self, x: Numbers) -> Numbers:
        return sums_by(self.owners, self._like(x)[:, None] * x[self.columns], self.shape[0])

    def apply_in_order(self, x: Numbers) -> Numbers:
        sums, units = np.zeros((self.shape[0], x.shape[1]), x.dtype), np.arange(self.shape[0])
        for rank in range(np.diff(self.starts).max()):
            units = units[self.starts[units] + rank < self.starts[units + 1]]
            entries = self.starts[units] + rank
            sums[units] += self._like(x)[entries, None] * x[self.columns[entries]]
        return sums

    def transposed(self, units: Integers, m: Numbers) -> tuple[Integers, Numbers]:
        columns, places, owners, entries = self._planned(self._by_column, units)
        terms, weights = m.take(owners, axis=0), self._like(m)[entries, None]
        if (weights != 1).any():
            terms *= weights
        is_apart = len(columns) == len(entries)  # no two terms meet
        return columns, terms if is_apart else sums_by(places, terms, len(columns))

    def _by_column(self, units: Integers) -> tuple[Integers, Integers, Integers, Integers]:
        """The columns that these units read; and by rising column, each entry's place among those,
        its unit's place and the entry."""
        owners, entries = self._entries_of(units)
        columns, places = distinct(self.columns[entries], self.width)
        order = np.argsort(places, kind="stable")
        return frozen(columns, np.int64), places[order], owners[order], entries[order]

    def rows(self, units: Integers) -> "Sparse":
        entries, starts = self._entries_of(units)[1], np.diff(self.starts)[units].cumsum()
        return Sparse(self.values[entries], np.r_[0, starts], self.columns[entries], self.width)

    def dense(self) -> Floats:
        return super().dense() if self.written is None else self.written.astype(np.float64)

    def changed(self, change: Callable[[Floats], Numbers]) -> Self:
        return dataclasses.replace(self, values=change(self.values), written=None)

    def _entries_of(self, units: Integers) -> tuple[Integers, Integers]:
        """For each entry of these units: its unit's place among them, and the entry."""
        counts = self.starts[units + 1] - self.starts[units]
        owners = np.repeat(np.arange(len(units)), counts)
        return owners, np.arange(len(owners)) + (self.starts[units + 1] - counts.cumsum())[owners]


def distinct(indices: Integers, count: int) -> tuple[Integers, Integers]:
    """The different indices in rising order, and each one's place among them."""
    is_there = np.zeros(count, np.bool_)
    is_there[indices] = True
    present, places = np.flatnonzero(is_there), np.empty(count, np.int64)
    places[present] = np.arange(len(present))
    return present, places[indices]


def sums_by(targets: Integers, terms: Numbers, count: int) -> Numbers:
    """Scatter-add: row t of the result, [count, n], sums the `terms` whose target is t."""
    lanes = terms.shape[1]
    flat = (targets[:, None] * lanes + np.arange(lanes)).ravel()
    sums = np.bincount(flat, terms.ravel(), count * lanes)
    return sums.reshape(count, lanes).astype(terms.dtype, copy=False)
