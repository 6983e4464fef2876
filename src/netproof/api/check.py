"""Check a certificate, without the search."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from netproof.api.loading import (
    CertificateSource,
    ModelSource,
    SpecificationSource,
    Tensor,
    load_certificate,
    load_problem,
)
from netproof.api.runtime_guard import Opinion, ask_onnxruntime
from netproof.api.settings import Number, arithmetics_for, search_options
from netproof.api.softmax import certified_claim, softmax_of
from netproof.formats.claims.graph import Graph
from netproof.model.network import Network
from netproof.model.specification import Specification
from netproof.model.verdict import Arithmetic


@dataclass(frozen=True)
class Checked:
    """What the checker made of a certificate. It is true only if the certificate was accepted."""

    arithmetics: tuple[Arithmetic, ...]  # those in which the claim is proved; none if rejected
    reason: str | None  # why it was rejected
    function_error: Fraction  # what the certificate assumes of a binary32 sigmoid or the like
    remarks: tuple[str, ...] = ()  # the notes that come from this check
    withheld: bool = False  # it has a float32 proof that does not count; a remark says why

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
    reference: bool = False,
    on_fast_checker: Callable[[], None] = lambda: None,
) -> Checked:
    """See whether a certificate proves this claim about this network.

    Args:
        arithmetic: "real", "float32" or "both", to reject a certificate that proves less. The
            default is the element type of a VNN-LIB 2.0 query, or else whatever it proves.
        jobs: how many cores to use.
        function_error: the least error of a binary32 sigmoid or the like that it may assume.
        reference: use only the reference checker, in plain NumPy. It is slower on small cells.
        on_fast_checker: called before each use of the compiled checker.

    Raises:
        InputError: a file cannot be read.
    """
    network, claim = load_problem(model, specification, tensor)
    proof = load_certificate(certificate)
    is_asked = arithmetic is not None or claim.float32_query is not None
    required = arithmetics_for(arithmetic, network, claim) if is_asked else ()
    options = search_options(jobs=jobs, function_error=function_error)
    if isinstance(network, Graph) and network.statement.is_forever:
        from netproof.api.forever import induction_for

        network, claim = induction_for(network, claim, proof)
    certified = certified_claim(network, claim, proof)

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
    objection, notes = Opinion()
    if Arithmetic.FLOAT32 in proved:
        objection, notes = _on_float32(network, claim, certified is claim, proof.function_error)
    if objection:
        proved.remove(Arithmetic.FLOAT32)
        withheld = f"float32 proof does not count: {objection}"
        if not proved or Arithmetic.FLOAT32 in required:
            return Checked((), f"its {withheld}", proof.function_error)
        notes = (f"The certificate's {withheld}.",)
    if missing := [name for name in required if name not in proved]:
        asker = "" if arithmetic else ", which the query declares; --arithmetic asks for another"
        reason = f"it has no proof in {missing[0]} arithmetic{asker}"
        return Checked((), reason, proof.function_error)
    arithmetics = tuple(name for name in Arithmetic if name in proved)
    return Checked(arithmetics, None, proof.function_error, notes, withheld=bool(objection))


def _on_float32(
    network: Network, claim: Specification, is_as_stated: bool, function_error: Fraction
) -> Opinion:
    if is_as_stated and (operator := softmax_of(network, claim)):
        return Opinion(f"it is about the scores, and the final {operator} may tie or underflow")
    return ask_onnxruntime(network, claim, function_error)
