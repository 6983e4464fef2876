"""Looking an input up: embeddings, one-hot codes, and scikit-learn's encoders.

A column of text is held as the position of its category among those of its encoder. A claim is only
about categories that the model knows.
"""

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from netproof.lowering import jumps, products
from netproof.lowering import whole_numbers as whole
from netproof.lowering.node import NodeValue, Operator, OperatorNode, Whole
from netproof.lowering.operation import Array
from netproof.lowering.operators.normalisation import IMPUTED
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import Signal
from netproof.model.errors import InputError, quoted


def gathered(node: OperatorNode) -> Signal:
    """Gather, by indices that depend on the input. They count from the start of the table."""
    recorder, table, indices = node.recorder, node.tensor(0), node.signal(1)
    if isinstance(table, Whole) or not isinstance(indices, Whole) or indices.dtype.kind != "i":
        raise InputError("it is supported only with integer indices, into constants or floats")
    axis = normalize_axis_index(node.integer("axis", 0), len(table.shape))
    flags = whole.indicators(recorder, indices, np.arange(table.shape[axis]))
    moved = np.moveaxis(table.units if isinstance(table, Signal) else table, axis, 0)
    rows = moved.reshape(len(moved), -1)
    if isinstance(table, Signal):
        flags = whole.as_floats(recorder, flags)
        with recorder.unfolded():
            y = products.matrix_product(recorder, flags, Signal(rows, table.is_fixed))
    else:
        y = whole.looked_up(recorder, flags, rows)
    units, rank = y.units.reshape((*indices.shape, *moved.shape[1:])), len(indices.shape)
    units = np.moveaxis(units, range(rank), range(axis, axis + rank))
    return Signal(units) if isinstance(table, Signal) else _of_type(units, table.dtype)


def _of_type(units: Array, dtype: np.dtype) -> Signal:
    return Signal(units) if dtype.kind == "f" else Whole(units, dtype=dtype)


def _integers(node: OperatorNode) -> Signal:
    """The first operand. The kernels of these operators cast a float to an integer."""
    x = node.tensor(0)
    if not isinstance(x, Signal):
        return whole.constant(node.recorder, node.indices(0))
    if isinstance(x, Whole) and x.is_text:
        raise ValueError("it is given text, but its categories are numbers")
    return x if isinstance(x, Whole) else whole.truncated(node.recorder, x)


def _one_hot(node: OperatorNode) -> NodeValue:
    recorder, x, depth = node.recorder, node.tensor(0), int(node.constant(1).item())
    off, on = values = node.constant(2).reshape(2)
    axis = normalize_axis_index(node.integer("axis", -1), len(x.shape) + 1)
    recorder.reserve([*x.shape, depth])
    if not isinstance(x, Signal):
        places = node.indices(0)[..., None]
        is_on = (places == np.arange(depth)) | (places + depth == np.arange(depth))
        return np.asarray(np.moveaxis(np.where(is_on, on, off), -1, axis))
    y = whole.indicators(recorder, _integers(node), np.arange(depth))
    if values.dtype.kind == "f":
        y = jumps.chosen(recorder, y, np.asarray(on), np.asarray(off))
    elif (off, on) != (0, 1):
        y = whole.scaled(recorder, y, np.asarray(float(on) - float(off)))
        y = whole.shifted(recorder, y, np.asarray(off))
    return _of_type(np.moveaxis(y.units, -1, axis), values.dtype)


def _flags(node: OperatorNode, numbers: list[int], names: list[str]) -> tuple[Signal, list[int]]:
    """The indicators of the first operand's categories, and the place of each among the keys."""
    if bool(numbers) == bool(names):
        raise InputError("it is supported only with one list of categories, of integers or of text")
    if numbers:
        flags = whole.indicators(node.recorder, _integers(node), np.array(numbers))
        return flags, list(range(len(numbers)))
    if not (isinstance(x := node.tensor(0), Whole) and x.is_text):
        raise InputError("its categories are text, so its operand must be an input of text")
    places = {name: place for place, name in enumerate(names)}
    if len(places) < len(names):
        raise InputError("it names a category twice")
    if any("\0" in name or "\N{REPLACEMENT CHARACTER}" in name for name in names):
        raise InputError("a category's name is not plain text in UTF-8")
    present = _categories(node.recorder, x, names)
    return whole.indicators(node.recorder, x, np.arange(len(present))), [places[n] for n in present]


