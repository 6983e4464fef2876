"""The proof obligations of a certificate: one for each region, in a set of arithmetics."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from netproof.checker.sets import InputSets, input_sets
from netproof.model.binary32 import has_binary32_weights
from netproof.model.certificate import EVERY_CASE, Certificate, Part, Steps
from netproof.model.maps import Floats, Integers
from netproof.model.network import Network
from netproof.model.rounding import double_above, double_below, nearest_binary32s
from netproof.model.specification import Region, Row, Specification
from netproof.model.verdict import Arithmetic

OUT_OF_RANGE = "values may overflow or be undefined"


class Rejected(Exception):
    """The certificate does not prove the claim."""


@dataclass(frozen=True, eq=False)
class Claim:
    """One obligation: no execution from the region, in these arithmetics, meets a case."""

    network: Network
    region: Region
    arithmetics: frozenset[Arithmetic]
    function_error: Fraction
    error_allowance: float  # the relative allowance for the checker's own rounding: see rule.py

    @property
    def is_rounded(self) -> bool:
        return Arithmetic.FLOAT32 in self.arithmetics

    @property
    def rounds_inputs(self) -> bool:
        return self.is_rounded and self.network.rounds_inputs

    @cached_property
    def box(self) -> Floats:
        """[inputs, 2]. Rounding is monotone, so rounded points lie between the rounded ends."""
        lower, upper, boxes = self.region.lower, self.region.upper, []
        if Arithmetic.REAL in self.arithmetics or not self.rounds_inputs:
            boxes.append([list(map(double_below, lower)), list(map(double_above, upper))])
        if self.rounds_inputs:
            boxes.append([nearest_binary32s(ends).tolist() for ends in (lower, upper)])
        lows, highs = np.swapaxes(boxes, 0, 1)
        return np.column_stack([lows.min(axis=0), highs.max(axis=0)])

    @cached_property
    def sets(self) -> InputSets:
        return input_sets(self.region, self.rounds_inputs)

    @cached_property
    def starts(self) -> Integers:
        return np.array(self.network.starts)

    def rows(self, case: int) -> tuple[Row, ...]:
        return self.region.constraints + (() if case == EVERY_CASE else self.region.cases[case])

    def terms(self, row: Row) -> list[tuple[int, Fraction]]:
        """The row's coefficients, by variable."""
        first_output = self.network.starts[-2]
        return [*row.inputs, *((first_output + i, c) for i, c in row.outputs)]

    def constant(self, row: Row) -> Fraction:
        """The row's constant, lowered so that it stays met when the real point is rounded."""
        constant = row.constant
        for i, coefficient in row.inputs if self.rounds_inputs else ():
            size = max(-self.region.lower[i], self.region.upper[i])
            constant -= abs(coefficient) * (size / 2**24 + Fraction(1, 2**150))
        return constant

    def require(self, condition: object, fault: str = "the proof is malformed") -> None:
        if not (condition is True or np.asarray(condition).all()):
            raise Rejected(f"{fault} in region {self.region.name.removeprefix('region ')}")


def claims(
    network: Network,
    specification: Specification,
    arithmetics: frozenset[Arithmetic],
    function_error: Fraction,
) -> Iterator[Claim]:
    regions = specification.regions
    sizes = (len(r.constraints) + max(map(len, r.cases), default=0) for r in regions)
    pairs = sum(layer.map.products for layer in network.layers if layer.is_product)
    error_allowance = (2 * (network.starts[-1] + pairs + max(sizes, default=0)) + 16) * 2.0**-49
    return (
        Claim(network, region, arithmetics, function_error, error_allowance) for region in regions
    )


def claim_on(
    network: Network,
    region: Region,
    arithmetics: Iterable[Arithmetic],
    error: Fraction = Fraction(0),
) -> Claim:
    """For one region by itself. `error` is the function error."""
    alone = Specification(network.inputs, network.outputs, (region,))
    return next(claims(network, alone, frozenset(arithmetics), error))


def obligations(
    network: Network, specification: Specification, certificate: Certificate, least_error: Fraction
) -> dict[Part, Iterator[tuple[Claim, Steps]]]:
    """By part, each claim with its proof. If those pass, the part's arithmetics are proved."""
    digest = certificate.network_digest
    if digest != network.digest and digest != (network.dense_digest or network.digest):
        raise Rejected("it was made for another network")
    if certificate.specification_digest != specification.digest:
        raise Rejected("it was made for another specification")
    if (specification.inputs, specification.outputs) != (network.inputs, network.outputs):
        raise Rejected("the specification's sizes do not fit the network")
    if not certificate.parts:
        raise Rejected("it claims nothing")
    by_part: dict[Part, Iterator[tuple[Claim, Steps]]] = {}
    for part in certificate.parts:
        arithmetics = frozenset(map(Arithmetic, part.arithmetics))
        if not arithmetics or len(part.proofs) != len(specification.regions):
            raise Rejected("it does not have one proof for each region")
        if Arithmetic.FLOAT32 in arithmetics:
            if not has_binary32_weights(network):
                raise Rejected("it claims float32, which this model has no verdict for")
            if network.is_smooth and certificate.function_error < least_error:
                raise Rejected("it assumes more accurate functions than --function-error does")
        regions = claims(network, specification, arithmetics, abs(certificate.function_error))
        by_part[part] = zip(regions, part.proofs, strict=True)
    return by_part
