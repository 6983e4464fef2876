"""What a proof gains from whole numbers, one-hot groups and a ball.

A split of a whole input rounds its ends inward. And where back-substitution has reached the inputs,
`g·x` is bounded on the sets, which is at least its bound on the box. The rule adds the difference.
"""

from typing import NamedTuple

import numpy as np

from netproof.model.certificate import BALL_FACTORS, LARGEST, NEAR_SPHERE
from netproof.model.curve import TINY
from netproof.model.maps import Floats, Integers, Numbers
from netproof.model.rounding import double_above, double_below
from netproof.model.specification import Region


class InputSets(NamedTuple):
    """In binary64. Every input that the network can get, rounded or not, has
    `sum of |(x - centre) / radius|^norm <= reach`."""

    is_whole: Numbers  # [inputs]
    groups: tuple[Integers, ...]
    axes: Integers  # the ball's inputs, if there is one
    centre: Floats  # [axes, 1]
    radii: Floats
    norm: int
    reach: float


@np.errstate(all="ignore")
def input_sets(region: Region, rounds_inputs: bool) -> InputSets:
    is_whole = np.isin(np.arange(len(region.lower)), region.integers)
    whole = is_whole, tuple(np.array(group, np.int64) for group in region.one_hot)
    ball = region.ball
    if not (
        ball
        and min(ball.radii) >= 1 / LARGEST
        and max(map(abs, ball.centre + ball.radii)) <= LARGEST
    ):
        return InputSets(*whole, np.zeros(0, np.int64), np.zeros((0, 1)), np.zeros((0, 1)), 1, 1.0)
    centre = np.array([[double_below(c)] for c in ball.centre])
    radii = np.array([[double_above(r)] for r in ball.radii])
    # How far the centre has moved, and how far rounding can move a point, as shares of the radii.
    slips = (2.0**-52 + 2.0**-24 * rounds_inputs) * (np.abs(centre) + radii) + 2.0**-149
    reach = (1 + np.linalg.norm((slips / radii)[:, 0], ball.norm)) ** ball.norm * (1 + 2.0**-24)
    return InputSets(
        *whole, np.array(ball.inputs, np.int64), centre, radii, ball.norm, float(reach)
    )


def keep_whole(sets: InputSets, lower: Floats, upper: Floats, i: int) -> Integers:
    """After input i was narrowed, round its ends inward. In its group, a 1 leaves the others 0, and
    the last one that can be 1 is. Returns the inputs whose bounds may have changed."""
    if sets.is_whole[i]:
        lower[i], upper[i] = np.ceil(lower[i]), np.floor(upper[i])
    if (group := next((group for group in sets.groups if i in group), None)) is None:
        return np.array([i])
    is_one, may_be_one = lower[group] >= 1, upper[group] >= 1
    if is_one.any():
        upper[group[~is_one]] = 0
    elif may_be_one.sum() == 1:
        lower[group[may_be_one]] = 1
    return group


def gain_on_sets(sets: InputSets, allowance: float, g: Floats, low: Floats, high: Floats) -> Floats:
    """By lane, a lower bound on how far the least of `g·x` on the sets within the box is above its
    least on the box. g is [inputs, lanes], and the box's ends are [inputs, 1]."""
    gains = [np.zeros(g.shape[1])]
    for group in sets.groups:
        own = g[group]
        on_box = np.minimum(own * low[group], own * high[group]).sum(axis=0)
        on_group = np.where(high[group] >= 1, own, np.inf).min(axis=0)
        gains.append(on_group - on_box - allowance * np.abs(own).sum(axis=0))
    if len(sets.axes):
        ends = ((end[sets.axes] - sets.centre) / sets.radii for end in (low, high))
        gains.append(_gain_on_ball(sets, allowance, g[sets.axes] * sets.radii, *ends))
    gains = [np.where((gain > TINY) & (gain < np.inf), gain - TINY, 0) for gain in gains]
    return np.asarray(np.sum(gains, axis=0) * (1 - allowance))


def _gain_on_ball(
    sets: InputSets, allowance: float, a: Floats, low: Floats, high: Floats
) -> Floats:
    """For any λ >= 0, `a·u` is at least `a·u + λ·(sum of |u|^norm - reach)`, whose least on the box
    is found axis by axis. Where the box cuts nothing off, the first λ gives the dual norm."""
    on_box, size = np.minimum(a * low, a * high).sum(axis=0), np.maximum(-low, high).T @ np.abs(a)
    dual = np.sqrt((a * a).sum(axis=0)) / 2 if sets.norm == 2 else np.abs(a).max(axis=0)
    weight, best = np.where(dual > 0, dual, 1.0), np.zeros(len(dual))
    is_moving = np.ones(len(dual), np.bool_)
    for factor in BALL_FACTORS:
        free = -a / (2 * weight) if sets.norm == 2 else np.where(np.abs(a) > weight, -a * np.inf, 0)
        u = np.minimum(np.maximum(free, low), high)
        used = (u * u if sets.norm == 2 else np.abs(u)).sum(axis=0)
        gain = (a * u).sum(axis=0) + weight * (used - sets.reach) - on_box
        gain -= allowance * (size[0] + weight * (used + sets.reach))
        best = np.where(is_moving & (gain > best) & (gain < np.inf), gain, best)
        is_outside = used > sets.reach * (1 + NEAR_SPHERE)
        is_moving &= is_outside | ((used < sets.reach * (1 - NEAR_SPHERE)) & (dual > 0))
        if not is_moving.any():
            break
        weight = np.where(is_outside, weight * factor, weight / factor)
    return best
