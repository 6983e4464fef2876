"""One reading of an ONNX graph: its tensors and operations, lowered as onnxruntime runs them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from netproof.formats.onnx import free_batch
from netproof.formats.onnx.coded_ends import CODE_ELEMENTS, CodedInputs, real_outputs
from netproof.formats.onnx.file import ModelFile
from netproof.formats.onnx.labels import keep_classes, one_hot_groups, require_distinct_names
from netproof.formats.onnx.nodes import add_node, operations_of
from netproof.formats.onnx.outputs import feed_one_row, feeding
from netproof.formats.onnx.schema import Message, ModelProto, fresh_prefix
from netproof.formats.onnx.tensors import to_array
from netproof.formats.onnx.whole_inputs import WHOLE_TYPES, whole_coding, whole_inputs
from netproof.lowering import batches
from netproof.lowering.constants import Constants
from netproof.lowering.node import Codes, Decision, NodeValue, Unread, Whole
from netproof.lowering.operation import DOUBLE, FLOAT, element_type, has_four_bits
from netproof.lowering.operators.catalogue import QUANTISED
from netproof.lowering.places import PairedProducts, TensorRead
from netproof.lowering.quantised.grids import Grids
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import Signal, UnitNumbers
from netproof.lowering.walk import GraphWalk, blaming
from netproof.model.errors import InputError
from netproof.model.maps import NOTHING
from netproof.model.network import Network
from netproof.runtimes.folding import assemble
from netproof.runtimes.model import FLOAT64_REFUSAL, Model
from netproof.runtimes.onnxruntime.codes import CodedEnds
from netproof.runtimes.onnxruntime.faults import FalseFusions, RuntimeFaults
from netproof.runtimes.onnxruntime.kernels import Kernels
from netproof.runtimes.onnxruntime.propagation import only_quantised
from netproof.runtimes.onnxruntime.runtime import OnnxRuntime
from netproof.runtimes.onnxruntime.tensors import OnnxFile


class Plan(NamedTuple):
    """One way to read a graph."""

    batch: int | None = None  # the size of a fixed batch, of which one row is read
    cuts_softmax: bool = True  # if it is final
    covers_float_biases: bool = True  # between quantisers. Certificates were once made without


@np.errstate(all="ignore")
def read_graph(
    file: ModelFile,
    opset: int,
    plan: Plan,
    constants: Constants,
    read_whole: Callable[[bytes], Model],
) -> Model:
    """`read_whole` reads another model, with no head cut off and no batch cut to a row."""
    graph, content, batch = file.model.graph, file.content, plan.batch
    inputs = CodedInputs(graph, free_inputs(graph))
    walk = _started(graph, inputs, opset, batch, constants)
    recorder, values = walk.recorder, walk.values
    given_inputs = list(values.values())
    for tensor, raw_data in zip(graph.initializer, file.weights, strict=True):
        with blaming(f"tensor {tensor.name!r}"):
            walk.define(tensor.name, to_array(tensor, raw_data))
    _read_nodes(graph, inputs, walk, plan)
    codings = tuple(inputs.codings(walk))
    outputs, given = real_outputs(graph, walk)
    results, decision = walk.outputs(outputs, partial(require_distinct_names, graph))
    wholes = whole_inputs(recorder, given_inputs, results)
    taken = tuple(
        whole_coding(x, wholes) if isinstance(x, Whole) else coding
        for x, coding in zip(given_inputs, codings, strict=True)
    )
    assembly = assemble(recorder, results)
    ends = [decision.scores] if decision else [values[name] for name in outputs]
    read = list(tensors_read(graph, values, assembly.places))
    if decision or batch:
        runnable = ModelProto.FromString(content)
        if decision:
            keep_classes(runnable)
            _cut_head(runnable.graph, walk, decision)
        if decision and decision.maker and not decision.scores_name:
            places = np.asarray(assembly.places[decision.scores.units])
            name, maker = runnable.graph.output[0].name, decision.maker.description
            read.append(TensorRead(name, maker, places))
        if batch:
            batches.require_rows(ends)
            feed_one_row(runnable.graph, free_inputs(runnable.graph), batch)
            recorder.notes[batches.NOTE.format(batch)] = None
        content = runnable.SerializeToString()
    is_float64 = recorder.uses_float64 and not constants.widened
    runnable_file = OnnxFile(
        content,
        is_one_row=bool(batch),
        ends=CodedEnds(taken, () if decision else tuple(given)),
        tensors_read=tuple(read),
        paired_products=paired_products(recorder, assembly.places),
    )
    model = Model(
        Network(recorder.steps[0].units, assembly.layers),
        OnnxRuntime(runnable_file),
        head=decision.head if decision else None,
        ending=decision.ending if decision and decision.head != "ZipMap" else None,
        float32_refusal=(
            FLOAT64_REFUSAL if is_float64 else recorder.float32_refusal or assembly.float32_refusal
        ),
        assumptions=frozenset(recorder.assumptions),
        input_shapes=tuple(map(_shape, given_inputs)),
        output_shapes=tuple(map(_shape, ends)),
        notes=tuple(recorder.notes),
        whole_inputs=wholes,
        one_hot=one_hot_groups(file.model, recorder.steps[0].units),
    )
    return free_batch.for_any_batch(model, graph, read_whole) if recorder.may_mix_rows else model


def _cut_head(graph: Message, walk: GraphWalk, decision: Decision) -> None:
    """Make the scores the only output. If the file has them only as codes, they are dequantised."""
    scores = decision.scores_name
    if not scores:
        assert decision.maker is not None
        scores = _without_transform(graph, decision.maker.outputs)
    is_given = any(scores in node.output for node in graph.node)
    for operation in () if is_given else walk.added:
        if operation.outputs == (scores,):
            add_node(graph, operation)
    for index in reversed(range(len(graph.node))):
        node = graph.node[index]
        is_head = any(isinstance(walk.values.get(name), Decision) for name in node.output)
        if is_head and node.op_type != "LinearClassifier":
            del graph.node[index]
    del graph.output[:]
    graph.output.add(name=scores)


def _without_transform(graph: Message, outputs: Sequence[str]) -> str:
    """Make that LinearClassifier give its scores, as the graph's last node. Returns their name."""
    name = f"{fresh_prefix(graph)}scores"
    node = next(node for node in graph.node if tuple(node.output) == outputs)
    node.output[:] = [f"{name}/label", name]
    for attribute in node.attribute:
        if attribute.name == "post_transform":
            attribute.s = b"NONE"
    needed = feeding(graph.node, [name])
    for index in reversed(range(len(graph.node))):
        if index not in needed:
            del graph.node[index]
    return name


