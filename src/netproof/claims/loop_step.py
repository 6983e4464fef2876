"""One step of a loop in discrete time, from any state, and the move from it to the next.

This is how Lean is told of a loop. Nothing in it depends on the number of steps or on where a run
starts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import NamedTuple

from netproof.claims.cases import class_failure
from netproof.claims.compiler import Compilation
from netproof.claims.facts import Fact, Facts
from netproof.claims.logic.disjuncts import Expansion
from netproof.claims.logic.formula import Formula, RowPool
from netproof.claims.logic.linear import ONE, Linear
from netproof.claims.logic.orders import Orders
from netproof.claims.logic.regions import cases_of
from netproof.claims.program import ENDING, OUTPUT, STATE, Node, keys_of
from netproof.claims.scopes import Scope
from netproof.claims.statement import Loop, StatedRegion, Statement, Term
from netproof.model.curve import Interval
from netproof.model.errors import InputError
from netproof.model.specification import Case
from netproof.runtimes.model import Model

NOW, LATER = 1, 2  # bits: a value depends on this step's state and disturbances, or on the next's


class StepCases(NamedTuple):
    """The ways in which each kind of condition fails. A row reads node n as output n."""

    outside: tuple[Case, ...]  # of `where`
    always: tuple[Case, ...]
    at_last: tuple[Case, ...]
    misses: tuple[Case, ...]  # of `eventually`: one, if the region has that
    moves: tuple[Case, ...]  # of the conditions with a prime


@dataclass(frozen=True)
class LoopStep:
    states: int
    disturbances: int
    nodes: Mapping[int, Node]  # by key, in an order in which they can run
    leaves: Mapping[int, int]  # of both steps, by key: a place in the state and the disturbances
    times: Mapping[int, int]  # by key; 0 for a constant
    following: tuple[Linear, ...]  # the next state
    cases: tuple[StepCases, ...]  # by region

    @staticmethod
    def of(statement: Statement, models: Sequence[Model], is_rounded: bool) -> "LoopStep":
        """With `is_rounded`, an order of a model's own outputs must survive binary32."""
        assert statement.loop is not None
        return _TwoSteps(statement, models, keeps_slack=False).step(statement.loop, is_rounded)

    def read_last(self, cases: StepCases) -> set[int]:
        """The keys of the nodes that these conditions need at the last step."""

        def keys(*kinds: tuple[Case, ...]) -> set[int]:
            return {~n for own in kinds for case in own for row in case for n, _ in row.outputs}

        now, moved = keys(cases.always, cases.at_last, cases.misses), keys(cases.moves)
        for key, node in reversed(list(self.nodes.items())):
            for needed in now, moved:
                if key in needed and key not in self.leaves:
                    needed.update(keys_of(node.stored))
        return now | {key for key in moved if self.times[key] == LATER}


class _FactsOfAnyState(Facts):
    def _of_node(self, node: Node) -> Fact:
        return Fact() if node.kind == STATE else super()._of_node(node)

    def _is_whole(self, key: int | None) -> bool:
        return not self._is_first_state(key) and super()._is_whole(key)

    def _ends(self, form: Linear) -> Interval | None:
        return None if any(map(self._is_first_state, form)) else super()._ends(form)

    def _is_first_state(self, key: int | None) -> bool:
        return key is not None and 0 <= key < len(self._boxes[0]) - self._period


class FromAnyState(Compilation):
    """No step is simplified by what is known of its state, so all steps have the same nodes."""

    def _new_facts(self) -> Facts:
        return self._further.facts(self.program.nodes, _FactsOfAnyState)


class _TwoSteps(FromAnyState):
    def step(self, loop: Loop, is_rounded: bool) -> LoopStep:
        count, parts = len(loop.state), self._statement.parts
        state = self.program.end_step([{i: ONE} for i in range(count)])
        now = self._step(loop, 0, state)
        own = [_unprimed(part, now) for part in parts]
        self._step(loop, 1, following := self._advanced(loop, 0, []))
        cases = tuple(
            first._replace(moves=_failures([c for c in part.conditions if c.has_prime], now))
            for first, part in zip(own, parts, strict=True)
        )
        if runs := self._endings.compared(range(len(self.program.nodes))):
            cases = tuple(self._on_scores(each, Orders(runs), is_rounded) for each in cases)
        leaves, times, width = dict[int, int](), dict[int, int](), len(loop.disturbances)
        for step, (time, forms) in enumerate([(NOW, state), (LATER, following)]):
            keys = [*keys_of(forms), *range(count + step * width, count + (step + 1) * width)]
            leaves |= {key: place for place, key in enumerate(keys)}
            times |= dict.fromkeys(keys, time)
        nodes = {~number: node for number, node in enumerate(self.program.nodes)}
        for key, node in nodes.items():
            if key not in times:
                times[key] = reduce(or_, (times[read] for read in keys_of(node.stored)), 0)
        forms = [nodes[key].stored[0] for key in keys_of(following)]
        return LoopStep(count, width, nodes, leaves, times, tuple(forms), cases)

    def _on_scores(self, cases: StepCases, orders: Orders, is_rounded: bool) -> StepCases:
        """With the lead that rules out ties after a model's ending. That makes a case wider, which
        is sound only for one that must not occur."""
        nodes = (node for node in self.program.nodes if node.kind not in (OUTPUT, ENDING))
        read = {~key for node in nodes for key in keys_of(node.stored)}
        read |= {n for case in cases.outside + cases.misses for row in case for n, _ in row.outputs}
        unsafe = cases.always, cases.at_last, cases.moves
        always, at_last, moves = (orders.sufficient_cases(own, is_rounded) for own in unsafe)
        is_order = read.isdisjoint(orders.scores) and not any(map(orders.row_beyond_order, unsafe))
        if not is_order or always is None or at_last is None or moves is None:
            raise InputError("one step needs more of a model's outputs than their order")
        return cases._replace(always=always, at_last=at_last, moves=moves)


def _unprimed(part: StatedRegion, now: Scope) -> StepCases:
    always = _ways([] if part.label is None else [class_failure(part, part.label, now, RowPool())])
    always += _failures([c for c in part.conditions if not c.has_prime], now)
    misses = _ways([now.failure(part.eventually, RowPool())] if part.eventually else [])
    return StepCases(_failures(part.where, now), always, _failures(part.at_last, now), misses, ())


def _failures(conditions: Sequence[Term], scope: Scope) -> tuple[Case, ...]:
    return _ways([scope.formula(condition, False, RowPool()) for condition in conditions])


def _ways(formulas: Sequence[Formula]) -> tuple[Case, ...]:
    return tuple(case for each in formulas for case in cases_of(each, Expansion(), RowPool()))
