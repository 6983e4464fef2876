"""What is asked of every row, that it stays right as its inputs move, and the row's answers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from fractions import Fraction
from functools import cached_property, lru_cache

import numpy as np

from netproof.analyses.certify.movement import Domain as Domain
from netproof.analyses.certify.movement import Movement
from netproof.checker.claim import Claim, claims
from netproof.claims.logic.classes import class_cases
from netproof.claims.numbers import number_text, parse_number
from netproof.claims.problem import Problem
from netproof.jobs.table import hash_cell
from netproof.model.maps import Floats
from netproof.model.network import Network
from netproof.model.rounding import double_above, double_below
from netproof.model.specification import Case, Point, Region, Row, Specification
from netproof.model.verdict import Arithmetic, Counterexample, Result, Verdict
from netproof.runtimes.model import Model
from netproof.search.options import Options

Expected = int | Point  # a row's class or, for a regressor, the value of each output


@dataclass(frozen=True, eq=False)
class Question:
    model: Model
    arithmetics: tuple[Arithmetic, ...]
    options: Options  # of one row's search
    threshold: Fraction | None  # above which a single output means the second class
    tolerance: Fraction | None  # the error that a regressor is allowed
    radii: tuple[Fraction, ...]  # rising
    movement: Movement
    keeps_certificates: bool

    @property
    def network(self) -> Network:
        return self.model.network

    @cached_property
    def decidable(self) -> frozenset[Arithmetic]:
        refused = {Arithmetic.FLOAT32} if self.model.float32_refusal else set()
        return frozenset(self.arithmetics) - refused

    @cached_property
    def digest(self) -> str:
        """Changes with anything that a verdict depends on, but the row, its radius and the time.
        Stored results have it, so a setting at its default adds nothing."""
        assumed, movement = (self.options.function_error, self.options.assume), self.movement
        stated = {
            "tolerance": self.tolerance,
            "norm": movement.norm,
            "integers": movement.kinds.integers,
            "one_hot": tuple(movement.kinds.groups.items()),
            "free": movement.free,
        }
        more = [(name, value) for name, value in stated.items() if value not in (None, ())]
        asked = self.threshold, movement.scales, movement.domain, *more
        return hash_cell("q", self.model, frozenset(self.arithmetics), *assumed, *asked)

    def specification(
        self, name: str, x: Point, expected: Expected, radius: Fraction
    ) -> Specification:
        """The claim about one row, exactly."""
        label = expected if isinstance(expected, int) and self.threshold is None else None
        return self.about(self.movement.region(name, x, radius, self.cases(expected), label))

    def about(self, region: Region) -> Specification:
        return Specification(self.network.inputs, self.network.outputs, (region,))

    def cases(self, expected: Expected) -> tuple[Case, ...]:
        if isinstance(expected, int):
            return _class_cases(expected, self.network.outputs, self.threshold)
        assert self.tolerance is not None
        return error_cases(expected, expected, self.tolerance)

    def claim(self, problem: Problem) -> Claim:
        error = self.options.function_error
        return next(claims(self.network, problem.specification, self.decidable, error))

    @cached_property
    def reaches_above(self) -> dict[Fraction, Floats]:
        """[inputs, 1], at each radius and at 0."""
        shape = self.network.inputs, 1
        reaches = {radius: np.zeros(shape) for radius in (Fraction(0), *self.radii)}
        for radius, reach in reaches.items():
            for i, exact in self.movement.reaches(radius):
                reach[i] = double_above(exact)
        return reaches

    @cached_property
    def _limits(self) -> Floats:
        """[2, inputs, 1], rounded outwards."""
        ends = np.full((2, self.network.inputs, 1), [[[-np.inf]], [[np.inf]]])
        for i, (low, high) in self.movement.limits.items():
            ends[:, i, 0] = double_below(low), double_above(high)
        return ends

    @np.errstate(over="ignore")
    def boxes(self, values: Floats, radius: Fraction) -> tuple[Floats, Floats]:
        """Doubles [inputs, rows] around the regions that `specification` gives. An exact cell is
        within one step of its nearest double, and so is an exact sum of its rounding."""
        reach, (least, most) = self.reaches_above[radius], self._limits
        lower, upper = _down(_down(values.T) - reach), -_down(_down(-values.T) - reach)
        lower, upper = np.maximum(lower, least), np.minimum(upper, most)
        if radius and (free := list(self.movement.free)):
            lower[free], upper[free] = least[free], most[free]
        whole = list(self.movement.kinds.integers)
        lower[whole], upper[whole] = np.ceil(lower[whole]) + 0.0, np.floor(upper[whole])
        return np.ascontiguousarray(lower), np.ascontiguousarray(upper)


def _down(values: Floats) -> Floats:
    """At least one step lower. It keeps clear of subnormal numbers, which are slow."""
    return np.asarray(values - (np.abs(values) * 2.0**-51 + 2.0**-300))


def error_cases(least: Point, most: Point, tolerance: Fraction) -> tuple[Case, ...]:
    """An output is off by more than the tolerance from some value between `least` and `most`."""
    return tuple(
        (Row(((output, sign),), (), tolerance - sign * target, strict=True),)
        for output, ends in enumerate(zip(most, least, strict=True))
        for sign, target in zip((Fraction(1), Fraction(-1)), ends, strict=True)
    )


@lru_cache(maxsize=64)
def _class_cases(label: int, outputs: int, threshold: Fraction | None) -> tuple[Case, ...]:
    """A tie counts as wrong."""
    if threshold is None:
        return class_cases(label, outputs, None)
    sign = Fraction(1 if label else -1)
    return ((Row(((0, sign),), (), -sign * threshold, strict=False),),)


class DecidedBy(StrEnum):
    ROW = "the row itself"
    BOUNDS = "bounds"
    ATTACK = "attack"
    SEARCH = "search"
    SMALLER = "a smaller radius"
    LARGER = "a larger radius"


@dataclass
class RadiusAnswer:
    """About one radius. An arithmetic is open until it has a result."""

    results: dict[Arithmetic, Result] = field(default_factory=dict)
    method: DecidedBy | None = None
    certificate: bytes | None = None

    @property
    def counterexample(self) -> Counterexample | None:
        """The one over the reals if there is one."""
        found = (self.results[name].counterexample for name in sorted(self.results, reverse=True))
        return next(filter(None, found), None)


@dataclass
class LabelledRow:
    number: int  # counting from 1
    line: int | None
    label: str  # as written
    expected: Expected
    cells: Sequence[str]
    answers: list[RadiusAnswer]  # by radius
    margin: float = math.nan  # the least slack at the row itself, roughly
    outputs: Sequence[float] = ()  # of a regressor at the row itself, roughly
    mistake: Counterexample | None = None  # if the row itself is wrong
    is_doubted: bool = False  # it is right as we read the model, but not known to be in the file

    @cached_property
    def point(self) -> Point:
        return tuple(map(parse_number, self.cells))

    def specification(self, question: Question, level: int) -> Specification:
        radius = question.radii[level]
        name = f"row {self.number} at radius {number_text(radius)}"
        return question.specification(name, self.point, self.expected, radius)

    def open_at(self, question: Question, level: int) -> frozenset[Arithmetic]:
        return question.decidable.difference(self.answers[level].results)

    def is_open(self, question: Question) -> bool:
        return any(len(answer.results) < len(question.decidable) for answer in self.answers)

    def record(
        self,
        question: Question,
        level: int,
        results: Mapping[Arithmetic, Result],
        method: DecidedBy,
        certificate: bytes | None = None,
    ) -> None:
        """Regions are nested, so a counterexample also serves every larger radius, and a proof
        every smaller one."""
        own = self.answers[level]
        own.method, own.certificate = method, certificate
        for name, result in results.items():
            is_violated = result.verdict is Verdict.VIOLATED
            for answer in self.answers[level : None if is_violated else level + 1]:
                _agree(answer.results.setdefault(name, result), result)
                answer.method = answer.method or DecidedBy.SMALLER
        if _proves_all(question, own):
            for lower, answer in enumerate(self.answers[:level]):
                for name, result in answer.results.items():
                    _agree(result, own.results[name])
                if not _proves_all(question, answer):
                    self.answers[lower] = RadiusAnswer(own.results, DecidedBy.LARGER)

    def give_up(self, question: Question, reason: str) -> None:
        for answer in self.answers:
            for name in question.decidable:
                answer.results.setdefault(name, Result(reason=reason))


def is_finite(example: Counterexample) -> bool:
    return all(isinstance(y, Fraction) or math.isfinite(y) for y in example.output)


def _proves_all(question: Question, answer: RadiusAnswer) -> bool:
    return all(map(answer.results.get, question.decidable))


def _agree(one: Result, other: Result) -> None:
    if (one and other.counterexample) or (other and one.counterexample):
        raise AssertionError("a counterexample contradicts a proof")
