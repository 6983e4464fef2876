"""Having Lean check a certificate: its project is written, built, audited and replayed."""

import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from netproof.analyses.check import check
from netproof.checker.claim import Rejected
from netproof.checker.door import Judge
from netproof.claims.compiled_problem import compile_problem
from netproof.claims.loop_step import FromAnyState
from netproof.claims.problem import Problem
from netproof.exporting.lean import outcome as said
from netproof.exporting.lean import statement
from netproof.exporting.lean.cost import Prices, require_weights_fit
from netproof.exporting.lean.direct import compiled_files, kernel_files
from netproof.exporting.lean.models import is_plain
from netproof.exporting.lean.outcome import TRY_COMPILED, LeanProof, NotChecked, Theorem
from netproof.exporting.lean.project import DATA_FILE, require_room, write_project
from netproof.exporting.lean.stated import StatedClaim, as_compiled, as_written
from netproof.exporting.lean.toolchain import HOW_TO_INSTALL, VERSION, Lake, Unsuited, confirm
from netproof.model.certificate import Certificate
from netproof.model.errors import InputError
from netproof.model.evidence import Evidence
from netproof.model.verdict import Arithmetic
from netproof.search.options import Options

_SECONDS_WORTH_ANNOUNCING = 20
_SEARCH_SECONDS = 120.0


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
    require_room(outcome.directory)
    options, started = replace(options, progress=None), time.monotonic()
    if not (checked := check(problem, certificate, arithmetic, options)):
        raise InputError(f"the certificate is rejected: {checked.reason}")
    if len(arithmetics := checked.arithmetics) < len(Evidence(certificate).proved):
        raise InputError(f"{checked.remarks[-1]} Give Lean one for real arithmetic alone.")
    # A proof that replaces this one must assume no more of the runtime.
    error = max(options.function_error, certificate.function_error)
    options, seconds = replace(options, function_error=error), time.monotonic() - started
    request = _Request(proved, certificate, arithmetics, options, tell, outcome, seconds)
    try:
        return request.compiled() if outcome.compiled else request.in_kernel()
    except NotChecked as reason:
        return replace(request.outcome, reason=str(reason))


