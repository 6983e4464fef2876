"""From a statement to a network and a specification with linear rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from netproof.claims.cases import Cases, version1_regions
from netproof.claims.choices import Chooser
from netproof.claims.endings import Endings, with_own_values
from netproof.claims.facts import Facts
from netproof.claims.graph import ClaimGraph, GraphRows, State
from netproof.claims.graph_inputs import FurtherInputs, GraphInputs
from netproof.claims.layers import Layout, is_partial, require_room
from netproof.claims.logic import linear
from netproof.claims.logic.disjuncts import Expansion
from netproof.claims.logic.formula import RowPool
from netproof.claims.logic.linear import ONE, Linear
from netproof.claims.numbers import TooManyBits, counted
from netproof.claims.program import ENDING, OUTPUT, Program
from netproof.claims.scopes import Scope, SharedByScopes
from netproof.claims.spelled_sets import with_spelled_sets
from netproof.claims.statement import Kind, Loop, Statement, Symbol
from netproof.claims.twins import are_alike
from netproof.claims.whole_inputs import require_categories, require_taken
from netproof.model.clock import notice_time
from netproof.model.errors import InputError, caused_by, naming, quoted
from netproof.model.specification import Region, Row, Specification
from netproof.runtimes.model import Model


def linear_specification(statement: Statement, needs_claim: bool = True) -> Specification | None:
    """The claim about the model itself, if it is linear, about one run, and of known sizes.
    Without `needs_claim`, a region of version 1 may have no cases."""
    if statement.loop or statement.is_pair or statement.networks or statement.unknowns:
        return None
    if statement.is_query or statement.lacking or not (statement.inputs and statement.outputs):
        return None
    sizes = statement.inputs, statement.outputs
    if statement.version == 1:
        stated = tuple(version1_regions(statement, needs_claim))
        return Specification(*sizes, stated, scores=statement.scores)
    if (regions := _linear_regions(statement)) is None:
        return None
    if any(region.measured is not None for region in regions):
        with suppress(InputError):  # they are past a limit, which only a margin minds
            if measured := _linear_regions(statement, keeps_slack=True):
                pairs = zip(regions, measured, strict=True)
                regions = tuple(replace(own, measured=other.cases) for own, other in pairs)
    return Specification(*sizes, regions, scores=statement.scores, names=statement.names)


def _linear_regions(statement: Statement, keeps_slack: bool = False) -> tuple[Region, ...] | None:
    work = Compilation(statement, (), keeps_slack)
    try:
        regions, nodes = work.runs(has_twins=False), work.program.nodes
    except InputError as error:
        if caused_by(error, TooManyBits):
            return None
        raise
    if any(cases.has_premise for cases in work.cases) or any(map(is_partial, nodes)):
        return None
    if work.choices.is_used:  # linear rows must be true to the claim on any bounds, for `radius`
        return None
    read = _nodes_read(regions)
    if any(nodes[n].kind != OUTPUT for n in read):
        return None
    return _renumbered(regions, {n: int(nodes[n].parameters[0]) for n in read})


def compiled(
    statement: Statement,
    models: Sequence[Model],
    horizon: int = 1,
    must_return: bool = True,
    keeps_slack: bool = False,
    runs_apart: bool = False,
    kind: Callable[..., "Compilation"] | None = None,
) -> tuple[ClaimGraph, Specification]:
    """A region that is claimed forever gets `horizon` steps. If it `must_return` to itself with
    the last of them, then by induction the compiled claim implies the stated one.

    If the claim needs the values of a final softmax, the graph's models compute it. With
    `runs_apart`, two runs are not written as twins even if their models are alike. A loop in
    continuous time needs a `kind` of compilation of its own.
    """
    own = statement.own_models
    called = zip(models[own:], statement.networks, strict=True)
    models = [*models[:own], *(_called(model, name, statement.scores) for model, name in called)]
    for term in statement.loop.next if statement.loop else ():
        if Kind.OUTPUT in term.kinds:
            use = f"{term.key}: {quoted(term.text)}"
            models = [with_own_values(model, use, statement.scores) for model in models]
    shape = horizon, must_return, runs_apart, (kind := kind or Compilation)
    try:
        return kind(statement, models, keeps_slack).graph(*shape)
    except InputError as error:
        if not caused_by(error, TooManyBits):
            raise
    # Certificates hash the graph, so only a claim that has no other gets the further nodes.
    return kind(statement, models, keeps_slack, True).graph(*shape)


def _called(model: Model, name: str, scores: bool | None) -> Model:
    with naming(f"networks.{name}"):
        return with_own_values(model, "a term that calls it", scores)


class Compilation:
    def __init__(
        self,
        statement: Statement,
        models: Sequence[Model],
        keeps_slack: bool,
        shortens: bool = False,
    ) -> None:
        """Without models, the sizes are the statement's."""
        self._statement, self._models, self._settings = statement, models, (keeps_slack, shortens)
        sized = models[0] if models else statement
        self._inputs, self._outputs = sized.inputs or 0, sized.outputs or 0
        self._scopes: list[Scope] = []
        self._disturbed = 0  # the number of steps whose disturbances are inputs of the graph
        self._disturbed_inputs: dict[int, tuple[int, int, int]] = {}
        self.program, where_rows, expansion = Program(shortens), RowPool(), Expansion()
        self._endings = Endings(self.program, models, statement.scores)
        rows = RowPool(keeps_slack=True) if keeps_slack else where_rows
        self.cases = [Cases(p, rows, where_rows, expansion, statement) for p in statement.parts]
        self._further = GraphInputs(statement)
        self._facts = facts = self._new_facts()
        self.choices, defined = Chooser(self.program, facts), list(statement.definitions.values())
        self._shared = SharedByScopes(self.program, facts, self.choices, defined, self._call)

    def _new_facts(self) -> Facts:
        return self._further.facts(self.program.nodes)

    def graph(
        self, horizon: int, must_return: bool, runs_apart: bool, kind: Callable[..., "Compilation"]
    ) -> tuple[ClaimGraph, Specification]:
        statement, models, nodes = self._statement, self._models, self.program.nodes
        if statement.loop:
            lengths = [horizon if part.steps is None else part.steps for part in statement.parts]
            for model in models:
                require_room(max(lengths), model.network)
            regions = self.loop(statement.loop, lengths, must_return)
        else:
            # Twins share the first run's scores, which would hide an ending that only one has.
            first, second = models[0], models[other := statement.own_models - 1]
            ends_alike = statement.scores or bool(first.head) == bool(second.head)
            has_twins = (
                statement.is_pair
                and bool(ends_alike and not runs_apart)
                and are_alike(first.network, second.network)
            )
            regions = self.runs(has_twins, other)
        has_points = not all(cases.is_empty for cases in self.cases)
        needed = tuple(map(self._scopes[0].of, statement.needed if has_points else ()))
        if statement.infers_sets:
            regions = [with_spelled_sets(region, nodes) for region in regions]
        runs = self._endings.compared(read := _nodes_read(regions))
        read = sorted({*read, *(n for run in runs for score in run.scores for n in score)})
        keys, inputs = tuple(~n for n in read) or (0,), len(regions[0].lower)
        network = (layout := self._layout(inputs)).lay_out([{key: ONE} for key in keys])
        violated_conditions = tuple(tuple(cases.violated_conditions) for cases in self.cases)
        computed = set(range(-len(nodes), 0)) if needed else layout.computed
        if use := self._endings.use_of_values(regions, violated_conditions, computed):
            valued = [with_own_values(model, use, statement.scores) for model in models]
            again = kind(statement, valued, *self._settings)
            return again.graph(horizon, must_return, runs_apart, kind)
        places = {n: number for number, n in enumerate(read)}
        graph = ClaimGraph(
            network=network,
            statement=statement,
            models=tuple(models),
            endings=self._ended(),
            nodes=tuple(nodes),
            output_keys=keys,
            variables={key: network.starts[s] + unit for key, (s, unit) in layout.homes.items()},
            copies=layout.copies,
            states=tuple(self.states()),
            has_choices=self.choices.is_used,
            violated_conditions=violated_conditions,
            runs=tuple(
                run._replace(scores=tuple(tuple(places[n] for n in score) for score in run.scores))
                for run in runs
            ),
            needed=needed,
            disturbed=self._disturbed_inputs,
        )
        on_outputs = _renumbered(
            [c.with_class_marked(r) for c, r in zip(self.cases, regions, strict=True)], places
        )
        of_query = statement.float32_query, statement.notes, statement.is_query
        return graph, GraphRows(inputs, len(keys), on_outputs, *of_query)

    def _ended(self) -> dict[int, Model]:
        ended = {int(node.parameters[0]) for node in self.program.nodes if node.kind == ENDING}
        return {number: self._models[number].softmax_of_scores for number in sorted(ended)}

    def _layout(self, inputs: int) -> Layout:
        program, endings = self.program, {n: e.network for n, e in self._ended().items()}
        models = [model.network for model in self._models]
        return Layout(program.nodes, inputs, models, endings, program.plants)

    def runs(self, has_twins: bool, other: int = 0) -> list[Region]:
        """One run, or two. `other` is the number of the second run's model."""
        count, program, parts = self._inputs, self.program, self._statement.parts
        x: list[Linear] = [{i: ONE} for i in range(count)]
        changes = list(map(self._further.change_of, range(count)))
        points = x, [linear.total(pair) for pair in zip(x, changes, strict=True)]
        twins = cache(lambda: program.twins(other, x, changes, self._outputs))

        def scope(run: int) -> Scope:
            def outputs(_: Scope) -> list[Linear]:
                require()
                y = twins()[run] if has_twins else program.run(model, points[run], self._outputs)
                return self._endings.note_run(model, run, y)

            def given(_: Scope, symbol: Symbol) -> Linear:
                is_unknown = symbol.kind is Kind.UNKNOWN
                return {count + symbol.number: ONE} if is_unknown else points[run][symbol.number]

            model = other * run
            require = cache(
                partial(self._require_whole, model, points[run], "change" if run else "bounds")
            )
            if not self._statement.is_query:  # of which an empty one needs no run at all
                require()
            probability = partial(self._endings.probability, model)
            return Scope(self._shared, given, outputs, probability)

        self._scopes = [scope(run) for run in range(1 + self._statement.is_pair)]
        self._scopes[0].later = self._scopes[-1]
        for part, cases in zip(parts, self.cases, strict=True):
            cases.start(self._scopes[0])
            has_second = bool(part.change or self._statement.other)
            for each in self._scopes[: 1 + has_second]:
                cases.require_class(each, has_second)
            cases.require(part.conditions, self._scopes[0], has_second)
        return [cases.region(self._further.of_runs(cases.part)) for cases in self.cases]

    def _call(self, name: str, inputs: list[Linear]) -> list[Linear]:
        number = self._statement.own_models + list(self._statement.networks).index(name)
        if len(inputs) != (model := self._models[number]).inputs:
            raise InputError(f"{name} takes {counted(model.inputs, 'input')}, not {len(inputs)}")
        self._require_whole(number, inputs, name)
        return self.program.run(number, inputs, model.outputs)

    def _require_whole(self, model: int, inputs: list[Linear], key: str) -> None:
        """A network is its model only at the whole numbers that the model takes."""
        for i, taken in self._models[model].whole_inputs.items() if self._models else ():
            is_own = model < self._statement.own_models
            with naming(f"{key}: {self._statement.names.input(i) if is_own else f'input {i}'}"):
                ends, is_whole = self._facts.of(inputs[i])
                require_taken(taken, ends, is_whole)
                place = self._further.own_input(inputs[i])
                source = None if place is None else self._models[0].whole_inputs.get(place)
                require_categories(taken, ends, source)

    def loop(self, loop: Loop, lengths: Sequence[int], must_return: bool) -> list[Region]:
        state: list[Linear] = [{i: ONE} for i in range(len(loop.state))]
        for step in range(max(lengths) + 1):
            self._step(loop, step, state)
            for cases, length in zip(self.cases, lengths, strict=True):
                if step <= length:
                    self._require(cases, step, step == length, must_return)
            if step < max(lengths):
                state = self._advanced(loop, step, lengths)
        return [c.region(self._further_inputs(n, lengths[n])) for n, c in enumerate(self.cases)]

    def _advanced(self, loop: Loop, step: int, lengths: Sequence[int]) -> list[Linear]:
        """The state at the next step."""
        assert loop.period is None
        return self.program.end_step([self._scopes[step].of(term) for term in loop.next])

    def _further_inputs(self, region: int, last: int) -> FurtherInputs:
        return self._further.of_loop(self._disturbed, last)

    def _disturbance(self, loop: Loop, step: int, number: int) -> Linear:
        self._disturbed = max(self._disturbed, step + 1)
        key = len(loop.state) + step * len(loop.disturbances) + number
        return self.program.curve("identity", {key: ONE})  # so that one map reads the inputs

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
        cases.require_eventually(now, step, is_last)

    def _step(self, loop: Loop, step: int, state: list[Linear]) -> Scope:
        def given(scope: Scope, symbol: Symbol) -> Linear:
            if symbol.kind is Kind.INPUT:
                return scope.of(loop.observe[symbol.number])
            return self._disturbance(loop, step, symbol.number)

        def outputs(scope: Scope) -> list[Linear]:
            observed = [scope.value(Symbol(Kind.INPUT, i)) for i in range(self._inputs)]
            self._require_whole(0, observed, "loop.observe")
            return self._endings.note_run(0, step, self.program.run(0, observed, self._outputs))

        probability = partial(self._endings.probability, 0)
        scope = Scope(self._shared, given, outputs, probability)
        scope.values |= {Symbol(Kind.STATE, i): form for i, form in enumerate(state)}
        if step:
            self._scopes[-1].later = scope
        self._scopes.append(scope)
        return scope

    def states(self) -> Iterator[State]:
        """What each step or run worked out, in the order of the columns of a table."""
        statement, loop = self._statement, self._statement.loop
        names: dict[Kind, Callable[[int], str]] = {
            Kind.STATE: (loop.state if loop else ()).__getitem__,
            Kind.DISTURBANCE: (loop.disturbances if loop else ()).__getitem__,
            Kind.INPUT: statement.names.input,
            Kind.UNKNOWN: statement.unknowns.__getitem__,
            Kind.OUTPUT: statement.names.output,
            Kind.PROBABILITY: "p{}".format,
            Kind.DEFINED: list(statement.definitions).__getitem__,
        }
        if loop and not set(statement.names.inputs) - set(loop.state):
            del names[Kind.INPUT]
        for scope in self._scopes:
            notice_time()
            for i in range(0 if loop else self._inputs):
                scope.value(Symbol(Kind.INPUT, i))
            for i in range(len(statement.unknowns)):
                scope.value(Symbol(Kind.UNKNOWN, i))
            found = sorted(scope.values.items())
            yield {n(s.number): v for kind, n in names.items() for s, v in found if s.kind is kind}


def _nodes_read(regions: Sequence[Region]) -> list[int]:
    rows = {id(row): row for region in regions for case in region.cases for row in case}
    return sorted({number for row in rows.values() for number, _ in row.outputs})


def _renumbered(regions: Sequence[Region], outputs: dict[int, int]) -> tuple[Region, ...]:
    """Rows have read node n as output n until now."""
    rows = {id(row): row for region in regions for case in region.cases for row in case}
    new: dict[int, Row] = {
        key: replace(row, outputs=tuple((outputs[n], c) for n, c in row.outputs))
        for key, row in rows.items()
    }
    return tuple(
        replace(region, cases=tuple(tuple([new[id(row)] for row in case]) for case in region.cases))
        for region in regions
    )
