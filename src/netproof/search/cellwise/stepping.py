"""Splitting at the ties of quantisers, where splitting inputs would never part their codes."""

import math

import numpy as np

from netproof.checker.fast import stairs
from netproof.checker.fast import tables as t
from netproof.checker.fast import units as u
from netproof.checker.fast.rule import Work
from netproof.checker.fast.steps import copy_cell, narrow, refutation_bound
from netproof.checker.fast.tables import FlatRows, Net
from netproof.jit.compiled import subroutine
from netproof.model import certificate as c
from netproof.model.maps import Floats
from netproof.search.cellwise import proof_buffer
from netproof.search.input_quantisers import InputQuantisers

_NARROW = 2.0**-4  # of a step: few units of a layer then straddle a tie
_ON_A_TIE = 2.0**-24  # of a step: over the reals, only rationals can tell which code it gets
_ROOM = 2.0**-10  # of a step


@subroutine
def has_jump(units: Floats, cell: Floats, i: int) -> bool:
    if units[i, t.SMOOTH] < t.STAIRS:
        return False
    bottom, top = stairs.span(units, i, cell[i, u.LOWER], cell[i, u.UPPER])
    return bottom < top


@subroutine
def _middle_tie(units: Floats, cell: Floats, i: int) -> float:
    if units[i, t.SMOOTH] == t.JUMP:
        return 0.0
    bottom, top = stairs.span(units, i, cell[i, u.LOWER], cell[i, u.UPPER])
    step: float = units[i, t.STEP]
    codes: float = np.rint(bottom / step) + np.rint(top / step)
    return (math.floor((codes - 1) / 2) + 0.5) * step


@subroutine
def choose(
    net: Net, cell: Floats, quantisers: InputQuantisers, best: int, would_gain: bool
) -> tuple[int, float]:
    """The variable to split, or -1 if none helps, and where. `best` is the input to split."""
    units, first, quantiser = net.units, net.layers[0, t.START], quantisers.variable[best]
    if would_gain and quantiser >= 0 and has_jump(units, cell, quantiser):
        return quantiser, _middle_tie(units, cell, quantiser)
    while first < len(cell) and not has_jump(units, cell, first):
        first += 1
    if first < len(cell):
        share = (cell[first, u.UPPER] - cell[first, u.LOWER]) / units[first, t.STEP]
        is_on_input = False
        for variable in quantisers.variable:
            is_on_input |= variable == first
        if share < _ON_A_TIE and not (net.roundoff or is_on_input):
            return -1, 0.0
        # Flat lines hide what a jump costs, so an input is split within a step only after them.
        if share < _NARROW or not would_gain or (is_on_input and quantiser >= 0):
            return first, _middle_tie(units, cell, first)
    return best if would_gain else -1, (cell[best, u.LOWER] + cell[best, u.UPPER]) / 2


@subroutine
def follow_quantisers(
    net: Net,
    rows: FlatRows,
    cell: Floats,
    scratch: Floats,
    work: Work,
    quantisers: InputQuantisers,
    buffer: proof_buffer.ProofBuffer,
) -> bool:
    """A split of an input's quantiser leaves a part of the input's interval empty, so cut that off.
    Returns whether that was all of the cell."""
    for i in range(len(quantisers.variable)):
        quantiser, scale = quantisers.variable[i], quantisers.scale[i]
        for side in range(2 if quantiser >= 0 and cell[-1, u.ERROR] < math.inf else 0):
            sign, z = 2.0 * side - 1, cell[quantiser, u.UPPER if side else u.LOWER]
            edge, is_upper = (z - quantisers.offset[i]) / scale, sign * scale > 0
            is_beyond = cell[i, u.LOWER] > edge if is_upper else cell[i, u.UPPER] < edge
            if is_beyond and _refute_by_quantiser(net, rows, cell, work, quantiser, sign, buffer):
                return True
            room = sign * (_ROOM * quantisers.step[i] + 8 * cell[quantiser, u.ERROR]) / scale
            end = float(np.float32(edge + room))
            if (cell[i, u.UPPER if is_upper else u.LOWER] - end) / room > 1:
                proof_buffer.record_step(
                    buffer, c.SPLIT_ABOVE_FIRST if is_upper else c.SPLIT_BELOW_FIRST, 0
                )
                proof_buffer.record_entry(buffer, i, end)
                copy_cell(cell, scratch)
                narrow(net, scratch, i, end, not is_upper)
                if _refute_by_quantiser(net, rows, scratch, work, quantiser, sign, buffer):
                    narrow(net, cell, i, end, is_upper)
                else:
                    _take_back(buffer)
    return False


@subroutine
def _refute_by_quantiser(
    net: Net,
    rows: FlatRows,
    cell: Floats,
    work: Work,
    quantiser: int,
    sign: float,
    buffer: proof_buffer.ProofBuffer,
) -> bool:
    proof_buffer.record_step(buffer, c.REFUTE, c.EVERY_CASE)
    proof_buffer.record_entry(buffer, quantiser, sign)
    at = buffer.used[proof_buffer.ENTRIES] - 1
    unit, multiplier = buffer.indices[at : at + 1], buffer.numbers[at : at + 1]
    bound = refutation_bound(net, rows, cell, work, c.EVERY_CASE, unit, multiplier)
    is_refuted: bool = bound > net.error_allowance * cell[quantiser, u.MASS]
    if not is_refuted:
        _take_back(buffer)
    return is_refuted


@subroutine
def _take_back(buffer: proof_buffer.ProofBuffer) -> None:
    """Remove the last step, which has one entry."""
    buffer.used[proof_buffer.STEPS] -= 1
    buffer.used[proof_buffer.ENTRIES] -= 1
