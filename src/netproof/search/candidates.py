"""From a promising point in floats to exact points of the region, for replay."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from netproof.checker.claim import Claim
from netproof.model.maps import Floats, Integers
from netproof.model.rounding import nearest_binary32
from netproof.model.specification import Ball, Point, Region
from netproof.search.input_quantisers import centred
from netproof.search.options import Deadline
from netproof.search.strategy import Findings, Replay

TIE = 1e-12  # a slack this near 0 may be exactly 0, as for a second run with no change


def scatter(box: Floats, count: int, random: np.random.Generator) -> Floats:
    """Random points, many of them on faces of the box, where extremes tend to lie."""
    shares = np.clip(random.uniform(-0.25, 1.25, (count, len(box))), 0, 1)
    box = np.clip(box, -1e300, 1e300)
    return box[:, 0] * (1 - shares) + box[:, 1] * shares


def away_from_zero(box: Floats, point: Floats) -> Floats:
    """The box, with each input that the point has at an end of 0 held at its other end."""
    is_held = (point == 0) & (box == 0).any(axis=1)
    return np.where(is_held[:, None], box.sum(axis=1, keepdims=True), box)


def replay_work(claim: Claim) -> float:
    return 1e-3 + 4e-5 * claim.network.starts[-1] + 3e-7 * claim.network.products


def wide_inputs(box: Floats) -> Integers:
    """The inputs that vary by more than a trifle."""
    widths = np.ptp(np.clip(box, -1e300, 1e300), axis=1)
    return np.flatnonzero(widths > 1e-6 * widths.max())


def middle_of(claim: Claim, i: int, low: float, high: float) -> float:
    """Where to split an input: between two whole numbers, if it is one."""
    middle = low / 2 + high / 2
    return float(np.floor(middle) + 0.5 if claim.sets.is_whole[i] and low < high else middle)


def clamp(region: Region, values: Sequence[float | Fraction]) -> Point:
    """The nearest point of the box, moved onto whole numbers and towards the ball's centre."""
    ends = zip(values, region.lower, region.upper, strict=True)
    x = [min(max(Fraction(value), low), high) for value, low, high in ends]
    if not region.has_sets:
        return tuple(x)
    for group in region.one_hot:
        chosen = max(group, key=lambda i: (region.lower[i], region.upper[i], x[i]))
        for i in group:
            x[i] = Fraction(i == chosen)
    for i in region.integers:
        x[i] = Fraction(round(x[i]))
    return _drawn_in(region, region.ball, x) if region.ball else tuple(x)


def _drawn_in(region: Region, ball: Ball, x: list[Fraction]) -> Point:
    """Along the line to the centre, by binary32 numbers. Whole numbers stay if they leave any room,
    and otherwise round towards the centre."""
    if (size := ball.size_of(x)) <= 1:
        return tuple(x)
    centre, whole, moved = region.centre, set(region.integers), list(x)
    taken = ball.size_of([x[i] if i in whole else c for i, c in enumerate(centre)])
    stay, taken = (whole, taken) if taken <= 1 else (set(), Fraction(0))
    for room in 2.0**-22, 2.0**-16, 2.0**-10, 2.0**-4, 0.5, 1.0:
        share = Fraction((1 - room) * float((1 - taken) / (size - taken)) ** (1 / ball.norm))
        for i in (i for i in ball.inputs if i not in stay):
            step = share * (x[i] - centre[i])
            value = _single(centre[i] + step) if step and i not in whole else centre[i] + int(step)
            moved[i] = min(max(value, region.lower[i]), region.upper[i])
        if ball.size_of(moved) <= 1:
            break
    return tuple(moved)


def _single(value: Fraction) -> Fraction:
    return Fraction(rounded) if abs(rounded := nearest_binary32(value)) < np.inf else value


def exact_points_near(region: Region, point: Floats, deadline: Deadline) -> Iterator[Point]:
    """Best first: a binary32 point in the box; one that rounds to the nearest; the point itself."""
    with np.errstate(over="ignore"):
        singles = np.nan_to_num(point.astype(np.float32))
    rounded = clamp(region, singles.tolist())
    inward = np.array([(x > s) - (x < s) for x, s in zip(rounded, singles.tolist(), strict=True)])
    singles = np.where(
        inward == 0, singles, np.nextafter(singles, np.float32(3e38) * inward, dtype=np.float32)
    )
    yield (inside := clamp(region, singles.tolist()))
    itself = clamp(region, point.tolist())
    yield from (x for x in dict.fromkeys([rounded, itself]) if x != inside)
    if region.constraints and not region.contains(itself):
        from netproof.search.inner_points import point_within

        ends = list(zip(itself, region.lower, region.upper, strict=True))
        for reach in (Fraction(1, 2**30), Fraction(1, 2**15)):
            lower = tuple(max(x - reach * (high - low), low) for x, low, high in ends)
            upper = tuple(min(x + reach * (high - low), high) for x, low, high in ends)
            if within := point_within(region, lower, upper, deadline):
                yield within


def confirm_near(claim: Claim, point: Floats, replay: Replay, deadline: Deadline) -> Findings:
    """Counterexamples at or beside the point; empty unless one is in a claimed arithmetic."""
    best: Findings = {}
    # A point that is far from ties has the same codes in every runtime.
    middles = [centred(claim.network, claim.box, point)] if claim.network.is_quantised else []
    for x in (x for p in (*middles, point) for x in exact_points_near(claim.region, p, deadline)):
        found = replay(claim, x)
        if claim.arithmetics <= found.keys():
            return found
        best = found | best
    return best if claim.arithmetics & best.keys() else {}
