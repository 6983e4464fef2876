"""Depth-first branch and bound on the inputs, all in compiled code.

Input splitting as in ReluVal (Wang et al., 2018) and Bunel et al. (2018), with CROWN on each cell.
The *cost* of a bound is what it loses to the relaxations of unstable units.
"""

import math
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netproof.checker.fast import tables as t
from netproof.checker.fast import units as u
from netproof.checker.fast.claim import FlatClaim
from netproof.checker.fast.rule import Work, new_work, until
from netproof.checker.fast.steps import copy_cell, narrow
from netproof.checker.fast.tables import FlatRows, Net
from netproof.jit.compiled import kernel, subroutine
from netproof.jit.lanes import WIDTH
from netproof.model import certificate as c
from netproof.model.curve import TINY
from netproof.model.maps import Floats, Integers, Sparse
from netproof.model.network import Network
from netproof.search.cellwise import (
    attack,
    bounds,
    deciding,
    on_sets,
    proof_buffer,
    shrinking,
    stepping,
    ties,
)
from netproof.search.cellwise.compared import compared_inputs
from netproof.search.cellwise.factors import factor_roles
from netproof.search.cellwise.goals import CellGoal, SplitMethod, input_box
from netproof.search.cellwise.input_scores import score_by_widths, score_inputs
from netproof.search.cellwise.planes import pick_point, refute_by_planes
from netproof.search.cellwise.windows import periods_and_substeps, share_of_window
from netproof.search.input_quantisers import InputQuantisers, input_quantisers
from netproof.search.strategy import GoalProgress

_STACK = 64
_NEARLY_LINEAR = 0.1  # the cost of a bound, beside what it lacks
_WORTH_TUNING = 1.3  # the same, from which other planes for products may close a case
_PLAIN_SPLITS = 6  # before planes are tuned, so that Lean takes a short proof as it is
_MOST_LAST_CURVES, _MOST_TUNED = 32, 64  # the latter are cases of one cell
_MOST_MISSES = 2
_NO_GAIN = 1e-50  # a score that no unstable unit has added to
_PAUSED, _CANDIDATE, _STALLED, _TIED, _TOUCHING, _OUT_OF_RANGE = range(6)
_SHARE, _SPLITS, _SLACK, _BOUND, _LAST_TIE, _MISSES = range(6)


class _Stack(NamedTuple):
    cells: Floats
    is_open: NDArray[np.bool_]  # [_STACK, cases]
    facts: Floats  # [_STACK, 6]: as in `CellGoal`
    lowest: Floats  # [inputs + 1]: the point of least slack seen, then that slack
    settled: Integers  # [_STACK]: the first layers that nothing has changed since the last TIGHTEN


class _Plan(NamedTuple):
    most_cells: int
    most_splits: int
    least_cost: float  # below which a cell goes to the linear programme
    window: int
    blown: float  # the width of a factor past which an unsplit cell is given up
    by_range: bool  # whether to try each row on the ranges, and only a few cases by the rule
    first_curve: int
    curves_end: int
    first_readers: Integers  # [inputs]: layers, counting from 0
    goes_first: NDArray[np.bool_]  # [inputs]
    most_misses: int  # see `ties.py`


class _Extras(NamedTuple):
    """For quantisers, products and decisions. Without any, Numba leaves that code out."""

    has_steps: bool
    quantisers: InputQuantisers
    operands: Integers  # whose anchors are tuned
    decisions: Integers
    matters: NDArray[np.bool_]  # [variables], scratch space


@subroutine
def _note_slack(stack: _Stack, run: attack.PointRun, slack: float) -> None:
    if slack < stack.lowest[-1]:
        stack.lowest[-1] = slack
        for i in range(len(stack.lowest) - 1):
            stack.lowest[i] = run.h[i]


@subroutine
def _unsettle(stack: _Stack, top: int, plan: _Plan, before: Floats) -> None:
    """From the first layer that reads an input which is narrower than `before`."""
    cell = stack.cells[top]
    for i in range(len(plan.first_readers)):
        if cell[i, u.LOWER] > before[i, u.LOWER] or cell[i, u.UPPER] < before[i, u.UPPER]:
            stack.settled[top] = min(stack.settled[top], plan.first_readers[i])


@subroutine
def _is_hopeless(net: Net, cell: Floats, work: Work, run: attack.PointRun) -> bool:
    """Whether the cell's centre is itself out of range."""
    pick_point(net, cell, work, run, -1)
    attack.forward(net, run)
    fits = True
    for i in range(len(cell)):
        fits &= abs(run.h[i]) <= net.units[i, t.LIMIT]
        fits &= abs(run.z[i]) <= min(net.units[i, t.LIMIT], net.units[i, t.LARGEST_ARGUMENT])
    return not fits


