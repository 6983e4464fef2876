"""A network's outputs over the reals: exact, or enclosed where they are irrational."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from netproof.model.network import Activation, Layer, Network

Interval = tuple[Fraction, Fraction]
Integers = NDArray[Any]  # of Python's integers, which have no limit

_BITS = 256  # of an irrational value's enclosure
_ZERO = Fraction(0)


def enclose(network: Network, point: Sequence[Fraction]) -> tuple[Interval, ...]:
    """Bounds on each output. They are equal unless a sigmoid, a tanh or a root is involved."""
    if len(point) != network.inputs:
        raise ValueError(f"the network has {network.inputs} inputs, not {len(point)}")
    values = [[(x, x) for x in point]]
    for layer, matrix in zip(network.layers, _integer_matrices(network), strict=True):
        terms = [interval for source in layer.sources for interval in values[source]]
        sums = zip(_sums(*matrix, terms), layer.parameters.tolist(), strict=True)
        values.append([_activate(layer.activation, *z, p) for z, p in sums])
    return tuple(values[-1])


@lru_cache(maxsize=2)
def _integer_matrices(network: Network) -> list[tuple[Integers, int]]:
    return [_integer_matrix(layer) for layer in network.layers]


def _integer_matrix(layer: Layer) -> tuple[Integers, int]:
    """The weights, with the bias as a last column, as integers over one denominator."""
    fractions, exponents = np.frexp(np.column_stack([layer.weights, layer.bias]))
    least = int(exponents.min(initial=0))
    mantissas = np.ldexp(fractions, 53).astype(np.int64).astype(object)
    return mantissas << (exponents - least).astype(object), 1 << (53 - least)


def _sums(matrix: Integers, denominator: int, terms: list[Interval]) -> list[Interval]:
    terms = [*terms, (Fraction(1), Fraction(1))]
    scale = math.lcm(*{end.denominator for interval in terms for end in interval})
    low, high = np.array(
        [[end.numerator * (scale // end.denominator) for end in interval] for interval in terms],
        dtype=object,
    ).T
    nonzero, wide = np.flatnonzero(low), np.flatnonzero(high - low)
    base, denominator = matrix[:, nonzero] @ low[nonzero], denominator * scale
    if not wide.size:
        return [(z := Fraction(total, denominator), z) for total in base]
    spread = matrix[:, wide] * (high - low)[wide]
    ends = base + np.minimum(spread, 0).sum(axis=1), base + np.maximum(spread, 0).sum(axis=1)
    return [
        (Fraction(a, denominator), Fraction(b, denominator)) for a, b in zip(*ends, strict=True)
    ]


def _activate(activation: Activation, low: Fraction, high: Fraction, p: list[float]) -> Interval:
    match activation:
        case Activation.IDENTITY:
            return low, high
        case Activation.RELU:
            return max(low, _ZERO), max(high, _ZERO)
        case Activation.LEAKY_RELU | Activation.ABS:
            slope = Fraction(p[0] if p else -1)
            corners = [low, high, _ZERO] if low < 0 < high else [low, high]
            values = [slope * z if z < 0 else z for z in corners]
        case Activation.CLIP:
            values = [Fraction(p[0] if z < p[0] else p[1] if z > p[1] else z) for z in (low, high)]
        case Activation.DIVIDE:
            values = [z / Fraction(p[0]) for z in (low, high)]
        case Activation.STANDARDISE:
            factors = _inverse_root(Fraction(p[0]) + Fraction(p[1]))
            values = [z * factor for z in (low, high) for factor in factors]
        case Activation.SIGMOID:
            return (1 + _tanh_below(low / 2)) / 2, (1 - _tanh_below(-high / 2)) / 2
        case Activation.TANH:
            return _tanh_below(low), -_tanh_below(-high)
    return min(values), max(values)


def _inverse_root(value: Fraction) -> Interval:
    """Bounds on 1/sqrt(n/d) = sqrt(n·d)/n, equal if it is rational."""
    square = value.numerator * value.denominator << 2 * _BITS
    root, denominator = math.isqrt(square), value.numerator << _BITS
    below, above = Fraction(root, denominator), Fraction(root + 1, denominator)
    if root * root == square:
        return below, below
    # A power of two as the denominator keeps the next layer's common scale short.
    scale = 1 << _BITS + value.numerator.bit_length()
    return Fraction(math.floor(below * scale), scale), Fraction(math.ceil(above * scale), scale)


def _tanh_below(z: Fraction) -> Fraction:
    """A lower bound: tanh rises, and MPFR rounds both the argument and the result down."""
    import gmpy2

    with gmpy2.context(precision=_BITS, round=gmpy2.RoundDown):
        value = gmpy2.tanh(gmpy2.mpfr(gmpy2.mpq(z.numerator, z.denominator)))
    return Fraction(*map(int, value.as_integer_ratio()))
