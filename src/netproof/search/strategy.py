"""What the portfolio asks of a strategy, and what it gets back.

Effort is counted as *work*: an estimate in seconds, from the sizes of what was computed. It does
not depend on the clock, so neither does the course of a search on one core.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from netproof.checker.cell import Cell
from netproof.checker.claim import Claim
from netproof.model.certificate import Proof
from netproof.model.maps import Floats
from netproof.model.specification import Point
from netproof.model.verdict import Arithmetic, Counterexample
from netproof.search.options import Deadline

Findings = dict[Arithmetic, Counterexample]
Replay = Callable[[Claim, Point], Findings]  # trusted: it alone confirms a counterexample


class Goal(Protocol):
    """A cell that still has to be proved."""

    @property
    def share(self) -> float: ...  # of the region

    @property
    def slack(self) -> float: ...  # at a point of its parent

    @property
    def bound(self) -> float: ...  # on its parent


AnyGoal = TypeVar("AnyGoal", bound=Goal)


class Restart(NamedTuple):
    """Another way on from a goal, for when the first takes too long or loses its way."""

    goal: Goal
    after: float  # work


@dataclass
class GoalProgress:
    """Work on one goal. Its proof is `steps`, followed by the proofs of `goals` in order."""

    steps: Proof
    goals: Sequence[Goal] = ()
    cells: int = 0
    work: float = 0.0
    point: Floats | None = None  # the nearest to a counterexample that was seen
    slack: float = np.inf
    findings: Findings = field(default_factory=dict)
    memory: list[Any] = field(default_factory=list)  # to be given to this strategy's later tasks
    stalls: int = 0  # cells in which the strategy's own method came to nothing
    is_stuck: bool = False  # at `point` it can find neither a proof nor a counterexample
    is_lost: bool = False  # it is stuck only by its own choices, so a restart may help
    out_of_range: int | None = None  # the source that may be, if that is why it is stuck
    joints: Sequence[Proof] = ()  # steps that go just before the proofs of the first few goals
    restart: Restart | None = None  # in place of `goals`, which must be all that are open


@dataclass(frozen=True)
class SearchTask(Generic[AnyGoal]):
    """A slice of work on some goals. It is pure, so it can run anywhere, or twice."""

    strategy: "Strategy[AnyGoal]"
    goals: list[AnyGoal]
    memory: tuple[Any, ...]
    work: float  # after which it should pause
    deadline: Deadline
    seed: int
    replay: Replay


class Strategy(Generic[AnyGoal]):
    """One way to prove or refute a claim."""

    most_goals = 128  # in one task
    least_goals = 1  # that a task should get, even if other workers then get none
    most_waiting = 0  # goals up to which the most suspect go first; past that, the newest do
    shortest_slice = 0.0  # work, after the first glance
    proves = True
    is_complete = False  # whether no other strategy would get further where this one is stuck

    def __init__(self, claim: Claim) -> None:
        self.claim = claim

    def first_goal(self, cases: Sequence[int]) -> AnyGoal:
        raise NotImplementedError

    def first_cell(self) -> Cell | None:
        """The region's first cell, if the caller is to try the ranges of the outputs on it."""
        return None

    def longest_slice(self, goal: AnyGoal, is_shared: bool) -> float:
        return 0.3

    def advance(self, task: SearchTask[AnyGoal]) -> list[GoalProgress]:
        """Progress on the first few goals, and at least on one. May raise `TimeoutError`."""
        raise NotImplementedError


def perform(task: SearchTask[Any]) -> list[GoalProgress]:
    try:
        return task.strategy.advance(task)
    except TimeoutError:
        return []
