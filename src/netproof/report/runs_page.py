"""The report on a claim about a loop, about two runs, or with nonlinear terms."""

from collections.abc import Sequence
from decimal import ROUND_CEILING
from pathlib import Path

from netproof.formats.claims.graph import Breach, Graph
from netproof.formats.claims.wording import meaning_of_primes, sections_of, topic_of
from netproof.formats.network_wording import assumed_errors
from netproof.model.specification import Region
from netproof.model.verdict import Arithmetic, Counterexample
from netproof.report.digits import rounded, short_point
from netproof.report.envelopes import MOST_TRACES, Envelope, envelope_figure
from netproof.report.findings import Findings
from netproof.report.images import Image, images
from netproof.report.pages import write_page
from netproof.report.runs import Story, abridged, story_at, table_of

_MOST_ROWS = 2000


def write_runs_page(
    findings: Findings, graph: Graph, envelopes: Sequence[Envelope], path: Path
) -> None:
    statement, error = graph.statement, findings.function_error
    stories = {name: e.story for name, e in findings.examples.items() if e.story}
    first = next(iter(stories.values()), None)
    worst = None if stories or statement.loop else _worst(findings, graph)
    state = len(statement.loop.state) if statement.loop else 0
    write_page(
        path,
        "runs.html",
        **vars(findings),
        sentence=f"the conditions below are true of {topic_of(statement)}.",
        assumed=error is not None and assumed_errors(graph, error),
        required=None,
        sections=list(sections_of(statement)),
        primes=meaning_of_primes(statement),
        is_loop=bool(statement.loop),
        is_pair=statement.is_pair,
        tables={name: (story, *_table(story)) for name, story in stories.items()},
        worst=worst and _table(worst),
        pictures=_pictures(graph, first or worst),
        envelopes=[(each, envelope_figure(each, state, first)) for each in envelopes],
        most_traces=MOST_TRACES,
    )


def _table(story: Story) -> tuple[list[str], list[list[str]]]:
    header, rows = table_of(story)
    return header, abridged(rows, _MOST_ROWS)


def _worst(findings: Findings, graph: Graph) -> Story | None:
    """Where the claim comes nearest to failing."""
    if not (slack := findings.slacks.get(Arithmetic.REAL)):
        return None
    region, most = findings.specification.regions[slack.region], slack.upper
    x = short_point(graph, region, Arithmetic.REAL, slack.point, rounded(most, 9, ROUND_CEILING))
    return story_at(graph, Counterexample(slack.region, x, (), "exact arithmetic"), Breach(1, None))


def _pictures(graph: Graph, story: Story | None) -> list[Image]:
    if story is None or story.is_loop:
        return []
    x, second = story.input, story.choices[len(story.input) :]
    mark = ("second run", second) if second and second != x else None
    return images(graph.models[0], Region("the first run", x, x, ()), mark)
