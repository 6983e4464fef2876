"""The portfolio: which strategies work on a region, and how they share the work.

The problem's shape gives an order. Each method has claims that it handles badly, so other members
join a search that is slow, and from then on their progress counts too. See Gomes and Selman (2001)
on algorithm portfolios.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from netproof.checker.cell import first_cell
from netproof.checker.claim import Claim
from netproof.checker.fast.claim import FlatClaim
from netproof.checker.fast.tables import flat_size, knows
from netproof.model.certificate import Proof
from netproof.model.network import Network
from netproof.search.attack import Attack
from netproof.search.candidates import wide_inputs
from netproof.search.cellwise.compared import compared_inputs
from netproof.search.cellwise.strategies import CellwiseInputs, CellwiseUnits
from netproof.search.cellwise.windows import cell_products, windows_for
from netproof.search.codes import CodeRuns, is_quick, work_of_all
from netproof.search.frontier import Frontier
from netproof.search.grid_attack import GridAttack
from netproof.search.strategy import Strategy

_HARDLY_ANY = 4
_FEW_INPUTS = 12  # up to here, splitting inputs is tried first
_SOME_INPUTS = 32  # and up to here, at all on a large network
_FEW_WEIGHTS = 20_000  # that are not zero. Up to here, a linear programme repays its cost
_MANY_UNITS = 1000  # past this, it does not, however few the weights
_PATIENCE, _MOST_PATIENCE = 0.1, 2.0  # work, after which other members join the first
_PRODUCT_WORK = 2e-11  # for each of `cell_products`


@dataclass
class Member:
    make: Callable[[], Strategy[Any]]
    weight: float = 1.0  # of its claim on the work
    patience: float = 0.0  # the work of all, before which it does not start
    runs_codes: bool = False  # so that it may go on where the budget for rounding stops all others
    frontier: Frontier | None = None


def suits_cellwise(network: Network, wide: float = np.inf) -> bool:
    """Whether it is small enough that one cell takes well under a second. If no more than a few
    inputs are `wide`, few units are unstable for long."""
    size, variables = flat_size(network) / (2 if wide <= _HARDLY_ANY else 1), network.starts[-1]
    return (
        knows(network)
        and size <= 2**21
        and size * (variables - network.inputs) <= 3e10
        and variables * network.inputs <= 2**22
    )


def members_for(claim: Claim, safety_margin: float, is_packed: bool) -> list[Member]:
    """The portfolio for this claim. Its first member takes the first look."""
    members = _by_shape(claim, safety_margin, is_packed)
    if claim.network.is_quantised:
        weight = 4 if len(wide_inputs(claim.box)) > _FEW_INPUTS else 0.2
        members.append(Member(partial(GridAttack, claim), weight, _PATIENCE / 4))
        if (work := work_of_all(claim, first_cell(claim))) < np.inf:
            runs = Member(partial(CodeRuns, claim), 8, _PATIENCE, runs_codes=True)
            if is_quick(claim, work):
                return [replace(runs, patience=0), *(replace(m, patience=work) for m in members)]
            members.append(runs)
    return members


def _wide_count(claim: Claim) -> float:
    """One split settles a flag, so that counts for little, and a group as one input at most."""
    is_flag = np.logical_and(claim.sets.is_whole, np.ptp(claim.box.clip(-1e300, 1e300), 1) <= 1)
    counts, wide = np.zeros(len(is_flag)), wide_inputs(claim.box)
    counts[wide] = np.where(is_flag[wide], 0.25, 1)
    return float(counts.sum() - sum(max(counts[g].sum() - 1, 0) for g in claim.sets.groups))


def _by_shape(claim: Claim, safety_margin: float, is_packed: bool) -> list[Member]:
    network, wide = claim.network, _wide_count(claim)
    batched = partial(_batched, claim, safety_margin)
    by_alpha_beta = partial(batched, splits_inputs=False)
    if not is_packed and (windows := windows_for(network)):
        flat = FlatClaim.of(claim)
        if flat.has_modest_rows:
            by_window = partial(CellwiseInputs, flat)
            # A wider window waits until the others have had the work of its own first cell.
            members = [Member(partial(by_window, windows[0]), 8)] + [
                Member(partial(by_window, w), 1, _PRODUCT_WORK * cell_products(network, w))
                for w in windows[1:]
            ]
            return [*members, Member(by_alpha_beta, 0.5, _MOST_PATIENCE)]
    is_small = (
        suits_cellwise(network, wide) and len(claim.region.cases) * flat_size(network) <= 2**30
    )
    if not (is_small and (flat := FlatClaim.of(claim)).has_modest_rows):
        members = [Member(partial(Attack, claim), 0.1), Member(by_alpha_beta)]
        if 0 < wide <= _SOME_INPUTS:
            weight = 4 if wide <= _FEW_INPUTS // 2 else 0.5
            members.append(Member(partial(batched, splits_inputs=True), weight, _PATIENCE))
        return members
    by_inputs, by_programme = (partial(kind, flat) for kind in (CellwiseInputs, CellwiseUnits))
    is_smooth = not network.is_piecewise_linear
    is_dense = sum(np.count_nonzero(a.map.values) for a in network.layers) > _FEW_WEIGHTS
    patience = min((network.starts[-1] / 100) ** 2, _MOST_PATIENCE)
    if claim.region.ball or network.has_decisions:  # which no linear programme takes
        if wide <= _FEW_INPUTS:
            return [Member(by_inputs, 8), Member(by_alpha_beta, 1, _MOST_PATIENCE / 2)]
        return [Member(by_inputs, 4 if network.has_decisions else 0.5), Member(by_alpha_beta, 4)]
    if claim.region.integers:  # a linear programme knows nothing of whole numbers or groups
        is_first = wide <= _SOME_INPUTS or compared_inputs(claim).any()
        return [Member(by_inputs, 8 if is_first else 1), Member(by_alpha_beta, 2, _PATIENCE)]
    if wide <= _FEW_INPUTS:
        if (is_smooth or is_dense) and not is_packed:
            return [Member(by_inputs, 8), Member(by_alpha_beta, 1, _MOST_PATIENCE / 2)]
        return [Member(by_inputs, 8), Member(by_programme, 1, patience)]
    if is_packed:
        return [Member(by_programme, 8), Member(by_inputs, 1, patience)]
    if network.has_factors and is_smooth:  # splitting a unit does not narrow the factors after it
        return [Member(by_inputs, 4), Member(by_alpha_beta, 0.1 if wide <= _SOME_INPUTS else 2)]
    if is_smooth:
        return [Member(by_inputs, 0.5), Member(by_alpha_beta, 4)]
    if network.starts[-1] - network.inputs > _MANY_UNITS:
        return [Member(by_inputs, 0.01), Member(by_alpha_beta, 8)]
    if is_dense:
        return [Member(by_programme, 0.1), Member(by_alpha_beta, 8)]
    return [
        Member(by_programme, 8),
        Member(by_alpha_beta, 8, _PATIENCE),
        Member(by_inputs, 0.2, patience),
    ]


def _batched(claim: Claim, safety_margin: float, splits_inputs: bool) -> Strategy[Any]:
    """Most searches never need these, and they are slow to import."""
    from netproof.search.batched.strategies import BatchedInputs, BatchedUnits

    return (BatchedInputs if splits_inputs else BatchedUnits)(claim, safety_margin)


class Portfolio:
    """The members that work on one region."""

    def __init__(self, claim: Claim, safety_margin: float, is_packed: bool) -> None:
        self.claim, self._members = claim, members_for(claim, safety_margin, is_packed)
        self.open_with([], range(len(claim.region.cases)))

    def open_with(self, steps: Sequence[Proof], cases: Sequence[int]) -> None:
        """Start again, after steps that leave these cases open."""
        self._opening, self._cases = steps, cases
        for member in self._members:
            member.frontier = None

    @property
    def frontiers(self) -> list[Frontier]:
        return [member.frontier for member in self._members if member.frontier]

    @property
    def share_left(self) -> float:
        return min((frontier.share_left for frontier in self.frontiers), default=1.0)

    @property
    def may_run_codes(self) -> bool:
        return any(m.runs_codes and not (m.frontier and m.frontier.stuck) for m in self._members)

    def dead_end(self) -> Frontier | None:
        """The frontier that tells why no strategy can still prove the region, if that is so."""
        stuck = [(f, f.stuck) for f in self.frontiers if f.stuck]
        for frontier, progress in () if self.may_run_codes else stuck:
            if frontier.strategy.is_complete and progress.out_of_range is None:
                return frontier
        provers = [m for m in self._members if not m.frontier or m.frontier.strategy.proves]
        if not all(m.frontier and m.frontier.stuck for m in provers):
            return None
        return max(stuck, key=lambda one: one[0].work)[0]

    def choose(self) -> Frontier | None:
        """The frontier whose turn it is, unless all wait for their tasks."""
        work = sum(frontier.work for frontier in self.frontiers)
        all_stuck = all(f.stuck for f in self.frontiers if f.strategy.proves)
        for member in self._members:
            if member.frontier is None and (work >= member.patience or all_stuck):
                member.frontier = Frontier(member.make(), self._cases, self._opening)
                return member.frontier
        ready = [
            m for m in self._members if m.frontier and m.frontier.waiting and not m.frontier.stuck
        ]
        return min(ready, key=self._claim_on_work).frontier if ready else None

    def _claim_on_work(self, member: Member) -> float:
        """Least for the member whose turn it is. On a small network, where any may finish at any
        moment, they share the work about evenly. A stall is the sign of a tight claim, on which
        splitting inputs covers nearly everything and never ends."""
        frontier = member.frontier
        assert frontier is not None
        proved = 1 - (frontier.share_left if frontier.strategy.proves else self.share_left)
        weight = (proved + 0.01) * member.weight + (40 / self.claim.network.starts[-1]) ** 2
        return frontier.work / weight * (1 + frontier.stalls)
