"""How far each of many rows can go: proved bounds, beside the extreme values that were seen.

Each row has two *sides*, itself and its negation, so that every bound is a lower one. A bound is
either the checker's own first interval, or a level for which the checker has accepted a proof
that the side never falls below it.
"""

import dataclasses
import heapq
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from netproof.checker.cell import Cell, first_cell
from netproof.checker.claim import Claim, claims
from netproof.model.certificate import Certificate, Part, Proof, no_steps
from netproof.model.network import Floats, Network
from netproof.model.specification import Point, Row, Specification
from netproof.model.verdict import Arithmetic, Counterexample, Verdict
from netproof.search.inner_points import point_within
from netproof.search.options import Options
from netproof.search.prover import TIME_RAN_OUT
from netproof.search.strategy import Deadline
from netproof.verdicts.budget import rounding_budget
from netproof.verdicts.checking import Rejected, check
from netproof.verdicts.margin import margin, shifted, short_below, suits_exact_descent
from netproof.verdicts.sightings import Gauge, Sightings
from netproof.verdicts.verifier import is_interrupt, verify

PRECISION = 2.0**-20  # of a row's width: sides that are this close have met
_FIRST_PATIENCE = 0.5  # seconds for one verification
_MOST_FIRST_GROUPS = 64
_FARTHEST = 2.0**210


class Extent(NamedTuple):
    lower: Fraction | None  # None if no bound was proved
    upper: Fraction | None
    least_seen: Fraction | None  # None if no point gave a finite value
    greatest_seen: Fraction | None


class Extents(NamedTuple):
    rows: tuple[Extent, ...]
    is_finished: bool  # whether more time would be of no use
    interrupted: bool
    obstacle: str | None  # why a side may have no bound


def extents(
    network: Network,
    gauges: Sequence[Gauge],
    arithmetics: frozenset[Arithmetic],
    options: Options,
    precision: float = PRECISION,
    kinds: Sequence[int] | None = None,
) -> Extents:
    """Bounds that hold in all of these arithmetics, on the union of the regions.

    Rows of one kind, such as a state at every step, are narrowed against their joint width.
    """
    search = _Search(network, gauges, arithmetics, options, precision, kinds)
    is_finished = interrupted = False
    try:
        search.run()
        is_finished = True
    except TimeoutError:
        pass
    except BaseException as error:
        if not (interrupted := is_interrupt(error)):
            raise
    return Extents(search.extents(), is_finished, interrupted, search.obstacle)


@dataclass(order=True)
class _Group:
    """Sides that are tried in one claim. The group that has had the least time goes next."""

    seconds: float
    sides: list[int] = field(compare=False)
    patience: float = field(compare=False)
    stride: float = field(default=4.0, compare=False)  # by which the next try divides the gap
    reach: float = field(default=0.25, compare=False)  # the gap tried, for sides with no bound


def _negated(row: Row) -> Row:
    outputs, inputs = (tuple((i, -c) for i, c in terms) for terms in (row.outputs, row.inputs))
    return Row(outputs, inputs, -row.constant, row.strict)


