"""Axes without a fixed size. LiteRT lets a user resize them, so a claim about the stored shapes is
true of the file only if they are a batch whose rows stay apart."""

from collections.abc import Sequence

from netproof.lowering.walk import blaming
from netproof.model.errors import InputError
from netproof.runtimes.tflite.graph import Tensor, TfLiteNode


def require_rows_apart(inputs: Sequence[Tensor], nodes: Sequence[TfLiteNode]) -> None:
    """For nodes that have been read, so that their operands are known to be well formed."""
    for tensor in inputs:
        if any(tensor.free_axes):
            raise InputError(
                f"input {tensor.name!r}: only its first axis, the batch, may have no fixed size; "
                "convert the model with the others fixed"
            )
    batched = {tensor for tensor in inputs if tensor.free_axes}  # with the rows along axis 0
    for node in nodes:
        if batched.isdisjoint(node.inputs) or node.name == "SHAPE" or _takes_one_row(node):
            continue
        with blaming(node.place):
            if not _keeps_rows(node, batched):
                raise InputError(
                    "the batch has no fixed size, and this does not treat its rows alike and "
                    "apart; convert the model with a batch of a fixed size"
                )
        batched.update(node.outputs)


def _takes_one_row(node: TfLiteNode) -> bool:
    """With any other size it fails."""
    if node.name != "RESHAPE" or not node.has(1) or node[1].values is None:
        return False
    return bool(node[1].stored.size and node[1].stored.min() >= 0)


def _keeps_rows(node: TfLiteNode, batched: set[Tensor]) -> bool:
    y, options = node.outputs[0], node.options

    def spares(*axes: int, rank: int = len(node[0].shape)) -> bool:
        return all(axis % rank for axis in axes)

    def listed(index: int) -> list[int]:
        return list(node[index].stored.ravel().tolist())

    match node.name:
        case "ADD" | "MUL" | "SUB":
            own = (x.shape for x in node.inputs if x is not None and x in batched)
            return all((len(shape), shape[0]) == (len(y.shape), y.shape[0]) for shape in own)
        case "CONCATENATION" | "GATHER" | "UNPACK":
            return spares(options.axis)
        case "EXPAND_DIMS":
            return spares(*listed(1), rank=len(y.shape))
        case "FULLY_CONNECTED" | "SOFTMAX":
            return len(node[0].shape) > 1
        case "MEAN" | "REDUCE_MAX" | "REVERSE_V2":
            return spares(*listed(1))
        case "PACK":
            return spares(options.axis, rank=len(y.shape))
        case "PAD":
            return listed(1)[:2] == [0, 0]
        case "RESHAPE":
            is_stored = node.has(1) and node[1].values is not None
            return listed(1)[:1] == [-1] if is_stored else y.free_axes == (0,)
        case "SLICE":
            return (listed(1)[0], listed(2)[0]) == (0, -1)
        case "SPLIT" | "SPLIT_V":
            return spares(*listed(0 if node.name == "SPLIT" else 2), rank=len(y.shape))
        case "SQUEEZE":
            return y.free_axes == (0,)
        case "STRIDED_SLICE":
            is_whole = options.beginMask & options.endMask & ~options.shrinkAxisMask & 1
            return bool(is_whole) and listed(3)[0] == 1
        case "TRANSPOSE":
            return listed(1)[0] == 0
        case "UNIDIRECTIONAL_SEQUENCE_LSTM":
            return not options.timeMajor
    return True
