"""Deciding a problem: searches gather evidence, and the checker's door says what it shows."""

import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

from netproof.analyses.caveats import caveats
from netproof.analyses.inhabitants import inhabitants
from netproof.analyses.reductions import search_forever, search_pair, search_past_ending
from netproof.analyses.traces import shortened, trace_of
from netproof.checker.claim import Rejected
from netproof.checker.door import Judge
from netproof.claims.graph import premises_of
from netproof.claims.objections import assumptions_of
from netproof.claims.problem import Problem
from netproof.jobs.cluster import Cluster
from netproof.model import clock
from netproof.model.certificate import Certificate, Part
from netproof.model.evidence import Gap
from netproof.model.specification import Specification
from netproof.model.verdict import Arithmetic, Assumption, Counterexample, Result, Verdict, overall
from netproof.search.options import Deadline, Options
from netproof.search.prover import TIME_RAN_OUT
from netproof.search.session import INTERRUPTED, Searched, search

_REAL = Arithmetic.REAL


@dataclass(frozen=True, kw_only=True, repr=False)
class Verified:
    """The verdicts on a claim. It is true only if the claim holds."""

    results: Mapping[Arithmetic, Result]
    certificate: Certificate | None  # accepted by the checker, for each arithmetic that holds
    cells: int  # how many the search looked at
    search_seconds: float
    check_seconds: float
    interrupted: bool  # Ctrl-C ended the search
    problem: Problem
    function_error: Fraction
    remarks: tuple[str, ...] = ()  # the notes that come from this run

    @property
    def verdict(self) -> Verdict:
        return overall([result.verdict for result in self.results.values()])

    def __bool__(self) -> bool:
        return self.verdict is Verdict.HOLDS

    @property
    def specification(self) -> Specification:
        return self.problem.specification

    @property
    def proved(self) -> list[Arithmetic]:
        return [name for name, result in self.results.items() if result]

    @property
    def counterexample(self) -> Counterexample | None:
        """The one over the reals if there is one, else the one in binary32."""
        return next(filter(None, (r.counterexample for r in self.results.values())), None)

    @property
    def assumptions(self) -> frozenset[Assumption]:
        """What a float32 `holds` needs of the runtime."""
        return assumptions_of(self.problem, self.proved, self.function_error)

    @property
    def notes(self) -> list[str]:
        """What the verdict assumes or leaves out, as sentences."""
        notes = caveats(self.problem, self.results, self.function_error, self.assumptions)
        return [*notes, *self.remarks]

    def __repr__(self) -> str:
        from netproof.report.plain_text import verification_text

        return verification_text(self)

    def _repr_html_(self) -> str:
        from netproof.report.notebook import verification_html

        return verification_html(self)


def verify(problem: Problem, wanted: Collection[Arithmetic], options: Options) -> Verified:
    judge, regions = Judge(problem, options.granted, options.jobs), problem.specification.regions
    searches = Searches(problem, judge, options.less(problem.seconds_spent))
    found = searches.evidence(wanted)
    needs_points = problem.graph and not problem.specification.disjuncts
    if found.proved and needs_points and not problem.continuous and any(map(premises_of, regions)):
        known = inhabitants(problem, sorted(found.proved, reverse=True), searches.options_left)
        if not found.candidates:
            known.require_none_empty()
        found = known.added_to(found)
    results, certificate = judge.verdicts(wanted, found), found.certificate
    if not all(results.get(name) for name in found.proved):
        certificate = None
        if results.get(_REAL):  # that one served both arithmetics, so the reals get their own
            results |= judge.verdicts([_REAL], alone := searches.evidence([_REAL]))
            certificate = alone.certificate if results[_REAL] else None
    for name, result in results.items():
        if result.counterexample and problem.graph:
            trace = trace_of(problem, found.candidates[name], name)
            results[name] = replace(result, counterexample=trace)
    remarks = judge.objections(found.proved, found).notes
    if empty := found.empty_regions:
        first = regions[empty[0]].name
        remarks = f"Disjuncts that no point meets: {len(empty):,}. The first is {first}.", *remarks
    return Verified(
        results=results,
        certificate=certificate,
        cells=sum(done.cells for done in searches.done),
        search_seconds=sum(done.search_seconds for done in searches.done),
        check_seconds=sum(done.check_seconds for done in searches.done),
        interrupted=searches.done[-1].interrupted,
        problem=problem,
        function_error=options.function_error,
        remarks=remarks,
    )


