"""One strategy's unfinished proof of one region: the steps so far, and the goals that remain."""

import pickle
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from netproof.formats.spool import Spool, SpoolSpan
from netproof.model import certificate as c
from netproof.search.strategy import Goal, GoalProgress, Restart, Strategy

MOST_PROOF_BYTES = 2**32
_MEMORY_KEPT = 1000
_BYTES_IN_MEMORY = 2**23  # later steps go to a temporary file
_BYTES_IN_A_PIECE = 2**20


@dataclass(eq=False, slots=True)
class Slot:
    """A goal's place in the list of steps."""

    goal: Goal | None
    steps: bytes | SpoolSpan | None = None
    following: "Slot | None" = None
    attempt: int = 0  # how many restarts came before it


class Frontier:
    def __init__(
        self, strategy: Strategy[Any], cases: Sequence[int], opening: Sequence[c.Proof] = ()
    ) -> None:
        """`opening` closes the cases that are not listed."""
        self.strategy = strategy
        self.memory = deque[Any](maxlen=_MEMORY_KEPT)
        self.waiting = [Slot(strategy.first_goal(cases))]
        self.unfinished = 1
        self.share_left = 1.0
        self.work = 0.0
        self.turns = self.stalls = self.proof_bytes = 0
        self.stuck: GoalProgress | None = None
        self._attempt = 0
        self._restart: tuple[Slot, Restart] | None = None  # with the work after which it is due
        self._spool: Spool | None = None
        self._variables = strategy.claim.network.starts[-1]
        steps = c.join([c.no_steps(self._variables), *opening])
        self._first = Slot(None, _packed(steps), self.waiting[0])

    def take(self, count: int) -> list[tuple[Slot, Goal]]:
        """The most suspect goals: in turn by least slack seen, and by lowest bound. Where too many
        wait, the newest, which goes depth first."""
        self.turns += 1
        if len(self.waiting) < self.strategy.most_waiting:
            key = "slack" if self.turns % 2 else "bound"
            self.waiting.sort(key=lambda slot: -getattr(slot.goal, key))
        taken = [self.waiting.pop() for _ in range(min(count, len(self.waiting)))]
        return [(slot, slot.goal) for slot in taken if slot.goal]

    def record(self, taken: list[tuple[Slot, Goal]], done: list[GoalProgress]) -> None:
        self.work += sum(progress.work for progress in done)
        if taken and taken[0][0].attempt < self._attempt:
            return
        self.waiting += [slot for slot, _ in reversed(taken[len(done) :])]
        for (slot, goal), progress in reversed(list(zip(taken, done, strict=False))):
            slot.goal, slot.steps = None, self._kept(progress.steps)
            for n, child in reversed(list(enumerate(progress.goals))):
                self.waiting.append(own := Slot(child, None, slot.following, self._attempt))
                if self.proof_bytes <= MOST_PROOF_BYTES:
                    has_joint = n < len(progress.joints)
                    slot.following = (
                        Slot(None, _packed(progress.joints[n]), own) if has_joint else own
                    )
            self.unfinished += len(progress.goals) - 1
            self.share_left += sum(child.share for child in progress.goals) - goal.share
            self.stalls += progress.stalls
            self.memory += progress.memory
            self.stuck = self.stuck or (progress if progress.is_stuck else None)
            if again := progress.restart:
                self._restart = slot, again._replace(after=self.work + again.after)
        if self._restart and self.unfinished:
            slot, again = self._restart
            if self.stuck.is_lost if self.stuck else self.work > again.after:
                self._start_again(slot, again.goal)
        if self.stuck:
            for slot in self.waiting:
                slot.goal = None  # other strategies go on, and may need the memory

    def _start_again(self, last: Slot, goal: Goal) -> None:
        """Drop all that follows a slot. Tasks that are still running on it will be ignored."""
        self._attempt, self._restart, self.stuck, self.stalls = self._attempt + 1, None, None, 0
        last.following = Slot(goal, attempt=self._attempt)
        self.waiting, self.unfinished, self.share_left = [last.following], 1, goal.share
        self.memory.clear()

    def _kept(self, steps: c.Proof) -> bytes | SpoolSpan | None:
        if not len(steps.steps):
            return None
        packed = _packed(steps)
        self.proof_bytes += len(packed)
        if self.proof_bytes <= _BYTES_IN_MEMORY:
            return packed
        self._spool = self._spool or Spool()
        return self._spool.add(packed) if self.proof_bytes <= MOST_PROOF_BYTES else None

    def proof(self) -> c.Steps:
        kept, slot = list[bytes | SpoolSpan](), cast(Slot | None, self._first)
        while slot:
            kept += [] if slot.steps is None else [slot.steps]
            slot = slot.following
        proof = c.LongProof(partial(_pieces, kept, self._spool, self._variables))
        return proof if self._spool else proof.whole()


def _packed(proof: c.Proof) -> bytes:
    """Far smaller and quicker than the arrays themselves, when there is only a step or two."""
    pools = proof.steps, proof.indices, proof.numbers, proof.hints, proof.slopes
    return pickle.dumps((*(pool.tobytes() for pool in pools), proof.exact))


def _pieces(
    kept: list[bytes | SpoolSpan], spool: Spool | None, variables: int
) -> Iterator[c.Proof]:
    some, size = list[Any](), 0
    for count, steps in enumerate(kept, start=1):
        packed = steps if isinstance(steps, bytes) else cast(Spool, spool).read(steps)
        some.append(pickle.loads(packed))
        if (size := size + len(packed)) > _BYTES_IN_A_PIECE or count == len(kept):
            *pools, exact = zip(*some, strict=True)
            kinds = np.int32, np.int32, np.float64, np.uint8, np.float16
            rows, indices, numbers, hints, slopes = map(np.frombuffer, map(b"".join, pools), kinds)
            hints = hints.reshape(-1, c.hint_bytes(variables))
            yield c.Proof(rows.reshape(-1, 3), indices, numbers, hints, sum(exact, ()), slopes)
            some, size = [], 0
