"""The fused LSTM as layers: in float32 as ONNX's, and in int8 as layers that bound its kernels."""

import numpy as np

from netproof.lowering.operation import Array
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import Signal, UnitNumbers
from netproof.lowering.walk import lowered
from netproof.model.errors import InputError
from netproof.model.maps import Floats
from netproof.runtimes.tflite.graph import Tensor, TfLiteNode
from netproof.runtimes.tflite.kernels import blur_of, multiplier_of
from netproof.runtimes.tflite.lstm import GATE_STEP, LITERT_POWERS, Lstm, error_of

_ROUNDED_TWICE = 0.75 + 2.0**-6  # steps, with the rounding of a multiplier at up to 2^16 steps
_GATE_LIMIT = 8.0


def in_float32(
    recorder: Recorder, node: TfLiteNode, x: Signal, stored: dict[Tensor, Array]
) -> Signal:
    lstm = Lstm.of(node)
    if not stored.keys() >= {*lstm.inputs, *lstm.recurrent, *lstm.biases}:
        raise InputError("its weights and biases must be stored constants")
    w, r, b = (np.concatenate([stored[t] for t in part])[None] for part in lstm[:3])
    steps, biases = Signal(np.moveaxis(x.units, lstm.time_axis, 0)), np.hstack([b, 0 * b])
    attributes = {"hidden_size": r.shape[2], "cell_clip": float(lstm.cell_clip)}
    y = lowered(recorder, "LSTM", steps, w, r, biases, **attributes)
    return Signal(np.moveaxis(y.units[:, 0], 0, lstm.time_axis))


def in_int8(recorder: Recorder, node: TfLiteNode, x: Signal) -> Signal:
    """Only the hidden state is quantised. Each 16-bit value is the true function of those before
    it, plus noise that covers its rounding on either runtime."""
    lstm, y, ones = Lstm.of(node), node.output, np.ones(2)
    w, r = (np.vstack([t.stored * np.float64(t.scale) for t in part]) for part in lstm[:2])
    scales = [np.float64(node[0].scale) * np.float64(t.scale) for t in lstm.inputs]
    bias = np.concatenate([t.stored * scale for t, scale in zip(lstm.biases, scales, strict=True)])
    size, cell_step = r.shape[1], float(lstm.cell.scale)
    # Both parts of a gate's sum are rounded, and may end a step short of 8.
    moved = 2 * (_ROUNDED_TWICE + 1) * GATE_STEP
    gate_error = error_of(False, -12) + moved / 4 + np.exp(-_GATE_LIMIT)
    candidate_error = error_of(True, -12) + moved + 2 * np.exp(-2 * _GATE_LIMIT)
    may_saturate = np.abs(r).sum(axis=1).max() * max(map(abs, y.ends)) * y.scale >= _GATE_LIMIT
    blur = blur_of(multiplier_of(2.0**-30 / float(y.scale))).item()
    coding = np.array([y.scale, *y.ends, 0, blur * float(y.scale)], np.float64)
    cell_ends = np.array(lstm.cell_ends) * cell_step

    def noisy(value: Signal, error: Floats | float) -> Signal:
        """Noise is 2^-24 of its argument."""
        level = np.full(value.shape, error * 2.0**24 * (1 + 2.0**-20), np.float32)
        with recorder.rounding():
            noise = recorder.activate(recorder.signal(level), "noise")
        return recorder.gather(np.stack([value.units, noise.units], axis=-1), ones)

    def saturated(z: Signal) -> Signal:
        return recorder.activate(z, "clip", *np.array([-_GATE_LIMIT, _GATE_LIMIT]))

    def from_state(h: Signal) -> list[Signal]:
        """Terms of its sum. What lies past 16 bits is dropped by one runtime and not the other."""
        sums = recorder.product(h.units[:, None], r)
        if not may_saturate:
            return [sums]
        pairs = np.stack([sums.units, (within := saturated(sums)).units], axis=-1)
        excess = recorder.gather(pairs, np.array([2.0**24, -(2.0**24)]))
        with recorder.rounding():
            return [within, recorder.activate(excess, "noise")]

    def updated(pairs: list[tuple[UnitNumbers, UnitNumbers]]) -> Signal:
        """`i·g + f·c`. In very fine steps, the first product saturates by itself."""
        left, right = (Signal(np.stack(side, axis=-1)) for side in zip(*pairs, strict=True))
        if lstm.cell_power >= LITERT_POWERS.start:
            return recorder.multiply(left, right)
        terms = recorder.multiply(Signal(left.units[..., None]), Signal(right.units[..., None]))
        ends = np.array([-(2**15), 2**15 - 1]) * cell_step
        return recorder.gather(recorder.activate(terms, "clip", *ends).units, np.ones(1))

    found: list[Signal] = []
    c: Signal | None = None
    with recorder.exactly():
        rows = np.moveaxis(recorder.distinct(x).units, lstm.time_axis, 0)[..., None, :]
        for given in saturated(recorder.shift(recorder.product(rows, w), bias)).units:
            recurrent = from_state(found[-1]) if found else []
            parts = np.stack([given, *(part.units for part in recurrent)], axis=-1)
            sums = (recorder.gather(own, np.ones(1)) for own in np.split(parts, [3 * size], 1))
            gates = noisy(recorder.activate(next(sums), "sigmoid"), gate_error)
            g = noisy(recorder.activate(next(sums), "tanh"), candidate_error)
            i, o, f = np.split(gates.units, 3, axis=1)
            c = updated([(i, g.units), *([(f, c.units)] if c else [])])
            c = recorder.activate(noisy(c, 2 * _ROUNDED_TWICE * cell_step), "clip", *cell_ends)
            squashed = noisy(recorder.activate(c, "tanh"), error_of(True, lstm.cell_power))
            with recorder.rounding():
                h = recorder.multiply(Signal(o[..., None]), Signal(squashed.units[..., None]))
                found.append(recorder.activate(h, "quantise", *coding))
    return Signal(np.stack([h.units for h in found], lstm.time_axis))
