"""One run: reading the settings and the data, handing out the work, and summing up."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from pathlib import Path

from numpy.typing import ArrayLike

from netproof.analyses.caveats import caveats
from netproof.analyses.certify import data, tasks
from netproof.analyses.certify.checkpoint import CertifyCheckpoint
from netproof.analyses.certify.data import domain_of
from netproof.analyses.certify.kinds import Column, OneHotGroups, kinds_of
from netproof.analyses.certify.movement import (
    Movement,
    RadiusSetting,
    movement_text,
    moves_of,
    norm_of,
    not_negative,
)
from netproof.analyses.certify.question import Expected, LabelledRow, Question, RadiusAnswer
from netproof.analyses.certify.result import Certified, summed_up
from netproof.analyses.certify.threshold import threshold_for
from netproof.analyses.loading import FileName, ModelSource, load, require_inputs_spared
from netproof.analyses.settings import Assumed, Number, arithmetics_for, exact, search_options
from netproof.claims.numbers import counted, number_text, parse_number
from netproof.claims.objections import assumptions_of
from netproof.claims.problem import Problem
from netproof.formats.data.names import listed
from netproof.formats.data.reader import DataRows
from netproof.formats.files import Writes
from netproof.formats.onnx.labels import labels_of
from netproof.formats.wording.arithmetics import ArithmeticWords, seen_notes
from netproof.jobs.workers import Errand, cause_of, dispatch
from netproof.model.errors import InputError, naming
from netproof.model.evidence import Evidence
from netproof.model.specification import Region
from netproof.model.verdict import Arithmetic
from netproof.runtimes.model import Model

_BLOCK_CELLS, _BLOCK_PRODUCTS = 2**18, 2**26  # so that a block is small, and soon done
_NOT_SEARCHED = "bounds alone do not decide it, and the timeout is 0"


@dataclass(frozen=True, kw_only=True)
class CertifySettings:
    """The keyword arguments of `netproof.certify`, as the user gave them."""

    radius: RadiusSetting
    norm: Number | None = None
    tolerance: Number | None = None
    integers: Sequence[Column] = ()
    one_hot: OneHotGroups = ()
    relative: bool | Iterable[Number] = False
    domain: Sequence[Number] | None = None
    columns: Sequence[str | int] | None = None
    classes: Sequence[object] | None = None
    threshold: Number | None = None
    ignore: Sequence[str] = ()
    arithmetic: str | None = None
    timeout: float | None = None
    function_error: Number | None = None
    assume: Assumed = ()
    runtime: str | None = None
    jobs: int = 1
    scheduler: str | None = None
    out: FileName | None = None
    certificates: FileName | None = None
    html: FileName | None = None
    image: Sequence[int] | None = None
    fresh: bool = False


class Certification:
    """Making one reads all the data, so that any fault in it is reported before work starts."""

    def __init__(
        self,
        model: ModelSource,
        inputs: ArrayLike | FileName,
        labels: ArrayLike,
        settings: CertifySettings,
    ) -> None:
        options = search_options(
            settings.timeout, settings.jobs, settings.function_error, assume=settings.assume
        )
        norm, domain = norm_of(settings.norm), domain_of(settings.domain)
        loaded = load(model, runtime=settings.runtime)
        require_inputs_spared([settings.out, settings.html], model, loaded, inputs)
        names = labels_of(loaded)
        self.sources, self.settings = (model, inputs), settings
        has_values = (tolerance := _tolerance_of(settings, loaded)) is not None
        table, loaded = data.open_for(loaded, inputs, labels, settings.ignore, has_values)
        self.table, network = table, loaded.network
        with data.blaming(table):
            kinds = kinds_of(table.columns, loaded, settings.integers, settings.one_hot)
            self.moves = moves = moves_of(settings.radius, settings.columns, kinds)
        if has_values:
            data.require_label_for_each(table, network)
        is_flat = all(len(shape) < 3 for shape in loaded.input_shapes)
        self.image = data.image_size(settings.image, table.columns, is_flat)
        given = names.classes if settings.classes is None else settings.classes
        self.classes = None if has_values else data.Classes(network, given)
        self.class_names = self.classes.names if self.classes else ()
        self.survey = data.survey(table, self.classes, kinds, domain, moves.is_moving)
        scales = moves.scales(settings.relative, self.survey.deviations)
        movement = Movement(kinds, scales, domain, norm, moves.free)
        movement.require_readable(*self.survey.ends, moves.radii[-1])
        self.question = Question(
            loaded,
            arithmetics_for(settings.arithmetic, models=[loaded]),
            replace(options, jobs=1),
            None if has_values else threshold_for(network, settings.threshold),
            tolerance,
            moves.radii,
            movement,
            settings.certificates is not None,
        )
        if not self.question.decidable:
            name = ArithmeticWords.of([loaded]).name(Arithmetic.FLOAT32)
            raise InputError(f"the model has no {name} verdict: {loaded.float32_refusal}")
        out, folder = (
            None if p is None else Path(p) for p in (settings.out, settings.certificates)
        )
        self.writes = Writes()
        self.checkpoint = CertifyCheckpoint(
            self.question, self.class_names, self.survey.keys, out, folder, self.writes
        )
        if not settings.fresh:
            self.checkpoint.resume()

    @property
    def unit(self) -> str:
        if isinstance(self.settings.relative, Iterable):
            return "units of its scale"
        return "standard deviations" if self.settings.relative else ""

    def run(self, progress: Callable[[int, int], None]) -> Certified:
        """Decide the rows that are left. What cannot be written is left in `writes`."""
        settings = self.settings
        dispatch(self._screenings(), self.checkpoint, settings.jobs, settings.scheduler, progress)
        question, hull = self.question, self._hull()
        return summed_up(
            self,
            movement_text(self.moves, question.movement, self.unit),
            list(self._notes(hull)),
            assumptions_of(hull, self.checkpoint.proved_in(), question.options.function_error)
            & question.options.assume,
        )

    def _receive(
        self, asked: Question, searched: LabelledRow | None, outcome: list[LabelledRow] | Exception
    ) -> list[Errand]:
        """Enter the rows that are finished, and return a search for each of the others.
        `searched` is the row that the outcome is about, or None for a block."""
        if isinstance(outcome, Exception):
            if searched is None and isinstance(outcome, BrokenExecutor):
                raise InputError(f"a block of rows is lost: {cause_of(outcome)}") from outcome
            if searched is None or isinstance(outcome, AssertionError):
                raise outcome
            searched.give_up(asked, cause_of(outcome))
            self.checkpoint.add(asked, [searched], is_final=False)
            return []
        if asked.options.timeout == 0:
            for row in outcome:
                row.give_up(asked, _NOT_SEARCHED)
        self.checkpoint.add(asked, (row for row in outcome if not row.is_open(asked)))
        return [
            Errand(tasks.search, (asked, row), partial(self._receive, asked, row))
            for row in outcome
            if row.is_open(asked)
        ]

    def _screenings(self) -> Iterator[Errand]:
        """Blocks of rows that are open at the same radii, each with a question about only those."""
        network = self.question.network
        size = max(min(_BLOCK_CELLS // network.inputs, _BLOCK_PRODUCTS // network.products), 1)
        for rows in data.read_again(self.table, self.survey, size):
            by_radii = defaultdict[tuple[Fraction, ...], list[int]](list)
            for k in range(len(rows)):
                by_radii[self.checkpoint.open_radii(rows.first + k)].append(k)
            by_radii.pop((), None)
            for radii, places in by_radii.items():
                block = [
                    LabelledRow(
                        rows.first + k,
                        rows.lines[k] if rows.lines else None,
                        rows.labels[k],
                        self._expected(rows, k),
                        rows.cells(k),
                        [RadiusAnswer() for _ in radii],
                    )
                    for k in places
                ]
                asked = replace(self.question, radii=radii)
                receive = partial(self._receive, asked, None)
                yield Errand(tasks.screen, (asked, block, rows.values[places]), receive)

    def _expected(self, rows: DataRows, k: int) -> Expected:
        if self.classes:
            return int(self.survey.classes[rows.first + k - 1])
        return tuple(map(parse_number, rows.labels[k].split()))

    def _hull(self) -> Problem:
        """One box around the regions of all the rows."""
        question, movement = self.question, self.question.movement
        least, greatest = (movement.region("row", x, question.radii[-1]) for x in self.survey.ends)
        cases = question.cases(0 if self.classes else (Fraction(0),) * question.network.outputs)
        hull = Region("the data", least.lower, greatest.upper, cases, integers=least.integers)
        return Problem.of(question.model, question.about(hull))

    def _notes(self, hull: Problem) -> Iterator[str]:
        question, columns = self.question, self.table.columns
        if unused := self.table.unused:
            yield f"The model does not read {counted(len(unused), 'column')}: {listed(unused)}."
        if (threshold := question.threshold) is not None:
            below, above = self.class_names
            yield (
                f"The model has one output, read as class {above} above {number_text(threshold)} "
                f"and class {below} below (--threshold)."
            )
        if doubted := int(self.checkpoint.is_doubted.sum()):
            yield (
                f"The accuracy leaves out {counted(doubted, 'row')} that our reading of the model "
                f"gets right, but that {question.model.runtime.name} does not confirm."
            )
        options = question.options
        pairs = zip(columns, self.moves.sizes, question.movement.scales, strict=True)
        if still := [name for name, moves, scale in pairs if moves and not scale]:
            yield f"A relative radius does not move a column that is constant: {listed(still)}."
        if stuck := question.movement.stuck(question.radii[-1]):
            yield f"The radius is less than a whole step, so it does not move {listed(stuck)}."
        yield from caveats(hull, question.arithmetics, options.function_error, options.assume)
        yield from seen_notes(hull.models, question.decidable, "A row is right if it is on both")
        yield from hull.objections(question.decidable, options.granted, Evidence()).notes


def _tolerance_of(settings: CertifySettings, model: Model) -> Fraction | None:
    """None for a classifier."""
    if settings.tolerance is None:
        return None
    if settings.classes is not None or settings.threshold is not None:
        raise InputError("--tolerance is for a regressor, which has no --classes or --threshold")
    if ending := model.cut_ending:
        raise InputError(f"--tolerance is for a regressor, and this model ends in {ending.name}")
    with naming("the tolerance"):
        return not_negative(exact(settings.tolerance))
