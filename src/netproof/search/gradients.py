"""The slack of every case at a batch of points, and its gradient by backpropagation.

A case's slack is the largest value of its rows, so a point with none above 0 is unsafe.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netproof.checker.claim import Claim
from netproof.model.clock import notice_time
from netproof.model.forward import run_layers
from netproof.model.maps import Floats, Integers, Numbers, Sparse
from netproof.model.network import Network
from netproof.model.products import Products
from netproof.model.rounding import double_below


class ForwardPass(NamedTuple):
    z: list[Numbers]  # by source, [units, points]
    h: list[Numbers]
    rows: Floats  # their values


class Slacks:
    def __init__(self, claim: Claim, cases: Sequence[int] | None = None) -> None:
        """By default, of all the cases."""
        notice_time()
        self.claim, network = claim, claim.network
        cases = range(len(claim.region.cases)) if cases is None else cases
        rows = [row for case in cases for row in claim.rows(case)]
        terms = [[*r.inputs, *((network.inputs + i, c) for i, c in r.outputs)] for r in rows]
        self._rows = Sparse(
            np.clip([double_below(c) for row in terms for _, c in row], -1e30, 1e30),
            np.cumsum([0, *map(len, terms)]),
            np.array([i for row in terms for i, _ in row], np.int64),
            network.inputs + network.outputs,
        )
        self._constants = np.array([[double_below(row.constant)] for row in rows]).reshape(-1, 1)
        self._starts = np.cumsum([0, *(len(claim.rows(case)) for case in cases)])

    def work(self, points: int) -> float:
        """The work of one forward and backward pass."""
        network = self.claim.network
        each = 6e-11 * network.products + 1.5e-8 * (network.starts[-1] + self._rows.products)
        return 1e-4 * len(network.layers) + 3e-10 * network.products + points * each

    def by_case(self, x: Numbers, errors: Sequence[Numbers] = ()) -> tuple[Floats, ForwardPass]:
        """The slacks [cases, points], perhaps with errors added to each source's sums."""
        z, h = run_layers(self.claim.network, x, errors)
        slacks, values = self.at(x, h[-1])
        return slacks, ForwardPass(z, h, values)

    def at(self, x: Numbers, outputs: Numbers) -> tuple[Floats, Floats]:
        """The slacks [cases, points] and the rows' values, for x and outputs [·, points]."""
        values = self._rows.apply(np.vstack([x, outputs]).astype(np.float64)) + self._constants
        values = np.vstack([np.nan_to_num(values, nan=np.inf), np.full((1, x.shape[1]), -np.inf)])
        slacks = np.maximum.reduceat(values, self._starts[:-1])
        slacks[np.diff(self._starts) == 0] = -np.inf
        return slacks, values

    def gradient(self, run: ForwardPass, cases: Integers) -> list[Numbers]:
        """The gradient of each point's case in the z of every source, [units, points]."""
        network, values = self.claim.network, run.rows
        picked = np.zeros(values.shape, run.z[0].dtype)
        spans = zip(self._starts[cases], self._starts[cases + 1], strict=True)
        for n, (first, stop) in enumerate(spans):
            picked[first + values[first : max(stop, first + 1), n].argmax(), n] = 1
        used = np.flatnonzero(picked[:-1].any(axis=1))
        g = np.zeros((self._rows.width, len(cases)), picked.dtype)
        columns, g[columns] = self._rows.transposed(used, picked[used])
        return backpropagate(network, run, g[: network.inputs], g[network.inputs :])


def backpropagate(
    network: Network, run: ForwardPass, on_x: Numbers, on_y: Numbers
) -> list[Numbers]:
    z = run.z
    gradients = [on_x, *[np.zeros((1, 1), on_x.dtype)] * (len(network.layers) - 1), on_y]
    for number, layer in reversed(list(enumerate(network.layers, start=1))):
        notice_time()
        slopes = layer.curve.derivative(z[number], layer.parameters.T[..., None].astype(on_x.dtype))
        gradients[number] = m = np.broadcast_to(gradients[number] * slopes, z[number].shape)
        if isinstance(layer.map, Products):
            columns, g = layer.map.transposed_at(np.vstack([run.h[s] for s in layer.sources]), m)
        else:
            columns, g = layer.map.transposed(np.arange(layer.units), m)
        if len(columns) < layer.map.shape[1]:
            whole = np.zeros((layer.map.shape[1], m.shape[1]), m.dtype)
            whole[columns], g = g, whole
        first = 0
        for source in layer.sources:
            own = g[first : (first := first + network.widths[source])]
            gradients[source] = gradients[source] + own
    return gradients
