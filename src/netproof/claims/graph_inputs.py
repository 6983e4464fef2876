"""The inputs of a claim's graph, and what each region says of those beyond its own box.

They are the model's inputs and any unknowns, then an input for each that a second run moves: its
change, or its new value if any region takes it anew. In a loop they are the first state, then the
disturbances step by step.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from netproof.claims.facts import Facts
from netproof.claims.logic.boxes import Box
from netproof.claims.logic.linear import ONE, ZERO, Linear
from netproof.claims.program import Node, only_key
from netproof.claims.statement import StatedRegion, Statement
from netproof.model.specification import Row


class FurtherInputs(NamedTuple):
    box: Box
    constraints: tuple[Row, ...]
    integers: tuple[int, ...]  # these two are of all the graph's inputs
    one_hot: tuple[tuple[int, ...], ...]


class GraphInputs:
    def __init__(self, statement: Statement) -> None:
        self._statement, parts = statement, statement.parts
        self._own, self._whole = len(parts[0].box), set(statement.integers)
        self._anew = {i for part in parts for i in part.anew}
        moved = {i for part in parts for i, ends in enumerate(part.change or ()) if any(ends)}
        self._keys = {i: key for key, i in enumerate(sorted(moved | self._anew), self._own)}
        self._taken_anew = {self._keys[i]: i for i in self._anew}

    def change_of(self, i: int) -> Linear:
        if i not in self._keys:
            return {}
        return {self._keys[i]: ONE, i: -ONE} if i in self._anew else {self._keys[i]: ONE}

    def own_input(self, form: Linear) -> int | None:
        """The model's input that the form is, in either run, if it is nothing more."""
        if (key := only_key(form)) is None or self._statement.loop:
            return None
        return key if 0 <= key < self._own else self._taken_anew.get(key)

    def facts(self, nodes: Sequence[Node], kind: type[Facts] = Facts) -> Facts:
        loop = self._statement.loop
        further = [self.of_loop(1, 0) if loop else self.of_runs(p) for p in self._statement.parts]
        boxes = [p.box + f.box for p, f in zip(self._statement.parts, further, strict=True)]
        return kind(nodes, boxes, further[0].integers, len(loop.disturbances) if loop else 0)

    def of_runs(self, part: StatedRegion) -> FurtherInputs:
        """An input that only other regions take anew is tied to the first run's by constraints."""
        box, rows, half = Box(), list[Row](), Fraction(1, 2)
        for i, key in self._keys.items():
            low, high = part.change[i] if part.change else (ZERO, ZERO)
            if i in part.anew or i not in self._anew:
                box.append(part.anew.get(i, (low, high)))
                continue
            box.append((part.box[i][0] + low, part.box[i][1] + high))
            if part.box[i][0] < part.box[i][1]:
                rows.append(Row((), ((i, -ONE), (key, ONE)), -high - half, False))
                rows.append(Row((), ((i, ONE), (key, -ONE)), low - half, False))
        groups = [group for _, group in self._statement.names.groups]
        groups += [tuple(map(self._keys.__getitem__, g)) for g in groups if g[0] in self._anew]
        whole = *self._statement.integers, *(k for i, k in self._keys.items() if i in self._whole)
        return FurtherInputs(box, tuple(rows), whole, tuple(groups))

    def of_loop(self, steps: int, last: int) -> FurtherInputs:
        """For so many steps with disturbances. They stay fixed after the region's last."""
        loop = self._statement.loop
        assert loop is not None
        fixed: Box = [(low, low) for low, _ in loop.disturbance_box]
        box = [b for n in range(steps) for b in (fixed if n > last else loop.disturbance_box)]
        starts = (self._own + n * len(fixed) for n in range(steps))
        whole = (start + i for start in starts for i in loop.whole_disturbances)
        return FurtherInputs(box, (), (*self._statement.integers, *whole), ())
