"""A row's answers as lines of the table of results."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import lru_cache
from typing import ClassVar

from netproof.analyses.certify.question import (
    DecidedBy,
    LabelledRow,
    Question,
    RadiusAnswer,
    is_finite,
)
from netproof.claims.numbers import approximate, number_text
from netproof.jobs import table
from netproof.model.verdict import Arithmetic, Counterexample, Result, Verdict, overall

_SINCE_3 = {"counterexample_output": "", "counterexample_categories": ""}
_radius_text = lru_cache(1000)(number_text)


@dataclass(frozen=True)
class RadiusRecord(table.SealedRow):
    """The result for one row of the data at one radius."""

    row: str
    line: str
    label: str
    predicted: str
    correct: str
    margin: str
    radius: str
    verdict: str
    real: str
    float32: str
    decided_by: str
    reason: str
    counterexample_class: str
    counterexample: str
    counterexample_output: str
    counterexample_categories: str
    claim: str
    certificate: str
    format: str = field(default="3", kw_only=True)

    lacking: ClassVar[table.Lacking] = {
        **{version: {**own, **_SINCE_3} for version, own in table.SealedRow.lacking.items()},
        "3": {},
    }

    def sealed_cells(self) -> Iterable[str]:
        """A line that version 2 could have written has the fingerprint that it had there."""
        is_new = any(getattr(self, name) for name in _SINCE_3)
        return [getattr(self, name) for name in self.columns("3" if is_new else "2")[:-2]]


def implied(known: Mapping[Fraction, RadiusRecord], radius: Fraction) -> RadiusRecord | None:
    """Regions are nested: a proof serves each smaller radius, and a counterexample each larger."""
    for own, record in sorted(known.items()):
        verdicts = {record.real, record.float32} - {""}
        if verdicts == {Verdict.HOLDS if own > radius else Verdict.VIOLATED}:
            method = DecidedBy.LARGER if own > radius else DecidedBy.SMALLER
            return replace(record, radius=_radius_text(radius), decided_by=str(method)).sealed()
    return None


def file_stem(row: int, radius: Fraction) -> str:
    return f"row-{row:06}-radius-{_radius_text(radius).replace('/', '_over_')}"


def records_of(
    question: Question, classes: Sequence[str], row: LabelledRow, question_cell: str
) -> Iterator[RadiusRecord]:
    if isinstance(row.expected, int):
        predicted = _winner(classes, row, row.mistake) if row.mistake else classes[row.expected]
    else:
        predicted = _values_text(row.mistake.output if row.mistake else row.outputs)
    for level, (radius, answer) in enumerate(zip(question.radii, row.answers, strict=True)):
        results, example = _results(question, answer), answer.counterexample
        verdicts = {name: str(result.verdict) for name, result in results.items()}
        verdict = overall(verdicts.values()).value
        yield RadiusRecord(
            str(row.number),
            str(row.line or ""),
            table.label_cell(row.label),
            "" if row.is_doubted else table.label_cell(predicted),
            "no" if row.mistake else "unknown" if row.is_doubted else "yes",
            f"{row.margin:.6g}",
            _radius_text(radius),
            verdict,
            verdicts.get(Arithmetic.REAL, ""),
            verdicts.get(Arithmetic.FLOAT32, ""),
            str(answer.method) if verdict != Verdict.UNKNOWN else "",
            table.text_cell(
                "; ".join(dict.fromkeys(r.reason for r in results.values() if r.reason))
            ),
            *(_example_cells(question, classes, row, example) if example else ("", "", "", "")),
            *_files(question, row, level),
            timeout=table.timeout_cell(question.options.timeout)
            if verdict == Verdict.UNKNOWN
            else "",
            question=question_cell,
        )


def _example_cells(
    question: Question, classes: Sequence[str], row: LabelledRow, example: Counterexample
) -> tuple[str, str, str, str]:
    """Its class, its inputs, its outputs and its categories."""
    kinds, has_values = question.movement.kinds, not classes and is_finite(example)
    entries = kinds.readable(example.input) if kinds.categorical else ()
    return (
        table.label_cell(_winner(classes, row, example)) if classes else "",
        " ".join(map(number_text, example.input)),
        table.label_cell(_values_text(example.output)) if has_values else "",
        table.text_cell("; ".join(f"{name}={x}" for name, x in entries if isinstance(x, str))),
    )


def _values_text(outputs: Iterable[Fraction | float]) -> str:
    return " ".join(approximate(y, 7) for y in outputs)


def _results(question: Question, answer: RadiusAnswer) -> dict[Arithmetic, Result]:
    if len(question.decidable) == len(question.arithmetics):
        return {name: answer.results[name] for name in question.arithmetics}
    refused = Result(reason=question.model.float32_refusal)
    return {name: answer.results.get(name, refused) for name in question.arithmetics}


def _winner(classes: Sequence[str], row: LabelledRow, example: Counterexample) -> str:
    """The class that beats or ties the row's own; none if an output is not finite."""
    outputs = example.output
    if not is_finite(example):
        return ""
    others = [k for k in range(len(classes)) if k != row.expected]
    return classes[max(others, key=outputs.__getitem__) if len(outputs) > 1 else others[0]]


def _files(question: Question, row: LabelledRow, level: int) -> tuple[str, str]:
    """The claim and the certificate that answer for this radius."""
    if not question.keeps_certificates:
        return "", ""
    while row.answers[level].method is DecidedBy.LARGER:
        level += 1
    stem = file_stem(row.number, question.radii[level])
    return f"{stem}.toml", f"{stem}.cert" if row.answers[level].certificate else ""
