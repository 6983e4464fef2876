"""The two kinds of work, which can run in any process: a block of rows together, and one alone."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import numpy as np

from netproof.analyses.certify.question import DecidedBy, LabelledRow, Question, error_cases
from netproof.analyses.verify import verify
from netproof.checker.claim import Claim
from netproof.checker.door import Judge, Results
from netproof.checker.fast.boxes import short_proof, suits_boxes
from netproof.claims.objections import objects_to_any_box
from netproof.claims.problem import Problem
from netproof.formats.certificates import encode
from netproof.model.binary32 import run_reference
from netproof.model.certificate import Part, Proof
from netproof.model.errors import InputError
from netproof.model.evidence import Candidate, Evidence
from netproof.model.forward import outputs_of, row_values
from netproof.model.maps import Floats, Integers, Numbers
from netproof.model.specification import Point, Region, hull_of
from netproof.model.verdict import Arithmetic
from netproof.search.candidates import clamp, confirm_near
from netproof.search.many_boxes import (
    InnerSets,
    attack_boxes,
    attack_sets,
    careful_hints,
    plain_hints,
    slacks_at,
)
from netproof.search.options import Deadline
from netproof.search.portfolio import suits_cellwise
from netproof.search.session import certificate_of, replay_in

_NOTHING = Fraction(0)
_MOST_NUMBERS = 2**17  # variables times boxes, so that a group of rows stays near the cache
_GRID = 100  # steps across a box, on which a counterexample has few digits
_BANDS = 8  # in one tolerance. A regressor's rows are bounded together if their labels share one


def screen(question: Question, rows: list[LabelledRow], values: Floats) -> list[LabelledRow]:
    """Settle what bounds and a short attack can. `values` is [rows, inputs]."""
    alike = defaultdict[Hashable, list[int]](list)
    for place, row in enumerate(rows):
        alike[_band(question, row)].append(place)
    size = max(_MOST_NUMBERS // question.network.starts[-1], 1)
    for places in alike.values():
        for start in range(0, len(places), size):
            some = places[start : start + size]
            _Group(question, [rows[place] for place in some], values[some]).screen()
    return rows


def _band(question: Question, row: LabelledRow) -> Hashable:
    if isinstance(row.expected, int) or not question.tolerance:
        return row.expected
    return tuple(value * _BANDS // question.tolerance for value in row.expected)


def _common_region(question: Question, rows: Sequence[LabelledRow]) -> Region:
    """Its cases take in those of every row, so refuting them on a row's box proves that row. Its
    own box plays no part."""
    origin, first = (_NOTHING,) * question.network.inputs, rows[0].expected
    if isinstance(first, int):
        label = first if question.threshold is None else None
        return Region("rows", origin, origin, question.cases(first), label=label)
    assert question.tolerance is not None
    values = [row.expected for row in rows if not isinstance(row.expected, int)]
    least, most = hull_of((value, value) for value in values)
    return Region("rows", origin, origin, error_cases(least, most, question.tolerance))


def search(question: Question, row: LabelledRow) -> list[LabelledRow]:
    """Settle the rest of a row as `verify` would, from the smallest radius up."""
    for level in range(len(question.radii)):
        if wanted := row.open_at(question, level):
            problem = Problem.of(question.model, row.specification(question, level))
            outcome = verify(problem, wanted, question.options)
            if outcome.interrupted:
                raise KeyboardInterrupt
            proof = outcome.certificate if question.keeps_certificates else None
            kept = encode(proof) if proof else None
            row.record(question, level, outcome.results, DecidedBy.SEARCH, kept)
    return [row]


class _Group:
    """Rows of one class, or with nearly the same values, which can therefore share their cases.
    Bounds may prove a stronger claim: on the scores before a final softmax or argmax, and on a box
    around the row's region. A counterexample is always replayed on the row's own claim."""

    def __init__(self, question: Question, rows: Sequence[LabelledRow], values: Floats) -> None:
        self._question, self._rows, self._values = question, rows, values
        # Boxes take the place of its region, so it must not get the model's whole numbers.
        own = Problem.of(question.model, rows[0].specification(question, 0))
        problem = replace(own, specification=question.about(_common_region(question, rows)))
        self._judge, self._stated = (
            Judge(problem, question.options.granted),
            question.claim(problem),
        )
        self._cases = question.claim(problem.on_scores(question.decidable))
        by_range = [False] if question.network.layers[-1].curve.is_linear else [True, False]
        self._ways = by_range if suits_boxes(self._cases) else []

    def screen(self) -> None:
        """From the cheapest means to the dearest."""
        levels = range(len(self._question.radii))
        for row, margin in zip(self._rows, self._margins().tolist(), strict=True):
            row.margin = margin
        for level in reversed(levels):
            self._bound(level, plain_hints)
        self._classify()
        for level in levels:
            self._attack(level)
        if self._ways and suits_cellwise(self._question.network):
            for level in reversed(levels):
                self._bound(level, careful_hints)

    @np.errstate(all="ignore")
    def _margins(self) -> Floats:
        """At the rows themselves. An integer model's layers only bound it, so its program runs."""
        claim, x = self._stated, self._values
        is_program = claim.is_rounded and self._question.model.is_integer
        if (tolerance := self._question.tolerance) is None and not is_program:
            return slacks_at(claim, x.T)
        if is_program:
            y = run_reference(claim.network, x.astype(np.float32)).astype(np.float64)
        else:
            y = outputs_of(claim.network, x)
        if tolerance is not None:
            for row, outputs in zip(self._rows, y.tolist(), strict=True):
                row.outputs = outputs
            targets = np.array([row.expected for row in self._rows], np.float64)
            return np.asarray(float(tolerance) - np.abs(y - targets).max(axis=1))
        slacks = [row_values(row, x.T, y.T) for (row,) in claim.region.cases]
        return np.asarray(np.min(slacks, axis=0))

    def _untouched(self, level: int) -> Integers:
        return np.flatnonzero([not row.answers[level].results for row in self._rows])

    def _bound(self, level: int, choose_hints: Callable[[Claim, Floats, Floats], Numbers]) -> None:
        question = self._question
        for by_range in self._ways:
            if not len(places := self._untouched(level)):
                return
            lower, upper = question.boxes(self._values[places], question.radii[level])
            hints = choose_hints(self._cases, lower, upper)
            found = self._judge.verdicts_on_boxes(question.decidable, lower, upper, hints, by_range)
            for box, results in found.items():
                row = self._rows[places[box]]
                if not question.keeps_certificates:
                    row.record(question, level, results, DecidedBy.BOUNDS)
                elif all(results.values()):
                    self._keep(row, level, short_proof(self._cases, hints[box], by_range))

    def _keep(self, row: LabelledRow, level: int, proof: Proof) -> None:
        """Only if it is accepted for the row's exact box, which is a little smaller."""
        question, wanted = self._question, self._question.decidable
        problem = Problem.of(question.model, row.specification(question, level))
        kept = certificate_of(problem.on_scores(wanted), [Part(wanted, (proof,))], question.options)
        results = Judge(problem, question.options.granted).verdicts(wanted, Evidence(kept))
        if all(results.values()):
            row.record(question, level, results, DecidedBy.BOUNDS, encode(kept))

    def _classify(self) -> None:
        """A row is right if any box around it is proved. Otherwise it is run exactly."""
        question, smallest = self._question, (row.answers[0].results for row in self._rows)
        unproved = np.flatnonzero([not (found and all(found.values())) for found in smallest])
        lower, upper = question.boxes(self._values[unproved], _NOTHING)
        is_right = np.zeros(len(unproved), np.bool_)
        if self._ways and len(unproved):
            hints = plain_hints(self._cases, lower, upper)
            is_right = self._judge.confirms_boxes(
                question.decidable, lower, upper, hints, self._ways[0]
            )
        for box in np.flatnonzero(~is_right).tolist():
            row = self._rows[unproved[box]]
            itself = question.specification("row", row.point, row.expected, _NOTHING)
            points = dict.fromkeys(question.decidable, Candidate(0, row.point))
            if results := self._violations(Problem.of(question.model, itself), points):
                row.record(question, 0, results, DecidedBy.ROW)
                row.mistake = row.answers[0].counterexample
            is_right[box] = not results
        boxes = lower[:, is_right], upper[:, is_right]
        if objects_to_any_box(question.model, question.decidable, question.options.granted, *boxes):
            for place in unproved[is_right].tolist():
                self._rows[place].is_doubted = not self._is_right_as_run(place)

    @np.errstate(over="ignore")
    def _is_right_as_run(self, place: int) -> bool:
        """Where our reading may not be true of the file, a default session has the last word."""
        x, expected, region = self._values[place], self._rows[place].expected, self._cases.region
        if not isinstance(expected, int):
            region = replace(region, cases=self._question.cases(expected))
        with suppress(InputError):
            y = self._question.model.run_by_default(x[None].astype(np.float32))[0].tolist()
            is_number = all(map(math.isfinite, y))
            return is_number and not region.is_unsafe((), list(map(Fraction, y)))
        return False

    def _violations(self, problem: Problem, points: Mapping[Arithmetic, Candidate]) -> Results:
        judge, wanted = Judge(problem, self._question.options.granted), self._question.decidable
        results = judge.verdicts(wanted, Evidence(candidates=points))
        return {name: result for name, result in results.items() if result.counterexample}

    def _attack(self, level: int) -> None:
        question = self._question
        if not question.radii[level] or not len(places := self._untouched(level)):
            return
        lower, upper = question.boxes(self._values[places], question.radii[level])
        if question.movement.norm or question.movement.free:
            sets = _inner_sets(question, self._values[places], question.radii[level])
            points, slacks = attack_sets(self._stated, lower, upper, sets)
        else:
            points, slacks = attack_boxes(self._stated, lower, upper)
        with np.errstate(all="ignore"):
            if whole := list(question.model.whole_inputs):
                points[whole] = question.model.nearest_taken(points.T.astype(np.float32)).T[whole]
            steps = np.nan_to_num(_GRID * (points - lower) / (upper - lower)).round().clip(0, _GRID)
        for box in np.flatnonzero(slacks <= 0).tolist():
            row = self._rows[places[box]]
            claim = question.claim(
                problem := Problem.of(question.model, row.specification(question, level))
            )
            short = Candidate(0, _on_grid(claim.region, steps[:, box], points[:, box]))
            results = self._violations(problem, dict.fromkeys(question.decidable, short))
            if len(results) < len(question.decidable):
                near = confirm_near(claim, points[:, box], replay_in(problem), Deadline(np.inf))
                results |= self._violations(
                    problem, {a: Candidate(0, x.input) for a, x in near.items()}
                )
            if results:
                row.record(question, level, results, DecidedBy.ATTACK)


