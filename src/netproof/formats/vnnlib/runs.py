"""A query with its tied inputs put in: runs of networks, on regions of the inputs that are left.

Those inputs are counted anew, beginning with all of the first network's. Output k of run r is
output `r·STRIDE + k`, with hidden tensors after the network's own outputs. Networks that are
`equal-to` each other share a run if they have the same inputs.

Two runs of one size whose inputs are tied become a pair. A tied input of the second is then
replaced by its change, which is what lets twins bound the difference of the outputs.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from netproof.claims.logic import linear
from netproof.claims.logic.formula import Formula, RowPool
from netproof.claims.logic.linear import ONE, Linear
from netproof.formats.vnnlib.declarations import MAX_VARIABLES, Interface, Interfaces, size_of
from netproof.formats.vnnlib.nonlinear import NonlinearTerms, Substitution, comparisons_in
from netproof.formats.vnnlib.query import Query
from netproof.formats.vnnlib.regions import Disjuncts, disjuncts_of
from netproof.formats.vnnlib.ties import Ties, bounds_of, ties_of, with_implied
from netproof.model.specification import Row

STRIDE = MAX_VARIABLES


class NetworkRun(NamedTuple):
    network: Interface
    inputs: tuple[Linear, ...]


@dataclass(frozen=True)
class Arrangement:
    interfaces: Interfaces
    ties: Ties
    runs: tuple[NetworkRun, ...]
    formula: Formula
    rows: RowPool
    terms: NonlinearTerms
    is_pair: bool = False
    changes: Mapping[int, int] = field(default_factory=dict)  # by key, the input that it moves

    @cached_property
    def free(self) -> list[int]:
        """The query's key of each input."""
        return self.ties.free_inputs

    @cached_property
    def disjuncts(self) -> Disjuncts:
        found = disjuncts_of(self.formula, len(self.free), self.rows, self.input_name)
        return found.without_contradictions()

    def input_name(self, key: int) -> str:
        return self.interfaces.name(self.free[key])

    def outputs(self, run: int) -> int:
        network = self.runs[run].network
        return size_of(network.outputs + self.interfaces.hidden_read(network))

    def output_name(self, run: int, place: int) -> str:
        """No two are the same, though a hidden tensor may be declared by an equal network."""
        network = self.runs[run].network
        if (beyond := place - size_of(network.outputs)) >= 0:
            for tensor in self.interfaces.hidden_read(network):
                if beyond < tensor.size:
                    own = next((t for t in network.hidden if t.node == tensor.node), None)
                    return (own or tensor).element(beyond) + f" of {network.name}" * (not own)
                beyond -= tensor.size
        return self.interfaces.name(~(network.first_output + place))


def arranged(query: Query) -> Arrangement:
    ties = ties_of(query)
    while True:
        found = _as_pair(_with_ties(query, ties))
        regions, free = found.disjuncts.regions, found.free
        unmoved: dict[int, Linear] = {
            free[key]: {free[i]: ONE}
            for key, i in found.changes.items()
            if regions and not any(region.lower[key] or region.upper[key] for region in regions)
        }
        if not unmoved:
            return found
        ties = Ties(ties.order, {**ties.definitions, **unmoved})


def _with_ties(query: Query, ties: Ties) -> Arrangement:
    interfaces, runs, run_of = query.interfaces, list[NetworkRun](), dict[str, int]()
    places = {key: place for place, key in enumerate(ties.free_inputs)}

    def of_variable(key: int) -> Linear:
        if key >= 0:
            return {places[key]: ONE} if key in places else put_in(ties.definitions[key])
        network, tensor, offset = interfaces.locate(key)
        if tensor.node is None:
            place = ~key - network.first_output
        else:
            hidden = interfaces.hidden_read(network)
            before = hidden[: [each.node for each in hidden].index(tensor.node)]
            place = size_of(network.outputs + before) + offset
        return {~(run_of[network.name] * STRIDE + place): ONE}

    put_in = Substitution(query.terms, of_variable)
    for network in ties.order:
        inputs = tuple(put_in({key: ONE}) for key in network.input_keys)
        known = [(run.network.source, run.inputs) for run in runs]
        if (own := (network.source, inputs)) not in known:
            runs.append(NetworkRun(network, inputs))
        run_of[network.name] = [*known, own].index(own)
    formula, rows, terms = put_in.formula(query.formula), put_in.rows, put_in.terms
    formula = with_implied(formula, terms, rows)
    return Arrangement(interfaces, ties, tuple(runs), formula, rows, terms)


def _as_pair(found: Arrangement) -> Arrangement:
    """Or as it is, unless at least half of the inputs are tied."""
    if len(found.runs) != 2 or found.outputs(0) != found.outputs(1):
        return found
    first, second = found.runs
    if (count := len(first.inputs)) != len(second.inputs):
        return found
    places = {key: place for place, key in enumerate(found.free)}
    own = {places[key]: i for i, key in enumerate(second.network.input_keys) if key in places}
    shifts = (linear.difference(b, a) for a, b in zip(first.inputs, second.inputs, strict=True))
    shifted = sum(linear.constant_value(shift) is not None for shift in shifts)
    compared, bounds = _differences_in(found.formula), bounds_of(found.formula)

    def is_fixed(key: int) -> bool:
        return key in bounds and ~key in bounds and bounds[key].value == bounds[~key].value

    changes = {k: i for k, i in own.items() if (i, k) in compared or (is_fixed(i) and is_fixed(k))}
    if shifted + len(own) < count or 2 * (shifted + len(changes)) < count:
        return found
    put_in = Substitution(
        found.terms, lambda key: {key: ONE, changes[key]: ONE} if key in changes else {key: ONE}
    )
    runs = first, second._replace(inputs=tuple(map(put_in, second.inputs)))
    formula, rows, terms = put_in.formula(found.formula), put_in.rows, put_in.terms
    return replace(
        found, runs=runs, formula=formula, rows=rows, terms=terms, is_pair=True, changes=changes
    )


def _differences_in(formula: Formula) -> set[tuple[int, int]]:
    """The pairs of inputs whose difference it compares with a constant."""
    rows = (row for row in comparisons_in(formula) if isinstance(row, Row) and not row.outputs)
    pairs = (row.inputs for row in rows if len(row.inputs) == 2)
    return {(i, k) for (i, a), (k, b) in pairs if a == -b}
