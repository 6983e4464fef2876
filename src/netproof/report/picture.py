"""A still map of the slack on one slice of the inputs, for places where no script may run."""

import math
from itertools import islice

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize, TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from netproof.claims.problem import Problem
from netproof.model.maps import Floats
from netproof.model.specification import Point, Region
from netproof.model.verdict import Arithmetic
from netproof.report.claim import MOST_REGIONS
from netproof.report.sampling import affordable_runs, liveliest_inputs, sample_slack
from netproof.runtimes.tflite.graph import TITLES

_INK, _UNCLAIMED = "#1c2430", "#eff0f2"
_UNSAFE, _SAFE = ["#e27020", "#fde0c2"], ["#e2effb", "#4086cc"]
_LEAST_PER_SIDE, _MOST_PER_SIDE = 8, 48
_MOST_NUMBERS = 10**7  # in the samples' inputs and outputs
_MOST_REGIONS_DRAWN = 64
_FARTHEST = 1e300  # so that a width stays finite


def slack_picture(
    problem: Problem, arithmetic: Arithmetic, mark: tuple[str, Point] | None, holds: bool
) -> Figure | None:
    """The slice passes through the marked point, or else the centre of the first region. A larger
    model gets fewer samples and regions, and None if even one region would take too long.
    Where the claim `holds`, a slack below 0 comes from the samples' own rounding."""
    network, specification = problem.network, problem.specification
    runs = min(affordable_runs(network), _MOST_NUMBERS // (network.inputs + network.outputs))
    if runs < _LEAST_PER_SIDE**2:
        return None
    point = mark[1] if mark else specification.regions[0].centre
    axes = liveliest_inputs(network, specification, point)
    others = [i for i in range(network.inputs) if i not in axes]
    cut = (
        region
        for region in specification.regions
        if all(region.lower[i] <= point[i] <= region.upper[i] for i in others)
    )
    regions = list(islice(cut, min(_MOST_REGIONS_DRAWN, runs // _LEAST_PER_SIDE**2)))
    side = min(math.isqrt(runs // max(len(regions), 1)), _MOST_PER_SIDE)
    figure = Figure(figsize=(5.2, 4), layout="constrained")
    plot = figure.add_subplot(facecolor=_UNCLAIMED, xlabel=specification.naming.input(axes[0]))
    patches = [_sample(problem, region, arithmetic, point, axes, side) for region in regions]
    if holds:
        patches = [(grid, np.maximum(slack, 0)) for grid, slack in patches]
    if len(axes) == 1:
        for (x,), slack in patches:
            plot.plot(x, slack, color=_SAFE[1])
            plot.plot(x, np.where(slack < 0, slack, np.nan), ".-", color=_UNSAFE[0], linewidth=3)
        plot.axhline(0, color=_UNSAFE[0], linestyle="--")
        plot.set_ylabel("slack")
    else:
        _shade(plot, patches)
        for region in regions:
            _outline(plot, region, axes, named=len(regions) <= MOST_REGIONS)
        plot.use_sticky_edges = False
        plot.margins(0.06)
        plot.set_ylabel(specification.naming.input(axes[1]))
    remarks = [f"Only the first {len(regions)} regions are drawn"] if next(cut, None) else []
    if program := network.program:
        is_run = Arithmetic.FLOAT32 in problem.decidable([arithmetic])
        title = TITLES[program.kernels[0].runtime]
        remarks.append(f"By the integer rules of {title}" if is_run else "With ideal rounding")
    if remarks:
        plot.set_title("\n".join(remarks), fontsize="medium")
    if mark:
        place = [*(float(point[i]) for i in axes), 0][:2]
        plot.plot(*place, "X", color=_INK, markersize=11, markeredgecolor="white", label=mark[0])
        figure.legend(loc="outside upper left", frameon=False)
    return figure


def _side(region: Region, i: int) -> tuple[float, float]:
    low, high = (
        min(max(float(end[i]), -_FARTHEST), _FARTHEST) for end in (region.lower, region.upper)
    )
    return low, high


def _sample(
    problem: Problem,
    region: Region,
    arithmetic: Arithmetic,
    point: Point,
    axes: list[int],
    side: int,
) -> tuple[list[Floats], Floats]:
    grid = list(np.meshgrid(*(np.linspace(*_side(region, i), side) for i in axes)))
    inputs = np.tile(np.array(point, dtype=np.float64), (grid[0].size, 1))
    inputs[:, axes] = np.stack([values.ravel() for values in grid], axis=1)
    slack = sample_slack(problem, region, arithmetic, inputs).reshape(grid[0].shape)
    return grid, np.where(np.isfinite(slack), slack, np.nan)


def _shade(plot: Axes, patches: list[tuple[list[Floats], Floats]]) -> None:
    values = np.concatenate([slack[np.isfinite(slack)] for _, slack in patches])
    if not values.size:
        return
    low, high = values.min(), values.max()
    if low < 0 <= high:
        # A tie that fails is all but 0, and would get the first shade of the safe side.
        least = (high - low) / 1000
        low = min(low, -least)
        patches = [(grid, np.where(s < 0, np.minimum(s, low / 64), s)) for grid, s in patches]
        scale: Normalize = TwoSlopeNorm(0, low, max(high, least))
        stops = list(zip((0, 0.5, 0.5, 1), _UNSAFE + _SAFE, strict=True))
    else:
        scale = Normalize(low, high)
        stops = list(zip((0, 1), _UNSAFE if low < 0 else _SAFE, strict=True))
    colours = LinearSegmentedColormap.from_list("slack", stops)
    for grid, slack in patches:
        shades = plot.pcolormesh(*grid, slack, shading="gouraud", cmap=colours, norm=scale)
        if (slack < 0).any():
            plot.contourf(
                *grid,
                slack,
                levels=[2 * low, slack[slack < 0].max() / 2],
                colors="none",
                hatches=["///"],
            )
    plot.figure.colorbar(
        shades, label="slack (hatched where the claim fails)" if low < 0 else "slack"
    )


def _outline(plot: Axes, region: Region, axes: list[int], named: bool) -> None:
    (left, right), (bottom, top) = (_side(region, i) for i in axes)
    plot.add_patch(Rectangle((left, bottom), right - left, top - bottom, fill=False, color=_INK))
    if named:
        plot.annotate(
            region.name[:20],
            (left, top),
            (0, 2),
            textcoords="offset points",
            verticalalignment="bottom",
            fontsize=8,
            parse_math=False,
        )
