"""The proved tube of a loop in continuous time, beside sampled runs."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from netproof.analyses.continuous.ranges import Bounds, continuous_bounds, span_of
from netproof.analyses.continuous.witnesses import start_of
from netproof.analyses.traces import Trace
from netproof.claims.continuous.problem import ContinuousProblem
from netproof.model.maps import Floats
from netproof.model.specification import Point
from netproof.model.verdict import Arithmetic
from netproof.report.assumptions import assumed
from netproof.report.envelopes import Band, Envelope, Series, Timeline, limits_of
from netproof.report.planes import plane_of
from netproof.search.continuous.sampling import RunSurvey, Sampler
from netproof.search.continuous.simulation import Simulator
from netproof.search.options import Deadline, Options
from netproof.search.prover import TIME_RAN_OUT

_PERIODS_OF_FOREVER = 64
_PRECISION = 2.0**-4
_MOST_RUNS, _RUN_INSTANTS = 24, 400


def tube_of(
    problem: ContinuousProblem,
    arithmetics: list[Arithmetic],
    number: int,
    trace: Trace | None,
    options: Options,
    deadline: Deadline,
) -> Envelope | None:
    """None if there was no time even to sample the runs."""
    graph, period = problem.graph, problem.plant.period
    part, until = graph.statement.parts[number], trace.times[-1] / period if trace else 0
    steps = part.steps or max(_PERIODS_OF_FOREVER, int(until) + 1)
    has_outputs = bool(graph.statement.scores or not problem.model.head)
    alone = replace(graph.statement, parts=(replace(part, steps=steps),))
    alone = alone if has_outputs else replace(alone, scores=True)
    limited = replace(options, timeout=deadline.left)
    found = continuous_bounds(alone, problem.models, arithmetics, limited, _PRECISION, by_step=True)
    if not found.surveys:
        return None
    edges, bounds = _boxes(found)
    samples = _values(survey := found.surveys[0], survey.instants, problem)[..., :_MOST_RUNS]
    sampler = Sampler(problem, Simulator(problem, arithmetics), number)
    instants, run = _failing_run(problem, sampler, trace) if trace else (np.zeros(0), samples[:0])
    limits = limits_of(graph, problem.specification, number, steps)
    series = [
        Series(name, bounds[:, n], samples[:, n], limits[name], run[:, n, 0])
        for n, name in enumerate(found.names)
        if has_outputs or n >= problem.model.outputs
    ]
    is_late = not found.is_finished and found.obstacle == TIME_RAN_OUT
    facts = assumed(graph.network, options.assume & problem.assumptions, options.function_error)
    facts = facts if Arithmetic.FLOAT32 in arithmetics else []
    band = Band(
        tuple(arithmetics), facts, is_late, None if found.proved or is_late else found.obstacle
    )
    timeline = Timeline(float(period), edges, survey.instants, instants)
    plane = plane_of(problem, RunSurvey(sampler, survey.runs), series)
    return Envelope(part.name, steps, part.steps is None, series, band, trace, timeline, plane)


def _boxes(found: Bounds) -> tuple[Floats, Floats]:
    """Both ends of each sub-step, and the bounds [ends, values, 2] in it. An output has those of
    the sample that it is held from."""
    places = [(k, part) for k, count in enumerate(found.substeps) for part in range(count)]
    rows, edges = {place: n for n, place in enumerate(places)}, np.zeros((len(places), 2))
    levels = np.full((len(places), 2 * len(found.names)), np.nan)
    for means, level in found.proved.items():
        side = int(str(means.text))
        if means.substep is not None:
            edges[row := rows[means.step, means.substep]] = span_of(means, found.substeps)
            levels[row, side] = level
        elif side < 2 * found.problem.model.outputs and means.step < len(found.substeps):
            levels[(row := rows[means.step, 0]) : row + found.substeps[means.step], side] = level
    return edges.ravel(), levels.reshape(-1, len(found.names), 2).repeat(2, axis=0) * [1, -1]


def _values(survey: RunSurvey, instants: Floats, problem: ContinuousProblem) -> Floats:
    """[instants, outputs and then states, runs]."""
    outputs = survey.runs.controls[instants.astype(np.int64), -problem.model.outputs :]
    return np.hstack([outputs, survey.sampler.simulator.states_at(survey.runs, instants)])


def _failing_run(
    problem: ContinuousProblem, sampler: Sampler, trace: Trace
) -> tuple[Floats, Floats]:
    """From the rows of the trace, each of which begins a part of a period."""
    *starts, end = (time / problem.plant.period for time in trace.times)
    signal: list[list[Point]] = [[] for _ in range(int(end) + 2)]
    for start, values in zip([*starts, end], trace.run, strict=True):
        signal[int(start)].append(
            tuple(Fraction(values[name]) for name in problem.plant.loop.disturbances)
        )
    last = [start % 1 for start in starts if start > int(end)]
    count, own = int(1 / last[0]) if last else 1, signal[int(end)]
    signal[-2:] = [(own + own[-1:] * count)[:count]] * 2
    survey = sampler.followed(start_of(trace.input, tuple(map(tuple, signal))))
    instants = np.linspace(0, float(end), _RUN_INSTANTS)
    return instants, _values(survey, instants, problem)
