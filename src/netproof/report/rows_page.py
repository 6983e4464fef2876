"""The page of `certify`: the curve, the classes, and the rows that do worst."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from netproof.analyses.certify.figures import Figures, percent
from netproof.analyses.certify.result import ShownRow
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
    columns: Sequence[str]
    image: tuple[int, int] | None  # height and width, in place of the model's own shape

    def pictures(self, row: ShownRow) -> list[Image]:
        model = self.model
        if self.image:
            model = replace(model, input_shapes=((1, *self.image),))
        mark = ("counterexample", row.counterexample) if self.changes(row) else None
        return images(model, Region(row.place, row.point, row.point, ()), mark)

    def changes(self, row: ShownRow) -> list[tuple[str, Fraction, Fraction]]:
        cells = zip(self.columns, row.point, row.counterexample or row.point, strict=True)
        return [(name, before, after) for name, before, after in cells if before != after]


def write_rows_page(
    path: Path,
    figures: Figures,
    inputs: Inputs,
    weakest: Sequence[ShownRow],
    wrong: Sequence[ShownRow],
    **texts: str,
) -> None:
    """`texts` name the `model`, the `data`, the `movement` and the radius's `unit`. A `Certified`
    also brings the assumptions of its proofs."""
    rounded = [level.arithmetics.get(Arithmetic.FLOAT32) for level in figures.curve]
    assumed = flagged(figures.assumptions)
    assumed += stated_in(figures.notes if any(c and c.holds for c in rounded) else ())
    write_page(
        path,
        "rows.html",
        figures=figures,
        assumed=assumed,
        inputs=inputs,
        weakest=weakest,
        wrong=wrong,
        curve=_curve(figures, texts["unit"]),
        exact=number_text,
        percent=percent,
        words=ArithmeticWords.of([inputs.model]),
        **texts,
    )


def _curve(figures: Figures, unit: str) -> Figure:
    """Boxes are nested, so a proof counts to the left of its radius, and a counterexample to the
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
