"""The unit of work: a cell that still has to be proved."""

import math
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netproof.checker.fast import units as u
from netproof.model.maps import Floats


def input_box(cell: Floats, inputs: int) -> Floats:
    """[inputs, 2]: the lower and upper end of each input."""
    return np.array(cell[:inputs, [u.LOWER, u.UPPER]], order="C")


class SplitMethod(Enum):
    INPUTS = auto()  # split inputs
    FIRST_LOOK = auto()  # bound the cell once, then split units
    UNITS = auto()


class KinkSplit(NamedTuple):
    unit: int
    kink: float
    keeps_below: bool
    bound: float  # before it


class CellGoal(NamedTuple):
    cell: Floats
    is_open: NDArray[np.bool_]  # by case
    method: SplitMethod
    share: float = 1.0  # of the region
    splits: float = 0
    slack: float = math.inf  # at a point of its parent
    bound: float = -math.inf  # on its parent
    last_tie: float = -1  # the last decision that was tried in rationals
    misses: float = 0  # how often rationals have failed to close a case that it touches
    tentative: tuple[KinkSplit, ...] = ()  # how far a dive in it had come


class Multipliers(NamedTuple):
    """The multipliers and row weights of a refutation, by rising index."""

    indices: NDArray[np.int32]
    numbers: Floats
