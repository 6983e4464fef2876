"""From a query's formula to regions with cases."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from netproof.claims.logic.disjuncts import Expansion, tighten
from netproof.claims.logic.formula import AllOf, Formula, InputBound, RowPool, is_on_inputs
from netproof.claims.logic.linear import ZERO
from netproof.claims.logic.regions import NEVER, Area, Areas, below_box, distinct_cases
from netproof.formats.vnnlib.nonlinear import conjuncts_of
from netproof.model.errors import InputError
from netproof.model.specification import Case, Region


class Disjuncts(NamedTuple):
    regions: tuple[Region, ...]
    empty: list[str]  # why each of those that were left out has no point

    @property
    def cause(self) -> str:
        """Of having no regions."""
        return self.empty[0] if self.empty else "a comparison is false whatever its variables are"

    @property
    def notes(self) -> list[str]:
        if not self.regions:
            return [f"No assignment meets the assertions, whatever the model: {self.cause}."]
        count = len(self.empty)
        return [f"Empty disjuncts left out: {count:,}. In the first, {e}." for e in self.empty[:1]]

    def without_contradictions(self) -> "Disjuncts":
        """`y < 0 and y >= 0` is a tie, which no enclosure of a product can refute. Certificates
        hash the cases of a linear query on one run, so that keeps them."""
        cut = [replace(r, cases=tuple(filter(_is_possible, r.cases))) for r in self.regions]
        empty = ["its comparisons contradict each other" for region in cut if not region.cases]
        return Disjuncts(tuple(region for region in cut if region.cases), self.empty + empty)


def _is_possible(case: Case) -> bool:
    """Unless two of its rows bound multiples of one sum, and leave no value between them."""
    sums, bounds = dict[object, int](), dict[int, InputBound]()
    for row in case:
        factor = row.outputs[0][1]
        terms = (tuple((i, c / factor) for i, c in side) for side in (row.outputs, row.inputs))
        number = sums.setdefault(tuple(terms), len(sums))
        tighten(bounds, InputBound(number, factor > 0, -row.constant / factor, row.strict))
    ends = ((bounds[~n], bounds[n]) for n in sums.values() if n in bounds and ~n in bounds)
    return all(a.value < b.value if a.strict or b.strict else a.value <= b.value for a, b in ends)


def disjuncts_of(
    formula: Formula, inputs: int, rows: RowPool, name: Callable[[int], str]
) -> Disjuncts:
    """Disjuncts that say the same of the inputs become one region with several cases."""
    areas = Areas(inputs, rows, name)
    merged: dict[object, tuple[Area, list[Case]]] = {}
    empty: list[str] = []
    for piece in Expansion().pieces_of(formula):
        area = areas.of(piece)
        if isinstance(area, str):
            empty.append(area)
            continue
        box = [end.as_integer_ratio() for end in area.lower + area.upper]
        key = (*box, *sorted(map(id, area.constraints)))
        merged.setdefault(key, (area, []))[1].extend(piece.cases)
    regions = tuple(
        Region(f"region {number}", area.lower, area.upper, distinct_cases(cases), area.constraints)
        for number, (area, cases) in enumerate(merged.values(), start=1)
    )
    return Disjuncts(regions, empty)


def unsatisfiable_region(formula: Formula, inputs: int, rows: RowPool) -> Region:
    """For a formula with no disjuncts, so that its `unsat` has a certificate like any other: what
    the formula says of the first inputs, with a case that is false; or a region with no point."""
    said = AllOf([part for part in conjuncts_of(formula) if is_on_inputs(part, inputs)])
    with suppress(InputError):  # an input is unbounded
        for region in disjuncts_of(said, inputs, rows, str).regions:
            return Region(region.name, region.lower, region.upper, (NEVER,), region.constraints)
    origin = (ZERO,) * inputs
    return Region("region 1", origin, origin, (NEVER,), (below_box(origin),))
