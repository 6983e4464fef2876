"""A claim as the kernels take it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from netproof.checker import claim as reference
from netproof.engine.cellwise import tables as t
from netproof.engine.cellwise import units as u
from netproof.engine.cellwise.rule import new_work
from netproof.engine.cellwise.steps import tighten
from netproof.model.certificate import hint_bytes
from netproof.model.network import Activation, Floats, Network


def knows(network: Network) -> bool:
    """Whether the kernels have all of its activations. Others are left to the batched engine."""
    return all(a.activation in tuple(Activation) and not a.is_product for a in network.layers)


@dataclass(frozen=True, eq=False)
class FlatClaim(reference.Claim):
    opening: bytes | None = None  # hints for a TIGHTEN that comes first, to get within range

    @staticmethod
    def of(claim: reference.Claim, opening: bytes | None = None) -> "FlatClaim":
        settings = claim.arithmetics, claim.function_error, claim.slack
        return FlatClaim(claim.network, claim.region, *settings, opening)

    @cached_property
    def net(self) -> t.Net:
        return t.flatten_network(self.network, self.is_rounded, self.function_error, self.slack)

    @cached_property
    def table(self) -> t.Rows:
        return t.flatten_rows(self)

    @cached_property
    def wary_table(self) -> t.Rows:
        """The rows for the search, a little harder to refute. A checker that rounds otherwise then
        still accepts each refutation."""
        table, cell = self.table, self.first_cell()
        sizes = np.maximum(-cell[:, u.LOWEST], cell[:, u.HIGHEST])[table.variables]
        totals = np.r_[0, (np.abs(table.coefficients) * sizes).cumsum()][table.row_starts]
        spare = self.slack * (np.abs(table.constants) + np.diff(totals))
        return table._replace(constants=table.constants - spare)

    def first_cell(self) -> Floats:
        return self._first_cell.copy()

    @cached_property
    def _first_cell(self) -> Floats:
        cell = self.bare_cell()
        if self.opening is not None:
            tighten(
                self.net, cell, new_work(self.net), np.frombuffer(self.opening, np.uint8).copy()
            )
        return cell

    def bare_cell(self) -> Floats:
        """By interval arithmetic, and unbounded from the first layer that leaves the range."""
        cell, starts = np.zeros((len(self.net.units), u.COLUMNS)), np.array(self.network.starts)
        cell[:, u.LOWER], cell[:, u.UPPER] = -np.inf, np.inf
        cell[: self.network.inputs, [u.LOWER, u.UPPER]] = self.box
        tighten(self.net, cell, new_work(self.net), np.zeros(hint_bytes(len(cell)), np.uint8))
        if not (is_in_range := self._is_in_range(cell)).all():
            first = starts[starts <= is_in_range.argmin()][-1]
            cell[first:, u.LOWER], cell[first:, u.UPPER] = -np.inf, np.inf
        return cell

    def _is_in_range(self, cell: Floats) -> NDArray[np.bool_]:
        sizes = np.abs(cell[:, [u.MASS, u.LOWEST, u.HIGHEST]]).max(axis=1)
        return np.asarray(sizes <= self.net.units[:, t.LIMIT])

    def stays_in_range(self, first_cell: Floats) -> bool:
        """Whether the error analysis applies and, in binary32, no value can overflow."""
        units = self.net.units
        if self.opening is not None:  # the reference judges each h before its unit is bounded again
            slopes = np.abs(units[:, [t.LEFT, t.RIGHT]]).max(axis=1, initial=1)
            if not (2 * first_cell[:, u.MASS] * slopes <= units[:, t.LIMIT]).all():
                return False
        own_factors = units[:, [t.BIAS, t.LEFT, t.RIGHT, t.ABSOLUTE]]
        factors = self.net.weights, self.table.coefficients, own_factors
        return bool(
            all(np.abs(factor).max(initial=0) <= t.LARGEST for factor in factors)
            and (units[:, t.PRODUCTS] + units[:, t.EXTRA] < 2**22).all()
            and self._is_in_range(first_cell).all()
        )
