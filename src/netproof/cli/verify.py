"""netproof verify, in our own form and in that of the VNN-LIB 2.0 standard."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from netproof.cli.destinations import require_distinct
from netproof.cli.options import Arithmetics, FunctionError, Jobs, Json, Scheduler, Timeout
from netproof.cli.output import print_json, say, warn
from netproof.cli.progress import search_progress
from netproof.cli.status import Status, status_of
from netproof.model.errors import InputError

if TYPE_CHECKING:
    from netproof.api.verify import Verified
    from netproof.formats.vnnlib.declarations import Interface


def verify(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="An ONNX or .nnet file; with --network, the query.")
    ],
    spec: Annotated[
        Path | None, Argument(metavar="SPEC", help="The claim: a VNN-LIB or TOML file.")
    ] = None,
    arithmetic: Arithmetics = None,
    timeout: Timeout = None,
    jobs: Jobs = 1,
    certificate: Annotated[
        Path | None, Option(metavar="FILE", help="Save the proof, for `netproof check`.")
    ] = None,
    as_json: Json = False,
    function_error: FunctionError = None,
    scheduler: Scheduler = None,
    network: Annotated[
        list[str] | None, Option(metavar="NAME=PATH", help="The model of a VNN-LIB 2.0 query.")
    ] = None,
    vnncomp_result: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the result in VNN-COMP's format.")
    ] = None,
) -> Status:
    """Prove that a model meets a specification, or find a counterexample.

    Exits 0 if the claim holds, 1 if it is violated and 3 if that is unknown. Ctrl-C stops the
    search and tells how much was proved.

    `verify QUERY --network NAME=PATH` is the form of the VNN-LIB 2.0 standard. It answers unsat
    (holds), sat with an assignment (violated), unknown or timed-out.
    """
    from netproof.api import verify as api
    from netproof.api.cluster import dask_workers
    from netproof.api.loading import load_pair

    interface = None
    if network and spec is None:
        spec, (model, interface) = model, _declared_network(model, network)
    elif network or spec is None:
        raise InputError("write `verify MODEL SPEC`, or `verify QUERY --network NAME=PATH`")
    require_distinct(model, spec, certificate, vnncomp_result)
    if certificate is not None and certificate.is_dir():  # found out now, not after the search
        raise InputError(f"{certificate}: this is a folder; name a file for the certificate")
    loaded, claim = load_pair(model, spec)
    if interface and claim.float32_query and loaded.float32_refusal:
        raise InputError(f"{spec}: declare real tensors, not float32: {loaded.float32_refusal}")

    with ExitStack() as stack:
        executor = None
        if scheduler is not None:
            executor, jobs = stack.enter_context(dask_workers(scheduler))
        verified = api.verify(
            loaded,
            claim,
            arithmetic=arithmetic,
            timeout=timeout,
            jobs=jobs,
            function_error=function_error,
            certificate=certificate,
            executor=executor,
            progress=stack.enter_context(search_progress()),
        )
    if vnncomp_result is not None:
        _write_competition_result(verified, vnncomp_result)
    _print_answer(verified, as_json, interface)
    if certificate is not None:
        _tell_of_certificate(verified, certificate)
    return status_of(verified.verdict)


def _declared_network(query: Path, assignments: list[str]) -> "tuple[Path, Interface]":
    from netproof.formats.specifications import load_interface

    interface = load_interface(query)
    if interface is None:
        raise InputError(f"{query}: there is no declare-network; write `verify MODEL SPEC`")
    name, _, path = assignments[0].partition("=")
    if len(assignments) > 1 or name != interface.name or not path:
        raise InputError(
            f"{query} declares one network, {interface.name}: give --network "
            f"{interface.name}=PATH, once"
        )
    return Path(path).expanduser(), interface


def _write_competition_result(verified: "Verified", path: Path) -> None:
    from netproof.api.answers import competition_result
    from netproof.formats.files import write_atomically

    write_atomically(path, f"{competition_result(verified)}\n".encode())


def _print_answer(verified: "Verified", as_json: bool, interface: "Interface | None") -> None:
    from netproof.cli.verdicts import print_verification, verification_json

    if as_json:
        print_json(verification_json(verified))
    elif interface is None:
        print_verification(verified)
    else:
        from netproof.api.answers import standard_answer

        say(standard_answer(verified, interface))
        reasons = [result.reason for result in verified.results.values() if result.reason]
        for note in reasons + verified.notes:
            warn(f"Note: {note}")


def _tell_of_certificate(verified: "Verified", path: Path) -> None:
    proved = [name for name, result in verified.results.items() if result.verdict == "holds"]
    if proved:
        warn(f"Saved the certificate for {' and '.join(proved)} arithmetic in {path}.")
    else:
        warn(f"Nothing was proved, so {path} was not written.")
