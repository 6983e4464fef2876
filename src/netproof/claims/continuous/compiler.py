"""From a loop in continuous time, and a discretisation of it, to a graph and its cases.

Each sub-step is a Taylor step whose remainder and signals are further inputs. One more input, which
all steps share, is the time within a step. Further cases keep each step within the boxes for which
its remainder was bounded.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate, islice

import numpy as np

from netproof.checker.claim import Rejected
from netproof.claims.cases import Cases
from netproof.claims.compiler import Compilation
from netproof.claims.continuous.conditions import When, breakable
from netproof.claims.continuous.enclosure import Substeps
from netproof.claims.continuous.field import lasting_facts, symbols_in
from netproof.claims.continuous.series import Role, TaylorSeries
from netproof.claims.facts import Facts
from netproof.claims.graph_inputs import FurtherInputs
from netproof.claims.layers import PERIOD, SUBSTEP, require_room
from netproof.claims.logic import linear
from netproof.claims.logic.boxes import Box
from netproof.claims.logic.linear import ONE, ZERO, Linear
from netproof.claims.scopes import Scope
from netproof.claims.statement import NEVER, Kind, Loop, Statement, Symbol, Term
from netproof.model.curve import Interval
from netproof.model.discretisation import Breach, Discretisation
from netproof.model.maps import Floats
from netproof.model.rounding import double_above, double_below
from netproof.model.specification import Point, Region
from netproof.runtimes.model import Model


class Outline(Compilation):
    """With no discretisation yet. It has every term and condition, on a state that stands still,
    and a case that every point meets, so that nothing can be proved of it."""

    def _new_facts(self) -> Facts:
        """No choice may be settled by the first state, or what it hides would be left out."""
        return lasting_facts(self._statement, self.program.nodes, 1)

    def loop(self, loop: Loop, lengths: Sequence[int], must_return: bool) -> list[Region]:
        return super().loop(loop, [1] * len(lengths), must_return)

    def _advanced(self, loop: Loop, step: int, lengths: Sequence[int]) -> list[Linear]:
        now = self._scopes[step]
        for term in loop.next:
            now.of(term)
        return self.program.end_step(state_in(now, loop))

    def _further_inputs(self, region: int, last: int) -> FurtherInputs:
        cases = self.cases[region]  # one that claims nothing is left to be refused
        cases.require([NEVER] * bool(cases.violated_conditions), self._scopes[0], 0)
        return super()._further_inputs(region, last)


class Discretised(Compilation):
    """It raises `Rejected` unless the discretisation is sound."""

    def __init__(
        self,
        series: TaylorSeries,
        chosen: Discretisation,
        statement: Statement,
        models: Sequence[Model],
        *settings: bool,
    ) -> None:
        self._series, self._chosen = series, chosen
        self._boxes = [list(part.box) for part in statement.parts]  # of all the graph's inputs
        self._firsts = [0, *accumulate(chosen.substeps)]  # the first sub-step of each period
        self._signals: list[Floats] = []  # by region, [sub-steps, signals, 2]
        self._shared_inputs: dict[object, Linear] = {}
        super().__init__(statement, models, *settings)
        watched = symbols_in(self._watched_terms(), self._shared.definitions)
        self._watched = tuple(symbol.number for symbol in watched if symbol.kind is Kind.STATE)

    def _new_facts(self) -> Facts:
        return Facts(self.program.nodes, self._boxes, self._statement.integers)

    def _watched_terms(self) -> list[Term]:
        return [term for cases in self.cases for term in _moving(cases.part.conditions)]

    def loop(self, loop: Loop, lengths: Sequence[int], must_return: bool) -> list[Region]:
        chosen, (states, held) = self._chosen, self._series.boxed
        if len(chosen.substeps) != max(lengths):
            raise Rejected("its discretisation has another number of periods than the claim")
        counts = [self._substeps_in(length) for length in lengths]
        steps = len(lengths), max(counts)
        shapes = [(len(lengths), max(lengths), len(held), 2), *[(*steps, len(states), 2)] * 2]
        boxes = chosen.held, chosen.starts, chosen.tubes, chosen.remainders
        if [each.shape for each in boxes] != [*shapes, (*steps, len(self._series.inexact), 2)]:
            raise Rejected("its discretisation does not fit the claim's plant")
        if not all(np.isfinite(b).all() and (b[..., 0] <= b[..., 1]).all() for b in boxes):
            raise Rejected("a box of its discretisation is empty or infinite")
        whole = self._series.step(loop.period or ZERO, self._watched).network
        require_room(max(counts), whole, "sub-steps of this plant")
        self._signals = [self._checked(loop, n, count) for n, count in enumerate(counts)]
        return super().loop(loop, lengths, must_return)

    def _substeps_in(self, periods: int) -> int:
        return self._firsts[periods]

    def _checked(self, loop: Loop, region: int, count: int) -> Floats:
        """The bounds on the signals of a region's sub-steps, once those are seen to be sound."""
        chosen, period = self._chosen, loop.period or ZERO
        each = ((k, part) for k, parts in enumerate(chosen.substeps) for part in range(parts))
        places = list(islice(each, count))
        ends = [_outward(self._disturbance_box(loop, *place)) for place in places]
        steps = Substeps(
            self._series,
            [period / chosen.substeps[k] for k, _ in places],
            chosen.held[region, [k for k, _ in places]],
            np.array(ends).reshape(count, len(loop.disturbances), 2),
        )
        tubes = chosen.tubes[region, :count]
        given = chosen.starts[region, :count], tubes, chosen.remainders[region, :count]
        if len(faulty := np.flatnonzero(~steps.are_sound(*given))):
            name, (k, _) = self.cases[region].part.name, places[faulty[0]]
            raise Rejected(f"its enclosure or its remainder is too small in period {k} of {name}")
        return steps.signals_in(tubes)

    def _disturbance_box(self, loop: Loop, period: int, part: int) -> Box:
        return loop.disturbance_box

    def _further_inputs(self, region: int, last: int) -> FurtherInputs:
        own = self._boxes[region][len(self.cases[region].part.box) :]
        return FurtherInputs(own, (), self._statement.integers, ())

    def _input(self, by_region: Sequence[Interval]) -> Linear:
        """A new input of the graph, with these bounds."""
        if len({end for ends in by_region for end in ends}) == 1:
            return linear.constant(by_region[0][0])
        for box, ends in zip(self._boxes, by_region, strict=True):
            box.append(ends)
        return {len(self._boxes[0]) - 1: ONE}

    def _shared_input(self, name: object, ends: Interval) -> Linear:
        """No case is about two instants between samples, so one input serves them all."""
        if name not in self._shared_inputs:
            self._shared_inputs[name] = self._input([ends] * len(self.cases))
        return self._shared_inputs[name]

    def _disturbance(self, loop: Loop, step: int, number: int) -> Linear:
        value = self._input([self._disturbance_box(loop, step, 0)[number]] * len(self.cases))
        self._disturbed_inputs |= {key: (step, -1, number) for key in value if key is not None}
        return self.program.curve("identity", value)

    def _advanced(self, loop: Loop, step: int, lengths: Sequence[int]) -> list[Linear]:
        series, chosen, now = self._series, self._chosen, self._scopes[step]
        taylor = series.step((loop.period or ZERO) / chosen.substeps[step], self._watched)
        active = [n for n, length in enumerate(lengths) if step < length]
        held = list(map(now.factor_of, series.field.held))
        state, first = state_in(now, loop), self._firsts[step]
        if step in lengths:
            state = self._parked(state, active, first)
        for n in active:
            own = [held[i] for i in series.boxed[1]]
            self.cases[n].require_within(own, _exact(chosen.held[n, step]), step)
        for at in range(first, self._substeps_in(step + 1)):
            for n in active:
                own = [state[i] for i in series.boxed[0]]
                self.cases[n].require_within(own, _exact(chosen.starts[n, at]), step)
            known = {"state": state, "held": held}
            inputs = [
                known[role.kind][role.number] if role.kind in known else self._free(role, step, at)
                for role in taylor.roles
            ]
            self.program.place = SUBSTEP if at > first else PERIOD
            changes = self.program.plant(taylor.network, inputs or [{}])
            within = _moved(state, taylor.watched, changes[len(taylor.moving) :])
            instant = self._instant(loop, now, within, step, at - first)
            for n in active:
                self._require_within_step(self.cases[n], instant, step, at - first)
            state = self.program.end_step(_moved(state, taylor.moving, changes))
        return state

    def _parked(self, state: list[Linear], active: list[int], at: int) -> list[Linear]:
        """In the regions that go on, the same state. The others might blow up after their last
        period, so they move to the middle of a box that goes on."""
        boxes = zip(self._series.boxed[0], self._chosen.starts[active[0], at], strict=True)
        is_active, parked = [n in active for n in range(len(self.cases))], list(state)
        gate = self._input([(ONE * own,) * 2 for own in is_active])
        for i, ends in boxes:
            place = self._input(
                [(ZERO if own else Fraction(ends.mean()),) * 2 for own in is_active]
            )
            parked[i] = linear.total([self.program.times(gate, state[i]), place])
        return parked

    def _free(self, role: Role, period: int, at: int) -> Linear:
        """A region whose last period has passed keeps each of these at 0."""
        if role.kind == "time":
            return self._time()
        is_signal, by_region = role.kind == "signal", list[Interval]()
        for signals, remainders in zip(self._signals, self._chosen.remainders, strict=True):
            box = (signals if is_signal else remainders)[at] if at < len(signals) else None
            by_region += [(ZERO, ZERO)] if box is None else _exact(box[[role.number]])
        value = self._input(by_region)
        if is_signal and (signal := self._series.signals[role.number]).disturbance is not None:
            own = period, at - self._firsts[period], signal.disturbance
            self._disturbed_inputs |= {k: own for k in value if k is not None and role.term == 1}
        return value

    def _time(self) -> Linear:
        return self._shared_input("time", (ZERO, ONE))

    def _instant(
        self, loop: Loop, now: Scope, state: list[Linear], period: int, part: int
    ) -> Scope:
        """Of the state, only those values are right that the watched terms read."""

        def disturbance(number: int) -> Linear:
            ends = self._disturbance_box(loop, period, part)[number]
            return self._shared_input((number, ends), ends)

        return now.holding(state, disturbance)

    def _require_within_step(self, cases: Cases, instant: Scope, period: int, part: int) -> None:
        cases.require(_moving(cases.part.conditions), instant, period, part)


