"""The fast checker's front, for branch-and-bound proofs of many small cells. It validates a proof's
shape, cuts it into slices that threads can check apart, and hands exact steps to `exact.py`."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from netproof.checker.cell import Cell
from netproof.checker.claim import OUT_OF_RANGE, Claim
from netproof.checker.exact import refutes_by_range, refutes_exactly
from netproof.checker.fast.claim import FlatClaim, is_in_range
from netproof.checker.fast.rule import new_work, until
from netproof.checker.fast.steps import ProofTree, confirm, link_steps
from netproof.checker.passes import Passes
from netproof.model import certificate as c
from netproof.model import clock
from netproof.model.maps import Floats

_WEIGHTS_PER_SLICE = 2**27  # a slice of steps ends within a second or so, to notice Ctrl-C
_LONGEST_PATH = 4 * c.MAX_DEPTH  # of steps that change a cell, which each slice takes again


class NotCellwise(Exception):
    """Only the reference checker can judge this proof."""


def check_proof(claim: FlatClaim, proof: c.Steps, jobs: int, deadline: float) -> None:
    """Raises `Rejected`, or `TimeoutError` once `clock.now()` passes the deadline."""
    with Passes(jobs) as passes:
        for check_slice in _slices(claim, proof, deadline):
            passes.run(check_slice)
        passes.wait()


def _slices(claim: FlatClaim, proof: c.Steps, deadline: float) -> Iterator[partial[None]]:
    """A check for each slice of steps. Each piece of the proof is joined to the steps that lead to
    its first cell, so it stands alone."""
    first, passed = claim.first_cell(), 0
    if not (claim.has_modest_rows and (claim.region.cases or is_in_range(first))):
        raise NotCellwise
    size = max(_WEIGHTS_PER_SLICE // (claim.size + 10_000), 16) + len(claim.region.cases)
    path, is_whole = c.no_steps(len(first)), not claim.region.cases
    for piece in proof.pieces():
        _require_shape(claim, piece)
        joined = c.join([path, piece]) if len(path.steps) else piece
        tree, depth, is_whole = lay_out(claim, joined)
        _require_short_paths(tree)
        dear = np.flatnonzero(piece.steps[:, 0] != c.REFUTE_BY_RANGE) + len(path.steps)
        cuts = len(path.steps), *dear[size::size].tolist(), len(tree.steps)
        for steps in starmap(range, pairwise(cuts)):
            place = _Place(tree, joined.exact, first, depth, passed - len(path.steps))
            yield partial(_check_slice, claim, place, steps, deadline)
        path, passed = _path_through(tree), passed + len(piece.steps)
    claim.require(is_whole)


class _Place(NamedTuple):
    tree: ProofTree
    exact: tuple[c.ExactEntries, ...]
    first: Floats
    depth: int
    shift: int  # from a step's place in the tree to its number in the proof


def _check_slice(claim: FlatClaim, place: _Place, steps: range, deadline: float) -> None:
    tree, start = place.tree, steps.start
    cells, work = np.empty((place.depth + 1, *place.first.shape)), new_work(claim.net)
    while start < steps.stop:
        if clock.now() > deadline:
            raise TimeoutError
        cells[0] = place.first
        with until(deadline, work):
            n, level = confirm(claim.net, claim.table, tree, cells, work, start, steps.stop)
        if n == steps.stop:
            return
        (kind, case, _), at, cell = tree.steps[n].tolist(), tree.data[n], Cell(*cells[level].T)
        claim.require(is_in_range(cells[level]), OUT_OF_RANGE)
        if kind == c.REFUTE_BY_RANGE:
            row, source = int(tree.indices[at]) - len(place.first), int(tree.numbers[at])
            is_refuted = refutes_by_range(claim, cell, case, row, source)
        else:
            is_refuted = kind == c.REFUTE_EXACTLY and refutes_exactly(
                claim, cell, case, dict(place.exact[at])
            )
        claim.require(is_refuted, f"step {n + place.shift} does not refute its case")
        start = n + 1


def _require_shape(claim: FlatClaim, proof: c.Proof) -> None:
    """Kernels do not check indices, so every one is checked here."""
    require, variables, cases = claim.require, len(claim.net.units), len(claim.region.cases)
    steps, indices = np.array(proof.steps, np.int32), np.array(proof.indices, np.int32)
    numbers = np.array(proof.numbers, np.float64)
    require(steps.ndim == 2 and steps.shape[1] == 3)
    kind, target, entries = steps.T
    if (kind > c.REFUTE_BY_RANGE).any():
        raise NotCellwise
    require((kind >= 0).all() and not len(proof.slopes))
    is_tighten, is_float, is_range = kind == c.TIGHTEN, kind == c.REFUTE, kind == c.REFUTE_BY_RANGE
    is_split = (kind == c.SPLIT_BELOW_FIRST) | (kind == c.SPLIT_ABOVE_FIRST)
    least_target = np.where(kind == c.FOCUS, 0, c.EVERY_CASE)
    require(np.where(is_tighten, target >= 0, (least_target <= target) & (target < cases)))
    require(target[is_split] == 0)
    rows = np.diff(claim.table.case_starts).astype(np.int32)[target * ~is_tighten]
    takes_one = entries == (is_split | is_range)
    require(np.where(is_float, (entries >= 0) & (entries <= variables + rows), takes_one))
    require(indices.shape == numbers.shape == (entries.sum(),))
    require(np.shape(proof.hints) == (is_tighten.sum(), c.hint_bytes(variables)))
    require(len(proof.exact) == (kind == c.REFUTE_EXACTLY).sum())
    least = np.int32(claim.network.inputs) * is_float + np.int32(variables) * is_range
    is_anchor = np.repeat(is_float, entries) & (-variables <= indices) & (indices < 0)
    require(is_anchor | (indices >= np.repeat(least, entries)))
    require(indices < np.repeat(variables + rows * (is_float | is_range), entries))
    require((np.abs(numbers) <= c.LARGEST) & ((indices < variables) | (numbers >= 0)))


def lay_out(claim: Claim, proof: c.Proof) -> tuple[ProofTree, int, bool]:
    """For steps whose shape has been validated: their tree, its depth, and whether it is whole."""
    steps, indices = np.array(proof.steps, np.int32, order="C"), np.array(proof.indices, np.int32)
    numbers, hints = np.array(proof.numbers, np.float64), np.array(proof.hints, np.uint8, order="C")
    kind, entries, cases = steps[:, 0], steps[:, 2], len(claim.region.cases)
    data = np.cumsum(entries, dtype=np.int64) - entries
    data[kind == c.TIGHTEN] = np.arange(len(hints))
    data[kind == c.REFUTE_EXACTLY] = np.arange(len(proof.exact))
    links, closed_at = np.zeros(len(steps), np.int64), np.full((cases, 2), -1, np.int64)
    stack = np.zeros((c.MAX_DEPTH, 3), np.int64)
    depth, is_whole = link_steps(steps, cases, links, closed_at, stack)
    claim.require(depth >= 0)
    return ProofTree(steps, indices, numbers, hints, data, links), depth, is_whole or not cases


def _require_short_paths(tree: ProofTree) -> None:
    """Leave a proof with very long paths to the reference checker, which takes each step once. Each
    slice here takes its path again, so time would grow with the square of the proof."""
    is_change = ~np.isin(tree.steps[:, 0], c.REFUTATIONS)
    if is_change.sum() <= _LONGEST_PATH:
        return
    length, at_forks = 0, [0]
    for changes, link in zip(is_change.data, tree.links.data, strict=True):
        if (length := length + changes) > _LONGEST_PATH:
            raise NotCellwise
        if link and changes:
            at_forks.append(length)
        elif link:
            length = at_forks.pop()


def _path_through(tree: ProofTree) -> c.Proof:
    """The steps that later ones depend on. A first cell that has ended shrinks to one refutation,
    and refutations, which are already confirmed, lose their data."""
    steps = tree.steps.copy()
    is_refutation = np.isin(steps[:, 0], c.REFUTATIONS)
    steps[is_refutation, 0], steps[is_refutation, 2] = c.REFUTE, 0
    ended = np.flatnonzero(~is_refutation & (tree.links > 0) & (tree.links <= len(steps)))
    last = tree.links[ended] - 1
    steps[last, 1] = c.EVERY_CASE
    inside = np.bincount(ended + 1, minlength=len(steps)) - np.bincount(last, minlength=len(steps))
    is_kept = inside.cumsum() == 0
    entries = tree.data[is_kept & (steps[:, 2] > 0)]
    hints = tree.hints[tree.data[is_kept & (steps[:, 0] == c.TIGHTEN)]]
    return c.Proof(steps[is_kept], tree.indices[entries], tree.numbers[entries], hints)
