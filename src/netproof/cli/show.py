"""netproof show"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from netproof.cli.options import Tensor
from netproof.cli.output import print_table, say
from netproof.model.errors import InputError

if TYPE_CHECKING:
    from netproof.runtimes.model import Model

_MODEL_SUFFIXES = (".onnx", ".tflite", ".nnet")
_OTHER_FRAMEWORKS = (".pt", ".pth", ".h5", ".keras", ".pkl", ".joblib", ".safetensors")


def show(
    files: Annotated[
        list[Path],
        Argument(
            metavar="FILE...", help="Models (.onnx, .tflite, .nnet) or claims (VNN-LIB, TOML)."
        ),
    ],
    everything: Annotated[bool, Option("--all", help="Leave nothing out of a long claim.")] = False,
    as_toml: Annotated[bool, Option("--toml", help="Print one claim as a TOML file.")] = False,
    tensor: Tensor = None,
) -> None:
    """Describe a model's layers, or say in plain words what a specification claims.

    A VNN-LIB file states what is unsafe. This prints the opposite: what `verify` will prove.
    A claim that uses the names or the categories of its model goes after that model.
    """
    if as_toml and (files[1:] or _suffix(files[0]) in _MODEL_SUFFIXES):
        raise InputError("--toml takes one file, which must be a specification")
    model = None
    for number, path in enumerate(files):
        if number:
            say()
        if _suffix(path) in _OTHER_FRAMEWORKS:
            raise InputError(f"{path}: netproof reads ONNX, .tflite and .nnet; export it to ONNX")
        if _suffix(path) in _MODEL_SUFFIXES:
            model = _show_model(path, tensor)
        else:
            _show_claim(path, everything, as_toml, model)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _sizes(inputs: int, outputs: int) -> str:
    from netproof.claims.numbers import counted

    return f"{counted(inputs, 'input')} (x) and {counted(outputs, 'output')} (y)"


def _show_model(path: Path, tensor: str | None) -> "Model":
    from netproof.analyses.loading import load
    from netproof.cli.verdicts import print_notes
    from netproof.formats.wording.networks import describe_layers, model_notes

    model = load(path, tensor)
    say(f"{path}: a network with {_sizes(model.inputs, model.outputs)}")
    say()
    print_table(
        ["Layer", "Reads", "Units", "Does"],
        [(number, *words) for number, words in enumerate(describe_layers(model.network), start=1)],
    )
    print_notes(model_notes(model))
    return model


def _show_claim(path: Path, everything: bool, as_toml: bool, model: "Model | None") -> None:
    from netproof.analyses.loading import load_linear, parsed, read_claim
    from netproof.claims.numbers import counted
    from netproof.cli.verdicts import print_notes, print_regions, print_sections
    from netproof.formats.toml.draft import Draft
    from netproof.formats.toml.writer import toml_text
    from netproof.formats.wording.rows import scores_text
    from netproof.formats.wording.statements import meaning_of_primes, sections_of, topic_of

    claim = read_claim(source := parsed(path))
    if as_toml:
        say(toml_text(load_linear(source)).rstrip("\n"))
    elif isinstance(claim, Draft):
        is_needed = model and (claim.alone.lacking or model.whole_inputs or model.one_hot)
        with claim.naming():
            statement = claim.statement(model) if model and is_needed else claim.whole()
        regions = counted(len(statement.parts), "region")
        say(f"{path}: a claim about {topic_of(statement)}, on {regions}\n")
        print_sections(list(sections_of(statement)), everything)
        print_notes([*meaning_of_primes(statement), *statement.notes])
    else:
        regions = counted(len(claim.regions), "region")
        say(f"{path}: a claim about {_sizes(claim.inputs, claim.outputs)}, on {regions}\n")
        print_regions(claim, everything)
        is_stated = claim.scores is not None and not claim.disjuncts
        meant = [f"The outputs are {scores_text(bool(claim.scores))}."] * is_stated
        print_notes([*claim.notes, *meant])
