"""What each operator and function of a term makes of its operands."""

from collections.abc import Sequence
from fractions import Fraction
from functools import reduce

from netproof.claims.logic.linear import (
    ONE,
    Linear,
    constant,
    constant_value,
    difference,
    negated,
    reciprocal,
    total,
)
from netproof.claims.numbers import number_text, within_limits
from netproof.claims.program import ROUNDED, Program, is_double, scaled
from netproof.model.errors import InputError

MAX_EXPONENT = 64


def applied(program: Program, operator: str, operands: list[Linear]) -> Linear:
    """The operators are those of `syntax.py`, where `-` has one operand and `/` divides 1."""
    if operator == ROUNDED:  # only a float32 query of VNN-LIB has it
        return program.rounded(operands[0])
    match operator:
        case "+":
            return total(operands)
        case "-":
            return negated(operands[0])
        case "*":
            return reduce(program.times, operands)
        case "/":
            return _power(program, operands[1], constant(-ONE))
        case "^":
            return _power(program, *operands)
        case "sqrt":
            return _power(program, operands[0], constant(ONE / 2))
        case "max":
            return largest(program, operands)
        case "min":
            return negated(largest(program, list(map(negated, operands))))
        case "clip":
            return _clipped(program, *operands)
        case "tan":
            cosine = program.curve("cos", operands[0])
            sine = program.curve("sin", operands[0])
            return program.times(sine, program.curve("reciprocal", cosine))
        case "abs" if (value := constant_value(operands[0])) is not None:
            return constant(abs(value))
    return program.curve(operator, operands[0])


def pi(program: Program) -> Linear:
    return scaled(program.curve("atan", constant(ONE)), 4 * ONE)


def probability(program: Program, scores: Sequence[Linear], number: int) -> Linear:
    """`1 / (1 + the sum of exp(other - own))`, which for two scores is a sigmoid."""
    gaps = [difference(score, scores[number]) for n, score in enumerate(scores) if n != number]
    if len(gaps) == 1:
        return program.curve("sigmoid", negated(gaps[0]))
    powers = [program.curve("exp", gap) for gap in gaps]
    return program.curve("reciprocal", total([constant(ONE), *powers]))


def _power(program: Program, base: Linear, exponent: Linear) -> Linear:
    power, value = constant_value(exponent), constant_value(base)
    if power is None:
        raise InputError("an exponent must be a rational constant; for a power of e, use exp")
    if abs(power) > MAX_EXPONENT:
        raise InputError(f"an exponent is past the limit of ±{MAX_EXPONENT}")
    if (power * 64).denominator > 1:
        raise InputError(
            f"the exponent {number_text(power)} is not a multiple of 1/64, as 2, 1.5 and -0.25 are"
        )
    if value is not None and power.denominator == 1:
        whole = constant(within_limits(value ** abs(int(power))))
        return reciprocal(whole) if power < 0 else whole
    if power in (0, 1):
        return base if power else constant(ONE)
    if name := {Fraction(2): "square", -ONE: "reciprocal", ONE / 2: "sqrt"}.get(power):
        return program.curve(name, base)
    return program.curve("power", base, float(power))


def largest(program: Program, values: list[Linear]) -> Linear:
    """`max(a, b)` is `b + relu(a - b)`. Halves meet, so that few layers are needed."""
    if len(values) == 1:
        return values[0]
    half = len(values) // 2
    a, b = largest(program, values[:half]), largest(program, values[half:])
    if (gap := constant_value(difference(a, b))) is not None:
        return a if gap > 0 else b
    if len(b) > len(a) or constant_value(a) is not None:
        a, b = b, a
    return total([b, program.curve("relu", difference(a, b))])


def _clipped(program: Program, value: Linear, low: Linear, high: Linear) -> Linear:
    least, most = constant_value(low), constant_value(high)
    if least is not None and most is not None:
        if least > most:
            raise InputError("clip takes a value, then the lower limit, then the upper one")
        if least < most and constant_value(value) is None:
            if all(is_double(end) and end.denominator < 2**512 for end in (least, most)):
                return program.curve("clip", value, float(least), float(most))
            share = program.curve("clip", scaled(difference(value, low), 1 / (most - least)), 0, 1)
            return total([low, scaled(share, most - least)])
    return applied(program, "min", [largest(program, [value, low]), high])
