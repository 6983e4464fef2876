"""The `activations` of a recurrent operator, with their alphas and betas."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from netproof.lowering.node import OperatorNode
from netproof.lowering.operation import Array
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import Signal
from netproof.model.errors import InputError
from netproof.model.network import Activation

GateFunction = Callable[[Signal], Signal]
_PARAMETERS = "activation_alpha", "activation_beta"


def clipped(recorder: Recorder, x: Signal, limit: Array) -> Signal:
    return x if np.isinf(limit) else recorder.activate(x, Activation.CLIP, -limit, limit)


def _curve(name: str, recorder: Recorder, parameters: Sequence[Array], x: Signal) -> Signal:
    return recorder.activate(x, name, *parameters)


def _affine(recorder: Recorder, parameters: Sequence[Array], x: Signal) -> Signal:
    alpha, beta = parameters
    return recorder.shift(recorder.scale(x, alpha), beta)


def _hard_sigmoid(recorder: Recorder, parameters: Sequence[Array], x: Signal) -> Signal:
    ends = np.zeros((), np.float32), np.ones((), np.float32)
    return recorder.activate(_affine(recorder, parameters, x), Activation.CLIP, *ends)


def _scaled_tanh(recorder: Recorder, parameters: Sequence[Array], x: Signal) -> Signal:
    alpha, beta = parameters
    return recorder.scale(recorder.activate(recorder.scale(x, beta), Activation.TANH), alpha)


class _Function(NamedTuple):
    record: Callable[[Recorder, Sequence[Array], Signal], Signal]
    # Of alpha and beta, as far as it takes them. None where ONNX and onnxruntime share none.
    defaults: tuple[float | None, ...] = ()


# ThresholdedRelu jumps, and onnxruntime's Softplus overflows from 89 on in these operators.
_FUNCTIONS = {
    "Affine": _Function(_affine, (None, None)),
    "Elu": _Function(partial(_curve, "elu"), (1.0,)),
    "HardSigmoid": _Function(_hard_sigmoid, (0.2, 0.5)),
    "LeakyRelu": _Function(partial(_curve, Activation.LEAKY_RELU), (0.01,)),
    "Relu": _Function(partial(_curve, Activation.RELU)),
    "ScaledTanh": _Function(_scaled_tanh, (None, None)),
    "Sigmoid": _Function(partial(_curve, Activation.SIGMOID)),
    "Softsign": _Function(partial(_curve, "softsign")),
    "Tanh": _Function(partial(_curve, Activation.TANH)),
}


def gate_functions(
    node: OperatorNode, defaults: tuple[str, ...], directions: int
) -> list[list[GateFunction]]:
    """For each direction, as many as the `defaults`. Each takes the next of the alphas and betas,
    if it needs them."""
    is_plain, each = node.operation.name == "RNN", len(defaults)
    names = node.texts("activations") or list(defaults * directions)
    if is_plain and len(names) == 2:  # ONNX's default names two, even for one direction
        names = names[:directions]
    if len(names) != each * directions:
        raise ValueError(f"it has {len(names)} activations, not {each * directions}")
    given, used = {key: node.numbers(key) for key in _PARAMETERS}, dict.fromkeys(_PARAMETERS, 0)
    functions: list[GateFunction] = []
    for position, name in enumerate(names):
        function, parameters = _named(name, ignores_case=not is_plain), []
        for key, default in zip(_PARAMETERS, function.defaults, strict=False):
            value = given[key][used[key]] if used[key] < len(given[key]) else None
            # onnxruntime's RNN takes the value at the direction's position, and 0 by default.
            is_agreed = not is_plain or (value is not None and used[key] == position)
            if not is_agreed or (value is None and default is None):
                raise InputError(
                    f"ONNX and onnxruntime may differ on the {key} of its {name}; "
                    "give each direction the same activations, and all of their values"
                )
            parameters.append(np.array(default if value is None else value, np.float32))
            used[key] += 1
        functions.append(partial(function.record, node.recorder, parameters))
    return [functions[first : first + each] for first in range(0, len(functions), each)]


def _named(name: str, ignores_case: bool) -> _Function:
    for known, function in _FUNCTIONS.items():
        if name == known or (ignores_case and name.lower() == known.lower()):
            return function
    raise InputError(
        f"the activation {name!r} is not supported; use one of {', '.join(_FUNCTIONS)}"
    )
