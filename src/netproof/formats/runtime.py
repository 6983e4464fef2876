"""Running a network on onnxruntime, with the optimisations that users get by default.

It gets the settings that a quantised model's verdict assumes, and no others.
"""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netproof.arithmetic.binary32 import Singles
from netproof.formats.onnx.reader import FLOAT64_REFUSAL
from netproof.formats.onnx.schema import DOUBLE, FLOAT, Model
from netproof.formats.onnx.writer import to_onnx
from netproof.model.errors import InputError
from netproof.model.network import Network
from netproof.model.verdict import Assumption

Numbers = NDArray[np.floating[Any]]
_FATAL_ONLY = 4  # errors reach us as exceptions, so they need not be logged as well
# Set to 1, each of these makes onnxruntime meet the assumption.
SETTINGS = {
    Assumption.EXACT_INTEGER_SUMS: "session.x64quantprecision",
    Assumption.FLOAT_ACTIVATIONS: "session.qdq_matmulnbits_accuracy_level",
}


class _Feed(NamedTuple):
    name: str
    part: slice  # of a row of inputs
    shape: list[int]
    element: type


def run_native(network: Network, inputs: Singles) -> Singles:
    """The outputs [n, outputs] for inputs [n, inputs].

    Rows run one at a time: a batch of one is what was proved, and a larger batch can take
    another kernel, whose bits differ.
    """
    if network.float32_refusal == FLOAT64_REFUSAL:
        raise InputError("the model computes in float64; export it in float32 to run it natively")
    outputs = np.empty((len(inputs), network.outputs), np.float32)
    for row, result in zip(np.asarray(inputs, np.float32), outputs, strict=True):
        result[:] = run_as_stored(network, row)[1]
    return outputs


def run_by_default(network: Network, inputs: Singles) -> Singles:
    """The same without the settings that its verdict assumes."""
    return run_native(replace(network, assumptions=frozenset()), inputs)


def can_run(network: Network) -> bool:
    try:
        run_native(network, np.zeros((1, network.inputs), np.float32))
    except InputError:
        return False
    return True


def run_as_stored(network: Network, row: Numbers) -> tuple[Numbers, Numbers]:
    """One input as the model takes it, in float32 or float64, and its outputs before any head."""
    taken, outputs = _run(_model_of(network), row, network.assumptions)
    if len(outputs) != network.outputs:
        raise InputError(f"onnxruntime gives {len(outputs)} outputs, not {network.outputs}")
    return taken, outputs


def run_softmax(operator: str, scores: Numbers) -> Numbers:
    """What a Softmax or LogSoftmax makes of one row of scores, in their own type."""
    model = Model(ir_version=8)
    model.opset_import.add(domain="", version=13)
    model.graph.node.add(op_type=operator, input=["scores"], output=["y"])
    model.graph.output.add(name="y")
    declared = model.graph.input.add(name="scores").type.tensor_type
    declared.elem_type = FLOAT if scores.dtype == np.float32 else DOUBLE
    declared.shape.dim.add(dim_value=len(scores))
    return _run(model.SerializeToString(), scores)[1]


def _run(
    model: bytes, row: Numbers, assumptions: frozenset[Assumption] = frozenset()
) -> tuple[Numbers, Numbers]:
    loaded = _load(model, assumptions)
    if isinstance(loaded, str) and assumptions:  # its rewrites fail on weights that nodes share
        loaded = _load(model, assumptions, optimises=False)
    if isinstance(loaded, str):
        raise InputError(f"onnxruntime cannot load the model: {loaded}")
    session, feeds = loaded
    try:
        with np.errstate(over="ignore"):
            inputs: dict[str, Numbers] = {
                f.name: row[f.part].astype(f.element).reshape(f.shape) for f in feeds
            }
        outputs = np.concatenate(session.run(None, inputs), axis=None)
    except Exception as error:  # onnxruntime's errors have no common base class
        raise InputError(f"onnxruntime cannot run the model: {error}") from error
    return np.concatenate(list(inputs.values()), axis=None), outputs


@lru_cache(maxsize=4)
def _model_of(network: Network) -> bytes:
    return network.onnx or to_onnx(network)


@lru_cache(maxsize=4)
def _load(
    model: bytes, assumptions: frozenset[Assumption], optimises: bool = True
) -> tuple[Any, list[_Feed]] | str:
    """The session and its inputs, or why there is none.

    It goes by the model's bytes, since each row of a batch brings its own copy of the network.
    """
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    for assumption in assumptions:
        options.add_session_config_entry(SETTINGS[assumption], "1")
    if not optimises:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        session = onnxruntime.InferenceSession(
            model, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:
        return str(error)
    feeds, first = [], 0
    for info in session.get_inputs():
        shape = [size if isinstance(size, int) and size > 0 else 1 for size in info.shape]
        element = np.float64 if info.type == "tensor(double)" else np.float32
        feeds.append(_Feed(info.name, slice(first, first + math.prod(shape)), shape, element))
        first += math.prod(shape)
    return session, feeds
