"""The end of a classifier. It is cut off, leaving the scores and an `Ending` that says what it did.

An ending that could reverse the order of two scores is refused, and the reader then computes it.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from netproof.lowering.ending import Ending, Quantiser
from netproof.lowering.expressions import Subexpression
from netproof.lowering.node import Decision, Operator, OperatorNode
from netproof.lowering.operation import (
    DOUBLE,
    FLOAT,
    INT32,
    INT64,
    STRING,
    Array,
    Operation,
    element_type,
    has_four_bits,
)
from netproof.lowering.quantised.operators import CODE_TYPES, scale_and_zero
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import Signal
from netproof.model.errors import InputError

_CLASS_TYPES = FLOAT, DOUBLE, INT32, INT64, STRING


def _require_one_row(shape: tuple[int, ...] | None, axis: int, to_the_end: bool = False) -> None:
    if shape is None:
        raise InputError("it follows a head in a way that is not supported; export the scores")
    covered = math.prod(shape[axis:]) if to_the_end else shape[axis]
    if covered != math.prod(shape) or covered < 2:
        raise InputError(
            f"axis {axis} of {list(shape)} is not one row of two or more scores; "
            "export the model for a batch of one, or up to its scores"
        )


def final_softmaxes(operations: Sequence[Operation], order: Sequence[int]) -> set[int]:
    """The positions of the softmaxes whose result only passes through a classifier's end."""
    computed_with, found = set[str](), set()
    for position in reversed(order):
        operation = operations[position]
        is_last = computed_with.isdisjoint(operation.outputs)
        if is_last and operation.name in ("Softmax", "LogSoftmax", "QLinearSoftmax"):
            found.add(position)
        if is_last and operation.name == "LinearClassifier":
            found.add(position)
        if is_last and operation.name == "ArrayFeatureExtractor":
            computed_with.update(operation.inputs[:1])
        elif not (is_last and operation.name in {*_REPACKAGING, "ArgMax"}):
            computed_with.update(operation.inputs)
    return found


def cut_softmax(node: OperatorNode) -> Decision:
    scores, is_old = node.signal(0), node.opset < 13
    _require_one_row(scores.shape, node.integer("axis", 1 if is_old else -1), to_the_end=is_old)
    name = node.operation.name
    return Decision(name, scores, node.operation.inputs[0], scores.shape, Ending(name))


def _argmax(node: OperatorNode) -> Decision:
    node.ignore("keepdims")
    if node.has(0) and isinstance(node.operands[0], Decision):
        decision = node.operands[0]
    else:
        scores = node.signal(0)
        decision = Decision("ArgMax", scores, node.operation.inputs[0], scores.shape)
    _require_one_row(decision.shape, node.integer("axis", 0))
    last_wins = bool(node.integer("select_last_index", 0))
    ending = replace(decision.ending, gives="class", last_wins=last_wins)
    labels = np.arange(decision.scores.units.size)
    return replace(decision, shape=None, ending=ending, labels=labels)


def _extracted(node: OperatorNode) -> Signal | Decision:
    """scikit-learn picks some columns, or looks the winning position up in its list of classes."""
    if isinstance(x := node.tensor(0), Signal):
        columns = node.indices(1).ravel()
        if columns.min() < 0:
            raise ValueError("a column's index is negative")
        node.recorder.reserve([*x.shape[:-1], columns.size])
        return Signal(np.atleast_2d(x.units[..., columns]))
    position = node.operands[1] if node.has(1) else None
    if not isinstance(position, Decision) or not position.is_class:
        raise InputError(
            "it is supported only for picking columns, or naming the class of an ArgMax"
        )
    if x.dtype.kind == "U":  # names, which the file's reader checks
        return replace(position, labels=None)
    if position.labels is None or x.ndim != 1 or position.labels.min() < 0:
        raise InputError("it is supported only for looking a class up in one list of labels")
    if position.labels.max() >= x.size:
        raise InputError("its list of labels is too short; export the model again")
    return _labelled(position, x[position.labels])


def require_distinct(labels: Sequence[object], width: int) -> None:
    if not len(labels) == len(set(labels)) == width:
        raise InputError(
            f"its {width} scores do not each have a label of their own, so a class is not one "
            "output; export the model up to its scores"
        )


def _labelled(decision: Decision, labels: Array) -> Decision:
    require_distinct(labels.tolist(), decision.scores.units.size)
    return replace(decision, labels=labels)


def _zip_map(node: OperatorNode) -> Decision:
    node.ignore("classlabels_int64s", "classlabels_strings")
    scores = node.signal(0)
    return Decision("ZipMap", scores, node.operation.inputs[0], None)


def repackage(node: OperatorNode) -> Decision | None:
    """The decision that a node passes on in another shape or type, if that is all it does."""
    decision = node.operands[0] if node.operands else None
    if not isinstance(decision, Decision) or node.operation.name not in _REPACKAGING:
        return None
    if node.operation.name in ("DequantizeLinear", "QuantizeLinear"):
        return _requantised(node, decision)
    if node.operation.name == "Normalizer":
        return _normalised(node, decision)
    if node.operation.name == "Cast":
        decision = _cast(decision, node.integer("to"))
    return decision if node.operation.name == "Identity" else replace(decision, shape=None)


