"""netproof batch"""

from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from netproof.cli.options import Arithmetics, Assume, FunctionError, Jobs, Runtime, Scheduler
from netproof.cli.output import print_table, say, warn
from netproof.cli.progress import table_progress
from netproof.cli.status import Status

if TYPE_CHECKING:
    from netproof.analyses.batch.task import ResultRow


def batch(
    instances: Annotated[
        Path,
        Argument(
            metavar="INSTANCES.csv",
            help="Rows of onnx,vnnlib,timeout, with paths relative to the file's folder.",
        ),
    ],
    out: Annotated[Path, Option(metavar="RESULTS.csv", help="Where the results go.")],
    arithmetic: Arithmetics = None,
    jobs: Jobs = 1,
    certificates: Annotated[
        Path | None, Option(metavar="DIR", help="Save each certificate in this folder.")
    ] = None,
    timeout: Annotated[
        float | None, Option(min=0, metavar="SECONDS", help="Give no row longer than this.")
    ] = None,
    fresh: Annotated[
        bool, Option("--fresh", help="Replace earlier results: do not resume.")
    ] = False,
    function_error: FunctionError = None,
    assume: Assume = None,
    runtime: Runtime = None,
    scheduler: Scheduler = None,
) -> Status:
    """Verify every row of an instances.csv, saving each result as it comes.

    Run it again to resume: a result is kept if its network, claim and settings have not changed.
    No result is lost without --fresh.
    A row that cannot be used gets the verdict "error", and the batch goes on.
    """
    from netproof.analyses.batch.run import BatchRun, BatchSettings

    settings = BatchSettings(
        arithmetic, timeout, function_error, certificates, fresh, assume, jobs, scheduler, runtime
    )
    work = BatchRun(instances, out, settings)
    table = work.checkpoint
    try:
        with table_progress("Verifying", table, scheduler) as update:
            work.run(update, lambda reason: warn(f"error: {reason}"))
    except KeyboardInterrupt:
        work.writes.require_success()
        warn(f"Interrupted with {table.done} of {table.total} saved. The same command resumes.")
        return Status.INTERRUPTED
    _print_summary(table.rows.values())
    work.writes.require_success()
    say(f"\nResults: {out}")
    return Status.DONE


def _print_summary(rows: "Collection[ResultRow]") -> None:
    counts = Counter(row.verdict for row in rows)
    print_table(
        ["Verdict", "Instances", "Seconds"],
        [
            (verdict, count, f"{sum(float(r.seconds) for r in rows if r.verdict == verdict):.2f}")
            for verdict, count in counts.most_common()
        ],
    )
