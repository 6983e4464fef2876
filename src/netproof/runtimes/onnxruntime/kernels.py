"""What onnxruntime's integer kernels and their fusions need, for float32 to cover them.

docs/int8.md has the reasons. Each node is shown after it was read, in the QDQ form.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from netproof.lowering.node import Codes, Decision, NodeValue, OperatorNode
from netproof.lowering.operation import Array, code_limits, has_four_bits
from netproof.lowering.operators.images import overhangs
from netproof.lowering.places import PairedProducts
from netproof.lowering.quantised.grids import Grids
from netproof.lowering.quantised.operators import CODE_TYPES, scale_and_zero
from netproof.lowering.quantised.qdq_form import BIAS_OF_KERNEL
from netproof.lowering.steps import Numeric, Signal
from netproof.model.maps import Floats
from netproof.model.verdict import Assumption
from netproof.runtimes.onnxruntime.faults import vanishes_into

_PRODUCTS = ("Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul")
# They use a dequantised constant only as a weight or a bias, or move it.
_TAKE_ROUNDED = (
    *("Cast", "CastLike", "Dropout", "Expand", "Identity"),
    *(*_PRODUCTS, "Add", "BatchNormalization", "Concat", "Flatten", "Gather"),
    *("InstanceNormalization", "LayerNormalization", "Mul", "Pad", "QuantizeLinear", "Reshape"),
    *("Shape", "Slice", "Split", "Squeeze", "Sub", "Sum", "Transpose", "Unsqueeze"),
)
_REARRANGING = (
    *("Concat", "Flatten", "Gather", "MaxPool", "Pad", "Reshape", "Resize", "Slice", "Split"),
    *("Squeeze", "Tile", "Transpose", "Unsqueeze"),
)
_MOST_STEPS = 2.0**30  # some kernels convert to int32 before they saturate
_ADD_BLUR = 2.0**-12  # of the scales: eight roundings of sums of codes with their zero points
_SAME_SCALE = 2.0**-22
_HALF_A_STEP = 0.5 + 2.0**-16  # with room for the roundings of that error itself
_OVERFLOW = "an integer sum could overflow 32 bits"


class _Sum(NamedTuple):
    """The sum of products in an integer kernel."""

    scale: Floats  # NaN if its weights are floats
    reach: int  # in size, before the bias


@dataclass(frozen=True)
class _Facts:
    """What is known of a tensor, for the kernels that may read it."""

    scale: Floats | None = None  # if it comes straight from a DequantizeLinear
    zero: Array | int = 0
    stored: Array | None = None  # its codes, if they are constant
    is_clamped: bool = False  # on the way from there
    follows_relu: bool = False  # with nothing since but clamps and moves
    total: _Sum | None = None  # if it is a product that a bias may yet join
    before_moves: "_Facts | None" = None  # of the DequantizeLinear, if values were only moved since
    may_merge: bool = False  # those moves may cancel, or be pushed past a quantiser
    is_by_axis: bool = False  # a constant that was made from codes with several scales
    size: float = 0.0  # the largest, if an integer kernel for it would convert before it saturates
    blur: float = 0.0  # that a quantiser after it needs
    doubt: str | None = None  # why a quantiser after it would leave no float32 verdict
    # How far onnxruntime may move a float bias, if a quantiser follows. That is a blur as long as
    # values are only clamped or moved, and after any other node it is this doubt.
    bias_error: float = 0.0
    bias_doubt: str | None = None


class Kernels:
    def __init__(self, grids: Grids, covers_float_biases: bool = True) -> None:
        self._grids, self._covers_float_biases = grids, covers_float_biases
        self._facts: dict[str, _Facts] = {}
        self._has_four_bits = False

    def _of(self, node: OperatorNode, index: int) -> _Facts:
        names = node.operation.inputs
        return self._facts.get(names[index] if index < len(names) else "", _Facts())

    def blur_for(self, quantiser: OperatorNode) -> float:
        return (before := self._of(quantiser, 0)).blur + before.bias_error

    def inspect(self, node: OperatorNode, results: list[NodeValue]) -> None:
        if isinstance(results[0], Decision):
            return
        name = node.operation.name
        if name not in _TAKE_ROUNDED and any(
            _is_rounded_later(node, n) for n in range(len(node.operands))
        ):
            _refuse(node, "it uses a dequantised constant other than as a weight or a bias")
        facts = _Facts()
        if name in ("DequantizeLinear", BIAS_OF_KERNEL):
            facts = _dequantised(node)
            typed = (x for x in node.operands if isinstance(x, Codes | np.ndarray))
            self._has_four_bits |= any(has_four_bits(x.dtype) for x in typed)
        elif name == "QuantizeLinear":
            self._check_quantiser(node, results[0])
        elif name in _PRODUCTS:
            facts = self._product(node)
        elif (kept := vanishes_into(node)) is not None and not self._may_be_bias(node, kept):
            facts = self._of(node, kept)
        elif name == "Transpose" and self._of(node, 0).stored is not None:
            facts = _transposed(node, self._of(node, 0))
        else:
            facts = self._other(node, results[0])
        self._facts |= dict.fromkeys(node.operation.outputs, facts)

    def _may_be_bias(self, node: OperatorNode, product: int) -> bool:
        return node.operation.name == "Add" and self._of(node, product).total is not None

    def _check_quantiser(self, node: OperatorNode, codes: NodeValue) -> None:
        before = self._of(node, 0)
        if before.doubt:
            node.recorder.refuse_float32(before.doubt)
        if not isinstance(codes, Codes):
            return
        if before.blur + before.bias_error > 16 * codes.scale.min():
            _refuse(node, "its scale is too small beside those of the sum before it")
        has_negatives = (codes.zero != code_limits(codes.dtype)[0]).any()
        if before.follows_relu and has_four_bits(codes.dtype) and has_negatives:
            _refuse(node, "onnxruntime drops the Relu before it, whatever its 4-bit zero point")
        if before.size > _MOST_STEPS * codes.scale.min():
            _refuse(node, "its scale is so small that an integer kernel may wrap, and not saturate")
        if before.before_moves and before.may_merge:
            before = before.before_moves
        is_other = before.scale is not None and not (
            np.array_equal(before.scale, codes.scale)
            and np.array_equal(_unsigned(before.zero), _unsigned(codes.zero))
        )
        if is_other:
            _refuse(node, "onnxruntime may merge it with the quantiser before it, on a new scale")

    def _other(self, node: OperatorNode, result: NodeValue) -> _Facts:
        name, every = node.operation.name, [self._of(node, n) for n in range(len(node.operands))]
        blur = max((facts.blur for facts in every), default=0.0)
        doubt = next((facts.doubt for facts in every if facts.doubt), None)
        first, size = every[0] if every else _Facts(), max((f.size for f in every), default=0.0)
        if name in ("Relu", "Clip"):
            # It vanishes if the quantiser after it clamps as much; then the two are neighbours.
            follows = first.follows_relu or name == "Relu"
            return replace(first, stored=None, is_clamped=True, follows_relu=follows, total=None)
        passed = _Facts(blur=blur, doubt=doubt, is_by_axis=any(f.is_by_axis for f in every))
        biased = max(every, key=lambda facts: facts.bias_error, default=first)
        if name in _REARRANGING:
            passed = replace(passed, bias_error=biased.bias_error, bias_doubt=biased.bias_doubt)
            follows = any(facts.follows_relu for facts in every)
            return _moved(node, result, first, replace(passed, size=size, follows_relu=follows))
        doubt = doubt or biased.bias_doubt
        if name == "BatchNormalization" and first.total and np.isnan(first.total.scale).all():
            doubt = _float_constants(node)  # it and a MatMul become a Gemm
        if name == "AveragePool" and _has_odd_windows(node):
            doubt = (
                f"onnxruntime computes {node.recorder.node} on codes, with a kernel that has no "
                "dilations and divides a window past the padding by its whole size"
            )
        size = 0.0
        if name in ("AveragePool", "GlobalAveragePool", "Mul"):
            sizes = [255 * self._largest_step(node, n) for n in range(len(every))]
            size = float(np.nan_to_num(math.prod(sizes)))
        if name == "Softmax":
            doubt = f"onnxruntime computes {node.recorder.node} on codes, from a coarser table"
        if name == "Add" and len(every) == 2:
            steps = [self._largest_step(node, index) for index in range(2)]
            blur = max(blur, float(np.nan_to_num(_ADD_BLUR * sum(steps))))
            for own, other in (0, 1), (1, 0):  # a MatMul and an Add become a Gemm
                if (total := every[own].total) and not isinstance(node.operands[other], Signal):
                    bias = self._check_bias(node, other, total)
                    passed, doubt = replace(bias, is_by_axis=passed.is_by_axis), bias.doubt or doubt
        return replace(passed, size=size, blur=blur, doubt=doubt)

    def _largest_step(self, node: OperatorNode, index: int) -> float:
        """NaN unless the operand is dequantised, or only moved since."""
        x, facts = node.operands[index], self._of(node, index)
        scale = (facts.before_moves or facts).scale if isinstance(x, Signal) else facts.scale
        if scale is None and isinstance(x, Signal):
            scale = self._grids.of(x.units).step
        return np.nan if scale is None else float(scale.max())

    def _product(self, node: OperatorNode) -> _Facts:
        name = node.operation.name
        if len(node.operands) < 2:
            return _Facts()
        first, weights, step = self._of(node, 0), self._of(node, 1), self._largest_step(node, 0)
        is_quantised = weights.scale is not None or node.is_dequantised(1)
        is_direct = first.scale is not None and not first.is_clamped
        # No integer kernel takes 4 bits, so `MatMulNBits` may take the product instead.
        is_direct &= not self._has_four_bits
        if name in ("Gemm", "MatMul") and is_quantised and not is_direct:
            node.recorder.assumptions.add(Assumption.FLOAT_ACTIVATIONS)
        is_on_codes = is_quantised or not np.isnan(self._largest_step(node, 1))
        if (
            is_on_codes
            and name in ("Conv", "Gemm", "MatMul")
            and (
                first.is_by_axis or (not np.isnan(step) and _has_scales_within_sums(node, weights))
            )
        ):
            _refuse(node, "its scales are not one for each output, as an integer kernel takes them")
        if np.isnan(step):
            return _Facts()
        reach = 255 * 255 * math.prod(node.tensor(0).shape)
        if weights.stored is not None and weights.scale is not None:
            reach, scale = self._check_sums(node, first, weights), step * weights.scale.ravel()
        elif is_on_codes:
            _may_saturate(node, None)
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
        return self._check_bias(node, 2, total)

    def _check_bias(self, node: OperatorNode, index: int, total: _Sum) -> _Facts:
        """An integer kernel takes the codes of a bias, and never looks at their scale."""
        bias, scale = self._of(node, index), total.scale
        if bias.scale is None or bias.stored is None:
            if node.is_dequantised(index):
                _refuse(node, "its bias is rearranged after it is dequantised")
            return self._float_bias(node, node.tensor(index), total)
        is_alike = 1 in (bias.scale.size, scale.size) or bias.scale.size == scale.size
        is_alike = is_alike and bool(np.abs(bias.scale.ravel() / scale - 1).max() <= _SAME_SCALE)
        if bias.stored.dtype == np.int32 and (not is_alike or np.any(bias.zero)):
            _refuse(node, "the scale of its bias is not the product of its operands' scales")
        if np.abs(bias.stored.astype(np.int64)).max() + total.reach >= 2**31:
            _refuse(node, _OVERFLOW)
        return _Facts()

    def _float_bias(self, node: OperatorNode, bias: Numeric, total: _Sum) -> _Facts:
        """`WeightBiasQuantization` rounds it to a multiple of the sum's scale, in 32 bits. The two
        roundings of its quotient are among those allowed to a stored bias's scale."""
        doubt, steps = _float_constants(node), total.scale
        if isinstance(bias, Signal) or np.isnan(steps).any() or not self._covers_float_biases:
            return _Facts(doubt=doubt)
        if np.abs(bias).max() / steps.min() + total.reach >= _MOST_STEPS:
            return _Facts(doubt=doubt)
        return _Facts(bias_error=float(steps.max()) * _HALF_A_STEP, bias_doubt=doubt)

    def _check_sums(self, node: OperatorNode, first: _Facts, weights: _Facts) -> int:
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
            x = first.before_moves or first
            _may_saturate(
                node,
                None
                if x.scale is None
                else _paired_products(node, weights.stored, x.scale, np.asarray(x.zero)),
            )
        return reach


