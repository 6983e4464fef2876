"""The part of the loss that comes from a claim with terms, or about two runs.

A probe is a point of the claim's graph, so for two runs it is a pair. Its slack is that of the
claim's own terms there. To that is added a share of what `DifferenceBound` loses against the pair's
true difference. With no share this is adversarial training, which costs the least accuracy but may
leave a proof that needs many cells. With all of it, a monotone network is so unit by unit, and its
proof needs no split.
"""

from typing import NamedTuple

import numpy as np

from netproof.analyses.traces import Trace
from netproof.model.maps import Floats, Integers, Numbers
from netproof.model.verdict import Counterexample
from netproof.training.cases import cases_of
from netproof.training.claim import TrainingClaim
from netproof.training.differences import DifferenceBound
from netproof.training.learner import Trainee
from netproof.training.probes import ProbeBound, Probes
from netproof.training.rounding import RoundingPenalty
from netproof.training.samples import boxes
from netproof.training.scales import Scaling
from netproof.training.shapes import Boxes
from netproof.training.stack import Stack, StackRun
from netproof.training.terms import ClaimTerms

_SMALL_SHARE = 0.1
_GROWING = 0.4  # the part of the first round in which the share grows from 0
_MORE_CAUTION, _MOST_CAUTION = 1.5, 8.0
_NOISE = 1e-6  # of a slack, in binary32
_FOR_ROUNDING = 0.8  # the share of a small slack that is left to binary32
_VAST = 1e12
_SAMPLES = 256  # at which the terms' sizes are measured
_SHARP = 1e-3  # of its deviation: the size of a term that no output enters, so that it is a wall


def probes_for(
    claim: TrainingClaim,
    trainee: Trainee,
    spread: Numbers,
    room: float,
    random: np.random.Generator,
    is_sparing: bool = False,
) -> Probes:
    """`room` is in units of `spread`, the usual size of the scaled outputs."""
    if claim.graph:
        return TermProbes(claim, trainee, spread, room, random, is_sparing)
    dtype = trainee.stack.weights.dtype.type
    cases = cases_of(claim.rows, trainee.inputs, trainee.outputs, spread, dtype)
    return Probes(cases, room, random, is_sparing)


class _Slack(NamedTuple):
    values: Numbers
    at_points: Numbers  # its gradient with the outputs held
    at_outputs: Numbers  # [runs, probes, outputs]
    run: StackRun


