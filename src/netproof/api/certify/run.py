"""One run: reading the settings and the data, handing out the work, and summing up."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from netproof.api.batch.workers import cause_of, is_cluster_gone, workers_for
from netproof.api.caveats import caveats
from netproof.api.certify import data, tasks
from netproof.api.certify.ledger import Ledger
from netproof.api.certify.question import Domain, Question, threshold_of
from netproof.api.certify.result import Certified, summed_up
from netproof.api.certify.rows import Answer, Subject
from netproof.api.cluster import Workers
from netproof.api.loading import FileName, ModelSource, load, require_inputs_spared
from netproof.api.runtime_guard import ask_onnxruntime
from netproof.api.settings import Number, arithmetics_for, exact, search_options
from netproof.formats.data.names import listed
from netproof.formats.models import fitted_to
from netproof.formats.numbers import counted, number_text
from netproof.formats.onnx.labels import labels_of
from netproof.formats.reading import naming
from netproof.model.errors import InputError
from netproof.model.maps import Floats
from netproof.model.specification import Point, Specification
from netproof.model.verdict import Arithmetic

MOST_RADII = 100
_BLOCK_CELLS, _BLOCK_PRODUCTS = 2**16, 2**24  # so that a block is small, and soon done
_NOT_SEARCHED = "bounds alone do not decide it, and the timeout is 0"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """As `certify` describes them."""

    radius: Number | Iterable[Number]
    relative: bool | Iterable[Number]
    domain: Sequence[Number] | None
    columns: Sequence[str | int] | None
    classes: Sequence[object] | None
    ignore: Sequence[str]
    arithmetic: str | None
    timeout: float | None
    function_error: Number | None
    jobs: int
    scheduler: str | None
    out: FileName | None
    certificates: FileName | None
    html: FileName | None
    image: Sequence[int] | None
    fresh: bool


class Certification:
    """Making one reads all the data, so that any fault in it is reported before work starts."""

    def __init__(
        self,
        model: ModelSource,
        inputs: ArrayLike | FileName,
        labels: ArrayLike,
        settings: Settings,
    ) -> None:
        options = search_options(settings.timeout, settings.jobs, settings.function_error)
        radii, domain = _radii(settings.radius), _domain(settings.domain)
        network = load(model)
        require_inputs_spared([settings.out, settings.html], model, network, inputs)
        names = labels_of(network)
        self.model, self.settings = model, settings
        self.table = table = data.open_table(inputs, labels, names, settings.ignore)
        network = fitted_to(len(table.columns), network)
        with data.blaming(table):
            data.require_fit(table, network)
            self.is_moving = data.moving_columns(table, settings.columns)
        given = names.classes if settings.classes is None else settings.classes
        self.classes = data.Classes(network, given)
        self.survey = data.survey(table, self.classes, domain, self.is_moving)
        self.question = Question(
            network,
            arithmetics_for(settings.arithmetic, network, Specification(0, 0, ())),
            options.function_error,
            radii,
            self._scales(),
            domain,
            None if options.timeout is None else float(options.timeout),
            settings.certificates is not None,
        )
        if not self.question.decidable:
            raise InputError(f"the model has no float32 verdict: {network.float32_refusal}")
        out, folder = (
            None if p is None else Path(p) for p in (settings.out, settings.certificates)
        )
        self.ledger = Ledger(self.question, self.classes.names, self.survey.keys, out, folder)
        if not settings.fresh:
            self.ledger.resume()

    @property
    def rows(self) -> int:
        return len(self.survey.classes)

    def _scales(self) -> Point:
        relative = self.settings.relative
        if not isinstance(relative, Iterable):
            scales = self.survey.deviations() if relative else (Fraction(1),) * len(self.is_moving)
        else:
            with naming("relative"):
                scales = tuple(map(exact, relative))
                if len(scales) != len(self.is_moving) or min(scales) < 0:
                    raise InputError("give True, or a scale of 0 or more for each input")
        return tuple(s * moves for s, moves in zip(scales, self.is_moving.tolist(), strict=True))

    def run(
        self,
        progress: Callable[[int, int], None] = lambda done, rows: None,
        before_search: Callable[[], None] = lambda: None,
    ) -> Certified:
        """Decide the rows that are left. The file grows as they finish, and is put in order at
        the end. `before_search` is called before each search on this machine."""
        if self.ledger.count == self.rows:
            self.ledger.save(is_last=True)
        else:
            with workers_for(self.settings.jobs, self.settings.scheduler) as workers:
                self.ledger.save(is_last=False)
                try:
                    for _ in self._work(workers, before_search):
                        progress(self.ledger.count, self.rows)
                finally:
                    self.ledger.save(is_last=True)
        notes = list(self._notes())
        return summed_up(self.question, self.ledger, self.classes.names, self.survey.classes, notes)

    def _work(self, workers: Workers, before_search: Callable[[], None]) -> Iterator[None]:
        """A block is read only when no row waits for a search, so memory does not grow."""
        question, blocks, waiting = self.question, self._blocks(), deque[Subject]()
        running: dict[Future[list[Subject]], Subject | None] = {}
        while True:
            while len(running) < workers.threads:
                if waiting:
                    if self.settings.scheduler is None:
                        before_search()
                    row = waiting.popleft()
                    running[workers.executor.submit(tasks.search, question, row)] = row
                elif block := next(blocks, None):
                    running[workers.executor.submit(tasks.screen, question, *block)] = None
                else:
                    break
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                waiting += self._receive(future, running.pop(future))
            yield

    def _receive(self, future: Future[list[Subject]], searched: Subject | None) -> list[Subject]:
        """Enter the rows that are finished, and return the others."""
        question = self.question
        try:
            rows = future.result()
        except Exception as error:
            if searched is None and isinstance(error, BrokenExecutor):
                raise InputError(f"a block of rows is lost: {cause_of(error)}") from error
            if searched is None or is_cluster_gone(error) or isinstance(error, AssertionError):
                raise
            searched.give_up(question, cause_of(error))
            self.ledger.add([searched], is_final=False)
            return []
        if question.timeout == 0:
            for row in rows:
                row.give_up(question, _NOT_SEARCHED)
        self.ledger.add(row for row in rows if not row.is_open(question))
        return [row for row in rows if row.is_open(question)]

    def _blocks(self) -> Iterator[tuple[list[Subject], Floats]]:
        network, radii = self.question.network, self.question.radii
        size = max(min(_BLOCK_CELLS // network.inputs, _BLOCK_PRODUCTS // network.products), 1)
        for rows in data.read_again(self.table, self.survey, size):
            places = [k for k in range(len(rows)) if not self.ledger.has(rows.first + k)]
            subjects = [
                Subject(
                    rows.first + k,
                    rows.lines[k] if rows.lines else None,
                    rows.labels[k],
                    int(self.survey.classes[rows.first + k - 1]),
                    rows.cells(k),
                    [Answer() for _ in radii],
                )
                for k in places
            ]
            if subjects:
                yield subjects, rows.values[places]

    def _notes(self) -> Iterator[str]:
        question, network, columns = self.question, self.question.network, self.table.columns
        if unused := self.table.unused:
            yield f"The model does not read {counted(len(unused), 'column')}: {listed(unused)}."
        if (threshold := threshold_of(network)) is not None:
            below, above = self.classes.names
            yield (
                f"The model has one output, read as class {above} above {number_text(threshold)} "
                f"and class {below} below."
            )
        pairs = zip(columns, self.is_moving, question.scales, strict=True)
        if still := [name for name, moves, scale in pairs if moves and not scale]:
            yield f"A relative radius does not move a column that is constant: {listed(still)}."
        ends = (tuple(map(Fraction, e.tolist())) for e in (self.survey.least, self.survey.greatest))
        hull = question.on_box("the data", *ends, 0)
        yield from caveats(network, hull, question.arithmetics, question.function_error)
        if Arithmetic.FLOAT32 in question.decidable:
            yield from ask_onnxruntime(network, hull, question.function_error).notes


def _radii(given: Number | Iterable[Number]) -> tuple[Fraction, ...]:
    with naming("the radius"):
        several = given if np.iterable(given) and not isinstance(given, str) else [given]
        radii = sorted(set(map(exact, several)))
        if not 0 < len(radii) <= MOST_RADII:
            raise InputError(f"give from 1 to {MOST_RADII} of them, not {len(radii):,}")
        if radii[0] < 0:
            raise InputError(f"{number_text(radii[0])} is negative; it must be 0 or more")
    return tuple(radii)


def _domain(given: Sequence[Number] | None) -> Domain | None:
    if given is None:
        return None
    with naming("the domain"):
        if np.ndim(given) != 1 or len(given) != 2:
            raise InputError("give two numbers, the lowest and the highest value of any input")
        low, high = map(exact, given)
        if low > high:
            raise InputError(
                f"{number_text(low)} is above {number_text(high)}; give LOW, then HIGH"
            )
    return low, high
