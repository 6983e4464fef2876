"""Each kind of step of a certificate, carried out on a cell of one region."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from netproof.exporting.lean.cost import BYTES_PER_THEOREM, Cost, Prices
from netproof.exporting.lean.packed import nodes
from netproof.exporting.lean.packed.bounds import (
    BoundedUnit,
    GridBounds,
    Walk,
    interval,
    least_slack,
    walk,
)
from netproof.exporting.lean.packed.steps import IntegerScale, Reason, Refute, Tighten, Update
from netproof.exporting.lean.words import format_of
from netproof.model import certificate as c
from netproof.model.network import Network
from netproof.model.specification import Region
from netproof.model.verdict import Arithmetic


@dataclass(frozen=True)
class GridEffort:
    bits: int  # of bounds and multipliers, after the point
    thrifty: bool  # leave out bounds on units whose side of the kink is already known


@dataclass(frozen=True)
class GridCell:
    entries: list[BoundedUnit]
    steep: list[bool]

    @property
    def is_crossed(self) -> bool:
        return any(entry.bounds.upper < entry.bounds.lower for entry in self.entries)


class GridRegion:
    """One region in integers. It notes how large the numbers get, to choose the scale."""

    def __init__(
        self,
        network: Network,
        region: Region,
        arithmetics: frozenset[Arithmetic],
        exact_splits: Sequence[float] | None,
        effort: GridEffort,
    ) -> None:
        words, rounding = format_of(network), Arithmetic.FLOAT32 in arithmetics
        self.effort, self.unit, self.prices = effort, words.unit, Prices.of(network)
        grid, self._step = 2**effort.bits, 1
        if exact_splits is not None:
            needed, self._step = nodes.exact_grid(network, region, exact_splits)
            grid = math.lcm(grid, needed) * self._step
        self.grid = grid
        self.ranges = [
            nodes.input_range(low, high, arithmetics, grid)
            for low, high in zip(region.lower, region.upper, strict=True)
        ]
        self._nodes = [bounds.node(self.unit) for bounds in self.ranges]
        self._nodes += nodes.neuron_nodes(network, words, rounding, grid)
        self._constraints, *self._cases = (
            [nodes.inequality(row, network, self.ranges, rounding, grid) for row in rows]
            for rows in (region.constraints, *region.cases)
        )
        self._value = self._norm = self._code = self._reasons = 0

    def scale(self) -> IntegerScale:
        lanes = 4 * len(self._nodes) * max(self._value, 1)
        widest = max(self._norm, lanes * max(1, *(node.norm for node in self._nodes)))
        digit = 2 ** self._code.bit_length()
        return IntegerScale(self.unit, self.grid, widest.bit_length(), digit, self._value)

    def first_cell(self) -> GridCell:
        entries: list[BoundedUnit] = []
        for node in self._nodes:
            slack = least_slack(entries, node, self.grid)
            entries.append(self._entry(node, self._by_intervals(entries, node, slack)))
        return GridCell(entries, [False] * len(entries))

    def narrowed(self, cell: GridCell, variable: int, **end: int) -> GridCell:
        entries = list(cell.entries)
        old = entries[variable]
        entries[variable] = self._entry(old.node, replace(old.bounds, **end))
        return GridCell(entries, cell.steep)

    def tighten(self, cell: GridCell, hints: bytes) -> Iterator[tuple[Tighten, Cost, GridCell]]:
        """One step, or several if a theorem would not hold it, each with the cell after it."""
        count = len(cell.entries)
        marks = [hints[i // 4] >> (i % 4 * 2) for i in range(count)]
        entries, steep = list(cell.entries), [bool(mark & c.STEEP) for mark in marks]
        updates: list[Update | None] = [None] * count
        cost = Cost()
        for i in range(len(self.ranges), count):
            if self.effort.thrifty and not entries[i].size:
                continue
            earlier = GridCell(entries[:i], steep)
            update, price = self._update(earlier, entries[i], bool(marks[i] & c.REBOUND))
            if update.bounds == entries[i].bounds:
                continue
            if cost.bytes and (cost + price).bytes > BYTES_PER_THEOREM:
                yield Tighten(updates), cost, GridCell(list(entries), steep)
                updates, cost = [None] * count, Cost()
            updates[i], entries[i] = update, self._entry(entries[i].node, update.bounds)
            cost += price
            if update.bounds.upper < update.bounds.lower:
                break
        yield Tighten(updates), cost, GridCell(entries, steep)

    def refute(
        self, cell: GridCell, case: int, given: Mapping[int, Fraction], exactly: bool
    ) -> tuple[Refute, Cost] | None:
        """The refutation with the certificate's weights and multipliers, if Lean will accept it."""
        rows = self._constraints + ([] if case == c.EVERY_CASE else self._cases[case])
        count = len(cell.entries)
        shares = [given.get(count + r, Fraction(0)) / row.factor for r, row in enumerate(rows)]
        # Lean bounds the rows' negative from above, so the multipliers change sign.
        multipliers = {i: -m for i, m in given.items() if len(self.ranges) <= i < count}
        numbers = [*shares, *multipliers.values()]
        if exactly:
            factor = Fraction(math.lcm(*(number.denominator for number in numbers)))
        else:
            factor = 2**self.effort.bits / (max(map(abs, numbers), default=0) or Fraction(1))
        weights = [round(factor * share * self.unit) for share in shares]
        weighted = list(zip(weights, rows, strict=True))
        result = walk(
            cell.entries,
            cell.steep,
            [(j, -weight * term) for weight, row in weighted for j, term in row.terms],
            {i: round(factor * m) for i, m in multipliers.items()},
            work_out_the_rest=not exactly,
        )
        is_strict = any(weight > 0 and row.strict for weight, row in weighted)
        if result.bound >= sum(weight * row.constant for weight, row in weighted) + is_strict:
            return None
        refutation = Refute(None if case == c.EVERY_CASE else case, weights, result.multipliers)
        return refutation, self._used(result) + self.prices.update

    def _update(self, earlier: GridCell, old: BoundedUnit, rebound: bool) -> tuple[Update, Cost]:
        node, cost = old.node, self.prices.update
        slack = min(old.bounds.slack, least_slack(earlier.entries, node, self.grid))
        simple = self._by_intervals(earlier.entries, node, slack)
        # The most that -z and z can be, and why.
        ends = {-1: -max(old.bounds.lower, simple.lower), 1: min(old.bounds.upper, simple.upper)}
        reasons: dict[int, Reason] = {}
        if rebound:
            # The kernel hashes a number by its lowest bits, so each reason starts differently.
            self._reasons += 1
            factor = 2**self.effort.bits + self._reasons
            walks = {
                sign: walk(
                    earlier.entries, earlier.steep, [(j, sign * factor * w) for j, w in node.terms]
                )
                for sign in ends
            }
            better = {
                sign: end
                for sign, result in walks.items()
                if (end := self._end(node, sign, -(-result.bound // factor), slack)) < ends[sign]
            }
            for sign, end in better.items():
                is_settled = better.get(-sign, ends[-sign]) <= 0 < end and node.curve.follows_hint
                if not (self.effort.thrifty and is_settled):
                    ends[sign], reasons[sign] = end, Reason(factor, walks[sign].multipliers)
                    self._code = max(self._code, factor)
                    cost += self._used(walks[sign])
        return Update(GridBounds(-ends[-1], ends[1], slack), reasons.get(-1), reasons.get(1)), cost

    def _by_intervals(
        self, earlier: Sequence[BoundedUnit], node: nodes.GridUnit, slack: int
    ) -> GridBounds:
        below, above = (self._end(node, s, interval(earlier, node, s), slack) for s in (-1, 1))
        return GridBounds(-below, above, slack)

    def _end(self, node: nodes.GridUnit, sign: int, products: int, slack: int) -> int:
        """A bound on sign·z from one on sign·(the sum of products), rounded up."""
        return -(-(products + sign * node.bias + slack) // (self.unit * self._step)) * self._step

    def _entry(self, node: nodes.GridUnit, bounds: GridBounds) -> BoundedUnit:
        entry = BoundedUnit(node, bounds, self.unit)
        sums = (abs(total) for corner in entry.corners for total in corner[2:])
        self._value = max(self._value, entry.size, max(sums) // self.unit + 1)
        return entry

    def _used(self, result: Walk) -> Cost:
        self._norm = max(self._norm, result.norm)
        self._code = max(self._code, *(2 * abs(m) + 1 for m in result.multipliers))
        return self.prices.walk(len(result.multipliers), result.live)
