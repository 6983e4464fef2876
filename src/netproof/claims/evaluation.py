"""What a problem's rows are at one point, in true runs of the model: exact, or as it rounds."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, lru_cache, partial

import numpy as np

from netproof.checker.cell import first_cell, is_in_range
from netproof.checker.claim import claim_on
from netproof.claims.graph import ClaimGraph
from netproof.claims.logic import linear
from netproof.claims.logic.linear import CONSTANT, Linear
from netproof.claims.program import (
    ENDING,
    OUTPUT,
    PRODUCT,
    ROUNDED,
    RUN,
    STATE,
    TWINS,
    Node,
    keys_of,
)
from netproof.model.binary32 import Singles
from netproof.model.clock import notice_time
from netproof.model.curve import Interval, Undefined
from netproof.model.curves import CURVES
from netproof.model.exact import enclose, enclose_box, shortened
from netproof.model.network import Network
from netproof.model.rounding import nearest_binary32, nearest_binary32s
from netproof.model.specification import Case, Point, Region, Row
from netproof.model.verdict import Arithmetic
from netproof.runtimes.model import Evaluation, Model
from netproof.runtimes.tflite.graph import TITLES

MOST_EXACT_PRODUCTS = 2**21  # past this, rationals take seconds, so enclosures go first
_BY_INTERVALS = "interval arithmetic"
_BY_RULES = "the integer rules of "
_NAMES = {Evaluation.REAL: "exact arithmetic", Evaluation.IEEE: "the reference order"}


def evaluation_named(replayed_by: str) -> Evaluation:
    """The one that gives a counterexample's outputs again."""
    known = {name: how for how, name in _NAMES.items()} | {_BY_INTERVALS: Evaluation.REAL}
    other = Evaluation.IEEE if _BY_RULES in replayed_by else Evaluation.NATIVE
    return known.get(replayed_by, other)


def runner_of(model: Model, how: Evaluation) -> str:
    """What runs the model that way, to follow "confirmed by"."""
    if how is Evaluation.IEEE and (program := model.network.program):
        return _BY_RULES + TITLES[program.kernels[0].runtime]
    return _NAMES.get(how, model.runtime.name)


def evaluation_in(arithmetic: Arithmetic) -> Evaluation:
    return Evaluation.REAL if arithmetic is Arithmetic.REAL else Evaluation.IEEE


class NotFinite(Undefined):
    """A model's output in binary32 is NaN or infinite, at this step of a loop."""

    def __init__(self, model: Model, outputs: Sequence[float], step: int = 0) -> None:
        super().__init__("an output of the model is NaN or overflows")
        # The file's graph may drop an overflowed value that our dense layer multiplies by 0.
        self.may_be_dropped = model.runtime.reads_file and any(map(math.isnan, outputs))
        self.step = step


class Values(ABC):
    """Bounds on values, worked out when first needed. They raise `Undefined` if there are none."""

    def __init__(self, models: Sequence[Model], how: Evaluation) -> None:
        self._how = how
        self.replayed_by = " and ".join(dict.fromkeys(runner_of(model, how) for model in models))

    @abstractmethod
    def row(self, row: Row) -> Interval: ...

    @property
    def outputs(self) -> tuple[Fraction | float, ...]:
        """Those that a counterexample shows."""
        return ()

    def meets(self, case: Case) -> bool:
        """Whether that is certain."""
        return all(self.row(r)[1] < 0 if r.strict else self.row(r)[1] <= 0 for r in case)

    def first_met(self, region: Region) -> int | None:
        """The first of the region's cases that is surely met."""
        return next((n for n, case in enumerate(region.cases) if self.meets(case)), None)


