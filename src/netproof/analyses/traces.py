"""A counterexample told as runs of the model, with every value by name."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

from netproof.analyses.digits import as_judged, exact_text, rounded, short_counterexample
from netproof.claims.evaluation import GraphValues, evaluation_named, values_at
from netproof.claims.graph import EVENTUALLY, NOT_FINITE, ClaimGraph, State, ViolatedCondition
from netproof.claims.logic.linear import Linear
from netproof.claims.problem import Problem
from netproof.claims.replay import candidate_of
from netproof.claims.statement import Kind, Loop, StatedRegion, Statement, Symbol
from netproof.formats.wording.rows import class_name, requirement_text
from netproof.model.errors import InputError
from netproof.model.evidence import Candidate
from netproof.model.specification import Names, Point
from netproof.model.verdict import Arithmetic, Counterexample

Value = Fraction | float  # a float only where it is NaN or infinite
_LONGEST_EXACT, _DIGITS = 256, 20  # bits of a value that is kept as it is; digits of any other
_MOST_SCORES = 12


@dataclass(frozen=True)
class Trace(Counterexample):
    """`input` is a loop's first state or the first run's point, and `output` the model's there."""

    condition: str | None  # the one that is false; None if a run only fails to come back
    run: tuple[Mapping[str, Value], ...]  # for each step from 0, or for each run
    choices: Point  # the first state and then each step's disturbances, or each run's point
    is_loop: bool
    wording: str | None  # the condition for a reader, with a class by its name
    blamed: tuple[str, ...]  # the values that the condition names
    columns: tuple[str, ...]  # those of `run` and of `categories` that a table shows
    categories: tuple[Mapping[str, str], ...] = ()  # beside `run`, of each group and column of text
    times: tuple[Fraction, ...] = ()  # beside `run`, in continuous time

    @property
    def moment(self) -> str:
        """The last of a loop's run, such as "step 3" or "time 0.25"."""
        return f"time {exact_text(self.times[-1])}" if self.times else f"step {len(self.run) - 1:,}"

    @property
    def failure(self) -> str:
        """To follow `wording`."""
        if _is_eventual(self.condition):
            until = (
                f"sample up to {self.moment}"
                if self.times
                else f"step from 0 to {len(self.run) - 1:,}"
            )
            return f"is true at no {until}"
        return "is false" + f" at {self.moment}" * self.is_loop

    @property
    def summary(self) -> str:
        return f"{self.wording} {self.failure}"


def _is_eventual(condition: str | None) -> bool:
    return (condition or "").startswith(f"{EVENTUALLY}: ")


def shortened(problem: Problem, candidate: Candidate, arithmetic: Arithmetic) -> Candidate:
    """A point of a compiled claim, in the fewest digits that still break a condition."""
    graph, found = problem.graph, problem.violation(candidate, arithmetic)
    if not (graph and found):
        return candidate
    if (stated := found.condition_in(graph)).text is None and stated.step > 1:
        return candidate  # a long run that only fails to come back, of which the start is enough
    short = candidate_of(short_counterexample(problem, found.example))
    own = problem.violation(short, arithmetic)
    return short if own and (own.condition_in(graph).text or not stated.text) else candidate


def trace_of(problem: Problem, candidate: Candidate, arithmetic: Arithmetic) -> Trace:
    """Of a counterexample to a compiled claim. Past an ending, it has the model's own outputs."""
    if loop := problem.continuous:
        from netproof.analyses.continuous.traces import continuous_trace

        return continuous_trace(loop, candidate, arithmetic)
    own = problem.unrolled(*candidate.unrolling)
    graph, found = own.graph, own.violation(candidate, arithmetic)
    assert graph is not None and found is not None
    trace = trace_at(graph, found.example, found.condition_in(graph))
    run, name = list(trace.run), own.names.output
    for number, outputs in found.outputs.items():
        if (state := graph.runs[number].moment) < len(run):
            run[state] = {**run[state], **{name(i): y for i, y in enumerate(outputs)}}
    first = tuple(run[0][name(i)] for i in range(len(trace.output)))
    return replace(trace, run=tuple(run), output=first)


def as_trace(problem: Problem, found: Counterexample) -> Trace:
    """Any counterexample in this form."""
    if isinstance(found, Trace):
        return found
    short, names = short_counterexample(problem, found), problem.names
    run: dict[str, Value] = {names.input(i): x for i, x in enumerate(short.input)}
    run |= {names.output(i): y for i, y in enumerate(short.output)}
    condition, y = NOT_FINITE, [y for y in short.output if isinstance(y, Fraction)]
    blamed = [names.output(i) for i in range(len(short.output))]
    if len(y) == len(short.output):
        region = problem.specification.regions[short.region]
        judged = as_judged(problem, region).cases

        def badness(number: int) -> tuple[bool, Fraction]:
            values = (row.value(short.input, y) for row in judged[number])
            is_met = all(row.is_met(short.input, y) for row in judged[number])
            return is_met, -max(values, default=Fraction(0))

        broken = region.cases[max(range(len(judged)), key=badness)]
        condition = requirement_text(broken, names)
        blamed = [names.input(i) for row in broken for i, _ in row.inputs]
        blamed += [names.output(i) for row in broken for i, _ in row.outputs]
    trace = Trace(
        **vars(short),
        condition=condition,
        run=(run,),
        choices=short.input,
        is_loop=False,
        wording=condition,
        blamed=tuple(dict.fromkeys(blamed)),
        columns=tuple(run),
    )
    return _with_categories(trace, names)


