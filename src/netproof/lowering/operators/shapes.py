"""Operators that make constants or move values about. They round nothing, so record no step."""

import math
from collections.abc import Callable
from itertools import accumulate
from typing import Any, Literal, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from netproof.lowering import jumps, whole_numbers
from netproof.lowering.node import NodeValue, Operator, OperatorNode, Whole
from netproof.lowering.operation import Array, element_type
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import PADDING, Signal
from netproof.model.errors import InputError


def _moving(move: Callable[[OperatorNode, Array], Array]) -> Operator:
    """An operator that treats a constant's values and a signal's unit numbers alike."""

    def operator(node: OperatorNode) -> NodeValue:
        x = node.tensor(0)
        node.recorder.reserve(x.shape)
        if isinstance(x, Signal):
            return Signal(np.asarray(move(node, x.units)))
        return np.asarray(move(node, x))

    return operator


def _constant(node: OperatorNode) -> Array:
    match sorted(node.unread):
        case ["value"]:
            return node.stored("value", np.zeros(0))
        case ["value_float"]:
            return node.number("value_float", 0)
        case ["value_floats"]:
            return node.numbers("value_floats")
        case ["value_int"]:
            return np.array(node.integer("value_int"), np.int64)
        case ["value_ints"]:
            return np.array(node.integers("value_ints"), np.int64)
    raise InputError(f"a constant given as {sorted(node.unread)} is not supported")


def _constant_of_shape(node: OperatorNode) -> Array:
    shape = node.indices(0).ravel().tolist()
    node.recorder.reserve(shape)
    return np.full(shape, node.stored("value", np.zeros(1, np.float32)).reshape(()))


def _shape(node: OperatorNode) -> Array:
    x = node.tensor(0)
    shape = (node.batch, *x.shape[1:]) if node.batch and isinstance(x, Signal) else x.shape
    return np.array(shape[node.integer("start", 0) : node.integer("end", len(shape))], np.int64)


def _on_sizes(node: OperatorNode, count: int) -> list[Array]:
    """The operands of an operator that is read only as exporters use it to work out shapes."""
    operands = [node.tensor(index) for index in range(count)]
    sizes = [x for x in operands if not isinstance(x, Signal) and x.dtype.kind in "ib"]
    if len(sizes) < count:
        raise InputError("it is supported only on integer constants and shapes")
    node.recorder.reserve(np.broadcast_shapes(*(x.shape for x in sizes)))
    return sizes


def _mod(node: OperatorNode) -> Array:
    a, b = _on_sizes(node, 2)
    if not b.all():
        raise InputError("it divides by zero")
    return np.asarray((np.fmod if node.integer("fmod", 0) else np.mod)(a, b))


def _range(node: OperatorNode) -> Array:
    start, stop, stride = (x.item() for x in _on_sizes(node, 3))
    node.recorder.reserve([len(range(start, stop, stride))])
    return np.asarray(np.arange(start, stop, stride), node.constant(0).dtype)


def _cast_like(node: OperatorNode) -> NodeValue:
    model, recorder = node.tensor(1), node.recorder
    if isinstance(model, Signal):
        if recorder.uses_float64:
            raise InputError("it is not supported in a model that has float64; use Cast")
        return cast_to(node, np.dtype(np.float32))
    if recorder.constants.widened and model.dtype == np.float64:
        raise InputError("it takes its type from a computed constant; export with constant folding")
    return cast_to(node, np.dtype(np.float32) if node.is_dequantised(1) else model.dtype)


def cast_to(node: OperatorNode, target: np.dtype[Any]) -> NodeValue:
    x = node.tensor(0)
    node.ignore("saturate", "round_mode")  # both are about 8-bit floats
    if not isinstance(x, Signal):
        node.recorder.reserve(x.shape)
        if node.is_dequantised(0) and target == np.float32:
            return x  # the budget has the rounding of a dequantised constant
        if node.recorder.constants.widened and x.dtype == np.float64 and target != np.float64:
            raise InputError("it casts a computed constant; export with constant folding")
        if node.is_dequantised(0) and (x.astype(target) != x.astype("f").astype(target)).any():
            raise InputError(
                f"it casts a dequantised constant to {target}, and the result depends on how that "
                "constant is rounded; store the result instead"
            )
        return x.astype(target)
    if target.kind == "b":
        return Whole(jumps.differs(node.recorder, x).units, dtype=target)
    if target.kind in "iu":
        y = whole_numbers.truncated(node.recorder, x)
        whole_numbers.narrow(node.recorder, y, *whole_numbers.limits_of(target))
        return Whole(y.units, dtype=target)
    if target not in (np.float32, np.float64):
        raise InputError(f"casting values to {target} is not supported; export in float32")
    node.recorder.uses_float64 |= target == np.float64
    return x


