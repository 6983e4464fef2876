"""A cell's relaxations in binary32: two lines for every variable, as CROWN uses them.

An unstable unit also has two broken lines with the same corners, one below its curve and one
above, from which α-CROWN takes a line of any slope. That is all the kernels know of an activation.
Everything is widened by a safety margin times its size, so that a checker in higher precision finds
each bound at least as good as we did.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netproof.checker.cell import Cell, LayerUnits, allowance, units_of
from netproof.checker.claim import Claim
from netproof.checker.fast.sets import table_of
from netproof.model.maps import Floats, Integers
from netproof.search.engine.vectors import LaneSingles

SLOPE_BELOW, SHIFT_BELOW, SLOPE_ABOVE, SHIFT_ABOVE, BIAS, ERROR, MIDDLE, RADIUS = range(8)
Z, BELOW, ABOVE = range(3)  # ABOVE is negated, so that both sides are lower bounds
_SMOOTH_CORNERS, _FACTOR_CORNERS = 14, 9
_JUMPS, _LAST_JUMPS = 2, 24  # of a quantiser, at which it can be split; the outputs' matter most
_NEGLIGIBLE = 2.0**-200  # all that is left of the larger of two units that are off


class Relaxations(NamedTuple):
    lines: LaneSingles  # [variables, 8]; the last two describe the range of h
    is_live: NDArray[np.bool_]
    is_unstable: NDArray[np.bool_]
    is_factor: NDArray[np.bool_]
    is_bridge: NDArray[np.bool_]
    has_ties: NDArray[np.bool_]
    corner_starts: Integers  # [variables + 1], into the next
    corners: LaneSingles  # [corners, 3]: Z, BELOW and ABOVE
    sets: Floats  # the region's, as the fast checker has them
    box: Floats  # [inputs, 2]


def new_relaxations(claim: Claim) -> Relaxations:
    network, counts = claim.network, [0]
    for layer in network.layers:
        curve, kinks = layer.curve, len(layer.curve.kinks(layer.parameters.T))
        unstable = kinks + 2 if kinks else _SMOOTH_CORNERS
        if curve.has_ties:
            unstable = 2 + 2 * (_LAST_JUMPS if layer is network.layers[-1] else _JUMPS)
        straight = _FACTOR_CORNERS * curve.is_factor + 4 * curve.is_bridge
        counts.append(straight if curve.is_linear else unstable)
    starts = np.r_[0, np.repeat(counts, network.widths).cumsum()]
    is_live, is_unstable = np.zeros((2, network.starts[-1]), np.bool_)
    lines, corners = np.zeros((len(is_live), 8), np.float32), np.zeros((starts[-1], 3), np.float32)
    curves = [layer.curve for layer in network.layers]
    roles = [(False,) * 3, *((c.is_factor, c.is_bridge, c.has_ties) for c in curves)]
    is_factor, is_bridge, has_ties = np.repeat(roles, network.widths, axis=0).T.copy()
    flags, sets = (is_live, is_unstable, is_factor, is_bridge, has_ties), table_of(claim.sets)
    return Relaxations(lines, *flags, starts, corners, sets, claim.box.copy())


@np.errstate(all="ignore")
def draw_lines(
    claim: Claim, cell: Cell, relaxed: Relaxations, source: int, safety_margin: float
) -> None:
    """Bring one source's lines up to date with the cell."""
    own = slice(*claim.network.starts[source : source + 2])
    size, mass = np.maximum(-cell.post_lower[own], cell.post_upper[own]), cell.mass[own]
    lines, below, above = relaxed.lines[own], cell.slope_below[own], cell.slope_above[own]
    lines[:, SLOPE_BELOW], lines[:, SLOPE_ABOVE] = below, above
    lines[:, SHIFT_BELOW] = cell.shift_below[own] - safety_margin * (np.abs(below) * mass + size)
    lines[:, SHIFT_ABOVE] = cell.shift_above[own] + safety_margin * (np.abs(above) * mass + size)
    lines[:, ERROR] = cell.error[own] + safety_margin * mass
    lines[:, MIDDLE] = (cell.post_lower[own] + cell.post_upper[own]) / 2
    lines[:, RADIUS] = (cell.post_upper[own] - cell.post_lower[own]) / 2
    relaxed.is_live[own] = size != 0
    if source:
        layer = claim.network.layers[source - 1]
        lines[:, BIAS] = layer.bias
        is_unstable = layer.curve.is_unstable(cell.lower[own], cell.upper[own], layer.parameters.T)
        relaxed.is_unstable[own] = is_unstable & (size > _NEGLIGIBLE)
    else:
        relaxed.box[:] = np.column_stack([cell.post_lower[own], cell.post_upper[own]])


