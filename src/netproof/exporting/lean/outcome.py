"""What came of asking Lean to check a claim."""

from dataclasses import dataclass
from pathlib import Path

from netproof.model.verdict import Arithmetic


@dataclass(frozen=True)
class Theorem:
    name: str
    meaning: str


THEOREMS = {
    Arithmetic.REAL: Theorem(
        "Claim.holds_exactly",
        "At every point of every region, in any ordered field, the conditions hold.",
    ),
    Arithmetic.FLOAT32: Theorem(
        "Claim.holds_in_float32",
        "At every such point, rounded to the nearest Float32, every value is finite and the "
        "conditions hold: in the reference order, in any order and bracketing of the sums, fused "
        "or not, and after a margin's subtraction is rounded.",
    ),
}
GRAPH_THEOREMS = {
    Arithmetic.REAL: THEOREMS[Arithmetic.REAL],
    Arithmetic.FLOAT32: Theorem(
        THEOREMS[Arithmetic.FLOAT32].name,
        "At every such point, in every run whose errors are within the stated bounds of binary32 "
        "rounding, nothing overflows and the conditions hold.",
    ),
}
INDUCTION_IS_OUTSIDE = (
    'For "forever", they are those of some steps and of the return to the region. The induction '
    "from there is not in Lean."
)
REDUCTION_IS_OUTSIDE = (
    "In continuous time, they are those of the Taylor steps and their boxes. That those steps "
    "enclose the solutions is checked by netproof, and is not in Lean."
)
TRY_COMPILED = "Add --compiled, which takes proofs of any size and trusts Lean's compiler too."
NEEDS_SLACK = (
    "That says nothing against the claim. Lean works out its own bounds, which can be a little "
    "looser, so give the claim more slack."
)
COMPILER_IS_TRUSTED = (
    "A checker that is proved sound in Lean was compiled and run. So this trusts Lean's compiler "
    "and runtime, as well as its kernel."
)


@dataclass(frozen=True)
class LeanProof:
    directory: Path
    theorems: tuple[Theorem, ...] = ()  # those that were written; none if there is no project
    reason: str | None = None  # why nothing was checked
    lean_version: str | None = None
    axioms: tuple[str, ...] = ()
    seconds: float = 0.0  # to build, audit and replay the project, or to run the checker
    compiled: bool = False  # so that Lean's compiler is trusted too

    @property
    def checked(self) -> bool:
        """Whether Lean confirmed the theorems, the audit passed, and `leanchecker` agreed."""
        return self.reason is None

    def __bool__(self) -> bool:
        return self.checked


class NotChecked(Exception):
    """Lean's verdict could not be had. This says nothing against the claim."""
