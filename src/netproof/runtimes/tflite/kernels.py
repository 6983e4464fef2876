"""Each operator's integer kernel, in TFLite Micro and in LiteRT's default, which is mostly XNNPACK.

A kernel adds its layers to the program. It also gives the *blur*: how far, in steps of its output,
the true value may lie beyond those that round to a runtime's code. docs/tflite.md has the rules.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from netproof.lowering import windows
from netproof.lowering.steps import PADDING
from netproof.model.errors import InputError
from netproof.model.integer import fixed_point, rules
from netproof.model.integer.fixed_point import nearest_away
from netproof.model.integer.program import Finish
from netproof.model.integer.rules import RoundTwice, Rule
from netproof.model.maps import Floats, Integers, Numbers
from netproof.runtimes.tflite.builder import Builder, Finishes
from netproof.runtimes.tflite.graph import (
    LITERT,
    MICRO,
    Sliding,
    TfLiteNode,
    outputs_first,
    reduced_last,
)

_BUILT_IN = {"AVERAGE_POOL_2D", "SOFTMAX", "UNIDIRECTIONAL_SEQUENCE_LSTM"}
_DELEGATED = {"ADD", "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "MEAN", "MUL", "SUB"}
_SCALES_ROUNDED = 2.0**-13  # of a step: the roundings of a multiplier, at up to 256 steps
_SOFTMAX_ERROR = 2.0**-11  # of a step, for each score: a sum's terms are cut to 2^-19
_MOST_SCORES = 511
_FAR_APART = "its scales are too far apart; calibrate the model again"


class Coded(NamedTuple):
    slots: Integers  # in the shape of the output
    blur: Floats | float = 0.0  # it broadcasts


def is_delegated(node: TfLiteNode) -> bool | None:
    """Whether our rule for LiteRT is XNNPACK's, or its own kernel's. None if either will do."""
    if node.name in _DELEGATED or (node.name, node[0].kind) == ("QUANTIZE", "float32"):
        return True
    return False if node.name in _BUILT_IN else None


def _bits_of(real: Any) -> tuple[Integers, Integers]:
    """TFLite's `QuantizeMultiplier`: each number as `bits·2^(exponent - 31)`, in a column."""
    fraction, exponent = np.frexp(np.asarray(real, np.float64).reshape(-1, 1))
    bits = nearest_away(fraction * 2**31)
    bits, exponent = np.where(bits == 2**31, 2**30, bits), exponent + (bits == 2**31)
    bits, exponent = np.where(exponent < -31, 0, [bits, exponent])
    return bits, exponent


def _multiplying(bits: Integers, exponent: Integers) -> RoundTwice:
    if exponent.max() > 30:
        raise InputError(_FAR_APART)
    return RoundTwice(bits << exponent.clip(min=0), -exponent.clip(max=0))


def multiplier_of(real: Any) -> RoundTwice:
    return _multiplying(*_bits_of(real))


def blur_of(rule: RoundTwice) -> Floats:
    """Its first rounding moves a value by up to 2^-(shift + 1) of a step. This also covers a kernel
    that multiplies in binary32, or rounds once."""
    return np.asarray(((rule.shift > 0) * 0.5 ** (rule.shift + 1)).ravel() + _SCALES_ROUNDED)


def blur_between(exact: Floats, finishes: Finishes, sums: Integers) -> float:
    """By trying them all: `exact` has the true value, in steps, for each of the sums."""
    blur = 0.0
    for finish in finishes:
        codes = finish(sums.reshape(1, -1)).ravel()
        above = (exact.ravel() - codes)[codes < finish.greatest].max(initial=0)
        below = (codes - exact.ravel())[codes > finish.least].max(initial=0)
        blur = max(blur, above - 0.5, below - 0.5)
    return blur


