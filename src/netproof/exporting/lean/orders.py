"""What the direct checker is told: each region's grid, precisions and stages, and then the
certificate's steps.

Nothing here is trusted. A poor choice can only make Lean reject a proof.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from netproof.checker.claim import Claim
from netproof.checker.sectors import twins_of
from netproof.exporting.lean.models import is_plain
from netproof.exporting.lean.nodes import input_range, step_below
from netproof.exporting.lean.terms import Call, LeanValue, Some, call
from netproof.exporting.lean.words import BINARY32
from netproof.model import certificate as c
from netproof.model.curve import Hinge
from netproof.model.maps import Floats, Integers
from netproof.model.network import Activation, Layer, Network

SLOPE_UNIT = 2**24
_GRID = 2**160  # finer than the least binary32 number
_LARGEST_ODD_FACTOR = 2**160
Multiplier = float | Fraction
_FLAT = Some(0)


def grid_for(claim: Claim) -> int:
    """An exactly tight proof needs every number of the claim on the grid."""
    region, factor = claim.region, 1
    numbers = {*region.lower, *region.upper}
    numbers.update(row.constant for rows in (region.constraints, *region.cases) for row in rows)
    for layer in claim.network.layers:
        if layer.activation == Activation.DIVIDE:
            numbers.update(1 / Fraction(divisor) for divisor in set(layer.parameters.flat))
    for bottom in sorted({number.denominator for number in numbers}):
        if (larger := math.lcm(factor, bottom // (bottom & -bottom))) <= _LARGEST_ODD_FACTOR:
            factor = larger
    return _GRID * factor


def plan_term(claim: Claim, grid: int, pieces: tuple[int, int]) -> LeanValue:
    """`pieces` says how finely a smooth curve is cut, at first and then if that fails."""
    network = claim.network
    # A product's weights are values on the grid, so its multipliers are that much smaller.
    more = grid.bit_length() * any(layer.is_product for layer in network.layers)
    # Compiled numbers are fast up to 63 bits.
    quick = 30, 26 + more, (pieces[0], grid.bit_length() - 25), False
    careful = 200, 200 + more, (pieces[1], 0), True
    stages: list[LeanValue] = [(0, network.inputs, call("stop"), call("stop"), [])]
    for source, layer in enumerate(network.layers, start=1):
        hints = map(call, _hints(layer))
        stages.append((network.starts[source], layer.units, *hints, [*_sector(network, source)]))
    return grid, [*_ranges(claim, grid)] if is_plain(network) else [], quick, careful, stages


def _hints(layer: Layer) -> tuple[str, str]:
    """Without the certificate's `STEEP`, and with it."""
    if isinstance(layer.curve, Hinge):
        return "left", "right"
    return "chord", "stop" if layer.curve.is_bridge or layer.curve.is_stepped else "chord"


def _ranges(claim: Claim, grid: int) -> Iterator[LeanValue]:
    for ends in zip(claim.region.lower, claim.region.upper, strict=True):
        found = input_range(*ends, claim.arithmetics, grid)
        low, high = found.rounded_ends or (0.0, 0.0)
        low_word, high_word = BINARY32.bits([low, high])
        yield found.lower, found.upper, low_word, step_below(low), high_word, step_below(-high)


def _sector(network: Network, source: int) -> Iterator[LeanValue]:
    """The fact about twins, from the rule. With one slope on both, all but `D` cancels; and on
    each side of the kink, `h' - slope·z'` is 0 while `slope·z - h` is at most 0."""
    sector = network.layers[source - 1].sector
    if sector is None:
        return
    twin = network.layers[sector.first - 1]
    for unit, parameters in enumerate(twin.parameters):
        first, second, change = twins_of(network, sector, np.array(unit)).tolist()
        i = network.starts[source] + unit
        # A second layer of the same sector reads the first, which lies just before it.
        through = [] if sector.slope else [(i - twin.units, Some(SLOPE_UNIT), 0)]
        stop = change, Some(0), 0
        for flip, leader in (False, second), (True, first):
            yield call("narrow", i, flip, call("rule", 0, [*through, stop]), None)
            if isinstance(twin.curve, Hinge):
                sides = (
                    call("rule", 0, [*through, (second, slope, 0), (first, slope, 0), stop])
                    for left in [round(float(twin.curve.left(parameters)) * SLOPE_UNIT)]
                    for slope in (Some(left), Some(SLOPE_UNIT))
                )
                yield call("narrow", i, flip, call("cases", leader, 0, *sides), None)


