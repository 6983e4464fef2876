"""What run_suite.py measured: the log, the summary and the cactus plot."""

import csv
from collections import defaultdict
from dataclasses import astuple, dataclass, fields
from itertools import accumulate
from pathlib import Path

START_UP = "(start-up)"  # stands for the model in the row with the rest of a batch's cost


@dataclass(frozen=True)
class Run:
    suite: str
    tool: str
    onnx: str
    vnnlib: str
    verdict: str
    expected: str  # allowed answers with | between them, or empty
    timeout: float
    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float

    @property
    def is_wrong(self) -> bool:
        decided = self.verdict in ("holds", "violated")
        return decided and bool(self.expected) and self.verdict not in self.expected.split("|")

    @property
    def is_solved(self) -> bool:
        in_time = self.wall_seconds <= self.timeout
        return self.verdict in ("holds", "violated") and in_time and not self.is_wrong

    @property
    def outcome(self) -> str:
        if self.is_wrong:
            return f"WRONG: {self.verdict}, expected {self.expected}"
        return "timeout" if 0 < self.timeout < self.wall_seconds else self.verdict

    def describe(self) -> str:
        instance = f"{self.suite} {self.onnx} {self.vnnlib}"
        return f"{self.tool}: {instance}: {self.outcome} ({self.cpu_seconds:.2f} CPU s)"


class RunLog:
    """A CSV file that only grows. A tool's latest run on an instance is the one that counts."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._latest: dict[tuple[str, ...], Run] = {}
        if not path.exists():
            path.write_text(",".join(field.name for field in fields(Run)) + "\n", encoding="utf-8")
        with path.open(encoding="utf-8", newline="") as file:
            for row in list(csv.reader(file))[1:]:
                self._latest[tuple(row[:4])] = Run(*row[:6], *map(float, row[6:]))

    @property
    def runs(self) -> list[Run]:
        return list(self._latest.values())

    def has(self, suite: str, tool: str, onnx: str, vnnlib: str) -> bool:
        return (suite, tool, onnx, vnnlib) in self._latest

    def add(self, runs: list[Run]) -> None:
        with self._path.open("a", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(map(astuple, runs))
        self._latest.update({astuple(run)[:4]: run for run in runs})


def _by_tool(runs: list[Run]) -> dict[tuple[str, str], list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[run.suite, run.tool].append(run)
    return groups


def summary(runs: list[Run]) -> str:
    """A Markdown table, then every instance that was not solved. Times include those instances."""
    lines = [
        "| Suite | Tool | Solved | Wrong | CPU seconds | Wall seconds | Peak MB |",
        "| --- | --- | --- | --- | --- | --- | --- |",
    ]
    for (suite, tool), group in _by_tool(runs).items():
        instances = sum(run.onnx != START_UP for run in group)
        lines.append(
            f"| {suite} | {tool} | {sum(run.is_solved for run in group)} of {instances} "
            f"| {sum(run.is_wrong for run in group)} "
            f"| {sum(run.cpu_seconds for run in group):.1f} "
            f"| {sum(run.wall_seconds for run in group):.1f} "
            f"| {max(run.peak_megabytes for run in group):.0f} |"
        )
    unsolved = [run for run in runs if not run.is_solved and run.onnx != START_UP]
    return "\n".join([*lines, "", *(f"- {run.describe()}" for run in unsolved)]).rstrip() + "\n"


def draw_cactus(suite: str, runs: list[Run], path: Path) -> None:
    """How many instances each tool solves in a given total time, taking its easiest first."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for (_, tool), group in _by_tool(runs).items():
        start_up = sum(run.cpu_seconds for run in group if run.onnx == START_UP)
        times = sorted(run.cpu_seconds for run in group if run.is_solved)
        totals = [start_up + total for total in accumulate(times)]
        axes.plot(range(1, len(totals) + 1), totals, ".-", ms=4, label=f"{tool} ({len(totals)})")
    axes.set(xlabel="Instances solved", ylabel="CPU seconds in all", yscale="log", title=suite)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(alpha=0.3)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2, frameon=False)
    figure.savefig(path, dpi=130)
