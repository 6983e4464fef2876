"""What the direct checker is told of a region: its grid, its precisions and its stages.

Nothing here is trusted. A poor choice can only make Lean reject a proof.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from netproof.checker.claim import Claim
from netproof.checker.sectors import twins_of
from netproof.exporting.lean.derivation import Derivation
from netproof.exporting.lean.models import cases_term
from netproof.exporting.lean.terms import Call, LeanValue, Some, call
from netproof.model.curve import Hinge
from netproof.model.network import Activation, Layer, Network
from netproof.model.smooth import Smooth
from netproof.model.verdict import Arithmetic

SLOPE_UNIT = 2**24
_GRID = 2**160  # finer than the least binary32 number
_LARGEST_ODD_FACTOR = 2**160
_FLIPS = False, True


class Subdivision(NamedTuple):
    """Into how many pieces a smooth curve is cut, at first and then if that fails; and the depth of
    the tree of pieces that its units share."""

    quick: int
    careful: int
    depth: int


COMPILED, IN_KERNEL = Subdivision(48, 512, 24), Subdivision(3, 8, 0)


def grid_for(claim: Claim) -> int:
    """An exactly tight proof needs every number of the claim on the grid."""
    region, factor = claim.region, 1
    numbers = {*region.lower, *region.upper}
    numbers.update(row.constant for rows in (region.constraints, *region.cases) for row in rows)
    for layer in claim.network.layers:
        if layer.activation == Activation.DIVIDE:
            numbers.update(1 / Fraction(divisor) for divisor in set(layer.parameters.flat))
    for bottom in sorted({number.denominator for number in numbers}):
        if (larger := math.lcm(factor, bottom // (bottom & -bottom))) <= _LARGEST_ODD_FACTOR:
            factor = larger
    return _GRID * factor


def plan_term(
    claim: Claim, grid: int, subdivision: Subdivision, derivation: Derivation | None, horizon: int
) -> LeanValue:
    """For a loop, `horizon` is the number of steps that this region is about."""
    network = claim.network
    grain = grid, subdivision.depth, Arithmetic.REAL in claim.arithmetics, claim.is_rounded
    # Compiled numbers are fast up to 63 bits. Pieces are halved no further than their tolerance.
    quick = 30, 28, grid.bit_length() - 25, (subdivision.quick, grid >> 27, False), False
    careful = (
        200,
        200,
        0,
        (subdivision.careful, grid >> (32 if claim.is_rounded else 50), True),
        True,
    )
    stages: list[LeanValue] = [(0, network.inputs, call("stop"), call("stop"), [])]
    for source, layer in enumerate(network.layers, start=1):
        after = [*_sector(network, source)]
        if derivation and source in derivation.rebound:
            units = range(*network.starts[source : source + 2])
            after = [call("narrow", i, flip, (0, [], []), None) for i in units for flip in _FLIPS]
        stages.append((network.starts[source], layer.units, *_hints(layer, grid), after))
    if claim.rounds_inputs:  # the point itself, which rows read
        stages.append((network.starts[-1], network.inputs, call("chord"), call("chord"), []))
    derived: LeanValue = None, 0, 0, 0
    if derivation:
        graph = derivation.variables, network.outputs, cases_term(claim.region.cases)
        derived = Some(graph), horizon, derivation.disturbed, max(derivation.steps - horizon, 0)
    return grain, *derived, (*quick, network.has_domain), (*careful, True), stages


def _hints(layer: Layer, grid: int) -> tuple[Call, Call]:
    """Without the certificate's `STEEP`, and with it."""
    curve = layer.curve
    if isinstance(curve, Hinge):
        return call("left"), call("right")
    if isinstance(curve, Smooth):
        marks = [] if curve.period else curve.marks(layer.parameters[0])
        *marks, spacing = (int(Fraction(mark) * grid) for mark in (*marks, curve.period / 4))
        return (call("smooth", marks, spacing),) * 2
    return call("chord"), call("stop" if curve.is_bridge or curve.is_stepped else "chord")


def _sector(network: Network, source: int) -> Iterator[LeanValue]:
    """The rule stops at once, but in the second layer of a sector, which reads the first."""
    layer, first = network.layers[source - 1], network.starts[source]
    if sector := layer.sector:
        for unit in range(layer.units):
            twins, i = twins_of(network, sector, np.array(unit)).tolist()[:2], first + unit
            stop = first if sector.slope else i - layer.units
            through = [] if sector.slope else [(stop, Some(SLOPE_UNIT), 0)]
            yield call("sector", i, *twins, sector.slope, (stop, through, []))
