"""netproof verify, in our own form and in that of the VNN-LIB 2.0 standard."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from netproof.cli import options as opt
from netproof.cli.output import print_json, say, warn
from netproof.cli.progress import search_progress
from netproof.cli.status import Status, status_of
from netproof.model.errors import InputError

if TYPE_CHECKING:
    from netproof.analyses.verify import Verified
    from netproof.formats.specifications import ClaimFile
    from netproof.formats.vnnlib.declarations import Interface


def verify(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="ONNX, .tflite or .nnet; with --network, the query.")
    ],
    spec: Annotated[
        Path | None, Argument(metavar="SPEC", help="The claim: a VNN-LIB or TOML file.")
    ] = None,
    arithmetic: opt.Arithmetics = None,
    timeout: opt.Timeout = None,
    jobs: opt.Jobs = 1,
    certificate: Annotated[
        Path | None, Option(metavar="FILE", help="Save the proof, for `netproof check`.")
    ] = None,
    as_json: opt.Json = False,
    function_error: opt.FunctionError = None,
    assume: opt.Assume = None,
    runtime: opt.Runtime = None,
    scheduler: opt.Scheduler = None,
    network: Annotated[
        list[str] | None, Option(metavar="NAME=PATH", help="The model of a VNN-LIB 2.0 query.")
    ] = None,
    vnncomp_result: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the result in VNN-COMP's format.")
    ] = None,
    tensor: opt.Tensor = None,
) -> Status:
    """Prove that a model meets a specification, or find a counterexample.

    Exits 0 if the claim holds, 1 if it is violated and 3 if that is unknown. Ctrl-C stops the
    search and tells how much was proved.

    `verify QUERY --network NAME=PATH` is the form of the VNN-LIB 2.0 standard. It answers unsat
    (holds), sat with an assignment (violated), unknown or timed-out.
    """
    from netproof.analyses import verify as analysis
    from netproof.analyses.loading import load_problem, naming_source, require_inputs_spared
    from netproof.analyses.settings import arithmetics_for, search_options
    from netproof.formats.certificates import save_certificate
    from netproof.formats.files import Writes
    from netproof.formats.specifications import read_claim_file
    from netproof.jobs.cluster import dask_workers

    interface = None
    if network and spec is None:
        stated = read_claim_file(model)
        model, interface = _declared_network(stated, network)
    elif network or spec is None:
        raise InputError("write `verify MODEL SPEC`, or `verify QUERY --network NAME=PATH`")
    else:
        stated = read_claim_file(spec)
    if certificate is not None and certificate.is_dir():  # found out now, not after the search
        raise InputError(f"{certificate}: this is a folder; name a file for the certificate")
    problem = load_problem(model, stated, tensor, timeout, runtime)
    require_inputs_spared([certificate, vnncomp_result], model, problem, stated.path)
    declared = interface
    if vnncomp_result is not None and problem.specification.shapes is None:
        # VNN-LIB 1.0 declares reals, but over those an integer model is not what any judge runs.
        if not problem.has_integer_model:
            arithmetic = arithmetic or opt.ArithmeticChoice.REAL
    elif vnncomp_result is not None:
        declared = stated.interface
    if declared is not None:
        with naming_source(stated):
            _require_answerable(declared, problem.float32_refusal)

    with ExitStack() as stack:
        executor = None
        if scheduler is not None:
            executor, jobs = stack.enter_context(dask_workers(scheduler))
        options = search_options(timeout, jobs, function_error, executor, assume=assume)
        wanted = arithmetics_for(arithmetic, problem.specification, problem.models)
        progress = stack.enter_context(search_progress())
        verified = analysis.verify(problem, wanted, replace(options, progress=progress))
    writes = Writes()
    if certificate is not None and verified.certificate is not None:
        with writes.attempt(certificate):
            save_certificate(verified.certificate, certificate)
    if vnncomp_result is not None:
        with writes.attempt(vnncomp_result):
            _write_competition_result(verified, declared, vnncomp_result)
    verdict = _print_answer(verified, as_json, interface)
    writes.require_success()
    if certificate is not None:
        _tell_of_certificate(verified, certificate)
    return status_of(verdict)


def _declared_network(stated: "ClaimFile", assignments: list[str]) -> "tuple[Path, Interface]":
    query, interface = stated.path, stated.interface
    if interface is None:
        raise InputError(f"{query}: there is no declare-network; write `verify MODEL SPEC`")
    name, _, path = assignments[0].partition("=")
    if len(assignments) > 1 or name != interface.name or not path:
        raise InputError(
            f"{query} declares one network, {interface.name}: give --network "
            f"{interface.name}=PATH, once"
        )
    return Path(path).expanduser(), interface


def _require_answerable(interface: "Interface", float32_refusal: str | None) -> None:
    if interface.is_float32 and float32_refusal:
        raise InputError(f"declare real tensors, not float32: {float32_refusal}")
    if interface.hidden:
        raise InputError(
            f"an answer would have to list {min(interface.hidden)}, and declare-hidden is "
            "not supported; remove it, or write `verify MODEL SPEC`"
        )


def _write_competition_result(
    verified: "Verified", interface: "Interface | None", path: Path
) -> None:
    from netproof.formats.files import write_atomically
    from netproof.report.answers import competition_result

    write_atomically(path, f"{competition_result(verified, interface)}\n".encode())


def _print_answer(verified: "Verified", as_json: bool, interface: "Interface | None") -> str:
    """Returns the verdict that was printed."""
    from netproof.cli.verdicts import print_verification, verification_json

    if as_json:
        print_json(verification_json(verified))
    elif interface is None:
        print_verification(verified)
    else:
        from netproof.report.answers import standard_answer

        answer = standard_answer(verified, interface)
        say(answer.text)
        reasons = [answer.doubt, *(result.reason for result in verified.results.values())]
        for note in filter(None, [*reasons, *verified.notes]):
            warn(f"Note: {note}")
        return answer.verdict
    return verified.verdict


def _tell_of_certificate(verified: "Verified", path: Path) -> None:
    from netproof.formats.wording.arithmetics import ArithmeticWords

    if proved := ArithmeticWords.of(verified.problem.models).names(verified.proved):
        warn(f"Saved the certificate for {proved} arithmetic in {path}.")
    else:
        warn(f"Nothing was proved, so {path} was not written.")
