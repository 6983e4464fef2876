"""Finding Lean, and having it build, audit and replay a project."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from netproof.lean.outcome import NotChecked
from netproof.lean.project import library_sources, write_files
from netproof.model.errors import InputError

VERSION = "4.33.0"
ALLOWED_AXIOMS = ("propext", "Classical.choice", "Quot.sound")
HOW_TO_INSTALL = (
    f"Install it with `micromamba install -c conda-forge lean4={VERSION}` or with elan, and put "
    "`lake` on PATH or name it in NETPROOF_LAKE"
)
_MOST_LINES_SHOWN = 20


class Refused(NotChecked):
    """Lean ran, and did not accept the project."""


@dataclass(frozen=True)
class Lake:
    path: Path

    @staticmethod
    def find() -> "Lake | None":
        setting = os.environ.get("NETPROOF_LAKE")
        found = shutil.which(Path(setting).expanduser() if setting else "lake")
        if setting and not found:
            raise InputError(f"NETPROOF_LAKE: {setting} is not a program; name Lean's `lake`")
        return Lake(Path(found).absolute()) if found else None

    def run(self, directory: Path, *arguments: str, source: str = "") -> str:
        search_path = f"{self.path.parent}{os.pathsep}{os.environ.get('PATH', '')}"
        result = subprocess.run(
            [self.path, *arguments],
            cwd=directory,
            env={**os.environ, "PATH": search_path},
            input=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        if result.returncode:
            lines = [line[:200] for line in result.stdout.splitlines() if line[:6] != "trace:"]
            shown = "\n".join(lines[-_MOST_LINES_SHOWN:])
            raise Refused(f"`lake {' '.join(arguments)}` failed in {directory}:\n{shown}")
        return result.stdout

    def require_version(self, directory: Path) -> None:
        """Asked inside a project, where elan picks the pinned toolchain."""
        found = re.search(r"Lean version ([^\s)]+)", self.run(directory, "--version"))
        if not found or found[1] != VERSION:
            what = f"Lean {found[1]}" if found else "not Lean's"
            raise NotChecked(
                f"{self.path} is {what}; the library needs Lean {VERSION}. {HOW_TO_INSTALL}."
            )

    def built_library(self, on_build: Callable[[], None] = lambda: None) -> Path:
        """The library in the cache, built and replayed the first time that it is asked for."""
        sources = library_sources()
        digest = hashlib.sha256(repr((sources, str(self.path.resolve()))).encode()).hexdigest()
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "netproof"
        library = cache / f"lean-{digest[:16]}"
        if library.is_dir():
            return library
        on_build()
        try:
            cache.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                draft = Path(scratch) / "library"
                write_files(draft, sources)
                self.run(draft, "build")
                self.run(draft, "env", "leanchecker", "Netproof")
                draft.rename(library)
        except OSError as error:
            if not library.is_dir():  # else another run finished first
                raise InputError(f"{cache}: {error.strerror}; set XDG_CACHE_HOME") from error
        return library

    def build(self, directory: Path) -> None:
        built = directory / "library" / ".lake"
        shutil.rmtree(built, ignore_errors=True)
        shutil.copytree(self.built_library() / ".lake", built)
        self.run(directory, "build")

    def audit(self, directory: Path, theorems: Sequence[str]) -> tuple[str, ...]:
        """The axioms that the theorems rest on. A build succeeds even with `sorry`."""
        questions = "".join(f"#print axioms {name}\n" for name in theorems)
        answers = self.run(directory, "env", "lean", "--stdin", source=f"import Claim\n{questions}")
        used: set[str] = set()
        for name in theorems:
            found = re.search(rf"'{re.escape(name)}' depends on axioms: \[([^]]*)]", answers)
            if not found:
                raise Refused(f"Lean did not list the axioms of {name}:\n{answers}")
            used.update(found[1].replace(",", " ").split())
        if extra := used.difference(ALLOWED_AXIOMS):
            raise Refused(f"The theorems rest on forbidden axioms: {', '.join(sorted(extra))}.")
        return tuple(axiom for axiom in ALLOWED_AXIOMS if axiom in used)

    def replay(self, directory: Path) -> None:
        """Run the kernel again from outside, where no option in a file can switch it off."""
        self.run(directory, "env", "leanchecker", "Claim")
