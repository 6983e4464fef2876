"""Comparisons and Where."""

import numpy as np

from netproof.formats.onnx.expressions import Expression, is_all
from netproof.formats.onnx.node import Comparison, Node, Operator, Value
from netproof.formats.onnx.spelled import multiple_of
from netproof.formats.onnx.steps import Signal
from netproof.model.errors import InputError


def _greater(node: Node) -> Value:
    return Comparison("Greater", node.tensor(0), node.tensor(1), True)


def _where(node: Node) -> Value:
    node.has(0)
    condition, a, b = node.operands[0], node.tensor(1), node.tensor(2)
    if not isinstance(condition, Comparison):
        return np.where(condition, a, b)
    u, x, y = (Expression(node.recorder, s.units) for s in (condition.larger, a, b))
    if u == x and y.parts == ("softplus", x):
        return node.recorder.activate(a, "softplus_up_to", condition.smaller)
    raise InputError("it jumps")


OPERATORS: dict[str, Operator] = {
    "Equal": lambda node: np.asarray(np.equal(node.constant(0), node.constant(1))),
    "Greater": _greater,
    "Where": _where,
}
