"""A suite's `instances.csv`: a model, a specification and a timeout on each row."""

import ast
import csv
import io
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from netproof.claims.numbers import parse_number
from netproof.formats.reading import MEBIBYTE, read_text
from netproof.model.errors import InputError, naming, quoted

MAX_BYTES = 8 * MEBIBYTE

_SEPARATORS = ",;\t| "
_SAMPLE = 65_536  # characters that are enough to tell the separator
_FILE_NAME = re.compile(r"\.(onnx|nnet|vnnlib|smt2|toml)\b", re.IGNORECASE)
_HEADINGS = (
    re.compile(r"onnx|model|net"),
    re.compile(r"vnn.?lib|spec|prop|query"),
    re.compile(r"time.?out|limit|budget|^(seconds|time)\b"),
)
_LIST, _LONGEST_LIST = re.compile(r"\[\s*[(\[]"), 2**16
_WHOLE_LIST = re.compile(r"^([^\[\n]*)\[ *[(\[].*\]", re.MULTILINE)
_TYPESET = str.maketrans("‘’“”\N{NO-BREAK SPACE}", "''\"\" ")
_EXAMPLE = "[('f', 'a.onnx'), ('g', 'b.onnx')]"

Columns = tuple[int, int, int | None]
_Record = tuple[int, list[str]]  # a line number and its cells


@dataclass(frozen=True)
class Instance:
    """One row. If it cannot be used, `error` says why and the other fields hold what was there."""

    onnx: str  # as written: a file, or a list of networks
    vnnlib: str  # as written
    timeout: float | None
    error: str | None = None


def read_instances(path: Path) -> list[Instance]:
    with naming(path):
        return parse_instances(read_text(path, MAX_BYTES))


def locate(written: str, folder: Path) -> Path:
    """The file that a cell names. Suites list `a.onnx` but ship `a.onnx.gz`, and Windows writes
    backslashes. A pasted name may have no-break spaces."""
    forward = written.replace("\\", "/").replace("\N{NO-BREAK SPACE}", " ")
    for name in (written, forward, forward + ".gz"):
        if os.path.exists(folder / name):  # noqa: PTH110 - Path.exists raises on a name too long
            return folder / name
    return folder / written


def is_network_list(written: str) -> bool:
    return bool(_LIST.match(written))


def locate_models(written: str, folder: Path) -> Path | dict[str, Path]:
    """One model, or VNN-COMP's list of a query's networks: `[('f', 'a.onnx'), ('g', 'b.onnx')]`."""
    if not is_network_list(written) or os.path.exists(locate(written, folder)):  # noqa: PTH110
        return locate(written, folder)
    pairs: object = None
    if len(written) <= _LONGEST_LIST:
        with suppress(SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
            # A backslash is a separator of Windows, once or doubled, and never an escape.
            pairs = ast.literal_eval(re.sub(r"\\+", "/", written.translate(_TYPESET)))
    if not isinstance(pairs, list) or not all(map(_is_pair, pairs)):
        raise InputError(f"{quoted(written)} is not a list of networks, as in {_EXAMPLE}")
    return {name: locate(path, folder) for name, path in by_name(pairs).items()}


def _is_pair(entry: object) -> bool:
    match entry:
        case [str(), str(path)]:
            return bool(path) and "\0" not in path
    return False


def by_name(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    paths: dict[str, str] = {}
    for name, path in pairs:
        if paths.setdefault(name, path) != path:
            raise InputError(f"the network {quoted(name)} is given two models; remove one")
    return paths


def parse_instances(text: str) -> list[Instance]:
    sample = _WHOLE_LIST.sub(r"\1networks.onnx", text[:_SAMPLE])
    separator = max(_SEPARATORS, key=lambda candidate: _fit(sample, candidate))
    columns: Columns | None = None
    instances: list[Instance] = []
    for line, cells in _without_margin(_records(text, separator)):
        if any("\n" in cell and _FILE_NAME.search(cell) for cell in cells):
            raise InputError(f"line {line}: a quotation mark is not closed; add or remove one")
        is_data = any(map(_FILE_NAME.search, cells)) or _has_timeout(cells)
        if not is_data and (header := _header(cells)):
            columns = header
        elif is_data or instances or columns:  # else it is a title
            instances.append(_instance(line, cells, columns, separator))
    if not instances:
        raise InputError("there are no instances; write rows like model.onnx,claim.vnnlib,60")
    return instances


def _records(text: str, separator: str) -> list[_Record]:
    """The rows, without empty ones and comments."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    records, line = [], 1
    try:
        for row in reader:
            cells = _with_list_joined([cell.strip() for cell in row], separator)
            if any(cells) and not cells[0].startswith("#"):
                records.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: {error}; check the quotation marks") from error
    return records


def _with_list_joined(cells: list[str], separator: str) -> list[str]:
    """A list of networks that was typed without quotation marks falls apart at its commas."""
    start = next((k for k, cell in enumerate(cells) if _LIST.match(cell)), len(cells))
    ends = (k for k, cell in enumerate(cells[start:], start) if re.search(r"[)\]]\s*\]$", cell))
    if (end := next(ends, start)) == start:
        return cells
    return [*cells[:start], separator.join(cells[start : end + 1]), *cells[end + 1 :]]


def _without_margin(records: list[_Record]) -> list[_Record]:
    """Without the empty columns of a sheet that was not filled from its left edge."""
    starts = (next(k for k, cell in enumerate(cells) if cell) for _, cells in records)
    margin = min(starts, default=0)
    return [(line, cells[margin:]) for line, cells in records]


def _fit(text: str, separator: str) -> int:
    """How many rows fall into two cells that name files."""
    rows = (cells for _, cells in _records(text, separator))
    return sum(sum(bool(_FILE_NAME.search(cell)) for cell in cells) >= 2 for cells in rows)


def _header(cells: list[str]) -> Columns | None:
    model, specification, timeout = (
        next((k for k, cell in enumerate(cells) if heading.search(cell.lower())), None)
        for heading in _HEADINGS
    )
    if model is None or specification is None or model == specification:
        return None
    return model, specification, timeout


def _has_timeout(cells: list[str]) -> bool:
    return len(cells) == 3 and all(cells) and cells[2].replace(".", "").isdigit()


def _instance(line: int, cells: list[str], columns: Columns | None, separator: str) -> Instance:
    places = columns or (0, 1, 2)
    onnx, vnnlib, seconds = (cells[k] if k is not None and k < len(cells) else "" for k in places)
    try:
        if not onnx or not vnnlib or "\0" in onnx + vnnlib:
            raise InputError("expected a model, a specification and, if you like, a timeout")
        if not columns and separator == "," and "".join(cells[3:4]).isdigit():
            seconds += "," + cells[3]  # a decimal comma has split it: refused below
        return Instance(onnx, vnnlib, _timeout(seconds, separator))
    except InputError as error:
        return Instance(onnx, vnnlib, None, f"line {line}: {error}")


def _timeout(text: str, separator: str) -> float | None:
    if not text:
        return None
    text = re.sub(r"(?<=\d)[\s'’](?=\d{3}\b)", "", text)  # thousands set apart
    if separator != ",":  # then either mark may be the decimal one
        if re.fullmatch(r"[1-9]\d{0,2}[.,](?!000)\d{3}|[1-9][.,]000", text):
            raise InputError(
                f"the timeout {text} could be a decimal or thousands; write whole seconds"
            )
        text = text.replace(",", ".")
    with naming("the timeout"):
        seconds = parse_number(text)
    if seconds < 0:
        raise InputError(f"the timeout {quoted(text)} is negative; give it in seconds")
    return float(seconds)
