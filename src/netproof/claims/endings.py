"""What a claim asks of models that end in a softmax or an argmax."""

from collections.abc import Collection, Container, Sequence

from netproof.claims.functions import probability
from netproof.claims.graph import Premise, ViolatedCondition
from netproof.claims.logic.linear import Linear
from netproof.claims.logic.orders import Orders, Run
from netproof.claims.program import OUTPUT, Program, keys_of
from netproof.model.errors import InputError, quoted
from netproof.model.specification import Region
from netproof.runtimes.model import Model
from netproof.runtimes.onnxruntime.softmax import computes_softmax


def with_own_values(model: Model, use: str, scores: bool | None, is_query: bool = False) -> Model:
    """The model whose outputs are the values that are meant. `use` says what needs them."""
    require_scores(model, scores)
    if scores or not (ending := model.cut_ending):
        return model
    if scores is False and ending.has_values:
        return model.with_softmax
    name = ending.name
    fault = f"the model ends in {name}, and {use} needs more than the order of its outputs"
    cure = f"put `scores = true` at the top of the claim for the scores before the {name}"
    if is_query:
        cure = f"state the claim in TOML, and {cure}"
    if ending.has_values:
        raise InputError(f"{fault}; {cure}, or `scores = false` for the model's own outputs")
    given = "codes" if ending.gives == "codes" else "the index that ArgMax gives"
    refusal = f"`scores = false`, for {given}, is not supported"
    raise InputError(
        f"{fault}; {refusal}, so {cure}" if scores is None else f"{fault}: {refusal}; {cure}"
    )


def require_scores(model: Model, scores: bool | None) -> None:
    if scores and not model.head and (model.ending or computes_softmax(model.network)):
        raise InputError(
            "scores: the model's final softmax is computed with the rest of it, so its scores "
            "are not at hand; remove the key, or export the model up to its scores"
        )


class Endings:
    """Here outputs are numbered as nodes are."""

    def __init__(self, program: Program, models: Sequence[Model], scores: bool | None) -> None:
        self._program, self._models, self._scores = program, models, scores
        self._runs: list[Run] = []
        self._of_probabilities: set[int] = set()  # nodes that may read the scores
        self._probabilities: set[int] = set()  # those of them that are the results

    def note_run(self, model: int, moment: int, outputs: list[Linear]) -> list[Linear]:
        if self._models and (ending := self._models[model].cut_ending) and not self._scores:
            scores = tuple(tuple(sorted(~key for key in keys_of([y]))) for y in outputs)
            self._runs.append(Run(ending, scores, moment, model))
        return outputs

    def probability(self, model: int, outputs: list[Linear], number: int) -> Linear:
        """The model's own if it has a final softmax, and otherwise the exact one of its outputs."""
        program, first = self._program, len(self._program.nodes)
        ending = self._models[model].ending if self._models else None
        if ending and ending.softmax:
            value = (program.end(model, outputs) if self._models[model].head else outputs)[number]
            value = program.curve("exp", value) if ending.softmax == "LogSoftmax" else value
        else:
            value = probability(program, outputs, number)
        self._of_probabilities.update(range(first, len(program.nodes)))
        self._probabilities.update(~key for key in keys_of([value]))
        return value

    def compared(self, read: Collection[int]) -> list[Run]:
        """The runs of which rows read a score."""
        nodes = set(read)
        return [run for run in self._runs if any(score[-1] in nodes for score in run.scores)]

    def use_of_values(
        self,
        regions: Sequence[Region],
        violated_conditions: Sequence[Sequence[ViolatedCondition]],
        computed: Container[int],
    ) -> str | None:
        """The first term that needs more of a model's outputs than their order, if any does.
        `computed` has the keys of the needed nodes."""
        if not self._runs:
            return None
        orders = Orders(self._runs)
        # A term shares the nodes that it has in common with a probability.
        nodes, on_the_way = self._program.nodes, self._of_probabilities - self._probabilities
        scores = {*orders.scores, *(n for n in on_the_way if nodes[n].kind != OUTPUT)}
        for number, node in enumerate(nodes):
            is_free = node.kind == OUTPUT or number in self._of_probabilities
            reads = (~key for key in keys_of(node.stored))
            if not is_free and ~number in computed and not scores.isdisjoint(reads):
                return node.place
        for region, own in zip(regions, violated_conditions, strict=True):
            for case, violated in zip(region.cases, own, strict=True):
                if row := orders.row_beyond_order([case]):
                    return "`where`" if isinstance(row, Premise) else quoted(str(violated.text))
        return None