def _inner_sets(question: Question, values: Floats, radius: Fraction) -> InnerSets:
    movement, free = question.movement, set(question.movement.free)
    groups = [list(group) for group in movement.kinds.groups.values() if group[0] in free]
    codes = sorted(free.difference(*groups))
    is_whole = np.isin(np.arange(values.shape[1]), movement.kinds.integers)[:, None]
    radii = question.reaches_above[radius]
    return InnerSets(values.T, radii, movement.norm, is_whole, groups, codes)


def _on_grid(region: Region, steps: Floats, point: Floats) -> Point:
    """Near the point, with few digits."""
    ends = zip(region.lower, region.upper, map(int, steps), strict=True)
    x = [
        low if step == 0 else high if step == _GRID else low + (high - low) * step / _GRID
        for low, high, step in ends
    ]
    for i in (whole := set(region.integers)):
        x[i] = Fraction(round(point[i]))
    if (ball := region.ball) and ball.size_of(x) > 1:  # a step back keeps the digits few
        for i, centre in zip(ball.inputs, ball.centre, strict=True):
            back = min((region.upper[i] - region.lower[i]) / _GRID, abs(x[i] - centre))
            x[i] += 0 if i in whole else back if x[i] < centre else -back
    return clamp(region, x) if region.has_sets else tuple(x)
