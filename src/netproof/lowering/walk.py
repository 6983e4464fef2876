"""One walk over a graph's operations. Whatever is not understood is refused, never skipped."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from netproof.lowering import batches, jumps, whole_numbers
from netproof.lowering.constants import Constants
from netproof.lowering.node import (
    Codes,
    Decision,
    NodeValue,
    NotInOpsetError,
    Operator,
    OperatorNode,
    Predicate,
    Unread,
    Whole,
)
from netproof.lowering.operation import Attribute, AttributeType, Operation
from netproof.lowering.operators import conditions, heads, integers, linear_models
from netproof.lowering.operators.catalogue import operators
from netproof.lowering.quantised.grids import Grids
from netproof.lowering.quantised.operators import Quantisation
from netproof.lowering.quantised.qdq_form import QdqForm
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import Numeric, Signal
from netproof.model.errors import InputError

Inspector = Callable[[OperatorNode, list[NodeValue]], None]  # shown each node, with its results
_OPSET = 19
_CUTTING: dict[str, Operator] = {
    **dict.fromkeys(("LogSoftmax", "Softmax"), heads.cut_softmax),
    "LinearClassifier": partial(linear_models.classifier, is_final=True),
}
_KINDS = {int: AttributeType.INT, float: AttributeType.FLOAT, list: AttributeType.INTS}


class GraphWalk:
    """Records a graph's steps. A reader defines the stored tensors, adds its runtime's inspectors,
    reads the operations and then takes the outputs.

    `inputs` are names and shapes; their elements are numbered in turn, in row-major order. `batch`
    is the size of a fixed batch, of which one row is read. `whole_types` has the type of each input
    that is not of floats.
    """

    def __init__(
        self,
        inputs: Sequence[tuple[str, Sequence[int]]],
        constants: Constants,
        opset: int,
        batch: int | None = None,
        has_free_batch: bool = False,
        has_float64: bool = False,
        whole_types: Mapping[str, np.dtype] = {},
    ) -> None:
        if not inputs:
            raise InputError("the graph has no input")
        shapes = [[1, *shape[1:]] if batch else shape for _, shape in inputs]
        self.recorder = Recorder(sum(map(math.prod, shapes)), constants, has_float64)
        self.values: dict[str, NodeValue] = {}
        self.inspectors: list[Inspector] = []
        self.added: list[Operation] = []  # those that were read in place of operators on codes
        self._opset, self._batch, self._has_free_batch = opset, batch, has_free_batch
        self._operators, self._dequantised, self._prefix = operators(), set[str](), ""
        first = 0
        for (name, _), shape in zip(inputs, shapes, strict=True):
            with blaming(f"input {name!r}"):
                units = np.arange(first, first + math.prod(shape)).reshape(shape)
                x = Signal(units)
                if (dtype := whole_types.get(name)) is not None:
                    whole_numbers.bounded(self.recorder, x, *whole_numbers.limits_of(dtype))
                    x = Whole(units, dtype=dtype)
                self.define(name, x)
            first += units.size

    def define(self, name: str, value: NodeValue) -> None:
        if name in self.values:
            raise InputError(f"{name!r} is defined twice; the file is damaged, so export it again")
        self.values[name] = value

    def allow_quantised(
        self, grids: Grids, blur_for: Callable[[OperatorNode], float], prefix: str
    ) -> None:
        """Adds the operators on codes. `blur_for` says how far the runtime's kernels may move a
        quantiser's operand. No tensor's name may start with `prefix`."""
        quantisation = Quantisation(self.recorder, self._operators, grids, blur_for)
        self._operators, self._dequantised = quantisation.operators, quantisation.dequantised
        self._prefix = prefix
        self.inspectors.append(quantisation.inspect)

    def read(
        self, operations: Sequence[Operation], order: Sequence[int], cuts_softmax: bool
    ) -> None:
        """`order` has their positions as they run. A final softmax is cut off, or else computed."""
        final = heads.final_softmaxes(operations, order) if cuts_softmax else set()
        for position in order:
            stored = operations[position]
            self.recorder.node = stored.description
            with blaming(self.recorder.node):
                form = QdqForm(stored, f"{self._prefix}{position}/", self.values)
                self.added += [
                    operation for operation in form.operations if operation is not stored
                ]
                for operation in form.operations:
                    is_cut = position in final and operation.name in _CUTTING
                    self._read(operation, form.opset or self._opset, is_cut)

    def outputs(
        self, names: Sequence[str], check_classes: Callable[[int], None]
    ) -> tuple[Signal, Decision | None]:
        """All outputs as one row or, if the graph ends in a head, the scores that it reads.
        `check_classes` is given their number, to refuse a file whose class names do not fit it."""
        self.recorder.node = "the output"
        with blaming(self.recorder.node):
            results = self._with_one_order([self._look_up(name) for name in names], names)
            signals = [self._output_signal(result) for result in results]
            self.recorder.reserve([sum(signal.units.size for signal in signals)])
            rows = [signal.units.ravel() for signal in signals]
            if not all(row.size for row in rows):
                raise InputError("it is empty")
            decisions = [result for result in results if isinstance(result, Decision)]
            if not decisions:
                return Signal(np.concatenate(rows)), None
            scores = decisions[0].scores.units.ravel()
            if not all(
                np.array_equal(row, scores)
                or (len(row) == 1 and row[0] in scores and not isinstance(result, Decision))
                for row, result in zip(rows, results, strict=True)
            ):
                raise InputError(
                    f"{decisions[0].head} gives only some of the outputs; "
                    "export the model without it"
                )
            check_classes(scores.size)
            shows_scores = len(decisions) < len(results)
            return Signal(scores), heads.merged(decisions, shows_scores)

    def _with_one_order(self, results: list[NodeValue], names: Sequence[str]) -> list[NodeValue]:
        """scikit-learn gives a label from scores, and probabilities that it computes from those."""
        for name, result in zip(names, results, strict=True):
            if isinstance(result, Decision) and result.head == "ZipMap":
                name, result = result.scores_name, result.scores
            if isinstance(result, Signal):
                return [
                    heads.on_values(self.recorder, y, result, name)
                    if isinstance(y, Decision)
                    else y
                    for y in results
                ]
        return results

    def _read(self, operation: Operation, opset: int, is_cut: bool) -> None:
        recorder = self.recorder
        operands = [self._look_up(name) if name else None for name in operation.inputs]
        node = OperatorNode(operation, operands, opset, recorder, self._batch, self._dequantised)
        operator = _CUTTING[operation.name] if is_cut else self._operators[operation.full_name]
        results = _apply(operator, node)
        for inspect in self.inspectors:
            inspect(node, results)
        if self._batch:
            batches.require_rows_apart(node, results)
        elif self._has_free_batch and not recorder.may_mix_rows:
            recorder.may_mix_rows = not batches.keeps_any_rows_apart(node, results)
        # An output left over, such as Dropout's mask, stays undefined, so none can read it.
        for name, value in zip(operation.outputs, results, strict=False):
            if name:  # an optional output may be left out
                self.define(name, value)

    def _look_up(self, name: str) -> NodeValue:
        if name not in self.values:
            raise InputError(f"nothing supported before it gives {name!r}; export the model again")
        return self.values[name]

    def _output_signal(self, result: NodeValue) -> Signal:
        if isinstance(result, Unread):
            raise InputError(result.reason)
        if isinstance(result, Predicate):
            result = jumps.value_of(self.recorder, result)
        if isinstance(result, Whole):
            if result.is_text:
                raise InputError("it is text; export the model up to its numbers")
            whole_numbers.operand(self.recorder, result)
            return whole_numbers.as_floats(self.recorder, result)
        if isinstance(result, Codes):
            raise InputError(f"it is {result.zero.dtype}; end the model with a DequantizeLinear")
        return result.scores if isinstance(result, Decision) else self.recorder.signal(result)


def lowered(recorder: Recorder, name: str, *operands: Numeric, **attributes: Any) -> Signal:
    """The first result of one of ONNX's operators, for a reader that walks a graph of its own. An
    attribute is an int, a float or a list of ints."""
    listed = tuple(Attribute(key, _KINDS[type(value)], value) for key, value in attributes.items())
    operation = Operation(name, ("",) * len(operands), (), listed)
    y, *_ = _apply(operators()[name], OperatorNode(operation, [*operands], _OPSET, recorder))
    assert isinstance(y, Signal | np.ndarray)
    return recorder.signal(y)


def _apply(operator: Operator, node: OperatorNode) -> list[NodeValue]:
    if decision := heads.repackage(node):
        return [decision]
    if (truth := conditions.arithmetic_on_truth(node)) is not None:
        return [truth]
    compared = [x for test in node.operands if isinstance(test, Predicate) for x in test.signals]
    is_fixed = all(x.is_fixed for x in (*node.operands, *compared) if isinstance(x, Signal))
    conditions.compute_truths(node)
    has_wholes = any(isinstance(x, Whole) for x in node.operands)
    result = integers.read(operator, node) if has_wholes else operator(node)
    if node.unread:
        raise NotInOpsetError(f"the attribute {min(node.unread)!r} is not supported")
    if len(node.operands) > node.operands_read:
        raise NotInOpsetError(f"{len(node.operands)} operands are more than is supported")
    results = result if isinstance(result, list) else [result]
    return [replace(y, is_fixed=is_fixed) if isinstance(y, Signal) else y for y in results]


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Name the place in any error, and turn NumPy's into one that a user is meant to see."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
    except (ValueError, IndexError, OverflowError, TypeError) as error:  # NumPy's checks of shapes
        raise InputError(f"{place} is malformed ({error}); export the model again") from error
