"""One walk over a `.tflite` graph. It records the layers and, for an integer model, the program
that those layers bound. Whatever is not understood is refused, never skipped."""

import math
from collections.abc import Sequence

import numpy as np

from netproof.formats.tflite import lstm
from netproof.formats.tflite.file import TfLiteFile, require_operands
from netproof.formats.tflite.operators import OPERATORS, Operands, clamped, in_own_order
from netproof.formats.tflite.rearranging import REARRANGING
from netproof.lowering.constants import Constants, Precision
from netproof.lowering.operation import Array
from netproof.lowering.quantised.operators import dequantised
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import Numeric, Signal
from netproof.lowering.walk import blaming, lowered
from netproof.model.errors import InputError
from netproof.model.maps import Floats, Integers, Numbers
from netproof.model.verdict import Assumption
from netproof.runtimes.tflite import kernels
from netproof.runtimes.tflite.builder import Builder
from netproof.runtimes.tflite.graph import LITERT, Tensor, TfLiteNode
from netproof.runtimes.tflite.interpreters import Interpreter, part_of
from netproof.runtimes.tflite.lstm import NAME as LSTM
from netproof.runtimes.tflite.lstm import kernel as lstm_kernel

SUPPORTED = {*OPERATORS, *REARRANGING, LSTM, "DEQUANTIZE", "PAD", "REDUCE_PROD", "SHAPE"}
FULL_INTEGER = "convert it with a representative dataset and TFLITE_BUILTINS_INT8, or in float32"
_WEIGHTED = "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"
_ON_ONE_GRID = "AVERAGE_POOL_2D", "MAX_POOL_2D", "REDUCE_MAX"
_PICKING = "MAX_POOL_2D", "REDUCE_MAX"
_REDUCING = "MEAN", "REDUCE_MAX"
_WHOLE = "int32", "int64"


