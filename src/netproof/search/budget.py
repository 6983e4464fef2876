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
from netproof.model.network import Activation, Network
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
    """An error entering a unit leaves it multiplied by at most its steepest slope on the box."""
    box = Specification(network.inputs, network.outputs, (Region("box", lower, upper, ()),))
    claim = next(claims(network, box, frozenset(Arithmetic), function_error))
    net, cell = claim.net, claim.first_cell()
    if network.float32_refusal or not claim.stays_in_range(cell):
        return Budget((math.inf,) * len(network.layers), (math.inf,) * network.outputs)
    reach = new_insight(net, claim.rows).reach
    tighten_bent_units(net, cell, new_work(net), reach, new_tape(len(cell), 1, 0, 1))

    units, low, high = net.units, cell[:, u.LOWER], cell[:, u.UPPER]
    slopes = np.maximum(
        np.abs(units[:, t.LEFT]) * (low < 0), np.abs(units[:, t.RIGHT]) * (high > 0)
    )
    sizes = np.maximum(-cell[:, u.LOWEST], cell[:, u.HIGHEST])
    deltas = units[:, t.RELATIVE] * sizes + units[:, t.ABSOLUTE]
    errors, added = np.zeros(len(cell)), []
    for number, layer in enumerate(network.layers, start=1):
        own = slice(*network.starts[number : number + 2])
        slope = slopes[own] * (0.25 if layer.activation is Activation.SIGMOID else 1.0)
        fresh = slope * cell[own, u.ERROR] + deltas[own]
        carried = slope * (np.abs(layer.weights) * errors[network.columns(layer)]).sum(axis=1)
        errors[own] = (fresh + carried) * (1 + net.slack) + t.TINY  # for this sum's own rounding
        added.append(float(fresh.max()))
    return Budget(tuple(added), tuple(errors[network.starts[-2] :].tolist()))
