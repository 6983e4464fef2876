"""Arguments and options that several commands share. The parameter's name gives the flag."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class ArithmeticChoice(StrEnum):
    REAL = "real"
    FLOAT32 = "float32"
    BOTH = "both"


Model = Annotated[Path, Argument(metavar="MODEL", help="An ONNX, .tflite or .nnet file.")]
Spec = Annotated[Path, Argument(metavar="SPEC", help="The claim: a VNN-LIB or TOML file.")]
Tensor = Annotated[
    str | None,
    Option(metavar="NAME", help="Of a model's several outputs, the one meant: a name or position."),
]
Arithmetics = Annotated[
    ArithmeticChoice | None,
    Option(
        help="Default: both; or a VNN-LIB 2.0 query's element type; or for an integer .tflite "
        "model float32, which is its integers."
    ),
]
Timeout = Annotated[float | None, Option(min=0, metavar="SECONDS", help="Give up after this long.")]
Jobs = Annotated[int, Option(min=1, metavar="N", help="How many cores to use.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
FunctionError = Annotated[
    str | None,
    Option(
        metavar="NUMBER",
        help="The assumed error of a runtime's sigmoid, exp or the like. It is relative where "
        "values are unbounded.",
    ),
]
Assume = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        help="Count on a setting that the runtime does not have by default: exact-integer-sums, "
        "float-activations or state-reset. May be repeated.",
    ),
]
Runtime = Annotated[
    str | None,
    Option(metavar="NAME", help="For a .tflite model: only tflite-micro, or only litert."),
]
Compiled = Annotated[
    bool,
    Option(
        "--compiled",
        help="Run Lean's proved checker as compiled code: any size, but it trusts Lean's compiler.",
    ),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
]


def names_in(lists: list[str] | None) -> list[str] | None:
    """An option may be repeated, and each time may have commas."""
    return [name.strip() for names in lists for name in names.split(",")] if lists else None
