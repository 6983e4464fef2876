"""Arithmetic on constants, done while reading where a weight needs it and the result is exact."""

from collections.abc import Callable
from enum import IntEnum

import numpy as np

from netproof.lowering.operation import Array
from netproof.model.errors import InputError

# Takes binary64 operands, and gives the result if it is sure to be exact in that many bits.
ExactOperation = Callable[[Array, Array, int], Array | None]


class Precision(IntEnum):
    """The significant bits that a folded constant may have."""

    NONE = 0
    BINARY32 = 24  # a runtime gets the same numbers, so both verdicts stand
    BINARY64 = 53  # a runtime rounds them, so only the real verdict does


class Constants:
    def __init__(
        self, precision: Precision, allows_products: bool = False, allows_jumps: bool = False
    ) -> None:
        self.allows_jumps = allows_jumps
        self.wanted_jump = False
        self._precision = precision
        self._allows_products = allows_products
        self.wanted_product = False
        self.left_unfolded = False  # so more precision might let the graph be read
        self.widened = False  # a float32 tensor is held as float64, and must not be rounded
        self.has_dequantised = False  # the graph has quantised values or weights

    def require_product(self) -> None:
        """Before a product with constants that are still unfolded, which is the last resort."""
        if not self._allows_products:
            self.wanted_product = True
            raise InputError("it multiplies by constants that were not folded")

    def require_jump(self) -> None:
        """Before a unit step. With more constants folded, the graph may prove continuous."""
        if not self.allows_jumps:
            self.wanted_jump = True
            raise InputError("it jumps")

    def may_fold(self) -> bool:
        """For an operation that never rounds."""
        self.left_unfolded |= self._precision is Precision.NONE
        return self._precision is not Precision.NONE

    def fold(self, operation: ExactOperation, a: Array, b: Array) -> Array | None:
        if self.may_fold() and all(map(_is_ordinary, (a, b))):
            wide = a.astype(np.float64), b.astype(np.float64)
            is_single = a.dtype == b.dtype == np.float32
            result = operation(*wide, Precision.BINARY32) if is_single else None
            if result is not None and (result.astype(np.float32) == result).all():
                return result.astype(np.float32)
            if self._precision is Precision.BINARY64:
                result = operation(*wide, Precision.BINARY64)
                self.widened |= (is_single or self.has_dequantised) and result is not None
                return result
        self.left_unfolded = True
        return None


def result_shape(operation: ExactOperation, a: Array, b: Array) -> tuple[int, ...]:
    """The result's shape or, for a matrix product, one that counts its multiplications."""
    if operation is not exact_matrix_product:
        return np.broadcast_shapes(a.shape, b.shape)
    return *np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *b.shape[-2:]


def _is_ordinary(values: Array) -> bool:
    """Whether binary64 arithmetic on them neither overflows nor underflows."""
    if values.dtype not in (np.float32, np.float64) or not np.isfinite(values).all():
        return False
    return bool((np.abs(np.frexp(values)[1]) < 400).all())


def _odd_parts(values: Array) -> tuple[Array, Array]:
    """Each magnitude as an odd number times a power of two: both of those. A zero gives zeros."""
    fraction, exponent = np.frexp(np.abs(values))
    whole = np.ldexp(fraction, 53).astype(np.int64)
    lowest_bit = whole & -whole
    return whole / np.maximum(lowest_bit, 1), np.ldexp(lowest_bit.astype(np.float64), exponent - 53)


def exact_sum(a: Array, b: Array, _: int) -> Array | None:
    total = np.asarray(a + b)
    return total if ((total - a == b) & (total - b == a)).all() else None


def exact_difference(a: Array, b: Array, bits: int) -> Array | None:
    return exact_sum(a, -b, bits)


def exact_product(a: Array, b: Array, _: int) -> Array | None:
    return np.asarray(a * b) if (_odd_parts(a)[0] * _odd_parts(b)[0] < 2.0**53).all() else None


def exact_quotient(a: Array, b: Array, bits: int) -> Array | None:
    if not b.all():
        return None
    quotient = np.asarray(a / b)
    product = exact_product(quotient, b, bits)
    return quotient if product is not None and (product == a).all() else None


def exact_root(a: Array, _: Array, bits: int) -> Array | None:
    root = np.asarray(np.sqrt(np.abs(a)))
    square = exact_product(root, root, bits)
    return root if square is not None and (square == a).all() else None


def exact_matrix_product(a: Array, b: Array, bits: int) -> Array | None:
    """Exact in any order: every partial sum is a small multiple of one power of two."""
    step = np.prod([_odd_parts(x)[1].min(initial=2.0**400, where=x != 0) for x in (a, b)])
    mass = np.max(np.abs(a) @ np.abs(b), initial=0)
    in_range = bits > Precision.BINARY32 or (step >= 2.0**-149 and mass < 2.0**127)
    return np.asarray(a @ b) if in_range and mass < step * 2.0**bits else None
