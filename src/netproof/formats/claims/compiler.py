"""From a statement to a network and a specification with linear rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache

from netproof.formats.claims.cases import Cases
from netproof.formats.claims.graph import Graph, Moment
from netproof.formats.claims.layers import Layout, is_partial, require_modest
from netproof.formats.claims.program import OUTPUT, Program
from netproof.formats.claims.scopes import Scope
from netproof.formats.claims.statement import Kind, Loop, Statement, Symbol
from netproof.formats.logic import linear
from netproof.formats.logic.boxes import Box
from netproof.formats.logic.disjuncts import Expansion
from netproof.formats.logic.formula import Rows
from netproof.formats.logic.linear import ONE, Linear
from netproof.model.network import Network
from netproof.model.specification import Region, Row, Specification
from netproof.model.twins import are_alike


def linear_specification(statement: Statement) -> Specification | None:
    """The claim about the model itself, if it is linear, about one run, and of known sizes."""
    if statement.loop or statement.is_pair or not (statement.inputs and statement.outputs):
        return None
    work = _Compilation(statement, statement.inputs, statement.outputs)
    regions, nodes = work.runs(has_twins=False), work.program.nodes
    read = _nodes_read(regions)
    is_linear = all(nodes[n].kind == OUTPUT for n in read) and not any(map(is_partial, nodes))
    if not is_linear or any(cases.has_premise for cases in work.cases):
        return None
    on_outputs = _renumbered(regions, {n: int(nodes[n].parameters[0]) for n in read})
    sizes = statement.inputs, statement.outputs
    return Specification(*sizes, on_outputs, scores=statement.scores, names=statement.names)


def compiled(
    statement: Statement, models: Sequence[Network], horizon: int = 1, must_return: bool = True
) -> tuple[Graph, Specification]:
    """A region that is claimed forever gets `horizon` steps. If it `must_return` to itself with
    the last of them, then by induction the compiled claim implies the stated one."""
    model = models[0]
    work = _Compilation(statement, model.inputs, model.outputs)
    if statement.loop:
        lengths = [horizon if part.steps is None else part.steps for part in statement.parts]
        require_modest(max(lengths), model)
        regions = work.loop(statement.loop, lengths, must_return)
    else:
        regions = work.runs(statement.is_pair and are_alike(model, models[-1]), len(models) - 1)
    read, inputs = _nodes_read(regions), len(regions[0].lower)
    keys = tuple(~n for n in read) or (0,)
    layout = Layout(work.program.nodes, inputs, models)
    layout.lay_out(keys)
    starts = Network(inputs, tuple(layout.layers)).starts
    graph = Graph(
        inputs,
        tuple(layout.layers),
        float32_refusal=next(filter(None, (m.float32_refusal for m in models)), None),
        side_files=(*filter(None, [statement.other]), *(p for m in models for p in m.side_files)),
        notes=tuple(dict.fromkeys(note for m in models for note in m.notes)),
        rounds_inputs=False,
        assumptions=frozenset(one for m in models for one in m.assumptions),
        statement=statement,
        models=tuple(models),
        nodes=tuple(work.program.nodes),
        output_keys=keys,
        variables={key: starts[source] + unit for key, (source, unit) in layout.homes.items()},
        moments=tuple(work.moments()),
        breaches=tuple(tuple(cases.breaches) for cases in work.cases),
    )
    unlabelled = [replace(region, label=None) for region in regions]
    on_outputs = _renumbered(unlabelled, {n: number for number, n in enumerate(read)})
    return graph, Specification(inputs, len(keys), on_outputs)


class _Compilation:
    def __init__(self, statement: Statement, inputs: int, outputs: int) -> None:
        self._statement, self._inputs, self._outputs = statement, inputs, outputs
        self._definitions = list(statement.definitions.values())
        self._scopes: list[Scope] = []
        self._disturbed = 0  # the number of steps whose disturbances are inputs of the graph
        self.program, rows, expansion = Program(), Rows(), Expansion()
        names = statement.loop.state.__getitem__ if statement.loop else statement.names.input
        self.cases = [Cases(part, rows, expansion, names) for part in statement.parts]

    def runs(self, has_twins: bool, other: int = 0) -> list[Region]:
        """One run, or two. `other` is the number of the second run's model."""
        count, program, parts = self._inputs, self.program, self._statement.parts
        boxes = [part.change or [(Fraction(0), Fraction(0))] * count for part in parts]
        moved = [i for i in range(count) if any(any(box[i]) for box in boxes)]
        x: list[Linear] = [{i: ONE} for i in range(count)]
        changes: list[Linear] = [{}] * count
        for key, i in enumerate(moved, start=count):
            changes[i] = {key: ONE}
        points = x, [linear.total(pair) for pair in zip(x, changes, strict=True)]
        twins = cache(lambda: program.twins(x, changes, self._outputs))

        def scope(run: int) -> Scope:
            def outputs(_: Scope) -> list[Linear]:
                if has_twins:
                    return twins()[run]
                return program.run(other * run, points[run], self._outputs)

            return Scope(program, self._definitions, lambda _, s: points[run][s.number], outputs)

        self._scopes = [scope(run) for run in range(1 + self._statement.is_pair)]
        self._scopes[0].later = self._scopes[-1]
        for part, cases in zip(parts, self.cases, strict=True):
            cases.start(self._scopes[0])
            has_second = bool(part.change or self._statement.other)
            for each in self._scopes[: 1 + has_second]:
                cases.require_class(each, has_second)
            cases.require(part.conditions, self._scopes[0], has_second)
        return [c.region([box[i] for i in moved]) for c, box in zip(self.cases, boxes, strict=True)]

    def loop(self, loop: Loop, lengths: Sequence[int], must_return: bool) -> list[Region]:
        state: list[Linear] = [{i: ONE} for i in range(len(loop.state))]
        for step in range(max(lengths) + 1):
            now = self._step(loop, step, state)
            for cases, length in zip(self.cases, lengths, strict=True):
                if step <= length:
                    self._require(cases, step, step == length, must_return)
            if step < max(lengths):
                state = self.program.end_step([now.of(term) for term in loop.next])
        fixed: Box = [(low, low) for low, _ in loop.disturbance_box]  # after a region's last step
        steps = range(self._disturbed)
        return [
            cases.region([b for n in steps for b in (fixed if n > last else loop.disturbance_box)])
            for cases, last in zip(self.cases, lengths, strict=True)
        ]

    def _require(self, cases: Cases, step: int, is_last: bool, must_return: bool) -> None:
        """A condition with a prime is about the step that led here."""
        part, now = cases.part, self._scopes[step]
        if step:
            cases.require([c for c in part.conditions if c.has_prime], self._scopes[step - 1], step)
        else:
            cases.start(now)
        if is_last and part.steps is None and must_return:
            cases.require_return(now, step)  # so that all the rest is known from step 0
            return
        cases.require_class(now, step)
        cases.require([c for c in part.conditions if not c.has_prime], now, step)
        cases.require(part.at_last if is_last else (), now, step)

    def _step(self, loop: Loop, step: int, state: list[Linear]) -> Scope:
        def given(scope: Scope, symbol: Symbol) -> Linear:
            if symbol.kind is Kind.INPUT:
                return scope.of(loop.observe[symbol.number])
            self._disturbed = max(self._disturbed, step + 1)
            key = len(state) + step * len(loop.disturbances) + symbol.number
            return self.program.curve("identity", {key: ONE})  # so that one map reads the inputs

        def outputs(scope: Scope) -> list[Linear]:
            observed = [scope.value(Symbol(Kind.INPUT, i)) for i in range(self._inputs)]
            return self.program.run(0, observed, self._outputs)

        scope = Scope(self.program, self._definitions, given, outputs)
        scope.values |= {Symbol(Kind.STATE, i): form for i, form in enumerate(state)}
        if step:
            self._scopes[-1].later = scope
        self._scopes.append(scope)
        return scope

    def moments(self) -> Iterator[Moment]:
        """What each step or run worked out, in the order of the columns of a table."""
        statement, loop = self._statement, self._statement.loop
        names: dict[Kind, Callable[[int], str]] = {
            Kind.STATE: (loop.state if loop else ()).__getitem__,
            Kind.DISTURBANCE: (loop.disturbances if loop else ()).__getitem__,
            Kind.INPUT: statement.names.input,
            Kind.OUTPUT: statement.names.output,
            Kind.PROBABILITY: "p{}".format,
            Kind.DEFINED: list(statement.definitions).__getitem__,
        }
        if loop and not set(statement.names.inputs) - set(loop.state):
            del names[Kind.INPUT]
        for scope in self._scopes:
            for i in range(0 if loop else self._inputs):
                scope.value(Symbol(Kind.INPUT, i))
            found = sorted(scope.values.items())
            yield {n(s.number): v for kind, n in names.items() for s, v in found if s.kind is kind}


def _nodes_read(regions: Sequence[Region]) -> list[int]:
    rows = (row for region in regions for case in region.cases for row in case)
    return sorted({number for row in rows for number, _ in row.outputs})


def _renumbered(regions: Sequence[Region], outputs: dict[int, int]) -> tuple[Region, ...]:
    """Rows have read node n as output n until now."""
    rows = {id(row): row for region in regions for case in region.cases for row in case}
    new: dict[int, Row] = {
        key: replace(row, outputs=tuple((outputs[n], c) for n, c in row.outputs))
        for key, row in rows.items()
    }
    return tuple(
        replace(region, cases=tuple(tuple(new[id(row)] for row in case) for case in region.cases))
        for region in regions
    )
