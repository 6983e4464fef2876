"""Counterexamples as pages show them: in digits that replay, with the command that replays them."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from netproof.analyses.digits import (
    MOST_INPUTS,
    as_judged,
    exact_text,
    output_texts,
    replay_options,
    short_counterexample,
)
from netproof.analyses.traces import Trace, Value, as_trace
from netproof.analyses.verify import Verified
from netproof.claims.graph import ClaimGraph
from netproof.formats.wording.rows import class_name
from netproof.model.specification import Names, Point
from netproof.model.verdict import Arithmetic
from netproof.report.claim import expected_class

_OUTPUT_DIGITS = 6
_MOST_TIED = 4


@dataclass(frozen=True)
class Example:
    region: int
    point: Point
    inputs: list[str]  # none if there are too many to type
    outputs: list[str]
    replayed_by: str
    command: str
    trace: Trace | None = None  # which says it all, if the claim names anything
    winner: str | None = None  # a sentence on the class that wins, if one was expected

    @property
    def named(self) -> list[tuple[str, str]]:
        if not self.trace:
            return []
        texts = dict(zip(self.trace.run[0], self.inputs + self.outputs, strict=False))
        texts.update(*self.trace.categories[:1])
        return [(name, texts[name]) for name in self.trace.columns if name in texts]


def examples(verified: Verified, model: str | None = None) -> dict[Arithmetic, Example]:
    """`model` is the name of the model's file, if it has one."""
    problem, specification = verified.problem, verified.specification
    shown = {}
    for arithmetic, result in verified.results.items():
        if isinstance(trace := result.counterexample, Trace):
            winner = _winner_in_runs(problem.graph, trace) if problem.graph else None
            shown[arithmetic] = Example(
                trace.region, trace.input, [], [], trace.replayed_by, "", trace, winner
            )
        elif result.counterexample:
            short = short_counterexample(problem, result.counterexample)
            inputs = list(map(exact_text, short.input)) if len(short.input) <= MOST_INPUTS else []
            words = [as_argument(model or "MODEL"), *inputs]
            words.append(replay_options(problem, short))
            region = specification.regions[short.region]
            expected = expected_class(region, specification.outputs)
            shown[arithmetic] = Example(
                region=short.region,
                point=short.input,
                inputs=inputs,
                outputs=output_texts(as_judged(problem, region), short, _OUTPUT_DIGITS),
                replayed_by=short.replayed_by,
                command=f"netproof infer {' '.join(words)}",
                trace=as_trace(problem, short) if specification.has_names else None,
                winner=_winner(specification.naming, expected, short.output),
            )
    return shown


def _winner_in_runs(graph: ClaimGraph, trace: Trace) -> str | None:
    names, label = graph.statement.names, graph.statement.parts[trace.region].label
    if label is None or trace.wording != class_name(names, label):
        return None
    outputs = list(map(names.output, range(graph.models[0].outputs)))
    return _winner(names, label, [trace.run[-1][name] for name in outputs])


def _winner(names: Names, expected: int | None, outputs: Sequence[Value]) -> str | None:
    if expected is None or not all(isinstance(y, Fraction) for y in outputs):
        return None
    best = max(outputs)
    highest = [i for i, y in enumerate(outputs) if y == best]
    listed = [class_name(names, i) for i in highest[:_MOST_TIED]]
    if highest == [expected]:
        return f"The winner there is still {listed[0]}."
    if len(highest) == 1:
        return f"The winner there is {listed[0]}, not {class_name(names, expected)}."
    listed += [f"{len(highest) - _MOST_TIED:,} more"] * (len(highest) > _MOST_TIED)
    return f"There is a tie between {', '.join(listed[:-1])} and {listed[-1]}."


def as_argument(name: str) -> str:
    """A file's name for a shell. One that starts with a dash would be read as an option."""
    return shlex.quote("./" * name.startswith("-") + name)
