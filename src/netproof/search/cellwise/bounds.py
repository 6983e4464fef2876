"""Bounding one cell by back-substitution: its intermediate bounds, then each open case.

This is CROWN (Zhang et al., 2018), or DeepPoly (Singh et al., 2019), with the lower line of least
area. IBP (Gowal et al., 2018) goes first in each layer, and only units that it leaves unstable are
back-substituted. A cell is [variables, COLUMNS], as in `checker.fast.units`.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netproof.checker.fast import rule
from netproof.checker.fast import tables as t
from netproof.checker.fast import units as u
from netproof.checker.fast.claim import FlatClaim
from netproof.checker.fast.intervals import enclose_layer, relax_source
from netproof.checker.fast.rule import Work
from netproof.checker.fast.tables import FlatRows, Net
from netproof.jit.compiled import inlined, kernel, subroutine
from netproof.jit.lanes import WIDTH
from netproof.model import certificate as c
from netproof.model.curve import TINY
from netproof.model.maps import Floats, Integers
from netproof.search.cellwise.factors import THIN, relays
from netproof.search.cellwise.proof_buffer import HINTS, ProofBuffer, record_entry, record_step
from netproof.search.cellwise.stepping import has_jump
from netproof.search.gradients import Slacks

# Interval arithmetic swells along a chain of linear units, and rounding errors grow with it. So a
# unit is bounded again once it reaches this many times the width of any that were before it.
SWELLING = 8.0
_STRAIGHT = 2.0**-11  # of its height: a curve whose lines are this close needs no narrowing
_LEAST_GAIN = 2.0**-10  # of its width
_MOST_REACHES = 2**22  # past this, the inputs that matter least are never split


class Widening(NamedTuple):
    """How much some inputs widen each unstable unit."""

    inputs: Integers
    sizes: Floats  # [variables, inputs]
    is_relay: NDArray[np.bool_]  # [variables]: see `relays`. Those have no sizes


class Insight(NamedTuple):
    """What bounding a cell has shown."""

    reach: Widening
    mixtures: Floats  # [WIDTH, rows]: the row weights being tried in each lane
    favourites: Floats  # [all rows]: each case's best weights so far
    scores: Floats  # [inputs]: what splitting each is worth
    is_useful: NDArray[np.bool_]  # [rows], of the case in hand
    owed: Floats  # [variables]: costs that have yet to be traced to a factor or an input


def new_insight(claim: FlatClaim) -> Insight:
    rows = claim.table
    mixtures = np.zeros((WIDTH, np.diff(rows.case_starts).max()))
    favourites, scores = np.ones(len(rows.constants)), np.zeros(claim.network.inputs)
    is_useful, owed = np.ones(mixtures.shape[1], np.bool_), np.zeros(claim.network.starts[-1])
    return Insight(new_reach(claim), mixtures, favourites, scores, is_useful, owed)


def new_reach(claim: FlatClaim) -> Widening:
    inputs = _followed_inputs(claim)
    return Widening(inputs, np.zeros((claim.network.starts[-1], len(inputs))), relays(claim))


@lru_cache(maxsize=2)
@np.errstate(all="ignore")
def _followed_inputs(claim: FlatClaim) -> Integers:
    """All that fit in the table. Those that move the slack most at the centre go first, since in
    a long sequence only the latest may matter."""
    most, box = _MOST_REACHES // claim.network.starts[-1] + 1, np.clip(claim.box, -1e300, 1e300)
    if len(box) <= most:
        return np.arange(len(box))
    gains = np.ptp(box, axis=1)
    if np.count_nonzero(gains) > most and claim.region.cases:
        slacks = Slacks(claim)
        by_case, run = slacks.by_case(box.mean(axis=1, keepdims=True))
        gains *= np.abs(slacks.gradient(run, by_case.argmin(axis=0))[0][:, 0]) + TINY
    return np.sort(np.argsort(-gains, kind="stable")[:most])


@inlined
def is_unstable(units: Floats, cell: Floats, i: int) -> bool:
    """Whether the unit is not linear on its interval."""
    low, high = cell[i, u.LOWER], cell[i, u.UPPER]
    if units[i, t.SMOOTH] >= t.STAIRS:
        return has_jump(units, cell, i)
    unstable: bool = (
        ((low < 0) & (high > 0) & (units[i, t.LEFT] != units[i, t.RIGHT]))
        | ((low < units[i, t.FLOOR]) & (units[i, t.FLOOR] < high))
        | ((low < units[i, t.CEILING]) & (units[i, t.CEILING] < high))
        | (units[i, t.SMOOTH] + units[i, t.ROLE] != 0)
    )
    return unstable


@subroutine
def middle_gap(units: Floats, cell: Floats, i: int) -> float:
    """The height of the unit's relaxation, upper line less lower, at the middle of its interval."""
    middle = (cell[i, u.LOWER] + cell[i, u.UPPER]) / 2 - units[i, t.BIAS]
    tilt = cell[i, u.SLOPE_ABOVE] - cell[i, u.SLOPE_BELOW]
    return float(cell[i, u.SHIFT_ABOVE] - cell[i, u.SHIFT_BELOW] + tilt * middle)


