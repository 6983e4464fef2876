"""The quantisers that read one input each, and so lay a grid over the region."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from netproof.model.curves.quantise import LEAST, STEP, TAIL
from netproof.model.maps import Floats, Integers
from netproof.model.network import Network


class InputQuantisers(NamedTuple):
    """Arrays [inputs]. An input's first quantiser has `z = scale·x + offset`, but for rounding."""

    variable: Integers  # -1 if it has none
    scale: Floats
    offset: Floats
    step: Floats

    @property
    def pitch(self) -> Floats:
        """Of the grid, along each input; 0 where there is none."""
        return np.asarray(np.abs(self.step / self.scale))


@lru_cache(maxsize=4)
def input_quantisers(network: Network) -> InputQuantisers:
    count = network.inputs
    quantisers = InputQuantisers(
        np.full(count, -1), np.ones(count), np.zeros(count), np.zeros(count)
    )
    if not network.is_quantised:
        return quantisers
    origin, (scale, offset) = np.full(network.starts[-1], -1), np.zeros((2, network.starts[-1]))
    origin[:count], scale[:count], linear = np.arange(count), 1, {0}
    for source, layer in enumerate(network.layers, start=1):
        is_plain = (layer.curve.is_linear or layer.curve.is_stepped) and not layer.is_product
        if linear.isdisjoint(layer.sources) or not is_plain:
            continue
        rows = layer.map.rows(units := np.flatnonzero(layer.map.terms == 1))
        is_used = rows.values != 0
        read, weights = network.columns(layer)[rows.columns[is_used]], rows.values[is_used]
        units, read, weights = (column[scale[read] != 0] for column in (units, read, weights))
        own, line = network.starts[source] + units, weights * [scale[read], offset[read]]
        line[1] += layer.bias[units]
        if layer.curve.is_stepped:
            is_first = quantisers.variable[origin[read]] < 0
            for column, values in zip(
                quantisers, (own, *line, layer.parameters[units, STEP]), strict=True
            ):
                column[origin[read][is_first]] = values[is_first]
        elif len(units):
            slopes = layer.curve.derivative(np.zeros(layer.units), layer.parameters.T)[units]
            origin[own], (scale[own], offset[own]) = origin[read], line * slopes
            linear.add(source)
    return quantisers


@lru_cache(maxsize=4)
def stopping_places(network: Network) -> Integers:
    """The quantisers at which a bound loses nothing by stopping, as the inputs go nowhere else."""
    variables = input_quantisers(network).variable
    source = int(np.searchsorted(network.starts, variables[0], "right")) - 1
    is_whole = variables.min() >= 0 and network.widths[source] == len(set(variables.tolist()))
    is_only_way = all(min(layer.sources) >= source for layer in network.layers[source:])
    is_apart = is_whole and variables.max() < network.starts[source + 1] and is_only_way
    return variables if is_apart and variables.min() >= network.starts[source] else variables[:0]


def middles(network: Network, box: Floats) -> Floats:
    """[2, inputs]: the smallest box whose ends are as far inside the same codes as can be. Every
    input must have a quantiser, and all in one layer."""
    variables, scale, offset, step = input_quantisers(network)
    source = int(np.searchsorted(network.starts, variables[0], "right")) - 1
    ends = network.layers[source - 1].parameters[variables - network.starts[source], LEAST:TAIL].T
    lowest, highest = np.sort((ends * step - offset) / scale, axis=0)
    return centred(network, box, box.T.clip(lowest, highest))


def centred(network: Network, box: Floats, points: Floats) -> Floats:
    """Points [..., inputs] with the same codes, as far from any tie as the box allows."""
    _, scale, offset, step = input_quantisers(network)
    with np.errstate(all="ignore"):
        middles = (np.rint((points * scale + offset) / step) * step - offset) / scale
    return np.asarray(np.clip(np.where(step > 0, middles, points), box[:, 0], box[:, 1]))
