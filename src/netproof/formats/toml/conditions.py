"""Conditions such as `y1 - y0 >= 1/4 or y2 < 0`, read by way of VNN-LIB's S-expressions."""

import re
from collections.abc import Callable

from netproof.formats.logic.formula import Formula, Rows
from netproof.formats.reading import naming, quoted
from netproof.formats.vnnlib.assertions import Assertions
from netproof.formats.vnnlib.syntax import Form, LineError
from netproof.model.errors import InputError

MAX_NESTING = 40

_TOKEN = re.compile(r"[0-9.,]+(?:e[+-]?[0-9]+)?|[a-z]\w*(?:\[[0-9]+\])?|[<>=!]=|\S")
_VARIABLE = re.compile(r"([xy])[_\[]?([0-9]{1,9})\]?")
_TYPESET = str.maketrans({"≤": "<=", "≥": ">=", "≠": "!=", "−": "-", "×": "*", "·": "*"})
_RELATIONS = ("<", "<=", ">", ">=", "=", "==", "!=")
_END = "the end"

Node = Form | str


class Conditions:
    def __init__(self, inputs: int, outputs: int, rows: Rows) -> None:
        self._sizes = {"x": inputs, "y": outputs}
        self._assertions = Assertions(self._key, rows)

    def formula(self, text: str, true: bool) -> Formula:
        """The formula that says the condition is true, or that it is false."""
        with naming(quoted(text)):
            try:
                return self._assertions.formula(_Parser(text).whole(), true)
            except LineError as error:
                raise InputError(error.cause) from error

    def _key(self, name: str) -> int:
        parts = _VARIABLE.fullmatch(name)
        if not parts:
            raise InputError(f"{quoted(name)} is not an input x0, x1, ... or an output y0, y1, ...")
        letter, index = parts[1], int(parts[2])
        if index >= self._sizes[letter]:
            raise InputError(f"there is no {name}: the last is {letter}{self._sizes[letter] - 1}")
        return index if letter == "x" else ~index


def _form(*items: Node) -> Form:
    form = Form(items)
    form.line = 1
    return form


def _joined(operator: str, parts: list[Node]) -> Node:
    return _form(operator, *parts) if len(parts) > 1 else parts[0]


class _Parser:
    """Recursive descent, loosest first: or, and, not, comparisons, sums, products, signs."""

    def __init__(self, text: str) -> None:
        self._tokens = [_END, *reversed(_TOKEN.findall(text.lower().translate(_TYPESET)))]
        self._depth = 0

    def whole(self) -> Node:
        node = self._disjunction()
        if self._tokens != [_END]:
            raise InputError(
                f"expected an operator before {quoted(self._tokens[-1])}; write products as 2*y0"
            )
        return node

    def _take(self, *wanted: str) -> str | None:
        return self._tokens.pop() if self._tokens[-1] in wanted else None

    def _nested(self, inner: Callable[[], Node]) -> Node:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise InputError(f"nested past the limit of {MAX_NESTING}; flatten the condition")
        node = inner()
        self._depth -= 1
        return node

    def _disjunction(self) -> Node:
        parts = [self._conjunction()]
        while self._take("or"):
            parts.append(self._conjunction())
        return _joined("or", parts)

    def _conjunction(self) -> Node:
        parts = [self._comparison()]
        while self._take("and"):
            parts.append(self._comparison())
        return _joined("and", parts)

    def _comparison(self) -> Node:
        if self._take("not"):
            return _form("not", self._nested(self._comparison))
        left = self._sum()
        links: list[Node] = []
        while relation := self._take(*_RELATIONS):
            links.append(_form(relation, left, left := self._sum()))
        return _joined("and", links or [left])

    def _sum(self) -> Node:
        parts = [self._product()]
        while sign := self._take("+", "-"):
            parts.append(_form(sign, self._product()))
        return _joined("+", parts)

    def _product(self) -> Node:
        parts = [self._factor()]
        while operator := self._take("*", "/"):
            parts.append(self._factor() if operator == "*" else _form("/", "1", self._factor()))
        return _joined("*", parts)

    def _factor(self) -> Node:
        if sign := self._take("+", "-"):
            return _form(sign, self._nested(self._factor))
        if self._take("("):
            node = self._nested(self._disjunction)
            if not self._take(")"):
                raise InputError("a '(' is not closed, or an operator is missing")
            return node
        token = self._tokens[-1]
        if token in (_END, "and", "or", "not") or not (token[0].isalnum() or token[0] == "."):
            found = token if token == _END else quoted(token)
            raise InputError(f"expected a number or a variable but found {found}")
        return self._tokens.pop()
