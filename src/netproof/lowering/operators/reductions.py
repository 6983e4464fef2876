"""Sums, products, means, norms, maxima and minima: over axes and over several tensors."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from netproof.lowering import products
from netproof.lowering.node import NodeValue, Operator, OperatorNode
from netproof.lowering.operation import Array
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import Signal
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


def mean(recorder: Recorder, x: Signal) -> Signal:
    return divided(recorder, total(recorder, x), np.array(x.shape[-1]))


def divided(recorder: Recorder, sums: Signal, counts: Array) -> Signal:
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


def _product(recorder: Recorder, x: Signal) -> Signal:
    """In some order the factors could overflow or underflow, although their product does not."""
    if x.shape[-1] > 2:
        recorder.refuse_float32(
            f"the order in which {recorder.node} multiplies is left open; write it out with Mul"
        )
    return _in_rounds(partial(products.times, recorder), x)


def _reduce_product(node: OperatorNode) -> NodeValue | list[NodeValue]:
    if isinstance(x := node.tensor(0), Signal) or x.dtype.kind != "i":
        return over_axes(_product, 18)(node)
    sizes, axes = node.indices(0), node.listed(1, "axes", 18)
    if not axes and node.integer("noop_with_empty_axes", 0):
        return sizes
    node.ignore("noop_with_empty_axes")
    keeps = bool(node.integer("keepdims", 1))
    return np.asarray(sizes.prod(tuple(axes) if axes else None, sizes.dtype, keepdims=keeps))


def _running_sum(node: OperatorNode) -> Signal:
    recorder, x, axis = node.recorder, node.signal(0), node.indices(1).item()
    recorder.reserve([*x.shape, x.shape[axis]])
    ones = np.tri(x.shape[axis], k=-bool(node.integer("exclusive", 0)), dtype=np.float32)
    rows = np.moveaxis(recorder.distinct(x).units, axis, -1)[..., None, :]
    with recorder.unfolded():
        sums = recorder.product(rows, ones.T if node.integer("reverse", 0) else ones)
    return Signal(np.moveaxis(sums.units, -1, axis))


def largest(recorder: Recorder, x: Signal) -> Signal:
    return _in_rounds(recorder.maximum, x)


def _in_rounds(combine: Callable[[Signal, Signal], Signal], x: Signal) -> Signal:
    """Neighbours meet in rounds, so the depth is the logarithm of their number."""
    units = x.units
    while (count := units.shape[-1]) > 1:
        winners = combine(Signal(units[..., :-1:2]), Signal(units[..., 1::2]))
        units = np.concatenate([winners.units, units[..., count - count % 2 :]], axis=-1)
    return Signal(units[..., 0])


def smallest(recorder: Recorder, x: Signal) -> Signal:
    if x.shape[-1] == 1:
        return Signal(x.units[..., 0])
    minus_one = np.array(-1, np.float32)
    with recorder.unfolded():
        return recorder.scale(largest(recorder, recorder.scale(x, minus_one)), minus_one)


def over_axes(
    reduction: Reduction, axes_are_operand_since: int, may_be_idle: bool = True
) -> Operator:
    def operator(node: OperatorNode) -> Signal:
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


def _over_operands(reduction: Reduction, pick: np.ufunc) -> Operator:
    """Constants among the operands make one limit, to which the rest is clipped."""

    def operator(node: OperatorNode) -> NodeValue:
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


OPERATORS: dict[str, Operator] = {
    "CumSum": _running_sum,
    "Max": _over_operands(largest, np.maximum),
    "Min": _over_operands(smallest, np.minimum),
    "ReduceL1": over_axes(sum_of_sizes, 18, may_be_idle=False),
    "ReduceL2": over_axes(length, 18, may_be_idle=False),
    "ReduceLogSum": over_axes(_log_sum, 18, may_be_idle=False),
    "ReduceMax": over_axes(largest, 18),
    "ReduceMean": over_axes(mean, 18),
    "ReduceMin": over_axes(smallest, 18),
    "ReduceProd": _reduce_product,
    "ReduceSum": over_axes(total, 13),
    "ReduceSumSquare": over_axes(_sum_of_squares, 18, may_be_idle=False),
}
