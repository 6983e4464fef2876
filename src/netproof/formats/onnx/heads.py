"""The end of a classifier. It keeps the order of the scores, so claims are proved on those."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from netproof.formats.onnx.node import Decision, Node, Operator
from netproof.formats.onnx.schema import DOUBLE, FLOAT, Message
from netproof.formats.onnx.steps import Signal
from netproof.model.errors import InputError

QUANTISED_SOFTMAX = "quantised Softmax"  # under which different scores may tie
_CLASS_TYPES = (FLOAT, DOUBLE, 6, 7, 8)  # and int32, int64 and string: classes stay apart in these


def _require_one_row(shape: tuple[int, ...] | None, axis: int, to_the_end: bool = False) -> None:
    if shape is None:
        raise InputError("it follows a head in a way that is not supported; export the scores")
    covered = math.prod(shape[axis:]) if to_the_end else shape[axis]
    if covered != math.prod(shape) or covered < 2:
        raise InputError(
            f"axis {axis} of {list(shape)} is not one row of two or more scores; "
            "export the model for a batch of one, or up to its scores"
        )


def final_softmaxes(graph: Message, order: Sequence[int]) -> set[int]:
    """The positions of those whose result only passes through a classifier's end."""
    computed_with, found = set[str](), set()
    for position in reversed(order):
        node = graph.node[position]
        is_last = computed_with.isdisjoint(node.output)
        if is_last and node.op_type in ("Softmax", "LogSoftmax", "QLinearSoftmax"):
            found.add(position)
        if is_last and node.op_type == "ArrayFeatureExtractor":
            computed_with.update(node.input[:1])
        elif not (is_last and node.op_type in {*_REPACKAGING, "ArgMax"}):
            computed_with.update(node.input)
    return found


def cut_softmax(node: Node) -> Decision:
    scores, is_old = node.signal(0), node.opset < 13
    _require_one_row(scores.shape, node.integer("axis", 1 if is_old else -1), to_the_end=is_old)
    return Decision(node.proto.op_type, scores, node.proto.input[0], scores.shape)


def _argmax(node: Node) -> Decision:
    node.ignore("keepdims", "select_last_index")
    if node.has(0) and isinstance(node.operands[0], Decision):
        decision = node.operands[0]
    else:
        scores = node.signal(0)
        decision = Decision("ArgMax", scores, node.proto.input[0], scores.shape)
    _require_one_row(decision.shape, node.integer("axis", 0))
    return replace(decision, shape=None, is_class=True)


def _extracted(node: Node) -> Signal | Decision:
    """scikit-learn picks some columns, or looks the winning position up in its list of classes."""
    if isinstance(x := node.tensor(0), Signal):
        columns = node.indices(1).ravel()
        if columns.min() < 0:
            raise ValueError("a column's index is negative")
        node.recorder.reserve([*x.shape[:-1], columns.size])
        return Signal(np.atleast_2d(x.units[..., columns]))
    position = node.operands[1] if node.has(1) else None
    if not isinstance(position, Decision) or not position.is_class:
        raise InputError(
            "it is supported only for picking columns, or naming the class of an ArgMax"
        )
    return position


def _zip_map(node: Node) -> Decision:
    node.ignore("classlabels_int64s", "classlabels_strings")
    scores = node.signal(0)
    return Decision("ZipMap", scores, node.proto.input[0], None)


def repackage(node: Node) -> Decision | None:
    """The decision that a node passes on in another shape or type, if that is all it does."""
    decision = node.operands[0] if node.operands else None
    if not isinstance(decision, Decision) or node.proto.op_type not in _REPACKAGING:
        return None
    kept = _CLASS_TYPES if decision.is_class else (FLOAT, DOUBLE)
    if node.proto.op_type == "Cast" and node.integer("to") not in kept:
        raise InputError(
            f"it casts the result of {decision.head} to a type in which different values become "
            "equal; export the model without the cast"
        )
    if node.proto.op_type == "QuantizeLinear":
        return replace(decision, head=QUANTISED_SOFTMAX)
    is_idle = node.proto.op_type in ("DequantizeLinear", "Identity")
    return decision if is_idle else replace(decision, shape=None)


_REPACKAGING = {
    *("Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze", "ZipMap"),
    *("DequantizeLinear", "QuantizeLinear"),
}

OPERATORS: dict[str, Operator] = {
    "ArgMax": _argmax,
    "ai.onnx.ml.ArrayFeatureExtractor": _extracted,
    "ai.onnx.ml.ZipMap": _zip_map,
}
