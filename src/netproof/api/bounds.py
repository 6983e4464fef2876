"""How much room a claim has: its least slack, its outputs' ranges and its widest radius."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from netproof.analyses import loading
from netproof.analyses import margin as analysis
from netproof.analyses.caveats import caveats
from netproof.analyses.margin import Margin
from netproof.analyses.radius import Radius, ball_around, domain_for, largest_radius
from netproof.analyses.ranges.outputs import Ranges, output_ranges
from netproof.analyses.settings import Assumed, Number, Progress, search_options
from netproof.checker.door import Judge
from netproof.claims.graph import Premise
from netproof.claims.problem import Problem
from netproof.formats.specifications import problem_of
from netproof.formats.wording.arithmetics import ArithmeticWords, seen_notes
from netproof.model import clock
from netproof.model.clock import time_limit
from netproof.model.errors import InputError, NoAnswer
from netproof.model.evidence import Evidence
from netproof.model.specification import Point, Specification
from netproof.model.verdict import Arithmetic
from netproof.search.options import Options

_OF_FOREVER = (
    'For "forever", this is the slack of one step: of the conditions, and of being in the region '
    "again. A negative one does not break the claim unless a condition fails."
)


@dataclass(frozen=True)
class LeastSlack:
    """Bounds on the least slack of any condition, anywhere in the regions."""

    arithmetic: Arithmetic
    lower: Fraction | None  # proved; None if no bound could be
    upper: Fraction  # the slack is at most this at `point`
    point: Point
    region: int  # the place of the point's region in `specification.regions`
    rounding_errors: tuple[float, ...] | None  # |binary32 - exact| for each output, if that is run
    function_error: Fraction
    problem: Problem = field(repr=False)
    notes: tuple[str, ...] = ()  # what the bounds assume or leave out

    @property
    def specification(self) -> Specification:
        return self.problem.specification

    def __bool__(self) -> bool:
        """Whether the proved bound leaves room for every condition."""
        if self.lower != 0:
            return self.lower is not None and self.lower > 0
        regions = self.specification.regions
        rows = (row for region in regions for case in region.cases for row in case)
        return all(row.strict or isinstance(row, Premise) for row in rows)

    def _repr_html_(self) -> str:
        from netproof.report.notebook import slack_html

        found = Margin(self.lower, self.upper, self.point, self.region)
        return slack_html(self.problem, self.arithmetic, found, self.function_error)


def margin(
    model: loading.ModelSources,
    specification: loading.SpecificationSource,
    *,
    tensor: loading.Tensor = None,
    arithmetic: str | None = None,
    timeout: float | None = 60,
    jobs: int = 1,
    function_error: Number | None = None,
    assume: Assumed = (),
    runtime: str | None = None,
    progress: Progress | None = None,
) -> LeastSlack:
    """Narrow the least slack down until it is known exactly, or as far as the time allows.

    The slack of `y1 - y0 >= 1/4` is `y1 - y0 - 1/4`. `arithmetic` is "real" or "float32". The
    default is "real", or for an integer .tflite model "float32", which is its integers. The other
    settings are those of `verify`.

    Raises:
        NoAnswer: no point of the regions was found, or none in time. It is an `InputError`.
    """
    if arithmetic not in (None, *Arithmetic):
        raise InputError(f"a margin is taken in real or float32 arithmetic, not {arithmetic!r}")
    options = search_options(timeout, jobs, function_error, progress=progress, assume=assume)
    problem = loading.load_problem(model, specification, tensor, timeout, runtime)
    return least_slack(problem, margin_arithmetic(problem, arithmetic), options)


def margin_arithmetic(problem: Problem, asked: str | None) -> Arithmetic:
    default = Arithmetic.FLOAT32 if problem.has_integer_model else Arithmetic.REAL
    return Arithmetic(asked or default)


def least_slack(problem: Problem, chosen: Arithmetic, options: Options) -> LeastSlack:
    words = ArithmeticWords.of(problem.models)
    options, began = options.less(problem.seconds_spent), clock.now()
    try:
        if not problem.is_compiled:
            raise TimeoutError
        with time_limit(options.timeout):
            problem = problem.on_values("a margin").with_slacks()
    except TimeoutError:
        raise NoAnswer("time ran out while the claim was compiled; allow more") from None
    options, judge = (
        options.less(clock.now() - began),
        Judge(problem, options.granted, options.jobs),
    )
    found, errors = analysis.margin(problem, judge, chosen, options), None
    if chosen is Arithmetic.FLOAT32 and not (problem.graph or problem.model.is_integer):
        unbounded = (math.inf,) * problem.network.outputs
        budgets = (
            judge.budget(r.lower, r.upper, Evidence()) for r in problem.specification.regions
        )
        each = (unbounded if isinstance(budget, str) else budget.outputs for budget in budgets)
        errors = tuple(float(max(own)) for own in zip(*each, strict=True))
    withheld = found.objection and (f"No {words.name(chosen)} bound is given: {found.objection}.",)
    return LeastSlack(
        arithmetic=chosen,
        lower=found.lower,
        upper=found.upper,
        point=found.point,
        region=found.region,
        rounding_errors=errors,
        function_error=options.function_error,
        problem=problem,
        notes=(
            *caveats(problem, [chosen], options.function_error, options.assume),
            *seen_notes(problem.models, [chosen], "The slack at a point is the lesser of theirs"),
            *(withheld or found.notes),
            *[_OF_FOREVER] * problem.is_forever,
        ),
    )


def ranges(
    model: loading.ModelSources,
    specification: loading.SpecificationSource,
    *,
    tensor: loading.Tensor = None,
    arithmetic: str | None = None,
    timeout: float | None = 60,
    jobs: int = 1,
    function_error: Number | None = None,
    assume: Assumed = (),
    runtime: str | None = None,
    progress: Progress | None = None,
) -> Ranges:
    """Prove bounds on each output over the regions, and tighten them while the time lasts.

    The claim's conditions play no part, and may be left out. A loop also has bounds on its state,
    over all its steps, and a pair on the change of each output. The settings are those of `verify`.
    """
    options = search_options(timeout, jobs, function_error, progress=progress, assume=assume)
    return output_ranges(model, specification, tensor, arithmetic, options, runtime)


def radius(
    model: loading.ModelSource,
    specification: loading.SpecificationSource | None = None,
    *,
    tensor: loading.Tensor = None,
    point: Sequence[Number] | None = None,
    label: int | None = None,
    domain: tuple[Number, Number] | None = None,
    limit: Number | None = None,
    precision: Number = "0.0001",
    arithmetic: str | None = None,
    timeout: float | None = 10,
    jobs: int = 1,
    function_error: Number | None = None,
    assume: Assumed = (),
    runtime: str | None = None,
    progress: Callable[[float, str], None] | None = None,
) -> Radius:
    """Bisect on how far every region can grow, in every input, while the claim is still proved.

    If the claim is not proved as it stands, the regions are narrowed instead, on the sides that
    are not at the edge of the domain.

    Args:
        point: in place of a specification, claim that the class stays the same around this point.
        label: that class; by default the one that the model gives the point.
        domain: the lowest and highest value of every input; by default the claim's own `domain`.
        limit: the largest radius to try; by default the one that fills the domain, or a million.
        precision: the radii that are tried are multiples of this.
        timeout: seconds for each attempt. The other settings are those of `verify`.
    """
    options = search_options(timeout, jobs, function_error, assume=assume)
    loaded = loading.load(model, tensor, runtime)
    if specification is not None and point is None and label is None:
        problem = loading.load_direct(loaded, specification := loading.parsed(specification))
    else:
        problem = problem_of(ball_around(loaded, specification, point, label), loaded)
    bounds = domain_for(problem, specification, domain)
    return largest_radius(problem, bounds, limit, precision, arithmetic, options, progress)
