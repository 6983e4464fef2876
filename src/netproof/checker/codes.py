"""The step RUN_CODES: run a cell at every code of its first quantisers, many *lanes* at a time.

An integer program runs exactly, by each runtime's rules in turn, at every code that can enter it.
Other layers that depend on the codes run in interval arithmetic. Over the reals, rationals then
decide the lanes that a tie has left open. All else keeps the cell's bounds.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np

from netproof.checker.cell import Cell, enclose_sums, span, units_of
from netproof.checker.claim import Claim
from netproof.model.curve import Interval, Undefined
from netproof.model.curves.quantise import STEP
from netproof.model.exact import enclose_layer
from netproof.model.integer.program import IntegerProgram
from netproof.model.maps import Floats, Integers, Numbers
from netproof.model.network import Network
from netproof.model.specification import Row
from netproof.model.verdict import Arithmetic

MOST_LANES = 2**25  # in one step
_NUMBERS = 2**20  # lanes times variables, at one time

Bounds = tuple[Floats, Floats]  # [units, lanes]
Lanes = dict[int, Bounds]  # by source, for those that depend on the codes


class TooManyCodes(Exception):
    pass


@lru_cache(maxsize=4)
def first_quantisers(network: Network) -> tuple[int, ...]:
    """The layers that quantise values which no quantiser has touched."""
    touched, first = set[int](), list[int]()
    for number, layer in enumerate(network.layers, start=1):
        if not touched.isdisjoint(layer.sources):
            touched.add(number)
        elif layer.curve.is_stepped:
            touched.add(number)
            first.append(number)
    return tuple(first)


def runtimes_of(claim: Claim) -> list[str | None]:
    """None stands for the layers themselves."""
    names = claim.network.runtimes if claim.is_rounded else []
    return [*names, *[None] * (not names or Arithmetic.REAL in claim.arithmetics)]


def open_lane(
    claim: Claim,
    cell: Cell,
    cases: Collection[int],
    notice_time: Callable[[], None],
    most_lanes: int = MOST_LANES,
) -> dict[int, Floats] | None:
    """None if every case is refuted. Otherwise the values of the first quantisers, by layer, in a
    lane where one is not. The cell must be in range. May raise `TooManyCodes`."""
    for runtime in runtimes_of(claim):
        run = CodeRun(claim, cell, runtime, most_lanes)
        waiting: list[Iterator[tuple[int, Lanes]]] = [iter([(1, {})])]
        while waiting:
            notice_time()
            if (task := next(waiting[-1], None)) is None:
                waiting.pop()
            elif task[0] < len(claim.network.widths):
                waiting.append(run.onwards(*task))
            elif (lane := run.first_open(task[1], cases, notice_time)) is not None:
                return {s: task[1][s][0][:, lane] for s in first_quantisers(claim.network)}
    return None


@dataclass
class CodeRun:
    claim: Claim
    cell: Cell
    runtime: str | None
    lanes_left: int = MOST_LANES

    def onwards(self, source: int, lanes: Lanes) -> Iterator[tuple[int, Lanes]]:
        """Runs layers up to the next one whose codes are all tried, and yields batches of those,
        each with the source to go on from."""
        network = self.claim.network
        while source < len(network.widths) and not self._is_tried(source):
            if not lanes.keys().isdisjoint(network.layers[source - 1].sources):
                lanes[source] = self._enclosed(source, lanes)
            source += 1
        if source == len(network.widths):
            yield source, lanes
            return
        step, program = network.layers[source - 1].parameters[:, STEP, None], self._program(source)
        variables = np.arange(*network.starts[source : source + 2])
        for parents, codes in self._every(*self.codes(source, lanes)):
            own = {s: (low[:, parents], high[:, parents]) for s, (low, high) in lanes.items()}
            own[source] = (values := codes * step), values
            if not program:  # a runtime rounds them as it dequantises
                own[source] = span(units_of(self.claim, source, variables), values, values)
            else:
                low, high = program.bounds(codes, program.kernels_of(self.runtime))
                own[source + program.span - 1] = low.astype(np.float64), high.astype(np.float64)
            yield source + (program.span if program else 1), own

    def codes(self, source: int, lanes: Lanes) -> tuple[Integers, Integers]:
        """The first and the last of each unit of a quantiser, [units, lanes]."""
        layer = self.claim.network.layers[source - 1]
        if program := self._program(source):
            low, high = self._read(layer.sources, lanes)
            kernels = program.kernels_of(self.runtime)
            return program.quantise(low, kernels), program.quantise(high, kernels)
        # Each bound is within a rounding of a multiple of the step.
        first, last = np.rint(self._read((source,), lanes) / layer.parameters[:, STEP, None])
        return first.astype(np.int64), last.astype(np.int64)

    def _is_tried(self, source: int) -> bool:
        return bool(self._program(source)) or source in first_quantisers(self.claim.network)

    def _program(self, source: int) -> IntegerProgram | None:
        return self.claim.network.programs.get(source) if self.runtime else None

    def _every(self, first: Integers, last: Integers) -> Iterator[tuple[Integers, Integers]]:
        """Batches of all combinations: the lane that each comes from, and its codes."""
        counts = np.maximum(last - first + 1, 0)
        (varying,) = (counts != 1).any(axis=1).nonzero()
        sizes = counts[varying].prod(axis=0, dtype=np.float64)
        if not sizes.sum() <= self.lanes_left:
            raise TooManyCodes
        ends = sizes.astype(np.int64).cumsum()
        self.lanes_left -= (total := int(ends[-1]))
        for start in range(0, total, batch := max(_NUMBERS // self.claim.network.starts[-1], 8)):
            numbers = np.arange(start, min(start + batch, total))
            parents = np.searchsorted(ends, numbers, "right")
            codes = first[:, parents]
            for unit in varying:  # any run of `size` numbers has each combination once
                numbers, digit = np.divmod(numbers, counts[unit, parents])
                codes[unit] += digit
            yield parents, codes

    def _read(self, sources: tuple[int, ...], lanes: Lanes) -> Bounds:
        count = next((low.shape[1] for low, _ in lanes.values()), 1)
        starts, parts = self.claim.network.starts, list[Bounds]()
        for source in sources:
            own = slice(*starts[source : source + 2])
            whole = self.cell.post_lower[own, None], self.cell.post_upper[own, None]
            parts.append(
                lanes.get(source) or (whole[0].repeat(count, 1), whole[1].repeat(count, 1))
            )
        lows, highs = zip(*parts, strict=True)
        return np.concatenate(lows), np.concatenate(highs)

    def _enclosed(self, source: int, lanes: Lanes) -> Bounds:
        """The cell's own bounds keep a lane in range, and take the place of any NaN."""
        read = self._read(self.claim.network.layers[source - 1].sources, lanes)
        low, high = enclose_sums(self.claim, source, *read)
        cell, own = self.cell, np.arange(*self.claim.network.starts[source : source + 2])
        low, high = np.fmax(low, cell.lower[own, None]), np.fmin(high, cell.upper[own, None])
        low, high = span(units_of(self.claim, source, own), low, high)
        return np.fmax(low, cell.post_lower[own, None]), np.fmin(high, cell.post_upper[own, None])

    def first_open(
        self, lanes: Lanes, cases: Collection[int], notice_time: Callable[[], None]
    ) -> int | None:
        claim = self.claim
        low, high = self._read((len(claim.network.layers),), lanes)
        is_open = np.zeros(low.shape[1], np.bool_)
        for case in cases:
            rows = (self._may_meet(row, low, high) for row in claim.rows(case))
            is_open |= np.all([np.ones_like(is_open), *rows], axis=0)
        is_closed: dict[bytes, bool] = {}  # few outputs differ, so this is short work
        for lane in np.flatnonzero(is_open).tolist():
            notice_time()
            ends = np.array([low[:, lane], high[:, lane]])
            if (key := ends.tobytes()) not in is_closed:
                is_closed[key] = np.isfinite(ends).all() and self._refutes(_exact(*ends), cases)
            if not (is_closed[key] or self._refutes_in_rationals(lanes, lane, cases)):
                return int(lane)
        return None

    def _rest_of(self, row: Row) -> Fraction:
        """The least of a row's constant and its terms on the inputs."""
        ends = self.cell.post_upper, self.cell.post_lower
        return sum((c * Fraction(ends[c > 0][i]) for i, c in row.inputs), self.claim.constant(row))

    def _may_meet(self, row: Row, low: Floats, high: Floats) -> Numbers:
        """By lane. False only where the row fails by more than binary64 can be off."""
        with suppress(OverflowError):
            terms = [float(c) * (low if c > 0 else high)[i] for i, c in row.outputs]
            terms.append(np.full(low.shape[1], float(self._rest_of(row))))
            room = self.claim.error_allowance * np.abs(terms).sum(axis=0) + 2.0**-400
            return np.asarray(~(np.sum(terms, axis=0) > room))
        return np.ones(low.shape[1], np.bool_)

    def _refutes(self, outputs: list[Interval], cases: Collection[int]) -> bool:
        def fails(row: Row) -> bool:
            least = sum((c * outputs[i][c < 0] for i, c in row.outputs), self._rest_of(row))
            return least > 0 or (least == 0 and row.strict)

        return all(any(map(fails, self.claim.rows(case))) for case in cases)

    def _refutes_in_rationals(self, lanes: Lanes, lane: int, cases: Collection[int]) -> bool:
        """It starts from the last layers whose values in this lane are known exactly."""
        if self.claim.is_rounded:
            return False
        layers, own = (
            self.claim.network.layers,
            {s: (a[:, [lane]], b[:, [lane]]) for s, (a, b) in lanes.items()},
        )
        needed, values = {len(layers)}, dict[int, list[Interval]]()
        for source in reversed(range(len(layers) + 1)):
            if source in needed and source in own and (own[source][0] != own[source][1]).any():
                needed.update(layers[source - 1].sources)
            elif source in needed:
                values[source] = _exact(*self._read((source,), own))
        with suppress(Undefined):
            for source in sorted(needed - values.keys()):
                layer = layers[source - 1]
                values[source] = enclose_layer(layer, [x for s in layer.sources for x in values[s]])
            return self._refutes(values[len(layers)], cases)
        return False


def _exact(low: Floats, high: Floats) -> list[Interval]:
    pairs = zip(low.ravel().tolist(), high.ravel().tolist(), strict=True)
    return [(Fraction(a), Fraction(b)) for a, b in pairs]
