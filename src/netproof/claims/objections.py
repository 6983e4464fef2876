"""Why a proof that the checker has accepted may still not be true of the user's files: a region
with no known point, an assumption that is not granted, or a runtime that disagrees with us."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from netproof.claims.graph import premises_of
from netproof.claims.replay import is_exactly_in, violation
from netproof.model.binary32 import Singles
from netproof.model.evidence import Evidence, Granted, Objections, Reasons
from netproof.model.maps import Floats, Integers
from netproof.model.specification import Point, Region, hull_of
from netproof.model.verdict import Arithmetic, Assumption
from netproof.runtimes.assumptions import missing_assumptions, needed_in
from netproof.runtimes.model import Model

if TYPE_CHECKING:
    from netproof.claims.problem import Problem

FIRST_RUNS = 4  # of a loop, at whose inputs the reading is checked
_FLOAT32 = Arithmetic.FLOAT32
_MOST_BOXES = 256  # that are bounded one by one
_MOST_POINTS, _FEWEST_POINTS = 32, 4
_WORK = 2**25  # for all points together, in multiplications
_WORK_OF_A_VARIABLE = 64
_LARGEST = float(np.finfo(np.float32).max)


def objections_to(
    problem: "Problem", arithmetics: Collection[Arithmetic], granted: Granted, evidence: Evidence
) -> Objections:
    if not arithmetics or not problem.specification.regions:
        return Objections({})
    needs = assumptions_of(problem, arithmetics, granted.function_error)
    reasons, notes = Reasons(), list[str]()
    for model, points in problem.entering(_trial_points(problem, evidence.worst_points)).items():
        found = _objections_at(model, points, arithmetics, needs, granted)
        reasons, notes = found.reasons | reasons, [*notes, *found.notes]
    for name in arithmetics:
        if region := _without_point(problem, name, evidence):
            gap = evidence.gaps.get(name)
            reasons.setdefault(name, gap.reason if gap else may_be_empty(region))
    return Objections(reasons, tuple(dict.fromkeys(notes)))


def may_be_empty(region: Region) -> str:
    return f"no point of {region.name} was found to meet its `where`, so it may be empty"


def _without_point(problem: "Problem", name: Arithmetic, evidence: Evidence) -> Region | None:
    """The first region for which the evidence has none. VNN-LIB's disjuncts may be empty."""
    claim = problem.specification
    for number, region in enumerate(() if claim.disjuncts else claim.regions):
        x, ways = evidence.inner_points.get((number, name)), tuple(premises_of(region))
        if region.has_sets and not (x or region.constraints or ways):
            x = region.centre
        x = x and problem.past_gaps(x)
        if (region.constraints or region.has_sets or ways) and not (x and is_exactly_in(region, x)):
            return region
        if x and ways and not violation(problem, replace(region, cases=ways), x, name):
            return region
    return None


def assumptions_of(
    problem: "Problem", arithmetics: Collection[Arithmetic], function_error: Fraction
) -> frozenset[Assumption]:
    """What a proof in these arithmetics needs on the regions, and a default runtime may break."""
    if _FLOAT32 not in arithmetics or problem.float32_refusal or not problem.assumptions:
        return needed_in(problem.decidable(arithmetics), problem.assumptions)
    boxes = problem.specification.boxes
    entering = problem.boxes_entering((hull_of(boxes),) if len(boxes) > _MOST_BOXES else boxes)
    each = (m.runtime.assumptions_on(m, entering, function_error) for m in problem.models)
    return frozenset().union(*each)


def objects_to_any_box(
    model: Model,
    arithmetics: Collection[Arithmetic],
    granted: Granted,
    lower: Floats,
    upper: Floats,
) -> bool:
    """Whether there may be an objection to any box of [inputs, boxes], as a claim of its own."""
    if not lower.size:
        return False
    needs = _needed_on_all(model, arithmetics, granted, lower, upper)
    points = _points_in_boxes(model, lower.T, upper.T)
    return bool(_objections_at(model, points, arithmetics, needs, granted).reasons)


