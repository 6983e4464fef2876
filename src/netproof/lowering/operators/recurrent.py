"""LSTM, GRU and RNN, unrolled over a sequence of fixed length.

Each gate is one sum of the input's terms, the state's, a peephole and both biases. The budget of a
sum allows any order, so it covers a runtime that multiplies all inputs first or adds the biases
together. Within a time step, tensors are [batch, units].
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from netproof.lowering.node import NodeValue, Operator, OperatorNode
from netproof.lowering.operation import Array
from netproof.lowering.operators.gate_functions import GateFunction, clipped, gate_functions
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import PADDING, Signal
from netproof.model.errors import InputError
from netproof.model.network import Activation

MAX_LENGTH = 2048
# An attribute of LSTM that is not ONNX's. It clips the cell state after each step, as TensorFlow
# Lite does, unless it is 0.
CELL_CLIP = "cell_clip"

_X, _W, _R, _B, _LENGTHS, _INITIAL_H, _INITIAL_C, _P = range(8)  # the operands
_RUNS_BACKWARDS = {b"forward": [False], b"reverse": [True], b"bidirectional": [False, True]}
_CUT_EVERY = 8  # time steps. Certificates hash the layers, so this must not change
_ONE = np.ones((), np.float32)
_UNCLIPPED_CELL = (
    "An LSTM's clip is read as onnxruntime applies it: to the sums of the gates, and not to the "
    "cell state."
)

State = tuple[Signal, ...]  # h, and for an LSTM c


@dataclass(frozen=True)
class _Direction:
    """One direction's constants, each with the gates along its first axis, and its functions."""

    recorder: Recorder
    w: Array  # [gates, units, inputs + 1]. A layer has one bias, so the input's is the last weight
    r: Array  # [gates, units, units]
    bias: Array  # [gates, units], the state's
    peepholes: Array | None  # [3, units]
    functions: Sequence[GateFunction]
    clip: Array
    _matrices: dict[tuple[int, ...], Array] = field(default_factory=dict)  # for all times

    def gates(
        self, function: int, chosen: tuple[int, ...], x: Signal, h: Signal, c: Signal | None = None
    ) -> list[Signal]:
        """The chosen gates, as one layer. Their peepholes, if any, look at `c`."""
        peepholes = None if c is None else self.peepholes
        if chosen not in self._matrices:
            parts = [self.w[[*chosen]], self.r[[*chosen]]]
            if peepholes is not None:
                parts.append(np.array([np.diag(peepholes[gate]) for gate in chosen]))
            self._matrices[chosen] = np.concatenate(parts, axis=-1)
        operands = (x, h) if c is None or peepholes is None else (x, h, c)
        sums = self.sums(operands, self._matrices[chosen])
        values = self.activated(function, self.recorder.shift(sums, self.bias[[*chosen]]))
        return [Signal(gate) for gate in values.units.swapaxes(0, 1)]

    def sums(self, operands: Sequence[Signal], weights: Array) -> Signal:
        """[batch, ...], for weights [..., columns] on the operands side by side."""
        reads = np.hstack([x.units for x in operands])
        return self.recorder.product(np.expand_dims(reads, (*range(1, weights.ndim),)), weights)

    def sums_beside(self, own: Signal, x: Signal, weights: Array) -> Signal:
        """`weights·x + own` as one sum, for weights [units, columns]."""
        shared = np.broadcast_to(x.units[:, None], (*own.shape, x.shape[1]))
        return self.recorder.product(np.dstack([shared, own.units]), _with_column(weights, _ONE))

    def activated(self, function: int, sums: Signal) -> Signal:
        return self.functions[function](clipped(self.recorder, sums, self.clip))

    def products(self, *pairs: tuple[Signal, Signal]) -> Signal:
        """The sum of the pairs' products, element by element."""
        left, right = np.stack([[x.units, y.units] for x, y in pairs], axis=-1)
        return self.recorder.multiply(Signal(left), Signal(right))

    def complement(self, gate: Signal) -> Signal:
        return self.recorder.shift(self.recorder.scale(gate, -_ONE), _ONE)


