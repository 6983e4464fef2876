"""A loop over time: its proved band, sampled runs, limits and any counterexample, laid out as a
small drawing for each value."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import groupby
from typing import NamedTuple

import numpy as np

from netproof.analyses.traces import Trace
from netproof.claims.graph import ClaimGraph, Premise, State
from netproof.claims.logic.linear import CONSTANT
from netproof.model.maps import Floats
from netproof.model.specification import Row, Specification
from netproof.model.verdict import Arithmetic
from netproof.report.assumptions import AssumedFact
from netproof.report.frames import BOTTOM, FARTHEST, Frame, drawable, span_of, stretches, ticks_of

MOST_SERIES = 12
_MOST_SAMPLED_STEPS = 300
_REACH = 4  # in widths of the runs and limits; a bound that is further out would flatten them


class Limit(NamedTuple):
    step: int
    value: float
    is_upper: bool


def limits_of(
    graph: ClaimGraph, claim: Specification, region: int, steps: int
) -> defaultdict[str, list[Limit]]:
    """By name. Every run that meets the claim keeps to each. "Forever" has them up to `steps`."""
    # With choices, a step's row may rest on what is known of that step alone.
    is_forever = graph.statement.parts[region].steps is None and not graph.has_choices
    limits = defaultdict[str, list[Limit]](list)
    for case, (step, text, _) in zip(
        claim.regions[region].cases, graph.violated_conditions[region], strict=True
    ):
        rows = [row for row in case if not isinstance(row, Premise)]
        if text is not None and len(rows) == 1:
            for name, value, is_upper in _thresholds(graph, rows[0], graph.states[step]):
                first, last = step, steps if is_forever else step
                if graph.statement.is_continuous:  # its outline has the first and the last step
                    first, last = step and steps, steps
                limits[name] += [Limit(n, value, is_upper) for n in range(first, last + 1)]
    return limits


def _thresholds(graph: ClaimGraph, row: Row, state: State) -> Iterator[tuple[str, float, bool]]:
    """For each value of which the row is a multiple plus a constant. The row must stay above 0."""
    terms = dict([*row.inputs, *((graph.output_keys[i], c) for i, c in row.outputs)])
    for name, form in state.items() if terms else ():
        if form.keys() - {CONSTANT} == terms.keys():
            factor, *others = {c / form[key] for key, c in terms.items()}
            value = form.get(CONSTANT, 0) - row.constant / factor
            if not others and abs(value) < 1e300:
                yield name, float(value), factor < 0


class Series(NamedTuple):
    name: str
    bounds: Floats  # [steps, 2]; NaN where none was proved
    samples: Floats  # [steps, runs]; it ends early if the time did
    limits: Sequence[Limit]
    run: Floats | None = None  # of the counterexample, if that is finer than its trace


class Timeline(NamedTuple):
    """In continuous time, the instants of a series' rows, in periods."""

    period: float
    bounds: Floats
    samples: Floats
    run: Floats


class Band(NamedTuple):
    """What the bounds of an envelope's series mean."""

    arithmetics: tuple[Arithmetic, ...]  # in which they are proved
    assumed: Sequence[AssumedFact]
    is_late: bool  # whether time ran out, so that they are looser or fewer than they need be
    objection: str | None  # why an arithmetic was left out


class Envelope(NamedTuple):
    name: str
    steps: int
    is_forever: bool
    series: Sequence[Series]
    band: Band
    trace: Trace | None
    timeline: Timeline | None = None
    plane: "Plane | None" = None


class Plane(NamedTuple):
    """Two states against each other. It is drawn as a panel is, with sets for its limits."""

    panel: "Panel"
    across: str  # the name of the other state
    is_slice: bool  # whether the sets depend on further values


class Panel(NamedTuple):
    """Shapes are SVG paths."""

    name: str
    is_blamed: bool  # whether the broken condition names it
    left: float
    across: list[tuple[float, str]]  # ticks: a place and a label
    up: list[tuple[float, str]]
    band: str
    lacks_bounds: bool
    samples: str
    limits: str
    beyond: str  # where they are broken
    run: str
    cross: str | None  # at the failing step, if the run has this value there
    goal: str = ""


def panels_of(envelope: Envelope, state: Sequence[str]) -> list[Panel]:
    """What the broken condition names goes first, then what has limits, then the state."""
    blamed = envelope.trace.blamed if envelope.trace else ()
    series = sorted(
        envelope.series, key=lambda t: (t.name not in blamed, not t.limits, t.name not in state)
    )
    return [_panel(envelope, one, one.name in blamed) for one in series[:MOST_SERIES]]


def _panel(envelope: Envelope, one: Series, is_blamed: bool) -> Panel:
    states = envelope.trace.run if envelope.trace else ()
    run = drawable(
        [_double(state.get(one.name, math.nan)) for state in states] if one.run is None else one.run
    )
    every = np.arange(max(envelope.steps, len(run)) + 1.0)
    period, at_bounds, at_samples, at_run = envelope.timeline or Timeline(1, every, every, every)
    samples, bounds = drawable(one.samples), drawable(one.bounds)
    seen = np.concatenate([samples.ravel(), run, [limit.value for limit in one.limits]])
    low, high = span_of(seen if np.isfinite(seen).any() else bounds[:1])
    reach = _REACH * (high - low)
    bounds[~((bounds[:, 0] >= low - reach) & (bounds[:, 1] <= high + reach))] = np.nan
    low, high = span_of(np.concatenate([seen, bounds.ravel()]))
    ticks = ticks_of(low, high)
    frame = Frame((0, max(envelope.steps, 1)), (low, high), ticks)
    stride = len(samples) // _MOST_SAMPLED_STEPS + 1
    times = ticks_of(0, max(envelope.steps, 1) * period)
    steps = [(x / period, text) for x, text in times if envelope.timeline or x.is_integer()]
    limits = list(_limit_lines(frame, one.limits))
    return Panel(
        name=one.name,
        is_blamed=is_blamed,
        left=frame.left,
        across=[(frame.x(x), text) for x, text in steps],
        up=[(frame.y(y), text) for y, text in ticks],
        band="".join(
            frame.area(at_bounds[stretch], bounds[stretch]) for stretch in stretches(bounds[:, 0])
        ),
        lacks_bounds=bool(np.isnan(bounds).any()),
        samples="".join(frame.line(at_samples, values, stride) for values in samples.T),
        limits="".join(f"M{left} {y}H{right}" for left, right, y, _ in limits),
        beyond="".join(f"M{left} {y}H{right}V{edge}H{left}Z" for left, right, y, edge in limits),
        run=frame.line(at_run, run),
        cross=frame.point(at_run[len(run) - 1], run[-1]) if np.isfinite(run[-1:]).any() else None,
    )


def _limit_lines(frame: Frame, limits: Sequence[Limit]) -> Iterator[tuple[float, ...]]:
    """The two ends of each line, its height, and the edge of the drawing on its far side. It
    reaches a little past its steps, so that one at a single step is seen."""
    in_order = sorted({((value, is_upper), step) for step, value, is_upper in limits})
    lines = groupby(enumerate(in_order), lambda entry: (entry[1][0], entry[1][1] - entry[0]))
    for ((value, is_upper), _), group in lines:
        first, *rest = (frame.x(step) for _, (_, step) in group)
        ends = round(first - 6, 2), round(max([first, *rest]) + 6, 2)
        yield *ends, frame.y(value), 4 if is_upper else BOTTOM


def _double(value: Fraction | float) -> float:
    return float(value) if -FARTHEST < value < FARTHEST else math.nan
