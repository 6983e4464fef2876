"""Everything that a report shows about one problem, and the time for what it adds to a verdict."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from netproof.analyses.inhabitants import inhabitants
from netproof.analyses.margin import Margin, margin, slack_at
from netproof.analyses.verify import Verified
from netproof.checker.budget import Budget
from netproof.checker.door import Judge
from netproof.claims.evaluation import MOST_EXACT_PRODUCTS
from netproof.claims.problem import Problem
from netproof.exporting.lean.outcome import LeanProof
from netproof.formats.wording.arithmetics import ArithmeticWords
from netproof.model.clock import time_limit
from netproof.model.errors import InputError
from netproof.model.evidence import Evidence
from netproof.model.specification import hull_of
from netproof.model.verdict import Arithmetic, Counterexample, Verdict
from netproof.report.assumptions import AssumedFact, assumed, flagged
from netproof.report.examples import Example, examples
from netproof.report.repeat import Sources
from netproof.search.cells import proof_cells
from netproof.search.options import Deadline, Options

_FLOAT32 = Arithmetic.FLOAT32
_GRACE = 0.25  # seconds past the timeout, in which a small claim gets all that a report adds
_SECONDS_PER_LAYER, _SECONDS_PER_PRODUCT, _SECONDS_PER_EXACT_PRODUCT = 1e-3, 2e-8, 1e-6
_MARGIN_SECONDS = 5.0
_MARGIN_WIDTH = Fraction(1, 100)  # on a large network, further digits would take all those seconds
_MOST_CELL_BOUNDS = 200_000  # about 2 MB of the page
_MOST_BUDGET_NUMBERS, _MOST_BUDGET_PRODUCTS = 5_000_000, 10**9
_BUDGET_SECONDS = 2.0  # at about those limits


@dataclass(frozen=True)
class ReportFindings:
    verification: Verified
    sources: Sources
    examples: Mapping[Arithmetic, Example]
    assumed: Sequence[AssumedFact]  # by a proof in binary32 or, if there is none, over the reals
    slacks: Mapping[Arithmetic, Margin]
    budget: Budget | str  # over the hull of the regions, or why there is none
    cells: Sequence[tuple[Sequence[float], Sequence[float]]]  # the proof's boxes of input
    more_cells: bool  # whether the finest were left out, to keep the page small
    notes: Sequence[str]
    commands: Sequence[str] = ()
    lean: LeanProof | None = None  # None if Lean was not asked

    @property
    def problem(self) -> Problem:
        return self.verification.problem

    @property
    def for_page(self) -> dict[str, object]:
        problem = self.problem
        return dict(
            vars(self),
            problem=problem,
            words=ArithmeticWords.of(problem.models),
            network=problem.network,
            specification=problem.specification,
        )


def allowance(seconds_left: float | None) -> Deadline:
    return Deadline(math.inf if seconds_left is None else seconds_left + _GRACE)


def setup_seconds(problem: Problem) -> float:
    """About how long a search for bounds works before it first looks at the clock: one pass of
    the reference checker, and one exact run."""
    network = problem.network
    is_exact = problem.graph or network.products <= MOST_EXACT_PRODUCTS
    per_product = _SECONDS_PER_EXACT_PRODUCT if is_exact else _SECONDS_PER_PRODUCT
    return _SECONDS_PER_LAYER * len(network.layers) + per_product * network.products


def findings_of(
    verified: Verified, sources: Sources, options: Options, deadline: Deadline, has_map: bool
) -> ReportFindings:
    """All but what Lean adds, and the commands. Only a page that `has_map` draws the proof."""
    problem, certificate = verified.problem, verified.certificate
    most_cells, cells = max(_MOST_CELL_BOUNDS // (2 * problem.network.inputs), 1), []
    if certificate is not None and has_map:
        proved = problem.reduction_for(certificate)[0].specification
        cells = proof_cells(problem.network, proved, certificate, most_cells)
    judge, error = Judge(problem, options.granted, options.jobs), options.function_error
    return ReportFindings(
        verification=verified,
        sources=sources,
        examples=examples(verified, sources.model.sha256 and sources.model.name),
        assumed=assumed(problem.network, verified.assumptions, error, problem.orders)
        if verified.results.get(_FLOAT32)
        else flagged(verified.assumptions),
        budget=_budget(verified, replace(judge), options, deadline),
        slacks=_slacks(verified, judge, options, deadline),
        cells=[(lower, upper) for _, lower, upper in cells],
        more_cells=len(cells) == most_cells,
        notes=verified.notes,
    )


def _budget(verified: Verified, judge: Judge, options: Options, deadline: Deadline) -> Budget | str:
    """It follows every output back to every unit."""
    problem, network = verified.problem, verified.problem.network
    if problem.float32_refusal:
        return problem.float32_refusal
    if _FLOAT32 not in verified.results:
        return "only the reals were asked for"
    if problem.model.is_integer:
        return "an integer model's roundings are known exactly"
    size = network.outputs * max(
        network.starts[-1] / _MOST_BUDGET_NUMBERS, network.products / _MOST_BUDGET_PRODUCTS
    )
    if size > 1 or problem.graph:
        return "it would take long to work out for so large a model, and no verdict rests on it"
    if size * _BUDGET_SECONDS > deadline.left + 0.1 or not problem.is_compiled:
        return "the time ran out, and no verdict rests on it"
    known = inhabitants(problem, [_FLOAT32], replace(options, timeout=_MARGIN_SECONDS))
    return judge.budget(*hull_of(problem.specification.boxes), known.added_to(Evidence()))


def _slacks(
    verified: Verified, judge: Judge, options: Options, deadline: Deadline
) -> dict[Arithmetic, Margin]:
    """None of them contradicts its verdict: a violated claim's has a point that breaks it."""
    problem, results = verified.problem, verified.results
    if problem.is_forever:
        return {}
    searched = [name for place, name in enumerate(results) if results[name] or not place]
    shares, slacks = len(searched) + 2 * problem.is_loop, {}
    for arithmetic, result in results.items():
        found = None
        if arithmetic in searched:
            found = _margin(problem, judge, arithmetic, options, deadline, shares)
            shares -= 1
        if found and result:  # the verdict proves a slack of 0, even if the margin had no time to
            found = replace(found, lower=max(found.lower or Fraction(0), Fraction(0)))
        # In its few seconds the margin may not have come upon a point as bad as the verdict's.
        example = result.counterexample
        upper = _slack_at(problem, arithmetic, example) if example else None
        if example and upper is not None and (found is None or upper < found.upper):
            found = Margin(found.lower if found else None, upper, example.input, example.region)
        if found and (result.verdict is not Verdict.VIOLATED or found.upper <= 0):
            slacks[arithmetic] = found
    return slacks


