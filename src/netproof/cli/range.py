"""netproof range"""

from decimal import ROUND_CEILING, ROUND_FLOOR
from fractions import Fraction
from typing import TYPE_CHECKING

from netproof.claims.numbers import approximate
from netproof.cli import options as opt
from netproof.cli.networks import ModelOrQuery, Networks, SpecIfAny, models_and_claim, usage_of
from netproof.cli.output import print_json, print_table, say
from netproof.cli.progress import search_progress
from netproof.cli.status import Status

if TYPE_CHECKING:
    from netproof.analyses.ranges.outputs import Ranges

_MOST_ROWS_SHOWN = 200
_DIGITS = 7


def range(
    model: ModelOrQuery,
    spec: SpecIfAny = None,
    arithmetic: opt.Arithmetics = None,
    timeout: opt.Timeout = 60,
    jobs: opt.Jobs = 1,
    function_error: opt.FunctionError = None,
    assume: opt.Assume = None,
    runtime: opt.Runtime = None,
    as_json: opt.Json = False,
    tensor: opt.Tensor = None,
    network: Networks = None,
) -> Status:
    """Prove a lower and an upper bound on each output, over all the regions.

    They are tightened until they meet the extreme values seen, until the timeout, or until Ctrl-C.
    The claim's conditions play no part, and may be left out. Exits 3 if a bound is missing.
    """
    from netproof.api.bounds import ranges
    from netproof.cli.verdicts import print_notes

    with search_progress() as progress:
        found = ranges(
            *models_and_claim(model, spec, network, usage_of("range")),
            arithmetic=arithmetic,
            tensor=tensor,
            timeout=timeout,
            jobs=jobs,
            function_error=function_error,
            assume=assume,
            runtime=runtime,
            progress=progress,
        )
    if as_json:
        print_json({key: value for key, value in vars(found).items() if key != "heading"})
    else:
        _print_ranges(found)
        print_notes(found.notes)
    return Status.DONE if found else Status.UNKNOWN


def _print_ranges(found: "Ranges") -> None:
    columns = found.names, found.lower, found.least_seen, found.greatest_seen, found.upper
    rows = list(zip(*columns, strict=True))
    # Values seen are rounded inward, so that the true range lies between the two as printed.
    print_table(
        ["", "Proved at least", "Least seen", "Greatest seen", "Proved at most"],
        [
            (name, _down(lower), _up(least), _down(greatest), _up(upper))
            for name, lower, least, greatest, upper in rows[:_MOST_ROWS_SHOWN]
        ],
        title=f"Ranges ({found.heading})",
    )
    if len(rows) > _MOST_ROWS_SHOWN:
        say(f"and {len(rows) - _MOST_ROWS_SHOWN:,} more, which --json gives")
    if not found.finished:
        cause = "Interrupted" if found.interrupted else "Time ran out"
        say(f"{cause}: these bounds are proved, and more time may tighten them.")


def _down(number: Fraction | None) -> str:
    return "none" if number is None else approximate(number, _DIGITS, ROUND_FLOOR)


def _up(number: Fraction | None) -> str:
    return "none" if number is None else approximate(number, _DIGITS, ROUND_CEILING)
