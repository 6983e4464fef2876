"""Sums of products of computed values: the bilinear map, which gets a McCormick relaxation."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from netproof.model.errors import InputError
from netproof.model.maps import Floats, Integers, Map, Numbers, frozen


class _Table(NamedTuple):
    columns: Integers  # [groups, columns of a group]
    units: Integers  # [groups, reads of a column]
    partners: Integers  # [groups, columns, reads]: the other operand of each product
    sides: Integers  # the same: where in `pairs` each read is
    terms: Integers


@dataclass(frozen=True, eq=False)
class Products(Map):
    """Unit i sums `x[pairs[0, i, t]]·x[pairs[1, i, t]]` over t. Every weight is 1."""

    pairs: Integers  # [2, units, terms]
    width: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "pairs", pairs := frozen(self.pairs, np.int64))
        object.__setattr__(self, "values", frozen(self.values))
        if not (
            pairs.shape == (2, *self.values.shape)
            and pairs.ndim == 3
            and pairs.size
            and (self.values == 1).all()
            and 0 <= pairs.min() <= pairs.max() < self.width
        ):
            raise InputError("each term of a product must name two of the layer's columns")

    @classmethod
    def of(cls, left: Integers, right: Integers, width: int) -> "Products":
        """From tables of columns, which broadcast to [units, terms]."""
        pairs = np.array(np.broadcast_arrays(left, right))
        return cls(np.ones(pairs.shape[1:]), pairs, width)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.values), self.width

    @property
    def layout(self) -> tuple[Integers, ...]:
        return (self.pairs,)

    def apply(self, x: Numbers) -> Numbers:
        return self.apply_in_order(x)

    def apply_in_order(self, x: Numbers) -> Numbers:
        """Each product rounded and added to +0, in the order of the terms."""
        sums = np.zeros((len(self.values), x.shape[1]), x.dtype)
        for left, right in self.pairs.transpose(2, 0, 1):
            sums += x[left] * x[right]
        return sums

    def span(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """IBP, from bounds [columns] to bounds [units]: each product is extreme at a corner."""
        left, right = self.pairs
        corners = [a[left] * b[right] for a in (low, high) for b in (low, high)]
        return reduce(np.minimum, corners).sum(axis=1), reduce(np.maximum, corners).sum(axis=1)

    def sums(self, units: Integers, x: Numbers) -> Numbers:
        """`apply(x)[units]`, summed in any order."""
        left, right = self.pairs[:, units]
        return np.asarray(np.einsum("utn,utn->un", x[left], x[right]))

    def transposed_at(
        self, x: Numbers, m: Numbers, units: Integers | None = None
    ) -> tuple[Integers, Numbers]:
        """The gradient of `m·apply(x)[units]` at x: the columns that it reaches, and those rows.
        m is [units, n]; or [2, units, terms, n], with a multiplier for each operand's gradient."""
        units = np.arange(len(self.values)) if units is None else units
        place = np.full(len(self.values), -1)
        place[units] = np.arange(len(units))
        reached, found = [], []
        for table in self._tables:
            if len(units) < len(self.values):
                table = _Table(*(part[(place[table.units] >= 0).any(axis=1)] for part in table))
            at = place[table.units]
            partners = x[table.partners] * (at >= 0)[:, None, :, None]
            rows = m[at][:, None] if m.ndim == 2 else m[table.sides, at[:, None], table.terms]
            if x.shape[1] > 1:
                g = np.einsum("gcrn,gcrn->gcn", partners, rows)
            elif m.ndim == 2:
                g = partners[..., 0] @ rows[:, 0]
            else:
                g = partners.swapaxes(2, 3) @ rows
            reached.append(table.columns.ravel())
            found.append(g.reshape(-1, max(x.shape[1], m.shape[-1])))
        order = np.argsort(columns := np.concatenate(reached))
        return columns[order], np.concatenate(found)[order]

    @cached_property
    def _tables(self) -> list[_Table]:
        """Columns that the same units read make a group, as a row or a column of one operand of a
        matrix product does. Groups of one shape make a table."""
        order = np.argsort(flat := self.pairs.ravel(), kind="stable")
        sides, units, terms = np.unravel_index(order, self.pairs.shape)
        partners, counts, tables = self.pairs[::-1].ravel()[order], np.bincount(flat), []
        for count in set(counts.tolist()) - {0}:
            columns = np.flatnonzero(counts == count)
            reads = counts.cumsum()[columns, None] - count + np.arange(count)
            by_readers = np.lexsort(units[reads].T)
            columns, reads = columns[by_readers], reads[by_readers]
            firsts = np.flatnonzero(np.diff(units[reads], axis=0, prepend=-1).any(axis=1))
            sizes = np.diff(firsts, append=len(columns))
            for size in set(sizes.tolist()):
                own = reads[members := firsts[sizes == size, None] + np.arange(size)]
                parts = partners[own], sides[own], terms[own]
                tables.append(_Table(columns[members], units[own[:, 0]], *parts))
        return tables
