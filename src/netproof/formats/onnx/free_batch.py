"""Whether a batch axis without a fixed size lets one row stand for every row of any batch.

Most graphs pass the rules of `batches.py`, node by node. Any other is read again with two rows, and
must then give for each row what it gives for that row alone.
"""

from collections.abc import Callable, Sequence

import numpy as np

from netproof.formats.onnx.schema import Message, Model
from netproof.model.errors import InputError
from netproof.model.network import Floats, Network

_MIXES_ROWS = (
    "its first axis has no fixed size, and {}, so a claim about one row would not be true of a "
    "batch; export it with a batch of a fixed size"
)
_MIXING = "it does not treat the rows of a batch alike and apart"
_HEADS = ("ArgMax", "LogSoftmax", "QLinearSoftmax", "Softmax")


def has_free_batch(info: Message) -> bool:
    dimensions = info.type.tensor_type.shape.dim
    return bool(dimensions) and dimensions[0].dim_value < 1


def require_rows_apart(one: Network, file: Message, read: Callable[[bytes], Network]) -> None:
    """`one` is the reading with one row of the graph `file`, and `read` reads a model whole."""
    model = Model.FromString(one.onnx)
    stored = {tensor.name for tensor in model.graph.initializer}
    for info in model.graph.input:
        if info.name not in stored and has_free_batch(info):
            info.type.tensor_type.shape.dim[0].dim_value = 2
    try:
        two = read(model.SerializeToString())
    except InputError as error:
        if isinstance(error.__cause__, ValueError | IndexError):
            return  # its shapes do not fit, so it only ever runs on one row
        cause = f"it cannot be read with two rows ({error})"
        raise InputError(_MIXES_ROWS.format(cause)) from error
    if not (_gives_each_row(one, two) and _has_head_by_row(one, two, file, model.graph)):
        raise InputError(_MIXES_ROWS.format(_MIXING))


def _gives_each_row(one: Network, two: Network) -> bool:
    random = np.random.default_rng(0)
    inputs = [random.normal(size=shape) for shape in two.input_shapes]
    together = _scrambled(two, inputs)
    alone = [
        _scrambled(
            one,
            [
                x if x.shape == own else x[row]
                for x, own in zip(inputs, one.input_shapes, strict=True)
            ],
        )
        for row in range(2)
    ]
    for y, first, second in zip(together, *alone, strict=True):
        if y.shape == first.shape:  # one value for the whole batch must not depend on any row
            y = np.stack([y, y])
        axes = [n for n in range(y.ndim) if y.ndim == first.ndim and y.shape[n] != first.shape[n]]
        rows = np.concatenate([first, second], axes[0]) if axes else np.stack([first, second])
        if y.size != rows.size or not np.allclose(y.ravel(), rows.ravel(), 1e-9, 1e-12):
            return False
    return True


def _scrambled(network: Network, inputs: Sequence[Floats]) -> list[Floats]:
    """The outputs, with each curve replaced by one that is defined everywhere and never flat."""
    values = [np.concatenate(inputs, axis=None)[:, None]]
    for layer in network.layers:
        sums = layer.map.apply(np.concatenate([values[source] for source in layer.sources]))
        sums = sums + layer.bias[:, None]
        shift = np.arctan(layer.parameters).sum(axis=1, keepdims=True)
        is_plain = layer.activation in ("identity", "factor")
        values.append(sums if is_plain else np.arcsinh(sums + shift))
    cuts = np.cumsum([np.prod(shape, dtype=int) for shape in network.output_shapes])[:-1]
    parts = np.split(values[-1].ravel(), cuts)
    return [y.reshape(shape) for y, shape in zip(parts, network.output_shapes, strict=True)]


def _has_head_by_row(one: Network, two: Network, file: Message, kept: Message) -> bool:
    """Whether the head that was cut off works within each row of the scores."""
    made = {name for node in kept.node for name in node.output}
    heads = [n for n in file.node if n.op_type in _HEADS and made.isdisjoint(n.output)]
    shape = two.output_shapes[0]
    axes = [
        next((a.i for a in n.attribute if a.name == "axis"), -(n.op_type != "ArgMax"))
        for n in heads
    ]
    return not heads or (shape[:1] == (2,) and all(axis % len(shape) for axis in axes))
