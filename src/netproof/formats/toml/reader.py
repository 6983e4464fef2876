"""A TOML specification, as described in docs/specifications.md."""

from fractions import Fraction
from functools import cache
from typing import Any

from netproof.formats.logic.boxes import Box, check_inside, widened
from netproof.formats.logic.classes import class_cases
from netproof.formats.logic.disjuncts import Expansion
from netproof.formats.logic.formula import AllOf, Bound, Formula, Rows, joined
from netproof.formats.logic.regions import Area, Areas, distinct_cases
from netproof.formats.reading import naming, quoted
from netproof.formats.toml import values
from netproof.formats.toml.conditions import Conditions
from netproof.formats.toml.values import Table
from netproof.formats.vnnlib.declarations import MAX_VARIABLES
from netproof.model.errors import InputError
from netproof.model.specification import Case, Region, Row, Specification

VERSION = 1
_FILE_KEYS = ("version", "inputs", "outputs", "domain", "margin", "region")
_REGION_KEYS = ("name", "bounds", "point", "radius", "where", "class", "margin", "conditions")


def parse_toml(text: str) -> Specification:
    document = values.parse_tables(text)
    if not document:
        raise InputError("the file is empty; it needs inputs, outputs and a [[region]]")
    with naming("version"):
        if values.number(document.get("version", VERSION)) != VERSION:
            raise InputError(f"this netproof reads only version {VERSION}; upgrade netproof")
    values.refuse_unknown_keys(document, _FILE_KEYS, _REGION_KEYS)
    reader = _Regions(document)
    regions: dict[str, Region] = {}
    for number, table in enumerate(_region_tables(document), start=1):
        name = table.get("name", f"region {number}")
        if not isinstance(name, str) or not name or name in regions:
            raise InputError(f"region {number}: its name must be text that no other region has")
        with naming(f"region {quoted(name)}" if "name" in table else name):
            regions[name] = reader.region(name, table)
    if "margin" in document and all(region.label is None for region in regions.values()):
        raise InputError("margin: no region has a class, so it would do nothing; remove it")
    return Specification(reader.inputs, reader.outputs, tuple(regions.values()))


def parse_domain(text: str) -> Box | None:
    """The values that the inputs can take at all, if the file says."""
    return _domain(values.parse_tables(text))


def _domain(document: Table) -> Box | None:
    if "domain" not in document:
        return None
    stated, inputs = document["domain"], _size(document, "inputs")
    with naming("domain"):
        if isinstance(stated, list) and stated and isinstance(stated[0], list):
            return list(map(values.interval, values.entries(stated, inputs)))
        return [values.interval(stated)] * inputs


def _region_tables(document: Table) -> list[Table]:
    stated = document.get("region")
    tables: list[Any] = stated if isinstance(stated, list) else [stated]
    if not tables or not all(isinstance(table, dict) for table in tables):
        raise InputError("there is no region; start each one with a line [[region]]")
    return tables


def _size(document: Table, key: str) -> int:
    if key not in document:
        raise InputError(f"'{key}' is missing; put a line such as {key} = 2 above the first region")
    with naming(key):
        return values.whole_number(document[key], 1, MAX_VARIABLES)


def _margin(table: Table, default: Fraction | None = None) -> Fraction | None:
    with naming("margin"):
        return values.number(table["margin"]) if "margin" in table else default


class _Regions:
    def __init__(self, document: Table) -> None:
        self.inputs, self.outputs = _size(document, "inputs"), _size(document, "outputs")
        self._margin, self._domain = _margin(document), _domain(document)
        self._rows = Rows()
        self._conditions = Conditions(self.inputs, self.outputs, self._rows)
        self._areas = Areas(self.inputs, self._rows, "x{}".format)
        self._expansion = Expansion()
        self._class_cases = cache(class_cases)

    def region(self, name: str, table: Table) -> Region:
        values.refuse_unknown_keys(table, _REGION_KEYS, _FILE_KEYS)
        area = self._area(table)
        label, cases = self._class(table)
        with naming("conditions"):
            cases += self._broken(values.texts(table.get("conditions", [])))
        if not cases:
            raise InputError("it claims nothing; give it a class, or conditions that could fail")
        return Region(name, area.lower, area.upper, cases, area.constraints, label)

    def _area(self, table: Table) -> Area:
        parts: list[Formula] = []
        for i, (low, high) in enumerate(self._box(table)):
            parts += Bound(i, False, low, False), Bound(i, True, high, False)
        with naming("where"):
            where = values.texts(table.get("where", []))
            formula = joined(parts + [self._conditions.formula(c, True) for c in where], every=True)
            if not isinstance(formula, AllOf) or not all(map(_is_on_inputs, formula.parts)):
                raise InputError(
                    "expected comparisons of inputs alone, without 'or'; put outputs under "
                    "conditions, and alternatives in regions of their own"
                )
        (piece,) = self._expansion.pieces_of(formula)
        area = self._areas.of(piece)
        if isinstance(area, str):
            raise InputError(f"it is empty, so there is nothing to prove: {area}")
        return area

    def _box(self, table: Table) -> Box:
        if ("bounds" in table) == ("point" in table) or ("bounds" in table and "radius" in table):
            raise InputError("give it either bounds, or a point with or without a radius")
        key = "bounds" if "bounds" in table else "point"
        with naming(key):
            entries = values.entries(table[key], self.inputs)
            box = [
                values.interval(e) if key == "bounds" else (values.number(e),) * 2 for e in entries
            ]
            check_inside(box, self._domain)
        if "radius" not in table:
            return box
        with naming("radius"):
            return widened(box, values.number(table["radius"]), self._domain)

    def _class(self, table: Table) -> tuple[int | None, tuple[Case, ...]]:
        if "class" not in table:
            if "margin" in table:
                raise InputError("a margin needs a class; add one, or remove the margin")
            return None, ()
        with naming("class"):
            if self.outputs == 1:
                raise InputError('one output has no classes; use conditions = ["y0 >= 0.6"]')
            label = values.whole_number(table["class"], 0, self.outputs - 1)
        self._expansion.count(self.outputs - 1)
        return label, self._class_cases(label, self.outputs, _margin(table, self._margin))

    def _broken(self, conditions: list[str]) -> tuple[Case, ...]:
        """The ways in which some condition can be false."""
        broken = joined([self._conditions.formula(c, False) for c in conditions], every=False)
        cases: list[Case] = []
        for piece in self._expansion.pieces_of(broken):
            on_inputs = (*map(self._rows.of_bound, piece.bounds.values()), *piece.constraints)
            cases += [case + on_inputs for case in piece.cases]
        return distinct_cases(cases)


def _is_on_inputs(part: Formula) -> bool:
    return isinstance(part, Bound) or (isinstance(part, Row) and not part.outputs)
