"""Having Lean check a certificate: its project is written, built, audited and replayed."""

import time
from collections.abc import Callable, Collection
from dataclasses import replace

from netproof.analyses.check import check
from netproof.checker.claim import Rejected
from netproof.checker.door import Judge
from netproof.claims.problem import Problem
from netproof.exporting.lean import statement
from netproof.exporting.lean.cost import Prices, require_weights_fit
from netproof.exporting.lean.direct import compiled_files, kernel_files
from netproof.exporting.lean.models import is_plain, require_known_curves
from netproof.exporting.lean.outcome import (
    GRAPH_THEOREMS,
    INDUCTION_IS_OUTSIDE,
    REDUCTION_IS_OUTSIDE,
    THEOREMS,
    LeanProof,
    NotChecked,
    Theorem,
)
from netproof.exporting.lean.project import DATA_FILE, require_room, write_project
from netproof.exporting.lean.toolchain import COMPILED_FACTS, HOW_TO_INSTALL, VERSION, Lake, confirm
from netproof.model.certificate import RUN_CODES, Certificate
from netproof.model.errors import InputError
from netproof.model.evidence import Evidence
from netproof.model.rounding import DEFAULT_FUNCTION_ERROR
from netproof.model.verdict import Arithmetic
from netproof.search.options import Options

_SECONDS_WORTH_ANNOUNCING = 20
_SEARCH_SECONDS = 120.0
# What a proof may use that Lean does not take, and what to do if there is no other.
_NEWER_STEPS = (
    "optimised bounds or exact ranges, which the kernel does not take",
    "Add --compiled, which takes such steps. If rounding is the cause, the claim may need more "
    "slack there too.",
)
_TUNED_PLANES = "tuned planes for products, which Lean does not take", "Give it a longer timeout."
_SPELLED_SETS = "a ball or whole numbers, which Lean does not take", "Give it a longer timeout."
_CODE_RUNS = "runs of every code, which Lean does not take", "The claim needs more slack there."


def lean_is_installed() -> bool:
    return Lake.find() is not None


def lean_is_ready() -> bool:
    """Whether a small proof would take seconds, with no library to build first."""
    return (lake := Lake.find()) is not None and lake.library.is_dir()


def ask_lean(
    problem: Problem,
    certificate: Certificate,
    outcome: LeanProof,
    arithmetic: str | None,
    options: Options,
    progress: Callable[[str], None] | None,
) -> LeanProof:
    """`outcome` says where and how. The other settings are those of `netproof.write_lean_proof`."""
    try:
        proved, tell = problem.reduction_for(certificate)[0], progress or (lambda _: None)
    except Rejected as rejection:
        raise InputError(f"the certificate is rejected: {rejection}") from None
    uses_sets = any(region.has_sets for region in proved.specification.regions)
    require_known_curves(proved.network, problem.as_spelled().specification)
    if uses_sets:  # they were inferred from `where`, whose rows say as much
        plain = (
            replace(r, integers=(), one_hot=(), ball=None) for r in proved.specification.regions
        )
        proved = proved.literal(replace(proved.specification, regions=tuple(plain)))
    network, claim = proved.network, proved.specification
    require_room(outcome.directory)
    options = replace(options, function_error=DEFAULT_FUNCTION_ERROR, progress=None)
    if not (checked := check(problem, certificate, arithmetic, options)):
        raise InputError(f"the certificate is rejected: {checked.reason}")
    if len(arithmetics := checked.arithmetics) < len(Evidence(certificate).proved):
        raise InputError(f"{checked.remarks[-1]} Give Lean one for real arithmetic alone.")
    theorems = tuple((THEOREMS if is_plain(network) else GRAPH_THEOREMS)[a] for a in arithmetics)
    outside = [INDUCTION_IS_OUTSIDE] * problem.is_forever + [REDUCTION_IS_OUTSIDE] * bool(
        problem.continuous
    )
    theorems = tuple(Theorem(t.name, " ".join([t.meaning, *outside])) for t in theorems)
    try:
        if uses_sets:
            tell(
                "Lean does not take the sets that `where` spells out. Searching for another proof."
            )
            certificate = _proof_for_lean(proved, arithmetics, options, _SPELLED_SETS)
        elif certificate.has_anchors:
            tell(
                "Lean does not take this proof's planes for products. Searching for another proof."
            )
            certificate = _proof_for_lean(proved, arithmetics, options, _TUNED_PLANES)
        elif certificate.has_step(RUN_CODES):
            tell("Lean does not take a step that runs every code. Searching for another proof.")
            certificate = _proof_for_lean(proved, arithmetics, options, _CODE_RUNS)
        if outcome.compiled:
            write_project(outcome.directory, data := compiled_files(network, claim, certificate))
            outcome = replace(outcome, theorems=theorems)
            return _confirmed(outcome, list(data), options.jobs, tell)
        if is_plain(network):
            files, seconds = _packed_files(proved, certificate, arithmetics, options, tell)
        else:
            files, seconds = kernel_files(network, claim, certificate)
        write_project(outcome.directory, files)
        outcome = replace(outcome, theorems=theorems)
        return _checked(outcome, seconds, tell)
    except NotChecked as reason:
        return replace(outcome, reason=str(reason))


