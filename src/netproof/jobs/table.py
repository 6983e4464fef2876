"""A CSV table of results that grows as they come, survives being cut short, and loses nothing."""

import csv
import hashlib
import io
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import MISSING, Field, dataclass, fields
from functools import cache
from itertools import chain, count
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from netproof.claims.graph import Premise
from netproof.claims.numbers import counted
from netproof.claims.problem import Problem
from netproof.formats.files import Writes, is_stream, pieces_of, write_atomically
from netproof.formats.reading import MEBIBYTE, read_pieces, text_lines
from netproof.model.errors import InputError, naming, quoted
from netproof.model.specification import Specification
from netproof.runtimes.model import Model
from netproof.runtimes.onnxruntime.runtime import file_of
from netproof.runtimes.tflite.runtime import TfLiteRuntime

RELEASE = "0.2.0"  # not from the package's metadata, which an editable install leaves stale
# Releases that could give a wrong verdict. One that mends such a fault adds the earlier ones.
DISTRUSTED_RELEASES = frozenset({"0.1.0"})
Lacking = Mapping[str, Mapping[str, str]]  # the columns that each format lacks, and their values
_MAX_BYTES, _MAX_LINE_BYTES = 2**20 * MEBIBYTE, 1024 * MEBIBYTE
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True, kw_only=True)
class SealedRow:
    """Every field is a column, and holds the text of its cell. A subclass's columns come first."""

    timeout: str = ""  # the seconds that were allowed
    question: str = ""  # a hash of all else that the verdict depends on
    release: str = RELEASE
    fingerprint: str = ""  # ties the answer to its question, so that an edit shows
    format: str = "2"  # last, so that a row which was cut short lacks it

    lacking: ClassVar[Lacking] = {"1": {"timeout": "", "question": "", "release": "0.1.0"}, "2": {}}

    @classmethod
    @cache
    def columns(cls, version: str | None = None) -> tuple[str, ...]:
        lacking = cls.lacking[version or cls.format]
        in_order = sorted(fields(cls), key=lambda field: field.kw_only is True)
        return tuple(field.name for field in in_order if field.name not in lacking)

    @classmethod
    def decode(cls, line: bytes) -> Self:
        return cls(**dict(zip(cls.columns(), _cells(line.decode()), strict=True)))

    def encode(self) -> bytes:
        return _line(self._in_order())

    def _in_order(self) -> list[str]:
        return list(map(vars(self).__getitem__, self.columns()))

    def sealed_cells(self) -> Iterable[str]:
        """The cells that the fingerprint covers: by default, all that come before it."""
        return self._in_order()[:-2]

    def sealed(self) -> Self:
        return type(self)(**vars(self) | {"fingerprint": hash_cell("f", *self.sealed_cells())})

    @property
    def is_trusted(self) -> bool:
        is_unedited = self.fingerprint == hash_cell("f", *self.sealed_cells())
        return is_unedited and self.release not in DISTRUSTED_RELEASES


AnyRow = TypeVar("AnyRow", bound=SealedRow)


