"""The reference order: binary32 evaluation with every product and every sum rounded by itself."""

import numpy as np
from numpy.typing import NDArray

from netproof.model.errors import InputError
from netproof.model.network import Activation, Layer, Network

Singles = NDArray[np.float32]

_BLOCK = 2**16  # sums worked on at once, so that they stay in the cache


def has_binary32_weights(network: Network) -> bool:
    with np.errstate(all="ignore"):
        return all(
            (values.astype(np.float32) == values).all()
            for layer in network.layers
            for values in (layer.weights, layer.bias, layer.parameters)
        )


def require_binary32_weights(network: Network) -> None:
    if not has_binary32_weights(network):
        raise InputError(
            "the model has float64 weights; export it in float32 to run it in binary32"
        )


def run_reference(network: Network, inputs: Singles) -> Singles:
    """The outputs [n, outputs] for inputs [n, inputs]."""
    require_binary32_weights(network)
    outputs = np.empty((len(inputs), network.outputs), np.float32)
    rows = max(1, _BLOCK // max(network.widths[1:]))
    with np.errstate(all="ignore"):
        for start in range(0, len(inputs), rows):
            values = [np.ascontiguousarray(inputs[start : start + rows].T, np.float32)]
            for layer in network.layers:
                terms = np.concatenate([values[source] for source in layer.sources])
                values.append(_activate(layer, _sums(layer, terms)))
            outputs[start : start + rows] = values[-1].T
    return outputs


def deviations(layer: Layer) -> Singles:
    """What a standardising layer divides by."""
    variance, epsilon = layer.parameters.T.astype(np.float32)
    return np.asarray(np.sqrt(variance + epsilon))


def _sums(layer: Layer, terms: Singles) -> Singles:
    """Left to right from +0, with the bias last: [columns, n] to [units, n]."""
    sums = np.zeros((layer.units, terms.shape[1]), np.float32)
    for weights, term in zip(layer.weights.T.astype(np.float32)[:, :, None], terms, strict=True):
        sums += weights * term
    return sums + layer.bias.astype(np.float32)[:, None]


def _activate(layer: Layer, z: Singles) -> Singles:
    p = layer.parameters.T.astype(np.float32)[:, :, None]
    match layer.activation:
        case Activation.IDENTITY:
            h = z
        case Activation.RELU:
            h = np.where(z <= 0, np.float32(0), z)
        case Activation.LEAKY_RELU:
            h = np.where(z < 0, p[0] * z, z)
        case Activation.ABS:
            h = np.abs(z)
        case Activation.CLIP:
            h = np.where(z < p[0], p[0], np.where(z > p[1], p[1], z))
        case Activation.DIVIDE:
            h = z / p[0]
        case Activation.STANDARDISE:
            h = z / deviations(layer)[:, None]
        case Activation.SIGMOID:
            h = (1 / (1 + np.exp(-z.astype(np.float64)))).astype(np.float32)
        case Activation.TANH:
            h = np.tanh(z.astype(np.float64)).astype(np.float32)
    return h
