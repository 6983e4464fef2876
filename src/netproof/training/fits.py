"""The part of the loss that comes from rows: at each row, or anywhere within a radius of it."""

from dataclasses import dataclass

import numpy as np

from netproof.model.maps import Integers, Numbers
from netproof.training.crown_ibp import CrownIbpBound, LinearRows
from netproof.training.examples import Reach
from netproof.training.stack import Stack, StackRun

_GROWING = 0.3  # the share of the first round in which the radius grows from 0
_BEYOND = 1.1  # times the radius, since rows that were not trained on come out worse
_JITTER = 0.3  # times the radius: the deviation by which each box is moved
_PLAIN_SHARE = 0.25  # of the loss, at the rows themselves
_SOFT_BELOW = 1e-3  # an absolute error counts as a squared one


class Loss:
    """Of each of a batch of rows. Each method gives the losses and their gradient."""

    def at(self, batch: Integers, outputs: Numbers) -> tuple[Numbers, Numbers]:
        raise NotImplementedError

    def rows(self, batch: Integers) -> LinearRows:
        """What has to be bounded to bound the loss."""
        raise NotImplementedError

    def at_worst(self, least: Numbers) -> tuple[Numbers, Numbers]:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class CrossEntropy(Loss):
    """The score of class k is `readout[k]·outputs + offsets[k]`."""

    labels: Integers
    readout: Numbers
    offsets: Numbers

    def at(self, batch: Integers, outputs: Numbers) -> tuple[Numbers, Numbers]:
        scores, labels = outputs @ self.readout.T + self.offsets, self.labels[batch]
        losses, at_leads = self.at_worst(np.take_along_axis(scores, labels[:, None], 1) - scores)
        return losses, -at_leads @ self.readout - self.readout[labels]

    def rows(self, batch: Integers) -> LinearRows:
        """The lead of the right class over each."""
        own = self.labels[batch, None]
        return LinearRows(self.readout[own] - self.readout, None, self.offsets[own] - self.offsets)

    def at_worst(self, least: Numbers) -> tuple[Numbers, Numbers]:
        lowest = least.min(axis=1, keepdims=True)
        powers = np.exp(np.maximum(lowest - least, -30))  # subnormal numbers are slow
        total = powers.sum(axis=1, keepdims=True)
        return (np.log(total) - lowest)[:, 0], -powers / total


@dataclass(frozen=True, eq=False)
class Squared(Loss):
    """The mean squared error, with each output's measured in its `spread`."""

    targets: Numbers
    spread: Numbers

    def at(self, batch: Integers, outputs: Numbers) -> tuple[Numbers, Numbers]:
        losses, slopes = self._of((outputs - self.targets[batch]) / self.spread)
        return losses, slopes / self.spread

    def rows(self, batch: Integers) -> LinearRows:
        """Each error, then its negative."""
        both = np.vstack([np.diag(1 / self.spread), -np.diag(1 / self.spread)])
        each = np.broadcast_to(both, (len(batch), *both.shape))
        return LinearRows(each, None, -self.targets[batch] @ both.T)

    def at_worst(self, least: Numbers) -> tuple[Numbers, Numbers]:
        below, above = np.split(least, 2, axis=1)
        losses, slopes = self._of(np.minimum(below, above))
        return losses, np.hstack([slopes * (below <= above), slopes * (below > above)])

    def _of(self, errors: Numbers) -> tuple[Numbers, Numbers]:
        return (errors * errors).mean(axis=1), errors * (2 / errors.shape[1])


class Absolute(Squared):
    """Rather than move every output a little, it lets a few move far."""

    def _of(self, errors: Numbers) -> tuple[Numbers, Numbers]:
        sizes = np.hypot(errors, _SOFT_BELOW)
        return (sizes - _SOFT_BELOW).mean(axis=1), errors / sizes / errors.shape[1]


@dataclass(frozen=True, eq=False)
class Fit:
    """The mean loss of a batch of rows. A row counts only while its loss is above its `floor`."""

    points: Numbers
    loss: Loss
    batch: int
    random: np.random.Generator
    neighbourhood: Reach | None = None  # in the scaled inputs
    floors: Numbers | None = None

    def step(self, stack: Stack, done: float) -> float:
        """Add to the stack's gradient. `done` is the share of the first round that is over."""
        count = len(self.points)
        is_whole = count <= self.batch
        batch = np.arange(count) if is_whole else self.random.integers(count, size=self.batch)
        points, run = self.points[batch], StackRun(stack, self.points[batch])
        losses, at_outputs = self.loss.at(batch, run.outputs)
        if self.floors is not None:
            at_outputs = at_outputs * (losses > self.floors[batch])[:, None]
        if (reach := self.neighbourhood) is None:
            run.backpropagate(at_outputs / len(batch))
            return float(losses.mean())
        run.backpropagate(at_outputs * (_PLAIN_SHARE / len(batch)))
        points, share = reach.redrawn(points, self.random), min(done / _GROWING, 1.0)
        if isinstance(self.loss, CrossEntropy):  # a value, unlike a class, changes with the point
            jitter = self.random.standard_normal(points.shape) * (_JITTER * share * reach.radii)
            if reach.norm:  # so that it is as long in that norm
                jitter /= np.count_nonzero(reach.radii) ** (1 / reach.norm)
            points, share = points + jitter.astype(points.dtype), _BEYOND * share
        bound = CrownIbpBound(stack, reach.around(points, share), self.loss.rows(batch))
        worst, at_least = self.loss.at_worst(bound.least)
        bound.backpropagate(at_least * ((1 - _PLAIN_SHARE) / len(batch)))
        return float(_PLAIN_SHARE * losses.mean() + (1 - _PLAIN_SHARE) * worst.mean())

    def losses(self, stack: Stack) -> Numbers:
        """At every row itself."""
        return self.loss.at(np.arange(len(self.points)), outputs_at(stack, self.points))[0]


def outputs_at(stack: Stack, points: Numbers) -> Numbers:
    parts = np.array_split(points, len(points) // 4096 + 1)
    return np.concatenate([StackRun(stack, part).outputs for part in parts])
