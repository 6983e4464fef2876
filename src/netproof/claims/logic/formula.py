"""Formulas without negation: comparisons joined by `and` and `or`."""

from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from netproof.claims.logic.linear import CONSTANT, ZERO, Linear
from netproof.claims.numbers import within_limits
from netproof.model.specification import Row


class InputBound(NamedTuple):
    """One input is at most (`upper`) or at least a value."""

    input: int
    upper: bool
    value: Fraction
    strict: bool


class AllOf(NamedTuple):
    parts: list["Formula"]


class AnyOf(NamedTuple):
    parts: list["Formula"]


Formula = InputBound | Row | AllOf | AnyOf


def joined(parts: Iterable[Formula], every: bool) -> Formula:
    """`and` (if `every`) or `or`, kept flat. With no parts they are true and false."""
    kind = AllOf if every else AnyOf
    flat: list[Formula] = []
    for part in parts:
        if isinstance(part, kind):
            flat += part.parts
        else:
            flat.append(part)
    return flat[0] if len(flat) == 1 else kind(flat)


def is_on_inputs(part: Formula, inputs: int) -> bool:
    """Whether it is one comparison, of nothing but the first so many inputs."""
    if isinstance(part, Row):
        return not part.outputs and part.inputs[-1][0] < inputs
    return isinstance(part, InputBound) and part.input < inputs


class RowPool:
    """Makes comparisons, so that equal rows are one object and can be told apart by `id`.

    One of constants becomes true or false, and one of a single input a `InputBound`. That loses its
    slack, which only a margin needs, and so asks for with `keeps_slack`.
    """

    def __init__(self, keeps_slack: bool = False) -> None:
        self._known: dict[object, Row] = {}
        self._of_bounds: dict[int, tuple[InputBound, Row]] = {}  # by `id`, so the bound is kept
        self.keeps_slack = keeps_slack
        self.slacks_lost = 0

    def below_zero(self, term: Linear, strict: bool) -> Formula:
        """`term <= 0`, or `term < 0` if strict."""
        offset = term.get(CONSTANT, ZERO)
        terms = sorted((key, value) for key, value in term.items() if key is not None)
        if self.keeps_slack or terms[1:] or (terms and terms[0][0] < 0):
            return self._shared(terms, offset, strict)
        self.slacks_lost += not terms or abs(terms[0][1]) != 1
        if not terms:
            return joined((), every=offset < 0 if strict else offset <= 0)
        index, factor = terms[0]
        return InputBound(index, factor > 0, within_limits(-offset / factor), strict)

    def of_bound(self, bound: InputBound) -> Row:
        if id(bound) not in self._of_bounds:
            sign = Fraction(1 if bound.upper else -1)
            row = self._shared([(bound.input, sign)], -sign * bound.value, bound.strict)
            self._of_bounds[id(bound)] = bound, row
        return self._of_bounds[id(bound)][1]

    def _shared(self, terms: list[tuple[int, Fraction]], offset: Fraction, strict: bool) -> Row:
        # Pairs of integers hash many times faster than fractions.
        key = (strict, offset.as_integer_ratio(), *[(i, c.as_integer_ratio()) for i, c in terms])
        row = self._known.get(key)
        if row is None:
            outputs = tuple((~i, c) for i, c in reversed(terms) if i < 0)
            inputs = tuple(term for term in terms if term[0] >= 0)
            row = self._known[key] = Row(outputs, inputs, offset, strict)
        return row
