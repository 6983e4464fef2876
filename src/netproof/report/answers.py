"""Verdicts in the words of the VNN-LIB 2.0 standard and of VNN-COMP."""

import random
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal, Inexact
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from netproof.analyses.traces import Trace
from netproof.analyses.verify import Verified
from netproof.claims.endings import with_own_values
from netproof.claims.evaluation import ModelValues, evaluation_named
from netproof.claims.numbers import approximate
from netproof.claims.problem import Problem
from netproof.formats.vnnlib.assignments import QueryAssignment
from netproof.formats.vnnlib.claim import ReducedQuery
from netproof.formats.vnnlib.declarations import Interface
from netproof.formats.vnnlib.networks import QueryModels
from netproof.model.errors import InputError
from netproof.model.maps import Numbers
from netproof.model.rounding import nearest_binary32s
from netproof.model.specification import Point
from netproof.model.verdict import Arithmetic, Counterexample, Result, Verdict
from netproof.runtimes.model import Evaluation, Model
from netproof.runtimes.onnxruntime.softmax import run_softmax
from netproof.search.prover import TIME_RAN_OUT

Values = list[Fraction]
_DIGITS = 30  # of a number whose decimal never ends
_ROUNDINGS_TRIED = 16
_JUDGES_TOLERANCE = Fraction(1, 10**4)  # on bounds of inputs; they allow none on outputs


class Answer(NamedTuple):
    verdict: Verdict
    text: str
    doubt: str | None = None  # why it says less than our own verdict


class PosedQuery(NamedTuple):
    reduced: ReducedQuery
    models: QueryModels

    def assignment(
        self, x: Point, run: Callable[[Model, Values], tuple[Values, Values]]
    ) -> QueryAssignment:
        """`run` gives the inputs as a model takes them, and its outputs."""

        def of_network(network: Interface, inputs: Values) -> tuple[Values, Values]:
            def outputs(model: Model) -> Values:
                inputs[:], y = run(model, inputs)
                return y

            return inputs, self.models.values(network, outputs)

        chosen = dict(zip(self.reduced.chosen, x, strict=True))
        return QueryAssignment(self.reduced, chosen, of_network)


def standard_answer(verified: Verified, posed: PosedQuery) -> Answer:
    """One word, and for `sat` an assignment that meets the query exactly as it is printed."""
    examples = _counterexamples(verified)
    for example in examples.values():
        for rounding in _roundings():
            with suppress(InputError):  # a value is not finite
                run = partial(_in_decimals, verified.problem, example, rounding)
                if (found := posed.assignment(_chosen(example), run)).meets_assertions():
                    return Answer(Verdict.VIOLATED, _standard_text(found))
            if not rounding.is_used:
                break
    if examples:
        doubt = "The claim is violated, but no assignment in finite decimals shows it: see --json."
        return Answer(Verdict.UNKNOWN, "unknown", doubt)
    return _without_counterexample(verified, "timed-out")


def competition_result(verified: Verified, posed: PosedQuery | None) -> str:
    """One word, and for `sat` the standard's assignment or, for VNN-LIB 1.0, `((X_0 v) ...)`.

    The judges replay the inputs on the model's runtime, so any other counterexample is `unknown`
    here. Of an integer model's two runtimes, either will do.
    """
    examples, problem = _counterexamples(verified), verified.problem
    for example in examples.values():
        for x in _inside_and_as_found(problem, example) if posed else [example.input]:
            with suppress(InputError):  # the model does not run, or a value is not finite
                text = _of_query(posed, example, x) if posed else _of_rows(problem, example)
                if text:
                    return text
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


def _chosen(example: Counterexample) -> Point:
    return example.choices if isinstance(example, Trace) else example.input


class _Rounding:
    """Of values that have no finite decimal."""

    def __init__(self, way: Callable[[], str]) -> None:
        self._way, self.is_used = way, False

    def __call__(self, value: Fraction) -> Fraction:
        if _decimal(value):
            return value
        self.is_used = True
        return Fraction(approximate(value, _DIGITS, self._way()))


def _roundings() -> Iterator[_Rounding]:
    """All up, all down, then each either way."""
    ways, coin = (ROUND_CEILING, ROUND_FLOOR), random.Random(0)
    for turn in range(_ROUNDINGS_TRIED):
        yield _Rounding(partial(coin.choice, ways[turn : turn + 1] or ways))


