"""Refutations in rational arithmetic, for bounds that are exactly tight and so leave no room for an
error allowance: the Lagrangian bound of `rule.py`, and interval bound propagation (IBP)."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from fractions import Fraction

import numpy as np

from netproof.checker.cell import Cell
from netproof.checker.claim import Claim
from netproof.checker.sectors import chord_slopes
from netproof.model.curve import Interval, Undefined
from netproof.model.exact import shortened
from netproof.model.maps import Integers
from netproof.model.network import Layer, Network
from netproof.model.specification import Row

_MOST_BITS = 2**18  # in the common denominator of a step's entries


def input_interval(claim: Claim, cell: Cell, i: int) -> Interval:
    """Exact bounds on input i. The cell's are rounded outward, so the region's may be tighter."""
    low, high = Fraction(cell.lower[i]), Fraction(cell.upper[i])
    if claim.rounds_inputs:
        return low, high
    return max(low, claim.region.lower[i]), min(high, claim.region.upper[i])


def _is_finite(cell: Cell, variables: list[int] | slice = slice(None)) -> bool:
    """Whether these variables' bounds are finite. In range they are, unless bounds have crossed."""
    columns = cell.lower, cell.upper, cell.post_lower, cell.post_upper, cell.error
    return bool(np.isfinite([column[variables] for column in columns]).all())


def _are_modest_rationals(numbers: Iterable[object]) -> bool:
    common = 1
    for number in numbers:
        if not isinstance(number, Fraction | int):
            return False
        if (common := math.lcm(common, number.denominator)).bit_length() > _MOST_BITS:
            return False
    return True


def refutes_exactly(claim: Claim, cell: Cell, case: int, entries: Mapping[int, Fraction]) -> bool:
    """Whether the Lagrangian bound refutes a case, as a Farkas certificate does. `entries` has each
    unit's multiplier, and at `variables + r` the weight of row r. All others are 0."""
    if not (_is_finite(cell) and _are_modest_rationals(entries.values())):
        return False
    network, g = claim.network, defaultdict[int, Fraction](Fraction)
    total, is_strict, on_inputs = Fraction(0), False, defaultdict[int, Fraction](Fraction)
    for r, row in enumerate(claim.rows(case), network.starts[-1]):
        if (weight := entries.get(r, Fraction(0))) < 0:
            return False
        is_strict |= row.strict and weight > 0
        total += weight * row.constant
        for i, coefficient in claim.terms(row):
            g[i] += weight * coefficient
        for i, coefficient in row.inputs:
            on_inputs[i] += weight * coefficient
    total = claim.constant(Row((), tuple(on_inputs.items()), total, is_strict))
    for source, layer in reversed(list(enumerate(network.layers, start=1))):
        for unit, i in enumerate(range(*network.starts[source : source + 2])):
            m = entries.get(i, Fraction(0))
            if m or g.get(i):
                total += _lagrangian_term(claim, cell, layer, unit, i, g[i], m)
            if m and layer.is_product:
                return False
            if m:
                errs = layer.curve.has_ties or (claim.is_rounded and not layer.is_exact)
                eps = Fraction(cell.error[i] if errs else 0)
                total += m * Fraction(layer.bias[unit]) - abs(m) * eps
                for j, weight in _reads(claim, layer, unit):
                    g[j] += m * weight
    for i in range(network.inputs):
        low, high = input_interval(claim, cell, i)
        if low > high:
            return True
        total += min(g[i] * low, g[i] * high)
    return total > 0 or (total == 0 and is_strict)


def _lagrangian_term(
    claim: Claim, cell: Cell, layer: Layer, unit: int, i: int, g: Fraction, m: Fraction
) -> Fraction:
    """A lower bound on `g·h - m·z` for variable i: the exact minimum if its curve is piecewise
    linear and does not round, and otherwise from the cell's separate bounds on h and on z."""
    low, high, p = Fraction(cell.lower[i]), Fraction(cell.upper[i]), layer.parameters[unit].tolist()
    if layer.curve.is_rational and not _curve_rounds(claim, layer):
        kinks = [Fraction(kink) for kink in layer.curve.kinks(p) if low < kink < high]
        return min(g * layer.curve.at(z, p)[0] - m * z for z in (low, high, *kinks))
    post_lower, post_upper = Fraction(cell.post_lower[i]), Fraction(cell.post_upper[i])
    return min(g * post_lower, g * post_upper) - max(m * low, m * high)


def _curve_rounds(claim: Claim, layer: Layer) -> bool:
    curve = layer.curve
    return (
        claim.is_rounded and not layer.is_exact and bool(curve.roundings or curve.is_approximated)
    )


def _reads(claim: Claim, layer: Layer, unit: int) -> Iterator[tuple[int, Fraction]]:
    """Each variable that a unit's sum reads, with its weight."""
    row = layer.map.rows(np.array([unit]))
    variables = claim.network.columns(layer)[row.columns].tolist()
    return zip(variables, map(Fraction, row.values.tolist()), strict=True)


