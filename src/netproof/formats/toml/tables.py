"""From the tables of a TOML file to a `Statement`. Version 1 has fewer keys than version 2."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeVar

from netproof.claims.logic.boxes import Box, on_whole_numbers
from netproof.claims.numbers import counted
from netproof.claims.statement import (
    CLAIMS_NOTHING,
    USE_VERSION_2,
    Kind,
    Loop,
    StatedRegion,
    Statement,
    Symbol,
    Term,
)
from netproof.claims.vocabulary import NeedsModel, Vocabulary
from netproof.formats.toml import values
from netproof.formats.toml.boxes import BoxReader, is_one_pair, ordered
from netproof.formats.toml.discrete import read_discrete, require_unread, unlisted_inputs
from netproof.formats.toml.values import Table
from netproof.formats.vnnlib.declarations import MAX_VARIABLES
from netproof.model.clock import notice_time
from netproof.model.errors import InputError, caused_by, naming, quoted
from netproof.model.specification import Names
from netproof.runtimes.model import Model

MAX_STEPS = 10_000
_SHORTEST_PERIOD, _LONGEST_PERIOD = Fraction(1, 10**12), 10**12
_FILE_KEYS = (
    *("version", "inputs", "outputs", "tensor", "scores", "other", "domain", "margin"),
    *("integers", "one_hot", "networks", "define", "loop", "region"),
)
_REGION_KEYS = (
    *("name", "bounds", "point", "radius", "where", "class", "margin", "conditions"),
    *("norm", "change", "steps", "finally", "eventually"),
)
_NEWER_KEYS = (  # than version 1
    *("tensor", "other", "integers", "one_hot", "networks", "define", "loop"),
    *("norm", "change", "steps", "finally", "eventually"),
)
_LOOP_KEYS = ("state", "next", "derivative", "period", "observe", "disturbance")
_FROM_THE_MODEL = {Kind.INPUT, Kind.OUTPUT, Kind.PROBABILITY}

Value = TypeVar("Value")


def read_statement(
    document: Table, folder: Path, model: Model | None, needs_claim: bool
) -> Statement:
    """Without a model, one that needs the model's names or categories has no regions yet."""
    version = _version(document)
    _check_keys(document, _FILE_KEYS, _REGION_KEYS + _LOOP_KEYS, version)
    reader = _Reader(document, version, model, folder)
    with naming("other"):
        other = folder / values.text(document["other"]) if "other" in document else None
        if other and "loop" in document:
            raise InputError("a loop has no second run; remove other, or name it under [networks]")
    tensor = document.get("tensor")
    if not isinstance(tensor, str | int | None) or isinstance(tensor, bool):
        raise InputError("tensor: expected the name of one of the model's outputs, or its position")
    if not isinstance(scores := document.get("scores"), bool | None):
        raise InputError("scores: expected true or false, without quotes")
    sizes = reader.stated_inputs, reader.outputs, reader.names
    stated = Statement(*sizes, {}, None, other, tensor, (), None, scores, version)
    try:
        return reader.completed(replace(stated, networks=reader.networks), needs_claim)
    except InputError as error:
        if model or version == 1 or "loop" in document or not caused_by(error, NeedsModel):
            raise
        return replace(stated, networks=reader.networks, lacking=str(error))


def _version(document: Table) -> int:
    with naming("version"):
        if (version := values.number(document.get("version", 1))) not in (1, 2):
            raise InputError("this netproof reads only versions 1 and 2; upgrade netproof")
    return int(version)


def _check_keys(table: Table, known: Sequence[str], elsewhere: Sequence[str], version: int) -> None:
    if version == 1:
        if newer := [key for key in known if key in _NEWER_KEYS and key in table]:
            raise InputError(f"the key '{newer[0]}' is not in version 1; {USE_VERSION_2}")
        known = [key for key in known if key not in _NEWER_KEYS]
    values.refuse_unknown_keys(table, known, elsewhere)


