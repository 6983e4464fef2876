"""The certificate file, as laid out in docs/certificate-file.md.

This checks the container and the shapes of the arrays. What the steps mean, and whether they take
exactly what the pools hold, is the checker's business.
"""

import json
import re
import zlib
from collections.abc import Sequence
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from netproof.formats.files import write_atomically
from netproof.formats.numbers import parse_number
from netproof.formats.reading import MEBIBYTE, naming, quoted, read_bytes
from netproof.model.certificate import Certificate, Part, Proof
from netproof.model.errors import InputError
from netproof.model.verdict import Arithmetic

VERSION = 1
MAX_BYTES = 1024 * MEBIBYTE  # of the file, and of its sections once unpacked
MAX_EXACT_BYTES = 32 * MEBIBYTE
MAX_EXACT_DIGITS = 16_384  # hexadecimal, in a numerator or a denominator
MAX_PROOFS = 500_000

_MAGIC = b"netproof certificate "
_FRONT = re.compile(re.escape(_MAGIC) + rb"(\d{1,9})\n([^\n]{0,800}\n)?")
_DIGEST = re.compile(r"[0-9a-f]{64}")
_DIGITS = b"[0-9a-f]{1,%d}" % MAX_EXACT_DIGITS
_EXACT_ENTRY = re.compile(rb"(-?\d{1,9}):(-?%b)/(%b)" % (_DIGITS, _DIGITS))

ExactEntries = tuple[tuple[int, Fraction], ...]


def save_certificate(certificate: Certificate, path: Path) -> None:
    with naming(path):
        content = encode(certificate)
    write_atomically(path, content)


def load_certificate(path: Path) -> Certificate:
    with naming(path):
        return decode(read_bytes(path, MAX_BYTES))


def encode(certificate: Certificate) -> bytes:
    proofs = [proof for part in certificate.parts for proof in part.proofs]
    counts = [(len(p.steps), len(p.indices), *p.hints.shape, len(p.exact)) for p in proofs]
    sections = [
        _planes([np.array(counts)], "<u4", 5),
        _planes([p.steps for p in proofs], "<i4", 3),
        _planes([p.indices for p in proofs], "<i4"),
        _planes([p.numbers for p in proofs], "<f8"),
        _planes([p.hints for p in proofs], "u1"),
        "".join(_exact_line(entries) for p in proofs for entries in p.exact).encode(),
    ]
    _check_sizes(len(proofs), sum(map(len, sections)), len(sections[-1]))
    packed = [zlib.compress(section, level=1) for section in sections]
    header = {
        "network": certificate.network_digest,
        "specification": certificate.specification_digest,
        "function_error": str(certificate.function_error),
        "parts": [[sorted(part.arithmetics), len(part.proofs)] for part in certificate.parts],
        "sections": [len(section) for section in packed],
    }
    return b"".join([_MAGIC, f"{VERSION}\n{json.dumps(header)}\n".encode(), *packed])


def _planes(arrays: Sequence[NDArray[Any]], dtype: str, columns: int = 1) -> bytes:
    """Byte 0 of every record, then byte 1, and so on: like bytes then compress well."""
    flat = np.concatenate([np.zeros(0, dtype), *(array.ravel() for array in arrays)]).astype(dtype)
    return flat.view(np.uint8).reshape(-1, columns * flat.itemsize).T.tobytes()


def _exact_line(entries: ExactEntries) -> str:
    if any(n.bit_length() > 4 * MAX_EXACT_DIGITS for _, q in entries for n in q.as_integer_ratio()):
        raise InputError(f"an exact number is past the limit of {4 * MAX_EXACT_DIGITS:,} bits")
    return " ".join(f"{i}:{q.numerator:x}/{q.denominator:x}" for i, q in entries) + "\n"


def _check_sizes(proofs: int, unpacked: int = 0, exact: int = 0) -> None:
    if proofs > MAX_PROOFS or unpacked > MAX_BYTES or exact > MAX_EXACT_BYTES:
        raise InputError(
            f"the certificate is past the limits of {MAX_PROOFS:,} proofs, "
            f"{MAX_BYTES // MEBIBYTE} MiB unpacked and {MAX_EXACT_BYTES // MEBIBYTE} MiB of exact "
            "numbers; split the specification"
        )


def _damaged(cause: str) -> InputError:
    return InputError(f"the certificate is damaged: {cause}; make it again with `netproof verify`")


