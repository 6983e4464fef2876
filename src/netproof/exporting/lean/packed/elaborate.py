"""A certificate, turned into the proof that is cheapest for Lean's kernel.

A certificate holds only choices. This works out the bounds and multipliers that follow from them,
so that the kernel has only to confirm them.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from netproof.exporting.lean.cost import Cost, Meter
from netproof.exporting.lean.outcome import NotChecked
from netproof.exporting.lean.packed.cells import GridCell, GridEffort, GridRegion
from netproof.exporting.lean.packed.steps import (
    Action,
    Crossed,
    Focus,
    ProofNode,
    Refute,
    RegionProof,
    SplitAt,
    Update,
)
from netproof.model import certificate as c
from netproof.model.network import Network
from netproof.model.specification import Specification

# Each is tried in turn. The last is for values as small as binary64 has.
_EFFORTS = (
    GridEffort(64, thrifty=True),
    GridEffort(64, False),
    GridEffort(256, False),
    GridEffort(1200, False),
)
_SPLITS = (c.SPLIT_BELOW_FIRST, c.SPLIT_ABOVE_FIRST)
_REFUTATIONS = (c.REFUTE, c.REFUTE_EXACTLY)


@dataclass(frozen=True)
class _Choice:
    """A step of the certificate, with its data."""

    kind: int
    target: int
    entries: dict[int, Fraction]
    hints: bytes


@dataclass(frozen=True)
class _Place:
    """Where the next step goes. In a cell that is already known to be empty, it is passed over."""

    step: ProofNode
    cell: GridCell | None


class _Unproved(Exception):
    """A refutation failed at this effort."""


def has_newer_steps(certificate: c.Certificate) -> bool:
    """Lean's checker has only the steps of version 1."""
    return any((piece.steps[:, 0] >= c.REFUTE_BY_RANGE).any() for piece in certificate.pieces())


def elaborate(
    network: Network, specification: Specification, certificate: c.Certificate
) -> tuple[list[RegionProof], float]:
    """The proofs, and how many seconds Lean will take over them."""
    if has_newer_steps(certificate):
        raise NotChecked(
            "The proof uses optimised bounds or exact ranges, which Lean does not take."
        )
    steps = sum(len(piece.steps) for piece in certificate.pieces())
    meter, proofs = Meter(network, steps), []
    for part in certificate.parts:
        for number, stored in enumerate(part.proofs):
            region, proof = specification.regions[number], stored.whole()
            splits = [
                float(value)
                for choice in _choices(proof)
                if choice.kind in _SPLITS
                for value in choice.entries.values()
            ] if proof.exact else None  # fmt: skip
            for effort in _EFFORTS:
                problem = GridRegion(network, region, part.arithmetics, splits, effort)
                tree = _Tree(problem, copy.copy(meter), len(region.cases))
                try:
                    tree.read(proof)
                    break
                except _Unproved:
                    continue
            else:
                raise NotChecked(
                    f"The proof for the region {region.name!r} has too little slack for Lean, "
                    "whose binary32 theorem also covers a rounded margin and ties either way."
                )
            meter = tree.meter
            proofs.append(
                RegionProof(
                    number,
                    part.arithmetics,
                    problem.scale(),
                    problem.ranges,
                    [Update(entry.bounds) for entry in tree.first.entries],
                    tree.first_cost,
                    tree.root,
                )
            )
    return proofs, meter.seconds


def _choices(proof: c.Proof) -> Iterator[_Choice]:
    hints, exact, at = iter(proof.hints), iter(proof.exact), 0
    for kind, target, count in proof.steps.tolist():
        numbers = map(Fraction, proof.numbers[at : at + count].tolist())
        entries = dict(zip(proof.indices[at : at + count].tolist(), numbers, strict=True))
        at += count
        if kind == c.REFUTE_EXACTLY:
            entries = dict(next(exact))
        yield _Choice(kind, target, entries, next(hints).tobytes() if kind == c.TIGHTEN else b"")