def _dropout(node: OperatorNode) -> NodeValue:
    node.ignore("ratio", "seed")
    if (node.has(2) and node.constant(2).any()) or (
        node.opset < 7 and not node.integer("is_test", 0)
    ):
        raise InputError("it is in training mode; call model.eval() before exporting")
    return node.tensor(0)


def _flatten(node: OperatorNode, x: Array) -> Array:
    axis = node.integer("axis", 1)
    if abs(axis) > x.ndim:
        raise ValueError(f"there is no axis {axis}")
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


def _reshape(node: OperatorNode, x: Array) -> Array:
    shape = node.indices(1).ravel().tolist()
    if node.batch and isinstance(node.operands[0], Signal) and shape[:1] == [node.batch]:
        shape[0] = 1
    if not node.integer("allowzero", 0):
        shape = [size or x.shape[axis] for axis, size in enumerate(shape)]
    return x.reshape(shape)


def _squeeze(node: OperatorNode, x: Array) -> Array:
    axes = node.listed(1, "axes", operand_since=13)
    return x.squeeze(tuple(axes) if axes else None)


def _unsqueeze(node: OperatorNode, x: Array) -> Array:
    return np.expand_dims(x, node.listed(1, "axes", operand_since=13) or [])


def _expand(node: OperatorNode, x: Array) -> Array:
    shape = np.broadcast_shapes(x.shape, tuple(node.indices(1).ravel().tolist()))
    node.recorder.reserve(shape)
    return np.broadcast_to(x, shape)


def _tile(node: OperatorNode, x: Array) -> Array:
    repeats = node.indices(1).ravel().tolist()
    node.recorder.reserve([size * count for size, count in zip(x.shape, repeats, strict=True)])
    return np.tile(x, repeats)


def _pad(node: OperatorNode) -> NodeValue:
    x, mode = node.tensor(0), node.text("mode", b"constant").decode()
    if mode not in ("constant", "edge", "reflect", "wrap"):
        raise InputError(f"the mode {mode!r} is not supported")
    pads, rank = node.listed(1, "pads", operand_since=11) or [], len(x.shape)
    if node.opset < 11:
        filler = node.number("value", 0)
    else:
        filler = node.constant(2).reshape(()) if node.has(2) else np.zeros((), np.float32)
    axes = normalize_axis_tuple(node.indices(3).tolist() if node.has(3) else range(rank), rank)
    ends = dict(zip(axes, zip(pads[: len(axes)], pads[len(axes) :], strict=True), strict=True))
    array = x.units if isinstance(x, Signal) else x
    for axis, (before, after) in ends.items():  # a negative pad cuts, before any other is added
        size, first, last = x.shape[axis], max(-before, 0), x.shape[axis] + min(after, 0)
        if first > last or (mode == "reflect" and max(before, after) >= last - first):
            raise ValueError(f"the pads of axis {axis} do not fit its size of {size}")
        array = array[(*[slice(None)] * axis, slice(first, last))]
    added = [(max(a, 0), max(b, 0)) for a, b in (ends.get(axis, (0, 0)) for axis in range(rank))]
    node.recorder.reserve([size + sum(pair) for size, pair in zip(array.shape, added, strict=True)])
    if any(map(any, added)) and mode == "constant":
        value = _filler_unit(node.recorder, filler) if isinstance(x, Signal) else filler
        array = np.pad(array, added, constant_values=value)
    elif any(map(any, added)):
        array = np.pad(array, added, cast(Literal["edge", "reflect", "wrap"], mode))
    return Signal(array) if isinstance(x, Signal) else array


def _filler_unit(recorder: Recorder, filler: Array) -> int:
    if np.isinf(filler):
        raise InputError("padding with infinity is not supported; use the pads of MaxPool")
    if not filler and recorder.padded_zero != PADDING:
        return recorder.padded_zero
    with recorder.unfolded():
        unit = int(recorder.signal(filler).units)
    if not filler:
        recorder.padded_zero = unit
    return unit


def _slice(node: OperatorNode, x: Array) -> Array:
    starts = node.listed(1, "starts", operand_since=10) or []
    ends = node.listed(2, "ends", operand_since=10) or []
    axes = node.listed(3, "axes", operand_since=10) or range(len(starts))
    strides = node.listed(4, "steps", operand_since=10) or [1] * len(starts)
    window = [slice(None)] * x.ndim
    for axis, start, end, stride in zip(axes, starts, ends, strides, strict=True):
        if stride < 0 and end in (2**31 - 1, 2**63 - 1):
            raise InputError("runtimes disagree on a backward slice that ends at the top integer")
        # Going backwards from before the first element, ONNX starts at it; Python gives nothing.
        window[axis] = slice(max(start, -x.shape[axis]), end, stride)
    return x[tuple(window)]


