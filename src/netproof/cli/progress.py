"""What users see, on standard error, while they wait."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from netproof.cli.output import printable, warn

if TYPE_CHECKING:
    from rich.progress import Progress

    from netproof.jobs.table import ResumableTable

_SECONDS_BEFORE_BAR = 0.5
_SECONDS_BETWEEN_LOG_LINES = 10.0


@contextmanager
def progress(title: str) -> Iterator[Callable[[float, str], None]]:
    """Yields `update(share done, detail)`: a bar on a terminal, else an occasional line.

    Short work shows nothing.
    """
    started = logged = time.monotonic()
    bar: Progress | None = None

    def update(share: float, detail: str) -> None:
        nonlocal bar, logged
        now = time.monotonic()
        if not sys.stderr.isatty():
            if now - logged >= _SECONDS_BETWEEN_LOG_LINES:
                logged = now
                warn(f"{title}: {share:.0%}, {detail}")
        elif now - started >= _SECONDS_BEFORE_BAR:
            if bar is None:
                bar = stack.enter_context(_bar(title))
            bar.update(bar.task_ids[0], completed=share, detail=printable(detail))

    with ExitStack() as stack:
        yield update


@contextmanager
def search_progress() -> Iterator[Callable[[float, int], None]]:
    """Yields the callback that a search reports to."""
    with progress("Proving") as update:
        yield lambda share, cells: update(share, f"{cells:,} cells")


@contextmanager
def table_progress(
    title: str, table: "ResumableTable[Any]", scheduler: str | None
) -> Iterator[Callable[[int, int], None]]:
    """Tells what is resumed, loads the kernels, and yields the callback for the rows done."""
    for remark in table.remarks():
        warn(remark)
    if table.done < table.total and scheduler is None:  # or each worker would compile them
        from netproof.search.warming import load_common

        load_common()
    with progress(title) as update:
        yield lambda done, total: update(done / total, f"{done:,} of {total:,} rows")


def _bar(title: str) -> "Progress":
    from rich import progress as columns
    from rich.console import Console

    bar = columns.Progress(
        columns.TextColumn("{task.description}", markup=False),
        columns.BarColumn(),
        columns.TaskProgressColumn(),
        columns.TextColumn("{task.fields[detail]}", markup=False),
        columns.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    )
    bar.add_task(printable(title), total=1, detail="")
    return bar
