"""`range`: proved bounds on each output, over all the regions of a claim of any kind."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction

from netproof.analyses import loading
from netproof.analyses.caveats import assumes_function_error, caveats
from netproof.analyses.inhabitants import inhabitants
from netproof.analyses.ranges.incumbents import PRECISION, Aim
from netproof.analyses.ranges.narrowing import Extent, extents
from netproof.analyses.ranges.objectives import RangeQuery, measuring, output_query, range_query
from netproof.analyses.settings import arithmetics_for
from netproof.checker.door import Judge
from netproof.claims.compiler import linear_specification
from netproof.claims.endings import with_own_values
from netproof.claims.problem import Problem
from netproof.claims.statement import Statement
from netproof.formats.specifications import problem_of, without_collection
from netproof.formats.toml.draft import Draft
from netproof.formats.wording.arithmetics import ArithmeticWords, seen_notes
from netproof.model.clock import time_limit
from netproof.model.errors import InputError
from netproof.model.evidence import Evidence
from netproof.model.specification import Specification
from netproof.model.verdict import Arithmetic
from netproof.runtimes.model import Model
from netproof.search.inner_points import inner_points
from netproof.search.options import Deadline, Options
from netproof.search.prover import TIME_RAN_OUT

Limits = tuple[Fraction | None, ...]
_OVER_STEPS = 2.0**-10  # of a value's width
_GRACE = 0.5  # seconds past the timeout, for the work that even the roughest bounds need


@dataclass(frozen=True)
class Ranges:
    """An entry for each name. The bounds hold on every region, in each of the arithmetics."""

    arithmetics: tuple[Arithmetic, ...]
    names: tuple[str, ...]
    lower: Limits  # proved; None where no bound could be
    upper: Limits
    least_seen: Limits  # at some point of the regions; None if there was no finite value
    greatest_seen: Limits
    finished: bool  # whether more time would be of no use
    interrupted: bool
    function_error: Fraction | None  # None if no bound depends on it
    notes: tuple[str, ...]
    heading: str = field(repr=False)  # the arithmetics as people read them, such as "int8"

    def __bool__(self) -> bool:
        """Whether every bound was proved."""
        return None not in self.lower + self.upper


def output_ranges(
    model: loading.ModelSources,
    specification: loading.SpecificationSource,
    tensor: loading.Tensor,
    arithmetic: str | None,
    options: Options,
    runtime: str | None = None,
) -> Ranges:
    """The settings are those of `netproof.ranges`."""
    claim = loading.read_claim(source := loading.parsed(specification, needs_claim=False))
    models = _models(model, claim, tensor, source, runtime)
    stated = claim if isinstance(claim, Specification) else claim.alone
    bare = Specification(models[0].inputs, models[0].outputs, (), scores=stated.scores)
    if isinstance(claim, Specification):
        bare = replace(claim, regions=(), names=None)
    bare = replace(bare, float32_query=stated.float32_query)
    wanted = _possible(arithmetic, models, bare)
    deadline = Deadline(options.timeout)
    found, latest = _Found(_names(claim, models)), Deadline(deadline.left + _GRACE)
    try:
        queries = list[RangeQuery]()
        if isinstance(claim, Draft) and claim.alone.is_continuous:
            with claim.naming():
                found.add_continuous(claim.statement(*models), models, wanted, options)
        else:
            with time_limit(options.timeout):
                queries = _queries(claim, models, deadline)
        for number, own in enumerate(queries):
            if number:
                latest.notice()
            share = deadline.left / (len(queries) - number) * (not found.interrupted)
            limited = replace(options, timeout=options.timeout and share)
            found.add(own, wanted, limited, deadline, own is queries[-1])
    except TimeoutError:
        found.is_whole, found.finished, found.obstacle = False, False, TIME_RAN_OUT
    lower, upper, least, greatest = zip(*found.hulls(), strict=True)
    first = found.first or Problem.of(models[0], bare)
    rows = replace(first.specification, float32_query=bare.float32_query, notes=())
    about = replace(first, specification=rows)
    notes = [*caveats(about, wanted, options.function_error, options.assume), *found.remarks]
    notes += seen_notes(models, wanted, "A value that was seen is that of either")
    if None in lower + upper:
        notes.append(f"Some bounds could not be proved: {found.obstacle}.")
    return Ranges(
        wanted,
        tuple(found.rows),
        *(lower, upper, least, greatest),
        found.finished,
        found.interrupted,
        options.function_error if assumes_function_error(about, wanted) else None,
        tuple(notes),
        ArithmeticWords.of(models).names(wanted),
    )


class _Found:
    """The extents of the queries so far, by name."""

    def __init__(self, names: Iterable[str]) -> None:
        self.rows: dict[str, list[Extent]] = {name: [] for name in names}
        self.first: Problem | None = None
        self.remarks: dict[str, None] = {}
        self.is_whole = True  # whether every region counts, so that the bounds are proved
        self.finished, self.interrupted, self.obstacle = True, False, ""

    def add(
        self,
        query: RangeQuery,
        wanted: tuple[Arithmetic, ...],
        options: Options,
        deadline: Deadline,
        is_last: bool,
    ) -> None:
        problem, _, labels = query
        share, known = Deadline(options.timeout), inhabitants(problem, wanted, options)
        if known.empty and problem.specification.disjuncts and (self.first or not is_last):
            return
        known.require_none_empty()
        self.first = self.first or problem
        if known.missing and not deadline.left:
            raise TimeoutError
        judge = Judge(problem, options.granted, options.jobs)
        objections, remarks = judge.objections(wanted, known.added_to(Evidence()))
        self.remarks |= dict.fromkeys(remarks)
        if objection := next(iter(objections.values()), None):
            self.is_whole, self.obstacle = False, objection
        # Only the extremes over all steps are asked for, so a loop's steps need less precision.
        kinds = {name: kind for kind, name in enumerate(dict(labels))}
        precision = PRECISION if len(kinds) == len(labels) else _OVER_STEPS
        aim = Aim(precision, [kinds[name] for name, _ in labels], is_joint=True)
        left = options.timeout and share.left if self.is_whole else 0
        with time_limit(deadline.left):
            outcome = extents(query, judge, frozenset(wanted), replace(options, timeout=left), aim)
        for (name, _), row in zip(labels, outcome.rows, strict=True):
            self.rows.setdefault(name, []).append(row)
        if self.is_whole and any(None in row[:2] for row in outcome.rows):
            self.obstacle = self.obstacle or outcome.obstacle
        self.finished = not self.is_whole or (self.finished and outcome.is_finished)
        self.interrupted |= outcome.interrupted

    def add_continuous(
        self,
        statement: Statement,
        models: Sequence[Model],
        wanted: tuple[Arithmetic, ...],
        options: Options,
    ) -> None:
        from netproof.analyses.continuous.ranges import continuous_bounds

        found = continuous_bounds(statement, models, wanted, options, _OVER_STEPS)
        self.rows = {name: [row] for name, row in zip(found.names, found.extents(), strict=True)}
        self.first, self.remarks = found.problem, dict.fromkeys(found.notes)
        self.finished, self.interrupted, self.obstacle = (
            found.is_finished,
            found.interrupted,
            found.obstacle,
        )

    def hulls(self) -> Iterator[Extent]:
        for rows in self.rows.values():
            yield _hull(rows + [Extent(None, None, None, None)] * (not self.is_whole))


def _models(
    model: loading.ModelSources,
    claim: Specification | Draft,
    tensor: loading.Tensor,
    source: loading.ParsedClaim,
    runtime: str | None,
) -> Sequence[Model]:
    """With the outputs whose ranges are meant."""
    if loading.query_in(source):
        models = loading.models_of_query(model, source, tensor, runtime)
        with loading.naming_source(source):
            return [with_own_values(each, "a range", False, True) for each in models]
    if isinstance(claim, Draft):
        models = loading.models_for(claim, loading.load_for(claim, model, tensor), runtime)
        with claim.naming():
            if claim.alone.is_forever:
                raise InputError('steps: a range needs a number of steps, not "forever"')
            return [with_own_values(each, "a range", claim.alone.scores) for each in models]
    loaded = problem_of(replace(claim, regions=()), loading.load(model, tensor, runtime)).model
    with loading.naming_source(source):
        return [with_own_values(loaded, "a range", claim.scores, claim.disjuncts)]


def _names(claim: Specification | Draft, models: Sequence[Model]) -> Iterator[str]:
    names = claim.alone.names if isinstance(claim, Draft) else claim.naming
    return map(names.output, range(models[0].outputs))


def _queries(
    claim: Specification | Draft, models: Sequence[Model], deadline: Deadline
) -> list[RangeQuery]:
    """One for all regions of a linear claim, and else one for each."""
    model = models[0]
    if isinstance(claim, Specification):
        claim = Problem.of(model, claim).specification
        inner = inner_points(claim, Deadline(deadline.left + _GRACE))
        regions = tuple(r for n, r in enumerate(claim.regions) if inner.get(n, True))
        return [output_query(model, replace(claim, regions=regions))]
    with claim.naming(), without_collection():
        statement = claim.statement(*models)
        if linear := linear_specification(measuring(statement)):
            return [output_query(model, linear)]
        queries = [range_query(statement, part, models) for part in statement.parts]
    if not statement.is_query:
        return queries
    ample = Deadline(deadline.left + _GRACE)
    points = (inner_points(q.problem.specification, ample, needs_one=False) for q in queries)
    return [q for q, inner in zip(queries, points, strict=True) if all(inner.values())] or queries


def _hull(rows: list[Extent]) -> Extent:
    lower, upper, least, greatest = (
        [x for x in c if x is not None] for c in zip(*rows, strict=True)
    )
    return Extent(
        min(lower) if len(lower) == len(rows) else None,
        max(upper) if len(upper) == len(rows) else None,
        min(least, default=None),
        max(greatest, default=None),
    )


def _possible(
    choice: str | None, models: Sequence[Model], claim: Specification
) -> tuple[Arithmetic, ...]:
    wanted = arithmetics_for(choice, claim, models)
    refusal = next(filter(None, (model.float32_refusal for model in models)), None)
    is_asked = choice is not None or claim.float32_query is not None
    if refusal and (Arithmetic.FLOAT32 in wanted or not is_asked):
        name = ArithmeticWords.of(models).name(Arithmetic.FLOAT32)
        raise InputError(
            f"there is no {name} range: {refusal}. For the reals alone, give --arithmetic real"
        )
    return wanted
