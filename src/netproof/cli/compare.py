"""netproof compare."""

import math
import os
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option

from netproof.cli.options import Assume, FunctionError, Json, Model, Runtime, Spec, Tensor
from netproof.cli.output import print_json, print_table, say
from netproof.cli.status import Status

if TYPE_CHECKING:
    from netproof.analyses.compare import Agreement, Compared, Distance

_NAMES = {"native": "onnxruntime", "c": "exported C", "default": "onnxruntime, default settings"}
_CONCLUSIONS = {
    Status.DONE: "Every difference is within the proved budget.",
    Status.REFUTED: "A difference exceeds the proved budget: float32 verdicts do not cover it.",
    Status.UNKNOWN: "Overflow could not be ruled out, or a value that is undefined or jumps, so "
    "there is no budget to compare with.",
}
_OF_INTEGERS = {
    Status.DONE: "Every output is what the rules give.",
    Status.REFUTED: "An output is not what the rules give: int8 verdicts do not cover it.",
}


def compare(
    model: Model,
    spec: Spec,
    points: Annotated[int, Option(min=1, metavar="N", help="About how many to run.")] = 10_000,
    with_c: Annotated[
        bool, Option("--c", help="Also run the exported C, built by $CC or cc without contraction.")
    ] = False,
    compiler: Annotated[
        str | None, Option(metavar="COMMAND", help='Build the C with this, such as "clang -O3".')
    ] = None,
    function_error: FunctionError = None,
    assume: Assume = None,
    runtime: Runtime = None,
    as_json: Json = False,
    tensor: Tensor = None,
) -> Status:
    """Run the reference order and the model's runtime on a grid over the regions, and compare bits.

    The grid has the regions' edges, and signed zeros and subnormals where a region has them.
    Exits 1 if a difference exceeds the proved rounding budget, and 3 if no budget could be proved.
    An integer .tflite model has no budget: each runtime must follow our rules for it exactly.
    This is evidence, not proof.
    """
    from netproof.analyses import compare as analysis
    from netproof.analyses.loading import load_direct
    from netproof.analyses.settings import assumptions_named
    from netproof.exporting.c.program import run_compiled

    if with_c and compiler is None:
        compiler = f"{os.environ.get('CC') or 'cc'} -std=c99 -O2 -ffp-contract=off"
    problem = load_direct(model, spec, tensor, "compare", runtime)
    is_granted = problem.assumptions <= assumptions_named(assume)
    run_c = None if compiler is None else partial(run_compiled, compiler=compiler)
    compared = analysis.compare(problem, points=points, run_c=run_c, function_error=function_error)
    status = Status.DONE if compared.budget_is_finite else Status.UNKNOWN
    counted = [*compared.agreements.values(), None if is_granted else compared.by_default]
    if any(agreement and agreement.exceeding for agreement in counted):
        status = Status.REFUTED
    if as_json:
        print_json(
            {
                "within_budget": None if status is Status.UNKNOWN else status is Status.DONE,
                "points": compared.points,
                "results": {name: _json(a) for name, a in compared.agreements.items()},
            }
            | ({"by_default": _json(compared.by_default)} if compared.by_default else {})
            | ({"between_runtimes": _json(compared.apart)} if compared.apart else {})
            | ({"notes": compared.notes} if compared.notes else {})
        )
    else:
        _print_compared(compared, status, problem.model.is_integer)
    return status


def _json(found: "Agreement | Distance") -> dict[str, object]:
    from fractions import Fraction

    def exact(value: float) -> str:
        return str(Fraction(value) if math.isfinite(value) else value)

    numbers = {key: exact(x) for key, x in vars(found).items() if isinstance(x, float)}
    return vars(found) | numbers | {"point": [exact(value) for value in found.point]}


def _name(key: str) -> str:
    from netproof.analyses.compare import SOFTMAX
    from netproof.runtimes.tflite.graph import TITLES

    return (_NAMES | TITLES)[key.removesuffix(SOFTMAX)] + ", final Softmax" * key.endswith(SOFTMAX)


def _print_compared(compared: "Compared", status: Status, is_integer: bool) -> None:
    from netproof.claims.numbers import counted
    from netproof.cli.verdicts import print_notes, values_text

    reference = "our integer rules for each" if is_integer else "the reference order"
    title = f"Against {reference}, at {counted(compared.points, 'point')}"
    if compared.boxes < compared.all_boxes:
        title += f" in {compared.boxes} of the {compared.all_boxes:,} boxes"
    unset = {"default": compared.by_default} if compared.by_default else {}
    print_table(
        ["Run by", "Outputs with other bits", "Worst difference", "Allowed there"],
        [
            (
                _name(n),
                f"{a.differing:,} of {a.outputs:,}",
                f"{a.difference:.3g}",
                f"{a.allowed:.3g}",
            )
            for n, a in (compared.agreements | unset).items()
        ],
        title=f"{title}:",
    )
    if compared.by_default and compared.by_default.exceeding:
        say(
            "\nWith its default settings, onnxruntime on this machine does not meet the assumption "
            f"of the float32 verdict: see the input {values_text(compared.by_default.point)}. "
            "`netproof show` names the assumption, and --assume leaves this run out."
        )
    say(f"\n{(_OF_INTEGERS if is_integer else _CONCLUSIONS)[status]}")
    for name, agreement in compared.agreements.items():
        if agreement.exceeding:
            say(f"The worst input for {_name(name)} is {values_text(agreement.point)}.")
    if (apart := compared.apart) and apart.differing:
        say(
            f"The rules of TFLite Micro and LiteRT differ on {apart.differing:,} of "
            f"{apart.outputs:,} outputs, by up to {counted(apart.codes, 'code')}, at the input "
            f"{values_text(apart.point)}."
        )
    elif apart:
        say("The rules of TFLite Micro and LiteRT agree at all of these points.")
    print_notes(compared.notes)
    covered = "every point" if is_integer else "every point and every order"
    say(f"This is evidence, not proof: `netproof verify` covers {covered}.")
