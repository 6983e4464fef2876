"""The least values that many rows are seen to take, by descents that run side by side."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from netproof.checker.claim import Claim
from netproof.model.maps import Floats, Integers
from netproof.model.specification import Case, Row
from netproof.search.gradients import Slacks
from netproof.search.strategy import Deadline

_HUGE = 1e300


class Rows:
    """Rows on one region, at the points of its box that meet its constraints and the premises."""

    def __init__(self, claim: Claim, premises: Case, rows: Sequence[Row]) -> None:
        cases = claim.region.constraints + premises, *((row,) for row in rows)
        region = dataclasses.replace(claim.region, cases=cases, constraints=())
        self._slacks = Slacks(dataclasses.replace(claim, region=region), range(len(cases)))
        self.box = np.clip(claim.box, -_HUGE, _HUGE)

    def work(self, points: int) -> float:
        return self._slacks.work(points)

    @np.errstate(all="ignore")
    def values(self, points: Floats, outputs: Floats | None = None) -> Floats:
        """[rows, points], infinite at a point that is left out. By default the network runs in
        binary64."""
        x = points.T
        found = (self._slacks.by_case(x) if outputs is None else self._slacks.at(x, outputs.T))[0]
        return np.where((found[0] <= 0) & (np.abs(found[1:]) < _HUGE), found[1:], np.inf)

    @np.errstate(all="ignore")
    def descend(self, starts: Floats, rows: Integers, steps: int, deadline: Deadline) -> Floats:
        """The lowest point that each start reaches on its own row. One that has left the region
        heads back, and strides shrink wherever the direction flips."""
        (low, high), lanes = self.box.T[..., None], np.arange(len(starts))
        x, best, least = starts.T, starts.copy(), np.full(len(starts), np.inf)
        strides, drift = np.full(x.shape, 0.25), np.zeros(x.shape)
        for _ in range(steps):
            found, run = self._slacks.by_case(x)
            own = found[rows + 1, lanes]
            is_lower = (found[0] <= 0) & (own < least)
            best[is_lower], least[is_lower] = x.T[is_lower], own[is_lower]
            if not deadline.left:
                break
            g = np.nan_to_num(self._slacks.gradient(run, np.where(found[0] > 0, 0, rows + 1))[0])
            strides = np.minimum(strides * np.where(g * drift < 0, 0.5, 1.15), 0.5)
            moved = np.clip(x - np.sign(g) * strides * (high - low), low, high)
            if (moved == x).all():
                break
            x, drift = moved, g
        return best
