"""Running a batch: reading each instance and handing it to a worker."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from netproof.analyses.batch.task import NOT_COMPILED, InstanceTask, ResultRow, Solved, solve
from netproof.analyses.loading import load, load_problem, parsed, query_in, read_claim
from netproof.analyses.settings import Assumed, Number, arithmetics_for, search_options
from netproof.claims.numbers import counted
from netproof.claims.problem import Problem
from netproof.formats.files import Writes, pieces_of, require_distinct, write_atomically
from netproof.formats.instances import (
    Instance,
    is_network_list,
    locate,
    locate_models,
    read_instances,
)
from netproof.formats.toml.draft import Draft
from netproof.jobs.table import ResumableTable, is_settled, path_cell, text_cell
from netproof.jobs.workers import Errand, cause_of, dispatch
from netproof.model.errors import InputError

InstanceNames = tuple[str, str]  # of a model and a claim
_DECIDED = ("holds", "violated")


class BatchCheckpoint(ResumableTable[ResultRow]):
    """Results by their place among the instances. A result about an earlier version of an
    instance is set aside, since beside the new one it would be read as a verdict on today's files.
    """

    def __init__(
        self, names: Sequence[InstanceNames], out: Path, certificates: Path | None, writes: Writes
    ) -> None:
        super().__init__(ResultRow, out, len(names), writes)
        self._names, self._folder = names, certificates
        self.rows: dict[int, ResultRow] = {}  # those that need no more work
        self._stale: dict[int, ResultRow] = {}  # these stay in the file until they are found again
        self._others: list[ResultRow] = []  # about instances that this batch does not have
        self._proved: dict[str, str] = {}  # the question that each certificate's file answers

    def resume(self, task_at: Callable[[int], InstanceTask | Exception]) -> None:
        """Take in an earlier run's rows. `task_at` reads the instance at a place, or fails to."""
        stored = self._stored()
        rows = [row for row in stored if row.verdict != "error" and row.question != NOT_COMPILED]
        by_names, wanted = defaultdict[InstanceNames, list[ResultRow]](list), set(self._names)
        for row in rows:
            name = row.onnx, row.vnnlib
            (by_names[name] if name in wanted else self._others).append(row)
        questions: dict[InstanceNames, str] = {}  # of the instances that can be read
        for place, name in enumerate(self._names):
            if name in by_names and isinstance(task := task_at(place), InstanceTask):
                questions[name] = question = task.question
                own = [r for r in by_names[name] if r.question == question or not r.is_trusted]
                if done := [row for row in own if self._is_done(row, task.options.timeout)]:
                    self.rows[place] = min(done, key=lambda row: row.verdict == "unknown")
                elif own:
                    self._stale[place] = own[-1]
        for name, own in by_names.items():
            # An instance that cannot be read gets an error, which must not cost even an old result.
            asked = questions.get(name)
            self._moving += (r for r in own if not asked or (r.is_trusted and r.question != asked))
        self._distrusted += (row.release for row in self._stale.values() if not row.is_trusted)
        self.done = self._kept = len(self.rows)
        trusted = (row for row in rows if row.is_trusted)
        for row in chain(trusted, self._stored_aside(), self._others):
            self._proved[row.certificate] = row.question

    def remarks(self) -> Iterator[str]:
        yield from super().remarks()
        if self._others:
            yield (
                f"{self._path} also keeps {counted(len(self._others), 'result')} of other "
                "instances, below these and not counted; --fresh would drop them."
            )

    def add(self, place: int, outcome: Solved | Exception) -> ResultRow:
        """A verdict that was run again only for its certificate stands unless that run decides."""
        if isinstance(outcome, Exception):
            outcome = Solved(
                ResultRow(*self._names[place], "error", reason=text_cell(cause_of(outcome)))
            )
        row, old = self._with_certificate_saved(place, outcome).sealed(), self._stale.get(place)
        if old and old.is_trusted and old.verdict in _DECIDED and row.verdict not in _DECIDED:
            row = old
        self.rows[place] = row
        self.done += 1
        self._append(row.encode())
        return row

    def _lines_in_order(self) -> Iterator[bytes]:
        rows = self._stale | self.rows
        return map(ResultRow.encode, [*(rows[place] for place in sorted(rows)), *self._others])

    def _is_done(self, row: ResultRow, timeout: float | None) -> bool:
        folder = self._folder
        lacks_proof = folder and row.certificate_bytes and not (folder / row.certificate).is_file()
        return row.is_trusted and not lacks_proof and is_settled(row.verdict, row.timeout, timeout)

    def _with_certificate_saved(self, place: int, solved: Solved) -> ResultRow:
        row, folder = solved.row, self._folder
        if folder is None or solved.certificate is None:
            return row
        model, claim = (Path(name).stem[:60] for name in (row.onnx, row.vnnlib))
        model = "networks" if is_network_list(row.onnx) else model
        name, proof = f"{place + 1:04}-{model}-{claim}.cert", solved.certificate
        if self._proved.get(name, row.question) != row.question:
            name = f"{name.removesuffix('.cert')}-{row.question}.cert"
        with self._writes.attempt(folder):
            if isinstance(proof, Path):
                write_atomically(folder / name, pieces_of(proof))
                proof.unlink()
            else:
                write_atomically(folder / name, proof)
            row = replace(row, certificate=name)
        return row


