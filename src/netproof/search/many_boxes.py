"""For many boxes with the same cases: one attack on all, and the hints of a short proof."""

from typing import NamedTuple

import numpy as np

from netproof.checker.claim import Claim
from netproof.checker.fast import units as u
from netproof.checker.fast.claim import FlatClaim
from netproof.checker.fast.rule import new_work
from netproof.model import certificate as c
from netproof.model.maps import Floats, Numbers
from netproof.search.attack import Pgd
from netproof.search.cellwise.bounds import Widening, tighten_unstable_units
from netproof.search.cellwise.proof_buffer import new_buffer
from netproof.search.gradients import Slacks
from netproof.search.input_quantisers import stopping_places
from netproof.search.into_sets import least_in_ball, whole_steps

_STEPS = 12
_MOST_CASES = 3  # of each box, the nearest at its centre
_LARGEST = 3e38


@np.errstate(all="ignore")
def slacks_at(claim: Claim, points: Floats) -> Floats:
    """The least slack of any case at each point of [inputs, points], to binary64's accuracy."""
    return np.asarray(Slacks(claim).by_case(points)[0].min(axis=0))


@np.errstate(all="ignore")
def attack_boxes(claim: Claim, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """PGD's lowest point from the centre of each box [inputs, boxes], and its slack."""
    slacks, count = Slacks(claim), lower.shape[1]
    tried = min(_MOST_CASES, len(claim.region.cases))
    low, high = (
        np.tile(ends.clip(-_LARGEST, _LARGEST).astype(np.float32), tried) for ends in (lower, upper)
    )
    pgd = Pgd(slacks, low / 2 + high / 2, low, high, high / 2 - low / 2, 1.0, 1.0, (0.6, 1.15))
    by_case = pgd.evaluate()
    cases = by_case[:, :count].argsort(axis=0, kind="stable")[:tried].ravel()
    best, least = pgd.x.copy(), by_case.min(axis=0)
    for _ in range(_STEPS):
        pgd.step(cases)
        by_case = pgd.evaluate()
        is_lower = by_case.min(axis=0) < least
        best[:, is_lower], least[is_lower] = pgd.x[:, is_lower], by_case[:, is_lower].min(axis=0)
    return _best_of_tries(best, least, tried)


class InnerSets(NamedTuple):
    """A part of each box: a ball, and any choice of some categories."""

    centres: Floats  # [inputs, boxes]
    radii: Floats  # [inputs, 1]; 0 outside the ball
    norm: int | None  # None if the ball is the box
    is_whole: Numbers  # [inputs, 1]
    groups: list[list[int]]  # of one-hot inputs that may change
    codes: list[int]  # inputs that may be any whole number in the box, and have no gradient


@np.errstate(all="ignore")
def attack_sets(
    claim: Claim, lower: Floats, upper: Floats, sets: InnerSets
) -> tuple[Floats, Floats]:
    """`attack_boxes` within the sets, by Frank and Wolfe's method (1956): each step goes part of
    the way to the ball's lowest point on the tangent plane. A group takes its lowest category on
    that plane, and codes are drawn at random."""
    centres, radii, norm, is_whole, groups, codes = sets
    slacks, count, random = Slacks(claim), lower.shape[1], np.random.default_rng(0)
    tried = min(_MOST_CASES, len(claim.region.cases))
    low, high, centre = (np.tile(ends, tried) for ends in (lower, upper, centres))
    by_case, run = slacks.by_case(x := centre)
    cases = by_case[:, :count].argsort(axis=0, kind="stable")[:tried].ravel()
    best, least = x.copy(), by_case.min(axis=0)
    for step in range(_STEPS):
        g = np.nan_to_num(slacks.gradient(run, cases)[0])
        room = np.where(radii > 0, (np.where(g > 0, low, high) - centre) / radii, 0)
        target = centre + radii * (least_in_ball(g * radii, room, norm) if norm else room)
        x = np.clip(x + (target - x) * 2 / (step + 2), low, high)
        for group in groups:
            x[group] = np.arange(len(group))[:, None] == g[group].argmin(axis=0)
        x[codes] = np.floor(random.uniform(low[codes], high[codes] + 1))
        (by_case, run), point = slacks.by_case(x), x
        if (is_whole & (radii > 0)).any():
            point = np.where(radii > 0, centre + whole_steps(x - centre, radii, is_whole, norm), x)
            by_case = slacks.by_case(point)[0]
        is_lower = by_case.min(axis=0) < least
        best[:, is_lower], least[is_lower] = point[:, is_lower], by_case[:, is_lower].min(axis=0)
    return _best_of_tries(best, least, tried)


def _best_of_tries(points: Numbers, slacks: Floats, tried: int) -> tuple[Floats, Floats]:
    count = len(slacks) // tried
    winners = slacks.reshape(tried, count).argmin(axis=0) * count + np.arange(count)
    return points[:, winners].astype(np.float64), slacks[winners]


@np.errstate(all="ignore")
def plain_hints(claim: Claim, lower: Floats, upper: Floats) -> Numbers:
    """The hints [boxes, bytes] of a TIGHTEN step on boxes [inputs, boxes], for IBP. Each unit takes
    the line that is exact at the centre, and only nonlinear outputs are bounded again."""
    network, z = claim.network, Slacks(claim).by_case(lower / 2 + upper / 2)[1].z
    first_output, variables = network.starts[-2:]
    hints = np.zeros((lower.shape[1], variables), np.uint8)
    hints[:, network.inputs : variables] = c.STEEP * (np.vstack(z[1:]).T > 0)
    is_stepped = np.repeat([False, *(a.curve.is_stepped for a in network.layers)], network.widths)
    hints[:, np.flatnonzero(is_stepped)] = 0
    hints[:, stopping_places(network)] = c.STEEP
    hints[:, first_output:variables] |= c.REBOUND * (not network.layers[-1].curve.is_linear)
    return c.packed_hints(hints)


def careful_hints(claim: Claim, lower: Floats, upper: Floats) -> Numbers:
    """The hints [boxes, bytes] of a TIGHTEN step on boxes [inputs, boxes], as the cellwise search
    chooses them: CROWN bounds every unstable unit again."""
    net, inputs = FlatClaim.of(claim).net, claim.network.inputs
    work, variables = new_work(net), len(net.units)
    reach = Widening(np.zeros(0, np.int64), np.zeros((variables, 0)), np.zeros(variables, np.bool_))
    blank = np.zeros((variables, u.COLUMNS))
    blank[inputs:, [u.LOWER, u.UPPER, u.ERROR]] = -np.inf, np.inf, np.inf
    buffer = new_buffer(variables, lower.shape[1], 0, lower.shape[1])
    for low, high in zip(lower.T, upper.T, strict=True):
        cell = blank.copy()
        cell[:inputs, u.LOWER], cell[:inputs, u.UPPER] = low, high
        tighten_unstable_units(net, cell, work, reach, buffer, 0, np.inf, 0)
    for i in stopping_places(claim.network).tolist():
        buffer.hints[:, i // 4] |= c.STEEP << (i % 4 * 2)
    return buffer.hints
