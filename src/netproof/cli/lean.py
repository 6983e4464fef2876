"""netproof lean"""

import textwrap
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from netproof.cli.networks import ModelOrQuery, Networks, SpecIfAny, models_and_claim, usage_of
from netproof.cli.options import Arithmetics, Assume, Compiled, Jobs, Runtime, Tensor, Timeout
from netproof.cli.output import say, say_verdict, warn
from netproof.cli.progress import search_progress
from netproof.cli.status import Status, status_of

if TYPE_CHECKING:
    from netproof.exporting.lean.outcome import LeanProof


def lean(
    model: ModelOrQuery,
    spec: SpecIfAny = None,
    *,
    out: Annotated[Path, Option(metavar="DIR", help="Where to write the Lake project.")],
    arithmetic: Arithmetics = None,
    certificate: Annotated[
        Path | None, Option(metavar="FILE", help="Use this saved proof instead of searching.")
    ] = None,
    timeout: Timeout = None,
    jobs: Jobs = 1,
    assume: Assume = None,
    runtime: Runtime = None,
    tensor: Tensor = None,
    compiled: Compiled = False,
    network: Networks = None,
) -> Status:
    """Prove a claim, write it as Lean theorems, and have Lean check them.

    Lean's kernel takes small proofs, and --compiled takes any size. The project needs only Lean
    4.33.0 to be checked again. Exits 0 if Lean accepts the theorems, 1 if the claim is violated,
    and 3 if Lean checked nothing because the verdict is unknown, the proof is too big or Lean is
    not installed.
    """
    from netproof.analyses.earlier import as_certified
    from netproof.analyses.loading import load_certificate, load_problem
    from netproof.analyses.settings import arithmetics_for, search_options
    from netproof.analyses.verify import verify
    from netproof.cli.verdicts import print_verification
    from netproof.exporting.lean.asking import ask_lean
    from netproof.exporting.lean.outcome import LeanProof
    from netproof.exporting.lean.project import require_room

    options = search_options(timeout, jobs, assume=assume)
    models, spec = models_and_claim(model, spec, network, usage_of("lean"))
    problem = load_problem(models, spec, tensor, None if certificate else timeout, runtime)
    require_room(out)
    if certificate is not None:
        proof = load_certificate(certificate)
        problem = as_certified(problem, spec, proof)
    else:
        with search_progress() as progress:
            wanted = arithmetics_for(arithmetic, problem.specification, problem.models)
            verified = verify(problem, wanted, replace(options, progress=progress))
        print_verification(verified)
        say()
        if verified.verdict != "holds" or verified.certificate is None:
            proved = verified.proved
            hint = f" For the part that holds, add --arithmetic {proved[0]}." if proved else ""
            say(f"No Lean project was written.{hint}")
            return status_of(verified.verdict)
        proof = verified.certificate
    outcome = ask_lean(problem, proof, LeanProof(out, compiled=compiled), arithmetic, options, warn)
    print_lean_proof(outcome)
    return Status.DONE if outcome.checked else Status.UNKNOWN


def print_lean_proof(outcome: "LeanProof") -> None:
    from netproof.exporting.lean.outcome import COMPILER_IS_TRUSTED
    from netproof.exporting.lean.project import DATA_FILE

    if outcome.checked:
        how = ", compiled," * outcome.compiled
        say_verdict("accepted", f" by Lean {outcome.lean_version}{how} in {outcome.seconds:.0f} s")
    else:
        say_verdict("not checked", " by Lean")
        say(outcome.reason or "")
    for theorem in outcome.theorems:
        say(f"\n  {theorem.name}")
        say(textwrap.indent(textwrap.fill(theorem.meaning, 90), "    "))
    if outcome.checked:
        proof = "the checker's proof of soundness" if outcome.compiled else "the proof"
        say(f"\n{textwrap.fill(COMPILER_IS_TRUSTED, 94)}" if outcome.compiled else "")
        say(f"Axioms: {', '.join(outcome.axioms)}. leanchecker replayed {proof}.")
    if outcome.theorems:
        stated = outcome.directory / (DATA_FILE if outcome.compiled else "Claim.lean")
        say(f"The statement is in {stated}.")
