"""One walk over an ONNX graph. Whatever is not understood is refused, never skipped."""

import math
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from netproof.formats.onnx import batches, conditions, heads, outputs
from netproof.formats.onnx.catalogue import operators
from netproof.formats.onnx.constants import Constants, Precision
from netproof.formats.onnx.file import ModelFile, blaming
from netproof.formats.onnx.labels import keep_classes
from netproof.formats.onnx.layers import assemble
from netproof.formats.onnx.look_alikes import LookAlikes
from netproof.formats.onnx.node import Comparison, Decision, Node, NotInOpsetError, Operator, Value
from netproof.formats.onnx.ordering import running_order
from netproof.formats.onnx.runtime_faults import RuntimeFaults
from netproof.formats.onnx.schema import DOUBLE, FLOAT, STANDARD_DOMAINS, Message, Model
from netproof.formats.onnx.steps import Recorder, Signal
from netproof.formats.onnx.tensors import element_type, to_array
from netproof.model.errors import InputError
from netproof.model.network import Network

OLDEST_OPSET = 6
NEWEST_OPSET = 25  # the newest tested; later ones are read unless they add an attribute

FLOAT64_REFUSAL = "the model computes in float64; export it in float32 for a verdict on rounding"
_MOST_NAMED = 40  # unsupported operators in one message


class _Plan(NamedTuple):
    """One way to read a graph."""

    batch: int | None = None  # the size of a fixed batch, of which one row is read
    cuts_softmax: bool = True  # if it is final


def read_onnx(content: bytes, folder: Path | None, tensor: str | int | None = None) -> Network:
    """`folder` is where side files may be, and `tensor` the one output that is meant."""
    file = ModelFile(content)
    names = tuple(outputs.output_names(file.model.graph))
    position = None if tensor is None else outputs.position_of(names, tensor)
    file = outputs.narrowed(file, position)
    try:
        _require_supported(file.model.graph)
        file, side_files = file.with_side_files(folder)
        return replace(_read_somehow(file), side_files=side_files, tensors=names, tensor=position)
    except InputError as error:
        if len(names) == 1 or position is not None:
            raise
        raise InputError(f"{error}. {outputs.choice_hint(names)}") from error


def _read_somehow(file: ModelFile) -> Network:
    """A fixed batch is cut to a row, and then a final softmax computed, only if it must be."""
    try:
        return _read(file, _Plan())
    except InputError:
        if row := _one_row(file):
            return row
        graph = file.model.graph
        if not heads.final_softmaxes(graph, running_order(graph.node)):
            raise
    return _read(file, _Plan(cuts_softmax=False))


def one_row_of(network: Network) -> Network | None:
    """What the network does to each row of its fixed batch, if it has one and treats all alike."""
    if not network.onnx or network.head or not batches.fixed_size(network.input_shapes):
        return None
    row = _one_row(ModelFile(network.onnx))
    kept = {name: getattr(network, name) for name in ("side_files", "tensors", "tensor")}
    return row and replace(row, **kept)


def with_tensor(network: Network, tensor: str | int) -> Network:
    """The one output that is meant, of a network that was read before."""
    position = outputs.position_of(network.tensors or ["output"], tensor)
    if len(network.tensors) < 2 or network.tensor == position:
        return network
    if network.tensor is not None:
        raise InputError(
            f"both {network.tensors[network.tensor]!r} and {network.tensors[position]!r} are "
            "named as the model's output; name only one"
        )
    content = network.onnx or b""
    if tuple(outputs.output_names(ModelFile(content).model.graph)) != network.tensors:
        raise InputError(f"load the model with tensor={tensor!r}, or give its file")
    return replace(read_onnx(content, None, position), side_files=network.side_files)


def _one_row(file: ModelFile) -> Network | None:
    with suppress(InputError):
        shapes = [_input_shape(info) for info in _free_inputs(file.model.graph)]
        if batch := batches.fixed_size(shapes):
            return _read(file, _Plan(batch))
    return None


def _read(file: ModelFile, plan: _Plan) -> Network:
    """Where the opset is imported twice, ONNX means the highest and onnxruntime takes the last."""
    versions = [
        entry.version for entry in file.model.opset_import if entry.domain in STANDARD_DOMAINS
    ]
    if max(versions, default=0) < OLDEST_OPSET:
        raise InputError(
            f"it needs the ONNX opset {OLDEST_OPSET} or later, but names {versions}; "
            "export it again, or use onnx.version_converter"
        )
    readings, errors = [], []
    for opset in sorted({max(versions), max(versions[-1], OLDEST_OPSET)}, reverse=True):
        try:
            readings.append(_read_folding_least(file, opset, plan))
        except InputError as error:
            errors.append(error)
    if not readings:
        raise errors[0]
    # A refusal under one opset may be of a meaning that differs, unless the graph is invalid there.
    doubts = [error for error in errors if not isinstance(error.__cause__, NotInOpsetError)]
    if doubts or (readings[1:] and readings[0].digest != readings[1].digest):
        raise InputError(
            f"it imports the opsets {versions}, which give it different meanings; keep only one"
        )
    return readings[0]


