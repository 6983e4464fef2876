"""Operators on integers, truth values and text that depend on the input."""

from collections.abc import Callable
from functools import partial

import numpy as np

from netproof.lowering import jumps
from netproof.lowering import whole_numbers as whole
from netproof.lowering.node import NodeValue, NotInOpsetError, Operator, OperatorNode, Whole
from netproof.lowering.operation import STRING, Array, element_type
from netproof.lowering.operators import categories
from netproof.lowering.operators.reductions import over_axes
from netproof.lowering.operators.shapes import cast_to
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import Numeric, Signal
from netproof.model.errors import InputError

_BOOL = np.dtype(np.bool_)
_MOVES = {
    *("ArrayFeatureExtractor", "Concat", "Expand", "Flatten", "Gather", "GatherElements"),
    *("GatherND", "Identity", "Reshape", "Shape", "Slice", "Split", "Squeeze", "Tile"),
    *("Transpose", "Unsqueeze"),
}
_CASTING = {"LinearClassifier", "LinearRegressor", "Scaler"}  # their kernels cast to float first
_ENCODERS = {"LabelEncoder", "OneHot", "OneHotEncoder"}


def read(operator: Operator, node: OperatorNode) -> NodeValue | list[NodeValue]:
    """For a node with a `Whole` operand. `operator` reads the same node on floats."""
    name, first = node.operation.name, node.operands[0]
    if name in _ENCODERS:
        return operator(node)
    if name == "Gather" and isinstance(node.tensor(1), Whole):
        return categories.gathered(node)
    if name in _MOVES and (name == "Concat" or isinstance(first, Whole)):
        return _moved(operator, node)
    is_text = any(isinstance(x, Whole) and x.is_text for x in node.operands)
    if name in ("Cast", "Imputer") and len(node.operands) > 1:
        raise NotInOpsetError(f"{len(node.operands)} operands are more than is supported")
    if name in _OPERATORS and (name in ("Cast", "Where") or not is_text):
        return _OPERATORS[name](node)
    if name in _CASTING and isinstance(first, Whole) and not is_text:
        node.operands[0] = whole.as_floats(node.recorder, first)
        return operator(node)
    if is_text:
        raise InputError("it is not supported on text; encode that with a OneHotEncoder first")
    raise InputError(
        "it is not supported on integers that depend on the input; cast them to float32 first"
    )


def type_of(node: OperatorNode, *places: int) -> np.dtype:
    """The one type of these operands."""
    types = [getattr(node.tensor(n), "dtype", np.dtype(np.float32)) for n in places]
    if len({dtype.str[1:].rstrip("0123456789" * (dtype.kind == "U")) for dtype in types}) > 1:
        raise ValueError("its operands differ in type")
    return types[0]


def _units(recorder: Recorder, x: Numeric) -> Signal:
    return x if isinstance(x, Signal) else whole.constant(recorder, x)


def _moved(operator: Operator, node: OperatorNode) -> NodeValue | list[NodeValue]:
    places = range(len(node.operands) if node.operation.name == "Concat" else 1)
    dtype = type_of(node, *places)
    for place in places:
        node.operands[place] = Whole(_units(node.recorder, node.tensor(place)).units, dtype=dtype)
    results = operator(node)
    if node.operation.name == "Gather" and dtype.kind == "U":
        shape = node.tensor(0).shape
        if max(shape[node.integer("axis", 0) :][1:], default=1) > 1:
            raise InputError("onnxruntime gathers text wrongly, except along the last axis")
    return [
        Whole(y.units, dtype=dtype) if isinstance(y, Signal) else y
        for y in (results if isinstance(results, list) else [results])
    ]


def _typed(recorder: Recorder, x: Signal, dtype: np.dtype) -> Whole:
    """Nothing may wrap."""
    whole.narrow(recorder, x, *whole.limits_of(dtype))
    return Whole(x.units, dtype=dtype)


def _plus(recorder: Recorder, a: Numeric, b: Numeric) -> Signal:
    a, b = (b, a) if isinstance(b, Signal) else (a, b)
    if isinstance(b, Signal):
        return whole.summed(recorder, whole.stacked(recorder, _units(recorder, a), b))
    return whole.shifted(recorder, _units(recorder, a), b)


