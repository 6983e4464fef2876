"""What a model calls its input columns and its classes."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from netproof.formats.data.names import require_same_places
from netproof.formats.onnx.file import ModelFile
from netproof.formats.onnx.nodes import running_order
from netproof.formats.onnx.schema import Message
from netproof.formats.onnx.tensors import to_array
from netproof.lowering.operators.heads import require_distinct
from netproof.model.errors import InputError
from netproof.runtimes.model import Model
from netproof.runtimes.onnxruntime.runtime import file_of
from netproof.runtimes.tflite.runtime import TfLiteRuntime

COLUMNS_KEY, CLASSES_KEY = "netproof.columns", "netproof.classes"  # each a JSON list of strings
ONE_HOT_KEY = "netproof.one_hot"  # a JSON object: for each group, a list of those columns


class Labels(NamedTuple):
    columns: tuple[str, ...] | None = None
    classes: tuple[str, ...] | None = None
    inputs: tuple[str, ...] | None = None  # the graph's own, if each is one number

    def of_outputs(self, model: Model) -> tuple[str, ...]:
        """The classes, or else the model's tensors if each is one number."""
        if self.classes and len(self.classes) == model.outputs:
            return self.classes
        is_one_each = (
            len(model.tensors) == model.outputs and model.tensor is None and not model.head
        )
        return model.tensors * is_one_each


def labels_of(loaded: Model) -> Labels:
    if isinstance(runtime := loaded.runtime, TfLiteRuntime):
        names = tuple(tensor.name for tensor in runtime.inputs)
        return Labels(inputs=names if len(names) == loaded.inputs > 1 else None)
    if not (file := file_of(loaded)):
        return Labels()
    model = ModelFile(file.content).model
    stated = {entry.key: entry.value for entry in model.metadata_props}
    stored = {tensor.name for tensor in model.graph.initializer}
    inputs = tuple(info.name for info in model.graph.input if info.name not in stored)
    return Labels(
        _names(stated, COLUMNS_KEY),
        _names(stated, CLASSES_KEY),
        inputs if len(inputs) == loaded.inputs > 1 else None,
    )


def require_same_order(inputs: Sequence[str], outputs: Sequence[str], model: Model) -> None:
    """Refuse names that the model itself gives to other inputs or outputs."""
    if not (inputs or outputs):
        return
    labels = labels_of(model)
    require_same_places(inputs, labels.columns or labels.inputs, "the model's inputs")
    require_same_places(outputs, labels.of_outputs(model), "the model's outputs")


def _names(stated: dict[str, str], key: str) -> tuple[str, ...] | None:
    if key not in stated:
        return None
    if not _are_names(names := _parsed(stated[key])):
        raise InputError(f"the model's metadata {key} is not a JSON list of strings")
    return tuple(names)


def one_hot_groups(model: Message, inputs: int) -> dict[str, tuple[int, ...]]:
    """None count unless the columns are just the model's inputs, since a group narrows claims."""
    stated = {entry.key: entry.value for entry in model.metadata_props}
    if ONE_HOT_KEY not in stated or len(columns := _names(stated, COLUMNS_KEY) or ()) != inputs:
        return {}
    groups, places = _parsed(stated[ONE_HOT_KEY]), {name: i for i, name in enumerate(columns)}
    if isinstance(groups, dict) and all(own and _are_names(own) for own in groups.values()):
        members = [name for own in groups.values() for name in own]
        if len(places) == inputs and len(places.keys() & members) == len(members):
            return {
                name: tuple(sorted(map(places.__getitem__, own))) for name, own in groups.items()
            }
    raise InputError(
        f"the model's metadata {ONE_HOT_KEY} must be a JSON object that gives each group its own "
        f"list of the names in {COLUMNS_KEY}"
    )


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _are_names(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def keep_classes(model: Message) -> None:
    """scikit-learn's classes are in the head, so they go to the metadata before that is cut off."""
    if (classes := _classes_in_head(model.graph)) and all(
        entry.key != CLASSES_KEY for entry in model.metadata_props
    ):
        names = [c.decode(errors="replace") if isinstance(c, bytes) else str(c) for c in classes]
        model.metadata_props.add(key=CLASSES_KEY, value=json.dumps(names))


def require_distinct_names(graph: Message, width: int) -> None:
    """Those that a head looks up or pairs with its outputs. Strings have no other use."""
    attributes = [(node.op_type, a) for node in graph.node for a in node.attribute]
    tensors = [*graph.initializer, *(attribute.t for _, attribute in attributes)]
    lists = [list(tensor.string_data) for tensor in tensors]
    lists += [[*a.ints, *a.strings] for name, a in attributes if name == "ZipMap"]
    for names in filter(None, lists):
        require_distinct(names, width)


def _classes_in_head(graph: Message) -> list[object]:
    """The label that each position ends as, after every lookup."""
    stored = {tensor.name: tensor for tensor in graph.initializer}
    constants = (
        (node.output, a.t)
        for node in graph.node
        if node.op_type == "Constant"
        for a in node.attribute
        if a.name == "value"
    )
    stored |= {name: tensor for names, tensor in constants for name in names}
    chosen: dict[str, list[Any]] = {}  # the tensors that hold a class. Empty for its position
    last: list[object] = []
    for node in (graph.node[position] for position in running_order(graph.node)):
        if node.op_type == "ZipMap":
            return [name for listed in node.attribute for name in (*listed.ints, *listed.strings)]
        labels = next((chosen[name] for name in node.input if name in chosen), None)
        if node.op_type == "ArgMax":
            labels = []
        elif node.op_type == "LinearClassifier":
            listed = (a for a in node.attribute if a.name.startswith("classlabels"))
            last = [name for a in listed for name in (*a.ints, *a.strings)]
            chosen |= dict.fromkeys(node.output[:1], last)
            continue
        elif (
            node.op_type == "ArrayFeatureExtractor"
            and labels is not None
            and node.input[0] in stored
        ):
            tensor = stored[node.input[0]]
            table = list(tensor.string_data or to_array(tensor).ravel().tolist())
            last = labels = [table[int(place)] for place in labels] or table
        if labels is not None:
            chosen |= dict.fromkeys(node.output, labels)
    return last