def _moved(node: OperatorNode, result: NodeValue, before: _Facts, passed: _Facts) -> _Facts:
    """A quantiser or a dequantiser may be carried across a node that only picks among values."""
    keeps_all = _is_rearranged(node, result)
    name = node.operation.name
    pads_zeros = name == "Pad" and not (node.has(2) and node.constant(2).any())
    if name in ("Concat", "Pad", "Resize") and not (keeps_all or pads_zeros):  # they make new ones
        return passed
    is_float = before.total is not None and bool(np.isnan(before.total.scale).all())
    return replace(
        passed,
        before_moves=before if before.scale is not None else before.before_moves,
        # After one node that drops values, onnxruntime leaves the next quantiser where it is.
        may_merge=keeps_all or before.before_moves is not None,
        total=before.total if is_float and keeps_all else None,
    )


def _may_saturate(node: OperatorNode, products: PairedProducts | None) -> None:
    node.recorder.assumptions.add(Assumption.EXACT_INTEGER_SUMS)
    node.recorder.paired_products.append(products)


def _paired_products(
    node: OperatorNode, codes: Array, scale: Array, zero: Array
) -> PairedProducts | None:
    """The order in which the x86 kernels pair a sum's products, with units in place of variables,
    or None if it is not known. `codes` are the weights; `scale` and `zero` are the first operand's.

    Without VNNI they multiply uint8 codes by int8 weights with `vpmaddubsw`, which adds each even
    term to the next and saturates at 16 bits (`core/mlas/lib/x86_64/QgemmU8X8KernelAvx2.S`). A
    convolution runs with its channels last, so its terms go by offset, and by channel within that.
    """
    x, name = node.operands[0], node.operation.name
    if not isinstance(x, Signal) or scale.size > 1 or codes.ndim < 2:
        return None
    if name == "Conv":
        step = next(step for step in reversed(node.recorder.steps) if step.windows is not None)
        assert step.windows is not None
        weights = np.moveaxis(codes, 1, -1).reshape(*step.factors.shape[:2], -1)
        operands, windows = step.reads, step.windows
    elif name in ("Gemm", "MatMul"):
        by_sum = codes if node.integer("transB", 0) else codes.swapaxes(-1, -2)
        by_term = x.units if node.integer("transA", 0) else np.moveaxis(x.units, -1, 0)
        weights = by_sum.reshape(1, -1, len(by_term))
        operands = by_term.reshape(1, 1, len(by_term), -1)
        windows = np.arange(operands.shape[-1])[None]
    else:
        return None
    return PairedProducts(weights, operands, windows, float(scale), int(_unsigned(zero)))


