"""One instance, already read, so that it can be solved in any process on any machine."""

import re
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from netproof.analyses.traces import Trace
from netproof.analyses.verify import verify
from netproof.claims.problem import Problem
from netproof.formats.certificates import save_certificate
from netproof.formats.wording.arithmetics import ArithmeticWords
from netproof.jobs.table import SealedRow, hash_cell, text_cell, timeout_cell
from netproof.model import clock
from netproof.model.certificate import Certificate
from netproof.model.verdict import Arithmetic
from netproof.search.options import Options
from netproof.search.warming import load_common

NOT_COMPILED = "not compiled"  # in place of a question, if time ran out before it was known


@dataclass(frozen=True)
class ResultRow(SealedRow):
    """An instance's line in the table of results."""

    onnx: str
    vnnlib: str
    verdict: str
    seconds: str = "0"
    counterexample: str = ""
    real: str = ""
    float32: str = ""
    reason: str = ""
    notes: str = ""
    search_seconds: str = ""
    check_seconds: str = ""
    cpu_seconds: str = "0"
    cells: str = ""
    certificate_bytes: str = ""
    certificate: str = ""

    def sealed_cells(self) -> tuple[str, ...]:
        """Costs are left out of the fingerprint, as a spreadsheet rewrites their digits."""
        asked = self.onnx, self.vnnlib, self.question, self.timeout, self.release
        verdicts = self.verdict, self.real, self.float32
        evidence = self.counterexample, self.reason, self.certificate, self.certificate_bytes
        return *asked, *verdicts, *evidence

    @property
    def is_trusted(self) -> bool:
        return bool(re.fullmatch(r"[0-9]+(\.[0-9]+)?", self.seconds)) and super().is_trusted


class Solved(NamedTuple):
    row: ResultRow
    certificate: bytes | Path | None = None


@dataclass(frozen=True)
class InstanceTask:
    onnx: str
    vnnlib: str
    problem: Problem
    arithmetics: tuple[Arithmetic, ...]
    options: Options
    returns_certificate: bool
    reading_seconds: float
    handover: Path | None = None  # a folder for the certificate, if the worker is on this machine

    @property
    def question(self) -> str:
        """Changes with anything that a verdict depends on, other than the time allowed."""
        if not self.problem.is_compiled:
            return NOT_COMPILED
        asked = self.problem.specification, frozenset(self.arithmetics), *self.options.granted
        return hash_cell("q", self.problem, *asked)


def solve(task: InstanceTask) -> Solved:
    load_common()
    started, cpu_started = clock.now(), time.thread_time()
    verified = verify(task.problem, task.arithmetics, task.options)
    if verified.interrupted:
        raise KeyboardInterrupt
    size, certificate = _stored(verified.certificate, task)
    results, example = verified.results, verified.counterexample
    verdicts = {name: str(result.verdict) for name, result in results.items()}
    words = ArithmeticWords.of(task.problem.models)
    reasons = [f"{words.name(name)}: {r.reason}" for name, r in results.items() if r.reason]
    point = example.choices if isinstance(example, Trace) else example.input if example else ()
    row = ResultRow(
        onnx=task.onnx,
        vnnlib=task.vnnlib,
        verdict=str(verified.verdict),
        seconds=f"{task.reading_seconds + clock.now() - started:.4f}",
        counterexample=" ".join(map(str, point)),
        real=verdicts.get(Arithmetic.REAL, ""),
        float32=verdicts.get(Arithmetic.FLOAT32, ""),
        reason=text_cell("; ".join(reasons)),
        notes=text_cell(" ".join(verified.notes)),
        search_seconds=f"{verified.search_seconds:.4f}",
        check_seconds=f"{verified.check_seconds:.4f}",
        cpu_seconds=f"{time.thread_time() - cpu_started:.4f}",
        cells=str(verified.cells),
        certificate_bytes=str(size or ""),
        timeout=timeout_cell(task.options.timeout),
        question=task.question,
    )
    return Solved(row, certificate)


def _stored(certificate: Certificate | None, task: InstanceTask) -> tuple[int, bytes | Path | None]:
    """A certificate's size, and its file or, only to go to another machine, its bytes."""
    if certificate is None:
        return 0, None
    with TemporaryDirectory() as scratch:
        path = Path(task.handover or scratch, f"{uuid.uuid4().hex}.cert")
        save_certificate(certificate, path)
        size = path.stat().st_size
        if task.handover:
            return size, path
        return size, path.read_bytes() if task.returns_certificate else None
