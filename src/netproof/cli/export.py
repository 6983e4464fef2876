"""netproof export."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from netproof.cli.options import Assume, FunctionError, Jobs, Model, Runtime, Tensor, Timeout
from netproof.cli.output import say
from netproof.cli.progress import search_progress
from netproof.cli.status import Status, status_of


def export(
    model: Model,
    out: Annotated[
        Path, Option(metavar="NAME.c", help="The file to write; NAME.h goes beside it.")
    ],
    spec: Annotated[
        Path | None, Option("--spec", metavar="SPEC", help="Prove this claim first, and record it.")
    ] = None,
    timeout: Timeout = None,
    jobs: Jobs = 1,
    function_error: FunctionError = None,
    assume: Assume = None,
    runtime: Runtime = None,
    tensor: Tensor = None,
) -> Status:
    """Write a model as C99 that computes in the reference order, without allocating.

    It defines void NAME_forward(const float *input, float *output). With --spec, the files are
    written only if the claim holds in float32, and add int NAME_in_proved_region(const float *).
    A quantised model runs in integers alone, as NAME_forward_codes, between float conversions.
    """
    from netproof.analyses.verify import Verified
    from netproof.api import export as api
    from netproof.cli.verdicts import print_verification

    with ExitStack() as stack:

        def tell(verified: Verified) -> None:
            stack.close()  # the progress bar
            print_verification(verified)

        exported = api.export(
            model,
            out,
            spec,
            tensor=tensor,
            timeout=timeout,
            jobs=jobs,
            function_error=function_error,
            assume=assume,
            runtime=runtime,
            progress=stack.enter_context(search_progress()) if spec else None,
            on_verdict=tell,
        )
    if exported.verified is not None and not exported.files:
        say(f"The claim was not proved, so {out} was not written.")
        return status_of(exported.verified.verdict)
    functions = f"{exported.name}_forward"
    if exported.has_integers:
        joint = "," if exported.has_regions else " and"
        functions = f"{exported.name}_forward_codes in integers{joint} {functions}"
    if exported.has_regions:
        functions += f" and {exported.name}_in_proved_region"
    say(f"Wrote {' and '.join(map(str, exported.files))}, with {functions}.")
    return Status.DONE
