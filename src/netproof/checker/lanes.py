"""What steps give to a back-substitution, laid out with a lane for each bound. `walk.py` has
validated their indices."""

from typing import NamedTuple

import numpy as np

from netproof.checker.cell import Cell
from netproof.checker.claim import Claim
from netproof.checker.rows import FloatRow, float_row, weigh
from netproof.checker.rule import Choices, back_substitute
from netproof.model import certificate as c
from netproof.model.maps import Floats, Integers, Numbers, distinct


class Refutation(NamedTuple):
    number: int
    step: c.Step
    narrowed: dict[int, tuple[float, float]]  # by the splits that the cell does not have yet
    chosen: Integers
    lemmas: tuple[FloatRow, ...]


def confirm_refutations(claim: Claim, cell: Cell, due: list[Refutation]) -> None:
    bounds = back_substitute(
        claim, cell, *_objectives(claim, cell, due), _choices(cell, due)
    ).finish()
    claim.require(bounds.min() > 0, f"step {due[bounds.argmin()].number} does not refute its case")


def _objectives(claim: Claim, cell: Cell, due: list[Refutation]) -> tuple[Integers, Floats, Floats]:
    rows, places, entries = list[FloatRow](), dict[int, int](), []
    for lane, (_, step, _, _, lemmas) in enumerate(due):
        own, is_row = claim.rows(step.target), step.indices >= len(cell.lower)
        numbered = (step.indices[is_row] - len(cell.lower)).tolist()
        for r, weight in zip(numbered, step.numbers[is_row].tolist(), strict=True):
            row = own[r] if r < len(own) else lemmas[r - len(own)]
            if id(row) not in places:
                places[id(row)] = len(rows)
                rows.append(row if isinstance(row, FloatRow) else float_row(claim, row))
            entries.append((places[id(row)], lane, weight))
    weights = np.zeros((len(rows), len(due)))
    for place, lane, weight in entries:
        weights[place, lane] += weight
    return weigh(claim, cell, rows, weights)


def _choices(cell: Cell, due: list[Refutation]) -> Choices:
    """Each lane's splits, α, β and anchors. A multiplier of REFUTE is a β with an α of 0."""
    count = len(cell.lower)
    is_chosen = np.zeros(count, np.bool_)
    for _, step, narrowed, chosen, _ in due:
        is_chosen[list(narrowed)] = True
        is_chosen[_variables_of(step.indices[step.indices < count])] = True
        is_chosen[_variables_of(chosen[: len(step.slopes)])] = True
    variables, place = np.flatnonzero(is_chosen), is_chosen.cumsum() - 1
    choices = _unchosen(cell, variables, len(due), len(due))
    for lane, (_, step, narrowed, chosen, _) in enumerate(due):
        at = place[list(narrowed)], lane
        choices.lower[at], choices.upper[at] = np.reshape(list(narrowed.values()), (-1, 2)).T
        is_anchor = step.indices < 0
        choices.anchor[place[~step.indices[is_anchor]], lane] = step.numbers[is_anchor]
        given = place[step.indices[is_unit := ~is_anchor & (step.indices < count)]], lane
        choices.beta[given] = step.numbers[is_unit]
        if step.kind == c.REFUTE:
            choices.alpha[given] = 0
        else:
            _fill(choices, place[_variables_of(chosen)], chosen >= 0, lane, step.slopes[:, 0])
    return choices


def chosen_for_bounds(cell: Cell, chosen: Integers, slopes: Floats) -> Choices:
    """For the slopes of a BOUND, [chosen, lanes]."""
    variables, places = distinct(_variables_of(chosen), len(cell.lower))
    choices = _unchosen(cell, variables, 1, slopes.shape[1])
    _fill(choices, places, chosen >= 0, slice(None), slopes)
    return choices


def _variables_of(indices: Integers) -> Integers:
    """Index `-1 - i` stands for the anchor of variable i."""
    return np.maximum(indices, ~indices)


def _unchosen(cell: Cell, variables: Integers, parts: int, lanes: int) -> Choices:
    lower, upper = (np.repeat(end[variables, None], parts, 1) for end in (cell.lower, cell.upper))
    alpha = np.full((len(variables), lanes), np.nan)
    return Choices(variables, lower, upper, alpha, np.zeros(lower.shape), np.zeros(alpha.shape))


def _fill(
    choices: Choices, places: Integers, is_alpha: Numbers, lanes: int | slice, slopes: Floats
) -> None:
    choices.alpha[places[is_alpha], lanes] = slopes[is_alpha]
    choices.anchor[places[~is_alpha], lanes] = slopes[~is_alpha]
