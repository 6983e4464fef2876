"""A user's model as a stack, from which it can be saved again with only its weights changed."""

from dataclasses import replace

import numpy as np

from netproof.formats.onnx.weights import FIXED, StoredWeights
from netproof.model.errors import InputError
from netproof.model.maps import Floats, Numbers
from netproof.model.network import Network
from netproof.training.bands import has_band
from netproof.training.learner import Subject
from netproof.training.scales import Scale
from netproof.training.stack import MOST_WEIGHTS, Run, Stack, Stage


def require_trainable(network: Network) -> None:
    numbered = list(enumerate(network.layers, start=1))
    obstacles = [(k, x, "a product of computed values") for k, x in numbered if x.is_product]
    obstacles += [(k, x, x.curve.title) for k, x in numbered if not has_band(x.curve)]
    for number, layer, obstacle in obstacles[:1]:
        raise InputError(
            f"{layer.node or f'layer {number}'} has {obstacle}, which training cannot bound; it "
            "takes linear layers with activations such as ReLU, tanh and GELU between them"
        )
    if network.dense_weights > MOST_WEIGHTS:
        raise InputError(
            f"training takes up to {MOST_WEIGHTS:,} weights, and written as dense layers this "
            f"model has {network.dense_weights:,}"
        )


def given_subject(stored: StoredWeights, inputs: Scale, points: Floats) -> Subject:
    """It runs in binary64, so a model that is not trained is saved with the bits that it had.

    `points` are where the model is used. They set the size of each weight's steps.
    """
    network = stored.network
    if any(
        0 in layer.sources and (weights != FIXED).any() and (bias == FIXED).any()
        for layer, (weights, bias) in zip(network.layers, stored.places, strict=True)
    ):  # there is no bias to take up a shift
        inputs = Scale(0 * inputs.origin, np.hypot(inputs.origin, inputs.span))
    stages, scales = [], []
    for layer, places in zip(network.layers, stored.places, strict=True):
        parts = [Scale.plain(network.widths[s]) if s else inputs for s in layer.sources]
        scale = Scale(np.hstack([p.origin for p in parts]), np.hstack([p.span for p in parts]))
        weights, bias = layer.weights * scale.span, layer.bias + layer.weights @ scale.origin
        is_free = any((table != FIXED).any() for table in places)
        stages.append(Stage(layer.sources, weights, bias, layer.curve, layer.parameters.T, is_free))
        scales.append(scale)
    stack = Stack(network.inputs, stages, np.float64)
    start = stack.weights.copy()

    def onnx() -> bytes:
        changes = np.zeros(len(stored.values))
        for number, (weights, bias) in stack.views(stack.weights - start).items():
            weights = weights / scales[number].span
            tables = weights, bias - weights @ scales[number].origin
            for places, table in zip(stored.places[number], tables, strict=True):
                changes[places[places != FIXED]] = table[places != FIXED]
        return stored.with_values(stored.values + changes)

    subject = Subject(stack, inputs, Scale.plain(network.outputs), onnx)
    return replace(subject, units=_units(stack, stored, inputs.scaled(points)))


def _units(stack: Stack, stored: StoredWeights, points: Floats) -> Numbers:
    """Steps that change each layer's sums by about the same share, however the model is scaled."""
    units, values = np.zeros_like(stack.weights), Run(stack, points).values
    for number, (weights, bias) in stack.views(units).items():
        stage = stack.stages[number]
        read = stack.gather(stage, values)
        sums = read @ stage.weights.T
        sizes = np.sqrt((read * read).mean(axis=0))
        bias[:] = (np.sqrt(sums.var(axis=0).mean()) or 1) / np.sqrt(len(sizes))
        weights[:] = bias[0] / np.maximum(sizes, sizes.mean() or 1)
        for table, places in zip((weights, bias), stored.places[number], strict=True):
            table[places == FIXED] = 0
    return units
