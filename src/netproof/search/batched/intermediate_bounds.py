"""The intermediate bounds of one cell, layer by layer, and refuting cases on them.

Each layer gets IBP (Gowal et al., 2018). Units that are still unstable then get CROWN (Zhang et
al., 2018) or, given rates for Adam, α-CROWN (Xu et al., 2021).
"""

import copy
import dataclasses
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from netproof.checker.cell import Cell, first_cell, is_in_range, is_summed, relax, renew, units_of
from netproof.checker.claim import Claim
from netproof.checker.sectors import twins_of
from netproof.model import certificate as c
from netproof.model.curve import Hinge
from netproof.model.maps import Floats, Integers, Numbers
from netproof.model.specification import Row
from netproof.search.batched.branched_bounds import Forest
from netproof.search.candidates import wide_inputs
from netproof.search.cellwise.bounds import SWELLING
from netproof.search.engine.alpha_beta import BETA
from netproof.search.engine.bounder import NO_STEPS, Bounder
from netproof.search.engine.relaxations import (
    Relaxations,
    draw_corners,
    draw_lines,
    new_relaxations,
)
from netproof.search.engine.vectors import LANES
from netproof.search.engine.wiring import positions_of
from netproof.search.options import Deadline
from netproof.search.ranges import close_by_range

CASE_RATES = np.geomspace(0.4, 0.01, 40)
_LEAST_GAIN = 0.05  # of its width, for a bound on a smooth unit to be worth the check
_LEAST_BRANCHED_GAIN, _FEWEST_LEAVES = 0.002, 4
_UNDERFLOW = 2.0**-120
_POSITIONS = 3  # in one BOUND step: more would widen the checker's receptive field
_BLOCK = 2**18  # numbers for one layer of a BOUND step, so that the checker works in its cache
_ROOT_MARGIN = 2.0**-19  # the safety margin of `root_bounds`
_ROOT_RATES = np.geomspace(0.4, 0.05, 8)
_MOST_SLOPES = 2**25


class IntermediateBounds(NamedTuple):
    """A cell as a checker will have it, with its relaxations."""

    cell: Cell
    relaxed: Relaxations
    chosen: Integers
    widest: float = 0.0  # of the intervals that do not come from other intervals

    def copy(self) -> "IntermediateBounds":
        return self._replace(cell=self.cell.copy(), relaxed=copy.deepcopy(self.relaxed))


def ibp_bounds(claim: Claim, safety_margin: float) -> IntermediateBounds:
    cell, relaxed = first_cell(claim), new_relaxations(claim)
    relaxed.is_live[:] = True
    for source in range(len(claim.network.widths)):
        if is_summed(claim, cell, source):
            draw_lines(claim, cell, relaxed, source, safety_margin)
    return IntermediateBounds(cell, relaxed, np.zeros(0, np.int64))


class Overflow(Exception):
    """The source in its argument may leave the range, even after all before it were narrowed."""


class OpenCase(NamedTuple):
    """A case that a bound has not refuted."""

    case: int
    bound: float
    corner: Floats  # of the box, where the bound is least


