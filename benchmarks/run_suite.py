"""Run netproof and any peers on suite folders, in one run, and compare them.

A suite is a folder with `instances.csv` and, optionally, `expected.csv`. Every measurement is
added to OUT/runs.csv as it is made, and the same command carries on where it stopped.

    python benchmarks/run_suite.py SUITE --out OUT --core 0 \\
        --peer 'other=other-verifier {model} {spec} --timeout {timeout} --out {result}'

A peer's verdict is the last line of {result}, or else of its output, that is just one of holds,
unsat, violated, sat, timeout or unknown. The exit status is 1 if netproof gave a wrong verdict.
"""

import argparse
import csv
import json
import math
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from suite_results import START_UP, Run, RunLog, draw_cactus, summary

from netproof.formats.instances import locate, locate_models, read_instances
from netproof.model.errors import InputError

NETPROOF = [sys.executable, "-m", "netproof"]
GRACE_SECONDS = 5  # between an instance's limit and killing the tool
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
VERDICT_OF = {"unsat": "holds", "sat": "violated", "timed-out": "timeout"} | {
    word: word for word in ("holds", "violated", "timeout", "unknown")
}


@dataclass(frozen=True)
class Task:
    onnx: str
    vnnlib: str
    model: str  # a path, or a list of networks
    spec: Path
    timeout: float
    expected: dict[str, str]  # a row of expected.csv, where | separates allowed answers

    def allowed(self, arithmetic: str) -> str:
        return self.expected.get(arithmetic) or self.expected.get("verdict", "")


@dataclass(frozen=True)
class Measured:
    output: str
    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float


def measure(command: list[str], limit: float | None = None) -> Measured:
    """Run a command in a process group of its own, which is killed at the limit."""
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        started = time.monotonic()
        process = subprocess.Popen(
            command, stdout=output, env=os.environ | ONE_THREAD, start_new_session=True
        )
        killer = threading.Timer(limit, os.killpg, [process.pid, signal.SIGKILL])
        killer.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        except KeyboardInterrupt:
            os.killpg(process.pid, signal.SIGKILL)
            raise
        finally:
            killer.cancel()
        wall_seconds = time.monotonic() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Measured(output.read(), usage.ru_utime + usage.ru_stime, wall_seconds, megabytes)


def read_tasks(folder: Path, first: int, every: int, cap: float) -> list[Task]:
    expected = {}
    if (folder / "expected.csv").exists():
        with (folder / "expected.csv").open(encoding="utf-8-sig", newline="") as file:
            expected = {(row["onnx"], row["vnnlib"]): row for row in csv.DictReader(file)}
    tasks = []
    for row in read_instances(folder / "instances.csv")[first - 1 :: every]:
        timeout = min(row.timeout or math.inf, cap)
        if row.error or timeout == math.inf:
            raise InputError(row.error or f"{folder}: an instance has no timeout: give --cap")
        model = locate_models(row.onnx, folder.absolute())
        listed = [(n, str(p)) for n, p in model.items()] if isinstance(model, dict) else model
        paths = str(listed), locate(row.vnnlib, folder).absolute()
        answer = expected.get((row.onnx, row.vnnlib), {})
        tasks.append(Task(row.onnx, row.vnnlib, *paths, timeout, answer))
    return tasks


def scored(suite: str, tool: str, task: Task, arithmetic: str, verdict: str, cost: Measured) -> Run:
    return Run(
        suite=suite,
        tool=tool,
        onnx=task.onnx,
        vnnlib=task.vnnlib,
        verdict=verdict,
        expected=task.allowed(arithmetic),
        timeout=task.timeout,
        cpu_seconds=cost.cpu_seconds,
        wall_seconds=cost.wall_seconds,
        peak_megabytes=cost.peak_megabytes,
    )


def run_peer(template: str, task: Task) -> tuple[str, Measured]:
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch, "result.txt")
        values = {"model": task.model, "spec": task.spec, "timeout": math.ceil(task.timeout)}
        command = [word.format(result=result, **values) for word in shlex.split(template)]
        cost = measure(command, task.timeout + GRACE_SECONDS)
        answer = result.read_text(errors="replace") if result.exists() else cost.output
    lines = [line.strip().lower() for line in reversed(answer.splitlines())]
    return next((VERDICT_OF[line] for line in lines if line in VERDICT_OF), "error"), cost


def run_process(arithmetic: str, task: Task) -> tuple[str, Measured]:
    settings = ["--arithmetic", arithmetic, "--timeout", str(task.timeout), "--json"]
    command = [*NETPROOF, "verify", task.model, str(task.spec), *settings]
    cost = measure(command, task.timeout + GRACE_SECONDS)
    return json.loads(cost.output)["verdict"] if cost.output else "error", cost