def _unsigned(zero: Array | int) -> Array:
    """The uint8 zero point that gives the same values."""
    return np.asarray(np.asarray(zero, np.int64) + 128 * (np.asarray(zero).dtype == np.int8))


def _has_scales_within_sums(node: OperatorNode, weights: _Facts) -> bool:
    """Whether the scale may vary within a sum. A kernel takes a list as one for each output."""
    if weights.scale is None:
        return weights.is_by_axis
    is_by_row = node.operation.name == "Conv" or node.integer("transB", 0)
    shape = weights.scale.shape
    return weights.scale.size > 1 and (len(shape) < 2 or shape[0 if is_by_row else -1] == 1)


def _has_odd_windows(node: OperatorNode) -> bool:
    is_dilated = max(node.integers("dilations") or [1]) > 1
    return is_dilated or bool(node.integer("count_include_pad", 0) and overhangs(node))


def _is_rearranged(node: OperatorNode, result: NodeValue) -> bool:
    """Whether the result has the computed values of the first operand, each once."""
    x = node.operands[0]
    if not (isinstance(x, Signal) and isinstance(result, Signal)):
        return False
    return np.array_equal(np.sort(x.units, axis=None), np.sort(result.units, axis=None))


def _transposed(node: OperatorNode, constant: _Facts) -> _Facts:
    """onnxruntime moves the Transpose onto the codes, so they meet the next node directly."""
    stored, scale, zero = (
        np.transpose(x, node.integers("perm")) if np.ndim(x) else np.asarray(x)
        for x in map(np.asarray, (constant.stored, constant.scale, constant.zero))
    )
    return replace(constant, stored=stored, scale=scale, zero=zero)


