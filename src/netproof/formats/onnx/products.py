"""Products, quotients and powers of computed values."""

import numpy as np

from netproof.formats.onnx.steps import Recorder, Signal
from netproof.formats.onnx.tensors import Array

_SIMPLER_POWERS = {2: "square", 0.5: "sqrt", -1: "reciprocal"}


def admit(recorder: Recorder, *operands: Signal) -> None:
    if any(x.is_fixed for x in operands):
        recorder.constants.require_product()


def times(recorder: Recorder, a: Signal, b: Signal) -> Signal:
    """Element by element."""
    recorder.reserve(np.broadcast_shapes(a.shape, b.shape))
    if a.shape == b.shape and (a.units == b.units).all():
        return recorder.activate(a, "square")
    with recorder.unfolded():
        return recorder.multiply(Signal(a.units[..., None]), Signal(b.units[..., None]))


def over(recorder: Recorder, a: Signal | Array, b: Signal) -> Signal:
    """The reciprocal is exact, so the quotient rounds once."""
    with recorder.exactly():
        inverse = recorder.activate(b, "reciprocal")
        if isinstance(a, Signal):
            a, inverse = recorder.factors(a, inverse)
    return times(recorder, a, inverse) if isinstance(a, Signal) else recorder.scale(inverse, a)


def matrix_product(recorder: Recorder, a: Signal, b: Signal) -> Signal:
    left, right = a.units, b.units.swapaxes(-1, -2) if b.units.ndim > 1 else b.units
    if left.shape[-1] != right.shape[-1]:
        raise ValueError(f"{list(a.shape)} cannot be multiplied by {list(b.shape)}")
    if left.ndim > 1 and right.ndim > 1:
        left, right = left[..., :, None, :], right[..., None, :, :]
    return inner(recorder, Signal(left), Signal(right))


def inner(recorder: Recorder, a: Signal, b: Signal) -> Signal:
    """Sums `a·b` over the last axis; the other axes broadcast."""
    if a.units.size == b.units.size and np.array_equal(*np.broadcast_arrays(a.units, b.units)):
        squares = recorder.activate(
            Signal(a.units.reshape(np.broadcast_shapes(a.shape, b.shape))), "square"
        )
        return recorder.product(squares.units, np.ones(a.shape[-1], np.float32))
    return recorder.multiply(a, b)


def power(recorder: Recorder, x: Signal, exponents: Array) -> Signal:
    recorder.reserve(shape := np.broadcast_shapes(x.shape, exponents.shape))
    units, exponents = np.array(np.broadcast_to(x.units, shape)), np.broadcast_to(exponents, shape)
    rest = exponents != 1
    for exponent, curve in _SIMPLER_POWERS.items():
        if (chosen := exponents == exponent).any():
            with recorder.unfolded(exponent < 0):  # a library's power may be two roundings off
                units[chosen] = recorder.activate(Signal(units[chosen]), curve).units
            rest = rest & ~chosen
    if (chosen := exponents == 0).any():  # 1 even for NaN
        units[chosen] = recorder.signal(np.ones((), np.float32)).units
    if (rest := rest & ~chosen).any():
        units[rest] = recorder.activate(Signal(units[rest]), "power", exponents[rest]).units
    return Signal(units)
