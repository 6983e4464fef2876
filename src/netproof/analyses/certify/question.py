"""What is asked of every row, that its class stays on top in a box, and the row's answers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from fractions import Fraction
from functools import cached_property, lru_cache

import numpy as np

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

Domain = tuple[Fraction, Fraction]


@dataclass(frozen=True, eq=False)
class Question:
    model: Model
    arithmetics: tuple[Arithmetic, ...]
    options: Options  # of one row's search
    threshold: Fraction | None  # above which a single output means the second class
    radii: tuple[Fraction, ...]  # rising
    scales: Point  # how far each input moves at a radius of 1
    domain: Domain | None  # of the inputs that move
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
        """Changes with anything that a verdict depends on, but the row, its radius and the time."""
        assumed = self.options.function_error, self.options.assume
        boxes = self.scales, self.domain
        return hash_cell(
            "q", self.model, frozenset(self.arithmetics), *assumed, self.threshold, *boxes
        )

    def specification(self, name: str, x: Point, label: int, radius: Fraction) -> Specification:
        """The claim about one row, exactly."""
        lower, upper = list(x), list(x)
        for i, reach in _reaches(self.scales, radius):
            lower[i], upper[i] = x[i] - reach, x[i] + reach
            if self.domain:
                lower[i], upper[i] = max(lower[i], self.domain[0]), min(upper[i], self.domain[1])
        return self.on_box(name, tuple(lower), tuple(upper), label)

    def on_box(self, name: str, lower: Point, upper: Point, label: int) -> Specification:
        network, threshold = self.network, self.threshold
        cases = _cases(label, network.outputs, threshold)
        region = Region(name, lower, upper, cases, label=label if threshold is None else None)
        return Specification(network.inputs, network.outputs, (region,))

    def claim(self, problem: Problem) -> Claim:
        error = self.options.function_error
        return next(claims(self.network, problem.specification, self.decidable, error))

    @cached_property
    def _reaches_above(self) -> dict[Fraction, Floats]:
        """[inputs, 1], at each radius and at 0."""
        reaches = {radius: np.zeros((len(self.scales), 1)) for radius in (Fraction(0), *self.radii)}
        for radius, reach in reaches.items():
            for i, exact in _reaches(self.scales, radius):
                reach[i] = double_above(exact)
        return reaches

    @np.errstate(over="ignore")
    def boxes(self, values: Floats, radius: Fraction) -> tuple[Floats, Floats]:
        """Doubles [inputs, rows] around the boxes that `specification` gives. An exact cell is
        within one step of its nearest double, and so is an exact sum of its rounding."""
        reach = self._reaches_above[radius]
        lower, upper = _down(_down(values.T) - reach), -_down(_down(-values.T) - reach)
        if self.domain:
            lower = np.where(reach > 0, np.maximum(lower, double_below(self.domain[0])), lower)
            upper = np.where(reach > 0, np.minimum(upper, double_above(self.domain[1])), upper)
        return np.ascontiguousarray(lower), np.ascontiguousarray(upper)


def _down(values: Floats) -> Floats:
    """At least one step lower. It keeps clear of subnormal numbers, which are slow."""
    return np.asarray(values - (np.abs(values) * 2.0**-51 + 2.0**-300))


def _reaches(scales: Point, radius: Fraction) -> list[tuple[int, Fraction]]:
    pairs = enumerate(scales if radius else ())
    return [(i, radius if scale == 1 else radius * scale) for i, scale in pairs if scale]


@lru_cache(maxsize=64)
def _cases(label: int, outputs: int, threshold: Fraction | None) -> tuple[Case, ...]:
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
    expected: int  # its class
    cells: Sequence[str]
    answers: list[RadiusAnswer]  # by radius
    margin: float = math.nan  # how far its class leads at the row itself, roughly
    mistake: Counterexample | None = None  # if the row itself is misclassified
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
        """Boxes are nested, so a counterexample also serves every larger radius, and a proof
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
