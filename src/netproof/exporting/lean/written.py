"""Two runs, or a loop, as their user wrote them: each model is stated once, and a loop is one step.
This is trusted."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from netproof.claims.graph import ClaimGraph, premises_of
from netproof.claims.logic.linear import CONSTANT, Linear
from netproof.claims.loop_step import LATER, NOW, LoopStep, StepCases
from netproof.claims.program import ENDING, OUTPUT, PRODUCT, ROUNDED, RUN, TWINS, Node, keys_of
from netproof.exporting.lean.models import (
    Gate,
    NamedCurve,
    cases_term,
    gate_terms,
    named_curve,
    region_term,
)
from netproof.exporting.lean.terms import Call, LeanValue, Some, call
from netproof.model.network import Network
from netproof.model.specification import Case, Region, Row

_IDENTITY = NamedCurve("identity")
Name = Callable[[int], int]  # the variable of a key


class StatedRun(NamedTuple):
    entries: tuple[int, ...]  # the gates that round its inputs
    first: int  # its own first gate
    network: Network

    def variable(self, i: int) -> int:
        """Of the network's own variable i."""
        count = len(self.entries)
        return self.entries[i] if i < count else self.first + i - count

    def output(self, k: int) -> int:
        return self.variable(self.network.starts[-2] + k)


class GraphWriter:
    """The nodes of a claim as gates and runs. Equal ones are written once."""

    def __init__(self, inputs: int, graph: ClaimGraph) -> None:
        self.inputs = self.size = inputs
        self.variables: dict[int, int] = {}  # by key
        self.runs: dict[int, list[StatedRun]] = {}
        self._graph, self._parts, self._models = graph, list[Call](), dict[Network, int]()
        self._gates, self._runs = dict[Gate, int](), dict[object, StatedRun]()
        self._rounded = set[int]()

    def term(self, outputs: int, function_error: Fraction) -> LeanValue:
        models = list(map(gate_terms, self._models))
        return models, self.inputs, outputs, False, function_error, self._parts

    def write(self, key: int, node: Node, name: Name) -> None:
        if node.kind in (RUN, ENDING):
            models = self._graph.models if node.kind == RUN else self._graph.endings
            entries = tuple(self._entry(form, name) for form in node.stored)
            self.runs[key] = [self._run(models[int(node.parameters[0])].network, entries)]
        elif node.kind == TWINS:
            self.runs[key] = self._both_runs(node, name)
        elif node.kind == OUTPUT:
            self.variables[key] = self._output(node)
        elif node.kind == PRODUCT:
            a, b = sorted(map(name, keys_of(node.stored)))
            self.variables[key] = self._gate(Gate((), ((a, b),), 0, _IDENTITY, None))
        elif node.kind == ROUNDED:
            self.variables[key] = self._entry(node.stored[0], name)
            self._rounded.add(key)
        else:
            curve = named_curve(node.kind, node.parameters)
            self.variables[key] = self._gate(_sum(node.stored[0], name)._replace(curve=curve))

    def rounding(self, key: int) -> Iterator[int]:
        """The variables that are rounded in this node."""
        for run in self.runs.get(key, ()):
            yield from map(run.variable, range(run.network.starts[-1]))
        if key in self._rounded:
            yield self.variables[key]

    def append(self, gate: Gate) -> int:
        if not self._parts or self._parts[-1].name != "gates":
            self._parts.append(call("gates", []))
        self._parts[-1].arguments[0].append(gate.term)
        self.size += 1
        return self.size - 1

    def _gate(self, gate: Gate) -> int:
        if gate not in self._gates:
            self._gates[gate] = self.append(gate)
        return self._gates[gate]

    def _entry(self, form: Linear, name: Name) -> int:
        return self._gate(_sum(form, name)._replace(extra=0))

    def _run(self, network: Network, entries: tuple[int, ...], copy: int = 0) -> StatedRun:
        if (identity := (network, entries, copy)) not in self._runs:
            model = self._models.setdefault(network, len(self._models))
            self._parts.append(call("run", model, list(entries)))
            self._runs[identity] = StatedRun(entries, self.size, network)
            self.size += network.starts[-1] - network.inputs
        return self._runs[identity]

    def _both_runs(self, node: Node, name: Name) -> list[StatedRun]:
        """An input that does not change is rounded once, for both."""
        count, models = len(node.stored) // 2, self._graph.models
        first = tuple(self._entry(form, name) for form in node.stored[:count])
        second = list(first)
        for n, (form, change) in enumerate(zip(node.stored, node.stored[count:], strict=False)):
            if change:
                own, moved = _sum(form, name), _sum(change, name)
                point = self._gate(moved._replace(terms=own.terms + moved.terms))
                second[n] = self._gate(Gate(((point, 1),), (), 0, _IDENTITY, 0))
        other = models[int(node.parameters[0])].network
        return [self._run(models[0].network, first), self._run(other, tuple(second), 1)]

    def _output(self, node: Node) -> int:
        """Those of two runs are the first's, and then the second's less those."""
        first, *second = self.runs[keys_of(node.stored)[0]]
        is_change, k = divmod(int(node.parameters[0]), first.network.outputs)
        if not is_change:
            return first.output(k)
        terms = (second[0].output(k), 1), (first.output(k), -1)
        return self._gate(Gate(terms, (), 0, _IDENTITY, None))


