"""What can be known of the kernels without importing Numba, which outlasts an easy claim."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module

from netproof.model import clock

in_use = threading.Event()  # set once this process has paid to load or compile any kernel
watchers: list[Callable[[], None]] = []  # each is told whenever a kernel has to be compiled

# Work in plain NumPy, in seconds, that is better than waiting for kernels.
_BEFORE_LOADING, _BEFORE_COMPILING = 0.1, 2.0
_JOBS = 4  # of that size, after which the process is likely to go on for long


@contextmanager
def on_compiling(watcher: Callable[[], None]) -> Iterator[None]:
    watchers.append(watcher)
    try:
        yield
    finally:
        watchers.remove(watcher)


@dataclass
class Thrift:
    """When to do without a kernel, which is named so that it need not be imported."""

    module: str
    kernel: str
    spent: float = 0.0  # by all jobs of this process

    def affords(self, so_far: float, more: float) -> bool:
        """Whether a job that has done `so_far` without it should do `more`, which then counts."""
        need = max(so_far + more, (self.spent + more) / _JOBS)
        if in_use.is_set() or need > _BEFORE_COMPILING:
            return False
        if need > _BEFORE_LOADING:
            with clock.paused():
                if getattr(import_module(self.module), self.kernel).is_cached():
                    return False
        self.spent += more
        return True
