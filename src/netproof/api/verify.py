"""Prove a claim, or find a counterexample; also as a test."""

import warnings
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from netproof.analyses import verify as analysis
from netproof.analyses.loading import (
    FileName,
    ModelSources,
    SpecificationSource,
    Tensor,
    load_problem,
    require_inputs_spared,
)
from netproof.analyses.settings import Assumed, Number, Progress, arithmetics_for, search_options
from netproof.analyses.verify import Verified
from netproof.formats.objects.reader import read_with_check
from netproof.runtimes.model import UNCHECKED


def verify(
    model: ModelSources,
    specification: SpecificationSource,
    *,
    example: object = None,
    tensor: Tensor = None,
    arithmetic: str | None = None,
    timeout: float | None = None,
    jobs: int = 1,
    function_error: Number | None = None,
    assume: Assumed = (),
    runtime: str | None = None,
    certificate: FileName | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Verified:
    """Decide a claim. The verdict is `holds` only once the checker has accepted a certificate.

    Args:
        example: an input of the model, if that is a PyTorch module or a scikit-learn estimator.
        model: for a VNN-LIB 2.0 query with several networks, a dictionary by their names.
        tensor: the name or the position of the output that is meant, if the model has several.
        arithmetic: "real", "float32" or "both". The default is both; or the element type of a
            VNN-LIB 2.0 query; or for an integer .tflite model "float32", which is its integers.
        timeout: seconds for compiling the claim, the search and the check. Reading the files and
            compiling kernels do not count.
        jobs: how many parts of the search run at once.
        function_error: the assumed error of a binary32 sigmoid, exp or the like.
        assume: what the runtime is set up to meet, such as "exact-integer-sums". A float32 proof
            that needs an assumption counts only if it is named here.
        runtime: "tflite-micro" or "litert", for a verdict on a .tflite model that covers only that
            one. By default it covers both.
        certificate: where to save the certificate, if the claim holds in any arithmetic.
        executor: where those parts run, such as a Dask client's `get_executor()`.
        progress: called now and then with the share proved and the number of cells seen.

    Raises:
        InputError: a file or setting cannot be used.
    """
    options = search_options(timeout, jobs, function_error, executor, progress, assume)
    model, require_same_in = read_with_check(model, example, tensor)
    problem = load_problem(model, specification, tensor, timeout, runtime)
    require_same_in(problem.specification.regions)
    arithmetics = arithmetics_for(arithmetic, problem.specification, problem.models)
    require_inputs_spared([certificate], model, problem, specification)
    verified = analysis.verify(problem, arithmetics, options)
    if certificate is not None and verified.certificate is not None:
        from netproof.formats.certificates import save_certificate

        save_certificate(verified.certificate, Path(certificate))
    return verified


def assert_holds(
    model: ModelSources, claim: SpecificationSource, *, timeout: float | None = 60, **settings: Any
) -> Verified:
    """Verify a claim, with the settings of `verify`, and return the result if it holds.

    Raises:
        AssertionError: it is violated or unknown. The message has the counterexample or the reason.
        InputError: the model, the claim or a setting cannot be used.
    """
    __tracebackhide__ = True  # so that pytest points at the caller
    verified = verify(model, claim, timeout=timeout, **settings)
    if verified.interrupted:
        raise KeyboardInterrupt
    if not verified:
        raise AssertionError(repr(verified))
    for note in verified.notes:
        if note.startswith(UNCHECKED):  # a test that passes shows no note
            warnings.warn(note, stacklevel=2)
    return verified
