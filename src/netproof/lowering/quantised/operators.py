"""QuantizeLinear and DequantizeLinear. A computed code is held as the value that it stands for."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from netproof.lowering.constants import exact_product
from netproof.lowering.expressions import single
from netproof.lowering.node import Codes, Decision, NodeValue, Operator, OperatorNode
from netproof.lowering.operation import FLOAT, FOUR_BITS, UINT8, Array, code_limits, element_type
from netproof.lowering.quantised.grids import Grid, Grids
from netproof.lowering.quantised.qdq_form import BIAS_OF_KERNEL, CLIPPED_CODES, SAME_CODES
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import Numeric, Signal
from netproof.model.errors import InputError
from netproof.model.maps import Floats
from netproof.model.network import Activation

CODE_TYPES = np.dtype(np.int8), np.dtype(np.uint8)
_SCALE_BITS = 60
_SAFE_SCALE_BITS = 20  # of a computed value. Below, onnxruntime may drop a Clip that matters
_NEAR_TIE = (
    "A stored weight is so near a tie that rounding decides its code. Both arithmetics use the "
    "code that binary32 gives it, as a runtime does."
)


def scale_and_zero(
    node: OperatorNode, shape: tuple[int, ...], dtype: np.dtype
) -> tuple[Floats, Array]:
    """The scale and zero point, shaped to broadcast. `dtype` is for a zero point left out."""
    if node.integer("block_size", 0):
        raise InputError("scales by block are not supported; use one for each tensor or channel")
    if isinstance(node.tensor(1), Signal):
        raise InputError("its scale is computed, as in dynamic quantisation; use quantize_static")
    scale, axis = node.constant(1), node.integer("axis", 1)
    zero = node.constant(2) if node.has(2) else np.zeros(scale.shape, dtype)
    if scale.dtype != np.float32:
        raise InputError(f"its scale is {scale.dtype}; quantise a model that is in float32")
    if not (np.abs(np.log2(scale)) <= _SCALE_BITS).all():
        raise InputError(f"a scale is not between 2^-{_SCALE_BITS} and 2^{_SCALE_BITS}")
    if scale.size == zero.size == 1:
        return scale.astype(np.float64).reshape(()), zero.reshape(())
    sizes = [1] * len(shape)
    sizes[normalize_axis_index(axis, len(shape))] = shape[axis]
    return scale.astype(np.float64).reshape(sizes), zero.reshape(sizes)


def _quantize(node: OperatorNode, grids: Grids, blur: float) -> Codes | Array:
    x, wanted = node.tensor(0), node.integer("output_dtype", 0)
    node.ignore("saturate")  # of 8-bit floats
    if node.integer("precision", 0) not in (0, FLOAT):
        raise InputError("it is supported only with a precision of float32")
    dtype = FOUR_BITS[wanted] if wanted in FOUR_BITS else element_type(wanted or UINT8)
    scale, zero = scale_and_zero(node, x.shape, dtype)
    if zero.dtype not in CODE_TYPES:
        raise InputError(f"it quantises to {zero.dtype}, but only 8 and 4 bits are supported")
    (least, greatest), offset = code_limits(zero.dtype), zero.astype(np.float64)
    grid = Grid(scale, least - offset, greatest - offset)
    if not isinstance(x, Signal):
        return np.asarray(_constant_codes(node, x, grid) + offset, zero.dtype)
    if (np.abs(np.log2(scale)) > _SAFE_SCALE_BITS).any():
        node.recorder.refuse_float32(
            f"the scale at {node.recorder.node} is so large or so small that a runtime's integer "
            "kernels may not follow it; calibrate on data in which that value varies"
        )
    return Codes(grids.quantise(x, grid, blur), scale, zero, tuple(node.operation.inputs[1:3]))


def _constant_codes(node: OperatorNode, x: Array, grid: Grid) -> Floats:
    """Those that a runtime gives. Training puts the largest weight of a tensor beside a tie, so
    they often differ from the exact ones. Binary64 tells such a short quotient from a tie."""
    node.recorder.reserve(x.shape)
    exact = np.clip(np.rint(node.recorder.real(x) / grid.step), *grid[1:])
    rounded = np.clip(np.rint(x.astype(np.float32) / grid.step.astype(np.float32)), *grid[1:])
    if (rounded != exact).any():
        node.recorder.notes[_NEAR_TIE] = None
    return np.asarray(rounded, np.float64)


def _clipped(node: OperatorNode, grids: Grids) -> Codes:
    """Fewer than 8 bits: the quantiser before it gets narrower ends."""
    if not (node.has(0) and isinstance(codes := node.operands[0], Codes)):
        raise InputError("its limits must be constants")
    ends = [
        node.constant(place).reshape(()) if node.has(place) else np.array(end, codes.dtype)
        for place, end in enumerate(code_limits(codes.dtype), start=1)
    ]
    if any(end.dtype != codes.dtype for end in ends):
        raise ValueError(f"its limits are not {codes.dtype}, as its codes are")
    least, greatest = (end - codes.zero.astype(np.float64) for end in (min(ends), ends[1]))
    return replace(
        codes, values=grids.quantise(codes.values, Grid(codes.scale, least, greatest), 0)
    )


def _dequantize(node: OperatorNode) -> tuple[Numeric, Floats]:
    """The values, and what binary64 cannot hold of each that is stored."""
    if node.integer("output_dtype", 0) not in (0, FLOAT):
        raise InputError("it is supported only with a result in float32")
    codes = node.operands[0] if node.has(0) else None
    if isinstance(codes, Codes):
        return _computed_values(node, codes), np.zeros(())
    if isinstance(codes := node.tensor(0), Signal) or codes.dtype not in (*CODE_TYPES, np.int32):
        raise InputError("its operand must be int8 or uint8, or a stored int32 bias")
    scale, zero = scale_and_zero(node, codes.shape, codes.dtype)
    node.recorder.reserve(codes.shape)
    return dequantised(codes.astype(np.float64) - zero, scale)


def _bias_of_kernel(node: OperatorNode) -> tuple[Array, Floats]:
    """An integer kernel's bias counts in the exact product of both operands' scales."""
    codes, first, second = (node.constant(index) for index in range(3))
    if codes.dtype != np.int32:
        raise InputError(f"its bias is {codes.dtype}, where it should be int32")
    return dequantised(
        codes.astype(np.float64), first.astype(np.float64).reshape(()) * second.ravel()
    )


def dequantised(codes: Floats, scale: Floats) -> tuple[Array, Floats]:
    """Their products, and what binary64 cannot hold of each."""
    values = codes * scale
    if exact_product(codes, scale, 53) is not None:
        return single(values), np.zeros(())
    columns = (column.ravel().tolist() for column in np.broadcast_arrays(codes, scale, values))
    tails = [Fraction(k) * Fraction(s) - Fraction(v) for k, s, v in zip(*columns, strict=True)]
    return values, np.array(tails, np.float64).reshape(values.shape)


def _computed_values(node: OperatorNode, codes: Codes) -> Signal:
    scale, zero = scale_and_zero(node, codes.shape, codes.zero.dtype)
    if (scale == codes.scale).all() and (zero == codes.zero).all():
        return codes.values
    recorder = node.recorder
    with recorder.unfolded():
        counted = recorder.activate(codes.values, Activation.DIVIDE, single(codes.scale))
        moved = recorder.shift(counted, codes.zero.astype(np.float32) - zero.astype(np.float32))
        return recorder.scale(moved, single(scale))


def _same_codes(node: OperatorNode) -> NodeValue:
    node.ignore("to", "saturate", "round_mode")
    codes = node.operands[0] if node.has(0) else None
    assert codes is not None
    return codes


def _is_fixed_float(x: NodeValue) -> bool:
    return (
        x.is_fixed if isinstance(x, Signal) else isinstance(x, np.ndarray) and x.dtype.kind == "f"
    )


class Quantisation:
    """The table of operators for a graph that has quantised values or weights."""

    def __init__(
        self,
        recorder: Recorder,
        known: Mapping[str, Operator],
        grids: Grids,
        blur_for: Callable[[OperatorNode], float],
    ) -> None:
        if recorder.has_float64:  # its exact constants could not be told from float64 ones
            raise InputError(
                "it has both quantised and float64 values; export it in float32 alone, with "
                "constant folding, and quantise that"
            )
        recorder.constants.has_dequantised = True
        self.dequantised: set[str] = (
            set()
        )  # the names for which `OperatorNode.is_dequantised` is true
        self._grids = grids
        self._tails: dict[str, Floats] = {}  # of biases, by name
        self.operators: dict[str, Operator] = {
            **{name: partial(self._with_tail, read) for name, read in known.items()},
            "QuantizeLinear": lambda node: _quantize(node, grids, blur_for(node)),
            "DequantizeLinear": self._dequantize_keeping_tail,
            BIAS_OF_KERNEL: self._dequantize_keeping_tail,
            SAME_CODES: _same_codes,
            CLIPPED_CODES: lambda node: _clipped(node, grids),
        }

    def inspect(self, node: OperatorNode, results: list[NodeValue]) -> None:
        """Notes which of a node's results are made from stored codes."""
        if isinstance(results[0], Decision):
            return
        is_source = node.operation.name in ("DequantizeLinear", BIAS_OF_KERNEL)
        if is_source or not self.dequantised.isdisjoint(node.operation.inputs):
            is_stored = not any(isinstance(x, Codes) for x in node.operands)
            named = zip(node.operation.outputs, results, strict=False)
            self.dequantised.update(name for name, y in named if is_stored and _is_fixed_float(y))

    def _dequantize_keeping_tail(self, node: OperatorNode) -> NodeValue:
        is_bias = node.operation.name == BIAS_OF_KERNEL
        values, tail = (_bias_of_kernel if is_bias else _dequantize)(node)
        if tail.any():
            self._tails |= dict.fromkeys(node.operation.outputs, tail)
        return values

    def _with_tail(self, read: Operator, node: OperatorNode) -> NodeValue | list[NodeValue]:
        """The rest of a long bias is one more shift, which a quantiser takes in."""
        places = [place for place, name in enumerate(node.operation.inputs) if name in self._tails]
        y, name = read(node), node.operation.name
        if not places:
            return y
        is_bias = places == [2] and name in ("Conv", "ConvTranspose", "Gemm")
        if not (is_bias and isinstance(y, Signal) and node.number("beta", 1) == 1):
            raise InputError("an int32 constant above 2^29 is supported only as a plain bias")
        tail = self._tails[node.operation.inputs[2]]
        tail = tail if name == "Gemm" else tail.reshape(-1, *[1] * (len(y.shape) - 2))
        with node.recorder.unfolded():
            y = node.recorder.shift(y, np.asarray(tail))
        self._grids.tails.add(node.recorder.steps[-1])
        return y
