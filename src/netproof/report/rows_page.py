"""The page of `certify`: the curve, the classes, and the rows that do worst."""

from dataclasses import dataclass, replace
from fractions import Fraction
from os import PathLike
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from netproof.analyses.certify.figures import Figures, percent
from netproof.analyses.certify.kinds import ColumnKinds
from netproof.analyses.certify.result import Certified, ShownRow, worst_rows
from netproof.analyses.certify.run import Certification
from netproof.claims.numbers import number_text
from netproof.formats.wording.arithmetics import ArithmeticWords
from netproof.model.specification import Region
from netproof.model.verdict import Arithmetic
from netproof.report.assumptions import flagged, stated_in
from netproof.report.images import Image, images
from netproof.report.pages import write_page
from netproof.runtimes.model import Model

_PROVED, _VIOLATED, _OPEN = "#1f5fa8", "#c2570c", "#e3e6eb"


@dataclass(frozen=True)
class Inputs:
    """How to show a row."""

    model: Model
    kinds: ColumnKinds
    image: tuple[int, int] | None  # height and width, in place of the model's own shape

    def pictures(self, row: ShownRow) -> list[Image]:
        model = self.model
        if self.image:
            model = replace(model, input_shapes=((1, *self.image),))
        mark = ("counterexample", row.counterexample) if self.changes(row) else None
        return images(model, Region(row.place, row.point, row.point, ()), mark)

    def changes(self, row: ShownRow) -> list[tuple[str, Fraction | str, Fraction | str]]:
        cells = zip(
            *map(self.kinds.readable, (row.point, row.counterexample or row.point)), strict=True
        )
        return [(name, before, after) for (name, before), (_, after) in cells if before != after]

    def categories(self, row: ShownRow) -> list[tuple[str, str]]:
        """Those of the counterexample, if there is one."""
        entries = self.kinds.readable(row.counterexample or row.point)
        return [(name, value) for name, value in entries if isinstance(value, str)]


def write_rows_page(path: Path, found: Certified, work: Certification) -> None:
    write_page(path, "rows.html", **page_values(found, work, worst_rows(work)))


def page_values(
    found: Certified, work: Certification, shown: tuple[list[ShownRow], list[ShownRow]]
) -> dict[str, object]:
    """For the template. `shown` are the weakest rows and the wrong ones."""
    question, (model, data) = work.question, work.sources
    rounded = [level.arithmetics.get(Arithmetic.FLOAT32) for level in found.curve]
    assumed = flagged(found.assumptions)
    assumed += stated_in(found.notes if any(c and c.holds for c in rounded) else ())
    return {
        "figures": found,
        "assumed": assumed,
        "inputs": Inputs(question.model, question.movement.kinds, work.image),
        "weakest": shown[0],
        "wrong": shown[1],
        "curve": None if found.is_by_column else _curve(found, work.unit),
        "exact": number_text,
        "percent": percent,
        "words": ArithmeticWords.of([question.model]),
        "model": _name(model, "the model"),
        "data": _name(data, "the data"),
    }


def _name(source: object, otherwise: str) -> str:
    return Path(source).name if isinstance(source, str | PathLike) else otherwise


def _curve(figures: Figures, unit: str) -> Figure:
    """Regions are nested, so a proof counts to the left of its radius, and a counterexample to the
    right. Nothing is interpolated."""
    radii = [0.0, *(float(level.radius) for level in figures.curve)]
    proved = [level.holds / figures.rows for level in (figures.curve[0], *figures.curve)]
    possible = [figures.accuracy, *(1 - level.violated / figures.rows for level in figures.curve)]
    figure = Figure((6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    left, right = radii[:-1], radii[1:]
    ends = [radius for pair in zip(left, right, strict=True) for radius in pair]
    below, above = ([y for y in ys for _ in range(2)] for ys in (proved[1:], possible[:-1]))
    axes.fill_between(
        ends, below, above, color=_OPEN, linewidth=0, label="between radii, or unknown"
    )
    axes.plot(radii, possible, "s-", c=_VIOLATED, ds="steps-post", label="no counterexample")
    axes.plot(
        radii,
        proved,
        "o-",
        c=_PROVED,
        ds="steps-pre",
        ms=4,
        markevery=slice(1, None),
        label="proved",
    )
    axes.set(xlabel=f"radius in {unit}" if unit else "radius", ylabel="rows", ylim=(-0.02, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False, reverse=True)
    return figure
