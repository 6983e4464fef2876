"""The whole inputs that two runs each have their own value of."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from netproof.checker.claim import Claim
from netproof.model.maps import Sparse

_MOST_VALUES = 2000  # that one run can have for all of them together


@lru_cache(maxsize=2)
def compared_inputs(claim: Claim) -> NDArray[np.bool_]:
    """Those of which a layer takes the difference. Until both of a pair are fixed, the bounds on
    the differences of twin units stay wide, however far the other inputs are split."""
    network, region = claim.network, claim.region
    found = np.zeros(network.inputs, np.bool_)
    has_twins = any(layer.sector for layer in network.layers)
    for layer in network.layers if has_twins and region.integers else ():
        if 0 in layer.sources and isinstance(form := layer.map, Sparse):
            read = network.columns(layer)[form.columns]
            is_whole = np.isin(read, region.integers)
            signs = [
                np.isin(form.owners, form.owners[is_whole & (form.values == s)]) for s in (1, -1)
            ]
            found[read[is_whole & signs[0] & signs[1]]] = True
    grouped = {i for group in region.one_hot for i in group}
    sizes = [len(group) for group in region.one_hot if found[group[0]]]
    sizes += [
        int(region.upper[i] - region.lower[i]) + 1
        for i in np.flatnonzero(found)
        if i not in grouped
    ]
    return found & (math.prod(sizes) <= _MOST_VALUES**2)