def _margin(
    problem: Problem,
    judge: Judge,
    arithmetic: Arithmetic,
    options: Options,
    deadline: Deadline,
    shares: int,
) -> Margin | None:
    """In one of so many shares of the time that is left, if that is enough to begin."""
    seconds = min(deadline.left / shares - setup_seconds(problem), _MARGIN_SECONDS)
    if seconds <= 0:
        return None
    share = Deadline(seconds)
    try:
        with time_limit(seconds):
            measured = problem.with_slacks()
        own = judge if measured.network is problem.network else replace(judge, problem=measured)
        limited = replace(options, timeout=share.left)
        found = margin(measured, own, arithmetic, limited, _MARGIN_WIDTH)
    except (InputError, TimeoutError):  # a claim with no condition on the outputs has no margin
        return None
    if found.interrupted:
        deadline.cancel()
    return None if found.objection else found


def _slack_at(problem: Problem, arithmetic: Arithmetic, example: Counterexample) -> Fraction | None:
    """None if an output is not finite, or a case has no condition to measure."""
    has_softmax = problem.orders and problem.orders.runs[0].ending.softmax
    if problem.graph or (has_softmax and arithmetic is _FLOAT32):
        return None  # the outputs are those after the softmax, and a margin is about the scores
    region = problem.specification.regions[example.region].with_slacks()
    y = [value for value in example.output if isinstance(value, Fraction)]
    if region.measured is not None or len(y) < len(example.output) or not all(region.cases):
        return None
    if arithmetic is Arithmetic.REAL:
        return slack_at(problem, region, example.input, arithmetic)
    return min((max(row.value(example.input, y) for row in c) for c in region.cases), default=None)
