"""Graphs for which onnxruntime computes something other than ONNX defines.

They are read as written, so the real verdict stands. A fault of today's onnxruntime leaves no
float32 verdict. One that was seen in 1.20 and is gone in 1.32 gets a note.
"""

import numpy as np

from netproof.formats.onnx.node import Node
from netproof.formats.onnx.recorder import Recorder
from netproof.formats.onnx.schema import Message
from netproof.formats.onnx.steps import PADDING, Signal

_PRODUCTS = ("Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul")
_VANISHING = ("Cast", "CastLike", "Dropout", "Expand", "Identity")
_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1}


def vanishes_into(node: Node) -> int | None:
    """The operand that takes the node's place, if onnxruntime may drop it as doing nothing."""
    name = node.proto.op_type
    if name in _NEUTRAL and len(node.operands) == 2:
        for kept in (0, 1) if name in ("Add", "Mul") else (0,):
            other = node.operands[1 - kept]
            is_neutral = isinstance(other, np.ndarray) and list(other.flat[:2]) == [_NEUTRAL[name]]
            if is_neutral and not node.is_dequantised(1 - kept):
                return kept
    return 0 if name in _VANISHING else None


def note_old_fault(recorder: Recorder, what: str) -> None:
    note = (
        f"Older versions of onnxruntime, such as 1.20, can give wrong results for {what}. "
        "The verdict is about the model as written; `netproof compare` tests your runtime."
    )
    recorder.notes[note] = None


class RuntimeFaults:
    """Faults of the optimisers, which take several nodes. Shown each node after it was read."""

    def __init__(self, graph: Message) -> None:
        # An initializer that is also an input can be overridden, so its Transpose is not folded.
        self._has_defaults = not {t.name for t in graph.initializer}.isdisjoint(
            info.name for info in graph.input
        )
        self._transposed: set[str] = set()  # a Transpose may be pushed down to these
        self._origins: dict[str, str] = {}  # what made a tensor, where that matters

    def inspect(self, node: Node) -> None:
        name, operands = node.proto.op_type, node.proto.input
        is_transposed = not self._transposed.isdisjoint(operands)
        if name == "MatMul" and operands[0] in self._transposed:
            self._check_matrix_by_vector(node)
        if name in ("LayerNormalization", "RMSNormalization"):
            self._check_norm_of_sum(node)
        if name == "Transpose":
            is_transposed = self._has_defaults or isinstance(node.operands[0], Signal)
        if is_transposed and name not in (*_PRODUCTS, "Shape"):
            self._transposed.update(node.proto.output)
        origin = self._follow(node, [self._origins.get(operand, "") for operand in operands[:2]])
        self._origins |= dict.fromkeys(node.proto.output, origin)

    def _check_matrix_by_vector(self, node: Node) -> None:
        """`MatmulTransposeFusion` sets a flag that the kernel ignores when it is given a vector."""
        matrix, vector = node.tensor(0).shape, node.tensor(1).shape
        if len(vector) == 1 and len(matrix) > 1 and min(matrix[-2:]) > 1:
            node.recorder.refuse_float32(
                f"onnxruntime can fuse a Transpose into {node.recorder.node}, a product with a "
                "vector, and then gives wrong results; make the vector a matrix of one column"
            )

    def _check_norm_of_sum(self, node: Node) -> None:
        """`SkipLayerNormFusion` does not look at the axis, and its kernel takes the last alone."""
        shape = node.tensor(0).shape
        if (
            self._origins.get(node.proto.input[0]) == "Add"
            and max(shape[node.integer("axis", -1) : -1], default=1) > 1
        ):
            node.recorder.refuse_float32(
                f"onnxruntime can fuse {node.recorder.node} with the Add before it, and then "
                "normalises the last axis alone; reshape the axes into one"
            )

    def _follow(self, node: Node, origins: list[str]) -> str:
        name, recorder, first = node.proto.op_type, node.recorder, (origins or [""])[0]
        if (kept := vanishes_into(node)) is not None:
            return origins[kept]
        is_idle = name == "Transpose" and node.integers("perm") == [0, 1]
        if (is_idle and first == "Gemm") or (name == "Gemm" and "idle" in origins):
            note_old_fault(recorder, "a Gemm beside a Transpose that moves nothing")
        if name == "BatchNormalization" and first == "moved MatMul":
            note_old_fault(recorder, "a MatMul that is rearranged and then batch-normalised")
        if name in ("AveragePool", "MaxPool") and _has_padded_zeros(node):
            note_old_fault(recorder, "a Pad before a pool")
        if name in ("Reshape", "Transpose") and first in ("MatMul", "moved MatMul"):
            return "moved MatMul"
        return "idle" if is_idle else str(name)


def _has_padded_zeros(node: Node) -> bool:
    x, zero = node.operands[0], node.recorder.padded_zero
    return isinstance(x, Signal) and zero != PADDING and bool((x.units == zero).any())
