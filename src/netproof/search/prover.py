"""One attempt at a specification in one set of arithmetics: hands out tasks, gathers the proof."""

from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from netproof.checker.cell import Cell, enclose_layer
from netproof.checker.claim import Claim
from netproof.model import certificate as c
from netproof.model import clock
from netproof.model.maps import Floats
from netproof.search.frontier import MOST_PROOF_BYTES, Frontier, Slot
from netproof.search.gradients import Slacks
from netproof.search.into_sets import into_sets
from netproof.search.options import Deadline, Options
from netproof.search.ranges import close_by_range
from netproof.search.strategy import Findings, Goal, GoalProgress, Replay, SearchTask, perform

if TYPE_CHECKING:
    from netproof.search.portfolio import Portfolio

_MOST_OPEN_VARIABLES = 2**21  # over all regions that are under way; each takes about 400 bytes
TIME_RAN_OUT = "time ran out"
ROUNDING = "rounding could decide either way"
_TOO_CLOSE = "the claim is too tight for the enclosures of its curves and products"
_DOMAIN = "the argument of its {} may leave that function's domain"
_TOO_BIG = "the claim is too tight for floating point, and the network too large for rationals"


@dataclass(frozen=True)
class Impasse:
    """A place where there is neither a proof nor a counterexample."""

    region: int
    claim: Claim
    point: Floats


@dataclass
class Outcome:
    proofs: tuple[c.Steps, ...] | None = None
    findings: Findings = field(default_factory=dict)
    reason: str = TIME_RAN_OUT  # if there are neither
    impasse: Impasse | None = None


class _Taken(NamedTuple):
    region: int
    frontier: Frontier
    slots: list[tuple[Slot, Goal]]


