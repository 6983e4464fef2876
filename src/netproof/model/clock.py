"""A time limit for work that is too deep in other code to be handed a deadline."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LEAST = 0.5  # seconds, so that a small claim is set up even with a timeout of 0
_END = ContextVar("end", default=math.inf)


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """Inside it, `notice_time` raises `TimeoutError` after this many seconds."""
    end = math.inf if seconds is None else time.monotonic() + max(seconds, _LEAST)
    token = _END.set(min(end, _END.get()))
    try:
        yield
    finally:
        _END.reset(token)


def notice_time() -> None:
    if time.monotonic() > _END.get():
        raise TimeoutError
