"""A Where on a comparison of computed values, read as the function that it is a pattern for.

The branches must meet where the condition changes, so it does not matter which is taken there.
The one exception is PyTorch's softplus, whose drop has a curve of its own.
"""

from typing import NamedTuple

import numpy as np

from netproof.lowering import constants
from netproof.lowering.expressions import Subexpression, is_all, multiple_of, single, suits
from netproof.lowering.node import Predicate
from netproof.lowering.operation import Array
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import SIGN, Numeric, Signal
from netproof.model.network import Activation

_MINUS_ONE = np.array(-1, np.float32)
_STEEPEST = 2  # for a branch that is multiplied by 0 where it is not taken, so must stay finite


class _Fork(NamedTuple):
    """`above` where `x` is above the threshold, and `below` where it is below."""

    x: Subexpression
    threshold: Array
    above: Subexpression
    below: Subexpression
    tie_is_below: bool
    computes_both: bool


def joined(recorder: Recorder, test: Predicate, a: Numeric, b: Numeric) -> Signal | None:
    """None if the branches are not known to meet."""
    operands = test.larger, test.smaller, a, b
    recorder.reserve(shape := np.broadcast_shapes(*(x.shape for x in operands)))
    larger, smaller, yes, no = (
        Subexpression(recorder, np.broadcast_to(recorder.signal(x).units, shape)) for x in operands
    )
    computes_both, y = test.times is not None, None
    if test.tests_nan:
        # No verdict holds where a value that the outputs need is NaN.
        y = taken.signal if (taken := no if test.is_strict else yes).needs(larger) else None
    elif not isinstance(test.smaller, Signal):
        y = _curve(_Fork(larger, smaller.parts[1], yes, no, test.is_strict, computes_both))
    elif not isinstance(test.larger, Signal):
        y = _curve(_Fork(smaller, larger.parts[1], no, yes, not test.is_strict, computes_both))
    elif (yes, no) == (larger, smaller):
        y = recorder.maximum(yes.signal, no.signal)
    elif (yes, no) == (smaller, larger):
        with recorder.unfolded():
            negated = (recorder.scale(x.signal, _MINUS_ONE) for x in (yes, no))
            y = recorder.scale(recorder.maximum(*negated), _MINUS_ONE)
    return None if y is None else Signal(y.units.reshape(shape))


def _curve(fork: _Fork) -> Signal | None:
    return _softplus(fork) or _elu(fork) or _shrink(fork) or _leaky(fork) or _broken_line(fork)


def _softplus(fork: _Fork) -> Signal | None:
    """`x` where `beta·x` is above the threshold, else `softplus(beta·x) / beta`."""
    beta, below = multiple_of(fork.above, fork.x), fork.below
    if beta is None or not fork.tie_is_below or not suits("softplus_up_to", fork.threshold):
        return None
    match below.parts:
        case ("divide", inner, divisor) if (divisor == beta).all():
            below = inner
        case _ if not is_all(beta, 1):
            return None
    if below.parts != ("softplus", fork.x):
        return None
    recorder = fork.x.recorder
    y = recorder.activate(fork.x.signal, "softplus_up_to", fork.threshold)
    return y if is_all(beta, 1) else recorder.activate(y, Activation.DIVIDE, beta)


def _elu(fork: _Fork) -> Signal | None:
    x, below, alpha = fork.x, fork.below, np.ones((), np.float32)
    if not is_all(fork.threshold, 0) or (fork.above != x and fork.above.parts[:2] != ("elu", x)):
        return None
    match below.parts:
        case ("times", inner, scale):
            below, alpha = inner, scale
    match below.parts:
        case ("elu", u, one) if u == x and is_all(one, 1):
            pass
        case ("plus", power, one) if is_all(one, -1) and power.parts[:1] == ("exp",):
            if not _is_held_at_zero(x, u := power.parts[1]) and (u != x or fork.computes_both):
                return None
        case _:
            return None
    if not suits("elu", alpha) or (fork.computes_both and alpha.max() > _STEEPEST):
        return None
    return x.recorder.activate(x.signal, "elu", alpha)


