"""A model and its regions as values of the types in `Netproof/Statement/`. This is trusted."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise

import numpy as np

from netproof.checker.cell import curve_errors, limit_of, underflow
from netproof.checker.claim import Claim
from netproof.exporting.lean.terms import Call, LeanValue, Some, call
from netproof.exporting.lean.words import BINARY64, Format, format_of
from netproof.model.curves.quantise import TAIL
from netproof.model.errors import InputError
from netproof.model.maps import Floats
from netproof.model.network import Activation, Layer, Network
from netproof.model.products import Products
from netproof.model.specification import Region, Row, Specification

_PIECEWISE: dict[str, str] = {
    **{name: name for name in ("identity", "relu", "abs", "clip", "divide", "standardise")},
    Activation.LEAKY_RELU: "leakyRelu",
}
_OPERATIONS = {
    **{name: name for name in ("sigmoid", "tanh", "power", "quantise")},
    **dict.fromkeys((*_PIECEWISE, "factor", "bridge"), "piecewise"),
    "square": "power",
    "noise": "zero",
}


def require_known_curves(network: Network, specification: Specification) -> None:
    if any(region.has_sets for region in specification.regions):
        raise InputError(
            "Lean does not take whole numbers, categories or balls; `netproof verify` proves this "
            "claim without Lean"
        )
    if network.programs:
        raise InputError(
            "Lean does not take the integer arithmetic of a .tflite model; `netproof verify` "
            "proves it without Lean"
        )
    for number, layer in enumerate(network.layers, start=1):
        curve: str = layer.activation
        if curve == "power" and ((layer.parameters < 0) | (layer.parameters % 1 != 0)).any():
            curve = "a negative or fractional power"
        if curve not in _OPERATIONS:
            place = f"layer {number}" + f", from {layer.node}," * bool(layer.node)
            raise InputError(
                f"{place} uses {curve}, which Lean does not take; "
                "`netproof verify` proves this network without Lean"
            )


def is_plain(network: Network) -> bool:
    """Whether Lean has it as a `Network`, which runs on `Float32` itself, or else as a `Graph`."""
    return network.rounds_inputs and all(
        layer.activation in _PIECEWISE
        and not (layer.is_exact or layer.is_product or layer.rounds_weights)
        for layer in network.layers
    )


def model_term(claim: Claim) -> Call:
    network = claim.network
    if not is_plain(network):
        every = [gate for layer in network.layers for gate in gates(claim, layer)]
        return call("graph", network.inputs, network.outputs, network.rounds_inputs, every)
    words = format_of(network)
    neurons = [
        (reads, activation(layer.activation, p, words), bias, words.bits(weights))
        for layer in network.layers
        for (reads, weights), p, bias in zip(
            _rows(network, layer), layer.parameters, words.bits(layer.bias), strict=True
        )
    ]
    return call("network", words.fields, network.inputs, network.outputs, neurons)


def _rows(network: Network, layer: Layer) -> Iterator[tuple[list[int], Floats]]:
    """What each unit reads, and the weights."""
    rows = layer.map.rows(np.arange(layer.units))
    variables = network.columns(layer)[rows.columns]
    return ((variables[a:b].tolist(), rows.values[a:b]) for a, b in pairwise(rows.starts))


def activation(name: str, parameters: Floats, words: Format) -> Call:
    arguments: list[LeanValue] = words.bits(parameters)
    if name == Activation.CLIP:
        ends = zip(arguments, np.isfinite(parameters), strict=True)
        arguments = [Some(word) if is_finite else None for word, is_finite in ends]
    return call(_PIECEWISE.get(name, "identity"), *arguments)


def gates(claim: Claim, layer: Layer) -> Iterator[LeanValue]:
    sums: list[tuple[LeanValue, LeanValue]]
    if isinstance(layer.map, Products):
        pairs = claim.network.columns(layer)[layer.map.pairs].transpose(1, 2, 0).tolist()
        sums = [([], list(map(tuple, unit))) for unit in pairs]
    else:
        sums = [
            ([term for term in zip(reads, weights.tolist(), strict=True) if term[1]], [])
            for reads, weights in _rows(claim.network, layer)
        ]
    for parts, bias, p in zip(sums, layer.bias.tolist(), layer.parameters, strict=True):
        tail = Fraction(p[TAIL]) if layer.curve.is_stepped else 0
        yield (*parts, Fraction(bias) + tail, _operation(layer, p), _rounding(claim, layer, p))


def _operation(layer: Layer, p: Floats) -> Call:
    match name := _OPERATIONS[layer.activation]:
        case "piecewise":
            return call(name, activation(layer.activation, p, BINARY64))
        case "power":
            return call(name, int(p[0]) if len(p) else 2)
        case "quantise":
            return call(name, float(p[0]), int(p[1]), int(p[2]))
    return call(name)


def _rounding(claim: Claim, layer: Layer, p: Floats) -> Some | None:
    """The budget of docs/trust.md."""
    if layer.is_exact or not claim.is_rounded:
        return None
    tiny, blur = underflow(claim, layer) * 2**24, float(layer.curve.argument_error(p, True))
    errors = map(float, curve_errors(claim, layer))
    return Some((layer.extra_roundings, tiny, blur, limit_of(claim, layer), *errors))


def region_term(region: Region) -> LeanValue:
    box = list(zip(region.lower, region.upper, strict=True))
    return box, list(map(_row, region.constraints)), [list(map(_row, c)) for c in region.cases]


def _row(row: Row) -> LeanValue:
    return list(row.outputs), list(row.inputs), row.constant, row.strict