def _in_decimals(
    problem: Problem, example: Counterexample, rounding: _Rounding, model: Model, x: Values
) -> tuple[Values, Values]:
    """A run as the counterexample was confirmed, at its point or beside it."""
    how = evaluation_named(example.replayed_by)
    x = list(map(rounding, x)) if how is Evaluation.REAL else _finite(nearest_binary32s(x))
    if not problem.graph and model.digest == problem.model.digest and example.input == tuple(x):
        y = _finite(np.array(example.output, object))
    elif how is Evaluation.REAL:
        own = with_own_values(model, "an assignment", False)
        y = _finite(np.array(ModelValues(own, tuple(x), how).outputs, object))
    else:
        scores = model.run(np.array([x], np.float32), how)[0]
        y = _finite(_after_softmax(model, scores, how) if model.head else scores)
    return x, list(map(rounding, y))


def _finite(values: Numbers) -> Values:
    try:
        return list(map(Fraction, values.tolist()))
    except (OverflowError, ValueError):
        raise InputError("a value is not finite") from None


def _inside_and_as_found(problem: Problem, example: Counterexample) -> Iterator[Point]:
    """Judges round the inputs, which may take one on the edge of its box out of it."""
    x, region = _chosen(example), problem.specification.regions[example.region]
    inside = list(x)
    with np.errstate(over="ignore"), suppress(OverflowError):
        for i, single in enumerate(nearest_binary32s(example.input).astype(np.float32)):
            if not region.lower[i] <= (rounded := Fraction(float(single))) <= region.upper[i]:
                step = np.nextafter(single, np.float32(np.inf if rounded < x[i] else -np.inf))
                if region.lower[i] <= Fraction(float(step)) <= region.upper[i]:
                    inside[i] = Fraction(float(step))
    yield from dict.fromkeys([tuple(inside), x])


def _of_query(posed: PosedQuery, example: Counterexample, x: Point) -> str | None:
    found = posed.assignment(
        x, lambda model, own: _as_judged(example, model, own, bool(model.head))
    )
    if not found.meets_assertions(_JUDGES_TOLERANCE):
        return None
    if posed.reduced.query.is_version_2:
        return _standard_text(found)
    values, count = [float(value) for _, (value,) in found.tensors()], len(x)
    return _listed_text(values[:count], values[count:])


def _of_rows(problem: Problem, example: Counterexample) -> str | None:
    """For a claim that is only its rows."""
    if problem.graph:
        return None
    seen, y = _as_judged(example, problem.model, list(example.input), bool(problem.orders))
    region = problem.specification.regions[example.region]
    ends = zip(region.lower, seen, region.upper, strict=True)
    excesses = [max(low - value, value - high) for low, value, high in ends]
    excesses += [row.value(seen, ()) for row in region.constraints]
    if max(excesses) >= _JUDGES_TOLERANCE or not region.is_unsafe(seen, y):
        return None
    return _listed_text(list(map(float, example.input)), list(map(float, y)))


def _as_judged(
    example: Counterexample, model: Model, x: Values, has_ending: bool
) -> tuple[Values, Values]:
    """The inputs and the outputs that the judges will see."""
    if model.head == "ArgMax":
        raise InputError("the judges see an index")
    is_by_rules = model.is_integer and evaluation_named(example.replayed_by) is Evaluation.IEEE
    how = Evaluation.IEEE if is_by_rules else Evaluation.NATIVE
    taken, outputs = model.run_as_stored(np.array(x, np.float64))
    if is_by_rules:
        outputs = model.run(taken[None], how)[0]
    return _finite(taken), _finite(_after_softmax(model, outputs, how) if has_ending else outputs)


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


def _standard_text(assignment: QueryAssignment) -> str:
    lines = ["sat"]
    for tensor, values in assignment.tensors():
        lines.append(f"{tensor.name} {tensor.element_type} [{','.join(map(str, tensor.shape))}]")
        lines += map(_decimal, values)
    return "\n".join(lines)


def _listed_text(x: list[float], y: list[float]) -> str:
    named = (("X", x), ("Y", y))
    pairs = (f"({name}_{i} {v!r})" for name, values in named for i, v in enumerate(values))
    return "sat\n(" + "\n ".join(pairs) + ")"


def _decimal(value: Fraction) -> str:
    """All of the digits, or nothing if they never end."""
    top, bottom = value.as_integer_ratio()
    context = Context(prec=top.bit_length() + bottom.bit_length(), traps=[Inexact])
    try:
        return f"{context.divide(Decimal(top), Decimal(bottom)):f}" + (".0" if bottom == 1 else "")
    except Inexact:
        return ""
