"""The interface to α,β-CROWN's kernels: bounds on one cell, or its parts, in many lanes."""

import threading
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from netproof.checker.cell import Cell
from netproof.checker.claim import Claim
from netproof.checker.fast.sets import new_set_work
from netproof.checker.rows import FloatRow, weigh
from netproof.model.maps import Floats, Integers
from netproof.model.rounding import double_below
from netproof.search.engine.alpha_beta import (
    ALPHA,
    ANCHOR,
    DRIFT,
    FIELDS,
    SLOPE,
    AlphaBeta,
    narrow_lanes,
    reset_alphas,
)
from netproof.search.engine.crown import LaneRows, ascend
from netproof.search.engine.relaxations import BIAS, ERROR, Relaxations, Z
from netproof.search.engine.strong_branching import choose_splits, new_branching
from netproof.search.engine.sweep import ENTRIES, PRODUCTS, ROWS, new_sweep, trace_back
from netproof.search.engine.vectors import LANES, LaneSingles, new_table
from netproof.search.engine.wiring import Wiring, wiring_of

NO_STEPS = np.zeros(0)
_ANCHOR_PACE = 4.0
_NOBODY = np.zeros(0, np.int64)
_this_thread = threading.local()


class _Room:
    """Scratch space for one network, kept so that its pages are touched only once."""

    def __init__(self, wiring: Wiring) -> None:
        self.wiring, self.sweep = wiring, new_sweep(wiring)
        self.table, self.state = new_table(len(wiring.units) + 2), new_table(0)


