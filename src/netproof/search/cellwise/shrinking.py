"""Cutting off the ends of a box where a linear bound already refutes every open case.

It is known as domain clipping, as in Clip-and-Verify (Zhou et al., 2025).
"""

import math
from typing import NamedTuple

import numpy as np

from netproof.checker.fast import sets
from netproof.checker.fast import tables as t
from netproof.checker.fast import units as u
from netproof.checker.fast.rule import Work
from netproof.checker.fast.steps import narrow
from netproof.checker.fast.tables import FlatRows, Net
from netproof.jit.compiled import inlined, subroutine
from netproof.jit.lanes import WIDTH
from netproof.model import certificate as c
from netproof.model.maps import Floats, Integers
from netproof.search.cellwise.on_sets import is_whole
from netproof.search.cellwise.proof_buffer import ProofBuffer, record_entry, record_step

MOST_CASES = 8
MOST_INPUTS = 32
LEAST_CUT = 0.08  # of the width; a thinner slice does not repay its check


class Cuts(NamedTuple):
    """For each open case and side of the box: how much is refuted, and by which row weights.
    Side 2·i is the lower end of input i, and side 2·i + 1 its upper end."""

    cases: Integers  # [MOST_CASES]
    shares: Floats  # [MOST_CASES, sides]
    weights: Floats  # [MOST_CASES, sides, rows]


def new_cuts(net: Net, rows: FlatRows) -> Cuts:
    inputs = net.layers[0, t.START]
    shape = MOST_CASES, 2 * inputs if inputs <= MOST_INPUTS else 0
    weights = np.empty((*shape, np.diff(rows.case_starts).max()))
    return Cuts(np.zeros(MOST_CASES, np.int64), np.zeros(shape), weights)


@subroutine
def record_refutation(
    buffer: ProofBuffer, rows: FlatRows, variables: int, case: int, weights: Floats
) -> None:
    record_step(buffer, c.REFUTE, case)
    for r in range(rows.case_starts[case + 1] - rows.case_starts[case]):
        if weights[r]:
            record_entry(buffer, variables + r, weights[r])


@inlined
def refuted_share(work: Work, lane: int, g: float, width: float) -> float:
    """A bound of -d with slope g in an input turns positive d / |g| from that input's best end.
    What it gained from a ball or a group need not last. The little that is kept in hand dwarfs the
    rounding in the checker's own sum."""
    return float(0.998 + (work.totals[lane] - work.sets.lanes[sets.GAIN, lane]) / (abs(g) * width))


@subroutine
def record_cut(
    buffer: ProofBuffer, cell: Floats, i: int, ends: tuple[float, float], share: float, side: bool
) -> float:
    """Split that share off the upper or lower side of an input with these ends. Returns where."""
    low, high = ends
    grain = 2.0 ** (math.floor(math.log2(high - low)) - 10)  # short numbers compress well
    end = high - share * (high - low) if side else low + share * (high - low)
    cut: float = min(max(math.floor(end / grain + 0.5) * grain, cell[i, u.LOWER]), high)
    record_step(buffer, c.SPLIT_ABOVE_FIRST if side else c.SPLIT_BELOW_FIRST, 0)
    record_entry(buffer, i, cut)
    return cut


@subroutine
def note_cuts(
    cell: Floats, work: Work, mixtures: Floats, count: int, cuts: Cuts, slot: int
) -> None:
    for place in range(work.place[cuts.shares.shape[1] // 2]):
        i = work.live[place]
        width = cell[i, u.UPPER] - cell[i, u.LOWER]
        for lane in range(WIDTH if count > 1 else 1):
            g = work.g[place * WIDTH + lane]
            share, side = refuted_share(work, lane, g, width), 2 * i + (g > 0)
            if share > cuts.shares[slot, side]:
                cuts.shares[slot, side] = share
                for r in range(count):
                    cuts.weights[slot, side, r] = mixtures[lane, r]


@inlined
def share_left(net: Net, cell: Floats, i: int, width: float) -> float:
    """Of an input that was this wide. A whole number counts by its values, and any cut of those is
    as good as a split."""
    now: float = cell[i, u.UPPER] - cell[i, u.LOWER]
    return min((now + 1) / (width + 1), 0.39) if is_whole(net, i) and now < width else now / width


@subroutine
def shrink(
    net: Net, rows: FlatRows, cell: Floats, cuts: Cuts, slots: int, buffer: ProofBuffer
) -> float:
    """Make and record the cuts that all open cases agree on. Returns the share of the box left."""
    left = 1.0
    for i in range(cuts.shares.shape[1] // 2):
        low, high = cell[i, u.LOWER], cell[i, u.UPPER]
        if high - low <= 1e-9 * max(-low, high):
            continue
        for is_upper in (False, True):
            share = 1.0
            for slot in range(slots):
                share = min(share, cuts.shares[slot, 2 * i + is_upper])
            if share > LEAST_CUT:
                end = record_cut(buffer, cell, i, (low, high), share, is_upper)
                for slot in range(slots):
                    weights = cuts.weights[slot, 2 * i + is_upper]
                    record_refutation(buffer, rows, len(cell), cuts.cases[slot], weights)
                narrow(net, cell, i, end, is_upper)
        left *= share_left(net, cell, i, high - low)
    return left
