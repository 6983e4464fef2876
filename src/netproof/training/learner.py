"""Rounds of Adam on one network: on rows, on a claim, or on both."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from netproof.model.errors import InputError
from netproof.model.maps import Numbers
from netproof.training.adam import adam_step
from netproof.training.fits import Fit
from netproof.training.probes import Probes
from netproof.training.recipe import RoundProgress
from netproof.training.scales import Scaling
from netproof.training.stack import Stack

_SLOWING = 0.6  # the last share of a round, in which the rate falls to 0
_WARMING = 20  # steps at its start, in which the rate rises
_NEGLIGIBLE = 1e-18  # below this, products are subnormal, and slow


@dataclass(frozen=True, eq=False)
class Trainee:
    """A stack, how its numbers stand to the user's, and how it is saved."""

    stack: Stack
    inputs: Scaling
    outputs: Scaling
    onnx: Callable[[], bytes]
    units: Numbers | float = 1.0  # of each weight's steps; 0 for one that is fixed
    is_given: bool = False  # whether its weights are a user's


@dataclass(eq=False)
class Learner:
    trainee: Trainee
    fit: Fit | None
    probes: Probes | None
    decay: float = 0.0  # of the weights, apart from the gradient
    stiffness: float = 0.0  # the weight in the loss of their mean squared change
    steps: int = field(default=0, init=False)
    losses: list[float] = field(default_factory=list, init=False)  # of the fit, if there is one

    def __post_init__(self) -> None:
        weights, units = self.trainee.stack.weights, np.asarray(self.trainee.units)
        self._start, self._moments = weights.copy(), np.zeros((2, len(weights)), weights.dtype)
        self._spring = 2 * self.stiffness / len(weights) / np.where(units > 0, units, np.inf) ** 2

    @np.errstate(all="ignore")
    def run(self, steps: int, rate: float, progress: RoundProgress | None = None) -> None:
        """One round, going on from any earlier one."""
        _keep_freed_memory()
        stack, units, is_first = self.trainee.stack, self.trainee.units, not self.steps
        mean, square = self._moments
        self.losses[-1:] = [self._loss(0.0 if is_first else 1.0)]
        for step in range(1, steps + 1):
            self.steps += 1
            rise, fall = step / _WARMING + 20 / steps, (steps - step + 1) / (_SLOWING * steps)
            pace = rate * min(1, rise, fall)
            stack.weights *= 1 - min(pace * self.decay, 1)
            move = adam_step(units * stack.gradient, mean, square, self.steps, pace)
            stack.weights += units * move
            self.losses.append(self._loss(step / steps if is_first else 1.0))
            if step % 50 == 1:
                for values in stack.weights, mean:
                    values[np.abs(values) < _NEGLIGIBLE] = 0
                np.maximum(square, _NEGLIGIBLE**2, out=square)
                if progress:
                    progress(step / steps, f"loss {self.losses[-1]:.3g}")
        if self.fit and self.fit.neighbourhood is None:
            self.losses[-1] = float(self.fit.losses(stack).mean())  # of all rows, not of a batch

    def _loss(self, done: float) -> float:
        """It leaves the gradient in the stack."""
        stack = self.trainee.stack
        stack.gradient[:] = self._spring * (stack.weights - self._start) if self.stiffness else 0
        losses = [part.step(stack, done) for part in (self.fit, self.probes) if part]
        if not math.isfinite(sum(losses)):
            raise InputError(f"training diverged at step {self.steps}: lower the rate")
        return losses[0]


def _keep_freed_memory() -> None:
    """After freeing one large block, glibc stops handing smaller ones back to the kernel at every
    step (see M_MMAP_THRESHOLD in mallopt(3))."""
    np.empty(30 * 2**20, np.uint8)
