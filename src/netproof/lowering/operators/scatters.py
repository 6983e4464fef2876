"""Assignment to a part of a tensor, at constant indices."""

import math
from collections.abc import Callable

import numpy as np

from netproof.lowering import arithmetic
from netproof.lowering.node import NodeValue, Operator, OperatorNode
from netproof.lowering.operation import Array
from netproof.lowering.operators.conditions import selected
from netproof.lowering.operators.reductions import largest, smallest
from netproof.lowering.operators.shapes import along_axis
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import PADDING, Numeric, Signal
from netproof.model.errors import InputError

_ON_INTEGERS = {b"add": np.add, b"max": np.maximum, b"min": np.minimum, b"mul": np.multiply}


def _by_coordinates(node: OperatorNode, places: Array) -> Array:
    indices = node.indices(1)
    node.recorder.reserve(indices.shape[:-1] + places.shape[indices.shape[-1] :])
    return np.asarray(places[tuple(np.moveaxis(indices, -1, 0))])


def _by_element(node: OperatorNode, places: Array) -> Array:
    return np.asarray(places[along_axis(node, places.ndim)])


def _scatter(targets_of: Callable[[OperatorNode, Array], Array]) -> Operator:
    def operator(node: OperatorNode) -> NodeValue:
        recorder, data, updates = node.recorder, node.tensor(0), node.tensor(2)
        recorder.reserve((3, *data.shape))
        places = np.arange(math.prod(data.shape))
        targets = targets_of(node, places.reshape(data.shape))
        if targets.shape != updates.shape:
            raise ValueError(f"it has {list(updates.shape)} updates for {list(targets.shape)}")
        if not targets.size:
            node.ignore("reduction")
            return data
        targets, reduction = targets.ravel(), node.text("reduction", b"none")
        if reduction != b"none" and reduction not in _ON_INTEGERS:
            raise ValueError(f"there is no reduction {reduction!r}")
        changed, sources = np.unique(targets, return_index=True)
        if len(changed) < len(targets) and reduction != b"add":
            raise InputError("it assigns to one place twice, which is supported only for sums")
        if reduction != b"none":
            updates = _combined(recorder, reduction, _picked(data, changed), updates, targets)
            sources = np.arange(len(changed))
        source_of = np.full(places.shape, -1)
        source_of[changed] = sources
        source_of = source_of.reshape(data.shape)
        return selected(recorder, source_of >= 0, _picked(updates, source_of), data)

    return operator


def _picked(x: Numeric, places: Array) -> Numeric:
    if isinstance(x, Signal):
        return Signal(np.asarray(x.units.ravel()[places]), x.is_fixed)
    return np.asarray(x.ravel()[places])


def _combined(
    recorder: Recorder, reduction: bytes, old: Numeric, updates: Numeric, targets: Array
) -> Numeric:
    """The new value of each place that has updates, in rising order of places."""
    order, counts = np.argsort(targets, kind="stable"), np.unique(targets, return_counts=True)[1]
    new, firsts = _picked(updates, order), counts.cumsum() - counts
    if not isinstance(old, Signal) and not isinstance(new, Signal) and old.dtype.kind == "i":
        combine = _ON_INTEGERS[reduction]
        return np.asarray(combine(old, combine.reduceat(new, firsts)), old.dtype)
    if reduction == b"mul":
        return arithmetic.multiply(recorder, old, new)
    with recorder.unfolded():
        units = [recorder.signal(x).units for x in (old, new)]
        if reduction != b"add":
            pairs = Signal(np.column_stack(units))
            return (largest if reduction == b"max" else smallest)(recorder, pairs)
        recorder.reserve([len(counts), most := int(counts.max())])
        starts, terms = np.split(recorder.distinct(Signal(np.hstack(units))).units, [len(counts)])
        rows = np.full((len(counts), most), PADDING)
        rows[np.arange(most) < counts[:, None]] = terms
        return recorder.gather(np.column_stack([starts, rows]), np.ones(1))


OPERATORS: dict[str, Operator] = {
    "ScatterElements": _scatter(_by_element),
    "ScatterND": _scatter(_by_coordinates),
}
