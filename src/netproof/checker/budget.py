"""How far binary32 can stray from exact arithmetic on a box, in any order of the sums: a forward
error analysis, with an interval Jacobian to carry each unit's error to the outputs."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from netproof.checker.cell import Cell, first_cell, is_in_range, own_error, relax, renew, units_of
from netproof.checker.claim import Claim, claim_on
from netproof.checker.rule import rebound
from netproof.model.certificate import REBOUND, STEEP
from netproof.model.curve import TINY
from netproof.model.maps import Floats, Numbers
from netproof.model.network import Network
from netproof.model.products import Products
from netproof.model.rounding import DEFAULT_FUNCTION_ERROR
from netproof.model.specification import Point, Region
from netproof.model.verdict import Arithmetic

_MOST_TIGHTENING = 2**32  # products times units, up to which unstable units are bounded again
_MOST_SENSITIVITIES = 2**22  # outputs times variables, up to which signs are followed


@dataclass(frozen=True)
class Budget:
    """Bounds on a network's rounding errors. Every entry is infinite if a value may overflow."""

    layers: tuple[float, ...]  # the largest error that each layer can add to one of its units
    outputs: tuple[float, ...]  # bounds on |binary32 - exact| at the same binary32 input


@np.errstate(all="ignore")
def rounding_budget(
    network: Network, lower: Point, upper: Point, function_error: Fraction = DEFAULT_FUNCTION_ERROR
) -> Budget:
    """The two runs differ by a sum over units: the error made there, times a product of weights
    and chord slopes. The cell's intervals hold both runs, so they bound those slopes."""
    claim = claim_on_box(network, lower, upper, function_error)
    cell = tight_cell(claim)
    if cell is None:
        return Budget((math.inf,) * len(network.layers), (math.inf,) * network.outputs)
    least, most, deltas = np.zeros((3, network.starts[-1]))
    for source, layer in enumerate(network.layers, start=1):
        own = np.arange(*network.starts[source : source + 2])
        low, high, p = cell.lower[own], cell.upper[own], layer.parameters.T
        least[own], most[own] = layer.curve.budget_slopes(low, high, p)
        units = units_of(claim, source, own)
        size = np.maximum(-cell.post_lower[own], cell.post_upper[own])
        deltas[own] = own_error(units, low, high, size)
        if layer.curve.has_ties:
            deltas[own] += layer.curve.is_unstable(low, high, p) * layer.curve.rise(p)
    slope, slope_radius = (most + least) / 2, (most - least) / 2
    added = (np.abs(slope) + slope_radius) * cell.error + deltas
    is_small = network.outputs * len(added) <= _MOST_SENSITIVITIES
    method = _by_sensitivity if is_small else _by_sizes
    outputs = method(claim, cell, slope, slope_radius, added)
    outputs = np.nan_to_num(outputs * (1 + claim.error_allowance) + TINY, nan=math.inf)
    layers = np.maximum.reduceat(added, network.starts[1:-1])
    return Budget(tuple(layers.tolist()), tuple(outputs.tolist()))


def claim_on_box(network: Network, lower: Point, upper: Point, function_error: Fraction) -> Claim:
    """A claim with no cases, from which to get the checker's bounds for both arithmetics."""
    return claim_on(network, Region("box", lower, upper, ()), Arithmetic, function_error)


def tight_cell(claim: Claim) -> Cell | None:
    """Bounds on the whole region by IBP and, in a small network, CROWN on the unstable units. None
    if a value may overflow."""
    network, cell = claim.network, first_cell(claim)
    is_small = network.products * (network.starts[-1] - network.inputs) <= _MOST_TIGHTENING
    if not is_small or claim.region.lower == claim.region.upper:
        return cell if is_in_range(claim, cell) else None
    return None if tighten_unstable(claim, cell) is None else cell


def tighten_unstable(claim: Claim, cell: Cell) -> Numbers | None:
    """Take a TIGHTEN step that bounds every unstable unit again, and gives a hinge the lower line
    of least area. Returns its hints by variable, or None if a value may overflow."""
    network, hints = claim.network, np.zeros(len(cell.lower), np.uint8)
    for source, layer in enumerate(network.layers, start=1):
        if not renew(claim, cell, source):
            return None
        own = np.arange(*network.starts[source : source + 2])
        is_unstable = layer.curve.is_unstable(cell.lower[own], cell.upper[own], layer.parameters.T)
        rebound(claim, cell, source, own[is_unstable])
        is_steep = (cell.upper[own] > -cell.lower[own]) & (not layer.curve.is_bridge)
        hints[own] = STEEP * is_steep + REBOUND * is_unstable
        if (is_steep != cell.is_steep[own]).any():
            cell.is_steep[own] = is_steep
            relax(claim, cell, source, own)
    return hints if is_in_range(claim, cell) else None


def _by_sensitivity(
    claim: Claim, cell: Cell, slope: Floats, slope_radius: Floats, added: Floats
) -> Floats:
    """Each output's error, [outputs]: the errors `added` at each variable, times an interval
    Jacobian [variables, outputs] that is held as a centre and a radius. Chord slopes are
    `slope ± slope_radius`."""
    network, steepest = claim.network, (np.abs(slope) + slope_radius)[:, None]
    centre, radius = np.zeros((2, len(added), network.outputs))
    centre[network.starts[-2] :] = np.eye(network.outputs)
    for number, layer in reversed(list(enumerate(network.layers, start=1))):
        own, units = slice(*network.starts[number : number + 2]), np.arange(layer.units)
        spread = np.abs(centre[own]) * (
            slope_radius[own, None] + claim.error_allowance * steepest[own]
        )
        spread += radius[own] * steepest[own] * (1 + claim.error_allowance)
        read, m = network.columns(layer), centre[own] * slope[own, None]
        if isinstance(layer.map, Products):  # each weight is somewhere in the other operand's range
            low, high = cell.post_lower[read, None], cell.post_upper[read, None]
            size = np.maximum(-low, high)
            columns, moved = layer.map.transposed_at((low + high) / 2, m)
            moved_radius = layer.map.transposed_at(
                (high - low) / 2 + claim.error_allowance * size, np.abs(m)
            )[1]
            moved_radius += layer.map.transposed_at(size, spread)[1]
        else:
            columns, moved = layer.map.transposed(units, m)
            moved_radius = layer.map.magnitudes.transposed(units, spread)[1]
        centre[read[columns]] += moved
        radius[read[columns]] += moved_radius
    return np.asarray(added @ (np.abs(centre) + radius))


def _by_sizes(
    claim: Claim, cell: Cell, slope: Floats, slope_radius: Floats, added: Floats
) -> Floats:
    """Each output's error, [outputs], by passing the errors `added` forward through |W|. That lets
    nothing cancel, but takes one pass however many outputs there are."""
    network, errors = claim.network, added.copy()
    for number, layer in enumerate(network.layers, start=1):
        own = slice(*network.starts[number : number + 2])
        read = network.columns(layer)
        if isinstance(layer.map, Products):
            pairs = read[layer.map.pairs]
            sizes = np.maximum(-cell.post_lower[pairs], cell.post_upper[pairs])
            passed = (errors[pairs] * sizes[::-1]).sum(axis=(0, 2))
        else:
            passed = layer.map.magnitudes.apply(errors[read, None])[:, 0]
        errors[own] += (
            passed * (np.abs(slope[own]) + slope_radius[own]) * (1 + claim.error_allowance)
        )
    return errors[network.starts[-2] :]
