"""A claim as a value of the type in `Statement/Claim.lean`. This is trusted."""

from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

from netproof.claims.problem import Problem
from netproof.exporting.lean import outcome
from netproof.exporting.lean.derivation import Derivation, Mismatch, of_loop, of_pair
from netproof.exporting.lean.models import graph_term, is_plain, network_term, region_term
from netproof.exporting.lean.outcome import Theorem
from netproof.exporting.lean.programs import program_terms
from netproof.exporting.lean.terms import LeanValue, call
from netproof.exporting.lean.written import WrittenLoop, written_pair
from netproof.model.errors import InputError
from netproof.model.network import Network
from netproof.model.specification import Specification
from netproof.model.verdict import Arithmetic


class StatedClaim(NamedTuple):
    term: LeanValue
    theorems: Mapping[Arithmetic, Theorem]
    derivation: Derivation | None = None  # if the certificate is about another graph
    lengths: tuple[int | None, ...] = ()  # of a loop, by region; None is forever


def as_compiled(
    network: Network, claim: Specification, function_error: Fraction, has_codes: bool
) -> StatedClaim:
    """About the very graph that a certificate is; with `has_codes`, about its integer program."""
    regions = list(map(region_term, claim.regions))
    if is_plain(network):
        return StatedClaim(call("network", network_term(network), regions), outcome.THEOREMS)
    graph = graph_term(network, function_error)
    if has_codes:
        term = call("integer", program_terms(network, claim.regions), graph, regions)
        return StatedClaim(term, outcome.INTEGER_THEOREMS)
    return StatedClaim(call("graph", graph, regions), outcome.GRAPH_THEOREMS)


def as_written(proved: Problem, function_error: Fraction, is_rounded: bool) -> StatedClaim | None:
    """For two runs or a loop in discrete time, if the proof's graph can be derived from that."""
    graph, regions = proved.graph, proved.specification.regions
    if not graph or graph.statement.is_continuous:
        return None
    with suppress(Mismatch, InputError):
        if graph.statement.loop:
            if not (written := WrittenLoop.of(graph, is_rounded)).is_faithful:
                return None
            term = written.term(graph, regions, function_error)
            lengths = tuple(part.steps for part in graph.statement.parts)
            derived = of_loop(graph, written)
            return StatedClaim(term, outcome.LOOP_THEOREMS, derived, lengths)
        if graph.statement.is_pair:
            pair = (writer := written_pair(graph)).term(graph.network.outputs, function_error)
            term = call("graph", pair, list(map(region_term, regions)))
            return StatedClaim(term, outcome.PAIR_THEOREMS, of_pair(graph, writer))
    return None
