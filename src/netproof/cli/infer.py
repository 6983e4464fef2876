"""netproof infer."""

from decimal import ROUND_CEILING
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from netproof.cli.options import Assume, Json, Model, Runtime, Tensor
from netproof.cli.output import print_json, print_table, say

if TYPE_CHECKING:
    from netproof.api.infer import Inference
    from netproof.runtimes.model import Model as LoadedModel

CONTEXT_SETTINGS = {"ignore_unknown_options": True}  # so that -0.5 is a number


class EvaluationChoice(StrEnum):
    REAL = "real"
    IEEE = "ieee"
    NATIVE = "native"


def infer(
    model: Model,
    point: Annotated[
        list[str],
        Argument(
            metavar="X...", help="A number for each input, such as 0.1 or -1/5, or a category."
        ),
    ],
    arithmetic: Annotated[
        EvaluationChoice | None,
        Option(
            help="Exact, binary32 in the reference order, or on the model's runtime. Default: "
            "real; or for an integer .tflite model ieee, which is TFLite Micro's integer rules."
        ),
    ] = None,
    after_softmax: Annotated[
        bool,
        Option("--after-softmax", help="Give a final softmax's values, not the scores before it."),
    ] = False,
    assume: Assume = None,
    runtime: Runtime = None,
    as_json: Json = False,
    tensor: Tensor = None,
) -> None:
    """Run a model at one point, and print its outputs and the predicted class.

    Numbers are exact: 0.1 is 1/10. For ieee and native, each is rounded once to binary32.
    """
    from netproof.analyses.loading import load
    from netproof.api import infer as api
    from netproof.cli.verdicts import print_notes
    from netproof.formats.wording.arithmetics import runtime_notes, units_notes_of
    from netproof.model.binary32 import first_fault
    from netproof.model.verdict import Arithmetic, Assumption

    loaded = load(model, tensor, runtime)
    x = _values(point, loaded)
    arithmetic = arithmetic or EvaluationChoice(api.default_evaluation(loaded))
    result = api.infer(loaded, x, arithmetic=arithmetic, after_softmax=after_softmax, assume=assume)
    words = [f"0x{word:08x}" for word in result.bits or ()]
    if as_json:
        print_json(
            {
                "arithmetic": arithmetic,
                "input": [str(value) for value in result.input],
                "output": [str(value) for value in result.output],
                "class": result.predicted_class,
            }
            | ({"bits": words} if words else {"error": result.error})
            | ({"codes": result.codes} if result.codes else {})
        )
        return
    _print_inference(result, _title(loaded, arithmetic), words)
    if arithmetic is EvaluationChoice.REAL:
        print_notes(runtime_notes([loaded], [Arithmetic.REAL]))
    is_whole = after_softmax and loaded.head and loaded.is_integer
    print_notes(units_notes_of(loaded.with_softmax if is_whole else loaded))
    if Assumption.STATE_RESET in loaded.assumptions:
        say("Note: the model keeps state between calls, and this run starts from its reset.")
    if arithmetic is EvaluationChoice.IEEE and (
        fault := first_fault(loaded.network, [*map(float, result.input)])
    ):
        say(f"Note: {fault}.")
    if loaded.head and not after_softmax:
        say(f"Note: these are the scores before the model's final {loaded.head}.")
        if loaded.ending and loaded.ending.softmax:
            say("--after-softmax gives the values after it.")


def _title(model: "LoadedModel", arithmetic: EvaluationChoice) -> str:
    from netproof.claims.evaluation import runner_of
    from netproof.formats.wording.arithmetics import ArithmeticWords
    from netproof.runtimes.model import Evaluation

    if arithmetic is EvaluationChoice.REAL:
        return "Over the reals"
    link = "on" if arithmetic is EvaluationChoice.NATIVE else "by" if model.is_integer else "in"
    heading = ArithmeticWords.of([model]).heading("float32")
    return f"{heading}, {link} {runner_of(model, Evaluation(arithmetic))}"


def _values(arguments: list[str], model: "LoadedModel") -> list[str]:
    """A pasted list, such as "[0.1, 0.9]", counts too. Elsewhere a comma may be a decimal one."""
    names = {name for whole in model.whole_inputs.values() for name in whole.categories}
    if len(arguments) == 1 and model.inputs > 1:
        arguments = arguments[0].split(",")
    if names and len(arguments) == model.inputs:  # a name may have spaces
        return [text if text in names else text.strip("[](), '\"") for text in arguments]
    words = (word.strip("[](),") for argument in arguments for word in argument.split())
    return [word for word in words if word]


def _print_inference(result: "Inference", title: str, words: list[str]) -> None:
    from netproof.claims.numbers import approximate

    rows = [[f"y{index}", approximate(value, 9)] for index, value in enumerate(result.output)]
    for row, word in zip(rows, result.codes or words, strict=False):
        row.append(str(word))
    header = ["Output", "Value", "Code" if result.codes else "Bits"]
    print_table(header[: len(rows[0])], rows, title=f"{title}:")
    if result.predicted_class is not None:
        best, second = sorted(result.output, reverse=True)[:2]
        lead = "tied" if best == second else f"ahead by {approximate(best - second)}"
        say(f"\nClass {result.predicted_class}, {lead}.")
    if result.error:
        error = approximate(result.error, 2, ROUND_CEILING)
        say(f"Note: the outputs are irrational; --json gives them to within {error}.")
