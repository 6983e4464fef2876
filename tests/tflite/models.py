"""Small random `.tflite` files, and runs of them on the makers' own interpreters."""

import itertools
import math

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from tflite_micro import runtime as micro

RUNTIMES = "tflite-micro", "litert"
NONE, RELU, RELU1, RELU6, TANH = range(5)
SAME, VALID = range(2)


class Net:
    """Tensors are numbers. `kind` is that of the activations, int8 or float32, and `ends` that of
    the model's input and output. Values stay within about -2 to 2."""

    def __init__(self, shape, kind="int8", seed=0, ends=None):
        self.random, self.kind, self.ends = np.random.default_rng(seed), kind, ends or kind
        self.graph, self.model = schema.SubGraphT(), schema.ModelT()
        self.graph.tensors, self.graph.operators, self.graph.inputs = [], [], []
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []
        self.x = self.input(shape)

    def input(self, shape):
        scale, zero = self.grid(1)
        given = self.tensor(shape, self.ends, scale, zero + 128 * (self.ends == "uint8"))
        self.graph.inputs.append(given)
        if self.ends == self.kind:
            return given
        return self.add("QUANTIZE", [given], self.tensor(shape, self.kind, scale, zero))

    def grid(self, reach):
        return reach / 128 * self.random.uniform(0.9, 1.3), int(self.random.integers(-20, 20))

    def tensor(self, shape, kind=None, scale=None, zero=0, values=None, axis=0):
        tensor, kind = schema.TensorT(), kind or self.kind
        tensor.shape, tensor.type = list(shape), getattr(schema.TensorType, kind.upper())
        tensor.name = f"t{len(self.graph.tensors)}"
        if scale is not None and kind != "float32":
            tensor.quantization = coding = schema.QuantizationParametersT()
            coding.scale, coding.quantizedDimension = np.ravel(scale).astype(np.float32), axis
            coding.zeroPoint = np.full(np.size(scale), zero, np.int64)
        if values is not None:
            self.model.buffers.append(buffer := schema.BufferT())
            buffer.data = np.frombuffer(np.asarray(values, kind).tobytes(), np.uint8)
            tensor.buffer = len(self.model.buffers) - 1
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def shape(self, x):
        return tuple(self.graph.tensors[x].shape)

    def coding(self, x):
        coding = self.graph.tensors[x].quantization
        return (coding.scale[0], int(coding.zeroPoint[0])) if coding else (1.0, 0)

    def result(self, shape, activation=NONE):
        scale, zero = self.grid(2)
        return self.tensor(
            shape, None, *((scale / 2, -128) if activation == RELU else (scale, zero))
        )

    def like(self, x, shape):
        return self.tensor(shape, None, *self.coding(x))

    def whole(self, values):
        return self.tensor(np.shape(values), "int32", values=values)

    def constant(self, shape):
        if self.kind == "float32":
            return self.tensor(shape, values=self.random.uniform(-1, 1, shape))
        return self.tensor(shape, None, *self.grid(1), self.random.integers(-128, 128, shape))

    def add(self, name, inputs, outputs, table=None, intermediates=(), **options):
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, name)
        code.deprecatedBuiltinCode, code.version = min(code.builtinCode, 127), 1
        operator.opcodeIndex = len(self.model.operatorCodes)
        operator.inputs, operator.outputs = inputs, np.ravel(outputs).tolist()
        operator.intermediates = list(intermediates)
        if table:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{table}Options")
            operator.builtinOptions = getattr(schema, f"{table}OptionsT")()
            vars(operator.builtinOptions).update(options)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return outputs

    def weights(self, x, shape, axis=0, by_channel=True, gain=3.0):
        """With their bias."""
        outputs, reach = shape[axis], gain / math.sqrt(math.prod(shape) / shape[axis])
        bias = self.random.uniform(-0.3, 0.3, outputs)
        if self.kind == "float32":
            values = self.random.uniform(-reach, reach, shape)
            return self.tensor(shape, values=values), self.tensor([outputs], values=bias)
        scales = np.float32(reach / 127 * self.random.uniform(0.5, 1, outputs if by_channel else 1))
        codes, steps = self.random.integers(-127, 128, shape), scales * self.coding(x)[0]
        return (
            self.tensor(shape, None, scales, 0, codes, axis),
            self.tensor([outputs], "int32", steps, 0, np.rint(bias / steps)),
        )

    def dense(self, x, units, activation=NONE, by_channel=True, keeps_axes=False):
        width = self.shape(x)[-1] if keeps_axes else math.prod(self.shape(x))
        y = self.result([*(self.shape(x)[:-1] if keeps_axes else [1]), units], activation)
        inputs = [x, *self.weights(x, (units, width), 0, by_channel)]
        options = {"fusedActivationFunction": activation, "keepNumDims": keeps_axes}
        return self.add("FULLY_CONNECTED", inputs, y, "FullyConnected", **options)

    def slid(self, x, kernel, stride, padding, dilation=1):
        spans = [1 if padding == SAME else (k - 1) * dilation + 1 for k in kernel]
        sizes = [
            (n - span) // stride + 1 for n, span in zip(self.shape(x)[1:3], spans, strict=True)
        ]
        return sizes, {"padding": padding, "strideH": stride, "strideW": stride}

    def conv(self, x, channels, kernel, activation=RELU, stride=1, padding=SAME, dilation=1):
        """A negative number of channels is the multiplier of a depthwise one."""
        (sizes, options), given = self.slid(x, kernel, stride, padding, dilation), self.shape(x)[3]
        options |= {"dilationHFactor": dilation, "dilationWFactor": dilation}
        options["fusedActivationFunction"] = activation
        if channels > 0:
            inputs = [x, *self.weights(x, (channels, *kernel, given))]
            y = self.result([1, *sizes, channels], activation)
            return self.add("CONV_2D", inputs, y, "Conv2D", **options)
        inputs = [x, *self.weights(x, (1, *kernel, -channels * given), axis=3)]
        y, options["depthMultiplier"] = self.result([1, *sizes, -channels * given]), -channels
        return self.add("DEPTHWISE_CONV_2D", inputs, y, "DepthwiseConv2D", **options)

    def pool(self, name, x, kernel, stride, padding=VALID, activation=NONE):
        sizes, options = self.slid(x, kernel, stride, padding)
        options |= {"filterHeight": kernel[0], "filterWidth": kernel[1]}
        y = self.like(x, [1, *sizes, self.shape(x)[3]])
        return self.add(name, [x], y, "Pool2D", fusedActivationFunction=activation, **options)

    def binary(self, name, a, b, activation=NONE):
        y = self.result(np.broadcast_shapes(self.shape(a), self.shape(b)), activation)
        return self.add(name, [a, b], y, name.title(), fusedActivationFunction=activation)

    def reduce(self, name, x, axes, keeps=False):
        shape = np.zeros(self.shape(x)).sum(tuple(axes), keepdims=keeps).shape
        y = self.tensor(shape, None, *self.grid(1)) if name == "MEAN" else self.like(x, shape)
        return self.add(name, [x, self.whole(axes)], y, "Reducer", keepDims=keeps)

    def unary(self, name, x):
        grids = {"LOGISTIC": (1 / 256, -128), "SOFTMAX": (1 / 256, -128), "TANH": (1 / 128, 0)}
        y = self.tensor(self.shape(x), None, *grids.get(name, self.grid(2)))
        if name == "SOFTMAX":
            return self.add(name, [x], y, "Softmax", beta=1.0)
        if name == "LEAKY_RELU":
            return self.add(name, [x], y, "LeakyRelu", alpha=0.2)
        return self.add(name, [x], self.like(x, self.shape(x)) if name == "RELU6" else y)

    def reshape(self, x, shape):
        return self.add("RESHAPE", [x, self.whole(shape)], self.like(x, shape))

    def pad(self, x, pads):
        shape = np.add(self.shape(x), np.sum(pads, axis=1))
        return self.add("PAD", [x, self.whole(pads)], self.like(x, shape), "Pad")

    def transpose(self, x, order):
        shape = np.take(self.shape(x), order)
        return self.add("TRANSPOSE", [x, self.whole(order)], self.like(x, shape), "Transpose")

    def strided_slice(self, x, starts, stops, strides):
        shape = np.zeros(self.shape(x))[tuple(map(slice, starts, stops, strides))].shape
        inputs = [x, *map(self.whole, (starts, stops, strides))]
        return self.add("STRIDED_SLICE", inputs, self.like(x, shape), "StridedSlice")

    def concatenate(self, parts, axis):
        shape = np.concatenate([np.zeros(self.shape(x)) for x in parts], axis).shape
        y = self.like(parts[0], shape)
        return self.add("CONCATENATION", parts, y, "Concatenation", axis=axis)

    def split(self, x, count, axis):
        parts = [self.like(x, p.shape) for p in np.split(np.zeros(self.shape(x)), count, axis)]
        return self.add("SPLIT", [self.whole(axis), x], parts, "Split", numSplits=count)

    def lstm(self, x, units, cell_power=-13, cell_clip=10.0, gain=3.0):
        (_, steps, width), grid = self.shape(x), self.grid(0.8)
        hidden = self.tensor([1, units], None, *grid)
        cell = self.tensor([1, units], "int16" if self.kind == "int8" else None, 2.0**cell_power)
        self.graph.tensors[hidden].isVariable = self.graph.tensors[cell].isVariable = True
        w, biases = zip(*(self.weights(x, (units, width), 0, False) for _ in range(4)), strict=True)
        r = [self.weights(hidden, (units, units), 0, False, gain)[0] for _ in range(4)]
        inputs = [x, *w, *r, *[-1] * 3, *biases, -1, -1, hidden, cell, *[-1] * 4]
        inner = [self.tensor([0], "float32") for _ in range(4)] + [self.like(hidden, [0])]
        return self.add(
            "UNIDIRECTIONAL_SEQUENCE_LSTM",
            inputs,
            self.like(hidden, [1, steps, units]),
            "UnidirectionalSequenceLSTM",
            inner if self.kind == "int8" else (),
            fusedActivationFunction=TANH,
            cellClip=cell_clip,
        )

    def file(self, *outputs):
        self.graph.outputs = []
        for y in outputs:
            scale, zero = self.coding(y)
            if self.ends != self.kind:
                given = self.tensor(self.shape(y), self.ends, scale, zero + 128)
                y = self.add("QUANTIZE" if self.ends == "uint8" else "DEQUANTIZE", [y], given)
            self.graph.outputs.append(y)
        return packed(self.model)


