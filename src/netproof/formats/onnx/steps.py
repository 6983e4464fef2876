"""A graph's arithmetic as a list of steps, each rounding as one ONNX operation does.

A tensor that depends on the input is an array of unit numbers, so an operator that only
rearranges values rearranges those numbers and records nothing.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from netproof.formats.onnx.constants import Constants
from netproof.formats.onnx.tensors import Array
from netproof.model.errors import InputError
from netproof.model.network import Activation, Floats

MAX_NUMBERS = 2**27  # in all tensors together
MAX_UNITS, MAX_STEPS = 2**22, 40_000
PADDING = -1  # in place of a unit: a term that is left out

Units = NDArray[np.intp]


@dataclass(frozen=True)
class Signal:
    """A computed tensor: the unit that holds each of its elements."""

    units: Units

    @property
    def shape(self) -> tuple[int, ...]:
        return self.units.shape


class Kind(Enum):
    INPUT = auto()
    PRODUCT = auto()  # of a matrix and a signal
    SUM = auto()  # of two signals
    SCALE = auto()  # by a constant per unit; a copy has the scale 1
    SHIFT = auto()  # by a constant per unit
    ACTIVATION = auto()
    MAXIMUM = auto()  # of two signals
    PAIRS = auto()  # sums of products of two signals: the left operands, then the right


@dataclass(frozen=True, eq=False)
class Step:
    """Unit i is `activation(sum over t of factors[i, t]·unit reads[i, t] + shift[i])`.

    With `windows`, `reads` and `factors` are the columns and the kernel of a `Convolution`.
    """

    kind: Kind
    node: str  # for messages
    first: int  # the number of its first unit
    reads: Units  # [units, terms], or [1, terms] if all units read the same
    factors: Array  # [units, terms]
    shift: Floats | None = None
    activation: str = Activation.IDENTITY
    parameters: Floats = field(default_factory=lambda: np.zeros(0))
    windows: Units | None = None
    own_roundings: int | None = None  # if no runtime folds it: how many more its own kernel takes
    is_exact: bool = False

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


class Recorder:
    """Collects the steps of a graph, in order. Step 0 stands for the inputs."""

    def __init__(self, inputs: int, constants: Constants) -> None:
        self.node = "the input"  # the node being read
        self.constants = constants
        self.uses_float64 = False
        self.float32_refusal: str | None = None
        self.notes: dict[str, None] = {}  # in order, and each once
        self.padded_zero = PADDING  # the unit that holds the zeros of every Pad, once there is one
        self._own_roundings: int | None = None
        self._is_exact = False
        self._factors: list[Step] = []
        self.fixed_weights: set[Step] = set()  # products whose matrix no runtime rescales
        self._numbers = 0
        self.reserve((inputs,))
        self.steps = [Step(Kind.INPUT, self.node, 0, np.zeros((1, 0), int), np.zeros((inputs, 0)))]

    def reserve(self, shape: Sequence[int]) -> None:
        """Count a tensor against the limit, before it is made."""
        self._numbers += math.prod(max(size, 1) for size in shape)
        if self._numbers > MAX_NUMBERS:
            raise InputError(f"the graph's tensors exceed the limit of {MAX_NUMBERS:,} numbers")

    def refuse_float32(self, reason: str) -> None:
        self.float32_refusal = self.float32_refusal or reason

    @contextmanager
    def unfolded(self, extra_roundings: int = 0) -> Iterator[None]:
        """For the steps of an operator that no runtime folds into its neighbours."""
        outer, self._own_roundings = self._own_roundings, extra_roundings
        yield
        self._own_roundings = outer

    @contextmanager
    def exactly(self) -> Iterator[None]:
        """For steps that only define a function. A later step adds its error, and reads nothing
        but these or single values, since it runs in binary64 too."""
        outer, self._is_exact = self._is_exact, True
        with self.unfolded():
            yield
        self._is_exact = outer

    def real(self, constant: Array) -> Floats:
        """A constant that takes part in the arithmetic."""
        return self._checked(constant, may_be_infinite=True).astype(np.float64)

    def signal(self, value: Signal | Array) -> Signal:
        """A constant becomes units of its own, so that arithmetic on it rounds as written."""
        if isinstance(value, Signal):
            return value
        self.reserve(value.shape)
        reads, factors = np.zeros((1, 1), int), np.zeros((value.size, 1))
        return self._record(Kind.SHIFT, value.shape, reads, factors, self._finite(value).ravel())

    def product(self, reads: Units, factors: Array) -> Signal:
        """Sums over the last axis; the other axes broadcast."""
        *shape, terms = full = np.broadcast_shapes(reads.shape, factors.shape)
        self.reserve(full)
        if reads.size > terms:
            reads = np.broadcast_to(reads, full)
        rows = np.broadcast_to(self._checked(factors), full).reshape(-1, terms)
        return self._record(Kind.PRODUCT, shape, reads.reshape(-1, terms), rows)

    def convolve(self, reads: Units, kernel: Array, windows: Units) -> Signal:
        """As a `Convolution` with these tables, which gives [batch, groups·outputs, places].

        `reads` must be `distinct`, and no spot twice in a row or a column of `windows`.
        """
        shape = len(reads), math.prod(kernel.shape[:2]), windows.shape[1]
        for size in shape, windows.shape, (len(windows), reads.shape[3]), kernel.shape:
            self.reserve(size)
        # A spot that no window reads may come from a step that is otherwise not needed.
        spots = np.union1d(windows[windows != PADDING], [max(windows.max(), 0)])
        windows = np.where(windows == PADDING, PADDING, np.searchsorted(spots, windows))
        factors = self._finite(kernel)
        return self._record(Kind.PRODUCT, shape, reads[..., spots], factors, windows=windows)

    def maximum(self, x: Signal, y: Signal) -> Signal:
        """The larger of each pair. Nothing rounds."""
        a, b = np.broadcast_arrays(x.units, y.units)
        self.reserve(a.shape)
        units, differ = a.copy(), a != b
        if differ.any():
            reads = np.column_stack([a[differ], b[differ]])
            units[differ] = self._record(Kind.MAXIMUM, [len(reads)], reads, reads * 0.0).units
        return Signal(units)

    def factor(self, x: Signal) -> Signal:
        """The same values, in units that the search narrows and splits."""
        units, places = np.unique(x.units, return_inverse=True)
        if any(s.first <= units[0] and units[-1] < s.first + s.units for s in self._factors):
            return x
        factors = self.activate(Signal(units), "factor")
        self._factors.append(self.steps[-1])
        return Signal(factors.units[places].reshape(x.shape))

    def multiply(self, x: Signal, y: Signal) -> Signal:
        """Sums `x·y` over the last axis; the other axes broadcast."""
        *shape, terms = full = np.broadcast_shapes(x.shape, y.shape)
        self.reserve((2, *full))
        sides = np.broadcast_arrays(self.factor(x).units, self.factor(y).units)
        reads = np.hstack([side.reshape(-1, terms) for side in sides])
        return self._record(Kind.PAIRS, shape, reads, np.ones((len(reads), terms)))

    def distinct(self, x: Signal) -> Signal:
        """The same values in units that all differ: two weights on one unit cannot be merged."""
        ordered = np.sort(x.units, axis=None)
        return self.copy(x) if (ordered[1:] == ordered[:-1]).any() else x

    def copy(self, x: Signal) -> Signal:
        return self.scale(x, np.ones((), np.float32))

    def sum(self, x: Signal, y: Signal, sign: float) -> Signal:
        """`x + sign·y`."""
        shape = np.broadcast_shapes(x.shape, y.shape)
        self.reserve(shape)
        if (x.units == y.units).any():
            y = self.copy(y)
        reads = np.stack(np.broadcast_arrays(x.units, y.units), axis=-1).reshape(-1, 2)
        return self._record(Kind.SUM, shape, reads, np.broadcast_to([1.0, sign], reads.shape))

    def scale(self, x: Signal, constant: Array) -> Signal:
        shape, reads, factors = self._per_unit(x, self._finite(constant))
        return self._record(Kind.SCALE, shape, reads, factors)

    def shift(self, x: Signal, constant: Array) -> Signal:
        shape, reads, shift = self._per_unit(x, self._finite(constant))
        # Adding zeros is exact. They are kept only as a bias, whose signs are in the digest.
        if not shift.any() and not self._is_latest_product(reads):
            return Signal(reads.reshape(shape))
        return self._record(Kind.SHIFT, shape, reads, np.ones(reads.shape), shift.ravel())

    def activate(self, x: Signal, activation: str, *parameters: Array) -> Signal:
        shape, reads, table = self._per_unit(x, *map(self.real, parameters))
        ones = np.ones(reads.shape)
        return self._record(Kind.ACTIVATION, shape, reads, ones, None, activation, table)

    def _is_latest_product(self, reads: Units) -> bool:
        latest = self.steps[-1]
        return latest.kind is Kind.PRODUCT and reads_exactly(reads, latest)

    def _finite(self, constant: Array) -> Floats:
        return self._checked(constant).astype(np.float64)

    def _checked(self, constant: Array, may_be_infinite: bool = False) -> Array:
        if constant.dtype not in (np.float32, np.float64):
            raise InputError(f"it computes with {constant.dtype}; export the model in float32")
        if np.isnan(constant).any():
            raise InputError("a weight is NaN; check whether the training diverged")
        if not may_be_infinite and np.isinf(constant).any():
            raise InputError("a weight is infinite; check whether the training diverged")
        self.uses_float64 |= constant.dtype == np.float64
        return constant

    def _per_unit(self, x: Signal, *constants: Floats) -> tuple[tuple[int, ...], Units, Floats]:
        """The broadcast shape, the unit that each element reads, and a column per constant."""
        shape = np.broadcast_shapes(x.shape, *(constant.shape for constant in constants))
        self.reserve(shape)
        reads, table = np.empty(shape, np.intp), np.empty((*shape, len(constants)))
        reads[...] = x.units
        for column, constant in enumerate(constants):
            table[..., column] = constant
        return shape, reads.reshape(-1, 1), table.reshape(reads.size, len(constants))

    def _record(
        self,
        kind: Kind,
        shape: Sequence[int],
        reads: Units,
        factors: Array,
        shift: Floats | None = None,
        activation: str = Activation.IDENTITY,
        parameters: Floats | None = None,
        windows: Units | None = None,
    ) -> Signal:
        if not factors.size or not math.prod(shape):
            raise InputError("it computes with an empty tensor")
        first = self.steps[-1].first + self.steps[-1].units
        if first + math.prod(shape) > MAX_UNITS or len(self.steps) > MAX_STEPS:
            raise InputError(f"the limit is {MAX_UNITS:,} computed values in {MAX_STEPS:,} steps")
        table = np.zeros(0) if parameters is None else parameters
        rest = table, windows, self._own_roundings, self._is_exact
        step = Step(kind, self.node, first, reads, factors, shift, activation, *rest)
        self.steps.append(step)
        return Signal(np.arange(first, first + step.units).reshape(shape))


def reads_exactly(reads: Units, step: Step) -> bool:
    """Whether these are all of the step's units, in order."""
    return np.array_equal(reads.ravel(), np.arange(step.first, step.first + step.units))
