"""The results file of a batch: a CSV that grows a row at a time and survives being cut short."""

import csv
import io
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import astuple, dataclass, fields
from pathlib import Path

from netproof.formats.files import write_atomically
from netproof.formats.reading import MEBIBYTE, naming, read_text
from netproof.model.errors import InputError

FORMAT = "1"
MAX_RESULTS_BYTES = 1024 * MEBIBYTE
_SECONDS = re.compile(r"[0-9]+(\.[0-9]+)?")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class ResultRow:
    """Every field is a column, and holds the text of its cell."""

    onnx: str
    vnnlib: str
    verdict: str
    seconds: str = "0"
    counterexample: str = ""
    real: str = ""
    float32: str = ""
    reason: str = ""
    notes: str = ""
    search_seconds: str = ""
    check_seconds: str = ""
    cpu_seconds: str = "0"
    cells: str = ""
    certificate_bytes: str = ""
    certificate: str = ""
    fingerprint: str = ""  # of the network, the claim and the settings: what resuming goes by
    format: str = FORMAT  # last, so that a row which was cut short lacks it


COLUMNS = [field.name for field in fields(ResultRow)]


def path_cell(path: str) -> str:
    """The same path, in a spelling that a spreadsheet does not take for a formula."""
    return f"./{path}" if path.startswith(_FORMULA_STARTS) else path


def text_cell(text: str) -> str:
    line = " ".join(text.split())
    return f"'{line}" if line.startswith(_FORMULA_STARTS) else line


def is_results_file(path: Path) -> bool:
    header = csv_lines([COLUMNS]).rstrip()
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(header)) == header
    return False


def read_results(path: Path) -> list[ResultRow]:
    """The whole rows of an earlier run. Any other file is refused, so that it is not replaced."""
    if not path.exists():
        return []
    csv.field_size_limit(MAX_RESULTS_BYTES)  # a counterexample can have many inputs
    with naming(path):
        rows = list(filter(None, csv.reader(io.StringIO(read_text(path, MAX_RESULTS_BYTES)))))
        if rows and rows[0] != COLUMNS:
            raise InputError(
                "this file exists and is not a batch's results as netproof wrote them; choose "
                "another --out, or replace it with --fresh"
            )
    whole = [ResultRow(*row) for row in rows[1:] if row[len(COLUMNS) - 1 :] == [FORMAT]]
    return [row for row in whole if _SECONDS.fullmatch(row.seconds)]


def write_results(path: Path, rows: Iterable[ResultRow]) -> None:
    write_atomically(path, csv_lines([COLUMNS, *map(astuple, rows)]))


def append_result(path: Path, row: ResultRow) -> None:
    append(path, csv_lines([astuple(row)]))


def append(path: Path, lines: bytes) -> None:
    try:
        with path.open("ab") as file:
            file.write(lines)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error


def csv_lines(rows: Iterable[Iterable[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode(errors="backslashreplace")
