"""Results as a notebook shows them: a table and a picture, with no script."""

from collections.abc import Sequence
from decimal import ROUND_CEILING
from fractions import Fraction

from netproof.experiments import plots
from netproof.experiments.results import Learning
from netproof.formats.claims.graph import Graph
from netproof.formats.network_wording import assumed_errors
from netproof.model.network import Network
from netproof.model.specification import Point, Specification
from netproof.model.verdict import Arithmetic
from netproof.model.verification import Verification
from netproof.report.digits import MOST_INPUTS, exact_text, rounded, short_point
from netproof.report.examples import examples
from netproof.report.images import images
from netproof.report.pages import render
from netproof.report.picture import slack_picture
from netproof.report.runs import table_of
from netproof.verdicts.margin import Margin


def verification_html(
    network: Network,
    specification: Specification,
    verification: Verification,
    notes: Sequence[str],
    function_error: Fraction,
) -> str:
    shown = examples(network, specification, verification)
    places = ((name, e.region, ("counterexample", e.point)) for name, e in shown.items())
    place = next(places, (next(iter(verification.results)), 0, None))
    return render(
        "notebook/verification.html",
        specification=specification,
        verification=verification,
        examples=shown,
        assumed=network.is_smooth and assumed_errors(network, function_error),
        notes=notes,
        tables={name: table_of(e.story) for name, e in shown.items() if e.story and not e.inputs},
        **_pictures(network, specification, *place),
    )


def slack_html(
    network: Network, specification: Specification, arithmetic: Arithmetic, slack: Margin
) -> str:
    region, shown = specification.regions[slack.region], rounded(slack.upper, 9, ROUND_CEILING)
    point = short_point(network, region, arithmetic, slack.point, shown)
    return render(
        "notebook/slack.html",
        arithmetic=arithmetic,
        slack=slack,
        region=region,
        inputs=list(map(exact_text, point)) if len(point) <= MOST_INPUTS else [],
        **_pictures(network, specification, arithmetic, slack.region, ("least slack found", point)),
    )


def _pictures(
    network: Network,
    specification: Specification,
    arithmetic: Arithmetic,
    region: int,
    mark: tuple[str, Point] | None,
) -> dict[str, object]:
    if isinstance(network, Graph):
        return {"picture": False}
    if row := images(network, specification.regions[region], mark):
        return {"images": row}
    return {"picture": slack_picture(network, specification, arithmetic, mark)}


def learning_html(learning: Learning) -> str:
    return render("notebook/learning.html", learning=learning, picture=plots.histogram(learning))
