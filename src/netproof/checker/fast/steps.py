"""Each step of a proof on a cell, and the walk over its tree of branch and bound, as kernels."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netproof.checker.fast import rule, sets
from netproof.checker.fast import tables as t
from netproof.checker.fast import units as u
from netproof.checker.fast.intervals import enclose_layer, relax_source
from netproof.checker.fast.rule import Work
from netproof.checker.fast.tables import FlatRows, Net
from netproof.jit.compiled import kernel, subroutine
from netproof.jit.lanes import WIDTH
from netproof.model import certificate as c
from netproof.model.maps import Floats, Integers


class ProofTree(NamedTuple):
    """A proof whose shape has been checked, laid out for random access."""

    steps: NDArray[np.int32]
    indices: NDArray[np.int32]
    numbers: Floats
    hints: NDArray[np.uint8]
    data: Integers  # a step's row of hints, first entry, or list of exact entries
    links: Integers  # where a second cell starts; 1 for a refutation that ends its cell


@kernel
def tighten(net: Net, cell: Floats, work: Work, hints: NDArray[np.uint8], window: int) -> None:
    """TIGHTEN: layer by layer, IBP and then CROWN on the units whose hint is REBOUND. It stops at
    the first layer that is not in range."""
    if not relax_source(net, cell, work, 0, net.layers[0, t.START]):
        return
    for k in range(len(net.layers)):
        start, stop, count = net.layers[k, t.START], net.layers[k, t.STOP], 0
        if not enclose_layer(net, cell, work, k):
            return
        for i in range(start, stop):
            hint = hints[i // 4] >> (i % 4 * 2)
            cell[i, u.IS_STEEP] = hint & c.STEEP
            if hint & c.REBOUND:
                work.group[count] = i
                count += 1
            if count == WIDTH // 2 or (count and i == stop - 1):
                rule.bound_group(net, cell, work, k, count, window)
                for n in range(count):
                    j = work.group[n]
                    cell[j, u.LOWER] = max(cell[j, u.LOWER], work.totals[2 * n])
                    cell[j, u.UPPER] = min(cell[j, u.UPPER], -work.totals[2 * n + 1])
                count = 0
        if not relax_source(net, cell, work, start, stop):
            return


@kernel
def narrow(net: Net, cell: Floats, i: int, value: float, keep_below: bool) -> None:
    """One side of a split: keep `z <= value` or `z >= value` of variable i, and relax it again."""
    if keep_below:
        cell[i, u.UPPER] = min(cell[i, u.UPPER], value)
    else:
        cell[i, u.LOWER] = max(cell[i, u.LOWER], value)
    j = i
    if i < len(net.sets) - 1:
        sets.keep_whole(net.sets, cell, i)
        j = int(net.sets[i, sets.NEXT]) if net.sets[i, sets.NEXT] >= 0 else i
    while j >= 0:
        u.relax(net.units, net.error_allowance, cell, j, j < net.layers[0, t.START])
        j = sets.following(net.sets, j, i)


@subroutine
def copy_cell(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        for column in range(u.COLUMNS):
            target[i, column] = source[i, column]


@kernel
def refutation_bound(
    net: Net,
    rows: FlatRows,
    cell: Floats,
    work: Work,
    case: int,
    indices: NDArray[np.int32],
    numbers: Floats,
) -> float:
    """The Lagrangian bound on a case's weighted rows; above 0, the case is refuted. Index i gives
    unit i's multiplier, `len(cell) + r` the weight of row r, and `-1 - i` the anchor of i."""
    variables = len(cell)
    first_row = rows.case_starts[case if case >= 0 else len(rows.case_starts) - 2]
    for n in range(len(indices)):
        if indices[n] < 0:
            work.anchors[-1 - indices[n]], work.anchors[-1] = numbers[n], 1.0
        elif indices[n] < variables:
            work.given[indices[n]] = numbers[n]
    rule.list_live(cell, work, 0, variables)
    rule.clear(work, 0, variables)
    for n in range(len(indices)):
        if indices[n] >= variables:
            row = first_row + indices[n] - variables
            rule.add_row(net.error_allowance, rows, cell, work, 0, row, numbers[n])
    rule.back_substitute(net, cell, work, len(net.layers), 0)
    for n in range(len(indices)):
        if indices[n] < 0:
            work.anchors[-1 - indices[n]] = work.anchors[-1] = 0.0
        elif indices[n] < variables:
            work.given[indices[n]] = math.nan
    bound: float = work.totals[0]
    return bound


@subroutine
def _refutes(
    net: Net,
    rows: FlatRows,
    cell: Floats,
    work: Work,
    kind: int,
    case: int,
    indices: NDArray[np.int32],
    numbers: Floats,
) -> bool:
    """Whether binary64 confirms the step."""
    if not cell[-1, u.ERROR] < math.inf:
        return False
    if kind == c.REFUTE_BY_RANGE and case >= 0 and numbers[0] > len(net.layers):
        row = rows.case_starts[case] + indices[0] - len(cell)
        return rule.fails_on_ranges(net.error_allowance, rows, cell, row)
    return kind == c.REFUTE and refutation_bound(net, rows, cell, work, case, indices, numbers) > 0


