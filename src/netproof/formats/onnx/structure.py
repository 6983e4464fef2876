"""An ONNX graph's wiring: its hidden tensors as outputs, and a digest without names or weights."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

from netproof.formats.onnx.file import ModelFile
from netproof.formats.onnx.nodes import running_order
from netproof.formats.onnx.reader import read_onnx
from netproof.formats.onnx.schema import ModelProto, fresh_prefix, operator_name
from netproof.formats.onnx.walk import Plan, free_inputs
from netproof.model.errors import InputError, quoted
from netproof.runtimes.model import Model
from netproof.runtimes.onnxruntime.runtime import file_of


def with_hidden_outputs(model: Model, names: Sequence[str]) -> Model:
    """One run of it gives these tensors too, after all of its own. No softmax is cut off."""
    if not (file := file_of(model)):
        raise InputError("only an ONNX model has hidden tensors with names")
    exposed = ModelProto.FromString(file.as_given)
    graph = exposed.graph
    if model.tensor is not None:
        del graph.output[model.tensor + 1 :], graph.output[: model.tensor]
    made, prefix = [name for node in graph.node for name in node.output], fresh_prefix(graph)
    for number, name in enumerate(names):
        if not name or name not in made:
            close = "".join(f"; did you mean {n!r}?" for n in get_close_matches(name[:80], made, 1))
            raise InputError(f"no node of the model has an output {quoted(name)}{close}")
        if is_given := any(info.name == name for info in graph.output):
            graph.node.add(op_type="Identity", input=[name], output=[f"{prefix}{number}"])
        graph.output.add(name=f"{prefix}{number}" if is_given else name)
    whole = read_onnx(exposed.SerializeToString(), None, plan=Plan(cuts_softmax=False))
    codings = own.ends.outputs if (own := file_of(whole)) else ()
    for name, coding in zip(reversed(names), reversed(codings), strict=False):
        if coding:
            raise InputError(
                f"the hidden tensor {quoted(name)} holds {coding.zero.dtype} codes, not real "
                "values; name the output of a DequantizeLinear that reads it"
            )
    return replace(whole, side_files=model.side_files)


def wiring_of(model: Model) -> list[str] | None:
    """For each output, a digest of the operators that lead to it and the shapes of their weights.
    None if the model was not read from ONNX."""
    if not (file := file_of(model)):
        return None
    graph = ModelFile(file.as_given).model.graph
    digests = {info.name: f"input {number}" for number, info in enumerate(free_inputs(graph))}
    digests |= {tensor.name: str(list(tensor.dims)) for tensor in graph.initializer}
    for node in map(graph.node.__getitem__, running_order(graph.node)):
        reads = [digests.get(name) for name in node.input]
        for place, name in enumerate(node.output):
            made = repr((operator_name(node), place, reads))
            digests[name] = hashlib.sha256(made.encode()).hexdigest()
    return [digests.get(info.name, "") for info in graph.output]
