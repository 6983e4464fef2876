"""A query that is more than linear rows on one run, as a statement for the compiler."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from netproof.claims.logic import linear
from netproof.claims.logic.boxes import Box
from netproof.claims.logic.formula import RowPool
from netproof.claims.logic.linear import CONSTANT, ZERO, Linear
from netproof.claims.numbers import number_text
from netproof.claims.program import ROUNDED, keys_of
from netproof.claims.statement import Kind, StatedRegion, Statement, Symbol, Term, Use
from netproof.claims.syntax import Tree
from netproof.formats.vnnlib.nonlinear import Operands, TermFold, form_of, reads_outputs
from netproof.formats.vnnlib.runs import STRIDE, Arrangement
from netproof.formats.wording.rows import row_text
from netproof.model.specification import Names, Region, Row

_LONGEST_IN_PLACE = 80  # characters of a nonlinear term; a longer one becomes a definition
_KEY = "the query"
FALSE = Term(_KEY, "false", ["<", "0", "0"], {}, frozenset(), False)


class _Written(NamedTuple):
    text: str
    tree: Tree
    uses: dict[str, Use]


def _word(name: str, kind: Kind, number: int, is_primed: bool = False) -> _Written:
    return _Written(name, name, {name: Use(Symbol(kind, number), is_primed)})


def _applied(text: str, operator: str, parts: Sequence[_Written]) -> _Written:
    uses = {word: use for part in parts for word, use in part.uses.items()}
    return _Written(text, [operator, *(part.tree for part in parts)], uses)


def _number(value: Fraction) -> Tree:
    return ["-", number_text(-value)] if value < 0 else number_text(value)


@dataclass(frozen=True, kw_only=True)
class _TermNames(Names):
    values: TermFold[_Written]

    def input(self, index: int) -> str:
        return self.values[index].text

    def output(self, index: int) -> str:
        return self.values[~index].text


def called_networks(found: Arrangement) -> dict[str, str]:
    """By the name that terms call it, the network whose model each further one is."""
    sources = dict.fromkeys(run.network.source for run in found.runs[1:] if not found.is_pair)
    is_usable = {name: name.isidentifier() and name[0] != "_" for name in sources}
    return {name if is_usable[name] else f"_{n}": name for n, name in enumerate(sources)}


class StatementWriter:
    """Models are given to the compiler by position, so their names stand in for their files."""

    def __init__(self, found: Arrangement) -> None:
        self._found, self._count = found, len(found.runs[0].inputs)
        self._definitions: dict[str, Term] = {}
        self._defined: list[Term] = []
        self._values = TermFold(found.terms, self._of_variable, self._of_term)
        self._reads_outputs = reads_outputs(found.terms)
        self._called = {source: name for name, source in called_networks(found).items()}
        self._arguments: dict[int, list[_Written]] = {}  # by run
        self._read: dict[int, int] = {}  # by run, the key of an output that has been written
        self._comparisons: dict[tuple[int, bool], _Written] = {}  # by the `id` of a row

    def statement(self, is_float32: bool | None, notes: Iterable[str]) -> Statement:
        found, count = self._found, self._count
        parts = tuple(map(self._part, found.disjuncts.regions))
        needed = self._needed()
        outputs = tuple(found.output_name(0, place) for place in range(found.outputs(0)))
        names = list(map(found.input_name, range(len(found.free))))
        first, last = found.runs[0].network, found.runs[-1].network
        return Statement(
            inputs=count,
            outputs=len(outputs),
            names=Names(tuple(names[:count]), outputs),
            definitions=self._definitions,
            loop=None,
            other=Path(last.name) if found.is_pair and first.source != last.source else None,
            tensor=None,
            parts=parts,
            domain=None,
            scores=False,
            networks={name: Path(source) for source, name in self._called.items()},
            unknowns=() if found.is_pair else tuple(names[count:]),
            is_query=True,
            float32_query=is_float32,
            notes=tuple(notes),
            needed=needed,
        )

    def _needed(self) -> tuple[Term, ...]:
        """An assignment runs every network, whichever outputs its disjunct reads."""
        found = self._found
        outputs = [self._read.get(run, ~(run * STRIDE)) for run in range(len(found.runs))]
        keys = (*outputs, *found.terms.must_be_finite)
        return tuple(self._term(self._values[key]) for key in keys)

    def _part(self, region: Region) -> StatedRegion:
        """What every case says of the inputs alone goes under `where`."""
        box, count = list(zip(region.lower, region.upper, strict=True)), self._count
        common = set.intersection(*({*map(id, case)} for case in region.cases))
        where = [row for row in region.constraints if not _is_met_on(box, row)]
        where += [row for row in region.cases[0] if id(row) in common and self._is_on_inputs(row)]
        stated, conditions = set(map(id, where)), []
        for case in region.cases:
            ways = [self._comparison(row, True) for row in case if id(row) not in stated]
            text = " or ".join(way.text for way in ways) or "false"
            conditions.append(self._term(_applied(text, "or", ways)))
        change, anew = self._second_run(box) if self._found.is_pair else (None, {})
        return StatedRegion(
            name=region.name,
            box=box[:count] if change else box,
            where=tuple(self._term(self._comparison(row, False)) for row in where),
            conditions=tuple(conditions),
            label=None,
            margin=None,
            change=change,
            steps=0,
            at_last=(),
            anew=anew,
        )

    def _second_run(self, box: Box) -> tuple[Box, dict[int, tuple[Fraction, Fraction]]]:
        """The change of each input, and the bounds of those that are not tied."""
        change, anew = Box(), {}
        for i, form in enumerate(self._found.runs[1].inputs):
            if (key := max(keys_of([form]))) == i:
                change.append((form.get(CONSTANT, ZERO),) * 2)
            elif key in self._found.changes:
                change.append(box[key])
            else:
                anew[i] = low, high = box[key]
                change.append((low - box[i][1], high - box[i][0]))
        return change, anew

    def _is_on_inputs(self, row: Row) -> bool:
        return not any(self._reads_outputs[~i] for i, _ in row.outputs)

    def _comparison(self, row: Row, is_negated: bool) -> _Written:
        if (key := (id(row), is_negated)) not in self._comparisons:
            form = self._on_named(form_of(row))
            named = RowPool(keeps_slack=True).below_zero(form, row.strict)
            assert isinstance(named, Row)
            text = row_text(named, _TermNames(values=self._values), negated=is_negated)
            relation = (">=" if row.strict else ">") if is_negated else "<" if row.strict else "<="
            sides = [self._sum(form), _Written("0", "0", {})]
            self._comparisons[key] = _applied(text, relation, sides)
        return self._comparisons[key]

    def _on_named(self, form: Linear) -> Linear:
        """Terms have no word for a change, so its key now stands for the second run's input."""
        changes = self._found.changes
        return linear.total([form, {changes[k]: -form[k] for k in keys_of([form]) if k in changes}])

    def _sum(self, form: Linear) -> _Written:
        parts = []
        for key, c in form.items():
            if key is None:
                parts.append(_Written(number_text(c), _number(c), {}))
            else:
                text, tree, uses = self._values[key]
                factor = "" if c == 1 else "-" if c == -1 else f"{number_text(c)}*"
                parts.append(_Written(factor + text, ["*", _number(c), tree], uses))
        text = " + ".join(part.text for part in parts).replace("+ -", "- ")
        return _applied(text or "0", "+", parts)

    def _of_term(self, operands: Operands) -> _Written:
        forms = list(map(self._on_named, operands))
        parts = list(map(self._sum, forms))
        if len(parts) == 1:
            found = _applied(f"float32({parts[0].text})", ROUNDED, parts)
        else:
            texts = (
                f"({p.text})" if len(f) > 1 else p.text for p, f in zip(parts, forms, strict=True)
            )
            found = _applied("*".join(texts), "*", parts)
        if len(found.text) <= _LONGEST_IN_PLACE:
            return found
        return self._define(f"#{len(self._definitions) + 1}", found)

    def _of_variable(self, key: int) -> _Written:
        found = self._found
        if key < 0:
            self._read.setdefault(~key // STRIDE, key)
            return self._output(*divmod(~key, STRIDE))
        if key < self._count:
            return _word(found.input_name(key), Kind.INPUT, key)
        if found.is_pair:
            number = found.free[key] - found.runs[1].network.first_input
            return _word(found.input_name(key), Kind.INPUT, number, is_primed=True)
        return _word(found.input_name(key), Kind.UNKNOWN, key - self._count)

    def _output(self, run: int, place: int) -> _Written:
        found, name = self._found, self._found.output_name(run, place)
        if not run or found.is_pair:
            return _word(name, Kind.OUTPUT, place, is_primed=bool(run))
        network, inputs = found.runs[run]
        if run not in self._arguments:
            self._arguments[run] = [
                self._define(found.interfaces.name(key), self._sum(form))
                if key in found.ties.definitions
                else self._sum(form)
                for key, form in zip(network.input_keys, inputs, strict=True)
            ]
        text = f"{network.name}({', '.join(tensor.name for tensor in network.inputs)})[{place}]"
        operator = f"{self._called[network.source]}[{place}]"
        return self._define(name, _applied(text, operator, self._arguments[run]))

    def _define(self, name: str, value: _Written) -> _Written:
        self._definitions[name] = term = self._term(value)
        self._defined.append(term)
        return _word(name, Kind.DEFINED, len(self._defined) - 1)

    def _term(self, written: _Written) -> Term:
        kinds, has_prime = set[Kind](), False
        for symbol, is_primed in written.uses.values():
            inner = self._defined[symbol.number] if symbol.kind is Kind.DEFINED else None
            kinds |= inner.kinds if inner else {symbol.kind}
            has_prime |= inner.has_prime if inner else is_primed
        return Term(_KEY, *written, frozenset(kinds), has_prime)


def _is_met_on(box: Box, row: Row) -> bool:
    most = sum((c * box[i][c > 0] for i, c in row.inputs), row.constant)
    return most < 0 if row.strict else most <= 0
