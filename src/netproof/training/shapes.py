"""The sets of inputs that training bounds a network on, a batch at a time."""

from typing import NamedTuple

import numpy as np

from netproof.model.maps import Numbers


class Boxes(NamedTuple):
    centre: Numbers  # [boxes, inputs]
    spread: Numbers  # half of the width

    def lowest(self, slopes: Numbers) -> Numbers:
        """The point at which each of the slopes [boxes, rows, inputs] gives the least."""
        return np.asarray(self.centre[:, None] - np.sign(slopes) * self.spread[:, None])


class Balls(NamedTuple):
    """The points at which the norm of `(x - centre) / radii` is at most the ball's size."""

    centre: Numbers  # [balls, inputs]
    sizes: Numbers  # [balls]
    radii: Numbers  # [inputs], with 0 for one that stays
    norm: int  # 1 or 2

    def steepest(self, slopes: Numbers) -> Numbers:
        """The move within a size of 1 that gains most along the slopes [..., inputs]. Its gain is
        their dual norm."""
        gains = slopes * self.radii
        if self.norm == 1:
            is_largest = np.arange(gains.shape[-1]) == np.abs(gains).argmax(axis=-1)[..., None]
            return np.asarray(self.radii * np.sign(gains) * is_largest)
        length = np.linalg.norm(gains, axis=-1, keepdims=True)
        return np.asarray(self.radii * gains / np.where(length > 0, length, 1))

    def lowest(self, slopes: Numbers) -> Numbers:
        """The point at which each of the slopes [balls, rows, inputs] gives the least."""
        return np.asarray(self.centre[:, None] - self.sizes[:, None, None] * self.steepest(slopes))


Shapes = Boxes | Balls