@np.errstate(all="ignore")
def draw_corners(
    claim: Claim, cell: Cell, relaxed: Relaxations, source: int, safety_margin: float
) -> None:
    """Bring the broken lines of one source's unstable units up to date, after `draw_lines`."""
    start, stop = claim.network.starts[source : source + 2]
    unstable = start + np.flatnonzero(relaxed.is_unstable[start:stop])
    if not len(unstable):
        return
    units, at = units_of(claim, source, unstable), (unstable, None)
    low, high = cell.lower[at], cell.upper[at]
    if kinks := units.curve.kinks(units.p):
        z = np.hstack([low, *(np.clip(kink, low, high) for kink in kinks), high])
        dips = bulges = 0.0 * z
    elif units.curve.is_bridge:  # held at its ends outside its interval, so that slopes of 0 touch
        z = np.hstack([2 * low - high, low, high, 2 * high - low])
        dips, bulges = np.minimum(z - low, 0), np.minimum(high - z, 0)
    elif units.curve.has_ties:
        count = relaxed.corner_starts[start + 1] - relaxed.corner_starts[start]
        z, dips, bulges = _stepped_corners(units, low, high, count)
    elif units.curve.is_factor:
        inner = np.linspace(low[:, 0], high[:, 0], _FACTOR_CORNERS, axis=1)[:, 1:-1]
        z = np.hstack([low, np.clip(inner.astype(np.float32), low, high), high])
        dips = bulges = 0.0 * z
    else:
        z = _smooth_corners(units, low, high)
        dips, bulges = (_at_corners(_stray(units, z[:, :-1], z[:, 1:], g)) for g in (1, -1))
    size = np.maximum(-cell.post_lower[at], cell.post_upper[at])
    delta = allowance(claim, units, low, high, size) + safety_margin * size
    h = units.curve.values(z, units.p)
    places = relaxed.corner_starts[at] + np.arange(z.shape[1])
    relaxed.corners[places] = np.stack([z, h - dips - delta, -h - bulges - delta], axis=-1)


def _stepped_corners(
    units: LayerUnits, low: Floats, high: Floats, count: int
) -> tuple[Floats, Floats, Floats]:
    """The ends, and between them a foot and a top for a few jumps, one float either side of the
    tie. The first jump and the last are among them. Where others lie between two, the relaxation
    is a step wider. Jumps that it does not have are put at the upper end."""
    (bottom, top), step = units.curve.span(low, high, units.p), units.curve.rise(units.p)
    jumps, places = np.rint((top - bottom) / step), np.arange(count // 2 - 1)
    chosen = np.rint(places * np.maximum((jumps - 1) / places[-1], 1))
    is_real, is_apart = chosen < jumps, np.diff(np.minimum(chosen, jumps)) > 1
    feet = np.where(is_real, bottom + chosen * step, top)
    ties, rise = units.curve.tie_above(feet, units.p).astype(np.float32), step * is_real
    sides = [np.nextafter(ties, np.float32(end)) for end in (-np.inf, np.inf)]
    pairs = [np.where(is_real, np.clip(side, low, high), high) for side in sides]
    lows = [feet, feet + rise * ~np.pad(is_apart, ((0, 0), (0, 1)))]
    highs = [feet + rise * np.pad(is_apart, ((0, 0), (1, 0))), feet + rise]
    z, below, above = (
        np.hstack([start, np.stack(pair, axis=-1).reshape(len(low), -1), end])
        for start, pair, end in ((low, pairs, high), (bottom, lows, top), (bottom, highs, top))
    )
    h = units.curve.values(z, units.p)
    return z, h - below, above - h


def _stray(units: LayerUnits, low: Floats, high: Floats, g: int) -> Floats:
    """How far the curve falls below its chord, or for g = -1 rises above it."""
    m = g * units.curve.chord(low, high, units.p)
    at_low = g * units.curve.values(low, units.p) - m * low
    return np.asarray(np.maximum(at_low - units.curve.least(g, m, low, high, units.p), 0))


def _at_corners(by_piece: Floats) -> Floats:
    padded = np.pad(by_piece, ((0, 0), (1, 1)))
    return np.asarray(np.maximum(padded[:, 1:], padded[:, :-1]))


def _smooth_corners(units: LayerUnits, low: Floats, high: Floats) -> Floats:
    """Corners as dense as the root of the curvature, which evens out the pieces' errors."""
    shares = np.linspace(0, 1, 4 * _SMOOTH_CORNERS)
    z = np.sinh(np.arcsinh(low) * (1 - shares) + np.arcsinh(high) * shares)
    slopes = units.curve.derivative(z.astype(np.float32), units.p)
    weights = np.sqrt(np.abs(np.nan_to_num(np.diff(slopes)) * np.diff(z))) + 1e-30
    passed = np.hstack(
        [0 * low, (weights + weights.mean(axis=1, keepdims=True) / 8).cumsum(axis=1)]
    )
    rows = 2 * np.arange(len(z))[:, None]  # keeps the units apart in one interpolation
    wanted = rows + np.linspace(0, 1, _SMOOTH_CORNERS)
    corners = np.interp(wanted, (rows + passed / passed[:, -1:]).ravel(), z.ravel())
    inner = np.clip(corners[:, 1:-1].astype(np.float32), low, high)
    return np.hstack([low, np.sort(inner), high])
