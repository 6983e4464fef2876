"""One attempt at a specification in one set of arithmetics: hands out tasks, gathers the proof."""

import dataclasses
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from netproof.checker.claim import Claim, claims
from netproof.model.certificate import Proof
from netproof.model.network import Floats, Network
from netproof.model.specification import Specification
from netproof.model.verdict import Arithmetic
from netproof.search import tape
from netproof.search.attack import scatter
from netproof.search.frontier import Frontier, Slot
from netproof.search.goals import Findings, Goal, Method, Progress, input_box
from netproof.search.options import Options
from netproof.search.tasks import Task, perform, try_starts

TIME_RAN_OUT = "time ran out"
_ROUNDING = "rounding could decide either way"
_TOO_CLOSE = "the claim is too tight for the enclosures of sigmoid, tanh or a square root"
MOST_PROOF_BYTES = 2**28
_FEW_INPUTS = 12  # up to here, splitting inputs is tried first
_MOST_PATIENCE = 2.0  # seconds, after which a search gets a rival that uses the other method
_MOST_GOALS = 128  # in one task
_FIRST_STARTS = 32
_Taken = tuple[int, Frontier, list[tuple[Slot, Goal]], float]


@dataclass(frozen=True)
class Impasse:
    """A place where there is neither a proof nor a counterexample."""

    region: int
    claim: Claim
    box: Floats
    point: Floats


@dataclass
class Outcome:
    proofs: tuple[Proof, ...] | None = None
    findings: Findings = field(default_factory=dict)
    reason: str = TIME_RAN_OUT  # if there are neither
    impasse: Impasse | None = None


