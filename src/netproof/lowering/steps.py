"""A graph's arithmetic as a list of steps, each rounding as one operation does.

A tensor that depends on the input is an array of unit numbers, so an operator that only
rearranges values rearranges those numbers and records nothing.
"""

import math
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from netproof.lowering.operation import Array
from netproof.model.maps import Floats
from netproof.model.network import Activation

MAX_NUMBERS = 2**27  # in all tensors together
MAX_UNITS, MAX_STEPS = 2**22, 40_000
PADDING = -1  # in place of a unit: a term that is left out
# Activations that only stand in for something, while a later node may still make sense of it.
SIGN, ROUND, MASKED = "sign", "round", "masked"
STAND_INS = {
    SIGN: "it jumps at 0, so it is no part of Softshrink",
    ROUND: "it is supported only beside a Clip to whole numbers up to 255 in size",
    MASKED: "a weight is infinite, which is supported only as a mask on the scores of a softmax",
}

UnitNumbers = NDArray[np.intp]


@dataclass(frozen=True)
class Signal:
    """A computed tensor: the unit that holds each of its elements."""

    units: UnitNumbers
    is_fixed: bool = False  # known to be computed from constants alone

    @property
    def shape(self) -> tuple[int, ...]:
        return self.units.shape


Numeric = Signal | Array  # a tensor of numbers, computed or constant


class Primitive(Enum):
    INPUT = auto()
    PRODUCT = auto()  # of a matrix and a signal
    SUM = auto()  # of two signals
    SCALE = auto()  # by a constant per unit; a copy has the scale 1
    SHIFT = auto()  # by a constant per unit
    ACTIVATION = auto()
    MAXIMUM = auto()  # of two signals
    TERMS = auto()  # a few weighted signals, never written as a matrix
    PAIRS = auto()  # sums of products of two signals: the left operands, then the right


@dataclass(frozen=True, eq=False)
class RecordedStep:
    """Unit i is `activation(sum over t of factors[i, t]·unit reads[i, t] + shift[i])`.

    With `windows`, `reads` and `factors` are the columns and the kernel of a `Convolution`.
    """

    kind: Primitive
    node: str  # for messages
    first: int  # the number of its first unit
    reads: UnitNumbers  # [units, terms], or [1, terms] if all units read the same
    factors: Array  # [units, terms]
    shift: Floats | None = None
    activation: str = Activation.IDENTITY
    parameters: Floats = field(default_factory=lambda: np.zeros(0))
    windows: UnitNumbers | None = None
    own_roundings: int | None = None  # if no runtime folds it: how many more its own kernel takes
    is_exact: bool = False
    hidden_scale: Floats | None = None  # a constant factor in it that a runtime may move elsewhere

    @property
    def units(self) -> int:
        if self.windows is None:
            return len(self.factors)
        return len(self.reads) * math.prod(self.factors.shape[:2]) * int(self.windows.shape[1])

    @property
    def longest_sum(self) -> int:
        """The most weights of one unit that are not zero. Digests count those on padding."""
        axes = 1 if self.windows is None else (2, 3)
        return int(np.count_nonzero(self.factors, axis=axes).max())

    @property
    def is_sum(self) -> bool:
        return self.kind not in (Primitive.INPUT, Primitive.ACTIVATION, Primitive.MAXIMUM)


@dataclass
class WholeFacts:
    """What is known of the units that hold whole numbers; see `whole_numbers.py`."""

    bounds: dict[RecordedStep, Floats] = field(default_factory=dict)  # [2, units]
    truncations: set[RecordedStep] = field(default_factory=set)  # casts of float inputs
    comparisons: dict[object, Signal] = field(default_factory=dict)  # of floats, by their operands
    looked_up: set[int] = field(default_factory=set)  # the inputs that pick from a table
    imputed: set[int] = field(default_factory=set)  # the inputs of text that pass an imputer
    # By input:
    table_ends: dict[int, set[float]] = field(default_factory=dict)  # where it would leave a table
    values: dict[int, Floats] = field(default_factory=dict)  # all that it may have, if with gaps
    categories: dict[int, tuple[str, ...]] = field(default_factory=dict)
    missing: dict[int, set[str]] = field(default_factory=dict)  # texts that an imputer replaces


def reads_exactly(reads: UnitNumbers, step: RecordedStep) -> bool:
    """Whether these are all of the step's units, in order."""
    return np.array_equal(reads.ravel(), np.arange(step.first, step.first + step.units))