def _finishes(builder: Builder, node: TfLiteNode, micro: Rule, litert: Rule) -> Finishes:
    y, ends = node.output, node.code_ends
    steps = np.array(node.clamp, np.float32) / y.scale + np.float32(y.zero)
    if node.name in _DELEGATED and tuple((np.rint(steps) - y.zero).clip(*y.ends)) != ends:
        builder.refuse(
            LITERT, "the fused activation ends at a tie, which LiteRT rounds another way"
        )
    if tuple(nearest_away((np.array(node.clamp, np.float64) / y.scale).clip(*y.ends))) != ends:
        builder.refuse(MICRO, "the fused activation ends at a tie, on which versions may disagree")
    return Finish(micro, *ends), Finish(litert, *ends)


def weight_scales(node: TfLiteNode, axis: int) -> Numbers:
    """One for each output, which this axis of the weights counts."""
    weights = node[1]
    if weights.kind != "int8" or weights.zeros.any():
        raise InputError(f"its weights are {weights.kind}, and not int8 with the zero point 0")
    if not len(weights.scales) or (len(weights.scales) > 1 and weights.axis != axis):
        raise InputError("its weights need one scale, or one for each output")
    return np.broadcast_to(weights.scales, weights.shape[axis])


def bias_of(node: TfLiteNode, outputs: int) -> Numbers:
    if node.has(2) and (node[2].kind != "int32" or node[2].zeros.any()):
        raise InputError(f"its bias is {node[2].kind}, and not int32 with the zero point 0")
    return node[2].stored.reshape(outputs) if node.has(2) else np.zeros(outputs, np.int32)


def _rescaled(
    builder: Builder, node: TfLiteNode, scales: Numbers, shape: tuple[int, ...]
) -> tuple[Finishes, Floats]:
    """For units [batch, outputs, places], with the blur of each output."""
    x, y = node[0].scale, node.output.scale
    micro = multiplier_of(np.float64(x) * scales / np.float64(y))
    factor = (x * scales / y)[:, None]
    multiplier, shift, factor = (
        np.broadcast_to(column, shape).reshape(-1, 1)
        for column in (micro.multiplier, micro.shift, factor)
    )
    finishes = _finishes(builder, node, RoundTwice(multiplier, shift), rules.InBinary32(factor))
    if node.name == "FULLY_CONNECTED" and len(node[1].scales) == 1:
        earlier = multiplier_of(x * scales[0] / np.float64(y))
        own = Finish(RoundTwice(micro.multiplier[:1], micro.shift[:1]), *node.code_ends)
        finishes += _with_earlier((own,), earlier, _near_ties(earlier))[1:]
    return finishes, blur_of(micro)


def _near_ties(rule: RoundTwice) -> Integers:
    """The sums at which a multiplier that is one rounding of binary32 away may change a code."""
    step, ties = 2.0 ** -rule.shift.item(), np.arange(-256, 256) + 0.5
    sums = (
        np.add.outer(ties, [-step / 2, 0, step / 2]) * 2**31 / max(rule.multiplier.item(), 1) / step
    )
    return np.ravel(sums.clip(-(2**31), 2**31).astype(np.int64)[..., None] + np.arange(-2, 3))


def _dense(builder: Builder, node: TfLiteNode, x: Integers) -> Coded:
    weights, scales = node[1].stored, weight_scales(node, 0)
    rows = x.reshape(-1, weights.shape[1])
    finishes, blur = _rescaled(builder, node, scales, (1, len(weights), len(rows)))
    slots = builder.dense(rows, weights, bias_of(node, len(weights)), finishes)
    return Coded(slots.T.reshape(node.output.shape), blur)


