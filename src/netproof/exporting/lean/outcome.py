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


def _meaning(real: str, rounded: str) -> dict[Arithmetic, Theorem]:
    meanings = zip(THEOREMS.items(), (real, rounded), strict=True)
    return {name: Theorem(theorem.name, meaning) for (name, theorem), meaning in meanings}


GRAPH_THEOREMS = _meaning(
    THEOREMS[Arithmetic.REAL].meaning,
    "At every such point, in every run whose errors are within the stated bounds of binary32 "
    "rounding, nothing overflows and the conditions hold.",
)
PAIR_THEOREMS = _meaning(
    "At every point of every region, in any ordered field, the two runs meet the conditions.",
    GRAPH_THEOREMS[Arithmetic.FLOAT32].meaning,
)
LOOP_THEOREMS = _meaning(
    "From every state of every region, in any ordered field, the iterated step meets the "
    "conditions, for as many steps as the claim says.",
    "So does every such run whose errors are within the stated bounds of binary32 rounding, and "
    "nothing in it overflows.",
)
INTEGER_THEOREMS = _meaning(
    THEOREMS[Arithmetic.REAL].meaning,
    "At every point of every region, the integer program of each runtime gives outputs that meet "
    "the conditions.",
)
UNROLLING_IS_OUTSIDE = "It is about the loop as netproof unrolls it, and that is not in Lean."
INDUCTION_IS_OUTSIDE = (
    'For "forever", the conditions are those of some steps and of the return to the region. The '
    "induction from there is not in Lean."
)
TWINS_ARE_OUTSIDE = (
    "It is about the second run as netproof writes it, which may be the first plus a difference. "
    "That this is a run of the model is not in Lean."
)
REDUCTION_IS_OUTSIDE = (
    "In continuous time, the conditions are those of the Taylor steps and their boxes. That those "
    "steps enclose the solutions is checked by netproof, and is not in Lean."
)
TRY_COMPILED = "Add --compiled, which takes proofs of any size and trusts Lean's compiler too."
NEEDS_SLACK = (
    "That says nothing against the claim. Lean works out its own bounds, which can be a little "
    "looser, so give the claim more slack."
)
RUNS_THE_BOX = (
    "That says nothing against the claim. Lean runs the program on the region's whole box, so it "
    "cannot use whole numbers, a one-hot group or a ball."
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
    left_out: tuple[str, ...] = ()  # what of the claim's reduction the theorems do not cover

    @property
    def checked(self) -> bool:
        """Whether Lean confirmed the theorems, the audit passed, and `leanchecker` agreed."""
        return self.reason is None

    def __bool__(self) -> bool:
        return self.checked


class NotChecked(Exception):
    """Lean's verdict could not be had. This says nothing against the claim."""
