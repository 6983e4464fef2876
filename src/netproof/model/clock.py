"""The clock of all time limits, which stands still while kernels are compiled or loaded; and a
limit for work that is too deep in other code to be handed a deadline."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LEAST = 0.5  # seconds, so that a small claim is set up even with a timeout of 0
_END = ContextVar("end", default=math.inf)


class _Stopwatch:
    def __init__(self) -> None:
        self._lock, self._pauses = threading.Lock(), 0
        self._state = 0.0, math.inf  # the seconds left out so far, and when the latest pause began

    def now(self) -> float:
        left_out, paused_at = self._state
        return min(time.monotonic(), paused_at) - left_out

    def pause(self) -> None:
        with self._lock:
            self._pauses += 1
            self._state = self._state[0], min(time.monotonic(), self._state[1])

    def resume(self) -> None:
        with self._lock:
            self._pauses -= 1
            if not self._pauses:
                self._state = time.monotonic() - self.now(), math.inf


_STOPWATCH = _Stopwatch()
now, pause, resume = _STOPWATCH.now, _STOPWATCH.pause, _STOPWATCH.resume


@contextmanager
def paused() -> Iterator[None]:
    pause()
    try:
        yield
    finally:
        resume()


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """Inside it, `notice_time` raises `TimeoutError` after this many seconds."""
    end = math.inf if seconds is None else now() + max(seconds, _LEAST)
    token = _END.set(min(end, _END.get()))
    try:
        yield
    finally:
        _END.reset(token)


def notice_time() -> None:
    if now() > _END.get():
        raise TimeoutError