def _sum(form: Linear, name: Name) -> Gate:
    terms = sorted((name(key), c) for key, c in form.items() if key is not None)
    return Gate(tuple(terms), (), form.get(CONSTANT, 0), _IDENTITY, None)


def written_pair(graph: ClaimGraph) -> GraphWriter:
    """Its inputs and outputs are those of the graph's network."""
    writer = GraphWriter(graph.network.inputs, graph)

    def name(key: int) -> int:
        return key if key >= 0 else writer.variables[key]

    for number, node in enumerate(graph.nodes):
        if ~number in graph.variables or ~number in graph.copies:
            writer.write(~number, node, name)
    for key in graph.output_keys:
        writer.append(_sum({key: Fraction(1)}, name))
    return writer


@dataclass(frozen=True)
class WrittenLoop:
    loop: LoopStep
    step: GraphWriter  # a node of the later step is there too, as the same node of this one
    move: GraphWriter

    @staticmethod
    def of(graph: ClaimGraph, is_rounded: bool) -> "WrittenLoop":
        loop = LoopStep.of(graph.statement, graph.models, is_rounded)
        step = GraphWriter(loop.states + loop.disturbances, graph)
        step.variables |= loop.leaves
        inner = [(key, node) for key, node in loop.nodes.items() if key not in loop.leaves]
        for key, node in inner:
            if loop.times[key] != NOW | LATER:
                step.write(key, node, step.variables.__getitem__)
        for form in loop.following:
            step.append(_sum(form, step.variables.__getitem__))
        written = WrittenLoop(loop, step, GraphWriter(2 * step.size, graph))
        for key, node in inner:
            if loop.times[key] == NOW | LATER:
                written.move.write(key, node, written._in_move)
        return written

    @property
    def is_faithful(self) -> bool:
        """A constant is one gate for both steps of a move, but each may round it anew."""
        constants = (node for key, node in self.loop.nodes.items() if not self.loop.times[key])
        return all(node.kind not in (RUN, ENDING, ROUNDED) for node in constants)

    def _in_move(self, key: int) -> int:
        if (time := self.loop.times[key]) == NOW | LATER:
            return self.move.variables[key]
        return self.step.variables[key] + self.step.size * (time == LATER)

    def term(self, graph: ClaimGraph, regions: Iterable[Region], error: Fraction) -> LeanValue:
        """The regions are those of the unrolled graph, which have read each `where`."""
        stated, loop = graph.statement.loop, self.loop
        assert stated is not None
        ends = (tuple(end[side] for end in stated.disturbance_box) for side in (0, 1))
        pushes = Region("", next(ends), next(ends), (), integers=stated.whole_disturbances)
        claims = [
            self._claim(region, cases, part.steps)
            for region, cases, part in zip(regions, loop.cases, graph.statement.parts, strict=True)
        ]
        graphs = self.step.term(loop.states, error), self.move.term(0, error)
        return call("loop", *graphs, region_term(pushes), claims)

    def _claim(self, region: Region, cases: StepCases, steps: int | None) -> LeanValue:
        count, names = self.loop.states, self.step.variables
        start = replace(
            region,
            lower=region.lower[:count],
            upper=region.upper[:count],
            cases=_renamed(cases.outside if premises_of(region) else (), names.__getitem__),
            integers=tuple(i for i in region.integers if i < count),
        )
        always, at_last, misses = (
            cases_term(_renamed(own, names.__getitem__))
            for own in (cases.always, cases.at_last, cases.misses)
        )
        moves = cases_term(_renamed(cases.moves, self._in_move))
        length = None if steps is None else Some(steps)
        missed = Some(misses[0]) if misses else None
        read = {i for key in self.loop.read_last(cases) for i in self.step.rounding(key)}
        last = sorted(i - self.step.inputs for i in read)
        return region_term(start), length, last, always, at_last, moves, missed


def _renamed(cases: Iterable[Case], name: Name) -> tuple[Case, ...]:
    """A row reads node n as output n."""

    def renamed(row: Row) -> Row:
        terms: Mapping[int, Fraction] = {**dict(row.inputs), **{~n: c for n, c in row.outputs}}
        return Row(tuple((name(key), c) for key, c in terms.items()), (), row.constant, row.strict)

    return tuple(tuple(map(renamed, case)) for case in cases)
