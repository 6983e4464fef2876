"""An operator on codes in its QDQ form: dequantise, compute in floats, quantise."""

from collections.abc import Mapping, Sequence

import numpy as np

from netproof.lowering.node import Codes, NodeValue
from netproof.lowering.operation import (
    INT8,
    UINT8,
    Array,
    Attribute,
    AttributeType,
    Operation,
    has_four_bits,
)
from netproof.model.errors import InputError

BIAS_OF_KERNEL = "the bias of an integer kernel"  # no file can name this operator
SAME_CODES = "a cast of codes to their own type"  # nor this one
CLIPPED_CODES = "a clip of codes"
_ONE_OPERAND = "AveragePool", "GlobalAveragePool", "LeakyRelu", "Sigmoid", "Softmax"
# Each with the operator that it stands for.
QLINEAR = {
    "QLinearConv": "Conv",
    "QLinearMatMul": "MatMul",
    "com.microsoft.QGemm": "Gemm",
    **{f"com.microsoft.QLinear{name}": name for name in ("Add", "Concat", "Mul", *_ONE_OPERAND)},
}
# They give codes that they were given. Each has the operands that are codes too.
_MOVES: dict[str, Sequence[int]] = {
    **dict.fromkeys(("Expand", "Flatten", "Gather", "Identity", "MaxPool", "Reshape"), (0,)),
    **dict.fromkeys(("Resize", "Slice", "Split", "Squeeze", "Tile", "Transpose"), (0,)),
    **{"Unsqueeze": (0,), "Pad": (0, 2), "Concat": range(2**31)},
}


class QdqForm:
    """The operations that stand for one. The names that it adds start with the prefix."""

    def __init__(self, operation: Operation, prefix: str, values: Mapping[str, NodeValue]) -> None:
        self._stored, self._prefix, self._values = operation, prefix, values
        self._inputs = [*operation.inputs, *[""] * 9]
        self.operations: list[Operation] = []
        self.opset: int | None = None  # of the operator itself, if it states one
        typed = (x for x in map(values.get, operation.inputs) if isinstance(x, Codes | np.ndarray))
        if any(has_four_bits(x.dtype) for x in typed) and not self._takes_four_bits():
            raise InputError("it is not supported on 4-bit codes; dequantise them first")
        if (name := operation.full_name) in QLINEAR:
            self._qlinear(QLINEAR[name])
        elif name != "DequantizeLinear" and (codes := self._codes_read()):
            self._on_codes(name, codes)
        else:
            self.operations.append(operation)

    def _takes_four_bits(self) -> bool:
        is_move = self._stored.full_name in ("Identity", "Transpose") and not self._codes_read()
        return is_move or self._stored.full_name in ("DequantizeLinear", "QuantizeLinear")

    def _codes_read(self) -> list[Codes]:
        return [x for x in map(self._values.get, self._stored.inputs) if isinstance(x, Codes)]

    def _qlinear(self, name: str) -> None:
        inputs, stated = self._inputs, self._stored.attribute
        if stated("channels_last", AttributeType.INT, 0):
            raise InputError("channels_last is not supported; use the model before optimisation")
        if name == "Gemm" and stated("alpha", AttributeType.FLOAT, 1) != 1:
            raise InputError("only an alpha of 1 is supported; fold it into the weights")
        self.opset = stated("opset", AttributeType.INT, None) if name == "Softmax" else None
        if name == "Concat":
            starts, result = range(2, len(self._stored.inputs), 3), inputs[:2]
            operands = [self._dequantised(*inputs[start : start + 3]) for start in starts]
        elif name in _ONE_OPERAND:
            operands, result = [self._dequantised(*inputs[:3])], inputs[3:5]
        else:
            is_by_row = name == "Conv" or stated("transB", AttributeType.INT, 0) != 0
            operands = [self._dequantised(*inputs[:3], axis=-2 if name == "MatMul" else 1)]
            operands.append(self._dequantised(*inputs[3:6], axis=0 if is_by_row else -1))
            bias, result = (inputs[6], inputs[7:9]) if name == "Gemm" else (inputs[8], inputs[6:8])
            if bias:
                operands += self._add(BIAS_OF_KERNEL, [bias, inputs[1], inputs[4]])
        first = self._values.get(inputs[2 if name == "Concat" else 0])
        self._finish(name, operands, result if result[0] else None, first)

    def _on_codes(self, name: str, codes: list[Codes]) -> None:
        names, zero, stated = codes[0].names, codes[0].zero, self._stored.attribute
        if name == "Cast" and stated("to", AttributeType.INT, None) == _element_type(zero):
            self._add(SAME_CODES, self._stored.inputs, self._stored.outputs)
            return
        if name == "Clip":
            self._add(CLIPPED_CODES, self._stored.inputs, self._stored.outputs)
            return
        if name not in (*_MOVES, "ArgMax", "Shape"):
            raise InputError("it is not supported on quantised values; dequantise them first")
        if any(x.scale.size > 1 or (x.scale, x.zero) != (codes[0].scale, zero) for x in codes):
            raise InputError("on quantised values it needs one scale and zero point for them all")
        if name == "Resize" and not self._has_mode(b"nearest"):
            raise InputError("on quantised values only the mode 'nearest' is supported")
        if name == "Pad" and not self._inputs[2] and zero != 0 and self._has_mode(b"constant"):
            raise InputError("it pads with the code 0, not the zero point; state its constant")
        operands = [
            self._dequantised(x, *names) if x and place in _MOVES.get(name, (0,)) else x
            for place, x in enumerate(self._stored.inputs)
        ]
        self._finish(name, operands, names if name in _MOVES else None, codes[0])

    def _has_mode(self, default: bytes) -> bool:
        return bytes(self._stored.attribute("mode", AttributeType.STRING, default)) == default

    def _finish(
        self, name: str, operands: list[str], result: Sequence[str] | None, first: NodeValue | None
    ) -> None:
        """Adds the operator in floats and, given the `result`'s scale and zero point, a quantiser.
        Without a zero point, that gives the type of the `first` codes that went in."""
        outputs = self._stored.outputs
        kept = [a for a in self._stored.attributes if a.name not in ("channels_last", "opset")]
        if not result:
            self._add(name, operands, outputs, kept)
            return
        floats = self._add(name, operands, [self._prefix + y for y in outputs], kept)
        typed, attributes = first.zero if isinstance(first, Codes) else first, []
        if isinstance(typed, np.ndarray) and not any(result[1:]):
            attributes = [Attribute("output_dtype", AttributeType.INT, _element_type(typed))]
        for values, codes in zip(floats, outputs, strict=False):
            if name == "Split" or codes == outputs[0]:
                self._add("QuantizeLinear", [values, *result], [codes], attributes)

    def _dequantised(self, *operands: str, axis: int = 1) -> str:
        attributes = [Attribute("axis", AttributeType.INT, axis)]
        return self._add("DequantizeLinear", operands, attributes=attributes)[0]

    def _add(
        self,
        name: str,
        operands: Sequence[str],
        outputs: Sequence[str] = (),
        attributes: Sequence[Attribute] = (),
    ) -> Sequence[str]:
        """Returns the outputs, or the name that it made up for one."""
        outputs = outputs or [f"{self._prefix}#{len(self.operations)}"]
        self.operations.append(Operation(name, tuple(operands), tuple(outputs), tuple(attributes)))
        return outputs


def _element_type(codes: Array) -> int:
    return INT8 if codes.dtype.kind == "i" else UINT8
