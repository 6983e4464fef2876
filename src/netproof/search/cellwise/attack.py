"""Projected gradient descent (PGD; Madry et al., 2018), compiled, on one point at a time.

It runs in binary64. For small networks it is far quicker than the NumPy one in `search.attack`.
"""

import math
from typing import NamedTuple

import numpy as np

from netproof.checker.fast import tables as t
from netproof.checker.fast.formulas import evaluate
from netproof.checker.fast.tables import FlatRows, Net
from netproof.checker.fast.units import activate
from netproof.jit.compiled import kernel, subroutine
from netproof.jit.lanes import WIDTH, load, multiply_add, splat, store
from netproof.model.maps import Floats, Integers

_DESCENTS = 4


class PointRun(NamedTuple):
    """One run of the network, with an entry per variable. The caller sets the inputs in `h`."""

    z: Floats
    h: Floats
    g: Floats  # the gradient of one row
    sums: Floats  # scratch


def new_run(net: Net) -> PointRun:
    return PointRun(*np.zeros((4, len(net.units) + 2 * WIDTH)))


@subroutine
def forward(net: Net, run: PointRun) -> None:
    """`z = W·h + bias` and `h = curve(z)`, layer by layer, from the inputs in `run.h`."""
    for k in range(len(net.layers)):
        start, stop = net.layers[k, t.START], net.layers[k, t.STOP]
        first, last = net.layers[k, t.FIRST], net.layers[k, t.LAST]
        form = net.layers[k, t.FORM]
        for i in range(start, stop if form != t.BLOCK else start):
            run.z[i] = 0.0
            for entry in range(net.entry_starts[i], net.entry_starts[i + 1]):
                w = run.h[net.reads[entry, 1]] if form == t.PAIRS else net.entry_weights[entry]
                run.z[i] += w * run.h[net.reads[entry, 0]]
        for block in range(start, stop if form == t.BLOCK else start, WIDTH):
            total, at = splat(0.0), net.layers[k, t.OFFSET] + block - start
            for j in range(first, last):
                total = multiply_add(load(net.weights, at), splat(run.h[np.uint64(j)]), total)
                at += stop - start
            store(run.z, block, total)
        for i in range(start, stop):
            run.z[i] += net.units[i, t.BIAS]
            run.h[i] = activate(net.units, i, run.z[i])


@subroutine
def slack(rows: FlatRows, run: PointRun, case: int) -> tuple[float, int]:
    """The largest value among the case's rows, and that row. At most 0 means unsafe."""
    largest, which = -math.inf, -1
    for row in range(rows.case_starts[case], rows.case_starts[case + 1]):
        value = rows.constants[row]
        for entry in range(rows.row_starts[row], rows.row_starts[row + 1]):
            value += rows.coefficients[entry] * run.h[rows.variables[entry]]
        if not value <= largest:
            largest, which = value, row
    return largest, which


@kernel
def slack_at(net: Net, rows: FlatRows, run: PointRun, case: int) -> float:
    forward(net, run)
    return slack(rows, run, case)[0]


@subroutine
def _derivative(units: Floats, i: int, z: float, h: float) -> float:
    if units[i, t.SMOOTH] == t.FORMULA:
        return evaluate(units, i, z, True)
    if units[i, t.SMOOTH] == t.JUMP:
        return 0.0
    if units[i, t.SMOOTH] == t.STAIRS:  # that of its trend
        return 1.0 if abs(z - h) < units[i, t.STEP] else 0.0
    if units[i, t.SMOOTH]:
        return h * (1 - h) if units[i, t.SMOOTH] == 1 else 1 - h * h
    if z < units[i, t.FLOOR] or z > units[i, t.CEILING]:
        return 0.0
    slope: float = units[i, t.LEFT] if z < 0 else units[i, t.RIGHT]
    return slope


@subroutine
def _backpropagate_entries(net: Net, run: PointRun, k: int) -> None:
    for i in range(net.layers[k, t.START], net.layers[k, t.STOP]):
        for entry in range(net.entry_starts[i], net.entry_starts[i + 1]):
            a, b, m = net.reads[entry, 0], net.reads[entry, 1], run.z[i]
            if net.layers[k, t.FORM] == t.PAIRS:
                run.g[a] += m * run.h[b]
                run.g[b] += m * run.h[a]
            else:
                run.g[a] += m * net.entry_weights[entry]


