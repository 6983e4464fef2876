"""From the pieces of a formula to closed boxes with constraints and cases."""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

from netproof.claims.logic.disjuncts import Expansion, Piece, tighten
from netproof.claims.logic.formula import Formula, InputBound, RowPool
from netproof.claims.numbers import number_text, within_limits
from netproof.model.clock import notice_time
from netproof.model.errors import InputError
from netproof.model.specification import Case, Point, Row

if TYPE_CHECKING:
    from gmpy2 import mpq

MAX_PRODUCTS = 10_000_000  # products of short numbers, for all regions of a file

# Input i is the key ~i. Slack j is the key j, and is never negative. None is the constant.
Expression = dict[int | None, "mpq"]
_DERIVING_PASSES = 8


class PivotBudget:
    def __init__(self) -> None:
        self._left = MAX_PRODUCTS

    def spend(self, products: int) -> None:
        notice_time()
        self._left -= products
        if self._left < 0:
            raise InputError(
                "the constraints are too many to work out the inputs' bounds from; "
                "give every input a lower and an upper bound"
            )


class Polytope:
    """The closure of the points that meet the rows and bounds. Ask `is_empty` first.

    Every choice is of the lowest key, which is Bland's rule, so no pivots repeat.
    """

    def __init__(
        self, rows: Sequence[Row], bounds: Iterable[InputBound], budget: PivotBudget
    ) -> None:
        from gmpy2 import mpq  # slow to import, and few claims need it

        self._budget = budget
        related = {i for row in rows for i, _ in row.inputs}
        slacks: list[dict[int | None, Fraction]] = [
            {~b.input: Fraction(-1), None: b.value}
            if b.upper
            else {~b.input: Fraction(1), None: -b.value}
            for b in bounds
            if b.input in related
        ]
        slacks += [{**{~i: -c for i, c in row.inputs}, None: -row.constant} for row in rows]
        budget.spend(sum(map(len, slacks)))
        # Each basic variable in terms of the others, which are 0 at the current corner.
        self._basic: dict[int, Expression] = {
            j: {key: mpq(c) for key, c in slack.items() if c} for j, slack in enumerate(slacks)
        }
        for i in sorted(related):
            readers = (j for j, row in self._basic.items() if j >= 0 and ~i in row)
            if (leaving := min(readers, default=None)) is not None:
                self._pivot(leaving, ~i)

    def is_empty(self) -> bool:
        """Move to a corner, if there is one."""
        while broken := [j for j, row in self._basic.items() if j >= 0 and row.get(None, 0) < 0]:
            row = self._basic[min(broken)]
            raising = [key for key, c in row.items() if key is not None and c > 0]
            if not raising:
                return True
            self._pivot(min(broken), min(raising))
        return False

    def extreme(self, index: int, upper: bool) -> Fraction | None:
        """The input's greatest or least value, or None if it has none."""
        goal, sign = self._basic.get(~index), 1 if upper else -1
        if goal is None or any(key is not None and key < 0 for key in goal):
            return None  # it moves along a whole line that no constraint crosses
        while gains := [key for key, c in goal.items() if key is not None and sign * c > 0]:
            entering = min(gains)
            stops = [
                (row.get(None, 0) / -row[entering], j)
                for j, row in self._basic.items()
                if j >= 0 and row.get(entering, 0) < 0
            ]
            if not stops:
                return None
            self._pivot(min(stops)[1], entering)
        value = goal.get(None, 0)
        return Fraction(int(value.numerator), int(value.denominator))

    def _pivot(self, leaving: int, entering: int) -> None:
        row = self._basic.pop(leaving)
        pivot = row.pop(entering)
        solved = {key: -c / pivot for key, c in row.items()} | {leaving: 1 / pivot}
        cost = sum(1 + (c.denominator.bit_length() + 1) // 64 for c in solved.values())
        self._budget.spend(len(self._basic))
        for other in self._basic.values():
            if factor := other.pop(entering, 0):
                self._budget.spend(cost)
                for key, c in solved.items():
                    if total := other.get(key, 0) + factor * c:
                        other[key] = total
                    else:
                        del other[key]
        self._basic[entering] = solved


class Area(NamedTuple):
    """The input side of a region."""

    lower: Point
    upper: Point
    constraints: tuple[Row, ...]


NEVER: Case = (Row((), (), Fraction(1), False),)


def below_box(lower: Point) -> Row:
    """A constraint that no point of a box with these lower bounds meets."""
    return Row((), ((0, Fraction(1)),), 1 - lower[0], False)


class Areas:
    """Turns pieces into areas. `name` gives an input's name for messages."""

    def __init__(self, inputs: int, rows: RowPool, name: Callable[[int], str]) -> None:
        self._inputs, self._rows, self._name = inputs, rows, name
        self._budget = PivotBudget()

    def of(self, piece: Piece) -> Area | str:
        """The area, or why it is empty. A strict bound is the closed box and a strict row."""
        bounds = piece.bounds
        if len(bounds) < 2 * self._inputs:
            bounds = _with_implied_bounds(bounds, piece.constraints)
        if reason := self._contradiction(bounds):
            return reason
        if len(bounds) < 2 * self._inputs and piece.constraints:
            polytope = Polytope(piece.constraints, bounds.values(), self._budget)
            if polytope.is_empty():
                return "no input meets all of its constraints"
            bounds = bounds | self._extremes(polytope, bounds)
        try:
            lower = tuple([bounds[~i].value for i in range(self._inputs)])
            upper = tuple([bounds[i].value for i in range(self._inputs)])
        except KeyError as missing:
            key = missing.args[0]
            side, name = ("upper", self._name(key)) if key >= 0 else ("lower", self._name(~key))
            raise InputError(
                f"the input {name} is unbounded: it has no {side} bound; give every input both"
            ) from None
        strict = sorted(bound for bound in bounds.values() if bound.strict)
        constraints = distinct_rows([*map(self._rows.of_bound, strict), *piece.constraints])
        return Area(lower, upper, constraints)

    def _extremes(self, polytope: Polytope, known: dict[int, InputBound]) -> dict[int, InputBound]:
        """The missing bounds that only several constraints together give, as in a diamond."""
        found = {}
        for key in [*(~i for i in range(self._inputs)), *range(self._inputs)]:
            if key not in known:
                index, upper = max(key, ~key), key >= 0
                if (value := polytope.extreme(index, upper)) is None:
                    break
                found[key] = InputBound(index, upper, within_limits(value), strict=False)
        return found

    def _contradiction(self, bounds: dict[int, InputBound]) -> str | None:
        for key, high in bounds.items():
            low = bounds.get(~key) if key >= 0 else None
            if low is None or low.value < high.value:
                continue
            if low.value > high.value or low.strict or high.strict:
                return (
                    f"{self._name(key)} would be {'above' if low.strict else 'at least'} "
                    f"{number_text(low.value)} and {'below' if high.strict else 'at most'} "
                    f"{number_text(high.value)}"
                )
        return None


def _with_implied_bounds(
    given: dict[int, InputBound], constraints: tuple[Row, ...]
) -> dict[int, InputBound]:
    """Fill in missing bounds from constraints, as `x0 + x1 <= 1` bounds both of `x0, x1 >= 0`."""
    bounds = dict(given)
    for _ in range(_DERIVING_PASSES):
        known = len(bounds)
        for row in constraints:
            for bound in _missing_bounds(row, bounds):
                tighten(bounds, bound)
        if len(bounds) == known:
            break
    return bounds


def _missing_bounds(row: Row, bounds: dict[int, InputBound]) -> list[InputBound]:
    least, total = {}, row.constant  # the least value of each term that has one, and their sum
    for i, c in row.inputs:
        if end := bounds.get(~i if c > 0 else i):
            least[i] = c * end.value
            total = within_limits(total + least[i])
    without = len(row.inputs) - len(least)
    return [
        InputBound(i, c > 0, within_limits((least.get(i, 0) - total) / c), strict=False)
        for i, c in row.inputs
        if without == (i not in least) and (i if c > 0 else ~i) not in bounds
    ]


def cases_of(formula: Formula, expansion: Expansion, rows: RowPool) -> tuple[Case, ...]:
    """The ways in which it can be true, with what it says of inputs as rows too."""
    cases: list[Case] = []
    for piece in expansion.pieces_of(formula):
        notice_time()
        on_inputs = (*map(rows.of_bound, piece.bounds.values()), *piece.constraints)
        cases += [case + on_inputs for case in piece.cases]
    return distinct_cases(cases)


def distinct_rows(rows: Iterable[Row]) -> tuple[Row, ...]:
    return tuple({id(row): row for row in rows}.values())


def distinct_cases(cases: list[Case]) -> tuple[Case, ...]:
    """Without repeated rows or cases, in the order given."""
    if len(cases) == 1:
        return (distinct_rows(cases[0]),)
    distinct: dict[tuple[int, ...], Case] = {}
    for case in map(distinct_rows, cases):
        notice_time()
        distinct.setdefault(tuple(sorted(map(id, case))), case)
    return tuple(distinct.values())