def packed(model):
    builder = flatbuffers.Builder(0)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def unpacked(content):
    return schema.ModelT.InitFromPackedBuf(content, 0)


def _image(n, height=4, width=3, channels=2):
    return n.reshape(n.dense(n.x, height * width * channels), [1, height, width, channels])


def _residual(n):
    x = n.conv(_image(n), 2, (3, 3))
    y = n.binary("ADD", x, n.conv(x, 2, (1, 1), NONE), RELU)
    return n.dense(n.pool("AVERAGE_POOL_2D", y, (2, 2), 2, SAME), 2)


def _gated(n):
    x = _image(n)
    gate = n.unary("LOGISTIC", n.reduce("MEAN", x, [1, 2], keeps=True))
    y = n.binary("SUB", n.binary("MUL", x, gate), n.constant([2]))
    return n.dense(n.reduce("REDUCE_MAX", y, [1]), 2)


def _rearranged(n):
    x = n.conv(n.pad(_image(n), [[0, 0], [1, 0], [0, 2], [0, 0]]), 2, (2, 2), padding=VALID)
    left, right = n.split(n.transpose(x, [0, 2, 3, 1]), 2, 1)
    y = n.strided_slice(n.concatenate([right, left], 3), [0, 0, 0, 7], [1, 2, 2, 0], [1, 1, 1, -2])
    return n.dense(n.conv(y, 2, (2, 2), NONE), 2)


