"""Annealing on the grid of a quantised network's inputs, to line up its rounding errors.

A descent sees only the trend. What is left is noise of half a step in every unit, which takes many
small moves to turn all one way.
"""

import numpy as np

from netproof.model.maps import Floats, Integers, Numbers
from netproof.search.attack import Descent, Round, RoundsOfAttack, descend
from netproof.search.candidates import scatter
from netproof.search.entries import centred, entries_of
from netproof.search.gradients import Slacks
from netproof.search.strategy import Deadline

_CHAINS, _MOVES = 64, 3  # moves in one trial, at most
_FIRST_SWEEPS, _MOST_SWEEPS = 12, 400
_STEPS_OF_A_FLOAT = 256  # for an input that no quantiser reads by itself


class GridAttack(RoundsOfAttack):
    """Each round is longer than the last."""

    def attack(
        self, goal: Round, slacks: Slacks, random: np.random.Generator, deadline: Deadline
    ) -> tuple[Descent, Round]:
        starts = scatter(self.claim.box, 8, random)
        start = descend(slacks, starts, np.arange(8) % 4 // (1 + goal.number % 3), 16, deadline)
        sweeps = min(_FIRST_SWEEPS << min(goal.number, 8), _MOST_SWEEPS)
        sweeps = min(sweeps, int(0.3 / slacks.work(_CHAINS)) + 1)
        point, slack, sweeps = _anneal(slacks, start.point, sweeps, random, deadline)
        work = start.work + sweeps * slacks.work(_CHAINS) / 2
        return Descent(point, slack, work), Round(goal.cases, goal.number + 1)


def _anneal(
    slacks: Slacks, start: Floats, sweeps: int, random: np.random.Generator, deadline: Deadline
) -> tuple[Floats, float, int]:
    """The best point, its slack, and the sweeps that it took."""
    network, box = slacks.claim.network, np.clip(slacks.claim.box, -3e38, 3e38)
    pitch, widths = entries_of(network).pitch, np.ptp(box, axis=1)
    pitch = np.where(pitch > 0, pitch, widths / _STEPS_OF_A_FLOAT)
    x = np.tile(centred(network, box, start), (_CHAINS, 1))
    by_case, run = slacks.by_case(x[:1].T.astype(np.float32))
    costs = np.abs(np.nan_to_num(slacks.gradient(run, by_case.argmin(axis=0))[0][:, 0])) * pitch
    usual = np.median(costs[widths > 0]) + 1e-30 if widths.any() else 1.0
    odds = np.cumsum((widths > 0) / (costs + usual / 4)) + 1e-300  # cheap inputs move most
    slack, score = _scores(slacks, x)
    best = x[0].copy(), float(slack[0])
    for sweep in range(sweeps):
        if best[1] < 0 or (best[1] == 0 and sweep > _FIRST_SWEEPS):
            return *best, sweep
        deadline.notice()
        moved = np.searchsorted(odds, random.uniform(0, odds[-1], (_CHAINS, _MOVES)))
        trial = x.copy()
        trial[np.arange(_CHAINS)[:, None], moved] += pitch[moved] * _strides(random, moved.shape)
        slack, tried = _scores(slacks, trial := centred(network, box, trial))
        if slack.min() < best[1]:
            best = trial[slack.argmin()].copy(), float(slack.min())
        heat = usual * (1 - sweep / sweeps)
        is_taken = tried < score + heat * random.exponential(size=_CHAINS)
        x[is_taken], score[is_taken] = trial[is_taken], tried[is_taken]
        if sweep % 8 == 7:  # the best quarter takes the place of the worst
            order = np.argsort(score, kind="stable")
            good, bad = order[: _CHAINS // 4], order[-_CHAINS // 4 :]
            x[bad], score[bad] = x[good], score[good]
    return *best, sweeps


def _strides(random: np.random.Generator, shape: tuple[int, ...]) -> Integers:
    """In steps. The first move of a trial is never left out."""
    strides = random.geometric(0.6, shape) * random.choice([-1, 1], shape)
    strides[:, 1:] *= random.random((shape[0], shape[1] - 1)) < 0.5
    return np.asarray(strides)


def _scores(slacks: Slacks, points: Floats) -> tuple[Floats, Floats]:
    """Each point's slack, and that with the outputs left unrounded, which has no plateaus."""
    x: Numbers = points.T.astype(np.float32)
    by_case, run = slacks.by_case(x)
    slack = by_case.min(axis=0)
    if not slacks.claim.network.layers[-1].curve.is_stepped:
        return slack, slack.copy()
    return slack, slacks.at(x, run.z[-1])[0].min(axis=0)