class ResumableTable(ABC, Generic[AnyRow]):
    """A run's results and their file, if there is one. A stream, such as a pipe, is never read,
    and gets the table once, at the end. What cannot be written once there are results is left in
    `writes`."""

    def __init__(self, kind: type[AnyRow], path: Path | None, total: int, writes: Writes) -> None:
        self._kind, self._path, self._writes = kind, path, writes
        self._file = None if path is None or is_stream(path) else path
        self.done, self.total = 0, total  # instances, or rows of data
        self._kept, self._wanted = 0, total  # lines: a row of data has one for each radius
        self._distrusted: list[str] = []  # the release of each untrusted row that is redone
        self._moving: list[AnyRow] = []  # to add to NAME.earlier.csv before the file is replaced
        self._copy: Path | None = None

    @abstractmethod
    def _lines_in_order(self) -> Iterable[bytes]:
        """Every row that the file should have so far."""

    def is_foreign(self) -> bool:
        """Whether there is a file in its place that does not start as such a table does."""
        if self._file is None or not self._file.exists():
            return False
        headers = tuple(_line(self._kind.columns(v)).rstrip() for v in self._kind.lacking)
        with suppress(OSError), self._file.open("rb") as file:
            return not file.readline(1000).startswith(headers)
        return True

    def _stored(self) -> Iterator[AnyRow]:
        return read_rows(self._kind, self._file) if self._file else iter(())

    def _stored_aside(self) -> Iterator[AnyRow]:
        return read_rows(self._kind, _earlier(self._file)) if self._file else iter(())

    def _keep_copy(self) -> None:
        """Before the file is replaced, copy it to NAME.earlier.csv, or .earlier2 and so on."""
        if self._file:
            names = (_earlier(self._file, number) for number in count(1))
            self._copy = next(name for name in names if not name.exists())

    def remarks(self) -> Iterator[str]:
        """What became of the stored rows, in words."""
        if self._kept:
            yield (
                f"Keeping {self._kept:,} of {self._wanted:,} results from {self._path}; "
                "--fresh would redo them."
            )
        for release, number in Counter(self._distrusted).items():
            faulty = f"of netproof {release}, which had faults since fixed"
            cause = faulty if release in DISTRUSTED_RELEASES else "with edits"
            yield f"Redoing {counted(number, 'result')} {cause}."
        if self._file and self._moving:
            yield (
                f"Moving {counted(len(self._moving), 'result')} to {_earlier(self._file)}: the "
                "model, the claim or the settings have changed."
            )
        if self._copy:
            yield f"The file as it was is kept in {self._copy}."

    def start(self) -> None:
        """Write the file as it stands, so that rows can be appended."""
        if self._file:
            self._rewrite(self._file)

    def _append(self, lines: bytes) -> None:
        if self._file and lines:
            with self._writes.attempt(self._path):
                _append_to(self._file, lines)

    def finish(self) -> None:
        if self._path:
            with self._writes.attempt(self._path):
                self._rewrite(self._path)

    def _rewrite(self, path: Path) -> None:
        """The file is replaced only after what it would lose is safe."""
        if self._copy and not self._copy.exists():
            write_atomically(self._copy, pieces_of(path))
        if self._moving:
            rows = dict.fromkeys([*self._stored_aside(), *self._moving])
            write_rows(self._kind, _earlier(path), (row.encode() for row in rows))
            self._moving = []
        write_rows(self._kind, path, self._lines_in_order())


def write_rows(kind: type[SealedRow], path: Path, lines: Iterable[bytes]) -> None:
    write_atomically(path, chain([_line(kind.columns())], lines))


def read_rows(kind: type[AnyRow], path: Path) -> Iterator[AnyRow]:
    """The whole rows of a stored table, in today's format. Any other file is refused, so that it
    is not replaced."""
    if not path.exists():
        return
    with naming(path):
        try:
            lines = text_lines(read_pieces(path, _MAX_BYTES), _MAX_LINE_BYTES)
            rows = filter(None, map(_cells, lines))
            header = tuple(next(rows, ()))
        except InputError as error:
            raise InputError(f"{error}. Choose another --out, or give --fresh") from error
        if not header:
            return
        version = next((v for v in kind.lacking if kind.columns(v) == header), None)
        if version is None:
            raise InputError(
                "this file exists and is not a table of results as this command writes them; "
                "choose another --out, or replace it with --fresh"
            )
        for cells in rows:
            if any(cells[len(header) :]):
                raise InputError(
                    f"a row has {quoted(cells[-1])} after its last column, which would be lost; "
                    "move it, choose another --out, or give --fresh"
                )
            stored = dict(zip(header, cells, strict=False))
            if stored.pop("format", None) == version:
                yield kind(**stored, **kind.lacking[version])


def _append_to(path: Path, lines: bytes) -> None:
    try:
        with path.open("ab") as file:
            file.write(lines)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error


def _earlier(path: Path, number: int = 1) -> Path:
    return path.parent / f"{path.stem}.earlier{number if number > 1 else ''}{path.suffix}"


def _cells(line: str) -> list[str]:
    """Each line is read alone, so that one which was cut short cannot swallow the next."""
    csv.field_size_limit(_MAX_LINE_BYTES)  # a counterexample can have many inputs
    with suppress(csv.Error):
        return next(csv.reader([line]), [])
    return []


