"""The box or ball around each row, as `certify` means it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from netproof.analyses.certify.data import blaming, domain_of
from netproof.analyses.certify.movement import (
    ANY,
    Domain,
    Movement,
    Moves,
    movement_text,
    moves_of,
    norm_of,
)
from netproof.analyses.settings import Number
from netproof.claims.numbers import approximate, number_text
from netproof.model.errors import InputError, quoted
from netproof.model.specification import Point
from netproof.training.examples import Choice, Reach
from netproof.training.job.rows import LabelledData
from netproof.training.job.settings import TrainSettings

_DIGITS = 12  # of a standard deviation
_LARGEST = 2**60


@dataclass(frozen=True)
class RowRadius:
    moves: Moves
    movement: Movement
    unit: str

    @property
    def wording(self) -> str | None:
        """What may move, unless "a radius of R" says it all."""
        movement = self.movement
        is_plain = not (self.moves.is_by_column or movement.norm or movement.kinds.integers)
        return None if is_plain else movement_text(self.moves, movement, self.unit)

    @property
    def by_column(self) -> dict[int, Fraction | str]:
        """As `certify` takes it, so that other rows move just as far as the training rows do."""
        movement = self.movement
        owners = {movement.kinds.categorical[i]: i for i in movement.free}
        return dict(movement.reaches(self.moves.radii[0])) | dict.fromkeys(owners.values(), ANY)

    @property
    def reach(self) -> Reach:
        movement, count = self.movement, len(self.moves.sizes)
        radii, lowest, highest = np.full((3, count), [[0], [-np.inf], [np.inf]])
        for i, size in (reaches := movement.reaches(self.moves.radii[0])):
            radii[i] = (
                math.floor(size) if i in movement.kinds.integers and not movement.norm else size
            )
            lowest[i], highest[i] = movement.limits.get(i, (-np.inf, np.inf))
        choices = [
            Choice(list(group), np.eye(len(group)))
            for group in movement.kinds.groups.values()
            if group[0] in movement.free
        ]
        choices += [
            Choice([i], np.array(whole.values or range(whole.least, whole.most + 1))[:, None])
            for i, whole in movement.kinds.known.items()
            if i in movement.free
        ]
        return Reach(radii, lowest, highest, movement.norm if reaches[1:] else None, tuple(choices))

    def require_inside(self, data: LabelledData) -> None:
        if not (domain := self.movement.domain):
            return
        points, is_moving = data.examples.points, np.array(self.movement.scales) > 0
        is_outside = is_moving & ((points < float(domain[0])) | (points > float(domain[1])))
        for row, column in np.argwhere(is_outside)[:1]:
            low, high = map(number_text, domain)
            with blaming(data.table):
                raise InputError(
                    f"{data.rows.place(row)}, column {quoted(data.table.columns[column])}: "
                    f"{points[row, column]:.15g} is outside the domain from {low} to {high}; "
                    "correct one of them"
                )


def radius_for(
    data: LabelledData, settings: TrainSettings, domain: Domain | None
) -> RowRadius | None:
    """None if nothing moves."""
    if settings.radius is None:
        return None
    with blaming(data.table):
        moves = moves_of(settings.radius, settings.columns, data.kinds)
    if moves.radii[1:]:
        raise InputError("the radius: train takes one, or one for each column as NAME=R,...")
    if max(*moves.radii, *moves.sizes) > _LARGEST:
        raise InputError("the radius: it must be from 0 to 2^60")

    def deviations() -> Point:
        points = data.examples.points
        spreads = (points - points[0]).std(axis=0).tolist()
        return tuple(Fraction(approximate(spread, _DIGITS)) for spread in spreads)

    scales = moves.scales(settings.relative, deviations)
    movement = Movement(data.kinds, scales, domain, norm_of(settings.norm), moves.free)
    chosen = RowRadius(moves, movement, "standard deviations" * bool(settings.relative))
    chosen.require_inside(data)
    return chosen if chosen.by_column else None


def modest_domain(given: Sequence[Number] | None) -> Domain | None:
    if (domain := domain_of(given)) and max(map(abs, domain)) > _LARGEST:
        raise InputError("the domain: it must lie within ±2^60; rescale the columns")
    return domain
