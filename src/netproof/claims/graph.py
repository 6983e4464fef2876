"""The network that a claim is compiled into, with what is needed to tell its runs by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from netproof.claims.logic.linear import Linear
from netproof.claims.logic.orders import Run
from netproof.claims.program import STATE, Node
from netproof.claims.statement import Statement
from netproof.claims.twins import Copy
from netproof.model.network import Network
from netproof.model.specification import Case, Region, Row, Specification
from netproof.runtimes.model import Model

NOT_FINITE = "every output of the model is finite"  # the condition that every claim has
ENCLOSED = "the run is in the boxes of the discretisation"  # and that of each in continuous time
EVENTUALLY = "eventually"  # begins the text of a condition that had to be true at some step


class Premise(Row):
    """A row from `where` that cannot be a constraint. It comes first in each of its cases."""

    __slots__ = ()


class GraphRows(Specification):
    """A compiled claim. Its rows read the graph's outputs, so they say nothing about a model's."""


def premises_of(region: Region) -> list[Case]:
    """The ways of meeting its `where`; none if its box and constraints say it all."""
    ways = ([row for row in case if type(row) is Premise] for case in region.cases)
    distinct = {tuple(map(id, way)): way for way in ways}  # equal premises are one object
    return [] if () in distinct else list(map(tuple, distinct.values()))  # all points meet ()


class ViolatedCondition(NamedTuple):
    """What it means that a case is met."""

    step: int  # the last that it is about; 1 for a pair
    text: str | None  # the condition that is false; None if a run has not come back to its region
    substep: int | None = None  # in continuous time, of the period that begins at `step`


State = Mapping[str, Linear]  # the named values of one step or one run, as in `Program`


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClaimGraph:
    network: Network  # from the inputs of `graph_inputs.py` to the values that rows read
    statement: Statement
    models: tuple[Model, ...]  # the model, any other, and those that terms call
    endings: Mapping[int, Model]  # by model, the final softmax that gives its p0, p1, ...
    nodes: tuple[Node, ...]
    output_keys: tuple[int, ...]
    variables: Mapping[int, int]  # by key, of the nodes that have a unit
    copies: Mapping[int, Sequence[Sequence[Copy]]]  # as in `Layout`
    states: tuple[State, ...]
    violated_conditions: tuple[tuple[ViolatedCondition, ...], ...]  # by region and case
    has_choices: bool  # if so, it computes the claim's terms only within the regions' bounds
    runs: tuple[Run, ...] = ()  # those whose own outputs rows compare, past the model's ending
    needed: tuple[Linear, ...] = ()  # as in `Statement`
    # In continuous time, by input: the period, the sub-step or -1 for the sample, and which it is.
    disturbed: Mapping[int, tuple[int, int, int]] = field(default_factory=dict)

    @property
    def steps(self) -> int:
        """Of a loop."""
        return max((node.step + 1 for node in self.nodes if node.kind == STATE), default=0)
