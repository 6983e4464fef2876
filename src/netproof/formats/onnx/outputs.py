"""Which of a graph's outputs is meant, and which nodes feed it."""

from collections.abc import Sequence

from netproof.formats.onnx.file import ModelFile
from netproof.formats.onnx.schema import Message, Model
from netproof.model.errors import InputError

_MOST_LISTED = 12


def output_names(graph: Message) -> list[str]:
    return [info.name for info in graph.output]


def fresh_prefix(graph: Message) -> str:
    """No tensor's name starts with it."""
    names = [name for node in graph.node for name in (*node.input, *node.output)]
    return str(max(names + [x.name for x in (*graph.input, *graph.initializer)], key=len)) + "/"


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
    needed = _feeding(graph.node, [names[place] for place in chosen])
    if len(chosen) == len(names) and len(needed) == len(graph.node):
        return file
    model = Model.FromString(file.content)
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


def _feeding(nodes: Sequence[Message], names: list[str]) -> set[int]:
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
