"""Terms by cases: `if`, `argmax`, `pick` and `sign`, built from the exact step [z > 0].

Both sides of a choice are computed, and multiplied by its truth and by its falsity. Once the search
has split on the step, those are constants, so the product is linear again.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from netproof.claims.facts import Facts
from netproof.claims.functions import largest
from netproof.claims.logic.formula import AllOf, AnyOf, Formula
from netproof.claims.logic.linear import (
    ONE,
    Linear,
    constant,
    constant_value,
    difference,
    negated,
    total,
)
from netproof.claims.numbers import number_text
from netproof.claims.program import Program, is_double
from netproof.model.errors import InputError
from netproof.model.specification import Row

POSITION_OF_PICK = ": the position of pick"  # ends the place of a node that guards it
_TRUE, _HALF = constant(ONE), constant(ONE / 2)


class Chooser:
    """The comparisons of its formulas are rows that read node n as output n."""

    def __init__(self, program: Program, facts: Facts) -> None:
        self._program, self._facts = program, facts
        self.is_used = False  # its answers may then be true only within the regions' bounds

    def applied(self, operator: str, operands: Sequence[Linear]) -> Linear:
        """The first operand of `if` is the truth of its condition."""
        (first, *rest), self.is_used = operands, True
        match operator:
            case "if":
                return self._one_of([first, difference(_TRUE, first)], rest)
            case "pick":
                return self._picked(first, rest)
            case "argmax":
                return self._position_of_highest(operands)
        return difference(self._is_positive(first), self._is_positive(negated(first)))

    def truth(self, formula: Formula) -> Linear:
        """1 where it is true, and 0 elsewhere."""
        if isinstance(formula, AllOf):
            return self._all([self.truth(part) for part in formula.parts])
        if isinstance(formula, AnyOf):
            falsities = [difference(_TRUE, self.truth(part)) for part in formula.parts]
            return difference(_TRUE, self._all(falsities))
        assert isinstance(formula, Row)
        if formula.strict:
            return self._is_positive(negated(_form_of(formula)))
        return difference(_TRUE, self._is_positive(_form_of(formula)))

    def as_comparison(self, formula: Formula, keeps_slack: bool) -> tuple[Linear, bool]:
        """One value that is at most 0, or below 0 if strict, just where the formula is true. If it
        `keeps_slack`, it may be 0 where the formula is false."""
        if not isinstance(formula, AllOf | AnyOf):
            assert isinstance(formula, Row)
            return _form_of(formula), formula.strict
        parts = [self.as_comparison(part, keeps_slack) for part in formula.parts]
        is_strict = all(own for _, own in parts)
        forms = [
            form
            if own == is_strict or keeps_slack
            else difference(_HALF, self._is_positive(negated(form)))
            for form, own in parts
        ]
        if isinstance(formula, AllOf):
            return largest(self._program, forms), is_strict
        return negated(largest(self._program, list(map(negated, forms)))), is_strict

    def _is_positive(self, form: Linear) -> Linear:
        self.is_used = True
        if (ends := self._facts.of(form).ends) and (ends[0] > 0 or ends[1] <= 0):
            return constant(Fraction(ends[0] > 0))
        return self._program.curve("step", self._facts.clear_of_ties(form, False) or form)

    def _all(self, truths: Sequence[Linear]) -> Linear:
        if any(constant_value(truth) == 0 for truth in truths):
            return {}
        varying = [truth for truth in truths if constant_value(truth) is None]
        excess = total([*varying, constant(ONE - len(varying))])
        return self._program.curve("relu", excess) if varying[1:] else excess

    def _position_of_highest(self, values: Sequence[Linear]) -> Linear:
        """It is the first that no later one beats. So a near tie leaves just one step in doubt, and
        either side of that step gives one of the two positions."""
        leads, passed = list[Linear](), list[Linear]()
        for value, later in zip(values, self._suffix_maxima(values[1:]), strict=False):
            leads.append(difference(_TRUE, self._is_positive(difference(later, value))))
            passed.append(self._all([difference(_TRUE, lead) for lead in leads]))
            if len(leads) > 8:  # so that the work grows with the values, and not their square
                leads = [difference(_TRUE, passed[-1])]
        return self._within(total(passed), Fraction(0), Fraction(len(values) - 1))

    def _suffix_maxima(self, values: Sequence[Linear]) -> list[Linear]:
        """The largest from each value on, in few layers (Sklansky, 1960)."""
        if len(values) == 1:
            return list(values)
        half = len(values) // 2
        early, late = self._suffix_maxima(values[:half]), self._suffix_maxima(values[half:])
        return [*(largest(self._program, [one, late[0]]) for one in early), *late]

    def _picked(self, position: Linear, values: Sequence[Linear]) -> Linear:
        (ends, is_whole), last = self._facts.of(position), len(values) - 1
        if not is_whole:
            raise InputError(
                "the position of pick may not be a whole number; make it of argmax, if, whole "
                "constants and names that are listed under integers"
            )
        if ends and (ends[1] < 0 or ends[0] > last):
            value = number_text(ends[ends[1] < 0])
            raise InputError(f"the position of pick is {value}, but it has terms for 0 to {last}")
        if not ends or ends[0] < 0 or ends[1] > last:
            position = self._guarded(position, last)
        reached = [_TRUE, *self._thresholds(position, last), {}]
        return self._one_of(list(map(difference, reached, reached[1:])), values)

    def _thresholds(self, position: Linear, last: int) -> Iterator[Linear]:
        return (self._is_positive(difference(position, constant(ONE * n))) for n in range(last))

    def _guarded(self, position: Linear, last: int) -> Linear:
        """The same value, by way of roots that are undefined unless it is from 0 to the last. So
        nothing is proved or replayed otherwise."""
        program, place = self._program, self._program.place
        program.place += POSITION_OF_PICK
        rooms = position, difference(constant(ONE * last), position)
        roots = [program.curve("sqrt", total([room, _HALF])) for room in rooms]
        program.place = place
        return total([position, self._is_positive(total([*roots, _TRUE])), negated(_TRUE)])

    def _one_of(self, truths: Sequence[Linear], values: Sequence[Linear]) -> Linear:
        """Exactly one of the truths is 1."""
        possible = [(truth, value) for truth, value in zip(truths, values, strict=True) if truth]
        if len(possible) == 1:
            return possible[0][1]
        chosen = total(self._program.times(truth, value) for truth, value in possible)
        facts = [self._facts.of(value) for _, value in possible]
        ends = [end for fact in facts for end in fact.ends or ()]
        if not all(fact.ends and fact.is_whole for fact in facts):
            return chosen
        return self._within(chosen, min(ends), max(ends))

    def _within(self, value: Linear, least: Fraction, most: Fraction) -> Linear:
        """The same value, in a form that shows its range."""
        ends = self._facts.of(value).ends
        if (ends and least <= ends[0] and ends[1] <= most) or not all(
            map(is_double, (least, most))
        ):
            return value
        if least == most:
            return constant(least)
        return self._program.curve("clip", value, float(least), float(most))


def _form_of(row: Row) -> Linear:
    return total([dict(row.inputs), {~n: c for n, c in row.outputs}, constant(row.constant)])
