"""From the S-expression of an assertion to a formula, in exact arithmetic."""

from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache, reduce
from itertools import pairwise

from netproof.claims.logic import linear
from netproof.claims.logic.formula import Formula, InputBound, RowPool, joined
from netproof.claims.logic.linear import ONE, Linear
from netproof.claims.numbers import parse_number
from netproof.formats.vnnlib.nonlinear import NonlinearTerms
from netproof.formats.vnnlib.syntax import Form, LineError, operator_of, unwrapped
from netproof.model.errors import InputError, quoted

_OPPOSITE = {"<=": ">", "<": ">=", ">=": "<", ">": "<=", "=": "!=", "!=": "="}
_SPELLINGS = {"==": "=", "distinct": "!="}
_NUMBER_STARTS = frozenset("0123456789.+-\N{MINUS SIGN}")


class Assertions:
    """Reads conditions. `key` gives the variable that a name stands for, as in `Linear`."""

    def __init__(self, key: Callable[[str], int], rows: RowPool, terms: NonlinearTerms) -> None:
        self._rows, self._terms = rows, terms

        @lru_cache(maxsize=4096)
        def atom(text: str) -> Fraction | int:
            """A number, or the key of a variable."""
            return parse_number(text) if text[0] in _NUMBER_STARTS else key(text)

        self._atom = atom

    def formula(self, node: Form | str, true: bool = True) -> Formula:
        """The formula that says the condition is true, or that it is false."""
        if isinstance(node, str) or (len(node) == 1 and isinstance(node := unwrapped(node), str)):
            if node.lower() not in ("true", "false"):
                raise InputError(f"expected a condition, such as a comparison, not {quoted(node)}")
            return joined((), every=(node.lower() == "true") == true)
        try:
            if true and len(node) == 3:  # the commonest conditions skip the general route
                if node[0] == "<=":
                    return self.below(node[1], node[2], False)
                if node[0] == ">=":
                    return self.below(node[2], node[1], False)
            return self.application(operator_of(node), node[1:], true)
        except LineError:
            raise
        except InputError as error:
            raise LineError(node.line, error) from error

    def application(self, operator: str, operands: list[Form | str], true: bool) -> Formula:
        operator = _SPELLINGS.get(operator, operator)
        if operator in _OPPOSITE:
            if len(operands) < 2 or (operator == "!=" and len(operands) > 2):
                raise InputError(f"'{operator}' needs two terms, not {len(operands)}")
            relation = operator if true else _OPPOSITE[operator]
            if len(operands) == 2:
                return self.comparison(relation, *operands)
            return joined([self.comparison(relation, *pair) for pair in pairwise(operands)], true)
        if operator in ("and", "or"):
            return joined([self.formula(o, true) for o in operands], (operator == "and") == true)
        if operator == "not" and len(operands) == 1:
            return self.formula(operands[0], not true)
        if operator == "=>" and len(operands) > 1:
            premises = [self.formula(operand, not true) for operand in operands[:-1]]
            return joined([*premises, self.formula(operands[-1], true)], not true)
        raise InputError(
            f"{quoted(operator)} with {len(operands)} operands is not supported as a condition; "
            "use and, or, not, => and comparisons"
        )

    def comparison(self, relation: str, left: Form | str, right: Form | str) -> Formula:
        if relation[0] == "<":
            return self.below(left, right, strict=relation == "<")
        if relation[0] == ">":
            return self.below(right, left, strict=relation == ">")
        equal = relation == "="
        sides = self.below(left, right, not equal), self.below(right, left, not equal)
        return joined(sides, every=equal)

    def below(self, left: Form | str, right: Form | str, strict: bool) -> Formula:
        """`left <= right`, or `left < right` if strict."""
        if isinstance(left, str) and isinstance(right, str):
            # Nearly all of a large query is plain bounds, which need no arithmetic.
            low, high = self._atom(left), self._atom(right)
            if type(low) is int and low >= 0 and type(high) is Fraction:
                return InputBound(low, True, high, strict)
            if type(high) is int and high >= 0 and type(low) is Fraction:
                return InputBound(high, False, low, strict)
        return self._rows.below_zero(linear.difference(self._term(left), self._term(right)), strict)

    def word(self, text: str) -> Linear:
        atom = self._atom(text)
        return {atom: ONE} if isinstance(atom, int) else linear.constant(atom)

    def _term(self, node: Form | str) -> Linear:
        if isinstance(node, str) or isinstance(node := unwrapped(node), str):
            return self.word(node)
        operator = operator_of(node)
        if operator not in ("+", "-", "*", "/"):
            raise InputError(f"{quoted(operator)} is not supported in a term; use +, -, * and /")
        first, *rest = [self._term(operand) for operand in node[1:]]
        if operator == "+":
            return linear.total([first, *rest])
        if operator == "-":
            return linear.difference(first, linear.total(rest)) if rest else linear.negated(first)
        if operator == "*":
            return reduce(self._terms.times, rest, first)
        if not rest:
            raise InputError("'/' needs two terms")
        return linear.product([first, *map(linear.reciprocal, rest)])
