"""How far binary32 can stray from exact arithmetic on a box, in any order of the sums."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from netproof.arithmetic.rounding import DEFAULT_FUNCTION_ERROR
from netproof.checker import tables as t
from netproof.checker import units as u
from netproof.checker.claim import claims
from netproof.checker.rule import new_work
from netproof.model.network import Floats, Network
from netproof.model.specification import Point, Region, Specification
from netproof.model.verdict import Arithmetic
from netproof.search.bounds import new_insight, tighten_bent_units
from netproof.search.tape import new_tape


@dataclass(frozen=True)
class Budget:
    """Every entry is infinite if a value may overflow."""

    layers: tuple[float, ...]  # the largest error that each layer can add to one of its units
    outputs: tuple[float, ...]  # bounds on |binary32 - exact| at the same binary32 input


def rounding_budget(
    network: Network, lower: Point, upper: Point, function_error: Fraction = DEFAULT_FUNCTION_ERROR
) -> Budget:
    """The two runs differ by a sum over units: the error made there, times a product of weights
    and chord slopes. The cell's intervals hold both runs, so they bound those slopes."""
    box = Specification(network.inputs, network.outputs, (Region("box", lower, upper, ()),))
    claim = next(claims(network, box, frozenset(Arithmetic), function_error))
    net, cell = claim.net, claim.first_cell()
    if network.float32_refusal or not claim.stays_in_range(cell):
        return Budget((math.inf,) * len(network.layers), (math.inf,) * network.outputs)
    reach = new_insight(net, claim.rows).reach
    tighten_bent_units(net, cell, new_work(net), reach, new_tape(len(cell), 1, 0, 1))

    sizes = np.maximum(-cell[:, u.LOWEST], cell[:, u.HIGHEST])
    deltas = net.units[:, t.RELATIVE] * sizes + net.units[:, t.ABSOLUTE]
    slope, slope_radius = _slopes(net.units, cell)
    steepest = np.abs(slope) + slope_radius

    # How much each output moves with each variable, as a centre and a radius.
    centre, radius = np.zeros((2, network.outputs, len(cell)))
    centre[:, network.starts[-2] :] = np.eye(network.outputs)
    for number, layer in reversed(list(enumerate(network.layers, start=1))):
        own, columns = slice(*network.starts[number : number + 2]), network.columns(layer)
        spread = np.abs(centre[:, own]) * (slope_radius[own] + net.slack * steepest[own])
        spread += radius[:, own] * steepest[own] * (1 + net.slack)
        centre[:, columns] += (centre[:, own] * slope[own]) @ layer.weights
        radius[:, columns] += spread @ np.abs(layer.weights)
    added = steepest * cell[:, u.ERROR] + deltas
    outputs = (np.abs(centre) + radius) @ added * (1 + net.slack) + t.TINY
    layers = np.maximum.reduceat(added, network.starts[1:-1])
    return Budget(tuple(layers.tolist()), tuple(np.nan_to_num(outputs, nan=math.inf).tolist()))


def _slopes(units: Floats, cell: Floats) -> tuple[Floats, Floats]:
    """The centre and radius of the slopes that a chord of each activation can have."""
    low, high = cell[:, u.LOWER], cell[:, u.UPPER]
    first = np.where(low < 0, units[:, t.LEFT], units[:, t.RIGHT])
    last = np.where(high > 0, units[:, t.RIGHT], units[:, t.LEFT])
    flattens = (units[:, t.SMOOTH] > 0) | (low < units[:, t.FLOOR]) | (high > units[:, t.CEILING])
    first[flattens], last[units[:, t.SMOOTH] == 1] = 0.0, 0.25
    return (first + last) / 2, np.abs(last - first) / 2
