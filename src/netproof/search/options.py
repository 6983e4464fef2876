"""How long and where the search may run."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from fractions import Fraction

from netproof.model import clock
from netproof.model.evidence import Granted
from netproof.model.rounding import DEFAULT_FUNCTION_ERROR
from netproof.model.verdict import Assumption


@dataclass(frozen=True)
class Options:
    timeout: float | None = None  # seconds, for the search and the check together
    jobs: int = 1  # tasks in flight
    function_error: Fraction = DEFAULT_FUNCTION_ERROR
    assume: frozenset[Assumption] = frozenset()  # what the user grants of the runtime
    executor: Executor | None = None  # threads are used if there is none
    progress: Callable[[float, int], None] | None = None  # given the share proved, and cells
    effort: float = math.inf  # work, after which each attempt ends as if time had run out
    is_packed: bool = False  # write only the steps that Lean's packed checker takes

    def less(self, seconds: float) -> "Options":
        """With these taken off the timeout."""
        return replace(self, timeout=self.timeout and max(self.timeout - seconds, 0))

    @property
    def granted(self) -> Granted:
        return Granted(self.function_error, self.assume)


class Deadline:
    """When to stop. Sent to another process, it keeps the time that was left."""

    def __init__(self, seconds: float | None) -> None:
        self.at = math.inf if seconds is None else clock.now() + seconds
        self._is_cancelled = threading.Event()

    def cancel(self) -> None:
        self._is_cancelled.set()

    @property
    def left(self) -> float:
        return 0.0 if self._is_cancelled.is_set() else max(self.at - clock.now(), 0.0)

    def notice(self) -> None:
        if not self.left:
            raise TimeoutError

    def __reduce__(self) -> tuple[type["Deadline"], tuple[float]]:
        return Deadline, (self.left,)