def _functions(n):
    x = n.dense(n.x, 4)
    for name in "LEAKY_RELU", "TANH", "RELU", "RELU6":
        x = n.dense(n.unary(name, x), 4)
    return n.dense(x, 2)


# Each goes from two inputs to two outputs, or to three probabilities.
SHAPES = {
    "dense": lambda n: n.dense(n.dense(n.dense(n.x, 8, RELU, False), 6, RELU6), 2),
    "convolutions": lambda n: n.dense(
        n.pool(
            "MAX_POOL_2D",
            n.conv(n.conv(_image(n), 3, (2, 2), dilation=2), -2, (3, 2), NONE, 2),
            (2, 2),
            1,
            SAME,
            RELU,
        ),
        2,
    ),
    "residual": _residual,
    "gated": _gated,
    "rearranged": _rearranged,
    "functions": _functions,
    "lstm": lambda n: n.dense(n.lstm(n.reshape(n.dense(n.x, 6), [1, 3, 2]), 3), 2),
    "classifier": lambda n: n.unary("SOFTMAX", n.dense(n.dense(n.x, 8, RELU), 3)),
}


def model(shape, kind="int8", seed=0, ends=None):
    net = Net([1, 2], kind, seed, ends)
    return net.file(SHAPES[shape](net))


def input_grid(content):
    """The scale and zero point of the input's codes, taken as int8."""
    graph = unpacked(content).subgraphs[0]
    given = graph.tensors[graph.inputs[0]]
    coding = given.quantization or graph.tensors[graph.operators[0].outputs[0]].quantization
    return coding.scale[0], int(coding.zeroPoint[0]) - 128 * (given.type == schema.TensorType.UINT8)


