"""Finding Lean, and having it build, audit and replay a project."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from netproof.exporting.lean.outcome import NEEDS_SLACK, RUNS_THE_BOX, TRY_COMPILED, NotChecked
from netproof.exporting.lean.project import library_sources, write_files
from netproof.jit.folders import cache_folder
from netproof.model.errors import InputError

VERSION = "4.33.0"
ALLOWED_AXIOMS = ("propext", "Classical.choice", "Quot.sound")
COMPILED_CHECKER = "Netproof.confirm"
HOW_TO_INSTALL = (
    f"Install it with `micromamba install -c conda-forge lean4={VERSION}` or with elan, and put "
    "`lake` on PATH or name it in NETPROOF_LAKE"
)
_AXIOMS_FILE = "axioms.txt"
_MOST_LINES_SHOWN = 20


class Refused(NotChecked):
    """Lean ran, and did not accept the project."""


class Unsuited(Refused):
    """The compiled checker could not derive the certificate's graph from the claim."""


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
        result = _run([self.path, *arguments], directory, {"PATH": search_path}, source)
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

    @property
    def library(self) -> Path:
        """Its place in the cache, which exists once it is built."""
        key = repr((library_sources(), str(self.path.resolve()))).encode()
        return cache_folder() / f"lean-{hashlib.sha256(key).hexdigest()[:16]}"

    def built_library(self, on_build: Callable[[], None] = lambda: None) -> Path:
        """The library, built and replayed the first time that it is asked for."""
        library = self.library
        if library.is_dir():
            return library
        on_build()
        with _scratch(library.parent, library) as draft:
            write_files(draft, library_sources())
            self.run(draft, "build")
            self.run(draft, "env", "leanchecker", "Netproof")
            draft.rename(library)
        return library

    def built_checker(self, on_build: Callable[[], None] = lambda: None) -> Path:
        """The program `confirm`, compiled and audited the first time that it is asked for."""
        library = self.built_library()
        program = library / "confirm"
        if not program.is_file():
            on_build()
            with _scratch(library.parent, program) as draft:
                shutil.copytree(library, draft)
                self.run(draft, "build", "confirm")
                axioms = self.audit(draft, [COMPILED_CHECKER], "Netproof")
                (library / _AXIOMS_FILE).write_text(" ".join(axioms))
                (draft / ".lake" / "build" / "bin" / "confirm").rename(program)
        return program

    def axioms_of_checker(self) -> tuple[str, ...]:
        return tuple(self.built_checker().with_name(_AXIOMS_FILE).read_text().split())

    def build(self, directory: Path) -> None:
        built = directory / "library" / ".lake"
        shutil.rmtree(built, ignore_errors=True)
        shutil.copytree(self.built_library() / ".lake", built)
        try:
            self.run(directory, "build")
        except Refused as refusal:
            if "Decidable" not in str(refusal):
                raise
            # Lean's message is the same for both.
            fault = "Lean's kernel ran out of memory, or did not accept a step."
            raise Refused(f"{fault} {TRY_COMPILED}") from refusal

    def audit(
        self, directory: Path, theorems: Sequence[str], module: str = "Claim"
    ) -> tuple[str, ...]:
        """The axioms that the theorems rest on. A build succeeds even with `sorry`."""
        questions = "".join(f"#print axioms {name}\n" for name in theorems)
        answers = self.run(
            directory, "env", "lean", "--stdin", source=f"import {module}\n{questions}"
        )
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


def confirm(program: Path, directory: Path, files: Sequence[str], jobs: int) -> list[str]:
    """The names of the statements that the compiled checker has a proof of."""
    result = _run([program, *files], directory, {"LEAN_NUM_THREADS": str(jobs)})
    if result.returncode:
        said = result.stdout.strip().rpartition("\n")[2].removeprefix("uncaught exception: ")
        fault = said or f"it ended with status {result.returncode}"
        advice = RUNS_THE_BOX if "every code" in fault else NEEDS_SLACK * ("refute" in fault)
        refusal = Unsuited if "does not suit" in fault else Refused
        raise refusal(
            f"Lean's compiled checker did not accept the proof: {fault}. {advice}".rstrip()
        )
    return result.stdout.splitlines()


def _run(
    command: Sequence[str | Path], directory: Path, settings: dict[str, str], source: str = ""
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        cwd=directory,
        env={**os.environ, **settings},
        input=source,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )


@contextmanager
def _scratch(cache: Path, product: Path) -> Iterator[Path]:
    """A place in the cache at which to make the product, so that it appears whole or not at all."""
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            yield Path(scratch) / "library"
    except OSError as error:
        if not product.exists():  # else another run finished first
            raise InputError(f"{cache}: {error.strerror}; set XDG_CACHE_HOME") from error
