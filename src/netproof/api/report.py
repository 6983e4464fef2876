"""Verify a claim and write a page that shows the result."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from netproof.analyses import loading
from netproof.analyses.caveats import assumes_function_error
from netproof.analyses.settings import Assumed, Number, Progress, arithmetics_for, search_options
from netproof.analyses.verify import Verified, verify
from netproof.exporting.lean.outcome import LeanProof
from netproof.formats.reading import keeping_copies
from netproof.formats.toml.draft import Draft
from netproof.formats.wording.arithmetics import runtime_options
from netproof.model import clock
from netproof.model.errors import InputError
from netproof.report import repeat
from netproof.report.envelope_bounds import envelopes_of
from netproof.report.explorer import explorer_refusal
from netproof.report.findings import allowance, findings_of
from netproof.report.proof_page import write_bare_page, write_proof_page
from netproof.report.runs_page import write_runs_page
from netproof.search.options import Options


@dataclass(frozen=True, kw_only=True)
class Reported(Verified):
    lean: LeanProof | None  # what Lean checked, or why it checked nothing; None if not asked


class PageNotWritten(InputError):
    """The verdict was reached all the same, and is `reported`."""

    def __init__(self, message: str, reported: Reported) -> None:
        super().__init__(message)
        self.reported = reported


def write_report(
    model: loading.ModelSources,
    specification: loading.SpecificationSource,
    out: loading.FileName,
    *,
    tensor: loading.Tensor = None,
    arithmetic: str | None = None,
    timeout: float | None = None,
    jobs: int = 1,
    function_error: Number | None = None,
    assume: Assumed = (),
    runtime: str | None = None,
    lean: loading.FileName | None = None,
    progress: Progress | None = None,
    lean_progress: Callable[[str], None] | None = None,
    compiled: bool = False,
) -> Reported:
    """Verify a claim and write one HTML file that works offline, whatever the verdict.

    Args:
        timeout: seconds for all but Lean. Margins and envelopes get what the verdict leaves.
        lean: a folder in which to write and build Lean's theorems, if the claim holds.
        lean_progress: called with a sentence before each of Lean's long stages.
        compiled: with `lean`, run the compiled checker, as `write_lean_proof` does.

    The other settings are those of `verify`, and so is the verdict.

    Raises:
        InputError: a file or setting cannot be used. If that is the page, the error has the
            result as `reported`.
    """
    options = search_options(timeout, jobs, function_error, assume=assume)
    if compiled and lean is None:
        raise InputError("--compiled says how Lean checks the proof; add --lean DIR")
    began = clock.now()
    with keeping_copies():
        stated = loading.read_claim(source := loading.parsed(specification))
        statement = (
            stated.alone if isinstance(stated, Draft) and not loading.query_in(source) else None
        )
        other = statement.other if statement else None
        named = loading.load_networks(model, source, tensor) if isinstance(model, Mapping) else None
        problem = loading.load_problem(named or model, source, tensor, timeout, runtime)
        spent, arithmetics = (
            clock.now() - began,
            arithmetics_for(arithmetic, problem.specification, problem.models),
        )
        loading.require_inputs_spared([out], model, named, problem, specification, other)
        sources = repeat.sources_of(_path(model), _path(specification), other, problem.models)
        if statement:
            sources = repeat.with_networks(sources, statement, problem.models)
        elif named and isinstance(model, Mapping):
            sources = repeat.with_named(sources, {n: (_path(model[n]), named[n]) for n in named})
    deadline = allowance(None if timeout is None else timeout - spent)
    verified = verify(problem, arithmetics, replace(options, progress=progress))
    if verified.interrupted or not problem.is_compiled:
        deadline.cancel()
    has_map = not (problem.graph or explorer_refusal(problem.network, problem.specification))
    findings = findings_of(verified, sources, options, deadline, has_map)
    envelopes = envelopes_of(verified, options, deadline)
    proof = None
    if lean is not None:
        asked = LeanProof(Path(lean), compiled=compiled)
        proof = _ask_lean(verified, asked, options, lean_progress)
    commands = _commands(verified, sources, arithmetic, options, proof)
    findings = replace(findings, commands=commands, lean=_without_folders(proof))
    reported = Reported(**vars(verified), lean=proof)
    try:
        if not problem.is_compiled:
            write_bare_page(findings, Path(out))
        elif problem.graph:
            write_runs_page(findings, problem.graph, envelopes, Path(out))
        else:
            write_proof_page(findings, Path(out))
    except InputError as error:
        raise PageNotWritten(str(error), reported) from error
    return reported


def _path(given: loading.ModelSources | loading.SpecificationSource) -> Path | None:
    return Path(given) if isinstance(given, str | os.PathLike) else None


def _ask_lean(
    verified: Verified, asked: LeanProof, options: Options, progress: Callable[[str], None] | None
) -> LeanProof:
    from netproof.exporting.lean.asking import ask_lean

    if verified.certificate is None:
        return replace(asked, reason="there is no proof to give it")
    try:
        # Messages then spell the folder in one way, which no word of theirs can be taken for.
        there = replace(asked, directory=asked.directory.absolute())
        proof = ask_lean(
            verified.problem, verified.certificate, there, _proved(verified), options, progress
        )
    except InputError as refusal:
        return replace(asked, reason=str(refusal))
    return replace(proof, directory=asked.directory)


def _without_folders(proof: LeanProof | None) -> LeanProof | None:
    """Lean's own messages, which follow the first line, may name any folder of the machine."""
    if proof is None or proof.reason is None:
        return proof
    reason = proof.reason.replace(str(proof.directory.absolute()), "DIR").partition("\n")[0]
    if os.sep in reason:
        reason = "it could not be run. The command that wrote this page printed why."
    return replace(proof, reason=reason.removesuffix(":"))


def _proved(verified: Verified) -> str:
    """What the certificate is for, as a choice of `--arithmetic`."""
    first, *rest = verified.proved
    return "both" if rest else first


def _commands(
    verified: Verified,
    sources: repeat.Sources,
    arithmetic: str | None,
    options: Options,
    lean: LeanProof | None,
) -> list[str]:
    tensor = verified.problem.model.tensor
    for_all = [] if tensor is None else [f"--tensor {tensor}"]
    for_all += runtime_options(verified.problem.models)
    for_all += [f"--assume {each.flag}" for each in sorted(options.assume)]
    if assumes_function_error(verified.problem, verified.results):
        for_all.append(f"--function-error {verified.function_error}")
    for_search = [f"--arithmetic {arithmetic}"] if arithmetic else []
    if options.timeout is not None:
        for_search.append(f"--timeout {str(float(options.timeout)).removesuffix('.0')}")
    for_search += [f"--jobs {options.jobs}"] * (options.jobs > 1)
    for_check = None
    if verified.certificate is not None:  # without it, `check` asks for a query's element type
        is_needed = arithmetic and verified.specification.float32_query is not None
        for_check = [f"--arithmetic {_proved(verified)}"] if is_needed else []
    for_report = [] if lean is None else ["--lean proof", *["--compiled"] * lean.compiled]
    return repeat.commands(sources, for_all, for_search, for_check, for_report)
