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
from netproof.formats.onnx.outputs import choice_hint
from netproof.formats.reading import MEBIBYTE, read_text
from netproof.formats.toml.draft import Draft, read_toml
from netproof.formats.vnnlib.declarations import Interface
from netproof.formats.vnnlib.query import parse_query, specification_of
from netproof.formats.wording.rows import row_text
from netproof.model.errors import InputError, naming
from netproof.model.specification import Shape, Specification
from netproof.runtimes.model import Model

MAX_VNNLIB_BYTES = 128 * MEBIBYTE
MAX_TOML_BYTES = 16 * MEBIBYTE


class ClaimFile(NamedTuple):
    """All that one reading of a file gives. Jobs take it in place of its path."""

    path: Path | None  # None for a dictionary
    claim: Specification | Draft
    domain: Box | None = None  # of a TOML file; one pair for all if a model gives the sizes
    interface: Interface | None = None  # the network that a VNN-LIB 2.0 query declares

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
        query = parse_query(read_text(path, MAX_VNNLIB_BYTES))
        interface = query.variables if isinstance(query.variables, Interface) else None
        return ClaimFile(path, specification_of(query), interface=interface)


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
    if (claim.inputs, claim.outputs) != (model.inputs, model.outputs):
        raise InputError(
            f"the sizes do not fit: the specification has {claim.inputs} inputs and "
            f"{claim.outputs} outputs, but the model has {model.inputs} and "
            f"{model.outputs}; check that the two belong together{_tensor_hint(model)}"
        )
    if names := claim.names:
        from netproof.formats.onnx.labels import require_same_order

        require_same_order(names.inputs, names.outputs, model)
    if claim.shapes is not None:
        _check_shapes(claim.shapes, model)
    orders = (problem := Problem.of(model, claim)).orders
    if not (row := orders and orders.row_beyond_order(claim.cases)):
        return problem
    use = f"'{row_text(row, claim.naming, negated=True)}'"
    return Problem.of(with_own_values(model, use, claim.scores, claim.disjuncts), claim)


def _tensor_hint(model: Model) -> str:
    if model.head == "ArgMax":
        return f". Its final ArgMax chooses among {model.outputs} scores, which a claim counts"
    return f". {choice_hint(model.tensors)}" if model.has_choice else ""


def _check_shapes(declared: tuple[Shape, Shape], model: Model) -> None:
    """Axes of size 1 may differ, as a batch of one is often left out."""
    if model.head == "ArgMax":
        raise InputError(
            "the model's output is the index that its final ArgMax chooses, not the declared "
            "tensor; export the model without it, or state the claim in TOML, as a class"
        )
    stored = {"input": model.input_shapes, "output": model.output_shapes}
    for shape, (kind, shapes) in zip(declared, stored.items(), strict=True):
        if shapes and list(map(_long_axes, shapes)) != [_long_axes(shape)]:
            actual = " and ".join(str(list(each)) for each in shapes)
            raise InputError(
                f"the query declares one {kind} of shape {list(shape)}, but the model has "
                f"{actual}; declare the model's shape or, for several tensors, use VNN-LIB 1.0"
            )


def _long_axes(shape: Shape) -> list[int]:
    return [size for size in shape if size != 1]
