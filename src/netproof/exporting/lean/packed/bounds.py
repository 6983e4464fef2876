"""The bounds that `Netproof/Checker` can confirm, and the multipliers with which it does."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from netproof.exporting.lean.packed.nodes import GridUnit


@dataclass(frozen=True)
class GridBounds:
    lower: int
    upper: int
    slack: int


class BoundedUnit:
    """A node within bounds."""

    def __init__(self, node: GridUnit, bounds: GridBounds, unit: int) -> None:
        self.node, self.bounds = node, bounds
        curve, lower, upper = node.curve, bounds.lower, bounds.upper
        kinks = [kink for kink, _ in curve.hinges if lower < kink < upper]
        error = curve.relative * max(upper, -lower) + curve.absolute
        # At each corner: the least and greatest h, and the least and greatest sum of products.
        self.corners = [
            (
                math.floor(curve.at(z) - error),
                math.ceil(curve.at(z) + error),
                unit * math.floor(z) - node.bias - bounds.slack,
                unit * math.ceil(z) - node.bias + bounds.slack,
            )
            for z in (lower, upper, *kinks)
        ]
        self.lowest = min(corner[0] for corner in self.corners)
        self.highest = max(corner[1] for corner in self.corners)
        self.size = max(self.highest, -self.lowest)

        chord = curve.slope_after(lower)
        if kinks:
            chord = Fraction(curve.at(upper) - curve.at(lower), upper - lower)
        pieces = (curve.slope, 1) if kinks and curve.follows_hint else (chord, chord)
        # For g > 0; then for g < 0, without and with the hint STEEP.
        self.slopes = [(s.numerator, s.denominator * unit) for s in (chord, *pieces)]

    def multiplier(self, g: int, steep: bool) -> int:
        top, bottom = self.slopes[0 if g > 0 else 1 + steep]
        return (2 * g * top + bottom) // (2 * bottom)

    def gain(self, g: int, m: int) -> int:
        """An upper bound on g·h - m·sum."""
        h, total = int(g > 0), 2 + (m < 0)
        return max(g * corner[h] - m * corner[total] for corner in self.corners)


@dataclass(frozen=True)
class Walk:
    """One use of the rule."""

    bound: int
    multipliers: list[int]  # the latest variable's first
    norm: int  # no lane of the packed form exceeds this
    live: int  # how many variables cost the kernel more than a glance


def walk(
    entries: Sequence[BoundedUnit],
    steep: Sequence[bool],
    terms: Iterable[tuple[int, int]],
    given: Mapping[int, int] | None = None,
    work_out_the_rest: bool = True,
) -> Walk:
    """An upper bound on terms·h, by back-substitution where no multiplier is given."""
    g = [0] * len(entries)
    bound = norm = live = 0
    for variable, coefficient in terms:
        g[variable] += coefficient
        norm += abs(coefficient)
    multipliers = []
    for i in reversed(range(len(entries))):
        entry, m = entries[i], 0
        if given and i in given:
            m = given[i]
        elif work_out_the_rest and entry.size and entry.node.terms:
            m = entry.multiplier(g[i], steep[i])
        multipliers.append(m)
        if m or entry.size:
            live += 1
            bound += entry.gain(g[i], m)
        if m:
            norm += abs(m) * entry.node.norm
            for j, weight in entry.node.terms:
                g[j] += m * weight
    return Walk(bound, multipliers, norm, live)


def interval(entries: Sequence[BoundedUnit], node: GridUnit, sign: int) -> int:
    """An upper bound on sign·(the node's sum of products)."""
    return sum(
        sign * weight * (entries[j].highest if sign * weight > 0 else entries[j].lowest)
        for j, weight in node.terms
    )


def least_slack(entries: Sequence[BoundedUnit], node: GridUnit, grid: int) -> int:
    """The least that `Scale.covers` allows."""
    if node.noise is not None:
        return node.noise
    count = 1 + sum(entries[j].size > 0 for j, _ in node.terms)
    mass = sum(abs(weight) * entries[j].size for j, weight in node.terms) + abs(node.bias)
    return -(-count * (mass + count * (grid << 23)) // (2**24 - count))
