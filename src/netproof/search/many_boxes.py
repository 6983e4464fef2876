"""For many boxes with the same cases: one attack on them all, and the steps of a short proof."""

from dataclasses import replace

import numpy as np

from netproof.checker.claim import Claim
from netproof.model import certificate as c
from netproof.model.maps import Floats, Numbers
from netproof.search.gradients import Slacks

_STEPS = 12
_MOST_CASES = 3  # of each box, the nearest at its centre
_LARGEST = 3e38


@np.errstate(all="ignore")
def slacks_at(claim: Claim, points: Floats) -> Floats:
    """The least slack of any case at each point of [inputs, points], to binary64's accuracy."""
    return np.asarray(_slacks(claim).by_case(points)[0].min(axis=0))


@np.errstate(all="ignore")
def attack_boxes(claim: Claim, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """The lowest point found in each box of [inputs, boxes], and its slack. Descents start at the
    centre, and their strides are those of `attack.descend`."""
    slacks, count = _slacks(claim), lower.shape[1]
    tried = min(_MOST_CASES, len(claim.region.cases))
    low, high = (
        np.tile(ends.clip(-_LARGEST, _LARGEST).astype(np.float32), tried) for ends in (lower, upper)
    )
    x, reach = low / 2 + high / 2, high / 2 - low / 2
    strides, drift = np.ones_like(x), np.zeros_like(x)
    by_case, run = slacks.by_case(x)
    cases = by_case[:, :count].argsort(axis=0, kind="stable")[:tried].ravel()
    best, least = x.copy(), by_case.min(axis=0)
    for _ in range(_STEPS):
        g = np.nan_to_num(slacks.gradient(run, cases)[0])
        strides = np.minimum(strides * np.where(g * drift < 0, 0.6, 1.15), 1, dtype=np.float32)
        x, drift = np.clip(x - np.sign(g) * strides * reach, low, high), g
        by_case, run = slacks.by_case(x)
        is_lower = by_case.min(axis=0) < least
        best[:, is_lower], least[is_lower] = x[:, is_lower], by_case[:, is_lower].min(axis=0)
    winners = least.reshape(tried, count).argmin(axis=0) * count + np.arange(count)
    return best[:, winners].astype(np.float64), least[winners]


def _slacks(claim: Claim) -> Slacks:
    return Slacks(claim, range(len(claim.region.cases)))


def short_proof(claim: Claim, hints: Numbers, is_by_range: Numbers) -> c.Proof:
    """What `check_boxes` accepted for one box, as steps that any checker takes."""
    first_output, variables = claim.network.starts[-2:]
    padded = np.zeros(4 * c.hint_bytes(variables), np.uint8)
    padded[:variables] = hints
    packed = np.bitwise_or.reduce(padded.reshape(-1, 4) << np.uint8([0, 2, 4, 6]), axis=1)
    steps = [replace(c.one_step(variables, c.TIGHTEN), hints=packed[None])]
    for case, (row,) in enumerate(claim.region.cases):
        stopped = [first_output + output for output, _ in row.outputs if is_by_range[case]]
        numbers = [0.0] * len(stopped) + [1.0]
        steps.append(c.one_step(variables, c.REFUTE, case, [*stopped, variables], numbers))
    return c.join(steps)
