"""Functions of one value: those that the curves name as their own, and those made of curves."""

from functools import partial

import numpy as np

from netproof.lowering import branches, constants, products, rounding
from netproof.lowering.expressions import Subexpression
from netproof.lowering.node import NodeValue, Operator, OperatorNode
from netproof.lowering.steps import Signal
from netproof.model.curve import Curve
from netproof.model.curves import CURVES
from netproof.model.errors import InputError
from netproof.model.network import Activation

_ZERO, _ONE = np.zeros((), np.float32), np.ones((), np.float32)
_INFINITY = np.array(np.inf, np.float32)
_OPEN_CLIP = (
    "A Clip with an end left out is read as having no limit there, so a value that overflows stays "
    "infinite. ONNX and onnxruntime clip it to the largest float."
)


def operators() -> dict[str, Operator]:
    curves = CURVES.values()
    named = {curve.onnx_operator: partial(_apply, curve) for curve in curves if curve.onnx_operator}
    return _COMPOSED | named | {"Reciprocal": _reciprocal, "Sqrt": _root}


def _apply(curve: Curve, node: OperatorNode) -> NodeValue:
    x = node.tensor(0)
    parameters = [node.number(name, default) for name, default in curve.onnx_attributes]
    never_rounds = not (curve.roundings or curve.is_approximated)
    if not isinstance(x, Signal) and never_rounds and node.recorder.constants.may_fold():
        node.recorder.reserve(x.shape)
        return np.asarray(curve.values(x, np.array(parameters)))
    return node.recorder.activate(node.signal(0), curve.name, *parameters)


def _root(node: OperatorNode) -> NodeValue:
    if not isinstance(x := node.tensor(0), Signal):
        node.recorder.reserve(x.shape)
        if (root := node.recorder.constants.fold(constants.exact_root, x, x)) is not None:
            return root
    return _apply(CURVES["sqrt"], node)


def _reciprocal(node: OperatorNode) -> NodeValue:
    x = node.signal(0)
    if Subexpression(node.recorder, x.units).parts[:1] == ("sqrt",):
        return products.over(node.recorder, _ONE, Signal(x.units))
    return node.recorder.activate(x, "reciprocal")


def _gelu(node: OperatorNode) -> Signal:
    forms = {b"none": "gelu_exact", b"tanh": "gelu_tanh_exact"}
    if (form := node.text("approximate", b"none")) not in forms:
        raise ValueError(f"there is no approximation {form!r}")
    return node.recorder.activate(node.signal(0), forms[form])


def _after_bias(curve: str, node: OperatorNode) -> Signal:
    x = node.recorder.shift(node.signal(0), node.constant(1)) if node.has(1) else node.signal(0)
    return node.recorder.activate(x, curve)


def _quick_gelu(node: OperatorNode) -> Signal:
    return node.recorder.activate(node.signal(0), "swish", node.number("alpha", 1.702))


def _hard_sigmoid(node: OperatorNode) -> Signal:
    recorder = node.recorder
    with recorder.unfolded():
        line = recorder.scale(node.signal(0), node.number("alpha", 0.2))
        line = recorder.shift(line, node.number("beta", 0.5))
        return recorder.activate(line, Activation.CLIP, _ZERO, _ONE)


def _shrink(node: OperatorNode) -> Signal:
    size = node.number("lambd", 0.5)
    if node.number("bias", 0) != size or size < 0:
        raise InputError("it jumps unless its bias equals lambd, as in Softshrink")
    return branches.shrunk(node.recorder, node.signal(0), size)


def _tangent(node: OperatorNode) -> Signal:
    sine, cosine = (node.recorder.activate(node.signal(0), curve) for curve in ("sin", "cos"))
    return products.over(node.recorder, sine, cosine)


def _ceiling(node: OperatorNode) -> NodeValue:
    recorder, x = node.recorder, node.tensor(0)
    if not isinstance(x, Signal):
        recorder.reserve(x.shape)
        return np.asarray(np.ceil(x))
    with recorder.unfolded():
        return recorder.scale(recorder.activate(recorder.scale(x, -_ONE), "floor"), -_ONE)


def _clip(node: OperatorNode) -> NodeValue:
    if node.opset < 11:
        low, high = node.number("min", -np.inf), node.number("max", np.inf)
    else:
        low = node.constant(1).reshape(()) if node.has(1) else -_INFINITY
        high = node.constant(2).reshape(()) if node.has(2) else _INFINITY
    if node.opset < 11:
        is_open = len(node.operation.attributes) < 2
    else:
        is_open = not (node.has(1) and node.has(2))
    if isinstance(x := node.tensor(0), np.ndarray) and x.dtype.kind in "iu":  # sizes, or codes
        node.recorder.reserve(x.shape)
        x = np.maximum(x, low) if node.has(1) else x
        return np.asarray(np.minimum(x, high) if node.has(2) else x)
    if is_open:
        node.recorder.notes[_OPEN_CLIP] = None
    # Where the ends cross, ONNX gives the upper one.
    recorder, low = node.recorder, np.minimum(low, high)
    if recorder.constants.allows_jumps:  # then it may be part of a quantiser
        if not isinstance(x, Signal):
            recorder.reserve(x.shape)
            return np.asarray(np.clip(x, low, high))
        if codes := rounding.clipped(recorder, x, low, high):
            return codes
    return recorder.activate(node.signal(0), Activation.CLIP, low, high)


def _prelu(node: OperatorNode) -> Signal:
    slopes, x = node.constant(1), node.signal(0)
    if node.opset < 7 and slopes.ndim == 1 and slopes.size > 1:
        slopes = node.per_channel(1, x)
    return node.recorder.activate(x, Activation.LEAKY_RELU, slopes)


_COMPOSED: dict[str, Operator] = {
    "Ceil": _ceiling,
    "Clip": _clip,
    "Gelu": _gelu,
    "HardSigmoid": _hard_sigmoid,
    "PRelu": _prelu,
    "Round": lambda node: rounding.rounded(node.recorder, node.tensor(0)),
    "Shrink": _shrink,
    "Tan": _tangent,
    "com.microsoft.BiasGelu": partial(_after_bias, "gelu_exact"),
    "com.microsoft.FastGelu": partial(_after_bias, "gelu_tanh_exact"),
    "com.microsoft.Gelu": partial(_after_bias, "gelu_exact"),
    "com.microsoft.QuickGelu": _quick_gelu,
}
