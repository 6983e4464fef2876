"""Writing a file so that a failure leaves the old one as it was, and no input is lost."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from netproof.model.errors import InputError

_STANDARD_OUTPUTS = (1, 2)


class Writes:
    """Keeps back the failures of writing, so that a finished result can still be told."""

    def __init__(self) -> None:
        self._failures: dict[str, InputError] = {}

    @contextmanager
    def attempt(self, output: object) -> Iterator[None]:
        """Only the first failure of each output is kept, as a folder's would repeat."""
        try:
            yield
        except InputError as error:
            self._failures.setdefault(str(output), error)

    def require_success(self) -> None:
        if self._failures:
            raise InputError("; ".join(map(str, self._failures.values())))


def write_atomically(path: Path, content: bytes | Iterable[bytes]) -> None:
    """A link is followed, and a pipe or a device is written to, as a shell would."""
    pieces = [content] if isinstance(content, bytes) else content
    try:
        if (descriptor := _standard_output(path)) is not None:
            with os.fdopen(descriptor, "wb", closefd=False) as output:
                output.writelines(pieces)
        elif is_stream(path):
            with path.open("wb") as output:
                output.writelines(pieces)
        else:
            _replace(Path(os.path.realpath(path)), pieces)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error


def _replace(path: Path, pieces: Iterable[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.parent / f".{uuid.uuid4().hex}.part"
    try:
        with draft.open("wb") as output:
            output.writelines(pieces)
        if path.is_file() and path.stat().st_nlink > 1:
            shutil.copyfile(draft, path)  # renaming it would part the names
        else:
            with suppress(OSError):  # there is no old file, or the disk has no modes
                shutil.copymode(path, draft)
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def is_stream(path: Path) -> bool:
    """Whether what is written there cannot be read back or replaced."""
    is_special = os.path.exists(path) and not (path.is_file() or path.is_dir())  # noqa: PTH110
    return is_special or _standard_output(path) is not None


def _standard_output(path: Path) -> int | None:
    """/dev/stdout may lead to a plain file, which the shell holds open."""
    for descriptor in _STANDARD_OUTPUTS:
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def require_distinct(outputs: Iterable[Path | None], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse an output that is an input or another output, under any name."""
    read = {_identity(path): path for path in inputs if path is not None}
    written = set()
    for path in outputs:
        if path is None or is_stream(path):
            continue
        identity = _identity(path)
        if identity in read:
            raise InputError(
                f"{path}: writing it would replace the input {read[identity]}; choose another name"
            )
        if identity in written:
            raise InputError(f"{path}: is named twice, so one file would replace the other")
        written.add(identity)


def _identity(path: Path) -> object:
    real = Path(os.path.realpath(path))
    try:
        found = real.stat()
    except OSError:
        return real
    return found.st_dev, found.st_ino


def pieces_of(path: Path) -> Iterator[bytes]:
    """A file of our own, for `write_atomically` to copy."""
    with path.open("rb") as file:
        yield from iter(partial(file.read, 2**20), b"")
