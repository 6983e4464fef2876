"""The least slack of a specification, between a proved lower bound and a point that attains the
upper one."""

import dataclasses
import math
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from netproof.analyses.inhabitants import inhabitants
from netproof.checker.claim import claims
from netproof.checker.door import Judge
from netproof.claims.evaluation import NotFinite, Values, evaluation_in
from netproof.claims.graph import Premise
from netproof.claims.problem import Problem
from netproof.claims.replay import has_two_rules
from netproof.formats.wording.arithmetics import ArithmeticWords
from netproof.model import clock
from netproof.model.binary32 import first_fault
from netproof.model.clock import notice_time, time_limit
from netproof.model.curve import Undefined
from netproof.model.errors import InputError, NoAnswer
from netproof.model.evidence import Evidence
from netproof.model.rounding import nearest_binary32
from netproof.model.specification import Case, Point, Region, Row, Specification
from netproof.model.verdict import Arithmetic
from netproof.runtimes.model import Evaluation
from netproof.search.codes import has_few_codes
from netproof.search.inner_points import inner_points
from netproof.search.low_points import least_by_ranges, lowest_in_piece, points_downhill
from netproof.search.options import Deadline, Options
from netproof.search.portfolio import suits_cellwise
from netproof.search.session import search

_EXACT_UP_TO = 100  # units; beyond, rational linear programmes take too long
_PRECISION = Fraction(1, 2**22)  # of an interval, relative to the slack's size
_GRACE = 0.5  # seconds past the timeout, for finding the one point that every answer needs
_FIRST_PATIENCE = 1.0  # seconds for one verification, doubled whenever that was too few
_EAGER_SECONDS = 0.5  # in which even an interval that is narrow enough is narrowed


@dataclass(frozen=True)
class Margin:
    lower: Fraction | None  # None if no bound could be proved
    upper: Fraction  # the slack at `point`
    point: Point
    region: int
    interrupted: bool = False  # Ctrl-C ended the search
    objection: str | None = None  # why no proof counts, if none does
    notes: tuple[str, ...] = ()


def margin(
    problem: Problem,
    judge: Judge,
    arithmetic: Arithmetic,
    options: Options,
    enough: Fraction = Fraction(0),
) -> Margin:
    """Of rows that are slacks, by bisection. The lower bound is a level for which the claim that
    the slack never falls below it holds. The judge is one for the problem's regions. An interval
    no wider than the share `enough` of the slack is narrowed only while that is quick."""
    if arithmetic is Arithmetic.FLOAT32 and problem.float32_refusal:
        name = ArithmeticWords.of(problem.models).name(arithmetic)
        raise InputError(f"there is no {name} margin: {problem.float32_refusal}")
    if loop := problem.continuous:
        from netproof.analyses.continuous.margin import continuous_margin

        return continuous_margin(loop, judge, arithmetic, options, enough)
    if not (cases := list(problem.specification.cases)) or not all(map(_measured, cases)):
        raise InputError("a margin needs a condition on the outputs in every unsafe case")
    try:
        with time_limit(options.timeout):
            bisection = _Bisection(problem.literal(), judge, arithmetic, options)
    except TimeoutError:
        raise NoAnswer("time ran out before a point of the regions was found; allow more") from None
    interrupted = False
    try:
        with suppress(TimeoutError), time_limit(bisection.deadline.left):
            bisection.narrow_down(enough)
    except KeyboardInterrupt:
        interrupted = True
    return dataclasses.replace(bisection.judged(), interrupted=interrupted)


def _measured(case: Case) -> list[Row]:
    return [row for row in case if not isinstance(row, Premise)]


def slack_at(problem: Problem, region: Region, x: Point, arithmetic: Arithmetic) -> Fraction | None:
    """An upper bound, which is exact where the values are. None if the premises are not met.
    Of two runtimes with their own integer rules, the worse counts."""
    slacks = _slacks(region, problem.values(x, evaluation_in(arithmetic)))
    if arithmetic is Arithmetic.FLOAT32 and has_two_rules(problem):
        with suppress(InputError):  # the second runtime does not take the model
            slacks += _slacks(region, problem.values(x, Evaluation.NATIVE))
    return min(slacks, default=None)


