"""What can be known of the kernels without importing Numba, which outlasts an easy claim."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module

from netproof.model import clock

in_use = threading.Event()  # set once this process has paid to load or compile any kernel
watchers: list[Callable[[], None]] = []  # each is told whenever a kernel has to be compiled

# Seconds of work in plain NumPy that are better than waiting for kernels: in one job, and in all.
_BEFORE_LOADING, _BEFORE_COMPILING = (0.1, 0.4), (1.0, 20.0)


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
    is_separable: bool = False  # whether a job that uses other kernels can still do without it
    spent: float = 0.0  # by all jobs of this process

    def affords(self, so_far: float, more: float) -> bool:
        """Whether a job that has done `so_far` without it should do `more`, which then counts."""

        def exceeds(most: tuple[float, float]) -> bool:
            return so_far + more > most[0] or self.spent + more > most[1]

        if (in_use.is_set() and not self.is_separable) or exceeds(_BEFORE_COMPILING):
            return False
        if in_use.is_set() or exceeds(_BEFORE_LOADING):
            with clock.paused():
                if getattr(import_module(self.module), self.kernel).is_cached():
                    return False
        self.spent += more
        return True