def _line(cells: Iterable[str]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(cells)
    return text.getvalue().encode(errors="backslashreplace")


def text_cell(text: str) -> str:
    """The text on one line, and quoted if a spreadsheet would take it for a formula."""
    line = " ".join(text.split())
    return f"'{line}" if line.startswith(_FORMULA_STARTS) else line


def label_cell(label: str) -> str:
    """A label that a spreadsheet will not run. A number such as -1 is left as it is."""
    return label if re.fullmatch(r"[+-]?[0-9]+(\.[0-9]+)?", label) else text_cell(label)


def path_cell(path: str) -> str:
    """A spelling of the path that a spreadsheet does not take for a formula."""
    return f"./{path}" if path.startswith(_FORMULA_STARTS) else path


def hash_cell(letter: str, *facts: object) -> str:
    """A hash of the facts, after a letter that keeps a spreadsheet from reading it as a number."""
    return letter + hashlib.sha256(repr(list(map(_fact, facts))).encode()).hexdigest()[:20]


def _fact(value: object) -> object:
    """All that a verdict depends on, the same in every process. Stored results have hashes of
    these, so the names stay, and a field that has its default is left out."""
    if isinstance(value, str):  # most are cells, of which a table has millions
        return value
    if isinstance(value, Problem) and (graph := value.graph):
        own: dict[str, object]
        own = {"float32_refusal": value.float32_refusal, "assumptions": value.assumptions}
        own_facts = _given(own | {"inputs": graph.network.inputs, "rounds_inputs": False})
        parts = graph.statement.parts  # their steps tell which cases are only about coming back
        rest = (
            [p.steps for p in parts],
            graph.statement.scores,
            graph.runs,
            [p.label for p in parts],
        )
        # The first step's graph lacks the branches that only later steps take.
        terms = [graph.statement.trees] * (graph.has_choices and graph.statement.is_forever)
        if (loop := graph.statement.loop) and loop.period:  # its graph is only an outline
            terms = [
                graph.statement.trees,
                [str((loop.period, loop.disturbance_box, [(p.box, p.margin) for p in parts]))],
            ]
        return [graph.network.digest, [*own_facts, *map(_fact, graph.models), *rest, *terms]]
    if isinstance(value, Problem):
        return _fact(value.model)
    if isinstance(value, Model):
        own = _fields(value, "network", "runtime", "side_files", "notes") | {"inputs": value.inputs}
        if file := file_of(value):
            own |= {
                "onnx": file.content,
                "whole_onnx": file.whole,
                "is_one_row": file.is_one_row or None,
            }
        if isinstance(runtime := value.runtime, TfLiteRuntime):
            own |= {"tflite": runtime.content, "covered": runtime.covered}
        return [value.digest, _given(own)]
    if isinstance(value, Specification):
        # An argmax may give a tie to a class, but not to the same rows.
        labels = [region.label for region in value.regions]
        more: list[object] = [labels] * any(label is not None for label in labels)
        # A `where` that no point meets is an error, and the same rows as conditions hold.
        premises = [sum(type(row) is Premise for row in case) for case in value.cases]
        more += [premises] * any(premises)
        return [value.digest, [*_given(_fields(value, "regions", "notes")), *more]]
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    return sorted(map(str, value)) if isinstance(value, frozenset) else value


def _fields(value: Model | Specification, *left_out: str) -> dict[str, object]:
    """A field that either class gains is covered unasked."""
    own = ((f, getattr(value, f.name)) for f in fields(value) if f.name not in left_out)
    return {f.name: given for f, given in own if given != _default(f)}


def _default(field: Field[Any]) -> object:
    return field.default if field.default_factory is MISSING else field.default_factory()


def _given(facts: Mapping[str, object]) -> list[object]:
    kept = sorted(name for name, value in facts.items() if value not in (None, frozenset()))
    return [(name, _fact(facts[name])) for name in kept]


def timeout_cell(timeout: float | None) -> str:
    return "" if timeout is None else f"{timeout:.15g}"


def is_settled(verdict: str, allowed: str, timeout: float | None) -> bool:
    """Whether a run with this timeout would add nothing to one that was `allowed` that long."""
    if verdict == "unknown":
        return float(allowed or "inf") >= float(timeout_cell(timeout) or "inf")
    return verdict in ("holds", "violated")
