"""A certificate: one tree of branch and bound per region. docs/certificates.md gives the steps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from netproof.model.discretisation import Discretisation
from netproof.model.verdict import Arithmetic, Assumption

TIGHTEN, SPLIT_BELOW_FIRST, SPLIT_ABOVE_FIRST, REFUTE, REFUTE_EXACTLY, FOCUS = range(6)
REFUTE_BY_RANGE, RENEW, CHOOSE, BOUND, REFUTE_BY_SLOPES = range(6, 11)  # since version 2
LEMMA = 11  # since version 3
RUN_CODES = 12  # since version 4
REFUTATIONS = (REFUTE, REFUTE_EXACTLY, REFUTE_BY_RANGE, REFUTE_BY_SLOPES)
EVERY_CASE = -1  # the target of a refutation that shows the cell to be empty
# Digests hash the layers that operators are read as. A tighter reading gets the next number, and
# the earlier ones stay, for the certificates that name them.
LOWERING = 1
STEEP, REBOUND = 1, 2  # a hint's bits: an unstable ReLU's lower slope is 1; bound it by CROWN
# The target of TIGHTEN is a window, plus this times any other window for units that are no factors.
WINDOW_LIMIT = 2**18
MAX_DEPTH = 2000
MAX_LEMMAS, MAX_LEMMA_TERMS = 2**14, 2**10  # in force in one cell, and in one row
MAX_LANES = 128  # bounds in one step
LARGEST = 2.0**200  # no weight, multiplier or value in a proof exceeds this
# A ball's multiplier starts at its best for the whole ball. It then moves up or down by each of
# these factors, until the least point is this near the sphere. Any multiplier would be sound.
BALL_FACTORS, NEAR_SPHERE = tuple(2.0 ** (8 / 2**n) for n in range(13)), 2.0**-14

ExactEntries = tuple[tuple[int, Fraction], ...]


def hint_bytes(variables: int) -> int:
    """Hints take two bits a variable, four to a byte, lowest bits first."""
    return (variables + 3) // 4


def packed_hints(hints: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """From [steps, variables] to [steps, bytes]."""
    quarters = np.pad(hints, ((0, 0), (0, -hints.shape[1] % 4))).reshape(len(hints), -1, 4)
    return np.asarray(quarters @ np.array([1, 4, 16, 64], np.uint8))


@dataclass(frozen=True, eq=False)
class Proof:
    """The steps for one region, in depth-first order.

    Each step takes its data from the front of the pools, so proofs of neighbouring subtrees
    join by concatenation.
    """

    steps: NDArray[np.int32]  # [steps, 3]: kind, target, entries taken from the next two pools
    indices: NDArray[np.int32]  # [entries]
    numbers: NDArray[np.float64]  # [entries]
    hints: NDArray[np.uint8]  # [TIGHTEN steps, hint_bytes(variables)]
    exact: tuple[ExactEntries, ...] = ()  # of each REFUTE_EXACTLY
    slopes: NDArray[np.float16] = field(default_factory=lambda: np.zeros(0, np.float16))

    def pieces(self) -> Iterator["Proof"]:
        yield self

    def whole(self) -> "Proof":
        return self


@dataclass(frozen=True, eq=False)
class LongProof:
    """A proof that stays on disk, and is read a piece at a time."""

    pieces: Callable[[], Iterator[Proof]]

    def whole(self) -> Proof:
        return join(list(self.pieces()))


Steps = Proof | LongProof


def one_step(
    variables: int,
    kind: int,
    target: int = 0,
    indices: ArrayLike = (),
    numbers: ArrayLike = 0.0,
    slopes: ArrayLike = (),
) -> Proof:
    listed = np.array(indices, np.int32)
    return Proof(
        np.array([[kind, target, len(listed)]], np.int32),
        listed,
        np.zeros(len(listed)) + np.asarray(numbers),
        np.empty((0, hint_bytes(variables)), np.uint8),
        slopes=np.array(slopes, np.float16).ravel(),
    )


def exact_step(variables: int, case: int, entries: dict[int, Fraction]) -> Proof:
    return replace(one_step(variables, REFUTE_EXACTLY, case), exact=(tuple(entries.items()),))


def no_steps(variables: int) -> Proof:
    return replace(one_step(variables, TIGHTEN), steps=np.zeros((0, 3), np.int32))


def join(proofs: Sequence[Proof]) -> Proof:
    if len(proofs) == 1:
        return proofs[0]
    return Proof(
        np.concatenate([proof.steps for proof in proofs]),
        np.concatenate([proof.indices for proof in proofs]),
        np.concatenate([proof.numbers for proof in proofs]),
        np.concatenate([proof.hints for proof in proofs]),
        tuple(entries for proof in proofs for entries in proof.exact),
        np.concatenate([proof.slopes for proof in proofs]),
    )


class Step(NamedTuple):
    """A step with its data."""

    kind: int
    target: int
    indices: NDArray[np.int64]
    numbers: NDArray[np.float64]
    hints: NDArray[np.uint8]  # [variables], for TIGHTEN
    exact: ExactEntries
    slopes: NDArray[np.float64]  # [chosen, lanes], for BOUND and REFUTE_BY_SLOPES


class Malformed(Exception):
    """The steps do not take exactly what the pools hold, or a piece of them is too large."""


def steps_of(proof: Proof, variables: int, chosen: Callable[[], int]) -> Iterator[Step]:
    """Each step with its data; raises `Malformed`. `chosen` tells how many slopes a lane takes in
    the cell that the next step is about."""
    steps, indices = np.asarray(proof.steps), np.asarray(proof.indices, np.int64)
    if steps.ndim != 2 or steps.shape[1] != 3 or steps.dtype.kind != "i":
        raise Malformed
    kinds, counts, numbers = steps[:, 0], steps[:, 2], np.asarray(proof.numbers, np.float64)
    if not (
        ((kinds >= 0) & (kinds <= RUN_CODES) & (counts >= 0)).all()
        and indices.shape == numbers.shape == (counts.sum(),)
        and proof.hints.shape == ((kinds == TIGHTEN).sum(), hint_bytes(variables))
        and len(proof.exact) == (kinds == REFUTE_EXACTLY).sum()
        and (np.abs(numbers) <= LARGEST).all()
    ):
        raise Malformed
    rows, exact, entry, used = iter(proof.hints), iter(proof.exact), 0, 0
    for kind, target, count in (step.tolist() for step in steps):
        hints = np.zeros(0, np.uint8)
        if kind == TIGHTEN:
            hints = (next(rows)[:, None] >> np.arange(0, 8, 2, dtype=np.uint8)).ravel() & 3
        lanes = count if kind == BOUND else int(kind == REFUTE_BY_SLOPES)
        size = chosen() * lanes
        slopes = np.array(proof.slopes[used : (used := used + size)], np.float64)
        if len(slopes) < size:
            raise Malformed
        taken = slice(entry, entry := entry + count)
        listed = next(exact) if kind == REFUTE_EXACTLY else ()
        slopes = slopes.reshape(-1, max(lanes, 1))
        yield Step(kind, target, indices[taken], numbers[taken], hints, listed, slopes)
    if used != len(proof.slopes):
        raise Malformed


@dataclass(frozen=True, eq=False)
class Part:
    """Proofs for every region, valid in all of the given arithmetics at once."""

    arithmetics: frozenset[Arithmetic]
    proofs: tuple[Steps, ...]


@dataclass(frozen=True, eq=False)
class Certificate:
    network_digest: str
    specification_digest: str
    parts: tuple[Part, ...]
    function_error: Fraction  # assumed of the functions that runtimes approximate
    assumptions: frozenset[Assumption] = frozenset()  # of the integer kernels
    lowering: int = LOWERING
    discretisation: Discretisation | None = None  # of a loop in continuous time

    def pieces(self) -> Iterator[Proof]:
        return (piece for part in self.parts for proof in part.proofs for piece in proof.pieces())

    @property
    def has_anchors(self) -> bool:
        return any((piece.indices < 0).any() for piece in self.pieces())

    def has_step(self, kind: int) -> bool:
        return any((piece.steps[:, 0] == kind).any() for piece in self.pieces())
