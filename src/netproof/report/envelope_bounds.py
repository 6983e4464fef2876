"""Proved bounds on a loop's state and outputs at every step, beside sampled runs."""

from dataclasses import replace

import numpy as np

from netproof.analyses.inhabitants import inhabitants
from netproof.analyses.ranges.incumbents import Aim
from netproof.analyses.ranges.narrowing import extents
from netproof.analyses.ranges.objectives import RangeQuery, range_query
from netproof.analyses.traces import Trace
from netproof.analyses.verify import Verified
from netproof.checker.door import Judge
from netproof.claims.compiled_problem import HORIZONS
from netproof.claims.graph import ClaimGraph
from netproof.claims.statement import StatedRegion
from netproof.model.certificate import Certificate
from netproof.model.clock import time_limit
from netproof.model.errors import InputError
from netproof.model.evidence import Evidence
from netproof.model.maps import Floats
from netproof.model.verdict import Arithmetic, Verdict
from netproof.report.assumptions import assumed
from netproof.report.envelopes import Band, Envelope, Limit, Series, limits_of
from netproof.report.findings import setup_seconds
from netproof.report.sampling import sample_runs, sample_unrolled
from netproof.search.options import Deadline, Options

_MOST_REGIONS = 4
_STEPS_OF_FOREVER = 64
_SHORT, _LONG = 16, 64  # steps of the stages between the first and the whole
_SECONDS, _PRECISION = 10.0, 0.02


def envelopes_of(verified: Verified, options: Options, deadline: Deadline) -> list[Envelope]:
    """For a loop's regions that have a counterexample, and then for the first others."""
    graph = verified.problem.graph
    if not (graph and graph.statement.loop):
        return []
    traces: dict[int, Trace] = {}
    for result in verified.results.values():
        if isinstance(result.counterexample, Trace):
            traces.setdefault(result.counterexample.region, result.counterexample)
    numbers = list(dict.fromkeys([*traces, *range(len(graph.statement.parts))]))[:_MOST_REGIONS]
    loop, envelopes = _Loop(graph, verified, options, Deadline(min(deadline.left, _SECONDS))), []
    for place, number in enumerate(numbers):
        share = Deadline(loop.deadline.left / (len(numbers) - place))
        envelopes.append(loop.envelope(number, traces.get(number), share))
    return list(filter(None, envelopes))


