"""The choices by which a loop in continuous time becomes a graph, and one run of such a loop.

Neither is believed. docs/continuous-time.md says what is checked of them, and why that suffices.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from netproof.model.maps import Floats, frozen
from netproof.model.specification import Point

MAX_ORDER, MAX_SUBSTEPS = 12, 50_000  # the latter in all periods together


@dataclass(frozen=True, eq=False)
class Discretisation:
    """Taylor steps of one order. Each array is [regions, steps or periods, values, 2]: the lower
    and the upper ends of boxes."""

    order: int
    substeps: tuple[int, ...]  # into which each period is divided
    horizon: int  # the periods after which a region that is claimed forever must be reached again
    held: Floats  # around the values that are held through each period
    starts: Floats  # around the state at the start of each sub-step
    tubes: Floats  # around the state all through it: the a priori enclosure
    remainders: Floats  # around what its Taylor polynomial leaves out

    def __post_init__(self) -> None:
        object.__setattr__(self, "substeps", tuple(map(int, self.substeps)))
        for name in "order", "horizon":
            object.__setattr__(self, name, int(getattr(self, name)))
        for name in "held", "starts", "tubes", "remainders":
            object.__setattr__(self, name, frozen(getattr(self, name)))


class Breach(NamedTuple):
    """Where a run breaks the claim, and the disturbances that take it there."""

    condition: int  # a place in `claims.continuous.conditions.breakable`
    instant: Fraction  # in periods
    # For each period that has begun by then, the values in each of some equal parts of it.
    disturbances: tuple[tuple[Point, ...], ...]