def objections_by_box(
    model: Model,
    arithmetics: Collection[Arithmetic],
    granted: Granted,
    lower: Floats,
    upper: Floats,
) -> list[Reasons] | None:
    """The assumptions that each box lacks, or None if any box may meet another objection."""
    needs = [_needed_on_all(model, arithmetics, granted, lower, upper)] * lower.shape[1]
    is_in_doubt = needs and Assumption.EXACT_INTEGER_SUMS in needs[0] - granted.assume
    if is_in_doubt and _FLOAT32 in arithmetics:
        boxes = zip(lower.T[..., None], upper.T[..., None], strict=True)
        needs = [_needed_on_all(model, arithmetics, granted, *box) for box in boxes]
    lacking = {need: _lacking(need, arithmetics, granted) for need in needs}
    for need, expected in lacking.items():
        alike = [other == need for other in needs]
        points = _points_in_boxes(model, lower.T[alike], upper.T[alike])
        if _objections_at(model, points, arithmetics, need, granted).reasons != expected:
            return None
    return [lacking[need] for need in needs]


def _needed_on_all(
    model: Model,
    arithmetics: Collection[Arithmetic],
    granted: Granted,
    lower: Floats,
    upper: Floats,
) -> frozenset[Assumption]:
    if _FLOAT32 not in arithmetics or model.assumptions <= granted.assume:
        return model.assumptions
    ends = zip(lower.T.tolist(), upper.T.tolist(), strict=True)
    boxes = tuple((tuple(map(Fraction, a)), tuple(map(Fraction, b))) for a, b in ends)
    return model.runtime.assumptions_on(model, boxes, granted.function_error)


def _lacking(
    needs: frozenset[Assumption], arithmetics: Collection[Arithmetic], granted: Granted
) -> Reasons:
    missing = {name: needed_in([name], needs - granted.assume) for name in arithmetics}
    return {name: missing_assumptions(own) for name, own in missing.items() if own}


def _objections_at(
    model: Model,
    points: Singles,
    arithmetics: Collection[Arithmetic],
    needs: frozenset[Assumption],
    granted: Granted,
) -> Objections:
    lacking = _lacking(needs, arithmetics, granted)
    asked = [name for name in arithmetics if name not in lacking]
    settings = Granted(granted.function_error, needs & model.assumptions)
    reasons, notes = model.runtime.check_reading(model, points, asked, settings)
    return Objections(lacking | {a: reasons[a] for a in arithmetics if a in reasons}, notes)


def _trial_points(problem: "Problem", worst: Sequence[Point]) -> Singles:
    """[points, inputs]: the worst points, and some from across the regions. The same regions
    always give the same ones."""
    regions, runs = problem.specification.regions, FIRST_RUNS if problem.is_loop else 1
    places = _spread(len(regions), max(_count(problem.models[0]) // runs, _FEWEST_POINTS))
    distinct, which = np.unique(places, return_inverse=True)
    ends = np.array([(regions[n].lower, regions[n].upper) for n in distinct], float)
    fitting = [point for point in worst if len(point) == problem.network.inputs]
    first = np.array(fitting, float).reshape(-1, ends.shape[2]).clip(-_LARGEST, _LARGEST)
    return np.vstack([first.astype(np.float32), _points_in(ends[which, 0], ends[which, 1])])


def _points_in_boxes(model: Model, lower: Floats, upper: Floats) -> Singles:
    """From boxes all through [boxes, inputs]."""
    places = _spread(len(lower), _count(model))
    return _points_in(lower[places], upper[places])


def _count(model: Model) -> int:
    work = model.network.products + _WORK_OF_A_VARIABLE * model.network.starts[-1]
    return min(max(_WORK // work, _FEWEST_POINTS), _MOST_POINTS)


def _spread(boxes: int, count: int) -> Integers:
    return np.linspace(0, boxes - 1, count).round().astype(np.int64)


def _points_in(lower: Floats, upper: Floats) -> Singles:
    """One in each box: inner points and corners by turns, with the lowest and highest corners."""
    low, high = np.clip([lower, upper], -_LARGEST, _LARGEST)
    shares = np.random.default_rng(0).random(low.shape)
    shares[1::2] = shares[1::2].round()
    shares[-3], shares[-1] = 0, 1
    inner = (low + shares * (high - low)).clip(low, high)
    return np.asarray(np.where(shares == 1, high, inner), np.float32)
