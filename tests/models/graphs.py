"""Small ONNX graphs, written with the `onnx` package and run by onnxruntime itself."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from netproof.formats.onnx.reader import read_onnx
from netproof.model.maps import Dense
from netproof.model.network import Activation, Layer, Network

EXPORTED = Path(__file__).parent / "exported"
EXPECTED = json.loads((EXPORTED / "expected.json").read_text())


class Graph:
    """`g = Graph([1, 4]); y = g.Relu(g.MatMul(g.x, g.random(4, 2)))`. Lists become constants."""

    x = "x"

    def __init__(self, shape, opset=18, element=TensorProto.FLOAT, seed=0):
        self.shape, self.opset, self.element = shape, opset, element
        self.generator = np.random.default_rng(seed)
        self.nodes, self.constants = [], []
        self.inputs = [helper.make_tensor_value_info("x", element, shape)]

    def random(self, *shape, low=-1.0, high=1.0):
        return np.asarray(self.generator.uniform(low, high, shape), np.float32)

    def statistics(self, width):
        """Scale, bias, mean and variance, for BatchNormalization."""
        return *(self.random(width) for _ in range(3)), self.random(width, low=0.1)

    def __getattr__(self, operator):
        def add_node(*operands, outputs=1, **attributes):
            names = [f"t{len(self.nodes)}_{n}" for n in range(outputs)]
            inputs = [self._name(operand) for operand in operands]
            self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
            return names if outputs > 1 else names[0]

        return add_node

    def _name(self, operand):
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand)
        if array.dtype == np.float64 and not isinstance(operand, np.ndarray):
            array = array.astype(np.float32)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def model(self, *outputs):
        declared = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, declared, self.constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("ai.onnx.ml", 2)]
        if any(node.domain == "com.microsoft" for node in self.nodes):
            opsets.append(helper.make_opsetid("com.microsoft", 1))
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)

    def read(self, *outputs):
        return read_onnx(self.model(*outputs).SerializeToString(), Path())


def session(model, optimised_path=None, optimises=True):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.optimized_model_filepath = str(optimised_path or "")
    if not optimises:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def bits(values):
    """Every NaN counts as the same one."""
    values = np.asarray(values, np.float32)
    return np.where(np.isnan(values), np.float32("nan"), values).view(np.uint32).tolist()


def every_activation(seed=0, leave_out=()):
    """A network with a layer for each activation, each also reading the input. A step would hide
    the layers before it, so there is none."""
    random = np.random.default_rng(seed)
    parameters = {
        Activation.LEAKY_RELU: [[0.1], [-0.7], [3]],
        Activation.CLIP: [[-0.3, 0.4], [-np.inf, 0.1], [0, np.inf]],
        Activation.DIVIDE: [[0.7], [-3], [1.1]],
        Activation.STANDARDISE: [[0.6, 1e-5], [2, 1e-5], [0.1, 1e-5]],
    }
    layers = []
    for activation in (kind for kind in Activation if kind not in (*leave_out, Activation.STEP)):
        sources = (len(layers), 0) if layers else (0,)
        weights = np.float32(random.uniform(-1, 1, (3, 6 if layers else 3)))
        bias = np.float32(random.uniform(-1, 1, 3))
        table = np.float32(parameters.get(activation, []))
        layers.append(Layer(sources, Dense(weights), bias, activation, table))
    return Network(3, tuple(layers))
