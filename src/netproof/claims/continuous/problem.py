"""A loop in continuous time as a problem. A certificate says how it is discretised.

A point of the graph that meets a case may owe that to a remainder, so it is only a suspect. A
counterexample is a first state and disturbances for which the claim that they break a condition
is proved in the same way as any other.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np

from netproof.checker.claim import Rejected
from netproof.claims.compiled_problem import CompiledProblem
from netproof.claims.compiler import Compilation, compiled
from netproof.claims.continuous.compiler import BrokenRun, Discretised, Outline
from netproof.claims.continuous.conditions import breakable
from netproof.claims.continuous.field import VectorField
from netproof.claims.continuous.series import TaylorSeries
from netproof.claims.endings import with_own_values
from netproof.claims.evaluation import Values
from netproof.claims.graph import ENCLOSED
from netproof.claims.logic.orders import Orders
from netproof.claims.problem import Problem
from netproof.claims.statement import Loop, Statement
from netproof.model.certificate import Certificate
from netproof.model.curve import Interval, Undefined
from netproof.model.discretisation import MAX_ORDER, MAX_SUBSTEPS, Breach, Discretisation
from netproof.model.errors import InputError
from netproof.model.evidence import Candidate, Evidence, Granted, Objections, Reasons
from netproof.model.forward import run_outputs
from netproof.model.specification import Case, Point, Region, Row, Specification
from netproof.model.verdict import Arithmetic, Counterexample
from netproof.runtimes.model import Evaluation, Model

BY_ENCLOSURE = "a proved enclosure of the run"


class Plant:
    """The equations of a loop, and their series so far."""

    def __init__(self, statement: Statement) -> None:
        assert statement.loop is not None and statement.loop.period is not None
        self.loop: Loop = statement.loop
        self.period: Fraction = statement.loop.period
        self.field = VectorField(self.loop, list(statement.definitions.values()))
        self._series: dict[int, TaylorSeries] = {}

    def series(self, order: int) -> TaylorSeries:
        if order not in self._series:
            self._series[order] = TaylorSeries(self.field, order)
        return self._series[order]


def continuous_problem(
    statement: Statement, models: Sequence[Model], plant: Plant | None = None
) -> "ContinuousProblem":
    return _compiled(plant or Plant(statement), statement, models, Outline)


def _compiled(
    plant: Plant,
    statement: Statement,
    models: Sequence[Model],
    kind: Callable[..., Compilation],
    horizon: int = 1,
    must_return: bool = True,
    keeps_slack: bool = False,
) -> "ContinuousProblem":
    graph, rows = compiled(statement, models, horizon, must_return, keeps_slack, kind=kind)
    orders = Orders(graph.runs) if graph.runs else None
    about = rows, graph.models, graph.network, orders, graph
    return ContinuousProblem(*about, statement.is_forever, plant=plant)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ContinuousProblem(CompiledProblem):
    """Until it has a `discretisation`, its graph is only an outline."""

    plant: Plant
    breach: Breach | None = None  # if the claim is that its one run breaks a condition
    enclosing: tuple[tuple[Case, ...], ...] = ()  # by region, the cases that no rows may leave out
    outline: "ContinuousProblem | None" = None  # that it was discretised from

    @property
    def continuous(self) -> "ContinuousProblem":
        return self

    def discretised(self, chosen: Discretisation, keeps_slack: bool = False) -> "ContinuousProblem":
        """Raises `Rejected` if the choices are not sound, and `InputError` past a limit."""
        latest = self._known.get("discretised")
        if not (latest and latest[0] is chosen and latest[1] == keeps_slack):
            found = self._discretised(chosen, keeps_slack)
            latest = self._known["discretised"] = chosen, keeps_slack, found
        problem: ContinuousProblem = latest[2]
        return problem

    def _discretised(self, chosen: Discretisation, keeps_slack: bool) -> "ContinuousProblem":
        is_counted = min(chosen.substeps, default=1) >= 1 and sum(chosen.substeps) <= MAX_SUBSTEPS
        if not (is_counted and 1 <= chosen.order <= MAX_ORDER and chosen.horizon >= 1):
            raise Rejected("its order or its number of sub-steps is out of range")
        given = self.plant.series(chosen.order), chosen
        kind = (
            partial(BrokenRun, self.breach, *given) if self.breach else partial(Discretised, *given)
        )
        settings = kind, chosen.horizon, True, keeps_slack
        found = _compiled(self.plant, self.graph.statement, self.models, *settings)
        enclosing = tuple(
            tuple(case for case, means in zip(r.cases, own, strict=True) if means.text == ENCLOSED)
            for r, own in zip(
                found.specification.regions, found.graph.violated_conditions, strict=True
            )
        )
        return replace(
            found, is_forever=False, discretisation=chosen, enclosing=enclosing, outline=self
        )

    def reduction_for(self, certificate: Certificate) -> tuple["ContinuousProblem", Reasons]:
        if self.discretisation:
            return Problem.reduction_for(self, certificate)
        if certificate.discretisation is None:
            raise Rejected("it is not about a loop in continuous time")
        try:
            return self.discretised(certificate.discretisation).reduction_for(certificate)
        except InputError as error:
            raise Rejected(f"its discretisation cannot be used: {error}") from None

    def literal(self, specification: Specification | None = None) -> "ContinuousProblem":
        """Other rows mean something only while the runs stay in the boxes, so those cases stay."""
        if specification is None:
            return super().literal()
        enclosing = self.enclosing or [((),)] * len(specification.regions)
        pairs = zip(specification.regions, enclosing, strict=True)
        return super().literal(
            replace(specification, regions=tuple(map(_with, *zip(*pairs, strict=True))))
        )

    def unrolled(self, steps: int, must_return: bool) -> "ContinuousProblem":
        return self

    def with_slacks(self) -> "ContinuousProblem":
        return self

    def on_values(self, use: str) -> "ContinuousProblem":
        if not self.orders:
            return self
        models = [with_own_values(model, use, False) for model in self.models]
        return continuous_problem(replace(self.graph.statement, scores=False), models, self.plant)

    def values(self, x: Point, how: Evaluation, is_exact: bool = False) -> Values:
        return _RoughValues(self, x, how) if self.discretisation else super().values(x, how)

    def objections(
        self, arithmetics: Collection[Arithmetic], granted: Granted, evidence: Evidence
    ) -> Objections:
        """They are about the regions and the models, which a discretisation leaves as they are."""
        return Problem.objections(self.outline or self, arithmetics, granted, evidence)

    def replay(self, candidate: Candidate, arithmetic: Arithmetic) -> None:
        return None

    def breach_of(
        self, candidate: Candidate, arithmetic: Arithmetic
    ) -> tuple["ContinuousProblem", Counterexample] | None:
        number, x, breach = candidate.region, candidate.x, candidate.breach
        statement = self.graph.statement
        if self.breach or not (breach and 0 <= number < len(statement.parts)):
            return None
        if not self._is_allowed(number, breach):
            return None
        if (key := ("start", number)) not in self._known:
            self._known[key] = self.start_of(number)[0]
        inside = self._known[key].violation(Candidate(0, x), arithmetic)  # any point of it does
        if not inside or inside.case is None:
            return None
        if (run := (number, x, breach)) not in self._known:
            part = replace(statement.parts[number], box=[(v, v) for v in x], where=(), ball=None)
            alone = continuous_problem(replace(statement, parts=(part,)), self.models, self.plant)
            self._known[run] = replace(alone, is_forever=False, breach=breach)
        return self._known[run], Counterexample(number, x, (), BY_ENCLOSURE)

    def _is_allowed(self, region: int, breach: Breach) -> bool:
        """Whether the claim asks for that condition then, and allows those disturbances."""
        part, box = self.graph.statement.parts[region], self.plant.loop.disturbance_box
        conditions, (condition, instant, signal) = breakable(part, self.model.outputs), breach
        points = [point for parts in signal for point in parts]
        return (
            all(isinstance(v, Fraction) for v in (instant, *(v for point in points for v in point)))
            and 0 <= condition < len(conditions)
            and conditions[condition].may_fail_at(instant, part.steps)
            and len(signal) == math.floor(instant) + 1
            and all(signal)
            and all(len(point) == len(box) for point in points)
            and all(a <= v <= b for point in points for v, (a, b) in zip(point, box, strict=True))
        )


def _with(region: Region, cases: Sequence[Case]) -> Region:
    there = set(map(id, region.cases))
    return replace(region, cases=(*region.cases, *(c for c in cases if id(c) not in there)))


class _RoughValues(Values):
    """In binary64, which is enough to pick suspects."""

    @np.errstate(all="ignore")
    def __init__(self, problem: Problem, x: Point, how: Evaluation) -> None:
        super().__init__(problem.models, how)
        self._x = list(map(float, x))
        self._y = run_outputs(problem.network, np.array([self._x]))[0].tolist()

    def row(self, row: Row) -> Interval:
        terms = [
            *((c, self._x[i]) for i, c in row.inputs),
            *((c, self._y[i]) for i, c in row.outputs),
        ]
        if not math.isfinite(value := sum((float(c) * v for c, v in terms), float(row.constant))):
            raise Undefined("a value is undefined or overflows")
        return (Fraction(value),) * 2
