"""Tiny random models on two inputs, quantised by onnxruntime itself, and every run of them."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import onnxruntime
from models.graphs import Graph
from onnxruntime import quantization as q

MICROSOFT = {"domain": "com.microsoft"}


def dense(g, x, inputs, outputs):
    return g.Gemm(x, g.random(outputs, inputs), g.random(outputs), transB=1)


def image(g, channels=2):
    return g.Reshape(dense(g, g.x, 2, 16 * channels), [-1, channels, 4, 4])


def conv(g, x, inputs=2, outputs=2, **settings):
    return g.Conv(x, g.random(outputs, inputs, 3, 3), g.random(outputs), pads=[1] * 4, **settings)


def mlp(g):
    return dense(g, g.Relu(dense(g, g.Relu(dense(g, g.x, 2, 6)), 6, 5)), 5, 2)


def matmuls(g):
    hidden = g.Clip(g.Add(g.MatMul(g.x, g.random(2, 6)), g.random(6)), -0.25, 0.8)
    return g.Add(g.MatMul(hidden, g.random(6, 2)), g.random(2))


def scaled(g):
    x = g.Div(g.Sub(g.x, g.random(2)), g.random(2, low=0.5))
    return g.Neg(dense(g, g.Relu(dense(g, x, 2, 6)), 6, 2))


def shortcut(g):
    first = g.Relu(dense(g, g.x, 2, 5))
    return dense(g, g.Relu(g.Add(dense(g, first, 5, 5), first)), 5, 2)


def branches(g):
    parts = g.LeakyRelu(dense(g, g.x, 2, 3), alpha=0.2), g.Sigmoid(dense(g, g.x, 2, 4))
    return dense(g, g.Tanh(dense(g, g.Concat(*parts, axis=1), 7, 4)), 4, 2)


def max_pool(g):
    pooled = g.MaxPool(g.Relu(conv(g, image(g))), kernel_shape=[2, 2], strides=[2, 2])
    return dense(g, g.Flatten(pooled), 8, 2)


def average_pool(g):
    pooled = g.AveragePool(g.Relu(conv(g, image(g))), kernel_shape=[2, 2], strides=[2, 2])
    return dense(g, g.Flatten(pooled), 8, 2)


def depthwise(g):
    x = image(g)
    mixed = g.Add(conv(g, g.Mul(x, g.random(2, 1, 1)), 1, 2, group=2), x)
    return dense(g, g.Flatten(g.GlobalAveragePool(g.Relu(mixed))), 2, 2)


def moved(g):
    x = g.Pad(g.Transpose(image(g), perm=[0, 1, 3, 2]), [0, 0, 1, 0, 0, 0, 0, 1])
    left, right = g.Split(g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2]), axis=1, outputs=2)
    return dense(g, g.Flatten(g.Add(left, right)), 4, 2)


SHAPES = mlp, matmuls, scaled, shortcut, branches, max_pool, average_pool, depthwise, moved
I8, U8 = q.QuantType.QInt8, q.QuantType.QUInt8
FORMS = {
    "qdq": {},
    "qdq_channels": {"per_channel": True, "activation_type": U8, "reduce_range": True},
    "qdq_symmetric": {"extra_options": {"ActivationSymmetric": True, "AddQDQPairToWeight": True}},
    "operators": {
        "quant_format": q.QuantFormat.QOperator,
        "activation_type": U8,
        "weight_type": U8,
    },
    "operators_channels": {
        "quant_format": q.QuantFormat.QOperator,
        "activation_type": U8,
        "per_channel": True,
        "reduce_range": True,
    },
}


class Calibration(q.CalibrationDataReader):
    def __init__(self, shape):
        self.points = iter(np.random.default_rng(0).uniform(-1, 1, (40, *shape)).astype("f"))

    def get_next(self):
        return next(({"x": x} for x in self.points), None)


def float_model(shape, seed=0, inputs=2):
    g = Graph(["batch", inputs], opset=17, seed=seed)
    model = g.model(output := shape(g))
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info(output, 1, ["batch", None]))
    return model


def quantised(model, form="qdq", **settings):
    width = model.graph.input[0].type.tensor_type.shape.dim[1].dim_value
    logging.disable(logging.WARNING)  # it advises to optimise first
    with TemporaryDirectory() as folder:
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save(model, source)
        try:
            q.quantize_static(source, target, Calibration([1, width]), **FORMS[form] | settings)
        finally:
            logging.disable(logging.NOTSET)
        return onnx.load(target)


def run(model, points, optimises, settings=("session.x64quantprecision",)):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    for setting in settings:
        options.add_session_config_entry(setting, "1")
    if not optimises:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {"x": np.asarray(points, np.float32)})[0]


def every_code(bounds, pitch):
    """More than one point for each pair of codes, with the region's ends."""
    axes = [
        np.linspace(a, b, int(1.5 * (b - a) / step) + 2)
        for (a, b), step in zip(bounds, pitch, strict=True)
    ]
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2).astype(np.float32)
