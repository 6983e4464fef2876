"""Inputs and outputs that are 8-bit codes, read as the real values that they stand for.

The network quantises such an input first. The file stays as it is, and is run on codes.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from netproof.formats.onnx.nodes import operations_of, running_order
from netproof.formats.onnx.outputs import feeding, output_names
from netproof.formats.onnx.schema import Message, fresh_prefix
from netproof.lowering.node import Codes, Decision, NodeValue
from netproof.lowering.operation import (
    INT8,
    UINT8,
    Array,
    Attribute,
    AttributeType,
    Operation,
    element_type,
    has_four_bits,
)
from netproof.lowering.quantised.qdq_form import QdqForm
from netproof.lowering.walk import GraphWalk, blaming
from netproof.model.errors import InputError
from netproof.runtimes.onnxruntime.codes import TensorCoding

CODE_ELEMENTS = INT8, UINT8
_ENDS_CODES = ("ArgMax", "QuantizeLinear")  # their results are not the codes they read
REAL_UNITS = "Claims and results are in real units: scale * (code - zero point)."
_MOST_LISTED = 8


class CodedInputs:
    """`names` are those of the graph's inputs as real values. `unscaled` are the 8-bit inputs that
    are used without a scale, such as an image, and so are whole numbers."""

    def __init__(self, graph: Message, declared: Sequence[Message]) -> None:
        self._graph = graph
        self._elements = {info.name: info.type.tensor_type.elem_type for info in declared}
        coded = [name for name, element in self._elements.items() if element in CODE_ELEMENTS]
        operations, prefix = (_in_qdq_form(graph), fresh_prefix(graph)) if coded else ([], "")
        found = {name: self._dequantisers(name, operations) for name in coded}
        self.unscaled = {name for name, readers in found.items() if readers is None}
        self._readers = {name: readers for name, readers in found.items() if readers}
        self._reals = {name: f"{prefix}real/{name}" for name in self._readers}
        self.names = [self._reals.get(info.name, info.name) for info in declared]

    def _dequantisers(self, name: str, operations: Sequence[Operation]) -> list[Operation] | None:
        """Those that the input's codes reach, or None if only other nodes take them. The lowering
        refuses all but moves on the way."""
        element, holding, found = self._elements[name], {name}, []
        is_used = name in output_names(self._graph)
        for operation in operations:
            if operation.name == "Shape" or holding.isdisjoint(operation.inputs):
                continue
            is_cast = any(a.name == "to" and a.value != element for a in operation.attributes)
            if operation.name == "DequantizeLinear" and operation.inputs[0] in holding:
                found.append(operation)
            elif not (is_cast or operation.name in _ENDS_CODES):
                holding.update(filter(None, operation.outputs))
            is_used = True
        return None if is_used and not found else found

    def with_quantisers(self) -> tuple[list[Operation], list[int]]:
        """The graph's operations and a quantiser for each input, and the order of their running."""
        operations, order = operations_of(self._graph), running_order(self._graph.node)
        added = list(map(self._quantiser, self._readers))
        first = feeding(self._graph.node, [name for new in added for name in new.inputs[1:]])
        return [*operations, *added], [
            *(position for position in order if position in first),
            *range(len(operations), len(operations) + len(added)),
            *(position for position in order if position not in first),
        ]

    def _quantiser(self, name: str) -> Operation:
        reader = self._readers[name][0]
        attributes = [a for a in reader.attributes if a.name in ("axis", "block_size")]
        attributes.append(Attribute("output_dtype", AttributeType.INT, self._elements[name]))
        operands = self._reals[name], *reader.inputs[1:3]
        return Operation(
            "QuantizeLinear", operands, (name,), tuple(attributes), place=f"input {name!r}"
        )

    def codings(self, walk: GraphWalk) -> Iterator[TensorCoding | None]:
        """Once the graph has been read. Each is noted for the user."""
        for name, element in self._elements.items():
            if isinstance(codes := walk.values[name], Codes):
                with blaming(f"input {name!r}"):
                    _require_one_meaning(self._readers[name], element, walk.values)
                yield _noted(walk, "input", name, _coding(codes))
            elif element in CODE_ELEMENTS:  # unless it is `unscaled`, any codes will do
                yield TensorCoding(np.ones((), np.float32), np.zeros((), element_type(element)))
            else:
                yield None