class Searches:
    """Searches that share one timeout, and that one Ctrl-C ends."""

    def __init__(self, problem: Problem, judge: Judge, options: Options) -> None:
        self._problem, self._judge, self._options = problem, judge, options
        self._deadline = Deadline(options.timeout)
        self.done: list[Searched] = []

    @property
    def options_left(self) -> Options:
        left = self._deadline.left
        return replace(self._options, timeout=left if left < math.inf else None)

    def evidence(self, wanted: Collection[Arithmetic]) -> Searched:
        if loop := self._problem.continuous:
            from netproof.analyses.continuous.verdicts import search_continuous

            self.done.append(search_continuous(loop, self._judge, wanted, self.options_left))
            return self.done[-1]
        if self._problem.is_forever:
            return search_forever(self._problem, wanted, self.settle, self._deadline)
        if self._problem.may_run_apart:
            return search_pair(self._problem, wanted, self.settle, self._deadline)
        return self.settle(self._problem, wanted)

    def settle(
        self,
        problem: Problem,
        wanted: Collection[Arithmetic],
        hunt_for: float | None = None,
        effort: float = math.inf,
    ) -> Searched:
        """A claim over a fixed number of steps. With `hunt_for` seconds, no proof is wanted."""
        hunt = partial(self._search, is_hunt=True, most_seconds=hunt_for, effort=effort)
        prove = partial(self._search, effort=effort) if hunt_for is None else hunt
        if problem.orders:
            return search_past_ending(problem, wanted, prove, hunt)
        found = prove(problem, wanted)
        if not problem.graph or problem.continuous:
            return found
        short = {name: shortened(problem, one, name) for name, one in found.candidates.items()}
        return replace(found, candidates=short)

    def _search(
        self,
        problem: Problem,
        wanted: Collection[Arithmetic],
        is_hunt: bool = False,
        most_seconds: float | None = None,
        effort: float = math.inf,
    ) -> Searched:
        if self.done and self.done[-1].interrupted:
            return Searched(gaps=dict.fromkeys(wanted, Gap(INTERRUPTED)), interrupted=True)
        options = replace(self.options_left if self.done else self._options, effort=effort)
        if most_seconds is not None:
            options = replace(options, timeout=min(self._deadline.left, most_seconds))
        found = self._reused(problem) if list(wanted) == [_REAL] and not is_hunt else None
        referee = (lambda *_: None) if is_hunt else self._judge.accept
        self.done.append(found := found or search(problem, wanted, options, referee))
        cluster = options.executor  # time also runs out while tasks wait for workers that are gone
        late = {name: gap for name, gap in found.gaps.items() if gap.reason == TIME_RAN_OUT}
        if late and isinstance(cluster, Cluster) and (cause := cluster.failure):
            renamed = {name: gap._replace(reason=cause) for name, gap in late.items()}
            return replace(found, gaps={**found.gaps, **renamed})
        return found

    def _reused(self, problem: Problem) -> Searched | None:
        """An earlier proof of these rows, for the reals alone. One that served binary32 too was
        about wider bounds, and may not fit those of the reals, so the checker decides."""
        began, real = clock.now(), frozenset([_REAL])
        about = problem.network.digest, problem.specification.digest
        for done in self.done:
            proof = done.certificate
            if not proof or (proof.network_digest, proof.specification_digest) != about:
                continue
            parts = [Part(real, part.proofs) for part in proof.parts if _REAL in part.arithmetics]
            own = replace(proof, parts=tuple(parts[:1]), assumptions=frozenset())
            with suppress(Rejected, TimeoutError):
                self._judge.accept(own, self._deadline.at)
                seconds = clock.now() - began
                return Searched(own, inner_points=done.inner_points, check_seconds=seconds)
        return None