def _slacks(region: Region, values: Values) -> list[Fraction]:
    return [
        max(values.row(row)[1] for row in _measured(case))
        for case in region.cases
        if values.meets(tuple(row for row in case if isinstance(row, Premise)))
    ]


def has_few_values(problem: Problem, arithmetics: Collection[Arithmetic]) -> bool:
    """Whether the models' outputs are codes, and every input's can be run. A bound can then be
    proved at the very value that was seen, or for a compiled claim within a rounding of it."""
    is_integer = all(model.is_integer for model in problem.models) and not problem.is_loop
    return is_integer and {*arithmetics} == {Arithmetic.FLOAT32} and has_few_codes(problem)


def suits_exact_descent(problem: Problem) -> bool:
    network = problem.network
    is_small = suits_cellwise(network) and network.starts[-1] - network.inputs <= _EXACT_UP_TO
    return is_small and network.is_rational and not problem.graph


def shifted(row: Row, level: Fraction) -> Row:
    """The row that is met where this one's value is below the level. A premise has no slack."""
    if isinstance(row, Premise):
        return row
    return dataclasses.replace(row, constant=row.constant - level, strict=True)


def _at_least(specification: Specification, level: Fraction) -> Specification:
    notice_time()
    lowered = partial(shifted, level=level)
    regions = (
        dataclasses.replace(r, cases=tuple(tuple(map(lowered, case)) for case in r.cases))
        for r in specification.regions
    )
    return dataclasses.replace(specification, regions=tuple(regions))