class Prover:
    def __init__(
        self,
        network: Network,
        specification: Specification,
        arithmetics: frozenset[Arithmetic],
        options: Options,
        deadline: float,
    ) -> None:
        self._claims = claims(network, specification, arithmetics, options.function_error)
        self._options, self._deadline = options, deadline
        self._regions = len(specification.regions)
        self._proofs: dict[int, Proof] = {}
        self._open: dict[int, list[Frontier]] = {}  # rival attempts at each unfinished region
        self._proof_bytes = 0
        self._outcome: Outcome | None = None
        self.cells = 0

    @property
    def proved_share(self) -> float:
        left = [min(rival.share_left for rival in rivals) for rivals in self._open.values()]
        return max(len(self._proofs) + len(left) - sum(left), 0.0) / self._regions

    def run(self) -> Outcome:
        # Every region gets a glance first, so that a hard one cannot hide an easy counterexample.
        random = np.random.default_rng(0)
        for number, claim in enumerate(self._claims):
            self._glance(number, claim, random)
            if self._is_over():
                return self._outcome or Outcome()
        with self._executor() as executor:
            self._work_through(executor)
        if self._outcome or self._open:
            return self._outcome or Outcome()
        if self._proof_bytes > MOST_PROOF_BYTES:
            return Outcome(reason=f"the proof would exceed {MOST_PROOF_BYTES >> 20} MB")
        return Outcome(tuple(self._proofs[number] for number in range(self._regions)))

    def _is_over(self) -> bool:
        if self._options.progress:
            self._options.progress(self.proved_share, self.cells)
        is_done = len(self._proofs) == self._regions
        return self._outcome is not None or (not is_done and time.monotonic() > self._deadline)

    def _glance(self, number: int, claim: Claim, random: np.random.Generator) -> None:
        first = claim.first_cell()
        box = input_box(first, claim.network.inputs)
        if not claim.stays_in_range(first):
            reason = "a value may overflow" if claim.is_rounded else "values may exceed 2^200"
            corner = np.clip(box[:, 0], -1e300, 1e300)
            self._outcome = Outcome(reason=reason, impasse=Impasse(number, claim, box, corner))
            return
        wide_inputs = np.count_nonzero(box[:, 1] - box[:, 0] > 1e-6 * np.ptp(box, axis=1).max())
        by_inputs = wide_inputs <= _FEW_INPUTS or claim.network.is_smooth
        frontier = Frontier(claim, first, Method.INPUTS if by_inputs else Method.FIRST_LOOK)
        self._open[number] = [frontier]
        if frontier.waiting:
            taken = self._take(number, frontier, 1)
            self._record(taken, perform(self._task(taken)))
        else:
            self._close(number, frontier)
        if number in self._open and not self._outcome:
            starts = np.vstack([box.mean(axis=1), scatter(box, _FIRST_STARTS, random)])
            self._report(number, try_starts(claim, box, starts, random, self._deadline))

    @contextmanager
    def _executor(self) -> Iterator[Executor | None]:
        if self._options.executor or self._options.jobs == 1:
            yield self._options.executor
        else:
            with ThreadPoolExecutor(self._options.jobs) as threads:
                yield threads

    def _work_through(self, executor: Executor | None) -> None:
        running: dict[Future[list[Progress]], _Taken] = {}
        try:
            while self._open and not self._is_over():
                while len(running) < self._options.jobs and (taken := self._choose()):
                    if executor is None:
                        self._record(taken, perform(self._task(taken)))
                        break
                    running[executor.submit(perform, self._task(taken))] = taken
                for future in wait(running, 0.25, FIRST_COMPLETED).done:
                    self._record(running.pop(future), future.result())
        finally:
            for future in running:
                future.cancel()

    def _choose(self) -> _Taken | None:
        ready = (n for n, rivals in self._open.items() if any(rival.waiting for rival in rivals))
        number = next(ready, None)
        if number is None:
            return None
        rivals = self._open[number] = self._open.pop(number)  # to the back of the queue
        if len(rivals) == 1 and _deserves_rival(first := rivals[0]):
            method = Method.FIRST_LOOK if first.method is Method.INPUTS else Method.INPUTS
            rivals.append(Frontier(first.claim, first.claim.first_cell(), method))
        frontier = min(
            (rival for rival in rivals if rival.waiting), key=partial(_claim_on_time, rivals)
        )
        return self._take(number, frontier, -(-len(frontier.waiting) // self._options.jobs))

    def _take(self, number: int, frontier: Frontier, count: int) -> _Taken:
        return number, frontier, frontier.take(min(count, _MOST_GOALS)), time.monotonic()

    def _task(self, taken: _Taken) -> Task:
        """Slices start short, so that easy cases end soon, and grow to repay their set-up."""
        _, frontier, slots, now = taken
        goals = [goal for _, goal in slots]
        is_shared = self._options.executor or self._options.jobs > 1
        longest = 1.0 if goals[0].method is Method.UNITS else 0.3 if is_shared else 0.03
        seconds = min(0.002 + frontier.seconds / 2, longest, self._deadline - now)
        lessons, time_left = tuple(frontier.lessons), self._deadline - now
        return Task(
            frontier.claim, frontier.box, goals, lessons, seconds, time_left, frontier.turns
        )

    def _record(self, taken: _Taken, done: list[Progress]) -> None:
        number, frontier, slots, began = taken
        frontier.seconds += time.monotonic() - began
        frontier.waiting += [slot for slot, _ in reversed(slots[len(done) :])]
        for (slot, goal), progress in zip(slots, done, strict=False):
            self.cells += progress.cells
            self._proof_bytes += tape.size_in_bytes(progress.steps)
            frontier.record(slot, goal, progress, self._proof_bytes <= MOST_PROOF_BYTES)
            if progress.is_stuck and not self._outcome:
                claim = frontier.claim
                reason = _ROUNDING if claim.is_rounded else _TOO_CLOSE
                impasse = Impasse(number, claim, frontier.box, progress.point)
                self._outcome = Outcome(reason=reason, impasse=impasse)
            self._report(number, progress.findings)
        if frontier.unfinished == 0 and number in self._open:
            self._close(number, frontier)

    def _close(self, number: int, frontier: Frontier) -> None:
        self._proofs[number] = frontier.proof()
        del self._open[number]

    def _report(self, number: int, findings: Findings) -> None:
        if findings:
            numbered = {a: dataclasses.replace(x, region=number) for a, x in findings.items()}
            self._outcome = Outcome(findings=numbered, reason=_ROUNDING)


def _deserves_rival(frontier: Frontier) -> bool:
    """Each method has claims that it handles badly. Splitting inputs, for one, crawls along a
    valley that nearly touches the threshold. A rival costs less to try on a small network."""
    network = frontier.claim.network
    patience = min((network.starts[-1] / 100) ** 2, _MOST_PATIENCE)
    return frontier.seconds > patience and not network.is_smooth


def _claim_on_time(rivals: list[Frontier], frontier: Frontier) -> float:
    """Rivals share time by how far each has come, and the first choice counts eightfold. On a small
    network, where either may finish at any moment, they share it about evenly. A stall is the sign
    of a tight claim, on which splitting inputs covers nearly everything and never ends."""
    progress = (1.01 - frontier.share_left) * (8 if frontier is rivals[0] else 1)
    weight = progress + (40 / frontier.claim.network.starts[-1]) ** 2
    return frontier.seconds / weight * (1 + frontier.stalls)
