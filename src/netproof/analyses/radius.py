"""The widest band around a claim's regions, or the largest ball around a point, that is proved."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from math import ceil, floor

from netproof.analyses.loading import SpecificationSource
from netproof.analyses.settings import Number, arithmetics_for, exact
from netproof.analyses.verify import Verified, verify
from netproof.claims.evaluation import ModelValues
from netproof.claims.logic.boxes import Box, check_inside, widened
from netproof.claims.logic.classes import class_cases
from netproof.claims.problem import Problem
from netproof.formats.specifications import ClaimFile
from netproof.formats.wording.arithmetics import seen_notes
from netproof.model.errors import InputError, naming
from netproof.model.exact import enclose
from netproof.model.specification import Point, Region, Specification
from netproof.model.verdict import Verdict
from netproof.runtimes.model import Evaluation, Model
from netproof.search.inner_points import inner_points
from netproof.search.options import Deadline, Options

_LIMIT_WITHOUT_DOMAIN = Fraction(10**6)
_GROWTH = 8  # of the radius from one attempt to the next, until one fails


@dataclass(frozen=True)
class Radius:
    """Radii are distances in every input at once. A negative one narrows the regions."""

    proved: Fraction | None  # the largest radius at which the claim holds
    refuted: Fraction | None  # the smallest radius at which a counterexample was found
    at_limit: bool  # nothing wider is left to try
    attempts: dict[Fraction, Verified] = field(repr=False)  # each has its widened `specification`

    @property
    def as_stated(self) -> Verified:
        """The attempt at radius 0."""
        return self.attempts[Fraction(0)]

    def __bool__(self) -> bool:
        """Whether the claim holds as it was stated."""
        return bool(self.as_stated)

    @property
    def notes(self) -> list[str]:
        """What the proofs assume or leave out, as sentences."""
        first, refuted = self.as_stated, "A counterexample is that of either"
        return [*first.notes, *seen_notes(first.problem.models, first.results, refuted)]

    @property
    def interrupted(self) -> bool:
        return any(attempt.interrupted for attempt in self.attempts.values())


def largest_radius(
    problem: Problem,
    bounds: Box | None,
    limit: Number | None,
    precision: Number,
    arithmetic: str | None,
    options: Options,
    progress: Callable[[float, str], None] | None,
) -> Radius:
    """By bisection, within the domain `bounds`. The settings are those of `netproof.radius`."""
    claim = problem.specification
    if any(region.ball for region in claim.regions):
        raise InputError("norm: `radius` widens boxes, so it takes no ball; remove the key")
    inner_points(claim, Deadline(None))  # refuses a query that is `unsat` for having no point
    step = exact(precision)
    if step <= 0 or (limit is not None and exact(limit) < 0):
        raise InputError("the precision must be above 0, and the limit at least 0")
    widest = _reach(claim, bounds, step) if limit is None else exact(limit)
    widest = min([widest, *_rooms(claim, bounds, problem.model)])
    arithmetics = arithmetics_for(arithmetic, claim, problem.models)
    attempts: dict[Fraction, Verified] = {}
    expected = 2 * ceil(widest / step + 1).bit_length()

    def holds(steps: int) -> bool:
        tried = min(steps * step, widest)
        if progress:
            progress(min(len(attempts) / expected, 1), f"radius {float(tried):g}")
        resized = Problem.of(problem.model, _resized(claim, tried, bounds, problem.model))
        attempts[tried] = attempt = verify(resized, arithmetics, options)
        if attempt.interrupted:
            raise KeyboardInterrupt
        return attempt.verdict is Verdict.HOLDS

    try:
        _search(holds, -ceil(_depth(claim) / step), ceil(widest / step))
    except KeyboardInterrupt:
        if not any(attempt.interrupted for attempt in attempts.values()):
            raise
    proved = max((r for r, a in attempts.items() if a.verdict is Verdict.HOLDS), default=None)
    refuted = min((r for r, a in attempts.items() if a.verdict is Verdict.VIOLATED), default=None)
    return Radius(proved, refuted, proved == widest, attempts)


def _search(holds: Callable[[int], bool], least: int, most: int) -> None:
    """Ask about whole numbers until one that holds is next to one that does not."""
    if holds(0):
        good, bad = 0, 1
        while good < most and holds(bad):
            good, bad = bad, min(bad * _GROWTH, most)
    elif least < 0 and holds(least):
        good, bad = least, 0
    else:
        return
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if holds(middle) else (good, middle)


def ball_around(
    model: Model,
    specification: SpecificationSource | None,
    point: Sequence[Number] | None,
    label: int | None,
) -> Specification:
    if specification is not None or point is None:
        raise InputError("give either a specification, or a point with or without its class")
    centre = tuple(map(exact, point))
    if len(centre) != model.inputs:
        raise InputError(f"the model has {model.inputs} inputs, but the point {len(centre)}")
    if model.outputs == 1:
        raise InputError("a model with one output has no classes; give a TOML file of conditions")
    if label is None:
        with naming("the point has no class"):
            scores = _scores_at(model, centre)
        highest = max(scores)
        winners = [i for i, score in enumerate(scores) if score == highest]
        label = winners[-1 if model.ending and model.ending.last_wins else 0]
    if not 0 <= label < model.outputs:
        raise InputError(f"the class must be from 0 to {model.outputs - 1}, not {label}")
    cases = class_cases(label, model.outputs, None)
    region = Region("ball", centre, centre, cases, label=label)
    return Specification(model.inputs, model.outputs, (region,))


def _scores_at(model: Model, x: Point) -> Sequence[tuple[Fraction | float, ...]]:
    """Each as the ends of an enclosure, or for an integer model as the one value of its run."""
    if model.is_integer:
        return [(y,) for y in ModelValues(model, x, Evaluation.IEEE).outputs]
    return enclose(model.network, x)


def _box(region: Region) -> Box:
    return list(zip(region.lower, region.upper, strict=True))


def _reach(claim: Specification, domain: Box | None, step: Fraction) -> Fraction:
    """The first multiple of `step` at which every region fills the domain."""
    if domain is None:
        return _LIMIT_WITHOUT_DOMAIN
    sides = (pair for region in claim.regions for pair in zip(_box(region), domain, strict=True))
    return ceil(max(max(own[0] - edge[0], edge[1] - own[1]) for own, edge in sides) / step) * step


def _rooms(claim: Specification, domain: Box | None, model: Model) -> Iterator[Fraction]:
    """How far each whole input can move before the model goes on where it is not read."""
    for i, taken in model.whole_inputs.items():
        if taken.is_cast and not taken.values:
            raise InputError(
                f"the model cuts any fraction off {claim.naming.input(i)}, so a radius would say "
                "nothing of it; `certify` leaves such an input alone"
            )
        for region in () if taken.is_listed else claim.regions:
            if taken.goes_on[0] and not (domain and domain[i][0] >= taken.least):
                yield region.lower[i] - taken.least
            if taken.goes_on[1] and not (domain and domain[i][1] <= taken.most):
                yield taken.most - region.upper[i]


def _depth(claim: Specification) -> Fraction:
    """A narrowing that leaves only points. A region with constraints could vanish, so none then."""
    if any(region.constraints for region in claim.regions):
        return Fraction(0)
    return max(high - low for region in claim.regions for low, high in _box(region))


def _resized(
    claim: Specification, distance: Fraction, domain: Box | None, model: Model
) -> Specification:
    if not distance:
        return claim
    regions = []
    for region in claim.regions:
        resize = widened if distance > 0 else _narrowed
        box = resize(_box(region), abs(distance), domain)
        lower, upper = zip(*_by_whole_steps(box, region, model), strict=True)
        # A constraint on one input is a strict bound, and would hold the old edge in place.
        related = tuple(row for row in region.constraints if len(row.inputs) > 1)
        regions.append(replace(region, lower=lower, upper=upper, constraints=related))
    return replace(claim, regions=tuple(regions), float32_query=None)


def _by_whole_steps(box: Box, region: Region, model: Model) -> Box:
    """Categories stay as the region has them, and whole numbers within what the model takes."""
    stay = {i for group in region.one_hot for i in group}
    for i in region.integers:
        (low, high), taken = box[i], model.whole_inputs.get(i)
        if taken:
            low, high = taken.stopped(low, high)
        box[i] = Fraction(min(ceil(low), floor(high))), Fraction(floor(high))
        if i in stay or (taken and taken.is_listed):
            box[i] = region.lower[i], region.upper[i]
    return box


def _narrowed(box: Box, distance: Fraction, domain: Box | None) -> Box:
    narrow = []
    for i, (low, high) in enumerate(box):
        low_moves, high_moves = (
            (low > domain[i][0], high < domain[i][1]) if domain else (True, True)
        )
        move = min(distance, (high - low) / max(low_moves + high_moves, 1))
        narrow.append((low + move * low_moves, high - move * high_moves))
    return narrow


def domain_for(
    problem: Problem, source: SpecificationSource | None, stated: tuple[Number, Number] | None
) -> Box | None:
    claim, model = problem.specification, problem.model
    if stated is None:
        return source.domain_for(claim.inputs, model) if isinstance(source, ClaimFile) else None
    domain = [(exact(stated[0]), exact(stated[1]))] * claim.inputs
    for region in claim.regions:
        with naming(region.name):
            check_inside(_box(region), domain)
    return domain
