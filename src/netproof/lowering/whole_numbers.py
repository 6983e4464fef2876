"""Integers, truth values and categories that depend on the input, as exact steps.

The steps are piecewise linear, and right at whole numbers. Each unit has bounds, which show that
nothing wraps. Where an operator needs tighter ones, such as an index into a table, the range of the
input is narrowed, and no claim may leave that range.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from netproof.lowering.arithmetic import matrix_product
from netproof.lowering.operation import Array
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import PADDING, Primitive, RecordedStep, Signal, UnitNumbers
from netproof.model.errors import InputError
from netproof.model.maps import Floats
from netproof.model.network import Activation

LARGEST_INPUT = 2**53  # that is only cast to a float, which rounds it as any input is rounded
LARGEST_OPERAND = 2**24  # of integer arithmetic, so that an input is exact in binary32
_SHORT_TABLE = 64  # rows, for which the budget of a sum over all of them is still small
_NO_CAST = "a cast of floats to integers is supported only for an input that picks from a table"


def limits_of(dtype: np.dtype) -> tuple[int, int]:
    """Those of the type, as far as we read it."""
    if dtype.kind in "bU":
        return 0, 1 if dtype.kind == "b" else LARGEST_OPERAND
    return max(np.iinfo(dtype).min, -LARGEST_INPUT), min(np.iinfo(dtype).max, LARGEST_INPUT)


def _bounds_in(recorder: Recorder, step: RecordedStep) -> Floats:
    if step not in recorder.wholes.bounds:
        recorder.wholes.bounds[step] = np.repeat([[-np.inf], [np.inf]], step.units, axis=1)
    return recorder.wholes.bounds[step]


def bounds(recorder: Recorder, x: Signal) -> Floats:
    """The least and the greatest value of each element, along a new first axis."""
    found, units = np.empty((2, x.units.size)), x.units.ravel()
    for step, own in recorder.steps_of(units):
        found[:, own] = _bounds_in(recorder, step)[:, units[own] - step.first]
    return found.reshape(2, *x.shape)


def bounded(recorder: Recorder, x: Signal, least: Array | float, most: Array | float) -> Signal:
    """`x`, of which these bounds are now known."""
    units, low, high = (table.ravel() for table in np.broadcast_arrays(x.units, least, most))
    for step, own in recorder.steps_of(units):
        lower, upper = _bounds_in(recorder, step)
        np.maximum.at(lower, units[own] - step.first, low[own])
        np.minimum.at(upper, units[own] - step.first, high[own])
        if (lower > upper).any():
            raise InputError("no value of its input suits both it and the nodes before it")
    return x


def narrow(
    recorder: Recorder, x: Signal, least: float, most: float, is_table: bool = False
) -> None:
    """Make sure of these bounds, by narrowing the input of which `x` is a multiple or a shift."""
    units = x.units.ravel()
    waiting = [(units, np.full(units.shape, float(least)), np.full(units.shape, float(most)))]
    for units, low, high in waiting:  # the list grows
        now = bounds(recorder, Signal(units))
        is_wide = (now[0] < low) | (now[1] > high)
        units, low, high = units[is_wide], low[is_wide], high[is_wide]
        for step, own in recorder.steps_of(units):
            rows = units[own] - step.first
            if step.kind is Primitive.INPUT:
                for unit, *both in (
                    zip(units[own].tolist(), low[own], high[own], strict=True) if is_table else ()
                ):
                    recorder.wholes.table_ends.setdefault(unit, set()).update(both)
                continue
            if step.kind not in (Primitive.SCALE, Primitive.SHIFT) or not step.factors[rows].all():
                raise InputError(
                    f"it needs integers from {least:.0f} to {most:.0f}, and those that it computes "
                    "with may be others; clamp them, or cast them to float32 first"
                )
            shift = 0 if step.shift is None else step.shift[rows]
            ends = np.sort((np.array([low[own], high[own]]) - shift) / step.factors[rows, 0], 0)
            waiting.append((step.reads[rows, 0], np.ceil(ends[0]), np.floor(ends[1])))
        bounded(recorder, Signal(units), low, high)


def operand(recorder: Recorder, x: Signal) -> Floats:
    """The bounds of `x`, once they are modest enough for arithmetic."""
    narrow(recorder, x, -LARGEST_OPERAND, LARGEST_OPERAND)
    return bounds(recorder, x)


def _modest(values: Array) -> Floats:
    if values.dtype.kind not in "biuf" or (np.abs(values.astype(float)) > LARGEST_OPERAND).any():
        raise InputError(f"it is supported only with integers up to {LARGEST_OPERAND:,} in size")
    return values.astype(np.float64)


def constant(recorder: Recorder, values: Array) -> Signal:
    with recorder.exactly():
        return bounded(recorder, recorder.signal(values := _modest(values)), values, values)


def shifted(recorder: Recorder, x: Signal, amounts: Array) -> Signal:
    (low, high), amounts = operand(recorder, x), _modest(amounts)
    with recorder.exactly():
        return bounded(recorder, recorder.shift(x, amounts), low + amounts, high + amounts)


def scaled(recorder: Recorder, x: Signal, factors: Array) -> Signal:
    ends = [end * _modest(factors) for end in operand(recorder, x)]
    with recorder.exactly():
        y = recorder.scale(x, _modest(factors))
    return bounded(recorder, y, np.minimum(*ends), np.maximum(*ends))


def complement(recorder: Recorder, x: Signal) -> Signal:
    """`1 - x`."""
    return shifted(recorder, scaled(recorder, x, np.array(-1)), np.array(1))


def summed(recorder: Recorder, x: Signal, signs: Sequence[int] = (1,)) -> Signal:
    """Along the last axis."""
    ends = np.sort(operand(recorder, x) * signs, axis=0).sum(axis=-1)
    with recorder.exactly():
        return bounded(recorder, recorder.gather(x.units, np.array(signs, float)), *ends)


def stacked(recorder: Recorder, *parts: Signal) -> Signal:
    """Along a new last axis; the others broadcast."""
    recorder.reserve([*np.broadcast_shapes(*(x.shape for x in parts)), len(parts)])
    return Signal(np.stack(np.broadcast_arrays(*(x.units for x in parts)), axis=-1))


def multiplied(recorder: Recorder, a: Signal, b: Signal) -> Signal:
    recorder.reserve(np.broadcast_shapes(a.shape, b.shape))
    corners = [p * q for p in operand(recorder, a) for q in operand(recorder, b)]
    # Copies, so that no product of floats comes to read an exact factor.
    a, b = (scaled(recorder, x, np.array(1)) for x in (a, b))
    with recorder.exactly():
        y = recorder.multiply(Signal(a.units[..., None]), Signal(b.units[..., None]))
    return bounded(recorder, y, np.min(corners, axis=0), np.max(corners, axis=0))


def clipped(recorder: Recorder, x: Signal, low: float, high: float) -> Signal:
    ends = np.clip(bounds(recorder, x), low, high)
    with recorder.exactly():
        y = recorder.activate(x, Activation.CLIP, np.array(float(low)), np.array(float(high)))
    return bounded(recorder, y, *ends)


def at_least(recorder: Recorder, x: Signal, thresholds: Array) -> Signal:
    """1 or 0, as `clip(x - threshold + 1, 0, 1)`."""
    operand(recorder, x)
    offsets = 1 - np.clip(thresholds.astype(np.float64), -LARGEST_OPERAND, LARGEST_OPERAND + 1)
    with recorder.exactly():
        return clipped(recorder, recorder.shift(x, offsets), 0, 1)


def indicators(recorder: Recorder, x: Signal, keys: Array) -> Signal:
    """Along a new last axis, 1 at the key that `x` equals. No other value of `x` may occur; one
    between two keys reads as the lower, so a proof over the whole range covers only the keys."""
    recorder.reserve([*x.shape, len(keys)])
    rising, places = np.unique(_modest(keys), return_inverse=True)
    if not 0 < len(rising) == len(keys):
        raise InputError("its categories must be one or more, and all different")
    narrow(recorder, x, rising[0], rising[-1], is_table=True)
    recorder.wholes.looked_up.update(_inputs_behind(recorder, x.units.ravel()))
    if rising[-1] - rising[0] >= len(rising):
        _allow_only(recorder, x.units.ravel(), rising)
    reached = np.full((*x.shape, len(rising) + 1), PADDING)
    if len(rising) > 1:
        reached[..., 1:-1] = at_least(recorder, Signal(x.units[..., None]), rising[1:]).units
    with recorder.exactly():
        pairs = np.stack([reached[..., :-1], reached[..., 1:]], axis=-1)
        steps = recorder.gather(pairs, np.array([1.0, -1.0]))
        y = bounded(recorder, recorder.shift(steps, np.eye(1, len(rising))[0]), 0, 1)
    return Signal(y.units[..., places])


def _inputs_behind(recorder: Recorder, units: UnitNumbers) -> Iterator[int]:
    """Those that the units are shifts, multiples or clamps of."""
    for own_units in (waiting := [units]):  # the list grows
        for step, own in recorder.steps_of(own_units):
            if step.kind is Primitive.INPUT:
                yield from own_units[own].tolist()
            elif step.kind in (Primitive.SCALE, Primitive.SHIFT, Primitive.ACTIVATION):
                rows = own_units[own] - step.first
                reads = np.broadcast_to(step.reads, step.factors.shape)[rows]
                if step.activation != Activation.STEP:
                    waiting.append(reads[step.factors[rows] != 0])


def _allow_only(recorder: Recorder, units: UnitNumbers, values: Floats) -> None:
    for step, own in recorder.steps_of(units):
        if step.kind is not Primitive.INPUT and step not in recorder.wholes.truncations:
            raise InputError("its categories have gaps, so they must be the values of an input")
        inputs = units[own] if step.first == 0 else step.reads[units[own] - step.first, 0]
        recorder.reserve([len(inputs), len(values)])
        for unit in inputs.tolist():
            earlier = recorder.wholes.values.get(unit, values)
            recorder.wholes.values[unit] = np.intersect1d(earlier, values)


def looked_up(recorder: Recorder, flags: Signal, table: Array) -> Signal:
    """The row of a table [keys, width] at which the flags have their 1."""
    if table.dtype.kind != "f":
        table = _modest(table)
        with recorder.exactly():
            y = recorder.signal(matrix_product(recorder, flags, table))
        return bounded(recorder, y, table.min(axis=0), table.max(axis=0))
    is_short = len(table) <= _SHORT_TABLE
    recorder.real(table)
    with recorder.unfolded() if is_short else recorder.exactly():
        y = recorder.signal(matrix_product(recorder, flags, table))
    return y if is_short else as_floats(recorder, y)


def as_floats(recorder: Recorder, x: Signal) -> Signal:
    """Rounded once, as a cast does. An input has been rounded already."""
    units = x.units.copy()
    if (is_computed := units >= recorder.steps[0].units).any():
        with recorder.unfolded():
            units[is_computed] = recorder.copy(Signal(units[is_computed])).units
    return Signal(units)


def truncated(recorder: Recorder, x: Signal) -> Signal:
    """A float input that is cast to an integer is taken to be the whole number of a category."""
    if x.is_fixed or not x.units.size or x.units.max() >= recorder.steps[0].units:
        raise InputError(_NO_CAST)
    y = scaled(recorder, bounded(recorder, x, -LARGEST_OPERAND, LARGEST_OPERAND), np.array(1))
    recorder.wholes.truncations.add(recorder.steps[-1])
    return y


def truncated_inputs(recorder: Recorder, outputs: Signal) -> UnitNumbers:
    """Those are refused if their fractions matter too, since they are then not categories."""
    if not (casts := recorder.wholes.truncations):
        return np.zeros(0, np.intp)
    for step in sorted(casts, key=lambda step: step.first):
        if not recorder.wholes.looked_up.issuperset(step.reads.ravel().tolist()):
            raise InputError(f"{step.node}: {_NO_CAST}")
    inputs = np.unique(np.concatenate([step.reads.ravel() for step in casts]))
    reads = [(s.node, s.reads) for s in recorder.steps if s not in casts and s.factors.any()]
    reads += [(s.node, s.reads) for s in recorder.steps if s.kind is Primitive.MAXIMUM]
    for node, units in [*reads, ("the output", outputs.units)]:
        if len(both := inputs[np.isin(inputs, units)]):
            raise InputError(
                f"x{both[0]} is cast to an integer, but {node} takes it as a float; export the "
                "model with that input as an integer tensor"
            )
    return inputs
