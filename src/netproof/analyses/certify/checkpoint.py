"""The results so far. Each row's lines wait on disk, and a few bytes of it stay in memory."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

import numpy as np

from netproof.analyses.certify.question import DecidedBy, LabelledRow, Question
from netproof.analyses.certify.records import RadiusRecord, file_stem, implied, records_of
from netproof.claims.numbers import parse_number
from netproof.formats.files import Writes, write_atomically
from netproof.formats.spool import Spool
from netproof.formats.toml.writer import toml_text
from netproof.jobs import table
from netproof.model.errors import InputError
from netproof.model.maps import Integers, Numbers
from netproof.model.verdict import Arithmetic, Verdict

VERDICTS = tuple(Verdict)
KINDS = ("verdict", "real", "float32")
_CODES = {"": -1} | {verdict.value: code for code, verdict in enumerate(VERDICTS)}
_MOST_RADII = 1000  # in one file
# How much a line is worth. Of two for the same row and radius, the file keeps the better.
_NONE, _DISTRUSTED, _UNSETTLED, _SETTLED = range(4)
_radius = lru_cache(_MOST_RADII)(parse_number)


class CertifyCheckpoint(table.ResumableTable[RadiusRecord]):
    """A line for each row and radius, with those of radii that are not asked now."""

    def __init__(
        self,
        question: Question,
        classes: Sequence[str],
        keys: Numbers,
        out: Path | None,
        certificates: Path | None,
        writes: Writes,
    ) -> None:
        super().__init__(RadiusRecord, out, len(keys), writes)
        self._wanted *= len(question.radii)
        self._question, self._classes, self._keys = question, classes, keys
        self._run = table.hash_cell("q", question.digest, classes)
        self._folder, self._spool = certificates, Spool()
        # By radius, [rows, 3]: the place of each line in the spool, and its worth.
        self._lines = {radius: self._no_lines() for radius in question.radii}
        self.codes = np.full((len(keys), len(question.radii), len(KINDS)), -1, np.int8)
        self.is_correct, self.is_doubted = np.zeros((2, len(keys)), np.bool_)
        self.margins = np.zeros(len(keys), np.float32)
        self.reasons = Counter[str]()  # of the unknown rows at the largest radius

    def open_radii(self, number: int) -> tuple[Fraction, ...]:
        return tuple(r for r in self._question.radii if self._lines[r][number - 1, 2] < _SETTLED)

    def records(self, number: int) -> list[RadiusRecord]:
        return [self._record(number, radius) for radius in self._question.radii]

    def proved_in(self) -> list[Arithmetic]:
        """The arithmetics in which any row holds at any radius."""
        holds = (self.codes == _CODES[Verdict.HOLDS]).any(axis=(0, 1))
        return [name for name in Arithmetic if holds[KINDS.index(name)]]

    def resume(self) -> None:
        """Take in an earlier run's lines, in any order. A file of results about anything else is
        refused, so that it is not replaced."""
        for record in self._stored():
            self._take_earlier(record)
        if self._distrusted:  # nothing tells whether those lines were about this question
            self._keep_copy()
        is_settled_at = {radius: lines[:, 2] == _SETTLED for radius, lines in self._lines.items()}
        self._kept = sum(int(is_settled_at[radius].sum()) for radius in self._question.radii)
        for index in np.flatnonzero(np.any(list(is_settled_at.values()), axis=0)).tolist():
            self._complete(index + 1, {})

    def remarks(self) -> Iterator[str]:
        yield from super().remarks()
        if len(self._lines) > len(self._question.radii):
            yield (
                f"{self._path} also keeps its results at other radii, which are not counted; "
                "--fresh would drop them."
            )

    def add(self, asked: Question, rows: Iterable[LabelledRow], is_final: bool = True) -> None:
        """`asked` has the radii that were open. Unless they are final, unknown verdicts get no
        fingerprint, so the next run tries them again."""
        lines = []
        for row in rows:
            if self._folder:
                with self._writes.attempt(self._folder):
                    self._write_files(self._folder, asked, row)
            found = {}
            records = records_of(asked, self._classes, row, self._asked_of(row.number))
            for radius, record in zip(asked.radii, records, strict=True):
                found[radius] = record.sealed() if is_final or record.decided_by else record
                if not record.decided_by and self._lines[radius][row.number - 1, 2] == _UNSETTLED:
                    earlier = self._record(row.number, radius)  # decided, if it only lacked files
                    found[radius] = earlier if earlier.decided_by else found[radius]
            lines += self._complete(row.number, found)
        self._append(b"".join(lines))

    def _lines_in_order(self) -> Iterator[bytes]:
        """Every line, by row and then by radius."""
        for row in zip(*(lines for _, lines in sorted(self._lines.items())), strict=True):
            yield from (self._spool.read(line[:2].tolist()) for line in row if line[2])

    def _no_lines(self) -> Integers:
        return np.zeros((self.total, 3), np.int64)

    def _record(self, number: int, radius: Fraction) -> RadiusRecord:
        return RadiusRecord.decode(self._spool.read(self._lines[radius][number - 1, :2].tolist()))

    def _put(self, number: int, radius: Fraction, record: RadiusRecord, worth: int) -> bytes:
        line = record.encode()
        self._lines[radius][number - 1] = *self._spool.add(line), worth
        return line

    def _take_earlier(self, record: RadiusRecord) -> None:
        try:
            number, radius = int(record.row), _radius(record.radius)
        except (ValueError, InputError):
            self._distrusted.append(record.release)
            return
        is_trusted = record.is_trusted
        if not 0 < number <= self.total or (
            is_trusted and record.question != self._asked_of(number)
        ):
            raise self._refusal(
                f"row {number:,} is about other data, another model or other settings"
            )
        if radius not in self._lines:
            if len(self._lines) >= _MOST_RADII:
                raise self._refusal(f"a file takes up to {_MOST_RADII:,} radii")
            self._lines[radius] = self._no_lines()
        worth = _UNSETTLED if is_trusted else _DISTRUSTED
        if is_trusted and self._is_settled(record):
            worth = _SETTLED
        if not is_trusted and record.fingerprint and radius in self._question.radii:
            self._distrusted.append(record.release)
        if worth >= self._lines[radius][number - 1, 2]:
            self._put(number, radius, record, worth)

    def _refusal(self, cause: str) -> InputError:
        return InputError(
            f"{self._path}: {cause}; choose another --out, or replace its results with --fresh"
        )

    def _complete(self, number: int, found: dict[Fraction, RadiusRecord]) -> list[bytes]:
        """Enter these lines and what follows from the row's others. Returns the new lines."""
        radii = self._question.radii
        earlier = (r for r, lines in self._lines.items() if lines[number - 1, 2] == _SETTLED)
        known = {radius: self._record(number, radius) for radius in earlier} | found
        for radius in radii:
            is_open = radius not in known or known[radius].verdict == Verdict.UNKNOWN
            if is_open and (record := implied(known, radius)):
                found[radius] = record
        known |= found
        if all(radius in known for radius in radii):
            self._count(number - 1, [known[radius] for radius in radii])
        return [self._put(number, radius, record, _SETTLED) for radius, record in found.items()]

    def _count(self, index: int, records: list[RadiusRecord]) -> None:
        last = records[-1]
        self.codes[index] = [
            [_CODES[r.verdict], _CODES[r.real], _CODES[r.float32]] for r in records
        ]
        self.is_correct[index] = last.correct == "yes"
        self.is_doubted[index] = last.correct == "unknown"
        self.margins[index] = max(min(float(last.margin), 3e38), -3e38)
        if last.verdict == Verdict.UNKNOWN:
            self.reasons[last.reason] += 1
        self.done += 1

    def _asked_of(self, number: int) -> str:
        return table.hash_cell("q", self._run, int(self._keys[number - 1]))

    def _stamp(self, number: int) -> bytes:
        """A claim's first line, by which to tell that no other run has replaced it."""
        return f"# Written by netproof certify: {self._asked_of(number)}\n".encode()

    def _is_settled(self, record: RadiusRecord) -> bool:
        timeout = self._question.options.timeout
        return table.is_settled(record.verdict, record.timeout, timeout) and self._has_files(record)

    def _has_files(self, record: RadiusRecord) -> bool:
        if self._folder is None:
            return True
        with suppress(OSError), (self._folder / record.claim).open("rb") as file:
            is_own = file.readline(100) == self._stamp(int(record.row))
            return is_own and (
                not record.certificate or (self._folder / record.certificate).is_file()
            )
        return False

    def _write_files(self, folder: Path, asked: Question, row: LabelledRow) -> None:
        for level, answer in enumerate(row.answers):
            if answer.method is not DecidedBy.LARGER:
                stem = file_stem(row.number, asked.radii[level])
                claim, proof = folder / f"{stem}.toml", folder / f"{stem}.cert"
                text = toml_text(row.specification(asked, level))
                with suppress(OSError):  # an earlier run's would not fit the new claim
                    proof.unlink()
                write_atomically(claim, self._stamp(row.number) + text.encode())
                if answer.certificate:
                    write_atomically(proof, answer.certificate)
