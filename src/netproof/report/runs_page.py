"""The report on a claim about a loop, about two runs, or with nonlinear terms."""

from collections.abc import Sequence
from decimal import ROUND_CEILING
from pathlib import Path
from typing import NamedTuple

from netproof.analyses.digits import rounded, short_point
from netproof.analyses.traces import Trace, trace_at
from netproof.claims.graph import ClaimGraph, ViolatedCondition
from netproof.formats.wording.statements import meaning_of_primes, sections_of, topic_of
from netproof.model.specification import Region
from netproof.model.verdict import Arithmetic, Counterexample
from netproof.report.envelopes import Envelope, panels_of
from netproof.report.findings import ReportFindings
from netproof.report.frames import HEIGHT, WIDTH
from netproof.report.images import Image, images
from netproof.report.pages import write_page
from netproof.report.runs import TextTable, abridged, in_blocks, table_of

_MOST_ROWS = 2000
_STEPS_IN_VIEW, _VALUES_IN_VIEW = 16, 40
_PRINTED_WIDTH = 84  # characters
_MOST_BLAMED = 12


class TraceTables(NamedTuple):
    """A trace's table. The part in view always has the last step."""

    trace: Trace
    in_view: list[TextTable]
    whole: list[TextTable]  # none if all is in view
    blamed: list[tuple[str, list[str]]]  # each value that the condition names, where it is false


def write_runs_page(
    findings: ReportFindings, graph: ClaimGraph, envelopes: Sequence[Envelope], path: Path
) -> None:
    statement = graph.statement
    traces = {name: e.trace for name, e in findings.examples.items() if e.trace}
    first = next(iter(traces.values()), None)
    worst = None if traces or statement.loop else _worst(findings, graph)
    state = statement.loop.state if statement.loop else ()
    write_page(
        path,
        "runs.html",
        **findings.for_page,
        sentence=f"the conditions below are true of {topic_of(statement)}.",
        required=None,
        sections=list(sections_of(statement)),
        primes=meaning_of_primes(statement),
        is_loop=bool(statement.loop),
        is_pair=statement.is_pair,
        tables={name: _values(trace) for name, trace in traces.items()},
        worst=worst and _values(worst),
        pictures=_pictures(graph, first or worst),
        envelopes=[(each, panels_of(each, state)) for each in envelopes],
        panel_size=(WIDTH, HEIGHT),
    )


def _values(trace: Trace) -> TraceTables:
    header, rows = table_of(trace)
    in_view = abridged(rows, _STEPS_IN_VIEW if trace.is_loop else _VALUES_IN_VIEW)
    whole = [] if in_view == rows else in_blocks(header, abridged(rows, _MOST_ROWS), _PRINTED_WIDTH)
    if trace.is_loop:
        last = rows[-2:] if "'" in (trace.condition or "") else rows[-1:]
        by_name = {name: [row[k] for row in last] for k, name in enumerate(header) if k}
    else:
        by_name = {name: cells for name, *cells in rows}
    blamed = [(name, list(filter(None, by_name[name]))) for name in trace.blamed[:_MOST_BLAMED]]
    return TraceTables(trace, list(in_blocks(header, in_view, _PRINTED_WIDTH)), list(whole), blamed)


def _worst(findings: ReportFindings, graph: ClaimGraph) -> Trace | None:
    """Where the claim comes nearest to failing over the reals, which no integer model runs in."""
    if graph.network.programs or not (slack := findings.slacks.get(Arithmetic.REAL)):
        return None
    most = rounded(slack.upper, 9, ROUND_CEILING)
    x = short_point(findings.problem, slack.region, Arithmetic.REAL, slack.point, most)
    return trace_at(
        graph, Counterexample(slack.region, x, (), "exact arithmetic"), ViolatedCondition(1, None)
    )


def _pictures(graph: ClaimGraph, trace: Trace | None) -> list[Image]:
    if trace is None or trace.is_loop:
        return []
    x, second = trace.input, trace.choices[len(trace.input) :]
    mark = ("second run", second) if second and second != x else None
    return images(graph.models[0], Region("the first run", x, x, ()), mark)
