"""A certificate: one tree of steps per region. docs/certificates.md gives their meaning."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from netproof.model.verdict import Arithmetic

TIGHTEN, SPLIT_BELOW_FIRST, SPLIT_ABOVE_FIRST, REFUTE, REFUTE_EXACTLY, FOCUS = range(6)
EVERY_CASE = -1  # the target of a refutation that shows the cell to be empty
STEEP, REBOUND = 1, 2  # the two bits of a variable's hint


def hint_bytes(variables: int) -> int:
    """Hints take two bits a variable, four to a byte, lowest bits first."""
    return (variables + 3) // 4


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
    exact: tuple[tuple[tuple[int, Fraction], ...], ...] = ()  # entries of each REFUTE_EXACTLY


@dataclass(frozen=True, eq=False)
class Part:
    """Proofs for every region, valid in all of the given arithmetics at once."""

    arithmetics: frozenset[Arithmetic]
    proofs: tuple[Proof, ...]


@dataclass(frozen=True, eq=False)
class Certificate:
    network_digest: str
    specification_digest: str
    parts: tuple[Part, ...]
    function_error: Fraction  # assumed absolute error of a binary32 sigmoid or tanh
