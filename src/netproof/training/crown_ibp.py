"""CROWN-IBP (Zhang et al., 2020): a lower bound on rows over boxes or balls, and its gradient.

It is the rule of docs/certificates.md without its care for rounding. IBP (Gowal et al., 2018) gives
the intermediate bounds, and one back-substitution through each curve's relaxation bounds the rows.
Its gradient in the weights is one forward pass, from the corner at which the bound is least.
On a ball, both take the dual norm of the inputs' coefficients.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from netproof.model.maps import Numbers
from netproof.training.relaxations import ParallelRelaxation
from netproof.training.shapes import Balls, Shapes
from netproof.training.stack import DenseStage, Stack, product


class LinearRows(NamedTuple):
    """The values `outputs·y + inputs·x + constant`."""

    outputs: Numbers  # [boxes, rows, outputs]
    inputs: Numbers | None = None  # [boxes, rows, inputs]
    constant: Numbers | float = 0.0  # [boxes, rows]

    def at(self, x: Numbers, y: Numbers) -> Numbers:
        """At a point for each row, or one for all the rows of a box."""
        values = (self.outputs * y).sum(axis=-1) + self.constant
        return np.asarray(values if self.inputs is None else values + (self.inputs * x).sum(-1))


class IbpBounds:
    """The ends of each stage's sums, and the centre and spread of each source's values."""

    def __init__(self, stack: Stack, shapes: Shapes) -> None:
        self._stack, self._shapes = stack, shapes
        self._moves: dict[int, Numbers] = {}  # in a ball, what raises each sum most, as weights
        own = np.zeros_like(shapes.centre) if isinstance(shapes, Balls) else shapes.spread
        self.centres, self.spreads = [shapes.centre], [own]
        self.ends: list[tuple[Numbers, Numbers]] = []
        self._relaxations: list[ParallelRelaxation] = []
        for number, stage in enumerate(stack.stages):
            centre = stack.gather(stage, self.centres) @ stage.weights.T + stage.bias
            spread = stack.gather(stage, self.spreads) @ np.abs(stage.weights).T
            if isinstance(shapes, Balls) and 0 in stage.sources:
                self._moves[number] = moves = _steepest(stack, stage, shapes)
                spread = spread + np.outer(shapes.sizes, (stage.weights * moves).sum(axis=1))
            self.ends.append((centre - spread, centre + spread))
            self._relaxations.append(ParallelRelaxation(stage, *self.ends[-1], is_level=True))
            self.centres.append(self._relaxations[-1].middle)
            self.spreads.append(self._relaxations[-1].spread)

    def backpropagate(self, at_ends: dict[int, tuple[Numbers, Numbers]]) -> None:
        stack = self._stack
        at_centres: dict[int, Numbers] = {}
        at_spreads: dict[int, Numbers] = {}
        for number, stage in reversed(list(enumerate(stack.stages))):
            pairs = [at_ends[number]] if number in at_ends else []
            if number + 1 in at_centres:
                at_values = at_centres[number + 1], at_spreads[number + 1]
                pairs.append(self._relaxations[number].backpropagate(0.0, *at_values))
            if not pairs:
                continue
            at_low, at_high = (reduce(np.add, parts) for parts in zip(*pairs, strict=True))
            at_centre, at_spread = at_high + at_low, at_high - at_low
            stack.add_gradient(number, at_centre, stack.gather(stage, self.centres))
            stack.add_spread_gradient(number, at_spread, stack.gather(stage, self.spreads))
            if isinstance(self._shapes, Balls) and number in self._moves:
                at_norms = self._shapes.sizes @ at_spread
                stack.add_to_weights(number, at_norms[:, None] * self._moves[number])
            if any(stage.sources):
                stack.scatter(stage, at_centre @ stage.weights, at_centres)
                stack.scatter(stage, at_spread @ np.abs(stage.weights), at_spreads)


class CrownIbpBound:
    """`least` [boxes, rows] is at most each row's value anywhere in its box, rounding aside."""

    def __init__(self, stack: Stack, shapes: Shapes, rows: LinearRows) -> None:
        self._stack, self._intervals = stack, IbpBounds(stack, shapes)
        self._relaxations: dict[int, ParallelRelaxation] = {}
        self._multipliers: dict[int, Numbers] = {}  # of each stage's sums
        self._totals = {len(stack.stages): rows.outputs}  # the coefficients of each source
        if rows.inputs is not None:
            self._totals[0] = rows.inputs
        least = rows.constant
        for number, stage in reversed(list(enumerate(stack.stages))):
            total = self._totals[number + 1]
            if stage.curve.is_linear:
                multipliers = total * stage.derivative(stage.bias)
            else:
                relaxation = self._relaxations[number] = ParallelRelaxation(
                    stage, *self._intervals.ends[number], False
                )
                least = least + _least(total, relaxation.middle, relaxation.spread)
                multipliers = total * relaxation.slope[:, None]
            self._multipliers[number] = multipliers
            least = least + multipliers @ stage.bias
            stack.scatter(stage, product(multipliers, stage.weights), self._totals)
        self.slopes = self._totals[0]  # of the bound in the inputs, [boxes, rows, inputs]
        self.corners = shapes.lowest(self.slopes)
        self.least = least + (self.slopes * self.corners).sum(axis=-1)

    def backpropagate(self, at_least: Numbers) -> None:
        """Add the gradient of a loss to the stack's, given its gradient at `least`."""
        stack, values, at_ends = self._stack, [self.corners], {}
        for number, stage in enumerate(stack.stages):
            read = stack.gather(stage, values)
            stack.add_gradient(number, at_least[..., None] * self._multipliers[number], read)
            sums = product(read, stage.weights.T) + stage.bias
            if (relaxation := self._relaxations.get(number)) is None:
                values.append(stage.values(sums))
                continue
            total = self._totals[number + 1]
            offset = relaxation.middle[:, None] - np.sign(total) * relaxation.spread[:, None]
            values.append(relaxation.slope[:, None] * sums + offset)
            at_relaxation = (
                (at_least[:, None] @ t)[:, 0] for t in (total * sums, total, -np.abs(total))
            )
            at_ends[number] = relaxation.backpropagate(*at_relaxation)
        self._intervals.backpropagate(at_ends)


def _steepest(stack: Stack, stage: DenseStage, balls: Balls) -> Numbers:
    """A table like the stage's weights, which is 0 for all columns but the inputs."""
    parts: dict[int, Numbers] = {}
    stack.scatter(stage, stage.weights, parts)
    moves = {source: np.zeros_like(part) for source, part in parts.items()}
    moves[0] = balls.steepest(parts[0])
    return np.hstack([moves[source] for source in stage.sources])


def _least(coefficients: Numbers, centre: Numbers, spread: Numbers) -> Numbers:
    terms = coefficients @ centre[..., None] - np.abs(coefficients) @ spread[..., None]
    return np.asarray(terms[..., 0])
