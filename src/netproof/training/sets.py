"""The whole numbers, one-hot groups and balls of regions, for points that have to keep to them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from netproof.model.maps import Integers, Numbers
from netproof.model.specification import Region
from netproof.training.scales import Scaling
from netproof.training.shapes import Balls

_NEARLY = 1 + 1e-4  # the size of a point that counts as in its ball
_LEAST_CHANCE = 0.05  # that a step reconsiders a group


class RegionSets:
    """Points are [points, inputs] in the scale `inputs`, and `regions` has the region of each."""

    def __init__(self, regions: Sequence[Region], inputs: Scaling) -> None:
        shape = len(regions), len(inputs.span)
        self._inputs, self._is_whole = inputs, np.zeros(shape, np.bool_)
        self._centres = np.zeros(shape)
        self._groups = defaultdict[tuple[int, ...], NDArray[np.bool_]](lambda: _none(shape[0]))
        self._balls = defaultdict[tuple[int, bytes], NDArray[np.bool_]](lambda: _none(shape[0]))
        # By pair of whole inputs, the least and the most by which the second exceeds the first.
        self._ties = defaultdict[tuple[int, ...], Numbers](
            lambda: np.full((2, shape[0]), [[-np.inf], [np.inf]])
        )
        for number, region in enumerate(regions):
            self._is_whole[number, list(region.integers)] = True
            for group in region.one_hot:
                self._groups[group][number] = True
            for row in region.constraints:
                pair, factors = zip(*row.inputs, strict=True) if row.inputs else ((), ())
                if factors in ((1, -1), (-1, 1)) and self._is_whole[number, list(pair)].all():
                    side, room = int(factors[1] > 0), math.floor(-row.constant)
                    self._ties[pair][side, number] = room if side else -room
            if ball := region.ball:
                centre, radii = np.array([region.lower, [0] * shape[1]], np.float64)
                centre[list(ball.inputs)], radii[list(ball.inputs)] = ball.centre, ball.radii
                self._centres[number] = inputs.scaled(centre)
                self._balls[ball.norm, (radii / inputs.span).tobytes()][number] = True

    def balls(self, regions: Integers, dtype: np.dtype) -> Iterator[tuple[Integers, Balls]]:
        """For each shape of ball, the places in `regions` that have it, and their balls."""
        for (norm, radii), has_it in self._balls.items():
            if len(places := np.flatnonzero(has_it[regions])):
                centres, sizes = self._centres[regions[places]], np.ones(len(places))
                arrays = (a.astype(dtype) for a in (centres, sizes, np.frombuffer(radii)))
                yield places, Balls(next(arrays), next(arrays), next(arrays), norm)

    def rounded(self, regions: Integers, points: Numbers) -> Numbers:
        """With each whole number at the nearest."""
        if not self._is_whole.any():
            return points
        nearest = self._inputs.scaled(np.rint(self._inputs.unscaled(points)))
        return np.where(self._is_whole[regions], nearest.astype(points.dtype), points)

    def snapped(self, regions: Integers, points: Numbers) -> Numbers:
        """Drawn into their balls, then onto whole numbers, with the highest of each group as 1.
        An input that is tied to an earlier one follows it, as no projection would manage."""
        points = points.copy()
        for places, balls in self.balls(regions, points.dtype):
            excess = 1 - 1 / np.maximum(_sizes(balls, points[places]), 1)
            points[places] -= excess[:, None] * (points[places] - balls.centre) * (balls.radii > 0)
        values = self._inputs.unscaled(points)
        for group, has_it in self._groups.items():
            cells = np.ix_(np.flatnonzero(has_it[regions]), np.array(group))
            values[cells] = np.eye(len(group))[values[cells].argmax(axis=1)]
        for (first, second), (least, most) in self._ties.items():
            whole = np.rint(values[:, first])
            values[:, second] = values[:, second].clip(
                whole + least[regions], whole + most[regions]
            )
        if self._groups or self._ties:
            points = self._inputs.scaled(values).astype(points.dtype)
        return self.rounded(regions, points)

    def are_in_balls(self, regions: Integers, points: Numbers) -> NDArray[np.bool_]:
        inside = ~_none(len(points))
        for places, balls in self.balls(regions, points.dtype):
            inside[places] = _sizes(balls, points[places]) <= _NEARLY
        return inside

    def adjusted(
        self,
        regions: Integers,
        points: Numbers,
        moves: Numbers,
        slopes: Numbers,
        strides: Numbers,
        random: np.random.Generator,
    ) -> Numbers:
        """Moves against the slopes, by `strides` [points, 1] of the way, that are not lost to
        `snapped`. In a ball that is a Frank-Wolfe step. A whole number is rounded at random, and
        now and then a group takes its best category."""
        moves, span = moves.copy(), self._inputs.span
        for places, balls in self.balls(regions, points.dtype):
            towards = balls.lowest(slopes[places, None])[:, 0] - points[places]
            moves[places] = np.where(balls.radii > 0, strides[places] * towards, moves[places])
        if self._is_whole.any():
            noise = random.uniform(-0.5, 0.5, moves.shape) / span
            moves += self._is_whole[regions] * noise * (moves != 0)
        for group, has_it in self._groups.items():
            cells, columns = np.ix_(np.flatnonzero(has_it[regions]), np.array(group)), list(group)
            best = np.eye(len(group))[(slopes[cells] / span[columns]).argmin(axis=1)]
            chances = np.maximum(strides[has_it[regions]], _LEAST_CHANCE)
            is_due = (random.random(chances.shape) < chances) & slopes[cells].any(
                axis=1, keepdims=True
            )
            moves[cells] = is_due * (2 * best - 1) / span[columns]
        return moves


def _none(count: int) -> NDArray[np.bool_]:
    return np.zeros(count, np.bool_)


def _sizes(balls: Balls, points: Numbers) -> Numbers:
    offsets = (points - balls.centre) / np.where(balls.radii > 0, balls.radii, np.inf)
    return np.asarray(np.linalg.norm(offsets, balls.norm, axis=1))
