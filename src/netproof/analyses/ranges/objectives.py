"""The objectives of a range: a model's outputs, and a loop's state at every step, as rows.

A row has two *sides*, itself and its negation, so every bound is a lower one: side 2·i is row i,
and side 2·i + 1 its negation."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from netproof.analyses.margin import shifted
from netproof.claims.compiled_problem import compile_problem
from netproof.claims.graph import premises_of
from netproof.claims.problem import Problem
from netproof.claims.statement import Kind, StatedRegion, Statement, Symbol, Term, Use
from netproof.claims.syntax import parse
from netproof.model.clock import notice_time
from netproof.model.specification import Case, Region, Row, Specification
from netproof.runtimes.model import Model

Levels = Mapping[int, Fraction]  # by side


@dataclass(frozen=True)
class Objective:
    """The rows on one region. Every region has as many, and they count together."""

    region: Region  # its cases play no part
    rows: tuple[Row, ...]
    premises: Case = ()  # rows, on outputs too, that a point must meet to count

    def with_sides(self) -> "Objective":
        notice_time()
        return replace(self, rows=tuple(s for row in self.rows for s in (row, _negated(row))))

    def falling_below(self, levels: Levels) -> Region:
        """The region in which it is unsafe for any of these rows to be below its level."""
        cases = ((*self.premises, shifted(self.rows[s], level)) for s, level in levels.items())
        return replace(self.region, cases=tuple(cases), measured=None)

    def on_whole_box(self) -> "Objective":
        return Objective(replace(self.region, constraints=()), self.rows)


def _negated(row: Row) -> Row:
    outputs, inputs = (tuple((i, -c) for i, c in terms) for terms in (row.outputs, row.inputs))
    return Row(outputs, inputs, -row.constant, row.strict)


class RangeQuery(NamedTuple):
    """It has an objective for each region, or for each way of meeting one region's `where`."""

    problem: Problem
    objectives: list[Objective]
    labels: list[tuple[str, int]]  # of the rows: a name and a step


def output_query(model: Model, claim: Specification) -> RangeQuery:
    outputs, regions = range(model.outputs), tuple(replace(r, cases=()) for r in claim.regions)
    rows = tuple(Row(((i, Fraction(1)),), (), Fraction(0), True) for i in outputs)
    problem = Problem.of(model, replace(claim, regions=regions))
    return RangeQuery(
        problem,
        [Objective(r, rows) for r in problem.specification.regions],
        [(claim.naming.output(i), 0) for i in outputs],
    )


def range_query(
    statement: Statement, part: StatedRegion, models: Sequence[Model], horizon: int = 1
) -> RangeQuery:
    """A region that is claimed forever is followed for `horizon` steps."""
    query = measuring(replace(statement, parts=(part,)))
    if query.scores is None and (ending := models[0].cut_ending):
        query = replace(query, scores=not ending.has_values)  # a page shows what there is
    problem = compile_problem(query, models, horizon, must_return=False, keeps_slack=True)
    (region,), (violated_conditions,) = (
        problem.specification.regions,
        problem.graph.violated_conditions,
    )
    rows = {
        (str(text), step): case[-1]
        for (step, text, _), case in zip(violated_conditions, region.cases, strict=True)
    }
    objectives = [
        Objective(region, tuple(rows.values()), way) for way in premises_of(region) or [()]
    ]
    return RangeQuery(problem, objectives, list(rows))


def measuring(statement: Statement) -> Statement:
    """In place of its conditions it has `v > 0` for each value v, whose unsafe row is v itself."""
    terms = tuple(_terms(statement))
    parts = (part.only(terms) for part in statement.parts)
    return replace(statement, parts=tuple(parts))


def _terms(statement: Statement) -> Iterator[Term]:
    outputs = [Symbol(Kind.OUTPUT, n) for n in range(statement.outputs or 0)]
    for symbol in outputs:
        yield _term(statement.names.output(symbol.number), "v > 0", symbol)
    for symbol in outputs if statement.is_pair else ():
        name = statement.names.output(symbol.number)
        yield _term(f"{name}' - {name}", "v' - v > 0", symbol)
    for number, name in enumerate(statement.definitions if statement.is_query else ()):
        if name[0].isalpha():  # a variable of a further network, and no part of a long term
            yield _term(name, "v > 0", Symbol(Kind.DEFINED, number))
    for number, name in enumerate(statement.loop.state if statement.loop else ()):
        yield _term(name, "v > 0", Symbol(Kind.STATE, number))


def _term(name: str, text: str, symbol: Symbol) -> Term:
    has_prime = "'" in text
    uses = {"v": Use(symbol, False)} | ({"v'": Use(symbol, True)} if has_prime else {})
    return Term("the range", name, parse(text), uses, frozenset([symbol.kind]), has_prime)
