"""Quick, rounded runs of a network, to choose and to draw a slice. They prove nothing."""

from dataclasses import replace

import numpy as np

from netproof.arithmetic.binary32 import run_reference
from netproof.model.network import Floats, Layer, Network
from netproof.model.specification import Point, Region, Row, Specification
from netproof.report.claim import hull

_MOST_CANDIDATES = 32
_SAMPLES_PER_INPUT = 9


def sample_outputs(network: Network, inputs: Floats) -> Floats:
    """The outputs [n, outputs] in binary32, to which a float64 model's weights are rounded."""
    rounded = replace(network, layers=tuple(map(_rounded_layer, network.layers)))
    return run_reference(rounded, _rounded(inputs).astype(np.float32)).astype(np.float64)


def _rounded_layer(layer: Layer) -> Layer:
    weights, bias, parameters = map(_rounded, (layer.weights, layer.bias, layer.parameters))
    return replace(layer, weights=weights, bias=bias, parameters=parameters)


def _rounded(values: Floats) -> Floats:
    """Numbers past the range of binary32 go to its ends, so that a divisor stays one."""
    limits = np.finfo(np.float32)
    sizes = np.abs(values).clip(limits.smallest_subnormal, limits.max)
    return np.asarray((np.sign(values) * sizes).astype(np.float32), np.float64)


def liveliest_inputs(network: Network, specification: Specification, point: Point) -> list[int]:
    """The two inputs along which the outputs change most, starting from the point."""
    if network.inputs <= 2:
        return list(range(network.inputs))
    lower, upper = hull(specification)
    widest = sorted(range(network.inputs), key=lambda i: lower[i] - upper[i])[:_MOST_CANDIDATES]
    lines = np.tile(np.array(point, dtype=np.float64), (len(widest), _SAMPLES_PER_INPUT, 1))
    with np.errstate(all="ignore"):
        for line, i in zip(lines, widest, strict=True):
            line[:, i] = np.linspace(float(lower[i]), float(upper[i]), _SAMPLES_PER_INPUT)
        outputs = sample_outputs(network, lines.reshape(-1, network.inputs))
        change = np.ptp(outputs.reshape(len(widest), _SAMPLES_PER_INPUT, -1), axis=1).sum(axis=1)
    return sorted(widest[k] for k in np.argsort(-change, kind="stable")[:2])


def sample_slack(network: Network, region: Region, inputs: Floats) -> Floats:
    """The least slack at each of the inputs in the region's box; NaN where a constraint fails."""
    outputs = sample_outputs(network, inputs)

    def value(row: Row) -> Floats:
        products = [float(c) * outputs[:, i] for i, c in row.outputs]
        products += [float(c) * inputs[:, i] for i, c in row.inputs]
        return sum(products, np.full(len(inputs), float(row.constant)))

    slack = np.full(len(inputs), np.inf)
    with np.errstate(all="ignore"):
        for case in region.cases:
            slack = np.minimum(slack, np.max([*map(value, case)], axis=0, initial=-np.inf))
        for row in region.constraints:
            slack[value(row) > 0] = np.nan
    return slack
