"""Looking for a point of each region. Any claim is true of an empty one, so the door wants them."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import TypeVar

from netproof.checker.door import Judge
from netproof.claims.evaluation import evaluation_in
from netproof.claims.graph import premises_of
from netproof.claims.objections import may_be_empty
from netproof.claims.problem import Problem
from netproof.claims.replay import violation
from netproof.model.clock import time_limit
from netproof.model.errors import InputError
from netproof.model.evidence import Evidence, Gap
from netproof.model.specification import Case, Point, Region, Row, Specification
from netproof.model.verdict import Arithmetic
from netproof.search import probes
from netproof.search.inner_points import inner_points, point_within
from netproof.search.options import Deadline, Options

_LEAST_SECONDS, _SECONDS_WITHOUT_TIMEOUT = 0.5, 60.0
_MOST_SAMPLED_WAYS, _MOST_WAYS_BY_LINES = 256, 4
_CLEAR_LEAD = Fraction(1, 2)  # of scores that an ending is all but sure to keep apart


AnyEvidence = TypeVar("AnyEvidence", bound=Evidence)


@dataclass
class Inhabitants:
    points: dict[tuple[int, Arithmetic], Point] = field(default_factory=dict)  # by region
    missing: dict[Arithmetic, str] = field(default_factory=dict)  # why nothing may hold in these
    empty: str | None = None  # a region that is proved empty in all the arithmetics

    def added_to(self, evidence: AnyEvidence) -> AnyEvidence:
        gaps = {**evidence.gaps, **{name: Gap(why) for name, why in self.missing.items()}}
        return replace(evidence, inner_points=self.points, gaps=gaps)

    def require_none_empty(self) -> None:
        if self.empty:
            raise InputError(
                f"'{self.empty}' is empty, so there is nothing to prove: no point meets its `where`"
            )


def inhabitants(
    problem: Problem, arithmetics: Collection[Arithmetic], options: Options
) -> Inhabitants:
    """Points are listed only for a region that is more than its box. Raises `InputError` if linear
    constraints leave a region empty. Of VNN-LIB's disjuncts, one with a point is enough."""
    seconds = _SECONDS_WITHOUT_TIMEOUT if options.timeout is None else options.timeout
    found, deadline = Inhabitants(), Deadline(max(seconds, _LEAST_SECONDS))
    wanted = problem.decidable(arithmetics)
    try:
        with time_limit(seconds):
            linear = inner_points(claim := problem.specification, deadline)
            for number, region in enumerate(claim.regions):
                found.empty = None
                if problem.graph and premises_of(region):
                    _look_in(problem, number, wanted, options, deadline, found)
                elif x := linear.get(number):
                    found.points |= {(number, name): x for name in wanted}
                elif claim.disjuncts and number not in linear:
                    return Inhabitants()
                if claim.disjuncts and found.points:
                    return Inhabitants(found.points)
                if found.empty and not claim.disjuncts:
                    break
    except TimeoutError:
        late = "time ran out before a point was found that meets each `where`"
        found.missing = dict.fromkeys(wanted, late) | found.missing
    return found


def _look_in(
    problem: Problem,
    number: int,
    wanted: list[Arithmetic],
    options: Options,
    deadline: Deadline,
    found: Inhabitants,
) -> None:
    whole = problem.specification.regions[number]
    search = _Search(*problem.start_of(number), wanted, deadline)
    search.run(options)
    for name in wanted:
        if point := search.points.get(name):
            found.points[number, name] = point + whole.lower[len(point) :]
        elif name in search.empty_in:
            found.missing[name] = f"no point of {whole.name} meets its `where` in this arithmetic"
        else:
            found.missing.setdefault(name, may_be_empty(whole))
    if wanted and search.empty_in >= set(wanted):
        found.empty = whole.name


class _Search:
    """From the cheapest means to the dearest, until each arithmetic has a point."""

    def __init__(
        self, problem: Problem, region: Region, wanted: list[Arithmetic], deadline: Deadline
    ) -> None:
        self._problem, self._graph, self._region = problem, problem.network, region
        self._wanted, self._deadline = wanted, deadline
        self.points: dict[Arithmetic, Point] = {}
        self.empty_in: set[Arithmetic] = set()

    @property
    def _open(self) -> list[Arithmetic]:
        return [a for a in self._wanted if a not in self.points and a not in self.empty_in]

    def run(self, options: Options) -> None:
        ways: list[tuple[Case, Point]] = []
        for way, inner in self._feasible_ways():
            ways.append((way, inner))
            self._try(way, [inner])
            if self._open and len(ways) <= _MOST_SAMPLED_WAYS:
                self._try(way, probes.sampled(self._graph, self._region, way))
            if not self._open:
                return
        if not ways:
            self.empty_in = set(self._wanted)
        share = Deadline(self._deadline.left / 4)
        for way, inner in ways[:_MOST_WAYS_BY_LINES]:
            for name in self._wanted:
                self._try(way, self._along_lines(way, inner, name, share))
        if self._open:
            self._decide(tuple(way for way, _ in ways), options)

    def _feasible_ways(self) -> Iterator[tuple[Case, Point]]:
        """Those whose rows on the inputs alone can be met, which rationals decide exactly."""
        region = self._region
        for way in premises_of(region) or [()]:
            self._deadline.notice()
            linear = (*region.constraints, *(row for row in way if not row.outputs))
            cut = replace(region, constraints=linear)
            ends = region.lower, region.upper, self._deadline
            if inner := point_within(cut, *ends) or point_within(replace(cut, ball=None), *ends):
                yield way, inner

    def _along_lines(
        self, way: Case, inner: Point, name: Arithmetic, share: Deadline
    ) -> Iterator[Point]:
        def value(row: Row, x: Point) -> Fraction:
            share.notice()
            return sum(self._problem.values(x, evaluation_in(name)).row(row), Fraction(0)) / 2

        with suppress(TimeoutError):
            if name in self._open:
                for x in probes.along_lines(self._graph, self._region, way, inner, value):
                    yield x
                    if name not in self._open:
                        return

    def _decide(self, ways: tuple[Case, ...], options: Options) -> None:
        """A counterexample to "no point meets them" is a point, and a proof shows there is none."""
        from netproof.search.session import search

        graph, orders = self._graph, self._problem.orders
        none = Specification(graph.inputs, graph.outputs, (replace(self._region, cases=ways),))
        for name in self._open:
            proved = orders.sufficient(none, name is Arithmetic.FLOAT32) if orders else none
            hunted = orders.with_lead(none, -_CLEAR_LEAD) if orders else None
            for claim in filter(None, [proved, hunted]):
                if name not in self._open:
                    break
                limited = replace(options, timeout=self._deadline.left / 2, progress=None)
                judge = Judge(rows := self._problem.literal(claim), options.granted, options.jobs)
                if (found := search(rows, [name], limited, judge.accept)).interrupted:
                    raise KeyboardInterrupt
                if claim is proved and judge.confirms(found, [name]):
                    self.empty_in.add(name)
                elif candidate := found.candidates.get(name):
                    self._confirm(ways, candidate.x)

    def _try(self, way: Case, points: Iterator[Point] | list[Point]) -> None:
        for x in points:
            self._confirm((way,), x)
            if not self._open:
                return
            self._deadline.notice()

    def _confirm(self, ways: tuple[Case, ...], x: Point) -> None:
        region = replace(self._region, cases=ways)
        self.points |= {a: x for a in self._open if violation(self._problem, region, x, a)}
