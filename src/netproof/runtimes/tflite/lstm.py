"""The fused LSTM: its operands, and its integer kernel. The gates have 16 bits, in steps of 2^-12
before their functions and 2^-15 after. So has the cell state, whose step is a power of two."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from netproof.model.errors import InputError
from netproof.model.integer import fixed_point
from netproof.model.integer.program import Finish
from netproof.model.integer.rules import Interpolated, RoundTwice, Rule, Table
from netproof.model.maps import Integers, Numbers
from netproof.runtimes.tflite.builder import Builder, Finishes
from netproof.runtimes.tflite.graph import FUSED_TANH, LITERT, Tensor, TfLiteNode
from netproof.runtimes.tflite.kernels import multiplier_of

NAME = "UNIDIRECTIONAL_SEQUENCE_LSTM"
GATE_STEP = 2.0**-12
LITERT_POWERS = range(-15, -8)  # of the cell state's step, for which LiteRT has a tanh
_INT16 = -(2**15), 2**15 - 1
_EVERY_INT16 = np.arange(-(2**15), 2**15)
# The file has input, forget, cell, output; ONNX has input, output, forget, cell.
_GATES = 0, 3, 1, 2
_UNSUPPORTED = {
    "peepholes": (9, 10, 11),
    "a projection": (16, 17),
    "layer normalisation": (20, 21, 22, 23),
}
# Where TFLite's `sigmoid_table_uint16` is 1 above the rounded value.
_RAISED = (
    *(4, 8, 12, 14, 15, 16, 17, 19, 20, 21, 22, 25, 27, 28, 29, 30, 31, 33, 34, 35, 37, 39, 40, 41),
    *(43, 44, 45, 46, 49, 50, 54, 62, 63, 64, 66, 82, 86, 93, 100, 103, 112, 116, 135, 255),
)


class Lstm(NamedTuple):
    """Each list has the gates in ONNX's order."""

    inputs: list[Tensor]
    recurrent: list[Tensor]
    biases: list[Tensor]
    hidden: Tensor
    cell: Tensor
    cell_clip: float
    time_axis: int

    @staticmethod
    def of(node: TfLiteNode) -> "Lstm":
        options = node.options
        for feature, places in _UNSUPPORTED.items():
            if any(map(node.has, places)):
                raise InputError(f"an LSTM with {feature} is not supported")
        if not node.has(1) or options.diagonalRecurrentTensors:
            raise InputError("an LSTM with coupled gates or diagonal weights is not supported")
        if options.fusedActivationFunction != FUSED_TANH or not 0 <= options.cellClip < math.inf:
            raise InputError("an LSTM is supported only with tanh, and a cell clip of 0 or more")
        inputs, recurrent, biases = ([node[first + n] for n in _GATES] for first in (1, 5, 12))
        time_axis, (size, width) = int(not options.timeMajor), inputs[0].shape
        shapes = [(size, width)] * 4 + [(size, size)] * 4 + [(size,)] * 4
        states, (*steps, given) = (node[18], node[19]), node[0].shape
        if [t.shape for t in (*inputs, *recurrent, *biases)] != shapes or given != width:
            raise ValueError("its weights do not fit its input")
        if len(steps) != 2 or any(t.shape != (steps[1 - time_axis], size) for t in states):
            raise ValueError("its states do not fit its input")
        if not all(t.is_variable and t.values is None for t in states):
            raise InputError("its states must be variables that start at zero")
        return Lstm(inputs, recurrent, biases, *states, options.cellClip, time_axis)

    @property
    def cell_power(self) -> int:
        fraction, exponent = math.frexp(self.cell.scale)
        if (self.cell.kind, self.cell.zero, fraction) != ("int16", 0, 0.5) or abs(
            exponent + 10
        ) > 9:
            raise InputError("its cell state must be int16, in steps of 2^-20 to 2^-2")
        return exponent - 1

    @property
    def cell_ends(self) -> tuple[int, int]:
        if not self.cell_clip:
            return _INT16
        if not (limit := min(int(self.cell_clip * 2.0**-self.cell_power), _INT16[1])):
            raise InputError("its cell clip is less than a step of its cell state")
        return -limit, limit


