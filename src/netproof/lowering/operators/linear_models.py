"""scikit-learn's linear models. onnxruntime computes each with its Gemm, and folds nothing into it.

A classifier's label is the first of its highest scores, before any transform.
"""

from dataclasses import replace

import numpy as np

from netproof.lowering import products
from netproof.lowering.arithmetic import matrix_product
from netproof.lowering.ending import Ending
from netproof.lowering.node import Decision, NodeValue, Operator, OperatorNode, Unread
from netproof.lowering.operation import Array
from netproof.lowering.operators import heads
from netproof.lowering.operators.reductions import largest, length, sum_of_sizes
from netproof.lowering.operators.softmax import ALONG_LAST_AXIS
from netproof.lowering.steps import Signal
from netproof.model.errors import InputError

_TRANSFORMS = {b"LOGISTIC": "Sigmoid", b"SOFTMAX": "Softmax"}
_NORMS = {b"L1": sum_of_sizes, b"L2": length, b"MAX": largest}


def _scores(node: OperatorNode, count: int) -> tuple[Signal, Array]:
    """And the coefficients of each, with its intercept last."""
    x, intercepts = node.signal(0), node.numbers("intercepts")
    if len(x.shape) not in (1, 2) or count < 1 or intercepts.size not in (0, count):
        raise ValueError("it needs rows of features, and an intercept for each score or none")
    weights = node.numbers("coefficients").reshape(count, x.shape[-1])
    with node.recorder.unfolded():
        y = matrix_product(node.recorder, Signal(np.atleast_2d(x.units)), weights.T)
        y = node.recorder.shift(node.recorder.signal(y), np.resize(intercepts, count))
    return y, np.column_stack([weights, np.resize(intercepts, count)])


def _transformed(node: OperatorNode, scores: Signal, transform: bytes) -> Signal | Unread:
    if transform == b"NONE":
        return scores
    if transform in _TRANSFORMS and scores.shape[1] > 1:
        return ALONG_LAST_AXIS[_TRANSFORMS[transform]](node.recorder, scores)
    why = {
        b"PROBIT": "onnxruntime only approximates it, to about three digits",
        b"SOFTMAX_ZERO": "runtimes disagree on which scores count as 0",
    }.get(transform, "runtimes disagree on it for a single score, or know no such transform")
    name = transform.decode(errors="replace")
    return Unread(f"the post_transform {name!r} of {node.recorder.node} is not supported: {why}")


def classifier(node: OperatorNode, is_final: bool = False) -> list[NodeValue]:
    """The label and the values. If it `is_final`, a transform that keeps the order is cut off."""
    node.ignore("multi_class")  # no runtime reads it
    numbers, names = node.integers("classlabels_ints") or [], node.texts("classlabels_strings")
    if (count := node.numbers("intercepts").size) < 2 or bool(numbers) == bool(names):
        raise InputError(
            "runtimes agree on it only with one list of labels, and a score and an intercept for "
            "each of two or more classes, as skl2onnx writes it"
        )
    heads.require_distinct(numbers or names, count)
    (scores, rows), transform = _scores(node, count), node.text("post_transform", b"NONE")
    if len(scores.units) > 1:
        label = Unread(f"{node.recorder.node} gives a label for each of several rows")
        return [label, _transformed(node, scores, transform)]
    # The file gives the scores themselves only if there is no transform.
    name = (*node.operation.outputs, "", "")[1] * (transform == b"NONE")
    labels = np.array(numbers) if numbers else None
    winner = Decision("ArgMax", scores, name, None, Ending(gives="class"), labels, node.operation)
    # Sigmoids keep their order in binary32 only if they cannot saturate on the same side.
    is_opposed = count == 2 and (rows[0] == -rows[1]).all()
    if is_final and (transform == b"SOFTMAX" or (transform == b"LOGISTIC" and is_opposed)):
        head = _TRANSFORMS[transform]
        values = replace(winner, head=head, shape=scores.shape, ending=Ending(head), labels=None)
        return [winner, values]
    return [winner, _transformed(node, scores, transform)]


def _regressor(node: OperatorNode) -> NodeValue:
    scores, _ = _scores(node, node.integer("targets", 1))
    return _transformed(node, scores, node.text("post_transform", b"NONE"))


def _normalizer(node: OperatorNode) -> Signal:
    """A row whose norm is 0 is left undefined, though the kernel passes it on."""
    recorder, x, norm = node.recorder, node.signal(0), node.text("norm", b"MAX")
    if norm not in _NORMS or len(x.shape) not in (1, 2):
        raise ValueError("it needs rows of features, and the norm L1, L2 or MAX")
    if norm == b"L2":
        recorder.refuse_float32(
            f"onnxruntime computes {recorder.node} as the root of a quotient of squares, for "
            "whose underflow we have no budget; normalise the rows before the model"
        )
    return products.over(recorder, x, Signal(_NORMS[norm](recorder, x).units[..., None]))


OPERATORS: dict[str, Operator] = {
    "ai.onnx.ml.LinearClassifier": classifier,
    "ai.onnx.ml.LinearRegressor": _regressor,
    "ai.onnx.ml.Normalizer": _normalizer,
}