class Bounder:
    """Aim it, perhaps `optimise` and `narrow` it, then `ascend`. A thread uses one at a time."""

    def __init__(
        self,
        claim: Claim,
        cell: Cell,
        relaxed: Relaxations,
        safety_margin: float,
    ) -> None:
        self._claim, self._cell, self._relaxed = claim, cell, relaxed
        self._safety_margin = safety_margin
        self.wiring = wiring_of(claim.network)
        if not hasattr(_this_thread, "room") or _this_thread.room.wiring is not self.wiring:
            _this_thread.room = _Room(self.wiring)
        self._room: _Room = _this_thread.room
        self._place_of = np.full(len(cell.lower), -1, np.int32)
        self._on_sets = new_set_work(relaxed.sets, LANES)
        self.optimised = self.chosen = _NOBODY
        self.work = 0.0  # an estimate in seconds, which does not depend on the clock

    def aim_at_units(self, source: int, sides: Integers) -> None:
        """Lane n bounds z_i from below if `sides[n]` is 2·i, and -z_i if it is 2·i + 1."""
        units, signs = sides // 2, (1 - 2 * (sides % 2)).astype(np.float32)
        lines = self._relaxed.lines[units]
        constants = signs * lines[:, BIAS] - lines[:, ERROR]
        weights = np.eye(len(sides), LANES, dtype=np.float32)
        starts = np.arange(len(sides) + 1)
        self._aim(LaneRows(starts, units, signs, constants, weights, weights.copy(), source))

    @np.errstate(over="ignore")
    def aim_at_cases(self, cases: Sequence[int]) -> list[slice]:
        """Lane n bounds an even mixture of the rows of `cases[n]`. Returns each lane's rows."""
        claim, cell = self._claim, self._cell
        rows, spans = list(claim.region.constraints), dict[int, slice]()
        for case in dict.fromkeys(cases):
            rows += claim.region.constraints if spans else ()
            first = len(rows) - len(claim.region.constraints)
            rows += claim.region.cases[case]
            spans[case] = slice(first, len(rows))
        terms = list(map(claim.terms, rows))
        starts = np.cumsum([0, *map(len, terms)])
        variables = np.array([i for row in terms for i, _ in row], np.int64)
        coefficients = np.array([double_below(c) for row in terms for _, c in row])
        constants = np.array([double_below(claim.constant(row)) for row in rows])
        largest = np.maximum(-cell.post_lower[variables], cell.post_upper[variables])
        sizes = np.diff(np.r_[0, (np.abs(coefficients) * largest).cumsum()][starts])
        constants -= self._safety_margin * (np.abs(constants) + sizes)
        weights = np.zeros((len(rows), LANES), np.float32)
        for lane, case in enumerate(cases):
            own = weights[spans[case], lane]
            own[:] = 1 / max(len(claim.region.cases[case]), 1)
            own[: len(claim.region.constraints)] /= 16 * len(own) or 1
        singles = coefficients.astype(np.float32), constants.astype(np.float32)
        self._aim(LaneRows(starts, variables, *singles, weights, weights.copy(), -1))
        self.work += 1e-4 + 4e-6 * len(variables)
        return [spans[case] for case in cases]

    @np.errstate(over="ignore")
    def aim_at_sum(self, rows: Sequence[FloatRow], weights: Floats) -> None:
        """Every lane bounds the sum of the rows times these weights."""
        variables, g, constant = weigh(self._claim, self._cell, rows, weights[:, None])
        largest = np.maximum(-self._cell.post_lower, self._cell.post_upper)
        sizes = [np.abs(r.coefficients) @ largest[r.variables] + abs(r.constant) for r in rows]
        constant -= self._safety_margin * (weights @ sizes)
        singles = g[:, 0].astype(np.float32), constant.astype(np.float32)
        ones = np.ones((1, LANES), np.float32)
        self._aim(LaneRows(np.array([0, len(g)]), variables, *singles, ones, ones.copy(), -1))

    def _aim(self, rows: LaneRows) -> None:
        self.rows, sweep = rows, self._room.sweep
        trace_back(self.wiring, sweep, self._relaxed.is_live, rows.variables)
        self.work += 4e-5 + 2e-9 * sweep.used[ENTRIES] + 5e-9 * sweep.used[ROWS]
        self._use(_NOBODY)

    def reached_from(self, variables: Integers) -> Integers:
        """The live variables that these depend on. It must be aimed again afterwards."""
        trace_back(self.wiring, self._room.sweep, self._relaxed.is_live, variables)
        return np.flatnonzero(self._room.sweep.row_of >= 0)

    def optimise(self) -> None:
        """Give every unstable unit on the way an α of its own in each lane."""
        is_optimised = (self._room.sweep.row_of >= 0) & self._relaxed.is_unstable
        stop = self.wiring.starts[self.rows.top]
        self._use(np.flatnonzero(is_optimised[:stop]))
        self.unsplit()

    def unsplit(self) -> None:
        reset_alphas(self._relaxed, self._duals, self.optimised)
        self.work += 2e-5 + 4e-8 * len(self.optimised)

    def _use(self, optimised: Integers) -> None:
        self._place_of[self.optimised], self.optimised, room = -1, optimised, self._room
        if len(room.state) < len(optimised) * FIELDS:
            room.state = new_table(2 * len(optimised) * FIELDS)
            room.state[:] = 0
        state = room.state[: len(optimised) * FIELDS]
        self.state = state.reshape(len(optimised), FIELDS, LANES)
        ranges = np.empty((len(optimised) + 1, 4), np.float32)
        is_split = np.zeros(len(optimised), np.bool_)
        self._anchored = np.flatnonzero(self._relaxed.is_factor[optimised])
        self.chosen = np.concatenate([~optimised[self._anchored[::-1]], optimised])
        self._duals = AlphaBeta(
            self._place_of,
            state,
            ranges,
            is_split,
            room.table,
            np.zeros(LANES),
            _ANCHOR_PACE,
            self._on_sets,
        )

    def slopes(self, lanes: Integers | int) -> LaneSingles:
        """What a step gives for `chosen`: the factors' anchors, then each optimised unit's α."""
        return np.concatenate(
            [self.state[self._anchored[::-1], ANCHOR][:, lanes], self.state[:, SLOPE, lanes]]
        )

    def alphas(self, lanes: Integers | int) -> LaneSingles:
        """For `start_from`. A factor's α means nothing, so its anchor takes that place."""
        alphas = self.state[:, ALPHA, lanes].copy()
        alphas[self._anchored] = self.state[self._anchored, DRIFT][:, lanes]
        return alphas

    def start_from(self, alphas: LaneSingles) -> None:
        """[optimised, the first few lanes]"""
        self.state[:, ALPHA, : alphas.shape[1]] = alphas
        self.state[self._anchored, ALPHA] = 0.5
        self.state[self._anchored, DRIFT, : alphas.shape[1]] = alphas[self._anchored]

    def narrow(self, splits: Integers) -> None:
        """Each split is a lane, a place in `optimised`, and the first and last corner to keep."""
        narrow_lanes(self._relaxed, self._duals, self.optimised, np.ascontiguousarray(splits))

    def corner_counts(self) -> Integers:
        """How many corners the relaxation of each optimised unit has."""
        starts = self._relaxed.corner_starts
        return starts[self.optimised + 1] - starts[self.optimised]

    def ends_after(self, lanes: Integers, splits: Integers) -> NDArray[np.int8]:
        """[optimised, LANES, 2]: each unit's first and last corner, after these splits [n, 3]."""
        ends = np.zeros((len(self.optimised), LANES, 2), np.int8)
        ends[..., 1] = self.corner_counts()[:, None] - 1
        ends[splits[:, 0], lanes] = splits[:, 1:]
        return ends

    def split_at(self, place: int, corner: int) -> tuple[float, int]:
        """The value at which to split an optimised unit, and the first corner of the upper half."""
        network, relaxed, i = self._claim.network, self._relaxed, self.optimised[place]
        z = float(relaxed.corners[relaxed.corner_starts[i] + corner, Z])
        if not relaxed.has_ties[i]:
            return z, corner
        source = self.wiring.source_of[i]
        layer = network.layers[source - 1]
        p = layer.parameters[i - network.starts[source]]
        step = layer.curve.rise(p)
        return float(layer.curve.tie_above(z // step * step, p)) + 0.0, corner + 1

    @property
    def widest_source(self) -> int:
        """The most variables of one source that it is aimed through."""
        return int(self._room.sweep.counts.max())

    @property
    def pass_work(self) -> float:
        used = self._room.sweep.used
        on_sets = 2e-7 * len(self._on_sets.g)
        return float(
            1e-5 + on_sets + 8e-10 * used[PRODUCTS] + 6e-9 * used[ROWS] + 3e-8 * len(self.optimised)
        )

    def ascend(self, rates: Floats = NO_STEPS, enough: Floats | float = np.inf) -> Floats:
        """The bound in each lane, after a step at each rate or once it exceeds `enough`."""
        arguments = self.wiring, self._room.sweep, self._relaxed, self.rows, self._duals
        steps = ascend(*arguments, rates, np.zeros(LANES) + enough)
        self.work += (2 * steps + 1) * self.pass_work
        return self._duals.bounds.copy()

    def reached_inputs(self) -> Integers:
        sweep = self._room.sweep
        return np.sort(sweep.members[: sweep.counts[0]]).astype(np.int64)

    def coefficients(self, variables: Integers | None = None) -> LaneSingles:
        """[variables, LANES], by default for the inputs: their g in the latest back-substitution,
        or for a unit its multiplier."""
        rows = self._room.sweep.row_of[
            slice(self._claim.network.inputs) if variables is None else variables
        ]
        return np.where(rows[:, None] >= 0, self._room.table[rows], np.float32(0))

    def choose_splits(self, ends: NDArray[np.int8], candidates: int) -> Integers:
        """Strong branching, after an ascent. Returns [LANES, 2]: the place of a unit to split and a
        corner, or -1 if none is left. `ends` [optimised, LANES, 2] are the first and last corners
        that the units have now."""
        arguments = self.wiring, self._room.sweep, self._relaxed, self.rows, self._duals
        choose_splits(*arguments, self.optimised, scratch := new_branching(ends), candidates)
        self.work += 2 * candidates * self.pass_work
        return scratch.choices
