"""Quick, rounded runs of a network, to choose and draw a slice or a loop. They prove nothing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from netproof.analyses.digits import as_judged, is_after_softmax
from netproof.analyses.ranges.objectives import RangeQuery
from netproof.checker.claim import claim_on
from netproof.claims.problem import Problem
from netproof.model.binary32 import run_reference
from netproof.model.forward import row_values, run_outputs
from netproof.model.maps import Floats, Sparse
from netproof.model.network import Network
from netproof.model.specification import Point, Region, Row, Specification, hull_of
from netproof.model.verdict import Arithmetic
from netproof.search.into_sets import into_sets
from netproof.search.options import Deadline
from netproof.search.probes import rows_at_samples

_MOST_CANDIDATES = 32
_SAMPLES_PER_INPUT = 9
_MOST_PRODUCTS = 2 * 10**9  # for one picture
_PRODUCTS_PER_VARIABLE = 30  # what moving a value about costs
_BLOCK = 2**21  # numbers held at once
_MOST_RUNS, _LEAST_STEPS, _LEAST_SECONDS = 24, 100, 0.05  # of a loop
_TIE = -1e-200


def affordable_runs(network: Network) -> int:
    return _MOST_PRODUCTS // (network.products + _PRODUCTS_PER_VARIABLE * network.starts[-1])


@np.errstate(all="ignore")
def sample_outputs(
    network: Network, inputs: Floats, arithmetic: Arithmetic = Arithmetic.REAL
) -> Floats:
    """The outputs [n, outputs], in any order of the sums. Binary64 stands in for the reals.
    An integer program runs by the exact rules of its first runtime."""
    if arithmetic is Arithmetic.FLOAT32 and network.programs:
        return run_reference(network, inputs.astype(np.float32)).astype(np.float64)
    kind = np.float32 if arithmetic is Arithmetic.FLOAT32 else np.float64
    entries = [layer.map.products for layer in network.layers if isinstance(layer.map, Sparse)]
    rows = max(_BLOCK // max([network.starts[-1], *entries]), 1)
    outputs = np.empty((len(inputs), network.outputs))
    for start in range(0, len(inputs), rows):
        block = inputs[start : start + rows].astype(kind)
        outputs[start : start + rows] = run_outputs(network, block, as_stored=True)
    return outputs


def liveliest_inputs(network: Network, specification: Specification, point: Point) -> list[int]:
    """The two inputs along which the outputs change most, starting from the point."""
    if network.inputs <= 2:
        return list(range(network.inputs))
    lower, upper = hull_of(specification.boxes)
    most = min(max(affordable_runs(network) // _SAMPLES_PER_INPUT, 2), _MOST_CANDIDATES)
    grouped = {i for group in specification.regions[0].one_hot for i in group}
    numbers = [i for i in range(network.inputs) if i not in grouped] or range(network.inputs)
    widest = sorted(numbers, key=lambda i: lower[i] - upper[i])[:most]
    lines = np.tile(np.array(point, dtype=np.float64), (len(widest), _SAMPLES_PER_INPUT, 1))
    with np.errstate(all="ignore"):
        for line, i in zip(lines, widest, strict=True):
            line[:, i] = np.linspace(float(lower[i]), float(upper[i]), _SAMPLES_PER_INPUT)
        outputs = sample_outputs(network, lines.reshape(-1, network.inputs))
        change = np.ptp(outputs.reshape(len(widest), _SAMPLES_PER_INPUT, -1), axis=1).sum(axis=1)
    return sorted(widest[k] for k in np.argsort(-change, kind="stable")[:2])


@np.errstate(all="ignore")
def sample_slack(
    problem: Problem, region: Region, arithmetic: Arithmetic, inputs: Floats
) -> Floats:
    """The least slack at each of the inputs in the region's box; NaN where a constraint fails. It
    is negative wherever the claim fails, so just below 0 where a strict condition ties."""
    arithmetic = arithmetic if problem.decidable([arithmetic]) else Arithmetic.REAL
    if region.integers:  # each whole number stands for the points that are nearest to it
        whole = claim_on(problem.network, replace(region, ball=None), [Arithmetic.REAL])
        inputs = into_sets(whole, inputs.T).T
    scores = sample_outputs(problem.network, inputs, arithmetic)
    region = as_judged(problem, region.with_slacks())

    def value(row: Row, outputs: Floats) -> Floats:
        values = row_values(row, inputs.T, outputs.T)
        return values if row.strict else np.where(values == 0, _TIE, values)

    def least(outputs: Floats) -> Floats:
        slack = np.full(len(inputs), np.inf)
        for case in region.cases:
            values = [value(row, outputs) for row in case]
            slack = np.minimum(slack, np.max(values, axis=0, initial=-np.inf))
        return slack

    slack = least(scores)
    if ending := tying_softmax(problem, arithmetic):
        fails = least(sample_outputs(ending, scores, arithmetic)) < 0
        slack = np.where(fails, np.minimum(slack, _TIE), np.maximum(slack, 0))
    for row in region.constraints:
        slack[value(row, scores) >= 0] = np.nan
    if ball := region.ball:
        offsets = inputs[:, ball.inputs] - np.array(ball.centre, float)
        slack[np.linalg.norm(offsets / np.array(ball.radii, float), ball.norm, axis=1) > 1] = np.nan
    return slack


def tying_softmax(problem: Problem, arithmetic: Arithmetic) -> Network | None:
    """From the scores to the outputs, if in this arithmetic it can tie scores that differ."""
    if not ((ending := problem.model.cut_ending) and is_after_softmax(problem)):
        return None
    is_rounded = ending.quantiser or arithmetic is Arithmetic.FLOAT32
    return problem.model.softmax_of_scores.network if is_rounded else None


def sample_unrolled(query: RangeQuery) -> dict[str, Floats]:
    """[steps, runs] for each of a loop's values, from the graph of all its steps."""
    objective, seen = query.objectives[0], defaultdict[str, list[Floats]](list)
    values = rows_at_samples(query.problem.network, objective.region, objective.rows)
    for (name, _), row in sorted(zip(query.labels, values, strict=True), key=lambda one: one[0][1]):
        seen[name].append(row[:_MOST_RUNS])
    return {name: np.array(rows) for name, rows in seen.items()}


