"""Whether a batch axis without a fixed size lets one row stand for every row of any batch.

Most graphs pass the rules of `batches.py`, node by node. Any other is read again with several rows.
Each tensor must then grow in proportion along at most one axis, no window may slide along that
axis, and each row must give what it gives alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from netproof.formats.onnx.schema import Message, ModelProto
from netproof.model.errors import InputError
from netproof.model.maps import Floats, Numbers
from netproof.runtimes.model import Model
from netproof.runtimes.onnxruntime.runtime import file_of
from netproof.runtimes.onnxruntime.tensors import OnnxFile

_MIXES_ROWS = (
    "its first axis has no fixed size, and {}, so a claim about one row would not be true of a "
    "batch; export it with a batch of a fixed size"
)
_MIXING = "it does not treat the rows of a batch alike and apart"
_HEADS = ("ArgMax", "LogSoftmax", "QLinearSoftmax", "Softmax")
_WINDOWS = ("Conv", "ConvTranspose", "Pool", "Resize", "Upsample")  # how their names end
_MOST_ROWS, _MOST_VARIABLES = 13, 2**16  # a larger model is read with two rows
_PRIMES = 46327, 46337  # a sum of 2^22 products of their residues is exact in binary64


def has_free_batch(info: Message) -> bool:
    dimensions = info.type.tensor_type.shape.dim
    return bool(dimensions) and dimensions[0].dim_value < 1


def for_any_batch(one: Model, file: Message, read: Callable[[bytes], Model]) -> Model:
    """The reading with one row of the graph `file`, with what a runtime does only to more rows.
    `read` reads a model whole."""
    model, rows = ModelProto.FromString(_file(one).content), rows_to_read(one)
    stored = {tensor.name for tensor in model.graph.initializer}
    for info in model.graph.input:
        if info.name not in stored and has_free_batch(info):
            info.type.tensor_type.shape.dim[0].dim_value = rows
    try:
        many = read(model.SerializeToString())
    except InputError as error:
        cause = error.__cause__
        # Shapes that do not broadcast may do so for another size. Others fit only for one row.
        if isinstance(cause, ValueError | IndexError) and "broadcast" not in str(cause):
            return one
        raise InputError(_MIXES_ROWS.format(f"it cannot be read with {rows} rows")) from error
    if not (
        _grows_in_proportion(one, many, rows, model.graph)
        and gives_each_row(one, many, rows)
        and _has_head_by_row(many, rows, file, model.graph)
    ):
        raise InputError(_MIXES_ROWS.format(_MIXING))
    return replace(
        one,
        float32_refusal=one.float32_refusal or many.float32_refusal,
        assumptions=one.assumptions | many.assumptions,
    )


def rows_to_read(one: Model) -> int:
    return min(max(_MOST_VARIABLES // one.network.starts[-1], 2), _MOST_ROWS)


def gives_each_row(one: Model, many: Model, rows: int) -> bool:
    """Whether a reading with several rows gives for each what the reading with one row does."""
    return all(_gives_each_row(one, many, rows, prime) for prime in _PRIMES)


def _file(model: Model) -> OnnxFile:
    file = file_of(model)
    assert file is not None
    return file


def _grows_in_proportion(one: Model, many: Model, rows: int, graph: Message) -> bool:
    alone = {tensor.name: tensor.places for tensor in _file(one).tensors_read}
    windowed = {
        name for node in graph.node if node.op_type.endswith(_WINDOWS) for name in node.output
    }
    for tensor in _file(many).tensors_read:
        small, large = alone.get(tensor.name), tensor.places
        if small is None or not small.size or large.size not in (small.size, rows * small.size):
            return False
        if tensor.name in windowed and large.shape[1:] != small.shape[1:]:
            return False
    return True


def _gives_each_row(one: Model, many: Model, rows: int, prime: int) -> bool:
    """By polynomial identity testing (Schwartz, 1980): both readings run on random residues. Floats
    would not do, since a long sequence can forget another row's value, or magnify a rounding."""
    random = np.random.default_rng(0)
    inputs = [random.integers(prime, size=shape) for shape in many.input_shapes]
    shapes = list(zip(inputs, one.input_shapes, strict=True))
    singles = [[x if x.shape == own else x[row] for x, own in shapes] for row in range(rows)]
    (together,), alone = _scrambled(many, [inputs], prime), _scrambled(one, singles, prime)
    for y, *each in zip(together, *alone, strict=True):
        own = each[0].shape
        if y.shape == own:  # one value for the whole batch must not depend on any row
            y = np.stack([y] * rows)
        axes = [n for n in range(y.ndim) if y.ndim == len(own) and y.shape[n] != own[n]]
        expected = np.concatenate(each, axes[0]) if axes else np.stack(each)
        if not np.array_equal(y.ravel(), expected.ravel()):
            return False
    return True


def _scrambled(model: Model, points: Sequence[Sequence[Numbers]], prime: int) -> list[list[Floats]]:
    """The outputs at each point, modulo the prime, with each curve replaced by a permutation."""
    permutation = np.random.default_rng(0).permutation(prime).astype(np.float64)
    values = [np.array([np.concatenate(x, axis=None) for x in points], np.float64).T]
    reduced = cache(lambda weights: weights.changed(partial(_residues, prime)))
    for layer in model.network.layers:
        z = reduced(layer.map).apply(np.vstack([values[source] for source in layer.sources]))
        z = (z + _residues(prime, layer.bias)[:, None]) % prime
        if layer.activation not in ("identity", "factor"):
            shift = ((layer.parameters + 0.0).view(np.int64) % prime).sum(axis=1, keepdims=True)
            z = permutation[(z.astype(np.int64) + shift) % prime]
        values.append(z)
    shapes = model.output_shapes
    cuts = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])[:-1]
    return [list(map(np.reshape, np.split(y, cuts), shapes)) for y in values[-1].T]


def _residues(prime: int, values: Floats) -> Floats:
    """Each is a whole number times a power of 2, so sums and products carry over."""
    fractions, exponents = np.frexp(values)
    least, most = int(exponents.min(initial=0)), int(exponents.max(initial=0))
    powers = np.array([pow(2, exponent - 53, prime) for exponent in range(least, most + 1)])
    wholes = np.ldexp(fractions, 53).astype(np.int64) % prime
    return np.asarray(wholes * powers[exponents - least] % prime, np.float64)


def _has_head_by_row(many: Model, rows: int, file: Message, kept: Message) -> bool:
    """Whether the head that was cut off works within each row of the scores."""
    made = {name for node in kept.node for name in node.output}
    heads = [n for n in file.node if n.op_type in _HEADS and made.isdisjoint(n.output)]
    shape = many.output_shapes[0]
    axes = [
        next((a.i for a in n.attribute if a.name == "axis"), -(n.op_type != "ArgMax"))
        for n in heads
    ]
    return not heads or (shape[:1] == (rows,) and all(axis % len(shape) for axis in axes))