def _shape(value: NodeValue) -> tuple[int, ...]:
    assert not isinstance(value, Decision | Unread)
    return value.shape


def free_inputs(graph: Message) -> list[Message]:
    stored = {tensor.name for tensor in graph.initializer}  # old files list these as inputs too
    return [info for info in graph.input if info.name not in stored]


def _started(
    graph: Message, coded: CodedInputs, opset: int, batch: int | None, constants: Constants
) -> GraphWalk:
    declared = free_inputs(graph)
    inputs = list(zip(coded.names, map(input_shape, declared), strict=True))
    is_free = any(map(free_batch.has_free_batch, declared))
    elements = {info.name: info.type.tensor_type.elem_type for info in declared}
    types = {
        name: WHOLE_TYPES[element]
        for name, element in elements.items()
        if element in WHOLE_TYPES and (element not in CODE_ELEMENTS or name in coded.unscaled)
    }
    walk = GraphWalk(inputs, constants, opset, batch, is_free, _has_float64(graph), types)
    walk.recorder.uses_float64 = any(x.type.tensor_type.elem_type == DOUBLE for x in declared)
    return walk


def _has_float64(graph: Message) -> bool:
    attributes = [(node.op_type, a) for node in graph.node for a in node.attribute]
    types = [tensor.data_type for tensor in graph.initializer]
    types += [info.type.tensor_type.elem_type for info in graph.input]
    types += [a.i if (name, a.name) == ("Cast", "to") else a.t.data_type for name, a in attributes]
    return DOUBLE in types


def input_shape(info: Message) -> list[int]:
    declared = info.type.tensor_type
    sizes = [dimension.dim_value for dimension in declared.shape.dim]
    with blaming(f"input {info.name!r}"):
        if declared.elem_type not in (FLOAT, DOUBLE, *WHOLE_TYPES):
            raise InputError(f"it is {element_type(declared.elem_type)}; export it as float32")
        if not declared.HasField("shape") or min(sizes[1:], default=1) < 1:
            raise InputError("only its first axis, the batch, may have no fixed size; fix the rest")
    return [max(size, 1) for size in sizes]


def _read_nodes(graph: Message, inputs: CodedInputs, walk: GraphWalk, plan: Plan) -> None:
    operations, order = inputs.with_quantisers()
    walk.inspectors += [RuntimeFaults(graph).inspect, FalseFusions().inspect]
    if any(operation.full_name in QUANTISED for operation in operations):
        kernels = Kernels(grids := Grids(walk.recorder), plan.covers_float_biases)
        walk.inspectors.append(kernels.inspect)
        walk.allow_quantised(grids, kernels.blur_for, fresh_prefix(graph))
    walk.read(operations, order, plan.cuts_softmax)


def tensors_read(
    graph: Message, values: Mapping[str, NodeValue], places: UnitNumbers
) -> Iterator[TensorRead]:
    """Where the network holds the file's tensors, once its steps have become layers."""
    doomed = only_quantised(graph)
    for operation in operations_of(graph):
        maker = operation.description
        for name in operation.outputs:
            if isinstance(x := values.get(name), Whole) and x.is_text:
                continue
            if isinstance(x, Signal):
                yield TensorRead(
                    name, maker, np.asarray(places[x.units]), may_be_quantised=name in doomed
                )
            elif isinstance(x, Codes) and not has_four_bits(x.dtype):  # NumPy cannot be given those
                grid = x.scale.astype(np.float64), x.zero.astype(np.float64)
                yield TensorRead(name, maker, np.asarray(places[x.values.units]), *grid)


def paired_products(recorder: Recorder, places: UnitNumbers) -> tuple[PairedProducts, ...] | None:
    found = []
    for products in recorder.paired_products:
        if products is None:
            return None
        own = places[products.operands]
        found.append(products._replace(operands=np.where(own % 2, NOTHING, own // 2)))
    return tuple(found)
