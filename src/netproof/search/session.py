"""One search for evidence about a problem's rows, as they stand. It makes no verdict."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np

from netproof.checker.claim import Claim, Rejected, claims
from netproof.claims.problem import Problem
from netproof.claims.replay import candidate_of, findings_at, violation
from netproof.model import clock
from netproof.model.binary32 import run_reference
from netproof.model.certificate import Certificate, Part
from netproof.model.clock import time_limit
from netproof.model.errors import InputError
from netproof.model.evidence import Candidate, Evidence, Gap
from netproof.model.maps import Floats
from netproof.model.specification import Point
from netproof.model.verdict import Arithmetic, Counterexample
from netproof.runtimes.model import Evaluation
from netproof.search.candidates import TIE, clamp, scatter
from netproof.search.first_look import FirstLook
from netproof.search.gradients import Slacks
from netproof.search.inner_points import inner_points
from netproof.search.into_sets import into_sets
from netproof.search.options import Deadline, Options
from netproof.search.prover import ROUNDING, TIME_RAN_OUT, Outcome, Prover, is_blocked
from netproof.search.strategy import Findings, Replay

INTERRUPTED = "interrupted"
_REAL, _FLOAT32 = Arithmetic.REAL, Arithmetic.FLOAT32
_BOTH = frozenset(Arithmetic)
# What a search in binary32 keeps in hand. The first nearly always satisfies the checker.
_SAFETY_MARGINS = (2.0**-21, 2.0**-14)
_HEAD_START = 0.2  # work, before a proof over the reals alone is tried beside one for both
_FIRST_PROBE = 0.5  # work, before asking whether rounding rules out any proof

# Shown each proof as it is found, with the deadline. It raises `Rejected` to ask for another.
Referee = Callable[[Certificate, float], object]
_WEIGHTS_PER_ROUND = 2**23
_ROUNDS = 4
_REPLAYS_PER_ROUND = 8


@dataclass(frozen=True)
class Searched(Evidence):
    """The evidence, and how the search for it went."""

    cells: int = 0
    search_seconds: float = 0.0
    check_seconds: float = 0.0
    interrupted: bool = False  # by Ctrl-C
    empty_regions: tuple[int, ...] = ()  # disjuncts in which no point meets the constraints


def search(
    problem: Problem, arithmetics: Collection[Arithmetic], options: Options, referee: Referee
) -> Searched:
    began, session = clock.now(), _Session(problem, options, referee)
    wanted, interrupted = frozenset(arithmetics), False
    try:
        with session.running(), time_limit(options.timeout):
            session.decide(wanted)
    except TimeoutError:
        session.give_up(wanted, TIME_RAN_OUT)
    except BaseException as error:
        if not (interrupted := is_interrupt(error)):
            raise
        session.give_up(wanted, INTERRUPTED)
    return Searched(
        certificate_of(problem, session.parts, options) if session.parts else None,
        {name: one for name, one in session.candidates.items() if name in wanted},
        {name: gap for name, gap in session.gaps.items() if name in wanted},
        {(n, name): x for n, x in session.inner_points.items() if x for name in Arithmetic},
        session.worst_points,
        session.cells,
        clock.now() - began - session.check_seconds,
        session.check_seconds,
        interrupted,
        tuple(number for number, x in session.inner_points.items() if not x),
    )


def certificate_of(problem: Problem, parts: Collection[Part], options: Options) -> Certificate:
    """These proofs, with what they are about and what they assume."""
    is_rounded = any(_FLOAT32 in part.arithmetics for part in parts)
    about = problem.network.digest, problem.specification.digest
    assumed = options.function_error, problem.assumptions if is_rounded else frozenset()
    return Certificate(*about, tuple(parts), *assumed, discretisation=problem.discretisation)


def replay_in(problem: Problem) -> Replay:
    """By which strategies try their points. It is sent with each task, so it has no regions."""
    return partial(
        _replay, replace(problem, specification=replace(problem.specification, regions=()))
    )


def _replay(problem: Problem, claim: Claim, x: Point) -> Findings:
    return findings_at(problem, claim.region, problem.past_gaps(x))


def is_interrupt(error: BaseException | None) -> bool:
    """Native code that Ctrl-C catches midway, such as the import of HiGHS, wraps it in an error."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None