def _is_held_at_zero(x: Subexpression, y: Subexpression) -> bool:
    match y.parts:
        case ("clip", u, low, high):
            return bool(u == x) and is_all(low, -np.inf) and is_all(high, 0)
    return False


def _shrink(fork: _Fork) -> Signal | None:
    """`x - sign(x)·c` where `|x|` is above c, else 0."""
    match fork.x.parts, fork.above.parts:
        case ("abs", x), ("difference", u, step) if u == x and (fork.threshold >= 0).all():
            sign = step.parts[1] if step.parts[:1] == ("times",) else step
            size, rest = multiple_of(sign, step), _piece(x, fork.below)
            is_zero = rest is not None and not rest.slope.any() and not rest.offset.any()
            if sign.parts == (SIGN, x) and np.all(size == fork.threshold) and is_zero:
                return shrunk(x.recorder, x.signal, fork.threshold)
    return None


def shrunk(recorder: Recorder, x: Signal, size: Array) -> Signal:
    return recorder.sum(x, recorder.activate(x, Activation.CLIP, -size, size), -1.0)


def _leaky(fork: _Fork) -> Signal | None:
    slope = multiple_of(fork.x, fork.below)
    if fork.above != fork.x or not is_all(fork.threshold, 0) or slope is None:
        return None
    if fork.computes_both and np.abs(slope).max() > _STEEPEST:
        return None
    return fork.x.recorder.activate(fork.x.signal, Activation.LEAKY_RELU, slope)


class _Piece(NamedTuple):
    """`line` is `slope·x + offset` in at most one rounding, and is clipped to `low` and `high`."""

    line: Subexpression
    slope: Array
    offset: Array
    low: Array
    high: Array

    def at(self, x: Array) -> Array | None:
        """The value at `x`, if binary64 has it exactly."""
        product = constants.exact_product(self.slope.astype(float), x.astype(float), 53)
        value = None if product is None else constants.exact_sum(product, self.offset, 53)
        return None if value is None else single(np.clip(value, self.low, self.high))

    def held(self, value: Array, side: int) -> Signal:
        """Itself on that side of where it has the value, and that value on the other."""
        rises = side * self.slope > 0
        low, high = np.where(rises, value, self.low), np.where(rises, self.high, value)
        if is_all(low, 0) and is_all(high, np.inf):
            return self.line.recorder.activate(self.line.signal, Activation.RELU)
        return self.line.recorder.activate(self.line.signal, Activation.CLIP, low, high)


def _piece(x: Subexpression, y: Subexpression) -> _Piece | None:
    zero, top = np.zeros((), np.float32), np.array(np.inf, np.float32)
    ends = -top, top
    match y.parts:
        case ("constant", value):
            return _Piece(y, zero, value, *ends)
        case ("clip", line, low, high) if y != x:
            y, ends = line, (low, high)
        case ("relu", line) if y != x:
            y, ends = line, (zero, top)
    if (slope := multiple_of(x, y)) is not None:
        is_mixed = not slope.all() and (slope.any() or np.isfinite(ends).any())
        return None if is_mixed else _Piece(y, slope, zero, *ends)
    match y.parts:
        case ("plus", u, offset) if u == x:
            return _Piece(y, zero + 1, offset, *ends)
    return None


def _broken_line(fork: _Fork) -> Signal | None:
    """Each branch is held at their common value on the other's side. Rounding keeps their order."""
    above, below = _piece(fork.x, fork.above), _piece(fork.x, fork.below)
    if above is None or below is None:
        return None
    value, other = above.at(fork.threshold), below.at(fork.threshold)
    if value is None or other is None or (value != other).any():
        return None
    if value.dtype != np.float32 and not fork.x.recorder.uses_float64:
        return None
    if fork.computes_both and max(np.abs(p.slope).max() for p in (above, below)) > _STEEPEST:
        return None
    held = [p.held(value, side) for p, side in ((above, 1), (below, -1)) if p.slope.any()]
    if len(held) == 2 and not value.any():
        return fork.x.recorder.sum(held[0], held[1], 1.0)
    return held[0] if len(held) == 1 else None
