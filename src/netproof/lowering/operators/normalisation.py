"""Normalisation by stored statistics, or by those of the values, and scikit-learn's features.

The budget covers a variance that is found in two passes, in one as `mean(x²) - mean(x)²`, or by
Welford's method; docs/functions.md has the argument. Certificates hash these steps.
"""

import math

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from netproof.lowering import jumps, products, whole_numbers
from netproof.lowering.node import NodeValue, Operator, OperatorNode
from netproof.lowering.operation import DOUBLE, FLOAT, Array
from netproof.lowering.operators.reductions import length, sum_of_sizes, total
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import Signal
from netproof.model.errors import InputError
from netproof.model.network import Activation

MAX_LENGTH = 2**14  # n²·epsilon is then exact in binary64, and errors of second order are small
_AFFINE_ROUNDINGS = 4  # a runtime may compute x·a + (bias - mean·a), with a = scale / deviation
_RESCALING_ROUNDINGS = 4  # a runtime may first divide by the largest value
LARGEST_SCALE = 2.0**40
IMPUTED = "The model fills in missing inputs. This is only about inputs that are present."


def _mean_roundings(count: int) -> int:
    """A mean's roundings beyond those of a sum: the division, and the updates of a running mean."""
    return 2 * count.bit_length() + 6


def _variance_roundings(count: int) -> int:
    """How many roundings of `mean(x²)` a variance may be off by."""
    return 4 * count + 8 * count.bit_length() + 48


