"""Results as a notebook shows them: a table and a picture, or a page, with no script."""

from decimal import ROUND_CEILING
from fractions import Fraction
from html import escape
from typing import TYPE_CHECKING

from netproof.analyses.digits import MOST_INPUTS, exact_text, rounded, short_point
from netproof.analyses.margin import Margin
from netproof.analyses.verify import Verified
from netproof.claims.objections import assumptions_of
from netproof.claims.problem import Problem
from netproof.experiments import plots
from netproof.experiments.results import Learning
from netproof.formats.wording.arithmetics import ArithmeticWords, runtime_notes, units_notes
from netproof.model.errors import InputError
from netproof.model.specification import Point
from netproof.model.verdict import Arithmetic
from netproof.report.assumptions import assumed, flagged
from netproof.report.examples import examples
from netproof.report.images import images
from netproof.report.pages import render
from netproof.report.picture import slack_picture
from netproof.report.runs import abridged, table_of

if TYPE_CHECKING:
    from netproof.analyses.certify.result import Certified
    from netproof.analyses.certify.run import Certification

_MOST_ROWS = 40


def verification_html(verification: Verified) -> str:
    problem, shown = verification.problem, examples(verification)
    places = ((name, e.region, ("counterexample", e.point)) for name, e in shown.items())
    arithmetic, region, mark = next(places, (next(iter(verification.results)), 0, None))
    holds = bool(verification.results[arithmetic])
    tables = {name: table_of(e.trace) for name, e in shown.items() if e.trace and not e.inputs}
    return render(
        "notebook/verification.html",
        specification=problem.specification,
        verification=verification,
        words=ArithmeticWords.of(problem.models),
        examples=shown,
        assumed=assumed(
            problem.network, verification.assumptions, verification.function_error, problem.orders
        ),
        notes=verification.notes,
        tables={name: (head, abridged(rows, _MOST_ROWS)) for name, (head, rows) in tables.items()},
        **_pictures(problem, arithmetic, region, mark, holds),
    )


def certification_html(found: "Certified", work: "Certification") -> str:
    """The whole page, in a frame so that its styles and the notebook's stay apart."""
    from netproof.analyses.certify.result import worst_rows
    from netproof.report.rows_page import page_values

    try:
        shown = worst_rows(work)
    except InputError:  # the data has changed since, but the figures stand
        shown = [], []
    page = render("rows.html", **page_values(found, work, shown))
    style = "width: 100%; height: 720px; border: 0; resize: vertical"
    return f'<iframe sandbox title="certify" style="{style}" srcdoc="{escape(page)}"></iframe>'


def slack_html(
    problem: Problem, arithmetic: Arithmetic, slack: Margin, function_error: Fraction
) -> str:
    network, assumptions = problem.network, assumptions_of(problem, [arithmetic], function_error)
    is_rounded = arithmetic is Arithmetic.FLOAT32 and slack.lower is not None
    stateful = flagged(assumptions) if arithmetic is Arithmetic.REAL else []
    has_room = slack.lower is not None and slack.lower > 0
    region, shown = (
        problem.specification.regions[slack.region],
        rounded(slack.upper, 9, ROUND_CEILING),
    )
    point = short_point(problem, slack.region, arithmetic, slack.point, shown)
    return render(
        "notebook/slack.html",
        arithmetic=ArithmeticWords.of(problem.models).name(arithmetic),
        notes=[*runtime_notes(problem.models, [arithmetic]), *units_notes(problem.models)],
        slack=slack,
        assumed=assumed(network, assumptions, function_error) if is_rounded else stateful,
        region=region,
        inputs=list(map(exact_text, point)) if len(point) <= MOST_INPUTS else [],
        **_pictures(problem, arithmetic, slack.region, ("least slack found", point), has_room),
    )


def _pictures(
    problem: Problem,
    arithmetic: Arithmetic,
    region: int,
    mark: tuple[str, Point] | None,
    holds: bool,
) -> dict[str, object]:
    if problem.graph or not problem.is_compiled:
        return {"picture": False}
    if row := images(problem.model, problem.specification.regions[region], mark):
        return {"images": row}
    return {"picture": slack_picture(problem, arithmetic, mark, holds)}


def learning_html(learning: Learning) -> str:
    return render("notebook/learning.html", learning=learning, picture=plots.histogram(learning))