class _Cell(NamedTuple):
    """What sets the three operators apart."""

    gates: int
    states: int
    functions: tuple[str, ...]  # by default
    step: Callable[[_Direction, Signal, State], State]


def _lstm(node: OperatorNode) -> list[NodeValue]:
    cell_clip = node.number(CELL_CLIP, 0)
    if not cell_clip >= 0:
        raise InputError(f"its {CELL_CLIP} is {cell_clip}, but must be positive, or 0 for none")
    if np.isfinite(node.number("clip", np.inf)):
        node.recorder.notes[_UNCLIPPED_CELL] = None
    limit = cell_clip if cell_clip else np.array(np.inf, np.float32)
    step = partial(_lstm_step, bool(node.integer("input_forget", 0)), limit)
    return _unrolled(node, _Cell(4, 2, ("Sigmoid", "Tanh", "Tanh"), step))


def _lstm_step(is_coupled: bool, cell_clip: Array, d: _Direction, x: Signal, state: State) -> State:
    """`c' = f·c + i·g` and `h' = o·tanh(c')`. ONNX stores the gates as i, o, f, g."""
    (h, c), (i, o, f, g) = state, range(4)
    # The output gate's peephole looks at the new cell state, so then that gate has to wait.
    early = (i,) + (o,) * (d.peepholes is None) + (f,) * (not is_coupled)
    gate = dict(zip(early, d.gates(0, early, x, h, c), strict=True))
    (candidate,) = d.gates(1, (g,), x, h)
    forget = d.complement(gate[i]) if is_coupled else gate[f]
    c = clipped(d.recorder, d.products((forget, c), (gate[i], candidate)), cell_clip)
    output = gate[o] if o in gate else d.gates(0, (o,), x, h, c)[0]
    return d.products((output, d.functions[2](c))), c


def _gru(node: OperatorNode) -> list[NodeValue]:
    step = partial(_gru_step, bool(node.integer("linear_before_reset", 0)))
    return _unrolled(node, _Cell(3, 1, ("Sigmoid", "Tanh"), step))


def _gru_step(is_linear_first: bool, d: _Direction, x: Signal, state: State) -> State:
    """`h' = (1 - z)·n + z·h`. ONNX stores the gates as z, r, n."""
    (h,) = state
    update, reset = d.gates(0, (0, 1), x, h)
    kept = d.recorder.shift(d.sums([h], d.r[2]), d.bias[2]) if is_linear_first else h
    # onnxruntime's tanh is a quotient, and here it multiplies the numerator before it divides.
    is_quotient = d.recorder.step_of(reset.units.item(0)).activation == Activation.TANH
    with d.recorder.unfolded(extra_roundings=int(is_quotient)):
        kept = d.products((reset, kept))
    if is_linear_first:
        candidate = d.activated(1, d.sums_beside(kept, x, d.w[2]))
    else:
        (candidate,) = d.gates(1, (2,), x, kept)
    return (d.products((d.complement(update), candidate), (update, h)),)


def _rnn(node: OperatorNode) -> list[NodeValue]:
    return _unrolled(node, _Cell(1, 1, ("Tanh",), lambda d, x, h: tuple(d.gates(0, (0,), x, *h))))


def _unrolled(node: OperatorNode, cell: _Cell) -> list[NodeValue]:
    """Y, which is h at every time, and then each last state."""
    if node.opset < 7:
        raise InputError("it is supported from opset 7; export the model with a later one")
    if (layout := node.integer("layout", 0)) not in (0, 1):
        raise ValueError(f"there is no layout {layout}")
    if (name := node.text("direction", b"forward")) not in _RUNS_BACKWARDS:
        raise ValueError(f"there is no direction {name!r}")
    recorder, runs_backwards = node.recorder, _RUNS_BACKWARDS[name]
    with recorder.unfolded():
        x = node.signal(_X).units.swapaxes(0, layout)
        length, batch, inputs = x.shape
        _require_whole_sequences(node, length, batch)
        directions = _directions(node, cell, len(runs_backwards), inputs)
        shape = len(directions), batch, directions[0].r.shape[-1]
        recorder.reserve((length + cell.states, *shape))
        initial = [_initial(node, _INITIAL_H + n, shape, layout) for n in range(cell.states)]
        states = recorder.distinct(Signal(np.array(initial))).units
        y = np.empty((length, *shape), np.intp)
        for n, direction in enumerate(directions):
            state = tuple(map(Signal, states[:, n]))
            for done, time in enumerate(range(length)[:: -1 if runs_backwards[n] else 1]):
                if cell.states > 1 and done and not done % _CUT_EVERY:
                    state = _in_one_layer(recorder, state)
                state = cell.step(direction, _with_one(recorder, x[time]), state)
                y[time, n] = state[0].units
            states[:, n] = [part.units for part in state]
    every_h = Signal(np.moveaxis(y, 2, 0) if layout else y)
    return [every_h, *(Signal(last.swapaxes(0, layout)) for last in states)]


