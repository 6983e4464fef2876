"""One short proof, `TIGHTEN` and a `REFUTE` for each case, checked on many boxes at once.

Every formula is that of `cell.py`, `rule.py` or `walk.py`, with one more axis, so the error
analysis in `rule.py` applies as it stands. Where they save on units that are always 0, this does
not. Arrays are [units, boxes], or [units, lanes] with a box for each lane.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from netproof.arithmetic.binary32 import has_binary32_weights
from netproof.arithmetic.rounding import double_below
from netproof.checker.cell import Units, _gamma, _underflow, allowance, span, units_of
from netproof.checker.claim import LARGEST, Claim
from netproof.model.certificate import REBOUND, STEEP
from netproof.model.convolution import Convolution
from netproof.model.curve import TINY
from netproof.model.maps import Dense, Floats, Integers, Numbers, Sparse

_MAPS = (Dense, Sparse, Convolution)
_CURVES = (
    "identity", "relu", "leaky_relu", "abs", "clip", "divide", "standardise", "sigmoid", "tanh",
)  # fmt: skip
_MOST_NUMBERS = 2**17  # in a backward pass, so that it stays in the cache


class Checked(NamedTuple):
    holds: Numbers  # [boxes]
    hints: Numbers  # [variables, boxes], of the TIGHTEN step
    is_by_range: Numbers  # [cases, boxes]: the outputs' multipliers are 0, and not the rule's own


class _Source(NamedTuple):
    """As in `Cell`."""

    lowest: Floats
    highest: Floats
    slope_below: Floats
    shift_below: Floats
    slope_above: Floats
    shift_above: Floats


def knows(claim: Claim) -> bool:
    """Whether the network has only the parts listed here, and each case is one row of outputs."""
    network, region = claim.network, claim.region
    return (
        all(type(a.map) in _MAPS and a.activation in _CURVES for a in network.layers)
        and all(np.abs(a.map.values).max(initial=0) <= LARGEST for a in network.layers)
        and not (claim.is_rounded and network.float32_refusal)
        and not (claim.is_rounded and not has_binary32_weights(network))
        and not region.constraints
        and all(len(case) == 1 and not case[0].inputs for case in region.cases)
        and all(abs(c) <= LARGEST for (row,) in region.cases for _, c in row.outputs)
    )


@np.errstate(all="ignore")
def check_boxes(claim: Claim, lower: Floats, upper: Floats, most_bent: int = 0) -> Checked:
    """On which boxes [inputs, boxes] the claim's cases are refuted. Its own box plays no part.
    Bent units are bounded again wherever a layer has at most `most_bent` of them."""
    if not knows(claim):
        raise ValueError("this claim needs the ordinary checker")
    claim = replace(claim, slack=2 * claim.slack)  # so that the other checkers agree
    network = claim.network
    if claim.is_rounded:  # rounding is monotone
        lower = np.minimum(lower, lower.astype(np.float32))
        upper = np.maximum(upper, upper.astype(np.float32))
    hints = [np.zeros(lower.shape, np.uint8)]
    cell = [_relax(claim, 0, lower, upper, np.zeros((1, 1)), hints[0] != 0)]
    limit = 2.0**126 if claim.is_rounded else LARGEST
    is_in_range = ((-limit <= lower) & (lower <= upper) & (upper <= limit)).all(axis=0)
    for source, layer in enumerate(network.layers, start=1):
        low, high, error, are_sums_in_range = _sums(claim, cell, source)
        is_chosen = layer.curve.is_bent(low, high, layer.parameters.T[..., None])
        is_chosen &= (is_chosen.sum(axis=0) <= most_bent) & (layer.sources != (0,))
        _rebound(claim, cell, source, is_chosen, low, high, error)
        cell.append(_relax(claim, source, low, high, error, is_steep := high > -low))
        hints.append((STEEP * is_steep + REBOUND * is_chosen).astype(np.uint8))
        is_in_range &= are_sums_in_range & _are_values_in_range(claim, source, cell[-1], low, high)
    by_range, by_lines = _case_bounds(claim, cell)
    is_refuted = (by_range > 0) | (by_lines > 0)
    return Checked(is_in_range & is_refuted.all(axis=0), np.concatenate(hints), by_range > 0)


def _units(claim: Claim, source: int) -> Units:
    return units_of(claim, source, np.arange(*claim.network.starts[source : source + 2]))


def _limit(claim: Claim, source: int) -> float:
    is_folded = claim.network.layers[source - 1].extra_roundings
    return (2.0**80 if is_folded else 2.0**126) if claim.is_rounded else LARGEST


def _sums(claim: Claim, cell: list[_Source], source: int) -> tuple[Floats, Floats, Floats, Numbers]:
    """A layer's z by interval arithmetic, its eps, and on which boxes its sums are in range."""
    layer = claim.network.layers[source - 1]
    low = np.concatenate([cell[read].lowest for read in layer.sources])
    high = np.concatenate([cell[read].highest for read in layer.sources])
    middle = layer.map.apply((high + low) / 2) + layer.bias[:, None]
    radius = layer.map.magnitudes.apply((high - low) / 2)
    mass = layer.map.magnitudes.apply(np.maximum(-low, high)) + np.abs(layer.bias[:, None])
    count = (layer.map.terms[:, None] + 1 + layer.extra_roundings) * (not layer.is_exact)
    lost = 2 * count * _underflow(claim, source) + TINY
    error = (_gamma(claim, count) + claim.slack) * mass + lost
    is_in_range = (mass.max(axis=0) <= _limit(claim, source)) & (count.max() <= 2**22)
    return middle - (radius + error), middle + (radius + error), error, is_in_range


