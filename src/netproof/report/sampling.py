"""Quick, rounded runs of a network, to choose and to draw a slice. They prove nothing."""

import numpy as np

from netproof.model.maps import Numbers, Sparse
from netproof.model.network import Floats, Layer, Network
from netproof.model.specification import Point, Region, Row, Specification
from netproof.model.verdict import Arithmetic
from netproof.report.claim import hull

_MOST_CANDIDATES = 32
_SAMPLES_PER_INPUT = 9
_MOST_PRODUCTS = 2 * 10**9  # for one picture
_PRODUCTS_PER_VARIABLE = 30  # what moving a value about costs
_BLOCK = 2**21  # numbers held at once


def affordable_runs(network: Network) -> int:
    return _MOST_PRODUCTS // (network.products + _PRODUCTS_PER_VARIABLE * network.starts[-1])


@np.errstate(all="ignore")
def sample_outputs(
    network: Network, inputs: Floats, arithmetic: Arithmetic = Arithmetic.REAL
) -> Floats:
    """The outputs [n, outputs], in any order of the sums. Binary64 stands in for the reals."""
    is_single = arithmetic is Arithmetic.FLOAT32 and not network.float32_refusal
    kind = np.float32 if is_single else np.float64
    entries = [layer.map.products for layer in network.layers if isinstance(layer.map, Sparse)]
    rows = max(_BLOCK // max([network.starts[-1], *entries]), 1)
    outputs = np.empty((len(inputs), network.outputs))
    for start in range(0, len(inputs), rows):
        values = [inputs[start : start + rows].T.astype(kind)]
        for layer in network.layers:
            values.append(_run(layer, np.concatenate([values[s] for s in layer.sources]), kind))
        outputs[start : start + rows] = values[-1].T
    return outputs


def _run(layer: Layer, terms: Numbers, kind: type) -> Numbers:
    if layer.larger_of is not None:
        return np.asarray(np.maximum(*terms[layer.larger_of.T]))
    kind = np.float64 if layer.is_exact else kind
    sums = layer.map.apply(terms.astype(kind, copy=False)) + layer.bias.astype(kind)[:, None]
    return layer.curve.values(sums, layer.parameters.T.astype(kind)[:, :, None])


def liveliest_inputs(network: Network, specification: Specification, point: Point) -> list[int]:
    """The two inputs along which the outputs change most, starting from the point."""
    if network.inputs <= 2:
        return list(range(network.inputs))
    lower, upper = hull(specification)
    most = min(max(affordable_runs(network) // _SAMPLES_PER_INPUT, 2), _MOST_CANDIDATES)
    widest = sorted(range(network.inputs), key=lambda i: lower[i] - upper[i])[:most]
    lines = np.tile(np.array(point, dtype=np.float64), (len(widest), _SAMPLES_PER_INPUT, 1))
    with np.errstate(all="ignore"):
        for line, i in zip(lines, widest, strict=True):
            line[:, i] = np.linspace(float(lower[i]), float(upper[i]), _SAMPLES_PER_INPUT)
        outputs = sample_outputs(network, lines.reshape(-1, network.inputs))
        change = np.ptp(outputs.reshape(len(widest), _SAMPLES_PER_INPUT, -1), axis=1).sum(axis=1)
    return sorted(widest[k] for k in np.argsort(-change, kind="stable")[:2])


def sample_slack(
    network: Network, region: Region, arithmetic: Arithmetic, inputs: Floats
) -> Floats:
    """The least slack at each of the inputs in the region's box; NaN where a constraint fails."""
    outputs = sample_outputs(network, inputs, arithmetic)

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
