"""Softmax, LogSoftmax and ReduceLogSumExp as computed values, and Attention, built on them.

Exact steps define the function, in a form that bounds well, and one last step adds a runtime's
error; docs/functions.md has the argument. Certificates hash these forms, so they must not change.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from netproof.lowering import arithmetic, masks, products
from netproof.lowering.node import Operator, OperatorNode
from netproof.lowering.operation import DOUBLE, FLOAT, Array
from netproof.lowering.operators.reductions import over_axes
from netproof.lowering.recorder import Recorder
from netproof.lowering.steps import PADDING, Signal, UnitNumbers
from netproof.model.errors import InputError
from netproof.model.maps import Floats
from netproof.model.network import Activation

_PAIRWISE_UP_TO = 8  # scores
_MASKED_FROM = 30  # constants that lower a score by this much could overflow the pairwise form
_ONE = np.ones((), np.float32)
_OPPOSED = np.array([1.0, -1.0], np.float32)
_SCALE_ROUNDINGS = 16  # a runtime may multiply both factors by the scale's rounded root
_MODEST = 2.0**20


def _softmax(recorder: Recorder, x: Signal) -> Signal:
    """The softmax along the last axis."""
    x, offsets = masks.lowered(recorder, x)
    count, is_open = x.shape[-1], x.units != PADDING
    with recorder.exactly():
        if 1 < count <= _PAIRWISE_UP_TO and np.ptp(offsets, axis=-1).max() < _MASKED_FROM:
            shares = _pairwise(recorder, x)
        else:
            shares = recorder.activate(_less_log_sum(recorder, x, offsets), "exp")
    with recorder.unfolded(_roundings(count)):
        units = np.empty(x.shape, np.intp)
        units[is_open] = recorder.activate(shares, "softmax").units.ravel()
    units[~is_open] = masks.constant_units(recorder, np.zeros((~is_open).sum(), np.float32))
    return Signal(units)


def _log_softmax(recorder: Recorder, x: Signal) -> Signal:
    with recorder.exactly():
        y = _less_log_sum(recorder, x, np.zeros(x.shape))
    return Signal(_rounded(recorder, y, x.shape[-1]).units.reshape(x.shape))


def _log_sum_exp(recorder: Recorder, x: Signal) -> Signal:
    with recorder.exactly():
        y = recorder.gather(_log_sum_terms(recorder, x), _ONE)
    return _rounded(recorder, y, x.shape[-1])


def _roundings(count: int) -> int:
    """The sum; the distances from the highest score, whose weighted mean is under log(count); and
    a reciprocal and a product, or a logarithm and two differences."""
    return count + 2 * count.bit_length() + 4


def _rounded(recorder: Recorder, y: Signal, count: int) -> Signal:
    """1 is taken off and added again, so that a rounding is a share of 1 as well as of `y`."""
    with recorder.exactly():
        y = recorder.shift(y, -_ONE)
    with recorder.unfolded(_roundings(count)):
        return recorder.activate(recorder.shift(y, _ONE), "log_sum_exp")


def _pairwise(recorder: Recorder, x: Signal) -> Signal:
    """`1 / (1 + the sum of exp(other - own))`, which for two scores is a sigmoid."""
    count = x.shape[-1]
    recorder.reserve([*x.shape, count])
    others = x.units[..., (np.arange(count)[:, None] + np.arange(1, count)) % count]
    pairs = np.stack(np.broadcast_arrays(others, x.units[..., None]), axis=-1)
    if count == 2:
        return recorder.activate(recorder.gather(pairs[..., 0, :], -_OPPOSED), Activation.SIGMOID)
    powers = recorder.activate(recorder.gather(pairs, _OPPOSED), "exp")
    return recorder.activate(
        recorder.shift(recorder.gather(powers.units, _ONE), _ONE), "reciprocal"
    )


def _less_log_sum(recorder: Recorder, x: Signal, offsets: Floats) -> Signal:
    """For the scores that are there, in a row. Those that a mask lowers meet the others last."""
    is_lowered = offsets < offsets.max(axis=-1, keepdims=True) - _MASKED_FROM
    order = np.argsort(np.where(is_lowered, -offsets, -np.inf), axis=-1, kind="stable")
    terms = _log_sum_terms(recorder, Signal(np.take_along_axis(x.units, order, -1)))[..., None, :]
    recorder.reserve(shape := [*x.shape, terms.shape[-1]])
    reads = np.concatenate([x.units[..., None], np.broadcast_to(terms, shape)], axis=-1)
    return recorder.gather(reads[x.units != PADDING], np.repeat(_OPPOSED, [1, terms.shape[-1]]))


def _log_sum_terms(recorder: Recorder, x: Signal) -> UnitNumbers:
    """Units that add up to the logarithm of the sum of the powers, along a new last axis.

    Neighbours meet in rounds as `a + softplus(b - a)`, which never overflows. `PADDING` comes
    last in a row, and meets nothing.
    """
    terms = x.units[..., None]
    while (count := terms.shape[-2]) > 1:
        first, second = terms[..., ::2, :], terms[..., 1::2, :]
        reads = np.concatenate([second, first[..., : count // 2, :]], axis=-1)
        gains, meets = np.full(first.shape[:-1], PADDING), second[..., 0] != PADDING
        if meets.any():
            gaps = recorder.gather(reads[meets], np.repeat(_OPPOSED, terms.shape[-1]))
            gains[..., : count // 2][meets] = recorder.activate(gaps, "softplus").units
        terms = np.concatenate([first, gains[..., None]], axis=-1)
    return terms[..., 0, :]


def _along_axis(function: Callable[[Recorder, Signal], Signal]) -> Operator:
    def operator(node: OperatorNode) -> Signal:
        x, is_old = node.signal(0), node.opset < 13
        axis = normalize_axis_index(node.integer("axis", 1 if is_old else -1), len(x.shape))
        if is_old:  # it covers every axis from that one on
            rows = x.units.reshape(math.prod(x.shape[:axis]), -1)
            return Signal(function(node.recorder, Signal(rows)).units.reshape(x.shape))
        y = function(node.recorder, Signal(np.moveaxis(x.units, axis, -1)))
        return Signal(np.moveaxis(y.units, -1, axis))

    return operator


def _sigmoids(recorder: Recorder, x: Signal) -> Signal:
    """What a logistic regression has in place of a softmax."""
    return recorder.activate(x, Activation.SIGMOID)


ALONG_LAST_AXIS = {"LogSoftmax": _log_softmax, "Sigmoid": _sigmoids, "Softmax": _softmax}


def _attention(node: OperatorNode) -> Signal:
    node.ignore("qk_matmul_output_mode")  # of an output that stays undefined
    if node.number("softcap", 0) or any(map(node.has, (4, 5, 6))):
        raise InputError("a cache of keys and values, and softcap, are not supported")
    if node.integer("softmax_precision", FLOAT) not in (FLOAT, DOUBLE):
        raise InputError("its softmax is in half precision; export it in float32")
    q = _heads(node, 0, "q_num_heads")
    k, v = (_heads(node, index, "kv_num_heads", q.shape[1]) for index in (1, 2))
    shares = ALONG_LAST_AXIS["Softmax"](node.recorder, _scores(node, q, k))
    y = products.matrix_product(node.recorder, shares, v).units
    if len(node.tensor(0).shape) == 3:
        y = y.swapaxes(1, 2).reshape(len(y), q.shape[2], -1)
    return Signal(y)


def _heads(node: OperatorNode, index: int, count: str, wanted: int = 0) -> Signal:
    """[batch, heads, places, size], with each head repeated for the queries that share it."""
    units = node.signal(index).units
    if units.ndim == 3:
        units = units.reshape(*units.shape[:2], node.integer(count), -1).swapaxes(1, 2)
    if units.ndim != 4 or not units.size or wanted % units.shape[1]:
        raise ValueError(f"{list(units.shape)} is not the shape of its heads")
    node.ignore(count)
    node.recorder.reserve([repeats := wanted // units.shape[1] or 1, units.size])
    return Signal(np.repeat(units, repeats, axis=1))


def _scores(node: OperatorNode, q: Signal, k: Signal) -> Signal:
    recorder, size = node.recorder, q.shape[-1]
    is_scaled = "scale" in node.unread
    if not 1 / _MODEST <= (scale := node.number("scale", 1)) <= _MODEST:
        raise InputError(f"its scale is {scale}, but must be between 2^-20 and 2^20")
    with recorder.unfolded(size + _SCALE_ROUNDINGS):  # the mask may join the long sum
        q, k = recorder.copy(q), recorder.copy(k)  # whose budget keeps them small enough to scale
        y = products.matrix_product(recorder, q, Signal(k.units.swapaxes(2, 3)))
        if is_scaled:
            y = recorder.scale(y, scale)
        else:
            y = recorder.activate(y, Activation.STANDARDISE, *np.array([size, 0], np.float32))
        add = partial(arithmetic.add, recorder)
        return recorder.signal(masks.around(recorder, "Add", add, y, _mask(node, y.shape)))


def _mask(node: OperatorNode, shape: tuple[int, ...]) -> Array:
    """What is added to each score."""
    mask = node.constant(3) if node.has(3) else np.ones(shape[-1], np.bool_)
    if mask.shape[-1:] != shape[-1:]:  # a shorter one is padded, not broadcast
        raise InputError("its mask must have a column for each key")
    if mask.dtype == np.bool_:
        mask = np.where(mask, np.float32(0), np.float32(-np.inf))
    if node.integer("is_causal", 0):
        mask = np.where(np.tri(*shape[-2:], dtype=np.bool_), mask, -np.inf)
    return np.broadcast_to(mask, shape)


OPERATORS: dict[str, Operator] = {
    **{name: _along_axis(ALONG_LAST_AXIS[name]) for name in ("LogSoftmax", "Softmax")},
    "Attention": _attention,
    "ReduceLogSumExp": over_axes(_log_sum_exp, 18, may_be_idle=False),
}
