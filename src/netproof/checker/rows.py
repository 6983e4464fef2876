"""Linear rows in binary64, and their weighted sums, which back-substitution starts from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netproof.checker.cell import Cell
from netproof.checker.claim import OUT_OF_RANGE, Claim
from netproof.model.certificate import LARGEST
from netproof.model.curve import TINY
from netproof.model.maps import Floats, Integers, distinct, sums_by
from netproof.model.rounding import double_below
from netproof.model.specification import Row


class FloatRow(NamedTuple):
    """`coefficients·h[variables] + constant <= 0`."""

    variables: Integers
    coefficients: Floats
    constant: float


def float_row(claim: Claim, row: Row) -> FloatRow:
    terms = claim.terms(row)
    coefficients = np.array([double_below(exact) for _, exact in terms], np.float64)
    claim.require(np.abs(coefficients) <= LARGEST, OUT_OF_RANGE)
    variables = np.array([i for i, _ in terms], np.int64)
    return FloatRow(variables, coefficients, double_below(claim.constant(row)))


def weigh(
    claim: Claim, cell: Cell, rows: Sequence[FloatRow], weights: Floats
) -> tuple[Integers, Floats, Floats]:
    """Each lane's sum of the rows times the weights, [rows, lanes]: the variables that it reads,
    their g [variables, lanes], and the constants less the error allowance, [lanes]."""
    owners = np.repeat(np.arange(len(rows)), [len(row.variables) for row in rows])
    read = np.concatenate([np.zeros(0, np.int64), *(row.variables for row in rows)])
    coefficients = np.concatenate([np.zeros(0), *(row.coefficients for row in rows)])
    constants = np.array([row.constant for row in rows])
    largest = np.maximum(-cell.post_lower[read], cell.post_upper[read])
    sizes = np.abs(constants) + np.bincount(owners, np.abs(coefficients) * largest, len(rows))
    variables, places = distinct(read, len(cell.lower))
    g = sums_by(places, coefficients[:, None] * weights[owners], len(variables))
    parts = weights * (constants - claim.error_allowance * sizes - TINY)[:, None]
    return variables, g, np.where(weights > 0, parts, 0).sum(axis=0)
