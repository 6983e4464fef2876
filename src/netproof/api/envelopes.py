"""Proved bounds on a loop's state and outputs at every step, beside sampled runs."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from netproof.formats.claims.graph import Graph
from netproof.model.specification import Region, Specification
from netproof.model.verdict import Arithmetic
from netproof.report.envelopes import Envelope, Trace
from netproof.search.options import Options
from netproof.search.probes import rows_at_samples
from netproof.verdicts.extents.gaps import Aim
from netproof.verdicts.extents.narrowing import extents
from netproof.verdicts.extents.watches import watch

_MOST_REGIONS, _MOST_RUNS = 4, 24
_STEPS_OF_FOREVER = 64
_SECONDS, _PRECISION = 10.0, 0.02


def envelopes_of(
    graph: Graph, claim: Specification, arithmetics: Collection[Arithmetic], options: Options
) -> Iterator[Envelope]:
    parts = graph.statement.parts[:_MOST_REGIONS]
    seconds = _SECONDS if options.timeout is None else min(options.timeout, _SECONDS)
    limited = replace(options, timeout=seconds / len(parts))
    for number, part in enumerate(parts):
        own, gauges, labels = watch(graph.statement, part, graph.models, _STEPS_OF_FOREVER)
        names = list(dict.fromkeys(name for name, _ in labels))
        kinds = [names.index(name) for name, _ in labels]
        found = extents(own, gauges, frozenset(arithmetics), limited, Aim(_PRECISION, kinds)).rows
        bounds = np.array([row[:2] for row in found], np.float64)  # NaN where there is none
        samples = rows_at_samples(own, gauges[0].region, gauges[0].rows)[:, :_MOST_RUNS]
        limits = _limits(graph, claim.regions[number], number, part.steps is None)
        traces = [
            Trace(name, bounds[places], samples[places], limits[name])
            for kind, name in enumerate(names)
            for places in [np.equal(kinds, kind)]
        ]
        yield Envelope(number, part.name, traces, part.steps is None)


def _limits(
    graph: Graph, region: Region, number: int, is_forever: bool
) -> dict[str, list[tuple[int | None, float]]]:
    """The thresholds that conditions put on one named value: a step, or None for all."""
    limits: dict[str, list[tuple[int | None, float]]] = defaultdict(list)
    for case, (step, text) in zip(region.cases, graph.breaches[number], strict=True):
        rows = [row for row in case if type(row) is type(case[-1])]
        terms = [*rows[0].inputs, *((graph.output_keys[i], c) for i, c in rows[0].outputs)]
        if text is None or rows[1:] or len(terms) != 1:
            continue
        ((key, factor),) = terms
        for name in (n for n, form in graph.moments[step].items() if form == {key: 1}):
            limits[name].append((None if is_forever else step, float(-rows[0].constant / factor)))
    return limits
