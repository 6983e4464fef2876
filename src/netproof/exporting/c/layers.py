"""The statements that run a network's layers, in the reference order and from stored weights."""

from collections.abc import Callable, Generator, Iterator
from itertools import accumulate, compress, count
from typing import NamedTuple

import numpy as np

from netproof.exporting.c.helpers import activation, calls_in
from netproof.exporting.c.tables import Tables
from netproof.model.binary32 import running_layers, with_rounded_weights
from netproof.model.convolution import Convolution
from netproof.model.maps import NOTHING, Dense, Integers, Numbers, Sparse
from netproof.model.network import Layer, Network
from netproof.model.products import Products

Add = Callable[[str, str], str]  # the statement that adds the product of two values to the sum


class Array(NamedTuple):
    """Floats, or doubles that take the room of two floats each."""

    name: str
    has_doubles: bool = False
    less: Callable[[str], str] | None = None  # what is taken off the element at an index

    def at(self, index: str) -> str:
        if self.less:
            return f"({self.name}[{index}] - {self.less(index)})"
        return f"load_double({self.name}, {index})" if self.has_doubles else f"{self.name}[{index}]"

    def store(self, index: str, value: str) -> str:
        if self.has_doubles:
            return f"store_double({self.name}, {index}, {value});"
        return f"{self.name}[{index}] = {value};"


