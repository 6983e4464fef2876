"""A claim of any kind, together with its models, reduced once to a network and linear rows.

It says what a certificate has to prove, and how to confirm a point. Every command takes one.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Self

from netproof.checker.claim import Rejected
from netproof.claims import objections
from netproof.claims.endings import with_own_values
from netproof.claims.evaluation import ModelValues, Values
from netproof.claims.graph import ClaimGraph
from netproof.claims.logic.orders import Orders
from netproof.claims.replay import Violation, violation
from netproof.claims.whole_inputs import on_model_inputs
from netproof.model.binary32 import Singles
from netproof.model.certificate import Certificate
from netproof.model.discretisation import Discretisation
from netproof.model.errors import InputError
from netproof.model.evidence import Candidate, Evidence, Granted, Objections, Reasons
from netproof.model.maps import Floats
from netproof.model.network import Network
from netproof.model.rounding import nearest_binary32
from netproof.model.specification import Ends, Names, Point, Region, Specification
from netproof.model.verdict import Arithmetic, Assumption, Counterexample
from netproof.runtimes.model import Evaluation, Model

if TYPE_CHECKING:
    from netproof.claims.continuous.problem import ContinuousProblem

_REAL, _FLOAT32 = Arithmetic.REAL, Arithmetic.FLOAT32
_ON_SCORES = (
    "it is about the scores, and the final {} may tie or underflow; run `verify` again, or put "
    "`scores = true` at the top of a TOML claim"
)


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """Here the rows are on one run of the model itself. `CompiledProblem` has all other claims."""

    specification: Specification
    models: tuple[Model, ...]  # the user's, and any others that the claim names
    network: Network  # whose inputs and outputs the rows read
    # The rows that order a model's own outputs, where the network stops at the scores before them.
    orders: Orders | None
    graph: ClaimGraph | None
    is_forever: bool = False  # the rows are then the first attempt at an induction
    seconds_spent: float = 0.0  # of a timeout, on compiling it
    may_run_apart: bool = False  # its two models are written as twins, and need not be
    discretisation: Discretisation | None = None  # that the graph is built from
    _known: dict[object, Any] = field(default_factory=dict, init=False)  # its reductions so far

    @staticmethod
    def of(model: Model, specification: Specification) -> "Problem":
        ending = None if specification.scores else model.cut_ending
        orders = Orders.of_model(ending, model.outputs) if ending else None
        return Problem(on_model_inputs(specification, model), (model,), model.network, orders, None)

    # What it is about.

    @property
    def model(self) -> Model:
        return self.models[0]

    @property
    def is_compiled(self) -> bool:
        """If time ran out first, it has no regions, and nothing counts as a proof of it."""
        return bool(self.specification.regions)

    @property
    def names(self) -> Names:
        """Of the model's inputs and outputs."""
        return self.specification.naming

    @property
    def scores(self) -> bool | None:
        """Whether the claim says that it is about the scores before a final softmax or argmax."""
        return self.specification.scores

    @property
    def is_loop(self) -> bool:
        return False

    @property
    def continuous(self) -> "ContinuousProblem | None":
        """Itself, if it is a loop in continuous time."""
        return None

    @property
    def float32_refusal(self) -> str | None:
        return self.model.float32_refusal

    @property
    def assumptions(self) -> frozenset[Assumption]:
        """All that a proof in binary32 may need of the runtime. A certificate states them."""
        return frozenset().union(*(model.assumptions for model in self.models))

    def decidable(self, wanted: Collection[Arithmetic]) -> list[Arithmetic]:
        return [name for name in wanted if name is _REAL or not self.float32_refusal]

    # What to prove.

    def literal(self, specification: Specification | None = None) -> Self:
        """These rows on the same network, taken as they stand: with no ending and no induction."""
        rows = specification or self.specification
        return replace(self, specification=rows, orders=None, is_forever=False, may_run_apart=False)

    def on_scores(self, arithmetics: Collection[Arithmetic]) -> Self:
        """Literal rows that imply the claim in these arithmetics. If there are none, it gives rows
        that every point breaks."""
        claim, orders = self.specification, self.orders
        if orders is None:
            return self
        if (is_rounded := _FLOAT32 in self.decidable(arithmetics)) not in self._known:
            doubt = orders.row_beyond_order(claim.cases) or (is_rounded and self.ending_doubt)
            if doubt or not (rows := orders.sufficient(claim, is_rounded)):
                rows = replace(claim, regions=tuple(replace(r, cases=((),)) for r in claim.regions))
            self._known[is_rounded] = self.literal(rows)
        found: Self = self._known[is_rounded]
        return found

    @property
    def ending_doubt(self) -> str | None:
        """Why the runtime may not keep the order of the scores, if it may not."""
        return next(filter(None, (m.runtime.ending_doubt(m) for m in self.models if m.head)), None)

    def reductions(
        self, wanted: Collection[Arithmetic] = tuple(Arithmetic)
    ) -> Iterator[tuple[Self, frozenset[Arithmetic]]]:
        """The literal problems that a certificate may be about, strongest first, each with the
        arithmetics in which it implies this one."""
        if (orders := self.orders) is None:
            yield self, frozenset(Arithmetic)
            return
        if (possible := orders.without_cycles(self.specification)) is not self.specification:
            yield from replace(self, specification=possible).reductions(wanted)
        rounded = self.on_scores([_FLOAT32]) if _FLOAT32 in wanted else None
        if rounded:
            yield rounded, frozenset(Arithmetic)
        exact = self.on_scores([_REAL])
        if not rounded or exact.specification != rounded.specification:
            yield exact, frozenset([_REAL])
        endings, won = [run.ending for run in orders.runs], orders.with_ties_won(self.specification)
        if not any(ending.quantiser for ending in endings) and won != exact.specification:
            has_softmax = any(ending.softmax for ending in endings)
            yield self.literal(won), frozenset([_REAL] if has_softmax else Arithmetic)
        if _FLOAT32 in wanted and (exactly := self.with_integer_softmax()):
            yield exactly, frozenset([_FLOAT32])

    @property
    def has_integer_model(self) -> bool:
        return any(model.is_integer for model in self.models)

    def with_integer_softmax(self) -> Self | None:
        """The claim on the codes of an integer model's own softmax, where a near tie is decided."""
        if not self.orders or self.is_loop or not all(model.is_integer for model in self.models):
            return None
        if "softmax" not in self._known:
            self._known["softmax"] = None if self.ending_doubt else self.on_values("the claim")
        found: Self | None = self._known["softmax"]
        return found

    def reduction_for(self, certificate: Certificate) -> tuple[Self, Reasons]:
        """The one that has the certificate's digests, or else the rows as they stand; and the
        arithmetics in which a proof of that falls short of the claim."""
        if not self.is_compiled:
            return self, dict.fromkeys(Arithmetic, "the claim was not compiled in time")
        digest = certificate.specification_digest
        is_own = certificate.network_digest == self.network.digest
        if not is_own and (exactly := self.with_integer_softmax()):
            return exactly, {_REAL: _ON_SCORES.format("Softmax")}
        alike = (each for each in self.reductions() if each[0].network is self.network)
        own = (each for each in alike if each[0].specification.digest == digest)
        reduced, implies = next(own, (self, frozenset[Arithmetic]()))
        why = _ON_SCORES.format(self.orders.runs[0].ending.name) if self.orders else ""
        return reduced, {name: why for name in Arithmetic if name not in implies}

    def has_network_of(self, certificate: Certificate) -> bool:
        with suppress(Rejected):
            return self.reduction_for(certificate)[0].network.digest == certificate.network_digest
        return True  # it fails for another reason

    def apart(self) -> "Problem | None":
        """The same claim with its two models side by side, if this has them as twins."""
        return None

    def unrolled(self, steps: int, must_return: bool) -> Self:
        """A loop forever, over so many steps. Any other claim stays as it is."""
        return self

    def with_slacks(self) -> Self:
        """The same claim, with rows whose values are the slacks of its conditions as written."""
        claim = self.specification
        if any(region.measured == () for region in claim.regions):
            raise InputError(
                "there is no margin: remove the comparisons that are always true or false"
            )
        if all(region.measured is None for region in claim.regions):
            return self
        regions = tuple(region.with_slacks() for region in claim.regions)
        return replace(self, specification=replace(claim, regions=regions))

    def on_values(self, use: str) -> "Problem":
        """With the model's ending computed, if the rows order its outputs."""
        if not self.orders:
            return self
        model = with_own_values(self.model, use, False, self.specification.disjuncts)
        return Problem.of(model, replace(self.specification, scores=False))

    def start_of(self, region: int) -> tuple[Self, Region]:
        """A smaller problem, if there is one, in which to look for a point of a region."""
        return self, self.specification.regions[region]

    # How to confirm a point.

    def values(self, x: Point, how: Evaluation, is_exact: bool = False) -> Values:
        """Unless it `is_exact`, a large network is first run in binary64 intervals."""
        return ModelValues(self.model, x, how, is_exact)

    def past_gaps(self, x: Point) -> Point:
        """With each category that is in a gap between the model's values moved to the one below."""
        moved = list(x)
        for place, values in self.listed_values.items():
            moved[place] = Fraction(max((v for v in values if v <= x[place]), default=0))
        return tuple(moved)

    @property
    def listed_values(self) -> dict[int, tuple[int, ...]]:
        """Of each input of the network that is a category with gaps."""
        return self.model.listed_values

    def violation(self, candidate: Candidate, arithmetic: Arithmetic) -> Violation | None:
        """A float32 query is about binary32 inputs, so there the point is rounded first."""
        claim, (number, x, on_runtime) = self.specification, candidate[:3]
        if not 0 <= number < len(claim.regions):
            return None
        if arithmetic is _FLOAT32 and claim.float32_query:
            try:
                x = self._on_binary32(x)
            except OverflowError:
                return None
        found = violation(self, claim.regions[number], x, arithmetic, on_runtime)
        return found and found._replace(example=replace(found.example, region=number))

    def _on_binary32(self, x: Point) -> Point:
        """A point near x at which every input of a model is a binary32 number."""
        return tuple(Fraction(nearest_binary32(value)) for value in x)

    def replay(self, candidate: Candidate, arithmetic: Arithmetic) -> Counterexample | None:
        found = self.violation(candidate, arithmetic)
        return found.example if found else None

    def breach_of(
        self, candidate: Candidate, arithmetic: Arithmetic
    ) -> tuple[Self, Counterexample] | None:
        """Where no run can be replayed: the claim that the candidate's run is a counterexample."""
        return None

    # What may keep a proof from counting.

    def objections(
        self, arithmetics: Collection[Arithmetic], granted: Granted, evidence: Evidence
    ) -> Objections:
        return objections.objections_to(self, arithmetics, granted, evidence)

    def objections_by_box(
        self, arithmetics: Collection[Arithmetic], granted: Granted, lower: Floats, upper: Floats
    ) -> list[Reasons] | None:
        """With each box of [inputs, boxes] in place of the regions. None if that is not known."""
        return objections.objections_by_box(self.model, arithmetics, granted, lower, upper)

    def entering(self, points: Singles) -> dict[Model, Singles]:
        """The inputs that each model gets, at these points of the regions."""
        return {self.model: points}

    def boxes_entering(self, boxes: tuple[Ends, ...]) -> tuple[Ends, ...] | None:
        """Around the inputs of every run of a model. None if they can be anything."""
        return boxes
