"""Reading a user's file, gzipped or not, within a limit, and naming it in errors."""

import codecs
import gzip
import io
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from netproof.formats.kinds import kind_of
from netproof.model.errors import InputError

MEBIBYTE = 2**20
_START = 16 * MEBIBYTE
_MOST_JOINED = 16  # pieces
_NOTICED = 32  # characters, among which a NUL marks a binary file
_NOT_TEXT = "this is not text in an encoding that can be told; if it is text, save it as UTF-8"
_GZIP_MAGIC = b"\x1f\x8b"
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Put a file, line or key in front of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def quoted(text: str) -> str:
    """A piece of a user's file, cut short and escaped for a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def refuse_lfs_pointer(start: bytes) -> None:
    """`start` is the first 64 bytes of a file, or more."""
    if start.startswith(_LFS_POINTER):
        raise InputError("this is a Git LFS pointer, not the file itself; run `git lfs pull`")


def read_bytes(path: Path, limit: int, check_start: Callable[[bytes], None] | None = None) -> bytes:
    """The content, unpacked if it is gzip, of at most `limit` bytes. Call it under `naming`.

    `check_start` is shown the start of a large file, so that it can refuse the rest unread.
    """
    buffer = io.BytesIO()
    for piece in read_pieces(path, limit):
        buffer.write(piece)
        if check_start and buffer.tell() == _START:
            check_start(buffer.getvalue())
    return buffer.getvalue()


def read_pieces(path: Path, limit: int) -> Iterator[bytes]:
    """The same in pieces, since one large read reserves all that it asks for."""
    size = 0
    try:
        with path.open("rb") as file:
            packed = file.peek(2).startswith(_GZIP_MAGIC)
            source = gzip.GzipFile(fileobj=file) if packed else file
            while piece := source.read(MEBIBYTE):
                refuse_lfs_pointer(b"" if size else piece)
                if (size := size + len(piece)) > limit:
                    raise InputError(
                        f"larger than the limit of {limit // MEBIBYTE} MiB for this kind of file"
                    )
                yield piece
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError("the gzip data is damaged or cut short; copy the file again") from error
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}; check the path") from error


def read_text(path: Path, limit: int) -> str:
    """The content as text whose lines all end in a line feed. Call it under `naming`."""
    text = "".join(_decoded(read_pieces(path, limit)))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def text_lines(pieces: Iterable[bytes], longest: int) -> Iterator[str]:
    """The lines of `read_pieces`, with their ends, and with only a piece in memory."""
    rest = ""
    for text in _decoded(pieces):
        *whole, rest = io.StringIO(rest + text, newline="").readlines() or [""]
        yield from whole
        if len(rest) > longest:
            raise InputError(f"a line is longer than the limit of {longest // MEBIBYTE} MiB")
    yield rest


def _decoded(pieces: Iterable[bytes]) -> Iterator[str]:
    texts = _texts(pieces)
    if "\0" in (start := next(texts, ""))[:_NOTICED]:
        raise InputError(_NOT_TEXT)
    return chain([start], texts)


def _texts(pieces: Iterable[bytes]) -> Iterator[str]:
    """ASCII tells nothing of an encoding, so the library is shown the first piece that is not."""
    rest = _only_text(pieces)
    for piece in rest:
        if not piece.isascii():
            break
        yield piece.decode()
    else:
        return
    from bs4.dammit import UnicodeDammit  # slow to import

    for _ in range(_MOST_JOINED):  # so that the piece does not end inside a character
        piece += b"" if piece[-1:].isascii() else next(rest, b"")
    read = UnicodeDammit(piece, user_encodings=["utf-8", "windows-1252"])
    if read.unicode_markup and read.contains_replacement_characters:
        raise InputError(_NOT_TEXT)
    yield read.unicode_markup or ""
    try:
        yield from codecs.iterdecode(rest, read.original_encoding or "utf-8")
    except UnicodeDecodeError as error:
        raise InputError(
            f"it starts as {read.original_encoding} text and goes on otherwise; save it as UTF-8"
        ) from error


def _only_text(pieces: Iterable[bytes]) -> Iterator[bytes]:
    start = next(rest := iter(pieces), b"")
    if kind := kind_of(start):
        raise InputError(f"this is {kind.name}, not text; {kind.to_text}")
    return chain([start], rest)
