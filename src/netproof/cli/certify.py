"""netproof certify"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from netproof.analyses.certify.figures import Counts
from netproof.cli import options as opt
from netproof.cli.movement import Integers, Norm, OneHot, groups_in, radius_in
from netproof.cli.options import names_in
from netproof.cli.output import print_json, print_table, say, warn
from netproof.cli.progress import table_progress
from netproof.cli.status import Status
from netproof.model.errors import InputError

if TYPE_CHECKING:
    from netproof.analyses.certify.result import Certified
    from netproof.formats.wording.arithmetics import ArithmeticWords


Threshold = Annotated[
    str | None,
    Option(
        metavar="T",
        help="A single output means the second class above this. Default: 1/2 for a probability, "
        "0 for a logit.",
    ),
]


def certify(
    model: opt.Model,
    data: Annotated[Path, Argument(metavar="DATA", help="A CSV file of labelled rows.")],
    label: Annotated[
        list[str],
        Option(metavar="COLUMN", help="The classes or values. Repeat it for several values."),
    ],
    radius: Annotated[
        list[str],
        Option(
            metavar="R[,R...]",
            help="How far each input may move. Several give a curve. NAME=R,... gives each "
            "column its own, and NAME=any lets a category change.",
        ),
    ],
    norm: Norm = "inf",
    tolerance: Annotated[
        str | None, Option(metavar="T", help="For a regressor: the error that counts as right.")
    ] = None,
    integers: Integers = None,
    one_hot: OneHot = None,
    relative: Annotated[
        bool, Option("--relative", help="Measure the radius in each column's standard deviations.")
    ] = False,
    domain: Annotated[
        tuple[str, str] | None, Option(metavar="LOW HIGH", help="No input moves out of this range.")
    ] = None,
    columns: Annotated[
        list[str] | None, Option(metavar="A,B", help="The only columns that the radius moves.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="A,B", help="Columns that are neither input nor label.")
    ] = None,
    classes: Annotated[
        list[str] | None, Option(metavar="A,B", help="The labels in the order of the outputs.")
    ] = None,
    threshold: Threshold = None,
    arithmetic: opt.Arithmetics = None,
    timeout: Annotated[
        float, Option(min=0, metavar="SECONDS", help="Of search, for each row and radius.")
    ] = 10,
    jobs: opt.Jobs = 1,
    scheduler: opt.Scheduler = None,
    function_error: opt.FunctionError = None,
    assume: opt.Assume = None,
    runtime: opt.Runtime = None,
    out: Annotated[
        Path | None, Option(metavar="ROWS.csv", help="Save each row's result, and resume from it.")
    ] = None,
    fresh: Annotated[
        bool, Option("--fresh", help="Replace earlier results: do not resume.")
    ] = False,
    certificates: Annotated[
        Path | None, Option(metavar="DIR", help="Save each row's claim and certificate here.")
    ] = None,
    html: Annotated[
        Path | None, Option(metavar="PAGE", help="Write the curve, classes and weakest rows.")
    ] = None,
    image: Annotated[
        tuple[int, int] | None,
        Option(metavar="HEIGHT WIDTH", help="Draw a flat row of inputs as a picture this size."),
    ] = None,
    as_json: opt.Json = False,
) -> Status:
    """Prove that each labelled row stays right while its inputs move, or find where it fails.

    \b
      netproof certify model.onnx test.csv --label kind --radius 0.05 --domain 0 1
      netproof certify model.onnx test.csv --label kind --radius 0.1,0.2,0.3 --relative
      netproof certify rate.onnx test.csv --label rate --tolerance 0.5 --radius pay=90,age=1

    A row that is wrong as it stands is violated. The exit status is 0 whatever the verdicts, or 3
    if the model can have none in an arithmetic that is asked for.
    """
    from netproof.analyses.certify.run import Certification, CertifySettings
    from netproof.api.certify import run_with_page
    from netproof.formats.wording.arithmetics import ArithmeticWords

    settings = CertifySettings(
        radius=radius_in(radius),
        norm=norm,
        tolerance=tolerance,
        integers=names_in(integers) or (),
        one_hot=groups_in(one_hot),
        relative=relative,
        domain=domain,
        columns=names_in(columns),
        classes=names_in(classes),
        threshold=threshold,
        ignore=names_in(ignore) or (),
        arithmetic=arithmetic,
        timeout=timeout,
        function_error=function_error,
        assume=assume,
        runtime=runtime,
        jobs=jobs,
        scheduler=scheduler,
        out=out,
        certificates=certificates,
        html=html,
        image=image,
        fresh=fresh,
    )
    if label[1:] and tolerance is None:
        raise InputError("a classifier has one --label; for a regressor, give --tolerance")
    work = Certification(model, data, label if label[1:] else label[0], settings)
    table, words = work.checkpoint, ArithmeticWords.of([work.question.model])
    try:
        with table_progress("Certifying", table, scheduler) as update:
            found = run_with_page(work, update)
    except KeyboardInterrupt:
        work.writes.require_success()
        advice = "The same command, without --fresh, resumes." if out else "--out would save them."
        warn(f"Interrupted with {table.done:,} of {table.total:,} rows done. {advice}")
        return Status.INTERRUPTED
    if as_json:
        print_json(_figures_json(found))
    else:
        _print_figures(found, words)
    work.writes.require_success()
    for title, path in ("Rows", out), ("Certificates", certificates), ("Page", html):
        if path and not as_json:
            say(f"{title}: {path}")
    if len(work.question.decidable) < len(work.question.arithmetics):
        name = words.name("float32")
        warn(f"No row can be proved in {name}; --arithmetic real asks for the reals alone.")
        return Status.UNKNOWN
    return Status.DONE


def _print_figures(found: "Certified", words: "ArithmeticWords") -> None:
    from netproof.report.plain_text import figures_text

    above, (header, rows), below = figures_text(found, words)
    for line in [*above, ""]:
        say(line)
    print_table(header, rows)
    for line in ["", *below]:
        say(line)


def _figures_json(found: "Certified") -> dict[str, object]:
    def counts(of: Counts) -> dict[str, int]:
        return {"holds": of.holds, "violated": of.violated, "unknown": of.unknown}

    curve = [
        {
            "radius": level.radius,
            **counts(level),
            "arithmetics": {name: counts(apart) for name, apart in level.arithmetics.items()},
        }
        for level in found.curve
    ]
    return {
        "rows": found.rows,
        "correct": found.correct,
        **curve[-1],
        "accuracy": found.accuracy,
        "proved_accuracy": found.proved_accuracy,
        "curve": curve,
        "classes": list(map(asdict, found.classes)),
        "reasons": found.reasons,
        "threshold": found.threshold,
        "tolerance": found.tolerance,
        "movement": found.movement,
        "assumptions": sorted(found.assumptions),
        "notes": found.notes,
    }