def _are_values_in_range(
    claim: Claim, source: int, own: _Source, low: Floats, high: Floats
) -> Numbers:
    layer, limit = claim.network.layers[source - 1], _limit(claim, source)
    slopes = np.abs(layer.curve.slope_range(low, high, layer.parameters.T[..., None]))
    is_modest = (np.maximum(-own.lowest, own.highest) <= limit) & (slopes <= LARGEST).all(axis=0)
    return np.asarray(is_modest.all(axis=0) & layer.curve.fits(layer.parameters.T, limit))


def _relax(
    claim: Claim, source: int, low: Floats, high: Floats, error: Floats, is_steep: Numbers
) -> _Source:
    units, lines = _units(claim, source), list[Floats]()
    lowest, highest = span(units, low, high)
    delta = allowance(claim, units, lowest, highest)
    for g, slope in zip((1, -1), units.curve.slopes(low, high, is_steep, units.p), strict=True):
        m = g * slope * (source > 0)  # any slope is sound, because the shift is worked out for it
        least = units.curve.least_for_lines(g, m, low, high, units.p)
        lines += g * m, g * (least + m * units.bias - np.abs(m) * error - delta)
    return _Source(lowest, highest, *lines)


def _rebound(
    claim: Claim,
    cell: list[_Source],
    source: int,
    is_chosen: Numbers,
    low: Floats,
    high: Floats,
    error: Floats,
) -> None:
    """Narrow `low` and `high` by the rule, with a lane for each chosen unit of each box."""
    layer, (all_units, all_boxes) = claim.network.layers[source - 1], np.nonzero(is_chosen)
    for lanes in _passes(claim, len(all_units)):
        at = units, boxes = all_units[lanes], all_boxes[lanes]
        m = np.zeros((layer.units, len(units)))
        m[units, np.arange(len(units))] = 1
        g = _pull(claim, source, m)
        opposite = {read: -rows for read, rows in g.items()}
        least = _bound(claim, cell, boxes, g, layer.bias[units] - error[at])
        most = -_bound(claim, cell, boxes, opposite, -layer.bias[units] - error[at])
        low[at], high[at] = np.maximum(low[at], least), np.minimum(high[at], most)


def _case_bounds(claim: Claim, cell: list[_Source]) -> tuple[Floats, Floats]:
    """Lower bounds on each case's row, [cases, boxes]: from the outputs' ranges and, where that
    is not positive, from the lines."""
    outputs, cases = cell[-1], claim.region.cases
    g, constants = np.zeros((len(cases), len(outputs.lowest))), np.zeros((len(cases), 1))
    for case, (row,) in enumerate(cases):
        constants[case] = double_below(row.constant)
        for output, coefficient in row.outputs:
            g[case, output] = double_below(coefficient)
    size = np.maximum(-outputs.lowest, outputs.highest)
    totals = constants - claim.slack * (np.abs(constants) + np.abs(g) @ size) - TINY
    by_range = np.maximum(g, 0) @ outputs.lowest + np.minimum(g, 0) @ outputs.highest
    by_range = _finished(totals + by_range - np.abs(g) @ (claim.slack * size + TINY))
    by_lines, (open_cases, boxes) = np.full(totals.shape, -np.inf), np.nonzero(by_range <= 0)
    for lanes in _passes(claim, len(boxes)):
        at = open_cases[lanes], boxes[lanes]
        by_lines[at] = _bound(claim, cell, at[1], {len(cell) - 1: g[at[0]].T}, totals[at])
    return by_range, by_lines


def _passes(claim: Claim, lanes: int) -> list[slice]:
    step = max(_MOST_NUMBERS // max(claim.network.widths), 16)
    return [slice(start, start + step) for start in range(0, lanes, step)]


def _bound(
    claim: Claim, cell: list[_Source], boxes: Integers, g: dict[int, Floats], totals: Floats
) -> Floats:
    """A lower bound on `totals + g·h` in each lane. It uses up `g`, which is by source."""
    while g:
        own, rows = cell[source := max(g)], g.pop(source)
        positive, negative = np.maximum(rows, 0), np.minimum(rows, 0)
        totals = totals + np.einsum("ul,ul->l", own.shift_below.take(boxes, 1), positive)
        totals = totals + np.einsum("ul,ul->l", own.shift_above.take(boxes, 1), negative)
        if source:
            m = (
                own.slope_below.take(boxes, 1) * positive
                + own.slope_above.take(boxes, 1) * negative
            )
            for read, more in _pull(claim, source, m).items():
                g[read] = g.get(read, 0) + more
    return _finished(totals)


def _pull(claim: Claim, source: int, m: Floats) -> dict[int, Floats]:
    """What a layer's multipliers add to the g of each source that it reads."""
    network, layer = claim.network, claim.network.layers[source - 1]
    columns, rows = layer.map.transposed(np.arange(layer.units), m)
    g = np.zeros((layer.map.shape[1], m.shape[1]))
    g[columns] = rows
    cuts = np.cumsum([network.widths[read] for read in layer.sources])[:-1]
    return dict(zip(layer.sources, np.split(g, cuts), strict=True))


def _finished(totals: Floats) -> Floats:
    return np.where(np.isfinite(totals), totals - TINY, -np.inf)
