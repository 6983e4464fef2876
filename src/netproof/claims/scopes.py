"""The values of terms and the truth of conditions, in one run or at one step."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

from netproof.claims.choices import Chooser
from netproof.claims.facts import Facts
from netproof.claims.functions import applied, pi
from netproof.claims.logic import linear
from netproof.claims.logic.formula import Formula, RowPool, joined
from netproof.claims.logic.linear import Linear
from netproof.claims.numbers import parse_number
from netproof.claims.program import Program, keys_of, scaled
from netproof.claims.statement import USE_VERSION_2, Kind, Symbol, Term, Use
from netproof.claims.syntax import CHOICES, CONNECTIVES, RELATIONS, Tree, call_of, is_number
from netproof.model.clock import notice_time
from netproof.model.errors import InputError, naming, quoted
from netproof.model.specification import Ball

_MOST_WAYS = 32  # comparisons or disjuncts that one comparison with abs, min or max may become
_OPPOSITE = {"<=": ">", "<": ">=", ">=": "<", ">": "<=", "=": "!=", "==": "!=", "!=": "="}
_number = lru_cache(maxsize=1024)(parse_number)  # each step of a loop has the same ones


class SharedByScopes(NamedTuple):
    """What all the scopes of a claim share. `call` gives a network's outputs, by its name."""

    program: Program
    facts: Facts
    choices: Chooser
    definitions: Sequence[Term]
    call: Callable[[str, list[Linear]], list[Linear]]


