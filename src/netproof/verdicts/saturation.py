"""Ruling out that a pair of an integer kernel's products saturates at 16 bits.

The bounds on each kernel's operands take the earlier kernels to be exact, which follows for each in
turn. `formats/onnx/quantised/pairs.py` says which products form a pair.
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from netproof.checker.cell import Cell, first_cell, is_in_range
from netproof.model.maps import NOTHING, Floats
from netproof.model.network import Network
from netproof.model.reading import PairedProducts
from netproof.model.specification import Point
from netproof.verdicts.budget import claim_on_box, tight_cell

Box = tuple[Point, Point]
_MOST_BOXES = 256  # that are bounded one by one, if their hull may saturate


def may_saturate(network: Network, boxes: Sequence[Box] | None, error: Fraction) -> bool:
    """Whether that cannot be ruled out on every box of inputs, or with None on all inputs."""
    if (kernels := network.paired_products) is None:
        return True
    if all(_pairs_fit(products, None) for products in kernels):
        return False
    if not boxes:
        return boxes is None
    lowers, uppers = zip(*boxes, strict=True)
    hull = tuple(map(min, zip(*lowers, strict=True))), tuple(map(max, zip(*uppers, strict=True)))
    if _is_exact_on(network, hull, error):
        return False
    is_few = 1 < len(boxes) <= _MOST_BOXES
    return not (is_few and all(_is_exact_on(network, box, error) for box in boxes))


@np.errstate(all="ignore")
def _is_exact_on(network: Network, box: Box, error: Fraction) -> bool:
    claim = claim_on_box(network, *box, error)
    return any(
        all(_pairs_fit(products, cell) for products in network.paired_products or ())
        for cell in (bound(claim) for bound in (first_cell, tight_cell))
        if cell is not None and is_in_range(claim, cell)
    )


def _pairs_fit(products: PairedProducts, cell: Cell | None) -> bool:
    """Codes and their products are whole numbers, so binary64 is exact here."""
    weights = products.weights.astype(np.float64)
    repeats = weights.shape[2] // products.operands.shape[1]
    ends = [weights * np.tile(codes, repeats)[:, None] for codes in _code_range(products, cell)]
    firsts = np.arange(0, weights.shape[2], 2)
    least, most = (
        np.add.reduceat(pick(*ends), firsts, axis=2) for pick in (np.minimum, np.maximum)
    )
    return bool(least.min() >= -(2**15) and most.max() < 2**15)


def _code_range(products: PairedProducts, cell: Cell | None) -> tuple[Floats, Floats]:
    """The least and the greatest uint8 code of each channel: [groups, channels]."""
    variables, zero = products.operands, products.zero
    least, most = np.zeros(variables.shape), np.full(variables.shape, 255.0)
    if cell is not None:
        # A value is within a rounding of its code's, so the nearest code is right.
        codes = np.rint(
            np.array([cell.lowest[variables], cell.highest[variables]]) / products.scale
        )
        least, most = np.where(variables == NOTHING, [least, most], np.clip(codes + zero, 0, 255))
    if products.is_padded:
        least, most = np.minimum(least, zero), np.maximum(most, zero)
    return least.min(axis=2), most.max(axis=2)
