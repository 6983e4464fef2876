"""What onnxruntime's integer kernels and their fusions need, for float32 to cover them.

docs/int8.md has the reasons. Each node is shown after it was read, in the QDQ form.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from netproof.formats.onnx.node import Codes, Node, Value
from netproof.formats.onnx.quantised.expansion import BIAS_OF_KERNEL
from netproof.formats.onnx.quantised.grids import Grids
from netproof.formats.onnx.quantised.operators import CODE_TYPES, scale_and_zero
from netproof.formats.onnx.steps import Signal
from netproof.formats.onnx.tensors import Array
from netproof.model.network import Floats
from netproof.model.verdict import Assumption

_PRODUCTS = ("Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul")
_VANISHING = ("Cast", "Dropout", "Expand", "Identity")
# They use a dequantised constant only as a weight or a bias, or move it.
_TAKE_ROUNDED = (
    *(*_PRODUCTS, *_VANISHING, "Add", "BatchNormalization", "Concat", "Flatten", "Gather"),
    *("InstanceNormalization", "LayerNormalization", "Mul", "Pad", "QuantizeLinear", "Reshape"),
    *("Shape", "Slice", "Split", "Squeeze", "Sub", "Sum", "Transpose", "Unsqueeze"),
)
_ADD_BLUR = 2.0**-12  # of the scales: eight roundings of sums of codes with their zero points
_SAME_SCALE = 2.0**-22
_OVERFLOW = "an integer sum could overflow 32 bits"
_OLD_FAULT = (
    "Some versions of onnxruntime quantise the float weights of a layer that reads quantised "
    "values. The verdict is about the model as written; `netproof compare` tests your runtime."
)


class _Sum(NamedTuple):
    """An integer kernel's."""

    scale: Floats  # NaN if its weights are floats
    reach: int  # in size, before the bias


@dataclass(frozen=True)
class _Facts:
    """Of a tensor."""

    scale: Floats | None = None  # if it comes straight from a DequantizeLinear
    zero: Array | int = 0
    stored: Array | None = None  # its codes, if they are constant
    is_clamped: bool = False  # on the way from there
    total: _Sum | None = None  # if it is a product that a bias may yet join
    blur: float = 0.0  # that a quantiser after it needs
    doubt: str | None = None  # why a quantiser after it would leave no float32 verdict


