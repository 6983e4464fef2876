"""A proof's arrays and exact lists as bytes, the same in every version."""

import re
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from netproof.formats.reading import MEBIBYTE
from netproof.model.certificate import ExactEntries
from netproof.model.errors import InputError

MAX_EXACT_BYTES = 32 * MEBIBYTE
MAX_EXACT_DIGITS = 16_384  # hexadecimal, in a numerator or a denominator
MAX_EXACT_ENTRIES = 2**19  # that are read at once
MAX_STEP_BYTES = 64 * MEBIBYTE
BYTES_IN_MEMORY = 16 * MEBIBYTE  # later proofs are read again whenever they are used
EXACT_WEIGHT = 16  # a byte of exact lists takes about so many once it is read
MAX_PROOFS = 500_000

_DIGITS = b"[0-9a-f]{1,%d}" % MAX_EXACT_DIGITS
_EXACT_ENTRY = re.compile(rb"(-?\d{1,9}):(-?%b)/(%b)" % (_DIGITS, _DIGITS))


def damaged(cause: str) -> InputError:
    return InputError(f"the certificate is damaged: {cause}; make it again with `netproof verify`")


def too_large() -> InputError:
    return InputError(
        "the certificate is past the limits in docs/limits.md; split the specification"
    )


def to_planes(array: NDArray[Any], dtype: str, columns: int = 1) -> bytes:
    """Byte 0 of every record, then byte 1, and so on: like bytes then compress well."""
    flat = np.ascontiguousarray(array, dtype).ravel()
    return flat.view(np.uint8).reshape(-1, columns * flat.itemsize).T.tobytes()


def from_planes(
    data: bytes | memoryview, dtype: str, records: int, columns: int = 1
) -> NDArray[Any]:
    width = columns * np.dtype(dtype).itemsize
    planes = np.frombuffer(data, np.uint8).reshape(width, records)
    return planes.T.copy().reshape(-1).view(dtype).reshape(records, columns)


def exact_line(entries: ExactEntries) -> str:
    if any(n.bit_length() > 4 * MAX_EXACT_DIGITS for _, q in entries for n in q.as_integer_ratio()):
        raise InputError(f"an exact number is past the limit of {4 * MAX_EXACT_DIGITS:,} bits")
    return " ".join(f"{i}:{q.numerator:x}/{q.denominator:x}" for i, q in entries) + "\n"


def require_lines(text: bytes, count: int) -> None:
    if text.count(b"\n") != count or text[-1:] not in b"\n":
        raise damaged("the number of exact lists differs from its counts")


def after_lines(text: bytes, start: int, count: int) -> int:
    """Where so many lines end, or else the text."""
    for _ in range(count):
        start = text.find(b"\n", start) + 1 or len(text)
    return start


def exact_lists(text: bytes) -> list[ExactEntries]:
    if max(text.count(b":"), text.count(b"\n")) > MAX_EXACT_ENTRIES:
        raise too_large()
    return [tuple(map(_exact_entry, line.split())) for line in text.split(b"\n")[:-1]]


def _exact_entry(text: bytes) -> tuple[int, Fraction]:
    entry = _EXACT_ENTRY.fullmatch(text)
    if not entry or not int(entry[3], 16):
        raise damaged("an exact number is malformed or past the limit of size")
    return int(entry[1]), Fraction(int(entry[2], 16), int(entry[3], 16))