def _require_claim(part: StatedRegion, has_second_run: bool) -> None:
    if part.label is not None:
        return
    if not part.claims:
        raise InputError(CLAIMS_NOTHING)
    if has_second_run and not any(term.has_prime for term in part.where + part.conditions):
        raise InputError("nothing is said of the second run; write its values as y0'")


class _Reader:
    def __init__(self, document: Table, version: int, model: Model | None, folder: Path) -> None:
        self._document, self._version, self._model = document, version, model
        inputs, outputs = (model.inputs, model.outputs) if model else (None, None)
        self.inputs, input_names = _size(document, "inputs", inputs, version)
        self.outputs, output_names = _size(document, "outputs", outputs, version)
        self.names, self.stated_inputs = Names(input_names, output_names), self.inputs
        with naming("loop"):
            loop = values.table(document["loop"]) if "loop" in document else None
            values.refuse_unknown_keys(loop or {}, _LOOP_KEYS, _FILE_KEYS + _REGION_KEYS)
        with naming("loop.state"):
            self._state = () if loop is None else values.names(loop.get("state"))
        if loop is not None:
            self._count_observed(loop)
        self._loop_table, self.inputs = loop, self.inputs or _inputs_listed(document)
        self._words = Vocabulary(self.inputs, self.outputs, version)
        with naming("networks"):
            paths = values.table(document.get("networks", {}))
            self._words.declare_networks(list(paths))
            self.networks = {n: folder / _named(n, values.text, path) for n, path in paths.items()}

    def completed(self, stated: Statement, needs_claim: bool) -> Statement:
        document, words, loop = self._document, self._words, self._loop_table
        with naming("loop.state"):
            words.declare(self._state, Kind.STATE)
        with naming("inputs"):
            words.declare(self.names.inputs, Kind.INPUT, self._state)
        with naming("outputs"):
            words.declare(self.names.outputs, Kind.OUTPUT)
        with naming("loop.disturbance"):
            disturbances = values.table((loop or {}).get("disturbance", {}))
            words.declare(list(disturbances), Kind.DISTURBANCE)
            ends = [_named(name, ordered, pair) for name, pair in disturbances.items()]
        with naming("define"):
            table = values.table(document.get("define", {}))
            texts = {name: _named(name, values.term, text) for name, text in table.items()}
        definitions, model = words.define(texts), None if self._state else self._model
        self.names, whole = read_discrete(document, words, self.names, bool(self._state), model)
        self.loop = None if loop is None else self._loop(loop, tuple(disturbances), ends, whole)
        integers = tuple(symbol.number for symbol in whole if symbol.kind is not Kind.DISTURBANCE)
        count, taken = len(self._state) or self.inputs, model.whole_inputs if model else {}
        if integers and not count:
            raise NeedsModel("there is no model to take the sizes from; state inputs and outputs")
        wholes = integers, taken, unlisted_inputs(document, words, model)
        self._boxes = boxes = BoxReader(words, self.names, self._state, count, *wholes)
        with naming("domain"):
            boxes.domain = boxes.bounds(document["domain"]) if "domain" in document else None
        self._margin, parts = _margin_of(document), []
        for name, place, table in _tables_of(document):
            notice_time()
            with naming(place):
                parts.append(part := self._part(name, table, stated.other is not None))
                if needs_claim:
                    _require_claim(part, bool(stated.other or part.change))
        statement = replace(
            stated,
            inputs=self.inputs,
            names=self.names,
            definitions=definitions,
            loop=self.loop,
            parts=tuple(parts),
            domain=boxes.domain,
            integers=integers,
        )
        require_unread(statement, boxes.truncated)
        return statement

    def _count_observed(self, loop: Table) -> None:
        key = "observe" if "observe" in loop else "state"
        count = len(stated) if isinstance(stated := loop[key], list) else 1
        if self.inputs not in (None, count):
            raise InputError(
                f"loop.{key}: the model has {counted(self.inputs or 0, 'input')}, not {count}; "
                "give observe a term for each"
            )
        self.inputs = count

    def _loop(
        self, table: Table, disturbances: tuple[str, ...], ends: Box, whole: Sequence[Symbol]
    ) -> Loop:
        integers = tuple(symbol.number for symbol in whole if symbol.kind is Kind.DISTURBANCE)
        with naming("loop.disturbance"):
            ends = on_whole_numbers(ends, integers, (), disturbances.__getitem__)
        period = _period(table, [disturbances[number] for number in integers])
        key = "derivative" if period else "next"
        with naming(f"loop.{key}"):
            stated = table.get(key, [])
            if isinstance(stated, dict):
                values.refuse_unknown_keys(stated, self._state, ())
                stated = [stated[name] for name in self._state if name in stated]
            if len(texts := values.terms(stated)) != len(self._state):
                variables = counted(len(self._state), "state variable")
                raise InputError(f"expected a term for each of the {variables}, not {len(texts)}")
        following = tuple(self._words.term(f"loop.{key}", text) for text in texts)
        with naming("loop.observe"):
            if not (texts := values.terms(table.get("observe", list(self._state)))):
                raise InputError("expected a term for each of the model's inputs")
        observe = tuple(self._words.term("loop.observe", text) for text in texts)
        _forbid(following + observe, lambda t: t.has_prime, "it cannot have a prime")
        _forbid(
            observe, lambda t: t.kinds & _FROM_THE_MODEL, "it can use only state and disturbances"
        )
        for name, term in zip(self.names.inputs, observe, strict=False):
            if name in self._state and term.tree != name:
                raise InputError(
                    f"inputs: '{name}' names a state variable, but the model gets "
                    f"{quoted(term.text)} there; rename one of them"
                )
        return Loop(self._state, following, observe, disturbances, ends, integers, period)

    def _part(self, name: str, table: Table, has_other: bool) -> StatedRegion:
        _check_keys(table, _REGION_KEYS, _FILE_KEYS + _LOOP_KEYS, self._version)
        box, ball = self._boxes.region(table)
        where, conditions, at_last, eventually = (
            self._conditions(table, key) for key in ("where", "conditions", "finally", "eventually")
        )
        label, steps = self._label(table), self._steps(table)
        with naming("change"):
            if self.loop and "change" in table:
                raise InputError("a loop has no second run; use a disturbance")
            is_changed = "change" in table
            change, anew = self._boxes.change(table["change"], box) if is_changed else (None, {})
        if self.loop:
            _forbid(eventually, lambda t: t.has_prime, "it is about one step, so it has no primes")
            _forbid(at_last, lambda t: t.has_prime, "there is no step after the last")
            _forbid(where, lambda t: t.has_prime or t.kinds - {Kind.STATE}, "it can use only state")
        elif not (change or has_other):
            cause = "a prime needs a second run or a next step; add change, other or a [loop]"
            _forbid(where + conditions, lambda t: t.has_prime, cause)
        margin = _margin_of(table, self._margin)
        claimed = conditions, label, margin, change, steps, at_last, eventually
        return StatedRegion(name, box, where, *claimed, ball, anew)

    def _label(self, table: Table) -> int | None:
        if "class" not in table:
            if "margin" in table:
                raise InputError("a margin needs a class; add one, or remove the margin")
            return None
        with naming("class"):
            if self.outputs == 1:
                raise InputError('one output has no classes; use conditions = ["y0 >= 0.6"]')
            if (stated := table["class"]) in self.names.outputs:
                return self.names.outputs.index(str(stated))
            return values.whole_number(stated, 0, (self.outputs or MAX_VARIABLES) - 1)

    def _conditions(self, table: Table, key: str) -> tuple[Term, ...]:
        with naming(key):
            texts = values.texts(table.get(key, []))
        return tuple(part for text in texts for part in self._words.conditions(key, text))

    def _steps(self, table: Table) -> int | None:
        if not self.loop:
            for key in sorted({"steps", "finally", "eventually"} & table.keys()):
                raise InputError(f"{key}: there is no loop; add a [loop] with state and next")
            return 0
        steps = table.get("steps")
        if isinstance(steps, str) and steps.strip().lower() == "forever":
            if "finally" in table:
                raise InputError('finally: "forever" has no last step; give a number of steps')
            if "eventually" in table:
                raise InputError("eventually: give the number of steps within which it must be met")
            return None
        try:
            return values.whole_number(steps, 1, MAX_STEPS)
        except InputError:
            wanted = f'a whole number from 1 to the limit of {MAX_STEPS:,}, or "forever"'
            raise InputError(f"steps: expected {wanted}") from None


