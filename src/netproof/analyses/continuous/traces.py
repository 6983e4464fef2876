"""A counterexample in continuous time, told at each sample, at each change of a disturbance, and at
the instant of the failure. The values come from a fine simulation; the failure itself is proved."""

import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from netproof.analyses.continuous.witnesses import start_of
from netproof.analyses.digits import rounded
from netproof.analyses.traces import Trace, Value, named_by, wording_of
from netproof.claims.continuous.problem import BY_ENCLOSURE, ContinuousProblem, continuous_problem
from netproof.claims.statement import Kind, Symbol
from netproof.model.evidence import Candidate
from netproof.model.forward import outputs_of
from netproof.model.verdict import Arithmetic
from netproof.search.continuous.instants import values_network
from netproof.search.continuous.sampling import Sampler
from netproof.search.continuous.simulation import Simulator, as_lanes

_DIGITS = 9
_MOST_SCORES = 12


@np.errstate(all="ignore")
def continuous_trace(problem: ContinuousProblem, point: Candidate, arithmetic: Arithmetic) -> Trace:
    assert point.breach is not None
    statement, loop, (condition, instant, signal) = (
        problem.graph.statement,
        problem.plant.loop,
        point.breach,
    )
    if (ending := problem.model.cut_ending) and ending.has_values and not problem.scores:
        problem = continuous_problem(statement, [problem.model.with_softmax, *problem.models[1:]])
    sampler = Sampler(problem, Simulator(problem, [arithmetic]), point.region)
    term = sampler.requirements[condition].term
    starts = {
        k + Fraction(n, len(own)): d for k, own in enumerate(signal) for n, d in enumerate(own)
    }
    moments = {time: values for time, values in starts.items() if time <= instant}
    moments[instant] = moments[max(moments)]
    survey, instants = (
        sampler.followed(start_of(point.x, (*signal, signal[-1]))),
        np.array([*moments], float),
    )
    states = sampler.simulator.states_at(survey.runs, instants)
    outputs = _named(Kind.OUTPUT, map(statement.names.output, range(problem.model.outputs)))
    blamed = named_by(term.text, statement, sampler.part) or outputs
    symbols = _named(Kind.STATE, loop.state) | _named(Kind.DISTURBANCE, loop.disturbances)
    symbols |= outputs | blamed
    network = values_network(problem, list(symbols.values()))
    table = outputs_of(network, as_lanes(survey.inputs_at(survey.runs, instants, states)).T)
    run = [dict(zip(symbols, map(_short, row), strict=True)) for row in table.tolist()]
    for values, exact in zip(run, moments.values(), strict=True):
        values.update(zip(loop.disturbances, exact, strict=True))
    run[0].update(zip(loop.state, point.x, strict=True))
    hidden = set(outputs) - set(blamed) if len(outputs) > _MOST_SCORES else ()
    return Trace(
        *(point.region, point.x, tuple(run[0][name] for name in outputs), BY_ENCLOSURE),
        condition=term.text,
        run=tuple(run),
        choices=(*point.x, *(value for values in moments.values() for value in values)),
        is_loop=True,
        wording=wording_of(term.text, statement, sampler.part),
        blamed=tuple(blamed),
        columns=tuple(name for name in symbols if name not in hidden),
        times=tuple(moment * problem.plant.period for moment in moments),
    )


def _named(kind: Kind, names: Iterable[str]) -> dict[str, Symbol]:
    return {name: Symbol(kind, number) for number, name in enumerate(names)}


def _short(value: float) -> Value:
    return rounded(Fraction(value), _DIGITS) if math.isfinite(value) else value
