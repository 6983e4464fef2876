"""The conditions of a region in continuous time, one by one, as a single run can break them."""

from enum import StrEnum
from fractions import Fraction
from typing import NamedTuple

from netproof.claims.graph import EVENTUALLY
from netproof.claims.statement import Kind, StatedRegion, Symbol, Term, Use
from netproof.claims.syntax import Tree


class When(StrEnum):
    ALWAYS = "at every instant"
    NEXT = "from each sample to the next"
    LAST = "at the last sample"
    SOME = "at some sample"


class Requirement(NamedTuple):
    term: Term
    when: When

    def may_fail_at(self, instant: Fraction, steps: int | None) -> bool:
        """Whether the claim is broken if the term is false then; or, for `SOME`, until then."""
        if self.when in (When.LAST, When.SOME):
            return instant == steps
        is_due = self.when is When.ALWAYS or (instant >= 1 and instant.denominator == 1)
        return is_due and instant >= 0 and (steps is None or instant <= steps)


def breakable(part: StatedRegion, outputs: int) -> list[Requirement]:
    """A class has one for each rival. A tie with it does not count as a breach."""
    found = [Requirement(t, When.NEXT if t.has_prime else When.ALWAYS) for t in part.conditions]
    found += (Requirement(term, When.LAST) for term in part.at_last)
    if part.eventually:
        text = f"{EVENTUALLY}: {part.eventual_text}"
        found.append(Requirement(_all_of(part.eventually, text), When.SOME))
    if part.label is not None:
        rival: Tree = ["+", "rival", *_number(part.margin)] if part.margin else "rival"
        for number in sorted(set(range(outputs)) - {part.label}):
            symbols = {"own": Symbol(Kind.OUTPUT, part.label), "rival": Symbol(Kind.OUTPUT, number)}
            uses = {word: Use(symbol, False) for word, symbol in symbols.items()}
            what = [">=", "own", rival], uses, frozenset([Kind.OUTPUT]), False
            found.append(Requirement(Term("class", f"class {part.label}", *what), When.ALWAYS))
    return found


def _all_of(terms: tuple[Term, ...], text: str) -> Term:
    uses = {word: use for term in terms for word, use in term.uses.items()}
    kinds = frozenset().union(*(term.kinds for term in terms))
    return Term(terms[0].key, text, ["and", *(term.tree for term in terms)], uses, kinds, False)


def _number(value: Fraction) -> list[Tree]:
    size: Tree = ["*", str(abs(value.numerator)), ["/", "1", str(value.denominator)]]
    return [["-", size] if value < 0 else size]
