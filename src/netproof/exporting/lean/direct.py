"""The files for the direct checker: data for the compiled program, or sources for the kernel."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from netproof.checker.claim import Claim, claims
from netproof.exporting.lean import statement
from netproof.exporting.lean.cost import DirectMeter
from netproof.exporting.lean.orders import orders
from netproof.exporting.lean.plans import COMPILED, IN_KERNEL, Subdivision, grid_for, plan_term
from netproof.exporting.lean.project import DATA_FILE, PROOF_FILES
from netproof.exporting.lean.stated import StatedClaim
from netproof.exporting.lean.statement import listed
from netproof.exporting.lean.terms import as_source, as_words, call
from netproof.model.certificate import Certificate, Steps
from netproof.model.network import Network
from netproof.model.specification import Specification
from netproof.model.verdict import Arithmetic


class _Part(NamedTuple):
    arithmetics: list[Arithmetic]
    proofs: list[tuple[Claim, Steps]]  # by region

    @property
    def rounds(self) -> list[bool]:
        return [name is Arithmetic.FLOAT32 for name in self.arithmetics]


def _parts(network: Network, claim: Specification, certificate: Certificate) -> list[_Part]:
    """As few as prove all that the certificate does."""
    parts, proved = [], set[Arithmetic]()
    for part in certificate.parts:
        own = frozenset(map(Arithmetic, part.arithmetics))
        if new := [name for name in Arithmetic if name in own - proved]:
            regions = claims(network, claim, own, abs(certificate.function_error))
            parts.append(_Part(new, list(zip(regions, part.proofs, strict=True))))
            proved |= own
    return parts


def compiled_files(
    stated: StatedClaim,
    network: Network,
    claim: Specification,
    certificate: Certificate,
    subdivision: Subdivision = COMPILED,
) -> dict[str, Iterable[str]]:
    """The claim, and then each proof. Their lines are made as they are written."""
    proofs = (_lines(part, stated, subdivision) for part in _parts(network, claim, certificate))
    return {
        DATA_FILE: [as_words(stated.term) + "\n"],
        **dict(zip(PROOF_FILES, proofs, strict=False)),
    }


def _lines(part: _Part, stated: StatedClaim, subdivision: Subdivision) -> Iterator[str]:
    yield as_words(part.rounds) + "\n"
    for number, (claim, proof) in enumerate(part.proofs):
        grid, horizon = grid_for(claim), 0
        if stated.derivation and stated.lengths:
            length = stated.lengths[number]
            horizon = stated.derivation.steps if length is None else length
        yield as_words(plan_term(claim, grid, subdivision, stated.derivation, horizon)) + "\n"
        # Lean runs an integer program at every code, whatever the certificate does.
        is_run = claim.network.programs and Arithmetic.REAL not in claim.arithmetics
        for order in [call("step", call("done"))] if is_run else orders(claim, proof, grid):
            yield as_words(order) + "\n"


def kernel_files(
    network: Network, claim: Specification, certificate: Certificate
) -> tuple[dict[str, str], float]:
    """The sources for a `Graph`, and how many seconds Lean will take over them."""
    meter, lines, proved = DirectMeter(network), list[str](), list[Arithmetic]()
    for number, part in enumerate(_parts(network, claim, certificate)):
        names = [f"part{number}.region{k}" for k in range(len(part.proofs))]
        for k, (one, proof) in enumerate(part.proofs):
            lines += [f"namespace {names[k]}", *_region(k, one, proof, meter), f"end {names[k]}\n"]
        lines += [_conclusion(names, arithmetic) for arithmetic in part.arithmetics]
        proved += part.arithmetics
    return {
        "Claim.lean": statement.claim_source(sorted(proved, reverse=True), is_graph=True),
        "Claim/Network.lean": statement.graph_source(network, abs(certificate.function_error)),
        "Claim/Specification.lean": statement.specification_source(claim),
        "Claim/Proof.lean": statement.proof_file("\n".join(lines)),
    }, meter.seconds


def _region(number: int, claim: Claim, proof: Steps, meter: DirectMeter) -> Iterator[str]:
    grid = grid_for(claim)
    steps = map(as_source, meter.region(orders(claim, proof, grid)))
    yield f"def plan : Plan := {as_source(plan_term(claim, grid, IN_KERNEL, None, 0))}"
    yield "def orders : List Order := " + listed(steps, ",\n  ")
    yield f"theorem accepted : Claim.accepts (.graph graph [region{number}]) plan orders := by"
    yield "  decide +kernel"


def _conclusion(names: Sequence[str], arithmetic: Arithmetic) -> str:
    rounds = as_source(arithmetic is Arithmetic.FLOAT32)
    chain = "".join(
        f"  (List.forall_mem_cons.2 ⟨Claim.holds_of_accepts {name}.accepted {rounds} rfl,\n"
        for name in names
    )
    return (
        f"theorem {arithmetic} : graph.Holds {rounds} regions :=\n"
        f"  Claim.holds_of_parts (claim := .graph graph regions) (rounds := {rounds})\n"
        f"{chain}  List.forall_mem_nil _{'⟩)' * len(names)}\n"
    )
