"""Which operands of products, and arguments of curves, are worth narrowing."""

from functools import lru_cache

import numpy as np

from netproof.checker.claim import Claim
from netproof.model.maps import Floats, Integers, Numbers, Sparse
from netproof.model.network import Network
from netproof.model.products import Products

THIN = 2.0**-24  # of its mass: a factor that is this narrow is as good as constant


@np.errstate(all="ignore")
def factor_roles(network: Network, widths: Floats, masses: Floats) -> tuple[Numbers, Integers]:
    """By variable, whether only products read it, and only to multiply it by constants, as a mask
    or a weight among the inputs does. Such a product is linear however wide the variable is. Then
    the operands of all other products."""
    pairs, is_idle = _pairs_and_factors(network)
    is_idle = is_idle.copy()
    varies = ~(widths <= THIN * masses)[pairs]
    is_idle[pairs[varies[::-1]]] = False
    return is_idle, np.unique(pairs[:, varies.all(axis=0)])


@lru_cache(maxsize=2)
def _pairs_and_factors(network: Network) -> tuple[Integers, Numbers]:
    pairs, is_read_otherwise = [np.zeros((2, 0), np.int64)], np.zeros(len(network.widths), np.bool_)
    for layer in network.layers:
        if isinstance(layer.map, Products):
            pairs.append(network.columns(layer)[layer.map.pairs].reshape(2, -1))
        else:
            is_read_otherwise[list(layer.sources)] = True
    is_factor = np.array([False, *(layer.curve.is_factor for layer in network.layers[:-1]), False])
    return np.hstack(pairs), np.repeat(is_factor & ~is_read_otherwise, network.widths)


def relays(claim: Claim) -> Numbers:
    """By variable, whether it is a function of one factor alone. IBP from that factor's bounds is
    then as good as CROWN."""
    return _relays(claim.network)


@lru_cache(maxsize=2)
def _relays(network: Network) -> Numbers:
    is_relay, is_tight = np.zeros((2, network.starts[-1]), np.bool_)
    for source, layer in enumerate(network.layers if network.has_factors else (), start=1):
        if layer.is_exact and isinstance(layer.map, Sparse) and not layer.curve.has_ties:
            (units,) = (np.diff(layer.map.starts) == 1).nonzero()
            read = network.columns(layer)[layer.map.columns[layer.map.starts[units]]]
            is_relay[units + network.starts[source]] = is_tight[read]
        own = slice(*network.starts[source : source + 2])
        is_tight[own] = is_relay[own] | layer.curve.is_factor
    return is_relay