def run_batch(suite: str, tool: str, arithmetic: str, tasks: list[Task], out: Path) -> list[Run]:
    """One process for the suite. What no instance accounts for is recorded as start-up."""
    instances, results = (out / f"{suite}-{arithmetic}-{name}.csv" for name in ("in", "out"))
    with instances.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows((task.model, task.spec, task.timeout) for task in tasks)
    results.unlink(missing_ok=True)  # resuming would hide the time already spent
    settings = ["--arithmetic", arithmetic, "--out", str(results)]
    whole = measure([*NETPROOF, "batch", str(instances), *settings])
    with results.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    runs = []
    for task, row in zip(tasks, rows, strict=True):
        cost = Measured("", float(row["cpu_seconds"]), float(row["seconds"]), whole.peak_megabytes)
        runs.append(scored(suite, tool, task, arithmetic, row["verdict"], cost))
    cpu = whole.cpu_seconds - sum(run.cpu_seconds for run in runs)
    wall = whole.wall_seconds - sum(run.wall_seconds for run in runs)
    return [*runs, Run(suite, tool, START_UP, "", "", "", 0, cpu, wall, whole.peak_megabytes)]


def run_suite(folder: Path, options: argparse.Namespace, log: RunLog) -> Iterator[list[Run]]:
    """The tools take turns on each instance, so that a change in the machine's speed hits all."""
    suite = folder.resolve().name
    tasks = read_tasks(folder, options.first, options.every, options.cap)
    for arithmetic in options.arithmetic if "batch" in options.netproof else ():
        tool = f"netproof batch, {arithmetic}"
        if not all(log.has(suite, tool, task.onnx, task.vnnlib) for task in tasks):
            yield run_batch(suite, tool, arithmetic, tasks, options.out)
    for task in tasks:
        for arithmetic in options.arithmetic if "process" in options.netproof else ():
            tool = f"netproof process, {arithmetic}"
            if not log.has(suite, tool, task.onnx, task.vnnlib):
                yield [scored(suite, tool, task, arithmetic, *run_process(arithmetic, task))]
        for tool, template in options.peer:
            if not log.has(suite, tool, task.onnx, task.vnnlib):
                yield [scored(suite, tool, task, "real", *run_peer(template, task))]


def named_command(text: str) -> list[str]:
    if "=" not in text or "{model}" not in text or "{spec}" not in text:
        raise argparse.ArgumentTypeError("write NAME=COMMAND, with {model} and {spec} in COMMAND")
    return text.split("=", 1)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("suites", nargs="+", type=Path, metavar="SUITE")
    add("--out", required=True, type=Path, help="folder for runs.csv, summary.md and the plots")
    add("--arithmetic", nargs="+", choices=["real", "float32"], default=["real"])
    add("--netproof", nargs="*", choices=["batch", "process"], default=["batch", "process"])
    add("--peer", action="append", type=named_command, default=[], metavar="NAME=COMMAND")
    add("--core", type=int, help="pin every tool to this core (Linux)")
    add("--every", type=int, default=1, metavar="N", help="take every Nth instance")
    add("--first", type=int, default=1, metavar="N", help="start with the Nth instance")
    add("--cap", type=float, default=math.inf, metavar="SECONDS", help="lower the timeouts to this")
    options = parser.parse_args()
    if min(options.every, options.first) < 1:
        parser.error("--every and --first must be 1 or more")
    return options


def main() -> int:
    options = parse_options()
    if options.core is not None:
        os.sched_setaffinity(0, {options.core})
    options.out.mkdir(parents=True, exist_ok=True)
    log = RunLog(options.out / "runs.csv")
    if options.netproof:
        measure([sys.executable, "-c", "import netproof.search.warming as w; w.warm_up()"])
    try:
        for folder in options.suites:
            for runs in run_suite(folder, options, log):
                log.add(runs)
                for run in runs:
                    print(run.describe(), file=sys.stderr)
    except KeyboardInterrupt:
        print("Interrupted: the same command carries on from here.", file=sys.stderr)
    text = summary(log.runs)
    (options.out / "summary.md").write_text(text, encoding="utf-8")
    print(text)
    for suite in {run.suite for run in log.runs}:
        runs = [run for run in log.runs if run.suite == suite]
        draw_cactus(suite, runs, options.out / f"{suite}-cactus.png")
    return any(run.is_wrong and run.tool.startswith("netproof ") for run in log.runs)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
