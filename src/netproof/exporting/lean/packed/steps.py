"""A proof in the form that `Netproof/Packed/Check.lean` takes."""

from dataclasses import dataclass, field

from netproof.exporting.lean.cost import Cost
from netproof.exporting.lean.packed.bounds import GridBounds
from netproof.exporting.lean.packed.nodes import InputRange
from netproof.model.verdict import Arithmetic


@dataclass(frozen=True)
class Reason:
    """The rule bounds `factor` times a sum, with these multipliers."""

    factor: int
    multipliers: list[int]


@dataclass(frozen=True)
class Update:
    bounds: GridBounds
    for_lower: Reason | None = None  # None for interval arithmetic
    for_upper: Reason | None = None


@dataclass(frozen=True)
class Tighten:
    updates: list[Update | None]  # by variable


@dataclass(frozen=True)
class SplitAt:
    variable: int
    value: int


@dataclass(frozen=True)
class Focus:
    case: int


@dataclass(frozen=True)
class Refute:
    case: int | None  # None if the constraints alone cannot be met
    weights: list[int]
    multipliers: list[int]


@dataclass(frozen=True)
class Crossed:
    """The cell is empty, because some variable's bounds have crossed."""


Action = Tighten | SplitAt | Focus | Refute | Crossed


@dataclass(eq=False)
class ProofNode:
    """An action on a cell. Without one, no case is open there."""

    cases: tuple[int, ...]
    bounds: list[GridBounds] = field(default_factory=list)
    action: Action | None = None
    cost: Cost = field(default_factory=Cost)
    children: list["ProofNode"] = field(default_factory=list)


@dataclass(frozen=True)
class IntegerScale:
    unit: int
    grid: int
    width: int
    digit: int
    offset: int


@dataclass(frozen=True)
class RegionProof:
    region: int
    arithmetics: frozenset[Arithmetic]
    scale: IntegerScale
    ranges: list[InputRange]
    start: list[Update]
    start_cost: Cost
    root: ProofNode
