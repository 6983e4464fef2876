"""What each operator computes over the reals, before its fused activation or its quantiser."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from netproof.lowering.operation import Array
from netproof.lowering.operators import reductions
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import Numeric, Signal
from netproof.lowering.walk import lowered
from netproof.model.errors import InputError
from netproof.runtimes.tflite.graph import Sliding, TfLiteNode, outputs_first, reduced_last

Operands = list[Numeric | None]  # codes are held as the values that they stand for


def in_own_order(x: Signal, make: Callable[[Signal, Any], Signal]) -> Signal:
    """An operation on each element, in the order of the units, so that a sum and its activation
    become one layer. `make` gets the elements, and their flat positions in `x`."""
    order, units = np.argsort(x.units, axis=None, kind="stable"), np.empty(x.units.size, np.intp)
    units[order] = make(Signal(x.units.ravel()[order]), order).units
    return Signal(units.reshape(x.shape))


def clamped(recorder: Recorder, x: Signal, low: float, high: float) -> Signal:
    if (low, high) == (-np.inf, np.inf):
        return x
    if (low, high) == (0, np.inf):
        return in_own_order(x, lambda own, _: recorder.activate(own, "relu"))
    ends = np.array([low, high], np.float32)
    return in_own_order(x, lambda own, _: recorder.activate(own, "clip", *ends))


def _signal(recorder: Recorder, x: Numeric | None) -> Signal:
    if x is None:
        raise ValueError("an operand is missing")
    return recorder.signal(x)


def _weights(x: Operands) -> list[Array]:
    """With the bias, if there is one."""
    weights = [each for each in x[1:] if isinstance(each, np.ndarray)]
    if len(weights) != sum(each is not None for each in x[1:]) or not 1 <= len(weights) <= 2:
        raise InputError("its weights and its bias must be stored constants")
    return weights


def _dense(recorder: Recorder, node: TfLiteNode, x: Operands) -> Signal:
    weights, *bias = _weights(x)
    if node.options.weightsFormat or weights.ndim != 2:
        raise InputError("its weights must be a plain matrix")
    rows = Signal(_signal(recorder, x[0]).units.reshape(-1, weights.shape[1]))
    biases = [each.reshape(len(weights)) for each in bias]
    y = lowered(recorder, "Gemm", rows, weights, *biases, transB=1)
    shape = (*node[0].shape[:-1], len(weights)) if node.options.keepNumDims else y.shape
    return Signal(y.units.reshape(shape))


def _sliding(name: str, recorder: Recorder, node: TfLiteNode, x: Operands) -> Signal:
    (axes, groups), operands = Sliding.of(node), list[Array]()
    pads = [axis.before for axis in axes] + [axis.after for axis in axes]
    attributes: dict[str, Any] = {"strides": [axis.stride for axis in axes], "pads": pads}
    attributes["kernel_shape"] = [axis.kernel for axis in axes]
    if name == "Conv":
        weights, *bias = _weights(x)
        operands = [outputs_first(node, weights), *bias]
        attributes |= {"dilations": [axis.dilation for axis in axes], "group": groups}
    image = Signal(_signal(recorder, x[0]).units.transpose(0, 3, 1, 2))
    y = lowered(recorder, name, image, *operands, **attributes)
    return Signal(y.units.transpose(0, 2, 3, 1))


def _reduced(
    reduction: reductions.Reduction, recorder: Recorder, node: TfLiteNode, x: Operands
) -> Signal:
    return reduction(recorder, Signal(reduced_last(node, _signal(recorder, x[0]).units)))


def _binary(name: str, recorder: Recorder, node: TfLiteNode, x: Operands) -> Signal:
    """In the order of the first operand's units, which keeps a convolution's tables regular."""
    a, b = x
    if a is None or b is None:
        raise ValueError("an operand is missing")
    recorder.reserve(shape := np.broadcast_shapes(a.shape, b.shape))

    def picked(operand: Numeric, order: Any) -> Numeric:
        table = operand.units if isinstance(operand, Signal) else operand
        flat: Array = np.broadcast_to(table, shape).ravel()[order]
        return Signal(flat) if isinstance(operand, Signal) else flat

    first = _signal(recorder, a if isinstance(a, Signal) or not isinstance(b, Signal) else b)
    return in_own_order(
        Signal(np.broadcast_to(first.units, shape)),
        lambda _, order: lowered(recorder, name, picked(a, order), picked(b, order)),
    )


def _each(name: str, recorder: Recorder, node: TfLiteNode, x: Operands) -> Signal:
    attributes = {"alpha": float(node.options.alpha)} if name == "LeakyRelu" else {}
    if not 0 <= attributes.get("alpha", 0) <= 1:
        raise InputError("it is supported only with a slope from 0 to 1")
    (operand,) = x
    return in_own_order(
        _signal(recorder, operand), lambda own, _: lowered(recorder, name, own, **attributes)
    )


def _softmax(recorder: Recorder, node: TfLiteNode, x: Operands) -> Signal:
    require_plain_softmax(node)
    return lowered(recorder, "Softmax", _signal(recorder, x[0]))


def require_plain_softmax(node: TfLiteNode) -> None:
    y = node.output
    if node.options.beta != 1 or y.shape != node[0].shape or not y.shape:
        raise InputError("it is supported only with beta 1")
    if y.has_codes and (node[0].kind, y.grid) != ("int8", ("int8", 1 / 256, -128)):
        raise InputError("it must be int8, with an output in steps of 1/256 from the code -128")


OPERATORS: dict[str, Callable[[Recorder, TfLiteNode, Operands], Signal]] = {
    "ADD": partial(_binary, "Add"),
    "AVERAGE_POOL_2D": partial(_sliding, "AveragePool"),
    "CONV_2D": partial(_sliding, "Conv"),
    "DEPTHWISE_CONV_2D": partial(_sliding, "Conv"),
    "FULLY_CONNECTED": _dense,
    "LEAKY_RELU": partial(_each, "LeakyRelu"),
    "LOGISTIC": partial(_each, "Sigmoid"),
    "MAX_POOL_2D": partial(_sliding, "MaxPool"),
    "MEAN": partial(_reduced, reductions.mean),
    "MUL": partial(_binary, "Mul"),
    "QUANTIZE": lambda recorder, _, x: _signal(recorder, x[0]),
    "REDUCE_MAX": partial(_reduced, reductions.largest),
    "RELU": lambda recorder, _, x: clamped(recorder, _signal(recorder, x[0]), 0, np.inf),
    "RELU6": lambda recorder, _, x: clamped(recorder, _signal(recorder, x[0]), 0, 6),
    "SOFTMAX": _softmax,
    "SUB": partial(_binary, "Sub"),
    "TANH": partial(_each, "Tanh"),
}
