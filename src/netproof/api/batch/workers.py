"""Where a batch's tasks run: here, in local processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from netproof.api.cluster import Workers, dask_workers

Value = TypeVar("Value")


def workers_for(jobs: int, scheduler: str | None) -> AbstractContextManager[Workers]:
    if scheduler is not None:
        return dask_workers(scheduler)
    return _local_workers(jobs) if jobs > 1 else nullcontext(Workers(_ThisProcess(), 1))


class _ThisProcess(Executor):
    def submit(self, fn: Callable[..., Value], /, *args: Any, **kwargs: Any) -> Future[Value]:
        future: Future[Value] = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


class _Processes(Executor):
    """A process pool that starts again when a worker dies, and stops at once when shut down."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._watched, self._lifeline = multiprocessing.Pipe(duplex=False)
        self._pool = self._new_pool()

    def _new_pool(self) -> ProcessPoolExecutor:
        context = multiprocessing.get_context("spawn")  # forking is unsafe once threads run
        return ProcessPoolExecutor(self._count, context, _follow_parent, (self._watched,))

    def submit(self, fn: Callable[..., Value], /, *args: Any, **kwargs: Any) -> Future[Value]:
        try:
            return self._pool.submit(fn, *args, **kwargs)
        except BrokenExecutor:
            self._pool = self._new_pool()
            return self._pool.submit(fn, *args, **kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._lifeline.close()
        self._pool.shutdown(wait)


def _follow_parent(watched: Connection) -> None:
    """Leave Ctrl-C to the parent, and exit when it closes its end of the pipe or dies."""

    def exit_on_close() -> None:
        watched.poll(None)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_on_close, daemon=True).start()


@contextmanager
def _local_workers(count: int) -> Iterator[Workers]:
    with _Processes(count) as executor:
        yield Workers(executor, count)
