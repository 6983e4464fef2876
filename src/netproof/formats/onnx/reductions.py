"""Sums, means, maxima and minima: over axes, over windows and over several tensors."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from netproof.formats.onnx import windows
from netproof.formats.onnx.node import Node, Operator, Value
from netproof.formats.onnx.runtime_faults import note_old_fault
from netproof.formats.onnx.steps import PADDING, Recorder, Signal, Units
from netproof.formats.onnx.tensors import Array
from netproof.formats.onnx.windows import Axis
from netproof.model.errors import InputError
from netproof.model.network import Activation

Reduction = Callable[[Recorder, Signal], Signal]  # of the last axis

_RECIPROCAL_ROUNDINGS = 2  # a runtime may multiply the sum, or each term, by a rounded 1/n
_INFINITY = np.array(np.inf, np.float32)


def total(recorder: Recorder, x: Signal, extra_roundings: int = 0) -> Signal:
    if x.shape[-1] == 1:
        return Signal(x.units[..., 0])
    with recorder.unfolded(extra_roundings):
        return recorder.product(recorder.distinct(x).units, np.ones(x.shape[-1], np.float32))


def _mean(recorder: Recorder, x: Signal) -> Signal:
    return _divided(recorder, total(recorder, x), np.array(x.shape[-1]))


def _divided(recorder: Recorder, sums: Signal, counts: Array) -> Signal:
    if (counts == 1).all():
        return sums
    with recorder.unfolded(_RECIPROCAL_ROUNDINGS):
        return recorder.activate(sums, Activation.DIVIDE, counts.astype(np.float32))


def sum_of_sizes(recorder: Recorder, x: Signal) -> Signal:
    return total(recorder, recorder.activate(x, Activation.ABS))


def _sum_of_squares(recorder: Recorder, x: Signal) -> Signal:
    return total(recorder, recorder.activate(x, "square"))


def length(recorder: Recorder, x: Signal) -> Signal:
    return recorder.activate(_sum_of_squares(recorder, x), "sqrt")


def _log_sum(recorder: Recorder, x: Signal) -> Signal:
    return recorder.activate(total(recorder, x), "log")


def _product_of_sizes(node: Node) -> Array:
    sizes, axes = node.indices(0), node.listed(1, "axes", 18)
    if not axes and node.integer("noop_with_empty_axes", 0):
        return sizes
    node.ignore("noop_with_empty_axes")
    keeps = bool(node.integer("keepdims", 1))
    return np.asarray(sizes.prod(tuple(axes) if axes else None, sizes.dtype, keepdims=keeps))


def _running_sum(node: Node) -> Signal:
    recorder, x, axis = node.recorder, node.signal(0), node.indices(1).item()
    recorder.reserve([*x.shape, x.shape[axis]])
    ones = np.tri(x.shape[axis], k=-bool(node.integer("exclusive", 0)), dtype=np.float32)
    rows = np.moveaxis(recorder.distinct(x).units, axis, -1)[..., None, :]
    with recorder.unfolded():
        sums = recorder.product(rows, ones.T if node.integer("reverse", 0) else ones)
    return Signal(np.moveaxis(sums.units, -1, axis))


def _largest(recorder: Recorder, x: Signal) -> Signal:
    """Neighbours meet in rounds, so the depth is the logarithm of their number."""
    units = x.units
    while (count := units.shape[-1]) > 1:
        winners = recorder.maximum(Signal(units[..., :-1:2]), Signal(units[..., 1::2]))
        units = np.concatenate([winners.units, units[..., count - count % 2 :]], axis=-1)
    return Signal(units[..., 0])


def _smallest(recorder: Recorder, x: Signal) -> Signal:
    if x.shape[-1] == 1:
        return Signal(x.units[..., 0])
    minus_one = np.array(-1, np.float32)
    with recorder.unfolded():
        return recorder.scale(_largest(recorder, recorder.scale(x, minus_one)), minus_one)


def over_axes(
    reduction: Reduction, axes_are_operand_since: int, may_be_idle: bool = True
) -> Operator:
    def operator(node: Node) -> Signal:
        x, axes = node.signal(0), node.listed(1, "axes", axes_are_operand_since)
        keeps, may_skip = node.integer("keepdims", 1), node.integer("noop_with_empty_axes", 0)
        if not {keeps, may_skip} <= {0, 1}:
            raise ValueError("keepdims and noop_with_empty_axes must be 0 or 1")
        if not axes and may_skip:
            if not may_be_idle:
                raise InputError("runtimes disagree on reducing over no axes; name the axes")
            return x
        gone = sorted(normalize_axis_tuple(axes or range(len(x.shape)), len(x.shape)))
        node.recorder.reserve(x.shape)
        moved = np.moveaxis(x.units, gone, range(-len(gone), 0))
        rows = moved.reshape(*moved.shape[: moved.ndim - len(gone)], -1)
        y = reduction(node.recorder, Signal(rows))
        return Signal(np.expand_dims(y.units, gone)) if keeps else y

    return operator


def _over_image(reduction: Reduction) -> Operator:
    def operator(node: Node) -> Signal:
        x = node.signal(0)
        if len(x.shape) < 3:
            raise ValueError(f"{list(x.shape)} is not the shape of an image")
        y = reduction(node.recorder, Signal(x.units.reshape(*x.shape[:2], -1)))
        return Signal(y.units.reshape(*x.shape[:2], *[1] * (len(x.shape) - 2)))

    return operator


def _over_operands(reduction: Reduction, pick: np.ufunc) -> Operator:
    """Constants among the operands make one limit, to which the rest is clipped."""

    def operator(node: Node) -> Value:
        recorder, operands = node.recorder, list(map(node.tensor, range(len(node.operands) or 1)))
        recorder.reserve([len(operands), *np.broadcast_shapes(*(x.shape for x in operands))])
        signals = [x for x in operands if isinstance(x, Signal)]
        constants = [x for x in operands if not isinstance(x, Signal)]
        if not signals:
            if constants[0].dtype.kind == "i" or recorder.constants.may_fold():
                return np.asarray(reduce(pick, constants))
            signals.append(recorder.signal(constants.pop(0)))
        stacked = np.stack(np.broadcast_arrays(*(x.units for x in signals)), axis=-1)
        y = reduction(recorder, Signal(stacked))
        if not constants:
            return y
        limit = np.asarray(reduce(pick, constants))
        ends = (limit, _INFINITY) if pick is np.maximum else (-_INFINITY, limit)
        return recorder.activate(y, Activation.CLIP, *ends)

    return operator


def _pool_windows(node: Node, x: Signal, counts_padding: int = 0) -> list[tuple[Axis, Units]]:
    """Each axis with its `positions`."""
    axes = windows.sliding_axes(node, x.shape[2:], node.integers("kernel_shape") or [])
    mode, rounds_up, found = windows.padding_mode(node), node.integer("ceil_mode", 0), []
    for axis in axes:
        places = axis.room // axis.stride + 1
        # One more window may hang over the end, unless it would start beyond the image.
        overhangs = axis.room % axis.stride and places * axis.stride < axis.before + axis.size
        if (mode == b"VALID" and rounds_up and overhangs) or (
            mode in windows.SAME_MODES and axis.span > axis.kernel
        ):
            raise InputError(
                "runtimes disagree on auto_pad with ceil_mode or dilations; "
                "export it with explicit pads"
            )
        if rounds_up and axis.room % axis.stride and (counts_padding or not overhangs):
            note_old_fault(node.recorder, "a pool whose ceil_mode reaches past the padding")
        positions = axis.positions(node.recorder, places + bool(rounds_up and overhangs))
        if (axis.spots(positions) == PADDING).all(axis=0).any():
            raise InputError("a window holds nothing but padding; use smaller pads")
        found.append((axis, positions))
    return found


def _average_pool(node: Node) -> Signal:
    recorder, x = node.recorder, node.signal(0)
    counts_padding = node.integer("count_include_pad", 0)
    slides = _pool_windows(node, x, counts_padding)
    tables = [axis.spots(positions) for axis, positions in slides]
    counts = [
        (positions < axis.size + axis.after if counts_padding else table != PADDING).sum(axis=0)
        for (axis, positions), table in zip(slides, tables, strict=True)
    ]
    shape = x.shape[1], 1, 1, math.prod(map(len, tables))
    recorder.reserve(shape)
    with recorder.unfolded():
        sums = windows.convolve(recorder, x, np.ones(shape, np.float32), tables)
    return _divided(recorder, sums, reduce(np.multiply.outer, counts))


def _max_pool(node: Node) -> Signal:
    """One axis after another, so that overlapping windows share their work."""
    recorder, x = node.recorder, node.signal(0)
    node.ignore("storage_order")  # of the indices, which stay undefined
    units = x.units
    for number, (axis, positions) in enumerate(_pool_windows(node, x), start=2):
        spots = axis.spots(positions)
        # Padding never wins, and neither does a second look at a spot of the same window.
        spots = np.where(spots == PADDING, spots.max(axis=0), spots)
        recorder.reserve([units.size // axis.size, spots.size])
        gathered = np.moveaxis(np.take(units, spots, number), number, -1)
        units = _largest(recorder, Signal(gathered)).units
    return Signal(units)


OPERATORS: dict[str, Operator] = {
    "AveragePool": _average_pool,
    "CumSum": _running_sum,
    "GlobalAveragePool": _over_image(_mean),
    "GlobalMaxPool": _over_image(_largest),
    "Max": _over_operands(_largest, np.maximum),
    "MaxPool": _max_pool,
    "Min": _over_operands(_smallest, np.minimum),
    "ReduceL1": over_axes(sum_of_sizes, 18, may_be_idle=False),
    "ReduceL2": over_axes(length, 18, may_be_idle=False),
    "ReduceLogSum": over_axes(_log_sum, 18, may_be_idle=False),
    "ReduceMax": over_axes(_largest, 18),
    "ReduceMean": over_axes(_mean, 18),
    "ReduceMin": over_axes(_smallest, 18),
    "ReduceProd": _product_of_sizes,
    "ReduceSum": over_axes(total, 13),
    "ReduceSumSquare": over_axes(_sum_of_squares, 18, may_be_idle=False),
}