@subroutine
def _count_plain(tree: ProofTree, n: int, stop: int, variables: int) -> int:
    """How many steps from n on refute cases of one cell with nothing but weights."""
    for count in range(min(WIDTH, stop - n)):
        at = tree.data[n + count]
        if tree.steps[n + count, 0] != c.REFUTE or (count and tree.links[n + count - 1]):
            return count
        for entry in range(at, at + tree.steps[n + count, 2]):
            if tree.indices[entry] < variables:
                return count
    return min(WIDTH, stop - n)


@subroutine
def _first_failure(
    net: Net, rows: FlatRows, tree: ProofTree, cell: Floats, work: Work, n: int, count: int
) -> int:
    """Bound such steps in one pass, a lane for each. Returns the first that fails, or `count`."""
    rule.list_live(cell, work, 0, len(cell))
    rule.clear(work, 0, len(cell))
    for lane in range(count):
        case, at = tree.steps[n + lane, 1], tree.data[n + lane]
        first_row = rows.case_starts[case if case >= 0 else len(rows.case_starts) - 2]
        for entry in range(at, at + tree.steps[n + lane, 2]):
            row = first_row + tree.indices[entry] - len(cell)
            rule.add_row(net.error_allowance, rows, cell, work, lane, row, tree.numbers[entry])
    rule.back_substitute(net, cell, work, len(net.layers), 0)
    for lane in range(count):
        if not (work.totals[lane] > 0 and cell[-1, u.ERROR] < math.inf):
            return lane
    return count


@kernel
def link_steps(
    steps: NDArray[np.int32], cases: int, links: Integers, closed_at: Integers, stack: Integers
) -> tuple[int, bool]:
    """Fill in `links`. Returns the depth, or -1 unless the steps begin a tree in which every cell
    closes every case; and whether they end it. The other two arrays are scratch space."""
    depth = deepest = 0
    still_open, focus = cases, -1
    for n in range(len(steps)):
        kind, case = steps[n, 0], steps[n, 1]
        if depth < 0 or depth >= len(stack):
            return -1, False
        if kind in c.REFUTATIONS and case in (c.EVERY_CASE, focus):
            still_open = 0
        elif kind in c.REFUTATIONS or kind == c.FOCUS:
            # A case stays closed while the cell that closed it is on the stack.
            level, split = closed_at[case, 0], closed_at[case, 1]
            if focus >= 0 or (level == 0 or (0 < level <= depth and stack[level - 1, 0] == split)):
                return -1, False
            closed_at[case, 0], closed_at[case, 1] = depth, stack[depth - 1, 0]
            still_open -= 1
        if kind in (c.SPLIT_BELOW_FIRST, c.SPLIT_ABOVE_FIRST, c.FOCUS):
            stack[depth, 0], stack[depth, 1], stack[depth, 2] = n, still_open, focus
            links[n] = len(steps) + 1  # until its first cell ends
            depth += 1
            deepest = max(deepest, depth)
            focus = case if kind == c.FOCUS else focus
            still_open += kind == c.FOCUS
        elif kind != c.TIGHTEN and still_open == 0:
            links[n] = 1
            depth -= 1
            if depth >= 0:
                links[stack[depth, 0]], still_open, focus = n + 1, stack[depth, 1], stack[depth, 2]
    return deepest, depth < 0


@kernel
def confirm(
    net: Net, rows: FlatRows, tree: ProofTree, cells: Floats, work: Work, start: int, stop: int
) -> tuple[int, int]:
    """Confirm the refutations among steps start..stop, from the first cell in `cells[0]`.

    Returns the first step that fails or is in rationals, else `stop`; and its place in `cells`.
    """
    n = depth = 0
    while n < stop:
        kind, case, entries = tree.steps[n, 0], tree.steps[n, 1], tree.steps[n, 2]
        at, cell = tree.data[n], cells[depth]
        if kind == c.TIGHTEN:
            tighten(net, cell, work, tree.hints[at], case)
        elif kind in (c.SPLIT_BELOW_FIRST, c.SPLIT_ABOVE_FIRST, c.FOCUS):
            copy_cell(cell, cells[depth + 1])
            if kind != c.FOCUS:
                i, value = tree.indices[at], tree.numbers[at]
                narrow(net, cells[depth + 1], i, value, kind == c.SPLIT_BELOW_FIRST)
                narrow(net, cell, i, value, kind != c.SPLIT_BELOW_FIRST)
            if tree.links[n] > start:
                depth += 1
            else:  # the first cell is all before `start`
                n = tree.links[n] - 1
        else:
            indices, numbers = tree.indices[at : at + entries], tree.numbers[at : at + entries]
            count = _count_plain(tree, n, stop, len(cell)) * (n >= start)
            if count > 1:
                failure = _first_failure(net, rows, tree, cell, work, n, count)
                if failure < count:
                    return n + failure, depth
                n += count - 1
            elif n >= start and not _refutes(net, rows, cell, work, kind, case, indices, numbers):
                return n, depth
            depth -= tree.links[n]
        n += 1
    return stop, depth