def _negated(recorder: Recorder, x: Numeric) -> Numeric:
    return whole.scaled(recorder, x, np.array(-1)) if isinstance(x, Signal) else -x.astype(float)


def _minus(recorder: Recorder, a: Numeric, b: Numeric) -> Signal:
    return _plus(recorder, a, _negated(recorder, b))


def _times(recorder: Recorder, a: Numeric, b: Numeric) -> Signal:
    a, b = (b, a) if isinstance(b, Signal) else (a, b)
    if isinstance(b, Signal):
        return whole.multiplied(recorder, _units(recorder, a), b)
    return whole.scaled(recorder, _units(recorder, a), b)


def _reaches(recorder: Recorder, a: Numeric, b: Numeric, lead: int = 0) -> Signal:
    """Whether `a >= b + lead`."""
    if not isinstance(b, Signal):
        return whole.at_least(recorder, _units(recorder, a), b.astype(float) + lead)
    if not isinstance(a, Signal):
        return whole.complement(recorder, _reaches(recorder, b, a, 1 - lead))
    whole.operand(recorder, pairs := whole.stacked(recorder, a, b))
    with recorder.exactly():
        excess = recorder.gather(pairs.units, np.array([1.0, -1.0]))
        return whole.clipped(recorder, recorder.shift(excess, np.array(1.0 - lead)), 0, 1)


def _equals(recorder: Recorder, a: Numeric, b: Numeric) -> Signal:
    sides = whole.stacked(recorder, _reaches(recorder, a, b), _reaches(recorder, a, b, 1))
    return whole.bounded(recorder, whole.summed(recorder, sides, (1, -1)), 0, 1)


def _binary(
    compute: Callable[[Recorder, Numeric, Numeric], Signal], gives: np.dtype | None = None
) -> Operator:
    def operator(node: OperatorNode) -> Whole:
        dtype = type_of(node, 0, 1)
        y = compute(node.recorder, node.tensor(0), node.tensor(1))
        return _typed(node.recorder, y, gives or dtype)

    return operator


def _counting(needed: int) -> Operator:
    """Whether so many of two truth values are true."""
    return _binary(lambda r, a, b: whole.at_least(r, _plus(r, a, b), np.array(needed)), _BOOL)


def _not(node: OperatorNode) -> Whole:
    return _typed(node.recorder, whole.complement(node.recorder, node.signal(0)), _BOOL)


def _negative(node: OperatorNode) -> Whole:
    y = whole.scaled(node.recorder, node.signal(0), np.array(-1))
    return _typed(node.recorder, y, type_of(node, 0))


def _clip(node: OperatorNode) -> Whole:
    x = _units(node.recorder, node.tensor(0))
    least, most = whole.operand(node.recorder, x)
    low = float(node.constant(1).item()) if node.has(1) else least.min()
    high = float(node.constant(2).item()) if node.has(2) else max(low, most.max())
    y = whole.clipped(node.recorder, x, min(low, high), high)  # as ONNX has ends that cross
    return _typed(node.recorder, y, type_of(node, 0))


def _reduce_sum(node: OperatorNode) -> Whole:
    y = over_axes(whole.summed, 13)(node)
    assert isinstance(y, Signal)
    return _typed(node.recorder, y, type_of(node, 0))


def _cast(node: OperatorNode) -> NodeValue:
    to = node.integer("to")
    return _cast_to(node, np.dtype(str) if to == STRING else element_type(to))


def _cast_like(node: OperatorNode) -> NodeValue:
    if node.recorder.has_float64 or node.recorder.constants.widened or node.is_dequantised(1):
        raise InputError("on integers it is not supported beside float64 or codes; use Cast")
    if isinstance(node.tensor(0), Whole):
        return _cast_to(node, type_of(node, 1))
    return cast_to(node, type_of(node, 1))