@dataclass(frozen=True)
class BatchSettings:
    arithmetic: str | None = None
    timeout: float | None = None  # an upper limit on the rows' own timeouts
    function_error: Number | None = None
    certificates: Path | None = None
    fresh: bool = False
    assume: Assumed = ()
    jobs: int = 1
    scheduler: str | None = None
    runtime: str | None = None


class BatchRun:
    """The rows of an instances.csv, and the checkpoint of their results."""

    def __init__(self, instances: Path, out: Path, settings: BatchSettings) -> None:
        self._options = search_options(
            settings.timeout, function_error=settings.function_error, assume=settings.assume
        )
        self.instances = read_instances(instances)
        self._source, self._settings, self.writes = instances, settings, Writes()
        self._load_model = lru_cache(maxsize=64)(load)
        self._read_claim = lru_cache(maxsize=4)(parsed)
        names = [(path_cell(row.onnx), path_cell(row.vnnlib)) for row in self.instances]
        self.checkpoint = BatchCheckpoint(names, out, settings.certificates, self.writes)
        if self.checkpoint.is_foreign():
            require_distinct([out], self._inputs())
        if not settings.fresh:
            self.checkpoint.resume(lambda place: self._task(self.instances[place], is_timed=False))

    def _inputs(self) -> Iterator[Path]:
        yield self._source
        folder = self._source.parent
        for instance in self.instances:
            with suppress(InputError):
                yield (spec := locate(instance.vnnlib, folder))
                if isinstance(claim := read_claim(self._read_claim(spec)), Draft):
                    yield from claim.alone.files
            with suppress(InputError):
                named = locate_models(instance.onnx, folder)
                yield from (paths := list(named.values()) if isinstance(named, dict) else [named])
                yield from (file for path in paths for file in self._load_model(path).side_files)

    def run(self, progress: Callable[[int, int], None], on_error: Callable[[str], None]) -> None:
        """Solve the instances that are left. What cannot be written is left in `writes`."""
        settings = self._settings
        with TemporaryDirectory() as scratch:
            handover = Path(scratch) if settings.certificates and not settings.scheduler else None
            errands = self._errands(handover, on_error)
            dispatch(errands, self.checkpoint, settings.jobs, settings.scheduler, progress)

    def _problem(self, model: Path | dict[str, Path], spec: Path, timeout: float | None) -> Problem:
        source, runtime = self._read_claim(spec), self._settings.runtime
        if isinstance(model, dict):
            models = {name: self._load_model(path) for name, path in model.items()}
            return load_problem(models, source, None, timeout, runtime)
        claim = read_claim(source)
        tensor = claim.alone.tensor if isinstance(claim, Draft) and not query_in(source) else None
        return load_problem(self._load_model(model, tensor), source, None, timeout, runtime)

    def _task(self, instance: Instance, is_timed: bool = True) -> InstanceTask | Exception:
        """The row's task, or why it cannot be read. To be matched with a stored result,
        its claim must be compiled however long that takes."""
        started, limits = time.perf_counter(), (instance.timeout, self._settings.timeout)
        timeout = min((limit for limit in limits if limit is not None), default=None)
        try:
            if instance.error:
                raise InputError(f"{self._source}: {instance.error}")
            folder = self._source.parent
            model, spec = locate_models(instance.onnx, folder), locate(instance.vnnlib, folder)
            problem = self._problem(model, spec, timeout if is_timed else None)
            arithmetics = arithmetics_for(
                self._settings.arithmetic, problem.specification, problem.models
            )
        except Exception as error:
            return error
        return InstanceTask(
            onnx=path_cell(instance.onnx),
            vnnlib=path_cell(instance.vnnlib),
            problem=problem,
            arithmetics=arithmetics,
            options=replace(self._options, timeout=timeout),
            returns_certificate=self._settings.certificates is not None,
            reading_seconds=time.perf_counter() - started,
        )

    def _errands(self, handover: Path | None, on_error: Callable[[str], None]) -> Iterator[Errand]:
        """Reads each instance that has no result. One that cannot be read gets its error here."""
        for place, instance in enumerate(self.instances):
            if place in self.checkpoint.rows:
                continue
            task, receive = self._task(instance), partial(self._receive, place, on_error)
            if isinstance(task, Exception):
                receive(task)
            else:
                yield Errand(solve, (replace(task, handover=handover),), receive)

    def _receive(
        self, place: int, on_error: Callable[[str], None], outcome: Solved | Exception
    ) -> None:
        if (row := self.checkpoint.add(place, outcome)).verdict == "error":
            on_error(row.reason)
