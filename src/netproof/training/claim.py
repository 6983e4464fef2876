"""A claim as training sees it: rows on the model, or on terms in one or two runs of it."""

from dataclasses import dataclass, replace
from typing import Self

from netproof.claims.compiled_problem import compile_problem
from netproof.claims.graph import ClaimGraph, premises_of
from netproof.claims.problem import Problem
from netproof.model.errors import InputError
from netproof.model.specification import Region, Specification


@dataclass(frozen=True, eq=False)
class TrainingClaim:
    rows: Specification  # on the graph, if there is one
    first_run: Specification  # whose regions say where the model's inputs are
    graph: ClaimGraph | None = None  # with its runs side by side

    @property
    def has_premises(self) -> bool:
        """Whether it claims nothing of some parts of the first run's boxes."""
        pairs = zip(self.first_run.regions, self.rows.regions, strict=True)
        return any(first.constraints or first.ball or premises_of(own) for first, own in pairs)

    @classmethod
    def of(cls, problem: Problem) -> Self:
        if problem.graph is None:
            return cls(problem.specification, problem.specification)
        if problem.is_loop:
            raise InputError(
                "the claim is about a closed loop, and train takes only claims about one or two "
                "runs of the model; use verify, check, margin, range, lean, report, export or batch"
            )
        apart = compile_problem(problem.graph.statement, problem.models, runs_apart=True)
        inputs, outputs = problem.model.inputs, problem.model.outputs
        regions = tuple(_within(inputs, region) for region in apart.specification.regions)
        return cls(apart.specification, Specification(inputs, outputs, regions), apart.graph)


def _within(inputs: int, region: Region) -> Region:
    """Without its cases, and without the graph's inputs that follow the model's."""
    return replace(
        region,
        lower=region.lower[:inputs],
        upper=region.upper[:inputs],
        cases=(),
        constraints=tuple(r for r in region.constraints if all(i < inputs for i, _ in r.inputs)),
        integers=tuple(i for i in region.integers if i < inputs),
        one_hot=tuple(group for group in region.one_hot if max(group) < inputs),
    )
