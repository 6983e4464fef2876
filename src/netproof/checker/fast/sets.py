"""Whole numbers, one-hot groups and a ball, compiled. `checker/sets.py` has the argument."""

import math
from typing import NamedTuple

import numpy as np

from netproof.checker.sets import InputSets
from netproof.jit.compiled import inlined, subroutine
from netproof.model.certificate import BALL_FACTORS, NEAR_SPHERE
from netproof.model.curve import TINY
from netproof.model.maps import Floats

# Columns of the table, which has a row for each input. NEXT leads round its group, or is -1, and
# RADIUS is 0 outside the ball. One more row has the ball's NORM, or 0, and its REACH.
IS_WHOLE, NEXT, IS_FIRST, CENTRE, RADIUS = range(5)
NORM, REACH, CAN_GAIN = range(3)
GAIN, WEIGHT, _BEST, _DUAL, _ON_BOX, _SIZE, _SUM, _USED, _TRIED = range(9)  # rows of `lanes`
NO_SETS = np.zeros((0, 5))


class SetWork(NamedTuple):
    """Scratch space, in which the caller puts g and the box. It has no inputs if nothing gains."""

    g: Floats  # [inputs, lanes]
    box: Floats  # [inputs, 2]
    lanes: Floats  # [9, lanes]: afterwards the GAIN, and the WEIGHT λ that was best for the ball


def table_of(sets: InputSets) -> Floats:
    if not (sets.is_whole.any() or len(sets.axes)):
        return NO_SETS
    table = np.zeros((len(sets.is_whole) + 1, 5))
    table[:-1, IS_WHOLE], table[:-1, NEXT] = sets.is_whole, -1
    for group in sets.groups:
        table[group, NEXT], table[group[0], IS_FIRST] = np.roll(group, -1), 1
    table[sets.axes, CENTRE], table[sets.axes, RADIUS] = sets.centre[:, 0], sets.radii[:, 0]
    has_ball = len(sets.axes) > 0
    table[-1, :3] = sets.norm * has_ball, sets.reach, has_ball or bool(sets.groups)
    return table


def new_set_work(table: Floats, lanes: int) -> SetWork:
    inputs = len(table) - 1 if len(table) and table[-1, CAN_GAIN] else 0
    return SetWork(np.zeros((inputs, lanes)), np.zeros((inputs, 2)), np.zeros((9, lanes)))


@subroutine
def keep_whole(table: Floats, bounds: Floats, i: int) -> None:
    """The first two columns of `bounds` have each input's ends."""
    if table[i, IS_WHOLE]:
        bounds[i, 0], bounds[i, 1] = np.ceil(bounds[i, 0]), np.floor(bounds[i, 1])
    ones = possible = 0
    for is_counted in (False, True):
        j = int(table[i, NEXT])
        while j >= 0:
            if not is_counted:
                ones, possible = ones + (bounds[j, 0] >= 1), possible + (bounds[j, 1] >= 1)
            elif ones and bounds[j, 0] < 1:
                bounds[j, 1] = 0.0
            elif possible == 1 and bounds[j, 1] >= 1:
                bounds[j, 0] = 1.0
            j = following(table, j, i)


@inlined
def following(table: Floats, j: int, last: int) -> int:
    """The input after j in its group, or -1 if j is the last."""
    return -1 if j == last else int(table[j, NEXT])


@subroutine
def gain_on_sets(table: Floats, allowance: float, work: SetWork) -> None:
    g, box, lanes = work
    for lane in range(g.shape[1]):
        lanes[GAIN, lane] = 0.0
    if table[-1, NORM]:
        _gain_on_ball(table, allowance, work)
    for first in range(len(g)):
        for lane in range(g.shape[1] if table[first, IS_FIRST] else 0):
            on_group, rest, j = math.inf, 0.0, int(table[first, NEXT])
            while j >= 0:
                own = g[j, lane]
                on_group = min(on_group, own) if box[j, 1] >= 1 else on_group
                rest += min(own * box[j, 0], own * box[j, 1]) + allowance * abs(own)
                j = following(table, j, first)
            if TINY < on_group - rest < math.inf:
                lanes[GAIN, lane] += (on_group - rest - TINY) * (1 - allowance)


@inlined
def ends_in_ball(table: Floats, box: Floats, i: int) -> tuple[float, float]:
    centre, radius = table[i, CENTRE], table[i, RADIUS]
    return (box[i, 0] - centre) / radius, (box[i, 1] - centre) / radius


@inlined
def least_point(norm: float, a: float, weight: float, low: float, high: float) -> float:
    """The u between the ends at which `a·u + weight·|u|^norm` is least."""
    if norm == 2:
        return min(max(-a / (2 * weight), low), high)
    return low if a > weight else high if a < -weight else min(max(0.0, low), high)


@subroutine
def _gain_on_ball(table: Floats, allowance: float, work: SetWork) -> None:
    (g, box, lanes), norm, reach = work, table[-1, NORM], table[-1, REACH]
    count = g.shape[1]
    for lane in range(count):
        lanes[_BEST, lane] = lanes[_DUAL, lane] = lanes[_ON_BOX, lane] = lanes[_SIZE, lane] = 0.0
    for i in range(len(g)):
        low, high = ends_in_ball(table, box, i)
        for lane in range(count if table[i, RADIUS] else 0):
            a, dual = g[i, lane] * table[i, RADIUS], lanes[_DUAL, lane]
            lanes[_DUAL, lane] = dual + a * a if norm == 2 else max(dual, abs(a))
            lanes[_ON_BOX, lane] += min(a * low, a * high)
            lanes[_SIZE, lane] += abs(a) * max(-low, high)
    for lane in range(count):
        dual = math.sqrt(lanes[_DUAL, lane]) / 2 if norm == 2 else lanes[_DUAL, lane]
        lanes[_TRIED, lane] = lanes[WEIGHT, lane] = dual if dual > 0 else 1.0
    for factor in BALL_FACTORS:
        for lane in range(count):
            lanes[_SUM, lane] = lanes[_USED, lane] = 0.0
        for i in range(len(g)):
            low, high = ends_in_ball(table, box, i)
            for lane in range(count if table[i, RADIUS] else 0):
                a = g[i, lane] * table[i, RADIUS]
                u = least_point(norm, a, lanes[_TRIED, lane], low, high)
                lanes[_SUM, lane] += a * u
                lanes[_USED, lane] += u * u if norm == 2 else abs(u)
        is_moving = False
        for lane in range(count):
            weight, used = lanes[_TRIED, lane], lanes[_USED, lane]
            gain = lanes[_SUM, lane] + weight * (used - reach) - lanes[_ON_BOX, lane]
            gain -= allowance * (lanes[_SIZE, lane] + weight * (used + reach))
            if lanes[_BEST, lane] < gain < math.inf:
                lanes[_BEST, lane], lanes[WEIGHT, lane] = gain, weight
            if used > reach * (1 + NEAR_SPHERE):
                lanes[_TRIED, lane], is_moving = weight * factor, True
            elif used < reach * (1 - NEAR_SPHERE) and lanes[_DUAL, lane] > 0:
                lanes[_TRIED, lane], is_moving = weight / factor, True
        if not is_moving:
            break
    for lane in range(count):
        lanes[GAIN, lane] = max(lanes[_BEST, lane] - TINY, 0.0) * (1 - allowance)
