"""What the form of a value shows with no search: its range, and whether it is a whole number.

It is interval arithmetic in rationals, through the few kinds of node that keep numbers whole. A
comparison that it decides needs no unit, and one of whole numbers can be kept clear of ties.
"""

import math
from collections.abc import Collection, Sequence
from fractions import Fraction
from typing import NamedTuple

from netproof.claims.logic import linear
from netproof.claims.logic.boxes import Box
from netproof.claims.logic.linear import CONSTANT, ZERO, Linear
from netproof.claims.program import PRODUCT, STATE, Node, keys_of
from netproof.model.clock import notice_time
from netproof.model.curve import Interval
from netproof.model.curves import CURVES

_MOST_BITS = 512  # of an end, past which the range is forgotten


class Fact(NamedTuple):
    ends: Interval | None = None
    is_whole: bool = False


class Facts:
    """`boxes` bound the graph's inputs in each region. Inputs past their end repeat the last
    `period` entries, as a loop's disturbances do."""

    def __init__(
        self, nodes: Sequence[Node], boxes: Sequence[Box], whole: Collection[int], period: int = 0
    ) -> None:
        self._nodes, self._boxes, self._whole, self._period = nodes, boxes, set(whole), period
        self._of_nodes: list[Fact] = []

    @property
    def has_integers(self) -> bool:
        return bool(self._whole)

    def of(self, form: Linear) -> Fact:
        while len(self._of_nodes) <= ~min(keys_of([form]), default=0):
            notice_time()
            self._of_nodes.append(self._of_node(self._nodes[len(self._of_nodes)]))
        ends = self._ends(form)
        if ends and ends[0] == ends[1]:
            return Fact(ends, ends[0].denominator == 1)
        return Fact(ends, all(c.denominator == 1 and self._is_whole(k) for k, c in form.items()))

    def is_of_integers(self, form: Linear) -> bool:
        """Whether it reads only inputs that are declared whole, so that no bound plays a part."""
        return all(key >= 0 and self._place(key) in self._whole for key in keys_of([form]))

    def clear_of_ties(self, form: Linear, is_strict: bool) -> Linear | None:
        """If its values lie on a grid: a form that is below 0 just where this one is below 0, or at
        most 0 unless strict, and is always half a step of the grid away from 0."""
        self.of(form)
        if not (keys := keys_of([form])) or not all(map(self._is_whole, keys)):
            return None
        common = math.lcm(*(form[key].denominator for key in keys))
        grid = Fraction(math.gcd(*(int(form[key] * common) for key in keys)), common)
        limit = -form.get(CONSTANT, ZERO) / grid
        last = math.ceil(limit) - 1 if is_strict else math.floor(limit)
        return {**{key: form[key] for key in keys}, CONSTANT: -grid * (last + Fraction(1, 2))}

    def _place(self, key: int) -> int:
        first = len(self._boxes[0]) - self._period
        return key if key < first else first + (key - first) % self._period

    def _is_whole(self, key: int | None) -> bool:
        if key is None or key < 0:
            return key is None or self._of_nodes[~key].is_whole
        bounds = (box[self._place(key)] for box in self._boxes)
        return self._place(key) in self._whole or all(a == b and a % 1 == 0 for a, b in bounds)

    def _ends(self, form: Linear) -> Interval | None:
        keys = keys_of([form])
        if not all(key >= 0 or self._of_nodes[~key].ends for key in keys):
            return None
        known = [(form[key], ends) for key in keys if key < 0 and (ends := self._of_nodes[~key][0])]
        low, high = linear.interval_sum(known, form.get(CONSTANT, ZERO))
        if inputs := [(form[key], self._place(key)) for key in keys if key >= 0]:
            each = [linear.interval_sum((c, box[i]) for c, i in inputs) for box in self._boxes]
            low, high = low + min(a for a, _ in each), high + max(b for _, b in each)
        numbers = (*low.as_integer_ratio(), *high.as_integer_ratio())
        return (low, high) if max(map(int.bit_length, numbers)) <= _MOST_BITS else None

    def _of_node(self, node: Node) -> Fact:
        if node.kind == "step":
            return Fact((ZERO, linear.ONE), True)
        if node.kind in (STATE, "identity", "factor"):
            return self.of(node.operands[0])
        if node.kind == PRODUCT:
            a, b = map(self.of, node.operands)
            corners = [x * y for x in a.ends or () for y in b.ends or ()]
            return Fact((min(corners), max(corners)) if corners else None, a[1] and b[1])
        if node.kind not in ("relu", "abs", "clip", "square"):
            return Fact()
        (ends, is_whole), p = self.of(node.operands[0]), node.parameters
        if node.kind == "clip":
            least, most = map(Fraction, p)
            ends, is_whole = ends or (least, most), is_whole and least % 1 == most % 1 == 0
        return Fact(ends and CURVES[node.kind].enclose(*ends, p), is_whole)
