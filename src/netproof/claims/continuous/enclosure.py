"""Bounds on what Taylor steps leave out, by the high-order a priori enclosure of Corliss and Rihm
(1996), in the checker's own interval arithmetic.

Boxes are [steps, values, 2], and all steps are bounded at once. NaN is no bound.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from netproof.checker.cell import enclose_sums, span, units_of
from netproof.checker.claim import claim_on
from netproof.claims.continuous.series import TaylorSeries
from netproof.model.clock import notice_time
from netproof.model.curve import TINY
from netproof.model.maps import Floats, Numbers
from netproof.model.network import Network
from netproof.model.specification import Region
from netproof.model.verdict import Arithmetic

_ROUNDING = 2.0**-44  # far more than a product and a sum of up to 16 terms lose
_NUMBERS = 2**20  # of the bounds in one batch


class TaylorBounds(NamedTuple):
    """Of `length^k / k!` times the levels of a series."""

    terms: Floats  # [steps, levels from 1, boxed states, 2]; the last is the remainder's
    remainders: Floats  # [steps, states with a remainder, 2]
    is_defined: Numbers  # [steps]


class Substeps:
    """Steps of these lengths, in which the held terms and the disturbances are in these boxes."""

    def __init__(
        self, series: TaylorSeries, lengths: Sequence[Fraction], held: Floats, disturbances: Floats
    ) -> None:
        self._series, self.held = series, held
        levels = range(1, series.order + 2)
        shares = {h: [float(h**k / math.factorial(k)) for k in levels] for h in set(lengths)}
        self._shares = np.array([shares[h] for h in lengths]).reshape(-1, len(levels))
        self.any_signals = np.zeros((len(lengths), len(series.signals), 2))
        for n, (_, disturbance, _) in enumerate(series.signals):
            self.any_signals[:, n] = (0, 1) if disturbance is None else disturbances[:, disturbance]

    def signals_in(self, tubes: Floats) -> Floats:
        """The slope at a kink is known if the tube is on one side of it."""
        signals, kinks = self.any_signals.copy(), self._series.kinks
        if kinks:
            excess = self._levels(tubes, signals)[:, -len(kinks) :]
            signals[:, kinks, 0], signals[:, kinks, 1] = excess[..., 0] > 0, ~(excess[..., 1] < 0)
        return signals

    @np.errstate(all="ignore")
    def bounds(self, states: Floats, signals: Floats) -> TaylorBounds:
        series, levels = self._series, self._levels(states, signals)
        shape = len(states), series.order + 1, len(series.boxed[0]), 2
        first = shape[1] * shape[2]
        terms = levels[:, :first].reshape(shape) * self._shares[..., None, None]
        last = levels[:, first : first + len(series.inexact)] * self._shares[:, -1, None, None]
        is_defined = np.asarray(np.isfinite(levels).all(axis=(1, 2)))
        return TaylorBounds(_widened(terms, abs(terms)), _widened(last, abs(last)), is_defined)

    def _levels(self, states: Floats, signals: Floats) -> Floats:
        series, (boxed, held) = self._series, self._series.boxed
        boxes = np.zeros((len(states), series.bounding.inputs, 2))
        boxes[:, boxed], boxes[:, [series.field.states + n for n in held]] = states, self.held
        boxes[:, series.first_signal : series.inputs] = signals
        batches = np.array_split(boxes, len(boxes) * series.bounding.starts[-1] // _NUMBERS + 1)
        return np.concatenate([_enclosed(series.bounding, batch) for batch in batches])

    def are_sound(self, starts: Floats, tubes: Floats, remainders: Floats) -> Numbers:
        """For each step: whether every solution from its start is defined and stays in its tube,
        and its Taylor polynomial errs by no more than its remainder."""
        signals = self.signals_in(tubes)
        in_tube = self.bounds(tubes, signals)
        reach = swept(starts, self.bounds(starts, signals).terms[:, :-1], in_tube.terms[:, -1:])
        low, high = np.moveaxis(in_tube.remainders, -1, 0)
        is_covered = (remainders[..., 0] <= low) & (high <= remainders[..., 1])
        return np.asarray(is_inside(reach, tubes) & is_covered.all(1) & in_tube.is_defined)


@np.errstate(all="ignore")
def swept(starts: Floats, *terms: Floats) -> Floats:
    """Around `start + the sum of s^k·term_k`, for every s from 0 to 1."""
    each = np.concatenate(terms, axis=1)
    ends = np.stack([np.minimum(each[..., 0], 0), np.maximum(each[..., 1], 0)], axis=-1)
    return _widened(starts + ends.sum(axis=1), np.abs(starts) + np.abs(ends).sum(axis=1))


def is_inside(boxes: Floats, tubes: Floats) -> Numbers:
    """For each step, and strictly."""
    return np.asarray(((tubes[..., 0] < boxes[..., 0]) & (boxes[..., 1] < tubes[..., 1])).all(1))


def _widened(boxes: Floats, sizes: Floats) -> Floats:
    return np.asarray(boxes + np.array([-1, 1]) * (_ROUNDING * sizes + TINY))


@np.errstate(all="ignore")
def _enclosed(network: Network, boxes: Floats) -> Floats:
    """IBP. Every output is NaN in a step in which any value may be undefined or out of range."""
    origin = (Fraction(0),) * network.inputs
    claim = claim_on(network, Region("", origin, origin, ()), [Arithmetic.REAL])
    lows, highs = [boxes[..., 0].T], [boxes[..., 1].T]
    is_defined = np.asarray(np.isfinite(boxes).all(axis=(1, 2)))
    for source, layer in enumerate(network.layers, start=1):
        notice_time()
        read = (np.vstack([ends[s] for s in layer.sources]) for ends in (lows, highs))
        units = units_of(claim, source, np.arange(*network.starts[source : source + 2]))
        sums = enclose_sums(claim, source, *read)
        low, high = span(units, *sums)
        is_defined &= np.isfinite([*sums, low, high]).all(axis=(0, 1))
        lows.append(low)
        highs.append(high)
    return np.where(is_defined[:, None, None], np.stack([low.T, high.T], axis=-1), np.nan)
