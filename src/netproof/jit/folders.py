"""Where netproof keeps what it can build again."""

import os
from pathlib import Path


def cache_folder() -> Path:
    default = os.path.expanduser("~/.cache")  # noqa: PTH111 (a user may have no home)
    return Path(os.environ.get("XDG_CACHE_HOME") or default) / "netproof"