class _Session:
    def __init__(self, problem: Problem, options: Options, referee: Referee) -> None:
        self._problem, self._options, self._referee = problem.literal(), options, referee
        self._deadline, self._replay = Deadline(options.timeout), replay_in(self._problem)
        self._executor: Executor | None = options.executor
        self._provers: list[tuple[frozenset[Arithmetic], Prover]] = []
        self._looks: list[FirstLook] = []
        self.parts: list[Part] = []
        self.candidates: dict[Arithmetic, Candidate] = {}
        self.gaps: dict[Arithmetic, Gap] = {}
        self.inner_points: dict[int, Point | None] = {}
        self.check_seconds = 0.0

    @property
    def cells(self) -> int:
        return sum(prover.cells for _, prover in self._provers) + sum(a.cells for a in self._looks)

    @property
    def worst_points(self) -> tuple[Point, ...]:
        points = [prover.nearest[1].point for _, prover in self._provers if prover.nearest]
        points = points or [point for look in self._looks for point in look.low_points]
        return tuple(tuple(map(Fraction, point)) for point in points)

    @property
    def _settled(self) -> set[Arithmetic]:
        return {*self.candidates, *self.gaps}.union(*(part.arithmetics for part in self.parts))

    @contextmanager
    def running(self) -> Iterator[None]:
        threads = None
        if self._executor is None and self._options.jobs > 1:
            self._executor = threads = ThreadPoolExecutor(self._options.jobs)
        try:
            yield
        finally:
            self._deadline.cancel()
            for _, prover in self._provers:
                prover.stop()
            if threads:
                threads.shutdown()

    def decide(self, wanted: frozenset[Arithmetic]) -> None:
        if not self._problem.is_compiled:
            raise TimeoutError
        claim = self._problem.specification  # VNN-LIB 2.0 makes a query with no point `unsat`
        self.inner_points = inner_points(claim, self._deadline, claim.float32_query is None)
        if refusal := self._problem.float32_refusal:
            self.gaps[_FLOAT32] = Gap(refusal)
        # One proof usually serves both arithmetics; what it leaves open is tried alone.
        if len(wanted - self._settled) == 2:
            self._attempt(wanted)
        if _REAL in wanted - self._settled:
            self.give_up([_REAL], self._attempt(frozenset([_REAL])))
        if _FLOAT32 in wanted - self._settled:
            reason = self._attempt(frozenset([_FLOAT32]))
            if not self._settled:
                # Rounding blocked the proof here, but the claim may plainly fail elsewhere.
                self._attempt(frozenset([_REAL]), wants_proof=False)
            self.give_up([_FLOAT32], reason)

    def give_up(self, arithmetics: Collection[Arithmetic], reason: str) -> None:
        for arithmetic in set(arithmetics) - self._settled:
            shares = [prover.proved_share for own, prover in self._provers if arithmetic in own]
            self.gaps[arithmetic] = Gap(reason, max(shares, default=0.0))

    def _attempt(self, arithmetics: frozenset[Arithmetic], wants_proof: bool = True) -> str:
        """Record what can be decided. Returns the reason for what cannot."""
        for margin in _SAFETY_MARGINS:
            outcome = self._search(arithmetics, margin)
            if outcome.proofs is None or not wants_proof:
                break
            if not (reason := self._submit(Part(arithmetics, outcome.proofs))):
                return ""
            outcome.reason = reason
        self._note(outcome.findings)
        impasse = outcome.impasse if arithmetics == {_FLOAT32} else None
        if impasse and (
            found := _hunt(self._problem, impasse.claim, impasse.point, self._deadline)
        ):
            self._note({_FLOAT32: replace(found, region=impasse.region)})
        if outcome.reason == TIME_RAN_OUT and wants_proof:
            raise TimeoutError
        return outcome.reason

    def _claims(self, arithmetics: frozenset[Arithmetic]) -> Iterator[Claim]:
        problem, error = self._problem, self._options.function_error
        return claims(problem.network, problem.specification, arithmetics, error)

    def _prover(self, arithmetics: frozenset[Arithmetic], margin: float) -> Prover:
        prover = Prover(
            self._claims(arithmetics), self._options, self._deadline, self._replay, margin
        )
        self._provers.append((arithmetics, prover))
        return prover

    def _search(self, arithmetics: frozenset[Arithmetic], margin: float) -> Outcome:
        """Rounding can make a proof far longer, so beside a slow one for both arithmetics, one over
        the reals gets a tenth of the work; or half, while it is ahead even so."""
        if margin == _SAFETY_MARGINS[0] and not self._options.is_packed:
            self._looks.append(look := FirstLook(self._replay, self._deadline))
            if (proofs := look.proofs(self._claims(arithmetics))) or look.findings:
                return Outcome(proofs, look.findings, ROUNDING)
        prover, probe_at = self._prover(arithmetics, margin), _FIRST_PROBE
        real = self._prover(frozenset([_REAL]), margin) if arithmetics == _BOTH else None
        while True:
            turn = prover
            if real and not real.outcome:
                cost = real.work * (1 if real.proved_share > prover.proved_share else 10)
                turn = real if cost < prover.work - _HEAD_START else prover
            turn.advance(self._executor)
            if self._options.progress:
                self._options.progress(prover.proved_share, self.cells)
            if turn.outcome and turn.outcome.proofs is not None and turn is real:
                self._submit(Part(frozenset([_REAL]), turn.outcome.proofs))
            elif turn.outcome and (turn is prover or turn.outcome.findings):
                prover.stop()
                return turn.outcome
            if not self._deadline.left or prover.work > self._options.effort:
                return Outcome()
            if _FLOAT32 in arithmetics and prover.work > probe_at and prover.nearest:
                probe_at, (slack, place) = 4 * prover.work, prover.nearest
                is_exact = self._problem.network.programs and prover.may_run_codes
                if slack > -TIE and not is_exact and is_blocked(place.claim, place.point):
                    prover.stop()
                    return Outcome(reason=ROUNDING, impasse=place)

    def _note(self, findings: Findings) -> None:
        """A strategy's worker may be wrong, and a float32 query asks more than it tried."""
        for arithmetic, found in findings.items():
            if self._problem.violation(candidate := candidate_of(found), arithmetic):
                self.candidates[arithmetic] = candidate

    def _submit(self, part: Part) -> str:
        """Returns why the referee did not take it, if it did not."""
        began = clock.now()
        parts = [*(old for old in self.parts if not old.arithmetics <= part.arithmetics), part]
        try:
            whole = certificate_of(self._problem, parts, self._options)
            self._referee(whole, self._deadline.at)
        except Rejected as rejection:
            return f"the checker rejected the search's proof: {rejection}"
        finally:
            self.check_seconds += clock.now() - began
        self.parts = parts
        return ""


