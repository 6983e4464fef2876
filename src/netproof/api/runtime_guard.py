"""A second opinion on how a model was read, before anything is said to hold in float32."""

from collections import defaultdict
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from netproof.arithmetic.binary32 import Singles, run_reference
from netproof.formats.claims.graph import Graph
from netproof.formats.claims.program import RUN, TWINS
from netproof.formats.runtime import run_native
from netproof.model.curve import Undefined
from netproof.model.errors import InputError
from netproof.model.network import Activation, Floats, Network
from netproof.model.specification import Specification
from netproof.verdicts.runs import Runs

_POINTS, _RUNS = 4, 2
_LARGEST = float(np.finfo(np.float32).max)
_LONGEST_CAUSE = 200


class Opinion(NamedTuple):
    objection: str | None = None  # why no float32 result may be given
    notes: tuple[str, ...] = ()


def ask_onnxruntime(network: Network, claim: Specification, function_error: Fraction) -> Opinion:
    """Run a few points, always the same for the same regions, there and in the reference order."""
    if isinstance(network, Graph):
        entered = _points_entering(network, claim).items()
        opinions = [_ask_at(model, np.array(x, np.float32), function_error) for model, x in entered]
        return max(opinions, key=lambda o: (bool(o.objection), o.notes), default=Opinion())
    return _ask_at(network, _points(claim), function_error) if claim.regions else Opinion()


def _points_entering(graph: Graph, claim: Specification) -> dict[Network, list[list[float]]]:
    """The inputs of each model in the first few runs that such points lead to."""
    entered = defaultdict(list)
    keys = [~n for n, node in enumerate(graph.nodes) if node.kind in (RUN, TWINS)][:_RUNS]
    for x in _points(claim).tolist():
        runs = Runs(graph, tuple(map(Fraction, x)), run_reference)
        with suppress(Undefined):
            runs.value(dict.fromkeys(keys, Fraction(1)))
        for model, inputs in runs.entered:
            entered[model].append(inputs)
    return entered


def _ask_at(network: Network, points: Singles, function_error: Fraction) -> Opinion:
    if network.onnx is None:
        return Opinion()
    try:
        native = run_native(network, points)
    except InputError as error:
        cause = " ".join(str(error).split())[:_LONGEST_CAUSE].rstrip(".")
        return Opinion(notes=(f"The float32 result was not compared with a runtime: {cause}.",))
    reference = run_reference(network, points)
    with np.errstate(all="ignore"):
        is_close = np.abs(native - reference) <= 2 * _least_budget(network, points)
    for place in np.flatnonzero(~is_close.all(axis=1)):
        x, theirs, ours = points[place], native[place], reference[place]
        if (output := _past_budget(network, x, theirs, ours, function_error)) is not None:
            return Opinion(
                f"onnxruntime gives y{output} = {theirs[output]:.9g} where our reading of the "
                f"model gives {ours[output]:.9g}, which is more than rounding can explain"
            )
    return Opinion()


def doubts_any_box(network: Network, lower: Floats, upper: Floats, error: Fraction) -> bool:
    """The same for each box of [inputs, boxes] as a claim of its own. All their points are run,
    but a budget is worked out only for the one at which the two runs differ most."""
    if network.onnx is None or not lower.size:
        return False
    points = _points_in([(lower.T, upper.T)] * _POINTS).reshape(-1, network.inputs)
    try:
        native = run_native(network, points)
    except InputError:
        return False  # `ask_onnxruntime` gives the note that says so
    reference = run_reference(network, points)
    with np.errstate(all="ignore"):
        excess = np.abs(native - reference) - 2 * _least_budget(network, points)
    if excess[worst := int(excess.max(axis=1).argmax())].max() <= 0:  # a NaN is the worst
        return False
    return _past_budget(network, points[worst], native[worst], reference[worst], error) is not None


def _points(claim: Specification) -> Singles:
    """From regions that are spread through the claim."""
    places = np.linspace(0, len(claim.regions) - 1, _POINTS).round()
    regions = [claim.regions[int(place)] for place in places]
    return _points_in([(np.array(r.lower, float), np.array(r.upper, float)) for r in regions])


def _points_in(boxes: list[tuple[Floats, Floats]]) -> Singles:
    """Inner points and corners by turns."""
    random, points = np.random.default_rng(0), []
    for turn, box in enumerate(boxes):
        low, high = np.clip(box, -_LARGEST, _LARGEST)
        if turn % 2 == 0:
            share = random.random(low.shape[-1])
        corner = np.where((share < 0.5) == (turn % 4 == 1), low, high)
        points.append(corner if turn % 2 else (low + share * (high - low)).clip(low, high))
    return np.array(points, np.float32)


def _least_budget(network: Network, points: Singles) -> Floats:
    """The last sum's own share of the budget, which is far cheaper than all of it."""
    *hidden, last = network.layers
    if last.activation != Activation.IDENTITY or last.is_exact:
        return np.zeros(1)
    values = [points.T.astype(np.float64)]
    for layer in hidden:
        terms = np.concatenate([values[source] for source in layer.sources])
        sums = layer.map.apply(terms) + layer.bias[:, None]
        values.append(layer.curve.values(sums, layer.parameters.T[:, :, None]))
    sizes = np.abs(np.concatenate([values[source] for source in last.sources]))
    mass = last.map.magnitudes.apply(sizes).T + np.abs(last.bias)
    return np.asarray(last.map.terms * 2.0**-24 * mass)


def _past_budget(
    network: Network, x: Singles, theirs: Singles, ours: Singles, function_error: Fraction
) -> int | None:
    """An output on which the two runs differ by more than both their budgets together."""
    if np.array_equal(theirs, ours):
        return None
    from netproof.verdicts.budget import rounding_budget

    point = tuple(map(Fraction, x.tolist()))
    allowed = 2 * np.array(rounding_budget(network, point, point, function_error).outputs)
    with np.errstate(invalid="ignore"):
        is_within = np.abs(theirs.astype(np.float64) - ours) <= allowed  # never true of NaN
    return next(iter(np.flatnonzero(np.isfinite(allowed) & ~is_within).tolist()), None)
