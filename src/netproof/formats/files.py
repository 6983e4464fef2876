"""Writing a file so that a failure leaves the old one as it was."""

import uuid
from pathlib import Path

from netproof.model.errors import InputError


def write_atomically(path: Path, content: bytes) -> None:
    draft = path.parent / f".{uuid.uuid4().hex}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error
