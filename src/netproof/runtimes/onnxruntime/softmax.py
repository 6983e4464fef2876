"""A classifier's final softmax put back as layers, for claims on the values that it gives."""

from dataclasses import replace

import numpy as np

from netproof.formats.onnx.schema import Message, ModelProto, fresh_prefix
from netproof.lowering.constants import Constants, Precision
from netproof.lowering.ending import Ending, Quantiser
from netproof.lowering.operation import DOUBLE, FLOAT, INT8, UINT8, AttributeType
from netproof.lowering.operators.softmax import ALONG_LAST_AXIS
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import Signal
from netproof.model.errors import InputError
from netproof.model.maps import Numbers, Sparse
from netproof.model.network import Layer, Network
from netproof.runtimes.folding import assemble
from netproof.runtimes.model import Evaluation, Model
from netproof.runtimes.onnxruntime.runtime import OnnxRuntime, file_of
from netproof.runtimes.onnxruntime.sessions import run_model
from netproof.runtimes.onnxruntime.tensors import OnnxFile

_HEADROOM = 148  # QLinearSoftmax keeps each power under binary32's largest over e^5 times the width


def with_softmax(model: Model) -> Model:
    """For a model whose ending has a softmax. It keeps its `ending`, but has no `head`."""
    ending, file, network = model.ending, file_of(model), model.network
    assert ending is not None and file is not None
    tail = (
        replace(layer, sources=tuple(len(network.layers) + s for s in layer.sources))
        for layer in _layers(ending, model.outputs)
    )
    content = _ending_in(ending, ModelProto.FromString(file.content))
    return replace(
        model,
        network=replace(network, layers=(*network.layers, *tail)),
        runtime=OnnxRuntime(replace(file, content=content)),
        head=None,
        float32_refusal=model.float32_refusal or kernel_doubt(model),
        notes=(*model.notes, f"The outputs are those of the model's final {ending.name}."),
    )


def softmax_of_scores(model: Model) -> Model:
    """The final softmax as a model of its own, whose inputs are this one's outputs."""
    assert model.ending is not None
    return replace(_alone(model.ending, model.outputs), float32_refusal=kernel_doubt(model))


def run_softmax(operator: str, scores: Numbers) -> Numbers:
    """What onnxruntime's operator for an ending makes of one row of scores, in their own type."""
    proto = _of_scores(FLOAT if scores.dtype == np.float32 else DOUBLE, len(scores))
    proto.graph.node.add(op_type=operator, input=["scores"], output=["y"])
    proto.graph.output.add(name="y")
    return run_model(proto.SerializeToString(), scores)[1]


def _of_scores(element: int, *shape: int) -> Message:
    proto = ModelProto(ir_version=8)
    proto.opset_import.add(domain="", version=13)
    declared = proto.graph.input.add(name="scores").type.tensor_type
    declared.elem_type = element
    for size in shape:
        declared.shape.dim.add(dim_value=size)
    return proto


def _alone(ending: Ending, width: int, scores: Quantiser | None = None) -> Model:
    """From the scores to the values. With a quantiser for those, onnxruntime runs it on codes."""
    proto = _of_scores(FLOAT, 1, width)
    proto.graph.output.add(name=_quantised(proto.graph, "scores", scores) if scores else "scores")
    runtime = OnnxRuntime(OnnxFile(_ending_in(ending, proto, is_row=True)))
    return Model(Network(width, _layers(ending, width)), runtime)


def kernel_doubt(model: Model) -> str | None:
    """Why onnxruntime's QLinearSoftmax may not follow the model's ending, if it may not. Whether
    it wraps an int8 code that should saturate is tried on the installed one."""
    ending, width = model.ending, model.outputs
    if not (ending and (quantiser := ending.quantiser) and model.network.is_quantised):
        return None
    if quantiser.kernel_factor > _HEADROOM * width:
        return "the scale of the final Softmax is so small that onnxruntime's kernel may overflow"
    fused = _alone(ending, width, Quantiser(1.0, -128, 127, quantiser.is_signed))
    try:
        certain = fused.run(100 * np.eye(1, width, dtype=np.float32), Evaluation.NATIVE)[0, 0]
    except InputError as error:
        return f"the final Softmax could not be tried: {error}"
    if round(certain / quantiser.step) < min(quantiser.kernel_factor, quantiser.greatest):
        return "this onnxruntime wraps the codes of a final int8 Softmax; upgrade it, or use uint8"
    return None


def _layers(ending: Ending, width: int) -> tuple[Layer, ...]:
    recorder = Recorder(width, Constants(Precision.NONE))
    recorder.node = f"the final {ending.softmax}"
    outputs = ALONG_LAST_AXIS[str(ending.softmax)](recorder, Signal(np.arange(width)))
    layers = assemble(recorder, outputs).layers
    if not (quantiser := ending.quantiser):
        return layers
    blur = abs(1 - quantiser.kernel_factor * quantiser.step)
    parameters = np.array([quantiser.step, quantiser.least, quantiser.greatest, 0, blur])
    each = Sparse.gathering(np.arange(width)[:, None], np.ones(1), width)
    codes = Layer((len(layers),), each, np.zeros(width), "quantise", parameters, node=recorder.node)
    return (*layers, codes)


def _ending_in(ending: Ending, model: Message, is_row: bool = False) -> bytes:
    name, prefix = model.graph.output[0].name, fresh_prefix(model.graph)
    steps = [("Flatten", 0), (str(ending.softmax), 1)]  # which means the same in every opset
    for operator, axis in steps[is_row:]:
        node = model.graph.node.add(op_type=operator, input=[name], output=[prefix + operator])
        if operator != "Sigmoid":
            node.attribute.add(name="axis", i=axis, type=AttributeType.INT)
        name = prefix + operator
    quantiser = ending.quantiser
    model.graph.output[0].name = _quantised(model.graph, name, quantiser) if quantiser else name
    return bytes(model.SerializeToString())


def _quantised(graph: Message, name: str, quantiser: Quantiser) -> str:
    """Adds a quantiser and a dequantiser, and returns the name of their result."""
    scale, zero, codes, values = (f"{name}/{part}" for part in ("scale", "zero", "codes", "values"))
    kind, lowest = (INT8, -128) if quantiser.is_signed else (UINT8, 0)
    graph.initializer.add(name=scale, data_type=FLOAT, float_data=[quantiser.step])
    graph.initializer.add(name=zero, data_type=kind, int32_data=[lowest - quantiser.least])
    graph.node.add(op_type="QuantizeLinear", input=[name, scale, zero], output=[codes])
    graph.node.add(op_type="DequantizeLinear", input=[codes, scale, zero], output=[values])
    return values


def computes_softmax(network: Network) -> bool:
    """Whether any output is that of a softmax among its layers, or its logarithm, at most moved or
    rescaled."""
    reached = {len(network.layers)}
    for number, layer in reversed(list(enumerate(network.layers, start=1))):
        if number not in reached:
            continue
        reads = [network.layers[source - 1].activation for source in layer.sources if source]
        if layer.activation in ("softmax", "log_sum_exp") or "log_sum_exp" in reads:
            return True
        if (layer.curve.is_linear or layer.curve.is_stepped) and layer.map.terms.max() <= 1:
            reached.update(layer.sources)
    return False