def standardised(recorder: Recorder, x: Signal, epsilon: Array, is_centred: bool) -> Signal:
    """`(x - mean) / sqrt(variance + epsilon)` along the last axis, or the same with a mean of 0."""
    if (count := x.shape[-1]) > MAX_LENGTH:
        raise InputError(f"it normalises {count:,} values together; the limit is {MAX_LENGTH:,}")
    if not 0 <= epsilon < np.inf:
        raise InputError(f"its epsilon is {epsilon}, but must be finite and not negative")
    n, roundings = np.array(count, np.float32), _variance_roundings(count)
    if is_centred:
        with recorder.unfolded(extra := _mean_roundings(count)):
            mean = total(recorder, x, extra)
            mean = Signal(recorder.activate(mean, Activation.DIVIDE, n).units[..., None])
        with recorder.unfolded(_AFFINE_ROUNDINGS):
            x = recorder.sum(x, mean, -1.0)
    with recorder.unfolded(1):  # which also keeps the squares so small that their sum is finite
        squared = np.concatenate([x.units, mean.units], axis=-1) if is_centred else x.units
        terms = recorder.activate(Signal(squared), "square").units
        if is_centred:
            room = recorder.scale(Signal(terms[..., -1]), np.array(roundings, np.float32))
            terms[..., -1] = recorder.activate(room, "noise").units
    with recorder.exactly():
        weights = np.repeat([float(count), float(count) ** 2], [count, is_centred])
        spread = recorder.shift(recorder.gather(terms, weights), epsilon.astype(float) * count**2)
        inverse = recorder.activate(spread, "power", np.array(-0.5))
        inverse = recorder.scale(inverse, n)
    with recorder.unfolded(roundings // 2 + 10):
        return recorder.multiply(Signal(x.units[..., None]), Signal(inverse.units[..., None, None]))


def _affine(node: OperatorNode, y: Signal, scale: Array, bias: Array | None) -> Signal:
    recorder = node.recorder
    if any(
        np.broadcast_shapes(y.shape, c.shape) != y.shape for c in (scale, bias) if c is not None
    ):
        raise ValueError("the scale or the bias does not fit the values")
    if np.abs(scale).max() > LARGEST_SCALE:
        recorder.refuse_float32(f"the scale at {recorder.node} is so large that it could overflow")
    with recorder.unfolded(_AFFINE_ROUNDINGS):
        if (scale != 1).any() or (bias is not None and bias.any()):
            y = recorder.scale(y, scale)
        return y if bias is None else recorder.shift(y, bias)


def _rows(node: OperatorNode, x: Signal, rows: int, is_centred: bool = True) -> Signal:
    if node.integer("stash_type", FLOAT) not in (FLOAT, DOUBLE):
        raise InputError("its statistics are kept in half precision; export with stash_type=1")
    grouped, epsilon = Signal(x.units.reshape(rows, -1)), node.number("epsilon", 1e-5)
    return Signal(standardised(node.recorder, grouped, epsilon, is_centred).units.reshape(x.shape))


def _from_axis(is_centred: bool) -> Operator:
    def operator(node: OperatorNode) -> Signal:
        x = node.signal(0)
        axis = normalize_axis_index(node.integer("axis", -1), len(x.shape))
        y = _rows(node, x, math.prod(x.shape[:axis]), is_centred)
        bias = node.constant(2) if is_centred and node.has(2) else None
        return _affine(node, y, node.constant(1), bias)

    return operator


def _instance(node: OperatorNode) -> Signal:
    x = node.signal(0)
    if len(x.shape) < 3:
        raise ValueError(f"{list(x.shape)} is not the shape of an image")
    y = _rows(node, x, math.prod(x.shape[:2]))
    return _affine(node, y, node.per_channel(1, x), node.per_channel(2, x))


def _group(node: OperatorNode) -> Signal:
    x, groups = node.signal(0), node.integer("num_groups")
    if groups < 1 or x.shape[1] % groups:
        raise ValueError(f"{x.shape[1]} channels do not make {groups} groups")
    repeats = x.shape[1] // groups if node.opset < 21 else 1  # they were given for each group
    shape = x.shape[1], *[1] * (len(x.shape) - 2)
    scale, bias = (np.repeat(node.constant(index), repeats).reshape(shape) for index in (1, 2))
    return _affine(node, _rows(node, x, x.shape[0] * groups), scale, bias)


def _to_unit_length(node: OperatorNode) -> Signal:
    x, axis, norms = node.signal(0), node.integer("axis", -1), {1: sum_of_sizes, 2: length}
    if (p := node.integer("p", 2)) not in norms:
        raise ValueError(f"p is {p}, but must be 1 or 2")
    norm = norms[p](node.recorder, Signal(np.moveaxis(x.units, axis, -1)))
    divisor = Signal(np.expand_dims(norm.units, axis))
    return products.over(node.recorder, x, divisor, _RESCALING_ROUNDINGS)


def _batch_normalization(node: OperatorNode) -> Signal:
    node.ignore("momentum")
    is_training = node.integer("training_mode", 0) or (
        node.opset < 7 and not node.integer("is_test", 0)
    )
    if is_training or len(node.operation.outputs) > 1:
        raise InputError("it is in training mode; call model.eval() before exporting")
    if not node.integer("spatial", 1):
        raise InputError("spatial=0 is not supported; export with opset 9 or later")
    recorder, x, epsilon = node.recorder, node.signal(0), node.number("epsilon", 1e-5)
    scale, bias, mean, variance = (node.per_channel(index, x) for index in range(1, 5))
    if not (recorder.real(variance) + epsilon > 0).all():
        raise InputError("a variance plus epsilon is not positive; check the training")
    x = recorder.activate(recorder.shift(x, -mean), Activation.STANDARDISE, variance, epsilon)
    return recorder.shift(recorder.scale(x, scale), bias)


def _scaler(node: OperatorNode) -> Signal:
    x, offset, scale = node.signal(0), node.numbers("offset"), node.numbers("scale")
    if len(x.shape) > 2 or not offset.size == scale.size in (1, x.shape[-1]):
        raise ValueError("it needs rows of features, and an offset and a scale for each")
    return node.recorder.scale(node.recorder.shift(x, -offset), scale)


def _imputer(node: OperatorNode) -> NodeValue:
    """It replaces NaN, which no point of a region is."""
    node.ignore("imputed_value_floats", "imputed_value_int64s", "replaced_value_int64")
    if not np.isnan(missing := node.number("replaced_value_float", 0)):
        raise InputError(
            f"it replaces the value {missing}, which makes the model jump there; "
            "mark missing values as NaN, or export the model without the imputer"
        )
    node.recorder.notes[IMPUTED] = None
    return node.signal(0)


def _binarizer(node: OperatorNode) -> Signal:
    flags = jumps.above(node.recorder, node.signal(0), node.number("threshold", 0))
    return whole_numbers.as_floats(node.recorder, flags)


OPERATORS: dict[str, Operator] = {
    "BatchNormalization": _batch_normalization,
    "GroupNormalization": _group,
    "InstanceNormalization": _instance,
    "LayerNormalization": _from_axis(is_centred=True),
    "LpNormalization": _to_unit_length,
    "RMSNormalization": _from_axis(is_centred=False),
    "ai.onnx.ml.Binarizer": _binarizer,
    "ai.onnx.ml.Imputer": _imputer,
    "ai.onnx.ml.Scaler": _scaler,
}
