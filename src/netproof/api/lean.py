"""Have Lean check a proved claim."""

import time
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from netproof.api.check import check
from netproof.api.loading import (
    CertificateSource,
    FileName,
    ModelSource,
    SpecificationSource,
    load_certificate,
    load_pair,
)
from netproof.api.settings import search_options
from netproof.api.softmax import certified_claim
from netproof.lean.cost import Prices, require_weights_fit
from netproof.lean.outcome import THEOREMS, LeanProof, NotChecked
from netproof.lean.project import require_room, write_project
from netproof.lean.toolchain import HOW_TO_INSTALL, VERSION, Lake
from netproof.lean.words import require_piecewise_linear
from netproof.model.certificate import Certificate
from netproof.model.errors import InputError
from netproof.model.network import Network
from netproof.model.specification import Specification
from netproof.model.verdict import Arithmetic, Verdict
from netproof.search.options import Options

_SECONDS_WORTH_ANNOUNCING = 20
_SEARCH_SECONDS = 120.0


def lean_is_installed() -> bool:
    return Lake.find() is not None


def write_lean_proof(
    model: ModelSource,
    specification: SpecificationSource,
    certificate: CertificateSource,
    directory: FileName,
    *,
    arithmetic: str | None = None,
    timeout: float | None = None,
    jobs: int = 1,
    progress: Callable[[str], None] | None = None,
) -> LeanProof:
    """Write a Lake project with a theorem for each arithmetic of the certificate, and check it.

    Without Lean the project is still written. Look at the result's `checked` and `reason`.

    Args:
        arithmetic: what the certificate must prove, as for `check`.
        timeout: seconds, by default 120, to search for another proof if this one has steps that
            Lean does not take.
        jobs: how many parts of that search run at once.
        progress: called with a sentence before each long stage.

    Raises:
        InputError: the network has an activation that Lean does not take, the certificate is not
            a proof of this claim, or the folder holds somebody else's project.
    """
    from netproof.lean.elaborate import elaborate, has_newer_steps

    options = search_options(_SEARCH_SECONDS if timeout is None else timeout, jobs)
    network, claim = load_pair(model, specification, job="lean")
    certificate, tell = load_certificate(certificate), progress or (lambda _: None)
    outcome = LeanProof(Path(directory))
    require_piecewise_linear(network)
    require_room(outcome.directory)
    checked = check(network, claim, certificate, arithmetic=arithmetic)
    if not checked:
        raise InputError(f"the certificate is rejected: {checked.reason}")
    if checked.withheld:
        raise InputError(f"{checked.remarks[0]} Give Lean one for real arithmetic alone.")
    claim, arithmetics = certified_claim(network, claim, certificate), checked.arithmetics
    try:
        if has_newer_steps(certificate):
            require_weights_fit(Prices.of(network))
            tell("Lean does not take this proof's steps. Searching for a proof that it takes.")
            certificate = _proof_for_lean(network, claim, arithmetics, options)
        proofs, seconds = elaborate(network, claim, certificate)
        write_project(outcome.directory, network, claim, proofs, arithmetics)
        outcome = replace(outcome, theorems=tuple(THEOREMS[name] for name in arithmetics))
        return _checked(outcome, seconds, tell)
    except NotChecked as reason:
        return replace(outcome, reason=str(reason))


def _proof_for_lean(
    network: Network, claim: Specification, arithmetics: Collection[Arithmetic], options: Options
) -> Certificate:
    from netproof.verdicts.verifier import verify
    from netproof.verdicts.warming import warm_up

    warm_up()
    found = verify(network, claim, arithmetics, replace(options, for_lean=True))
    if found.interrupted:
        raise KeyboardInterrupt
    if found.verdict is not Verdict.HOLDS or found.certificate is None:
        reasons = sorted({result.reason for result in found.results.values() if result.reason})
        raise NotChecked(
            "The proof uses tuned bounds or exact ranges, which Lean does not take, and a search "
            f"of at most {options.timeout:g} s found none without them: {'; '.join(reasons)}."
        )
    return found.certificate


def _checked(written: LeanProof, estimate: float, tell: Callable[[str], None]) -> LeanProof:
    lake, directory = Lake.find(), written.directory
    if lake is None:
        raise NotChecked(
            f"Lean was not found, so nothing was checked. {HOW_TO_INSTALL}. "
            f"Then run this again, or `lake build` in {directory}."
        )
    lake.require_version(directory)
    lake.built_library(lambda: tell("First run: building the Lean library, in about two minutes."))
    if estimate > _SECONDS_WORTH_ANNOUNCING:
        tell(f"Lean is checking the proof, which should take about {round(estimate, -1):.0f} s.")
    started = time.monotonic()
    lake.build(directory)
    axioms = lake.audit(directory, [theorem.name for theorem in written.theorems])
    lake.replay(directory)
    return replace(written, lean_version=VERSION, axioms=axioms, seconds=time.monotonic() - started)
