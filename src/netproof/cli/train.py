"""netproof train"""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from netproof.cli.certify import Threshold
from netproof.cli.movement import Integers, Norm, OneHot, groups_in, radius_in
from netproof.cli.options import Assume, Json, names_in
from netproof.cli.output import print_json, say
from netproof.cli.progress import progress
from netproof.cli.status import Status, status_of
from netproof.model.errors import InputError


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


def train(
    out: Annotated[Path, Option(metavar="MODEL.onnx", help="Where to save the network.")],
    problem: Annotated[
        str | None,
        Argument(metavar="[PROBLEM]", help="A CSV file of rows; or xor, parity-N or a claim."),
    ] = None,
    label: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="The column to predict. Repeat it for several values."),
    ] = None,
    radius: Annotated[
        list[str] | None,
        Option(metavar="R|NAME=R,...", help="Train to be right while the inputs move this far."),
    ] = None,
    norm: Norm = "inf",
    integers: Integers = None,
    one_hot: OneHot = None,
    categories: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Columns to read as categories, beside those of text."),
    ] = None,
    relative: Annotated[
        bool, Option("--relative", help="Measure the radius in each column's standard deviations.")
    ] = False,
    domain: Annotated[
        tuple[str, str] | None, Option(metavar="LOW HIGH", help="The range of every input.")
    ] = None,
    columns: Annotated[
        list[str] | None, Option(metavar="A,B", help="The only columns that the radius moves.")
    ] = None,
    spec: Annotated[
        Path | None,
        Option("--spec", metavar="SPEC", help="A claim to train for until it is proved."),
    ] = None,
    start: Annotated[
        Path | None, Option("--from", metavar="MODEL", help="Repair this model, or train it on.")
    ] = None,
    hidden: Annotated[
        str | None,
        Option(metavar="H[,H...]", help="The width of each hidden layer. For data: 64."),
    ] = None,
    task: Annotated[
        Task | None, Option(help="Default: text and up to 20 whole numbers are classes.")
    ] = None,
    classes: Annotated[
        list[str] | None, Option(metavar="A,B", help="The labels in the order of the outputs.")
    ] = None,
    threshold: Threshold = None,
    inputs: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="The columns to learn from. Default: all but row numbers."),
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="A,B", help="Columns that are neither input nor label.")
    ] = None,
    holdout: Annotated[
        float | None,
        Option(metavar="SHARE", help="Rows to measure on, not train on: 0.1, up to 1,000 rows."),
    ] = None,
    test: Annotated[
        Path | None, Option(metavar="TEST.csv", help="Measure on these rows, and hold none out.")
    ] = None,
    tolerance: Annotated[
        str | None, Option(metavar="T", help="The error within which a regressor counts as right.")
    ] = None,
    steps: Annotated[int | None, Option(metavar="N", help="Adam steps in one round.")] = None,
    seed: Annotated[int, Option(metavar="S", help="The same seed gives the same file.")] = 7,
    rate: Annotated[float | None, Option(metavar="R", help="Adam's rate; usually 0.01.")] = None,
    until_proved: Annotated[
        bool, Option("--until-proved", help="Go on, and start again, until PROBLEM is proved.")
    ] = False,
    attempts: Annotated[
        int, Option(metavar="N", help="On a claim alone, give up after this many starts.")
    ] = 30,
    timeout: Annotated[
        float | None,
        Option(min=0, metavar="SECONDS", help="For a proof: 60 for a claim, 1 for a held-out row."),
    ] = None,
    assume: Assume = None,
    save_spec: Annotated[
        Path | None, Option(metavar="SPEC.toml", help="Also write the claim, for `verify`.")
    ] = None,
    as_json: Json = False,
) -> Status:
    """Train a ReLU network against the bound that proves it, or repair a model. Save it as ONNX.

    \b
      netproof train rows.csv --label kind --radius 0.1 --out model.onnx
      netproof train --from model.onnx --spec claim.toml --out repaired.onnx
      netproof train parity-4 --until-proved --out parity.onnx

    With --spec or --until-proved, the exit status is the verdict on the saved network.
    """
    from netproof.cli.training_text import print_training, training_json
    from netproof.formats.files import require_distinct, write_atomically
    from netproof.formats.toml.writer import toml_text
    from netproof.training.job.inputs import TrainJob, require_writable
    from netproof.training.job.run import run
    from netproof.training.job.settings import TrainSettings

    if problem is None and spec is None and start is None:
        raise InputError("say what to train on: a CSV file with --label, a claim, xor or parity-N")
    settings = TrainSettings(
        radius=None if radius is None else _one_radius(radius_in(radius)),
        norm=norm,
        integers=names_in(integers) or (),
        one_hot=groups_in(one_hot),
        categories=names_in(categories) or (),
        relative=relative,
        domain=domain,
        columns=names_in(columns),
        specification=spec,
        start=start,
        task=task,
        classes=names_in(classes),
        threshold=threshold,
        inputs=names_in(inputs),
        ignore=names_in(ignore) or (),
        holdout=holdout,
        test=test,
        tolerance=tolerance,
        hidden=None if hidden is None else _widths(hidden),
        steps=steps,
        seed=seed,
        rate=rate,
        until_proved=until_proved,
        attempts=attempts,
        timeout=timeout,
        assume=assume,
        out=out,
    )
    job = TrainJob(problem, label or None, settings)
    require_distinct([out, save_spec], job.files)
    if save_spec:
        require_writable(save_spec)
    if save_spec and job.claim is None:
        raise InputError("--save-spec writes the claim, and there is none here")
    if save_spec and job.claim and job.claim.graph:
        raise InputError(
            "--save-spec writes only linear claims about one run; use the claim's own file"
        )
    claim_text = toml_text(job.claim.rows) if save_spec and job.claim else ""
    with progress("Training") as update:
        training = run(job, update)
    if save_spec:
        with job.writes.attempt(save_spec):
            write_atomically(save_spec, claim_text.encode())
    if as_json:
        print_json({"model": out, **training_json(training)})
    else:
        print_training(training, settings)
    job.writes.require_success()
    if not as_json:
        say(f"Saved {out}" + (f" and {save_spec}." if save_spec else "."))
    verification = training.verification
    return Status.DONE if verification is None else status_of(verification.verdict)


def _one_radius(given: list[str] | dict[str, str]) -> str | dict[str, str]:
    if isinstance(given, list) and len(given) != 1:
        raise InputError("the radius: give one number, or one for each column as NAME=R,...")
    return given[0] if isinstance(given, list) else given


def _widths(text: str) -> list[int]:
    if not re.fullmatch(r"[+-]?[0-9]{1,9}([-,x× ]+[0-9]{1,9})*", text.strip()):
        raise InputError(f"hidden must be a width, or widths such as 64,32, not {text!r}")
    return [int(width) for width in re.findall(r"(?:^-)?[0-9]+", text.strip())]