def _period(loop: Table, whole_disturbances: Sequence[str]) -> Fraction | None:
    if "derivative" in loop and "next" in loop:
        raise InputError("loop: give next for steps or derivative for continuous time, not both")
    with naming("loop.period"):
        if "derivative" not in loop:
            if "period" in loop:
                raise InputError("it goes with derivative; with next, write it into the terms")
            return None
        if "period" not in loop:
            raise InputError("it is missing; give the time between two runs of the model")
        if not _SHORTEST_PERIOD <= (period := values.number(loop["period"])) <= _LONGEST_PERIOD:
            raise InputError("expected a time from 1e-12 to 1e12")
    for name in whole_disturbances:
        raise InputError(
            f"integers: in continuous time a disturbance takes every value in its bounds; remove "
            f"{quoted(name)}"
        )
    return period


def _size(
    document: Table, key: str, actual: int | None, version: int
) -> tuple[int | None, tuple[str, ...]]:
    """The count, and any names."""
    if key not in document:
        if version == 1:
            cure = f"put a line such as {key} = 2 above the first region, or {USE_VERSION_2}"
            raise InputError(f"'{key}' is missing; {cure}")
        return actual, ()
    with naming(key):
        if isinstance(stated := document[key], list) and version == 1:
            raise InputError(f"names are not in version 1; {USE_VERSION_2}")
        names = values.names(stated) if isinstance(stated, list) else ()
        count = len(names) or values.whole_number(stated, 1, MAX_VARIABLES)
        if actual not in (None, count):
            raise InputError(
                f"the claim has {count:,}, but the model has {actual:,}; check that the two belong "
                "together"
            )
    return count, names


