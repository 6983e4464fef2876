"""CROWN back-substitution (Zhang et al., 2018) in binary64, sixteen bounds at a time.

`checker/rule.py` defines g, m and the Lagrangian bound. The argument in docs/floating-point.md
holds in any order of the sums, fused or not. Layers count from 0 here, so layer k is source k + 1.
"""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from netproof.checker.fast import tables as t
from netproof.checker.fast import units as u
from netproof.checker.fast.sets import GAIN, SetWork, gain_on_sets, new_set_work
from netproof.checker.fast.tables import FlatRows, Net
from netproof.jit.compiled import inlined, subroutine
from netproof.jit.lanes import WIDTH, Lanes, by_sign, load, magnitude, multiply_add, splat, store
from netproof.model import clock
from netproof.model.certificate import WINDOW_LIMIT
from netproof.model.curve import TINY
from netproof.model.maps import Floats, Integers

_FEWEST_TIMED = 2048  # variables. With fewer, a kernel returns sooner than a thread is worth


class Work(NamedTuple):
    """Scratch space. Only *live* variables get a place: those whose h may be nonzero, or whose
    multiplier is given."""

    live: Integers  # the variable at each place
    place: Integers  # [variables + 1]: how many live variables come before
    given: Floats  # [variables]: a multiplier, or NaN to have it worked out
    anchors: Floats  # [variables], which pick the planes of products; and last, whether any is set
    g: Floats  # [places, WIDTH], flat: the coefficients of h
    m: Floats  # [places, WIDTH], flat: the Lagrange multipliers of one layer
    totals: Floats  # [WIDTH]: each lane's bound
    group: Integers  # up to WIDTH / 2 units that are bounded together
    sides: Floats  # [WIDTH / 2, WIDTH], flat: their multipliers
    is_late: Integers  # [1]: set by another thread, after which no pass gives any bound
    sets: SetWork


