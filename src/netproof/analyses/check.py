"""Checking a certificate, without the search."""

from dataclasses import dataclass, field
from fractions import Fraction

from netproof.analyses.caveats import caveats
from netproof.analyses.settings import arithmetics_for
from netproof.checker.claim import Rejected
from netproof.checker.door import Judge
from netproof.claims.graph import premises_of
from netproof.claims.problem import Problem
from netproof.formats.wording.arithmetics import ArithmeticWords
from netproof.model.certificate import Certificate
from netproof.model.evidence import Evidence, Granted
from netproof.model.verdict import Arithmetic
from netproof.search.options import Options


@dataclass(frozen=True)
class Checked:
    """What the checker made of a certificate. It is true only if the certificate was accepted."""

    problem: Problem = field(repr=False, compare=False)
    arithmetics: tuple[Arithmetic, ...]  # those in which the claim is proved; none if rejected
    reason: str | None  # why it was rejected
    function_error: Fraction  # what the certificate assumes of a binary32 sigmoid or the like
    remarks: tuple[str, ...] = ()  # the notes that come from this check

    @property
    def accepted(self) -> bool:
        return bool(self.arithmetics)

    @property
    def notes(self) -> list[str]:
        """What an accepted proof assumes or leaves out, as sentences."""
        return [*caveats(self.problem, self.arithmetics, self.function_error), *self.remarks]

    def __bool__(self) -> bool:
        return self.accepted


def check(
    problem: Problem,
    proof: Certificate,
    arithmetic: str | None,
    options: Options,
    reference: bool = False,
) -> Checked:
    """The settings are those of `netproof.check`."""
    claim, evidence = problem.specification, Evidence(proof)
    is_asked = arithmetic is not None or claim.float32_query is not None
    is_asked |= problem.has_integer_model
    required = arithmetics_for(arithmetic, claim, problem.models) if is_asked else ()
    proved = [name for name in Arithmetic if name in evidence.proved]
    # A runtime is held to the error that the proof allows it.
    error = max(options.function_error, proof.function_error * (Arithmetic.FLOAT32 in proved))
    judge = Judge(problem, Granted(error, options.assume), options.jobs, reference)
    try:
        short = judge.accept(proof)
    except Rejected as rejection:
        return Checked(problem, (), f"{rejection}{_hint(problem, proof)}", proof.function_error)
    words = ArithmeticWords.of(problem.models)
    if missing := [name for name in required if name not in proved]:
        kind = "model runs in" if claim.float32_query is None else "query declares"
        asker = "" if arithmetic else f", which the {kind}; --arithmetic asks for another"
        reason = f"it has no proof in {words.name(missing[0])} arithmetic{asker}"
        return Checked(problem, (), reason, proof.function_error)
    if not claim.disjuncts and any(
        region.constraints or region.has_sets or premises_of(region) for region in claim.regions
    ):
        from netproof.analyses.inhabitants import inhabitants

        (known := inhabitants(problem, proved, options)).require_none_empty()
        evidence = known.added_to(evidence)
    results, notes = judge.verdicts(proved, evidence), judge.objections(proved, evidence).notes
    for name in (name for name in proved if not results[name]):
        withheld = f"{words.name(name)} proof does not count: {results[name].reason}"
        if name in short and results.get(Arithmetic.REAL):
            withheld += ". With --arithmetic real, its other proof does"
        if name in (required or proved):
            return Checked(problem, (), f"its {withheld}", proof.function_error)
        notes += (f"The certificate's {withheld}.",)
    return Checked(problem, tuple(filter(results.get, proved)), None, proof.function_error, notes)


def _hint(problem: Problem, proof: Certificate) -> str:
    """An integer model's digest includes the rules of the runtimes that are covered."""
    if not problem.has_integer_model:
        return ""
    is_own = problem.has_network_of(proof)
    return "" if is_own else "; --runtime must be the one that it was made with, or absent if none"
