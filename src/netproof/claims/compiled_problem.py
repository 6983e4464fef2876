"""A claim with terms, a loop or two runs, as a problem on the graph that it is compiled into.

A loop holds forever, by k-induction, if for some k every run from the region meets the conditions
for k steps and is then in the region again. Each k has a graph of its own, which a certificate
names by its digest. A run that only fails to come back is no counterexample.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from netproof.claims.compiler import Compilation, compiled
from netproof.claims.endings import with_own_values
from netproof.claims.evaluation import GraphValues, Values, evaluation_named, values_at
from netproof.claims.graph import ClaimGraph, premises_of
from netproof.claims.logic import linear
from netproof.claims.logic.linear import CONSTANT, Linear
from netproof.claims.logic.orders import Orders
from netproof.claims.objections import FIRST_RUNS
from netproof.claims.problem import Problem
from netproof.claims.program import RUN, TWINS, keys_of
from netproof.claims.replay import Violation
from netproof.claims.statement import NEVER, Statement
from netproof.model.binary32 import Singles, has_binary32_weights
from netproof.model.certificate import Certificate
from netproof.model.errors import InputError
from netproof.model.evidence import Candidate, Reasons
from netproof.model.rounding import nearest_binary32
from netproof.model.specification import Ends, Names, Point, Region
from netproof.model.verdict import Arithmetic, Counterexample
from netproof.runtimes.model import Evaluation, Model

# The values of k. Certificates are checked against these, so none may ever be taken away.
HORIZONS = (1, 4, 16, 64, 256, 1024)
_WITHOUT_ENDING = "it leaves out the rounding and the ties of the final {}; run `verify` again"


def compile_problem(
    statement: Statement,
    models: Sequence[Model],
    horizon: int = 1,
    must_return: bool = True,
    keeps_slack: bool = False,
    runs_apart: bool = False,
    kind: type[Compilation] = Compilation,
) -> "CompiledProblem":
    """The settings are those of `compiler.compiled`."""
    graph, rows = compiled(statement, models, horizon, must_return, keeps_slack, runs_apart, kind)
    orders = Orders(graph.runs) if graph.runs else None
    has_twins = any(node.kind == TWINS for node in graph.nodes)
    return CompiledProblem(
        rows,
        graph.models,
        graph.network,
        orders,
        graph,
        statement.is_forever,
        may_run_apart=has_twins and not keeps_slack,
    )


@dataclass(frozen=True, eq=False, repr=False)
class CompiledProblem(Problem):
    graph: ClaimGraph

    @property
    def names(self) -> Names:
        return self.graph.statement.names

    @property
    def scores(self) -> bool | None:
        return self.graph.statement.scores

    @property
    def is_loop(self) -> bool:
        return self.graph.statement.loop is not None

    @property
    def float32_refusal(self) -> str | None:
        models = *self.models, *self.graph.endings.values()
        return next(filter(None, (model.float32_refusal for model in models)), None)

    def reduction_for(self, certificate: Certificate) -> tuple["CompiledProblem", Reasons]:
        found, reasons = self._reduction_for(certificate)
        if found.specification.digest == certificate.specification_digest:
            return found, reasons
        return self.as_spelled()._reduction_for(certificate)

    def as_spelled(self) -> "CompiledProblem":
        """Without the sets that were inferred from `where`, which stored certificates may know
        nothing of."""
        statement, regions = self.graph.statement, self.specification.regions
        if not (statement.infers_sets and any(r.has_sets and premises_of(r) for r in regions)):
            return self
        if "spelled" not in self._known:
            plain = replace(statement, infers_sets=False)
            self._known["spelled"] = compile_problem(plain, self.models)
        spelled: CompiledProblem = self._known["spelled"]
        return spelled

    def _reduction_for(self, certificate: Certificate) -> tuple["CompiledProblem", Reasons]:
        found = self._induction(certificate)
        if found.network.digest != certificate.network_digest and (apart := self.apart()):
            found = apart
        endings = list(filter(None, (model.cut_ending for model in self.models)))
        if (
            found.network.digest == certificate.network_digest
            or not endings
            or found.network.programs
        ):
            return Problem.reduction_for(found, certificate)
        # Stored certificates may be about a graph that knows nothing of the models' endings.
        bare = [replace(m, head=None, ending=None) if m.head else m for m in self.models]
        is_exact = not any(e.quantiser or (self.orders and e.gives == "class") for e in endings)
        short = [Arithmetic.FLOAT32] if is_exact else Arithmetic
        found = compile_problem(self.graph.statement, bare)._induction(certificate)
        return found, dict.fromkeys(short, _WITHOUT_ENDING.format(endings[0].name))

    def _induction(self, certificate: Certificate) -> "CompiledProblem":
        """The one that has the certificate's network, or else the first."""
        with suppress(InputError):  # the graph has grown past its limits
            for steps in HORIZONS if self.is_forever else ():
                if (
                    step := self.unrolled(steps, True)
                ).network.digest == certificate.network_digest:
                    return step
        return self.unrolled(HORIZONS[0], True)

    def apart(self) -> "CompiledProblem | None":
        if self.may_run_apart and "apart" not in self._known:
            statement = self.graph.statement
            self._known["apart"] = compile_problem(statement, self.models, runs_apart=True)
        return self._known.get("apart")

    def unrolled(self, steps: int, must_return: bool) -> "CompiledProblem":
        if not self.is_forever:
            return self
        if (key := (steps, must_return)) not in self._known:
            is_own = key == (HORIZONS[0], True)
            found = self if is_own else compile_problem(self.graph.statement, self.models, *key)
            self._known[key] = replace(found, is_forever=False)
        step: CompiledProblem = self._known[key]
        return step

    def with_slacks(self) -> "CompiledProblem":
        if all(region.measured is None for region in self.specification.regions):
            return self
        return compile_problem(self.graph.statement, self.models, keeps_slack=True)

    def on_values(self, use: str) -> "CompiledProblem":
        if not self.orders:
            return self
        models = [with_own_values(model, use, False) for model in self.models]
        statement = replace(self.graph.statement, scores=False)
        return compile_problem(statement, models, keeps_slack=True)

    def start_of(self, region: int) -> tuple["CompiledProblem", Region]:
        """For a loop, its first state alone, with a case for each way of meeting its `where`."""
        if not self.is_loop:
            return super().start_of(region)
        statement = self.graph.statement
        part = statement.parts[region].only((NEVER,))
        start = compile_problem(replace(statement, parts=(replace(part, steps=0),)), self.models)
        return start, start.specification.regions[0]

    def values(self, x: Point, how: Evaluation, is_exact: bool = False) -> Values:
        return values_at(self.graph, x, how)

    def _on_binary32(self, x: Point) -> Point:
        """A change is no input of a model, but leads to one."""
        rounded, second = list(super()._on_binary32(x)), self.graph.states[-1]
        for i in range(self.model.inputs) if len(x) == self.network.inputs else ():
            if len(keys := keys_of([second[self.names.input(i)]])) == 2:
                moved = Fraction(nearest_binary32(rounded[i] + x[key := max(keys)]))
                rounded[key] = moved - rounded[i]
        return tuple(rounded)

    def violation(self, candidate: Candidate, arithmetic: Arithmetic) -> Violation | None:
        found = super().violation(candidate, arithmetic)
        if found and found.case is not None and self.graph.needed:
            values = values_at(
                self.graph, found.example.input, evaluation_named(found.example.replayed_by)
            )
            try:
                for form in self.graph.needed:
                    values.value(form)
            except InputError:  # it overflows, or a model does not take its inputs
                return None
        return found

    def replay(self, candidate: Candidate, arithmetic: Arithmetic) -> Counterexample | None:
        if self.is_forever and candidate.unrolling[0] not in HORIZONS:
            return None
        own = self.unrolled(*candidate.unrolling)
        found = own.violation(candidate, arithmetic)
        is_escape = found and self.is_forever and found.condition_in(own.graph).text is None
        return found.example if found and not is_escape else None

    def entering(self, points: Singles) -> dict[Model, Singles]:
        """In the first few runs that the points lead to."""
        runs, entered = defaultdict[float, list[int]](list), defaultdict[Model, list[Singles]](list)
        for number, node in enumerate(self.graph.nodes):
            if node.kind in (RUN, TWINS):
                runs[node.parameters[0]].append(~number)
        keys = [key for of_one_model in runs.values() for key in of_one_model[:FIRST_RUNS]]

        class Recording(GraphValues):
            def _rounded(self, model: Model, inputs: Singles) -> Singles:
                entered[model].append(inputs[0])
                if has_binary32_weights(model.network):
                    return model.run(inputs, Evaluation.IEEE)
                return np.array([model.run_as_stored(inputs[0])[1]], np.float32)

        for x in points.tolist():
            with suppress(InputError):  # a term is undefined, or the model cannot be run
                values = Recording(self.graph, tuple(map(Fraction, x)), Evaluation.IEEE)
                values.value(dict.fromkeys(keys, Fraction(1)))
        return {m: np.array(entered[m] or np.zeros((1, m.inputs)), np.float32) for m in self.models}

    def boxes_entering(self, boxes: tuple[Ends, ...]) -> tuple[Ends, ...] | None:
        runs = list(self._inputs_of_runs())
        keys = (key for run in runs for form in run for key in form if key is not CONSTANT)
        if self.is_loop or self.graph.statement.networks or any(key < 0 for key in keys):
            return None
        return tuple(
            (tuple(_end(form, box, 0) for form in run), tuple(_end(form, box, 1) for form in run))
            for box in boxes
            for run in runs
        )

    @cached_property
    def listed_values(self) -> dict[int, tuple[int, ...]]:
        """In either run, a category is an input of the graph. A loop has none with gaps."""
        listed = {} if self.is_loop else self.model.listed_values
        return {
            keys[0]: values
            for i, values in listed.items()
            for run in self.graph.states
            if len(keys := keys_of([run[self.names.input(i)]])) == 1
        }

    def _inputs_of_runs(self) -> Iterator[list[Linear]]:
        for node in self.graph.nodes:
            if node.kind == RUN:
                yield list(node.operands)
            elif node.kind == TWINS:
                count = len(node.operands) // 2
                yield (first := list(node.operands[:count]))
                yield list(map(linear.total, zip(first, node.operands[count:], strict=True)))


def _end(form: Linear, box: Ends, side: int) -> Fraction:
    """The least value of a form on the box for side 0, and the greatest for side 1."""
    terms = ((c, (box[0][key], box[1][key])) for key, c in form.items() if key is not None)
    return linear.interval_sum(terms, form.get(CONSTANT, linear.ZERO))[side]