@np.errstate(all="ignore")
def _hunt(
    problem: Problem, claim: Claim, near: Floats, deadline: Deadline
) -> Counterexample | None:
    """Look for an input on which rounding itself breaks the claim. It tries points at every
    distance from `near`, in the reference order and on onnxruntime."""
    network, region, random = claim.network, claim.region, np.random.default_rng(0)
    count = min(max(_WEIGHTS_PER_ROUND // network.products, 8), 4096)
    box, slacks = np.clip(claim.box, -1e300, 1e300), Slacks(claim, range(len(region.cases)))
    for on_runtime in [False] * _ROUNDS + [True]:
        if not deadline.left:
            break
        share = np.minimum(2.0 ** random.uniform(-24, 8, (count, 1)), 1.0)
        points = np.vstack([near, box.T, near + share * (scatter(box, count, random) - near)])
        singles = (points := into_sets(claim, points.T).T).astype(np.float32)
        try:
            # The layers of a claim's graph only rank the points; its models are what is replayed.
            is_native = on_runtime and not problem.graph
            outputs = (
                problem.model.run(singles, Evaluation.NATIVE)
                if is_native
                else run_reference(network, singles)
            )
        except InputError:  # onnxruntime does not take every model that we read
            break
        least = slacks.at(singles.T, outputs.T)[0].min(axis=0, initial=np.inf)
        order = np.argsort(
            np.where(np.isfinite(outputs).all(axis=1), least, -np.inf), kind="stable"
        )
        for n in order[: min(_REPLAYS_PER_ROUND, count // 8)]:
            x = clamp(region, np.where(np.isfinite(singles[n]), singles[n], points[n]).tolist())
            if found := violation(problem, region, x, Arithmetic.FLOAT32, on_runtime):
                return found.example
        near = points[order[0]]
    return None