def _read_folding_least(file: ModelFile, opset: int, plan: _Plan) -> Network:
    """Arithmetic on constants stays in the network, rounding as written, if the graph allows.
    Where it gives a weight and cannot be folded exactly, it is multiplied as any computed value."""
    wanted_product = False
    for precision in Precision:
        constants = Constants(precision)
        try:
            return _read_graph(file, opset, plan, constants)
        except InputError:
            wanted_product |= constants.wanted_product
            if not constants.left_unfolded or precision is Precision.BINARY64:
                if wanted_product:
                    break
                raise
    return _read_graph(file, opset, plan, Constants(Precision.BINARY32, allows_products=True))


@np.errstate(all="ignore")
def _read_graph(file: ModelFile, opset: int, plan: _Plan, constants: Constants) -> Network:
    graph, content, batch = file.model.graph, file.content, plan.batch
    recorder, values = _inputs(graph, batch, constants)
    input_shapes = tuple(value.shape or () for value in values.values())
    for tensor, raw_data in zip(graph.initializer, file.weights, strict=True):
        with blaming(f"tensor {tensor.name!r}"):
            _define(values, tensor.name, to_array(tensor, raw_data))
    _walk(graph, opset, recorder, values, plan)
    results, decision = _outputs(graph, recorder, values)
    assembly = assemble(recorder, results)
    ends = [decision.scores] if decision else [values[info.name] for info in graph.output]
    if decision or batch:
        runnable = Model.FromString(content)
        if decision:
            keep_classes(runnable)
            _cut_head(runnable.graph, values, decision.scores_name)
        if batch:
            batches.require_rows(ends)
            batches.feed_one_row(runnable.graph, _free_inputs(runnable.graph), batch)
            recorder.notes[batches.NOTE.format(batch)] = None
        content = runnable.SerializeToString()
    is_float64 = recorder.uses_float64 and not constants.widened
    return Network(
        inputs=recorder.steps[0].units,
        layers=assembly.layers,
        head=decision.head if decision else None,
        float32_refusal=(
            FLOAT64_REFUSAL if is_float64 else recorder.float32_refusal or assembly.float32_refusal
        ),
        onnx=content,
        input_shapes=input_shapes,
        output_shapes=tuple(value.shape or () for value in ends),
        notes=tuple(recorder.notes),
    )


def _operator_name(node: Message) -> str:
    return str(node.op_type if node.domain in STANDARD_DOMAINS else f"{node.domain}.{node.op_type}")


def _place(graph: Message, position: int) -> str:
    name = graph.node[position].name
    number = name[1:] if re.fullmatch("#[0-9]+", name) else position + 1  # see `outputs.narrowed`
    return f"node {name!r}" if name not in ("", f"#{number}") else f"node {number}"


def _require_supported(graph: Message) -> None:
    unknown: dict[str, str] = {}  # with the first place of each
    known = operators()
    for position, node in enumerate(graph.node):
        if (name := _operator_name(node)) not in known:
            unknown.setdefault(name, _place(graph, position))
    named = [f"{name!r} ({place})" for name, place in unknown.items()]
    if len(named) > _MOST_NAMED:
        named[_MOST_NAMED:] = [f"and {len(named) - _MOST_NAMED} more"]
    if len(unknown) == 1:
        ((name, place),) = unknown.items()
        raise InputError(
            f"{place}: the operator {name!r} is not supported; docs/models.md lists those "
            "that are. Replace it, or export the model without it"
        )
    if unknown:
        raise InputError(
            f"these operators are not supported: {', '.join(named)}; docs/models.md lists those "
            "that are. Replace them, or export the model without them"
        )
    used = {name for node in graph.node for name in node.input} | {i.name for i in graph.output}
    for sparse in graph.sparse_initializer:
        if sparse.values.name in used:
            raise InputError(
                f"{sparse.values.name!r} is a sparse initializer, which is not supported and which "
                "onnxruntime lets replace a dense one of that name; store it once, as a dense one"
            )


def _define(values: dict[str, Value], name: str, value: Value) -> None:
    if name in values:
        raise InputError(f"{name!r} is defined twice; the file is damaged, so export it again")
    values[name] = value


def _free_inputs(graph: Message) -> list[Message]:
    stored = {tensor.name for tensor in graph.initializer}  # old files list these as inputs too
    return [info for info in graph.input if info.name not in stored]


