"""The one door. Nothing else makes a `holds` or a `violated`, and it believes nothing of a search.

A claim holds in an arithmetic if a certificate checks against a reduction that implies the claim
there, and the problem has no objection: each region has a point, each assumption is granted, and
the runtime agrees with our reading of the model. It is violated if a point replays. In continuous
time, it is violated if the claim that one run breaks it holds.
"""

import math
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from weakref import WeakKeyDictionary

from netproof.checker.budget import Budget, rounding_budget
from netproof.checker.certificates import accepts_boxes, check, interval_bounds
from netproof.checker.claim import Rejected
from netproof.model.certificate import Certificate, Part
from netproof.model.evidence import (
    Candidate,
    Decidable,
    Evidence,
    Gap,
    Granted,
    Objections,
    Reasons,
)
from netproof.model.maps import Floats, Numbers
from netproof.model.specification import Point, Specification
from netproof.model.verdict import Arithmetic, Counterexample, Result, Verdict

Wanted = frozenset[Arithmetic]
Results = dict[Arithmetic, Result]
_UNCONFIRMED = Gap("the checker did not confirm what the search found")


@dataclass(frozen=True, kw_only=True)
class _Holds(Result):
    verdict: Verdict = field(default=Verdict.HOLDS, init=False)


@dataclass(frozen=True, kw_only=True)
class _Violated(Result):
    verdict: Verdict = field(default=Verdict.VIOLATED, init=False)


@dataclass
class Judge:
    """It remembers what it has confirmed, so a search may ask early at no further cost."""

    problem: Decidable
    granted: Granted
    jobs: int = 1
    reference: bool = False  # leave the fast checker out
    _accepted: WeakKeyDictionary[Part, object] = field(
        default_factory=WeakKeyDictionary, init=False
    )
    _objections: dict[Arithmetic, Objections] = field(default_factory=dict, init=False)

    def verdicts(self, wanted: Collection[Arithmetic], evidence: Evidence) -> Results:
        short = self._shortfall(evidence)
        proved = [name for name in wanted if short is not None and name in evidence.proved]
        withheld = {**self.objections(proved, evidence).reasons, **(short or {})}
        results: Results = {}
        for name in (name for name in Arithmetic if name in wanted):
            candidate = evidence.candidates.get(name)
            if example := candidate and self.replayed(candidate, name):
                if name in proved and name not in withheld:
                    raise AssertionError(f"a counterexample contradicts a {name} certificate")
                results[name] = _Violated(counterexample=example)
            elif name in proved:
                results[name] = Result(reason=withheld[name]) if name in withheld else _Holds()
            else:
                results[name] = Result(**evidence.gaps.get(name, _UNCONFIRMED)._asdict())
        return results

    def replayed(self, candidate: Candidate, arithmetic: Arithmetic) -> Counterexample | None:
        if not (found := self.problem.breach_of(candidate, arithmetic)):
            return self.problem.replay(candidate, arithmetic)
        results = self.of(found[0]).verdicts([arithmetic], Evidence(candidate.proof))
        return found[1] if results[arithmetic] else None

    def of(self, problem: Decidable) -> "Judge":
        """For another problem. No part that one of them has accepted is checked again."""
        other = replace(self, problem=problem)
        other._accepted = self._accepted
        return other

    def confirms(self, evidence: Evidence, wanted: Collection[Arithmetic]) -> bool:
        """Whether its certificate checks. Before the objections, that is no verdict."""
        short = self._shortfall(evidence)
        return short is not None and all(a in evidence.proved and a not in short for a in wanted)

    def _shortfall(self, evidence: Evidence) -> Reasons | None:
        with suppress(Rejected):
            return self.accept(evidence.certificate) if evidence.certificate else None
        return None

    def accept(self, proof: Certificate, deadline: float = math.inf) -> Reasons:
        """Check every part, and return the arithmetics in which that falls short of the claim.
        Raises `Rejected`, or `TimeoutError` once `clock.now()` passes the deadline."""
        proof = replace(proof, parts=tuple(proof.parts))  # they are read more than once
        reduced, short = self.problem.reduction_for(proof)
        about = reduced.network, reduced.specification.digest, proof.function_error
        due = tuple(part for part in proof.parts if self._accepted.get(part) != about)
        how = self.jobs, deadline, self.reference
        check(reduced, proof, due, self.granted.function_error, *how)
        self._accepted.update(dict.fromkeys(due, about))
        return short

    def objections(self, arithmetics: Collection[Arithmetic], evidence: Evidence) -> Objections:
        """They are about the regions and not the conditions, so each arithmetic is asked once."""
        if due := [name for name in arithmetics if name not in self._objections]:
            found = self.problem.objections(due, self.granted, evidence)
            self._objections.update(dict.fromkeys(due, found))
        own = {name: self._objections[name] for name in Arithmetic if name in arithmetics}
        reasons = {name: one.reasons[name] for name, one in own.items() if name in one.reasons}
        return Objections(reasons, tuple({n: 0 for one in own.values() for n in one.notes}))

    def about(self, specification: Specification) -> "Judge":
        """For other rows, such as bounds. On the same boxes it has the same objections."""
        other = self.of(self.problem.literal(specification))
        boxes = {(id(r.lower), id(r.upper)) for r in self.problem.specification.regions}
        if all((id(r.lower), id(r.upper)) in boxes for r in specification.regions):
            other._objections.update(self._objections)
        return other

    def lower_bounds(self, wanted: Wanted) -> list[list[Fraction]] | None:
        """By region, on the last row of each case, from interval arithmetic alone."""
        if self.objections(wanted, Evidence()).reasons:
            return None
        return interval_bounds(self.problem, wanted, self.granted.function_error)

    def confirms_boxes(
        self, wanted: Wanted, lower: Floats, upper: Floats, hints: Numbers, by_range: bool
    ) -> Numbers:
        """`confirms` for the short proofs of one region's cases on each of [inputs, boxes]."""
        reduced, error = self.problem.on_scores(wanted), self.granted.function_error
        return accepts_boxes(reduced, wanted, error, lower, upper, hints, by_range)

    def verdicts_on_boxes(
        self, wanted: Wanted, lower: Floats, upper: Floats, hints: Numbers, by_range: bool
    ) -> dict[int, Results]:
        """By place, for those that `confirms_boxes`; or none, if any needs a closer look."""
        (at,) = self.confirms_boxes(wanted, lower, upper, hints, by_range).nonzero()
        found = self.problem.objections_by_box(wanted, self.granted, lower[:, at], upper[:, at])
        return {
            box: {name: Result(reason=why[name]) if name in why else _Holds() for name in wanted}
            for box, why in zip(at.tolist(), found or (), strict=bool(found))
        }

    def budget(self, lower: Point, upper: Point, evidence: Evidence) -> Budget | str:
        """How far binary32 can stray on a box of the regions, or why that is not known."""
        reasons = self.objections([Arithmetic.FLOAT32], evidence).reasons
        objection = self.problem.float32_refusal or reasons.get(Arithmetic.FLOAT32)
        error = self.granted.function_error
        return objection or rounding_budget(self.problem.network, lower, upper, error)
