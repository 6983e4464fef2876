"""Rows to train on, and how far they may move."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from netproof.model.maps import Floats, Integers, Numbers
from netproof.training.scales import Scaling
from netproof.training.shapes import Balls, Boxes, Shapes


@dataclass(frozen=True, eq=False)
class Examples:
    """With a class for each, or values, or neither."""

    points: Floats
    labels: Integers | None = None
    targets: Floats | None = None  # [rows, outputs]
    classes: int = 0
    threshold: float | None = None  # above which a single output means the second class

    @property
    def outputs(self) -> int:
        """Of a model for them."""
        if self.targets is not None:
            return int(self.targets.shape[1])
        return self.classes if self.threshold is None else 1

    def some(self, rows: Integers) -> Self:
        labels = None if self.labels is None else self.labels[rows]
        targets = None if self.targets is None else self.targets[rows]
        return replace(self, points=self.points[rows], labels=labels, targets=targets)

    def split(self, count: int, random: np.random.Generator) -> tuple[Self, Self | None]:
        """Those to train on, and `count` others. Each class gives its share, but keeps a row."""
        order = random.permutation(len(self.points))
        labels = np.zeros_like(order) if self.labels is None else self.labels
        order = order[np.argsort(labels[order], kind="stable")]
        available = order[1:][labels[order][1:] == labels[order][:-1]]
        if not (count := min(count, len(available))):
            return self, None
        held = np.sort(available[(2 * np.arange(count) + 1) * len(available) // (2 * count)])
        return self.some(np.setdiff1d(order, held)), self.some(held)


class Choice(NamedTuple):
    """The inputs of a category that may be any."""

    inputs: list[int]
    values: Numbers  # [categories, inputs]


class Reach(NamedTuple):
    """How far each input may move from a row, and where it stops."""

    radii: Numbers
    lowest: Numbers
    highest: Numbers
    norm: int | None = None  # of a ball, which is taken whole even where the inputs stop
    choices: tuple[Choice, ...] = ()

    @np.errstate(over="ignore")
    def scaled(self, scale: Scaling, dtype: np.dtype) -> "Reach":
        arrays = self.radii / scale.span, scale.scaled(self.lowest), scale.scaled(self.highest)
        radii, lowest, highest = (values.astype(dtype) for values in arrays)
        choices = (
            Choice(i, (values - scale.origin[i]) / scale.span[i]) for i, values in self.choices
        )
        return Reach(radii, lowest, highest, self.norm, tuple(choices))

    def redrawn(self, points: Numbers, random: np.random.Generator) -> Numbers:
        """With a random category for each choice."""
        points = points.copy()
        for inputs, values in self.choices:
            points[:, inputs] = values[random.integers(len(values), size=len(points))]
        return points

    def around(self, points: Numbers, share: float = 1.0) -> Shapes:
        if self.norm:
            return Balls(points, np.full(len(points), share, points.dtype), self.radii, self.norm)
        low = np.clip(points - share * self.radii, self.lowest, self.highest)
        high = np.clip(points + share * self.radii, self.lowest, self.highest)
        centre, spread = (low + high) / 2, (high - low) / 2
        return Boxes(centre.astype(points.dtype), spread.astype(points.dtype))


def chosen(outputs: Floats, threshold: float | None) -> Floats:
    """The class of each row. The threshold is that of a single output."""
    return np.asarray(outputs.argmax(1) if threshold is None else outputs[:, 0] > threshold)
