"""Operators that only move elements about. Each runs on plain arrays: of constants, of a network's
units, or of a program's slots. `whole(i)` gives operand i, which must be constant integers."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from netproof.model.errors import InputError
from netproof.model.maps import Numbers
from netproof.runtimes.tflite.graph import TfLiteNode

Whole = Callable[[int], Numbers]


class Rearranging(NamedTuple):
    apply: Callable[[TfLiteNode, list[Numbers], Whole], list[Numbers]]
    moved: slice = slice(1)  # the operands whose elements it moves


def _reshape(node: TfLiteNode, x: list[Numbers], whole: Whole) -> list[Numbers]:
    """TFLite Micro takes the output's stored shape, and LiteRT the second operand."""
    if x[0].size != math.prod(node.output.shape):
        raise InputError("its stored shape does not fit; convert the model with a batch size of 1")
    stated = whole(1) if node.has(1) else np.zeros(0, np.int32)
    is_stated = node.name == "RESHAPE" and stated.ndim == 1 and len(stated) > 0
    if stated.ndim > 1 or (is_stated and (node[1].kind != "int32" or stated.min() < -1)):
        raise ValueError("its second operand is not a shape")
    return [x[0].reshape(stated.tolist() if is_stated else node.output.shape)]


def _concatenate(node: TfLiteNode, x: list[Numbers], _: Whole) -> list[Numbers]:
    if node.options.fusedActivationFunction:
        raise InputError("it is supported only without a fused activation")
    return [np.concatenate(x, node.options.axis)]


def _split_by_sizes(node: TfLiteNode, x: list[Numbers], whole: Whole) -> list[Numbers]:
    axis = whole(2).item()
    return np.split(x[0], np.cumsum([y.shape[axis] for y in node.outputs])[:-1], axis)


def _slice(_: TfLiteNode, x: list[Numbers], whole: Whole) -> list[Numbers]:
    ends = zip(whole(1).tolist(), whole(2).tolist(), x[0].shape, strict=True)
    if whole(1).min() < 0:
        raise ValueError("it starts before its input")
    return [
        x[0][tuple(slice(start, None if size == -1 else start + size) for start, size, _ in ends)]
    ]


def _strided_slice(node: TfLiteNode, x: list[Numbers], whole: Whole) -> list[Numbers]:
    options, window = node.options, list[slice | int]()
    if options.ellipsisMask or options.newAxisMask or options.offset:
        raise InputError("it is supported only without an ellipsis, new axes or an offset")
    ends = zip(x[0].shape, *(whole(n).tolist() for n in (1, 2, 3)), strict=True)
    for axis, (_, start, stop, stride) in enumerate(ends):
        start = None if options.beginMask >> axis & 1 else start
        if options.shrinkAxisMask >> axis & 1:
            if stride < 1:
                raise ValueError("it picks one element with a negative stride")
            window.append(start or 0)
        else:
            window.append(slice(start, None if options.endMask >> axis & 1 else stop, stride))
    return [np.asarray(x[0][tuple(window)])]


def _gather(node: TfLiteNode, x: list[Numbers], whole: Whole) -> list[Numbers]:
    if node.options.batchDims or whole(1).min() < 0:
        raise InputError("it is supported only without batch axes or negative indices")
    if whole(1).size * x[0].size // x[0].shape[node.options.axis] != math.prod(node.output.shape):
        raise ValueError("its indices do not fit its output")
    return [np.asarray(x[0].take(whole(1), node.options.axis))]


_ALL = slice(None)
REARRANGING = {
    **dict.fromkeys(("EXPAND_DIMS", "RESHAPE", "SQUEEZE"), Rearranging(_reshape)),
    "CONCATENATION": Rearranging(_concatenate, _ALL),
    "GATHER": Rearranging(_gather),
    "PACK": Rearranging(lambda node, x, _: [np.stack(x, node.options.axis)], _ALL),
    "REVERSE_V2": Rearranging(lambda _, x, whole: [np.flip(x[0], tuple(whole(1).flat))]),
    "SLICE": Rearranging(_slice),
    "SPLIT": Rearranging(
        lambda node, x, whole: np.split(x[0], len(node.outputs), whole(0).item()), slice(1, 2)
    ),
    "SPLIT_V": Rearranging(_split_by_sizes),
    "STRIDED_SLICE": Rearranging(_strided_slice),
    "TRANSPOSE": Rearranging(lambda _, x, whole: [x[0].transpose(whole(1).tolist())]),
    "UNPACK": Rearranging(
        lambda node, x, _: [*map(np.asarray, np.moveaxis(x[0], node.options.axis, 0))]
    ),
}
