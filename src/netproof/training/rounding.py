"""The part of the loss that keeps binary32's rounding within the room of a claim about two runs.

Each run may round in its own order, so `y' >= y - 0.001` can be proved only if the worst rounding
of both is below 0.001. That worst case is about in proportion to the network's path norm: the sum,
over all paths from an input to the output, of the sizes of the input and of the weights.
"""

import numpy as np

from netproof.model.maps import Integers, Numbers
from netproof.training.differences import DifferenceBound
from netproof.training.learner import Trainee
from netproof.training.shapes import Boxes
from netproof.training.stack import Stack

_UNIT_ROUNDOFF = 2.0**-24
_LEAST_WEIGHT = 1e-5
_CEILINGS = 0.003, 0.025, 0.1  # of the weight, as proofs fail for the rounding alone
_RISE, _FALL = 1.02, 0.99


class RoundingPenalty:
    """The logarithm of the path norm, with just the weight that keeps the rounding small enough."""

    def __init__(self, trainee: Trainee, hulls: Boxes) -> None:
        stack, inputs = trainee.stack, trainee.inputs
        roundings = sum(stage.weights.shape[1] + 1 for stage in stack.stages)
        sizes = np.abs(hulls.centre + inputs.origin / inputs.span) + hulls.spread
        self._noise = (2 * roundings * _UNIT_ROUNDOFF * sizes).astype(stack.weights.dtype)
        self._hulls, self._weight = hulls, _LEAST_WEIGHT
        self._ceilings = [_LEAST_WEIGHT] * trainee.is_given + list(_CEILINGS)

    def ask_for_more(self) -> bool:
        """False if it has asked for all that it will."""
        if has_more := len(self._ceilings) > 1:
            del self._ceilings[0]
        return has_more

    def step(self, stack: Stack, regions: Integers, factors: Numbers, rooms: Numbers) -> None:
        """Add to the stack's gradient, for the pair with least room for `factors·(y' - y)`."""
        needs = np.abs(factors).sum(axis=1) / np.where(rooms > 0, rooms, np.inf)
        if not needs.any():
            return
        tightest = needs.argmax(keepdims=True)
        noise = Boxes(0 * self._noise[regions[tightest]], self._noise[regions[tightest]])
        bound = DifferenceBound(stack, self._hulls, regions[tightest], noise, factors[tightest])
        is_short = (-bound.least > rooms[tightest]).all()
        change = _RISE if is_short else _FALL
        self._weight = float(np.clip(self._weight * change, _LEAST_WEIGHT, self._ceilings[0]))
        if (bound.least < 0).all():
            bound.backpropagate(self._weight / bound.least)