def _inputs(
    graph: Message, batch: int | None, constants: Constants
) -> tuple[Recorder, dict[str, Value]]:
    """Several inputs are numbered one after the other, each in row-major order."""
    inputs = [(info, _input_shape(info)) for info in _free_inputs(graph)]
    if batch:
        inputs = [(info, [1, *shape[1:]]) for info, shape in inputs]
    if not inputs:
        raise InputError("the graph has no input")
    recorder, first = Recorder(sum(math.prod(shape) for _, shape in inputs), constants), 0
    values: dict[str, Value] = {}
    for info, shape in inputs:
        with blaming(f"input {info.name!r}"):
            units = np.arange(first, first + math.prod(shape)).reshape(shape)
            _define(values, info.name, Signal(units))
        first += units.size
        recorder.uses_float64 |= info.type.tensor_type.elem_type == DOUBLE
    return recorder, values


def _input_shape(info: Message) -> list[int]:
    declared = info.type.tensor_type
    sizes = [dimension.dim_value for dimension in declared.shape.dim]
    with blaming(f"input {info.name!r}"):
        if declared.elem_type not in (FLOAT, DOUBLE):
            raise InputError(f"it is {element_type(declared.elem_type)}; export it as float32")
        if not declared.HasField("shape") or min(sizes[1:], default=1) < 1:
            raise InputError("only its first axis, the batch, may have no fixed size; fix the rest")
    return [max(size, 1) for size in sizes]


def _walk(
    graph: Message, opset: int, recorder: Recorder, values: dict[str, Value], plan: _Plan
) -> None:
    faults, look_alikes = RuntimeFaults(graph), LookAlikes()
    order, known, batch = running_order(graph.node), operators(), plan.batch
    final = heads.final_softmaxes(graph, order) if plan.cuts_softmax else set()
    for position in order:
        proto = graph.node[position]
        name = _operator_name(proto)
        recorder.node = f"{_place(graph, position)} ({name})"
        with blaming(recorder.node):
            operands = [_look_up(values, operand) if operand else None for operand in proto.input]
            node = Node(proto, operands, opset, recorder, batch)
            results = _apply(heads.cut_softmax if position in final else known[name], node)
            faults.inspect(node)
            look_alikes.inspect(node, results)
            if batch:
                batches.require_rows_apart(node, results)
            # An output left over, such as Dropout's mask, stays undefined: reading it is refused.
            for output, value in zip(proto.output, results, strict=False):
                _define(values, output, value)


def _look_up(values: dict[str, Value], name: str) -> Value:
    if name not in values:
        raise InputError(f"nothing supported before it gives {name!r}; export the model again")
    return values[name]


def _apply(operator: Operator, node: Node) -> list[Value]:
    if decision := heads.repackage(node):
        return [decision]
    if (truth := conditions.arithmetic_on_truth(node)) is not None:
        return [truth]
    result = operator(node)
    if node.unread:
        raise NotInOpsetError(f"the attribute {min(node.unread)!r} is not supported")
    if len(node.operands) > node.operands_read:
        raise NotInOpsetError(f"{len(node.operands)} operands are more than is supported")
    is_fixed = all(x.is_fixed for x in node.operands if isinstance(x, Signal))
    results = result if isinstance(result, list) else [result]
    return [replace(y, is_fixed=is_fixed) if isinstance(y, Signal) else y for y in results]


def _outputs(
    graph: Message, recorder: Recorder, values: dict[str, Value]
) -> tuple[Signal, Decision | None]:
    """All outputs as one row or, if the graph ends in a head, the scores that it reads."""
    recorder.node = "the output"
    with blaming(recorder.node):
        results = [_look_up(values, info.name) for info in graph.output]
        for result in results:
            if isinstance(result, Comparison):
                raise InputError(
                    f"it is the result of {result.node}, which jumps; export the values that "
                    "are compared, and state the comparison in the claim"
                )
        signals = [r.scores if isinstance(r, Decision) else recorder.signal(r) for r in results]
        recorder.reserve([sum(signal.units.size for signal in signals)])
        rows = [signal.units.ravel() for signal in signals]
        if not all(row.size for row in rows):
            raise InputError("it is empty")
        decisions = [result for result in results if isinstance(result, Decision)]
        if not decisions:
            return Signal(np.concatenate(rows)), None
        if not all(np.array_equal(row, rows[0]) for row in rows):
            raise InputError(
                f"{decisions[0].head} gives only some of the outputs; export the model without it"
            )
    if all(decision.is_class for decision in decisions):  # no softmax on the way is an output
        return Signal(rows[0]), replace(decisions[0], head="ArgMax")
    return Signal(rows[0]), decisions[0]


def _cut_head(graph: Message, values: dict[str, Value], scores: str) -> None:
    for index in reversed(range(len(graph.node))):
        if any(isinstance(values.get(name), Decision) for name in graph.node[index].output):
            del graph.node[index]
    del graph.output[:]
    graph.output.add(name=scores)
