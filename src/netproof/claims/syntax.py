"""The text of a term or a condition, as an S-expression. Nothing in it is ever executed."""

import math
import re
import sys
from collections.abc import Callable, Iterator, Sequence

from netproof.model.errors import InputError, quoted

MAX_NESTING = 40
RELATIONS = ("<", "<=", ">", ">=", "=", "==", "!=")
CONNECTIVES = ("and", "or", "not")
CHOICES = ("if", "argmax", "pick", "sign")
# The least and the most operands. Any other name before a bracket is that of a network.
FUNCTIONS: dict[str, tuple[int, float]] = {
    **dict.fromkeys(("abs", "sqrt", "exp", "log", "sin", "cos", "tan", "atan", "tanh"), (1, 1)),
    **dict.fromkeys(("min", "max", "argmax", "pick"), (2, math.inf)),
    **dict.fromkeys(("clip", "if"), (3, 3)),
    "sign": (1, 1),
}

_TOKEN = re.compile(r"[0-9.]+(?:[eE][+-]?[0-9]+)?|[^\W\d]\w*(?:\[[0-9]+\])?'*|[<>=!]=|\S")
_TYPESET = str.maketrans(
    {"≤": "<=", "≥": ">=", "≠": "!=", "−": "-", "×": "*", "·": "*", "′": "'", "’": "'", "²": "^2"}
)
_END = "the end"

Tree = list["Tree"] | str  # a word is a number, or a name with any primes


def parse(text: str) -> Tree:
    """
    >>> parse("-a^2 / b' <= max(1, c)")
    ['<=', ['*', ['-', ['^', 'a', '2']], ['/', '1', "b'"]], ['max', '1', 'c']]
    """
    return _Parser(text).whole()


def is_number(word: str) -> bool:
    return word[0] in "0123456789."


def calls_in(tree: Tree) -> Iterator[tuple[str, Sequence[Tree]]]:
    """The name of each network that it calls, with the operands."""
    for part in (waiting := [tree]):  # the list grows
        if not isinstance(part, str):
            waiting += part[1:]
            if call := call_of(str(part[0])):
                yield call[0], part[1:]


def call_of(operator: str) -> tuple[str, int | None] | None:
    """The name and any position, if it is the operator of `V(...)` or `V(...)[k]`.

    >>> call_of(parse("V(a, b)[2]")[0]), call_of("max")
    (('V', 2), None)
    """
    name, _, position = operator.rstrip("]").partition("[")
    if not name.isidentifier() or operator in (*FUNCTIONS, *CONNECTIVES):
        return None
    return name, int(position) if position else None


def _joined(operator: str, parts: list[Tree]) -> Tree:
    return [operator, *parts] if len(parts) > 1 else parts[0]


class _Parser:
    """From the loosest: or, and, not, comparisons, sums, products, signs, powers."""

    def __init__(self, text: str) -> None:
        words = [*map(sys.intern, _TOKEN.findall(text.translate(_TYPESET).replace("**", "^")))]
        self._tokens = [_END, *(w.lower() if w.lower() in CONNECTIVES else w for w in words[::-1])]
        self._depth = 0

    def whole(self) -> Tree:
        tree = self._disjunction()
        self._refuse_stray_mark()
        if self._tokens != [_END]:
            raise InputError(
                f"expected an operator before {quoted(self._tokens[-1])}; write products as 2*y0"
            )
        return tree

    def _take(self, *wanted: str) -> str | None:
        return self._tokens.pop() if self._tokens[-1] in wanted else None

    def _refuse_stray_mark(self) -> None:
        if self._take(","):
            raise InputError("it has a comma outside a function; write decimals with a point")
        if self._take("'"):
            raise InputError("a prime must follow a name directly; name the term under [define]")

    def _close(self) -> None:
        self._refuse_stray_mark()
        if not self._take(")"):
            raise InputError("a '(' is not closed, or an operator is missing")

    def _nested(self, inner: Callable[[], Tree]) -> Tree:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise InputError(f"nested past the limit of {MAX_NESTING}; flatten it")
        tree = inner()
        self._depth -= 1
        return tree

    def _disjunction(self) -> Tree:
        parts = [self._conjunction()]
        while self._take("or"):
            parts.append(self._conjunction())
        return _joined("or", parts)

    def _conjunction(self) -> Tree:
        parts = [self._comparison()]
        while self._take("and"):
            parts.append(self._comparison())
        return _joined("and", parts)

    def _comparison(self) -> Tree:
        if self._take("not"):
            return ["not", self._nested(self._comparison)]
        left = self._sum()
        links: list[Tree] = []
        while relation := self._take(*RELATIONS):
            links.append([relation, left, left := self._sum()])
        return _joined("and", links or [left])

    def _sum(self) -> Tree:
        parts = [self._product()]
        while sign := self._take("+", "-"):
            parts.append([sign, self._product()])
        return _joined("+", parts)

    def _product(self) -> Tree:
        parts = [self._factor()]
        while operator := self._take("*", "/"):
            parts.append(self._factor() if operator == "*" else ["/", "1", self._factor()])
        return _joined("*", parts)

    def _factor(self) -> Tree:
        if sign := self._take("+", "-"):
            return [sign, self._nested(self._factor)]
        base = self._base()
        return ["^", base, self._nested(self._factor)] if self._take("^") else base

    def _base(self) -> Tree:
        if self._take("("):
            tree = self._nested(self._disjunction)
            self._close()
            return tree
        token = self._tokens[-1]
        if token in (_END, *CONNECTIVES) or not (token[0].isalnum() or token[0] in "._"):
            found = token if token == _END else quoted(token)
            raise InputError(f"expected a number or a variable but found {found}")
        self._tokens.pop()
        if is_number(token) or not self._take("("):
            return token
        operands = [self._nested(self._disjunction)]
        while self._take(","):
            operands.append(self._nested(self._disjunction))
        self._close()
        if token.lower() in (*FUNCTIONS, "distinct"):
            return [token.lower(), *operands]
        if not token.isidentifier():
            raise InputError(f"expected an operator after {quoted(token)}; write products as 2*y0")
        return [token + self._position(), *operands]

    def _position(self) -> str:
        if not self._take("["):
            return ""
        digits = self._tokens.pop() if re.fullmatch("[0-9]{1,9}", self._tokens[-1]) else None
        if not (digits and self._take("]")):
            raise InputError("expected the position of an output in the brackets, as in V(x)[0]")
        return f"[{digits}]"
