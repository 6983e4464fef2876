"""One region of a statement, as a box and the ways in which its claim can fail."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import cache

from netproof.claims.graph import ENCLOSED, EVENTUALLY, Premise, ViolatedCondition
from netproof.claims.graph_inputs import FurtherInputs
from netproof.claims.logic import linear
from netproof.claims.logic.boxes import Box, on_whole_numbers
from netproof.claims.logic.classes import ClassRow, class_cases
from netproof.claims.logic.disjuncts import Expansion
from netproof.claims.logic.formula import AllOf, Formula, InputBound, RowPool, is_on_inputs, joined
from netproof.claims.logic.linear import Linear
from netproof.claims.logic.regions import NEVER, Area, Areas, below_box, cases_of
from netproof.claims.scopes import Scope, version1_formula
from netproof.claims.statement import (
    CLAIMS_NOTHING,
    USE_VERSION_2,
    Kind,
    StatedRegion,
    Statement,
    Symbol,
    Term,
)
from netproof.model.errors import InputError, caused_by, naming, quoted
from netproof.model.specification import Case, Region

_EMPTY = "it is empty, so there is nothing to prove"


class _EmptyRegion(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"{_EMPTY}: {cause}")


class Cases:
    def __init__(
        self,
        part: StatedRegion,
        rows: RowPool,
        where_rows: RowPool,
        expansion: Expansion,
        statement: Statement,
    ) -> None:
        self.part, self._rows, self._expansion, self._statement = part, rows, expansion, statement
        self._name, self._misses = statement.name_in_box, list[Formula]()
        self._where_rows, self._has_lost_slack = where_rows, False
        self._area = Area((), (), ())
        self._premises: tuple[Case, ...] = ((),)  # one of which a point of the region meets
        self._cases: list[Case] = []
        self._of_class: list[int] = []  # the cases of a class without a margin
        self.violated_conditions: list[ViolatedCondition] = []

    @property
    def has_premise(self) -> bool:
        return self._premises != ((),)

    def start(self, scope: Scope) -> None:
        try:
            self._start(scope)
        except InputError as error:
            if not (self._may_be_empty and caused_by(error, _EmptyRegion)):
                raise
            lower, upper = zip(*self.part.box, strict=True)
            self._area, self._premises = Area(lower, upper, (below_box(lower),)), ()

    @property
    def is_empty(self) -> bool:
        return not self._premises

    @property
    def _may_be_empty(self) -> bool:
        """A disjunct of VNN-LIB 2.0 that nothing meets is simply false."""
        return self._statement.float32_query is not None

    def _start(self, scope: Scope) -> None:
        with _naming(self.part):
            self._area, self._premises = _area_and_premises(
                self.part, scope.formula, self._where_rows, self._expansion, self._name
            )
            if self.part.where and (whole := self._statement.integers):
                box = list(zip(self._area.lower, self._area.upper, strict=True))
                try:
                    box = on_whole_numbers(box, whole, self._statement.names.groups, self._name)
                except InputError as error:
                    name = str(error).partition(":")[0]
                    raise _EmptyRegion(f"where leaves {name} no value") from None
                lower, upper = zip(*box, strict=True)
                self._area = Area(lower, upper, self._area.constraints)

    def require(
        self, conditions: Iterable[Term], scope: Scope, step: int, substep: int | None = None
    ) -> None:
        with self._stating():
            for term in () if self.is_empty else conditions:
                self._add(scope.formula(term, False, self._rows), step, term.text, substep)

    def require_within(self, values: Sequence[Linear], box: Box, step: int) -> None:
        for value, ends in zip(values, box, strict=True):
            low, high = map(linear.constant, ends)
            for beyond in linear.difference(value, low), linear.difference(high, value):
                self._add(self._rows.below_zero(beyond, strict=True), step, ENCLOSED)

    def require_class(self, scope: Scope, step: int) -> None:
        if (label := self.part.label) is None:
            return
        with self._stating():
            first = len(self._cases)
            self._add(class_failure(self.part, label, scope, self._rows), step, f"class {label}")
            self._of_class += range(first, len(self._cases)) if self.part.margin is None else ()

    def require_eventually(self, scope: Scope, step: int, is_last: bool) -> None:
        """It is asked at every step. The one case is that the conditions fail at each of them."""
        if not self.part.eventually:
            return
        with self._stating():
            self._misses.append(scope.failure(self.part.eventually, self._rows))
            if is_last:
                text = f"{EVENTUALLY}: {self.part.eventual_text}"
                self._add(joined(self._misses, every=True), step, text)

    def require_return(self, scope: Scope, step: int) -> None:
        """The state is in the region again."""
        with self._stating():
            ways = [scope.formula(c, False, self._rows) for c in self.part.where]
            for i, ends in enumerate(self.part.box):
                value, (low, high) = scope.value(Symbol(Kind.STATE, i)), map(linear.constant, ends)
                beyond = linear.difference(value, low), linear.difference(high, value)
                ways += [scope.below_zero(form, True, self._rows) for form in beyond]
                if i in self._statement.integers and not scope.is_whole(value):
                    raise InputError(
                        f'steps: for "forever", {self._name(i)} must stay a whole number; make its '
                        "next value of argmax, if, whole constants and integers"
                    )
            if self.part.ball:
                ways.append(self._rows.below_zero(scope.room_in(self.part.ball), strict=True))
            self._add(joined(ways, every=False), step, None)

    def region(self, further: FurtherInputs) -> Region:
        if not self._cases and self._may_be_empty:
            self._cases, self.violated_conditions = [NEVER], [ViolatedCondition(0, "true")]
        if not self._cases:
            with _naming(self.part):
                raise InputError(CLAIMS_NOTHING)
        lower = (*self._area.lower, *(low for low, _ in further.box))
        upper = (*self._area.upper, *(high for _, high in further.box))
        name, constraints = self.part.name, self._area.constraints + further.constraints
        measured = () if self._has_lost_slack else None
        claimed = tuple(self._cases), constraints, self.part.label, measured
        return Region(
            name, lower, upper, *claimed, further.integers, further.one_hot, self.part.ball
        )

    def with_class_marked(self, region: Region) -> Region:
        """A graph's outputs are not the model's, so its rows say what the label said."""
        cases = list(region.cases)
        for number in self._of_class:
            cases[number] = tuple(
                row
                if isinstance(row, Premise)
                else ClassRow(row.outputs, row.inputs, row.constant, row.strict)
                for row in cases[number]
            )
        return replace(region, cases=tuple(cases), label=None)

    def _add(
        self, broken: Formula, step: int, text: str | None, substep: int | None = None
    ) -> None:
        cases = cases_of(broken, self._expansion, self._rows)
        self._expansion.count(len(cases) * (len(self._premises) - 1))
        self._cases += [premise + case for case in cases for premise in self._premises]
        self.violated_conditions += [ViolatedCondition(int(step), text, substep)] * (
            len(cases) * len(self._premises)
        )

    @contextmanager
    def _stating(self) -> Iterator[None]:
        lost = self._rows.slacks_lost
        with _naming(self.part):
            yield
        self._has_lost_slack |= self._rows.slacks_lost > lost


def class_failure(part: StatedRegion, label: int, scope: Scope, rows: RowPool) -> Formula:
    """A class must lead every other output by at least the margin; without one, by anything."""
    lead = linear.difference(scope.outputs[label], linear.constant(part.margin or linear.ZERO))
    rivals = [y for number, y in enumerate(scope.outputs) if number != label]
    ways = [rows.below_zero(linear.difference(lead, y), part.margin is not None) for y in rivals]
    return joined(ways, every=False)


def version1_regions(statement: Statement, needs_claim: bool) -> Iterator[Region]:
    """Certificates hash the order of cases. Version 1 multiplies out all of a region's conditions
    together, where `Cases` takes them one by one."""
    outputs, rows, expansion, measuring = (
        statement.outputs or 0,
        RowPool(),
        Expansion(),
        Expansion(),
    )
    of_class = cache(class_cases)

    def cases(part: StatedRegion, rows: RowPool, expansion: Expansion) -> tuple[Case, ...]:
        first = () if part.label is None else of_class(part.label, outputs, part.margin)
        broken = [version1_formula(condition, False, rows) for condition in part.conditions]
        return first + cases_of(joined(broken, every=False), expansion, rows)

    for part in statement.parts:
        with _naming(part):
            area, premises = _area_and_premises(
                part, version1_formula, rows, expansion, statement.names.input
            )
            if premises != ((),):
                raise InputError(
                    "where: expected comparisons of inputs alone, without 'or'; put outputs under "
                    f"conditions and alternatives in regions of their own, or {USE_VERSION_2}"
                )
            expansion.count(0 if part.label is None else outputs - 1)
            lost = rows.slacks_lost
            if not (stated := cases(part, rows, expansion)) and needs_claim:
                raise InputError(CLAIMS_NOTHING)
        measured: tuple[Case, ...] | None = None
        if rows.slacks_lost > lost:
            measured = ()
            with suppress(InputError):  # they are past a limit, which only a margin minds
                measured = cases(part, RowPool(keeps_slack=True), measuring)
        yield Region(
            part.name, area.lower, area.upper, stated, area.constraints, part.label, measured
        )


def _area_and_premises(
    part: StatedRegion,
    formula: Callable[[Term, bool, RowPool], Formula],
    rows: RowPool,
    expansion: Expansion,
    name: Callable[[int], str],
) -> tuple[Area, tuple[Case, ...]]:
    """What `where` says of the inputs alone cuts the box. The rest goes into every case."""
    count, parts = len(part.box), list[Formula]()
    for i, (low, high) in enumerate(part.box):
        parts += InputBound(i, False, low, False), InputBound(i, True, high, False)
    where = joined([formula(condition, True, rows) for condition in part.where], every=True)
    rest = list[Formula]()
    for each in where.parts if isinstance(where, AllOf) else [where]:
        (parts if is_on_inputs(each, count) else rest).append(each)
    (piece,) = expansion.pieces_of(AllOf(parts))
    if isinstance(area := Areas(count, rows, name).of(piece), str):
        raise _EmptyRegion(area)
    if not rest:
        return area, ((),)
    if not (ways := cases_of(AllOf(rest), expansion, rows)):
        raise _EmptyRegion("where is false")
    distinct = {id(row): row for way in ways for row in way}.items()
    marked = {key: Premise(r.outputs, r.inputs, r.constant, r.strict) for key, r in distinct}
    return area, tuple(tuple([marked[id(row)] for row in way]) for way in ways)


def _naming(part: StatedRegion) -> AbstractContextManager[None]:
    return naming(part.name if part.name.startswith("region ") else f"region {quoted(part.name)}")
