"""The unfinished proof of one region: the steps so far, and the goals that remain."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from netproof.checker.claim import Claim
from netproof.model.certificate import Proof
from netproof.model.network import Floats
from netproof.search import tape
from netproof.search.goals import Goal, Lesson, Method, Progress, input_box

_LESSONS_KEPT = 1000
_CELL_BYTES_KEPT = 2**26  # past this, go depth first, which keeps few goals waiting


@dataclass(eq=False)
class Slot:
    """A goal's place in the tree."""

    goal: Goal | None
    steps: Proof | None = None
    children: list["Slot"] = field(default_factory=list)


class Frontier:
    def __init__(self, claim: Claim, first: Floats, method: Method) -> None:
        self.claim, self.method = claim, method
        self.box = input_box(first, claim.network.inputs)
        self._root = Slot(Goal(first, np.ones(len(claim.region.cases), np.bool_), method))
        self._most_waiting = _CELL_BYTES_KEPT // first.nbytes
        self.waiting = [self._root] if claim.region.cases else []
        self.unfinished = len(self.waiting)
        self.share_left = 1.0
        self.seconds = 0.0
        self.turns = 0
        self.stalls = 0  # cells in which splitting inputs came to nothing
        self.lessons = deque[Lesson](maxlen=_LESSONS_KEPT)

    def take(self, count: int) -> list[tuple[Slot, Goal]]:
        """The most suspect goals: in turn by least slack seen, and by lowest bound."""
        self.turns += 1
        if len(self.waiting) < self._most_waiting:
            key = "slack" if self.turns % 2 else "bound"
            self.waiting.sort(key=lambda slot: -getattr(slot.goal, key))
        taken = [self.waiting.pop() for _ in range(min(count, len(self.waiting)))]
        return [(slot, slot.goal) for slot in taken if slot.goal]

    def record(self, slot: Slot, goal: Goal, progress: Progress, keep_steps: bool) -> None:
        children = [Slot(child) for child in progress.goals]
        slot.goal = None
        if goal.method is Method.INPUTS:
            self.stalls += sum(child.method is Method.UNITS for child in progress.goals)
        self.lessons += progress.lessons
        if keep_steps:
            slot.steps, slot.children = progress.steps, children
        self.waiting += reversed(children)
        self.unfinished += len(children) - 1
        self.share_left += sum(child.share for child in progress.goals) - goal.share

    def proof(self) -> Proof:
        pieces, stack = [], [self._root]
        while stack:
            slot = stack.pop()
            pieces += [slot.steps] if slot.steps else []
            stack += reversed(slot.children)
        return tape.join(len(self.claim.net.units), pieces)