class Scope:
    """Values are worked out when they are first needed. `given` has those of the inputs, the
    state and the disturbances, `run` gives the outputs, and `probability` one of those made
    from them."""

    def __init__(
        self,
        shared: SharedByScopes,
        given: Callable[["Scope", Symbol], Linear],
        run: Callable[["Scope"], list[Linear]],
        probability: Callable[[list[Linear], int], Linear],
    ) -> None:
        self._program, self._facts, self._choices, self._definitions, self._call = shared
        self._shared = shared
        self._given, self._run, self._probability = given, run, probability
        self.values: dict[Symbol, Linear] = {}
        self.later = self  # what a prime refers to

    @cached_property
    def outputs(self) -> list[Linear]:
        outputs = self._run(self)
        self.values |= {Symbol(Kind.OUTPUT, n): output for n, output in enumerate(outputs)}
        return outputs

    def holding(self, state: Sequence[Linear], disturbance: Callable[[int], Linear]) -> "Scope":
        """A later instant of the same period, at which the model has not run again."""

        def given(_: Scope, symbol: Symbol) -> Linear:
            return self.value(symbol) if symbol.kind is Kind.INPUT else disturbance(symbol.number)

        def probability(_: list[Linear], number: int) -> Linear:
            return self.value(Symbol(Kind.PROBABILITY, number))

        later = Scope(self._shared, given, lambda _: self.outputs, probability)
        later.values |= {Symbol(Kind.STATE, i): form for i, form in enumerate(state)}
        return later

    def value(self, symbol: Symbol) -> Linear:
        if symbol not in self.values:
            if symbol.kind is Kind.DEFINED:
                self._define(symbol)
            elif symbol.kind is Kind.OUTPUT:
                return self.outputs[symbol.number]
            elif symbol.kind is Kind.PROBABILITY:
                outputs, self._program.place = self.outputs, f"p{symbol.number}"
                self.values[symbol] = self._probability(outputs, symbol.number)
            elif symbol.kind is Kind.CONSTANT:
                self.values[symbol] = pi(self._program)
            else:
                self.values[symbol] = self._given(self, symbol)
        return self.values[symbol]

    def _define(self, symbol: Symbol) -> None:
        """What it uses goes first, without recursion, since chains of definitions can be long."""
        waiting = [symbol]
        while waiting:
            term = self._definitions[waiting[-1].number]
            own = (used for used, is_primed in term.uses.values() if not is_primed)
            if missing := [s for s in own if s.kind is Kind.DEFINED and s not in self.values]:
                waiting += missing
            elif (ready := waiting.pop()) not in self.values:
                self.values[ready] = self.of(term)

    def of(self, term: Term) -> Linear:
        words = self._words(term)
        with naming(self._program.place):
            return self._program.shortened(self._worked_out(term.tree, words))

    def factor_of(self, term: Term) -> Linear:
        """Its value, as a unit that the search narrows."""
        return self._program.curve("factor", self.of(term))

    def formula(self, condition: Term, true: bool, rows: RowPool) -> Formula:
        """The formula that says the condition is true, or that it is false."""
        words = self._words(condition)

        opened = partial(_below_zero, self._program, partial(self.below_zero, rows=rows))
        with naming(self._program.place):
            return self._formula(condition.tree, true, words, opened)

    def failure(self, conditions: Sequence[Term], rows: RowPool) -> Formula:
        """One comparison that says that not all of the conditions are true."""
        form, is_strict = self._comparison(conditions, rows.keeps_slack)
        with naming(self._program.place):
            return self.below_zero(form, is_strict, rows)

    def slack(self, *conditions: Term) -> Linear:
        """A value that is above 0 where they are all true, and below 0 where one is false."""
        return self._comparison(conditions, keeps_slack=True)[0]

    def _comparison(self, conditions: Sequence[Term], keeps_slack: bool) -> tuple[Linear, bool]:
        """Where strict comparisons meet others, it keeps either their slack or their ties."""
        parts = []
        for condition in conditions:
            words = self._words(condition)
            with naming(self._program.place):
                parts.append(self._formula(condition.tree, False, words, _as_written))
        with naming(self._program.place):
            return self._choices.as_comparison(joined(parts, every=False), keeps_slack)

    def below_zero(self, form: Linear, is_strict: bool, rows: RowPool) -> Formula:
        return rows.below_zero(*self._untied(form, is_strict, rows))

    def is_whole(self, form: Linear) -> bool:
        return self._facts.of(form).is_whole

    def room_in(self, ball: Ball) -> Linear:
        """A value that is below 0 just where the state is outside the ball."""
        parts = [linear.constant(linear.ONE)]
        for i, centre, radius in zip(*ball[1:], strict=True):
            offset = linear.difference(self.value(Symbol(Kind.STATE, i)), linear.constant(centre))
            size = self._program.curve("square" if ball.norm == 2 else "abs", offset)
            parts.append(scaled(size, -1 / radius**ball.norm))
        return linear.total(parts)

    def _untied(self, form: Linear, is_strict: bool, rows: RowPool) -> tuple[Linear, bool]:
        """`n < 3` becomes `n <= 2.5`, which floating point can refute, but which has another slack.
        Certificates hash the rows, so a claim with no whole numbers or choices keeps its own."""
        facts = self._facts
        reads_nodes = facts.has_integers and min(keys_of([form]), default=0) < 0
        may_move = self._choices.is_used or reads_nodes or facts.is_of_integers(form)
        if rows.keeps_slack or not (
            may_move and (moved := self._facts.clear_of_ties(form, is_strict))
        ):
            return form, is_strict
        rows.slacks_lost += 1
        self._choices.is_used |= not facts.is_of_integers(form)  # the bounds may have played a part
        return moved, False

    def _formula(
        self,
        tree: Tree,
        true: bool,
        words: dict[str, Linear],
        below_zero: Callable[[Linear, bool], Formula],
    ) -> Formula:
        def comparison(relation: str, sides: Sequence[Tree]) -> Formula:
            return _compared(relation, [self._worked_out(s, words) for s in sides], below_zero)

        return _formula(tree, true, comparison)

    def _words(self, term: Term) -> dict[str, Linear]:
        notice_time()
        words = {
            word: (self.later if is_primed else self).value(symbol)
            for word, (symbol, is_primed) in term.uses.items()
        }
        self._program.place = f"{term.key}: {quoted(term.text)}"
        return words

    def _worked_out(self, tree: Tree, words: dict[str, Linear]) -> Linear:
        if isinstance(tree, str):
            return linear.constant(_number(tree)) if is_number(tree) else words[tree]
        if (operator := str(tree[0])) in (*CONNECTIVES, *RELATIONS):
            return self._choices.truth(self._formula(tree, True, words, _as_written))
        operands = [self._worked_out(operand, words) for operand in tree[1:]]
        if operator in CHOICES:
            value = self._choices.applied(operator, operands)
        elif call := call_of(operator):
            value = _output_of(*call, self._call(call[0], operands))
        else:
            value = applied(self._program, operator, operands)
        return self._program.shortened(value, is_part=True)


def _as_written(form: Linear, is_strict: bool) -> Formula:
    return RowPool(keeps_slack=True).below_zero(form, is_strict)


