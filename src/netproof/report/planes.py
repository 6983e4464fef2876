"""A loop in continuous time in the plane of two states, with its goal and its unsafe set."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from netproof.claims.continuous.conditions import When
from netproof.claims.continuous.field import symbols_in
from netproof.claims.continuous.problem import ContinuousProblem
from netproof.claims.statement import Kind, Symbol
from netproof.model.maps import Floats, Numbers
from netproof.report.envelopes import Panel, Plane, Series
from netproof.report.frames import Frame, Span, drawable, span_of, ticks_of
from netproof.search.continuous.sampling import RunSurvey

_COLUMNS, _ROWS = 280, 150  # of the grid on which the sets are drawn
_MOST_POINTS = 300  # of a sampled run
_REACH = 2  # in widths of the runs: a limit that is further out is not in view
_GOALS = When.LAST, When.SOME


def plane_of(
    problem: ContinuousProblem, survey: RunSurvey, series: Sequence[Series]
) -> Plane | None:
    """It has the states that most conditions name. The survey is by the claim's own sampler."""
    names, definitions = (
        problem.plant.loop.state,
        list(problem.graph.statement.definitions.values()),
    )
    drawn = [(term, when) for term, when in survey.sampler.requirements if when is not When.NEXT]
    read = [set(symbols_in([term], definitions)) for term, _ in drawn]
    counts = Counter(s.number for symbols in read for s in symbols if s.kind is Kind.STATE)
    is_plain = [not rate.keys() - {None} for rate in problem.plant.field.rates]  # such as a clock
    if len(names) < 2:
        return None
    pair = sorted(sorted(range(len(names)), key=lambda i: (is_plain[i], -counts[i]))[:2])
    first, second = ({one.name: one for one in series}[names[i]] for i in pair)
    across, up = _view(first), _view(second)
    frame, in_view = Frame(across, up, ticks_of(*up)), {Symbol(Kind.STATE, i) for i in pair}
    unsafe, goal = _sets(survey, pair, across, up)
    boxes = np.hstack([np.clip(first.bounds, *across), np.clip(second.bounds, *up)])[::2]
    stride = len(first.samples) // _MOST_POINTS + 1
    x, y = (drawable([] if one.run is None else one.run) for one in (first, second))
    panel = Panel(
        name=second.name,
        is_blamed=False,
        left=frame.left,
        across=[(frame.x(value), text) for value, text in ticks_of(*across)],
        up=[(frame.y(value), text) for value, text in ticks_of(*up)],
        band="".join(frame.box(box[:2], box[2:]) for box in boxes.tolist()),
        lacks_bounds=False,
        samples="".join(
            frame.line(*run, stride)
            for run in zip(drawable(first.samples).T, drawable(second.samples).T, strict=True)
        ),
        limits="",
        beyond=_shaded(frame, unsafe, across, up),
        run=frame.line(x, y),
        cross=frame.point(x[-1], y[-1]) if np.isfinite((x + y)[-1:]).any() else None,
        goal=_shaded(frame, goal, across, up),
    )
    further = (
        s
        for symbols in read
        for s in symbols - in_view
        if s.kind not in (Kind.DEFINED, Kind.CONSTANT)
    )
    return Plane(panel, first.name, any(further) and bool(panel.beyond or panel.goal))


def _view(one: Series) -> Span:
    low, high = span_of(drawable(np.append(one.samples, [] if one.run is None else one.run)))
    others = np.append(one.bounds, [limit.value for limit in one.limits])
    near = others[abs(others - (low + high) / 2) <= (_REACH + 0.5) * (high - low)]
    low, high = span_of(np.append(near, [low, high]))
    return low - (high - low) / 10, high + (high - low) / 10


def _sets(survey: RunSurvey, pair: list[int], across: Span, up: Span) -> tuple[Numbers, Numbers]:
    """[rows, columns]: where a condition fails, and where the goal is met. Other values are those
    of the run that comes nearest to failing there."""
    whens, grid = (
        [when for _, when in survey.sampler.requirements],
        np.meshgrid(*map(_middles, (across, up), (_COLUMNS, _ROWS))),
    )
    found = []
    for kinds in [When.ALWAYS], _GOALS:
        if not (own := [n for n, when in enumerate(whens) if when in kinds]):
            found.append(np.full((_ROWS, _COLUMNS), np.nan))
            continue
        worst = min(map(survey.closest, own))
        run, instants = survey.runs.only(worst.run), np.array([worst.instant])
        states = survey.sampler.simulator.states_at(run, instants)
        inputs = survey.inputs_at(run, instants, states)[0].repeat(_ROWS * _COLUMNS, axis=1)
        first = len(inputs) // 3 * (kinds is not _GOALS)  # a goal is read at a sample
        inputs[np.add(pair, first)] = [each.ravel() for each in grid]
        found.append(survey.sampler.slacks_at(inputs)[own].min(axis=0).reshape(_ROWS, _COLUMNS))
    return found[0] < 0, found[1] > 0


def _middles(span: Span, count: int) -> Floats:
    return np.linspace(*span, 2 * count + 1)[1::2]


def _shaded(frame: Frame, mask: Numbers, across: Span, up: Span) -> str:
    """Boxes that cover the cells of the grid, with equal rows as one."""
    columns, rows = np.linspace(*across, _COLUMNS + 1), np.linspace(*up, _ROWS + 1)
    firsts = [0, *np.flatnonzero(np.diff(mask, axis=0).any(axis=1)) + 1, _ROWS]
    return "".join(
        frame.box(columns[ends].tolist(), (rows[first], rows[stop]))
        for first, stop in pairwise(firsts)
        for ends in np.flatnonzero(np.diff(mask[first], prepend=False, append=False)).reshape(-1, 2)
    )
