"""Verify a claim and write a page that shows the result."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

from netproof.api.caveats import assumes_function_error
from netproof.api.envelopes import envelopes_of
from netproof.api.loading import FileName, ModelSource, SpecificationSource, Tensor, load_problem
from netproof.api.settings import Assumed, Number, Progress, search_options
from netproof.api.softmax import certified_claim
from netproof.api.verify import Verified, verify
from netproof.formats.claims.graph import Graph
from netproof.lean.outcome import LeanProof
from netproof.model.errors import InputError
from netproof.model.network import Network
from netproof.model.verdict import Arithmetic, Counterexample, Verdict
from netproof.report.claim import hull
from netproof.report.envelopes import Envelope
from netproof.report.examples import as_argument, examples
from netproof.report.explorer import explorer_refusal
from netproof.report.findings import Findings, Source
from netproof.report.proof_page import write_proof_page
from netproof.report.runs_page import write_runs_page
from netproof.search.cells import proof_cells
from netproof.search.options import Options
from netproof.verdicts.budget import rounding_budget
from netproof.verdicts.margin import Margin, margin
from netproof.verdicts.replay import largest_value, output_ranges

_MARGIN_SECONDS = 5.0
_MOST_CELL_BOUNDS = 200_000  # about 2 MB of the page
_MOST_BUDGET_NUMBERS = 5_000_000
_MOST_BUDGET_PRODUCTS = 10**9


@dataclass(frozen=True, kw_only=True)
class Reported(Verified):
    lean: LeanProof | None  # what Lean checked, or why it checked nothing; None if not asked


def write_report(
    model: ModelSource,
    specification: SpecificationSource,
    out: FileName,
    *,
    tensor: Tensor = None,
    timeout: float | None = None,
    jobs: int = 1,
    function_error: Number | None = None,
    assume: Assumed = (),
    lean: FileName | None = None,
    progress: Progress | None = None,
    lean_progress: Callable[[str], None] | None = None,
    compiled: bool = False,
) -> Reported:
    """Verify in both arithmetics and write one HTML file that works offline, whatever the verdict.

    Args:
        lean: a folder in which to write and build Lean's theorems, if the claim holds.
        lean_progress: called with a sentence before each of Lean's long stages.
        compiled: with `lean`, run the compiled checker, as `write_lean_proof` does.

    The other settings are those of `verify`. After the search, each arithmetic's margin gets at
    most 5 more seconds.
    """
    options = search_options(timeout, jobs, function_error, assume=assume)
    if compiled and lean is None:
        raise InputError("--compiled says how Lean checks the proof; add --lean DIR")
    network, claim = load_problem(model, specification, tensor)
    sources = _source(model, "the network", out), _source(specification, "The specification", out)
    side_sources = _side_sources(model, network, out)
    verified = verify(
        network,
        claim,
        arithmetic="both",
        timeout=timeout,
        jobs=jobs,
        function_error=function_error,
        assume=assume,
        progress=progress,
    )
    most_cells = max(_MOST_CELL_BOUNDS // (2 * network.inputs), 1)
    has_explorer = not isinstance(network, Graph) and not explorer_refusal(network, claim)
    certificate = verified.certificate if has_explorer else None
    cells = []
    if certificate is not None:
        certified = certified_claim(network, claim, certificate)
        cells = proof_cells(network, certified, certificate, most_cells)
    error = verified.function_error
    has_margin = not (isinstance(network, Graph) and network.statement.is_forever)
    slacks = _slacks(verified, options) if has_margin and not verified.interrupted else {}
    proof = None
    if lean is not None:
        proof = _ask_lean(
            verified, LeanProof(Path(lean), compiled=compiled), options, lean_progress
        )
    findings = Findings(
        network=network,
        specification=claim,
        model_source=sources[0],
        specification_source=sources[1],
        side_sources=side_sources,
        verification=verified,
        examples=examples(network, claim, verified, sources[0].sha256 and sources[0].name),
        function_error=error if assumes_function_error(network, verified.results) else None,
        slacks=slacks,
        budget=rounding_budget(network, *hull(claim), error) if _has_budget(network) else None,
        cells=[(lower, upper) for _, lower, upper in cells],
        more_cells=len(cells) == most_cells,
        notes=verified.notes,
        commands=_commands(verified, sources, options, proof),
        lean=None if proof is None else _without_folders(proof),
    )
    if isinstance(network, Graph):
        write_runs_page(findings, network, _envelopes(verified, network, options), Path(out))
    else:
        write_proof_page(findings, Path(out))
    return Reported(**vars(verified), lean=proof)


def _envelopes(verified: Verified, graph: Graph, options: Options) -> list[Envelope]:
    if not graph.statement.loop or verified.interrupted:
        return []
    arithmetics = [Arithmetic.REAL] if graph.float32_refusal else list(Arithmetic)
    return list(envelopes_of(graph, verified.specification, arithmetics, options))


def _source(given: ModelSource | SpecificationSource, unnamed: str, out: FileName) -> Source:
    if not isinstance(given, str | os.PathLike):
        return Source(unnamed, None)
    return _hashed(Path(given), Path(given).name, out)


def _side_sources(model: ModelSource, network: Network, out: FileName) -> list[Source]:
    """Named from the model's own folder, as the model names them."""
    if not isinstance(model, str | os.PathLike):
        return []
    folder = Path(model).parent
    return [_hashed(path, os.path.relpath(path, folder), out) for path in network.side_files]


