"""Turning a promising point into a counterexample that has been confirmed exactly."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from netproof.arithmetic.binary32 import run_reference
from netproof.arithmetic.exact import enclose
from netproof.arithmetic.rounding import nearest_binary32
from netproof.checker.claim import Claim
from netproof.formats.runtime import run_native
from netproof.model.errors import InputError
from netproof.model.network import Floats, Network
from netproof.model.specification import Point, Region, Row
from netproof.model.verdict import Arithmetic, Counterexample
from netproof.search.goals import Findings

Singles = NDArray[np.float32]
Ranges = Sequence[tuple[Fraction, Fraction]]
Runner = Callable[[Network, Singles], Singles]
_UNNUMBERED = -1  # the caller knows the region's place


def _worst_outputs(row: Row, ranges: Ranges) -> list[Fraction]:
    worst = [low for low, _ in ranges]
    for i, coefficient in row.outputs:
        worst[i] = ranges[i][coefficient > 0]
    return worst


def largest_value(row: Row, x: Point, ranges: Ranges) -> Fraction:
    return row.value(x, _worst_outputs(row, ranges))


def violation_over_the_reals(network: Network, region: Region, x: Point) -> Counterexample | None:
    ranges = enclose(network, x)
    if any(all(r.is_met(x, _worst_outputs(r, ranges)) for r in case) for case in region.cases):
        output = tuple((low + high) / 2 for low, high in ranges)
        return Counterexample(_UNNUMBERED, x, output, "exact arithmetic")
    return None


def violation_in_binary32(
    network: Network, region: Region, x: Point, runner: Runner = run_reference
) -> Counterexample | None:
    if network.float32_refusal:
        return None
    outputs = runner(network, np.array([list(map(nearest_binary32, x))], np.float32))[0].tolist()
    if runner is run_reference and network.onnx and any(map(math.isnan, outputs)):
        # The graph may drop an overflowed value that our dense layer multiplies by 0.
        with suppress(InputError):
            return violation_in_binary32(network, region, x, run_native)
        return None
    y = tuple(Fraction(value) if math.isfinite(value) else value for value in outputs)
    exact = [value for value in y if isinstance(value, Fraction)]
    if len(exact) < len(y) or region.is_unsafe(x, exact):
        name = "the reference order" if runner is run_reference else "onnxruntime"
        return Counterexample(_UNNUMBERED, x, y, name)
    return None


def replay(claim: Claim, x: Point) -> Findings:
    """Each arithmetic in which the point is a counterexample, whether claimed or not."""
    if not claim.region.contains(x):
        return {}
    found = {
        Arithmetic.REAL: violation_over_the_reals(claim.network, claim.region, x),
        Arithmetic.FLOAT32: violation_in_binary32(claim.network, claim.region, x),
    }
    return {arithmetic: example for arithmetic, example in found.items() if example}


def clamp(region: Region, values: Sequence[float]) -> Point:
    ends = zip(values, region.lower, region.upper, strict=True)
    return tuple(min(max(Fraction(value), low), high) for value, low, high in ends)


def exact_points_near(region: Region, point: Floats, deadline: float) -> Iterator[Point]:
    """Best first: a binary32 point in the box; one that rounds to the nearest; the point itself."""
    with np.errstate(over="ignore"):
        singles = np.nan_to_num(point.astype(np.float32))
    rounded = clamp(region, singles.tolist())
    inward = np.array([(x > s) - (x < s) for x, s in zip(rounded, singles.tolist(), strict=True)])
    singles = np.where(
        inward == 0, singles, np.nextafter(singles, np.float32(3e38) * inward, dtype=np.float32)
    )
    itself = clamp(region, point.tolist())
    yield from dict.fromkeys([clamp(region, singles.tolist()), rounded, itself])
    if not region.contains(itself):
        from netproof.search.exact_programme import point_within

        ends = list(zip(itself, region.lower, region.upper, strict=True))
        for reach in (Fraction(1, 2**30), Fraction(1, 2**15)):
            lower = tuple(max(x - reach * (high - low), low) for x, low, high in ends)
            upper = tuple(min(x + reach * (high - low), high) for x, low, high in ends)
            if inside := point_within(region, lower, upper, deadline):
                yield inside


def confirm_near(claim: Claim, point: Floats, deadline: float) -> Findings:
    """Counterexamples at or beside the point; empty unless one is in a claimed arithmetic."""
    best: Findings = {}
    for x in exact_points_near(claim.region, point, deadline):
        found = replay(claim, x)
        if claim.arithmetics <= found.keys():
            return found
        best = found | best
    return best if claim.arithmetics & best.keys() else {}