def _cast_to(node: OperatorNode, dtype: np.dtype) -> NodeValue:
    x, recorder = node.tensor(0), node.recorder
    node.ignore("saturate", "round_mode")
    assert isinstance(x, Whole)
    if x.is_text != (dtype.kind == "U"):
        raise InputError("a cast between text and numbers is not supported")
    if x.is_text or dtype == x.dtype:
        return x
    if dtype == _BOOL:
        is_zero = _equals(recorder, x, np.array(0))
        return Whole(whole.complement(recorder, is_zero).units, dtype=_BOOL)
    if dtype.kind != "f":
        if not np.can_cast(x.dtype, dtype):
            whole.operand(recorder, x)
        return _typed(recorder, x, dtype)
    recorder.real(np.zeros((), dtype))
    if dtype == np.float64:  # onnxruntime is given each input as binary32 holds it
        whole.operand(recorder, x)
    return whole.as_floats(recorder, x)


def _where(node: OperatorNode) -> NodeValue:
    recorder, dtype = node.recorder, type_of(node, 1, 2)
    flags, a, b = map(node.tensor, range(3))
    recorder.reserve(shape := np.broadcast_shapes(flags.shape, a.shape, b.shape))
    if isinstance(flags, Signal):
        return choice(recorder, flags, a, b, dtype)
    if isinstance(b, Signal) and not flags.any():  # an imputer of text, whose filler is no number
        recorder.wholes.imputed.update(b.units.ravel().tolist() * (dtype.kind == "U"))
        return Whole(np.broadcast_to(b.units, shape), dtype=dtype)
    return Whole(np.where(flags, *(_units(recorder, x).units for x in (a, b))), dtype=dtype)


def choice(recorder: Recorder, flags: Signal, a: Numeric, b: Numeric, dtype: np.dtype) -> Signal:
    if dtype.kind == "f":
        return jumps.chosen(recorder, flags, a, b)
    if dtype.kind == "U":
        raise InputError("a choice between texts is supported only by constants")
    ends = [whole.operand(recorder, x) if isinstance(x, Signal) else (x, x) for x in (a, b)]
    y = _plus(recorder, _times(recorder, flags, _difference(recorder, a, b)), b)
    least, most = zip(*ends, strict=True)
    return _typed(
        recorder, whole.bounded(recorder, y, np.minimum(*least), np.maximum(*most)), dtype
    )


def _difference(recorder: Recorder, a: Numeric, b: Numeric) -> Numeric:
    if isinstance(a, Signal) or isinstance(b, Signal):
        return _minus(recorder, a, b)
    return np.asarray(a.astype(float) - b)


def _imputer(node: OperatorNode) -> NodeValue:
    """scikit-learn marks a missing integer with the least int64, which no claim may reach."""
    x, fillers = node.tensor(0), np.array(node.integers("imputed_value_int64s") or [], np.int64)
    missing: Array = np.array(node.integer("replaced_value_int64", 0))
    assert isinstance(x, Whole)
    if len(x.shape) > 2 or fillers.size not in (1, x.shape[-1]):
        raise ValueError("it needs rows of features, and a filler for each")
    if abs(float(missing)) > whole.LARGEST_INPUT:
        return x
    return choice(node.recorder, _equals(node.recorder, x, missing), fillers, x, x.dtype)


_OPERATORS: dict[str, Operator] = {
    "Add": _binary(_plus),
    "And": _counting(2),
    "Cast": _cast,
    "CastLike": _cast_like,
    "Clip": _clip,
    "Equal": _binary(_equals, _BOOL),
    "Greater": _binary(partial(_reaches, lead=1), _BOOL),
    "GreaterOrEqual": _binary(_reaches, _BOOL),
    "Imputer": _imputer,
    "Less": _binary(lambda r, a, b: _reaches(r, b, a, 1), _BOOL),
    "LessOrEqual": _binary(lambda r, a, b: _reaches(r, b, a), _BOOL),
    "Mul": _binary(_times),
    "Neg": _negative,
    "Not": _not,
    "Or": _counting(1),
    "ReduceSum": _reduce_sum,
    "Sub": _binary(_minus),
    "Where": _where,
}
