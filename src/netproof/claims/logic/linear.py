"""Linear terms over inputs and outputs, in exact arithmetic."""

from collections.abc import Iterable
from fractions import Fraction

from netproof.claims.numbers import within_limits
from netproof.model.curve import Interval
from netproof.model.errors import InputError

# Input i is the key i and output i the key ~i, which is negative. No coefficient is zero.
Linear = dict[int | None, Fraction]
CONSTANT = None  # the key of the constant
ZERO, ONE = Fraction(0), Fraction(1)


class NotLinear(InputError):
    """A term multiplies or divides by a variable."""


def constant(value: Fraction) -> Linear:
    return {CONSTANT: value} if value else {}


def constant_value(term: Linear) -> Fraction | None:
    """The term's value, or None if it depends on a variable."""
    return term.get(CONSTANT, ZERO) if len(term) == (CONSTANT in term) else None


def total(terms: Iterable[Linear]) -> Linear:
    result: Linear = {}
    for term in terms:
        for key, value in term.items():
            if key not in result:
                result[key] = value
            elif merged := result[key] + value:
                result[key] = within_limits(merged)
            else:
                del result[key]
    return result


def negated(term: Linear) -> Linear:
    return {key: -value for key, value in term.items()}


def difference(left: Linear, right: Linear) -> Linear:
    return total((left, negated(right)))


def product(terms: Iterable[Linear]) -> Linear:
    factor, varying = ONE, None
    for term in terms:
        if (value := constant_value(term)) is not None:
            factor = within_limits(value if factor is ONE else factor * value)
        elif varying is None:
            varying = term
        else:
            raise NotLinear("a product of two variables is not linear; one must be a constant")
    if varying is None or not factor:
        return constant(factor)
    return {key: factor if c is ONE else within_limits(c * factor) for key, c in varying.items()}


def reciprocal(term: Linear) -> Linear:
    value = constant_value(term)
    if value is None:
        raise NotLinear("division by a variable is not linear; divide by a constant")
    if not value:
        raise InputError("division by zero")
    return constant(within_limits(1 / value))


def interval_sum(terms: Iterable[tuple[Fraction, Interval]], start: Fraction = ZERO) -> Interval:
    """The range of a sum of multiples. Most are of points, by 1 or -1, and those need less work."""
    low = high = start
    for factor, (least, most) in terms:
        top, bottom = factor.as_integer_ratio()
        is_point, ends = low is high and least is most, (most, least) if top < 0 else (least, most)
        if bottom == 1 and abs(top) == 1:
            low = low + ends[0] if top > 0 else low - ends[0]
            high = low if is_point else high + ends[1] if top > 0 else high - ends[1]
        else:
            low += factor * ends[0]
            high = low if is_point else high + factor * ends[1]
    return low, high