@subroutine
def _bound_cases(
    net: Net,
    rows: FlatRows,
    stack: _Stack,
    top: int,
    work: Work,
    insight: bounds.Insight,
    cuts: shrinking.Cuts,
    run: attack.PointRun,
    buffer: proof_buffer.ProofBuffer,
    plan: _Plan,
    extras: _Extras | None,
) -> tuple[int, float]:
    """Close what cases we can. Returns how many are left, and the largest cost among them."""
    cell, is_open, facts = stack.cells[top], stack.is_open[top], stack.facts[top]
    slots, cost, first_curve, curves_end = 0, 0.0, plan.first_curve, plan.curves_end
    tuned = 0
    for case in range(len(is_open)):
        if not is_open[case]:
            continue
        if plan.by_range and bounds.refute_by_range(net, rows, cell, case, buffer):
            is_open[case] = False
            continue
        if plan.by_range and slots > len(cuts.cases):
            continue
        count, slot = rows.case_starts[case + 1] - rows.case_starts[case], slots % len(cuts.cases)
        cuts.cases[slot] = case
        for side in range(cuts.shares.shape[1]):
            cuts.shares[slot, side] = 0.0
        if first_curve < curves_end and bounds.refute_on_curves(
            net, rows, cell, work, case, first_curve, curves_end, buffer
        ):
            is_open[case] = False
            continue
        lane, bound = 0, -math.inf
        for attempt in range(1 if count < 2 else count // WIDTH + 3):
            lane, before = bounds.try_mixtures(net, rows, cell, work, insight, case, attempt), bound
            bound = work.totals[lane]
            if bound > 0:
                break
            shrinking.note_cuts(cell, work, insight.mixtures, count, cuts, slot)
            if attempt >= count // WIDTH and (lane == 0 or bound < 0.7 * before):
                break
        if bound > 0:
            shrinking.record_refutation(buffer, rows, len(cell), case, insight.mixtures[lane])
            is_open[case] = False
            continue
        slots += 1
        # Relaxing one last curve costs nothing, since its range is tried as well.
        ignored = first_curve if curves_end == first_curve + 1 else -1
        own = score_inputs(net, cell, work, insight, lane, ignored) / (TINY - bound)
        may_tune = facts[_SPLITS] >= _PLAIN_SPLITS and own > _WORTH_TUNING and tuned < _MOST_TUNED
        if extras is not None and may_tune and slots <= len(cuts.cases):
            tuning = insight, run, buffer, extras.operands, case, lane
            if len(extras.operands) and refute_by_planes(net, rows, cell, work, *tuning):
                is_open[case], slots, tuned = False, slots - 1, tuned + 1
                continue
        if own < _NEARLY_LINEAR and count > 1:
            # Opposite rows cancel in a mixture, which hides the unstable units that matter.
            lane = bounds.try_single_rows(net, rows, cell, work, case)
            whole = score_inputs(net, cell, work, insight, lane, ignored)
            own = max(own, whole / (TINY - min(work.totals[lane], bound)))
        cost = max(cost, own)
        pick_point(net, cell, work, run, lane if facts[_SPLITS] % 3 < 2 else -1)
        slack = attack.slack_at(net, rows, run, case)
        facts[_SLACK], facts[_BOUND] = min(facts[_SLACK], slack), min(facts[_BOUND], bound)
        _note_slack(stack, run, slack)
    return slots, cost


@kernel
def explore(
    net: Net,
    rows: FlatRows,
    stack: _Stack,
    work: Work,
    insight: bounds.Insight,
    cuts: shrinking.Cuts,
    run: attack.PointRun,
    buffer: proof_buffer.ProofBuffer,
    plan: _Plan,
    extras: _Extras | None,
) -> tuple[int, int, int]:
    """Work on the goal in place 0. Returns why it stopped, the goals left, and the cells seen."""
    inputs, top = net.layers[0, t.START], 0
    for seen in range(plan.most_cells):
        is_full = buffer.used[proof_buffer.STEPS] > len(buffer.steps) // 2
        is_full |= buffer.used[proof_buffer.ENTRIES] > len(buffer.indices) // 2
        if top < 0 or top == len(stack.cells) - 1 or is_full:
            return _PAUSED, top + 1, seen
        cell, is_open, facts = stack.cells[top], stack.is_open[top], stack.facts[top]
        blown = plan.blown * (1 + facts[_SPLITS]) if facts[_SPLITS] < plan.most_splits else math.inf
        scratch = stack.cells[top + 1]
        if (
            extras is not None
            and extras.has_steps
            and stepping.follow_quantisers(
                net, rows, cell, scratch, work, extras.quantisers, buffer
            )
        ):
            top -= 1
            continue
        if len(net.sets) and on_sets.refute_outside_ball(net, cell, buffer):
            top -= 1
            continue
        if extras is not None and len(extras.decisions):
            copy_cell(cell[:inputs], scratch)
            left = deciding.follow_decisions(net, rows, cell, work, extras.decisions, buffer)
            if left == 0:
                top -= 1
                continue
            _unsettle(stack, top, plan, scratch)
        sources, bounded = bounds.tighten_unstable_units(
            net, cell, work, insight.reach, buffer, plan.window, blown, stack.settled[top]
        )
        is_bounded = min(sources, bounded) > len(net.layers)
        has_steps = extras is not None and extras.has_steps  # those narrow the inputs themselves
        stack.settled[top] = len(net.layers) if is_bounded and not has_steps else 0
        for i in range(inputs):
            insight.scores[i] = 1e-100
        facts[_SLACK], facts[_BOUND] = math.inf, 0.0
        is_stalled = False
        if not is_bounded:
            is_over = _is_hopeless(net, cell, work, run) or facts[_SPLITS] >= plan.most_splits
            if is_over and sources <= len(net.layers):
                return _OUT_OF_RANGE + sources, top + 1, seen + 1
            score_by_widths(net, cell, insight, max(min(sources, bounded), 1))
        else:
            slots, cost = _bound_cases(
                net, rows, stack, top, work, insight, cuts, run, buffer, plan, extras
            )
            if slots == 0:
                top -= 1
                continue
            for case in range(len(is_open) if facts[_MISSES] < plan.most_misses else 0):
                if is_open[case] and ties.touching_row(rows, cell, case) >= 0:
                    return _TOUCHING, top + 1, seen + 1
            if slots <= len(cuts.cases):
                copy_cell(cell[:inputs], scratch)
                left = shrinking.shrink(net, rows, cell, cuts, slots, buffer)
                _unsettle(stack, top, plan, scratch)
                facts[_SHARE] *= left
                if 0 < left < 0.4 and facts[_SPLITS] < plan.most_splits:  # as good as a split
                    facts[_SPLITS] += 1
                    continue
            is_stalled = facts[_SPLITS] >= plan.most_splits or cost < plan.least_cost
            if cost < _NEARLY_LINEAR and facts[_SPLITS] < plan.most_splits and len(net.sets):
                is_stalled &= not on_sets.favour_whole_numbers(
                    net, rows, cell, is_open, insight.scores
                )
        decision, layer = -1, 0
        if extras is not None and len(extras.decisions):
            tie = deciding.next_tie(cell, extras.decisions, facts[_LAST_TIE])
            if tie >= 0:
                facts[_LAST_TIE] = tie
                return _TIED, top + 1, seen + 1
            deciding.mark_what_matters(net, rows, cell, is_open, extras.matters)
            layer, decision, count = deciding.earliest(
                net, cell, extras.matters, min(sources, bounded) - 1
            )
            if (
                count
                and facts[_SPLITS] < plan.most_splits
                and deciding.favours_inputs(
                    net, rows, cell, work, decision, count, insight.scores, buffer
                )
            ):
                decision, is_stalled = -1, False
        if is_stalled and decision < 0:
            return _STALLED, top + 1, seen + 1
        best, best_score = 0, 0.0
        for i in range(inputs):
            score = insight.scores[i] * (cell[i, u.UPPER] - cell[i, u.LOWER])
            score *= 1e120 if plan.goes_first[i] else 1.0
            if score > best_score:
                best, best_score = i, score

        middle = (cell[best, u.LOWER] + cell[best, u.UPPER]) / 2
        if on_sets.is_whole(net, best) and cell[best, u.LOWER] < cell[best, u.UPPER]:
            middle = np.floor(middle) + 0.5
        if decision >= 0:
            best, middle, facts[_SPLITS] = decision, 0.0, facts[_SPLITS] - 1
            stack.settled[top] = min(layer, stack.settled[top]) if is_bounded else layer
        elif extras is not None and extras.has_steps and is_bounded:
            best, middle = stepping.choose(
                net, cell, extras.quantisers, best, best_score > _NO_GAIN
            )
            if best < 0:
                return _STALLED, top + 1, seen + 1
        # The worse half first, to meet trouble early.
        below_first = (run.h[best] if best < inputs else run.z[best]) <= middle
        proof_buffer.record_step(
            buffer, c.SPLIT_BELOW_FIRST if below_first else c.SPLIT_ABOVE_FIRST, 0
        )
        proof_buffer.record_entry(buffer, best, middle)
        facts[_SHARE], facts[_SPLITS] = facts[_SHARE] / 2, facts[_SPLITS] + 1
        if best < inputs:
            stack.settled[top] = min(stack.settled[top], plan.first_readers[best])
        stack.settled[top + 1] = stack.settled[top]
        top += 1
        copy_cell(cell, stack.cells[top])
        narrow(net, stack.cells[top], best, middle, below_first)
        narrow(net, cell, best, middle, not below_first)
        for case in range(len(is_open)):
            stack.is_open[top, case] = is_open[case]
        for fact in range(len(facts)):
            stack.facts[top, fact] = facts[fact]
        if stack.lowest[inputs] <= 0 and facts[_SLACK] == stack.lowest[inputs]:
            return _CANDIDATE, top + 1, seen + 1
    return _PAUSED, top + 1, plan.most_cells


class InputSplitter:
    """The kernel's scratch space for one claim. It is not to be shared between threads."""

    def __init__(self, claim: FlatClaim, window: int, blown: float) -> None:
        net, rows, inputs = claim.net, claim.table, claim.network.inputs
        variables, cases = len(net.units), len(claim.region.cases)
        self._net, operands = _without_idle_factors(claim)
        self._operands = operands[: variables // 2]  # a refutation has few entries
        self._claim, self._window, self._blown = claim, window, blown
        self._goes_first = compared_inputs(claim)
        self._most_cells = max(2**24 // (claim.size + 20 * len(rows.constants) + 4000), 1)
        depth = min(_STACK, self._most_cells + 3)
        self._stack = _Stack(
            np.empty((depth, variables, u.COLUMNS)),
            np.empty((depth, cases), np.bool_),
            np.empty((depth, 6)),
            np.empty(inputs + 1),
            np.empty(depth, np.int64),
        )
        self._last_curves = first, stop = _last_curves(claim.network)
        cuts = shrinking.new_cuts(net, rows)
        self._scratch = new_work(net), bounds.new_insight(claim), cuts, attack.new_run(net)
        # Half of the buffer holds the most that one cell can record.
        sides = cuts.shares.shape[1]
        steps = 2 + cases + sides * (1 + shrinking.MOST_CASES) + 4 * self._most_cells
        entries = (1 + sides) * (1 + len(rows.constants)) + 8 * self._most_cells
        entries += cases * (stop - first) + min(cases, _MOST_TUNED) * len(self._operands)
        quantiser_cuts = 4 * inputs * claim.network.is_quantised
        cuts_of_units = quantiser_cuts + (2 * deciding.MOST_CUTS + 2) * claim.network.has_decisions
        steps, entries = steps + cuts_of_units, entries + cuts_of_units
        self._buffer = proof_buffer.new_buffer(
            variables, 2 * steps, 2 * entries, self._most_cells + 1
        )

    def advance(self, goal: CellGoal, pause: float, deadline: float = math.inf) -> GoalProgress:
        claim, stack = self._claim, self._stack
        stack.cells[0], stack.is_open[0] = goal.cell, goal.is_open
        stack.facts[0] = goal[3:-1]
        stack.lowest[:], stack.settled[0] = math.inf, 0
        splits_inputs = goal.method is SplitMethod.INPUTS
        most_splits = min(24 * claim.network.inputs, 400) if splits_inputs else 0
        # The kernel does not count its work, so guess how many cells fit before the pause.
        depth = share_of_window(self._window, len(claim.net.layers))
        rebound_work, cell_work = 8e-11 * claim.size * depth, 0.02 / self._most_cells
        cell_work += 4e-6 * len(claim.net.layers) * claim.network.has_decisions  # thin layers
        # Each sub-step of a plant takes a pass for its few states, through many thin layers.
        substeps = periods_and_substeps(claim.network)[1]
        cell_work += 1e-8 * substeps * len(claim.net.units) * depth
        unstable = np.count_nonzero((goal.cell[:, u.LOWER] < 0) & (goal.cell[:, u.UPPER] > 0))
        affordable = int(max(pause, 0) / (cell_work + unstable * rebound_work / 2))
        most_cells = min(affordable, self._most_cells) + 1
        # A cost of next to nothing leaves a linear problem, but no LP takes curves or balls.
        least_cost = 1e-3 * (claim.network.is_piecewise_linear and not claim.region.ball)
        by_range = claim.network.has_factors or claim.network.has_decisions
        plan = _Plan(
            most_cells,
            most_splits,
            least_cost,
            self._window,
            self._blown,
            by_range,
            *self._last_curves,
            _first_readers(claim.network),
            self._goes_first,
            _MOST_MISSES * bool(substeps),
        )
        network, extras = claim.network, None
        if network.is_quantised or network.has_decisions or len(self._operands):
            decisions = np.flatnonzero(claim.net.units[:, t.SMOOTH] == t.JUMP)
            for_decisions = decisions, np.zeros(len(claim.net.units), np.bool_)
            quantisers = input_quantisers(network)
            extras = _Extras(network.is_quantised, quantisers, self._operands, *for_decisions)
        with until(deadline, self._scratch[0]):
            reason, left, seen = explore(
                self._net, claim.wary_table, stack, *self._scratch, self._buffer, plan, extras
            )
        goals = [
            CellGoal(stack.cells[n].copy(), stack.is_open[n].copy(), SplitMethod.INPUTS, *facts)
            for n, facts in reversed(list(enumerate(stack.facts[:left].tolist())))
        ]
        if reason == _STALLED:
            goals[0] = goals[0]._replace(method=SplitMethod.UNITS)
        point, slack = stack.lowest[:-1].copy(), float(stack.lowest[-1])
        steps = proof_buffer.take_proof(self._buffer)
        if reason == _TIED:
            closing, left_open = deciding.refute_at_tie(claim, goals[0])
            steps, is_closed = c.join([steps, *closing]), not left_open.any()
            goals[:1] = [] if is_closed else [goals[0]._replace(is_open=left_open)]
        if reason == _TOUCHING:
            closing, rest = ties.refute_touching(claim, goals[0])
            steps, goals[:1] = c.join([steps, *closing]), [rest] * bool(rest.is_open.any())
        rebounds = int(np.bitwise_count(steps.hints & 0b10101010).sum())
        work = 5e-5 + seen * cell_work + rebounds * rebound_work
        work += 2e-5 * len(claim.net.units) * (reason in (_TIED, _TOUCHING))
        stalls = int(reason == _STALLED and splits_inputs)
        progress = GoalProgress(steps, goals, seen, work, None, slack, stalls=stalls)
        progress.point = point if slack < math.inf else None
        if reason >= _OUT_OF_RANGE:
            progress.is_stuck, progress.out_of_range = True, reason - _OUT_OF_RANGE
            box = input_box(goals[0].cell, claim.network.inputs)
            progress.point = np.clip(box, -1e300, 1e300).mean(axis=1)
        return progress


def _without_idle_factors(claim: FlatClaim) -> tuple[Net, Integers]:
    """The tables, with factors that need no narrowing as plain linear units; and the operands of
    the products that are not linear."""
    if not claim.network.has_products:
        return claim.net, np.zeros(0, np.int64)
    cell = claim.first_cell()
    is_idle, operands = factor_roles(
        claim.network, cell[:, u.UPPER] - cell[:, u.LOWER], cell[:, u.MASS]
    )
    settings = claim.is_rounded, claim.function_error, claim.error_allowance
    net = _with_plain_units(claim.network, settings, is_idle.tobytes())
    return net._replace(sets=claim.net.sets), operands


@lru_cache(maxsize=2)
def _with_plain_units(
    network: Network, settings: tuple[bool, Fraction, float], is_plain: bytes
) -> Net:
    net = t.flatten_network(network, *settings)
    if any(is_plain):
        net = net._replace(units=net.units.copy())
        net.units[np.frombuffer(is_plain, np.bool_), t.ROLE] = 0
    return net


@lru_cache(maxsize=2)
def _first_readers(network: Network) -> Integers:
    """For each input, a layer before which none reads it. Splitting a late input of a sequence
    leaves the bounds of all earlier times as they were."""
    firsts = np.zeros(network.inputs, np.int64)
    for k, layer in reversed(list(enumerate(network.layers))):
        if 0 in layer.sources:
            read = network.columns(layer)
            if isinstance(layer.map, Sparse):
                read = read[layer.map.columns[layer.map.values != 0]]
            firsts[read[read < network.inputs]] = k
    return firsts


def _last_curves(network: Network) -> tuple[int, int]:
    """The first unit and the end of the last nonlinear layer, if it is a few smooth units."""
    for source, layer in reversed(list(enumerate(network.layers, start=1))):
        if layer.is_product or not layer.curve.is_linear:
            is_smooth = not (layer.curve.is_rational or layer.curve.is_linear)
            is_cut = is_smooth and layer.units <= _MOST_LAST_CURVES
            return network.starts[source], network.starts[source + is_cut]
    return 0, 0