class _Loop:
    def __init__(
        self, graph: ClaimGraph, verified: Verified, options: Options, deadline: Deadline
    ) -> None:
        self._graph, self._problem, self._options = graph, verified.problem, options
        self.deadline, self._statement = deadline, graph.statement
        # The scores before a cut-off ending are not the outputs that the claim names.
        self._has_outputs = bool(graph.statement.scores or not graph.models[0].head)
        if not self._has_outputs:
            self._statement = replace(graph.statement, scores=True)
        self._step_seconds = setup_seconds(verified.problem) / len(graph.states)
        # A band is for the arithmetics in which the claim holds, unless it must hold a failing run.
        self._holds = bool(verified.proved) and verified.verdict is not Verdict.VIOLATED
        self._arithmetics = (
            verified.proved if self._holds else verified.problem.decidable(verified.results)
        )
        self._period = None
        is_induction = graph.statement.is_forever and not graph.statement.is_continuous
        if self._holds and is_induction and verified.certificate is not None:
            self._period = self._period_of(verified.certificate)

    def _period_of(self, proof: Certificate) -> int | None:
        """After how many steps the proof of "forever" has every run in its region again."""
        for steps in HORIZONS:
            if steps > max(min(self._affordable(self.deadline), _STEPS_OF_FOREVER), HORIZONS[0]):
                break
            own = self._problem.unrolled(steps, must_return=True)
            if (own.network.digest, own.specification.digest) == (
                proof.network_digest,
                proof.specification_digest,
            ):
                return steps
        return None

    def _affordable(self, deadline: Deadline) -> int:
        """The steps for which setting up a search takes at most half of the time left."""
        return int(deadline.left / 2 / self._step_seconds)

    def _range_query(self, part: StatedRegion, steps: int) -> RangeQuery:
        return range_query(self._statement, replace(part, steps=steps), self._graph.models)

    def envelope(self, number: int, trace: Trace | None, deadline: Deadline) -> Envelope | None:
        if problem := self._problem.continuous:
            from netproof.report.tubes import tube_of

            arithmetics = self._arithmetics or [Arithmetic.REAL]
            return tube_of(problem, arithmetics, number, trace, self._options, deadline)
        graph, part = self._graph, self._graph.statement.parts[number]
        steps, period = part.steps, None
        if steps is None:
            steps, period = max(_STEPS_OF_FOREVER, len(trace.run) - 1 if trace else 0), self._period
        assert graph.statement.loop is not None
        state = graph.statement.loop.state
        is_integer = graph.network.programs and Arithmetic.FLOAT32 in self._arithmetics
        drawn_in = Arithmetic.FLOAT32 if is_integer else Arithmetic.REAL
        if graph.has_choices:
            samples = sample_unrolled(self._range_query(part, steps))
        else:
            samples = sample_runs(self._range_query(part, 1), state, steps, drawn_in, deadline)
        limits = limits_of(graph, self._problem.specification, number, steps)
        bounds = {name: np.full((steps + 1, 2), [-np.inf, np.inf]) for name in samples}
        band = self._prove(part, _stages(part, steps, period), bounds, deadline)
        for name, ends in bounds.items():
            if not band.arithmetics:
                ends[:] = -np.inf, np.inf
            elif self._holds:
                _narrow_by_verdict(ends, limits[name], period)
            ends[np.isinf(ends)] = np.nan
        drawn = list(samples) if self._has_outputs else state
        series = [Series(name, bounds[name], samples[name], limits[name]) for name in drawn]
        nothing = np.zeros((0, 2))
        others = [name for name in trace.blamed if name not in drawn] if trace else []
        series += [Series(name, nothing, nothing, limits[name]) for name in others]
        return Envelope(part.name, steps, part.steps is None, series, band, trace)

    def _prove(
        self, part: StatedRegion, stages: list[int], bounds: dict[str, Floats], deadline: Deadline
    ) -> Band:
        """Narrows `bounds`, over more steps at each stage, while the time lasts."""
        objection = None if self._arithmetics else self._problem.float32_refusal
        band, reached = Band(tuple(self._arithmetics), [], False, objection), -1
        for wanted in stages:
            if not band.arithmetics:
                break
            steps = min(wanted, self._affordable(deadline))
            share = Deadline(deadline.left / (1 if wanted == stages[-1] else 2))
            try:
                share.notice()
                if steps <= reached:
                    raise TimeoutError
                with time_limit(share.left):
                    band = self._stage(self._range_query(part, steps), band, bounds, share)
            except TimeoutError:
                band = band._replace(is_late=True)
            except InputError:  # the graph has grown past its limits
                break
            band, reached = band._replace(is_late=band.is_late or steps < wanted), steps
            if not self.deadline.left or (band.is_late and wanted != stages[0]):
                band = band._replace(is_late=band.is_late or wanted != stages[-1])
                break
        if Arithmetic.FLOAT32 not in band.arithmetics:
            return band
        granted = self._options.assume & self._problem.assumptions
        return band._replace(
            assumed=assumed(self._graph.network, granted, self._options.function_error)
        )

    def _stage(
        self, query: RangeQuery, band: Band, bounds: dict[str, Floats], deadline: Deadline
    ) -> Band:
        """An objection to these steps takes its arithmetic from the whole band."""
        problem, _, labels = query
        options = replace(self._options, timeout=deadline.left / 2)
        evidence = inhabitants(problem, band.arithmetics, options).added_to(Evidence())
        judge = Judge(problem, options.granted, options.jobs)
        reasons = judge.objections(band.arithmetics, evidence).reasons
        band = band._replace(
            arithmetics=tuple(name for name in band.arithmetics if name not in reasons),
            objection=next(iter(reasons.values()), band.objection),
        )
        if not band.arithmetics:
            return band
        aim = Aim(_PRECISION, [list(bounds).index(name) for name, _ in labels])
        options = replace(options, timeout=deadline.left)
        found = extents(query, judge, frozenset(band.arithmetics), options, aim)
        for (name, step), row in zip(labels, found.rows, strict=True):
            _narrow(bounds[name][step], np.array(row[:2], np.float64))
        if found.interrupted:
            self.deadline.cancel()
        return band._replace(is_late=not found.is_finished)


def _stages(part: StatedRegion, steps: int, period: int | None) -> list[int]:
    """A short search is quick to take `where` in, and a long one may prove nothing in its time."""
    first = [period] if period else [1] * bool(part.where)
    middle = [_SHORT] * bool(period) + [_LONG] * (steps > 2 * _LONG)
    return sorted({min(stage, steps) for stage in (*first, *middle, steps)})


def _narrow(ends: Floats, others: Floats) -> None:
    """To what both pairs of bounds allow. NaN is no bound."""
    ends[:] = np.fmax(ends[0], others[0]), np.fmin(ends[1], others[1])


def _narrow_by_verdict(bounds: Floats, limits: list[Limit], period: int | None) -> None:
    """The claim holds, so its limits are bounds. A run that is in the region again is a run from
    the region, so the bounds of one period are true of the next."""
    for step, value, is_upper in limits:
        _narrow(bounds[step], np.array([np.nan, value] if is_upper else [value, np.nan]))
    if period:
        for step in range(period, len(bounds)):
            _narrow(bounds[step], bounds[step - period])
