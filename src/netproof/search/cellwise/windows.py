"""How far back the bounds of a long loop reach. A stable loop forgets its past, so a window loses
little, and keeps the cost linear in the steps."""

from functools import lru_cache

import numpy as np

from netproof.checker.fast.tables import fits_tables, flat_size
from netproof.claims.layers import PERIOD, SUBSTEP
from netproof.model.certificate import WINDOW_LIMIT
from netproof.model.network import Network

_WINDOWS = 96, 384, 1536, 6144  # in layers. The first is for loops that can afford no other
_LAYERS_OF_A_STEP = 8  # of the loops for which those were chosen
_MOST_CELL_PRODUCTS = 4e11  # if every unit were unstable
# Past this, a model's own units look back only a few periods. The state still looks far back.
_DEAR_CELL, _INNER_PERIODS = 1.5e10, 3
_MOST_SUBSTEPS = 64  # that count as one period


def windows_for(network: Network) -> list[int]:
    """As targets of TIGHTEN, with 0 for all the way; none if it is no long loop."""
    layers = len(network.layers)
    # A plain RNN has no factors, but half of its layers repeat a map.
    is_loop = network.has_factors or 3 * len({id(a.map) for a in network.layers}) < 2 * layers
    if layers < _WINDOWS[0] or not (is_loop and network.cut_layers and fits_tables(network)):
        return []
    # A plant in continuous time has many more layers to a period, but forgets no sooner.
    (periods, substeps), work = periods_and_substeps(network), cell_products(network, 0)
    period = periods and layers / max(periods, substeps / _MOST_SUBSTEPS)
    windows = [round(w * (period / _LAYERS_OF_A_STEP or 1)) for w in _WINDOWS]
    windows = [w for w in windows if 2 * w <= layers and work * w / layers <= _MOST_CELL_PRODUCTS]
    # Cut layers this far apart, as in stacked recurrent layers, leave a window nothing to save.
    if 2 * np.diff([0, *network.cut_layers]).max() > layers:
        windows = []
    windows = windows[1:] or windows * (work > _MOST_CELL_PRODUCTS)
    windows += [0] * (work <= _MOST_CELL_PRODUCTS or bool(period and not windows))
    inner = min(round(_INNER_PERIODS * period), 2**31 // WINDOW_LIMIT - 1)
    if period and 4 * inner < layers and cell_products(network, windows[0]) > _DEAR_CELL:
        return [*(w + inner * WINDOW_LIMIT for w in windows), *windows]
    return windows


@lru_cache(maxsize=2)
def periods_and_substeps(network: Network) -> tuple[int, int]:
    """Of a loop in continuous time, and otherwise 0."""
    first, later = (sum(a.node == name for a in network.layers) for name in (PERIOD, SUBSTEP))
    return first, first + later


def cell_products(network: Network, window: int) -> float:
    """About what one cell takes, if every unit is unstable."""
    return flat_size(network) * network.starts[-1] * share_of_window(window, len(network.layers))


def share_of_window(window: int, layers: int) -> float:
    """About how much of a network a pass goes through. About one pass in five is for factors."""
    inner, outer = divmod(window, WINDOW_LIMIT)
    share = min(outer / layers or 1, 1)
    return min(0.2 * share + inner / layers, share) if inner else share
