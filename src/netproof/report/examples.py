"""Counterexamples as pages show them: in digits that replay, with the command that replays them."""

import shlex
from dataclasses import dataclass

from netproof.model.network import Network
from netproof.model.specification import Point, Specification
from netproof.model.verdict import Arithmetic
from netproof.model.verification import Verification
from netproof.report.digits import (
    MOST_INPUTS,
    evaluation,
    exact_text,
    output_texts,
    short_counterexample,
)
from netproof.report.runs import Story, as_story

_OUTPUT_DIGITS = 6


@dataclass(frozen=True)
class Example:
    region: int
    point: Point
    inputs: list[str]  # none if there are too many to type
    outputs: list[str]
    replayed_by: str
    command: str
    story: Story | None = None  # which says it all, if the claim names anything

    @property
    def named(self) -> list[tuple[str, str]]:
        names = self.story.run[0] if self.story else ()
        return list(zip(names, self.inputs + self.outputs, strict=False))


def examples(
    network: Network,
    specification: Specification,
    verification: Verification,
    model: str | None = None,
) -> dict[Arithmetic, Example]:
    """`model` is the name of the model's file, if it has one."""
    shown = {}
    for arithmetic, result in verification.results.items():
        if isinstance(story := result.counterexample, Story):
            shown[arithmetic] = Example(
                story.region, story.input, [], [], story.replayed_by, "", story
            )
        elif result.counterexample:
            short = short_counterexample(network, specification, result.counterexample)
            inputs = list(map(exact_text, short.input)) if network.inputs <= MOST_INPUTS else []
            words = [as_argument(model or "MODEL"), *inputs, "--arithmetic", evaluation(short)]
            words += [] if network.tensor is None else ["--tensor", str(network.tensor)]
            shown[arithmetic] = Example(
                region=short.region,
                point=short.input,
                inputs=inputs,
                outputs=output_texts(specification.regions[short.region], short, _OUTPUT_DIGITS),
                replayed_by=short.replayed_by,
                command=f"netproof infer {' '.join(words)}",
                story=as_story(network, specification, short) if specification.has_names else None,
            )
    return shown


def as_argument(name: str) -> str:
    """A file's name for a shell. One that starts with a dash would be read as an option."""
    return shlex.quote("./" * name.startswith("-") + name)