class TermProbes(Probes):
    _most_for_a_case = 128  # since one term, such as abs, can fail in several ways

    def __init__(
        self,
        claim: TrainingClaim,
        trainee: Trainee,
        spread: Numbers,
        room: float,
        random: np.random.Generator,
        is_sparing: bool,
    ) -> None:
        assert claim.graph is not None
        stack = trainee.stack
        scale, dtype = Scaling.of_boxes(*boxes(claim.rows)), stack.weights.dtype.type
        self._terms = ClaimTerms(claim.graph, scale, trainee.inputs, trainee.outputs)
        sizes = self._sizes(stack, spread, claim.rows.inputs, random)
        cases = cases_of(claim.rows, scale, Scaling.plain(len(sizes)), sizes, dtype)
        super().__init__(cases, room, random, is_sparing)
        self._enough = np.full(self._drawn, room / 2)  # the slack at which a probe is idle
        self._first_change, self._done = claim.first_run.inputs, 0.0
        self._two_sided = _two_sided_changes(claim, self._terms)
        is_loose = trainee.is_given or claim.has_premises or self._two_sided.any()
        self._share = _SMALL_SHARE if is_loose else 1.0
        self._can_round = True  # whether the claim leaves any room for binary32
        self._caution = 1.0  # how much looser than ours the verifier's bound is taken to be
        self._hulls = self._hulls_of(*(scale.scaled(e).astype(dtype) for e in boxes(claim.rows)))
        self._rounding = RoundingPenalty(trainee, self._hulls)

    def ask_for_more(self, needs_bound: bool = False) -> None:
        super().ask_for_more(needs_bound)
        if needs_bound and self._share == 1:
            self._caution = min(self._caution * _MORE_CAUTION, _MOST_CAUTION)
        self._share = min(self._share * (3.2 if needs_bound else 2), 1.0)

    def ask_for_less_rounding(self) -> bool:
        if self._terms.runs != 2:
            return super().ask_for_less_rounding()
        has_share, self._share = self._share < 1, 1.0
        return self._can_round and (self._rounding.ask_for_more() or has_share)

    def finds_fault(self, stack: Stack) -> bool:
        return bool((self.slacks(stack) < -_NOISE).any())

    def step(self, stack: Stack, done: float) -> float:
        self._done = done
        return super().step(stack, done)

    def _point_of(self, found: Counterexample) -> Numbers:
        assert isinstance(found, Trace)
        return self._terms.point_with(found.choices)

    def _sizes(
        self, stack: Stack, spread: Numbers, inputs: int, random: np.random.Generator
    ) -> Floats:
        """How far each term moves, at most, when an output moves by its spread."""
        points = random.uniform(-1, 1, (_SAMPLES, inputs))
        outputs = StackRun(stack, self._terms.entering(points)).outputs
        with np.errstate(all="ignore"):
            terms = self._terms.run(points, outputs + spread * random.normal(size=outputs.shape))
            each = (np.tile(one, (_SAMPLES, 1)) for one in np.eye(terms.values.shape[1]))
            sizes = np.array([np.abs(terms.gradient(at)[1] * spread).max() for at in each])
            deviations = np.nan_to_num(terms.values, posinf=0, neginf=0).std(axis=0)
        return np.where(sizes > 0, sizes, _SHARP * np.where(deviations > 0, deviations, 1))

    def _hulls_of(self, lower: Numbers, upper: Numbers) -> Boxes:
        """For each region, a box around the inputs of all its runs."""
        centre = self._terms.entering((lower + upper) / 2)
        spread = self._terms.entering_spread((upper - lower) / 2)
        low, high = (centre - spread).min(axis=0), (centre + spread).max(axis=0)
        return Boxes((low + high) / 2, (high - low) / 2)

    def _bound(self, stack: Stack, chosen: Integers) -> ProbeBound:
        slack = self._slack(stack, chosen)
        run, at_outputs = slack.run, slack.at_outputs
        if self._terms.runs != 2:
            return ProbeBound(
                slack.values, self._room, lambda at: run.backpropagate(at[:, None] * at_outputs)
            )
        factors = (at_outputs[1] - at_outputs[0]) / 2  # of y' - y in the slack
        share = self._share * min(self._done / _GROWING, 1)
        regions = self._cases.regions[self._owners[chosen]]
        bound = DifferenceBound(stack, self._hulls, regions, self._changes(chosen), factors, run)
        difference = (factors * (run.outputs[1] - run.outputs[0])).sum(axis=1)
        alike = self._rows_at(chosen, self._points[chosen], run.outputs[[0, 0]]).max(axis=1)
        caution = np.where(bound.least < 0, self._caution, 1).astype(factors.dtype)

        def backpropagate(at_least: Numbers) -> None:
            of_difference = share * np.array([-factors, factors])
            run.backpropagate(at_least[:, None] * (at_outputs - of_difference))
            must_move = (alike < 0) | ((alike == 0) & self._can_round)
            bound.backpropagate(share * caution * at_least, must_move)

        reserve, rooms = self._rooms(chosen, alike, np.diff(run.values[0], axis=0)[0])
        self._rounding.step(stack, regions, factors, _FOR_ROUNDING * alike)
        least = slack.values + share * (caution * bound.least - difference) + _NOISE - reserve
        return ProbeBound(least, rooms, backpropagate)

    def _rooms(self, chosen: Integers, alike: Numbers, changes: Numbers) -> tuple[Numbers, Numbers]:
        """The part of each slack that is kept for rounding, and the room to ask for beyond it.

        Where the change is small, `y' >= y - 0.001` can have only the slack `alike` of equal
        outputs. If that is 0, the room is in proportion to the change, unless the change can be
        nothing: then no network is proved in binary32, and units had best all rise on their own.
        """
        sizes = np.minimum(np.abs(changes).max(axis=1), 1)
        self._can_round &= not ((alike == 0) & (sizes < _NOISE)).any()
        reserve = np.where((alike > 0) & (alike < self._first_room), _FOR_ROUNDING * alike, 0)
        rooms = np.select(
            [alike > 0, alike == 0],
            [(alike - reserve) / 2, self._room * sizes * self._can_round],
            np.inf,
        )
        rooms, climbs = np.clip(rooms, _NOISE, self._room), chosen < self._drawn
        self._enough[chosen[climbs]] = (reserve + rooms / 2)[climbs]
        return reserve.astype(changes.dtype), rooms.astype(changes.dtype)

    def _changes(self, chosen: Integers) -> Boxes:
        """Between the runs' inputs: each probe's own, or all that are two-sided."""
        owners, points = self._owners[chosen], self._points[chosen]
        is_free = self._two_sided[self._cases.regions[owners]]
        lower, upper = self._cases.lower[owners], self._cases.upper[owners]
        first, second = self._terms.entering(np.where(is_free, (lower + upper) / 2, points))
        spreads = self._terms.entering_spread(is_free * (upper - lower) / 2)
        return Boxes(second - first, spreads[1] - spreads[0])

    def _descent(self, stack: Stack, chosen: Integers) -> tuple[Numbers, Numbers, Numbers]:
        """Of the probes that have found nothing, every other one keeps its change. A monotone
        claim has its least slack at no change, where there is nothing to find or to learn."""
        slack = self._slack(stack, chosen)
        slopes = slack.at_points + self._terms.at_points(slack.run.at_inputs(slack.at_outputs))
        has_nothing = slack.values + _NOISE > self._enough[chosen]
        slopes[has_nothing & (chosen % 2 == 0), self._first_change :] = 0
        return slack.values, slopes, has_nothing

    def _slack(self, stack: Stack, chosen: Integers) -> _Slack:
        points, rows = self._points[chosen], self._cases.rows(self._owners[chosen])
        run = StackRun(stack, self._terms.entering(points))
        terms = self._terms.run(points, run.outputs)
        values = _defined(rows.at(points[:, None], terms.values[:, None]))
        best = np.arange(len(chosen)), values.argmax(axis=1)
        at_points, at_outputs = terms.gradient(rows.outputs[best])
        if rows.inputs is not None:
            at_points += rows.inputs[best]
        return _Slack(
            values[best].astype(points.dtype), at_points, at_outputs.astype(points.dtype), run
        )

    def _slacks(self, stack: Stack, chosen: Integers, points: Numbers) -> Numbers:
        outputs = StackRun(stack, self._terms.entering(points)).outputs
        return np.asarray(self._rows_at(chosen, points, outputs).max(axis=1), points.dtype)

    def _rows_at(self, chosen: Integers, points: Numbers, outputs: Numbers) -> Numbers:
        terms, rows = self._terms.run(points, outputs), self._cases.rows(self._owners[chosen])
        return _defined(rows.at(points[:, None], terms.values[:, None]))


def _two_sided_changes(claim: TrainingClaim, terms: ClaimTerms) -> Numbers:
    """[regions, the graph's inputs]: the changes of either sign that nothing but the model reads.
    The verifier bounds those all at once, so no single pair stands for them."""
    lower, upper = boxes(claim.rows)
    found = (lower < 0) & (upper > 0) & ~terms.inputs_read
    found[:, : claim.first_run.inputs] = False
    for own, region in zip(found, claim.rows.regions, strict=True):
        rows = [*region.constraints, *(row for case in region.cases for row in case)]
        own[[i for row in rows for i, _ in row.inputs]] = False
    return np.asarray(found)


def _defined(values: Numbers) -> Numbers:
    """Where a term is undefined or vast, there is nothing to learn. `verify` will report it."""
    return np.asarray(np.clip(np.nan_to_num(values, nan=np.inf), -_VAST, _VAST))
