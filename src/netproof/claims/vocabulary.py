"""What the words of a term mean, and whether it is well formed."""

import graphlib
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import cache

from netproof.claims.numbers import parse_number
from netproof.claims.statement import Kind, Symbol, Term, Use
from netproof.claims.syntax import (
    CONNECTIVES,
    FUNCTIONS,
    RELATIONS,
    Tree,
    call_of,
    is_number,
    parse,
)
from netproof.model.clock import notice_time
from netproof.model.errors import InputError, naming, quoted

MAX_CHARACTERS = 1_000_000  # of all terms together, from version 2 on

_NAME = re.compile(r"[^\W\d]\w*")
_NUMBERED = re.compile(r"([xyp])(?:_?([0-9]{1,9})|\[([0-9]{1,9})\])", re.IGNORECASE)
_PI = ("pi", "π")
_LETTERS = {"x": Kind.INPUT, "y": Kind.OUTPUT, "p": Kind.PROBABILITY}


class NeedsModel(InputError):
    """A mistake, unless the model names its inputs or has categories."""


class Vocabulary:
    def __init__(self, inputs: int | None, outputs: int | None, version: int) -> None:
        self._counts = {"x": inputs, "y": outputs, "p": outputs}
        self._symbols: dict[str, Symbol] = {}
        self._taken_letters: set[str] = set()
        self._definitions: dict[int, Term] = {}
        self._version = version
        self._networks: set[str] = set()
        self._characters_left = MAX_CHARACTERS if version > 1 else math.inf
        self._conditions: dict[tuple[str, str], list[Term]] = {}  # regions tend to repeat them
        self._use = cache(self._new_use)  # no name is declared once a term has been read

    def declare(self, names: Sequence[str], kind: Kind, known: Sequence[str] = ()) -> None:
        """Names such as x1 and x2 replace the numbered ones, unless they mean the same. Those
        that are `known` keep the meaning that they have."""
        for number, name in enumerate(names):
            if name in known:
                continue
            if not _NAME.fullmatch(name) or name.lower() in CONNECTIVES:
                raise InputError(
                    f"{quoted(name)} cannot be a name; use letters, digits and _, starting with a "
                    "letter, and none of and, or, not"
                )
            if name in self._symbols:
                raise InputError(f"{quoted(name)} already names {self._symbols[name].kind}")
            self._symbols[name] = symbol = Symbol(kind, number)
            if (numbered := _numbered(name)) and numbered[1] != symbol:
                self._taken_letters.add(numbered[0])

    def declare_networks(self, names: Sequence[str]) -> None:
        for name in names:
            if not _NAME.fullmatch(name) or name.lower() in (*CONNECTIVES, *FUNCTIONS, "distinct"):
                raise InputError(
                    f"{quoted(name)} cannot name a network; use letters, digits and _, starting "
                    "with a letter, and not the name of a function"
                )
        self._networks.update(names)

    def define(self, texts: Mapping[str, str]) -> dict[str, Term]:
        with naming("define"):
            self.declare(list(texts), Kind.DEFINED)
        names = list(texts)
        read = [self._read(f"define.{name}", text, False) for name, text in texts.items()]
        needs = {
            number: [symbol.number for symbol, _ in uses.values() if symbol.kind is Kind.DEFINED]
            for number, (_, uses) in enumerate(read)
        }
        try:
            order = list(graphlib.TopologicalSorter(needs).static_order())
        except graphlib.CycleError as error:
            first, *others, _ = (names[number] for number in reversed(error.args[1]))
            way = f" through {', '.join(others[:8])}" * bool(others)
            raise InputError(f"define.{first}: it refers to itself{way}") from None
        for number in order:
            name = names[number]
            self._definitions[number] = self._term(f"define.{name}", texts[name], *read[number])
        return {name: self._definitions[number] for number, name in enumerate(names)}

    def term(self, key: str, text: str) -> Term:
        return self._term(key, text, *self._read(key, text, False))

    def conditions(self, key: str, text: str) -> list[Term]:
        """The parts that `and` joins at the top, since in a loop those with a prime are about
        fewer steps than the others. Each keeps the whole text."""
        if (key, text) in self._conditions and len(text) <= self._characters_left:
            self._characters_left -= len(text)
            return self._conditions[key, text]
        whole, known = self._read(key, text, True)
        trees, parts = [whole], []
        while trees:
            if (tree := trees.pop())[0] == "and":
                trees += tree[:0:-1]
            else:
                words = _words(tree, True, self._networks)
                uses = known if tree is whole else {word: known[word] for word in words}
                parts.append(self._term(key, text, tree, uses))
        self._conditions[key, text] = parts
        return parts

    def _read(self, key: str, text: str, is_condition: bool) -> tuple[Tree, dict[str, Use]]:
        notice_time()
        self._characters_left -= len(text)
        with naming(f"{key}: {quoted(text)}"):
            if self._characters_left < 0:
                raise InputError(f"the terms are past the limit of {MAX_CHARACTERS:,} characters")
            tree = parse(text) if self._version > 1 else _without_smt_words(parse(text))
            words = _words(tree, is_condition, self._networks)
            return tree, {word: self._use(word) for word in words}

    def _term(self, key: str, text: str, tree: Tree, uses: dict[str, Use]) -> Term:
        kinds, has_prime = set[Kind](), False
        for word, (symbol, is_primed) in uses.items():
            inner = self._definitions[symbol.number] if symbol.kind is Kind.DEFINED else None
            if is_primed and inner and inner.has_prime:
                raise InputError(f"{key}: {quoted(text)}: {word} puts a prime on a prime")
            kinds |= inner.kinds if inner else {symbol.kind} - {Kind.CONSTANT}
            has_prime |= is_primed or bool(inner and inner.has_prime)
        return Term(key, text, tree, uses, _shared(frozenset(kinds)), has_prime)

    def _new_use(self, word: str) -> Use:
        name = word.removesuffix("'")
        if name.endswith("'"):
            raise InputError(f"{quoted(word)} has more than one prime")
        return Use(self.symbol(name), name != word)

    def knows(self, name: str) -> bool:
        return name in self._symbols or _numbered(name) is not None

    def symbol(self, name: str) -> Symbol:
        if name in self._symbols:
            return self._symbols[name]
        if name.lower() in _PI and self._version > 1:
            return Symbol(Kind.CONSTANT, 0)
        numbered = _numbered(name)
        if not numbered or numbered[0] in self._taken_letters:
            is_named = any(symbol.kind is Kind.INPUT for symbol in self._symbols.values())
            fault = InputError if is_named else NeedsModel
            raise fault(f"there is no name {quoted(name)}; {self._cure(name)}")
        letter, symbol = numbered
        count = self._counts[letter]
        if letter == "p" and count == 1:
            raise InputError("probabilities need two or more outputs; use y0")
        if count is not None and symbol.number >= count:
            raise InputError(f"there is no {name}: the last is {letter}{count - 1}")
        return symbol

    def _cure(self, name: str) -> str:
        known = {each.lower(): each for each in self._symbols}
        if close := get_close_matches(name[:40].lower(), known, n=1):
            return f"did you mean '{known[close[0]]}'?"
        if name.lower() in FUNCTIONS or name in self._networks:
            return f"write {name}(...)"
        numbered = [f"{c}0, {c}1, ..." for c in "xy" if c not in self._taken_letters]
        more = ["and more"] * (len(self._symbols) > 12)
        return f"the names are {', '.join([*list(self._symbols)[:12], *numbered, *more])}"