def every_point(content, bounds):
    """A point in the middle of each code whose middle is within the bounds, [n, inputs]."""
    scale, zero = input_grid(content)
    middles = (np.arange(-128, 128) - zero).astype(np.float32) * scale
    axes = [middles[(low <= middles) & (middles <= high)] for low, high in bounds]
    return np.array(list(itertools.product(*axes)), np.float32)


def run(content, points, runtime):
    """The outputs [n, outputs] in real units, each from the reset state."""
    lite = Interpreter(model_content=content)
    (given,), taken = lite.get_input_details(), lite.get_output_details()
    x = np.asarray(points, np.float32)
    if given["dtype"] != np.float32:
        (scale, zero), limits = given["quantization"], np.iinfo(given["dtype"])
        steps = (x / np.float32(scale)).astype(np.float64)
        x = np.clip(np.sign(steps) * np.floor(np.abs(steps) + 0.5) + zero, limits.min, limits.max)
    if runtime == "litert":
        lite.allocate_tensors()
    else:
        device = micro.Interpreter.from_bytes(content, arena_size=1_000_000)
    found = []
    for row in x.astype(given["dtype"]).reshape(-1, *given["shape"]):
        if runtime == "litert":
            lite.reset_all_variables()
            lite.set_tensor(given["index"], row)
            lite.invoke()
            found.append([lite.get_tensor(y["index"]).ravel() for y in taken])
        else:
            device.reset()
            device.set_input(row, 0)
            device.invoke()
            found.append([device.get_output(n).ravel().copy() for n in range(len(taken))])
    columns = [np.array(column, np.float32) for column in zip(*found, strict=True)]
    grids = [(y["quantization"][0] or 1, y["quantization"][1]) for y in taken]
    return np.hstack([(y - z) * np.float32(s) for y, (s, z) in zip(columns, grids, strict=True)])