class ModelValues(Values):
    """For rows on the inputs and outputs of one run."""

    def __init__(self, model: Model, x: Point, how: Evaluation, is_exact: bool = False) -> None:
        super().__init__([model], how)
        self._model, self._x = model, x
        self._is_rough = not is_exact and model.network.products > MOST_EXACT_PRODUCTS

    def row(self, row: Row) -> Interval:
        fixed, ranges = sum((c * self._x[i] for i, c in row.inputs), row.constant), self._ranges
        low = sum((c * ranges[i][c < 0] for i, c in row.outputs), fixed)
        is_point = all(ranges[i][0] is ranges[i][1] for i, _ in row.outputs)
        return low, low if is_point else sum((c * ranges[i][c > 0] for i, c in row.outputs), fixed)

    @property
    def outputs(self) -> tuple[Fraction | float, ...]:
        if self._how is Evaluation.REAL:
            return tuple((low + high) / 2 for low, high in self._ranges)
        return tuple(Fraction(y) if math.isfinite(y) else y for y in self._singles)

    def first_met(self, region: Region) -> int | None:
        """Where binary64 enclosures leave it open, rationals decide."""
        if self._ranges and self._is_rough and self._how is Evaluation.REAL:
            if (case := super().first_met(region)) is not None:
                self.replayed_by = _BY_INTERVALS
                return case
            if not any(map(self._may_meet, region.cases)):
                return None
            self._ranges = _exact_ranges(self._model.network, self._x)
        return super().first_met(region)

    def _may_meet(self, case: Case) -> bool:
        return all(self.row(r)[0] < 0 if r.strict else self.row(r)[0] <= 0 for r in case)

    @cached_property
    def _singles(self) -> Sequence[float]:
        run = _rounded_run if self._how is Evaluation.IEEE else _rounded_run.__wrapped__
        return run(self._model, self._x, self._how)

    @cached_property
    def _ranges(self) -> Sequence[Interval]:
        network = self._model.network
        _require_taken(self._model, [(x, x) for x in self._x] if self._model.whole_inputs else ())
        if self._how is not Evaluation.REAL:
            if not all(map(math.isfinite, self._singles)):
                raise NotFinite(self._model, self._singles)
            return [(Fraction(y),) * 2 for y in self._singles]
        rough = _binary64_ranges(network, self._x) if self._is_rough else ()
        self._is_rough = bool(rough)
        return rough or _exact_ranges(network, self._x)


def _require_taken(model: Model, box: Sequence[Interval]) -> None:
    """A region may span gaps between the values of a category."""
    for i, taken in model.whole_inputs.items():
        if box[i][0] != box[i][1] or not taken.takes(box[i][0]):
            raise Undefined(f"input {i} of the model must be {taken.wording}")


# The search replays a point to see if it is worth reporting, and then the door does.
_exact_ranges = lru_cache(maxsize=8)(enclose)


@lru_cache(maxsize=8)
def _rounded_run(model: Model, x: Point, how: Evaluation) -> Sequence[float]:
    return tuple(model.run(nearest_binary32s(x)[None].astype(np.float32), how)[0].tolist())


@lru_cache(maxsize=8)
def _binary64_ranges(network: Network, x: Point) -> Sequence[Interval]:
    """By the checker's interval arithmetic. Empty if that leaves the outputs' digits in doubt."""
    claim = claim_on(network, Region("point", x, x, ()), [Arithmetic.REAL])
    # Interval arithmetic alone rounds each sum only as often as the widest map has terms.
    allowance = (max(layer.map.terms.max() for layer in network.layers) + 16) * 2.0**-50
    cell = first_cell(replace(claim, error_allowance=allowance))
    low, high = cell.post_lower[network.starts[-2] :], cell.post_upper[network.starts[-2] :]
    if not is_in_range(claim, cell) or (high - low).max() > 1e-3 * np.abs(high).max():
        return ()
    return tuple(zip(map(Fraction, low.tolist()), map(Fraction, high.tolist()), strict=True))