def _output_of(name: str, position: int | None, outputs: list[Linear]) -> Linear:
    if position is None and len(outputs) > 1:
        raise InputError(f"{name} has {len(outputs):,} outputs; choose one, as in {name}(...)[0]")
    if (position or 0) >= len(outputs):
        raise InputError(f"{name} has no output {position}: the last is {len(outputs) - 1}")
    return outputs[position or 0]


def version1_formula(condition: Term, true: bool, rows: RowPool) -> Formula:
    """The formula that says a linear condition is true, or that it is false. It needs no
    `Program`, and its rows read the model's own outputs."""

    def comparison(relation: str, sides: Sequence[Tree]) -> Formula:
        forms = [_linear_value(side, condition.uses) for side in sides]
        keys, are_words = keys_of(forms), all(isinstance(side, str) for side in sides)
        is_bound = are_words and len(keys) == 1 and keys[0] >= 0  # even where slack is kept
        return _compared(relation, forms, (RowPool() if is_bound else rows).below_zero)

    with naming(f"{condition.key}: {quoted(condition.text)}"):
        return _formula(condition.tree, true, comparison)


def _linear_value(tree: Tree, uses: Mapping[str, Use]) -> Linear:
    if isinstance(tree, str):
        if is_number(tree):
            return linear.constant(_number(tree))
        kind, number = uses[tree].symbol
        if kind is Kind.PROBABILITY:
            raise InputError(f"probabilities are not in version 1; {USE_VERSION_2}")
        return {number if kind is Kind.INPUT else ~number: linear.ONE}
    operator = str(tree[0])
    operands = [_linear_value(operand, uses) for operand in tree[1:] if operator != "if"]
    try:
        match operator:
            case "+":
                return linear.total(operands)
            case "-":
                return linear.negated(operands[0])
            case "*":
                return linear.product(operands)
            case "/":
                return linear.reciprocal(operands[1])
    except linear.NotLinear as error:
        raise InputError(f"{error}, or {USE_VERSION_2}") from error
    raise InputError(
        f"{quoted(operator)} is not supported in a term; use +, -, * and /, or {USE_VERSION_2}"
    )


def _formula(
    tree: Tree, true: bool, comparison: Callable[[str, Sequence[Tree]], Formula]
) -> Formula:
    """Negation normal form. `comparison` gets each relation and its two sides."""
    operator, operands = str(tree[0]), tree[1:]
    if operator == "not":
        return _formula(operands[0], not true, comparison)
    if operator in ("and", "or"):
        parts = [_formula(operand, true, comparison) for operand in operands]
        return joined(parts, every=(operator == "and") == true)
    return comparison(operator if true else _OPPOSITE[operator], operands)


def _compared(
    relation: str, sides: list[Linear], below_zero: Callable[[Linear, bool], Formula]
) -> Formula:
    excess, is_strict = linear.difference(*sides), relation in ("<", ">", "!=")
    if relation[0] in "<>":
        return below_zero(excess if relation[0] == "<" else linear.negated(excess), is_strict)
    both = [below_zero(form, is_strict) for form in (excess, linear.negated(excess))]
    return joined(both, every=not is_strict)


def _below_zero(
    program: Program, row: Callable[[Linear, bool], Formula], form: Linear, is_strict: bool
) -> Formula:
    """A sum with `c·max(a, b)` in it is below zero if it is with `c·a` and with `c·b` in its place;
    or with either, if c is negative. Rows are exact, so they are better than a unit."""
    left = _MOST_WAYS

    def opened(form: Linear) -> tuple[Formula, int]:
        """With the number of its disjuncts."""
        nonlocal left
        hinges = [k for k in keys_of([form]) if k < 0 and program.nodes[~k].kind in ("abs", "relu")]
        if not hinges:
            return row(form, is_strict), 1
        if (left := left - 1) <= 0:
            raise _TooMany
        node, factor = program.nodes[~min(hinges)], form[min(hinges)]
        rest = {key: c for key, c in form.items() if key != min(hinges)}
        rise = scaled(node.operands[0], factor)
        fall = linear.negated(rise) if node.kind == "abs" else {}
        (a, m), (b, n) = (opened(linear.total([rest, side])) for side in (rise, fall))
        if (ways := m * n if factor > 0 else m + n) > _MOST_WAYS:
            raise _TooMany
        return joined([a, b], every=factor > 0), ways

    try:
        return opened(form)[0]
    except _TooMany:
        return row(form, is_strict)


class _TooMany(Exception):
    """The comparison keeps its units."""