def decode(content: bytes) -> Certificate:
    front = _FRONT.match(content)
    if not front:
        raise InputError("this is not a certificate; `netproof verify --certificate` writes one")
    if int(front[1]) != VERSION:
        raise InputError(
            f"the certificate has version {int(front[1])}, and this netproof reads version "
            f"{VERSION}; upgrade netproof"
        )
    try:
        header = json.loads((front[2] or b"").decode("ascii"))
    except ValueError as error:
        raise _damaged("its header is not JSON") from error
    match header:
        case {
            "network": str(network),
            "specification": str(specification),
            "function_error": str(function_error),
            "parts": list(entries),
            "sections": list(sizes),
        } if _DIGEST.fullmatch(network) and _DIGEST.fullmatch(specification):
            parts = [_part_entry(entry) for entry in entries]
        case _:
            raise _damaged("its header lacks a field")
    if (assumed := parse_number(function_error)) < 0:
        raise _damaged("the function error is negative")
    sections = _sections(memoryview(content)[front.end() :], sizes)
    proofs = iter(_proofs(sections, sum(count for _, count in parts)))
    filled = tuple(Part(arithmetics, tuple(islice(proofs, count))) for arithmetics, count in parts)
    return Certificate(network, specification, filled, assumed)


def _part_entry(entry: object) -> tuple[frozenset[Arithmetic], int]:
    match entry:
        case [["real"] | ["float32"] | ["float32", "real"] as names, int(count)] if count >= 0:
            return frozenset(map(Arithmetic, names)), count
    raise _damaged(f"{quoted(str(entry))} does not describe a part")


def _sections(body: memoryview, sizes: list[Any]) -> list[memoryview]:
    if len(sizes) != 6 or not all(isinstance(size, int) and size >= 0 for size in sizes):
        raise _damaged("its header does not give six sections")
    if sum(sizes) != len(body):
        raise _damaged("it is cut short" if sum(sizes) > len(body) else "data follows its end")
    return [body[sum(sizes[:k]) : sum(sizes[: k + 1])] for k in range(6)]


def _proofs(sections: list[memoryview], count: int) -> list[Proof]:
    _check_sizes(count)
    counts = _array(sections[0], "<u4", count, 5).tolist()
    step_count, entry_count = (sum(row[k] for row in counts) for k in (0, 1))
    hint_count = sum(row[2] * row[3] for row in counts)
    _check_sizes(count, 20 * count + 12 * step_count + 12 * entry_count + hint_count)
    steps = _array(sections[1], "<i4", step_count, 3)
    indices = _array(sections[2], "<i4", entry_count).ravel()
    numbers = _array(sections[3], "<f8", entry_count).ravel()
    hints = _array(sections[4], "u1", hint_count).ravel()
    exact = _exact_lists(_unpacked(sections[5], MAX_EXACT_BYTES), sum(row[4] for row in counts))

    proofs = []
    step = entry = hint = listed = 0
    for own_steps, own_entries, hint_rows, hint_width, own_lists in counts:
        proofs.append(
            Proof(
                steps[step : (step := step + own_steps)],
                indices[entry : entry + own_entries],
                numbers[entry : (entry := entry + own_entries)],
                hints[hint : (hint := hint + hint_rows * hint_width)].reshape(
                    hint_rows, hint_width
                ),
                tuple(exact[listed : (listed := listed + own_lists)]),
            )
        )
    return proofs


def _unpacked(section: memoryview, limit: int) -> bytes:
    stream = zlib.decompressobj()
    try:
        data = stream.decompress(section, limit + 1)
    except zlib.error as error:
        raise _damaged("a section fails its checksum or is not zlib data") from error
    if len(data) > limit or not stream.eof or stream.unused_data:
        raise _damaged("a section is longer than allowed, or is cut short")
    return data


def _array(section: memoryview, dtype: str, records: int, columns: int = 1) -> NDArray[Any]:
    width = columns * np.dtype(dtype).itemsize
    data = _unpacked(section, records * width)
    if len(data) != records * width:
        raise _damaged("a section is shorter than its counts say")
    planes = np.frombuffer(data, np.uint8).reshape(width, records)
    return planes.T.copy().reshape(-1).view(dtype).reshape(records, columns)


def _exact_lists(text: bytes, count: int) -> list[ExactEntries]:
    if text.count(b"\n") != count or text[-1:] not in b"\n":
        raise _damaged("the number of exact lists differs from its counts")
    return [tuple(map(_exact_entry, line.split())) for line in text.split(b"\n")[:-1]]


def _exact_entry(text: bytes) -> tuple[int, Fraction]:
    entry = _EXACT_ENTRY.fullmatch(text)
    if not entry or not int(entry[3], 16):
        raise _damaged("an exact number is malformed or past the limit of size")
    return int(entry[1]), Fraction(int(entry[2], 16), int(entry[3], 16))
