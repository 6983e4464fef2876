"""Confirming that a point is a counterexample: exactly, and through any ending of the model."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from netproof.claims.evaluation import NotFinite, evaluation_in, evaluation_named
from netproof.claims.graph import NOT_FINITE, ClaimGraph, ViolatedCondition
from netproof.claims.logic.linear import ONE, ZERO
from netproof.claims.logic.orders import Orders
from netproof.lowering.ending import Quantiser
from netproof.model.curve import Interval
from netproof.model.errors import InputError
from netproof.model.evidence import Candidate
from netproof.model.rounding import nearest_binary32
from netproof.model.specification import Point, Region, Row
from netproof.model.verdict import Arithmetic, Counterexample
from netproof.runtimes.model import Evaluation
from netproof.runtimes.onnxruntime.softmax import run_softmax

if TYPE_CHECKING:
    from netproof.claims.problem import Problem

_UNNUMBERED = -1  # the caller knows the region's place
_LEAST_EXPONENT = Fraction(-(10**300))
_SOFTMAX_ERROR = Fraction(1, 10**12)  # of a probability from `_exact_softmax`


class Violation(NamedTuple):
    example: Counterexample
    case: int | None  # the first that is met; None if an output of a model is not finite
    step: int = 0  # of a loop, at which that output is not
    outputs: Mapping[int, Point] = {}  # past an ending, the model's own in each run that was used

    def condition_in(self, graph: ClaimGraph) -> ViolatedCondition:
        """What it means, in the words of a compiled claim."""
        if self.case is None:
            return ViolatedCondition(self.step, NOT_FINITE)
        return graph.violated_conditions[self.example.region][self.case]


def candidate_of(example: Counterexample) -> Candidate:
    on_runtime = evaluation_named(example.replayed_by) is Evaluation.NATIVE
    return Candidate(example.region, example.input, on_runtime)


def violation(
    problem: "Problem", region: Region, x: Point, arithmetic: Arithmetic, on_runtime: bool = False
) -> Violation | None:
    """A point at which a value is undefined has no outputs to show, so it is not one."""
    is_rounded = arithmetic is Arithmetic.FLOAT32
    if (is_rounded and problem.float32_refusal) or not is_exactly_in(region, x):
        return None
    if any(x[place] not in values for place, values in problem.listed_values.items()):
        return None
    if orders := problem.orders:
        found = _through_endings(problem, orders, region, x, is_rounded)
        if found or not is_rounded:
            return found
    how = Evaluation.NATIVE if is_rounded and on_runtime else evaluation_in(arithmetic)
    found = _as_stated(problem, region, x, how)
    if how is Evaluation.IEEE and has_two_rules(problem):
        found = found or _as_stated(problem, region, x, Evaluation.NATIVE)
    # Integer kernels need not follow the reference order near a tie, so they get a say.
    elif found and how is Evaluation.IEEE and problem.network.is_quantised and _can_run(problem):
        found = _as_stated(problem, region, x, Evaluation.NATIVE) and found
    return None if orders and found and found.case is not None else found


def is_exactly_in(region: Region, x: Point) -> bool:
    """A point of floats would be run with their rounding, so it must be of rationals."""
    is_point = len(x) == len(region.lower) and all(isinstance(v, Fraction | int) for v in x)
    return is_point and region.contains(x)


def findings_at(problem: "Problem", region: Region, x: Point) -> dict[Arithmetic, Counterexample]:
    """Each arithmetic in which the point is a counterexample."""
    found = ((name, violation(problem, region, x, name)) for name in Arithmetic)
    return {name: one.example for name, one in found if one}


def has_two_rules(problem: "Problem") -> bool:
    """Whether the reference order is one runtime's integer program and a native run is on another.
    A verdict then covers both, so either may break it."""
    if any(model.network.is_quantised and not model.is_integer for model in problem.models):
        return False  # only onnxruntime can confirm that one
    return any(len(program.kernels) > 1 for program in problem.network.programs.values())


def _can_run(problem: "Problem") -> bool:
    return all(model.can_run for model in problem.models)


def _as_stated(problem: "Problem", region: Region, x: Point, how: Evaluation) -> Violation | None:
    values, step = problem.values(x, how), 0
    try:
        if (case := values.first_met(region)) is None:
            return None
    except NotFinite as fault:
        if how is Evaluation.IEEE and fault.may_be_dropped:
            return _as_stated(problem, region, x, Evaluation.NATIVE)
        case, step = None, fault.step
    except InputError:  # a value is undefined, or the runtime does not take the model
        return None
    return Violation(Counterexample(_UNNUMBERED, x, values.outputs, values.replayed_by), case, step)


def _through_endings(
    problem: "Problem", orders: Orders, region: Region, x: Point, is_rounded: bool
) -> Violation | None:
    """A quantised model must meet a case however it is run."""
    ways = [Evaluation.IEEE if is_rounded else Evaluation.REAL]
    ways[:0] = [Evaluation.NATIVE] if is_rounded and _can_run(problem) else []
    judged = orders.as_judged(region)
    if has_two_rules(problem):
        each = (_PastEndings(problem, orders, x, how).violation(judged) for how in reversed(ways))
        return next(filter(None, each), None)
    found = [_PastEndings(problem, orders, x, how).violation(judged) for how in ways]
    is_split = problem.network.is_quantised and None in found
    return None if is_split else next(filter(None, found), None)


class _PastEndings:
    """For a claim that orders a classifier's own outputs, where the network gives its scores."""

    def __init__(self, problem: "Problem", orders: Orders, x: Point, how: Evaluation) -> None:
        self._orders, self._x, self._how, self._models = orders, x, how, problem.models
        self._is_quantised, self._shows_outputs = problem.network.is_quantised, not problem.graph
        self._scores = problem.values(x, how, self._is_quantised)  # only rationals see its ties
        self._values: dict[int, list[Interval]] = {}  # by run, in the order of its own outputs
        self._outputs: dict[int, Point] = {}

    def violation(self, region: Region) -> Violation | None:
        with suppress(ValueError, OverflowError, InputError):  # a value is undefined, or not finite
            for number, case in enumerate(region.cases):
                if all(map(self._meets, case)):
                    y = self._outputs.get(0, self._scores.outputs) if self._shows_outputs else ()
                    example = Counterexample(_UNNUMBERED, self._x, y, self._scores.replayed_by)
                    return Violation(example, number, outputs=self._outputs)
        return None

    def _meets(self, row: Row) -> bool:
        if pair := self._orders.pair(row):
            if pair.run not in self._values:
                self._end(pair.run)
            values = self._values[pair.run]
            most = values[pair.above][1] - values[pair.below][0]
        else:
            most = self._scores.row(row)[1]
        return most < 0 if row.strict else most <= 0

    def _end(self, number: int) -> None:
        ending, terms, _, which = self._orders.runs[number]
        scores = [
            self._scores.row(Row(tuple((i, ONE) for i in own), (), ZERO, False)) for own in terms
        ]
        outputs = tuple((low + high) / 2 for low, high in scores)
        model = self._models[which]
        if model.runtime.has_own_softmax and self._how is not Evaluation.REAL:
            (y,) = model.softmax_of_scores.run(np.array([outputs], np.float32), self._how)
            self._outputs[number] = outputs = tuple(map(Fraction, y.tolist()))
            self._values[number] = [(p, p) for p in outputs]
            return
        if ending.softmax and self._how is Evaluation.REAL:
            outputs = _exact_softmax(ending.softmax, outputs)
        elif ending.softmax:
            rounded = run_softmax(ending.softmax, np.array(outputs, np.float32))
            outputs = tuple(map(Fraction, rounded.tolist()))
        if quantiser := ending.quantiser:
            width = max(high - low for low, high in scores)
            scores = [self._codes(quantiser, p, _SOFTMAX_ERROR + 2 * width) for p in outputs]
            outputs = tuple(_code(quantiser, p) * Fraction(quantiser.step) for p in outputs)
        elif self._how is not Evaluation.REAL:
            scores = [(y, y) for y in outputs]
        self._values[number], self._outputs[number] = scores, outputs

    def _codes(self, quantiser: Quantiser, p: Fraction, error: Fraction) -> Interval:
        """On quantised scores, onnxruntime's kernel scales a probability in its own way."""
        if self._how is Evaluation.REAL:
            return _code(quantiser, p - error), _code(quantiser, p + error)
        if self._how is Evaluation.NATIVE and self._is_quantised:
            p *= quantiser.kernel_factor * Fraction(quantiser.step)
        return (_code(quantiser, Fraction(nearest_binary32(p))),) * 2


def _code(quantiser: Quantiser, p: Fraction) -> Fraction:
    code = round(p / Fraction(quantiser.step))
    return Fraction(min(max(code, quantiser.least), quantiser.greatest))


def _exact_softmax(operator: str, scores: Sequence[Fraction]) -> Point:
    """The true outputs are irrational; these are right to about 15 digits, or underflow to 0."""
    if operator == "Sigmoid":
        return tuple(_exact_softmax("Softmax", (score, ZERO))[0] for score in scores)
    highest = max(scores)
    shifted = [score - highest for score in scores]
    powers = [Fraction(math.exp(max(value, _LEAST_EXPONENT))) for value in shifted]
    total = sum(powers)
    if operator == "LogSoftmax":
        return tuple(value - Fraction(math.log(total)) for value in shifted)
    return tuple(Fraction(float(power / total)) for power in powers)
