"""Reading a user's file, gzipped or not, within a limit, and naming one of the wrong kind."""

import codecs
import gzip
import hashlib
import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from netproof.model.errors import InputError

_ENOUGH = 2**16  # bytes, which hold the names of an archive's first members
_ZIP = rb"PK\x03\x04"
MEBIBYTE = 2**20
_START = 16 * MEBIBYTE
_MOST_JOINED = 16  # pieces
_NOTICED = 32  # characters, among which a NUL marks a binary file
_NOT_TEXT = "this is not text in an encoding that can be told; if it is text, save it as UTF-8"
_COPIES = ContextVar[dict[Path, bytes] | None]("copies", default=None)
_GZIP_MAGIC = b"\x1f\x8b"
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


class FileKind(NamedTuple):
    name: str
    start: bytes  # a pattern that neither text nor an ONNX model can match
    to_model: str = "give the model as an ONNX file"
    to_text: str = "check which file was meant"


_FROM_KERAS = 'export it to ONNX, with Keras\'s `model.export(path, format="onnx")` or tf2onnx'
_FROM_TORCH = "load it, and export it with `torch.onnx.export`"
_FROM_GRAPH = "convert it to ONNX with tf2onnx"
_AS_CSV = "save the table as CSV"
_FROM_NUMPY = "save the table with `np.savetxt`, or pass the arrays in Python"
_KINDS = (
    FileKind("a TensorFlow Lite model (.tflite)", rb"...\0TFL3"),
    FileKind("an HDF5 file (.h5), as Keras saves", rb"\x89HDF\r\n", _FROM_KERAS, _AS_CSV),
    FileKind("a Keras model (.keras)", _ZIP + rb".*keras_version", _FROM_KERAS),
    FileKind("a PyTorch file (.pt)", _ZIP + rb".{26}[^/]+/(data\.pkl|data/|\.data/)", _FROM_TORCH),
    FileKind("a PyTorch file (.pt)", rb"\x80\x02\x8a\nl\xfc\x9cF", _FROM_TORCH),
    FileKind("a NumPy archive (.npz)", _ZIP + rb".{26}[^\0]+\.npy", to_text=_FROM_NUMPY),
    FileKind("a NumPy array (.npy)", rb"\x93NUMPY", to_text=_FROM_NUMPY),
    FileKind(
        "an Excel workbook (.xlsx)", _ZIP + rb".*xl/(work|_rels|theme|style)", to_text=_AS_CSV
    ),
    FileKind(
        "an OpenDocument spreadsheet (.ods)", _ZIP + rb".*document\.spreadsheet", to_text=_AS_CSV
    ),
    FileKind("a zip archive", _ZIP, "unpack it", "unpack it"),
    FileKind("an old Excel (.xls) or other Office file", rb"\xd0\xcf\x11\xe0", to_text=_AS_CSV),
    FileKind("a Parquet file", rb"PAR1\x15", to_text=_AS_CSV),
    FileKind("an Arrow or Feather file", rb"ARROW1\0", to_text=_AS_CSV),
    FileKind("a MATLAB file (.mat)", rb"MATLAB [0-9.]+ MAT-file", to_text=_AS_CSV),
    FileKind("an SQLite database", rb"SQLite format 3\0", to_text=_AS_CSV),
    FileKind("a PDF document", rb"%PDF-"),
    FileKind("a bzip2 archive", rb"BZh[1-9]1AY&SY", "unpack it", "unpack it"),
    FileKind("an xz archive", rb"\xfd7zXZ\0", "unpack it", "unpack it"),
    FileKind(
        "a safetensors file, which has weights but no graph",
        rb'....\0\0\0\0\{"',
        "load them into their model, and export that to ONNX",
    ),
    FileKind(
        "a Python pickle",
        rb"\x80[\x02-\x05]",
        "load it, and export it with `torch.onnx.export` or skl2onnx",
        _AS_CSV,
    ),
    FileKind(
        "a TensorFlow SavedModel (.pb)", rb"\x08\x01\x12[\x80-\xff]+[\x01-\x7f]\n", _FROM_GRAPH
    ),
    FileKind("a TensorFlow graph (.pb)", rb"\n.*\x12(\x0bPlaceholder|\x05Const)", _FROM_GRAPH),
)


def kind_of(content: bytes) -> FileKind | None:
    start = content[:_ENOUGH]
    return next((kind for kind in _KINDS if re.match(kind.start, start, re.DOTALL)), None)


@contextmanager
def keeping_copies() -> Iterator[None]:
    """Inside it each file is read once, so the hash that a job quotes is of what it has parsed."""
    token = _COPIES.set({})
    try:
        yield
    finally:
        _COPIES.reset(token)


def opened(path: Path, limit: int = 0) -> io.BufferedReader:
    """The file's own bytes. With a `limit`, a copy may be kept, which ends soon after that."""
    if (copies := _COPIES.get()) is None or not (limit or path in copies):
        return path.open("rb")
    if path not in copies:
        with path.open("rb") as file:
            pieces = iter(partial(file.read, MEBIBYTE), b"")
            copies[path] = b"".join(islice(pieces, limit // MEBIBYTE + 1))
    return io.BufferedReader(io.BytesIO(copies[path]))


def sha256_of(path: Path) -> str:
    with opened(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
    """The content a mebibyte at a time, since one large read reserves all that it asks for."""
    size = 0
    try:
        with opened(path, limit) as file:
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
