"""A `.tflite` model as plain data, and what both of its readings need to know of an operator."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from netproof.lowering.windows import Axis
from netproof.model.errors import InputError
from netproof.model.integer.fixed_point import nearest_away
from netproof.model.maps import Numbers

MICRO, LITERT = "tflite-micro", "litert"
EARLIER_MICRO = "earlier tflite-micro"  # no user names it: it is covered along with the latest
TITLES = {MICRO: "TFLite Micro", LITERT: "LiteRT"}
FUSED_TANH = 4
_CLAMPS = {0: (-np.inf, np.inf), 1: (0, np.inf), 2: (-1, 1), 3: (0, 6)}  # by fused activation
_SAME, _VALID = 0, 1


@dataclass(frozen=True, eq=False)
class Tensor:
    number: int
    name: str
    kind: str  # of its elements, such as "int8"
    shape: tuple[int, ...]
    scales: Numbers  # in binary32: none, one, or one for each place along `axis`
    zeros: Numbers
    axis: int
    values: Numbers | None  # if it is stored
    is_variable: bool
    free_axes: tuple[int, ...]  # those whose stored size only stands in for any

    @property
    def has_codes(self) -> bool:
        return self.kind in ("int8", "uint8")

    @property
    def scale(self) -> np.float32:
        if len(self.scales) != 1:
            raise InputError(f"{self.name!r} needs one scale, but has {len(self.scales)}")
        return np.float32(self.scales[0])

    @property
    def zero(self) -> int:
        return int(self.zeros[0])

    @property
    def ends(self) -> tuple[int, int]:
        """Its least and greatest code, counted from the zero point."""
        limits = np.iinfo(self.kind)
        return limits.min - self.zero, limits.max - self.zero

    @property
    def grid(self) -> tuple[object, ...]:
        """Equal for tensors that hold the same values in the same way."""
        return (self.kind, self.scale, self.zero) if self.has_codes else (self.kind,)

    @property
    def stored(self) -> Numbers:
        if self.values is None:
            raise InputError(f"{self.name!r} is computed, where only a constant is supported")
        return self.values


@dataclass(frozen=True, eq=False)
class TfLiteNode:
    number: int  # counting from 0
    name: str
    inputs: tuple[Tensor | None, ...]
    outputs: tuple[Tensor, ...]
    intermediates: tuple[Tensor, ...]
    options: Any  # the schema's table for this operator

    @property
    def place(self) -> str:
        return f"operator {self.number + 1} ({self.name})"

    @property
    def output(self) -> Tensor:
        (tensor,) = self.outputs
        return tensor

    def has(self, index: int) -> bool:
        return index < len(self.inputs) and self.inputs[index] is not None

    def __getitem__(self, index: int) -> Tensor:
        if (tensor := self.inputs[index] if self.has(index) else None) is None:
            raise ValueError(f"operand {index + 1} is missing")
        return tensor

    @property
    def clamp(self) -> tuple[float, float]:
        """Its fused activation."""
        code = getattr(self.options, "fusedActivationFunction", 0)
        if code not in _CLAMPS:
            raise InputError("only ReLU, ReLU6 and ReLU1 are supported as its fused activation")
        return _CLAMPS[code]

    @property
    def code_ends(self) -> tuple[int, int]:
        """Of its output, once the fused activation has clamped it."""
        steps = np.array(self.clamp, np.float32) / self.output.scale
        least, greatest = nearest_away(steps.clip(*self.output.ends)).tolist()
        return least, greatest

    @property
    def reduced_axes(self) -> tuple[int, ...]:
        axes = self[1].stored.ravel().tolist()
        if self[1].kind != "int32" or not axes:
            raise ValueError("it lists no axes")
        return tuple(sorted({*normalize_axis_tuple(axes, len(self[0].shape), None, True)}))


class Sliding(NamedTuple):
    """The kernel of a convolution or a pool, with channels first as ONNX has them."""

    axes: list[Axis]
    groups: int

    @staticmethod
    def of(node: TfLiteNode) -> "Sliding":
        options, (_, *sizes, channels) = node.options, node[0].shape
        kernel: tuple[int, ...]
        if node.name.endswith("POOL_2D"):
            kernel, dilations, groups = (
                (options.filterHeight, options.filterWidth),
                (1, 1),
                channels,
            )
        else:
            kernel, dilations = (
                node[1].shape[1:3],
                (options.dilationHFactor, options.dilationWFactor),
            )
            groups = channels // node[1].shape[3] if node.name == "CONV_2D" else channels
        strides = options.strideH, options.strideW
        if min(*kernel, *strides, *dilations, groups) < 1 or options.padding not in (_SAME, _VALID):
            raise ValueError("a kernel size, a stride, a dilation or the padding is out of range")
        if max(*kernel, *strides, *dilations) >= 2**15 or len(sizes) != 2:
            raise ValueError("its kernel does not fit its input")
        axes = list(map(Axis, sizes, kernel, strides, dilations))
        return Sliding(list(map(_same, axes)) if options.padding == _SAME else axes, groups)


def _same(axis: Axis) -> Axis:
    if axis.shortfall >= 2**15:
        raise ValueError("its padding is out of range")
    return axis.padded_same()


def outputs_first(node: TfLiteNode, weights: Numbers) -> Numbers:
    """A convolution's weights as [outputs, channels of a group, height, width]."""
    if node.name == "CONV_2D":
        return weights.transpose(0, 3, 1, 2)
    if len(weights) != 1 or weights.shape[3] != node[0].shape[3] * node.options.depthMultiplier:
        raise ValueError("its depth multiplier does not fit its weights")
    return weights.transpose(3, 0, 1, 2)


def reduced_last(node: TfLiteNode, x: Numbers) -> Numbers:
    """With the axes that the node reduces as one last axis, after those of its output."""
    axes = node.reduced_axes
    kept = [1 if n in axes else size for n, size in enumerate(x.shape)]
    shape = kept if node.options.keepDims else np.delete(kept, axes)
    return np.moveaxis(x, axes, range(-len(axes), 0)).reshape(*shape, -1)
