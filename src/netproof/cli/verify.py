"""netproof verify, in our own form and in that of the VNN-LIB 2.0 standard."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from netproof.cli import options as opt
from netproof.cli.networks import ModelOrQuery, Networks, SpecIfAny, models_and_claim, usage_of
from netproof.cli.output import print_json, say, warn
from netproof.cli.progress import search_progress
from netproof.cli.status import Status, status_of
from netproof.model.errors import InputError

if TYPE_CHECKING:
    from netproof.analyses.verify import Verified
    from netproof.formats.vnnlib.claim import ReducedQuery
    from netproof.report.answers import PosedQuery
    from netproof.runtimes.model import Model


def verify(
    model: ModelOrQuery,
    spec: SpecIfAny = None,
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
    network: Networks = None,
    vnncomp_result: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the result in VNN-COMP's format.")
    ] = None,
    tensor: opt.Tensor = None,
) -> Status:
    """Prove that a model meets a specification, or find a counterexample.

    Exits 0 if the claim holds, 1 if it is violated and 3 if that is unknown. Ctrl-C stops the
    search and tells how much was proved.

    `verify QUERY --network NAME=PATH` is the form of the VNN-LIB 2.0 standard, with one --network
    for each that is not equal-to another. It answers unsat (holds), sat with an assignment
    (violated), unknown or timed-out.
    """
    from netproof.analyses import verify as analysis
    from netproof.analyses.loading import (
        ModelSources,
        load_networks,
        load_problem,
        naming_source,
        require_inputs_spared,
    )
    from netproof.analyses.settings import arithmetics_for, search_options
    from netproof.formats.certificates import save_certificate
    from netproof.formats.files import Writes
    from netproof.formats.specifications import read_claim_file
    from netproof.jobs.cluster import dask_workers

    files, claim = models_and_claim(model, spec, network, usage_of("verify"))
    stated = read_claim_file(claim)
    if certificate is not None and certificate.is_dir():  # found out now, not after the search
        raise InputError(f"{certificate}: this is a folder; name a file for the certificate")
    given: ModelSources = files
    posed = None
    if stated.query and (network or vnncomp_result is not None):
        models = load_networks(files, stated, tensor, runtime)
        given = models if isinstance(files, dict) else next(iter(models.values()))
        with naming_source(stated):
            posed = _posed(stated.query, models)
    problem = load_problem(given, stated, tensor, timeout, runtime)
    require_inputs_spared([certificate, vnncomp_result], files, given, problem, stated.path)
    # VNN-LIB 1.0 declares reals, but over those an integer model is not what any judge runs.
    is_untyped = problem.specification.float32_query is None
    if vnncomp_result is not None and is_untyped and not problem.has_integer_model:
        arithmetic = arithmetic or opt.ArithmeticChoice.REAL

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
            _write_competition_result(verified, posed, vnncomp_result)
    verdict = _print_answer(verified, as_json, posed if network else None)
    writes.require_success()
    if certificate is not None:
        _tell_of_certificate(verified, certificate)
    return status_of(verdict)


def _posed(reduced: "ReducedQuery", given: "dict[str, Model]") -> "PosedQuery":
    """What an answer will need is looked for now, and not after the search."""
    from netproof.formats.vnnlib.networks import QueryModels
    from netproof.report.answers import PosedQuery

    models = QueryModels(reduced.query, given)
    for network in reduced.ties.order:
        models.with_hidden(network, network.hidden)
        if reduced.query.is_float32 and (refusal := models.of(network).float32_refusal):
            raise InputError(f"declare real tensors, not float32: {refusal}")
    return PosedQuery(reduced, models)


def _write_competition_result(verified: "Verified", posed: "PosedQuery | None", path: Path) -> None:
    from netproof.formats.files import write_atomically
    from netproof.report.answers import competition_result

    write_atomically(path, f"{competition_result(verified, posed)}\n".encode())


def _print_answer(verified: "Verified", as_json: bool, posed: "PosedQuery | None") -> str:
    """Returns the verdict that was printed."""
    from netproof.cli.verdicts import print_verification, verification_json

    if as_json:
        print_json(verification_json(verified))
    elif posed is None:
        print_verification(verified)
    else:
        from netproof.report.answers import standard_answer

        answer = standard_answer(verified, posed)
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