class _Bisection:
    def __init__(
        self, problem: Problem, judge: Judge, arithmetic: Arithmetic, options: Options
    ) -> None:
        self._problem, self._specification = problem, (spec := problem.specification)
        self._judge, self._arithmetic, self._options = judge, arithmetic, options
        self.deadline = Deadline(options.timeout)
        self._is_exact = arithmetic is Arithmetic.REAL and suits_exact_descent(problem)
        own = frozenset([arithmetic])
        self._claims = list(claims(problem.network, spec, own, options.function_error))
        self._proved: tuple[Fraction, Specification, Evidence] | None = None  # the highest level
        inner = inner_points(spec, Deadline(self.deadline.left + _GRACE))
        limited = dataclasses.replace(options, timeout=options.timeout and self.deadline.left)
        self._inhabitants = inhabitants(problem, own, limited)
        self._inhabitants.require_none_empty()
        for number, region in enumerate(spec.regions):
            x = self._inhabitants.points.get((number, arithmetic)) or inner.get(
                number, region.centre
            )
            x = x and problem.past_gaps(x)
            if (
                region.cases
                and x
                and region.contains(x)
                and (slack := self._slack(region, x)) is not None
            ):
                self.known = Margin(None, slack, x, number)
                return
        cause = self._inhabitants.missing.get(arithmetic, "no point was found to meet `where`")
        raise NoAnswer(f"there is no margin: {cause}")

    def judged(self) -> Margin:
        """The reading is checked at the worst point too, so the door is asked last."""
        wanted, lower = [self._arithmetic], None
        evidence = self._inhabitants.added_to(Evidence(worst_points=(self.known.point,)))
        reasons, notes = self._judge.objections(wanted, evidence)
        if self._proved:
            level, rows, proof = self._proved
            lower = level if all(self._judge.about(rows).verdicts(wanted, proof).values()) else None
        objection = reasons.get(self._arithmetic)
        return dataclasses.replace(self.known, lower=lower, objection=objection, notes=notes)

    def narrow_down(self, enough: Fraction) -> None:
        if self._inhabitants.missing:
            return
        if (level := least_by_ranges(self._claims)) is not None:  # in case time runs out
            level = short_below(level - (step := max(abs(level), Fraction(1, 256)) / 64), step)
            self._try(level, _FIRST_PATIENCE)
            self.known = dataclasses.replace(self.known, lower=None)
        for number, claim in enumerate(self._claims):
            if claim.region.cases:
                self._descend(number, None)
        # Levels above `ceiling` are out of reach, for rounding or for time.
        ceiling, step = self.known.upper, max(abs(self.known.upper), Fraction(1, 256)) / 16
        tolerance, patience, was_slow = step * 16 * _PRECISION, _FIRST_PATIENCE, False
        eager = Deadline(_EAGER_SECONDS)
        # Among codes there is no exact descent, so tries at the upper end take turns with halving.
        takes_turns = not self._problem.graph and has_few_values(self._problem, [self._arithmetic])
        is_exact_try = False
        while (lower := self.known.lower) != self.known.upper:
            ceiling = min(ceiling, self.known.upper)
            if lower is None:
                level, step = short_below(ceiling - step, step / 8), step * 4
                if step > 2**210:
                    return
            elif (self._is_exact or (takes_turns and not is_exact_try)) and not was_slow:
                level = self.known.upper
            elif not eager.left and self.known.upper - lower <= enough * abs(self.known.upper):
                return
            elif ceiling - lower > tolerance:
                level = short_below((ceiling + lower) / 2, (ceiling - lower) / 8)
            elif was_slow:
                ceiling, patience, was_slow = self.known.upper, patience * 2, False
                continue
            else:
                return
            began = clock.now()
            # An exact answer is worth a long wait, but not all the time that is left.
            is_exact_try = level == self.known.upper
            seconds = min(30 * patience, self.deadline.left / 2) if is_exact_try else patience
            if not self._try(level, seconds):
                ceiling, was_slow = level, was_slow or clock.now() - began >= seconds
                self._is_exact &= was_slow
                takes_turns &= was_slow

    def _try(self, level: Fraction, patience: float) -> bool:
        """Whether it was decided if the slack can fall below the level."""
        seconds = min(patience, self.deadline.left)
        if seconds <= 0:
            raise TimeoutError
        options = dataclasses.replace(self._options, timeout=seconds)
        judge, name = (
            self._judge.about(rows := _at_least(self._specification, level)),
            self._arithmetic,
        )
        if (
            found := search(self._problem.literal(rows), [name], options, judge.accept)
        ).interrupted:
            raise KeyboardInterrupt
        if judge.confirms(found, [name]):
            self.known = dataclasses.replace(self.known, lower=level)
            if not self._proved or level > self._proved[0]:
                self._proved = level, rows, found
            return True
        if candidate := found.candidates.get(name):
            self._consider(candidate.region, candidate.x)
            self._descend(candidate.region, candidate.x)
        return candidate is not None and self.known.upper < level

    def _slack(self, region: Region, x: Point) -> Fraction | None:
        try:
            return slack_at(self._problem, region, x, self._arithmetic)
        except Undefined as error:
            if self._problem.graph or not isinstance(error, NotFinite):
                raise InputError(f"there is no margin: in {region.name}, {error}") from None
        rounded = list(map(nearest_binary32, x))
        fault = first_fault(self._problem.network, rounded) or "an output overflows"
        raise InputError(f"there is no float32 margin: in {region.name}, {fault}")

    def _consider(self, number: int, x: Point) -> None:
        region, x = self._specification.regions[number], self._problem.past_gaps(x)
        slack = self._slack(region, x) if region.contains(x) else None
        if slack is not None and slack < self.known.upper:
            self.known = Margin(self.known.lower, slack, x, number)

    def _descend(self, number: int, start: Point | None) -> None:
        self.deadline.notice()
        claim = self._claims[number]
        for x in points_downhill(claim, start, self.deadline):
            self._consider(number, x)
        if self._is_exact and self.known.region == number:
            lower = _at_least(self._specification, self.known.upper).regions[number]
            piece = dataclasses.replace(claim, region=lower)
            if lowest := lowest_in_piece(piece, self.known.point, self.deadline):
                self._consider(number, lowest)


def short_below(value: Fraction, within: Fraction) -> Fraction:
    """A number with few digits, at most `within` below the value."""
    grain = Fraction(10) ** math.floor(math.log10(within))
    return value // grain * grain
