"""A network's outputs at many points, for figures that are measured and not proved."""

import numpy as np

from netproof.api.certify.question import threshold_of
from netproof.model.maps import Floats
from netproof.model.network import Network

_BLOCK = 1024


def outputs_of(network: Network, points: Floats) -> Floats:
    """In binary64, [rows, outputs]."""
    outputs = []
    for block in np.array_split(points, len(points) // _BLOCK + 1):
        values = [block.T]
        for layer in network.layers:
            sums = layer.map.apply(np.vstack([values[source] for source in layer.sources]))
            values.append(layer.curve.values(sums.T + layer.bias, layer.parameters.T).T)
        outputs.append(values[-1].T)
    return np.vstack(outputs)


def chosen(network: Network, outputs: Floats) -> Floats:
    """The class of each row."""
    threshold = threshold_of(network)
    return np.asarray(outputs.argmax(1) if threshold is None else outputs[:, 0] > float(threshold))
