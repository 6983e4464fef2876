"""Moving points in floats onto whole numbers and into a ball, and down a gradient within them."""

import numpy as np

from netproof.checker.claim import Claim
from netproof.model.maps import Numbers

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
    x[sets.is_whole] = np.rint(x[sets.is_whole])
    if len(axes := sets.axes):
        u = (x[axes] - sets.centre) / sets.radii
        is_whole = sets.is_whole[axes, None]
        steps = u * np.minimum(_INSIDE / np.linalg.norm(u, sets.norm, axis=0), 1) * sets.radii
        is_outside = np.linalg.norm(u, sets.norm, axis=0) > 1
        moved = sets.centre + np.where(is_whole, np.trunc(steps), steps)
        x[axes] = np.where(is_outside, np.clip(moved, low[axes], high[axes]), x[axes])
    return x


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
        target = sets.centre + sets.radii * _least_in_ball(a, room, sets.norm)
        moved[axes] = np.clip(x[axes] + rates * (target - x[axes]), low[axes], high[axes])


def _least_in_ball(a: Numbers, room: Numbers, norm: int) -> Numbers:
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