class GraphValues(Values):
    """For a compiled claim: its terms exactly, around runs of its models. The graph's layers only
    bound a second run's rounding, so they cannot be replayed. Its nodes can."""

    def __init__(self, graph: ClaimGraph, x: Point, how: Evaluation) -> None:
        super().__init__(graph.models, how)
        self._graph = graph
        self._values: dict[int | None, Interval] = {i: (v, v) for i, v in enumerate(x)}
        self._values[CONSTANT] = linear.ONE, linear.ONE
        self._results: dict[int, Sequence[Interval]] = {}  # of the nodes that run a model
        self._rows: dict[int, tuple[Row, Interval]] = {}  # by `id`, since cases share their rows

    def value(self, form: Linear) -> Interval:
        waiting = keys_of([form])
        while waiting:
            if (key := waiting[-1]) in self._values:
                waiting.pop()
                continue
            notice_time()
            node = self._graph.nodes[~key]
            if missing := [read for read in keys_of(node.operands) if read not in self._values]:
                waiting += missing
            else:
                self._values[key] = shortened(self._computed(key, node))
        return self._sum(form)

    def row(self, row: Row) -> Interval:
        if id(row) not in self._rows:
            keys = self._graph.output_keys
            terms: list[Linear] = [{keys[i]: c} for i, c in row.outputs]
            form = linear.total([dict(row.inputs), *terms, linear.constant(row.constant)])
            self._rows[id(row)] = row, self.value(form)
        return self._rows[id(row)][1]

    def _sum(self, form: Linear) -> Interval:
        return linear.interval_sum((c, self._values[key]) for key, c in form.items())

    def _computed(self, key: int, node: Node) -> Interval:
        if node.kind == OUTPUT:
            return self._results[keys_of(node.operands)[0]][int(node.parameters[0])]
        if node.kind in (RUN, TWINS, ENDING):
            self._results[key] = self._outputs(node)
            return self._values[CONSTANT]
        operands = list(map(self._sum, node.operands))
        if node.kind == PRODUCT:
            if all(low is high for low, high in operands):
                return (operands[0][0] * operands[1][0],) * 2
            corners = [a * b for a in {*operands[0]} for b in {*operands[1]}]
            return min(corners), max(corners)
        if node.kind == STATE or (node.kind == ROUNDED and self._how is Evaluation.REAL):
            return operands[0]
        if node.kind == ROUNDED:
            if not all(map(math.isfinite, near := list(map(nearest_binary32, operands[0])))):
                raise Undefined(f"{node.place} overflows")
            return Fraction(near[0]), Fraction(near[1])
        (low, high), curve, p = operands[0], CURVES[node.kind], node.parameters
        try:
            least, most = curve.at(low, p) if low == high else curve.enclose(low, high, p)
            return least, least if least == most else most
        except Undefined:
            raise Undefined(f"{node.place} may be undefined, or too large to write down") from None

    def _outputs(self, node: Node) -> Sequence[Interval]:
        models, forms, run = self._graph.models, node.operands, partial(self._run, node.step)
        if node.kind == ENDING:
            return run(self._graph.endings[int(node.parameters[0])], forms)
        if node.kind == RUN:
            return run(models[int(node.parameters[0])], forms)
        inputs, changes = forms[: len(forms) // 2], forms[len(forms) // 2 :]
        first = run(models[0], inputs)
        moved = list(map(linear.total, zip(inputs, changes, strict=True)))
        second = run(models[int(node.parameters[0])], moved)
        return [*first, *((b[0] - a[1], b[1] - a[0]) for a, b in zip(first, second, strict=True))]

    def _run(self, step: int, model: Model, inputs: Sequence[Linear]) -> Sequence[Interval]:
        _require_taken(model, box := list(map(self._sum, inputs)))
        if self._how is Evaluation.REAL:
            return enclose_box(model.network, box)
        x = [nearest_binary32(low) for low, _ in box]
        if x != [nearest_binary32(high) for _, high in box]:
            raise Undefined("an input of the model is too near a tie to be rounded")
        y = self._rounded(model, np.array([x], np.float32))[0].tolist()
        if not all(map(math.isfinite, y)):
            raise NotFinite(model, y, step)
        return [(Fraction(value),) * 2 for value in y]

    def _rounded(self, model: Model, inputs: Singles) -> Singles:
        return model.run(inputs, self._how)


_recent_values = lru_cache(maxsize=4)(GraphValues)  # the search, the door and the trace all ask


def values_at(graph: ClaimGraph, x: Point, how: Evaluation) -> GraphValues:
    return (GraphValues if how is Evaluation.NATIVE else _recent_values)(graph, x, how)
