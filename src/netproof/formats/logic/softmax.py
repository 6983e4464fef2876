"""Comparisons of a softmax's binary32 outputs, as claims about the scores before it.

Over the reals a softmax keeps the order of its scores. In binary32, close scores can tie or swap,
and so can any two whose exponentials underflow. We assume only this of a runtime: a score that is
less than DEPTH below the highest gives a larger output than every score more than GAP below it.

Subtracting the highest score, and for LogSoftmax the logarithm of the sum, rounds a number under
128 by at most 2^-18. That makes 2^-16 for two scores, and leaves 64 last places to each exp.
e^-64 divided by the number of outputs is still a normal number.
"""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from netproof.formats.logic.linear import ONE
from netproof.model.specification import Case, Region, Row, Specification

GAP, DEPTH = Fraction(1, 2**15), Fraction(64)
Pair = tuple[int, int]  # of a row that is met when the first output is below the second


def row_beyond_order(claim: Specification) -> Row | None:
    """The first that says more than which of two outputs is larger."""
    for row in (row for region in claim.regions for case in region.cases for row in case):
        factors = [factor for _, factor in row.outputs]
        if len(factors) != 2 or factors[0] != -factors[1] or row.inputs or row.constant:
            return row
    return None


def sufficient_on_scores(claim: Specification) -> Specification:
    """A claim about the scores that implies this one, in either arithmetic."""
    regions = (
        replace(region, cases=(*_moved(region, GAP), *_sunk(region, claim.outputs)))
        for region in claim.regions
    )
    return replace(claim, regions=tuple(regions))


def clearly_broken_on_scores(claim: Specification) -> Specification:
    """A weaker claim, whose counterexamples are not near ties."""
    regions = (replace(region, cases=_moved(region, -2 * GAP)) for region in claim.regions)
    return replace(claim, regions=tuple(regions))


def _pair(row: Row) -> Pair:
    (first, factor), (second, _) = row.outputs
    return (first, second) if factor > 0 else (second, first)


def _leads_by_at_most(pair: Pair, lead: Fraction) -> Row:
    return Row(tuple(sorted(zip(pair, (ONE, -ONE), strict=True))), (), -lead, strict=False)


def _moved(region: Region, lead: Fraction) -> tuple[Case, ...]:
    return tuple(
        tuple(_leads_by_at_most(_pair(row), lead) for row in case) for case in region.cases
    )


def _sunk(region: Region, outputs: int) -> Iterator[Case]:
    """The other way to meet a row: both of its scores lie DEPTH or more below the highest."""
    cases = [set(map(_pair, case)) for case in region.cases]
    alone = {pair for case in cases if len(case) == 1 for pair in case}
    tops_left: dict[int, set[int]] = {}
    found: set[Pair] = set()
    for case in cases:
        for above, below in case:
            if above not in tops_left:  # being under some outputs is unsafe in any case
                tops_left[above] = {top for top in range(outputs) if (above, top) not in alone}
            # The highest score cannot meet a row of the same case against one that far below.
            tops = {
                top
                for top in tops_left[above] - {above, below}
                if not ((below, top) in alone or (top, above) in case or (top, below) in case)
            }
            tops_left[above] -= tops
            found |= {(above, top) for top in tops}
    return ((_leads_by_at_most(pair, -DEPTH),) for pair in sorted(found))
