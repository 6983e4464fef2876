"""A loop over time: its proved envelope, sampled runs, limits and any counterexample."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from netproof.model.maps import Floats
from netproof.report.runs import Story

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_TRACES = 12
_PROVED, _WASH, _SAMPLED, _BROKEN, _INK = "#1f5fa8", "#d6e6f7", "#7b8594", "#c2570c", "#1c2430"


class Trace(NamedTuple):
    name: str
    bounds: Floats  # [steps, 2]; NaN where none was proved
    samples: Floats  # [steps, runs]
    limits: Sequence[tuple[int | None, float]]  # at a step, or at all


class Envelope(NamedTuple):
    region: int
    name: str
    traces: Sequence[Trace]  # the outputs, then the state
    is_forever: bool

    @property
    def is_whole(self) -> bool:
        return not any(np.isnan(trace.bounds).any() for trace in self.traces)


def envelope_figure(envelope: Envelope, state: int, story: Story | None) -> "Figure":
    """The last `state` traces go first."""
    from matplotlib.figure import Figure

    traces = [*envelope.traces[-state:], *envelope.traces[:-state]][:MOST_TRACES]
    columns = min(len(traces), 3)
    rows = -(-len(traces) // columns)
    figure = Figure((3.9 * max(columns, 2), 0.5 + 2.8 * rows), layout="constrained")
    entries: dict[str, Any] = {}
    for place, trace in enumerate(traces, start=1):
        axes = figure.add_subplot(rows, columns, place)
        _draw(axes, trace, story if story and story.region == envelope.region else None)
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    figure.legend(
        [*entries.values()], [*entries], loc="outside upper center", ncols=4, frameon=False
    )
    return figure


def _draw(axes: "Axes", trace: Trace, story: Story | None) -> None:
    steps, (lower, upper) = np.arange(len(trace.bounds)), trace.bounds.T
    seen = [*trace.samples.ravel().tolist(), *(limit for _, limit in trace.limits)]
    axes.fill_between(steps, lower, upper, facecolor=_WASH, edgecolor=_PROVED, label="proved")
    axes.plot(steps, trace.samples, c=_SAMPLED, linewidth=0.5, alpha=0.7, label="sampled runs")
    for limit in {limit for _, limit in trace.limits}:
        at = [step for step, own in trace.limits if own == limit]
        span = [0, steps[-1]] if None in at else np.array(at)
        style = "--" if len(span) > 1 else "_"
        axes.plot(span, [limit] * len(span), style, c=_INK, linewidth=1, ms=14, label="limit")
    if story:
        seen += (values := [float(step.get(trace.name, np.nan)) for step in story.run])
        axes.plot(values, "X-", c=_BROKEN, ms=8, markevery=[-1], label="counterexample")
    _keep_in_view(axes, np.array(seen))
    axes.set_xlabel("step")
    axes.set_title(trace.name, loc="left", fontweight="bold", parse_math=False)
    axes.locator_params("x", integer=True)
    axes.spines[["top", "right"]].set_visible(False)


def _keep_in_view(axes: "Axes", values: Floats) -> None:
    """A loose envelope must not flatten the runs."""
    values = values[np.abs(values) < 1e300]
    if len(values) and (room := np.ptp(values)):
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, values.min() - room), min(high, values.max() + room))
