"""Checks that only read what they are given, so that several cores can run them at once."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

import numpy as np


class Passes:
    """A check raises to reject. Only after `wait` have all of them passed."""

    def __init__(self, jobs: int) -> None:
        self._threads, self._jobs = ThreadPoolExecutor(jobs), jobs
        self._running: deque[Future[None]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(cancel_futures=True)

    def run(self, check: Callable[[], None]) -> None:
        if self._jobs == 1:
            return check()
        self._running.append(self._threads.submit(np.errstate(all="ignore")(check)))
        if len(self._running) > self._jobs:
            self._running.popleft().result()

    def wait(self) -> None:
        while self._running:
            self._running.popleft().result()
