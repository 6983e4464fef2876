"""What the checker's door is handed: a problem, and the evidence that a search found for it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple, Protocol, Self

from netproof.model.certificate import Certificate
from netproof.model.discretisation import Breach
from netproof.model.maps import Floats
from netproof.model.network import Network
from netproof.model.rounding import DEFAULT_FUNCTION_ERROR
from netproof.model.specification import Point, Specification
from netproof.model.verdict import Arithmetic, Assumption, Counterexample

Reasons = dict[Arithmetic, str]  # for each arithmetic in which nothing may be called proved


class Granted(NamedTuple):
    """What the user lets a verdict in binary32 assume of the runtime."""

    function_error: Fraction = DEFAULT_FUNCTION_ERROR
    assume: frozenset[Assumption] = frozenset()


class Candidate(NamedTuple):
    """A point that is said to be a counterexample."""

    region: int
    x: Point
    on_runtime: bool = False  # whether it is said to fail there, and not in the reference order
    unrolling: tuple[int, bool] = (1, True)  # of a loop forever: its steps, and if it must return
    # In continuous time no run is exact, so there is a proof that this one breaks the claim.
    breach: Breach | None = None
    proof: Certificate | None = None


class Gap(NamedTuple):
    """Why there is neither a proof nor a counterexample."""

    reason: str
    proved_share: float | None = None


@dataclass(frozen=True)
class Evidence:
    """None of it is believed until the door has confirmed it."""

    certificate: Certificate | None = None
    candidates: Mapping[Arithmetic, Candidate] = field(default_factory=dict)
    gaps: Mapping[Arithmetic, Gap] = field(default_factory=dict)
    # By region. Any claim is true of an empty one, so a proof counts only with a point in each.
    inner_points: Mapping[tuple[int, Arithmetic], Point] = field(default_factory=dict)
    worst_points: tuple[Point, ...] = ()  # of least slack, at which the reading is also checked

    @property
    def proved(self) -> frozenset[Arithmetic]:
        """The arithmetics that the certificate says that it covers."""
        parts = self.certificate.parts if self.certificate else ()
        return frozenset(Arithmetic(name) for part in parts for name in part.arithmetics)


class Objections(NamedTuple):
    """Why an accepted proof may still not be true of the user's files."""

    reasons: Reasons
    notes: tuple[str, ...] = ()


class Decidable(Protocol):
    """What the door needs of a problem. `claims/problem.py` documents each member."""

    @property
    def network(self) -> Network: ...
    @property
    def specification(self) -> Specification: ...
    @property
    def float32_refusal(self) -> str | None: ...
    @property
    def assumptions(self) -> frozenset[Assumption]: ...
    def literal(self, specification: Specification) -> Self: ...
    def on_scores(self, arithmetics: Collection[Arithmetic]) -> Self: ...
    def reduction_for(self, certificate: Certificate) -> tuple[Self, Reasons]: ...
    def replay(self, candidate: Candidate, arithmetic: Arithmetic) -> Counterexample | None: ...
    def breach_of(
        self, candidate: Candidate, arithmetic: Arithmetic
    ) -> tuple[Self, Counterexample] | None: ...
    def objections(
        self, arithmetics: Collection[Arithmetic], granted: Granted, evidence: Evidence
    ) -> Objections: ...
    def objections_by_box(
        self, arithmetics: Collection[Arithmetic], granted: Granted, lower: Floats, upper: Floats
    ) -> list[Reasons] | None: ...
