"""Which spots of an image each place of a convolution or a pool reads."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netproof.lowering.node import OperatorNode
from netproof.lowering.operation import Array
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import PADDING, Signal, UnitNumbers
from netproof.model.errors import InputError

SAME_MODES = (b"SAME_UPPER", b"SAME_LOWER")


class Axis(NamedTuple):
    """One spatial axis, and how the kernel slides along it."""

    size: int
    kernel: int
    stride: int
    dilation: int
    before: int = 0
    after: int = 0

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def room(self) -> int:
        """How far the kernel can slide."""
        return self.before + self.size + self.after - self.span

    def positions(self, recorder: Recorder, places: int) -> UnitNumbers:
        """[kernel, places]: where each offset of each place falls, perhaps off the image."""
        if places < 1:
            raise ValueError("the kernel is larger than the padded image")
        recorder.reserve((self.kernel, places))
        return self.positions_of(places)

    @property
    def shortfall(self) -> int:
        """The padding that SAME needs. Negative if the windows end short of the image."""
        return self.span - 1 - (self.size - 1) % self.stride

    def padded_same(self, more_before: bool = False) -> "Axis":
        """By default the odd cell of padding goes at the end."""
        total = max(self.shortfall, 0)
        before = (total + more_before) // 2
        return self._replace(before=before, after=total - before)

    def positions_of(self, places: int) -> UnitNumbers:
        starts = np.arange(places) * self.stride - self.before
        return np.add.outer(np.arange(self.kernel) * self.dilation, starts)

    def spots(self, positions: UnitNumbers) -> UnitNumbers:
        return np.where((positions >= 0) & (positions < self.size), positions, PADDING)


def written_axes(node: OperatorNode, sizes: Sequence[int], kernel: Sequence[int]) -> list[Axis]:
    """The axes with the `pads` that the node lists, or none if it has `auto_pad`."""
    rank, mode = len(kernel), padding_mode(node)
    strides = node.integers("strides") or [1] * rank
    dilations = node.integers("dilations") or [1] * rank
    pads = node.integers("pads") or [0] * 2 * rank
    if not 0 < rank == len(sizes) == len(strides) == len(dilations) or len(pads) != 2 * rank:
        raise ValueError(f"the kernel, strides, dilations or pads do not fit {list(sizes)}")
    if min(*kernel, *strides, *dilations) < 1 or min(pads) < 0:
        raise ValueError("a kernel size, a stride, a dilation or a pad is out of range")
    if mode != b"NOTSET" and any(pads):
        raise InputError("it has both pads and auto_pad; export it with pads alone")
    axes = list(map(Axis, sizes, kernel, strides, dilations, pads[:rank], pads[rank:]))
    node.recorder.reserve([max(a.before + a.size + a.after for a in axes)])
    return axes


def padding_mode(node: OperatorNode) -> bytes:
    mode = node.text("auto_pad", b"NOTSET") or b"NOTSET"
    if mode not in (b"NOTSET", b"VALID", *SAME_MODES):
        raise InputError(f"auto_pad {mode!r} is not supported")
    return mode


def sliding_axes(node: OperatorNode, sizes: Sequence[int], kernel: Sequence[int]) -> list[Axis]:
    """The axes with `auto_pad` worked out."""
    axes, mode = written_axes(node, sizes, kernel), padding_mode(node)
    if mode not in SAME_MODES:
        return axes
    # Where the windows end short of the image, ONNX pads nothing. With more spots than these left
    # over, onnxruntime moves the windows inwards.
    harmless = 1 + (mode == b"SAME_LOWER") + (node.operation.name == "Conv")
    return [_same(axis, mode == b"SAME_LOWER", harmless) for axis in axes]


def _same(axis: Axis, more_before: bool, harmless: int) -> Axis:
    if -axis.shortfall > harmless:
        raise InputError(
            "runtimes disagree on SAME padding when the stride is this much longer than the "
            "kernel; export it with explicit pads"
        )
    return axis.padded_same(more_before)


def joined(sizes: Sequence[int], tables: Sequence[UnitNumbers]) -> UnitNumbers:
    """[offsets, places] of a whole image, from each axis's table of `spots`."""
    windows = np.zeros((1, 1), np.intp)
    for size, table in zip(sizes, tables, strict=True):
        outer, inner = windows[:, None, :, None], table[None, :, None, :]
        windows = np.where((outer == PADDING) | (inner == PADDING), PADDING, outer * size + inner)
        windows = windows.reshape(-1, math.prod(windows.shape[2:]))
    return windows


def convolve(recorder: Recorder, x: Signal, kernel: Array, tables: Sequence[UnitNumbers]) -> Signal:
    """`kernel` is [groups, outputs, channels, offsets], and each axis has a table of `spots`."""
    places = [table.shape[1] for table in tables]
    recorder.reserve([kernel.shape[3], *places])
    windows = joined(x.shape[2:], tables)
    reads = x.units.reshape(x.shape[0], len(kernel), kernel.shape[2], -1)
    # A border of zeros from a Pad adds nothing, so it becomes the convolution's own padding.
    is_kept = (reads != recorder.padded_zero).any(axis=(0, 1, 2))
    if is_kept.any() and not is_kept.all():
        renumbered = np.append(np.where(is_kept, is_kept.cumsum() - 1, PADDING), PADDING)
        reads, windows = reads[..., is_kept], renumbered[windows]
    sums = recorder.convolve(recorder.distinct(Signal(reads)).units, kernel, windows)
    return Signal(sums.units.reshape(x.shape[0], -1, *places))
