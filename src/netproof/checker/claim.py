"""What one proof has to show: one region, in a set of arithmetics."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from netproof.arithmetic.rounding import double_above, double_below, nearest_binary32
from netproof.checker import tables as t
from netproof.checker import units as u
from netproof.checker.rule import new_work
from netproof.checker.steps import tighten
from netproof.model.certificate import hint_bytes
from netproof.model.network import Floats, Network
from netproof.model.specification import Region, Specification
from netproof.model.verdict import Arithmetic


@dataclass(frozen=True)
class Claim:
    network: Network
    region: Region
    arithmetics: frozenset[Arithmetic]
    net: t.Net
    rows: t.Rows

    @property
    def is_rounded(self) -> bool:
        return Arithmetic.FLOAT32 in self.arithmetics

    def first_cell(self) -> Floats:
        """Rounding is monotone, so rounded points lie between the rounded ends of the box."""
        cell = np.zeros((len(self.net.units), u.COLUMNS))
        cell[:, u.LOWER], cell[:, u.UPPER] = -np.inf, np.inf
        lows, highs = [], []
        if Arithmetic.REAL in self.arithmetics:
            lows.append(list(map(double_below, self.region.lower)))
            highs.append(list(map(double_above, self.region.upper)))
        if self.is_rounded:
            lows.append(list(map(nearest_binary32, self.region.lower)))
            highs.append(list(map(nearest_binary32, self.region.upper)))
        cell[: self.network.inputs, u.LOWER] = np.min(lows, axis=0)
        cell[: self.network.inputs, u.UPPER] = np.max(highs, axis=0)
        tighten(self.net, cell, new_work(self.net), np.zeros(hint_bytes(len(cell)), np.uint8))
        return cell

    def stays_in_range(self, first_cell: Floats) -> bool:
        """Whether the checker's error analysis applies and, in binary32, no value can overflow.

        With at most 2^22 roundings gamma is at most 1/3, so no partial sum reaches 2·mass.
        """
        units = self.net.units
        values = first_cell[:, [u.MASS, u.LOWEST, u.HIGHEST]]
        own_factors = units[:, [t.BIAS, t.LEFT, t.RIGHT, t.ABSOLUTE]]
        factors = self.net.weights, self.rows.coefficients, own_factors
        return bool(
            all(np.abs(factor).max(initial=0) <= t.LARGEST for factor in factors)
            and (units[:, t.PRODUCTS] + units[:, t.EXTRA] < 2**22).all()
            and (np.abs(values) <= units[:, [t.LIMIT]]).all()
        )


def claims(
    network: Network,
    specification: Specification,
    arithmetics: frozenset[Arithmetic],
    function_error: Fraction,
) -> Iterator[Claim]:
    regions = specification.regions
    sizes = (len(r.constraints) + max(map(len, r.cases), default=0) for r in regions)
    net = t.flatten_network(network, arithmetics, function_error, max(sizes, default=0))
    for region in regions:
        rows = t.flatten_rows(network, region, Arithmetic.FLOAT32 in arithmetics)
        yield Claim(network, region, arithmetics, net, rows)
