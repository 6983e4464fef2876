"""Products and roundings in assertions. Each has a key of its own, so comparisons stay linear."""

import math
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from typing import Generic, TypeVar

from netproof.claims.logic import linear
from netproof.claims.logic.formula import AllOf, AnyOf, Formula, InputBound, RowPool, joined
from netproof.claims.logic.linear import CONSTANT, ONE, Linear
from netproof.claims.program import MAX_NODES, keys_of, scaled, without_factor
from netproof.model.clock import notice_time
from netproof.model.errors import InputError
from netproof.model.rounding import nearest_binary32
from netproof.model.specification import Row

Meaning = TypeVar("Meaning")
Operands = tuple[Linear, ...]  # two factors, or one value that is rounded to binary32
_FIRST = 2**60  # term n is like output _FIRST + n


def is_nonlinear(key: int) -> bool:
    return ~key >= _FIRST


def form_of(comparison: Row | InputBound) -> Linear:
    """The value that it says is at most 0, or below 0."""
    if isinstance(comparison, InputBound):
        excess = {comparison.input: ONE, **linear.constant(-comparison.value)}
        return excess if comparison.upper else linear.negated(excess)
    outputs: Linear = {~i: c for i, c in comparison.outputs}
    return outputs | dict(comparison.inputs) | linear.constant(comparison.constant)


def comparisons_in(formula: Formula) -> Iterator[Row | InputBound]:
    if isinstance(formula, AllOf | AnyOf):
        for part in formula.parts:
            yield from comparisons_in(part)
    else:
        yield formula


def conjuncts_of(formula: Formula) -> list[Formula]:
    return formula.parts if isinstance(formula, AllOf) else [formula]


def rounded_constant(value: Fraction) -> Linear:
    if math.isinf(nearest := nearest_binary32(value)):
        raise InputError("a constant is too large for float32; use the type real")
    return linear.constant(Fraction(nearest))


class NonlinearTerms:
    """Terms are one here whenever `Program` gives them one node, so that a comparison which
    cancels to a constant does so before regions are made of it."""

    def __init__(self) -> None:
        self._operands: list[Operands] = []
        self._keys: dict[object, int] = {}
        # Roundings whose overflow may make a NaN. That stays so if they cancel, as in `a - a`.
        self.must_be_finite: dict[int, None] = {}

    def __bool__(self) -> bool:
        return bool(self._operands)

    def __getitem__(self, key: int) -> Operands:
        return self._operands[~key - _FIRST]

    def times(self, left: Linear, right: Linear) -> Linear:
        if linear.constant_value(left) is not None or linear.constant_value(right) is not None:
            return linear.product([left, right])
        (a, left), (b, right) = without_factor(left), without_factor(right)
        return scaled(self._term(left, right), a * b)

    def rounded(self, form: Linear) -> Linear:
        value = linear.constant_value(form)
        return self._term(form) if value is None else rounded_constant(value)

    def require_finite(self, forms: Iterable[Linear]) -> None:
        self.must_be_finite |= dict.fromkeys(filter(is_nonlinear, keys_of(forms)))

    def _term(self, *operands: Linear) -> Linear:
        identity = len(operands), frozenset(frozenset(form.items()) for form in operands)
        if identity not in self._keys:
            if len(self._operands) >= MAX_NODES:
                raise InputError(f"past the limit of {MAX_NODES:,} products and roundings")
            self._keys[identity] = ~(_FIRST + len(self._operands))
            self._operands.append(operands)
        return {self._keys[identity]: ONE}


class TermFold(Generic[Meaning]):
    """A meaning for each key, worked out once and without recursion, as a chain of terms can be
    long. When `of_term` is called, the keys in its operands have theirs."""

    def __init__(
        self,
        terms: NonlinearTerms,
        of_variable: Callable[[int], Meaning],
        of_term: Callable[[Operands], Meaning],
    ) -> None:
        self._terms, self._of_variable, self._of_term = terms, of_variable, of_term
        self._known: dict[int, Meaning] = {}

    def __getitem__(self, wanted: int) -> Meaning:
        waiting, known = [wanted], self._known
        while waiting:
            if (key := waiting[-1]) in known:
                waiting.pop()
            elif not is_nonlinear(key):
                known[key] = self._of_variable(key)
            elif missing := [read for read in keys_of(self._terms[key]) if read not in known]:
                waiting += missing
            else:
                notice_time()
                known[key] = self._of_term(self._terms[key])
        return known[wanted]


def reads_outputs(terms: NonlinearTerms) -> TermFold[bool]:
    """For each key, whether its value depends on a run of a network."""
    found: TermFold[bool] = TermFold(
        terms, lambda key: key < 0, lambda operands: any(found[key] for key in keys_of(operands))
    )
    return found


class Substitution:
    """Puts a form in the place of each variable."""

    def __init__(self, terms: NonlinearTerms, of_variable: Callable[[int], Linear]) -> None:
        self.terms, self.rows = NonlinearTerms(), RowPool()  # those of the results
        self._forms = TermFold(terms, of_variable, self._of_term)
        self._must_be_finite = terms.must_be_finite

    def __call__(self, form: Linear) -> Linear:
        return linear.total(
            {key: c} if key is CONSTANT else scaled(self._forms[key], c) for key, c in form.items()
        )

    def formula(self, formula: Formula) -> Formula:
        """For all that is asserted."""
        result = self._formula(formula)
        self.terms.require_finite([self._forms[key] for key in self._must_be_finite])
        return result

    def _formula(self, formula: Formula) -> Formula:
        if isinstance(formula, AllOf | AnyOf):
            return joined(map(self._formula, formula.parts), isinstance(formula, AllOf))
        return self.rows.below_zero(self(form_of(formula)), formula.strict)

    def _of_term(self, operands: Operands) -> Linear:
        first, *second = map(self, operands)
        return self.terms.times(first, *second) if second else self.terms.rounded(first)
