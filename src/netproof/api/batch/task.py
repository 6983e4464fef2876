"""One instance, already read, so that it can be solved in any process on any machine."""

import hashlib
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from netproof.api.batch.results import ResultRow, text_cell
from netproof.api.softmax import softmax_of
from netproof.api.verify import verify
from netproof.formats.certificates import save_certificate
from netproof.formats.claims.graph import Graph
from netproof.model.certificate import Certificate
from netproof.model.network import Network
from netproof.model.specification import Specification
from netproof.model.verdict import Arithmetic
from netproof.report.runs import Story


class Solved(NamedTuple):
    row: ResultRow
    certificate: bytes | Path | None = None


@dataclass(frozen=True)
class Task:
    onnx: str
    vnnlib: str
    network: Network
    specification: Specification
    arithmetic: str | None
    timeout: float | None
    function_error: Fraction
    returns_certificate: bool
    reading_seconds: float
    handover: Path | None = None  # a folder for the certificate, if the worker is on this machine

    @property
    def fingerprint(self) -> str:
        """Changes with anything that the result depends on."""
        return self._fingerprint(self.network.digest)

    def fingerprints(self) -> Iterator[str]:
        """Its own, then the one of results from when every layer was read as a matrix."""
        yield self.fingerprint
        if digest := self.network.dense_digest:
            yield self._fingerprint(digest)

    def _fingerprint(self, network_digest: str) -> str:
        network, claim = self.network, self.specification
        facts = [self.onnx, self.vnnlib, network_digest, network.head, network.float32_refusal]
        settings = [claim.float32_query, self.arithmetic, self.timeout, self.function_error]
        if operator := softmax_of(network, claim):
            facts.append(f"after {operator}")
        if isinstance(network, Graph):  # which cases are only about coming back
            facts.append(str([part.steps for part in network.statement.parts]))
        text = "\n".join(map(str, [*facts, claim.digest, *settings]))
        # The letter keeps a spreadsheet from reading it as a number.
        return "f" + hashlib.sha256(text.encode()).hexdigest()[:20]


def solve(task: Task) -> Solved:
    from netproof.verdicts.warming import warm_up

    warm_up()
    started, cpu_started = time.perf_counter(), time.thread_time()
    verified = verify(
        task.network,
        task.specification,
        arithmetic=task.arithmetic,
        timeout=task.timeout,
        function_error=task.function_error,
    )
    if verified.interrupted:
        raise KeyboardInterrupt
    size, certificate = _stored(verified.certificate, task)
    results, example = verified.results, verified.counterexample
    verdicts = {name: str(result.verdict) for name, result in results.items()}
    reasons = [f"{name}: {result.reason}" for name, result in results.items() if result.reason]
    point = example.choices if isinstance(example, Story) else example.input if example else ()
    row = ResultRow(
        onnx=task.onnx,
        vnnlib=task.vnnlib,
        verdict=str(verified.verdict),
        seconds=f"{task.reading_seconds + time.perf_counter() - started:.4f}",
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
        fingerprint=task.fingerprint,
    )
    return Solved(row, certificate)


def _stored(certificate: Certificate | None, task: Task) -> tuple[int, bytes | Path | None]:
    """Its size, and what to return of it. It is whole in memory only to go to another machine."""
    if certificate is None:
        return 0, None
    with TemporaryDirectory() as scratch:
        path = Path(task.handover or scratch, f"{uuid.uuid4().hex}.cert")
        save_certificate(certificate, path)
        size = path.stat().st_size
        if task.handover:
            return size, path
        return size, path.read_bytes() if task.returns_certificate else None