@dataclass
class _Request:
    proved: Problem
    certificate: Certificate
    arithmetics: Collection[Arithmetic]
    options: Options
    tell: Callable[[str], None]
    outcome: LeanProof  # it names the theorems once they are written
    check_seconds: float

    @property
    def _has_codes(self) -> bool:
        return bool(self.proved.network.programs) and Arithmetic.FLOAT32 in self.arithmetics

    def compiled(self) -> LeanProof:
        if not self._has_codes and (proof := self._as_written() or self._with_equal_steps()):
            return proof
        proved, error = self.proved, abs(self.certificate.function_error)
        return self._confirmed(
            as_compiled(proved.network, proved.specification, error, self._has_codes)
        )

    def _as_written(self) -> LeanProof | None:
        with suppress(Unsuited):
            if written := self._written():
                return self._confirmed(written)
        return None

    def _written(self) -> StatedClaim | None:
        error = abs(self.certificate.function_error)
        return as_written(self.proved, error, Arithmetic.FLOAT32 in self.arithmetics)

    def _with_equal_steps(self) -> LeanProof | None:
        """Lean has one step for all, so it cannot follow a proof in which some were simplified."""
        if not (graph := self.proved.graph) or not self.proved.is_loop or self.proved.continuous:
            return None
        with suppress(InputError, NotChecked):
            equal = compile_problem(graph.statement, graph.models, graph.steps, kind=FromAnyState)
            again = replace(self, proved=equal.on_scores(self.arithmetics).literal())
            if _digests(again.proved) != _digests(self.proved) and (written := again._written()):
                # This proof is only better to have, so an easy claim does not wait long for it.
                seconds = min(_SEARCH_SECONDS, 10 + 30 * self.check_seconds)
                again._search_without("steps that differ from the stated step", seconds)
                return again._confirmed(written)
        return None

    def _confirmed(self, stated: StatedClaim) -> LeanProof:
        network, claim = self.proved.network, self.proved.specification
        files = compiled_files(stated, network, claim, self.certificate)
        write_project(self.outcome.directory, files)
        self._name(stated.theorems, is_as_written=bool(stated.derivation))
        return _confirmed(self.outcome, list(files), self.options.jobs, self.tell)

    def in_kernel(self) -> LeanProof:
        claim = self.proved.specification
        if self._has_codes:
            raise NotChecked(f"The kernel does not run an integer program. {TRY_COMPILED}")
        if any(region.has_sets for region in claim.regions):
            boxes = (replace(r, integers=(), one_hot=(), ball=None) for r in claim.regions)
            self.proved = self.proved.literal(claim := replace(claim, regions=tuple(boxes)))
            self._search_without("whole numbers, categories or a ball")
        if is_plain(network := self.proved.network):
            (files, seconds), theorems = self._packed_files(), said.THEOREMS
        else:
            files, seconds = kernel_files(network, claim, self.certificate)
            theorems = said.GRAPH_THEOREMS
        write_project(self.outcome.directory, files)
        self._name(theorems, is_as_written=False)
        return _checked(self.outcome, seconds, self.tell)

    def _name(self, theorems: Mapping[Arithmetic, Theorem], is_as_written: bool) -> None:
        """Each meaning says what of the claim's reduction is not in the theorem."""
        written, outside = self.proved.graph and self.proved.graph.statement, []
        if written and written.is_continuous:
            outside = [said.REDUCTION_IS_OUTSIDE, *[said.INDUCTION_IS_OUTSIDE] * written.is_forever]
        elif written and written.loop and not is_as_written:
            outside = [said.UNROLLING_IS_OUTSIDE, *[said.INDUCTION_IS_OUTSIDE] * written.is_forever]
        elif written and written.is_pair and not is_as_written:
            outside = [said.TWINS_ARE_OUTSIDE]
        own = (theorems[name] for name in self.arithmetics)
        named = tuple(Theorem(t.name, " ".join([t.meaning, *outside])) for t in own)
        self.outcome = replace(self.outcome, theorems=named, left_out=tuple(outside))

    def _packed_files(self) -> tuple[dict[str, str], float]:
        from netproof.exporting.lean.packed.elaborate import elaborate, has_newer_steps
        from netproof.exporting.lean.packed.proof import proof_source

        network, claim = self.proved.network, self.proved.specification
        if has_newer_steps(self.certificate):
            require_weights_fit(Prices.of(network))
            self._search_without("optimised bounds or exact ranges")
        proofs, seconds = elaborate(network, claim, self.certificate)
        return {
            "Claim.lean": statement.claim_source(self.arithmetics),
            "Claim/Network.lean": statement.network_source(network),
            "Claim/Specification.lean": statement.specification_source(claim),
            "Claim/Proof.lean": proof_source(proofs, self.arithmetics),
        }, seconds

    def _search_without(self, untaken: str, seconds: float = _SEARCH_SECONDS) -> None:
        from netproof.search.session import search

        taker = "Lean" if self.outcome.compiled else "The kernel"
        self.tell(f"{taker} does not take {untaken}. Searching for a proof that it takes.")
        timeout = seconds if self.options.timeout is None else self.options.timeout
        options = replace(self.options, timeout=timeout, is_packed=is_plain(self.proved.network))
        judge = Judge(self.proved.literal(), options.granted, options.jobs)
        found = search(self.proved, self.arithmetics, options, judge.accept)
        if found.interrupted:
            raise KeyboardInterrupt
        if not (found.certificate and judge.confirms(found, self.arithmetics)):
            reasons = "; ".join(sorted({gap.reason for gap in found.gaps.values()}))
            raise NotChecked(
                f"The proof uses {untaken}, which the kernel does not take, and a search of at "
                f"most {timeout:g} s found none without them{': ' * bool(reasons)}{reasons}. "
                f"{TRY_COMPILED}"
            )
        self.certificate = found.certificate


def _digests(problem: Problem) -> tuple[str, str]:
    return problem.network.digest, problem.specification.digest


def _ready_lake(written: LeanProof, tell: Callable[[str], None]) -> Lake:
    lake, directory = Lake.find(), written.directory
    if lake is None:
        command = f"lake exe confirm {DATA_FILE} proof*.txt" if written.compiled else "lake build"
        raise NotChecked(
            f"Lean was not found, so nothing was checked. {HOW_TO_INSTALL}. "
            f"Then run this again, or `{command}` in {directory}."
        )
    lake.require_version(directory)
    lake.built_library(
        lambda: tell("First run: building the Lean library, in two or three minutes.")
    )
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
        lambda: tell("First run: compiling the checker, in about a minute.")
    )
    started, axioms = time.monotonic(), lake.axioms_of_checker()
    proved = confirm(program, written.directory, files, jobs)
    if missing := [theorem.name for theorem in written.theorems if theorem.name not in proved]:
        raise NotChecked(f"Lean's compiled checker did not confirm {missing[0]}.")
    return replace(written, lean_version=VERSION, axioms=axioms, seconds=time.monotonic() - started)
