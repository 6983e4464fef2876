"""An attack on the grid of a quantised network's input codes.

A descent sees only the trend. What is left is rounding noise of half a step in every unit, which
takes many small moves to turn all one way: by simulated annealing, and by hill climbing.
"""

from dataclasses import replace

import numpy as np

from netproof.checker.claim import Claim
from netproof.model.maps import Floats, Integers, Numbers
from netproof.model.network import Network
from netproof.runtimes.tflite.graph import LITERT
from netproof.search.attack import Descent, Round, RoundsOfAttack, descend
from netproof.search.candidates import clamp, scatter, wide_inputs
from netproof.search.gradients import Slacks
from netproof.search.input_quantisers import centred, input_quantisers, middles, stopping_places
from netproof.search.options import Deadline

_CHAINS, _MOVES = 64, 3  # moves in one proposal, at most
_FIRST_SWEEPS, _MOST_SWEEPS = 12, 400
_STEPS_OF_A_FLOAT = 256  # for an input that no quantiser reads by itself


class GridAttack(RoundsOfAttack):
    """Each round is longer than the last."""

    def __init__(self, claim: Claim) -> None:
        """An input gains nothing by going past the middle of its last code, so a descent that
        could would only waste its steps."""
        super().__init__(claim)
        box, variables = np.clip(claim.box, -3e38, 3e38), stopping_places(claim.network)
        rows = (row for case in claim.region.cases for row in (*claim.region.constraints, *case))
        self._narrowed = claim
        if len(variables) and not any(row.inputs for row in rows):
            lower, upper = (
                clamp(claim.region, end) for end in middles(claim.network, box).tolist()
            )
            self._narrowed = replace(claim, region=replace(claim.region, lower=lower, upper=upper))

    def attack(
        self, goal: Round, slacks: Slacks, random: np.random.Generator, deadline: Deadline
    ) -> tuple[Descent, Round]:
        slacks, starts = Slacks(self._narrowed, goal.cases), scatter(self._narrowed.box, 8, random)
        start = descend(slacks, starts, np.arange(8) % 4 // (1 + goal.number % 3), 16, deadline)
        sweeps = min(_FIRST_SWEEPS << min(goal.number, 8), _MOST_SWEEPS)
        sweeps = min(sweeps, int(0.3 / slacks.work(_CHAINS)) + 1)
        is_wide = len(wide_inputs(self._narrowed.box)) > _CHAINS
        if is_wide and goal.number % 4:  # so a climb goes on for three rounds
            point = start.point if goal.number % 4 == 1 or goal.point is None else goal.point
            point, slack, sweeps = _climb(slacks, point, 2 * sweeps, random, deadline)
        else:
            point, slack, sweeps = _anneal(slacks, start.point, sweeps, random, deadline)
        work = start.work + sweeps * slacks.work(_CHAINS) / 2
        return Descent(point, slack, work), Round(goal.cases, goal.number + 1, point)


def _pitch(network: Network, box: Floats) -> Floats:
    pitch = input_quantisers(network).pitch
    return np.where(pitch > 0, pitch, np.ptp(box, axis=1) / _STEPS_OF_A_FLOAT)


def _climb(
    slacks: Slacks, start: Floats, sweeps: int, random: np.random.Generator, deadline: Deadline
) -> tuple[Floats, float, int]:
    """Each sweep moves many inputs by a step, one to a lane. Moves that are far apart add up, so
    all that gain are then tried together. It returns what `_anneal` does."""
    network, box = slacks.claim.network, np.clip(slacks.claim.box, -3e38, 3e38)
    pitch, x, waiting = _pitch(network, box), centred(network, box, start), np.zeros(0, np.int64)
    for sweep in range(sweeps):
        deadline.notice()
        waiting = waiting if len(waiting) else random.permutation(wide_inputs(box))
        moved, waiting = np.split(waiting, [_CHAINS - 1])
        steps = pitch[moved] * random.choice([-1, 1], len(moved))
        is_out = np.abs((x[moved] + steps).clip(*box[moved].T) - x[moved]) < pitch[moved] / 2
        changes = np.zeros((len(moved) + 1, len(x)))
        changes[np.arange(1, len(changes)), moved] = np.where(is_out, -steps, steps)
        score = _scores(slacks, centred(network, box, x + changes))[1]
        best = np.argsort(score, kind="stable")[: (score < score[0]).sum() + 1]
        counts = np.unique(np.geomspace(1, len(best), 4).astype(np.int64))
        tried = centred(network, box, x + changes[best].cumsum(axis=0)[counts - 1])
        slack, score = _scores(slacks, tried)
        if slack.min() < 0 or sweep == sweeps - 1:
            return tried[np.lexsort([score, slack])[0]], float(slack.min()), sweep + 1
        x = tried[score.argmin()]
    raise ValueError("it needs a sweep")


def _anneal(
    slacks: Slacks, start: Floats, sweeps: int, random: np.random.Generator, deadline: Deadline
) -> tuple[Floats, float, int]:
    """The best point, its slack, and the sweeps that it took."""
    network, box = slacks.claim.network, np.clip(slacks.claim.box, -3e38, 3e38)
    pitch, widths = _pitch(network, box), np.ptp(box, axis=1)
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
        proposal = x.copy()
        proposal[np.arange(_CHAINS)[:, None], moved] += pitch[moved] * _strides(random, moved.shape)
        slack, tried = _scores(slacks, proposal := centred(network, box, proposal))
        if slack.min() < best[1]:
            best = proposal[slack.argmin()].copy(), float(slack.min())
        heat = usual * (1 - sweep / sweeps)
        is_taken = tried < score + heat * random.exponential(size=_CHAINS)
        x[is_taken], score[is_taken] = proposal[is_taken], tried[is_taken]
        if sweep % 8 == 7:  # the best quarter takes the place of the worst
            order = np.argsort(score, kind="stable")
            good, bad = order[: _CHAINS // 4], order[-_CHAINS // 4 :]
            x[bad], score[bad] = x[good], score[good]
    return *best, sweeps


def _strides(random: np.random.Generator, shape: tuple[int, ...]) -> Integers:
    """How many steps of the grid each move takes. A proposal's first is never left out."""
    strides = random.geometric(0.6, shape) * random.choice([-1, 1], shape)
    strides[:, 1:] *= random.random((shape[0], shape[1] - 1)) < 0.5
    return np.asarray(strides)


def _scores(slacks: Slacks, points: Floats) -> tuple[Floats, Floats]:
    """Each point's slack, and that with the outputs left unrounded, which has no plateaus."""
    x: Numbers = points.T.astype(np.float32)
    by_case, run = slacks.by_case(x)
    slack = by_case.min(axis=0)
    network, score = slacks.claim.network, slack.copy()
    if network.layers[-1].curve.is_stepped:
        score = slacks.at(x, run.z[-1])[0].min(axis=0)
    if network.program and all(own.runtime != LITERT for own in network.program.kernels):
        # The layers round as LiteRT does, and depth magnifies the least difference.
        exact = slacks.at(x, network.program.run(x))[0].min(axis=0)
        return exact, exact + score - slack
    return slack, score
