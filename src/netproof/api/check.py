"""Check a certificate, without the search."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction

from netproof.api.loading import (
    CertificateSource,
    ModelSource,
    SpecificationSource,
    Tensor,
    load_certificate,
    load_problem,
)
from netproof.api.objections import objections_to
from netproof.api.settings import Assumed, Number, arithmetics_for, search_options
from netproof.api.softmax import orders_of, provable_claims
from netproof.formats.claims.graph import Graph
from netproof.model.verdict import Arithmetic

_ON_SCORES = (
    "it is about the scores, and the final {} may tie or underflow; run `verify` again, or put "
    "`scores = true` at the top of a TOML claim"
)


@dataclass(frozen=True)
class Checked:
    """What the checker made of a certificate. It is true only if the certificate was accepted."""

    arithmetics: tuple[Arithmetic, ...]  # those in which the claim is proved; none if rejected
    reason: str | None  # why it was rejected
    function_error: Fraction  # what the certificate assumes of a binary32 sigmoid or the like
    remarks: tuple[str, ...] = ()  # the notes that come from this check
    withheld: bool = False  # it has a further proof that does not count; a remark says why

    @property
    def accepted(self) -> bool:
        return bool(self.arithmetics)

    def __bool__(self) -> bool:
        return self.accepted


def check(
    model: ModelSource,
    specification: SpecificationSource,
    certificate: CertificateSource,
    *,
    tensor: Tensor = None,
    arithmetic: str | None = None,
    jobs: int = 1,
    function_error: Number | None = None,
    assume: Assumed = (),
    reference: bool = False,
    on_fast_checker: Callable[[], None] = lambda: None,
) -> Checked:
    """See whether a certificate proves this claim about this network.

    Args:
        arithmetic: "real", "float32" or "both", to reject a certificate that proves less. The
            default is the element type of a VNN-LIB 2.0 query, or else whatever it proves.
        jobs: how many cores to use.
        function_error: the least error of a binary32 sigmoid or the like that it may assume.
        assume: what the runtime is set up to meet, as for `verify`.
        reference: use only the reference checker, in plain NumPy. It is slower on small cells.
        on_fast_checker: called before each use of the compiled checker.

    Raises:
        InputError: a file cannot be read.
    """
    network, claim = load_problem(model, specification, tensor)
    proof = load_certificate(certificate)
    is_asked = arithmetic is not None or claim.float32_query is not None
    required = arithmetics_for(arithmetic, network, claim) if is_asked else ()
    options = search_options(jobs=jobs, function_error=function_error, assume=assume)
    if isinstance(network, Graph) and network.statement.is_forever:
        from netproof.api.forever import induction_for

        network, claim = induction_for(network, claim, proof)
    provable = (
        p for p in provable_claims(network, claim) if p[0].digest == proof.specification_digest
    )
    certified, covered = next(provable, (claim, frozenset()))

    from netproof.verdicts import checking as checker

    try:
        proved = set(
            checker.check(
                network,
                certified,
                proof,
                options.jobs,
                options.function_error,
                reference=reference,
                on_fast_checker=on_fast_checker,
            )
        )
    except checker.Rejected as rejection:
        return Checked((), str(rejection), proof.function_error)
    if missing := [name for name in required if name not in proved]:
        asker = "" if arithmetic else ", which the query declares; --arithmetic asks for another"
        reason = f"it has no proof in {missing[0]} arithmetic{asker}"
        return Checked((), reason, proof.function_error)
    options = replace(options, function_error=proof.function_error)
    objections, notes = objections_to(network, claim, proved, options)
    if orders := orders_of(network, claim):
        objections |= dict.fromkeys(
            sorted(proved - covered), _ON_SCORES.format(orders.runs[0].ending.name)
        )
    for name, objection in objections.items():
        withheld = f"{name} proof does not count: {objection}"
        if name in (required or proved):
            return Checked((), f"its {withheld}", proof.function_error)
        notes += (f"The certificate's {withheld}.",)
    arithmetics = tuple(name for name in Arithmetic if name in proved - objections.keys())
    return Checked(arithmetics, None, proof.function_error, notes, withheld=bool(objections))
