"""Operators that compute. Each records one step for every rounding operation in its definition."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from netproof.formats.onnx import constants, masks, products, spelled, spelled_norms
from netproof.formats.onnx.expressions import Expression
from netproof.formats.onnx.node import Node, Operator, Value
from netproof.formats.onnx.steps import Recorder, Signal
from netproof.formats.onnx.tensors import Array
from netproof.model.errors import InputError
from netproof.model.network import Activation

Tensor = Signal | Array
Binary = Callable[[Recorder, Tensor, Tensor], Tensor]

_INFINITY = np.array(np.inf, np.float32)
_MINUS_ONE = np.array(-1, np.float32)
_LARGEST_EXPONENT = 64
_IMPUTED = "The model fills in missing inputs. This is only about inputs that are present."
_OPEN_CLIP = (
    "A Clip with an end left out is read as having no limit there, so a value that overflows stays "
    "infinite. ONNX and onnxruntime clip it to the largest float."
)


def _signal_and_constant(recorder: Recorder, a: Tensor, b: Tensor) -> tuple[Signal, Array]:
    """The operands of a commutative operator, of which at most one is computed."""
    if not isinstance(b, Signal):
        return recorder.signal(a), b
    assert not isinstance(a, Signal)
    return b, a


def _folding(
    operation: constants.Exact,
) -> Callable[[Callable[[Recorder, Tensor, Tensor], Signal]], Binary]:
    """Two constants give a constant, where the reader folds and the result is exact."""

    def decorate(on_signals: Callable[[Recorder, Tensor, Tensor], Signal]) -> Binary:
        def compute(recorder: Recorder, a: Tensor, b: Tensor) -> Tensor:
            if not isinstance(a, Signal) and not isinstance(b, Signal):
                if recorder.constants.may_fold():
                    recorder.reserve(constants.result_shape(operation, a, b))
                was_widened, folded = (
                    recorder.constants.widened,
                    recorder.constants.fold(operation, a, b),
                )
                if recorder.constants.widened and not was_widened:
                    recorder.refuse_float32(
                        f"a runtime rounds the constants that {recorder.node} computes, which "
                        "are read exactly; fold them before exporting"
                    )
                if folded is not None:
                    return folded
            return on_signals(recorder, a, b)

        return compute

    return decorate


@_folding(constants.exact_sum)
def _add(recorder: Recorder, a: Tensor, b: Tensor) -> Signal:
    if isinstance(a, Signal) and isinstance(b, Signal):
        return recorder.sum(a, b, 1.0)
    return recorder.shift(*_signal_and_constant(recorder, a, b))


@_folding(constants.exact_difference)
def _subtract(recorder: Recorder, a: Tensor, b: Tensor) -> Signal:
    if not isinstance(b, Signal):
        return recorder.shift(recorder.signal(a), -b)
    if not isinstance(a, Signal):
        return recorder.shift(recorder.scale(b, _MINUS_ONE), a)
    return recorder.sum(a, b, -1.0)


@_folding(constants.exact_product)
def _multiply(recorder: Recorder, a: Tensor, b: Tensor) -> Signal:
    if isinstance(a, Signal) and isinstance(b, Signal):
        return products.times(recorder, a, b)
    return recorder.scale(*_signal_and_constant(recorder, a, b))


@_folding(constants.exact_quotient)
def _divide(recorder: Recorder, a: Tensor, b: Tensor) -> Signal:
    if isinstance(b, Signal):
        return products.over(recorder, a, b)
    if not recorder.real(b).all():
        raise InputError("it divides by zero; check for a constant feature in the scaling")
    return recorder.activate(recorder.signal(a), Activation.DIVIDE, b)


def _truncated_quotient(a: Array, b: Array) -> Array:
    if not b.all():
        raise InputError("it divides by zero")
    return np.asarray((a - np.fmod(a, b)) // b)


def _binary(
    on_values: Binary,
    on_sizes: Callable[[Array, Array], Array],
) -> Operator:
    """Integers are shape arithmetic, which is done here and now."""

    def operator(node: Node) -> Value:
        a, b = node.tensor(0), node.tensor(1)
        if node.opset < 7:
            b = _aligned(node, len(a.shape), b)
        if isinstance(a, Signal) or a.dtype.kind != "i":
            name, recorder = node.proto.op_type, node.recorder
            y = masks.around(recorder, name, partial(on_values, recorder), a, b)
            if name in ("Mul", "Div") and isinstance(y, Signal) and recorder.has_products:
                formula = Expression(recorder, y.units)
                if found := spelled.as_one_curve(formula) or spelled_norms.as_one_norm(formula):
                    return Signal(found.units.reshape(y.shape))
            return y
        node.recorder.reserve(np.broadcast_shapes(a.shape, b.shape))
        return np.asarray(on_sizes(a, node.indices(1).reshape(b.shape)))

    return operator


def _aligned(node: Node, rank: int, b: Tensor) -> Tensor:
    """Before opset 7, `axis` said where the second operand's axes lie among the first's."""
    last = rank - len(b.shape)
    axis = node.integer("axis", last) if node.integer("broadcast", 0) else last
    if not 0 <= axis <= last:
        raise ValueError("the second operand does not fit into the first")
    shape = (*b.shape, *[1] * (last - axis))
    return replace(b, units=b.units.reshape(shape)) if isinstance(b, Signal) else b.reshape(shape)


def _power(node: Node) -> Value:
    recorder, x, exponents = node.recorder, node.tensor(0), node.tensor(1)
    if isinstance(exponents, Signal):
        if isinstance(x, Signal) or not (recorder.real(x) > 0).all():
            raise InputError("its exponent must be a constant, or its base a positive constant")
        return products.exponential(recorder, x, exponents)
    if not isinstance(x, Signal) and x.dtype.kind == exponents.dtype.kind == "i":
        recorder.reserve(np.broadcast_shapes(x.shape, exponents.shape))
        return np.asarray(x**exponents)
    if node.opset < 7:
        exponents = np.asarray(_aligned(node, len(x.shape), exponents))
    if not (np.abs(exponents) <= _LARGEST_EXPONENT).all():
        raise InputError(f"only exponents up to {_LARGEST_EXPONENT} in size are supported")
    if exponents.dtype.kind == "i":
        exponents = exponents.astype(np.float32)
    if not isinstance(x, Signal) and exponents.size == 1 and exponents.flat[0] == 2:
        x = x.reshape(np.broadcast_shapes(x.shape, exponents.shape))
        return _multiply(recorder, x, x)
    return products.power(recorder, recorder.signal(x), exponents)


def _negate(node: Node) -> Value:
    x = node.tensor(0)
    if isinstance(x, Signal):
        return node.recorder.scale(x, _MINUS_ONE)
    node.recorder.reserve(x.shape)
    return np.asarray(-x)


def _sum(node: Node) -> Tensor:
    rest = [node.tensor(i) for i in range(1, len(node.operands))]
    return reduce(lambda a, b: _add(node.recorder, a, b), rest, node.tensor(0))


def _mean(node: Node) -> Signal:
    """A runtime may multiply by a rounded reciprocal."""
    with node.recorder.unfolded(len(node.operands) + 1):
        sums = node.recorder.signal(_sum(node))
        return node.recorder.activate(sums, Activation.DIVIDE, np.array(len(node.operands), "f"))


@_folding(constants.exact_matrix_product)
def _matrix_product(recorder: Recorder, a: Tensor, b: Tensor) -> Signal:
    if isinstance(a, Signal) and isinstance(b, Signal):
        return products.matrix_product(recorder, a, b)
    x, matrix = _signal_and_constant(recorder, a, b)
    units = recorder.distinct(x).units
    left, right = (units, matrix) if matrix is b else (matrix, units)
    if right.ndim > 1:
        right = right.swapaxes(-1, -2)
    if left.shape[-1] != right.shape[-1]:
        raise ValueError(f"{list(a.shape)} cannot be multiplied by {list(b.shape)}")
    if matrix.ndim == 2 and units.size > left.shape[-1]:  # one matrix, applied to many vectors
        columns = units[..., None] if matrix is b else units
        *batch, terms, places = columns.shape
        kernel = (right if matrix is b else left)[None, :, :, None]
        y = recorder.convolve(
            columns.reshape(-1, 1, terms, places), kernel, np.arange(places)[None]
        )
        return Signal(y.units.reshape(*batch, -1, *[places] * (matrix is a)))
    if left.ndim > 1 and right.ndim > 1:
        left, right = left[..., :, None, :], right[..., None, :, :]
    return recorder.product(left, right) if matrix is b else recorder.product(right, left)


def _gemm(node: Node) -> Tensor:
    def matrix(index: int, flag: str) -> Tensor:
        x = node.tensor(index)
        if len(x.shape) != 2:
            raise ValueError(f"{list(x.shape)} is not the shape of a matrix")
        if not node.integer(flag, 0):
            return x
        return replace(x, units=x.units.T) if isinstance(x, Signal) else x.T

    recorder, alpha, beta = node.recorder, node.number("alpha", 1), node.number("beta", 1)
    y = _matrix_product(recorder, matrix(0, "transA"), matrix(1, "transB"))
    if node.opset < 7:
        node.ignore("broadcast")
    if isinstance(y, Signal):
        recorder.fixed_weights.add(recorder.steps[-1])
    if alpha != 1:
        y = recorder.scale(recorder.signal(y), alpha)
    if not node.has(2) or beta == 0:
        return y
    return _add(recorder, y, node.tensor(2) if beta == 1 else recorder.scale(node.signal(2), beta))


def _batch_normalization(node: Node) -> Signal:
    node.ignore("momentum")
    is_training = node.integer("training_mode", 0) or (
        node.opset < 7 and not node.integer("is_test", 0)
    )
    if is_training or len(node.proto.output) > 1:
        raise InputError("it is in training mode; call model.eval() before exporting")
    if not node.integer("spatial", 1):
        raise InputError("spatial=0 is not supported; export with opset 9 or later")
    recorder, x, epsilon = node.recorder, node.signal(0), node.number("epsilon", 1e-5)
    scale, bias, mean, variance = (node.per_channel(index, x) for index in range(1, 5))
    if not (recorder.real(variance) + epsilon > 0).all():
        raise InputError("a variance plus epsilon is not positive; check the training")
    x = recorder.activate(recorder.shift(x, -mean), Activation.STANDARDISE, variance, epsilon)
    return recorder.shift(recorder.scale(x, scale), bias)


def _scaler(node: Node) -> Signal:
    x, offset, scale = node.signal(0), node.numbers("offset"), node.numbers("scale")
    if len(x.shape) > 2 or not offset.size == scale.size in (1, x.shape[-1]):
        raise ValueError("it needs rows of features, and an offset and a scale for each")
    return node.recorder.scale(node.recorder.shift(x, -offset), scale)


def _imputer(node: Node) -> Value:
    """It replaces NaN, which no point of a region is."""
    node.ignore("imputed_value_floats", "imputed_value_int64s", "replaced_value_int64")
    if not np.isnan(missing := node.number("replaced_value_float", 0)):
        raise InputError(
            f"it replaces the value {missing}, which makes the model jump there; "
            "mark missing values as NaN, or export the model without the imputer"
        )
    node.recorder.notes[_IMPUTED] = None
    return node.signal(0)


def _clip(node: Node) -> Signal:
    if node.opset < 11:
        low, high = node.number("min", -np.inf), node.number("max", np.inf)
    else:
        low = node.constant(1).reshape(()) if node.has(1) else -_INFINITY
        high = node.constant(2).reshape(()) if node.has(2) else _INFINITY
    if node.opset < 11:
        is_open = len(node.proto.attribute) < 2
    else:
        is_open = not (node.has(1) and node.has(2))
    if is_open:
        node.recorder.notes[_OPEN_CLIP] = None
    # Where the ends cross, ONNX gives the upper one.
    return node.recorder.activate(node.signal(0), Activation.CLIP, np.minimum(low, high), high)


def _prelu(node: Node) -> Signal:
    slopes, x = node.constant(1), node.signal(0)
    if node.opset < 7 and slopes.ndim == 1 and slopes.size > 1:
        slopes = node.per_channel(1, x)
    return node.recorder.activate(x, Activation.LEAKY_RELU, slopes)


OPERATORS: dict[str, Operator] = {
    "Add": _binary(_add, np.add),
    "BatchNormalization": _batch_normalization,
    "Clip": _clip,
    "Div": _binary(_divide, _truncated_quotient),
    "Gemm": _gemm,
    "MatMul": lambda node: _matrix_product(node.recorder, node.tensor(0), node.tensor(1)),
    "Mean": _mean,
    "Mul": _binary(_multiply, np.multiply),
    "Neg": _negate,
    "PRelu": _prelu,
    "Pow": _power,
    "Sub": _binary(_subtract, np.subtract),
    "Sum": _sum,
    "ai.onnx.ml.Imputer": _imputer,
    "ai.onnx.ml.Scaler": _scaler,
}
