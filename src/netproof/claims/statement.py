"""A claim as its user stated it, with every name resolved."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from netproof.claims.logic.boxes import Box
from netproof.claims.syntax import Tree
from netproof.model.specification import Ball, Names
from netproof.runtimes.model import Model

USE_VERSION_2 = "put version = 2 at the top of the file"
CLAIMS_NOTHING = "it claims nothing; give it a class, or conditions that could fail"


class Kind(StrEnum):
    INPUT = "an input"
    OUTPUT = "an output"
    PROBABILITY = "a probability"
    STATE = "a state variable"
    DISTURBANCE = "a disturbance"
    DEFINED = "a definition"
    UNKNOWN = "a further variable"
    CONSTANT = "a constant"  # pi


class Symbol(NamedTuple):
    kind: Kind
    number: int  # its place among those of its kind


class Use(NamedTuple):
    symbol: Symbol
    is_primed: bool


@dataclass(frozen=True, eq=False, slots=True)
class Term:
    """A term or a condition."""

    key: str  # where it stands in the file
    text: str
    tree: Tree
    uses: Mapping[str, Use]  # by word
    kinds: frozenset[Kind]  # of what it depends on, through any definitions
    has_prime: bool  # likewise


NEVER = Term("", "0 > 1", [">", "0", "1"], {}, frozenset(), False)


@dataclass(frozen=True)
class Loop:
    state: tuple[str, ...]
    next: tuple[Term, ...]  # with a `period`, the derivative
    observe: tuple[Term, ...]
    disturbances: tuple[str, ...]
    disturbance_box: Box
    whole_disturbances: tuple[int, ...] = ()
    period: Fraction | None = None  # in continuous time, between runs of the model


@dataclass(frozen=True)
class StatedRegion:
    """A `[[region]]`."""

    name: str
    box: Box  # of the inputs and then any unknowns, or of a loop's first state
    where: tuple[Term, ...]
    conditions: tuple[Term, ...]
    label: int | None
    margin: Fraction | None
    change: Box | None
    steps: int | None  # None is forever, and 0 without a loop
    at_last: tuple[Term, ...]
    eventually: tuple[Term, ...] = ()
    ball: Ball | None = None
    # The inputs that the second run takes anew, between these bounds. `change` spans those too.
    anew: Mapping[int, tuple[Fraction, Fraction]] = field(default_factory=dict)

    @property
    def claims(self) -> tuple[Term, ...]:
        return *self.conditions, *self.at_last, *self.eventually

    @property
    def eventual_text(self) -> str:
        texts = dict.fromkeys(term.text for term in self.eventually)
        return " and ".join(f"({text})" if len(texts) > 1 else text for text in texts)

    def only(self, conditions: tuple[Term, ...]) -> "StatedRegion":
        """The same region, with these in place of all that it claims."""
        return replace(self, conditions=conditions, label=None, at_last=(), eventually=())


@dataclass(frozen=True)
class Statement:
    inputs: int | None  # None while it is left to a model. Boxes then have one pair for all.
    outputs: int | None
    names: Names
    definitions: Mapping[str, Term]
    loop: Loop | None
    other: Path | None
    tensor: str | int | None
    parts: tuple[StatedRegion, ...]
    domain: Box | None
    scores: bool | None = None  # as in `Specification`
    version: int = 2  # of the TOML format
    integers: tuple[int, ...] = ()  # places in the boxes, with all of `names.groups`
    networks: Mapping[str, Path | Model] = field(default_factory=dict)  # that terms call
    unknowns: tuple[str, ...] = ()  # real variables that are no inputs of the model
    infers_sets: bool = True  # whether a ball or whole numbers that `where` spells out are used
    lacking: str | None = None  # what only a model can say. Until then the boxes mean nothing
    # A VNN-LIB query's regions are disjuncts, and its networks' names stand in for their files.
    is_query: bool = False
    float32_query: bool | None = None  # these two are as in `Specification`
    notes: tuple[str, ...] = ()
    needed: tuple[Term, ...] = ()  # values that a counterexample must have, read by a row or not

    def name_in_box(self, place: int) -> str:
        if self.loop:
            return self.loop.state[place]
        beyond = place - (self.inputs or place + 1)
        return self.names.input(place) if beyond < 0 else self.unknowns[beyond]

    @property
    def own_models(self) -> int:
        """The model and any other. Those of `networks` come after them."""
        return 1 + (self.other is not None)

    @property
    def files(self) -> list[Path]:
        """Of the further models."""
        given = () if self.is_query else (self.other, *self.networks.values())
        return [path for path in given if isinstance(path, Path)]

    @property
    def is_pair(self) -> bool:
        return self.other is not None or any(part.change for part in self.parts)

    @property
    def is_forever(self) -> bool:
        return any(part.steps is None for part in self.parts)

    @property
    def is_continuous(self) -> bool:
        return bool(self.loop and self.loop.period)

    @property
    def terms(self) -> list[Term]:
        """All but the definitions."""
        terms = [t for part in self.parts for t in (*part.where, *part.claims)]
        return terms + ([*self.loop.next, *self.loop.observe] if self.loop else [])

    @property
    def trees(self) -> list[object]:
        """What every term says, what its words stand for, and how many each region has."""
        terms = *self.terms, *self.definitions.values()
        said = ((t.key, t.tree, sorted(t.uses.items())) for t in terms)
        return [list(self.networks), *said, [len(p.where + p.claims) for p in self.parts]]

    @property
    def uses_probabilities(self) -> bool:
        return any(Kind.PROBABILITY in term.kinds for term in self.terms)

    @property
    def subject(self) -> str:
        """For messages that begin "the claim"."""
        if self.loop:
            return "is about a closed loop"
        if self.networks:
            return "is about several networks"
        return "is about two runs" if self.is_pair else "is not linear"
