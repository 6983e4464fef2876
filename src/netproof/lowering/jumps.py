"""Comparisons of computed floats as numbers, and a choice between branches that need not meet.

Each jump is an exact unit step. A file is read so only if no continuous reading of it exists.
"""

import numpy as np

from netproof.lowering import whole_numbers
from netproof.lowering.arithmetic import multiply
from netproof.lowering.expressions import Subexpression
from netproof.lowering.node import Predicate, Whole
from netproof.lowering.products import admit
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import Numeric, Signal
from netproof.model.errors import InputError
from netproof.model.network import Activation

_OPPOSED = np.array([1.0, -1.0])
_ZERO = np.zeros((), np.float32)


def above(recorder: Recorder, a: Numeric, b: Numeric) -> Signal:
    """1 where `a > b`, and otherwise 0. One of them is computed."""
    recorder.constants.require_jump()
    admit(recorder, *(x for x in (a, b) if isinstance(x, Signal)))
    recorder.reserve(shape := np.broadcast_shapes(a.shape, b.shape))
    # A ReLU that is off lies exactly on the jump, where no bound with room for error decides.
    if isinstance(a, Signal) and not isinstance(b, Signal) and (recorder.real(b) >= 0).all():
        a = _before_relu(recorder, a)
    elif (
        not isinstance(a, Signal)
        and isinstance(b, Signal)
        and (recorder.real(a) <= 0).all()
        and _before_relu(recorder, b) is not b
    ):
        with recorder.exactly():  # it still reads the ReLU, which must not be NaN
            return whole_numbers.bounded(recorder, recorder.scale(b, np.zeros(shape)), 0, 0)
    tables = (x.units if isinstance(x, Signal) else x for x in (a, b))
    key = tuple((table.dtype.char, table.shape, table.tobytes()) for table in tables)
    if key not in (known := recorder.wholes.comparisons):
        known[key] = whole_numbers.bounded(recorder, _step(recorder, a, b), 0, 1)
    return known[key]


def _before_relu(recorder: Recorder, x: Signal) -> Signal:
    match Subexpression(recorder, x.units).parts:
        case ("relu", inner):
            return Signal(inner.signal.units.reshape(x.shape))
    return x


def _step(recorder: Recorder, a: Numeric, b: Numeric) -> Signal:
    left, right = (x if isinstance(x, Signal) else recorder.real(x) for x in (a, b))
    with recorder.exactly():
        if not isinstance(right, Signal):
            excess = recorder.shift(recorder.signal(left), -right)
        elif not isinstance(left, Signal):
            excess = recorder.shift(recorder.scale(right, np.array(-1.0)), left)
        else:
            excess = recorder.gather(whole_numbers.stacked(recorder, left, right).units, _OPPOSED)
        return recorder.activate(excess, Activation.STEP)


def _both_ways(recorder: Recorder, a: Numeric, b: Numeric) -> Signal:
    return whole_numbers.stacked(recorder, above(recorder, a, b), above(recorder, b, a))


def differs(recorder: Recorder, a: Numeric, b: Numeric = _ZERO) -> Signal:
    either = whole_numbers.summed(recorder, _both_ways(recorder, a, b))
    return whole_numbers.bounded(recorder, either, 0, 1)


def sign(recorder: Recorder, x: Signal) -> Signal:
    sides = _both_ways(recorder, x, _ZERO)
    with recorder.unfolded():
        return recorder.gather(sides.units, _OPPOSED)


def truth(recorder: Recorder, test: Predicate) -> Signal:
    if test.tests_nan:
        raise InputError(
            f"it computes with the result of {test.node}, a test for NaN, which is supported only "
            "for a Where that replaces a value which the outputs need"
        )
    if test.is_strict:
        return above(recorder, test.larger, test.smaller)
    return whole_numbers.complement(recorder, above(recorder, test.smaller, test.larger))


def value_of(recorder: Recorder, test: Predicate) -> Numeric:
    """In the type that it has been cast to, and with any factor."""
    flags = truth(recorder, test)
    if test.dtype.kind != "f":
        return Whole(flags.units, dtype=test.dtype)
    recorder.real(np.zeros((), test.dtype))
    flags = whole_numbers.as_floats(recorder, flags)
    return flags if test.times is None else multiply(recorder, flags, test.times)


def chosen(recorder: Recorder, flags: Signal, a: Numeric, b: Numeric) -> Signal:
    """`a` where a flag is 1 and `b` where it is 0, as `flag·a + (1 - flag)·b`."""
    admit(recorder, *(x for x in (a, b) if isinstance(x, Signal)))
    recorder.reserve(np.broadcast_shapes(flags.shape, a.shape, b.shape))
    shares = whole_numbers.stacked(recorder, flags, whole_numbers.complement(recorder, flags))
    with recorder.unfolded():
        if not isinstance(a, Signal) and not isinstance(b, Signal):
            return recorder.product(shares.units, np.stack(np.broadcast_arrays(a, b), axis=-1))
        kept = [n for n, x in enumerate((a, b)) if isinstance(x, Signal) or x.any()]
        values = whole_numbers.stacked(recorder, *(recorder.signal((a, b)[n]) for n in kept))
        shares = whole_numbers.as_floats(recorder, Signal(shares.units[..., kept]))
        return recorder.multiply(shares, values)