def _inputs_listed(document: Table) -> int | None:
    """How many inputs the claim bounds one by one, if it does."""
    tables = [document, *(table for _, _, table in _tables_of(document))]
    is_by_input = "one_hot" not in document
    for table in tables:
        for key in "domain", "bounds", "point", "change":
            value = table.get(key)
            if isinstance(value, dict) and key != "change" and is_by_input:
                return len(value) or None
            if isinstance(value, list) and (key == "point" or not is_one_pair(value)):
                return len(value) or None
    return None


def _tables_of(document: Table) -> Iterator[tuple[str, str, Table]]:
    """Each region's name, what messages call it, and its keys."""
    stated, names = document.get("region"), set()
    tables: list[Any] = stated if isinstance(stated, list) else [stated]
    if not tables or not all(isinstance(table, dict) for table in tables):
        raise InputError("there is no region; start each one with a line [[region]]")
    for number, table in enumerate(tables, start=1):
        name = table.get("name", f"region {number}")
        if not isinstance(name, str) or not name or name in names:
            raise InputError(f"region {number}: its name must be text that no other region has")
        names.add(name)
        yield name, f"region {quoted(name)}" if "name" in table else name, table
    if "margin" in document and not any("class" in table for table in tables):
        raise InputError("margin: no region has a class, so it would do nothing; remove it")


def _margin_of(table: Table, default: Fraction | None = None) -> Fraction | None:
    with naming("margin"):
        return values.number(table["margin"]) if "margin" in table else default


def _named(name: str, read: Callable[[object], Value], value: object) -> Value:
    with naming(name if name.isidentifier() else quoted(name)):
        return read(value)


def _forbid(terms: Sequence[Term], is_wrong: Callable[[Term], object], cause: str) -> None:
    for term in filter(is_wrong, terms):
        raise InputError(f"{term.key}: {quoted(term.text)}: {cause}")