def _hashed(path: Path, name: str, out: FileName) -> Source:
    if path.resolve() == Path(out).resolve():
        raise InputError(f"{out}: the report would replace its own input; name a new .html file")
    with path.open("rb") as file:
        return Source(name, hashlib.file_digest(file, "sha256").hexdigest())


def _has_budget(network: Network) -> bool:
    """It follows every output back to every unit."""
    return (
        not (network.float32_refusal or isinstance(network, Graph))
        and network.outputs * network.starts[-1] <= _MOST_BUDGET_NUMBERS
        and network.outputs * network.products <= _MOST_BUDGET_PRODUCTS
    )


def _slacks(verified: Verified, options: Options) -> dict[Arithmetic, Margin]:
    seconds = _MARGIN_SECONDS if options.timeout is None else min(options.timeout, _MARGIN_SECONDS)
    network, claim = verified.network, verified.specification
    limited = replace(options, timeout=seconds)
    slacks = {}
    for arithmetic, result in verified.results.items():
        holds = result.verdict is Verdict.HOLDS
        if holds or arithmetic is Arithmetic.REAL:
            with suppress(InputError):  # a claim with no condition on the outputs has no margin
                found = margin(network, claim, arithmetic, limited)
                # The verdict proves a slack of 0, even if time ran out before the margin did.
                lower = max(found.lower or Fraction(0), Fraction(0)) if holds else found.lower
                slacks[arithmetic] = replace(found, lower=lower)
        # In its few seconds the margin may not have come upon a point as bad as the verdict's.
        known, example = slacks.get(arithmetic), result.counterexample
        upper = _slack_at(verified, arithmetic, example) if example else None
        if example and upper is not None and (known is None or upper < known.upper):
            lower = known.lower if known else None
            slacks[arithmetic] = Margin(lower, upper, example.input, example.region)
    return slacks


def _slack_at(
    verified: Verified, arithmetic: Arithmetic, example: Counterexample
) -> Fraction | None:
    """None if an output is not finite, or a case has no condition to measure."""
    if isinstance(verified.network, Graph):
        return None
    if verified.network.head and arithmetic is Arithmetic.FLOAT32:
        return None  # the outputs may be those after the head, and a margin is about the scores
    cases = verified.specification.regions[example.region].cases
    ranges = [(y, y) for y in example.output if isinstance(y, Fraction)]
    if len(ranges) < len(example.output) or not cases or not all(cases):
        return None
    if arithmetic is Arithmetic.REAL:
        ranges = list(output_ranges(verified.network, example.input))
    return min(max(largest_value(row, example.input, ranges) for row in case) for case in cases)


def _ask_lean(
    verified: Verified, asked: LeanProof, options: Options, progress: Callable[[str], None] | None
) -> LeanProof:
    from netproof.api.lean import write_lean_proof

    if verified.certificate is None:
        return replace(asked, reason="there is no proof to give it")
    try:
        # Messages then spell the folder in one way, which no word of theirs can be taken for.
        proof = write_lean_proof(
            verified.network,
            verified.specification,
            verified.certificate,
            asked.directory.absolute(),
            timeout=options.timeout,
            jobs=options.jobs,
            assume=options.assume,
            progress=progress,
            compiled=asked.compiled,
        )
    except InputError as refusal:
        return replace(asked, reason=str(refusal))
    return replace(proof, directory=asked.directory)


def _without_folders(proof: LeanProof) -> LeanProof:
    """Lean's own messages, which follow the first line, may name any folder of the machine."""
    if proof.reason is None:
        return proof
    reason = proof.reason.replace(str(proof.directory.absolute()), "DIR").partition("\n")[0]
    if os.sep in reason:
        reason = "it could not be run. The command that wrote this page printed why."
    return replace(proof, reason=reason.removesuffix(":"))


def _commands(
    verified: Verified, sources: tuple[Source, Source], options: Options, lean: LeanProof | None
) -> list[str]:
    if not all(source.sha256 for source in sources):
        return []
    files = " ".join(as_argument(source.name) for source in sources)
    model = verified.network.models[0] if isinstance(verified.network, Graph) else verified.network
    files += "" if model.tensor is None else f" --tensor {model.tensor}"
    settings = ""
    if options.timeout is not None:
        settings += f" --timeout {str(float(options.timeout)).removesuffix('.0')}"
    if options.jobs > 1:
        settings += f" --jobs {options.jobs}"
    if assumes_function_error(verified.network, verified.results):
        settings += f" --function-error {verified.function_error}"
    search = f"netproof verify {files}{settings}"
    if verified.specification.float32_query is not None:
        search += " --arithmetic both"
    if verified.certificate is None:
        commands = [search]
    else:
        commands = [f"{search} --certificate proof.cert", f"netproof check {files} proof.cert"]
    if lean is not None:
        settings += " --lean proof" + " --compiled" * lean.compiled
    return [*commands, f"netproof report {files}{settings} --out report.html"]