@np.errstate(all="ignore")
def sample_runs(
    one_step: RangeQuery,
    state: Sequence[str],
    steps: int,
    arithmetic: Arithmetic,
    deadline: Deadline,
) -> dict[str, Floats]:
    """[steps, runs] for each of a loop's values, by running one step again and again. A long loop
    is followed for a quarter of the time left."""
    graph, (objective, *_), labels = one_step.problem.network, one_step.objectives, one_step.labels
    rows, random = dict(zip(labels, objective.rows, strict=True)), np.random.default_rng(0)
    now = rows_at_samples(graph, objective.region, [rows[name, 0] for name in state])[
        :, :_MOST_RUNS
    ].T
    low, high = (
        np.array(x[len(state) :], float) for x in (objective.region.lower, objective.region.upper)
    )
    whole = [i for i in objective.region.integers if i >= len(state)]
    seen: dict[str, list[Floats]] = {name: [] for name, _ in labels}
    until = Deadline(max(deadline.left / 4, _LEAST_SECONDS))
    for step in range(steps + 1):
        if step > _LEAST_STEPS and not until.left:
            break
        shares = random.random((len(now), len(low)))
        shares[0:1], shares[1:2] = 0, 1  # steady disturbances push a run the furthest
        inputs = np.hstack([now, low + shares * (high - low)])
        inputs[:, whole] = np.rint(inputs[:, whole])
        outputs = sample_outputs(graph, inputs, arithmetic)
        for name, values in seen.items():
            values.append(row_values(rows[name, 0], inputs.T, outputs.T))
        now = np.stack([row_values(rows[name, 1], inputs.T, outputs.T) for name in state], axis=1)
    return {name: np.array(values) for name, values in seen.items()}
