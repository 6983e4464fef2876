"""netproof margin"""

import math
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR
from fractions import Fraction
from typing import TYPE_CHECKING, Annotated

from typer import Option

from netproof.claims.numbers import approximate
from netproof.cli.networks import ModelOrQuery, Networks, SpecIfAny, models_and_claim, usage_of
from netproof.cli.options import Assume, FunctionError, Jobs, Json, Runtime, Tensor, Timeout
from netproof.cli.output import print_json, print_table, say
from netproof.cli.progress import search_progress
from netproof.cli.status import Status
from netproof.model.errors import NoAnswer
from netproof.model.verdict import Arithmetic

if TYPE_CHECKING:
    from netproof.api.bounds import LeastSlack
    from netproof.model.specification import Point

_LONGEST_FRACTION_SHOWN = 60


def margin(
    model: ModelOrQuery,
    spec: SpecIfAny = None,
    arithmetic: Annotated[
        Arithmetic | None,
        Option(
            help="Exact reals, or binary32 in any order. Default: real; or for an integer .tflite "
            "model float32, which is its integers."
        ),
    ] = None,
    timeout: Timeout = 60,
    jobs: Jobs = 1,
    function_error: FunctionError = None,
    assume: Assume = None,
    runtime: Runtime = None,
    as_json: Json = False,
    tensor: Tensor = None,
    network: Networks = None,
) -> Status:
    """Find the least slack of any condition, and where it is.

    The slack of "y1 - y0 >= 1/4" is y1 - y0 - 1/4, so a negative one breaks the claim. The answer
    is exact for small networks over the reals, else a proved interval. Exits 3 if no lower bound
    could be proved.
    """
    from netproof.analyses.loading import load_problem
    from netproof.analyses.settings import search_options
    from netproof.api import bounds as api
    from netproof.cli.verdicts import print_notes
    from netproof.formats.wording.arithmetics import ArithmeticWords

    options = search_options(timeout, jobs, function_error, assume=assume)
    files, spec = models_and_claim(model, spec, network, usage_of("margin"))
    problem = load_problem(files, spec, tensor, timeout, runtime)
    arithmetic = api.margin_arithmetic(problem, arithmetic)
    try:
        with search_progress() as progress:
            slack = api.least_slack(problem, arithmetic, replace(options, progress=progress))
    except NoAnswer as reason:
        if as_json:
            nothing = dict.fromkeys(("lower", "upper", "point", "region"))
            print_json({"arithmetic": arithmetic, **nothing, "notes": [str(reason)]})
        else:
            name = ArithmeticWords.of(problem.models).name(arithmetic)
            say(f"Least slack ({name}): unknown: {reason}")
        return Status.UNKNOWN
    if as_json:
        print_json(_slack_json(slack) | {"notes": slack.notes})
    else:
        print_slack(slack)
        print_notes(slack.notes)
    return Status.UNKNOWN if slack.lower is None else Status.DONE


def print_slack(slack: "LeastSlack") -> None:
    from netproof.cli.verdicts import point_text
    from netproof.formats.wording.arithmetics import ArithmeticWords
    from netproof.formats.wording.statements import input_names
    from netproof.model.specification import Names

    name = ArithmeticWords.of(slack.problem.models).name(slack.arithmetic)
    say(f"Least slack ({name}): {_interval_text(slack.lower, slack.upper)}")
    say(f"  least found in {slack.specification.regions[slack.region].name}")
    names = slack.specification.naming
    if graph := slack.problem.graph:
        say(f"  at {point_text(_as_printed(slack), Names(input_names(graph)[: len(slack.point)]))}")
    else:
        say(f"  at input {point_text(_as_printed(slack), names)}")
    if slack.rounding_errors is not None:
        say()
        errors = [approximate(error, 3, ROUND_CEILING) for error in slack.rounding_errors]
        print_table(
            ["Output", "Rounding error at most"],
            [(names.output(output), error) for output, error in enumerate(errors)],
        )


def _as_printed(slack: "LeastSlack") -> "Point":
    """The point in the fewest digits that attain the upper end as it is printed."""
    from netproof.analyses.digits import rounded, short_point
    from netproof.cli.verdicts import MOST_INPUTS_SHOWN

    if len(slack.point) > MOST_INPUTS_SHOWN:
        return slack.point
    is_exact = slack.lower == slack.upper and len(str(slack.upper)) <= _LONGEST_FRACTION_SHOWN
    shown = slack.upper if is_exact else rounded(slack.upper, 9, ROUND_CEILING)
    return short_point(slack.problem, slack.region, slack.arithmetic, slack.point, shown)


def _interval_text(lower: Fraction | None, upper: Fraction) -> str:
    at_most = approximate(upper, 9, ROUND_CEILING)
    if lower is None:
        return f"at most {at_most}; no lower bound was proved"
    if lower != upper:
        return f"between {approximate(lower, 9, ROUND_FLOOR)} and {at_most}"
    if len(str(lower)) > _LONGEST_FRACTION_SHOWN:
        return f"about {approximate(lower, 9)} (--json gives it exactly)"
    return f"exactly {lower}" + (f", about {approximate(lower, 9)}" if lower % 1 else "")


def _slack_json(slack: "LeastSlack") -> dict[str, object]:
    entries: dict[str, object] = {
        "arithmetic": slack.arithmetic,
        "lower": slack.lower,
        "upper": slack.upper,
        "point": slack.point,
        "region": slack.specification.regions[slack.region].name,
    }
    if slack.rounding_errors is not None:
        entries["rounding_errors"] = [
            Fraction(error) if math.isfinite(error) else None for error in slack.rounding_errors
        ]
    return entries
