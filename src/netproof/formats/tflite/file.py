"""A `.tflite` file's flatbuffer as tensors and nodes, with every index and size checked."""

import math
import struct
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

import numpy as np

from netproof.lowering.steps import MAX_NUMBERS, MAX_STEPS
from netproof.model.errors import InputError
from netproof.model.maps import Numbers
from netproof.runtimes.tflite.graph import Tensor, TfLiteNode
from netproof.runtimes.tflite.interpreters import schema

_DAMAGED = "this .tflite file is cut short or damaged; convert the model again"
_FAULTS = struct.error, AttributeError, LookupError, OverflowError, TypeError, ValueError
_MOST_TENSORS, _MOST_SUBGRAPHS, _MOST_AXES = 4 * MAX_STEPS, 64, 6
_STORED_KINDS = "float32", "float16", "int8", "uint8", "int16", "int32", "int64"
_SCALE_BITS = 60
_OPTIONS = {
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D"), "Pool2D"),
    **dict.fromkeys(("MEAN", "REDUCE_MAX", "REDUCE_PROD"), "Reducer"),
    "CONV_2D": "Conv2D",
    "DEPTHWISE_CONV_2D": "DepthwiseConv2D",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTM",
}


# The least and the most operands, where that is not one.
_OPERANDS = {
    **dict.fromkeys(("ADD", "EXPAND_DIMS", "GATHER", "MEAN", "MUL", "PAD", "REDUCE_MAX"), (2, 2)),
    **dict.fromkeys(("REDUCE_PROD", "REVERSE_V2", "SPLIT", "SUB", "TRANSPOSE"), (2, 2)),
    **dict.fromkeys(("CONV_2D", "SLICE", "SPLIT_V"), (3, 3)),
    **dict.fromkeys(("CONCATENATION", "PACK"), (1, _MOST_TENSORS)),
    **dict.fromkeys(("DEPTHWISE_CONV_2D", "FULLY_CONNECTED"), (2, 3)),
    "RESHAPE": (1, 2),
    "STRIDED_SLICE": (4, 4),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (24, 24),
}
_MAY_LEAVE_OUT = "FULLY_CONNECTED", "UNIDIRECTIONAL_SEQUENCE_LSTM"


def require_operands(node: TfLiteNode) -> None:
    """The interpreters do not check these, and may crash."""
    least, most = _OPERANDS.get(node.name, (1, 1))
    is_whole = None not in node.inputs or node.name in _MAY_LEAVE_OUT
    if not (least <= len(node.inputs) <= most and is_whole):
        raise ValueError("an operand is missing, or there is one too many")
    counts = {"num": node.outputs, "numSplits": node.outputs, "valuesCount": node.inputs}
    if any(getattr(node.options, name, len(own)) != len(own) for name, own in counts.items()):
        raise ValueError("its count of tensors is wrong")