def categories_at(names: Names, run: Mapping[str, Value]) -> dict[str, str]:
    """By the name of each group or column of text, its category in this run."""
    members = ((title, i) for title, group in names.groups for i in group)
    found = {t: names.category(t, i) for t, i in members if run.get(names.input(i)) == 1}
    for i, categories in names.categories:
        if (position := run.get(names.input(i))) in range(len(categories)):
            found[names.input(i)] = categories[int(position or 0)]
    return found


def _with_categories(trace: Trace, names: Names) -> Trace:
    """One column takes the place of a group's."""
    titles = {names.input(i): title for title, group in names.groups for i in group}
    columns, blamed = (
        tuple(dict.fromkeys(titles.get(name, name) for name in listed))
        for listed in (trace.columns, trace.blamed)
    )
    categories = tuple(categories_at(names, run) for run in trace.run)
    return replace(trace, columns=columns, blamed=blamed, categories=categories)


def trace_at(graph: ClaimGraph, point: Counterexample, violated: ViolatedCondition) -> Trace:
    runs = values_at(graph, point.input, evaluation_named(point.replayed_by))
    statement = graph.statement
    count = violated.step + 1 if statement.loop else len(graph.states)
    run = tuple(_values(runs, state) for state in graph.states[:count])
    if loop := statement.loop:
        width = len(loop.state)
        choices = point.input[: width + count * len(loop.disturbances)]
    else:
        names = list(map(statement.names.input, range(width := graph.models[0].inputs)))
        names += statement.unknowns
        choices = tuple(runs.value(state[name])[0] for state in graph.states for name in names)
    outputs = list(map(statement.names.output, range(graph.models[0].outputs)))
    output = tuple(run[0][name] for name in outputs if name in run[0])
    part = statement.parts[point.region]
    known = dict.fromkeys(name for values in run for name in values)
    named = [*named_by(violated.text, statement, part)] or (outputs if violated.text else [])
    blamed = tuple(name for name in dict.fromkeys(named) if name in known)
    shown = {*_of_loop(graph, loop, outputs), *blamed} if loop else known
    wording = wording_of(violated.text, statement, part)
    first = point.region, point.input[:width], output, point.replayed_by
    columns = tuple(name for name in known if name in shown)
    trace = Trace(*first, violated.text, run, choices, bool(loop), wording, blamed, columns)
    return _with_categories(trace, statement.names)


def _of_loop(graph: ClaimGraph, loop: Loop, outputs: list[str]) -> Iterator[str]:
    """The columns of its table. With choices, the definitions that the plant reads say more than
    a great many scores do."""
    yield from (*loop.state, *loop.disturbances)
    has_choices = graph.network.has_decisions
    yield from () if has_choices and len(outputs) > _MOST_SCORES else outputs
    uses = ((word, use) for term in loop.next for word, use in term.uses.items())
    yield from (word for word, use in uses if has_choices and use.symbol.kind is Kind.DEFINED)


def wording_of(condition: str | None, statement: Statement, part: StatedRegion) -> str | None:
    if part.label is not None and condition == f"class {part.label}":
        return class_name(statement.names, part.label)
    return part.eventual_text if _is_eventual(condition) else condition


def named_by(condition: str | None, statement: Statement, part: StatedRegion) -> dict[str, Symbol]:
    """The values that a condition uses, by their names in a run, whatever it calls them."""
    loop, defined = statement.loop, list(statement.definitions)

    def name(symbol: Symbol) -> str:
        if symbol.kind is Kind.DEFINED:
            return defined[symbol.number]
        if loop and symbol.kind in (Kind.STATE, Kind.DISTURBANCE):
            return (loop.state if symbol.kind is Kind.STATE else loop.disturbances)[symbol.number]
        if symbol.kind is Kind.INPUT:
            return statement.names.input(symbol.number)
        if symbol.kind is Kind.OUTPUT:
            return statement.names.output(symbol.number)
        if symbol.kind is Kind.UNKNOWN:
            return statement.unknowns[symbol.number]
        return "pi" if symbol.kind is Kind.CONSTANT else f"p{symbol.number}"

    stated = [term for term in part.claims if term.text == condition]
    terms = part.eventually if _is_eventual(condition) else stated
    return {name(use.symbol): use.symbol for term in terms for use in term.uses.values()}


def _values(runs: GraphValues, state: State) -> dict[str, Value]:
    return {name: _value(runs, form) for name, form in state.items()}


def _value(runs: GraphValues, form: Linear) -> Value:
    try:
        low, high = runs.value(form)
    except InputError:
        return math.nan
    is_short = low == high and low.denominator.bit_length() <= _LONGEST_EXACT
    return low if is_short else rounded((low + high) / 2, _DIGITS)