class TfLiteWalk:
    """`entries` has, for an integer model, the tensor whose codes each input gets."""

    def __init__(self, file: TfLiteFile, entries: Sequence[Tensor]) -> None:
        sizes = [math.prod(tensor.shape) for tensor in file.inputs]
        self.recorder = recorder = Recorder(sum(sizes), Constants(Precision.NONE))
        recorder.require_modest("up to here ")
        self.builder = Builder(sum(sizes))
        self.values: dict[Tensor, Numeric] = {}  # codes are held as what they stand for
        self.slots: dict[Tensor, Integers] = {}
        self.file, self._is_integer = file, bool(entries)
        self._tables: dict[object, Numbers] = {}
        slots = np.arange(sum(sizes))
        x = Signal(slots)
        if entries:
            recorder.constants.has_dequantised = True
            grids = np.repeat([(t.scale, *t.ends, 0, 0) for t in entries], sizes, axis=0)
            x = recorder.activate(x, "quantise", *grids.astype(np.float64).T)
        for tensor, own in zip(file.inputs, np.split(slots, np.cumsum(sizes)[:-1]), strict=True):
            self._define(
                tensor, Signal(x.units[own].reshape(tensor.shape)), own.reshape(tensor.shape)
            )

    def read(self, node: TfLiteNode) -> None:
        self.recorder.node = self.builder.node = node.place
        with blaming(node.place):
            require_operands(node)
            if node.name in REARRANGING:
                self._rearrange(node)
            elif node.name == "SHAPE":
                self._define(node.output, np.array(self.value(node[0]).shape, np.int32))
            elif node.name == "REDUCE_PROD":
                product = self._whole(node[0]).prod(
                    node.reduced_axes, keepdims=node.options.keepDims
                )
                self._define(node.output, np.asarray(product))
            elif node.name == "PAD":
                self._pad(node)
            elif node.name == "DEQUANTIZE" or (node.name, node[0].kind) == ("QUANTIZE", "float32"):
                self._convert(node)
            elif self._is_integer:
                self._in_integers(node)
            else:
                self._in_floats(node)

    def value(self, tensor: Tensor) -> Numeric:
        if tensor in self.values:
            return self.values[tensor]
        if tensor.values is None or tensor.is_variable:
            raise InputError(f"nothing before it gives {tensor.name!r}; convert the model again")
        if not tensor.has_codes:
            return tensor.values
        along = [-1 if axis == tensor.axis else 1 for axis in range(len(tensor.shape))]
        shape = along if len(tensor.scales) > 1 else ()
        zeros, scales = tensor.zeros.reshape(shape), tensor.scales.reshape(shape)
        return np.asarray((tensor.values - zeros) * scales.astype(np.float64))

    def slots_of(self, tensor: Tensor) -> Integers:
        if tensor not in self.slots:
            _ = tensor.scale  # it has only one
            self.slots[tensor] = self.builder.constant(tensor.stored.astype(np.int64) - tensor.zero)
        return self.slots[tensor]

    def _define(self, tensor: Tensor, value: Numeric, slots: Integers | None = None) -> None:
        if tensor in self.values or tensor.values is not None or tensor.is_variable:
            raise ValueError(f"{tensor.name!r} is defined twice")
        if value.shape != tensor.shape or not math.prod(value.shape) + (tensor.kind in _WHOLE):
            raise ValueError(
                f"it gives {list(value.shape)}, and the file says {list(tensor.shape)}"
            )
        self.values[tensor] = value
        if self._is_integer and slots is not None:
            self.slots[tensor] = slots.reshape(tensor.shape)

    def _whole(self, tensor: Tensor) -> Array:
        if tensor.kind not in _WHOLE or isinstance(value := self.value(tensor), Signal):
            raise InputError(f"{tensor.name!r} must be constant integers")
        return value

    def _require_one_grid(self, tensors: Sequence[Tensor]) -> None:
        if len({tensor.grid for tensor in tensors}) > 1:
            raise InputError("its operands and results differ in their type, scale or zero point")
        if tensors[0].kind not in (
            *_WHOLE,
            *(["int8", "uint8"] if self._is_integer else ["float32"]),
        ):
            raise InputError(f"it works in {tensors[0].kind}; {FULL_INTEGER}")

    def _rearrange(self, node: TfLiteNode) -> None:
        apply, places = REARRANGING[node.name]
        moved = [node[n] for n in range(len(node.inputs))[places]]
        self._require_one_grid([*moved, *node.outputs])
        operands, whole = list(map(self.value, moved)), lambda n: self._whole(node[n])
        self.recorder.reserve([sum(math.prod(x.shape) for x in operands)])
        constants = [x for x in operands if isinstance(x, np.ndarray)]
        if len(constants) == len(operands) and not moved[0].has_codes:
            for tensor, value in zip(node.outputs, apply(node, constants, whole), strict=True):
                self._define(tensor, value)
            return
        units = apply(node, [self.recorder.signal(x).units for x in operands], whole)
        slots = apply(node, list(map(self.slots_of, moved)), whole) if self._is_integer else units
        for tensor, own, held in zip(node.outputs, units, slots, strict=True):
            self._define(tensor, Signal(own), held)

    def _pad(self, node: TfLiteNode) -> None:
        self._require_one_grid([node[0], node.output])
        pads, x = self._whole(node[1]).reshape(-1, 2), self.recorder.signal(self.value(node[0]))
        if pads.min() < 0 or node.has(2):
            raise ValueError("a pad is negative, or has a value of its own")
        y, slots = lowered(self.recorder, "Pad", x, pads.T.ravel().astype(np.int64)), None
        if self._is_integer:
            zero = self.builder.constant(np.zeros(1)).item()
            slots = np.pad(self.slots_of(node[0]), pads, constant_values=zero)
        self._define(node.output, y, slots)

    def _convert(self, node: TfLiteNode) -> None:
        """Between floats and codes, which only the two ends of an integer model may do."""
        x, y = node[0], node.output
        if x.kind == "float16" and y.kind == "float32":
            self._define(y, x.stored.astype(np.float32))
        elif (x in self.file.inputs and y.has_codes) or (x.has_codes and y.kind == "float32"):
            if not (self._is_integer and isinstance(self.value(x), Signal)):
                raise InputError(f"it has quantised weights and float activations; {FULL_INTEGER}")
            self._define(y, self.values[x], self.slots[x])
        else:
            raise InputError(f"the model has floats between its codes; {FULL_INTEGER}")

    def _operands(self, node: TfLiteNode) -> Operands:
        return [self.value(tensor) if tensor else None for tensor in node.inputs]

    def _in_floats(self, node: TfLiteNode) -> None:
        recorder, tensors = self.recorder, [*filter(None, node.inputs), node.output]
        if any(tensor.has_codes for tensor in tensors):
            raise InputError(
                f"this is a hybrid model, with int8 weights and float activations; {FULL_INTEGER}"
            )
        kinds = {
            tensor.kind for tensor in tensors if node.name not in _REDUCING or tensor is not node[1]
        }
        if others := kinds - {"float32"}:
            raise InputError(f"it works in {min(others)}; {FULL_INTEGER}")
        if node.name == LSTM:
            self.recorder.assumptions.add(Assumption.STATE_RESET)
            given = {t: self.value(t) for t in filter(None, node.inputs[1:16])}
            stored = {t: value for t, value in given.items() if isinstance(value, np.ndarray)}
            y = lstm.in_float32(recorder, node, recorder.signal(self.value(node[0])), stored)
            return self._define(node.output, y)
        operands = self._operands(node)
        if node.name == "MUL" and all(isinstance(x, Signal) for x in operands):
            operands = list(map(self._computed, operands))
        y = OPERATORS[node.name](recorder, node, operands)
        self._define(node.output, clamped(recorder, y, *node.clamp))

    def _computed(self, x: Numeric | None) -> Signal:
        """LiteRT reads a subnormal input as 0. A copy's budget covers that."""
        assert isinstance(x, Signal)
        return self.recorder.copy(x) if x.units.min() < self.recorder.steps[0].units else x

    def _in_integers(self, node: TfLiteNode) -> None:
        data = [node[0], node[1]] if node.name in ("ADD", "MUL", "SUB") else [node[0]]
        kinds, y = {tensor.kind for tensor in (*data, node.output)}, node.output
        if not kinds <= ({"int8", "uint8"} if node.name == "QUANTIZE" else {"int8"}):
            raise InputError(f"it works in {max(kinds - {'int8'})} among int8 ones; {FULL_INTEGER}")
        if node.name in _ON_ONE_GRID:
            self._require_one_grid([node[0], y])
        if node.name == LSTM:
            self.recorder.assumptions.add(Assumption.STATE_RESET)
            x = self.recorder.signal(self.value(node[0]))
            held = lstm_kernel(self.builder, node, self.slots_of(node[0]))
            return self._define(y, lstm.in_int8(self.recorder, node, x), held)
        operands, tail = self._operands(node), np.zeros(())
        if node.name in _WEIGHTED:
            scales = kernels.weight_scales(node, 3 * (node.name == "DEPTHWISE_CONV_2D"))
            bias = kernels.bias_of(node, len(scales)).astype(np.float64)
            bias, tail = dequantised(bias, np.float64(node[0].scale) * scales)
            operands[2:3] = [bias]
        exact = OPERATORS[node.name](self.recorder, node, operands)
        if exact.shape != y.shape:
            return self._define(y, exact)  # which says so
        slots, blur = self._coded(node, list(map(self.slots_of, data)))
        is_kept = node.name in _PICKING and node.code_ends == y.ends
        if not (is_kept or (node.name == "QUANTIZE" and slots is self.slots[node[0]])):
            exact = self._quantised(node, exact, tail, blur)
        self._define(y, exact, slots)

    def _coded(self, node: TfLiteNode, slots: list[Integers]) -> kernels.Coded:
        if node.name not in kernels.TABULATED:
            return kernels.KERNELS[node.name](self.builder, node, *slots)
        finishes, blur = kernels.tabulated(node, self._on_litert)
        codes, x, y = np.arange(256) + node[0].ends[0], node[0], node.output
        is_same = (x.scale, x.ends) == (y.scale, y.ends) and node.name == "QUANTIZE"
        if is_same and not blur and all((finish(codes) == codes).all() for finish in finishes):
            return kernels.Coded(slots[0])
        return kernels.Coded(self.builder.each(slots[0], finishes), blur)

    def _on_litert(self, node: TfLiteNode) -> Numbers:
        """Its result for every code, in rising order. A kernel may treat the end of a tensor apart
        from the rest, so each code is also run alone."""
        x, y = node[0], node.output
        codes = (np.arange(256) + np.iinfo(x.kind).min).astype(x.kind)

        def run(size: int) -> Numbers:
            shapes = dict.fromkeys((x.number, y.number), (size,))
            part = part_of(self.file.model, [node.number], [x.number], [y.number], shapes)
            interpreter = Interpreter(LITERT, part)
            return np.ravel([interpreter.run([some]) for some in codes.reshape(-1, size)])

        key = node.name, x.grid, y.grid, getattr(node.options, "alpha", 0)
        if key not in self._tables:
            self._tables[key] = run(256)
            if (self._tables[key] != run(1)).any():
                self.builder.refuse(LITERT, "LiteRT's code depends on an element's place")
        return self._tables[key]

    def _quantised(self, node: TfLiteNode, x: Signal, tail: Floats, blur: Floats | float) -> Signal:
        step = np.float64(node.output.scale)
        columns = (np.broadcast_to(column, x.shape).ravel() for column in (tail, blur * step))
        varying, fixed = np.array([*columns]), np.array([step, *node.code_ends])
        return in_own_order(
            x,
            lambda own, order: self.recorder.activate(own, "quantise", *fixed, *varying[:, order]),
        )
