"""A classifier with its final softmax put back, for claims on its probabilities."""

from dataclasses import replace

import numpy as np

from netproof.formats.onnx.constants import Constants, Precision
from netproof.formats.onnx.layers import assemble
from netproof.formats.onnx.outputs import fresh_prefix
from netproof.formats.onnx.schema import AttributeType, Model
from netproof.formats.onnx.softmax import ALONG_LAST_AXIS
from netproof.formats.onnx.steps import Recorder, Signal
from netproof.model.network import Network


def with_softmax(network: Network) -> Network:
    """For a network whose `head` is a Softmax or a LogSoftmax."""
    head, last = str(network.head), len(network.layers)
    recorder = Recorder(network.outputs, Constants(Precision.NONE))
    recorder.node = f"the final {head}"
    outputs = ALONG_LAST_AXIS[head](recorder, Signal(np.arange(network.outputs)))
    tail = (
        replace(layer, weights=layer.map, sources=tuple(last + s for s in layer.sources))
        for layer in assemble(recorder, outputs).layers
    )
    return replace(
        network,
        layers=(*network.layers, *tail),
        head=None,
        onnx=network.onnx and _ending_in(head, network.onnx),
        notes=(*network.notes, f"The outputs are those of the model's final {head}."),
    )


def _ending_in(head: str, content: bytes) -> bytes:
    model = Model.FromString(content)
    name, prefix = model.graph.output[0].name, fresh_prefix(model.graph)
    for operator, axis in ("Flatten", 0), (head, 1):  # which means the same in every opset
        node = model.graph.node.add(op_type=operator, input=[name], output=[prefix + operator])
        node.attribute.add(name="axis", i=axis, type=AttributeType.INT)
        name = prefix + operator
    model.graph.output[0].name = name
    return bytes(model.SerializeToString())
