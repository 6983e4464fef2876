"""The operators that the curves name as their own."""

from functools import partial

import numpy as np

from netproof.formats.onnx.node import Node, Operator, Value
from netproof.formats.onnx.steps import Signal
from netproof.model.curve import Curve
from netproof.model.curves import CURVES


def operators() -> dict[str, Operator]:
    curves = CURVES.values()
    named = {curve.onnx_operator: partial(_apply, curve) for curve in curves if curve.onnx_operator}
    return {"Gelu": _gelu, "HardSigmoid": _hard_sigmoid} | named


def _gelu(node: Node) -> Signal:
    forms = {b"none": "gelu_exact", b"tanh": "gelu_tanh_exact"}
    if (form := node.text("approximate", b"none")) not in forms:
        raise ValueError(f"there is no approximation {form!r}")
    return node.recorder.activate(node.signal(0), forms[form])


def _hard_sigmoid(node: Node) -> Signal:
    recorder, ends = node.recorder, (np.array(end, np.float32) for end in (0, 1))
    with recorder.unfolded():
        line = recorder.scale(node.signal(0), node.number("alpha", 0.2))
        return recorder.activate(recorder.shift(line, node.number("beta", 0.5)), "clip", *ends)


def _apply(curve: Curve, node: Node) -> Value:
    x = node.tensor(0)
    parameters = [node.number(name, default) for name, default in curve.onnx_attributes]
    never_rounds = not (curve.roundings or curve.is_approximated)
    if not isinstance(x, Signal) and never_rounds and node.recorder.constants.may_fold():
        node.recorder.reserve(x.shape)
        return np.asarray(curve.values(x, np.array(parameters)))
    return node.recorder.activate(node.signal(0), curve.name, *parameters)