class _Tree:
    def __init__(self, problem: GridRegion, meter: Meter, cases: int) -> None:
        self._problem, self.meter = problem, meter
        self.first = problem.first_cell()
        self.first_cost = meter.spend(meter.prices.update * len(self.first.entries))
        meter.spend(Cost(meter.prices.weights.seconds))
        self.root = ProofNode(tuple(range(cases)))
        self._waiting = [_Place(self.root, self.first)]

    def read(self, proof: c.Proof) -> None:
        choices = _choices(proof)
        following = next(choices, None)
        while following is not None:
            choice, following = following, next(choices, None)
            self.meter.read_step()
            place = self._waiting.pop()
            if place.cell is not None and place.cell.is_crossed:
                self._take(place, Crossed(), Cost())
                place = _Place(ProofNode(place.step.cases), None)
            if choice.kind == c.TIGHTEN:
                places = [self._tighten(place, choice)]
            elif choice.kind in _SPLITS:
                places = self._split(place, choice, following)
            elif choice.kind == c.FOCUS:
                alone = ((choice.target,), place.cell)
                others = (_without(place.step.cases, choice.target), place.cell)
                places = self._take(place, Focus(choice.target), Cost(), alone, others)
            else:
                places = self._refute(place, choice)
            self._waiting += [new for new in reversed(places) if new.step.cases]

    def _take(
        self,
        place: _Place,
        action: Action,
        cost: Cost,
        *children: tuple[tuple[int, ...], GridCell | None],
    ) -> list[_Place]:
        """Record the action, and return the places that follow it."""
        places = [_Place(ProofNode(cases), cell) for cases, cell in children]
        if place.cell is not None:
            step = place.step
            step.bounds = [entry.bounds for entry in place.cell.entries]
            # Any step may run along the whole cell, and along the open cases.
            cost += self.meter.prices.dead * (len(step.bounds) + len(step.cases))
            step.cost = self.meter.spend(cost)
            step.action, step.children = action, [new.step for new in places]
        return places

    def _tighten(self, place: _Place, choice: _Choice) -> _Place:
        if place.cell is not None:
            for action, cost, cell in self._problem.tighten(place.cell, choice.hints):
                (place,) = self._take(place, action, cost, (place.step.cases, cell))
        return place

    def _refute(self, place: _Place, choice: _Choice) -> list[_Place]:
        rest = []
        if choice.target != c.EVERY_CASE:
            rest = [(_without(place.step.cases, choice.target), place.cell)]
        if place.cell is None:
            return [_Place(ProofNode(cases), None) for cases, _ in rest]
        refutation = self._refutation(place.cell, choice)
        if refutation is None:
            raise _Unproved
        return self._take(place, *refutation, *rest)

    def _refutation(self, cell: GridCell, choice: _Choice) -> tuple[Refute, Cost] | None:
        exactly = choice.kind == c.REFUTE_EXACTLY
        return self._problem.refute(cell, choice.target, choice.entries, exactly)

    def _split(self, place: _Place, choice: _Choice, following: _Choice | None) -> list[_Place]:
        cell, cases, problem = place.cell, place.step.cases, self._problem
        nowhere = _Place(ProofNode(cases), None)
        if cell is None:
            return [nowhere, nowhere]
        ((variable, point),) = choice.entries.items()
        value, bounds = round(point * problem.grid), cell.entries[variable].bounds
        below_first = choice.kind == c.SPLIT_BELOW_FIRST
        if not bounds.lower <= value <= bounds.upper:
            places = [nowhere, place] if value < bounds.lower else [place, nowhere]
        else:
            if following and following.kind in _REFUTATIONS:
                value = self._refutable_end(cell, variable, value, below_first, following)
            below = (cases, problem.narrowed(cell, variable, upper=value))
            above = (cases, problem.narrowed(cell, variable, lower=value))
            places = self._take(place, SplitAt(variable, value), Cost(), below, above)
        return places if below_first else places[::-1]

    def _refutable_end(
        self, cell: GridCell, variable: int, value: int, below: bool, refutation: _Choice
    ) -> int:
        """A split that cuts off a refuted slice leaves no slack, and Lean's budget differs a
        little from the checker's. So make the slice thinner if need be."""
        bounds = cell.entries[variable].bounds
        thickness = (bounds.lower if below else bounds.upper) - value
        for end in (value, *(value + (thickness >> shift) for shift in range(40, 0, -4))):
            piece = self._problem.narrowed(cell, variable, **{"upper" if below else "lower": end})
            if self._refutation(piece, refutation):
                return end
        return value


def _without(cases: tuple[int, ...], case: int) -> tuple[int, ...]:
    return tuple(other for other in cases if other != case)
