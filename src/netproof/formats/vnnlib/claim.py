"""The claim that a query amounts to: linear rows on one run, or a statement to be compiled."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from netproof.claims.logic.formula import Formula, RowPool
from netproof.claims.statement import Statement
from netproof.formats.toml.draft import Draft, not_linear
from netproof.formats.vnnlib.declarations import Interface, size_of
from netproof.formats.vnnlib.nonlinear import is_nonlinear
from netproof.formats.vnnlib.query import Query
from netproof.formats.vnnlib.regions import Disjuncts, disjuncts_of, unsatisfiable_region
from netproof.formats.vnnlib.runs import Arrangement, arranged
from netproof.formats.vnnlib.statements import StatementWriter, called_networks
from netproof.formats.vnnlib.ties import Ties
from netproof.formats.vnnlib.whole_numbers import on_whole_inputs
from netproof.model.errors import InputError
from netproof.model.specification import Specification
from netproof.runtimes.model import Model

_FLOAT32_NOTE = "The query is in float32, so its own constants and arithmetic are rounded too."
_HIDDEN_NOTE = (
    "The query is about a run that gives the hidden tensors as further outputs. A run that does "
    "not may fuse their nodes, and round differently."
)


class QueryDraft(Draft):
    """Its sizes are its own. The statement names every output, so it is written only on demand."""

    def __init__(self, found: Arrangement, path: Path | None, query: Query) -> None:
        self._found, self._path, self._query = found, path, query

    @cached_property
    def alone(self) -> Statement:  # type: ignore[override]
        found, notes = self._found, _notes(self._query, self._found.disjuncts)
        if found.is_pair:
            first, second = (run.network.name for run in found.runs)
            notes.insert(0, f"The first run is that of {first}, and the second that of {second}.")
        return StatementWriter(found).statement(self._query.is_float32, notes)

    def statement(self, model: Model, *further: Model) -> Statement:
        sources = (network.source for network in _networks_of(self._found))
        by_source = dict(zip(sources, (model, *further), strict=False))
        models = [by_source.get(run.network.source) for run in self._found.runs]
        if not all(models):
            return self.alone
        return on_whole_inputs(self.alone, self._found, list(filter(None, models)))

    def claim(self) -> "QueryDraft":
        return self

    def linear(self) -> Specification:
        raise not_linear(self.alone, "this")


class ReducedQuery(NamedTuple):
    query: Query
    claim: Specification | QueryDraft
    ties: Ties
    networks: Sequence[Interface]  # whose models the claim takes, in its order
    chosen: Sequence[int]  # the keys of the inputs that a counterexample lists

    @property
    def is_whole(self) -> bool:
        """Whether the claim alone has all that a model must be checked against."""
        claim = self.claim
        return isinstance(claim, Specification) and bool(
            claim.shapes or not self.query.is_version_2
        )


def reduced(query: Query, path: Path | None = None) -> ReducedQuery:
    interfaces = query.interfaces
    first, *others = networks = tuple(interfaces.networks.values())
    if not (others or query.terms or interfaces.hidden_read(first)):
        disjuncts = disjuncts_of(query.formula, size_of(first.inputs), query.rows, interfaces.name)
        claim = _direct(query, first, disjuncts, query.formula, query.rows)
        if query.is_version_2 and len(first.inputs) == len(first.outputs) == 1:
            claim = replace(claim, shapes=(first.inputs[0].shape, first.outputs[0].shape))
        return ReducedQuery(query, claim, Ties(networks, {}), networks, first.input_keys)
    if query.is_version_2:
        interfaces.require_inputs_used()
    found = arranged(query)
    first, regions = found.runs[0].network, found.disjuncts.regions
    read = (
        ~i for region in regions for case in region.cases for row in case for i, _ in row.outputs
    )
    has_terms = found.terms.must_be_finite or any(map(is_nonlinear, read))
    if not regions or not (found.runs[1:] or has_terms):
        claim = _direct(query, first, found.disjuncts, found.formula, found.rows)
        return ReducedQuery(query, claim, found.ties, [first], first.input_keys)
    in_pair = [key for run in found.runs for key in run.network.input_keys]
    draft, chosen = QueryDraft(found, path, query), in_pair if found.is_pair else found.free
    return ReducedQuery(query, draft, found.ties, _networks_of(found), chosen)


def _networks_of(found: Arrangement) -> list[Interface]:
    first, last = found.runs[0].network, found.runs[-1].network
    if found.is_pair:
        return [first, last] if first.source != last.source else [first]
    return [first, *map(found.interfaces.networks.__getitem__, called_networks(found).values())]


def _direct(
    query: Query, network: Interface, disjuncts: Disjuncts, formula: Formula, rows: RowPool
) -> Specification:
    """The standard of version 2.0 makes a query with no disjuncts `unsat`. Version 1.0 has none."""
    inputs, outputs = (
        size_of(network.inputs),
        network.outputs + query.interfaces.hidden_read(network),
    )
    if not (disjuncts.regions or query.is_version_2):
        raise InputError(f"the region is empty, so there is nothing to prove: {disjuncts.cause}")
    x, y = (", then ".join(tensor.name for tensor in side) for side in (network.inputs, outputs))
    has_several = query.is_version_2 and len(network.inputs + outputs) > 2
    numbering = [f"The inputs are the elements of {x}. The outputs are those of {y}."] * has_several
    return Specification(
        inputs,
        size_of(outputs),
        disjuncts.regions or (unsatisfiable_region(formula, inputs, rows),),
        query.is_float32,
        (*_notes(query, disjuncts), *numbering),
        disjuncts=True,
        scores=False,
    )


def _notes(query: Query, disjuncts: Disjuncts) -> list[str]:
    rounded = (
        [_FLOAT32_NOTE, *[_HIDDEN_NOTE] * query.interfaces.uses_hidden] if query.is_float32 else []
    )
    return [*disjuncts.notes, *rounded]