def _by_output(node: OperatorNode, weights: Array) -> Array:
    """With the weights of each sum along the last axis, or more than those."""
    name = node.operation.name
    if name == "Conv" or (name == "Gemm" and node.integer("transB", 0)):
        return weights.reshape(len(weights), -1)
    if name in ("Gemm", "MatMul") and weights.ndim > 1:
        return weights.swapaxes(-1, -2)
    return weights.reshape(1, -1)


def _dequantised(node: OperatorNode) -> _Facts:
    codes = node.operands[0]
    if node.operation.name == BIAS_OF_KERNEL:
        scale = node.constant(1).astype(np.float64).ravel() * node.constant(2).ravel()
        return _Facts(scale, np.zeros((), np.int32), node.constant(0))
    assert isinstance(codes, Codes | np.ndarray)
    if isinstance(codes, Codes):
        return _Facts(*scale_and_zero(node, codes.shape, codes.zero.dtype))
    scale, zero = scale_and_zero(node, codes.shape, codes.dtype)
    return _Facts(scale, zero, codes, is_by_axis=scale.size > 1)


def _is_rounded_later(node: OperatorNode, index: int) -> bool:
    """Whether it is a dequantised constant that binary32 cannot hold."""
    x = node.operands[index]
    return node.is_dequantised(index) and isinstance(x, np.ndarray) and x.dtype != np.float32


def _float_constants(node: OperatorNode) -> str:
    return (
        f"onnxruntime quantises the float weights or bias of {node.recorder.node} itself, since it "
        "lies between two quantisers; quantise them in the file"
    )


def _refuse(node: OperatorNode, reason: str) -> None:
    node.recorder.refuse_float32(f"at {node.recorder.node}, {reason}")
