"""netproof report"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from netproof.cli import options as opt
from netproof.cli.networks import ModelOrQuery, Networks, SpecIfAny, models_and_claim, usage_of
from netproof.cli.output import say, warn
from netproof.cli.progress import search_progress
from netproof.cli.status import Status, status_of

if TYPE_CHECKING:
    from netproof.api.report import Reported


def report(
    model: ModelOrQuery,
    spec: SpecIfAny = None,
    *,
    out: Annotated[Path, Option(metavar="PAGE.html", help="Where to write the page.")],
    lean: Annotated[
        Path | None,
        Option(metavar="DIR", help="Also prove the claim in Lean, in this folder, and show that."),
    ] = None,
    arithmetic: opt.Arithmetics = None,
    timeout: opt.Timeout = None,
    jobs: opt.Jobs = 1,
    function_error: opt.FunctionError = None,
    assume: opt.Assume = None,
    runtime: opt.Runtime = None,
    tensor: opt.Tensor = None,
    compiled: opt.Compiled = False,
    network: Networks = None,
) -> Status:
    """Verify a claim and write an interactive page about it.

    The page is one file that works offline. It is written whatever the verdict, and the exit
    status is the verdict's, as for verify.
    """
    from netproof.api.report import PageNotWritten, write_report

    try:
        with search_progress() as progress:
            reported = write_report(
                *models_and_claim(model, spec, network, usage_of("report")),
                out,
                tensor=tensor,
                arithmetic=arithmetic,
                timeout=timeout,
                jobs=jobs,
                function_error=function_error,
                assume=assume,
                runtime=runtime,
                lean=lean,
                progress=progress,
                lean_progress=warn,
                compiled=compiled,
            )
    except PageNotWritten as error:
        _print_result(error.reported)
        raise
    _print_result(reported)
    say(f"Wrote {out}")
    return status_of(reported.verdict)


def _print_result(reported: "Reported") -> None:
    from netproof.cli.verdicts import print_verification
    from netproof.exporting.lean.outcome import COMPILER_IS_TRUSTED

    print_verification(reported)
    if (proof := reported.lean) is not None:
        names = " and ".join(theorem.name for theorem in proof.theorems)
        say(f"Lean checked {names}." if proof.checked else f"Lean checked nothing: {proof.reason}")
        if proof.checked and proof.left_out:
            say(" ".join(proof.left_out))
        if proof.checked and proof.compiled:
            say(COMPILER_IS_TRUSTED)
