"""What `train` made, and what is known of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from netproof.analyses.verify import Verified
from netproof.model.binary32 import Singles
from netproof.model.specification import Specification
from netproof.model.verdict import Verdict
from netproof.runtimes.model import Model


@dataclass(frozen=True)
class HeldOut:
    """The rows to measure on. A regressor is right on a row within the `tolerance`."""

    rows: int
    correct: int
    holds: int | None = None  # proved right throughout the radius; None without a radius
    violated: int | None = None
    unknown: int | None = None
    mean_error: float | None = None  # of a regressor: absolute, over all of its outputs
    tolerance: Fraction | None = None
    trained_on: int = 0  # how many of them have the inputs of a row that was trained on

    @property
    def accuracy(self) -> float:
        return self.correct / self.rows

    @property
    def proved_accuracy(self) -> float | None:
        return None if self.holds is None else self.holds / self.rows


@dataclass(frozen=True)
class OutputChange:
    """The absolute change of the outputs at some points. It is measured, not proved."""

    points: int
    mean: float
    largest: float
    classes_changed: int | None  # points at which a classifier decides otherwise
    worse: int | None = None  # labelled rows that were right and are wrong, or whose error grew
    better: int | None = None


@dataclass(frozen=True, eq=False)
class Training:
    """A trained network, and what it took."""

    network: Model
    specification: Specification | None
    losses: Singles  # this network's, at the start and after each step
    steps: int  # over all attempts
    restarts: int = 0
    counterexamples: int = 0  # from the verifier, which training then kept to
    verification: Verified | None = None  # if a proof was asked for
    onnx: bytes = field(default=b"", repr=False)  # the file
    rows: int = 0  # of data that were trained on
    columns: tuple[str, ...] | None = None
    classes: tuple[str, ...] | None = None  # in the order of the outputs; None for a regressor
    held_out: HeldOut | None = None
    moved: Mapping[str, OutputChange] | None = None  # from the start: "data", "inside", "outside"
    weights_moved: float | None = None  # the length of their change, as a share of their own
    notes: tuple[str, ...] = ()
    one_hot: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # each group's columns
    radius_wording: str | None = None  # how held-out rows moved, unless one radius says it all

    def __bool__(self) -> bool:
        """False if a proof was asked for and not found."""
        return self.verification is None or self.proved

    @property
    def loss(self) -> float:
        return float(self.losses[-1])

    @property
    def proved(self) -> bool:
        return self.verification is not None and self.verification.verdict is Verdict.HOLDS