class _Goal(NamedTuple):
    cases: int
    chosen: Integers
    due: list[Call]  # before its next step, unless that renews everything
    lemmas: int = 0


def orders(claim: Claim, proof: c.Steps, grid: int) -> Iterator[Call]:
    """The reference checker must have accepted the proof."""
    return _Walk(claim, grid).over(proof)


def _step(name: str, *arguments: LeanValue) -> Call:
    return call("step", call(name, *arguments))


class _Walk:
    def __init__(self, claim: Claim, grid: int) -> None:
        self._claim, self._grid, self._starts = claim, grid, claim.network.starts
        self._goals: list[_Goal] = []
        self._is_plain = is_plain(claim.network)
        self._products: list[list[int]] = [[] for _ in claim.network.widths]
        for number, layer in enumerate(claim.network.layers, start=1):
            for source in layer.sources if layer.is_product else ():
                self._products[source].append(number)

    def over(self, proof: c.Steps) -> Iterator[Call]:
        first_cell = call("visit", [(k, Some([]), 0, []) for k in range(len(self._products))])
        self._goals = [_Goal(len(self._claim.region.cases), np.zeros(0, np.int64), [first_cell])]
        for piece in proof.pieces():
            for step in c.steps_of(piece, self._starts[-1], lambda: len(self._goals[-1].chosen)):
                goal = self._goals[-1]
                if goal.due:
                    yield from () if step.kind == c.TIGHTEN else goal.due
                    self._goals[-1] = goal._replace(due=[])
                yield from self._take(step)
        if self._goals:
            yield from (first_cell, _step("done"))

    def _take(self, step: c.Step) -> Iterator[Call]:
        goals, goal = self._goals, self._goals[-1]
        match step.kind:
            case c.TIGHTEN:
                yield self._tighten(step)
            case c.SPLIT_BELOW_FIRST | c.SPLIT_ABOVE_FIRST:
                i, value = int(step.indices[0]), Fraction(step.numbers[0]) * self._grid
                due = self._follow_factors(bisect_right(self._starts, i) - 1)
                goals[-1:] = [goal._replace(due=due)] * 2
                yield _step("split", i, value, step.kind == c.SPLIT_BELOW_FIRST)
            case c.FOCUS:
                goals[-1:] = goal._replace(cases=goal.cases - 1), goal._replace(cases=1)
                yield _step("focus", step.target)
            case c.LEMMA:
                goals[-1:] = [goal._replace(lemmas=goal.lemmas + 1)] * 2
                terms = zip(step.indices[:-1].tolist(), step.numbers[:-1].tolist(), strict=True)
                yield _step("assume", [*terms], Fraction(step.numbers[-1]) * self._grid)
            case c.CHOOSE:
                goals[-1] = goal._replace(chosen=step.indices)
            case c.RENEW:
                yield call("visit", [(step.target, Some(step.indices.tolist()), 0, [])])
                yield from self._follow_factors(step.target)
            case c.BOUND:
                yield _step("change", [*self._bounds(step, goal.chosen)])
                yield from self._follow_factors(step.target)
            case _:
                is_last = step.target == c.EVERY_CASE or goal.cases == 1
                goals[-1:] = [] if is_last else [goal._replace(cases=goal.cases - 1)]
                yield from self._refute(step, goal.chosen, goal.lemmas)

    def _follow_factors(self, source: int) -> list[Call]:
        """Lean relaxes a product when it is renewed, and the certificate each time it is used."""
        readers = self._products[source]
        return [call("visit", [(k, None, 0, []) for k in readers])] if readers else []

    def _tighten(self, step: c.Step) -> Call:
        starts, network = self._starts, self._claim.network
        steep, rebound = (
            np.flatnonzero(step.hints[: starts[-1]] & bit).tolist() for bit in (c.STEEP, c.REBOUND)
        )
        visits: list[LeanValue] = [(0, Some([]), 0, [])]
        for source in range(1, len(starts) - 1):
            first, last = starts[source] - 1, starts[source + 1] - 1
            own = [it[bisect_right(it, first) : bisect_right(it, last)] for it in (steep, rebound)]
            cut_layer = network.cut_layer_before(source, step.target)
            visits.append((source, Some(own[0]), starts[cut_layer + 1], own[1]))
        return call("visit", visits)

    def _bounds(self, step: c.Step, chosen: Integers) -> Iterator[Call]:
        earlier = chosen < self._starts[step.target]
        lanes = zip(step.indices.tolist(), step.numbers, step.slopes[earlier].T, strict=True)
        for side, stated, slopes in lanes:
            choices = [(i, slope, 0) for i, slope in _slopes(chosen[earlier], slopes).items()]
            most = Some(math.ceil(-Fraction(stated) * self._grid))
            yield call("narrow", side // 2, side % 2 == 0, call("rule", 0, choices[::-1]), most)

    def _refute(self, step: c.Step, chosen: Integers, lemmas: int) -> Iterator[Call]:
        variables, scale, stop = self._starts[-1], 1, self._starts[1]
        entries: dict[int, Multiplier] = {}
        for i, number in zip(step.indices.tolist(), step.numbers.tolist(), strict=True):
            entries[i] = number + (entries.get(i, 0) if i >= variables else 0)
        if step.kind == c.REFUTE_BY_RANGE:
            stages = range(max(int(step.numbers[0]), 1), len(self._products))
            yield call("visit", [(k, None, 0, []) for k in stages])
            entries, stop, slopes = dict.fromkeys(entries, 1), variables, {}
        elif step.kind == c.REFUTE_EXACTLY:
            entries, slopes = dict(step.exact), dict.fromkeys(range(stop, variables), _FLAT)
        elif step.kind == c.REFUTE:
            slopes = {i: _FLAT for i in entries if i < variables}
        else:
            slopes = _slopes(chosen, step.slopes[:, 0])
        rows = self._claim.rows(step.target)
        weights = [entries.pop(variables + r, 0) for r in range(len(rows))]
        if step.kind in (c.REFUTE, c.REFUTE_BY_SLOPES):  # Lean has the latest lemma first
            last = variables + len(rows) + lemmas - 1
            used = {last - i: entries.pop(i) for i in list(entries) if i >= variables}
            weights += [used.get(n, 0) for n in range(max(used, default=-1) + 1)]
        bottoms = [math.lcm(*(a.denominator for _, a in r.outputs + r.inputs)) for r in rows]
        if step.kind in (c.REFUTE_EXACTLY, c.REFUTE_BY_RANGE):
            numbers = (Fraction(number) for number in (*weights, *entries.values()))
            scale = math.lcm(*(a.denominator for a in numbers)) * math.lcm(*bottoms)
        elif (heaviest := max(weights, default=0)) > 0:  # short multipliers are made for about 1
            shift = -math.frexp(heaviest)[1]
            weights = [math.ldexp(weight, shift) for weight in weights]
            entries = {i: math.ldexp(offset, shift) for i, offset in entries.items()}
        if self._is_plain:  # whose rows Lean scales to integers
            weights[: len(rows)] = [
                Fraction(w) / b if b > 1 else w for w, b in zip(weights, bottoms, strict=False)
            ]
        case = None if step.target == c.EVERY_CASE else Some(step.target)
        yield _step("refute", case, weights, scale, stop, _choices(slopes, entries))


def _slopes(chosen: Integers, slopes: Floats) -> dict[int, Some]:
    is_given = np.isfinite(slopes)
    whole = (slopes[is_given] * SLOPE_UNIT).astype(np.int64).tolist()
    return dict(zip(chosen[is_given].tolist(), map(Some, whole), strict=True))


def _choices(slopes: Mapping[int, Some], offsets: Mapping[int, Multiplier]) -> list[LeanValue]:
    units = sorted({*slopes, *offsets}, reverse=True)
    return [(i, slopes.get(i), offsets.get(i, 0)) for i in units]