def _categories(recorder: Recorder, x: Whole, names: list[str]) -> tuple[str, ...]:
    """Those of these inputs, as their first encoder lists them."""
    facts, inputs = recorder.wholes, np.unique(x.units).tolist()
    recorder.reserve([len(inputs), len(names)])
    found = set[tuple[str, ...]]()
    for unit in inputs:
        present = tuple(name for name in names if name not in facts.missing.get(unit, ()))
        found.add(known := facts.categories.setdefault(unit, present))
        if set(known) != set(present) or len(found) > 1:
            raise InputError(f"x{unit} has other categories elsewhere; give its encoders the same")
    return found.pop()


def _one_hot_encoder(node: OperatorNode) -> Signal:
    node.ignore("zeros")  # what an unknown category gives
    numbers, names = node.integers("cats_int64s") or [], node.texts("cats_strings")
    flags, places = _flags(node, numbers, names)
    node.recorder.reserve(shape := (*flags.shape[:-1], len(numbers or names)))
    units = np.empty(shape, np.intp)
    if len(places) < shape[-1]:
        units[...] = node.recorder.signal(np.zeros((), np.float32)).units
    units[..., places] = whole.as_floats(node.recorder, flags).units
    return Signal(units)


def _label_encoder(node: OperatorNode) -> NodeValue:
    numbers, names = node.integers("keys_int64s") or [], node.texts("keys_strings")
    lists = [
        np.array(node.integers("values_int64s") or [], np.int64),
        node.numbers("values_floats"),
        np.array(node.texts("values_strings"), str),
    ]
    default, x = node.integer("default_int64", -1), node.tensor(0)
    node.ignore("default_float", "default_string")  # what an unknown category gives
    values = max(lists, key=len)
    if node.unread or not 0 < sum(map(len, lists)) == len(values) == len(numbers or names):
        raise InputError("it is supported only with a list of integers or text, and one of values")
    if not isinstance(x, Signal):
        places = {key: place for place, key in enumerate(numbers)}
        if x.dtype.kind != "i" or not places.keys() >= set(x.ravel().tolist()):
            raise InputError("a constant operand must hold integers that are among its keys")
        return values[[places[key] for key in x.ravel().tolist()]].reshape(x.shape)
    if values.dtype.kind == "U":
        raise InputError("it is not supported with text as its values")
    if len(names) == 1 and (values.dtype.kind, values[0], default) == ("i", 1, 0):
        return _is_missing(node.recorder, x, names[0])
    flags, kept = _flags(node, numbers, names)
    y = whole.looked_up(node.recorder, flags, values[kept, None])
    return _of_type(y.units.reshape(x.shape), values.dtype)


def _is_missing(recorder: Recorder, x: Signal, marker: str) -> Array:
    """scikit-learn's imputer of text tests for its marker, which is then not a category."""
    if not (isinstance(x, Whole) and x.is_text):
        raise ValueError("its keys are text, but its operand is not")
    for unit in np.unique(x.units).tolist():
        if marker in recorder.wholes.categories.get(unit, ()):
            raise InputError(f"{quoted(marker)} is both a category and the mark of a missing one")
        recorder.wholes.missing.setdefault(unit, set()).add(marker)
    recorder.notes[IMPUTED] = None
    return np.zeros(x.shape, np.int64)


OPERATORS: dict[str, Operator] = {
    "OneHot": _one_hot,
    "ai.onnx.ml.LabelEncoder": _label_encoder,
    "ai.onnx.ml.OneHotEncoder": _one_hot_encoder,
}
