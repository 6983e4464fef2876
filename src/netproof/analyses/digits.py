"""Points in digits that can be typed again. Fewer digits make another point, so it is replayed."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction

from netproof.claims.evaluation import ModelValues, evaluation_in, evaluation_named
from netproof.claims.graph import Premise
from netproof.claims.numbers import number_text
from netproof.claims.problem import Problem
from netproof.claims.replay import violation
from netproof.formats.wording.arithmetics import runtime_options
from netproof.model.errors import InputError
from netproof.model.specification import Point, Region
from netproof.model.verdict import Arithmetic, Counterexample
from netproof.runtimes.model import Evaluation

MOST_INPUTS = 20_000  # about as many as a command line holds; longer points are left as they are
_MOST_DIGITS = 17  # as many as tell doubles apart
_QUICK_REPLAY = 200_000  # products; a larger network is replayed once
_PRODUCTS_PER_INPUT = 100  # what rounding an input costs, in products


def exact_text(number: Fraction) -> str:
    """The number itself, as a decimal wherever a short one is equal to it."""
    short = _decimal(number, _MOST_DIGITS).normalize()
    if short != number:
        return number_text(number)
    return format(short, "f" if -5 < short.adjusted() < 12 else "e").replace("+", "")


def is_after_softmax(problem: Problem) -> bool:
    """Whether a linear claim's outputs are those of a final softmax."""
    ending = problem.model.ending
    return bool(ending and ending.softmax and not problem.scores and not problem.graph)


def as_judged(problem: Problem, region: Region) -> Region:
    """With ties going as a final argmax has them."""
    return problem.orders.as_judged(region) if problem.orders else region


def short_counterexample(problem: Problem, example: Counterexample) -> Counterexample:
    """The example in the fewest digits that still break the claim, with the outputs there."""
    region = problem.specification.regions[example.region]
    found = _shortest(problem, region, example.input, evaluation_named(example.replayed_by))
    short = replace(found, region=example.region) if found else example
    return _as_inferred(problem, short) if problem.orders and is_after_softmax(problem) else short


def _as_inferred(problem: Problem, example: Counterexample) -> Counterexample:
    """With the very outputs that `infer --after-softmax` gives, wherever those break the claim too.
    The verdict's own may differ from them in the last digits."""
    x, how = example.input, evaluation_named(example.replayed_by)
    with suppress(InputError):
        outputs = ModelValues(problem.model.with_softmax, x, how).outputs
        y = [value for value in outputs if isinstance(value, Fraction)]
        region = as_judged(problem, problem.specification.regions[example.region])
        if len(y) == len(outputs) and region.is_unsafe(x, y):
            return replace(example, output=outputs)
    return example


def replay_options(problem: Problem, example: Counterexample) -> str:
    """Those with which `infer` gives the example's outputs."""
    model, how = problem.model, evaluation_named(example.replayed_by)
    options = " ".join([f"--arithmetic {how}", *runtime_options([model])])
    if how is Evaluation.NATIVE:
        options += "".join(f" --assume {name.flag}" for name in sorted(model.assumptions))
    options += " --after-softmax" * is_after_softmax(problem)
    return options + f" --tensor {model.tensor}" * (model.tensor is not None)


def short_point(
    problem: Problem, number: int, arithmetic: Arithmetic, point: Point, slack: Fraction
) -> Point:
    """A point of a region, in the fewest digits at which the slack is still at most that given."""
    region = problem.specification.regions[number].with_slacks()
    if region.measured is not None or problem.continuous:  # its rows do not give the slack
        return point
    cases = tuple(
        tuple(
            row
            if isinstance(row, Premise)
            else replace(row, constant=row.constant - slack, strict=False)
            for row in case
        )
        for case in region.cases
    )
    found = _shortest(
        problem.literal(), replace(region, cases=cases), point, evaluation_in(arithmetic)
    )
    return found.input if found else point


def output_texts(region: Region, example: Counterexample, least: int) -> list[str]:
    """The outputs in `least` digits, or in more if those would seem to meet the claim."""
    if not all(isinstance(value, Fraction) for value in example.output):
        return _rounded_texts(example.output, least)
    for digits in range(least, 6 * _MOST_DIGITS):
        texts = _rounded_texts(example.output, digits)
        if region.is_unsafe(example.input, [Fraction(text) for text in texts]):
            return texts
    return [exact_text(Fraction(value)) for value in example.output]


def rounded(number: Fraction, digits: int, rounding: str = ROUND_HALF_EVEN) -> Fraction:
    return Fraction(_decimal(number, digits, rounding))


def _rounded_texts(values: Sequence[Fraction | float], digits: int) -> list[str]:
    return [
        str(value)
        if isinstance(value, float) and not math.isfinite(value)
        else exact_text(rounded(Fraction(value), digits))
        for value in values
    ]


def _decimal(number: Fraction, digits: int, rounding: str = ROUND_HALF_EVEN) -> Decimal:
    return Context(prec=digits, rounding=rounding).divide(number.numerator, number.denominator)


def _shortest(
    problem: Problem, region: Region, point: Point, how: Evaluation
) -> Counterexample | None:
    network, name = problem.network, Arithmetic.REAL if how == "real" else Arithmetic.FLOAT32
    if network.inputs > MOST_INPUTS:
        return None
    is_quick = network.products + _PRODUCTS_PER_INPUT * network.inputs <= _QUICK_REPLAY
    lengths: Sequence[int] = range(1, _MOST_DIGITS + 1) if is_quick else [9]
    if problem.graph:  # each replay may be of many steps
        lengths = 3, 6, 9, 12
    points = _shorter_points(region, point, lengths)
    replayed = (violation(problem, region, x, name, how is Evaluation.NATIVE) for x in points)
    return next((found.example for found in replayed if found), None)


def _shorter_points(region: Region, point: Point, lengths: Sequence[int]) -> Iterator[Point]:
    ends, last = list(zip(point, region.lower, region.upper, strict=True)), None
    for digits in lengths:
        shorter = tuple(_within(*end, digits) for end in ends)
        if shorter == point:
            return
        if shorter != last:
            yield shorter
        last = shorter


def _within(x: Fraction, low: Fraction, high: Fraction, least: int) -> Fraction:
    """x in `least` digits, or in as few more as keep it between the ends. 1/3 stays 1/3."""
    for digits in range(least, _MOST_DIGITS + 1):
        for rounding in (ROUND_HALF_EVEN, ROUND_FLOOR, ROUND_CEILING):
            if low <= (short := rounded(x, digits, rounding)) <= high:
                return short if len(exact_text(short)) < len(exact_text(x)) else x
    return x