class Forward:
    """`lines` read `input`, write `output`, and keep hidden units in `room` floats at `work`."""

    def __init__(self, network: Network, tables: Tables, inputs: Array | None = None) -> None:
        self._network, self.tables, self.room = network, tables, 0
        self._arrays = {0: inputs or Array("input")}
        self._taken: dict[int, range] = {}  # of `work`, by layer; copies have negative numbers
        self.lines: list[str] = []
        self.calls: dict[str, set[str]] = {}  # the functions that each activation calls
        running = running_layers(network)
        last_reader = {source: n for n, run in running.items() for source in run.sources}
        for number, run in running.items():
            self._arrays[number] = (
                Array("output")
                if number == len(network.layers)
                else self._reserve(number, run.layer.units, run.gives_doubles)
            )
            body = self._layer(number, with_rounded_weights(run.layer), *run[2:])
            self.lines += [f"/* Layer {number} */", *body]
            self._taken = {n: r for n, r in self._taken.items() if last_reader.get(n, 0) > number}

    def _reserve(self, owner: int, values: int, has_doubles: bool) -> Array:
        """The first gap that is wide enough."""
        start, size = 0, values * (1 + has_doubles)
        for taken in sorted(self._taken.values(), key=lambda r: r.start):
            if start + size <= taken.start:
                break
            start = taken.stop
        self._taken[owner], self.room = range(start, start + size), max(self.room, start + size)
        return Array(f"(work + {start})" if start else "work", has_doubles)

    def _weight(self, name: str, values: Numbers, index: str) -> str:
        return f"{self.tables.stored(name, values)}[{index}]"

    def _listed_weight(self, name: str, values: Numbers, index: str) -> str:
        return self.tables.number(name, values, index)

    def _pair(self, number: int, layer: Layer, kind: str) -> Generator[str, None, list[str]]:
        """Yields what must run first, and returns the statements that fetch `a` and `b`."""
        assert layer.larger_of is not None
        x, pairs = yield from self._operand(number, layer, layer.larger_of)
        return [
            f"const {kind} {name} = {x.at(self.tables.position(f'{name}{number}', columns, 'i'))};"
            for name, columns in zip("ab", pairs.T, strict=True)
        ]

    def _layer(
        self, number: int, layer: Layer, sums_doubles: bool, gives_doubles: bool, /
    ) -> Iterator[str]:
        kind = "double" if sums_doubles else "float"
        if layer.larger_of is not None:
            body, result = (yield from self._pair(number, layer, kind)), "a > b || a != a ? a : b"
        else:
            z = "z" if sums_doubles == gives_doubles else "sum"
            add = f"{z} = add_{'double_' * sums_doubles}product({z}, {{}}, {{}});".format
            sums = yield from self._sums(number, layer, add)
            bias = self.tables.number(f"bias{number}", layer.bias, "i")
            body = [f"{kind} {z} = 0.0f;", *sums, f"{z} += {bias};"]
            body += ["const float z = narrowed(sum);"] * (z == "sum")
            result = self._activation(number, layer)
            body += ["(void)z;"] * ("z" not in result)
        target = self._arrays[number]
        if not target.has_doubles and (gives_doubles or "(double)" in result):
            result = f"narrowed({result})"
        yield from loop("i", layer.units, *body, target.store("i", result))

    def _sums(self, number: int, layer: Layer, add: Add) -> Generator[str, None, list[str]]:
        """Yields what must run first, and returns the statements that add unit i's terms."""
        form = layer.map
        if isinstance(form, Dense):
            return list(self._dense(number, layer, add))
        if isinstance(form, Products):
            x, pairs = yield from self._operand(number, layer, form.pairs)
            return list(self._products(number, x, pairs, add))
        if isinstance(form, Convolution):
            x, columns = yield from self._operand(number, layer, form.columns)
            return list(self._convolution(number, form, x, columns, add))
        if not (rows := _as_sparse(layer)).values.size:
            return []
        x, columns = yield from self._operand(number, layer, rows.columns)
        return list(self._sparse(number, rows, x, columns, add))

    def _operand(
        self, number: int, layer: Layer, columns: Integers
    ) -> Generator[str, None, tuple[Array, Integers]]:
        """One array with the sources that these columns read, and their places in it."""
        widths = np.array([self._network.widths[source] for source in layer.sources])
        ends = widths.cumsum()
        owners = np.searchsorted(ends, columns, side="right")
        is_read = np.bincount(owners.ravel(), minlength=len(ends)) > 0
        places = columns - (ends - (widths * is_read).cumsum())[owners]
        sources = list(compress(layer.sources, is_read))
        if len(sources) == 1:
            return self._arrays[sources[0]], places
        parts, sizes = [self._arrays[source] for source in sources], widths[is_read].tolist()
        joined = self._reserve(-number, sum(sizes), any(part.has_doubles for part in parts))
        for part, start, size in zip(parts, accumulate([0, *sizes]), sizes, strict=False):
            yield from loop("i", size, joined.store(f"{start} + i", part.at("i")))
        return joined, places

    def _dense(self, number: int, layer: Layer, add: Add) -> Iterator[str]:
        first = 0
        for source in layer.sources:
            index = f"i * {layer.map.shape[1]}{f' + {first}' * (first > 0)} + j"
            weight = self._weight(f"weights{number}", layer.map.values, index)
            width, x = self._network.widths[source], self._arrays[source]
            yield from loop("j", width, add(weight, x.at("j")))
            first += width

    def _products(self, number: int, x: Array, pairs: Integers, add: Add) -> Iterator[str]:
        terms = pairs.shape[2]
        left, right = (
            x.at(self.tables.position(f"{name}{number}", side, f"i * {terms} + j"))
            for name, side in zip(("left", "right"), pairs, strict=True)
        )
        yield from loop("j", terms, add(left, right))

    def _sparse(
        self, number: int, rows: Sparse, x: Array, columns: Integers, add: Add
    ) -> Iterator[str]:
        start = self.tables.position(f"starts{number}", rows.starts, "i")
        stop = self.tables.position(f"starts{number}", rows.starts, "i + 1")
        weight = self._listed_weight(f"weights{number}", rows.values, "j")
        column = self.tables.position(f"columns{number}", columns, "j")
        yield from loop("j", stop, add(weight, x.at(column)), start=start)

    def _convolution(
        self, number: int, form: Convolution, x: Array, columns: Integers, add: Add
    ) -> Iterator[str]:
        """A term that padding leaves out would add a zero, which changes no bit of a sum."""
        assert form.term_order is not None
        groups, outputs, channels, offsets = form.values.shape
        places, spots, tables = form.windows.shape[1], columns.shape[3], self.tables
        channel = tables.position(f"channels{number}", form.term_order[:, 0], "j")
        offset = tables.position(f"offsets{number}", form.term_order[:, 1], "j")
        spot = tables.position(f"windows{number}", form.windows, f"offset * {places} + place")
        column = tables.position(f"columns{number}", columns, f"plane * {spots} + spot")
        index = f"(kernel * {channels} + channel) * {offsets} + offset"
        term = add(self._weight(f"weights{number}", form.values, index), x.at(column))
        yield f"const long kernel = i / {places} % {groups * outputs}, place = i % {places};"
        yield from loop(
            "j",
            channels * offsets,
            f"const long channel = {channel}, offset = {offset};",
            f"const long plane = i / {places * outputs} * {channels} + channel, spot = {spot};",
            "(void)place, (void)plane;  /* a table of one entry needs no index */",
            f"if (spot != {NOTHING})",
            f"    {term}",
        )

    def _activation(self, number: int, layer: Layer) -> str:
        """An expression in `z` and `i`."""
        names = (f"parameter{number}_{place}" for place in count())
        expression = activation(layer, lambda values: self.tables.number(next(names), values, "i"))
        self.calls.setdefault(layer.curve.title, set()).update(calls_in(expression))
        return expression


def _as_sparse(layer: Layer) -> Sparse:
    return layer.map if isinstance(layer.map, Sparse) else layer.map.rows(np.arange(layer.units))


def loop(index: str, stop: int | str, *body: str, start: str = "0") -> Iterator[str]:
    yield f"for (long {index} = {start}; {index} < {stop}; {index}++) {{"
    yield from (f"    {line}" for line in body)
    yield "}"