class Prover:
    def __init__(
        self,
        claims: Iterable[Claim],
        options: Options,
        deadline: Deadline,
        replay: Replay,
        safety_margin: float,
    ) -> None:
        self._claims = list(claims)
        self._options, self._deadline, self._replay = options, deadline, replay
        self._safety_margin = safety_margin
        self._proofs: dict[int, c.Steps] = {}
        self._open: dict[int, Portfolio] = {}
        self._running: dict[Future[list[GoalProgress]], _Taken] = {}
        self._glanced, self._put_off = 0, list[int]()
        variables = self._claims[0].network.starts[-1] if self._claims else 1
        self._most_open = max(_MOST_OPEN_VARIABLES // variables, options.jobs)
        self.outcome: Outcome | None = None
        self.nearest: tuple[float, Impasse] | None = None  # the least slack seen, and where
        self.cells, self.work = 0, 0.0

    @property
    def proved_share(self) -> float:
        done = len(self._proofs) + sum(1 - one.share_left for one in self._open.values())
        return max(done, 0.0) / (len(self._claims) or 1)

    @property
    def may_run_codes(self) -> bool:
        return any(portfolio.may_run_codes for portfolio in self._open.values())

    def advance(self, executor: Executor | None) -> None:
        """Do a little more, until there is an `outcome`."""
        # Every region gets a glance first, so that a hard one cannot hide an easy counterexample.
        if self._glanced < len(self._claims):
            self._glanced += 1
            self._glance(self._glanced - 1)
            if len(self._open) > self._most_open:  # it is begun again when there is room
                self._put_off.append(self._open.popitem()[0])
        elif self._put_off and len(self._open) < self._most_open:
            self._glance(self._put_off.pop())
        elif executor is None:
            if taken := self._choose():
                self._record(taken, perform(self._task(taken)))
        else:
            while len(self._running) < self._options.jobs and (taken := self._choose()):
                self._running[executor.submit(perform, self._task(taken))] = taken
            for future in wait(self._running, 0.25, FIRST_COMPLETED).done:
                self._record(self._running.pop(future), future.result())
        if not self.outcome and len(self._proofs) == len(self._claims):
            self.outcome = Outcome(tuple(proof for _, proof in sorted(self._proofs.items())))

    def stop(self) -> None:
        for future in self._running:
            future.cancel()

    def _glance(self, number: int) -> None:
        with clock.paused():  # it imports Numba
            from netproof.search.portfolio import Portfolio

        claim = self._claims[number]
        portfolio = Portfolio(claim, self._safety_margin, self._options.is_packed)
        self._open[number] = portfolio
        frontier = portfolio.choose()
        assert frontier is not None
        taken = _Taken(number, frontier, frontier.take(1))
        self._record(taken, perform(self._task(taken)))
        cases = range(len(claim.region.cases))
        if number in self._open and not self.outcome and (cell := frontier.strategy.first_cell()):
            steps, left = close_by_range(
                claim, cell, cases, self._deadline, self._options.is_packed
            )
            if not left:
                self._close(number, c.join(steps))
            elif steps:
                portfolio.open_with(steps, left)

    def _choose(self) -> _Taken | None:
        for number, portfolio in self._open.items():
            if frontier := portfolio.choose():
                self._open[number] = self._open.pop(number)  # to the back of the queue
                strategy, fair = frontier.strategy, -(-len(frontier.waiting) // self._options.jobs)
                count = min(max(fair, strategy.least_goals), strategy.most_goals)
                return _Taken(number, frontier, frontier.take(count))
        return None

    def _task(self, taken: _Taken) -> SearchTask[Any]:
        """Slices start short, so that easy cases end soon, and grow to repay their set-up."""
        frontier, goals = taken.frontier, [goal for _, goal in taken.slots]
        is_shared = bool(self._options.executor) or self._options.jobs > 1
        least = max(0.002, frontier.strategy.shortest_slice * (frontier.turns > 1))
        work = min(least + frontier.work / 2, frontier.strategy.longest_slice(goals[0], is_shared))
        memory, seed = tuple(frontier.memory), frontier.turns
        return SearchTask(
            frontier.strategy, goals, memory, work, self._deadline, seed, self._replay
        )

    def _record(self, taken: _Taken, done: list[GoalProgress]) -> None:
        number, frontier, slots = taken
        frontier.record(slots, done)
        claim = self._claims[number]
        for progress in done:
            self.cells += progress.cells
            self.work += progress.work
            if progress.point is not None and (
                not self.nearest or progress.slack < self.nearest[0]
            ):
                self.nearest = progress.slack, Impasse(number, claim, progress.point)
            if progress.findings:
                found = {a: replace(x, region=number) for a, x in progress.findings.items()}
                self.outcome = Outcome(findings=found, reason=ROUNDING)
        if self.outcome or number not in self._open:
            return
        if deciding := self._open[number].dead_end():
            stuck = deciding.stuck
            assert stuck is not None
            point = np.clip(claim.box[:, 0], -1e300, 1e300) if stuck.point is None else stuck.point
            reason = _reason(claim, stuck, deciding)
            self.outcome = Outcome(reason=reason, impasse=Impasse(number, claim, point))
        elif frontier.unfinished == 0 and frontier.proof_bytes > MOST_PROOF_BYTES:
            self.outcome = Outcome(reason=f"the proof would exceed {MOST_PROOF_BYTES >> 30} GB")
        elif frontier.unfinished == 0:
            self._close(number, frontier.proof())

    def _close(self, number: int, proof: c.Steps) -> None:
        self._proofs[number] = proof
        del self._open[number]


def _reason(claim: Claim, stuck: GoalProgress, frontier: Frontier) -> str:
    if source := stuck.out_of_range:
        layer = claim.network.layers[source - 1]
        place = layer.node or f"layer {source}"
        if layer.curve.has_domain:
            return f"{place} may be undefined or overflow: {_DOMAIN.format(layer.curve.name)}"
        if not claim.network.is_piecewise_linear:
            return f"{_overflow(claim)} at {place}"
    if stuck.out_of_range is not None:
        return _overflow(claim)
    if claim.is_rounded:
        return ROUNDING
    is_too_big = claim.network.is_rational and not frontier.strategy.is_complete
    return _TOO_BIG if is_too_big else _TOO_CLOSE


def _overflow(claim: Claim) -> str:
    return "a value may overflow" if claim.is_rounded else "values may exceed 2^200"


@np.errstate(all="ignore")
def is_blocked(claim: Claim, point: Floats) -> bool:
    """Whether errors within the budget at this one point would make it a counterexample. Rounding
    then leaves no proof, however finely the region is divided."""
    network, slacks = claim.network, Slacks(claim)
    point = into_sets(claim, point[:, None])[:, 0]
    by_case, run = slacks.by_case(point[:, None])
    cell = Cell(*np.zeros((len(Cell._fields), network.starts[-1])))
    cell.post_lower[:] = cell.post_upper[:] = np.concatenate(run.h)[:, 0]
    for source in reversed(range(1, len(network.widths))):  # each changes only its own values
        enclose_layer(claim, cell, source)
    budgets = np.split(cell.error[:, None], network.starts[1:-1])
    gradients = slacks.gradient(run, by_case.argmin(axis=0))
    errors = [-np.sign(g) * budget for g, budget in zip(gradients, budgets, strict=True)]
    return bool(slacks.by_case(point[:, None], errors)[0].min() < 0)
