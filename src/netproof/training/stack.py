"""A network under training: dense stages, with the free weights in one vector."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from netproof.model.curve import Curve
from netproof.model.maps import Numbers

MOST_WEIGHTS = 2**22


@dataclass(frozen=True, eq=False)
class DenseStage:
    """`curve(concatenated sources @ weights.T + bias)`, with sources numbered as for a `Layer`."""

    sources: tuple[int, ...]
    weights: Numbers  # [units, columns]
    bias: Numbers  # [units]
    curve: Curve
    parameters: Numbers  # [parameter count, units]
    is_free: bool = True  # whether training may change it

    def values(self, z: Numbers) -> Numbers:
        return self.curve.values(z, self.parameters).astype(z.dtype, copy=False)

    def derivative(self, z: Numbers) -> Numbers:
        return self.curve.derivative(z, self.parameters).astype(z.dtype, copy=False)


class Stack:
    """The free stages' arrays are views of `weights`, and passes add to `gradient`.

    A batch has the units along its last axis.
    """

    def __init__(self, inputs: int, stages: Sequence[DenseStage], dtype: type = np.float32) -> None:
        self.widths = (inputs, *(len(stage.bias) for stage in stages))
        free = [a.ravel() for s in stages if s.is_free for a in (s.weights, s.bias)]
        self.weights: Numbers = np.concatenate(free).astype(dtype)
        self.gradient = np.zeros_like(self.weights)
        self.stages = [
            replace(s, weights=s.weights.astype(dtype), bias=s.bias.astype(dtype)) for s in stages
        ]
        for number, (weights, bias) in self.views(self.weights).items():
            self.stages[number] = replace(self.stages[number], weights=weights, bias=bias)
        self._gradients = self.views(self.gradient)

    def views(self, vector: Numbers) -> dict[int, tuple[Numbers, Numbers]]:
        """Each free stage's weights and bias within a vector like `weights`, by its place."""
        views, start = {}, 0
        for number, stage in enumerate(self.stages):
            if stage.is_free:
                middle = start + stage.weights.size
                end = middle + stage.bias.size
                weights = vector[start:middle].reshape(-1, stage.weights.shape[1])
                views[number] = weights, vector[middle:end]
                start = end
        return views

    def gather(self, stage: DenseStage, values: Sequence[Numbers]) -> Numbers:
        """What the stage reads, from a value for each source."""
        read = [values[source] for source in stage.sources]
        return np.concatenate(read, axis=-1) if read[1:] else read[0]

    def scatter(self, stage: DenseStage, columns: Numbers, totals: dict[int, Numbers]) -> None:
        """The transpose of `gather`: add each source's columns to its total."""
        start = 0
        for source in stage.sources:
            part = columns[..., start : start + self.widths[source]]
            totals[source] = totals[source] + part if source in totals else part
            start += self.widths[source]

    def add_gradient(self, number: int, at_sums: Numbers, read: Numbers) -> None:
        """For sums `read @ weights.T + bias`, given the loss's gradient at them."""
        if number in self._gradients:
            weights, bias = self._gradients[number]
            weights += _flat(at_sums).T @ _flat(read)
            bias += _flat(at_sums).sum(axis=0)

    def add_spread_gradient(self, number: int, at_spreads: Numbers, read: Numbers) -> None:
        """For spreads `read @ |weights|.T`, given the loss's gradient at them."""
        if number in self._gradients:
            signs = np.sign(self.stages[number].weights)
            self.add_to_weights(number, (at_spreads.T @ read) * signs)

    def add_to_weights(self, number: int, at_weights: Numbers) -> None:
        """Add to the gradient of a stage's weights, if they are free."""
        if number in self._gradients:
            weights = self._gradients[number][0]
            weights += at_weights


class StackRun:
    """The stack at points [..., inputs]."""

    def __init__(self, stack: Stack, points: Numbers) -> None:
        self._stack, self._sums, self.values = stack, list[Numbers](), [points]
        for stage in stack.stages:
            read = stack.gather(stage, self.values)
            self._sums.append(product(read, stage.weights.T) + stage.bias)
            self.values.append(stage.values(self._sums[-1]))
        self.outputs = self.values[-1]

    def backpropagate(self, at_outputs: Numbers) -> None:
        """Add the gradient of a loss to the stack's, given its gradient at the outputs."""
        stack = self._stack
        totals = {len(stack.stages): at_outputs}
        for number, stage in reversed(list(enumerate(stack.stages))):
            at_sums = totals[number + 1] * stage.derivative(self._sums[number])
            stack.add_gradient(number, at_sums, stack.gather(stage, self.values))
            if any(stage.sources):
                stack.scatter(stage, product(at_sums, stage.weights), totals)

    def at_inputs(self, at_outputs: Numbers) -> Numbers:
        """The loss's gradient at the points."""
        totals = {len(self._stack.stages): at_outputs}
        for number, stage in reversed(list(enumerate(self._stack.stages))):
            at_sums = totals[number + 1] * stage.derivative(self._sums[number])
            self._stack.scatter(stage, product(at_sums, stage.weights), totals)
        return totals[0]


def product(batch: Numbers, matrix: Numbers) -> Numbers:
    """`batch @ matrix` as one call to BLAS, however many axes the batch has."""
    return np.asarray(_flat(batch) @ matrix).reshape(*batch.shape[:-1], matrix.shape[1])


def _flat(batch: Numbers) -> Numbers:
    return batch.reshape(-1, batch.shape[-1])
