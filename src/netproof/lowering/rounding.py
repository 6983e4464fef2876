"""`Round` beside a `Clip`, as hand-written quantisation has it, read as a quantiser of step 1."""

import numpy as np

from netproof.lowering.expressions import Subexpression
from netproof.lowering.operation import Array
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import ROUND, Numeric, Signal

_LARGEST_CODE = 255


def rounded(recorder: Recorder, x: Numeric) -> Numeric:
    recorder.constants.require_jump()
    if not isinstance(x, Signal):
        recorder.reserve(x.shape)
        return np.asarray(np.rint(recorder.real(x)), x.dtype)
    match Subexpression(recorder, x.units).parts:
        case ("clip", inner, low, high) if _are_codes(np.rint(low), np.rint(high)):
            return _quantised(inner, np.rint(low), np.rint(high), x.shape)
    return recorder.activate(x, ROUND)


def clipped(recorder: Recorder, x: Signal, low: Array, high: Array) -> Signal | None:
    """If `x` was rounded, and perhaps moved by a zero point since."""
    values, zero = Subexpression(recorder, x.units), np.zeros(1, np.float32)
    match values.parts:
        case ("plus", inner, shift):
            values, zero = inner, shift
    if values.parts[:1] != (ROUND,) or not _are_codes(zero, low - zero, high - zero):
        return None
    y = _quantised(values.parts[1], low - zero, high - zero, (x.units.size,))
    return Signal(recorder.shift(y, zero).units.reshape(x.shape))


def _are_codes(*tables: Array) -> bool:
    return all(((np.abs(table) <= _LARGEST_CODE) & (table % 1 == 0)).all() for table in tables)


def _quantised(x: Subexpression, least: Array, greatest: Array, shape: tuple[int, ...]) -> Signal:
    step, none = np.ones((), np.float32), np.zeros((), np.float32)
    y = x.recorder.activate(x.signal, "quantise", step, least, greatest, none, none)
    return Signal(y.units.reshape(shape))