@subroutine
def _differentiate(net: Net, rows: FlatRows, run: PointRun, row: int) -> None:
    """Backpropagation: leave in `run.g` the gradient of one row in every h. It spoils `run.z`."""
    g, m = run.g, run.z  # each z is read once, then makes way for its multiplier
    for i in range(len(g)):
        g[i] = 0.0
    for entry in range(rows.row_starts[row], rows.row_starts[row + 1]):
        g[rows.variables[entry]] += rows.coefficients[entry]
    for k in range(len(net.layers) - 1, -1, -1):
        start, stop = net.layers[k, t.START], net.layers[k, t.STOP]
        for i in range(start, stop):
            m[i] = g[i] * _derivative(net.units, i, run.z[i], run.h[i])
        if net.layers[k, t.FORM] != t.BLOCK:
            _backpropagate_entries(net, run, k)
            continue
        store(m, stop, splat(0.0))
        at = net.layers[k, t.OFFSET] - start
        for j in range(net.layers[k, t.FIRST], net.layers[k, t.LAST]):
            if run.h[j] != 0 or net.units[j, t.LEFT] != 0:  # else a ReLU that is off
                total = splat(0.0)
                for block in range(start, stop, WIDTH):
                    total = multiply_add(load(net.weights, at + block), load(m, block), total)
                store(run.sums, 0, total)
                gathered = 0.0
                for lane in range(WIDTH):
                    gathered += run.sums[lane]
                g[j] += gathered
            at += stop - start


@kernel
def descend(
    net: Net,
    rows: FlatRows,
    run: PointRun,
    box: Floats,
    points: Floats,
    pursued: Integers,
    slacks: Floats,
    steps: int,
) -> None:
    """PGD on points [n, inputs] inside the box [inputs, 2]; leave the best seen, and their slacks.

    Point n pursues the case `pursued[n]`, or for -1 whichever is nearest. An input's stride grows
    while its gradient keeps its sign and halves when it flips, which settles into narrow valleys.
    """
    inputs, cases = points.shape[1], len(rows.case_starts) - 2
    for n in range(len(points)):
        chosen, slacks[n] = pursued[n], math.inf
        strides = run.sums[WIDTH:]
        for i in range(inputs):
            run.h[i], strides[i] = points[n, i], 0.0
        for step in range(steps):
            forward(net, run)
            least, row = math.inf, -1
            for case in range(max(chosen, 0), chosen + 1 if chosen >= 0 else cases):
                value, largest_row = slack(rows, run, case)
                if value < least:
                    least, row = value, largest_row
            if least < slacks[n]:
                slacks[n] = least
                for i in range(inputs):
                    points[n, i] = run.h[i]
            if row < 0 or step == steps - 1:
                break
            _differentiate(net, rows, run, row)
            for i in range(inputs):
                agreement, size = strides[i] * run.g[i], abs(strides[i])
                if size == 0:
                    size = 0.25 if n % 2 else 0.03
                elif agreement != 0:
                    size = min(size * 1.2, 0.5) if agreement > 0 else size / 2
                if abs(run.g[i]) > 0:
                    strides[i] = math.copysign(size, run.g[i])
                    moved = run.h[i] - strides[i] * (box[i, 1] - box[i, 0])
                    run.h[i] = min(max(moved, box[i, 0]), box[i, 1])


def attack(
    net: Net, rows: FlatRows, box: Floats, starts: Floats, steps: int, random: np.random.Generator
) -> tuple[Floats, float]:
    """The point of least slack reached from the best few starts, and that slack."""
    points, slacks = np.array(starts, order="C"), np.empty(len(starts))
    run, box = new_run(net), np.array(box, order="C")
    descend(net, rows, run, box, points, np.full(len(points), -1), slacks, 1)
    points = points[np.argsort(slacks)[:_DESCENTS]]
    pursued = random.integers(len(rows.case_starts) - 2, size=len(points))
    pursued[:2], slacks = -1, slacks[: len(points)]
    descend(net, rows, run, box, points, pursued, slacks, steps)
    best = int(slacks.argmin())
    return points[best], float(slacks[best])
