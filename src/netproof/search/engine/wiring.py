"""Every map of a network in one form for kernels, without expanding any.

A *place* is a set of units that read the same variables: a whole dense layer, the channels of a
convolution at one position, or one unit of a sparse map. The weight from a read to a unit is at
the sum of their offsets. A unit that sums products is a place whose reads come in pairs.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netproof.model.convolution import Convolution
from netproof.model.maps import NOTHING, Dense, Integers, Map, Numbers, Sparse
from netproof.model.network import Network
from netproof.model.products import Products
from netproof.search.engine.vectors import LaneSingles

Indices = NDArray[np.int32]


class Wiring(NamedTuple):
    starts: Integers  # the first variable of each source, then the number of variables
    source_of: Indices  # [variables]
    units: Indices  # [variables, 2]: place and offset
    read_starts: Integers  # [places + 1], into the next
    reads: Indices  # [reads, 2]: variable and offset
    weights: LaneSingles
    is_product: NDArray[np.bool_]  # [sources]


class _Places(NamedTuple):
    place: Integers  # by unit
    unit_offset: Integers
    counts: Integers  # of reads, by place
    column: Numbers  # by read
    read_offset: Numbers
    weights: Numbers


@lru_cache(maxsize=2)
@np.errstate(over="ignore")  # a weight past binary32 only spoils the bounds
def wiring_of(network: Network) -> Wiring:
    units, reads = [np.zeros((network.inputs, 2), np.int32)], []
    counts, weights, places, stored = [np.zeros(1, np.int64)], [], 0, 0
    for layer in network.layers:
        own = _places(layer.map)
        units.append(np.column_stack([places + own.place, stored + own.unit_offset]))
        reads.append(np.empty((len(own.column), 2), np.int32))
        reads[-1][:, 0], reads[-1][:, 1] = network.columns(layer)[own.column], own.read_offset
        counts.append(own.counts)
        weights.append(own.weights.astype(np.float32).ravel())
        places, stored = places + len(own.counts), stored + own.weights.size
    return Wiring(
        np.array(network.starts),
        np.repeat(np.arange(len(network.widths), dtype=np.int32), network.widths),
        np.concatenate(units).astype(np.int32),
        np.concatenate(counts).cumsum(),
        np.concatenate(reads),
        np.concatenate(weights),
        np.array([False, *(layer.is_product for layer in network.layers)]),
    )


def _places(weights: Map) -> _Places:
    count, width = weights.shape
    units = np.arange(count)
    if isinstance(weights, Dense):
        columns = np.arange(width)
        return _Places(
            0 * units, units * width, np.array([width]), columns, columns, weights.values
        )
    if isinstance(weights, Products):
        factors = weights.pairs.transpose(1, 2, 0).ravel()
        counts = np.full(count, len(factors) // count)
        return _Places(units, 0 * units, counts, factors, 0 * factors, np.zeros(0))
    if not isinstance(weights, Convolution):
        rows = weights.rows(units)
        entries = np.arange(len(rows.columns))
        return _Places(units, 0 * units, np.diff(rows.starts), rows.columns, entries, rows.values)
    groups, outputs, channels, offsets = weights.values.shape
    windows = weights.windows.T  # [places, offsets]
    plane, place = np.divmod(units, len(windows))
    # [batch, groups, places, offsets, channels]
    reads = weights.columns.astype(np.int32).swapaxes(2, 3)[:, :, windows]
    is_read = np.broadcast_to((windows != NOTHING)[:, :, None], reads.shape)
    terms = np.arange(offsets * channels, dtype=np.int32).reshape(offsets, channels)
    return _Places(
        plane // outputs * len(windows) + place,
        plane % (groups * outputs) * terms.size,
        np.tile((windows != NOTHING).sum(axis=1) * channels, len(reads) * groups),
        reads[is_read],
        np.broadcast_to(terms, reads.shape)[is_read],
        weights.values.swapaxes(2, 3),
    )


@lru_cache(maxsize=2)
def positions_of(network: Network) -> Integers:
    """By variable, where it lies in its image or sequence. Units at one position have the same
    receptive field, so bounding them together keeps a pass narrow."""
    positions = np.zeros(network.starts[-1], np.int64)
    for source, layer in enumerate(network.layers, start=1):
        own, weights = positions[slice(*network.starts[source : source + 2])], layer.map
        if isinstance(weights, Convolution):
            places, planes = weights.windows.shape[1], weights.values[..., 0, 0].size
            plane, place = np.divmod(np.arange(layer.units), places)
            own[:] = plane // planes * places + place
        elif isinstance(weights, Products):
            own[:] = positions[network.columns(layer)[weights.pairs[0, :, 0]]]
        elif isinstance(weights, Sparse):
            np.maximum.at(own, weights.owners, positions[network.columns(layer)[weights.columns]])
    return positions
