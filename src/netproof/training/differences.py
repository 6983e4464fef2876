"""A lower bound on a sum of the differences of two runs, and its gradient.

As in ReluDiff (Paulsen et al., 2020), intervals pass through the differences of twin units. Each
unit's difference is that of its sums, times a slope that its curve has somewhere on the region.

A ReLU's slopes have no gradient, so nothing would tell a unit that it could stay off throughout the
region, or on. Where asked, the gradient takes them to move with the slope of its chord.
"""

from typing import NamedTuple

import numpy as np

from netproof.model.maps import Integers, Numbers
from netproof.model.network import Activation
from netproof.training.crown_ibp import IbpBounds
from netproof.training.shapes import Boxes
from netproof.training.stack import Stack, StackRun

_STEEPEST = 1e3  # stands in for the slope of a jump
_LEAST_CHORD = 0.02
_TURNED_ON = 2  # units of a layer at a time, since one that is always on is lost to the fit


class _Products(NamedTuple):
    """The lowest and the highest product of a slope and a difference, each [pairs, units]."""

    slopes: Numbers
    takes_high: Numbers  # whether each is at the high end of the difference
    differences: Numbers  # those ends

    @classmethod
    def of(cls, flat: Numbers, steep: Numbers, low: Numbers, high: Numbers) -> "_Products":
        on_low = np.where([low < 0, low >= 0], steep, flat)
        on_high = np.where([high < 0, high >= 0], steep, flat)
        at_low, at_high = on_low * low, on_high * high
        takes_high = np.array([at_high[0] < at_low[0], at_high[1] >= at_low[1]])
        slopes = np.where(takes_high, on_high, on_low)
        return cls(slopes, takes_high, np.where(takes_high, high, low))


class DifferenceBound:
    """`least` [pairs] is at most `factors·(y' - y)`, rounding aside, for any two inputs that lie in
    the pair's box of `hulls`, which `owners` names, and whose difference lies in `changes`.

    A step has no slope to speak of, so its difference is taken as that in the `run` of the pairs
    themselves. That is exact where it only looks up a category.
    """

    def __init__(
        self,
        stack: Stack,
        hulls: Boxes,
        owners: Integers,
        changes: Boxes,
        factors: Numbers,
        run: StackRun | None = None,
    ) -> None:
        self._stack, self._factors = stack, factors
        used, self._owners = np.unique(owners, return_inverse=True)
        self._intervals = IbpBounds(stack, Boxes(hulls.centre[used], hulls.spread[used]))
        self._centres, self._spreads = [changes.centre], [changes.spread]
        self._products: list[_Products] = []
        for stage, ends in zip(stack.stages, self._intervals.ends, strict=True):
            is_step = stage.curve.name == Activation.STEP
            steepest = 0 if is_step else _STEEPEST
            flat, steep = (
                np.clip(slope, -steepest, steepest).astype(factors.dtype)[self._owners]
                for slope in stage.curve.slope_range(*ends, stage.parameters)
            )
            centre = stack.gather(stage, self._centres) @ stage.weights.T
            spread = stack.gather(stage, self._spreads) @ np.abs(stage.weights).T
            self._products.append(_Products.of(flat, steep, centre - spread, centre + spread))
            least, most = self._products[-1].slopes * self._products[-1].differences
            if is_step and run:
                least = most = np.diff(run.values[len(self._products)], axis=0)[0]
            self._centres.append((most + least) / 2)
            self._spreads.append((most - least) / 2)
        terms = factors * self._centres[-1] - np.abs(factors) * self._spreads[-1]
        self.least: Numbers = terms.sum(axis=1)

    def backpropagate(self, at_least: Numbers, must_move: Numbers | None = None) -> None:
        """Add the gradient of a loss to the stack's, given its gradient at `least`.

        With `must_move`, it also passes through the slopes. That says of each pair whether equal
        outputs would not do, so that some units have to be on.
        """
        stack, last, at_ends = self._stack, len(self._stack.stages), {}
        at_centres = {last: at_least[:, None] * self._factors}
        at_spreads = {last: at_least[:, None] * -np.abs(self._factors)}
        for number, stage in reversed(list(enumerate(stack.stages))):
            at_centre, at_spread = at_centres[number + 1], at_spreads[number + 1]
            at_values = np.array([at_centre - at_spread, at_centre + at_spread]) / 2
            products = self._products[number]
            slopes = products.slopes
            if must_move is not None and stage.curve.name == Activation.RELU:
                at_ends[number], slopes = self._through_chords(number, at_values, must_move)
            at_sums = at_values * slopes
            at_centre = at_sums.sum(axis=0)
            at_spread = np.where(products.takes_high, at_sums, -at_sums).sum(axis=0)
            stack.add_to_weights(number, at_centre.T @ stack.gather(stage, self._centres))
            stack.add_spread_gradient(number, at_spread, stack.gather(stage, self._spreads))
            if any(stage.sources):
                stack.scatter(stage, at_centre @ stage.weights, at_centres)
                stack.scatter(stage, at_spread @ np.abs(stage.weights), at_spreads)
        self._intervals.backpropagate(at_ends)

    def _through_chords(
        self, number: int, at_values: Numbers, must_move: Numbers
    ) -> tuple[tuple[Numbers, Numbers], Numbers]:
        """The gradient at the ends of a ReLU's sums, and the slopes to pass the rest through.

        What an unstable unit costs is taken to be in proportion to its chord, and what it fails to
        gain in proportion to one less that. So units that are nearly stable become so first.
        """
        (low, high), products = self._intervals.ends[number], self._products[number]
        width, is_unstable = np.where(high > low, high - low, 1), (low < 0) & (high > 0)
        chord = np.clip(high / width, _LEAST_CHORD, 1 - _LEAST_CHORD)
        is_missed = (products.slopes == 0) & is_unstable[self._owners] & must_move[:, None]
        at_slopes = at_values * products.differences
        is_own = (np.arange(len(low))[:, None] == self._owners).astype(low.dtype)
        costs, gains = (is_own @ (at_slopes * x).sum(axis=0) for x in (products.slopes, is_missed))
        is_chosen = np.argsort(gains / (1 - chord), axis=1).argsort(axis=1) < _TURNED_ON
        gains, is_missed = gains * is_chosen, is_missed & is_chosen[self._owners]
        at_chord = is_unstable * (costs / chord + gains / (1 - chord)) / width
        slopes = np.where(is_missed, chord[self._owners], products.slopes)
        return (at_chord * chord, at_chord * (1 - chord)), slopes
