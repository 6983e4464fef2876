"""The unit of work: a cell that still has to be proved."""

import math
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netproof.model.certificate import Proof
from netproof.model.network import Floats
from netproof.model.verdict import Arithmetic, Counterexample

Findings = dict[Arithmetic, Counterexample]


class Method(Enum):
    INPUTS = auto()  # split inputs
    FIRST_LOOK = auto()  # bound the cell once, then split units
    UNITS = auto()


class Goal(NamedTuple):
    cell: Floats
    is_open: NDArray[np.bool_]  # by case
    method: Method
    share: float = 1.0  # of the region
    splits: float = 0
    slack: float = math.inf  # at a point of its parent
    bound: float = -math.inf  # on its parent
    merit: Floats | None = None  # by variable: how often refutations have needed its split


@dataclass
class Progress:
    """Work on one goal. Its proof is `steps`, followed by the proofs of `goals` in order."""

    steps: Proof
    goals: list[Goal]
    cells: int
    point: Floats  # the nearest to a counterexample that was seen
    slack: float
    findings: Findings = field(default_factory=dict)
    is_stuck: bool = False  # at `point` there is neither a proof nor a counterexample
