"""What `batch` and `certify` go by when they take up the results of an earlier run."""

import csv
import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

from netproof.formats.claims.graph import Graph
from netproof.formats.numbers import counted
from netproof.formats.reading import MEBIBYTE, naming, read_pieces, text_lines
from netproof.model.errors import InputError
from netproof.model.network import Network
from netproof.model.specification import Specification

RELEASE = "0.2.0"  # not from the package's metadata, which an editable install leaves stale
# Those that could give a wrong verdict. A release that mends such a fault adds the earlier ones.
DISTRUSTED_RELEASES = frozenset({"0.1.0"})
_RELEASE_OF_FORMAT_1 = "0.1.0"  # which has no column for it
_MAX_BYTES, _MAX_LINE_BYTES = 2**20 * MEBIBYTE, 1024 * MEBIBYTE
_NOT_FACTS = ("layers", "regions", "side_files", "notes")  # in the digest, or no part of a verdict


def stored_rows(path: Path, formats: Mapping[str, Sequence[str]]) -> Iterator[dict[str, str]]:
    """The whole rows, by the columns of their format. Any other file is refused, so that it is
    not replaced."""
    if not path.exists():
        return
    csv.field_size_limit(_MAX_LINE_BYTES)  # a counterexample can have many inputs
    with naming(path):
        try:
            rows = _rows(text_lines(read_pieces(path, _MAX_BYTES), _MAX_LINE_BYTES))
            header = next(rows, None)
        except InputError as error:
            raise InputError(f"{error}. Choose another --out, or give --fresh") from error
        version = next((v for v, columns in formats.items() if list(columns) == header), None)
        if header and version is None:
            raise InputError(
                "this file exists and is not a table of results as this command writes them; "
                "choose another --out, or replace it with --fresh"
            )
        for cells in rows:
            if header and cells[len(header) - 1 :] == [version]:
                yield {"release": _RELEASE_OF_FORMAT_1} | dict(zip(header, cells, strict=True))


def _rows(lines: Iterable[str]) -> Iterator[list[str]]:
    """Each line is read alone, so that one which was cut short cannot swallow the next."""
    for line in lines:
        with suppress(csv.Error):
            yield from filter(None, csv.reader([line]))


def remarks_on_distrust(releases: Iterable[str]) -> Iterator[str]:
    """`releases` has an entry for each result that is not trusted, and will be found again."""
    for release, count in Counter(releases).items():
        is_old = release in DISTRUSTED_RELEASES
        cause = f"of netproof {release}, which had faults since fixed" if is_old else "with edits"
        yield f"Redoing {counted(count, 'result')} {cause}."


def hash_cell(letter: str, *facts: object) -> str:
    """The letter keeps a spreadsheet from reading it as a number."""
    return letter + hashlib.sha256(repr(list(map(_fact, facts))).encode()).hexdigest()[:20]


def _fact(value: object) -> object:
    """The same in every process. A field that a network or a claim gains is covered unasked."""
    if isinstance(value, Network | Specification):
        kind = Network if isinstance(value, Network) else Specification
        facts = [_fact(getattr(value, f.name)) for f in fields(kind) if f.name not in _NOT_FACTS]
        if isinstance(value, Graph):  # the steps tell which cases are only about coming back
            facts += [*map(_fact, value.models), [part.steps for part in value.statement.parts]]
        return [value.digest, facts]
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    return sorted(map(str, value)) if isinstance(value, frozenset) else value


def timeout_cell(timeout: float | None) -> str:
    return "" if timeout is None else f"{timeout:.15g}"


def is_settled(verdict: str, allowed: str, timeout: float | None) -> bool:
    """Whether a run with this timeout would add nothing to one that was `allowed` that long."""
    if verdict == "unknown":
        return float(allowed or "inf") >= float(timeout_cell(timeout) or "inf")
    return verdict in ("holds", "violated")