def _in_qdq_form(graph: Message) -> list[Operation]:
    """As they run, with each QLinear operator spelled out."""
    operations, prefix, found = operations_of(graph), fresh_prefix(graph), []
    for position in running_order(graph.node):
        with blaming((stored := operations[position]).description):
            form = QdqForm(stored, f"{prefix}{position}/", {})
        found += [replace(operation, place=stored.place) for operation in form.operations]
    return found


def _require_one_meaning(
    readers: Sequence[Operation], element: int, values: Mapping[str, NodeValue]
) -> None:
    def meaning(reader: Operation) -> list[object]:
        scale, zero = (values.get(name) for name in (*reader.inputs, "")[1:3])
        if zero is None:
            zero = np.zeros((), element_type(element))
        assert isinstance(scale, np.ndarray) and isinstance(zero, np.ndarray)
        if zero.dtype != element_type(element) or has_four_bits(zero.dtype):
            raise InputError(
                f"it is {element_type(element)}, but its zero point at {reader.place} is "
                f"{zero.dtype}; export the model again"
            )
        pairs = list(zip(*(x.ravel() for x in np.broadcast_arrays(scale, zero)), strict=True))
        return [pairs, reader.attribute("axis", AttributeType.INT, 1) * (len(pairs) > 1)]

    first, *rest = map(meaning, readers)
    for reader, own in zip(readers[1:], rest, strict=True):
        if own != first:
            raise InputError(
                f"{readers[0].place} and {reader.place} read its codes with different scales or "
                "zero points, so they stand for no one real value; export it as float32"
            )


def real_outputs(graph: Message, walk: GraphWalk) -> tuple[list[str], list[TensorCoding | None]]:
    """Defines each output of codes in real units. Returns the outputs' names as real values, and
    their codings. A head has none, since it is cut off."""
    names, codings = output_names(graph), list[TensorCoding | None]()
    for number, name in enumerate(names):
        value, coding = walk.values.get(name), None
        real: NodeValue | None = None
        if isinstance(value, Codes) and has_four_bits(value.dtype):
            raise InputError(f"the output {name!r} has 4 bits; end it with a DequantizeLinear")
        if isinstance(value, Codes):
            real, coding = value.values, _noted(walk, "output", name, _coding(value))
        elif isinstance(value, Decision) and value.ending.gives == "codes":
            own = value.ending.quantiser
            assert own is not None
            real = replace(value, ending=replace(value.ending, gives="values"))
            limits = np.iinfo(np.int8 if own.is_signed else np.uint8)
            zero = np.array(limits.min - own.least, limits.dtype)
            _noted(walk, "output", name, TensorCoding(np.array(own.step, np.float32), zero))
        if real is not None:
            names[number] = f"{fresh_prefix(graph)}real/{number}/output"
            walk.define(names[number], real)
        codings.append(coding)
    return names, codings


def _coding(codes: Codes) -> TensorCoding:
    return TensorCoding(codes.scale.astype(np.float32), codes.zero)


def _noted(walk: GraphWalk, end: str, name: str, coding: TensorCoding) -> TensorCoding:
    note = (
        f"The {end} {name!r} holds {coding.zero.dtype} codes, with scale {_listed(coding.scale)} "
        f"and zero point {_listed(coding.zero)}. {REAL_UNITS}"
    )
    walk.recorder.notes[note] = None
    return coding


def _listed(numbers: Array) -> str:
    shown = ", ".join(map(str, numbers.ravel()[:_MOST_LISTED]))
    more = numbers.size - _MOST_LISTED
    return shown if numbers.size == 1 else f"[{shown}{f' and {more} more' * (more > 0)}]"
