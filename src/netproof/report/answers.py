"""Verdicts in the words of the VNN-LIB 2.0 standard and of VNN-COMP."""

import math
import random
from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal, Inexact
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from netproof.analyses.verify import Verified
from netproof.claims.evaluation import evaluation_named
from netproof.claims.numbers import approximate
from netproof.claims.problem import Problem
from netproof.claims.replay import violation
from netproof.formats.vnnlib.declarations import Interface
from netproof.model.errors import InputError
from netproof.model.maps import Numbers
from netproof.model.rounding import nearest_binary32
from netproof.model.specification import Point, Specification
from netproof.model.verdict import Arithmetic, Counterexample, Result, Verdict
from netproof.runtimes.model import Evaluation, Model
from netproof.runtimes.onnxruntime.softmax import run_softmax
from netproof.search.prover import TIME_RAN_OUT

Assignment = Sequence[Fraction | float]
_DIGITS = 30  # of a number whose decimal never ends
_ROUNDINGS_TRIED = 16
_JUDGES_TOLERANCE = Fraction(1, 10**4)  # on bounds of inputs; they allow none on outputs


class Answer(NamedTuple):
    verdict: Verdict
    text: str
    doubt: str | None = None  # why it says less than our own verdict


def standard_answer(verified: Verified, interface: Interface) -> Answer:
    """One word, and for `sat` an assignment that meets the query exactly as it is printed."""
    examples = _counterexamples(verified)
    for arithmetic, example in examples.items():
        for x, y in _in_decimals(verified, arithmetic, example):
            if _is_unsafe(verified.specification, x, y):
                return Answer(Verdict.VIOLATED, _assignment(interface, x, y))
    if examples:
        doubt = "The claim is violated, but no assignment in finite decimals shows it: see --json."
        return Answer(Verdict.UNKNOWN, "unknown", doubt)
    return _without_counterexample(verified, "timed-out")


def competition_result(verified: Verified, interface: Interface | None) -> str:
    """One word, and for `sat` the standard's assignment or, for VNN-LIB 1.0, `((X_0 v) ...)`.

    The judges replay the inputs on the model's runtime, so any other counterexample is `unknown`
    here. Of an integer model's two runtimes, either will do.
    """
    examples = _counterexamples(verified)
    for example in examples.values():
        x = [float(value) for value in example.input]
        if (y := _as_judged(verified.problem, example, x)) is None:
            continue
        if interface is not None:
            return _assignment(interface, x, y)
        named = (("X", x), ("Y", y))
        pairs = (f"({name}_{i} {v!r})" for name, values in named for i, v in enumerate(values))
        return "sat\n(" + "\n ".join(pairs) + ")"
    return "unknown" if examples else _without_counterexample(verified, "timeout").text


def _results(verified: Verified) -> dict[Arithmetic, Result]:
    """What is true of the reals says nothing about a float32 query."""
    names = [Arithmetic.FLOAT32] if verified.specification.float32_query else list(Arithmetic)
    return {name: verified.results[name] for name in names if name in verified.results}


def _counterexamples(verified: Verified) -> dict[Arithmetic, Counterexample]:
    return {name: r.counterexample for name, r in _results(verified).items() if r.counterexample}


def _without_counterexample(verified: Verified, timed_out: str) -> Answer:
    results = _results(verified).values()
    if results and all(results):
        return Answer(Verdict.HOLDS, "unsat")
    is_late = any(result.reason == TIME_RAN_OUT for result in results)
    return Answer(Verdict.UNKNOWN, timed_out if is_late else "unknown")


def _in_decimals(
    verified: Verified, arithmetic: Arithmetic, example: Counterexample
) -> Iterator[tuple[Assignment, Assignment]]:
    """Inputs and outputs, at the counterexample or beside it, that decimals can spell."""
    if arithmetic is Arithmetic.FLOAT32:  # ours is a real point, which is then rounded
        yield list(map(nearest_binary32, example.input)), example.output
        return
    if all(map(_decimal, example.input)):
        outputs = tuple(Fraction(y) for y in example.output)
        yield from ((example.input, y) for y in _roundings(outputs))
        return
    region = verified.specification.regions[example.region]
    for x in _roundings(example.input):
        if found := violation(verified.problem, region, x, arithmetic):
            yield from (
                (x, y) for y in _roundings(tuple(Fraction(y) for y in found.example.output))
            )


