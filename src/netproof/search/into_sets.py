"""Moving points in floats onto whole numbers and into a ball, and down a gradient within them."""

import numpy as np

from netproof.checker.claim import Claim
from netproof.model.maps import Floats, Numbers

_INSIDE = 1 - 2.0**-20  # of a ball, so that binary32 keeps a point in it


@np.errstate(all="ignore")
def into_sets(claim: Claim, x: Numbers) -> Numbers:
    """Points [inputs, n] of the region's box, each moved to a near one of its sets."""
    if not claim.region.has_sets:
        return x
    sets, (low, high), x = claim.sets, claim.box.T[..., None], x.copy()
    for group in sets.groups:
        chosen = np.where(high[group] >= 1, x[group] + low[group], -1).argmax(axis=0)
        x[group] = np.arange(len(group))[:, None] == chosen
    if len(axes := sets.axes):
        steps = x[axes] - sets.centre
        sizes = np.linalg.norm(steps / sets.radii, sets.norm, axis=0)
        is_whole, steps = sets.is_whole[axes, None], steps * np.minimum(1 / sizes, 1)
        steps = whole_steps(np.nan_to_num(steps), sets.radii, is_whole, sets.norm)
        moved = sets.centre + np.where(is_whole, steps, steps * _INSIDE)
        x[axes] = np.clip(moved, low[axes], high[axes])
    x[sets.is_whole] = np.rint(x[sets.is_whole])
    return x


@np.errstate(all="ignore")
def is_in_ball(claim: Claim, x: Numbers) -> Numbers:
    """For each of the points [inputs, n], up to rounding. No whole point may be near enough."""
    sets = claim.sets
    if not sets.is_whole[sets.axes].any():
        return np.ones(x.shape[1], np.bool_)
    sizes = np.linalg.norm((x[sets.axes] - sets.centre) / sets.radii, sets.norm, axis=0)
    return np.asarray(sizes <= 1 + 2.0**-40)


@np.errstate(all="ignore")
def whole_steps(steps: Floats, radii: Floats, is_whole: Numbers, norm: int | None) -> Floats:
    """Steps [inputs, n] within a ball, with the whole ones rounded and the others shrunk to the
    room that this leaves. So a step that takes all of its radius is reached."""
    if norm is None:
        return np.where(is_whole, np.rint(steps), steps)

    def size(some: Floats) -> Floats:
        return np.asarray((np.abs(np.where(radii > 0, some / radii, 0)) ** norm).sum(axis=0))

    whole, others = steps * is_whole, steps * ~is_whole
    whole = np.where(size(np.rint(whole)) <= 1, np.rint(whole), np.trunc(whole))
    share = np.nan_to_num(((1 - size(whole)) / size(others)) ** (1 / norm))
    return np.asarray(whole + others * np.minimum(share, 1))


@np.errstate(all="ignore")
def descend_in_sets(claim: Claim, x: Numbers, moved: Numbers, g: Numbers, rates: Numbers) -> None:
    """Steps by the sign of the gradient lead to the box's corners. So on a group and on a ball,
    `moved` instead goes the share `rates` [n] of the way from x to where g·x is least, as in the
    method of Frank and Wolfe (1956)."""
    sets, (low, high) = claim.sets, claim.box.T[..., None]
    for group in sets.groups:
        chosen = np.where(high[group] >= 1, g[group], np.inf).argmin(axis=0)
        moved[group] = x[group] + rates * ((np.arange(len(group))[:, None] == chosen) - x[group])
    if len(axes := sets.axes):
        a = g[axes] * sets.radii
        room = (np.where(a > 0, low[axes], high[axes]) - sets.centre) / sets.radii
        target = sets.centre + sets.radii * least_in_ball(a, room, sets.norm)
        moved[axes] = np.clip(x[axes] + rates * (target - x[axes]), low[axes], high[axes])


def least_in_ball(a: Numbers, room: Numbers, norm: int) -> Numbers:
    """About the u of the unit ball at which a·u is least, if each axis can go as far as `room`."""
    if norm == 1:
        order = np.argsort(-np.abs(a), axis=0, kind="stable")
        sizes = np.take_along_axis(np.abs(room), order, axis=0)
        u = np.empty(a.shape)
        np.put_along_axis(u, order, np.clip(1 - (sizes.cumsum(axis=0) - sizes), 0, sizes), axis=0)
        return np.asarray(u * np.sign(room))
    size = np.abs(a) * (room != 0)
    for _ in range(3):
        size = np.minimum(np.nan_to_num(size / np.linalg.norm(size, axis=0)), np.abs(room))
    return np.asarray(size * np.sign(room))
