"""What splitting each input of a cell is worth, by its share in the looseness of a bound."""

import math

from netproof.checker.fast import rule
from netproof.checker.fast import tables as t
from netproof.checker.fast import units as u
from netproof.checker.fast.rule import Work
from netproof.checker.fast.tables import Net
from netproof.jit.compiled import inlined, subroutine
from netproof.jit.lanes import WIDTH
from netproof.model.curve import TINY
from netproof.model.maps import Floats
from netproof.search.cellwise.bounds import Insight, is_unstable, middle_gap


@subroutine
def score_inputs(
    net: Net, cell: Floats, work: Work, insight: Insight, lane: int, ignored: int
) -> float:
    """Credit each input with its share in widening the units that cost this lane's bound most.

    An unstable unit i costs `|g_i|·gap_i`, and input j gets `cost_i·reach[i, j] / width_i` of that.
    Returns the whole cost: the most that splitting could gain.
    """
    whole, is_owed = 0.0, False
    for k in range(len(net.layers)):
        for place in range(work.place[net.layers[k, t.START]], work.place[net.layers[k, t.STOP]]):
            i, g = work.live[place], work.g[place * WIDTH + lane]
            if is_unstable(net.units, cell, i):
                tilt = cell[i, u.SLOPE_ABOVE] - cell[i, u.SLOPE_BELOW]
                gap = cell[i, u.SHIFT_ABOVE] - cell[i, u.SHIFT_BELOW] - tilt * net.units[i, t.BIAS]
                if net.units[i, t.SMOOTH]:  # the gap at 0 is the widest only for a hinge
                    gap = middle_gap(net.units, cell, i)
                cost = abs(g * gap) * (1e-9 if i == ignored else 1.0)
                is_owed |= _charge(net, cell, insight, i, cost)
                whole += cost
            if net.layers[k, t.FORM] == t.PAIRS:
                m = abs(g * cell[i, u.SLOPE_BELOW if g > 0 else u.SLOPE_ABOVE])
                for entry in range(net.entry_starts[i], net.entry_starts[i + 1]):
                    a, b = net.reads[entry, 0], net.reads[entry, 1]
                    cost = m * rule.midpoint(cell, a)[1] * rule.midpoint(cell, b)[1]
                    is_owed |= _charge(net, cell, insight, a, cost)
                    is_owed |= _charge(net, cell, insight, b, cost)
                    whole += 2 * cost
    if is_owed:
        _trace_owed(net, cell, insight)
    return whole


@inlined
def _charge(net: Net, cell: Floats, insight: Insight, i: int, cost: float) -> bool:
    """Returns whether the cost is left for `_trace_owed`."""
    if is_unstable(net.units, cell, i) and not insight.reach.is_relay[i]:
        _credit(cell, insight, i, cost)
        return False
    insight.owed[i] += cost
    return cost > 0


@subroutine
def _trace_owed(net: Net, cell: Floats, insight: Insight) -> None:
    """A unit that only IBP bounds has no `reach`. Its cost goes back to what it reads, by
    their shares in its width, until it comes to a factor or an input."""
    owed = insight.owed
    for k in range(len(net.layers) - 1, -1, -1):
        start, stop, first = net.layers[k, t.START], net.layers[k, t.STOP], net.layers[k, t.FIRST]
        for i in range(start, stop):
            cost, owed[i] = owed[i], 0.0
            if cost == 0:
                continue
            if net.units[i, t.ROLE] == t.FACTOR and not insight.reach.is_relay[i]:
                _credit(cell, insight, i, cost)
                continue
            share = 2 * cost / (cell[i, u.UPPER] - cell[i, u.LOWER] + TINY)
            for j in range(first, net.layers[k, t.LAST] if net.layers[k, t.FORM] == t.BLOCK else 0):
                weight = net.weights[
                    net.layers[k, t.OFFSET] + (j - first) * (stop - start) + i - start
                ]
                owed[j] += share * abs(weight) * rule.midpoint(cell, j)[1]
            for entry in range(net.entry_starts[i], net.entry_starts[i + 1]):
                a, b = net.reads[entry, 0], net.reads[entry, 1]
                (at_a, radius_a), (at_b, radius_b) = rule.midpoint(cell, a), rule.midpoint(cell, b)
                if net.layers[k, t.FORM] == t.PAIRS:
                    owed[a] += share * (abs(at_b) + radius_b / 2) * radius_a
                    owed[b] += share * (abs(at_a) + radius_a / 2) * radius_b
                else:
                    owed[a] += share * abs(net.entry_weights[entry]) * radius_a
    for i in range(net.layers[0, t.START]):
        insight.scores[i] += owed[i] / (cell[i, u.UPPER] - cell[i, u.LOWER] + TINY)
        owed[i] = 0.0


@subroutine
def score_by_widths(net: Net, cell: Floats, insight: Insight, sources: int) -> None:
    """Where no bound tells which units matter, credit all unstable ones in the first sources."""
    for i in range(net.layers[0, t.START], net.layers[min(sources, len(net.layers)) - 1, t.STOP]):
        if is_unstable(net.units, cell, i) and cell[i, u.UPPER] - cell[i, u.LOWER] < math.inf:
            _credit(cell, insight, i, 1.0)


@inlined
def _credit(cell: Floats, insight: Insight, i: int, cost: float) -> None:
    share = cost / (cell[i, u.UPPER] - cell[i, u.LOWER] + TINY)
    for column in range(len(insight.reach.inputs)):
        insight.scores[insight.reach.inputs[column]] += share * insight.reach.sizes[i, column]
