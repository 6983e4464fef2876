"""The outcome of verifying a claim in one or both arithmetics."""

from collections.abc import Mapping
from dataclasses import dataclass

from netproof.model.certificate import Certificate
from netproof.model.specification import Point
from netproof.model.verdict import Arithmetic, Result, Verdict


@dataclass(frozen=True)
class Verification:
    results: Mapping[Arithmetic, Result]
    certificate: Certificate | None  # accepted by the checker, for each arithmetic that holds
    cells: int  # how many the search looked at
    search_seconds: float
    check_seconds: float
    interrupted: bool = False  # Ctrl-C ended the search
    empty_regions: tuple[int, ...] = ()  # disjuncts in which no point meets the constraints
    worst_points: tuple[Point, ...] = ()  # where the search saw the least slack

    @property
    def verdict(self) -> Verdict:
        verdicts = {result.verdict for result in self.results.values()}
        if Verdict.VIOLATED in verdicts:
            return Verdict.VIOLATED
        return Verdict.HOLDS if verdicts == {Verdict.HOLDS} else Verdict.UNKNOWN

    def __bool__(self) -> bool:
        """Whether the claim holds, so that `assert verify(...)` means what it says."""
        return self.verdict is Verdict.HOLDS
