"""Check a certificate, without the search: by our checker, or by Lean."""

from collections.abc import Callable
from pathlib import Path

from netproof.analyses import check as analysis
from netproof.analyses.check import Checked
from netproof.analyses.earlier import as_certified
from netproof.analyses.loading import (
    CertificateSource,
    FileName,
    ModelSources,
    SpecificationSource,
    Tensor,
    load_certificate,
    load_problem,
)
from netproof.analyses.settings import Assumed, Number, search_options
from netproof.exporting.lean.outcome import LeanProof


def check(
    model: ModelSources,
    specification: SpecificationSource,
    certificate: CertificateSource,
    *,
    tensor: Tensor = None,
    arithmetic: str | None = None,
    jobs: int = 1,
    function_error: Number | None = None,
    assume: Assumed = (),
    runtime: str | None = None,
    reference: bool = False,
) -> Checked:
    """See whether a certificate proves this claim about this network.

    Args:
        arithmetic: "real", "float32" or "both", to reject a certificate that proves less. The
            default is the element type of a VNN-LIB 2.0 query, or else whatever it proves.
        jobs: how many cores to use.
        function_error: the least error of a binary32 sigmoid or the like that it may assume.
        assume: what the runtime is set up to meet, as for `verify`.
        runtime: the one that the certificate was made for, if `verify` was given one.
        reference: use only the reference checker, in plain NumPy. It is slower on small cells.

    Raises:
        InputError: a file cannot be read.
    """
    problem, proof = (
        load_problem(model, specification, tensor, runtime=runtime),
        load_certificate(certificate),
    )
    options = search_options(jobs=jobs, function_error=function_error, assume=assume)
    problem = as_certified(problem, specification, proof)
    return analysis.check(problem, proof, arithmetic, options, reference)


def write_lean_proof(
    model: ModelSources,
    specification: SpecificationSource,
    certificate: CertificateSource,
    directory: FileName,
    *,
    arithmetic: str | None = None,
    timeout: float | None = None,
    jobs: int = 1,
    assume: Assumed = (),
    runtime: str | None = None,
    progress: Callable[[str], None] | None = None,
    compiled: bool = False,
) -> LeanProof:
    """Write a Lake project with a theorem for each arithmetic of the certificate, and check it.

    Without Lean the project is still written. Look at the result's `checked` and `reason`.

    Args:
        arithmetic: what the certificate must prove, as for `check`.
        timeout: seconds, by default 120, to search for another proof if this one has steps that
            the kernel does not take.
        jobs: how many cores that search, or the compiled checker, may use.
        assume: what the runtime is set up to meet, as for `verify`.
        progress: called with a sentence before each long stage.
        compiled: run the compiled checker, which takes any size and trusts Lean's compiler too.

    Raises:
        InputError: the certificate is not a proof of this claim, or the folder holds somebody
            else's project.
    """
    from netproof.exporting.lean.asking import ask_lean

    options = search_options(timeout, jobs, assume=assume)
    problem, proof = (
        load_problem(model, specification, runtime=runtime),
        load_certificate(certificate),
    )
    problem = as_certified(problem, specification, proof)
    asked = LeanProof(Path(directory), compiled=compiled)
    return ask_lean(problem, proof, asked, arithmetic, options, progress)
