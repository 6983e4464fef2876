"""The Taylor series of a plant's solution, by repeated Lie derivatives (Moore, 1966).

A disturbance may change at any instant, so each differentiation reads a copy of its own, as in the
series of Chen and Fliess. The slope at a kink is treated in the same way. Both are *signals*.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property, partial
from typing import NamedTuple

from netproof.claims.continuous.field import VectorField
from netproof.claims.continuous.nodes import (
    Formulas,
    PlantProgram,
    StepProgram,
    copied,
    reached,
    substituted,
)
from netproof.claims.functions import applied
from netproof.claims.logic.linear import ONE, Linear, constant, difference, negated, total
from netproof.claims.program import PRODUCT, Node, scaled
from netproof.model.errors import InputError
from netproof.model.network import Network

MAX_NODES = 20_000


class SeriesSignal(NamedTuple):
    """A disturbance; or the slope at a kink, which is 1 where `excess` is above 0, and else 0."""

    level: int  # of the differentiation that reads it
    disturbance: int | None
    excess: Linear


class Role(NamedTuple):
    """What an input of a Taylor step is."""

    kind: str  # "state", "held", "time", "remainder" or "signal"
    number: int = 0  # among those of its kind
    term: int = 0  # the first of the series that reads this average of a signal
    reader: int | str | None = None  # the one state that does, or the end that it is weighted to


class TaylorStep(NamedTuple):
    """Its outputs are how far each state that moves has come at the end of the step, and then each
    that is watched at the share of it that the input "time" gives."""

    network: Network
    roles: tuple[Role, ...]
    moving: tuple[int, ...]
    watched: tuple[int, ...]


class TaylorSeries:
    """`levels[k][i]` is the k-th derivative of state i, up to the remainder's. Its inputs are the
    state, then the held terms, then the signals."""

    def __init__(self, field: VectorField, order: int) -> None:
        self.field, self.order, self.program = field, order, Formulas()
        self.first_signal, self.signals = field.states + len(field.held), list[SeriesSignal]()
        self.levels: list[list[Linear]] = [[{i: ONE} for i in range(field.states)]]
        for level in range(1, order + 2):
            self.levels.append(self._differentiated(self.levels[-1], level))
        self.inputs = self.first_signal + len(self.signals)
        self.inexact = [i for i, form in enumerate(self.levels[-1]) if form]  # with a remainder
        self.guards = self.program.guards()
        self.kinks = [n for n, signal in enumerate(self.signals) if signal.disturbance is None]
        self._steps: dict[object, TaylorStep] = {}

    def _signal(self, signal: SeriesSignal) -> Linear:
        self.signals.append(signal)
        return {self.first_signal + len(self.signals) - 1: ONE}

    def _differentiated(self, forms: list[Linear], level: int) -> list[Linear]:
        field, program = self.field, self.program
        own = [self._signal(SeriesSignal(level, n, {})) for n in range(field.disturbances)]
        held: list[Linear] = [{i: ONE} for i in range(field.states, self.first_signal)]
        given = dict(enumerate([*self.levels[0], *own, *held]))
        rates = copied(field.program.nodes, field.rates + field.guards, program, given.__getitem__)
        slopes: dict[int, Linear] = {}

        def slope_of(form: Linear) -> Linear:
            return substituted({k: c for k, c in form.items() if k is not None}, slopes)

        for key in reached(program.nodes, forms):
            if key >= 0:
                slopes[key] = rates[key] if key < field.states else {}
                continue
            node = program.nodes[~key]
            inner, program.place = list(map(slope_of, node.operands)), node.place
            if node.kind == PRODUCT:
                slopes[key] = total(map(program.times, inner, node.operands[::-1]))
            else:
                slopes[key] = inner[0] and program.times(self._outer(node, key, level), inner[0])
            if len(program.nodes) > MAX_NODES:
                raise InputError(f"its Taylor series is past the limit of {MAX_NODES:,} values")
        return list(map(slope_of, forms))

    def _outer(self, node: Node, key: int, level: int) -> Linear:
        """The derivative of a curve in its argument z. The key is that of its value."""
        (z,), one, of = node.operands, constant(ONE), self.program.curve

        def above(kink: float) -> Linear:
            return self._signal(SeriesSignal(level, None, difference(z, constant(Fraction(kink)))))

        match node.kind:
            case "identity":
                return one
            case "sin":
                return of("cos", z)
            case "cos":
                return negated(of("sin", z))
            case "exp":
                return {key: ONE}
            case "log":
                return of("reciprocal", z)
            case "atan":
                return of("reciprocal", total([one, of("square", z)]))
            case "tanh":
                return difference(one, of("square", {key: ONE}))
            case "sqrt":
                return scaled(of("reciprocal", {key: ONE}), ONE / 2)
            case "reciprocal":
                return negated(of("square", {key: ONE}))
            case "square":
                return scaled(z, 2 * ONE)
            case "power":
                lower = applied(self.program, "^", [z, constant(Fraction(node.parameters[0]) - 1)])
                return scaled(lower, Fraction(node.parameters[0]))
            case "relu":
                return above(0)
            case "abs":
                return difference(scaled(above(0), 2 * ONE), one)
            case "clip":
                return difference(*map(above, node.parameters))
        raise AssertionError(f"{node.kind} has no derivative")

    @cached_property
    def boxed(self) -> tuple[list[int], list[int]]:
        """The states and the held terms that the remainder, a kink or a domain depends on."""
        forms = [*self.levels[-1], *self.guards, *(signal.excess for signal in self.signals)]
        keys, states = list[int](), self.field.states
        while (more := reached(self.program.nodes, forms)) != keys:
            keys = more
            forms += (level[i] for level in self.levels for i in keys if 0 <= i < states)
        inputs = sorted(key for key in keys if 0 <= key < self.first_signal)
        return [i for i in inputs if i < states], [i - states for i in inputs if i >= states]

    @cached_property
    def bounding(self) -> Network:
        """Each level for the boxed states, the last for those with a remainder, and each kink's
        excess."""
        forms = [level[i] for level in self.levels[1:] for i in self.boxed[0]]
        forms += (self.levels[-1][i] for i in self.inexact)
        forms += (self.signals[n].excess for n in self.kinks)
        program = PlantProgram()
        own = copied(self.program.nodes, forms + self.guards, program, lambda key: {key: ONE})
        return program.network(self.inputs, own[: len(forms)])

    def step(self, length: Fraction, watched: tuple[int, ...]) -> TaylorStep:
        if (length, watched) not in self._steps:
            self._steps[length, watched] = _StepBuilder(self).built(length, watched)
        return self._steps[length, watched]


class _StepBuilder:
    """The k-th term of the series is its level averaged over the k instants at which it reads
    signals. Where a level is affine in those, that is the level at their averages. Any other part
    is continuous in them, so its average is its value at signals of its own."""

    def __init__(self, series: TaylorSeries) -> None:
        self._series, self._program, self._roles = series, StepProgram(), dict[Role, int]()
        nodes, self._degrees = series.program.nodes, dict[int | None, int]({None: 0})
        for key in reached(nodes, (form for level in series.levels for form in level)):
            self._degrees[key] = (
                self._degree(nodes[~key]) if key < 0 else key >= series.first_signal
            )

    def _degree(self, node: Node) -> int:
        """In the signals; or any number above 1, if it is not affine in them."""
        degrees = [max((self._degrees[key] for key in form), default=0) for form in node.operands]
        return sum(degrees) * (1 if node.kind in (PRODUCT, "identity") else 2)

    def built(self, length: Fraction, watched: Sequence[int]) -> TaylorStep:
        series, program = self._series, self._program
        levels = [self._averaged(k) for k in range(1, series.order + 1)]
        shares = [length**k / math.factorial(k) for k in range(1, series.order + 1)]
        terms = [list(map(scaled, own, shares)) for own in zip(*levels, strict=True)]
        for i in series.inexact:
            terms[i].append(self._input(Role("remainder", series.inexact.index(i))))
        moving = tuple(i for i, own in enumerate(terms) if any(own))
        outputs, watched = [total(terms[i]) for i in moving], [i for i in watched if i in moving]
        for i in watched:  # by Horner's rule
            outputs.append({})
            for term in reversed(terms[i]):
                outputs[-1] = program.times(self._input(Role("time")), total([term, outputs[-1]]))
        network = program.network(len(self._roles), outputs)
        return TaylorStep(network, tuple(self._roles), moving, tuple(watched))

    def _averaged(self, k: int) -> list[Linear]:
        copy, level = partial(copied, self._series.program.nodes), self._series.levels[k]
        self._program.is_higher = k > 1
        affine = [{key: c for key, c in f.items() if self._degrees[key] <= 1} for f in level]
        found = copy(affine, self._program, partial(self._given, k, None))
        for i, rest in enumerate(map(difference, level, affine)):
            found[i] = total([found[i], *copy([rest], self._program, partial(self._given, k, i))])
        return found

    def _given(self, k: int, owner: int | None, key: int) -> Linear:
        """In the first two terms a disturbance has only two averages: one weighted towards the
        start of the step and one towards its end, whose mean is the plain one."""
        series, states = self._series, self._series.field.states
        if (number := key - series.first_signal) < 0:
            return self._input(Role("state", key) if key < states else Role("held", key - states))
        level, disturbance, _ = series.signals[number]
        if k > 2 or owner is not None or disturbance is None:
            return self._input(Role("signal", number, k, owner))
        early, late = (
            self._input(Role("signal", disturbance, 1, end)) for end in ("early", "late")
        )
        return scaled(total([early, late]), ONE / 2) if k == 1 else late if level == 1 else early

    def _input(self, role: Role) -> Linear:
        return {self._roles.setdefault(role, len(self._roles)): ONE}
