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
from netproof.report.phrases import figure

MOST_SERIES = 12
WIDTH, HEIGHT = 320, 200
_RIGHT, _TOP, _BOTTOM = WIDTH - 20, 14, HEIGHT - 36
_PIXELS_PER_DIGIT = 8
_MOST_SAMPLED_STEPS = 300
_REACH = 4  # in widths of the runs and limits; a bound that is further out would flatten them
_FARTHEST = 1e300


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
    for case, (step, text) in zip(
        claim.regions[region].cases, graph.violated_conditions[region], strict=True
    ):
        rows = [row for row in case if not isinstance(row, Premise)]
        if text is not None and len(rows) == 1:
            for name, value, is_upper in _thresholds(graph, rows[0], graph.states[step]):
                last = steps if is_forever else step
                limits[name] += [Limit(n, value, is_upper) for n in range(step, last + 1)]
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


def panels_of(envelope: Envelope, state: Sequence[str]) -> list[Panel]:
    """What the broken condition names goes first, then what has limits, then the state."""
    blamed = envelope.trace.blamed if envelope.trace else ()
    series = sorted(
        envelope.series, key=lambda t: (t.name not in blamed, not t.limits, t.name not in state)
    )
    return [_panel(envelope, one, one.name in blamed) for one in series[:MOST_SERIES]]


def _panel(envelope: Envelope, one: Series, is_blamed: bool) -> Panel:
    states = envelope.trace.run if envelope.trace else ()
    run = _drawable([_double(state.get(one.name, math.nan)) for state in states])
    samples, bounds = _drawable(one.samples), _drawable(one.bounds)
    seen = np.concatenate([samples.ravel(), run, [limit.value for limit in one.limits]])
    low, high = _span(seen if np.isfinite(seen).any() else bounds[:1])
    reach = _REACH * (high - low)
    bounds[~((bounds[:, 0] >= low - reach) & (bounds[:, 1] <= high + reach))] = np.nan
    low, high = _span(np.concatenate([seen, bounds.ravel()]))
    ticks = _ticks(low, high)
    frame = _Frame(envelope.steps, low, high, max(len(text) for _, text in ticks))
    stride = len(samples) // _MOST_SAMPLED_STEPS + 1
    steps = [(x, text) for x, text in _ticks(0, max(envelope.steps, 1)) if x.is_integer()]
    limits = list(_limit_lines(frame, one.limits))
    return Panel(
        name=one.name,
        is_blamed=is_blamed,
        left=frame.left,
        across=[(frame.x(x), text) for x, text in steps],
        up=[(frame.y(y), text) for y, text in ticks],
        band="".join(frame.area(stretch, bounds) for stretch in _stretches(bounds[:, 0])),
        lacks_bounds=bool(np.isnan(bounds).any()),
        samples="".join(frame.line(values, stride) for values in samples.T),
        limits="".join(f"M{left} {y}H{right}" for left, right, y, _ in limits),
        beyond="".join(f"M{left} {y}H{right}V{edge}H{left}Z" for left, right, y, edge in limits),
        run=frame.line(run),
        cross=frame.point(len(run) - 1, run[-1]) if np.isfinite(run[-1:]).any() else None,
    )


class _Frame:
    def __init__(self, steps: int, low: float, high: float, label_length: int) -> None:
        self._steps, self._low, self._high = max(steps, 1), low, high
        self.left = 12 + _PIXELS_PER_DIGIT * label_length

    def x(self, step: float) -> float:
        return round(self.left + 6 + (_RIGHT - self.left - 6) * step / self._steps, 2)

    def y(self, value: float) -> float:
        share = (value - self._low) / (self._high - self._low)
        return round(_BOTTOM - 8 - (_BOTTOM - 8 - _TOP) * share, 2)

    def point(self, step: float, value: float) -> str:
        return f"{self.x(float(step))} {self.y(float(value))}"

    def line(self, values: Floats, stride: int = 1) -> str:
        return "".join(
            "M" + " ".join(self.point(n, values[n]) for n in [*steps[:-1:stride], steps[-1]])
            for steps in _stretches(values)
        )

    def area(self, steps: list[int], bounds: Floats) -> str:
        edge = [self.point(n, bounds[n, 0]) for n in steps]
        edge += [self.point(n, bounds[n, 1]) for n in reversed(steps)]
        return f"M{' '.join(edge)}Z"


def _limit_lines(frame: _Frame, limits: Sequence[Limit]) -> Iterator[tuple[float, ...]]:
    """The two ends of each line, its height, and the edge of the drawing on its far side. It
    reaches a little past its steps, so that one at a single step is seen."""
    in_order = sorted({((value, is_upper), step) for step, value, is_upper in limits})
    lines = groupby(enumerate(in_order), lambda entry: (entry[1][0], entry[1][1] - entry[0]))
    for ((value, is_upper), _), group in lines:
        first, *rest = (frame.x(step) for _, (_, step) in group)
        ends = round(first - 6, 2), round(max([first, *rest]) + 6, 2)
        yield *ends, frame.y(value), 4 if is_upper else _BOTTOM


def _double(value: Fraction | float) -> float:
    return float(value) if -_FARTHEST < value < _FARTHEST else math.nan


def _drawable(values: Floats | list[float]) -> Floats:
    return np.where(np.abs(values) < _FARTHEST, values, np.nan)


def _stretches(values: Floats) -> list[list[int]]:
    """The runs of steps that have a value."""
    steps = np.flatnonzero(np.isfinite(values))
    parts = np.split(steps, np.flatnonzero(np.diff(steps) > 1) + 1)
    return [part.tolist() for part in parts if len(part)]


def _span(values: Floats) -> tuple[float, float]:
    """From the least to the greatest, and wider if those are all but equal."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    size = max(abs(low), abs(high))
    if high - low > max(1e-9 * size, 1 / _FARTHEST):
        return low, high
    room = size / 10 if size > 1e-290 else 1
    return low - room, high + room


def _ticks(low: float, high: float) -> list[tuple[float, str]]:
    """Two to six round numbers between the two."""
    power = Fraction(10) ** math.floor(math.log10((high - low) / 5))
    step = next(k * power for k in (1, 2, 5, 10, 20) if 5.5 * k * power >= high - low)
    counts = range(math.ceil(Fraction(low) / step), math.floor(Fraction(high) / step) + 1)
    return [(float(n * step), figure(n * step, 12)) for n in counts]
