"""A guard for commands that write several files."""

import os
from pathlib import Path

from netproof.model.errors import InputError


def require_distinct(*paths: Path | None) -> None:
    seen = set()
    for path in filter(None, paths):
        real = os.path.realpath(path)
        if real in seen:
            raise InputError(f"{path}: is named twice, so one file would replace the other")
        seen.add(real)
