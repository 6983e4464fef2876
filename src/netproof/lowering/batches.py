"""One row of a model that was exported with a batch of a fixed size.

The graph is read with a batch of one. That stands for every row of the true batch only if each
node keeps the rows on the first axis and treats them alike and apart, which is checked here.
"""

from collections.abc import Sequence

import numpy as np

from netproof.lowering.node import Decision, NodeValue, OperatorNode, Predicate
from netproof.lowering.operators import activations
from netproof.lowering.steps import Signal
from netproof.model.errors import InputError

NOTE = "The model has a fixed batch of {} rows, which it treats alike. This is about any one row."
MAX_BATCH = 2**20

_BY_ELEMENT = {
    *("Add", "Cast", "Div", "Dropout", "Identity", "Max", "Min", "Mul", "Neg"),
    *("Imputer", "Mean", "Pow", "Scaler", "Sign", "Sub", "Sum", "Tile", "Where"),
    *("And", "Binarizer", "Equal", "Greater", "GreaterOrEqual", "LabelEncoder", "Less"),
    *("LessOrEqual", "Not", "Or"),
}
_BY_ROW = {
    *("AveragePool", "BatchNormalization", "Conv", "ConvTranspose", "GlobalAveragePool"),
    *("GlobalMaxPool", "GroupNormalization", "InstanceNormalization", "MaxPool", "ZipMap"),
    *("LinearClassifier", "LinearRegressor", "Normalizer", "OneHotEncoder"),
}


def fixed_size(input_shapes: Sequence[Sequence[int]]) -> int | None:
    """The size of a first axis that all inputs share, if that could be a batch."""
    sizes = {shape[0] if len(shape) > 1 else 1 for shape in input_shapes}
    return min(sizes) if len(sizes) == 1 and 1 < min(sizes) <= MAX_BATCH else None


def require_rows(values: Sequence[NodeValue]) -> None:
    if not all(isinstance(x, Signal) and x.shape[:1] == (1,) for x in values):
        raise InputError("it does not keep the batch as its first axis")


def require_rows_apart(node: OperatorNode, results: Sequence[NodeValue]) -> None:
    if node.operation.name in ("QuantizeLinear", "DequantizeLinear"):
        if not isinstance(node.operands[0], np.ndarray) and node.tensor(1).shape not in ((), (1,)):
            raise InputError("its scales may differ between the rows of the batch")
        return
    inner = [side for x in node.operands if isinstance(x, Predicate) for side in x.signals]
    signals = [x for x in (*node.operands, *inner) if isinstance(x, Signal)]
    computed = [x for x in results if isinstance(x, Signal)]
    require_rows(computed)
    if isinstance(test := results[0], Predicate):
        shape = test.shape
        is_apart = shape[:1] == (1,) and all(len(x.shape) == len(shape) for x in test.signals)
    elif not signals:
        # What follows a head is cut off, but ArgMax must still choose within a row.
        is_apart = not computed and (
            node.operation.name != "ArgMax" or node.integer("axis", 0) != 0
        )
    elif node.operation.name == "Shape" or (node.operation.name == "CastLike" and not computed):
        is_apart = True
    elif not computed and not isinstance(results[0], Decision):
        is_apart = False
    else:
        rank = len(signals[0].shape if isinstance(results[0], Decision) else computed[0].shape)
        is_apart = _leaves_first_axis(node, signals, rank)
    if not is_apart:
        raise InputError("it does not treat the rows of the batch alike and apart")


def keeps_any_rows_apart(node: OperatorNode, results: Sequence[NodeValue]) -> bool:
    """Whether the node surely keeps rows apart in a batch of any size, which `Shape` may read."""
    try:
        require_rows_apart(node, results)
    except InputError:
        return False
    return node.operation.name != "Shape" or not isinstance(node.operands[0], Signal)


def _leaves_first_axis(node: OperatorNode, signals: list[Signal], result_rank: int) -> bool:
    name, rank = node.operation.name, len(signals[0].shape)
    if name in _BY_ELEMENT or {name, node.operation.full_name} & activations.operators().keys():
        return all(len(x.shape) == result_rank for x in signals)
    if name == "Gather" and node.operands[1] is signals[0]:  # an embedding
        return node.integer("axis", 0) == 0
    if name == "Gather" and len(signals) > 1:
        return False
    if name != "Concat" and node.operands[0] is not signals[0]:
        return False
    axes: Sequence[int] | None
    match name:
        case "MatMul":
            if len(signals) == 2:
                return rank == len(signals[1].shape) > 2
            return rank >= max(2, node.constant(1).ndim)
        case "Gemm":
            is_plain = not node.integer("transA", 0) and not isinstance(node.operands[1], Signal)
            return is_plain and all(len(x.shape) == 2 for x in signals)
        case "Reshape":
            return int(node.indices(1).flat[0]) in (-1, 0, node.batch)
        case "Transpose":
            return (node.integers("perm") or [rank - 1])[0] == 0
        case "Pad":
            return min(node.listed(1, "pads", 11) or [0]) >= 0
        case "Concat" | "Gather" | "Split" | "ArgMax":
            axes = [node.integer("axis", 0)]
        case "Flatten":
            return node.integer("axis", 1) in (1, 1 - rank) and node.integer("axis", 1) != 0
        case "Softmax" | "LogSoftmax":
            axes = [node.integer("axis", 1 if node.opset < 13 else -1)]
        case "Squeeze" | "Unsqueeze" | "ReduceSum":
            axes = node.listed(1, "axes", 13)
        case "LayerNormalization" | "LpNormalization" | "RMSNormalization":
            axes = [node.integer("axis", -1)]
        case "ArrayFeatureExtractor":
            axes = [-1]
        case "OneHot":
            return bool(node.integer("axis", -1) % result_rank)
        case "CumSum":
            axes = [node.indices(1).item()]
        case _ if name.startswith("Reduce"):
            axes = node.listed(1, "axes", 18)
        case "Slice":
            axes = node.listed(3, "axes", 10)
        case _:
            return name in _BY_ROW and (rank > 1 or not name.startswith(("Linear", "Normalizer")))
    rank = result_rank if name == "Unsqueeze" else rank
    return all(axis % rank for axis in axes or [0])
