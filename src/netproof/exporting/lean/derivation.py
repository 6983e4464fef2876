"""How each variable of a certificate's graph comes from the claim as it is written. Lean checks
this, so a mistake here can only make it refuse. See `Soundness/Derivation.lean`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from netproof.claims.graph import ClaimGraph
from netproof.claims.logic import linear
from netproof.claims.logic.linear import ONE, Linear
from netproof.claims.loop_step import LATER, NOW
from netproof.claims.program import OUTPUT, PRODUCT, ROUNDED, STATE, Node, keys_of, scaled
from netproof.claims.twins import Copy
from netproof.exporting.lean.models import Gate, gates
from netproof.exporting.lean.terms import LeanValue, Some, call
from netproof.exporting.lean.written import GraphWriter, StatedRun, WrittenLoop

_SUMS = "identity", "factor"


class Mismatch(Exception):
    """The certificate's graph has a node that the stated claim has not."""


class Derivation(NamedTuple):
    variables: list[LeanValue]
    rebound: frozenset[int] = frozenset()  # layers whose sums cancel, so that they need the rule
    steps: int = 0  # of a loop, in the graph
    disturbed: int = 0  # those whose disturbances are inputs


class _Stated(NamedTuple):
    """Where a node is among the stated gates. `shift` is added to the writer's variables."""

    writer: GraphWriter
    key: int
    shift: int = 0


def of_pair(graph: ClaimGraph, writer: GraphWriter) -> Derivation:
    return _Deriver(graph).derived({k: _Stated(writer, k) for k in writer.variables | writer.runs})


def of_loop(graph: ClaimGraph, written: WrittenLoop) -> Derivation:
    """Nodes match if they are the same function of the same states and disturbances."""
    loop, step, move = written.loop, written.step, written.move
    inputs, block = graph.network.inputs, step.size + move.size - move.inputs
    disturbed = (inputs - loop.states) // max(loop.disturbances, 1)
    atoms, stated = _Atoms(), dict[int, _Stated]()

    def leaf(time: int, place: int) -> Linear:
        if place >= loop.states:
            return {place + time * loop.disturbances: ONE}
        return atoms.state(time - 1, place) if time else {place: ONE}

    for t in range((steps := graph.steps) + 1):
        forms = {k: leaf(t + (loop.times[k] == LATER), place) for k, place in loop.leaves.items()}
        for key, node in loop.nodes.items():
            if key not in forms:
                forms[key], time = atoms.of(node, forms.__getitem__, t), loop.times[key]
                first = inputs + block * (t + (time >= LATER))
                own = _Stated(step, key, first)
                if time == NOW | LATER:
                    own = _Stated(move, key, first - step.size)
                if node.kind not in _SUMS:
                    stated[keys_of([forms[key]])[0]] = own
    forms, matches, states = {i: {i: ONE} for i in range(inputs)}, dict[int, _Stated](), {}
    for number, node in enumerate(graph.nodes):
        forms[key := ~number] = atoms.of(node, forms.__getitem__, node.step)
        if node.kind == STATE:
            place = step.size - loop.states + int(node.parameters[0])
            states[key] = inputs + block * node.step + place
        elif node.kind not in _SUMS and (match := stated.get(keys_of([forms[key]])[0])):
            matches[key] = match
    return _Deriver(graph).derived(matches, states)._replace(steps=steps, disturbed=disturbed)


class _Atoms:
    """Values as sums of atoms. An atom is an input, or else a key for a node that is no sum."""

    def __init__(self) -> None:
        self._keys: dict[object, int] = {}

    def state(self, step: int, place: int) -> Linear:
        return self._atom(STATE, step, place)

    def of(self, node: Node, form_of: Callable[[int], Linear], step: int) -> Linear:
        if node.kind == STATE:
            return self.state(step, int(node.parameters[0]))
        forms = [
            linear.total({None: c} if k is None else scaled(form_of(k), c) for k, c in form.items())
            for form in node.stored
        ]
        if node.kind in _SUMS:
            return forms[0]
        operands = (frozenset if node.kind == PRODUCT else tuple)(
            frozenset(form.items()) for form in forms
        )
        return self._atom(node.kind, node.parameters, operands, None if keys_of(forms) else step)

    def _atom(self, *identity: object) -> Linear:
        return {self._keys.setdefault(identity, ~len(self._keys)): ONE}


