"""The vector field of a loop: its derivative, parted from the values that are held for a period."""

import graphlib
from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum

from netproof.claims.continuous.nodes import Formulas
from netproof.claims.facts import Facts
from netproof.claims.functions import applied
from netproof.claims.logic import linear
from netproof.claims.logic.linear import ONE, Linear
from netproof.claims.numbers import parse_number
from netproof.claims.program import Node
from netproof.claims.statement import Kind, Loop, Statement, Symbol, Term
from netproof.claims.syntax import CHOICES, Tree, call_of, is_number
from netproof.model.clock import notice_time
from netproof.model.errors import InputError, naming, quoted

_ANYTHING = -ONE * 2**600, ONE * 2**600  # so wide that `Facts` forgets it


class _Pace(IntEnum):
    NUMBER = 0  # made of numbers alone
    HELD = 1  # the same all through a period
    MOVING = 2


class VectorField:
    """Its inputs are the state, then the disturbances, then the `held` terms. Those are the largest
    parts of the derivative that cannot change within a period, so they alone may jump."""

    def __init__(self, loop: Loop, definitions: Sequence[Term]) -> None:
        self.states, self.disturbances = len(loop.state), len(loop.disturbances)
        self.program, self.held = Formulas(), list[Term]()
        self._constant_states = constant_states(loop)
        self._places: dict[str, int] = {}  # of the held terms, by their trees
        self._paces: dict[int, _Pace] = {}  # these two are by definition
        self._values: dict[int, Linear] = {}
        used = [s.number for s in symbols_in(loop.next, definitions) if s.kind is Kind.DEFINED]
        needs = {number: _defined_in(definitions[number]) for number in used}
        for number in graphlib.TopologicalSorter(needs).static_order():
            term = definitions[number]
            self._paces[number] = self._pace(term.tree, term)
            if self._paces[number] is not _Pace.HELD:
                self._values[number] = self._of(term)
        self.rates = list(map(self._of, loop.next))
        self.guards = self.program.guards()

    def _of(self, term: Term) -> Linear:
        notice_time()
        self.program.place = f"{term.key}: {quoted(term.text)}"
        with naming(self.program.place):
            return self._value(term.tree, term)

    def _pace(self, tree: Tree, term: Term) -> _Pace:
        if not isinstance(tree, str):
            is_plain = tree[0] not in CHOICES and not call_of(str(tree[0]))
            least = _Pace.NUMBER if is_plain else _Pace.HELD
            return max([least, *(self._pace(part, term) for part in tree[1:])])
        if is_number(tree):
            return _Pace.NUMBER
        kind, number = term.uses[tree].symbol
        if kind is Kind.DEFINED:
            return self._paces[number]
        moves = kind is Kind.DISTURBANCE or (
            kind is Kind.STATE and number not in self._constant_states
        )
        return _Pace.MOVING if moves else _Pace.HELD

    def _value(self, tree: Tree, term: Term) -> Linear:
        if self._pace(tree, term) is _Pace.HELD:
            return self._held(tree, term)
        if isinstance(tree, str):
            if is_number(tree):
                return linear.constant(parse_number(tree))
            kind, number = term.uses[tree].symbol
            if kind is Kind.DEFINED:
                return self._values[number]
            return {number + self.states * (kind is Kind.DISTURBANCE): ONE}
        operator, first, *sides = str(tree[0]), *tree[1:]
        if operator in ("if", "pick") and self._pace(first, term) is not _Pace.MOVING:
            places = range(len(sides))
            flags = ([operator, first, *(str(int(n == own)) for n in places)] for own in places)
            pairs = zip(flags, sides, strict=True)
            return linear.total(self._value(["*", flag, side], term) for flag, side in pairs)
        if operator in CHOICES:
            raise InputError(
                f"{operator} may make the derivative jump within a period; let it choose by the "
                "model's outputs alone, or use abs, min, max, clip or tanh"
            )
        if call := call_of(operator):
            raise InputError(
                f"the network {call[0]} reads values that change within a period, which a "
                "derivative cannot take; give it the model's inputs and outputs, or use next"
            )
        return applied(self.program, operator, [self._value(part, term) for part in tree[1:]])

    def _held(self, tree: Tree, term: Term) -> Linear:
        if repr(tree) not in self._places:
            self._places[repr(tree)] = len(self.held)
            uses = {word: term.uses[word] for word in _words(tree)}
            self.held.append(replace(term, tree=tree, uses=uses))
        return {self.states + self.disturbances + self._places[repr(tree)]: ONE}


def constant_states(loop: Loop) -> set[int]:
    """Those whose derivative is written as 0."""
    words = ((i, term.tree) for i, term in enumerate(loop.next) if isinstance(term.tree, str))
    return {i for i, word in words if is_number(word) and not parse_number(word)}


def lasting_facts(statement: Statement, nodes: Sequence[Node], copies: int) -> Facts:
    """Those that are true at any time, where the inputs are so many copies of the state and the
    disturbances, and then further disturbances. Only a constant state keeps its bounds."""
    loop = statement.loop
    assert loop is not None
    fixed, width = constant_states(loop), len(loop.state) + len(loop.disturbances)
    boxes = (
        [ends if i in fixed else _ANYTHING for i, ends in enumerate(part.box)]
        + loop.disturbance_box
        for part in statement.parts
    )
    whole = [n * width + i for n in range(copies) for i in fixed & {*statement.integers}]
    return Facts(nodes, [box * copies for box in boxes], whole, len(loop.disturbances))


def symbols_in(terms: Sequence[Term], definitions: Sequence[Term]) -> list[Symbol]:
    """All that the terms use, through any definitions."""
    found, waiting = set[Symbol](), list(terms)
    while waiting:
        found |= (new := {use.symbol for use in waiting.pop().uses.values()} - found)
        waiting += (definitions[symbol.number] for symbol in new if symbol.kind is Kind.DEFINED)
    return sorted(found)


def _defined_in(term: Term) -> list[int]:
    return [symbol.number for symbol, _ in term.uses.values() if symbol.kind is Kind.DEFINED]


def _words(tree: Tree) -> list[str]:
    if isinstance(tree, str):
        return [] if is_number(tree) else [tree]
    return [word for part in tree[1:] for word in _words(part)]
