"""Narrowing a graph to the output that is meant, or to one row of its batch."""

from collections.abc import Sequence

import numpy as np

from netproof.formats.onnx.file import ModelFile
from netproof.formats.onnx.schema import Message, ModelProto, fresh_prefix
from netproof.lowering.operation import INT64, STRING
from netproof.model.errors import InputError

_MOST_LISTED = 12


def output_names(graph: Message) -> list[str]:
    return [info.name for info in graph.output]


def listed(names: Sequence[str]) -> str:
    """Such as "0: 'action', 1: 'value'"."""
    entries = [f"{position}: {name!r}" for position, name in enumerate(names[:_MOST_LISTED])]
    more = len(names) - _MOST_LISTED
    return ", ".join(entries) + f" and {more} more" * (more > 0)


def choice_hint(names: Sequence[str]) -> str:
    return (
        f"The model has {len(names)} output tensors ({listed(names)}); "
        "choose one with --tensor, or `tensor` in TOML"
    )


def narrowed(file: ModelFile, position: int | None) -> ModelFile:
    """The model with only that output, or all of them, and without nodes that feed none."""
    graph = file.model.graph
    names = output_names(graph)
    chosen = range(len(names)) if position is None else [position]
    needed = feeding(graph.node, [names[place] for place in chosen])
    if len(chosen) == len(names) and len(needed) == len(graph.node):
        return file
    model = ModelProto.FromString(file.content)
    for number, node in enumerate(model.graph.node, start=1):
        node.name = node.name or f"#{number}"  # messages keep to the user's file
    for entries, kept in (model.graph.node, needed), (model.graph.output, chosen):
        for place in reversed(range(len(entries))):
            if place not in kept:
                del entries[place]
    return ModelFile(model.SerializeToString())


def position_of(names: Sequence[str], tensor: str | int) -> int:
    """A name goes first, since exporters give names such as "1"."""
    if isinstance(tensor, str) and tensor in names:
        return names.index(tensor)
    positions = [str(position) for position in range(len(names))]
    if str(tensor) not in positions:
        raise InputError(
            f"it has no output {tensor!r}; choose by position or by name from {listed(names)}"
        )
    return int(tensor)


def feeding(nodes: Sequence[Message], names: list[str]) -> set[int]:
    """The positions of the nodes that these tensors depend on."""
    makers: dict[str, list[int]] = {}
    for position, node in enumerate(nodes):
        for name in filter(None, node.output):
            makers.setdefault(name, []).append(position)
    needed = set()
    while names:
        for position in makers.pop(names.pop(), []):
            if position not in needed:
                needed.add(position)
                names += nodes[position].input
    return needed


def feed_one_row(graph: Message, inputs: Sequence[Message], batch: int) -> None:
    """Make the graph take one row, run on a full batch of its copies, and give the first."""
    prefix = fresh_prefix(graph)
    for count in (batch, 1):
        zeros = np.zeros(count, "<i8").tobytes()
        graph.initializer.add(
            name=f"{prefix}{count}", dims=[count], data_type=INT64, raw_data=zeros
        )
    for info in inputs:
        row = f"{prefix}in/{info.name}"
        operator, operand = "Gather", f"{prefix}{batch}"
        if info.type.tensor_type.elem_type == STRING:  # onnxruntime gathers only a row's first text
            operator, operand = "Tile", f"{prefix}repeats/{info.name}"
            repeats = [batch] + [1] * (len(info.type.tensor_type.shape.dim) - 1)
            graph.initializer.add(
                name=operand, dims=[len(repeats)], data_type=INT64, int64_data=repeats
            )
        graph.node.add(op_type=operator, input=[row, operand], output=[info.name])
        info.name, info.type.tensor_type.shape.dim[0].dim_value = row, 1
    for number, info in enumerate(graph.output):
        row = f"{prefix}out/{number}"
        graph.node.add(op_type="Gather", input=[info.name, f"{prefix}1"], output=[row])
        info.name = row
        info.ClearField("type")
