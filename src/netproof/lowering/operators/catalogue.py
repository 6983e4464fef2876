"""The one table of operators. The reader, `supports` and docs/models.md go by it."""

from collections.abc import Iterable
from typing import NamedTuple

from netproof.lowering.node import Operator
from netproof.lowering.operation import Operation
from netproof.lowering.operators import (
    activations,
    arithmetic,
    categories,
    conditions,
    einsum,
    heads,
    images,
    linear_models,
    normalisation,
    recurrent,
    reductions,
    resizing,
    scatters,
    shapes,
    softmax,
)
from netproof.lowering.quantised.qdq_form import QLINEAR
from netproof.model.errors import InputError

QUANTISED = {"QuantizeLinear", "DequantizeLinear", *QLINEAR}
_MOST_NAMED = 40  # unsupported operators in one message
_MODULES = (
    *(arithmetic, categories, conditions, einsum, heads, linear_models),
    *(normalisation, images, recurrent, reductions, resizing, scatters, shapes, softmax),
)


class OperatorGroup(NamedTuple):
    name: str
    operators: list[str]  # with their domain, unless it is ONNX's own
    conditions: str


def groups() -> list[OperatorGroup]:
    table = [
        (
            "Products",
            "Einsum Gemm MatMul Mul",
            "Of constants or computed values",
        ),
        (
            "Quotients and powers",
            "Div Pow",
            "The exponent is a constant up to 64 in size, or the base a positive constant",
        ),
        (
            "Sums",
            "Add CumSum Mean Neg Sub Sum",
            "Of constants or computed values, so shortcuts fit",
        ),
        (
            "Convolutions",
            "Conv ConvTranspose",
            "Any rank, stride, padding, dilation and groups. The kernel is kept as it is",
        ),
        (
            "Pools",
            "AveragePool GlobalAveragePool GlobalMaxPool MaxPool",
            "Without `MaxPool`'s indices",
        ),
        (
            "Reductions",
            "Max Min ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin "
            "ReduceProd ReduceSum ReduceSumSquare",
            "`Max` and `Min` take any number of operands, computed or constant",
        ),
        (
            "Resizing",
            "Resize Upsample",
            "`nearest` or `linear`, without `antialias` or `tf_crop_and_resize`",
        ),
        (
            "Activations and functions",
            " ".join(sorted(activations.operators(), key=short_name)),
            "Slopes and limits are constants. `Shrink` has its bias equal to `lambd`, and `Round` "
            "must come next to a `Clip`",
        ),
        (
            "Normalising",
            "BatchNormalization GroupNormalization InstanceNormalization LayerNormalization "
            "LpNormalization RMSNormalization",
            "Scales and biases are constants; not in training mode",
        ),
        ("Softmax", "LogSoftmax Softmax", "Anywhere, on any axis. `Softmax` takes constant masks"),
        ("Attention", "Attention", "With constant masks, and without a cache or `softcap`"),
        (
            "Recurrent layers",
            "GRU LSTM RNN",
            "Over a [sequence of fixed length](#recurrent-layers), with constant weights",
        ),
        (
            "Choosing",
            "And Equal Greater GreaterOrEqual IsNaN Less LessOrEqual Not Or Sign Trilu Where",
            "On computed values they may [jump](functions.md#jumps). `IsNaN` only for a `Where`",
        ),
        (
            "Rearranging",
            "Concat Dropout Expand Flatten Gather GatherElements GatherND Identity Pad Reshape "
            "ReverseSequence Slice Split Squeeze Tile Transpose Unsqueeze",
            "Shapes, pads and indices do not depend on the input's values, but for `Gather`'s",
        ),
        (
            "Assigning",
            "ScatterElements ScatterND",
            "At constant indices, which repeat only with the reduction `add`",
        ),
        (
            "Linear models",
            "ai.onnx.ml.LinearClassifier ai.onnx.ml.LinearRegressor",
            "As [scikit-learn's](#scikit-learn) are exported",
        ),
        (
            "Categories",
            "ai.onnx.ml.LabelEncoder OneHot ai.onnx.ml.OneHotEncoder",
            "Of [whole numbers or text](#whole-numbers-and-categories)",
        ),
        (
            "Constants and types",
            "Cast CastLike Constant ConstantOfShape Shape",
            "Computed floats are cast only to float32, float64 or bool",
        ),
        ("Working out shapes", "Mod Range", "On integer constants and shapes only"),
        (
            "Preparing features",
            "ai.onnx.ml.ArrayFeatureExtractor ai.onnx.ml.Binarizer ai.onnx.ml.Imputer "
            "ai.onnx.ml.Normalizer ai.onnx.ml.Scaler",
            "The imputer replaces NaN; verdicts are about inputs that are present",
        ),
        (
            "Quantisation",
            " ".join(sorted(QUANTISED, key=short_name)),
            "Static, to 8 bits or fewer: see [int8.md](int8.md)",
        ),
        (
            "A classifier's end",
            "ArgMax ai.onnx.ml.ZipMap",
            "Over one row of scores, with no arithmetic after it, and no cast that makes values "
            "equal",
        ),
    ]
    return [OperatorGroup(name, listed.split(), limits) for name, listed, limits in table]


def short_name(operator: str) -> str:
    return operator.rpartition(".")[2]


def operators() -> dict[str, Operator]:
    """The operators on floats. `quantised/` reads those on codes."""
    readers = {name: read for module in _MODULES for name, read in module.OPERATORS.items()}
    readers |= activations.operators()
    return {name: readers[name] for name in supported() if name not in QUANTISED}


def supported() -> list[str]:
    return [name for group in groups() for name in group.operators]


def require_known(operations: Iterable[Operation]) -> None:
    """Name every operator that is not supported, before any operation is read."""
    unknown: dict[str, str] = {}  # with the first place of each
    known = set(supported())
    for operation in operations:
        if operation.full_name not in known:
            unknown.setdefault(operation.full_name, operation.place)
    for name, place in unknown.items():
        if name.rpartition(".")[2].startswith("DynamicQuantize"):
            raise InputError(
                f"{place}: {name!r} is dynamic quantisation, which is not supported; "
                "use quantize_static, which fixes the scales beforehand"
            )
    named = [f"{name!r} ({place})" for name, place in unknown.items()]
    if len(named) > _MOST_NAMED:
        named[_MOST_NAMED:] = [f"and {len(named) - _MOST_NAMED} more"]
    if len(unknown) == 1:
        ((name, place),) = unknown.items()
        raise InputError(
            f"{place}: the operator {name!r} is not supported; docs/models.md lists those "
            "that are. Replace it, or export the model without it"
        )
    if unknown:
        raise InputError(
            f"these operators are not supported: {', '.join(named)}; docs/models.md lists those "
            "that are. Replace them, or export the model without them"
        )