class TfLiteFile:
    """Of its first subgraph, which is the one that runs."""

    def __init__(self, content: bytes) -> None:
        try:
            self.model = _unpacked(content)
            graph = self.model.subgraphs[0]
            signatures = self.model.signatureDefs or ()
            ends = (end for s in signatures for end in (*(s.inputs or ()), *(s.outputs or ())))
            self._names = {end.tensorIndex: end.name for end in ends}  # as Keras had them
            self._tensors = [self._tensor(*entry) for entry in enumerate(graph.tensors)]
            self.nodes = [self._node(*entry) for entry in enumerate(graph.operators or ())]
            self.inputs, self.outputs = self._listed(graph.inputs), self._listed(graph.outputs)
            stated = (
                (e.name, self.model.buffers[e.buffer].data) for e in self.model.metadata or ()
            )
            self.metadata = {name: b"" if x is None else bytes(x[:99]) for name, x in stated}
        except InputError:
            raise
        except _FAULTS as error:
            raise InputError(_DAMAGED) from error
        if not (self.inputs and self.outputs) or self.model.version != 3:
            raise InputError(_DAMAGED)
        if any(signature.subgraphIndex for signature in signatures):
            raise InputError("it has several signatures; convert only the one that is meant")
        # Even an operator that feeds no chosen output runs, and could overwrite what one reads.
        written = [*self.inputs, *(y for node in self.nodes for y in node.outputs)]
        written += (x for node in self.nodes for x in node.inputs if x and x.is_variable)
        if len({*written}) < len(written):
            raise InputError("two of its operators write to one tensor, which is not supported")
        if b"COMPRESSION_METADATA" in self.metadata:
            raise InputError("its weights are compressed; give the model as it was before that")

    def feeding(self, outputs: Collection[Tensor]) -> list[TfLiteNode]:
        """The nodes that lead to these tensors, in order."""
        needed, found = set[Tensor | None](outputs), []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.outputs):
                needed.update(node.inputs)
                found.append(node)
        return found[::-1]

    def _listed(self, numbers: Sequence[int] | None) -> tuple[Tensor, ...]:
        if numbers is not None and min(numbers, default=0) < 0:
            raise IndexError
        return () if numbers is None else tuple(self._tensors[number] for number in numbers)

    def _node(self, number: int, operator: Any) -> TfLiteNode:
        code = self.model.operatorCodes[operator.opcodeIndex]
        builtin = max(code.builtinCode, code.deprecatedBuiltinCode)
        name = _names("BuiltinOperator").get(builtin, f"operator code {builtin}")
        if name == "CUSTOM":
            name = f"the custom operator {(code.customCode or b'')[:60].decode(errors='replace')!r}"
        kind = _OPTIONS.get(name, name.title().replace("_", ""))
        expected, options = getattr(schema(), f"{kind}OptionsT", None), operator.builtinOptions
        if expected and not isinstance(options, expected):  # a runtime then has zeros
            options = expected()
        given = () if operator.inputs is None else operator.inputs
        inputs = tuple(None if n == -1 else self._listed([n])[0] for n in given)
        outputs, intermediates = map(self._listed, (operator.outputs, operator.intermediates))
        return TfLiteNode(number, name, inputs, outputs, intermediates, options)

    def _tensor(self, number: int, tensor: Any) -> Tensor:
        name = (self._names.get(number) or tensor.name or b"")[:200].decode(
            errors="replace"
        ) or f"tensor {number}"
        kind = _names("TensorType").get(tensor.type, f"type {tensor.type}").lower()
        shape = () if tensor.shape is None else tuple(tensor.shape[: _MOST_AXES + 1].tolist())
        if len(shape) > _MOST_AXES or math.prod(shape) > MAX_NUMBERS:
            raise InputError(
                f"{name!r} is past the limit of {_MOST_AXES} axes or {MAX_NUMBERS:,} numbers"
            )
        coding = tensor.quantization or schema().QuantizationParametersT()
        if tensor.sparsity or coding.details or getattr(tensor, "externalBuffer", 0):
            raise InputError(f"{name!r} is sparse, quantised by block or stored in another file")
        scales = np.zeros(0, np.float32) if coding.scale is None else coding.scale
        zeros = np.zeros(0, np.int64) if coding.zeroPoint is None else coding.zeroPoint
        if min(shape, default=0) < 0 or (len(scales) and len(zeros) != len(scales)):
            raise ValueError
        if kind in ("int8", "uint8", "int16") and len(scales):
            _require_coding(name, scales, zeros, np.iinfo(kind))
        data, values = self.model.buffers[tensor.buffer].data, None
        if data is not None and len(data) and kind in _STORED_KINDS:
            values = np.frombuffer(data, np.dtype(kind).newbyteorder("<")).reshape(shape)
        axis = coding.quantizedDimension
        sizes = () if tensor.shapeSignature is None else tensor.shapeSignature[:_MOST_AXES]
        free = tuple(place for place, size in enumerate(sizes) if size < 0)
        return Tensor(
            number, name, kind, shape, scales, zeros, axis, values, tensor.isVariable, free
        )


def _require_coding(name: str, scales: Numbers, zeros: Numbers, limits: np.iinfo[Any]) -> None:
    if not ((scales >= 2.0**-_SCALE_BITS) & (scales <= 2.0**_SCALE_BITS)).all():
        raise InputError(f"a scale of {name!r} is not between 2^-{_SCALE_BITS} and 2^{_SCALE_BITS}")
    if not limits.min <= zeros.min() <= zeros.max() <= limits.max:
        raise InputError(f"a zero point of {name!r} is not one of its codes")


def _unpacked(content: bytes) -> Any:
    """The schema's `ModelT`, with every buffer's data inside it."""
    root = schema().Model.GetRootAs(content)
    graphs = [root.Subgraphs(n) for n in range(min(root.SubgraphsLength(), _MOST_SUBGRAPHS + 1))]
    counts = [root.BuffersLength(), root.OperatorCodesLength(), root.MetadataLength()]
    counts += [sum(g.TensorsLength() + g.OperatorsLength() for g in graphs)]
    if max(counts) > len(content):
        raise ValueError
    if max(counts) > _MOST_TENSORS or len(graphs) > _MOST_SUBGRAPHS:
        raise InputError(
            f"it is past the limit of {_MOST_TENSORS:,} tensors and operators, or of "
            f"{_MOST_SUBGRAPHS} subgraphs"
        )
    model = schema().ModelT.InitFromObj(root)
    for buffer in model.buffers:
        if buffer.offset > 1:  # it follows the flatbuffer
            buffer.data = np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
            buffer.offset = buffer.size = 0
    return model


@cache
def _names(enumeration: str) -> dict[int, str]:
    members = vars(getattr(schema(), enumeration))
    return {number: name for name, number in members.items() if name.isupper()}
