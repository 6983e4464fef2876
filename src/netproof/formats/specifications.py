"""Loading a specification from VNN-LIB or TOML, and fitting it to a network."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from netproof.claims.endings import require_scores, with_own_values
from netproof.claims.logic.boxes import Box
from netproof.claims.problem import Problem
from netproof.formats.models import fitted_to
from netproof.formats.reading import MEBIBYTE, read_text
from netproof.formats.toml.draft import Draft, read_toml
from netproof.formats.vnnlib.claim import ReducedQuery, reduced
from netproof.formats.vnnlib.networks import require_shapes, require_sizes
from netproof.formats.vnnlib.query import parse_query
from netproof.formats.wording.rows import row_text
from netproof.model.errors import naming
from netproof.model.specification import Specification
from netproof.runtimes.model import Model

MAX_VNNLIB_BYTES = 128 * MEBIBYTE
MAX_TOML_BYTES = 16 * MEBIBYTE


class ClaimFile(NamedTuple):
    """All that one reading of a file gives. Jobs take it in place of its path."""

    path: Path | None  # None for a dictionary
    claim: Specification | Draft
    domain: Box | None = None  # of a TOML file; one pair for all if a model gives the sizes
    query: ReducedQuery | None = None  # of VNN-LIB, unless it is version 1.0 and linear

    def domain_for(self, inputs: int, model: Model | None = None) -> Box | None:
        """A claim that uses the names or the categories of its model needs that."""
        if isinstance(draft := self.claim, Draft) and draft.alone.lacking:
            return (draft.statement(model) if model else draft.whole()).domain
        return self.domain * inputs if self.domain and len(self.domain) == 1 else self.domain


def read_claim_file(path: Path, needs_claim: bool = True) -> ClaimFile:
    """A file named `.toml` or `.toml.gz` is TOML, and any other VNN-LIB."""
    with naming(path), without_collection():
        if path.name.lower().removesuffix(".gz").removesuffix(".txt").endswith(".toml"):
            draft = read_toml(read_text(path, MAX_TOML_BYTES), path, needs_claim)
            return ClaimFile(path, draft.claim(), draft.alone.domain)
        found = reduced(parse_query(read_text(path, MAX_VNNLIB_BYTES)), path)
        is_kept = found.query.is_version_2 or not found.is_whole
        return ClaimFile(path, found.claim, query=found if is_kept else None)


@contextmanager
def without_collection() -> Iterator[None]:
    """For work that makes millions of objects, whose time looking for cycles would double."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def problem_of(claim: Specification, model: Model) -> Problem:
    """On the reading that the claim is about: one row of a batch, or with its softmax computed.
    A claim of other sizes, names or shapes is refused."""
    require_scores(model := fitted_to(claim.inputs, model), claim.scores)
    require_sizes(claim.inputs, claim.outputs, model)
    if names := claim.names:
        from netproof.formats.onnx.labels import require_same_order

        require_same_order(names.inputs, names.outputs, model)
    if claim.shapes is not None:
        require_shapes(claim.shapes[:1], claim.shapes[1:], model)
    orders = (problem := Problem.of(model, claim)).orders
    if not (row := orders and orders.row_beyond_order(claim.cases)):
        return problem
    use = f"'{row_text(row, claim.naming, negated=True)}'"
    return Problem.of(with_own_values(model, use, claim.scores, claim.disjuncts), claim)