def _cast(decision: Decision, to: int) -> Decision:
    """From float64 to float32 is one more rounding, and such a model has no float32 verdict."""
    is_name = decision.is_class and decision.labels is None
    kept = (STRING,) if is_name else _CLASS_TYPES if decision.is_class else (FLOAT, DOUBLE)
    if to not in kept:
        raise InputError(
            f"it casts the result of {decision.head} to a type in which different values become "
            "equal; export the model without the cast"
        )
    if decision.labels is None or to == STRING:
        return replace(decision, labels=None)
    return _labelled(decision, decision.labels.astype(element_type(to)))


def _normalised(node: OperatorNode, decision: Decision) -> Decision:
    """scikit-learn divides probabilities by their sum, which is 1. That replaces the rounding of
    the softmax's own sum with its own, and adds two that the softmax's budget has room for."""
    is_row = decision.shape in ((size := decision.scores.units.size,), (1, size))
    if not (is_row and decision.ending == Ending("Softmax") and node.text("norm", b"") == b"L1"):
        raise InputError(f"after {decision.head} it is supported only as L1 on one softmax")
    return replace(decision, shape=None)


def _requantised(node: OperatorNode, decision: Decision) -> Decision:
    """A Softmax may have one quantiser for all its outputs, however often that is repeated."""
    ending, is_coding = decision.ending, node.operation.name == "QuantizeLinear"
    earlier, stated = ending.quantiser, node.integer("output_dtype", 0)
    default = CODE_TYPES[0 if earlier and earlier.is_signed and not is_coding else 1]
    dtype = element_type(stated) if stated and is_coding else default
    scale, zero = scale_and_zero(node, decision.shape or decision.scores.shape, dtype)
    formats = node.integer("precision", 0), 0 if is_coding else stated
    is_plain = scale.size == 1 and zero.dtype in CODE_TYPES and set(formats) <= {0, FLOAT}
    is_plain &= not has_four_bits(zero.dtype)
    if is_plain and (ending.softmax, ending.gives) == (
        "Softmax",
        "values" if is_coding else "codes",
    ):
        limits, offset = np.iinfo(zero.dtype), int(zero)
        own = Quantiser(float(scale), limits.min - offset, limits.max - offset, limits.min < 0)
        if earlier in (None, own):
            ending = Ending("Softmax", own, "codes" if is_coding else "values")
            return replace(decision, head=ending.name, ending=ending)
    raise InputError(
        f"after {decision.head} it is supported only as one 8-bit quantiser for all the outputs; "
        "export the model up to its scores"
    )


def on_values(recorder: Recorder, decision: Decision, values: Signal, name: str) -> Decision:
    """A class, taken from values that the model also gives if they are in the order of its scores:
    their sigmoids, or those over their sum. A proof of an order among the values covers the run in
    which these last steps are exact, and so it proves that order among the scores too."""
    scores, x = (Subexpression(recorder, y.units) for y in (decision.scores, values))
    while decision.ending == Ending(gives="class") and x != scores:
        match x.parts:
            case ("sigmoid", inner):
                x = inner
            case ("product", inner, factor) if _is_inverse_of_positive_sum(factor):
                x = inner
            case _:
                break
        if x == scores:
            return replace(decision, scores=values, scores_name=name, maker=None)
    return decision


def _is_inverse_of_positive_sum(x: Subexpression) -> bool:
    match x.parts:
        case ("reciprocal", total) if len(set(x.units.tolist())) == 1:
            rows = total.summed_rows()
            sources = [x.recorder.step_of(unit) for unit in rows[0].ravel()] if rows else []
            return bool(sources) and all(s.activation in ("abs", "sigmoid") for s in sources)
    return False


def merged(decisions: Sequence[Decision], shows_scores: bool) -> Decision:
    """One for all the outputs of a graph. Scores that it keeps in order, each of those does too."""
    first = max(
        decisions, key=lambda d: (*map(bool, _chain(d)), not d.is_class, d.ending.gives == "values")
    )
    endings = {decision.ending for decision in decisions}
    is_alike = all(
        own in (None, most)
        for d in decisions
        for own, most in zip(_chain(d), _chain(first), strict=True)
    )
    ties = {ending.last_wins for ending in endings if ending.gives == "class"}
    softmaxes = {_chain(d) for d in decisions if d.ending.softmax and not d.is_class}
    if not is_alike or len(ties) > 1 or softmaxes - {_chain(first)}:
        raise InputError("its outputs end in different ways; export the model with one of them")
    if all(decision.is_class for decision in decisions) and not shows_scores:
        return replace(first, head="ArgMax")
    if not ties or first.ending.softmax:
        return replace(first, head="ArgMax") if first.is_class else first
    return replace(first, head="ArgMax", ending=Ending())  # the scores, and their argmax


def _chain(decision: Decision) -> tuple[str | None, Quantiser | None]:
    return decision.ending.softmax, decision.ending.quantiser


_REPACKAGING = {
    *("Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze", "ZipMap"),
    *("DequantizeLinear", "Normalizer", "QuantizeLinear"),
}

OPERATORS: dict[str, Operator] = {
    "ArgMax": _argmax,
    "ai.onnx.ml.ArrayFeatureExtractor": _extracted,
    "ai.onnx.ml.ZipMap": _zip_map,
}
