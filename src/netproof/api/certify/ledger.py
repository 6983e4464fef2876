"""The results so far. Each row's lines wait on disk, and a few bytes of it stay in memory."""

import csv
import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import numpy as np

from netproof.api.batch.results import MAX_RESULTS_BYTES, append, csv_lines
from netproof.api.certify.question import Question
from netproof.api.certify.records import Record, file_stem, records_of
from netproof.api.certify.rows import Method, Subject
from netproof.formats.files import is_stream, write_atomically
from netproof.formats.spool import Spool
from netproof.formats.toml.writer import toml_text
from netproof.model.errors import InputError
from netproof.model.maps import Numbers
from netproof.model.verdict import Verdict

VERDICTS = tuple(Verdict)
KINDS = ("verdict", "real", "float32")
_CODES = {"": -1} | {verdict.value: code for code, verdict in enumerate(VERDICTS)}
_HEADER = csv_lines([Record._fields])


class Ledger:
    def __init__(
        self,
        question: Question,
        classes: Sequence[str],
        keys: Numbers,
        out: Path | None,
        certificates: Path | None,
    ) -> None:
        self._question, self._classes, self._keys = question, classes, keys
        self._run = question.digest + repr(classes).encode()
        self._out, self._folder = out, certificates
        self._growing = None if out is None or is_stream(out) else out
        self._spool, self._places = Spool(), np.zeros((len(keys), 2), np.int64)
        self.codes = np.full((len(keys), len(question.radii), len(KINDS)), -1, np.int8)
        self.is_correct = np.zeros(len(keys), np.bool_)
        self.margins = np.zeros(len(keys), np.float32)
        self.reasons = Counter[str]()  # of the unknown rows at the largest radius
        self.count = 0
        csv.field_size_limit(MAX_RESULTS_BYTES)  # a counterexample can have many inputs

    def has(self, number: int) -> bool:
        return bool(self._places[number - 1, 1])

    def records(self, number: int) -> list[Record]:
        lines = self._spool.read(self._places[number - 1].tolist()).decode().split("\n")[:-1]
        return [Record(*cells) for cells in csv.reader(lines)]

    def resume(self) -> None:
        """Take in each row of an earlier run that this run would ask the same of. Any other file
        is refused, so that it is not replaced."""
        if self._growing is None or not self._growing.is_file():
            return
        try:
            with self._growing.open(encoding="utf-8-sig", errors="replace", newline="") as file:
                if (header := file.readline(1000).rstrip()) and header != _HEADER.decode().rstrip():
                    raise InputError(
                        f"{self._growing}: this file exists and is not what certify writes; "
                        "choose another --out, or replace it with --fresh"
                    )
                for _, group in groupby(_whole_records(file), lambda record: record.row):
                    if self._is_current(records := list(group)):
                        self._take(records)
        except OSError as error:
            raise InputError(f"{self._growing}: cannot be read: {error.strerror}") from error

    def add(self, rows: Iterable[Subject], is_final: bool = True) -> None:
        """Rows that are not final get no fingerprint, so the next run tries them again."""
        lines = []
        for row in rows:
            if self._folder:
                self._write_files(self._folder, row)
            records = list(records_of(self._question, self._classes, row))
            if is_final:
                records = [r._replace(fingerprint=self._fingerprint(r)) for r in records]
            lines.append(self._take(records))
        if self._growing and lines:
            append(self._growing, b"".join(lines))

    def save(self, is_last: bool) -> None:
        """In the order of the rows. A pipe gets the table once, at the end."""
        if self._out and (is_last or self._growing):
            write_atomically(self._out, self._table())

    def _table(self) -> Iterator[bytes]:
        yield _HEADER
        yield from (self._spool.read(place.tolist()) for place in self._places if place[1])

    def _take(self, records: list[Record]) -> bytes:
        index, lines, last = int(records[0].row) - 1, csv_lines(records), records[-1]
        self._places[index] = self._spool.add(lines)
        self.codes[index] = [
            [_CODES[r.verdict], _CODES[r.real], _CODES[r.float32]] for r in records
        ]
        self.is_correct[index] = last.correct == "yes"
        self.margins[index] = max(min(float(last.margin), 3e38), -3e38)
        if last.verdict == Verdict.UNKNOWN:
            self.reasons[last.reason] += 1
        self.count += 1
        return lines

    def _key(self, number: int) -> bytes:
        return self._run + self._keys[number - 1 : number].tobytes()

    def _fingerprint(self, record: Record) -> str:
        """Only an unknown verdict depends on the time allowed. The letter keeps a spreadsheet
        from reading it as a number."""
        timeout = self._question.timeout if record.reason else None
        cells = repr([*record[:-2], record.format, timeout]).encode()
        return "f" + hashlib.sha256(self._key(int(record.row)) + cells).hexdigest()[:20]

    def _is_current(self, records: list[Record]) -> bool:
        number = int(records[0].row)
        return (
            0 < number <= len(self._keys)
            and not self.has(number)
            and len({record.radius for record in records}) == len(records) == self.codes.shape[1]
            and all(record.fingerprint == self._fingerprint(record) for record in records)
            and all(map(self._has_files, records))
        )

    def _stamp(self, number: int) -> bytes:
        """A claim's first line, by which to tell that no other run has replaced it."""
        run = hashlib.sha256(self._key(number)).hexdigest()[:20]
        return f"# Written by netproof certify: {run}\n".encode()

    def _has_files(self, record: Record) -> bool:
        if self._folder is None:
            return True
        with suppress(OSError), (self._folder / record.claim).open("rb") as file:
            is_own = file.readline(100) == self._stamp(int(record.row))
            return is_own and (
                not record.certificate or (self._folder / record.certificate).is_file()
            )
        return False

    def _write_files(self, folder: Path, row: Subject) -> None:
        for level, answer in enumerate(row.answers):
            if answer.method is not Method.LARGER:
                stem = file_stem(row.number, self._question.radii[level])
                claim, proof = folder / f"{stem}.toml", folder / f"{stem}.cert"
                text = toml_text(row.specification(self._question, level))
                with suppress(OSError):  # an earlier run's would not fit the new claim
                    proof.unlink()
                write_atomically(claim, self._stamp(row.number) + text.encode())
                if answer.certificate:
                    write_atomically(proof, answer.certificate)


def _whole_records(lines: Iterable[str]) -> Iterator[Record]:
    for line in lines:
        with suppress(csv.Error):
            cells = next(csv.reader([line]))
            if len(cells) == len(Record._fields) and cells[0].isdecimal() and len(cells[0]) < 20:
                yield Record(*cells)
