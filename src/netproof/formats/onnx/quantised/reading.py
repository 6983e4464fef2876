"""What the walk does besides, in a graph that has quantised values or weights."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from netproof.formats.onnx.node import Node, Operator, Value
from netproof.formats.onnx.quantised import operators
from netproof.formats.onnx.quantised.expansion import BIAS_OF_KERNEL
from netproof.formats.onnx.quantised.grids import Grids
from netproof.formats.onnx.quantised.kernels import Kernels
from netproof.formats.onnx.recorder import Recorder
from netproof.formats.onnx.schema import DOUBLE, Message
from netproof.formats.onnx.steps import Signal
from netproof.model.errors import InputError
from netproof.model.network import Floats


def require_no_float64(graph: Message) -> None:
    """The readers take every float64 constant of such a graph for a dequantised float32 one."""
    attributes = [(node.op_type, a) for node in graph.node for a in node.attribute]
    types = [tensor.data_type for tensor in graph.initializer]
    types += [a.i if (name, a.name) == ("Cast", "to") else a.t.data_type for name, a in attributes]
    if DOUBLE in types:
        raise InputError(
            "it has both quantised and float64 values; export it in float32 alone, with constant "
            "folding, and quantise that"
        )


class Quantisation:
    def __init__(self, recorder: Recorder, known: Mapping[str, Operator]) -> None:
        recorder.constants.has_dequantised = True
        self._grids = Grids(recorder)
        self._tails: dict[str, Floats] = {}  # of biases, by name
        self.kernels = Kernels(self._grids)
        self.operators: dict[str, Operator] = {
            **{name: partial(self._with_tail, read) for name, read in known.items()},
            "QuantizeLinear": self._quantize,
            "DequantizeLinear": self._dequantize,
            BIAS_OF_KERNEL: self._dequantize,
        }

    def _quantize(self, node: Node) -> Value:
        return operators.quantize(node, self._grids, self.kernels.blur_for(node))

    def _dequantize(self, node: Node) -> Value:
        is_bias = node.proto.op_type == BIAS_OF_KERNEL
        values, tail = (operators.bias_of_kernel if is_bias else operators.dequantize)(node)
        if tail.any():
            self._tails |= dict.fromkeys(node.proto.output, tail)
        return values

    def _with_tail(self, read: Operator, node: Node) -> Value | list[Value]:
        """The rest of a long bias is one more shift, which a quantiser takes in."""
        places = [place for place, name in enumerate(node.proto.input) if name in self._tails]
        y, name = read(node), node.proto.op_type
        if not places:
            return y
        is_bias = places == [2] and name in ("Conv", "ConvTranspose", "Gemm")
        if not (is_bias and isinstance(y, Signal) and node.number("beta", 1) == 1):
            raise InputError("an int32 constant above 2^29 is supported only as a plain bias")
        tail = self._tails[node.proto.input[2]]
        tail = tail if name == "Gemm" else tail.reshape(-1, *[1] * (len(y.shape) - 2))
        with node.recorder.unfolded():
            y = node.recorder.shift(y, np.asarray(tail))
        self._grids.tails.add(node.recorder.steps[-1])
        return y
