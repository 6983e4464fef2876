"""The words in which Lean is given a network, and the networks that it cannot be given."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from netproof.arithmetic.binary32 import has_binary32_weights
from netproof.model.errors import InputError
from netproof.model.network import Activation, Layer, Network


@dataclass(frozen=True)
class Format:
    name: str
    size: int  # in bytes
    unit: int  # one over the least positive number

    def words(self, values: ArrayLike) -> list[str]:
        bits = np.asarray(values, dtype=f"f{self.size}").reshape(-1).view(f"u{self.size}")
        return [f"0x{word:0{2 * self.size}x}" for word in bits.tolist()]

    def units(self, value: float) -> int:
        top, bottom = value.as_integer_ratio()
        return top * (self.unit // bottom)


BINARY32 = Format("binary32", 4, 2**149)
BINARY64 = Format("binary64", 8, 2**1074)


def format_of(network: Network) -> Format:
    return BINARY32 if has_binary32_weights(network) else BINARY64


def require_piecewise_linear(network: Network) -> None:
    for number, layer in enumerate(network.layers, start=1):
        if refusal := _refusal(layer):
            place = f"layer {number}" + f", from {layer.node}," * bool(layer.node)
            raise InputError(
                f"{place} {refusal}; `netproof verify` proves this network without Lean"
            )


def _refusal(layer: Layer) -> str | None:
    if layer.is_product or layer.curve.is_factor:
        return "is part of a product of two computed values, which Lean does not take"
    if layer.curve.is_approximated or layer.activation not in tuple(Activation):
        return (
            f"uses {layer.activation}, which is not among the piecewise-linear activations "
            "that Lean takes"
        )
    if layer.is_exact:
        return "is part of a maximum or a max pool, or another exact step, which Lean does not take"
    return None