def _reverse_sequence(node: OperatorNode, x: Array) -> Array:
    axes, lengths = (node.integer("batch_axis", 1), node.integer("time_axis", 0)), node.indices(1)
    if sorted(axes) != [0, 1] or lengths.shape != (x.shape[axes[0]],):
        raise ValueError(f"its axes {list(axes)} do not fit its operands")
    if lengths.min() < 1 or lengths.max() > x.shape[axes[1]]:
        raise InputError(f"its sequence_lens must be from 1 to {x.shape[axes[1]]}")
    rows, times, ends = x.swapaxes(0, axes[0]), np.arange(x.shape[axes[1]]), lengths[:, None]
    order = np.where(times < ends, ends - 1 - times, times)
    return np.asarray(rows[np.arange(len(rows))[:, None], order]).swapaxes(0, axes[0])


def _gather(node: OperatorNode, x: Array) -> Array:
    indices, axis = node.indices(1), normalize_axis_index(node.integer("axis", 0), x.ndim)
    node.recorder.reserve(x.shape[:axis] + indices.shape + x.shape[axis + 1 :])
    return np.take(x, indices, axis)


def _gather_nd(node: OperatorNode, x: Array) -> Array:
    indices = node.indices(1)
    if node.integer("batch_dims", 0):
        raise InputError("batch_dims is not supported")
    node.recorder.reserve(indices.shape[:-1] + x.shape[indices.shape[-1] :])
    return np.asarray(x[tuple(np.moveaxis(indices, -1, 0))])


def _gather_elements(node: OperatorNode, x: Array) -> Array:
    return np.asarray(x[along_axis(node, x.ndim)])


def along_axis(node: OperatorNode, rank: int) -> tuple[Array, ...]:
    """The coordinates that the indices of a GatherElements or a ScatterElements stand for."""
    indices, axis = node.indices(1), normalize_axis_index(node.integer("axis", 0), rank)
    if indices.ndim != rank:
        raise ValueError("its indices and its data differ in rank")
    node.recorder.reserve(indices.shape)
    places = np.indices(indices.shape, sparse=True)
    return (*places[:axis], indices, *places[axis + 1 :])


def _concat(node: OperatorNode) -> NodeValue:
    parts, axis = [node.tensor(i) for i in range(len(node.operands))], node.integer("axis")
    node.recorder.reserve([sum(math.prod(part.shape) for part in parts)])
    constants = [part for part in parts if not isinstance(part, Signal)]
    if len(constants) == len(parts):
        may_be_wide = node.recorder.constants.widened or any(
            map(node.is_dequantised, range(len(parts)))
        )
        return np.concatenate(constants, axis, casting="safe" if may_be_wide else "no")
    return Signal(np.concatenate([node.recorder.signal(part).units for part in parts], axis))


def _split(node: OperatorNode) -> list[NodeValue]:
    x, axis, count = node.tensor(0), node.integer("axis", 0), len(node.operation.outputs)
    length, sizes = x.shape[axis], node.listed(1, "split", operand_since=13)
    if not count or node.integer("num_outputs", count) != count:
        raise ValueError("the number of outputs is wrong")
    if not sizes:
        size = -(-length // count)
        sizes = [size] * (count - 1) + [length - size * (count - 1)]
    if len(sizes) != count or sum(sizes) != length or min(sizes) < 0:
        raise ValueError(f"{length} values cannot be split into {sizes}")
    cuts = list(accumulate(sizes[:-1]))
    if isinstance(x, Signal):
        return [Signal(part) for part in np.split(x.units, cuts, axis)]
    return list(np.split(x, cuts, axis))


OPERATORS: dict[str, Operator] = {
    "Cast": lambda node: cast_to(node, element_type(node.integer("to"))),
    "CastLike": _cast_like,
    "Concat": _concat,
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "Dropout": _dropout,
    "Expand": _moving(_expand),
    "Flatten": _moving(_flatten),
    "Gather": _moving(_gather),
    "GatherElements": _moving(_gather_elements),
    "GatherND": _moving(_gather_nd),
    "Identity": lambda node: node.tensor(0),
    "Mod": _mod,
    "Pad": _pad,
    "Range": _range,
    "Reshape": _moving(_reshape),
    "ReverseSequence": _moving(_reverse_sequence),
    "Shape": _shape,
    "Slice": _moving(_slice),
    "Split": _split,
    "Squeeze": _moving(_squeeze),
    "Tile": _moving(_tile),
    "Transpose": _moving(lambda node, x: x.transpose(node.integers("perm"))),
    "Unsqueeze": _moving(_unsqueeze),
}