class Kernels:
    def __init__(self, grids: Grids) -> None:
        self._grids = grids
        self._facts: dict[str, _Facts] = {}

    def _of(self, node: Node, index: int) -> _Facts:
        names = node.proto.input
        return self._facts.get(names[index] if index < len(names) else "", _Facts())

    def blur_for(self, quantiser: Node) -> float:
        return self._of(quantiser, 0).blur

    def inspect(self, node: Node, results: list[Value]) -> None:
        name = node.proto.op_type
        if name not in _TAKE_ROUNDED and any(map(_is_rounded_later, node.operands)):
            _refuse(node, "it uses a dequantised constant other than as a weight or a bias")
        facts = _Facts()
        if name in ("DequantizeLinear", BIAS_OF_KERNEL):
            facts = _dequantised(node)
        elif name == "QuantizeLinear":
            self._check_quantiser(node, results[0])
        elif name in _PRODUCTS:
            facts = self._product(node)
        elif name in _VANISHING:
            facts = self._of(node, 0)
        else:
            facts = self._other(node)
        self._facts |= dict.fromkeys(node.proto.output, facts)

    def _check_quantiser(self, node: Node, codes: Value) -> None:
        before = self._of(node, 0)
        if before.doubt:
            node.recorder.refuse_float32(before.doubt)
        if not isinstance(codes, Codes):
            return
        if before.blur > 16 * codes.scale.min():
            _refuse(node, "its scale is too small beside those of the sum before it")
        is_other = before.scale is not None and not (
            np.array_equal(before.scale, codes.scale) and np.array_equal(before.zero, codes.zero)
        )
        if is_other:
            _refuse(node, "onnxruntime may merge it with the quantiser before it, on a new scale")

    def _other(self, node: Node) -> _Facts:
        name, every = node.proto.op_type, [self._of(node, n) for n in range(len(node.operands))]
        blur = max((facts.blur for facts in every), default=0.0)
        doubt = next((facts.doubt for facts in every if facts.doubt), None)
        if name in ("Relu", "Clip"):
            # It vanishes if the quantiser after it clamps as much; then the two are neighbours.
            return _Facts(every[0].scale, every[0].zero, None, True, None, blur, doubt)
        if name == "Softmax":
            doubt = f"onnxruntime computes {node.recorder.node} on codes, from a coarser table"
        if name == "Add" and len(every) == 2:
            steps = [self._largest_step(node, index) for index in range(2)]
            blur = max(blur, float(np.nan_to_num(_ADD_BLUR * sum(steps))))
            for own, other in (0, 1), (1, 0):  # a MatMul and an Add become a Gemm
                if (total := every[own].total) and not isinstance(node.operands[other], Signal):
                    doubt = self._check_bias(node, other, total) or doubt
        return _Facts(blur=blur, doubt=doubt)

    def _largest_step(self, node: Node, index: int) -> float:
        """NaN unless the operand is dequantised, or only moved since."""
        x, scale = node.operands[index], self._of(node, index).scale
        if scale is None and isinstance(x, Signal):
            scale = self._grids.of(x.units).step
        return np.nan if scale is None else float(scale.max())

    def _product(self, node: Node) -> _Facts:
        name, assumptions = node.proto.op_type, node.recorder.assumptions
        if len(node.operands) < 2:
            return _Facts()
        first, weights, step = self._of(node, 0), self._of(node, 1), self._largest_step(node, 0)
        is_quantised = weights.scale is not None or _is_rounded_later(node.operands[1])
        is_direct = first.scale is not None and not first.is_clamped
        if name in ("Gemm", "MatMul") and is_quantised and not is_direct:
            assumptions.add(Assumption.FLOAT_ACTIVATIONS)
        if np.isnan(step):
            return _Facts()
        reach = 255 * 255 * math.prod(node.tensor(0).shape)
        if weights.stored is not None and weights.scale is not None:
            reach, scale = self._check_sums(node, weights), step * weights.scale.ravel()
        elif is_quantised or not np.isnan(self._largest_step(node, 1)):
            assumptions.add(Assumption.EXACT_INTEGER_SUMS)
            scale = step * np.ravel(np.nan if weights.scale is None else weights.scale)
        else:
            scale = np.array(np.nan)
            if name != "MatMul":
                return _Facts(doubt=_float_constants(node))
        total = _Sum(np.asarray(scale), reach)
        if len(node.operands) < 3 or node.operands[2] is None:
            return _Facts(total=total if name in ("Gemm", "MatMul") else None)
        if name == "Gemm" and (node.number("alpha", 1) != 1 or node.number("beta", 1) != 1):
            _refuse(node, "an integer kernel scales its bias by alpha, and not by beta")
        return _Facts(doubt=self._check_bias(node, 2, total))

    def _check_bias(self, node: Node, index: int, total: _Sum) -> str | None:
        """An integer kernel takes the codes of a bias, and never looks at their scale."""
        bias, scale = self._of(node, index), total.scale
        if bias.scale is None or bias.stored is None:
            if _is_rounded_later(node.operands[index]):
                _refuse(node, "its bias is rearranged after it is dequantised")
            return _float_constants(node)
        is_alike = 1 in (bias.scale.size, scale.size) or bias.scale.size == scale.size
        is_alike = is_alike and bool(np.abs(bias.scale.ravel() / scale - 1).max() <= _SAME_SCALE)
        if bias.stored.dtype == np.int32 and (not is_alike or np.any(bias.zero)):
            _refuse(node, "the scale of its bias is not the product of its operands' scales")
        if np.abs(bias.stored.astype(np.int64)).max() + total.reach >= 2**31:
            _refuse(node, _OVERFLOW)
        return None

    def _check_sums(self, node: Node, weights: _Facts) -> int:
        """Returns the most that the products of one sum can add up to, in size."""
        assert weights.stored is not None
        if weights.stored.dtype not in CODE_TYPES:
            return 0
        codes = weights.stored.astype(np.int64)
        rows, centred = (_by_output(node, x) for x in (codes, codes - weights.zero))
        reach = 255 * int(np.abs(centred).sum(axis=-1).max())
        if reach >= 2**31:
            _refuse(node, _OVERFLOW)
        ordered = np.sort(rows, axis=-1)
        pairs = np.abs([ordered[..., :2].sum(axis=-1), ordered[..., -2:].sum(axis=-1)])
        if weights.stored.dtype == np.int8 and 255 * pairs.max() > 2**15 - 1:
            node.recorder.assumptions.add(Assumption.EXACT_INTEGER_SUMS)
        return reach


def _by_output(node: Node, weights: Array) -> Array:
    """With the weights of each sum along the last axis, or more than those."""
    name = node.proto.op_type
    if name == "Conv" or (name == "Gemm" and node.integer("transB", 0)):
        return weights.reshape(len(weights), -1)
    if name in ("Gemm", "MatMul") and weights.ndim > 1:
        return weights.swapaxes(-1, -2)
    return weights.reshape(1, -1)


def _dequantised(node: Node) -> _Facts:
    codes = node.operands[0]
    if node.proto.op_type == BIAS_OF_KERNEL:
        scale = node.constant(1).astype(np.float64).ravel() * node.constant(2).ravel()
        return _Facts(scale, np.zeros((), np.int32), node.constant(0))
    assert isinstance(codes, Codes | np.ndarray)
    if isinstance(codes, Codes):
        return _Facts(*scale_and_zero(node, codes.shape, codes.zero.dtype))
    return replace(_Facts(*scale_and_zero(node, codes.shape, codes.dtype)), stored=codes)


def _is_rounded_later(x: Value | None) -> bool:
    return isinstance(x, np.ndarray) and x.dtype == np.float64


def _float_constants(node: Node) -> str:
    node.recorder.notes[_OLD_FAULT] = None
    return (
        f"onnxruntime quantises the float weights or bias of {node.recorder.node} itself, since it "
        "lies between two quantisers; quantise them in the file"
    )


def _refuse(node: Node, reason: str) -> None:
    node.recorder.refuse_float32(f"at {node.recorder.node}, {reason}")