def _windows(sliding: Sliding) -> Integers:
    tables = [a.spots(a.positions_of(a.room // a.stride + 1)) for a in sliding.axes]
    return windows.joined([axis.size for axis in sliding.axes], tables)


def _channels_first(x: Integers, groups: int) -> Integers:
    """[batch, groups, channels, spots]."""
    return x.transpose(0, 3, 1, 2).reshape(len(x), groups, x.shape[3] // groups, -1)


def _convolution(builder: Builder, node: TfLiteNode, x: Integers) -> Coded:
    sliding, weights = Sliding.of(node), outputs_first(node, node[1].stored)
    table, scales = _windows(sliding), weight_scales(node, 0 if node.name == "CONV_2D" else 3)
    finishes, blur = _rescaled(builder, node, scales, (len(x), len(weights), table.shape[1]))
    kernel = weights.reshape(sliding.groups, -1, weights.shape[1], len(table))
    image, bias = _channels_first(x, sliding.groups), bias_of(node, len(weights))
    slots = builder.convolve(image, kernel, table, bias, finishes)
    return Coded(slots.swapaxes(1, 2).reshape(node.output.shape), blur)


def _average_pool(builder: Builder, node: TfLiteNode, x: Integers) -> Coded:
    table, channels = _windows(Sliding.of(node)), x.shape[3]
    counts = np.tile((table != PADDING).sum(axis=0), len(x) * channels)[:, None]
    rule, kernel = rules.Average(counts, node[0].zero), np.ones((channels, 1, 1, len(table)))
    finishes = _finishes(builder, node, rule, rule)
    slots = builder.convolve(
        _channels_first(x, channels), kernel, table, kernel[:, 0, 0, 0] * 0, finishes
    )
    return Coded(slots.swapaxes(1, 2).reshape(node.output.shape))


def _largest(builder: Builder, slots: Integers) -> Integers:
    """Along the last axis."""
    while (count := slots.shape[-1]) > 1:
        winners = builder.larger(slots[..., :-1:2], slots[..., 1::2])
        slots = np.concatenate([winners, slots[..., count - count % 2 :]], axis=-1)
    return slots[..., 0]


def _max_pool(builder: Builder, node: TfLiteNode, x: Integers) -> Coded:
    table = _windows(Sliding.of(node))
    spots = np.where(table == PADDING, table.max(axis=0), table).T
    slots = _largest(builder, _channels_first(x, 1)[:, 0][..., spots])
    if node.code_ends != node.output.ends:
        slots = builder.each(slots, _finishes(builder, node, Rule(), Rule()))
    return Coded(slots.swapaxes(1, 2).reshape(node.output.shape))


def _mean(builder: Builder, node: TfLiteNode, x: Integers) -> Coded:
    rows, source, y = reduced_last(node, x), node[0], node.output
    count, ratio = rows.shape[-1], np.float64(source.scale) / np.float64(y.scale)
    bits, exponent = _bits_of(ratio)
    moved = np.minimum(count.bit_length() - 1, 31 + exponent)
    micro = _multiplying((bits << moved) // count, exponent - moved)
    factor, raised = source.scale / y.scale * (1 / np.float32(count)), count * source.zero
    after = float(np.float32(y.zero) - np.float32(raised) * factor)
    litert = rules.InBinary32(np.array([[factor]]), raised, after, y.zero)
    finishes = _finishes(builder, node, micro, litert)
    sums = np.arange(count * source.ends[0], count * source.ends[1] + 1)
    slots = builder.sums(rows, np.ones(count), finishes)
    return Coded(slots, blur_between(sums * ratio / count, finishes, sums))


def _every_code(node: TfLiteNode, index: int) -> Integers:
    least, greatest = node[index].ends
    return np.arange(least, greatest + 1)


def _added(builder: Builder, node: TfLiteNode, a: Integers, b: Integers) -> Coded:
    """ADD and SUB."""
    signs, y = np.array([[1], [1 if node.name == "ADD" else -1]]), node.output.scale
    scales, codes = (
        np.array([node[0].scale, node[1].scale]),
        np.array([_every_code(node, 0), _every_code(node, 1)]),
    )

    def on_micro(real: type) -> Rule:
        common = 2 * scales.astype(real).max()
        if (last := common / (2**20 * y)) >= 1:
            raise InputError(_FAR_APART)
        rescaled, then = multiplier_of(scales / common)(codes << 20), multiplier_of(last)
        return rules.Added(then.multiplier, then.shift, *signs * rescaled)

    micro = litert = on_micro(np.float64)
    if 2.0**-10 <= (ratios := scales / y).min() <= ratios.max() < 256:
        shift = 21 - int(np.frexp(ratios.max())[1])
        rescaled = signs * np.rint(np.ldexp(ratios, shift)).astype(np.int64)[:, None] * codes
        litert = rules.Added(np.array([[1 << 31 - shift]]), np.array([[0]]), *rescaled)
    else:
        builder.refuse(LITERT, "the scales are too far apart for LiteRT's usual kernel")
    finishes, every = _finishes(builder, node, micro, litert), np.arange(2**16)
    if node.name == "SUB":
        finishes = _with_earlier(finishes, on_micro(np.float32), every)
    pairs, bias = np.stack(np.broadcast_arrays(a, b), axis=-1), -256 * codes[0, 0] - codes[1, 0]
    slots = _in_order_of_operands(
        pairs, lambda p: builder.sums(p, np.array([256, 1]), finishes, bias)
    )
    exact = np.add.outer(*signs * (scales / np.float64(y))[:, None] * codes)
    return Coded(slots, blur_between(exact, finishes, every))


def _with_earlier(finishes: Finishes, rule: Rule, sums: Integers) -> Finishes:
    """Until the autumn of 2026, TFLite Micro worked out some multipliers in binary32. Devices keep
    such versions, so they are covered too, where that changes a code."""
    earlier = finishes[0]._replace(rule=rule)
    return (*finishes, *[earlier] * bool((earlier(sums[None]) != finishes[0](sums[None])).any()))


def _in_order_of_operands(pairs: Integers, make: Callable[[Integers], Integers]) -> Integers:
    """Results in that order keep the next convolution's tables regular."""
    rows = pairs.reshape(-1, 2)
    order, slots = np.lexsort(rows.T[::-1]), np.empty(len(rows), np.int64)
    slots[order] = make(rows[order])
    return slots.reshape(pairs.shape[:-1])


def _product(builder: Builder, node: TfLiteNode, a: Integers, b: Integers) -> Coded:
    first, second, y = node[0].scale, node[1].scale, node.output.scale
    ratio = np.float64(first) * np.float64(second) / np.float64(y)
    litert = rules.InBinary32(np.array([[first * second / y]]))
    finishes = _finishes(builder, node, multiplier_of(ratio), litert)
    pairs = np.stack(np.broadcast_arrays(a, b), axis=-1)
    slots = _in_order_of_operands(pairs, lambda p: builder.products(p[:, 0], p[:, 1], finishes))
    sums = np.arange(-(255**2), 255**2 + 1)
    return Coded(slots, blur_between(sums * ratio, finishes, sums))


def _softmax(builder: Builder, node: TfLiteNode, x: Integers) -> Coded:
    if (width := x.shape[-1]) > _MOST_SCORES:
        raise InputError(f"TFLite Micro may stop on a softmax of over {_MOST_SCORES} scores")
    gaps, scale = np.arange(256), node[0].scale
    if (real := min(float(scale) * 2**26, 2.0**31 - 1)) <= 1:
        raise InputError("the scale of its scores is too small; calibrate the model again")
    bits, exponent = (column.item() for column in _bits_of(real))
    gaps_kept = np.where(gaps <= (31 << 26) >> exponent, gaps, 0)
    powers = fixed_point.exponential(fixed_point.times(-gaps_kept << exponent, bits), 5)
    micro = rules.FixedSoftmax(np.where(gaps == gaps_kept, powers, 0), width)
    litert = rules.FloatSoftmax(np.exp(-scale * gaps.astype(np.float32), dtype=np.float64), width)
    slots = builder.sums(x[..., None], np.ones(1), _finishes(builder, node, micro, litert))
    return Coded(slots, _SOFTMAX_ERROR * (width + 2))


def _sigmoid_table(node: TfLiteNode, codes: Integers, is_tanh: bool) -> Any:
    """In fixed point with four whole bits. Past about 7.5 to 15 the kernels saturate."""
    rule, y = multiplier_of(np.float64(node[0].scale) * 2**27), node.output
    radius = (15 << 27) >> int(np.frexp(np.float64(node[0].scale) * 2**27)[1])
    inner = rule(np.where(np.abs(codes) < radius, codes, 0)[None])[0]
    value = (fixed_point.tanh if is_tanh else fixed_point.logistic)(inner, 4)
    raw = fixed_point.shifted(value, 24) if is_tanh else fixed_point.shifted(value, 23) - 128
    return np.select([codes <= -radius, codes >= radius], [-128, 127], raw) - y.zero


def _micro_table(node: TfLiteNode, codes: Integers, real: type = np.float64) -> Any:
    x, y = node[0], node.output
    if node.name in ("LOGISTIC", "TANH"):
        if not 2.0**-27 <= x.scale < 8:
            raise InputError("the scale of its input is out of range; calibrate the model again")
        return _sigmoid_table(node, codes, node.name == "TANH")
    if node.name == "RELU6":  # it takes its output to be on the grid of its input
        return codes.clip(0, int(nearest_away(np.minimum(6 / x.scale, 256)))) + x.zero - y.zero
    if not 2.0**-22 < x.scale / y.scale < 2.0**22:
        raise InputError(_FAR_APART)
    slopes = [1, {"QUANTIZE": 1, "RELU": 0}.get(node.name, getattr(node.options, "alpha", 0))]
    above, below = multiplier_of(np.array(slopes, real) * x.scale / y.scale)(codes[None])
    return np.where(codes >= 0, above, below)


_FUNCTIONS: dict[str, Callable[[Floats, Any], Floats]] = {
    "LEAKY_RELU": lambda x, options: np.where(x < 0, np.float32(options.alpha) * x, x),
    "LOGISTIC": lambda x, _: (1 + np.tanh(x / 2)) / 2,
    "QUANTIZE": lambda x, _: x,
    "RELU": lambda x, _: x.clip(min=0),
    "RELU6": lambda x, _: x.clip(0, 6),
    "TANH": lambda x, _: np.tanh(x),
}


def tabulated(
    node: TfLiteNode, on_litert: Callable[[TfLiteNode], Numbers]
) -> tuple[Finishes, float]:
    """An operator of one operand. LiteRT's table is read off the interpreter, since it comes from
    the C library's functions."""
    codes, y = _every_code(node, 0), node.output
    tables = _micro_table(node, codes), on_litert(node).astype(np.int64) - y.zero
    finishes = tuple(Finish(rules.Table(t.clip(*y.ends), codes[0]), *y.ends) for t in tables)
    if node.name in ("LEAKY_RELU", "RELU"):
        earlier = rules.Table(_micro_table(node, codes, np.float32).clip(*y.ends), codes[0])
        finishes = _with_earlier(finishes, earlier, codes)
    exact = _FUNCTIONS[node.name](codes * np.float64(node[0].scale), node.options) / float(y.scale)
    return finishes, blur_between(exact, finishes, codes)


TABULATED = _FUNCTIONS.keys()
KERNELS: dict[str, Callable[..., Coded]] = {
    "ADD": _added,
    "AVERAGE_POOL_2D": _average_pool,
    "CONV_2D": _convolution,
    "DEPTHWISE_CONV_2D": _convolution,
    "FULLY_CONNECTED": _dense,
    "MAX_POOL_2D": _max_pool,
    "MEAN": _mean,
    "MUL": _product,
    "REDUCE_MAX": lambda builder, node, x: Coded(_largest(builder, reduced_last(node, x))),
    "SOFTMAX": _softmax,
    "SUB": _added,
}
