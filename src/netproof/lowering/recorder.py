"""Collecting a graph's steps, within the limits on size."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from netproof.lowering.constants import Constants
from netproof.lowering.operation import Array
from netproof.lowering.places import PairedProducts
from netproof.lowering.steps import (
    MAX_NUMBERS,
    MAX_STEPS,
    MAX_UNITS,
    PADDING,
    Numeric,
    Primitive,
    RecordedStep,
    Signal,
    UnitNumbers,
    WholeFacts,
    reads_exactly,
)
from netproof.model.errors import InputError
from netproof.model.maps import Floats
from netproof.model.network import Activation
from netproof.model.verdict import Assumption

_MOST_COUNTED = 4 * MAX_UNITS


def _too_large(subject: str, count: int, what: str, limit: int) -> InputError:
    times = f"{count / limit:,.1f} times" if 1.1 * limit < count < 10**18 else "more than"
    return InputError(
        f"the model is too large: {subject} {count:,} {what}, {times} the limit of {limit:,}; "
        "use a smaller model or smaller inputs"
    )


class Recorder:
    """Collects the steps of a graph, in order. Step 0 stands for the inputs."""

    def __init__(self, inputs: int, constants: Constants, has_float64: bool = False) -> None:
        self.node = "the input"  # the node being read
        self.constants = constants
        self.has_float64 = has_float64  # in the file; if not, binary64 only keeps numbers exact
        self.uses_float64 = False
        self.has_products = False
        self.may_mix_rows = False  # of a batch without a fixed size
        self.float32_refusal: str | None = None
        self.notes: dict[str, None] = {}  # in order, and each once
        self.assumptions: set[Assumption] = set()
        self.paired_products: list[PairedProducts | None] = []  # with units for variables
        self.padded_zero = PADDING  # the unit that holds the zeros of every Pad, once there is one
        self.masked_unit = PADDING  # the unit that stands for minus infinity, once there is one
        self.patterns: dict[RecordedStep, str] = {}  # the last step of each that was recognised
        self.wholes = WholeFacts()
        self._hidden_scale: Floats | None = None
        self._own_roundings: int | None = None
        self._is_exact = False
        self._factor_of: dict[int, int] = {}  # by unit
        self.fixed_weights: set[RecordedStep] = set()  # products whose matrix no runtime rescales
        self._numbers = 0
        self.steps: list[RecordedStep] = []
        self.reserve((inputs,))
        self.steps += [
            RecordedStep(
                Primitive.INPUT, self.node, 0, np.zeros((1, 0), int), np.zeros((inputs, 0))
            )
        ]

    def reserve(self, shape: Sequence[int]) -> None:
        """Count a tensor against the limit, before it is made."""
        self._numbers += math.prod(max(size, 1) for size in shape)
        if self._numbers > MAX_NUMBERS:
            self.require_modest("up to here ")
            raise _too_large("up to here its tensors hold", self._numbers, "numbers", MAX_NUMBERS)

    def require_modest(self, extent: str = "") -> None:
        """Steps cost no more than their tensors, so they are recorded past the limit on units,
        and the message can give the whole size."""
        if self.steps and (units := self.steps[-1].first + self.steps[-1].units) > MAX_UNITS:
            raise _too_large(f"{extent}it has", units, "computed values", MAX_UNITS)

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

    @contextmanager
    def rounding(self) -> Iterator[None]:
        """For a step among exact ones that does round."""
        outer, self._is_exact = self._is_exact, False
        yield
        self._is_exact = outer

    @contextmanager
    def scaling_by(self, scale: Floats | None) -> Iterator[None]:
        """For a step that multiplies by constants, though its weights do not show it."""
        self._hidden_scale = scale
        yield
        self._hidden_scale = None

    def real(self, constant: Array) -> Floats:
        """A constant that takes part in the arithmetic."""
        return self._checked(constant, may_be_infinite=True).astype(np.float64)

    def signal(self, value: Numeric) -> Signal:
        """A constant becomes units of its own, so that arithmetic on it rounds as written."""
        if isinstance(value, Signal):
            return value
        self.reserve(value.shape)
        reads, factors = np.zeros((1, 1), int), np.zeros((value.size, 1))
        return self._record(
            Primitive.SHIFT, value.shape, reads, factors, self._finite(value).ravel()
        )

    def product(self, reads: UnitNumbers, factors: Array) -> Signal:
        """Sums over the last axis; the other axes broadcast."""
        *shape, terms = full = np.broadcast_shapes(reads.shape, factors.shape)
        self.reserve(full)
        if reads.size > terms:
            reads = np.broadcast_to(reads, full)
        rows = np.broadcast_to(self._checked(factors), full).reshape(-1, terms)
        return self._record(Primitive.PRODUCT, shape, reads.reshape(-1, terms), rows)

    def convolve(self, reads: UnitNumbers, kernel: Array, windows: UnitNumbers) -> Signal:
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
        return self._record(Primitive.PRODUCT, shape, reads[..., spots], factors, windows=windows)

    def maximum(self, x: Signal, y: Signal) -> Signal:
        """The larger of each pair. Nothing rounds."""
        a, b = np.broadcast_arrays(x.units, y.units)
        self.reserve(a.shape)
        units, differ = a.copy(), a != b
        if differ.any():
            reads = np.column_stack([a[differ], b[differ]])
            units[differ] = self._record(Primitive.MAXIMUM, [len(reads)], reads, reads * 0.0).units
        return Signal(units)

    def gather(self, reads: UnitNumbers, weights: Array) -> Signal:
        """Exact sums over the last axis, with whole weights. Units may repeat or be `PADDING`."""
        *shape, terms = reads.shape
        self.reserve(reads.shape)
        order = np.argsort(rows := reads.reshape(-1, terms), axis=1, kind="stable")
        rows, factors = np.take_along_axis(rows, order, 1), np.broadcast_to(weights, terms)[order]
        firsts = np.flatnonzero(np.diff(rows, axis=1, prepend=PADDING - 1))
        merged = np.zeros(rows.shape)
        merged.flat[firsts] = np.add.reduceat(factors.ravel(), firsts, dtype=np.float64)
        rows.flat[np.setdiff1d(np.arange(rows.size), firsts, assume_unique=True)] = PADDING
        return self._record(Primitive.TERMS, shape, rows, merged)

    def step_of(self, unit: int) -> RecordedStep:
        return self.steps[bisect_right(self.steps, unit, key=lambda step: step.first) - 1]

    def steps_of(self, units: UnitNumbers) -> Iterator[tuple[RecordedStep, NDArray[np.bool_]]]:
        """Each step that holds some of the units, and which those are."""
        rest = np.ones(units.shape, np.bool_)
        while rest.any():
            self.reserve(units.shape)
            step = self.step_of(units[rest].max())
            yield step, rest & (units >= step.first)
            rest = units < step.first

    def factors(self, *operands: Signal) -> list[Signal]:
        """The operands as sums, whose layer the search narrows and splits once a product reads
        it. A value that is no sum is copied, once for all its products."""
        known = self._factor_of
        tables = [np.unique(x.units, return_inverse=True) for x in operands]
        fresh = {unit for units, _ in tables for unit in units.tolist() if unit not in known}
        if nonlinear := sorted(unit for unit in fresh if not self.step_of(unit).is_sum):
            copies = self.activate(Signal(np.array(nonlinear)), "factor").units.tolist()
            known.update(zip(nonlinear + copies, copies + copies, strict=True))
        return [
            Signal(np.array([known.get(u, u) for u in units.tolist()])[places].reshape(x.shape))
            for x, (units, places) in zip(operands, tables, strict=True)
        ]

    def multiply(self, x: Signal, y: Signal) -> Signal:
        """Sums `x·y` over the last axis; the other axes broadcast."""
        *shape, terms = full = np.broadcast_shapes(x.shape, y.shape)
        self.reserve((2, *full))
        self.has_products = True
        sides = np.broadcast_arrays(*(side.units for side in self.factors(x, y)))
        reads = np.hstack([side.reshape(-1, terms) for side in sides])
        return self._record(Primitive.PAIRS, shape, reads, np.ones((len(reads), terms)))

    def distinct(self, x: Signal) -> Signal:
        """`x` in units that all differ: two weights on one unit cannot be merged."""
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
        return self._record(Primitive.SUM, shape, reads, np.broadcast_to([1.0, sign], reads.shape))

    def scale(self, x: Signal, constant: Array) -> Signal:
        shape, reads, factors = self._per_unit(x, self._finite(constant))
        return self._record(Primitive.SCALE, shape, reads, factors)

    def shift(self, x: Signal, constant: Array) -> Signal:
        shape, reads, shift = self._per_unit(x, self._finite(constant))
        # Adding zeros is exact. They are kept only as a bias, whose signs are in the digest.
        if not shift.any() and not self._is_latest_product(reads):
            return Signal(reads.reshape(shape))
        return self._record(Primitive.SHIFT, shape, reads, np.ones(reads.shape), shift.ravel())

    def activate(self, x: Signal, activation: str, *parameters: Array) -> Signal:
        shape, reads, table = self._per_unit(x, *map(self.real, parameters))
        ones = np.ones(reads.shape)
        return self._record(Primitive.ACTIVATION, shape, reads, ones, None, activation, table)

    def _is_latest_product(self, reads: UnitNumbers) -> bool:
        latest = self.steps[-1]
        return latest.kind is Primitive.PRODUCT and reads_exactly(reads, latest)

    def _finite(self, constant: Array) -> Floats:
        return self._checked(constant).astype(np.float64)

    def _checked(self, constant: Array, may_be_infinite: bool = False) -> Array:
        if constant.dtype not in (np.float32, np.float64):
            raise InputError(f"it computes with {constant.dtype}; export the model in float32")
        if np.isnan(constant).any():
            raise InputError("a weight is NaN; check whether the training diverged")
        if not may_be_infinite and np.isinf(constant).any():
            raise InputError("a weight is infinite; check whether the training diverged")
        is_wide = constant.dtype == np.float64 and self.has_float64 and not self._is_exact
        self.uses_float64 |= is_wide
        return constant

    def _per_unit(
        self, x: Signal, *constants: Floats
    ) -> tuple[tuple[int, ...], UnitNumbers, Floats]:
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
        kind: Primitive,
        shape: Sequence[int],
        reads: UnitNumbers,
        factors: Array,
        shift: Floats | None = None,
        activation: str = Activation.IDENTITY,
        parameters: Floats | None = None,
        windows: UnitNumbers | None = None,
    ) -> Signal:
        if not factors.size or not math.prod(shape):
            raise InputError("it computes with an empty tensor")
        first = self.steps[-1].first + self.steps[-1].units
        if first + math.prod(shape) > _MOST_COUNTED:
            raise _too_large(
                "up to here it has", first + math.prod(shape), "computed values", MAX_UNITS
            )
        if len(self.steps) > MAX_STEPS:
            raise InputError(f"the model is too large: it passes the limit of {MAX_STEPS:,} steps")
        table = np.zeros(0) if parameters is None else parameters
        rest = table, windows, self._own_roundings, self._is_exact, self._hidden_scale
        step = RecordedStep(kind, self.node, first, reads, factors, shift, activation, *rest)
        self.steps.append(step)
        return Signal(np.arange(first, first + step.units).reshape(shape))
