"""The boxes into which a proof divides the inputs, for drawing."""

from collections import deque

import numpy as np

from netproof.checker.claim import claims
from netproof.checker.fast.check import lay_out
from netproof.checker.fast.steps import ProofTree
from netproof.model import certificate as c
from netproof.model.network import Network
from netproof.model.specification import Specification

Corners = tuple[float, ...]


def proof_cells(
    network: Network, specification: Specification, certificate: c.Certificate, limit: int
) -> list[tuple[int, Corners, Corners]]:
    """(region, lower, upper) for each cell. Past `limit`, the finest divisions are left out."""
    part = certificate.parts[-1]
    queue = deque[tuple[int, ProofTree, int, Corners, Corners]]()
    regions = claims(network, specification, part.arithmetics, certificate.function_error)
    for number, (claim, proof) in enumerate(zip(regions, part.proofs[:limit], strict=False)):
        lower, upper = (
            tuple(map(float, ends)) for ends in (claim.region.lower, claim.region.upper)
        )
        queue.append((number, lay_out(claim, _divisions(proof))[0], 0, lower, upper))
    cells: list[tuple[int, Corners, Corners]] = []
    while queue:
        number, tree, start, lower, upper = queue.popleft()
        n = _next_input_split(tree, start, network.inputs)
        if n is None or len(cells) + len(queue) + 2 > limit:
            cells.append((number, lower, upper))
            continue
        i = int(tree.indices[tree.data[n]])
        value = min(max(float(tree.numbers[tree.data[n]]), lower[i]), upper[i])
        halves = [(lower, (*upper[:i], value, *upper[i + 1 :]))]
        halves.append(((*lower[:i], value, *lower[i + 1 :]), upper))
        if tree.steps[n, 0] == c.SPLIT_ABOVE_FIRST:
            halves.reverse()
        queue += [(number, tree, n + 1, *halves[0]), (number, tree, int(tree.links[n]), *halves[1])]
    return cells


def _divisions(proof: c.Steps) -> c.Proof:
    """The splits and the ends of cells, without what only a checker needs."""
    pieces = []
    for piece in proof.pieces():
        steps, kinds = piece.steps.copy(), piece.steps[:, 0].copy()
        kinds[kinds == c.LEMMA] = c.SPLIT_BELOW_FIRST  # whose last entry names no input
        is_split = np.isin(kinds, (c.SPLIT_BELOW_FIRST, c.SPLIT_ABOVE_FIRST))
        is_refutation, entries = np.isin(kinds, c.REFUTATIONS), steps[:, 2].cumsum()[is_split] - 1
        steps[:, 0] = kinds
        steps[is_refutation, 0], steps[:, 2] = c.REFUTE, is_split
        steps = steps[is_split | is_refutation | (kinds == c.FOCUS)]
        pieces.append(
            c.Proof(steps, piece.indices[entries], piece.numbers[entries], piece.hints[:0])
        )
    return c.join(pieces)


def _next_input_split(tree: ProofTree, start: int, inputs: int) -> int | None:
    """None if the cell ends first, or is divided in a way that a box cannot show."""
    for n in range(start, len(tree.steps)):
        if tree.links[n]:
            is_split = tree.steps[n, 0] in (c.SPLIT_BELOW_FIRST, c.SPLIT_ABOVE_FIRST)
            return n if is_split and tree.indices[tree.data[n]] < inputs else None
    return None
