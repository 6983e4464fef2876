"""A certificate's steps, as the orders that the direct checker takes.

Nothing here is trusted. A poor choice can only make Lean reject a proof.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import cache
from itertools import repeat
from typing import NamedTuple

import numpy as np

from netproof.checker.claim import Claim
from netproof.checker.codes import first_quantisers
from netproof.exporting.lean.plans import SLOPE_UNIT
from netproof.exporting.lean.terms import Call, LeanValue, Some, call
from netproof.model import certificate as c
from netproof.model.curves.quantise import STEP
from netproof.model.maps import Floats, Integers

Multiplier = float | Fraction
_FLAT = Some(0)


class _Goal(NamedTuple):
    cases: int
    chosen: Integers
    due: list[Call]  # before its next step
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
        self._stages = len(claim.network.widths) + claim.rounds_inputs
        self._stops = cache(self._stops_for)

    def over(self, proof: c.Steps) -> Iterator[Call]:
        first_cell = call("visit", [(k, Some([]), 0, []) for k in range(self._stages)])
        self._goals = [_Goal(len(self._claim.region.cases), np.zeros(0, np.int64), [first_cell])]
        for piece in proof.pieces():
            for step in c.steps_of(piece, self._starts[-1], lambda: len(self._goals[-1].chosen)):
                if (goal := self._goals[-1]).due:
                    is_idle = step.kind == c.TIGHTEN and goal.due[0] is first_cell
                    yield from () if is_idle else goal.due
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
                i, value = int(step.indices[0]), Fraction(step.numbers[0])
                goals[-1:] = [goal._replace(due=self._confined(i))] * 2
                is_below_first = step.kind == c.SPLIT_BELOW_FIRST
                yield _step("split", i, value * self._grid, self._rises(i, value), is_below_first)
            case c.FOCUS:
                goals[-1:] = goal._replace(cases=goal.cases - 1), goal._replace(cases=1)
                yield _step("focus", step.target)
            case c.LEMMA:
                goals[-1:] = [goal._replace(lemmas=goal.lemmas + 1)] * 2
                terms = zip(step.indices[:-1].tolist(), step.numbers[:-1].tolist(), strict=True)
                yield _step("assume", [*terms], float(step.numbers[-1]))
            case c.CHOOSE:
                goals[-1] = goal._replace(chosen=step.indices)
            case c.RENEW:
                visits: list[LeanValue] = [
                    (step.target, Some(np.unique(step.indices).tolist()), 0, [])
                ]
                yield call("visit", visits + self._point(step.target))
            case c.BOUND:
                yield _step("change", [*self._bounds(step, goal.chosen)])
            case c.RUN_CODES:
                goals.pop()
                sources = first_quantisers(self._claim.network)
                units = [i for s in sources for i in range(*self._starts[s : s + 2])]
                yield _step("exhaust", units, min(units, default=0))
            case _:
                is_last = step.target == c.EVERY_CASE or goal.cases == 1
                goals[-1:] = [] if is_last else [goal._replace(cases=goal.cases - 1)]
                yield from self._refute(step, goal.chosen, goal.lemmas)

    def _confined(self, i: int) -> list[Call]:
        if i not in (region := self._claim.region).integers:
            return []
        group = next((group for group in region.one_hot if i in group), ())
        return [_step("change", [call("confine", j) for j in (i, *group)])]

    def _rises(self, i: int, value: Fraction) -> bool:
        """Whether a tie there gets the code above it."""
        if not (source := bisect_right(self._starts, i) - 1):
            return False
        if (layer := self._claim.network.layers[source - 1]).curve.is_stepped:
            return value // Fraction(layer.parameters[i - self._starts[source], STEP]) % 2 == 1
        return layer.activation == "floor"

    def _point(self, after: int) -> list[LeanValue]:
        """The stage of the real point follows the last layer."""
        is_due = self._claim.rounds_inputs and after == len(self._starts) - 2
        return [(after + 1, None, 0, [])] * is_due

    def _stops_for(self, window: int) -> list[int]:
        """The rule stops at the inputs in any case, and is faster if it is not told to."""
        cuts = map(
            self._claim.network.cut_layer_before, range(1, len(self._starts) - 1), repeat(window)
        )
        return [self._starts[cut + 1] if cut else 0 for cut in cuts]

    def _tighten(self, step: c.Step) -> Call:
        hints, lists = step.hints[: self._starts[-1]], list[list[list[int]]]()
        for bit in c.STEEP, c.REBOUND:
            units = np.flatnonzero(hints & bit)
            ends, every = units.searchsorted(self._claim.starts[1:]).tolist(), units.tolist()
            lists.append(list(map(every.__getitem__, map(slice, ends, ends[1:]))))
        layers = zip(lists[0], self._stops(step.target), lists[1], strict=True)
        visits = [(k, Some(a), stop, b) for k, (a, stop, b) in enumerate(layers, start=1)]
        return call("visit", [(0, Some([]), 0, []), *visits, *self._point(len(visits))])

    def _bounds(self, step: c.Step, chosen: Integers) -> Iterator[Call]:
        earlier = chosen < self._starts[step.target]
        lanes = zip(step.indices.tolist(), step.numbers, step.slopes[earlier].T, strict=True)
        for side, stated, slopes in lanes:
            rule = _multipliers(0, _slopes(chosen[earlier], slopes), {})
            most = Some(math.ceil(-Fraction(stated) * self._grid))
            yield call("narrow", side // 2, side % 2 == 0, rule, most)

    def _refute(self, step: c.Step, chosen: Integers, lemmas: int) -> Iterator[Call]:
        variables, scale, stop = self._starts[-1], 1, self._starts[1]
        entries: dict[int, Multiplier] = {}
        for i, number in zip(step.indices.tolist(), step.numbers.tolist(), strict=True):
            entries[i] = number + (entries.get(i, 0) if i >= variables else 0)
        if step.kind == c.REFUTE_BY_RANGE:
            stages = range(max(int(step.numbers[0]), 1), self._stages)
            yield call("visit", [(k, None, 0, []) for k in stages])
            entries, stop, slopes = dict.fromkeys(entries, 1), 2 * variables, {}
        elif step.kind == c.REFUTE_EXACTLY:
            entries, slopes = dict(step.exact), dict.fromkeys(range(stop, variables), _FLAT)
        elif step.kind == c.REFUTE:
            anchors = [i for i in entries if i < 0]
            slopes = {i: Some(int(entries.pop(i) * SLOPE_UNIT)) for i in anchors}
            slopes |= {i: _FLAT for i in entries if i < variables}
        else:
            slopes = _slopes(chosen, step.slopes[:, 0])
        rows = self._claim.rows(step.target)
        weights = [entries.pop(variables + r, 0) for r in range(len(rows))]
        if step.kind in (c.REFUTE, c.REFUTE_BY_SLOPES):  # Lean has the latest lemma first
            last = variables + len(rows) + lemmas - 1
            used = {last - i: entries.pop(i) for i in list(entries) if i >= variables}
            weights += [used.get(n, 0) for n in range(max(used, default=-1) + 1)]
        if step.kind in (c.REFUTE_EXACTLY, c.REFUTE_BY_RANGE):
            bottoms = (a.denominator for row in rows for _, a in row.outputs + row.inputs)
            numbers = (Fraction(number) for number in (*weights, *entries.values()))
            scale = math.lcm(*(a.denominator for a in numbers)) * math.lcm(*bottoms)
        elif (heaviest := max(weights, default=0)) > 0:  # short multipliers are made for about 1
            shift = -math.frexp(heaviest)[1]
            weights = [math.ldexp(weight, shift) for weight in weights]
            entries = {i: math.ldexp(offset, shift) for i, offset in entries.items()}
        case = None if step.target == c.EVERY_CASE else Some(step.target)
        yield _step("refute", case, weights, scale, _multipliers(stop, slopes, entries))


def _slopes(chosen: Integers, slopes: Floats) -> dict[int, Some]:
    is_given = np.isfinite(slopes)
    whole = (slopes[is_given] * SLOPE_UNIT).astype(np.int64).tolist()
    return dict(zip(chosen[is_given].tolist(), map(Some, whole), strict=True))


def _multipliers(
    stop: int, slopes: Mapping[int, Some], offsets: Mapping[int, Multiplier]
) -> LeanValue:
    """Among the slopes, index `-1 - i` has the anchor of variable i."""
    units = sorted({*slopes, *offsets}, reverse=True)
    choices = [(i, slopes.get(i), offsets.get(i, 0)) for i in units if i >= 0]
    return stop, choices, [(~i, slopes[i].value) for i in units if i < 0]