def new_work(net: Net) -> Work:
    count = len(net.units)
    live, place, group = (np.zeros(size, dtype=np.int64) for size in (count, count + 1, WIDTH))
    g, m = np.zeros((2, (count + 4) * WIDTH))
    sides = np.kron(np.eye(WIDTH // 2), [1.0, -1.0]).ravel().astype(np.float64)
    given, is_late = np.full(count, np.nan), np.zeros(1, np.int64)
    anchors, sets = np.zeros(count + 1), new_set_work(net.sets, WIDTH)
    return Work(live, place, given, anchors, g, m, np.zeros(WIDTH), group, sides, is_late, sets)


@contextmanager
def until(deadline: float, work: Work) -> Iterator[None]:
    """Cuts kernels short once `clock.now()` passes the deadline, and raises `TimeoutError`.
    On a long loop, the passes of one cell can take many seconds."""
    left = min(deadline - clock.now(), threading.TIMEOUT_MAX)
    timer = threading.Timer(left, work.is_late.fill, [1])
    if deadline < math.inf and len(work.given) >= _FEWEST_TIMED:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
    if work.is_late[0]:
        raise TimeoutError


@subroutine
def list_live(cell: Floats, work: Work, start: int, stop: int) -> None:
    """Give places to the live variables in start..stop, after those that come before."""
    count = work.place[start]
    for i in range(start, stop):
        work.live[count] = i
        count += (
            (cell[i, u.POST_LOWER] != 0) | (cell[i, u.POST_UPPER] != 0) | (work.given[i] < math.inf)
        )
        work.place[i + 1] = count


@subroutine
def clear(work: Work, start: int, stop: int) -> None:
    for place in range(work.place[start], work.place[stop]):
        store(work.g, place * WIDTH, splat(0.0))
    store(work.totals, 0, splat(0.0))


@subroutine
def add_row(
    error_allowance: float,
    rows: FlatRows,
    cell: Floats,
    work: Work,
    lane: int,
    row: int,
    weight: float,
) -> None:
    """Add `weight` times a row to one lane's g and total, less the error allowance."""
    size = abs(rows.constants[row])
    for entry in range(rows.row_starts[row], rows.row_starts[row + 1]):
        i, coefficient = rows.variables[entry], rows.coefficients[entry]
        size += abs(coefficient) * max(-cell[i, u.POST_LOWER], cell[i, u.POST_UPPER])
        if work.place[i + 1] > work.place[i]:
            work.g[work.place[i] * WIDTH + lane] += weight * coefficient
    work.totals[lane] += weight * (
        rows.constants[row] - rows.caution * error_allowance * size - TINY
    )


@subroutine
def fails_on_ranges(error_allowance: float, rows: FlatRows, cell: Floats, row: int) -> bool:
    """Whether the post-activation bounds alone keep the row from being met."""
    least, size = rows.constants[row], abs(rows.constants[row])
    for entry in range(rows.row_starts[row], rows.row_starts[row + 1]):
        i, coefficient = rows.variables[entry], rows.coefficients[entry]
        least += coefficient * cell[i, u.POST_LOWER if coefficient > 0 else u.POST_UPPER]
        size += abs(coefficient) * max(-cell[i, u.POST_LOWER], cell[i, u.POST_UPPER])
    return bool(least > rows.caution * error_allowance * size + TINY)


@subroutine
def back_substitute(net: Net, cell: Floats, work: Work, layers: int, cut_layer: int) -> None:
    """Add to each total a lower bound on g·h, where g reads the inputs and the first `layers`
    layers. Afterwards `work.g` has each variable's g. Given multipliers are valid in lane 0 alone.
    It concretises at the cut layer, unless that is 0, and passes over the layers before it."""
    if work.is_late[0]:
        store(work.totals, 0, splat(-math.inf))
        return
    for k in range(layers - 1, cut_layer - 1, -1):
        _back_substitute_activation(net, cell, work, net.layers[k, t.START], net.layers[k, t.STOP])
        _back_substitute_map(net, cell, work, k)
    if cut_layer:
        _concretise_cut_layer(net, cell, work, cut_layer - 1)
    _back_substitute_activation(net, cell, work, 0, net.layers[0, t.START])
    if len(work.sets.g):
        _gain_on_sets(net, cell, work)
    for lane in range(WIDTH):
        total = work.totals[lane]
        work.totals[lane] = total - TINY if abs(total) < math.inf else -math.inf


@subroutine
def _gain_on_sets(net: Net, cell: Floats, work: Work) -> None:
    g, box, lanes = work.sets
    for i in range(len(g)):
        box[i, 0], box[i, 1] = cell[i, u.POST_LOWER], cell[i, u.POST_UPPER]
        is_live = work.place[i + 1] > work.place[i]
        for lane in range(WIDTH):
            g[i, lane] = work.g[work.place[i] * WIDTH + lane] if is_live else 0.0
    gain_on_sets(net.sets, net.error_allowance, work.sets)
    for lane in range(WIDTH):
        work.totals[lane] += lanes[GAIN, lane]


@inlined
def _back_substitute_activation(net: Net, cell: Floats, work: Work, start: int, stop: int) -> None:
    """Add the Lagrangian terms of these variables, and leave their multipliers in `work.m`. Where
    none is given, the sign of g picks the lower or the upper line of the relaxation."""
    totals, begin = load(work.totals, 0), work.place[start]
    for place in range(begin, work.place[stop]):
        i, g = work.live[place], load(work.g, place * WIDTH)
        if work.given[i] < math.inf:
            own, given = work.g[place * WIDTH], work.given[i]
            term = u.unit_term(net.units, net.error_allowance, cell, i, own, given, False)
            totals, m = multiply_add(splat(1.0), splat(term), totals), splat(given)
        else:
            shift = by_sign(g, splat(cell[i, u.SHIFT_BELOW]), splat(cell[i, u.SHIFT_ABOVE]))
            slope = by_sign(g, splat(cell[i, u.SLOPE_BELOW]), splat(cell[i, u.SLOPE_ABOVE]))
            totals, m = multiply_add(g, shift, totals), multiply_add(g, slope, splat(0.0))
        store(work.m, (place - begin) * WIDTH, m)
    store(work.totals, 0, totals)


@subroutine
def _concretise_cut_layer(net: Net, cell: Floats, work: Work, k: int) -> None:
    """Add the least g·h within layer k's post-activation bounds, less the error allowance."""
    totals = load(work.totals, 0)
    for place in range(work.place[net.layers[k, t.START]], work.place[net.layers[k, t.STOP]]):
        g, i = load(work.g, place * WIDTH), work.live[place]
        low, high = cell[i, u.POST_LOWER], cell[i, u.POST_UPPER]
        allowance = net.error_allowance * max(-low, high) + TINY
        end = by_sign(g, splat(low - allowance), splat(high + allowance))
        totals = multiply_add(g, end, totals)
    store(work.totals, 0, totals)


@inlined
def _back_substitute_map(net: Net, cell: Floats, work: Work, k: int) -> None:
    """Add layer k's multipliers times its weights to the g of what it reads."""
    start, stop = net.layers[k, t.START], net.layers[k, t.STOP]
    begin, end = work.place[start], work.place[stop]
    if net.layers[k, t.FORM] != t.BLOCK:
        for place in range(begin, end):
            at, is_used = (place - begin) * WIDTH, False
            for lane in range(WIDTH):
                is_used |= work.m[np.uint64(at + lane)] != 0
            if is_used:
                _back_substitute_unit(net, cell, work, k, work.live[place], load(work.m, at))
        return
    unused = 0
    while unused < (end - begin) * WIDTH and work.m[unused] == 0:
        unused += 1
    if unused == (end - begin) * WIDTH:  # a branch of the network that these bounds do not read
        return
    first, offset = net.layers[k, t.FIRST], net.layers[k, t.OFFSET] - start
    last_place = work.place[net.layers[k, t.LAST]] - 1
    # Two sources at a time give the processor enough independent sums.
    for one in range(work.place[first], last_place + 1, 2):
        two = min(one + 1, last_place)
        row_one = offset + (work.live[one] - first) * (stop - start)
        row_two = offset + (work.live[two] - first) * (stop - start)
        g_one, g_two = load(work.g, one * WIDTH), load(work.g, two * WIDTH)
        for place in range(begin, end):
            i, m = work.live[np.uint64(place)], load(work.m, (place - begin) * WIDTH)
            g_one = multiply_add(splat(net.weights[np.uint64(row_one + i)]), m, g_one)
            g_two = multiply_add(splat(net.weights[np.uint64(row_two + i)]), m, g_two)
        store(work.g, one * WIDTH, g_one)
        store(work.g, two * WIDTH, g_two)


@inlined
def _back_substitute_unit(net: Net, cell: Floats, work: Work, k: int, i: int, m: Lanes) -> None:
    """Add m times the listed weights of unit i to the g of what it reads."""
    if net.layers[k, t.FORM] != t.PAIRS:
        for entry in range(net.entry_starts[i], net.entry_starts[i + 1]):
            _add_to(work, net.reads[np.uint64(entry), 0], net.entry_weights[np.uint64(entry)], m)
        return
    for side in range(1 + (work.anchors[-1] != 0)):
        own = by_sign(m, splat(0.0), m) if side else by_sign(m, m, splat(0.0))
        _back_substitute_products(net, cell, work, i, own if work.anchors[-1] else m, 1 - 2 * side)


@inlined
def _back_substitute_products(
    net: Net, cell: Floats, work: Work, i: int, m: Lanes, sign: int
) -> None:
    """By the planes of `checker/rule.py`. With anchors, m must have this sign in every lane."""
    middles = radii = 0.0
    for entry in range(net.entry_starts[i], net.entry_starts[i + 1]):
        a, b = net.reads[entry, 0], net.reads[entry, 1]
        (at_a, radius_a), (at_b, radius_b) = midpoint(cell, a), midpoint(cell, b)
        tilt = min(max(work.anchors[a] + sign * work.anchors[b], -1.0), 1.0)
        at_a, at_b = at_a + tilt * radius_a, at_b + sign * tilt * radius_b
        _add_to(work, a, at_b, m)
        _add_to(work, b, at_a, m)
        middles, radii = middles + at_a * at_b, radii + radius_a * radius_b * (1 - tilt * tilt)
    totals = multiply_add(m, splat(-middles), load(work.totals, 0))
    store(work.totals, 0, multiply_add(magnitude(m), splat(-radii), totals))


@inlined
def _add_to(work: Work, j: int, weight: float, m: Lanes) -> None:
    place = work.place[np.uint64(j)]
    if work.place[np.uint64(j + 1)] > place:
        store(work.g, place * WIDTH, multiply_add(splat(weight), m, load(work.g, place * WIDTH)))


@inlined
def midpoint(cell: Floats, i: int) -> tuple[float, float]:
    """The middle and the radius of variable i's post-activation bounds."""
    middle = (cell[i, u.POST_LOWER] + cell[i, u.POST_UPPER]) / 2
    return middle, max(cell[i, u.POST_UPPER] - middle, middle - cell[i, u.POST_LOWER])


@subroutine
def bound_group(net: Net, cell: Floats, work: Work, k: int, count: int, window: int) -> None:
    """Intermediate bounds by CROWN for the first `count` units of `work.group`, all in layer k:
    lower bounds on z in the even lanes of `work.totals`, and on -z in the odd ones."""
    start, stop = net.layers[k, t.START], net.layers[k, t.STOP]
    inner, window = divmod(window, WINDOW_LIMIT)
    window = inner if inner and net.units[start, t.ROLE] != t.FACTOR else window
    has_cut_layer = 0 < window <= k and k + 1 < len(net.layers)
    cut_layer = net.layers[k - window, t.CUT_LAYER] if has_cut_layer else 0
    clear(work, 0, net.layers[0, t.START])
    clear(work, net.layers[max(cut_layer - 1, 0), t.START], start)
    for n in range(count):
        bias, error = net.units[work.group[n], t.BIAS], cell[work.group[n], u.ERROR]
        work.totals[2 * n], work.totals[2 * n + 1] = bias - error, -bias - error
    if net.layers[k, t.FORM] == t.BLOCK:
        first, offset = net.layers[k, t.FIRST], net.layers[k, t.OFFSET] - start
        for place in range(work.place[first], work.place[net.layers[k, t.LAST]]):
            row = offset + (work.live[place] - first) * (stop - start)
            for n in range(count):
                weight = net.weights[np.uint64(row + work.group[n])]
                work.g[np.uint64(place * WIDTH + 2 * n)] = weight
                work.g[np.uint64(place * WIDTH + 2 * n + 1)] = -weight
    else:
        for n in range(count):
            _back_substitute_unit(net, cell, work, k, work.group[n], load(work.sides, n * WIDTH))
    read = k  # layers after the last that it reads have no part
    while read > cut_layer and net.layers[read - 1, t.START] >= net.layers[k, t.LAST]:
        read -= 1
    back_substitute(net, cell, work, read, cut_layer)
