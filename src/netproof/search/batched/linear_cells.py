"""Settling a cell that has nothing left to split, by a linear programme over the inputs.

Gradient ascent nears the best multipliers but does not reach them. On such a cell each row and
each side of a split is an affine function of the inputs that would have to be at most 0, and the
best mixture of them is the programme's dual.
"""

import highspy
import numpy as np

from netproof.model.maps import Floats, Integers
from netproof.search.engine.alpha_beta import BETA
from netproof.search.engine.bounder import Bounder
from netproof.search.engine.vectors import LANES
from netproof.search.options import Deadline

_MOST_COEFFICIENTS = 2**21


def settle(
    bounder: Bounder, splits: Integers, box: Floats, deadline: Deadline
) -> tuple[float, Floats | None]:
    """The best bound, whose multipliers are then in lane 0; and the point nearest to meeting
    everything. The bounder is aimed at the cell's case, and optimised."""
    bounder.unsplit()
    bounder.narrow(np.vstack([np.insert(splits, 0, lane, axis=1) for lane in range(LANES)]))
    is_cut = splits[:, 1] > 0, splits[:, 2] < bounder.corner_counts()[splits[:, 0]] - 1
    places = np.concatenate([splits[side, 0] for side in is_cut])
    signs = np.repeat([-1.0, 1.0], [side.sum() for side in is_cut])
    count = len(places) + len(bounder.rows.weights)
    if not 0 < count * len(box) <= _MOST_COEFFICIENTS:
        return -np.inf, None

    def bound(mixtures: Floats) -> Floats:
        """For the mixtures [count, LANES]."""
        bounder.state[places, BETA] = 0
        np.add.at(bounder.state[:, BETA], places, signs[:, None] * mixtures[: len(places)])
        bounder.rows.weights[:] = mixtures[len(places) :]
        return bounder.ascend()

    slopes, least = [], []
    for start in range(0, count, LANES):
        least.append(bound(np.eye(count, LANES, -start)))
        slopes.append(bounder.coefficients().T * np.ptp(box, axis=1))
    rises = np.vstack(slopes)[:count]  # from the lower corner, over each input's whole width
    constants = np.concatenate(least)[:count] - np.minimum(rises, 0).sum(axis=1)
    bounder.work += 2e-3 + 2e-7 * rises.size
    if not (solution := _least_maximum(rises, constants, deadline)):
        return -np.inf, None
    shares, mixture = solution
    point = box[:, 0] * (1 - shares) + box[:, 1] * shares
    return float(bound(np.outer(mixture, np.ones(LANES)))[0]), point


def _least_maximum(
    rises: Floats, constants: Floats, deadline: Deadline
) -> tuple[Floats, Floats] | None:
    """The point of the unit box where the largest of the functions is least, and their weights."""
    (count, inputs), highs = rises.shape, highspy.Highs()
    scales = np.abs(rises).sum(axis=1) + np.abs(constants) + 1e-30
    if not np.isfinite(scales).all():
        return None
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("threads", 1)  # a process has one pool, so every solver must ask alike
    highs.setOptionValue("time_limit", deadline.left)
    highs.addVars(inputs + 1, np.r_[np.zeros(inputs), -2.0], np.r_[np.ones(inputs), 2.0])
    highs.changeColCost(inputs, 1.0)
    matrix = np.column_stack([rises / scales[:, None], -np.ones(count)]).ravel()
    starts, columns = np.indices((count, inputs + 1), np.int32)
    limits = np.full(count, -np.inf), -constants / scales
    highs.addRows(count, *limits, len(matrix), starts[:, 0] * (inputs + 1), columns.ravel(), matrix)
    highs.run()
    deadline.notice()
    if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        return None
    solution = highs.getSolution()
    weights = np.maximum(-np.array(solution.row_dual), 0) / scales
    return np.array(solution.col_value)[:-1], weights / (weights.max() or 1)