def _packed_files(
    proved: Problem,
    certificate: Certificate,
    arithmetics: Collection[Arithmetic],
    options: Options,
    tell: Callable[[str], None],
) -> tuple[dict[str, str], float]:
    from netproof.exporting.lean.elaborate import elaborate, has_newer_steps
    from netproof.exporting.lean.proof import proof_source

    network, claim = proved.network, proved.specification
    if has_newer_steps(certificate):
        require_weights_fit(Prices.of(network))
        tell("The kernel does not take this proof's steps. Searching for a proof that it takes.")
        certificate = _proof_for_lean(proved, arithmetics, options, _NEWER_STEPS)
    proofs, seconds = elaborate(network, claim, certificate)
    return {
        "Claim.lean": statement.claim_source(arithmetics),
        "Claim/Network.lean": statement.network_source(network),
        "Claim/Specification.lean": statement.specification_source(claim),
        "Claim/Proof.lean": proof_source(proofs, arithmetics),
    }, seconds


def _proof_for_lean(
    proved: Problem, arithmetics: Collection[Arithmetic], options: Options, refusal: tuple[str, str]
) -> Certificate:
    from netproof.search.session import search

    timeout = _SEARCH_SECONDS if options.timeout is None else options.timeout
    options = replace(options, timeout=timeout, for_lean=True)
    judge = Judge(proved.literal(), options.granted, options.jobs)
    found = search(proved, arithmetics, options, judge.accept)
    if found.interrupted:
        raise KeyboardInterrupt
    if not (found.certificate and judge.confirms(found, arithmetics)):
        reasons = sorted({gap.reason for gap in found.gaps.values()})
        raise NotChecked(
            f"The proof uses {refusal[0]}, and a search of at most {options.timeout:g} s found "
            f"none without them: {'; '.join(reasons)}. {refusal[1]}"
        )
    return found.certificate


def _ready_lake(written: LeanProof, tell: Callable[[str], None]) -> Lake:
    lake, directory = Lake.find(), written.directory
    if lake is None:
        command = f"lake exe confirm {DATA_FILE} proof*.txt" if written.compiled else "lake build"
        raise NotChecked(
            f"Lean was not found, so nothing was checked. {HOW_TO_INSTALL}. "
            f"Then run this again, or `{command}` in {directory}."
        )
    lake.require_version(directory)
    lake.built_library(lambda: tell("First run: building the Lean library, in about two minutes."))
    return lake


def _checked(written: LeanProof, estimate: float, tell: Callable[[str], None]) -> LeanProof:
    lake, directory = _ready_lake(written, tell), written.directory
    if estimate > _SECONDS_WORTH_ANNOUNCING:
        tell(f"Lean is checking the proof, which should take about {round(estimate, -1):.0f} s.")
    started = time.monotonic()
    lake.build(directory)
    axioms = lake.audit(directory, [theorem.name for theorem in written.theorems])
    lake.replay(directory)
    return replace(written, lean_version=VERSION, axioms=axioms, seconds=time.monotonic() - started)


def _confirmed(
    written: LeanProof, files: list[str], jobs: int, tell: Callable[[str], None]
) -> LeanProof:
    lake = _ready_lake(written, tell)
    program = lake.built_checker(
        lambda: tell("First run: compiling the checker, in half a minute.")
    )
    started = time.monotonic()
    axioms = lake.audit(program.parent, COMPILED_FACTS, "Netproof")
    proved = confirm(program, written.directory, files, jobs)
    if missing := [theorem.name for theorem in written.theorems if theorem.name not in proved]:
        raise NotChecked(f"Lean's compiled checker did not confirm {missing[0]}.")
    return replace(written, lean_version=VERSION, axioms=axioms, seconds=time.monotonic() - started)
