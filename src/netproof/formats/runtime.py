"""Running a network on onnxruntime, with the optimisations that users get by default."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from netproof.arithmetic.binary32 import Singles
from netproof.formats.onnx.reader import FLOAT64_REFUSAL
from netproof.formats.onnx.writer import to_onnx
from netproof.model.errors import InputError
from netproof.model.network import Network

_FATAL_ONLY = 4  # errors reach us as exceptions, so they need not be logged as well


def run_native(network: Network, inputs: Singles) -> Singles:
    """The outputs [n, outputs] for inputs [n, inputs].

    Rows run one at a time: a batch of one is what was proved, and a larger batch can take
    another kernel, whose bits differ.
    """
    if network.float32_refusal == FLOAT64_REFUSAL:
        raise InputError("the model computes in float64; export it in float32 to run it natively")
    inputs = np.ascontiguousarray(inputs, np.float32)
    outputs = np.empty((len(inputs), network.outputs), np.float32)
    try:
        session, feeds = _session(network)
        for row, result in zip(inputs, outputs, strict=True):
            values = session.run(None, {name: row[at].reshape(shape) for name, at, shape in feeds})
            result[:] = np.concatenate(values, axis=None)
    except Exception as error:  # onnxruntime's errors have no common base class
        raise InputError(f"onnxruntime cannot run the model: {error}") from error
    return outputs


@lru_cache(maxsize=4)
def _session(network: Network) -> tuple[Any, list[tuple[str, slice, list[int]]]]:
    """The session, and for each of its inputs the name, the part of a row and the shape."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    session = onnxruntime.InferenceSession(
        network.onnx or to_onnx(network),
        options,
        providers=["CPUExecutionProvider"],
        enable_fallback=False,
    )
    feeds, first = [], 0
    for info in session.get_inputs():
        shape = [size if isinstance(size, int) and size > 0 else 1 for size in info.shape]
        feeds.append((info.name, slice(first, first + math.prod(shape)), shape))
        first += math.prod(shape)
    return session, feeds
