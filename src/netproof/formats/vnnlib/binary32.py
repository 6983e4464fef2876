"""Assertions on float32 tensors, whose own constants and arithmetic are rounded too.

Rounding is monotone, so `fl(v) <= t` is exactly `v <= m` or `v < m`, where `m` is halfway from the
last binary32 number within `t` to the next one. Undoing a chain of operations one at a time leaves
a linear comparison over the reals. What is no such chain keeps its roundings, as nonlinear terms.
"""

from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from netproof.claims.logic import linear
from netproof.claims.logic.formula import Formula, InputBound, joined
from netproof.claims.logic.linear import ONE, ZERO, Linear
from netproof.formats.vnnlib.assertions import Assertions
from netproof.formats.vnnlib.nonlinear import rounded_constant
from netproof.formats.vnnlib.syntax import Form, operator_of, unwrapped
from netproof.model.errors import InputError, quoted
from netproof.model.rounding import nearest_binary32

_TINY = Fraction(1, 2**150)  # less than any gap between binary32 numbers
_LARGEST = Fraction(2**128 - 2**104)
_INFINITY = Fraction(2**128)  # where the next number would be: rounding treats it as infinity


class _Value(NamedTuple):
    """`v = core`, then `v = scale·fl(v) + offset` for each step. It is always a binary32 value:
    a variable, its negation or a constant if there are no steps, else the last step is ±fl(v)."""

    core: Linear
    steps: tuple[tuple[Fraction, Fraction], ...] = ()

    @property
    def constant(self) -> Fraction | None:
        return None if self.steps else linear.constant_value(self.core)

    def then(self, scale: Fraction, offset: Fraction) -> "_Value":
        """`scale·self + offset`, not yet rounded."""
        if not self.steps:
            scaled = linear.product([self.core, linear.constant(scale)])
            return _Value(linear.total([scaled, linear.constant(offset)]))
        return _Value(self.core, (*self.steps[:-1], (self.steps[-1][0] * scale, offset)))

    def rounded(self) -> "_Value":
        if self.constant is None:
            return _Value(self.core, (*self.steps, (ONE, ZERO)))
        return _Value(rounded_constant(self.constant))


class Binary32Assertions(Assertions):
    _nested = 0  # how many operations so far would give NaN if an operand had overflowed

    def application(self, operator: str, operands: list[Form | str], true: bool) -> Formula:
        if operator in ("not", "=>"):
            raise InputError(f"'{operator}' is not in VNN-LIB 2.0; turn the comparisons round")
        return super().application(operator, operands, true)

    def comparison(self, relation: str, left: Form | str, right: Form | str) -> Formula:
        """`a - a` hides a NaN once it has cancelled. Any comparison but `!=` is false of that, so
        a proof stands, and a counterexample must show that `a` is finite."""
        before, formula = self._nested, super().comparison(relation, left, right)
        if relation == "!=" and self._nested > before:
            raise InputError("in float32, a side of this != may be NaN; write (or (< a b) (> a b))")
        return formula

    def below(self, left: Form | str, right: Form | str, strict: bool) -> Formula:
        low, high = self._value(left), self._value(right)
        if not low.steps and not high.steps:
            term = linear.difference(low.core, high.core)
        elif high.constant is not None:
            term, strict = _unrounded(low, high.constant, strict)
        elif low.constant is not None:
            term, strict = _unrounded(high.then(-ONE, ZERO), -low.constant, strict)
        else:
            term = linear.difference(self._spelled(low), self._spelled(high))
        formula = self._rows.below_zero(term, strict)
        return _on_binary32(formula) if isinstance(formula, InputBound) else formula

    def _value(self, node: Form | str) -> _Value:
        if isinstance(node := unwrapped(node), str):
            value = _Value(self.word(node))
            return value if value.constant is None else value.rounded()
        operator = operator_of(node)
        if operator not in ("+", "-", "*") or (operator == "-" and len(node) > 3):
            # The standard's grammar and its semantics bracket a longer difference differently.
            raise InputError(
                f"in float32, {quoted(operator)} with {len(node) - 1} operands is not supported; "
                "use +, * and - with one or two operands, or the type real"
            )
        values = [self._value(operand) for operand in node[1:]]
        if operator == "-":
            values[-1] = values[-1].then(-ONE, ZERO)
        return reduce(self._product if operator == "*" else self._sum, values)

    def _sum(self, a: _Value, b: _Value) -> _Value:
        for value, offset in (a, b.constant), (b, a.constant):
            if offset is not None:
                return value.then(ONE, offset).rounded() if offset else value
        return _Value(linear.total(self._operands(a, b, bool(a.steps and b.steps)))).rounded()

    def _product(self, a: _Value, b: _Value) -> _Value:
        value, factor = (a, b.constant) if a.constant is None else (b, a.constant)
        if factor is None:
            factors = self._operands(a, b, bool(a.steps or b.steps))
            return _Value(self._terms.times(*factors)).rounded()
        if not factor and value.steps:
            raise InputError(
                "in float32, zero times a rounded result may be NaN; remove the product"
            )
        scaled = value.then(factor, ZERO)
        return scaled if abs(factor) == 1 else scaled.rounded()

    def _operands(self, a: _Value, b: _Value, may_give_nan: bool) -> tuple[Linear, Linear]:
        forms = self._spelled(a), self._spelled(b)
        if may_give_nan:
            self._nested += 1
            self._terms.require_finite(forms)
        return forms

    def _spelled(self, value: _Value) -> Linear:
        """With a nonlinear term for each rounding."""
        form = value.core
        for scale, offset in value.steps:
            form = _Value(self._terms.rounded(form)).then(scale, offset).core
        return form


def _unrounded(value: _Value, limit: Fraction, strict: bool) -> tuple[Linear, bool]:
    """`value <= limit` (or `<`) as a comparison of a real linear term with zero."""
    sign = ONE  # the claim is sign·v <= limit throughout, and -fl(v) = fl(-v)
    for scale, offset in reversed(value.steps):
        last = _last_within((limit - sign * offset) / abs(scale), strict)
        limit = (last - _floor(-last - _TINY)) / 2
        strict = nearest_binary32(limit) > last
        sign = sign if scale > 0 else -sign
    return _Value(value.core).then(sign, -limit).core, strict


def _floor(value: Fraction) -> Fraction:
    """The largest number of binary32's precision that is at most `value`, ignoring overflow."""
    exponent = int(abs(value) / _TINY).bit_length() - 151
    gap = Fraction(2) ** max(exponent - 23, -149)
    return value // gap * gap


def _last_within(limit: Fraction, strict: bool) -> Fraction:
    """The largest binary32 value that is at most, or below, a finite limit."""
    last = _floor(limit)
    if strict and last == limit:
        last = _floor(limit - _TINY)
    return max(-_INFINITY, min(last, _LARGEST))


def _on_binary32(bound: InputBound) -> Formula:
    """Move a bound inward to a binary32 number, so that no point of the box rounds out of it."""
    sign = 1 if bound.upper else -1
    last = _last_within(sign * bound.value, bound.strict)
    if last == -_INFINITY:
        return joined((), every=False)
    return InputBound(bound.input, bound.upper, sign * last, strict=False)