class Narrower:
    """Tightens intermediate bounds in place, and records the steps."""

    def __init__(
        self,
        claim: Claim,
        intermediate: IntermediateBounds,
        safety_margin: float,
        deadline: Deadline,
    ) -> None:
        self._claim, self._safety_margin, self._deadline = claim, safety_margin, deadline
        self.cell, self.relaxed, self._chosen, self._widest = intermediate
        self.steps = list[c.Proof]()
        self.bounder = Bounder(claim, intermediate.cell, intermediate.relaxed, safety_margin)
        self.reach = np.zeros(claim.network.inputs)  # how much each input widens unstable units
        self._wide = wide_inputs(self.box())
        self._variables = claim.network.starts[-1]

    @property
    def intermediate(self) -> IntermediateBounds:
        return IntermediateBounds(self.cell, self.relaxed, self._chosen, self._widest)

    @property
    def is_in_range(self) -> bool:
        return is_in_range(self._claim, self.cell)

    def record(self, kind: int, target: int, *data: Sequence[float] | Numbers) -> None:
        self.steps.append(c.one_step(self._variables, kind, target, *data))

    def choose(self, units: Integers) -> None:
        if not np.array_equal(units, self._chosen):
            self.record(c.CHOOSE, 0, units)
            self._chosen = units

    def needed_for(self, cases: Sequence[int]) -> Numbers:
        """Whether each variable matters to these cases, or to showing that nothing overflows."""
        is_needed = np.full(self._variables, not self.is_in_range)
        if self.is_in_range:
            rows = (row for case in cases for row in self._claim.rows(case))
            read = {i for row in rows for i, _ in self._claim.terms(row)}
            is_needed[self.bounder.reached_from(np.array(sorted(read), np.int64))] = True
        return is_needed

    def redraw(self, source: int) -> None:
        draw_lines(self._claim, self.cell, self.relaxed, source, self._safety_margin)

    @np.errstate(all="ignore")
    def narrow_layer(
        self, source: int, is_wanted: Numbers, rates: Floats = NO_STEPS, leaves: int = 0
    ) -> None:
        """IBP, then back-substitution for each wanted unit that is still unstable; and then,
        given `leaves`, branch and bound with trees of up to that size."""
        claim, cell, relaxed = (self._claim, self.cell, self.relaxed)
        own = np.arange(*claim.network.starts[source : source + 2])
        layer, renewals = claim.network.layers[source - 1], [len(self.steps)]
        self._deadline.notice()
        if not renew(claim, cell, source):
            raise Overflow(source - (not is_in_range(claim, cell, source - 1)))
        self.redraw(source)
        self.bounder.work += 2 * (4e-4 + 1.5e-7 * layer.units + 1e-9 * layer.map.products)
        radius = np.minimum(-cell.lower[own], cell.upper[own])
        is_swollen = (radius > SWELLING * self._widest) & (own[-1] + 1 < self._variables)
        unstable = own[(relaxed.is_unstable[own] | is_swollen) & is_wanted[own]]
        if any(layer.sources):  # on the inputs alone, interval arithmetic is exact
            unstable = unstable[np.argsort(positions_of(claim.network)[unstable], kind="stable")]
            # A unit that one bound shows to be always 0 needs no other.
            is_upper = cell.lower[unstable] + cell.upper[unstable] < 0
            plain = self._bound(source, 2 * unstable + is_upper, rates)
            relax(claim, cell, source, unstable)
            is_live = (cell.post_lower[unstable] != 0) | (cell.post_upper[unstable] != 0)
            plain += self._bound(source, (2 * unstable + ~is_upper)[is_live], rates)
            self._record_plain(source, plain)
            if leaves and not (layer.curve.is_linear or layer.curve.has_ties):
                leaves = max(leaves >> self.depth_of(source), _FEWEST_LEAVES)
                renewals += self._branch(source, 2 * unstable + is_upper, leaves)
                renewals += self._branch(source, 2 * unstable + ~is_upper, leaves)
        low, high = cell.lower[own], cell.upper[own]
        widths = (high - low)[unstable - own[0] if any(layer.sources) else slice(None)]
        self._widest = widths.max(initial=self._widest)
        cell.is_steep[own] = (high > -low) & (low < self._safety_margin * cell.mass[own])
        cell.is_steep[own] *= bool(layer.curve.kinks(layer.parameters.T))
        if layer.sector and layer.sector.slope:
            twins = twins_of(claim.network, layer.sector, own - own[0])[:2]
            cell.is_steep[own] = high - low < _gaps_between_lines(cell, twins).sum(axis=0)
        relax(claim, cell, source, own)
        self.redraw(source)
        draw_corners(claim, cell, relaxed, source, self._safety_margin)
        renewal = c.one_step(self._variables, c.RENEW, source, own[cell.is_steep[own] != 0])
        for place in reversed(renewals):
            self.steps.insert(place, renewal)

    def depth_of(self, source: int) -> int:
        """How many layers with unstable units, after the first, come before. What an early layer
        gains carries through all the rest, so each of those halves the trees."""
        is_unstable = self.relaxed.is_unstable[: self._claim.network.starts[source]]
        layers = np.unique(self.bounder.wiring.source_of[np.flatnonzero(is_unstable)])
        return max(len(layers) - 1, 0)

    def _branch(self, source: int, sides: Integers, leaves: int) -> list[int]:
        """Returns the places for a RENEW, at which the checker takes the splits into its cell."""
        cell, bounder, places = self.cell, self.bounder, list[int]()
        units = units_of(self._claim, source, sides // 2)
        ends = cell.lower[sides // 2, None], cell.upper[sides // 2, None]
        sides = sides[units.curve.is_unstable(*ends, units.p)[:, 0]]
        for start in range(0, len(sides), LANES):
            bounder.aim_at_units(source, some := sides[start : start + LANES])
            bounder.optimise()
            if not len(bounder.optimised):
                continue
            enough = 0.0 if isinstance(units.curve, Hinge) else np.inf
            forest = Forest(bounder, np.full(len(some), enough))
            forest.grow(leaves - 1, self._deadline)
            bounds = _short_below(forest.bounds)
            self.choose(bounder.chosen)
            for tree in self._adopt(some, bounds, _LEAST_BRANCHED_GAIN).tolist():
                self.steps += forest.proof(tree, int(some[tree]), float(bounds[tree]))
            places.append(len(self.steps))
        return places

    def _adopt(self, sides: Integers, bounds: Floats, least_gain: float) -> Integers:
        """Take in the bounds that gain this share of their unit's width. Returns their places."""
        cell, units, is_upper = self.cell, sides // 2, sides % 2 == 1
        known = np.where(is_upper, -cell.upper[units], cell.lower[units])
        gains = bounds > known + least_gain * (cell.upper[units] - cell.lower[units])
        cell.lower[units[gains & ~is_upper]] = bounds[gains & ~is_upper]
        cell.upper[units[gains & is_upper]] = -bounds[gains & is_upper]
        return np.flatnonzero(gains)

    def _bound(self, source: int, sides: Integers, rates: Floats) -> list[tuple[Integers, Floats]]:
        """Side 2·i is a lower bound on z_i, and side 2·i + 1 one on -z_i. Returns the sides and
        bounds that needed no α, which are still to be recorded."""
        bounder, plain = self.bounder, list[tuple[Integers, Floats]]()
        least_gain = 0 if self._claim.network.layers[source - 1].curve.is_rational else _LEAST_GAIN
        for start in range(0, len(sides), LANES):
            some = sides[start : start + LANES]
            bounds = self._bounds(source, some, rates)
            lanes = self._adopt(some, bounds, least_gain)
            some, bounds = some[lanes], bounds[lanes]
            if not len(rates):
                plain.append((some, bounds))
            elif len(lanes):
                self.choose(bounder.chosen)
                self.record(c.BOUND, source, some, bounds, bounder.slopes(lanes))
        return plain

    def _record_plain(self, source: int, plain: list[tuple[Integers, Floats]]) -> None:
        if plain:
            sides, bounds = map(np.concatenate, zip(*plain, strict=True))
            order = np.argsort(at := positions_of(self._claim.network)[sides // 2], kind="stable")
            nearby = _POSITIONS * len(sides) // (int(np.count_nonzero(np.diff(at[order]))) + 1)
            lanes = np.clip(
                min(nearby, _BLOCK // max(self.bounder.widest_source, 1)), 32, c.MAX_LANES
            )
            for start in range(0, len(sides), lanes):
                group = order[start : start + lanes]
                self.choose(np.zeros(0, np.int64))
                self.record(c.BOUND, source, sides[group], bounds[group])

    def _bounds(self, source: int, sides: Integers, rates: Floats) -> Floats:
        bounder = self.bounder
        self._deadline.notice()
        bounder.aim_at_units(source, sides)
        if len(rates):
            bounder.optimise()
            if not len(bounder.optimised):
                return np.full(len(sides), -np.inf)
        bounds = bounder.ascend(rates, np.where(np.arange(LANES) < len(sides), np.inf, -np.inf))
        if len(self._wide) <= 2 * LANES:  # more inputs than that are never split
            self.reach[self._wide] += np.abs(bounder.coefficients(self._wide)).sum(axis=1)
        return _short_below(bounds[: len(sides)])

    def refute_by_range(self, cases: Sequence[int]) -> list[int]:
        steps, left = close_by_range(self._claim, self.cell, cases, self._deadline)
        self.steps += steps
        self.bounder.work += 3e-5 * len(cases)
        return left

    def refute(self, cases: Sequence[int], rates: Floats, is_optimised: bool) -> list[OpenCase]:
        """Close what cases one pass can, or the steps at these rates. Returns the others."""
        bounder, left, box = self.bounder, list[OpenCase](), self.box()
        for start in range(0, len(cases), LANES):
            self._deadline.notice()
            some = cases[start : start + LANES]
            spans = bounder.aim_at_cases(some)
            if is_optimised:
                bounder.optimise()
            enough = np.r_[np.zeros(len(some)), np.full(LANES - len(some), -np.inf)]
            has_choice = is_optimised or len(bounder.rows.constants) > len(some)
            bounds = bounder.ascend(rates if has_choice else NO_STEPS, enough)
            coefficients = bounder.coefficients()
            for lane, case in enumerate(some):
                if bounds[lane] > 0:
                    self.choose(bounder.chosen)
                    self.steps.append(refutation(bounder, case, lane, spans[lane]))
                else:
                    is_many = len(left) >= 4 * LANES  # a corner each would take too much memory
                    corner = np.where(coefficients[:, lane] > 0, box[:, 0], box[:, 1])
                    corner = left[0].corner if is_many else corner
                    left.append(OpenCase(case, float(bounds[lane]), corner))
        return left

    def box(self) -> Floats:
        cell, inputs = self.cell, self._claim.network.inputs
        return np.column_stack([cell.lower[:inputs], cell.upper[:inputs]])


def refutation(
    bounder: Bounder, case: int, lane: int, rows: slice, split: Integers | None = None
) -> c.Proof:
    """The step for a lane whose latest bound is positive. `split` are places in `optimised`."""
    variables, state = len(bounder.wiring.units), bounder.state
    places = np.zeros(0, np.int64) if split is None else split
    row_names = variables + np.arange(rows.stop - rows.start)
    indices = np.concatenate([bounder.optimised[places], row_names])
    numbers = np.concatenate([state[places, BETA, lane], bounder.rows.weights[rows, lane]])
    said, slopes = numbers != 0, bounder.slopes(lane)
    return c.one_step(variables, c.REFUTE_BY_SLOPES, case, indices[said], numbers[said], slopes)


@np.errstate(all="ignore")
def root_bounds(
    claim: Claim, rows: list[Row], is_optimised: bool, deadline: Deadline
) -> tuple[dict[int, Fraction], c.Proof]:
    """Levels that the rows exceed on the region's box with no split, by place, for as many as time
    allows. The proof is for one case for each, in that order."""
    region = dataclasses.replace(claim.region, cases=tuple((r,) for r in rows), constraints=())
    claim, levels = dataclasses.replace(claim, region=region), dict[int, Fraction]()
    narrower = Narrower(claim, ibp_bounds(claim, _ROOT_MARGIN), _ROOT_MARGIN, deadline)
    bounder, is_wanted, slopes = narrower.bounder, narrower.needed_for(range(len(rows))), 0
    try:
        for source in range(1, len(claim.network.widths)):
            narrower.narrow_layer(source, is_wanted, _ROOT_RATES if is_optimised else NO_STEPS)
    except (Overflow, TimeoutError):
        return {}, c.no_steps(claim.network.starts[-1])
    for start in range(0, len(rows) if narrower.is_in_range else 0, LANES):
        some = range(start, min(start + LANES, len(rows)))
        spans = bounder.aim_at_cases(some)
        if is_optimised:
            bounder.optimise()
        bounds = bounder.ascend(CASE_RATES if is_optimised else NO_STEPS)
        narrower.choose(bounder.chosen)
        for lane, place in enumerate(some):
            level = float(bounds[lane] / bounder.rows.weights[spans[lane].start, lane])
            if np.isfinite(level):
                narrower.steps.append(refutation(bounder, len(levels), lane, spans[lane]))
                levels[place] = Fraction(level - _ROOT_MARGIN * abs(level))
        if not deadline.left or (slopes := slopes + LANES * len(bounder.optimised)) > _MOST_SLOPES:
            break
    return levels, c.join(narrower.steps)


def _gaps_between_lines(cell: Cell, units: Integers) -> Floats:
    """At the middle of each interval, for units without a bias."""
    middle = (cell.lower[units] + cell.upper[units]) / 2
    tilts = cell.slope_above[units] - cell.slope_below[units]
    return np.asarray(cell.shift_above[units] - cell.shift_below[units] + tilts * middle)


def _short_below(values: Floats) -> Floats:
    """Short numbers compress well. A checker allows for underflow even where all values are 0."""
    fractions, exponents = np.frexp(values - _UNDERFLOW)
    return np.asarray(np.ldexp(np.floor(fractions * 2**20), exponents - 20))