def are_plain_names(names: Sequence[str]) -> bool:
    """Whether they can name inputs, and leave every other word the meaning that it has."""
    for number, name in enumerate(names):
        is_reserved = name.lower() in (*CONNECTIVES, *_PI) or not _NAME.fullmatch(name)
        if is_reserved or _numbered(name) not in (None, ("x", Symbol(Kind.INPUT, number))):
            return False
    return len(set(names)) == len(names)


@cache
def _shared(kinds: frozenset[Kind]) -> frozenset[Kind]:
    """One object for equal sets, since a file may have a million terms."""
    return kinds


def _numbered(name: str) -> tuple[str, Symbol] | None:
    if not (parts := _NUMBERED.fullmatch(name)):
        return None
    letter = parts[1].lower()
    return letter, Symbol(_LETTERS[letter], int(parts[2] or parts[3]))


def _without_smt_words(condition: Tree) -> Tree:
    """Version 1 also has `true`, `false` and `distinct(a, b)`, as SMT-LIB does."""
    match condition:
        case str() if condition.lower() in ("true", "false"):
            return ["and" if condition.lower() == "true" else "or"]
        case ["distinct", left, right]:
            return ["!=", left, right]
        case [operator, *operands] if operator in CONNECTIVES:
            return [operator, *map(_without_smt_words, operands)]
    return condition


def _words(tree: Tree, is_condition: bool, networks: Collection[str]) -> Iterator[str]:
    """The names in it. Refuses a term where a condition belongs, and the reverse."""
    operator = "" if isinstance(tree, str) else str(tree[0])
    if is_condition != (operator in (*CONNECTIVES, *RELATIONS)):
        raise InputError(
            "expected a condition, such as a comparison, not a term"
            if is_condition
            else "expected a term, not a condition"
        )
    if isinstance(tree, str):
        if is_number(tree):
            parse_number(tree)
        else:
            yield tree
        return
    if not is_condition and operator not in ("+", "-", "*", "/", "^"):
        _require_function(operator, len(tree) - 1, networks)
    for number, operand in enumerate(tree[1:]):
        is_tested = operator in CONNECTIVES or (operator == "if" and number == 0)
        yield from _words(operand, is_tested, networks)


def _require_function(name: str, operands: int, networks: Collection[str]) -> None:
    if call := call_of(name):
        if call[0] in networks:
            return
        known = ", ".join([*FUNCTIONS, *sorted(networks)])
        raise InputError(
            f"there is no function {quoted(call[0])}; use {known}, and * for a product"
        )
    least, most = FUNCTIONS[name]
    if not least <= operands <= most:
        wanted = f"{least} operand" + "s" * (least > 1) + " or more" * (most > least)
        raise InputError(f"{name} takes {wanted}, not {operands}")
