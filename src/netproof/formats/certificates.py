"""The certificate file, as laid out in docs/certificate-file.md.

This checks the container and the shapes of the arrays. What the steps mean, and whether they take
exactly what the pools hold, is the checker's business.
"""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from netproof.claims.numbers import parse_number
from netproof.formats.certificate import discretisation, frames, version1
from netproof.formats.certificate.pools import MAX_PROOFS, damaged, too_large
from netproof.formats.files import write_atomically
from netproof.formats.reading import MEBIBYTE, read_pieces
from netproof.formats.spool import Spool
from netproof.model.certificate import LEMMA, LOWERING, RUN_CODES, Certificate, Part, Steps
from netproof.model.errors import InputError, naming, quoted
from netproof.model.verdict import Arithmetic, Assumption

VERSION = 5
MAX_BYTES = 8192 * MEBIBYTE

_MAGIC = b"netproof certificate "
_FRONT = re.compile(re.escape(_MAGIC) + rb"(\d{1,9})\n([^\n]{0,800}\n)?")
_DIGEST = re.compile(r"[0-9a-f]{64}")


def save_certificate(certificate: Certificate, path: Path) -> None:
    write_atomically(path, _content(certificate))


def load_certificate(path: Path) -> Certificate:
    """It is copied first, so that a long proof outlasts any change to its file."""
    spool = Spool()
    with naming(path):
        for piece in read_pieces(path, MAX_BYTES):
            if spool.add(piece)[0] == 0 and not piece.startswith(_MAGIC):
                break
        return _read(spool, path)


def encode(certificate: Certificate) -> bytes:
    return b"".join(_content(certificate))


def decode(content: bytes) -> Certificate:
    return _read(Spool(content), "the certificate")


def _content(certificate: Certificate) -> Iterator[bytes]:
    if sum(len(part.proofs) for part in certificate.parts) > MAX_PROOFS:
        raise too_large()
    header: dict[str, object] = {
        "network": certificate.network_digest,
        "specification": certificate.specification_digest,
        "function_error": str(certificate.function_error),
        "parts": [[sorted(part.arithmetics), len(part.proofs)] for part in certificate.parts],
    }
    if certificate.assumptions:
        header["assumptions"] = sorted(certificate.assumptions)
    if certificate.lowering != 1:
        header["lowering"] = certificate.lowering
    yield _MAGIC + f"{_oldest_version(certificate)}\n{json.dumps(header)}\n".encode()
    if certificate.discretisation:
        yield discretisation.section_of(certificate.discretisation)
    for part in certificate.parts:
        for proof in part.proofs:
            yield from frames.frames_of(proof)


def _oldest_version(certificate: Certificate) -> int:
    if certificate.discretisation:
        return 5
    if certificate.has_step(RUN_CODES):
        return 4
    return 3 if certificate.has_anchors or certificate.has_step(LEMMA) else 2


def _read(spool: Spool, name: object) -> Certificate:
    front = _FRONT.match(spool.read((0, 1000)))
    if not front:
        raise InputError("this is not a certificate; `netproof verify --certificate` writes one")
    if not 1 <= int(front[1]) <= VERSION:
        raise InputError(
            f"the certificate has version {int(front[1])}, and this netproof reads up to "
            f"{VERSION}; upgrade netproof"
        )
    try:
        header = json.loads((front[2] or b"").decode("ascii"))
    except ValueError as error:
        raise damaged("its header is not JSON") from error
    match header:
        case {
            "network": str(network),
            "specification": str(specification),
            "function_error": str(function_error),
            "parts": list(entries),
        } if _DIGEST.fullmatch(network) and _DIGEST.fullmatch(specification):
            parts = [_part_entry(entry) for entry in entries]
        case _:
            raise damaged("its header lacks a field")
    if type(lowering := header.get("lowering", 1)) is not int or lowering < 1:
        raise damaged("its lowering is not a number from 1")
    if lowering > LOWERING:
        raise InputError(
            f"the certificate is about lowering {lowering} of the model, and this netproof has up "
            f"to {LOWERING}; upgrade netproof"
        )
    if (assumed := parse_number(function_error)) < 0:
        raise damaged("the function error is negative")
    if (count := sum(count for _, count in parts)) > MAX_PROOFS:
        raise too_large()
    proofs: Iterator[Steps]
    chosen, start = None, front.end()
    if int(front[1]) == 5:
        chosen, start = discretisation.read_section(spool, start)
    if int(front[1]) > 1:
        proofs = iter(list(frames.read_proofs(spool, start, count, name)))
    else:
        sizes = header.get("sections")
        proofs = iter(list(version1.read_proofs(spool, front.end(), sizes, count, name)))
    filled = tuple(Part(arithmetics, tuple(islice(proofs, count))) for arithmetics, count in parts)
    stated = assumed, _assumptions(header), lowering, chosen
    return Certificate(network, specification, filled, *stated)


def _assumptions(header: dict[str, object]) -> frozenset[Assumption]:
    listed = header.get("assumptions", [])
    if not isinstance(listed, list) or not all(name in tuple(Assumption) for name in listed):
        raise damaged("it states an assumption that this netproof does not know")
    return frozenset(map(Assumption, listed))


def _part_entry(entry: object) -> tuple[frozenset[Arithmetic], int]:
    match entry:
        case [["real"] | ["float32"] | ["float32", "real"] as names, int(count)] if count >= 0:
            return frozenset(map(Arithmetic, names)), count
    raise damaged(f"{quoted(str(entry))} does not describe a part")