class _Deriver:
    """Unless it is told otherwise, a variable is the exact sum that its layer gives."""

    def __init__(self, graph: ClaimGraph) -> None:
        self._graph, self._network, self._starts = graph, graph.network, graph.network.starts
        own = (gate for layer in self._network.layers for gate in gates(self._network, layer))
        self._gates = dict(enumerate(own, self._network.inputs))
        self._sums: dict[int, LeanValue] = {}
        self._curves: dict[int, int] = {}
        self._negated, self._rebound = set[int](), set[int]()
        self._of_nodes = set(graph.variables.values())

    def derived(self, matches: Mapping[int, _Stated], states: Mapping[int, int] = {}) -> Derivation:
        graph = self._graph
        for key, i in graph.variables.items():
            kind = graph.nodes[~key].kind if ~key < len(graph.nodes) else OUTPUT
            if kind == STATE:
                self._curves[i] = states[key]
            elif kind not in (OUTPUT, *_SUMS):
                writer, own, shift = _match(matches, key)
                self._curves[i] = writer.variables[own] + shift
                if kind in (PRODUCT, ROUNDED):
                    self._copy(i, self._curves[i], self._gates[i])
        for key, copies in graph.copies.items():
            writer, own, shift = _match(matches, key)
            for number, (run, layers) in enumerate(zip(writer.runs[own], copies, strict=True)):
                self._run(run, shift, layers, is_second=bool(number))
            if len(copies) == 2:
                self._moved_inputs(writer.runs[own], *copies)
        return Derivation(list(map(self._term, self._gates)), frozenset(self._rebound))

    def _term(self, i: int) -> LeanValue:
        gate, curve = self._gates[i], self._curves.get(i)
        if i not in self._sums and gate.curve.name == "noise" and curve is None:
            # It only sizes an error; or it is the difference of a model from itself.
            self._sums[i] = call("exact", [(gate.terms[0][0], 1)] * (i in self._of_nodes), 0)
        terms = [(j, -w if j in self._negated else w) for j, w in gate.terms]
        own = self._sums.get(i) or call("exact", terms, gate.bias)
        return own, None if curve is None else Some(curve)

    def _copy(self, i: int, stated: int, operands: Gate, is_error: bool = False) -> None:
        reads = [j for j, _ in operands.terms]
        self._sums[i] = call("copy", stated, reads, list(operands.pairs), is_error)

    def _units(self, source: int) -> range:
        return range(*self._starts[source : source + 2])

    def _run(self, run: StatedRun, shift: int, layers: Sequence[Copy], is_second: bool) -> None:
        network = run.network
        values = [i for copy in layers for i in self._units(copy.values)]
        for n in () if is_second else range(network.inputs):
            self._curves[values[n]] = run.entries[n] + shift
            self._copy(values[n], run.entries[n] + shift, self._gates[values[n]])
        for copy, layer, start in zip(layers[1:], network.layers, network.starts[1:], strict=False):
            for unit, gate in enumerate(gates(network, layer)):
                stated = self._curves[values[start + unit]] = run.variable(start + unit) + shift
                operands = gate._replace(
                    terms=tuple((values[j], w) for j, w in gate.terms),
                    pairs=tuple((values[a], values[b]) for a, b in gate.pairs),
                )
                if copy.sums:
                    self._copy(self._starts[copy.sums] + unit, stated, operands)
                if copy.errors:
                    self._copy(error := self._starts[copy.errors] + unit, stated, operands, True)
                    self._negated.update([] if is_second else [error])

    def _moved_inputs(
        self, runs: Sequence[StatedRun], first: Sequence[Copy], second: Sequence[Copy]
    ) -> None:
        """The two units of noise for each become the moved point, and the error of its rounding."""
        if not (noise := second[0].errors):
            return
        self._rebound.add(noise + 1)
        slots: Iterator[int] = iter(self._units(noise))
        for n, (before, after) in enumerate(zip(*(run.entries for run in runs), strict=True)):
            if before != after:
                point, error = next(slots), next(slots)
                moved, rounded = self._gates[error], self._starts[first[0].values] + n
                self._sums[point] = call("exact", list(moved.terms), moved.bias)
                self._sums[error] = call("copy", after, [point], [], True)
                terms = [(point, ONE), (error, ONE), (rounded, -ONE)]
                self._sums[self._starts[noise + 1] + n] = call("exact", terms, Fraction(0))
                self._curves[self._starts[second[0].values] + n] = after


def _match(matches: Mapping[int, _Stated], key: int) -> _Stated:
    if key not in matches:
        raise Mismatch
    return matches[key]
