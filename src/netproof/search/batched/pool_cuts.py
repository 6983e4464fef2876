"""Refuting a case with one cutting plane for each window of a max pool.

The pairs `b + relu(a - b)` are loose. But any slope a gives `output <= a·x + level` on the box,
with the level from whichever piece rises highest, and the best slopes give the convex hull of the
whole window (Anderson et al., 2020). They are tuned for the case by Adam. Each cut is a LEMMA,
whose subtree has a leaf for each piece.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from netproof.checker.claim import Claim
from netproof.checker.rows import FloatRow, float_row
from netproof.model import certificate as c
from netproof.model.maps import Floats, Integers
from netproof.search.batched.intermediate_bounds import CASE_RATES, Narrower, OpenCase
from netproof.search.batched.pool_windows import Windows, pools_of, windows_of
from netproof.search.engine.vectors import LANES
from netproof.search.options import Deadline

_RATES = np.geomspace(0.25, 0.01, 240)
_LAST_RATES = np.geomspace(0.3, 0.005, 120)
_MOST_POOLS = 3
_ROOM = 2.0**-19  # of a cut's size, for the rounding of the lines that it comes from


def refute_by_cuts(
    claim: Claim, narrower: Narrower, cases: list[OpenCase], deadline: Deadline
) -> list[OpenCase]:
    """Returns those that are left. The worst goes first, and if it stays, all do."""
    for outputs, _ in zip(pools_of(claim.network), range(_MOST_POOLS), strict=False):
        windows = cases and windows_of(claim, narrower.cell, narrower.bounder, outputs, deadline)
        while (
            windows
            and cases
            and (steps := _refutation(claim, narrower, windows, cases[0].case, deadline))
        ):
            narrower.choose(narrower.bounder.chosen)
            if len(cases) > 1:  # so that its lemmas end with it
                narrower.record(c.FOCUS, cases[0].case)
            narrower.steps += steps
            cases = cases[1:]
    return cases


@np.errstate(all="ignore")
def _refutation(
    claim: Claim, narrower: Narrower, windows: Windows, case: int, deadline: Deadline
) -> list[c.Proof] | None:
    bounder, variables = narrower.bounder, len(narrower.cell.lower)
    (span,) = bounder.aim_at_cases([case])
    bounder.optimise()
    bounder.ascend(CASE_RATES)
    g, alphas = bounder.coefficients(windows.outputs)[:, 0].astype(np.float64), bounder.alphas(0)
    mixture, optimised = bounder.rows.weights[span, 0].astype(np.float64), bounder.optimised
    slopes = _tuned_slopes(windows, g, claim.network.inputs, deadline)
    bounder.work += len(_RATES) * (1.5e-4 + 1.2e-8 * windows.slopes[0].size)
    (used,) = np.nonzero((g < 0) & [len(tree) > 1 for tree in windows.trees])
    cuts = [_cut(claim, windows, window, slopes[window]) for window in used.tolist()]
    numbers = np.concatenate([mixture, -g[used], *(row.coefficients for row in cuts)])
    if not (0 < len(cuts) <= c.MAX_LEMMAS and (np.abs(numbers) < 1e30).all()):
        return None
    weights = numbers[: len(mixture) + len(cuts)]
    bounder.aim_at_sum([*(float_row(claim, row) for row in claim.rows(case)), *cuts], weights)
    bounder.optimise()
    if np.array_equal(bounder.optimised, optimised):
        bounder.start_from(alphas[:, None])
    if not bounder.ascend(_LAST_RATES, np.r_[0, np.full(LANES - 1, -np.inf)])[0] > 0:
        return None
    first_lemma = variables + len(claim.region.constraints)
    steps = [
        step
        for number, (window, cut) in enumerate(zip(used, cuts, strict=True), first_lemma)
        for step in _lemma(variables, cut, windows.trees[window], number)
    ]
    rows, given = variables + np.arange(len(weights)), bounder.slopes(0)
    return [*steps, c.one_step(variables, c.REFUTE_BY_SLOPES, case, rows, weights, given)]


def _tuned_slopes(windows: Windows, g: Floats, inputs: int, deadline: Deadline) -> Floats:
    """[windows, reads], for the least of `g·outputs`. Where g is positive the output lies above any
    mixture of its pieces, which is tuned too. Both maxima are softened as much as the rate."""
    is_upper = g < 0
    pieces = np.where(is_upper[:, None, None], windows.slopes[0], windows.slopes[1])
    levels = np.where(is_upper[:, None], windows.levels[0], windows.levels[1])
    sizes = np.abs(pieces).max(axis=(1, 2))[:, None] + 1e-300
    shares = np.eye(levels.shape[1])[levels.argmax(axis=1)]
    slopes, finite = _mixed(shares, pieces), np.where(levels > -np.inf, levels, 0)
    moments = [np.zeros((2, *table.shape)) for table in (slopes, shares)]
    for rate in _RATES:
        deadline.notice()
        slopes = np.where(is_upper[:, None], slopes, _mixed(shares, pieces))
        total = np.bincount(windows.inputs.ravel(), (g[:, None] * slopes).ravel(), inputs)
        x = -np.clip(total / (rate * np.abs(total).mean() + 1e-300), -1, 1)[windows.inputs]
        heights = levels + np.abs(apart := pieces - slopes[:, None]).sum(axis=2)
        odds = np.exp((heights - heights.max(axis=1, keepdims=True)) / (rate * sizes))
        corner = _mixed(odds / odds.sum(axis=1, keepdims=True), np.sign(apart))
        slopes = slopes + 0.3 * rate * sizes * _adam(moments[0], corner - x)
        values = np.einsum("wpr,wr->wp", pieces, x) + finite
        lead = values - (values * shares).sum(axis=1, keepdims=True)
        shares = np.maximum(shares + rate / 2 * _adam(moments[1], lead), 1e-4) * (levels > -np.inf)
        shares /= shares.sum(axis=1, keepdims=True)
    return np.asarray(slopes * pieces.any(axis=1))


def _mixed(shares: Floats, pieces: Floats) -> Floats:
    return np.asarray((shares[:, None] @ pieces)[:, 0])


def _adam(moments: Floats, gradient: Floats) -> Floats:
    moments[0] += 0.3 * (gradient - moments[0])
    moments[1] += 0.1 * (gradient**2 - moments[1])
    return np.asarray(moments[0] / np.sqrt(moments[1] + 1e-30))


def _cut(claim: Claim, windows: Windows, window: int, slopes: Floats) -> FloatRow:
    """`output - a·x - level <= 0`, in the inputs' own units."""
    pieces, levels = windows.slopes[0, window], windows.levels[0, window]
    level = (levels + np.abs(pieces - slopes).sum(axis=1)).max()
    inputs, slopes = windows.inputs[window, slopes != 0], slopes[slopes != 0]
    low, high = claim.box[inputs].T
    a = slopes / ((high - low) / 2)
    size = abs(level) + np.abs(a) @ np.maximum(-low, high) + np.abs(levels[levels > -np.inf]).max()
    constant = a @ (low + high) / 2 - level - _ROOM * size - 2.0**-100
    return FloatRow(np.append(inputs, windows.outputs[window]), np.append(-a, 1), float(constant))


def _lemma(
    variables: int, cut: FloatRow, tree: Sequence[int | None], row: int
) -> Iterator[c.Proof]:
    terms: tuple[Integers, Floats] = (
        np.append(cut.variables, variables),
        np.append(cut.coefficients, cut.constant),
    )
    yield c.one_step(variables, c.LEMMA, 0, *terms)
    leaf = c.one_step(variables, c.REFUTE, c.EVERY_CASE, [row], 1.0)
    for unit in tree:
        yield leaf if unit is None else c.one_step(variables, c.SPLIT_BELOW_FIRST, 0, [unit], 0.0)