def _roundings(values: Point) -> Iterator[Point]:
    """Each value that has no finite decimal is rounded: all up, all down, then either way."""
    ways, coin = (ROUND_CEILING, ROUND_FLOOR), random.Random(0)
    endless = {i for i, value in enumerate(values) if not _decimal(value)}
    for turn in range(min(_ROUNDINGS_TRIED, 4 ** len(endless))):
        yield tuple(
            Fraction(approximate(value, _DIGITS, ways[turn] if turn < 2 else coin.choice(ways)))
            if i in endless
            else value
            for i, value in enumerate(values)
        )


def _as_judged(problem: Problem, example: Counterexample, x: list[float]) -> list[float] | None:
    """The outputs that the judges will see, if they will accept them."""
    model, claim = problem.model, problem.specification
    if problem.graph:
        return None
    is_by_rules = model.is_integer and evaluation_named(example.replayed_by) is Evaluation.IEEE
    how = Evaluation.IEEE if is_by_rules else Evaluation.NATIVE
    try:
        taken, outputs = model.run_as_stored(np.array(x))
        if is_by_rules:
            outputs = model.run(taken[None], how)[0]
        if problem.orders:
            outputs = _after_softmax(model, outputs, how)
    except InputError:
        return None
    if model.head == "ArgMax" or not (np.isfinite(taken).all() and np.isfinite(outputs).all()):
        return None
    seen, y = (list(map(Fraction, values.tolist())) for values in (taken, outputs))
    region = claim.regions[example.region]
    ends = zip(region.lower, seen, region.upper, strict=True)
    excesses = [max(low - value, value - high) for low, value, high in ends]
    excesses += [row.value(seen, ()) for row in region.constraints]
    is_accepted = max(excesses) < _JUDGES_TOLERANCE and region.is_unsafe(seen, y)
    return list(map(float, y)) if is_accepted else None


def _after_softmax(model: Model, scores: Numbers, how: Evaluation) -> Numbers:
    if not (model.ending and (operator := model.ending.softmax)):
        return scores
    if model.runtime.has_own_softmax:
        return np.asarray(model.softmax_of_scores.run(scores[None], how)[0])
    outputs = run_softmax(operator, scores)
    if not (quantiser := model.ending.quantiser):
        return outputs
    step, least, greatest, _ = quantiser
    factor = quantiser.kernel_factor if model.network.is_quantised else 1 / step
    return np.asarray(np.rint(outputs * factor).clip(least, greatest) * step, np.float32)


def _is_unsafe(claim: Specification, inputs: Assignment, outputs: Assignment) -> bool:
    if any(isinstance(value, float) and not math.isfinite(value) for value in (*inputs, *outputs)):
        return False
    x, y = [Fraction(value) for value in inputs], [Fraction(value) for value in outputs]
    return any(region.contains(x) and region.is_unsafe(x, y) for region in claim.regions)


def _assignment(interface: Interface, inputs: Assignment, outputs: Assignment) -> str:
    lines = ["sat"]
    for tensor, values in (interface.input, inputs), (interface.output, outputs):
        lines.append(f"{tensor.name} {tensor.element_type} [{','.join(map(str, tensor.shape))}]")
        lines += map(_decimal, values)
    return "\n".join(lines)


def _decimal(value: Fraction | float) -> str:
    """All of the digits, or nothing if they never end."""
    top, bottom = value.as_integer_ratio()
    context = Context(prec=top.bit_length() + bottom.bit_length(), traps=[Inexact])
    try:
        return f"{context.divide(Decimal(top), Decimal(bottom)):f}" + (".0" if bottom == 1 else "")
    except Inexact:
        return ""
