"""The windows of a max pool, each as the largest of a few linear functions of the inputs."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from netproof.checker.cell import Cell
from netproof.checker.claim import Claim
from netproof.model import certificate as c
from netproof.model.maps import Floats, Integers, Numbers
from netproof.model.network import Activation, Network
from netproof.search.engine.bounder import Bounder
from netproof.search.engine.vectors import LANES
from netproof.search.options import Deadline

_FEWEST_WINDOWS, _MOST_PIECES, _MOST_SLOPES = 4, 32, 2**21
_SLIVER = 2.0**-30  # of an interval: a side this thin is the checker's allowance, which Lean lacks
_ZERO = -1  # the piece of a ReLU that is off


class Windows(NamedTuple):
    """With x the inputs that a window reads, each scaled to [-1, 1], its output is at most the
    largest of `slopes[0]·x + levels[0]` over its pieces, and at least each of those at 1."""

    outputs: Integers  # [windows]
    inputs: Integers  # [windows, reads]
    slopes: Floats  # [2, windows, pieces, reads]
    levels: Floats  # [2, windows, pieces]; -inf for a piece that a window does not have
    trees: list[list[int | None]]  # depth first: a unit to split at 0, or None for a piece's leaf


@lru_cache(maxsize=2)
def maxima_of(network: Network) -> Integers:
    """[variables, 3]: for the larger of a and b, those two and the unit `relu(a - b)`; else -1."""
    maxima = np.full((network.starts[-1], 3), -1)
    for source, layer in enumerate(network.layers, start=1):
        if layer.larger_of is not None:
            own, pairs = np.arange(*network.starts[source : source + 2]), layer.larger_of
            maxima[own] = np.column_stack([network.columns(layer)[pairs], own - layer.units])
    return maxima


def pools_of(network: Network) -> Iterator[Integers]:
    """The outputs of each pool: maxima that no other maximum reads."""
    maxima = maxima_of(network)
    is_output = maxima[:, 0] >= 0
    is_output[maxima[is_output, :2].ravel()] = False
    for start, stop in zip(network.starts, network.starts[1:], strict=False):
        if len(outputs := start + np.flatnonzero(is_output[start:stop])) >= _FEWEST_WINDOWS:
            yield outputs


def windows_of(
    claim: Claim, cell: Cell, bounder: Bounder, outputs: Integers, deadline: Deadline
) -> Windows | None:
    """None if they are too large, or pool anything but sums and ReLUs."""
    network, source_of = claim.network, bounder.wiring.source_of
    curves = [None, *(layer.activation for layer in network.layers)]
    is_relu = np.array([curve == Activation.RELU for curve in curves])[source_of]
    trees, pieces = list[list[int | None]](), list[list[int]]()
    for output in outputs.tolist():
        trees.append([])
        pieces.append(_pieces(maxima_of(network), cell, is_relu, output, trees[-1]))
        if len(pieces[-1]) > _MOST_PIECES:
            return None
    units = np.unique([i for own in pieces for i in own if i != _ZERO]).astype(np.int64)
    sources = np.unique(source_of[units]).tolist()
    if not sources or any(curves[s] not in (Activation.RELU, Activation.IDENTITY) for s in sources):
        return None
    lines, size = {_ZERO: (np.zeros(0, np.int64), np.zeros((2, 0)), np.zeros(2))}, 0
    for source in sources:
        own = units[source_of[units] == source]
        for some in np.split(own, range(LANES // 2, len(own), LANES // 2)):
            deadline.notice()
            lines |= (more := _lines(claim, bounder, source, some))
            if (size := size + sum(len(read) for read, _, _ in more.values())) > _MOST_SLOPES:
                return None
    reads = [np.unique(np.concatenate([lines[i][0] for i in own])) for own in pieces]
    shape = len(outputs), max(len(set(own)) for own in pieces), max(map(len, reads))
    if np.prod(shape) > _MOST_SLOPES or not 0 < shape[2] <= c.MAX_LEMMA_TERMS - 2:
        return None
    inputs, slopes = np.zeros(shape[::2], np.int64), np.zeros((2, *shape))
    levels = np.full((2, *shape[:2]), -np.inf)
    for window, (own, read) in enumerate(zip(pieces, reads, strict=True)):
        inputs[window, : len(read)] = read
        for piece, (some, rises, level) in enumerate(map(lines.__getitem__, dict.fromkeys(own))):
            slopes[:, window, piece, read.searchsorted(some)] = rises
            levels[:, window, piece] = level
    return Windows(outputs, inputs, slopes, levels, trees)


def _pieces(
    maxima: Integers, cell: Cell, is_relu: Numbers, output: int, tree: list[int | None]
) -> list[int]:
    """The units whose z the output can equal. It adds the splits that part them to the tree."""
    pieces, due = list[int](), [(output, False)]
    while due and len(pieces) <= _MOST_PIECES:
        i, is_leaf = due.pop()
        if is_leaf or not (is_relu[i] or maxima[i, 0] >= 0):
            pieces.append(i)
            tree.append(None)
            continue
        a, b, hinge = (i, _ZERO, i) if is_relu[i] else maxima[i].tolist()
        sliver = _SLIVER * (cell.upper[hinge] - cell.lower[hinge])
        sides = [a] * bool(cell.upper[hinge] > sliver) + [b] * bool(cell.lower[hinge] < -sliver)
        sides = sides or [b]
        tree += [hinge] * (len(sides) == 2)
        due += [(side, bool(is_relu[i])) for side in sides]
    return pieces


def _lines(
    claim: Claim, bounder: Bounder, source: int, units: Integers
) -> dict[int, tuple[Integers, Floats, Floats]]:
    """CROWN's upper and lower line on each unit's z: the inputs, the slopes and the levels."""
    bounder.aim_at_units(source, (2 * units[:, None] + np.array([1, 0])).ravel())
    least, signs = bounder.ascend(), np.array([-1.0, 1.0])
    inputs = bounder.reached_inputs()
    rises = bounder.coefficients(inputs).T * np.ptp(claim.box[inputs], axis=1) / 2
    lines = {}
    for n, i in enumerate(units.tolist()):
        own = rises[2 * n : 2 * n + 2]
        levels, is_read = least[2 * n : 2 * n + 2] + np.abs(own).sum(axis=1), own.any(axis=0)
        lines[i] = inputs[is_read], signs[:, None] * own[:, is_read], signs * levels
    return lines