@cache
def functions(is_tanh: bool, power: int) -> Finishes:
    """The sigmoid or the tanh of a number in steps of 2^power."""
    values = np.rint(2**16 / (1 + np.exp(-np.arange(256) / 24))).astype(np.int64)
    values[[*_RAISED]] += 1
    micro = Interpolated(values, is_tanh, 3 << max(power + 12, 0), max(-power - 12, 0))
    if power not in LITERT_POWERS:
        return (Finish(micro, *_INT16),) * 2
    codes = (fixed_point.tanh if is_tanh else fixed_point.logistic)(_EVERY_INT16, 15 + power, 16)
    return Finish(micro, *_INT16), Finish(Table(codes, _INT16[0]), *_INT16)


def error_of(is_tanh: bool, power: int) -> float:
    """The most by which either runtime misses the true function, for any of its 2^16 arguments."""
    z = _EVERY_INT16 * 2.0**power
    exact = np.tanh(z) if is_tanh else (1 + np.tanh(z / 2)) / 2
    found = (finish(_EVERY_INT16) / 2**15 for finish in functions(is_tanh, power))
    return max(float(np.abs(each - exact).max()) for each in found)


def _matrix(tensors: list[Tensor], operand: Tensor, rows: int) -> tuple[Numbers, Finishes]:
    """All four gates' weights, and what takes their sums for so many rows to steps of 2^-12. LiteRT
    multiplies the scales in binary32, as earlier versions of TFLite Micro did."""
    if any(t.kind != "int8" or t.zeros.any() for t in tensors):
        raise InputError("its weights must be int8, with the zero point 0")
    scales = np.repeat([t.scale for t in tensors], tensors[0].shape[0] * rows)
    long, short = (
        Finish(multiplier_of(x * scales / np.float64(GATE_STEP)), *_INT16)
        for x in (np.float64(operand.scale), operand.scale)
    )
    return np.vstack([t.stored for t in tensors]), (long, short, short)


def kernel(builder: Builder, node: TfLiteNode, x: Integers) -> Integers:
    lstm, y, ones = Lstm.of(node), node.output, np.ones(2)
    if lstm.hidden.grid != y.grid or any(t.kind != "int32" for t in lstm.biases):
        raise InputError("its biases must be int32, and its output on the grid of its state")
    if [(t.scale, t.zero) for t in node.intermediates[4:]] != [(y.scale, y.zero)]:
        builder.refuse(LITERT, "the hidden state has another scale inside LiteRT's kernel")
    x = np.moveaxis(x, lstm.time_axis, 0)
    (steps, batch, width), power, clip = x.shape, lstm.cell_power, lstm.cell_ends
    if power not in LITERT_POWERS:
        builder.refuse(LITERT, f"LiteRT has no tanh for a cell state in steps of 2^{power}")
    weights, finishes = _matrix(lstm.inputs, node[0], steps * batch)
    bias = np.concatenate([t.stored for t in lstm.biases])
    given = builder.dense(x.reshape(-1, width), weights, bias, finishes)
    weights, (latest, short, earlier) = _matrix(lstm.recurrent, y, batch)
    # LiteRT lets only the gate's whole sum saturate, and TFLite Micro each of its two parts.
    from_state = latest, Finish(short.rule, -(2**16), 2**16), earlier
    kept, gained = (
        _to_int16(
            multiplier_of(2.0**-places), RoundTwice(np.array([[2**31]]), np.array([[places]]))
        )
        for places in (15, 30 + power)
    )
    ratio = 2.0**-30 / np.float64(y.scale)
    micro, litert = (Finish(multiplier_of(m), *y.ends) for m in (ratio, np.float32(ratio)))
    h = c = builder.constant(np.zeros((y.shape[2], batch)))
    found = []
    for own in given.reshape(-1, steps, batch).swapaxes(0, 1):
        parts = np.stack([own, builder.dense(h.T, weights, bias * 0, from_state)], axis=-1)
        i, o, f = np.split(builder.sums(parts[: -len(h)], ones, functions(False, -12)), 3)
        g = builder.sums(parts[-len(h) :], ones, functions(True, -12))
        terms = np.stack([builder.products(f, c, kept), builder.products(i, g, gained)], axis=-1)
        c = builder.sums(terms, ones, (Finish(Rule(), *clip),) * 2)
        h = builder.products(o, builder.each(c, functions(True, power)), (micro, litert))
        found.append(h.T)
    return np.stack(found, lstm.time_axis)


def _to_int16(micro: Rule, litert: Rule) -> Finishes:
    return Finish(micro, *_INT16), Finish(litert, *_INT16)