class BrokenRun(Discretised):
    """The claim that a condition is false on the one run that starts at the statement's point."""

    def __init__(
        self,
        breach: Breach,
        series: TaylorSeries,
        chosen: Discretisation,
        statement: Statement,
        models: Sequence[Model],
        *settings: bool,
    ) -> None:
        term, self._when = breakable(statement.parts[0], models[0].outputs)[breach.condition]
        self._breach, self._failure = breach, replace(term, tree=["not", term.tree])
        pairs = zip(chosen.substeps, breach.disturbances, strict=False)
        if any(count % len(parts) for count, parts in pairs):
            raise Rejected("a disturbance changes within a sub-step")
        super().__init__(series, chosen, statement, models, *settings)

    def _watched_terms(self) -> list[Term]:
        return [self._failure] * (self._breach.instant.denominator > 1)

    def loop(self, loop: Loop, lengths: Sequence[int], must_return: bool) -> list[Region]:
        return super().loop(loop, [math.ceil(self._breach.instant)], must_return)

    def _substeps_in(self, periods: int) -> int:
        return min(
            self._firsts[periods], substeps_until(self._breach.instant, self._chosen.substeps)
        )

    def _disturbance_box(self, loop: Loop, period: int, part: int) -> Box:
        parts: Sequence[Point] = self._breach.disturbances[period]
        own = parts[part and part * len(parts) // self._chosen.substeps[period]]
        return [(value, value) for value in own]

    def _time(self) -> Linear:
        return linear.constant(self._breach.instant * self._chosen.substeps[-1] % 1)

    def _require(self, cases: Cases, step: int, is_last: bool, must_return: bool) -> None:
        if not step:
            cases.start(self._scopes[0])
            start = cases.part.box[0][0]  # a case, in case the condition is false by its form
            cases.require_within([{0: ONE}], [(start - 1, start + 1)], step)
        if step == self._breach.instant or self._when is When.SOME:
            cases.require([self._failure], self._scopes[step - (self._when is When.NEXT)], step)

    def _require_within_step(self, cases: Cases, instant: Scope, period: int, part: int) -> None:
        share = self._breach.instant - period
        if 0 < share < 1 and part == math.floor(share * self._chosen.substeps[period]):
            cases.require([self._failure], instant, period, part)


def substeps_until(instant: Fraction, substeps: Sequence[int]) -> int:
    """How many are needed to reach an instant, in periods: with the one in which it lies."""
    whole, share = divmod(instant, 1)
    return sum(substeps[:whole]) + (math.floor(share * substeps[whole]) + 1 if share else 0)


def state_in(scope: Scope, loop: Loop) -> list[Linear]:
    return [scope.value(Symbol(Kind.STATE, i)) for i in range(len(loop.state))]


def _moving(conditions: Sequence[Term]) -> list[Term]:
    """Those that can change between two samples. A prime makes one about the samples alone."""
    return [c for c in conditions if c.kinds & {Kind.STATE, Kind.DISTURBANCE} and not c.has_prime]


def _moved(state: list[Linear], places: Sequence[int], changes: Sequence[Linear]) -> list[Linear]:
    by_place = dict(zip(places, changes, strict=False))
    return [linear.total([value, by_place.get(i, {})]) for i, value in enumerate(state)]


def _exact(box: Floats) -> Box:
    return [(Fraction(low), Fraction(high)) for low, high in box.tolist()]


def _outward(box: Box) -> list[tuple[float, float]]:
    return [(double_below(low), double_above(high)) for low, high in box]
