"""From the nodes of a program to the layers of a network.

Nodes of one kind and depth share a layer. Each step of a loop ends in one layer that carries all
that later steps read, so a bound can stop there. Only the output layer reads past it.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from netproof.claims.logic import linear
from netproof.claims.logic.linear import CONSTANT, ONE, Linear
from netproof.claims.program import (
    ENDING,
    OUTPUT,
    PLANT,
    PRODUCT,
    ROUNDED,
    RUN,
    STATE,
    TWINS,
    Node,
    keys_of,
)
from netproof.claims.twins import Copy, Twin, Twins
from netproof.model.clock import notice_time
from netproof.model.curves import CURVES
from netproof.model.errors import InputError
from netproof.model.maps import Sparse
from netproof.model.network import Layer, Network
from netproof.model.products import Products

MAX_LAYERS, MAX_UNITS = 250_000, 20_000_000
PERIOD, SUBSTEP = "the start of a period", "a later sub-step"  # name the layers that enter a plant


class Place(NamedTuple):
    source: int
    unit: int


def is_partial(node: Node) -> bool:
    """Whether it is undefined somewhere."""
    return node.kind in CURVES and CURVES[node.kind].has_domain


class Layout:
    def __init__(
        self,
        nodes: Sequence[Node],
        inputs: int,
        models: Sequence[Network],
        endings: Mapping[int, Network],
        plants: Sequence[Network] = (),
    ) -> None:
        self._endings, self._plants = endings, plants
        self._nodes, self._inputs, self._models = nodes, inputs, models
        self.layers: list[Layer] = []
        self.homes: dict[int, Place] = {}  # by key, where each node is computed
        self.copies: dict[int, list[list[Copy]]] = {}  # by key: each run's entry and layers
        self._carried: dict[int, Place] = {}  # and where it was last carried to
        self._results: dict[int, list[Place]] = {}  # of runs
        self._maps: dict[object, Sparse] = {}  # steps share them

    @property
    def computed(self) -> set[int]:
        """The keys of all the nodes that are laid out."""
        return {*self.homes, *self._results}

    def lay_out(self, outputs: Sequence[Linear]) -> Network:
        """The outputs' coefficients must be binary64 numbers."""
        last_read = self._last_reads(keys_of(outputs))
        steps = defaultdict(list)
        for key in sorted(last_read, reverse=True):
            steps[self._nodes[~key].step].append(key)
        live: list[int] = []
        for step, keys in sorted(steps.items()):
            state = [key for key in keys if self._nodes[~key].kind == STATE]
            inner = [key for key in keys if self._nodes[~key].kind != STATE]
            for group in self._groups(inner):
                self._compute(group)
            if state:
                live = [key for key in live + inner if last_read[key] > step]
                forms = [self._nodes[~key].stored[0] for key in state]
                forms += ({key: ONE} for key in live)
                cut_layer = self._sums(forms, "factor")
                self.homes |= {key: Place(cut_layer, unit) for unit, key in enumerate(state)}
                self._carried = {key: Place(cut_layer, n) for n, key in enumerate(state + live)}
                live = state + live
        self._carried = {}
        self._sums(outputs, "identity")
        return Network(self._inputs, tuple(self.layers), rounds_inputs=False)

    def _last_reads(self, outputs: Sequence[int]) -> dict[int, int]:
        """For each node that is needed, the last step that reads it. One that may be undefined is
        needed even if its value cancels."""
        last = {key: 0 for key in outputs if key < 0}
        for number, node in reversed(list(enumerate(self._nodes))):
            if node.kind in (STATE, OUTPUT) or is_partial(node):
                last.setdefault(~number, 0)
            if ~number in last:
                notice_time()
                for key in keys_of(node.stored):
                    if key < 0:
                        last[key] = max(last.get(key, 0), node.step)
        return last

    def _groups(self, keys: list[int]) -> list[list[int]]:
        """Nodes that can share a layer, in an order in which they can run."""
        depths: dict[int, int] = {}
        groups = defaultdict(list)
        for key in keys:
            node = self._nodes[~key]
            below = max((depths.get(read, 0) for read in keys_of(node.stored)), default=0)
            depths[key] = below + 1
            groups[below, node.kind, node.place * is_partial(node)].append(key)
        return [group for _, group in sorted(groups.items())]

    def _compute(self, keys: list[int]) -> None:
        nodes = [self._nodes[~key] for key in keys]
        kind, forms = nodes[0].kind, [form for node in nodes for form in node.stored]
        if kind in (RUN, TWINS, ENDING, PLANT):
            for key, node in zip(keys, nodes, strict=True):
                sources = (self._twins if kind == TWINS else self._run)(key, node)
                self._results[key] = [Place(s, n) for s in sources for n in range(self._width(s))]
        elif kind == OUTPUT:
            for key, run, node in zip(keys, keys_of(forms), nodes, strict=True):
                self.homes[key] = self._results[run][int(node.parameters[0])]
        else:
            if kind == PRODUCT:
                source = self._products(forms)
            elif kind == ROUNDED:
                source = self._sums(forms, "identity", is_exact=False, node=nodes[0].place)
            else:
                parameters = np.array([node.parameters for node in nodes], np.float64)
                source = self._sums(forms, kind, parameters=parameters, node=nodes[0].place)
            self.homes |= {key: Place(source, unit) for unit, key in enumerate(keys)}

    def _run(self, key: int, node: Node) -> list[int]:
        if node.kind == PLANT:
            network = self._plants[int(node.parameters[0])]
            sources = [self._sums(node.stored, "identity", node=node.place)]
        else:
            network = (self._models if node.kind == RUN else self._endings)[int(node.parameters[0])]
            sources = [self._entry(node.stored)]
        for layer in network.layers:
            reads = tuple(sources[source] for source in layer.sources)
            sources.append(self._add(replace(layer, sources=reads)))
        self.copies[key] = [[Copy(source, source) for source in sources]]
        return sources[-1:]

    def _twins(self, key: int, node: Node) -> list[int]:
        """The rounded inputs differ by the change and by both their roundings."""
        count = len(node.stored) // 2
        inputs, changes = node.stored[:count], node.stored[count:]
        first = second = self._entry(inputs)
        parts: list[Linear] = list(changes)
        errors = 0
        if moved := [n for n, change in enumerate(changes) if change]:
            ends = [linear.total([inputs[n], change]) for n in moved for change in ({}, changes[n])]
            noise = self._keys(errors := self._sums(ends, "noise", is_exact=False))
            for n, before, after in zip(moved, noise[::2], noise[1::2], strict=True):
                parts[n] = {**changes[n], before: ONE, after: ONE}
        difference = self._sums(parts, "identity")
        if moved:
            pairs = zip(self._keys(first), self._keys(difference), strict=True)
            second = self._sums([{a: ONE, b: ONE} for a, b in pairs], "identity")
        given, twins = Twin(first, second, difference), Twins(self._inputs, self.layers)
        other = self._models[int(node.parameters[0])]
        result = twins.run(self._models[0], other, given, is_same_input=not moved)
        layers = [(Copy(first, first), Copy(second, 0, errors)), *twins.copies]
        self.copies[key] = list(map(list, zip(*layers, strict=True)))
        return [result.first, result.difference]

    def _keys(self, source: int) -> list[int]:
        """Keys, beyond those of the nodes, for the units of a layer that no node stands for."""
        first = len(self._nodes) + len(self.homes)
        places = {~(first + unit): Place(source, unit) for unit in range(self._width(source))}
        self.homes |= places
        return list(places)

    def _entry(self, inputs: Sequence[Linear]) -> int:
        return self._sums(inputs, "identity", is_exact=False, node="an input of the model")

    def _sums(self, forms: Sequence[Linear], curve: str, is_exact: bool = True, **rest: Any) -> int:
        sources, columns, width = self._reading(keys_of(forms))
        rows = tuple(
            tuple(sorted((columns[key], float(c)) for key, c in form.items() if key is not None))
            for form in forms
        )
        if (rows, width) not in self._maps:
            entries = np.array([entry for row in rows for entry in row]).reshape(-1, 2)
            starts = np.cumsum([0, *map(len, rows)])
            self._maps[rows, width] = Sparse(entries[:, 1], starts, entries[:, 0], width)
        bias = np.array([float(form.get(CONSTANT, 0)) for form in forms])
        return self._add(
            Layer(sources, self._maps[rows, width], bias, curve, is_exact=is_exact, **rest)
        )

    def _products(self, operands: Sequence[Linear]) -> int:
        sources, columns, width = self._reading(keys := keys_of(operands))
        pairs = np.array([columns[key] for key in keys]).reshape(-1, 2)
        products = Products.of(pairs[:, :1], pairs[:, 1:], width)
        return self._add(Layer(sources, products, np.zeros(len(pairs)), is_exact=True))

    def _reading(self, keys: list[int]) -> tuple[tuple[int, ...], dict[int, int], int]:
        """The sources that have these values, the column of each, and the number of columns."""
        places = {
            key: Place(0, key) if key >= 0 else self._carried.get(key) or self.homes[key]
            for key in keys
        }
        sources = sorted({place.source for place in places.values()}) or [len(self.layers)]
        *starts, width = accumulate(map(self._width, sources), initial=0)
        start_of = dict(zip(sources, starts, strict=True))
        return tuple(sources), {key: start_of[s] + n for key, (s, n) in places.items()}, width

    def _width(self, source: int) -> int:
        return self.layers[source - 1].units if source else self._inputs

    def _add(self, layer: Layer) -> int:
        notice_time()
        self.layers.append(layer)
        return len(self.layers)


def require_room(steps: int, model: Network, what: str = "runs of this model") -> None:
    if steps * len(model.layers) > MAX_LAYERS or steps * model.starts[-1] > MAX_UNITS:
        raise InputError(
            f"steps: {steps:,} {what} are past the limit of {MAX_LAYERS:,} layers or "
            f"{MAX_UNITS:,} units"
        )
