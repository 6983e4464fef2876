"""Looking for an input on which rounding itself breaks the claim."""

import itertools
import time

import numpy as np

from netproof.arithmetic.binary32 import run_reference
from netproof.checker.claim import Claim
from netproof.formats.runtime import run_native
from netproof.model.errors import InputError
from netproof.model.network import Floats
from netproof.model.verdict import Counterexample
from netproof.search.attack import scatter
from netproof.search.replay import Singles, clamp, violation_in_binary32

_WEIGHTS_PER_ROUND = 2**23
_ROUNDS = 4
_REPLAYS_PER_ROUND = 8


def _slacks(claim: Claim, x: Singles, y: Singles) -> Floats:
    rows = claim.rows
    values = np.zeros((len(x), len(claim.net.units)))
    values[:, : x.shape[1]], values[:, -y.shape[1] :] = x, y
    least = np.full(len(x), np.inf)
    for first, stop in itertools.pairwise(rows.case_starts[:-1].tolist()):
        largest = np.full(len(x), -np.inf)
        for r in range(first, stop):
            entries = slice(*rows.row_starts[r : r + 2])
            products = values[:, rows.variables[entries]] * rows.coefficients[entries]
            largest = np.maximum(largest, products.sum(axis=1) + rows.constants[r])
        least = np.minimum(least, largest)
    return np.where(np.isfinite(y).all(axis=1), least, -np.inf)


@np.errstate(all="ignore")
def hunt(claim: Claim, box: Floats, near: Floats, deadline: float) -> Counterexample | None:
    """Try points at every distance from `near`, in the reference order and on onnxruntime."""
    network, region, random = claim.network, claim.region, np.random.default_rng(0)
    count = min(max(_WEIGHTS_PER_ROUND // len(claim.net.weights), 64), 4096)
    box = np.clip(box, -1e300, 1e300)
    for runner in [run_reference] * _ROUNDS + [run_native]:
        if time.monotonic() > deadline:
            break
        pull = np.minimum(2.0 ** random.uniform(-24, 8, (count, 1)), 1.0)
        points = np.vstack([near, box.T, near + pull * (scatter(box, count, random) - near)])
        singles = points.astype(np.float32)
        try:
            outputs = runner(network, singles)
        except InputError:  # onnxruntime does not take every model that we read
            break
        order = np.argsort(_slacks(claim, singles, outputs), kind="stable")
        for n in order[:_REPLAYS_PER_ROUND]:
            x = clamp(region, np.where(np.isfinite(singles[n]), singles[n], points[n]).tolist())
            if region.contains(x) and (found := violation_in_binary32(network, region, x, runner)):
                return found
        near = points[order[0]]
    return None