def _range_reads(
    claim: Claim, cell: Cell, layer: Layer, unit: int
) -> list[tuple[int, list[Fraction]]]:
    """Each variable that a unit reads, with numbers between which its weight lies. Over the reals,
    a difference of twins is D times a slope."""
    if (sector := layer.sector) and not claim.is_rounded:
        units = np.array([unit])
        slopes = chord_slopes(claim.network, sector, units, cell.lower, cell.upper)[:, 0]
        if np.isfinite(slopes).all():
            weights = [Fraction(slope) - Fraction(sector.slope) for slope in slopes]
            return [(claim.network.starts[sector.change] + unit, weights)]
    return [(j, [weight]) for j, weight in _reads(claim, layer, unit)]


def _factors(network: Network, layer: Layer, unit: int) -> Integers:
    """[2, terms]: the variables whose products a unit sums."""
    return network.columns(layer)[layer.map.layout[0][:, unit]]


def refutes_by_range(claim: Claim, cell: Cell, case: int, r: int, first: int) -> bool:
    """Whether row r of a case fails on the bounds that exact IBP gives from source `first` on.
    Unlike the Lagrangian bound, this uses the fact that rounding is monotone."""
    row = claim.rows(case)[r]
    try:
        ranges = exact_ranges(claim, cell, {i for i, _ in claim.terms(row)}, first)
    except NoExecution:
        return True
    if ranges is None:
        return False
    terms = (min(c * end for end in ranges[i]) for i, c in claim.terms(row))
    least = sum(terms, claim.constant(row))
    return least > 0 or (least == 0 and row.strict)


class NoExecution(Exception):
    """A unit was split to a side of a tie that its exact argument cannot reach."""


def exact_ranges(
    claim: Claim, cell: Cell, variables: set[int], first: int
) -> dict[int, Interval] | None:
    """Of these variables and all that they need, unless the cell's bounds are not finite."""
    network, needed, units = claim.network, set(variables), []
    for source in reversed(range(max(first, 1), len(network.widths))):
        start, layer = network.starts[source], network.layers[source - 1]
        for i in needed.intersection(range(start, start + layer.units)):
            if not layer.is_product:
                units.append((i, layer, i - start, _range_reads(claim, cell, layer, i - start)))
                needed.update(j for j, _ in units[-1][3])
            elif layer.is_exact:  # any other product keeps the range that the cell has
                units.append((i, layer, i - start, []))
                needed.update(_factors(network, layer, i - start).ravel().tolist())
    if not _is_finite(cell, list(needed)):
        return None
    ranges = {i: (Fraction(cell.post_lower[i]), Fraction(cell.post_upper[i])) for i in needed}
    ranges |= {i: input_interval(claim, cell, i) for i in needed if i < network.inputs}
    for i, layer, unit, own in reversed(units):
        pairs = _factors(network, layer, unit).T.tolist() if layer.is_product else []
        reads = own + [(a, list(ranges[b])) for a, b in pairs]
        moved = Fraction(cell.error[i] * layer.curve.has_ties)  # see `curves/quantise.py`
        low, high = Fraction(cell.lower[i]) - moved, Fraction(cell.upper[i]) + moved
        if not (claim.is_rounded and layer.extra_roundings):
            bias, is_rounded = Fraction(layer.bias[unit]), claim.is_rounded and not layer.is_exact
            products = [(bias, bias), *([w * h for w in ws for h in ranges[j]] for j, ws in reads)]
            low = max(low, _least_sum([min(ends) for ends in products], is_rounded))
            high = min(high, -_least_sum([-max(ends) for ends in products], is_rounded))
        if not _curve_rounds(claim, layer):
            with suppress(Undefined):  # only where intervals have crossed
                ends = layer.curve.enclose(low, high, layer.parameters[unit].tolist())
                ranges[i] = ends if network.is_piecewise_linear else shortened(ends)
        if layer.curve.has_ties:  # only the cell knows which side of a tie a split has kept
            ends = Fraction(cell.post_lower[i]), Fraction(cell.post_upper[i])
            ranges[i] = max(ranges[i][0], ends[0]), min(ranges[i][1], ends[1])
            if ranges[i][0] > ranges[i][1]:
                raise NoExecution
    return ranges


def _least_sum(terms: list[Fraction], is_rounded: bool) -> Fraction:
    """A lower bound on any sum of terms that are at least these. On a coarse enough grid, binary32
    adds exactly in any order, and larger terms cannot give a smaller sum."""
    if is_rounded:
        top, bottom = sum(map(abs, terms), Fraction(0)).as_integer_ratio()
        grain = Fraction(2) ** max(top.bit_length() - bottom.bit_length() - 25, -149)
        while sum(abs(term // grain) for term in terms) > 2**24:
            grain *= 2
        terms = [term // grain * grain for term in terms]
    return sum(terms, Fraction(0))
