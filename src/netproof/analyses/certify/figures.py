"""The counts of `certify`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from netproof.model.verdict import Arithmetic, Assumption


@dataclass(frozen=True)
class Counts:
    holds: int
    violated: int  # among them, the rows that are wrong as they stand
    unknown: int


@dataclass(frozen=True)
class RadiusCounts(Counts):
    """Counts at one radius. A row holds if it does in every arithmetic, and fails if in any."""

    radius: Fraction
    arithmetics: Mapping[Arithmetic, Counts]

    def by_arithmetic(self) -> list[tuple[str, Counts]]:
        """The lines of a table. Arithmetics that agree share one."""
        together = Counts(self.holds, self.violated, self.unknown)
        if len(self.arithmetics) == 1:
            return list(self.arithmetics.items())
        is_same = all(counts == together for counts in self.arithmetics.values())
        return [*(() if is_same else self.arithmetics.items()), ("both", together)]


@dataclass(frozen=True)
class ClassFigures(Counts):
    name: str
    rows: int
    correct: int


@dataclass(frozen=True)
class Figures(RadiusCounts):
    """The figures of a run. All but the curve are about the largest radius."""

    rows: int
    correct: int
    misclassified: int  # or beyond the tolerance. Others that are not `correct` are unconfirmed
    assumptions: frozenset[Assumption]  # what the proofs need of the runtime
    curve: tuple[RadiusCounts, ...] = field(repr=False)
    classes: tuple[ClassFigures, ...] = field(repr=False)  # those that have rows
    reasons: Mapping[str, int] = field(repr=False)  # how many rows are unknown for each
    notes: tuple[str, ...] = field(repr=False)

    @property
    def accuracy(self) -> float:
        return self.correct / self.rows

    @property
    def proved_accuracy(self) -> float:
        return self.holds / self.rows


def percent(count: int, total: int) -> str:
    """A percentage that is never 100% or 0% by rounding.

    >>> percent(1, 3), percent(9999, 10000), percent(1, 10000), percent(5, 5)
    ('33.3%', '99.9%', '0.1%', '100.0%')
    """
    share = 100 * count / total
    return f"{min(max(share, 0.1), 99.9) if 0 < count < total else share:.1f}%"
