"""What a query's top-level assertions say of its inputs, beyond their bounds.

An equality can define an input by the variables of earlier networks, and a comparison with
nonlinear terms can imply a linear one, from which a missing bound follows.
"""

import graphlib
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import NamedTuple

from netproof.claims.logic import linear
from netproof.claims.logic.disjuncts import tighten
from netproof.claims.logic.formula import AllOf, AnyOf, Formula, InputBound, RowPool, joined
from netproof.claims.logic.linear import CONSTANT, ONE, ZERO, Linear
from netproof.claims.program import keys_of, scaled
from netproof.formats.vnnlib.declarations import Interface, Interfaces
from netproof.formats.vnnlib.nonlinear import (
    NonlinearTerms,
    Operands,
    TermFold,
    conjuncts_of,
    form_of,
    is_nonlinear,
)
from netproof.formats.vnnlib.query import Query
from netproof.model.curve import Interval
from netproof.model.specification import Row

_LARGEST = 2**127  # up to which a rounding stays finite


class Ties(NamedTuple):
    order: tuple[Interface, ...]  # in which the networks can run
    definitions: Mapping[int, Linear]  # of inputs, by the variables of networks before their own

    @property
    def free_inputs(self) -> list[int]:
        keys = (key for network in self.order for key in network.input_keys)
        return [key for key in keys if key not in self.definitions]


def ties_of(query: Query) -> Ties:
    interfaces = query.interfaces
    equalities = list(_equalities(query.formula)) if len(interfaces.networks) > 1 else []
    order, definitions = _running_order(interfaces, equalities), dict[int, Linear]()
    ranks = {network.name: rank for rank, network in enumerate(order)}
    latest: TermFold[int] = TermFold(
        query.terms,
        lambda key: ranks[interfaces.locate(key)[0].name],
        lambda operands: max(latest[key] for key in keys_of(operands)),
    )
    for form in equalities:
        *others, key = sorted(keys_of([form]), key=latest.__getitem__)
        if key < 0 or not others or latest[others[-1]] == latest[key]:
            continue
        value = scaled({k: c for k, c in form.items() if k != key}, -1 / form[key])
        if not query.is_float32 or _is_binary32(value, query.terms):
            definitions.setdefault(key, value)
    return Ties(order, definitions)


def _is_binary32(form: Linear, terms: NonlinearTerms) -> bool:
    (key, factor), *more = form.items()
    if more or key is None or abs(factor) != 1:
        return False
    return not is_nonlinear(key) or len(terms[key]) == 1


def _equalities(formula: Formula) -> Iterator[Linear]:
    seen = set[object]()
    for part in conjuncts_of(formula):
        if isinstance(part, Row) and not part.strict:
            if frozenset(linear.negated(form := form_of(part)).items()) in seen:
                yield form
            seen.add(frozenset(form.items()))


def _running_order(interfaces: Interfaces, equalities: list[Linear]) -> tuple[Interface, ...]:
    """As declared, but a network whose input equals another's output runs after that one."""
    feeders = {name: set[str]() for name in interfaces.networks}
    for form in equalities:
        keys = [key for key in keys_of([form]) if not is_nonlinear(key)]
        giving = {interfaces.locate(key)[0].name for key in keys if key < 0}
        for name in {interfaces.locate(key)[0].name for key in keys} - giving:
            feeders[name] |= giving
    try:
        graphlib.TopologicalSorter(feeders).prepare()
    except graphlib.CycleError:
        return tuple(interfaces.networks.values())
    order: dict[str, Interface] = {}
    while waiting := [name for name in feeders if name not in order]:
        name = next(name for name in waiting if feeders[name] <= order.keys())
        order[name] = interfaces.networks[name]
    return tuple(order.values())


def bounds_of(formula: Formula) -> dict[int, InputBound]:
    """The tightest that it states for all disjuncts, as in `Piece`."""
    bounds: dict[int, InputBound] = {}
    for part in conjuncts_of(formula):
        if isinstance(part, InputBound):
            tighten(bounds, part)
    return bounds


class _Enclosure(NamedTuple):
    """A value is within `error` of a linear form in the inputs."""

    form: Linear
    error: Fraction


def with_implied(formula: Formula, terms: NonlinearTerms, rows: RowPool) -> Formula:
    """With the linear comparisons of inputs that follow from its nonlinear ones. Inside a
    disjunction they make further regions, so there they are added only if a bound is missing."""
    bounds = bounds_of(formula)

    def enclosure(form: Linear) -> _Enclosure | None:
        total, error = [linear.constant(form.get(CONSTANT, ZERO))], ZERO
        for key in keys_of([form]):
            if (part := enclosures[key]) is None:
                return None
            total.append(scaled(part.form, form[key]))
            error += abs(form[key]) * part.error
        return _Enclosure(linear.total(total), error)

    def interval(form: Linear, error: Fraction) -> Interval | None:
        low, high = (form.get(CONSTANT, ZERO) + e for e in (-error, error))
        for key in keys_of([form]):
            if key not in bounds or ~key not in bounds:
                return None
            ends = sorted(form[key] * bounds[side].value for side in (key, ~key))
            low, high = low + ends[0], high + ends[1]
        is_modest = max(-low, high) < _LARGEST and (high - low).denominator.bit_length() < 1024
        return (low, high) if is_modest else None

    def of_term(operands: Operands) -> _Enclosure | None:
        parts = list(filter(None, map(enclosure, operands)))
        ends = list(filter(None, (interval(*part) for part in parts)))
        if len(ends) < len(operands):
            return None
        if len(operands) == 1:
            rounding = max(map(abs, ends[0])) / 2**24 + Fraction(1, 2**150)
            return _Enclosure(parts[0].form, parts[0].error + _rounded_up(rounding))
        low, *_, high = sorted(a * b for a in ends[0] for b in ends[1])
        return _Enclosure(linear.constant((low + high) / 2), (high - low) / 2)

    enclosures = TermFold(terms, lambda k: _Enclosure({k: ONE}, ZERO) if k >= 0 else None, of_term)

    def extended(part: Formula, is_top: bool) -> Formula:
        if isinstance(part, AllOf | AnyOf):
            every = isinstance(part, AllOf)
            return joined([extended(each, is_top and every) for each in part.parts], every)
        found = enclosure(form_of(part)) if isinstance(part, Row) and part.outputs else None
        if found is None or (not is_top and interval(*found)):
            return part
        least = linear.total([found.form, linear.constant(-found.error)])
        return joined([part, rows.below_zero(least, False)], every=True)

    return extended(formula, True) if terms else formula


def _rounded_up(error: Fraction) -> Fraction:
    """To a power of two, so that the numbers stay short."""
    return Fraction(2) ** (error.numerator.bit_length() - error.denominator.bit_length() + 1)
