"""A claim as the kernels take it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from netproof.checker import claim as reference
from netproof.checker.fast import tables as t
from netproof.checker.fast import units as u
from netproof.checker.fast.rule import new_work
from netproof.checker.fast.sets import table_of
from netproof.checker.fast.steps import tighten
from netproof.model.certificate import LARGEST, hint_bytes
from netproof.model.maps import Floats


@dataclass(frozen=True, eq=False)
class FlatClaim(reference.Claim):
    @staticmethod
    def of(claim: reference.Claim) -> "FlatClaim":
        settings = claim.arithmetics, claim.function_error, claim.error_allowance
        return FlatClaim(claim.network, claim.region, *settings)

    def __getstate__(self) -> dict[str, object]:
        """`net` may hold addresses, which mean nothing to another process."""
        return {name: value for name, value in vars(self).items() if name != "net"}

    @cached_property
    def net(self) -> t.Net:
        settings = self.is_rounded, self.function_error, self.error_allowance
        net = t.flatten_network(self.network, *settings)
        return net._replace(sets=table_of(self.sets)) if self.region.has_sets else net

    @cached_property
    def size(self) -> int:
        return t.flat_size(self.network)

    @cached_property
    def table(self) -> t.FlatRows:
        return t.flatten_rows(self)

    @cached_property
    def wary_table(self) -> t.FlatRows:
        """The rows for the search, a little harder to refute. A checker that rounds otherwise then
        still accepts each refutation."""
        return self.table._replace(caution=2.0)

    @property
    def has_modest_rows(self) -> bool:
        return bool(np.abs(self.table.coefficients).max(initial=0) <= LARGEST)

    def first_cell(self) -> Floats:
        """The root cell, [variables, COLUMNS]: the box, and IBP as far as that stays in range."""
        return self._first_cell.copy()

    @cached_property
    def _first_cell(self) -> Floats:
        cell, inputs = np.zeros((len(self.net.units), u.COLUMNS)), self.network.inputs
        cell[inputs:, [u.LOWER, u.UPPER, u.ERROR]] = -np.inf, np.inf, np.inf
        cell[:inputs, [u.LOWER, u.UPPER]] = self.box
        tighten(self.net, cell, new_work(self.net), np.zeros(hint_bytes(len(cell)), np.uint8), 0)
        return cell


def is_in_range(cell: Floats) -> bool:
    return bool(cell[-1, u.ERROR] < np.inf)
