"""Comparisons, logic and Where.

On constants they are worked out. A comparison of computed values is only noted at first, since the
branches of a Where may meet; see `branches.py`. For any other use it becomes a jump.
"""

from dataclasses import replace

import numpy as np

from netproof.lowering import branches, jumps, masks, whole_numbers
from netproof.lowering.node import NodeValue, Operator, OperatorNode, Predicate, Whole
from netproof.lowering.operation import Array, element_type
from netproof.lowering.operators import integers
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import SIGN, Numeric, Signal
from netproof.model.errors import InputError


def _constants(node: OperatorNode, count: int) -> list[Array]:
    operands = [node.constant(index) for index in range(count)]
    node.recorder.reserve(np.broadcast_shapes(*(x.shape for x in operands)))
    if node.recorder.constants.widened and any(x.dtype == np.float64 for x in operands):
        raise InputError("it compares a computed constant; export with constant folding")
    return operands


def _is_computed(node: OperatorNode) -> bool:
    return any(isinstance(x, Signal) for x in node.operands)


def _ordering(compare: np.ufunc) -> Operator:
    def operator(node: OperatorNode) -> NodeValue:
        if not _is_computed(node):
            return np.asarray(compare(*_constants(node, 2)))
        sides = node.tensor(0), node.tensor(1)
        larger, smaller = sides if compare in (np.greater, np.greater_equal) else sides[::-1]
        return Predicate(node.recorder.node, larger, smaller, compare in (np.greater, np.less))

    return operator


def _equal(node: OperatorNode) -> NodeValue:
    if not _is_computed(node):
        return np.asarray(np.equal(*_constants(node, 2)))
    a, b = node.tensor(0), node.tensor(1)
    if isinstance(a, Signal) and isinstance(b, Signal) and np.array_equal(a.units, b.units):
        return Predicate(node.recorder.node, a, a, is_strict=False, tests_nan=True)
    flags = whole_numbers.complement(node.recorder, jumps.differs(node.recorder, a, b))
    return Whole(flags.units, dtype=np.dtype(np.bool_))


def _is_nan(node: OperatorNode) -> NodeValue:
    if not _is_computed(node):
        return np.asarray(np.isnan(*_constants(node, 1)))
    x = node.signal(0)
    return Predicate(node.recorder.node, x, x, is_strict=True, tests_nan=True)


def _not(node: OperatorNode) -> NodeValue:
    if node.has(0) and isinstance(test := node.operands[0], Predicate) and test.times is None:
        return test.opposite
    return np.asarray(np.logical_not(*_constants(node, 1)))


def _logic(combine: np.ufunc) -> Operator:
    return lambda node: np.asarray(combine(*_constants(node, 2)))


def _sign(node: OperatorNode) -> NodeValue:
    if not _is_computed(node):
        return np.asarray(np.sign(*_constants(node, 1)))
    if node.recorder.constants.allows_jumps:
        return jumps.sign(node.recorder, node.signal(0))
    node.recorder.constants.wanted_jump = True  # unless it turns out to be part of Softshrink
    return node.recorder.activate(node.signal(0), SIGN)


def _where(node: OperatorNode) -> NodeValue:
    a, b = node.tensor(1), node.tensor(2)
    recorder = node.recorder
    if not isinstance(test := node.operands[0], Predicate):
        return selected(recorder, node.constant(0).astype(np.bool_), a, b)
    dtype = next((x.dtype for x in (a, b) if not isinstance(x, Signal)), np.dtype(np.float32))
    dtype = dtype if dtype.kind == "f" else integers.type_of(node, 1, 2)
    joined = branches.joined(recorder, test, a, b) if dtype.kind == "f" else None
    return joined or integers.choice(recorder, jumps.truth(recorder, test), a, b, dtype)


def selected(recorder: Recorder, condition: Array, a: Numeric, b: Numeric) -> Numeric:
    recorder.reserve(shape := np.broadcast_shapes(condition.shape, a.shape, b.shape))
    if not isinstance(a, Signal) and not isinstance(b, Signal):
        return np.where(condition, a, b)
    units, condition = np.empty(shape, np.intp), np.broadcast_to(condition, shape)
    for x, chosen in (a, condition), (b, ~condition):
        if isinstance(x, Signal):
            units[chosen] = np.broadcast_to(x.units, shape)[chosen]
        else:
            units[chosen] = masks.constant_units(recorder, np.broadcast_to(x, shape)[chosen])
    return Signal(units)


def _triangle(node: OperatorNode) -> NodeValue:
    x, offset = node.tensor(0), node.indices(1).item() if node.has(1) else 0
    node.recorder.reserve(x.shape)
    rows, columns = x.shape[-2:]
    rise = np.arange(columns) - np.arange(rows)[:, None]
    kept = rise >= offset if node.integer("upper", 1) else rise <= offset
    zero = np.zeros((), np.float32 if isinstance(x, Signal) else x.dtype)
    return selected(node.recorder, kept, x, zero)


def arithmetic_on_truth(node: OperatorNode) -> NodeValue | None:
    """tf2onnx's pattern for Where is `Cast(c)·a + Cast(Not(c))·b`. None for any other node."""
    name, operands = node.operation.name, node.operands
    tests = [x for x in operands if isinstance(x, Predicate)]
    if name in ("Cast", "Identity") and len(operands) == len(tests) == 1:
        dtype = element_type(node.integer("to")) if name == "Cast" else tests[0].dtype
        if tests[0].times is None or dtype == tests[0].dtype:
            return replace(tests[0], dtype=dtype)
    if any(test.dtype.kind != "f" for test in tests) or any(isinstance(x, Whole) for x in operands):
        return None
    if name == "Mul" and len(operands) == 2 and len(tests) == 1 and tests[0].times is None:
        return replace(tests[0], times=node.tensor(int(operands[0] is tests[0])))
    if name == "Add" and len(operands) == len(tests) == 2:
        one, other = tests
        is_opposite = one.larger is other.smaller and one.smaller is other.larger
        is_opposite &= one.is_strict != other.is_strict and not one.tests_nan
        if is_opposite and one.times is not None and other.times is not None:
            return branches.joined(node.recorder, one, one.times, other.times)
    return None


def compute_truths(node: OperatorNode) -> None:
    """Put numbers in place of the comparisons among the operands, unless the node reads those."""
    keeps_first = node.operation.name in ("Not", "Where") and not any(
        isinstance(x, Whole | Predicate) for x in node.operands[1:]
    )
    for place, x in enumerate(node.operands):
        if isinstance(x, Predicate) and not (keeps_first and x.times is None):
            node.operands[place] = jumps.value_of(node.recorder, x)


OPERATORS: dict[str, Operator] = {
    "And": _logic(np.logical_and),
    "Equal": _equal,
    "Greater": _ordering(np.greater),
    "GreaterOrEqual": _ordering(np.greater_equal),
    "IsNaN": _is_nan,
    "Less": _ordering(np.less),
    "LessOrEqual": _ordering(np.less_equal),
    "Not": _not,
    "Or": _logic(np.logical_or),
    "Sign": _sign,
    "Trilu": _triangle,
    "Where": _where,
}
