"""Points in digits that can be typed again. Fewer digits make another point, so it is replayed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction

from netproof.arithmetic.binary32 import run_reference
from netproof.formats.claims.graph import Graph, Premise
from netproof.formats.numbers import number_text
from netproof.formats.runtime import run_native
from netproof.model.network import Network
from netproof.model.specification import Point, Region, Specification
from netproof.model.verdict import Arithmetic, Counterexample
from netproof.verdicts.replay import violation_in_binary32, violation_over_the_reals

MOST_INPUTS = 20_000  # about as many as a command line holds; longer points are left as they are
_MOST_DIGITS = 17  # as many as tell doubles apart
_QUICK_REPLAY = 200_000  # products; a larger network is replayed once
_PRODUCTS_PER_INPUT = 100  # what rounding an input costs, in products
_EVALUATIONS = {
    "exact arithmetic": "real",
    "interval arithmetic": "real",
    "the reference order": "ieee",
    "onnxruntime": "native",
}


def evaluation(example: Counterexample) -> str:
    """The `--arithmetic` with which `infer` gives the example's outputs."""
    return _EVALUATIONS[example.replayed_by]


def exact_text(number: Fraction) -> str:
    """The number itself, as a decimal wherever a short one is equal to it."""
    short = _decimal(number, _MOST_DIGITS).normalize()
    if short != number:
        return number_text(number)
    return format(short, "f" if -5 < short.adjusted() < 12 else "e").replace("+", "")


def short_counterexample(
    network: Network, specification: Specification, example: Counterexample
) -> Counterexample:
    """The example in the fewest digits that still break the claim, with the outputs there."""
    region = specification.regions[example.region]
    if network.head:
        # Outputs from after the head are not the scores, which are all that a replay confirms.
        again = _replay(network, region, example.input, evaluation(example))
        if again is None or again.output != example.output:
            return example
    found = _shortest(network, region, example.input, evaluation(example))
    return replace(found, region=example.region) if found else example


def short_point(
    network: Network, region: Region, arithmetic: Arithmetic, point: Point, slack: Fraction
) -> Point:
    """The point in the fewest digits at which the slack is still at most the one given."""
    cases = tuple(
        tuple(
            row
            if isinstance(row, Premise)
            else replace(row, constant=row.constant - slack, strict=False)
            for row in case
        )
        for case in region.cases
    )
    how = "real" if arithmetic is Arithmetic.REAL else "ieee"
    found = _shortest(network, replace(region, cases=cases), point, how)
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


def _replay(network: Network, region: Region, x: Point, how: str) -> Counterexample | None:
    if how == "real":
        return violation_over_the_reals(network, region, x)
    return violation_in_binary32(network, region, x, run_reference if how == "ieee" else run_native)


def _shortest(network: Network, region: Region, point: Point, how: str) -> Counterexample | None:
    if network.inputs > MOST_INPUTS:
        return None
    is_quick = network.products + _PRODUCTS_PER_INPUT * network.inputs <= _QUICK_REPLAY
    lengths: Sequence[int] = range(1, _MOST_DIGITS + 1) if is_quick else [9]
    if isinstance(network, Graph):  # each replay may be of many steps
        lengths = 3, 6, 9, 12
    points = filter(region.contains, _shorter_points(region, point, lengths))
    return next(filter(None, (_replay(network, region, x, how) for x in points)), None)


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
