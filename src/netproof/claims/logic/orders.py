"""Comparisons of a classifier's own outputs, as rows on the scores that its ending reads.

Over the reals a softmax keeps the order of its scores. In binary32, close scores can tie or swap,
and so can any two whose exponentials underflow. We assume only this of a runtime: a score that is
less than DEPTH below the highest gives a larger output than every score more than GAP below it.

Subtracting the highest score, and for LogSoftmax the logarithm of the sum, rounds a number under
128 by at most 2^-18. That makes 2^-16 for two scores, and leaves 64 last places to each exp.
e^-64 divided by the number of outputs is still a normal number.

After a quantiser, two of n probabilities get different codes if they are more than q apart, where
q is a step and the errors of both, and the lower one does not saturate. With t = e^-gap, they are

    at least (1 - t) / (1 + (n - 1)·t) apart        if the higher score leads all others by the gap;
    at least (1 - t) / (1 + (n - 1)·e^depth) apart  if it is within the depth of the highest.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import filterfalse
from typing import NamedTuple

from netproof.claims.logic.classes import ClassRow, class_claim
from netproof.claims.logic.linear import ONE, ZERO
from netproof.lowering.ending import Ending, Quantiser
from netproof.model.specification import Case, Region, Row, Specification

GAP, DEPTH = Fraction(1, 2**15), Fraction(64)
_GRAIN = 1024  # certificates hash the gap, so it is cut to digits on which all machines agree


class Separation(NamedTuple):
    gap: Fraction
    depth: Fraction  # more than the gap


def after_quantiser(quantiser: Quantiser, width: int, leads_all: bool) -> Separation | None:
    """None if no gap is enough. `leads_all` is the first case above."""
    if not quantiser.kernel_factor or quantiser.greatest < 0.5 / quantiser.step + 1:
        return None  # the lower probability is under a half, and could saturate
    q = 1 / quantiser.kernel_factor + (width + 256) * 2.0**-22
    if leads_all:
        t, depth = (1 - q) / (1 + q * (width - 1)), DEPTH
    else:  # a depth at which the higher probability is at least four times q, and t at least 3/4
        depth = Fraction(
            math.floor(_GRAIN * math.log(max(1 / (4 * q) - 1, 1) / (width - 1))), _GRAIN
        )
        t = 1 - q * (1 + (width - 1) * math.exp(depth))
    if t <= 0:
        return None
    gap = Fraction(math.ceil(-_GRAIN * math.log(t)) + 1, _GRAIN)
    return Separation(gap, depth) if gap < depth else None


class Run(NamedTuple):
    """One run of a model that has an ending."""

    ending: Ending
    scores: tuple[tuple[int, ...], ...]  # each is the sum of these outputs; the last is its own
    moment: int = 0  # its place among a graph's steps or runs
    model: int = 0  # its number among a graph's


class Pair(NamedTuple):
    """Of a row that is met when the first of these outputs is below the second."""

    run: int
    above: int
    below: int


class Orders:
    """The rows of a claim that compare two outputs of one run. Other rows are left as they are."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = runs
        self.scores = {i for run in runs for score in run.scores for i in score}
        self._places = {
            score[-1]: (number, i)
            for number, run in enumerate(runs)
            for i, score in enumerate(run.scores)
        }

    @classmethod
    def of_model(cls, ending: Ending, outputs: int) -> "Orders":
        return cls([Run(ending, tuple((i,) for i in range(outputs)))])

    def pair(self, row: Row) -> Pair | None:
        if len(row.outputs) < 2 or row.inputs or row.constant:
            return None
        (first, factor), (second, _) = row.outputs[-2:]
        a, b = self._places.get(first), self._places.get(second)
        if a is None or b is None or a[0] != b[0]:
            return None
        pair = Pair(a[0], a[1], b[1]) if factor > 0 else Pair(a[0], b[1], a[1])
        expected = tuple((i, c * abs(factor)) for i, c in self._lead(pair, ZERO).outputs)
        return pair if row.outputs == expected else None

    def row_beyond_order(self, cases: Iterable[Case]) -> Row | None:
        """The first that says more of the scores than which of two is larger."""
        rows = {id(row): row for case in cases for row in case}.values()
        reading = (row for row in rows if any(i in self.scores for i, _ in row.outputs))
        return next((row for row in reading if not self.pair(row)), None)

    def sufficient(self, claim: Specification, is_rounded: bool) -> Specification | None:
        """A claim about the scores that implies this one: over the reals and, if `is_rounded`, in
        binary32 too. None if a quantiser is too coarse for there to be one."""
        regions, known = [], dict[int, tuple[Case, ...] | None]()
        for region in claim.regions:
            if (key := id(region.cases)) not in known:
                known[key] = self.sufficient_cases(region.cases, is_rounded)
            if (cases := known[key]) is None:
                return None
            regions.append(replace(region, cases=cases))
        return replace(claim, regions=tuple(regions))

    def without_cycles(self, claim: Specification) -> Specification:
        """Without the cases that put an output below itself, which no values meet. It is the same
        object if there are none."""
        if not any(map(self._is_cycle, claim.cases)):
            return claim
        kept = (tuple(filterfalse(self._is_cycle, region.cases)) for region in claim.regions)
        regions = (replace(r, cases=cases) for r, cases in zip(claim.regions, kept, strict=True))
        return replace(claim, regions=tuple(regions))

    def _is_cycle(self, case: Case) -> bool:
        links = [(pair, row.strict) for row in case if case[1:] and (pair := self.pair(row))]
        for (run, start, first), _ in filter(lambda link: link[1], links):
            reached, waiting = {first}, [first]
            while waiting:
                at = run, waiting.pop()
                new = {pair.below for pair, _ in links if pair[:2] == at} - reached
                reached, waiting = reached | new, waiting + list(new)
            if start in reached:
                return True
        return False

    def with_ties_won(self, claim: Specification) -> Specification:
        """Where only an argmax is given, a `class` is also met by a tie that it wins."""
        return replace(claim, regions=tuple(self.as_judged(r) for r in claim.regions))

    def as_judged(self, region: Region) -> Region:
        """Its rows, to be read on the values that the model's ending computes. An argmax ranks the
        loser of a tie lower, so a tie breaks `y1 >= y0` unless it is `y1` that wins."""
        stated = class_claim(region, len(self.runs[0].scores))
        of_class = len(region.cases) - len(stated[1]) if stated and stated[0] is None else 0
        cases = tuple(
            tuple(self._judged(row, n < of_class or isinstance(row, ClassRow)) for row in case)
            for n, case in enumerate(region.cases)
        )
        return replace(region, cases=cases)

    def with_lead(self, claim: Specification, lead: Fraction) -> Specification:
        """Each order must be kept by more than this, for hunting counterexamples."""

        def moved(row: Row) -> Row:
            return self._lead(pair, lead) if (pair := self.pair(row)) else row

        regions = (
            replace(r, cases=tuple(tuple(map(moved, case)) for case in r.cases))
            for r in claim.regions
        )
        return replace(claim, regions=tuple(regions))

    def _judged(self, row: Row, may_win: bool = False) -> Row:
        pair = self.pair(row)
        if pair is None or (ending := self.runs[pair.run].ending).gives != "class":
            return row
        wins = (pair.above > pair.below) == ending.last_wins
        return replace(row, strict=wins and (row.strict or may_win))

    def _lead(self, pair: Pair, lead: Fraction) -> Row:
        """It is met where the first score leads the second by at most this."""
        scores = self.runs[pair.run].scores
        terms = [(i, ONE) for i in scores[pair.above]] + [(i, -ONE) for i in scores[pair.below]]
        return Row(tuple(sorted(terms)), (), -lead, strict=False)

    def sufficient_cases(
        self, cases: tuple[Case, ...], is_rounded: bool
    ) -> tuple[Case, ...] | None:
        """As `sufficient`, for the unsafe cases of one region."""
        pairs = [[self.pair(row) for row in case] for case in cases]
        rests: list[Case] = []  # the other rows of each case. Cases that share them go together
        groups: dict[Case, list[set[Pair]]] = {}
        for case, own in zip(cases, pairs, strict=True):
            rests.append(tuple(row for row, pair in zip(case, own, strict=True) if not pair))
            groups.setdefault(rests[-1], []).append(set(filter(None, own)))
        gaps: dict[tuple[Case, int], Fraction] = {}
        sunk: list[Case] = []
        for rest, group in groups.items():
            alone = {pair for case in group if len(case) == 1 for pair in case}
            for number in sorted({pair.run for case in group for pair in case}):
                run = self.runs[number]
                if not run.ending.softmax or not (is_rounded or run.ending.quantiser):
                    continue
                if not (separation := self._separation(number, group, alone)):
                    return None
                gaps[rest, number] = separation.gap
                tops = sorted(self._sunk(number, group, alone))
                sunk += [(*rest, self._lead(pair, -separation.depth)) for pair in tops]
        moved = (
            tuple(
                self._lead(pair, gaps[rest, pair.run])
                if pair and (rest, pair.run) in gaps
                else self._judged(row)
                for row, pair in zip(case, own, strict=True)
            )
            for case, own, rest in zip(cases, pairs, rests, strict=True)
        )
        return (*moved, *sunk)

    def _separation(self, run: int, cases: list[set[Pair]], alone: set[Pair]) -> Separation | None:
        width, quantiser = len(self.runs[run].scores), self.runs[run].ending.quantiser
        if quantiser is None:
            return Separation(GAP, DEPTH)
        leaders = {pair.above for case in cases for pair in case if pair.run == run}
        leads_all = all((run, a, b) in alone for a in leaders for b in range(width) if a != b)
        return after_quantiser(quantiser, width, leads_all)

    def _sunk(self, run: int, cases: list[set[Pair]], alone: set[Pair]) -> Iterator[Pair]:
        """The other way to meet a row: both of its scores lie the depth or more below the highest.
        Gives the upper of the two with each output that could then be the highest."""
        everyone = range(len(self.runs[run].scores))
        tops_left: dict[int, set[int]] = {}
        for case in cases:
            for _, above, below in (pair for pair in case if pair.run == run):
                if above not in tops_left:  # being under some outputs is unsafe in any case
                    tops_left[above] = {top for top in everyone if (run, above, top) not in alone}
                # The highest score cannot meet a row of the same case against one that far below.
                tops = {
                    top
                    for top in tops_left[above] - {above, below}
                    if (run, below, top) not in alone
                    and case.isdisjoint([(run, top, above), (run, top, below)])
                }
                tops_left[above] -= tops
                yield from (Pair(run, above, top) for top in tops)