@subroutine
def _is_best_cut(net: Net, cell: Floats, k: int, i: int) -> bool:
    """Whether a sector's interval loses less than the lines of its twins do."""
    unit = i - net.layers[k, t.START]
    first, second = net.layers[k, t.TWINS] + unit, net.layers[k, t.TWINS + 1] + unit
    gaps = middle_gap(net.units, cell, first) + middle_gap(net.units, cell, second)
    return bool(cell[i, u.UPPER] - cell[i, u.LOWER] < gaps)


@kernel
def tighten_unstable_units(
    net: Net,
    cell: Floats,
    work: Work,
    reach: Widening,
    buffer: ProofBuffer,
    window: int,
    blown: float,
    settled: int,
) -> tuple[int, int]:
    """Take and record a TIGHTEN step, choosing its hints on the way. It leaves the first `settled`
    layers to IBP, and bounds no more units once a factor is as wide as `blown`. Returns how many
    sources are in range, and how many it bounded.
    """
    record_step(buffer, c.TIGHTEN, window)
    hints, inputs = buffer.hints[buffer.used[HINTS]], net.layers[0, t.START]
    buffer.used[HINTS] += 1
    for n in range(len(hints)):
        hints[n] = 0
    if not relax_source(net, cell, work, 0, inputs):
        return 0, 0
    widest, swelling = 0.0, SWELLING if net.roundoff else SWELLING * 2**16
    bounded = len(net.layers) + 1
    for k in range(len(net.layers)):
        start, stop = net.layers[k, t.START], net.layers[k, t.STOP]
        if not enclose_layer(net, cell, work, k):
            return k + 1, min(bounded, k + 1)
        count, is_inner = 0, 0 < k < len(net.layers) - 1
        for i in range(start, stop if settled <= k < bounded else start):
            is_swollen = is_inner & (min(-cell[i, u.LOWER], cell[i, u.UPPER]) > swelling * widest)
            if not reach.is_relay[i] and (
                is_swollen or _is_worth_bounding(net, cell, i, blown < math.inf)
            ):
                work.group[count] = i
                count += 1
            if count == WIDTH // 2 or (count and i == stop - 1):
                widest = max(widest, _bound_group(net, cell, work, reach, hints, k, count, window))
                count = 0
        for i in range(start, stop):
            width = cell[i, u.UPPER] - cell[i, u.LOWER]
            is_steep = cell[i, u.UPPER] > -cell[i, u.LOWER]  # the line that leaves less area
            if net.units[i, t.ROLE] == t.BRIDGE:
                is_steep = net.units[i, t.SECTOR_SLOPE] != 0 and _is_best_cut(net, cell, k, i)
            elif net.units[i, t.SMOOTH] >= t.STAIRS:
                is_steep = False
            elif net.units[i, t.ROLE] == t.FACTOR and width > blown:
                bounded = min(bounded, k + 1)
            cell[i, u.IS_STEEP], widest = is_steep, max(widest, width) if k == 0 else widest
            hints[i // 4] |= (c.STEEP * is_steep) << (i % 4 * 2)
        if not relax_source(net, cell, work, start, stop):
            return k + 1, min(bounded, k + 1)
    return len(net.layers) + 1, bounded


@inlined
def _is_worth_bounding(net: Net, cell: Floats, i: int, is_in_loop: bool) -> bool:
    width = cell[i, u.UPPER] - cell[i, u.LOWER]
    if net.units[i, t.ROLE] == t.FACTOR:
        return bool(width > THIN * cell[i, u.MASS])
    if is_in_loop and 0 < net.units[i, t.SMOOTH] < t.STAIRS:  # a bound there passes many steps
        u.relax(net.units, net.error_allowance, cell, i, False)
        height = cell[i, u.POST_UPPER] - cell[i, u.POST_LOWER]
        return not middle_gap(net.units, cell, i) < _STRAIGHT * height
    return is_unstable(net.units, cell, i)


@subroutine
def _bound_group(
    net: Net,
    cell: Floats,
    work: Work,
    reach: Widening,
    hints: NDArray[np.uint8],
    k: int,
    count: int,
    window: int,
) -> float:
    """Back-substitute both bounds of the first `count` units of `work.group`, in layer k. Returns
    the widest interval. A checker is not asked to bound smooth units that gain next to nothing."""
    rule.bound_group(net, cell, work, k, count, window)
    widest = 0.0
    for n in range(count):
        i = work.group[n]
        low, high = cell[i, u.LOWER], cell[i, u.UPPER]
        lower, upper = max(low, work.totals[2 * n]), min(high, -work.totals[2 * n + 1])
        is_smooth = 0 < net.units[i, t.SMOOTH] < t.STAIRS or net.units[i, t.ROLE] == t.FACTOR
        if not is_smooth or upper - lower < (1 - _LEAST_GAIN) * (high - low):
            cell[i, u.LOWER], cell[i, u.UPPER] = lower, upper
            hints[i // 4] |= c.REBOUND << (i % 4 * 2)
        widest = max(widest, upper - lower)
        for column in range(len(reach.inputs)):
            j = reach.inputs[column]
            at, is_live = work.place[j] * WIDTH + 2 * n, work.place[j + 1] > work.place[j]
            reach.sizes[i, column] = abs(work.g[at]) + abs(work.g[at + 1]) if is_live else 0.0
    return widest


@subroutine
def _is_always_met(rows: FlatRows, cell: Floats, row: int) -> bool:
    """Such a row refutes nothing, yet its bound may be the best, and hide what the others lose."""
    most = rows.constants[row]
    for entry in range(rows.row_starts[row], rows.row_starts[row + 1]):
        i, coefficient = rows.variables[entry], rows.coefficients[entry]
        most += coefficient * cell[i, u.POST_UPPER if coefficient > 0 else u.POST_LOWER]
    return bool(most < 0)


@subroutine
def _count_useful(insight: Insight, count: int) -> int:
    """If none is, all count."""
    useful = 0
    for r in range(count):
        useful += insight.is_useful[r]
    for r in range(count * (useful == 0)):
        insight.is_useful[r] = True
    return useful or count


@subroutine
def try_mixtures(
    net: Net, rows: FlatRows, cell: Floats, work: Work, insight: Insight, case: int, attempt: int
) -> int:
    """Bound the case's favourite mixture of rows and its neighbours; return the best lane.

    The bound is concave in the weights, so this local search cannot be trapped far from the best.
    """
    first = rows.case_starts[case]
    count = rows.case_starts[case + 1] - first
    lanes = WIDTH if count > 1 else 1
    for r in range(count):
        insight.is_useful[r] = count == 1 or not _is_always_met(rows, cell, first + r)
    useful = _count_useful(insight, count)
    rule.clear(work, 0, len(cell))
    for lane in range(lanes):
        move, row = divmod(attempt * (WIDTH - 1) + lane - 1, max(count, 1))
        others, own, added = (
            (0.0, 0.0, 1.0),
            (1.0, 1.0, 0.4),
            (1.0, 0.0, 0.0),
            (1.0, 1.0, 0.1),
            (1.0, 0.6, 0.0),
            (1.0, 1.0, 1.0),
            (1.0, 1.0, 0.03),
            (1.0, 0.9, 0.0),
        )[move % 8]
        total = 0.0
        for r in range(count):
            weight = insight.favourites[first + r]
            if lane:
                weight = weight * own + added if r == row else weight * others
            insight.mixtures[lane, r] = weight * insight.is_useful[r]
            total += insight.mixtures[lane, r]
        for r in range(count):
            share = insight.mixtures[lane, r] / total if total else insight.is_useful[r] / useful
            weight = math.floor(share * 4096 + 0.999) / 4096  # short numbers compress well
            insight.mixtures[lane, r] = weight
            if weight:
                rule.add_row(net.error_allowance, rows, cell, work, lane, first + r, weight)
    rule.back_substitute(net, cell, work, len(net.layers), 0)
    best = 0
    for lane in range(lanes):
        if work.totals[lane] > work.totals[best]:
            best = lane
    for r in range(count):
        insight.favourites[first + r] = insight.mixtures[best, r]
    return best


@subroutine
def try_single_rows(net: Net, rows: FlatRows, cell: Floats, work: Work, case: int) -> int:
    """Bound the case's last few rows, each by itself; return the best lane."""
    stop, best = rows.case_starts[case + 1], 0
    lanes = min(stop - rows.case_starts[case], WIDTH)
    rule.clear(work, 0, len(cell))
    for lane in range(lanes):
        rule.add_row(net.error_allowance, rows, cell, work, lane, stop - 1 - lane, 1.0)
    rule.back_substitute(net, cell, work, len(net.layers), 0)
    for lane in range(lanes):
        is_better = work.totals[lane] > work.totals[best] or _is_always_met(
            rows, cell, stop - 1 - best
        )
        if is_better and not _is_always_met(rows, cell, stop - 1 - lane):
            best = lane
    return best


@subroutine
def refute_on_curves(
    net: Net,
    rows: FlatRows,
    cell: Floats,
    work: Work,
    case: int,
    first: int,
    stop: int,
    buffer: ProofBuffer,
) -> bool:
    """Try each row with multipliers of 0 for these units. A threshold on a sigmoid is one on its
    logit, which TIGHTEN has just bounded, and no line under the sigmoid does as well."""
    is_refuted = False
    for i in range(first, stop):
        work.given[i] = 0.0
    for row in range(rows.case_starts[case], rows.case_starts[case + 1]):
        rule.clear(work, 0, len(cell))
        rule.add_row(net.error_allowance, rows, cell, work, 0, row, 1.0)
        rule.back_substitute(net, cell, work, len(net.layers), 0)
        if work.totals[0] > 0:
            is_refuted = True
            record_step(buffer, c.REFUTE, case)
            for i in range(first, stop):
                record_entry(buffer, i, 0.0)
            record_entry(buffer, len(cell) + row - rows.case_starts[case], 1.0)
            break
    for i in range(first, stop):
        work.given[i] = math.nan
    return is_refuted


@subroutine
def refute_by_range(net: Net, rows: FlatRows, cell: Floats, case: int, buffer: ProofBuffer) -> bool:
    """Close the case if one of its rows fails on the post-activation bounds alone."""
    for row in range(rows.case_starts[case], rows.case_starts[case + 1]):
        if rule.fails_on_ranges(net.error_allowance, rows, cell, row):
            record_step(buffer, c.REFUTE_BY_RANGE, case)
            record_entry(buffer, len(cell) + row - rows.case_starts[case], len(net.layers) + 1)
            return True
    return False