def _require_whole_sequences(node: OperatorNode, length: int, batch: int) -> None:
    if not 0 < length <= MAX_LENGTH:
        raise InputError(
            f"its sequence has {length:,} steps, and from 1 to {MAX_LENGTH:,} are supported; "
            "export it for a shorter sequence"
        )
    if node.has(_LENGTHS) and (_shaped(node.indices(_LENGTHS), (batch,)) != length).any():
        raise InputError(
            f"its sequence_lens are not all {length}, the length of its input; export it without "
            "packing or padding, for the length that is meant"
        )


def _directions(node: OperatorNode, cell: _Cell, count: int, inputs: int) -> list[_Direction]:
    gates, units = cell.gates, node.integer("hidden_size", node.constant(_R).shape[-1])

    def by_gate(index: int, groups: int, *columns: int) -> Array:
        stored = _shaped(node.constant(index), (count, groups * units, *columns))
        node.recorder.real(stored)  # for its type, which joining it to other weights would hide
        return stored.reshape(count, groups, units, *columns)

    w, r = by_gate(_W, gates, inputs), by_gate(_R, gates, units)
    b = by_gate(_B, 2 * gates) if node.has(_B) else np.zeros((count, 2 * gates, units), np.float32)
    w, bias = _with_column(w, b[:, :gates]), b[:, gates:]
    peepholes = list(by_gate(_P, 3)) if cell.states > 1 and node.has(_P) else [None] * count
    if not (clip := node.number("clip", np.inf)) > 0:
        raise InputError(f"its clip is {clip}, but must be positive; leave it out for none")
    own = zip(w, r, bias, peepholes, gate_functions(node, cell.functions, count), strict=True)
    return [_Direction(node.recorder, *parts, clip) for parts in own]


def _initial(node: OperatorNode, index: int, shape: tuple[int, int, int], layout: int) -> Array:
    """The units of a first state, [directions, batch, units]."""
    if not node.has(index):
        return node.recorder.signal(np.zeros(shape, np.float32)).units
    return _shaped(node.signal(index).units.swapaxes(0, layout), shape)


def _shaped(operand: Array, shape: tuple[int, ...]) -> Array:
    if operand.shape != shape:
        raise ValueError(f"an operand has the shape {list(operand.shape)}, not {list(shape)}")
    return operand


def _in_one_layer(recorder: Recorder, state: State) -> State:
    """A cut layer, at which bounds on a long sequence can stop. A lone h is one already."""
    return tuple(map(Signal, recorder.copy(Signal(np.array([x.units for x in state]))).units))


def _with_column(weights: Array, column: Array) -> Array:
    last = np.broadcast_to(column, weights.shape[:-1])[..., None]
    return np.concatenate([weights, last], axis=-1)


def _with_one(recorder: Recorder, x: Array) -> Signal:
    """One time's input and then a 1, as a layer just after the state. So the gates' maps are small
    dense blocks, however long the sequence is."""
    reads = _with_column(x, np.array(PADDING))
    copies = recorder.gather(reads[..., None], _ONE)
    return recorder.shift(copies, (reads == PADDING).astype(np.float32))


OPERATORS: dict[str, Operator] = {"GRU": _gru, "LSTM": _lstm, "RNN": _rnn}