class _Search:
    def __init__(
        self,
        network: Network,
        gauges: Sequence[Gauge],
        arithmetics: frozenset[Arithmetic],
        options: Options,
        precision: float,
        kinds: Sequence[int] | None,
    ) -> None:
        self._network, self._arithmetics, self._precision = network, arithmetics, precision
        self._options, self._progress = dataclasses.replace(options, progress=None), options.progress
        self._deadline = Deadline(math.inf if options.timeout is None else options.timeout)
        self._gauges = [
            Gauge(g.region, tuple(s for row in g.rows for s in (row, _negated(row))), g.premises)
            for g in gauges
        ]
        count = len(gauges[0].rows)
        self._kinds = np.arange(count) if kinds is None else np.array(kinds)
        self._claims = list(claims(network, self._claim({}), arithmetics, options.function_error))
        self._seen = Sightings(self._claims, self._gauges)
        self._proved: list[Fraction | None] = [None] * (2 * count)
        self._attained: dict[int, Fraction] = {}  # least values that are known exactly
        self._floors = np.full(2 * count, -np.inf)  # `_proved`, in floats
        self._ceilings = np.full(2 * count, np.inf)  # levels that no time would prove
        self._noise, self._cells = np.zeros(2 * count), 0
        self.obstacle: str | None = None

    def extents(self) -> tuple[Extent, ...]:
        seen: list[Fraction | None] = []
        for side, (proved, least) in enumerate(zip(self._proved, self._seen.least, strict=True)):
            value = self._attained.get(side, Fraction(least) if least < np.inf else None)
            # A run in binary64 can pass an exactly tight bound by its own rounding.
            seen.append(value if None in (proved, value) else max(proved, value))  # type: ignore[type-var]
        sides = zip(self._proved[::2], self._proved[1::2], seen[::2], seen[1::2], strict=True)
        return tuple(Extent(a, b and -b, c, d and -d) for a, b, c, d in sides)

    def run(self) -> None:
        self._by_intervals()
        for number, gauge in enumerate(self._gauges):
            region = gauge.region
            if inner := point_within(region, region.lower, region.upper, self._deadline):
                self._seen.sample(number, inner)
        cost = self._at_the_root(is_tuned=False)
        self._seen.descend(range(len(self._proved)), Deadline(min(self._deadline.left / 8, 30)))
        self._allow_for_rounding()
        if 16 * cost < self._deadline.left:
            cost = max(cost, self._at_the_root(is_tuned=True) / 2)
        self._by_verifying(cost)
        if self._arithmetics == {Arithmetic.REAL} and suits_exact_descent(self._network):
            self._finish_exactly()

    def _claim(self, levels: Mapping[int, Fraction]) -> Specification:
        """That none of these sides falls below its level."""
        regions = (
            dataclasses.replace(
                gauge.region,
                cases=tuple((*gauge.premises, shifted(gauge.rows[s], levels[s])) for s in levels),
            )
            for gauge in self._gauges
        )
        return Specification(self._network.inputs, self._network.outputs, tuple(regions))

    def _raise(self, levels: Mapping[int, Fraction]) -> None:
        for side, level in levels.items():
            if (known := self._proved[side]) is None or level > known:
                self._proved[side], self._floors[side] = level, float(level)

    def _raise_to_least_of(self, by_region: Sequence[Mapping[int, Fraction]]) -> None:
        sides = set(by_region[0]).intersection(*by_region)
        self._raise({side: min(levels[side] for levels in by_region) for side in sides})

    def _accepts(self, number: int, levels: Mapping[int, Fraction], proof: Proof, by: float) -> bool:
        """Whether the checker accepts the proof of these levels on the whole box of one region."""
        network, gauge, error = self._network, self._gauges[number], self._options.function_error
        cases = tuple((shifted(gauge.rows[side], level),) for side, level in levels.items())
        region = dataclasses.replace(gauge.region, cases=cases, constraints=())
        claim = Specification(network.inputs, network.outputs, (region,))
        parts = (Part(self._arithmetics, (proof,)),)
        try:
            check(network, claim, Certificate(network.digest, claim.digest, parts, error), 1, error, by)
        except Rejected:
            return False
        return True

    def _by_intervals(self) -> None:
        """This much is done whatever the timeout."""
        by_region, nothing = [], no_steps(self._network.starts[-1])
        for number, (claim, gauge) in enumerate(zip(self._claims, self._gauges, strict=True)):
            if not self._accepts(number, {}, nothing, math.inf):  # that its values are in range
                return
            cell = first_cell(claim)
            levels = (_shortened(_least_on(claim, cell, row)) for row in gauge.rows)
            by_region.append(dict(enumerate(levels)))
        self._raise_to_least_of(by_region)

    def _at_the_root(self, is_tuned: bool) -> float:
        """Bound every side with no split. Returns the seconds that it took."""
        from netproof.search.batched.root_bounds import root_bounds

        self._deadline.notice()
        began, by_region, sides = time.monotonic(), [], self._open(range(len(self._proved)))
        for_search = Deadline(self._deadline.left / 4)
        for number, (claim, gauge) in enumerate(zip(self._claims, self._gauges, strict=True)):
            if not sides:
                break
            found, proof = root_bounds(claim, [gauge.rows[s] for s in sides], is_tuned, for_search)
            levels = {sides[place]: _shortened(level) for place, level in found.items()}
            is_accepted = levels and self._accepts(number, levels, proof, self._deadline.at)
            by_region.append(levels if is_accepted else {})
            sides = list(by_region[-1])
        else:
            self._raise_to_least_of(by_region)
        return time.monotonic() - began

    def _allow_for_rounding(self) -> None:
        """A proof in binary32 keeps about the rounding budget away from what one order gives."""
        place = next(filter(None, self._seen.places), None)
        if place and Arithmetic.FLOAT32 in self._arithmetics and self._deadline.left:
            point: Point = tuple(map(Fraction, place[1].tolist()))
            errors = rounding_budget(self._network, point, point, self._options.function_error)
            rows = self._gauges[place[0]].rows
            noise = [sum(abs(float(c)) * errors.outputs[i] for i, c in r.outputs) for r in rows]
            self._noise = np.nan_to_num(noise, posinf=0)

    @np.errstate(all="ignore")
    def _scales(self) -> Floats:
        """For each side, the width that its gap is measured in."""
        least = np.where(self._seen.least < np.inf, self._seen.least, 0).reshape(-1, 2)
        ends = np.full((self._kinds.max() + 1, 2), np.inf)
        np.minimum.at(ends, self._kinds, least)
        widths = np.maximum(-ends.sum(axis=1), 2.0**-10 * np.abs(ends).max(axis=1))[self._kinds]
        return np.repeat(np.where(widths > 0, widths, 2.0**-10 * (widths.max() or 1)), 2)

    @np.errstate(all="ignore")
    def _tops(self) -> Floats:
        """The highest level that is worth trying. With no point seen, it is a guess."""
        tops = np.minimum(self._seen.least, self._ceilings)
        opposite = -self._floors.reshape(-1, 2)[:, ::-1].ravel()
        return np.where(tops < np.inf, tops, np.where(opposite < np.inf, opposite, 0))

    @np.errstate(all="ignore")
    def _open(self, sides: Sequence[int]) -> list[int]:
        """Those that have not met the values seen, or come close to a ceiling."""
        tops = self._tops()
        lost = np.where(self._seen.least < np.inf, self._seen.least - tops, 0)
        enough = np.maximum(self._precision * self._scales() + 2 * self._noise, lost / 4)
        is_open = (tops - self._floors > enough) & (tops > -np.inf)
        return [side for side in sides if is_open[side]]

    def _by_verifying(self, cost: float) -> None:
        """Sides share a claim while bounding the hidden units for each would take too long."""
        sides = self._open(range(len(self._proved)))
        count = int(min(self._deadline.left / (16 * cost + 1e-9), len(sides), _MOST_FIRST_GROUPS))
        patience = max(_FIRST_PATIENCE, 3 * cost)
        parts = np.array_split(np.array(sides, np.int64), max(count, 1))
        waiting = [_Group(0.0, part.tolist(), patience) for part in parts]
        while waiting:
            group = heapq.heappop(waiting)
            group.sides = self._open(group.sides)
            for following in self._try(group) if group.sides else ():
                heapq.heappush(waiting, following)
            if self._progress:
                left = len(self._open(range(len(self._proved))))
                self._progress(1 - left / len(self._proved), self._cells)

    def _levels(self, group: _Group) -> dict[int, Fraction]:
        """The same gap for all, in their own widths. Sides that are closer already sit out."""
        tops, scales = self._tops()[group.sides], self._scales()[group.sides]
        gaps = (tops - self._floors[group.sides]) / scales
        widest = float(gaps.max())
        aim = group.reach if widest > 256 * group.reach else widest / group.stride
        margins = np.maximum(aim, self._precision / 2) * scales + self._noise[group.sides]
        return {
            side: short_below(Fraction(top - gap), Fraction(min(gap, room - gap) / 8))
            for side, top, gap, room in zip(group.sides, tops, margins, gaps * scales, strict=True)
            if gap < room and gap < _FARTHEST
        } or self._halfway(group.sides)

    def _halfway(self, sides: list[int]) -> dict[int, Fraction]:
        ends = zip(sides, self._floors[sides], self._tops()[sides], strict=True)
        return {s: Fraction((low + top) / 2) for s, low, top in ends if low > -np.inf}

    def _try(self, group: _Group) -> list[_Group]:
        """One claim about the group. Returns what is to be tried later in its place."""
        self._deadline.notice()
        if not (levels := self._levels(group)):
            return []
        began, seconds = time.monotonic(), min(group.patience, self._deadline.left)
        options = dataclasses.replace(self._options, timeout=seconds)
        outcome = verify(self._network, self._claim(levels), self._arithmetics, options)
        self._cells += outcome.cells
        taken = time.monotonic() - began
        group.seconds += taken
        if outcome.verdict is Verdict.HOLDS:
            self._raise(levels)
            group.stride = min(group.stride ** (2 if 4 * taken < group.patience else 1), 64)
            group.patience = max(group.patience, 3 * taken)
            return [group]
        if outcome.interrupted:
            raise KeyboardInterrupt
        results = outcome.results.values()
        reasons = [result.reason for result in results if result.reason]
        if examples := [result.counterexample for result in results if result.counterexample]:
            if not all([self._learn(example, levels) for example in examples]):  # noqa: C419
                self.obstacle, self._ceilings[:] = "an output is infinite or NaN", -np.inf
            self._seen.descend(group.sides, Deadline(min(taken + 0.05, self._deadline.left)))
            group.stride = max(math.sqrt(group.stride), 2)
            group.seconds += time.monotonic() - began - taken
            return _halves(group) if taken < group.patience / 8 else [group]
        self.obstacle = reasons[0]
        if TIME_RAN_OUT in reasons:
            group.stride, group.patience = max(math.sqrt(group.stride), 1.1), 1.5 * group.patience
            group.reach *= 4
            return _halves(group)
        if any(self._proved[side] is None for side in levels):
            group.reach = 16 * max(group.reach, 1) ** 2
            return [group] if group.reach < _FARTHEST else []
        if len(levels) == 1:
            self._ceilings[list(levels)] = float(*levels.values())
        group.stride = 2
        return _halves(group)

    def _learn(self, example: Counterexample, levels: Mapping[int, Fraction]) -> bool:
        """Take in a counterexample. Returns whether its outputs are finite."""
        y = [value for value in example.output if isinstance(value, Fraction)]
        if len(y) < len(example.output):
            return False
        self._seen.look_at(example.region, example.input)
        for side in levels:
            value = self._gauges[example.region].rows[side].value(example.input, y)
            self._seen.record(side, value, example.region, example.input)
        return True

    def _finish_exactly(self) -> None:
        if any(gauge.premises for gauge in self._gauges):
            return
        for side in range(len(self._proved)):
            self._deadline.notice()
            share = self._deadline.left / (len(self._proved) - side)
            options = dataclasses.replace(self._options, timeout=min(share, 4 * _FIRST_PATIENCE))
            found = margin(self._network, self._claim({side: Fraction(0)}), Arithmetic.REAL, options)
            if found.lower == found.upper:
                self._raise({side: found.upper})
                self._attained[side] = found.upper
            if found.interrupted:
                raise KeyboardInterrupt


def _least_on(claim: Claim, cell: Cell, row: Row) -> Fraction:
    terms = (c * Fraction((cell.lowest if c > 0 else cell.highest)[i]) for i, c in claim.terms(row))
    return sum(terms, claim.constant(row))


def _halves(group: _Group) -> list[_Group]:
    half = len(group.sides) // 2
    parts = filter(None, (group.sides[:half], group.sides[half:]))
    return [dataclasses.replace(group, sides=part) for part in parts]


def _shortened(level: Fraction) -> Fraction:
    return level and short_below(level, abs(level) / 2**30)
