"""An ONNX graph's nodes as the lowering's operations, and the order in which they can run."""

import re
from collections.abc import Sequence
from functools import partial
from graphlib import CycleError, TopologicalSorter

from netproof.formats.onnx.schema import STANDARD_DOMAINS, Message
from netproof.formats.onnx.tensors import to_array
from netproof.lowering.operation import Attribute, AttributeType, Operation
from netproof.lowering.operators.catalogue import require_known
from netproof.lowering.operators.recurrent import CELL_CLIP
from netproof.model.errors import InputError

_FIELDS: dict[int, str] = {  # of an attribute, by its kind
    AttributeType.FLOAT: "f",
    AttributeType.INT: "i",
    AttributeType.STRING: "s",
    AttributeType.FLOATS: "floats",
    AttributeType.INTS: "ints",
    AttributeType.STRINGS: "strings",
}


def operations_of(graph: Message) -> list[Operation]:
    """In the file's order. Lists and tensors stay where they are until an operator reads them."""
    return [
        Operation(
            node.op_type,
            tuple(node.input),
            tuple(node.output),
            tuple(map(_attribute, node.attribute)),
            "" if node.domain in STANDARD_DOMAINS else node.domain,
            _place(node.name, position),
        )
        for position, node in enumerate(graph.node)
    ]


def _attribute(stored: Message) -> Attribute:
    if stored.type == AttributeType.TENSOR:
        return Attribute(stored.name, stored.type, partial(to_array, stored.t))
    value = getattr(stored, _FIELDS[stored.type]) if stored.type in _FIELDS else None
    return Attribute(stored.name, stored.type, value)


def _place(name: str, position: int) -> str:
    number = name[1:] if re.fullmatch("#[0-9]+", name) else position + 1  # see `outputs.narrowed`
    return f"node {name!r}" if name not in ("", f"#{number}") else f"node {number}"


def add_node(graph: Message, operation: Operation) -> None:
    """For one of ONNX's own operators, whose attributes are numbers, lists or text."""
    node = graph.node.add(op_type=operation.name, input=operation.inputs, output=operation.outputs)
    for name, kind, value in operation.attributes:
        if kind in _FIELDS:
            node.attribute.add(name=name, type=kind, **{_FIELDS[kind]: value})


def require_supported(graph: Message) -> None:
    require_known(operations := operations_of(graph))
    for operation in operations:
        if any(attribute.name == CELL_CLIP for attribute in operation.attributes):
            raise InputError(
                f"{operation.description}: the attribute {CELL_CLIP!r} is not supported, "
                "since ONNX has none of that name"
            )
    used = {name for node in graph.node for name in node.input} | {i.name for i in graph.output}
    for sparse in graph.sparse_initializer:
        if sparse.values.name in used:
            raise InputError(
                f"{sparse.values.name!r} is a sparse initializer, which is not supported and which "
                "onnxruntime lets replace a dense one of that name; store it once, as a dense one"
            )


def running_order(nodes: Sequence[Message]) -> list[int]:
    """The nodes' positions. ONNX asks for a sorted graph, but onnxruntime sorts any other.

    A sorted graph keeps its order, which decides the order of the layers.
    """
    maker = {name: at for at, node in enumerate(nodes) for name in node.output if name}
    needs = {at: [maker[n] for n in node.input if n in maker] for at, node in enumerate(nodes)}
    if all(earlier < at for at, read in needs.items() for earlier in read):
        return list(needs)
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        raise InputError(
            f"node {error.args[1][0] + 1} depends on its own result; export the model again"
        ) from error
