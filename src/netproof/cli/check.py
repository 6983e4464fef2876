"""netproof check"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from netproof.cli import options as opt
from netproof.cli.networks import ModelOrQuery, Networks, SpecIfAny, models_and_claim, usage_of
from netproof.cli.output import print_json, say, say_verdict
from netproof.cli.status import Status
from netproof.model.errors import InputError


def check(
    model: ModelOrQuery,
    spec: SpecIfAny = None,
    certificate: Annotated[
        Path | None, Argument(metavar="CERTIFICATE", help="A file from `verify --certificate`.")
    ] = None,
    arithmetic: Annotated[
        opt.ArithmeticChoice | None, Option(help="Reject a certificate that does not cover this.")
    ] = None,
    jobs: opt.Jobs = 1,
    function_error: opt.FunctionError = None,
    assume: opt.Assume = None,
    runtime: opt.Runtime = None,
    reference: Annotated[
        bool, Option("--reference", help="Use only the short checker in plain NumPy.")
    ] = False,
    as_json: opt.Json = False,
    tensor: opt.Tensor = None,
    network: Networks = None,
) -> Status:
    """Check that a certificate proves a claim about a model. The search takes no part.

    Exits 0 if it is accepted, 1 if it is rejected and 2 if a file cannot be read.
    """
    from netproof.analyses import check as analysis
    from netproof.analyses.caveats import assumes_function_error
    from netproof.analyses.earlier import as_certified
    from netproof.analyses.loading import load_certificate, load_problem
    from netproof.analyses.settings import search_options
    from netproof.claims.numbers import counted
    from netproof.cli.verdicts import print_notes
    from netproof.formats.wording.arithmetics import ArithmeticWords

    if certificate is None:
        spec, certificate = None, spec
    if certificate is None:
        raise InputError(usage_of("check", " CERTIFICATE"))
    files, spec = models_and_claim(model, spec, network, usage_of("check", " CERTIFICATE"))
    problem, proof = (
        load_problem(files, spec, tensor, runtime=runtime),
        load_certificate(certificate),
    )
    options = search_options(jobs=jobs, function_error=function_error, assume=assume)
    problem = as_certified(problem, spec, proof)
    checked = analysis.check(problem, proof, arithmetic, options, reference)
    words = ArithmeticWords.of(problem.models)
    if as_json:
        keys = "accepted", "arithmetics", "reason", "function_error", "notes"
        entries = {key: getattr(checked, key) for key in keys}
        if words.integer_runtimes and not assumes_function_error(problem, checked.arithmetics):
            entries["function_error"] = None
        print_json(entries)
    elif checked:
        regions = counted(len(problem.specification.regions), "region")
        extent = " over the reals" * (checked.arithmetics == ("real",))
        subject = f"{files} satisfies" if isinstance(files, Path) else "the networks satisfy"
        say_verdict("accepted", f": {subject} {spec}{extent} ({regions})")
        for name in checked.arithmetics:
            say(f"  {words.name(name):8} proved {words.meaning(name)}")
        print_notes(checked.notes)
    else:
        say_verdict("rejected", f": {certificate}: {checked.reason}")
    return Status.DONE if checked else Status.REFUTED
