"""What `certify` found."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from netproof.analyses.certify.checkpoint import KINDS, VERDICTS
from netproof.analyses.certify.data import read_again
from netproof.analyses.certify.figures import ClassFigures, Counts, Figures, RadiusCounts
from netproof.claims.numbers import parse_number
from netproof.jobs.table import label_cell
from netproof.model.maps import Numbers
from netproof.model.specification import Point
from netproof.model.verdict import Assumption, Verdict

if TYPE_CHECKING:
    from netproof.analyses.certify.run import Certification

_MOST_SHOWN = 12


@dataclass(frozen=True, repr=False)
class Certified(Figures):
    """The result of `netproof.certify`, which is true only if every row holds."""

    threshold: Fraction | None  # above which a single output means the second class
    tolerance: Fraction | None  # the error that a regressor was allowed
    movement: str = field(compare=False)  # what the largest radius allows, in words
    is_by_column: bool = field(compare=False)  # then `radius` is 1: each column's own, once
    _work: "Certification" = field(compare=False)

    @property
    def verdicts(self) -> tuple[Verdict, ...]:
        """The verdict of each row, at the largest radius."""
        return tuple(VERDICTS[code] for code in self._work.checkpoint.codes[:, -1, 0].tolist())

    def counterexample(self, index: int) -> Point | None:
        """An input that breaks this row, from the smallest radius at which one was found."""
        record = self._work.checkpoint.records(range(self.rows)[index] + 1)[-1]
        return tuple(map(parse_number, record.counterexample.split())) or None

    def named_counterexample(self, index: int) -> dict[str, Fraction | str] | None:
        """The same input by column, with each category as its name."""
        point, kinds = self.counterexample(index), self._work.question.movement.kinds
        return dict(kinds.readable(point)) if point else None

    def __bool__(self) -> bool:
        return self.holds == self.rows

    def __repr__(self) -> str:
        from netproof.report.plain_text import certification_text

        return certification_text(self, self._work.question.model)

    def _repr_html_(self) -> str:
        from netproof.report.notebook import certification_html

        return certification_html(self, self._work)


def summed_up(
    work: "Certification",
    movement: str,
    notes: Sequence[str],
    assumptions: frozenset[Assumption],
) -> Certified:
    question, checkpoint, curve = work.question, work.checkpoint, []
    names, classes = work.class_names, work.survey.classes
    for radius, codes in zip(question.radii, checkpoint.codes.swapaxes(0, 1), strict=True):
        apart = {a: Counts(*_counts(codes[:, KINDS.index(a)])) for a in question.arithmetics}
        curve.append(RadiusCounts(*_counts(codes[:, 0]), radius, apart))
    by_class = []
    for k in np.unique(classes).tolist() if names else ():
        is_own = classes == k
        counts, correct = (
            _counts(checkpoint.codes[is_own, -1, 0]),
            int(checkpoint.is_correct[is_own].sum()),
        )
        by_class.append(ClassFigures(*counts, names[k], sum(counts), correct))
    return Certified(
        **vars(curve[-1]),
        rows=len(classes),
        correct=int(checkpoint.is_correct.sum()),
        curve=tuple(curve),
        classes=tuple(by_class),
        reasons=dict(checkpoint.reasons.most_common()),
        notes=tuple(notes),
        misclassified=int((~checkpoint.is_correct & ~checkpoint.is_doubted).sum()),
        threshold=question.threshold,
        assumptions=assumptions,
        tolerance=question.tolerance,
        movement=movement,
        is_by_column=work.moves.is_by_column,
        _work=work,
    )


@dataclass(frozen=True)
class ShownRow:
    place: str
    label: str
    margin: float
    point: Point
    verdict: str
    radius: Fraction  # the smallest at which it has that verdict; for a proof, the largest
    rival: str  # the class that it gets instead, or a regressor's outputs
    counterexample: Point


def worst_rows(work: "Certification") -> tuple[list[ShownRow], list[ShownRow]]:
    """What the page shows: the weakest rows that are right as they stand, and the weakest wrong."""
    survey, checkpoint, classes = work.survey, work.checkpoint, work.class_names
    violated, unknown = (
        (checkpoint.codes[:, :, 0] == VERDICTS.index(verdict)).sum(axis=1)
        for verdict in (Verdict.VIOLATED, Verdict.UNKNOWN)
    )
    order = np.lexsort((checkpoint.margins, -unknown * (violated == 0), -violated))
    order = order[~checkpoint.is_doubted[order]]
    right, wrong = (
        order[checkpoint.is_correct[order] == kind][:_MOST_SHOWN].tolist() for kind in (True, False)
    )
    shown, names = {}, {label_cell(name): name for name in classes}
    for rows in read_again(work.table, survey):
        for index in right + wrong:
            if 0 <= (k := index + 1 - rows.first) < len(rows):
                records = checkpoint.records(index + 1)
                last = records[-1]
                firsts = (r for r in records if r.verdict == last.verdict != Verdict.HOLDS)
                record = next(firsts, last)
                shown[index] = ShownRow(
                    rows.place(k),
                    classes[survey.classes[index]] if classes else rows.labels[k],
                    float(record.margin),
                    rows.exact(k),
                    record.verdict,
                    parse_number(record.radius),
                    names.get(
                        record.counterexample_class, record.counterexample_output.lstrip("'")
                    ),
                    tuple(map(parse_number, record.counterexample.split())),
                )
    return [shown[index] for index in right], [shown[index] for index in wrong]


def _counts(codes: Numbers) -> tuple[int, int, int]:
    holds, violated, unknown = np.bincount(codes, minlength=len(VERDICTS)).tolist()
    return holds, violated, unknown
