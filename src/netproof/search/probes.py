"""Sample points that catch mistakes in a claim, or may meet a `where`. No verdict rests on them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import islice

import numpy as np

from netproof.checker.claim import claim_on
from netproof.claims.choices import POSITION_OF_PICK
from netproof.claims.graph import ClaimGraph, premises_of
from netproof.claims.layers import is_partial
from netproof.claims.program import Node
from netproof.model.clock import notice_time
from netproof.model.errors import InputError
from netproof.model.forward import row_values, run_layers
from netproof.model.maps import Floats, Numbers
from netproof.model.network import Network
from netproof.model.specification import Case, Point, Region, Row, Specification
from netproof.model.verdict import Arithmetic
from netproof.runtimes.onnxruntime.softmax import computes_softmax
from netproof.search.candidates import scatter
from netproof.search.into_sets import into_sets

_MOST_POINTS, _MOST_VALUES = 2048, 2**21
_MOST_TRIED = 8  # of each kind of sample
_NEAR = 1e-9
_MOST_BASES, _MOST_AXES, _STEPS = 4, 8, 48


def require_sense(graph: ClaimGraph, specification: Specification) -> None:
    """Raises `InputError` for a term that is plainly undefined, or a softmax of probabilities."""
    partial = [
        (~n, node)
        for n, node in enumerate(graph.nodes)
        if is_partial(node) and (not node.step or node.place.endswith(POSITION_OF_PICK))
    ]
    for region in specification.regions if partial else ():
        notice_time()
        _, z, _ = _samples(graph.network, replace(region, ball=None))
        is_continuous = not (region.integers or graph.network.has_decisions)
        for key, node in partial:
            _require_defined(node, z[graph.variables[key]], region, is_continuous)
    own = graph.models[: graph.statement.own_models]
    for model in own if graph.statement.uses_probabilities else ():
        if not (model.ending and model.ending.softmax):
            _require_scores(model.network)


def sample_count(graph: Network) -> int:
    return min(max(_MOST_VALUES // graph.starts[-1], 8), _MOST_POINTS)


@np.errstate(all="ignore")
def excess_at(graph: Network, rows: Sequence[Row], points: Floats) -> Floats:
    """The largest value of the rows at each of the points [n, inputs]. NaN counts as infinite."""
    h = np.vstack(run_layers(graph, points.T, ())[1])
    values = [
        np.full(len(points), -np.inf),
        *(row_values(row, h, h[graph.starts[-2] :]) for row in rows),
    ]
    return np.asarray(np.nan_to_num(np.max(values, axis=0), nan=np.inf))


@np.errstate(all="ignore")
def rows_at_samples(graph: Network, region: Region, rows: Sequence[Row]) -> Floats:
    """[rows, points], at those same samples."""
    _, _, h = _samples(graph, region)
    return np.array([row_values(row, h, h[graph.starts[-2] :]) for row in rows])[
        :, _is_inside(graph, region, h)
    ]


@np.errstate(all="ignore")
def _samples(graph: Network, region: Region) -> tuple[Floats, Floats, Floats]:
    """Points [n, inputs] that meet the constraints, and z and h [variables, n] at them."""
    box = (claim := claim_on(graph, region, [Arithmetic.REAL])).box
    x = np.vstack(
        [box.mean(axis=1), scatter(box, sample_count(graph) - 1, np.random.default_rng(0))]
    )
    x = into_sets(claim, x.T).T
    for row in region.constraints:
        x = x[sum(float(c) * x[:, i] for i, c in row.inputs) + float(row.constant) < 0]
    z, h = run_layers(graph, x.T, ()) if len(x) else [[np.zeros((graph.starts[-1], 0))]] * 2
    return x, np.vstack(z), np.vstack(h)


@np.errstate(all="ignore")
def _is_inside(graph: Network, region: Region, h: Floats) -> Numbers:
    is_inside = np.zeros(h.shape[1], np.bool_)
    for rows in premises_of(region) or [()]:
        is_met = np.ones_like(is_inside)
        for row in rows:
            value = row_values(row, h, h[graph.starts[-2] :])
            is_met &= value < 0 if row.strict else value <= 0
        is_inside |= is_met
    return is_inside


def _require_defined(node: Node, z: Floats, region: Region, is_continuous: bool) -> None:
    """A continuous divisor with both signs is zero in between."""
    power = {"reciprocal": (-1.0,), "sqrt": (0.5,), "log": (1,)}.get(node.kind, node.parameters)[0]
    z = z[np.isfinite(z)]
    if node.place.endswith(POSITION_OF_PICK) and (z < 0).any():
        raise InputError(
            f"{node.place} may be out of range in {region.name}; give pick a term for each "
            "position from 0, or narrow the bounds"
        )
    if power < 0 and len(z) and (z.min() <= 0 <= z.max() if is_continuous else (z == 0).any()):
        fault = "a division may be by zero"
    elif node.kind == "log" and len(z) and z.min() <= 0:
        fault = "a logarithm may be of 0 or less"
    elif power % 1 and len(z) and z.min() < -1e-9 * max(z.max(), 1):
        fault = "a root may be of a negative number"
    else:
        return
    raise InputError(
        f"{node.place}: {fault} within the bounds of {region.name}; every term must be defined "
        "on the bounds of every region, so narrow them or multiply the term out"
    )


@np.errstate(all="ignore")
def _require_scores(model: Network) -> None:
    y = run_layers(model, np.random.default_rng(0).random((model.inputs, 4)), ())[1][-1]
    if computes_softmax(model) or (y.min() >= 0 and np.abs(y.sum(axis=0) - 1).max() < 1e-5):
        raise InputError(
            "p0, p1, ... are the softmax of the outputs, but this model's outputs include "
            "probabilities already; write y0, y1, ..., or choose one output with the key tensor"
        )


def sampled(graph: Network, region: Region, way: Case) -> Iterator[Point]:
    """Corners and middles, short decimals and random points, which seem to meet the rows. Only
    the first two kinds can meet an equality."""
    for points in _candidates(graph, region):
        excess = excess_at(graph, (*region.constraints, *way), points)
        order = np.argsort(excess, kind="stable")
        near = np.unique(points[order[excess[order] <= _NEAR][:_MOST_TRIED]], axis=0)
        yield from (_decimal(region, point) for point in near)


def along_lines(
    graph: Network, region: Region, way: Case, inner: Point, value: Callable[[Row, Point], Fraction]
) -> Iterator[Point]:
    """Where a row that is not met changes sign, as one input moves. A secant hits the root of a
    linear piece exactly, and a root with few digits is the simplest fraction near it."""
    points = np.vstack(list(_candidates(graph, region))[:2])
    nearest = np.argsort(excess_at(graph, (*region.constraints, *way), points))[:_MOST_BASES]
    for base in dict.fromkeys([inner, *(_decimal(region, point) for point in points[nearest])]):
        axes = (i for i in range(len(base)) if region.lower[i] < region.upper[i])
        for axis in islice(axes, _MOST_AXES):
            for end in region.lower[axis], region.upper[axis]:
                yield from _towards(base, axis, end, way, value)


def _towards(
    base: Point, axis: int, end: Fraction, way: Case, value: Callable[[Row, Point], Fraction]
) -> Iterator[Point]:
    def moved(t: Fraction) -> Point:
        return (*base[:axis], t, *base[axis + 1 :])

    try:
        row = max(way, key=lambda row: value(row, base))
        (a, above), (b, below) = ((t, value(row, moved(t))) for t in (base[axis], end))
        for step in range(_STEPS if below <= 0 < above else 0):
            secant = a + (b - a) * above / (above - below)
            if step % 4 == 0:
                simple = secant.limit_denominator(4 ** (step // 4 + 2))
                yield from map(moved, dict.fromkeys([secant, simple, b]))
            if (height := value(row, moved(middle := (a + b) / 2))) > 0:
                a, above = middle, height
            else:
                b, below = middle, height
    except InputError:  # a term is undefined there
        return


@np.errstate(all="ignore")
def _candidates(graph: Network, region: Region) -> Sequence[Floats]:
    box = np.array([region.lower, region.upper], np.float64).T.clip(-1e300, 1e300)
    (low, high), random, count = box.T, np.random.default_rng(0), sample_count(graph)
    marks = np.array([low / 2 + high / 2, low, high, np.clip(0, low, high)])
    choices = np.vstack(
        [np.tile(np.arange(4)[:, None], len(box)), random.integers(4, size=(count, len(box)))]
    )
    points = scatter(box, count, random)
    places = np.ceil(-np.log10(high - low + 1e-300)) + random.integers(3, size=(count, 1))
    scale = 10 ** places.clip(-15, 15)
    decimals = (np.rint(points * scale) / scale).clip(low, high)
    kinds = np.take_along_axis(marks, choices, axis=0), decimals, points
    # A move into a ball spoils short decimals, so they are tried as they are too.
    regions = [region, replace(region, ball=None)] if region.ball else [region]
    claims = [claim_on(graph, each, [Arithmetic.REAL]) for each in regions]
    return [np.vstack([into_sets(claim, kind.T).T for claim in claims]) for kind in kinds]


def _decimal(region: Region, point: Floats) -> Point:
    """An end of the box if it is one, and otherwise the shortest decimal."""
    ends = zip(point.tolist(), region.lower, region.upper, strict=True)
    return tuple(
        low if x <= float(low) else high if x >= float(high) else Fraction(str(x))
        for x, low, high in ends
    )
