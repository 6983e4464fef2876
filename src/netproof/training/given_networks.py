"""A stack to train, and to save again: a new ReLU network, or a user's model with only its
weights changed."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from netproof.formats.onnx.weights import FIXED, StoredWeights
from netproof.formats.onnx.writer import to_onnx
from netproof.model.curves import CURVES
from netproof.model.errors import InputError
from netproof.model.maps import Dense, Floats, Numbers
from netproof.model.network import Activation, Layer, Network
from netproof.training.learner import Trainee
from netproof.training.relaxations import has_relaxation
from netproof.training.scales import Scaling
from netproof.training.stack import MOST_WEIGHTS, DenseStage, Stack, StackRun


def new_trainee(
    inputs: Scaling,
    hidden: tuple[int, ...],
    outputs: Scaling,
    random: np.random.Generator,
    metadata: Mapping[str, str] | None = None,
) -> Trainee:
    """Weights are uniform within 1/sqrt(columns)."""
    shapes = list(pairwise((len(inputs.span), *hidden, len(outputs.span))))
    if (count := sum(columns * units for columns, units in shapes)) > MOST_WEIGHTS:
        raise InputError(f"training takes up to {MOST_WEIGHTS:,} weights, and this has {count:,}")
    stages = []
    for number, (columns, units) in enumerate(shapes):
        weights = random.uniform(-1, 1, (units, columns)) / np.sqrt(columns)
        bias = random.uniform(-1, 1, units) / np.sqrt(columns)
        curve = CURVES[Activation.RELU if number < len(hidden) else Activation.IDENTITY]
        stages.append(DenseStage((number,), weights, bias, curve, np.zeros((0, units))))
    stack = Stack(len(inputs.span), stages)
    return Trainee(
        stack, inputs, outputs, lambda: to_onnx(_network(stack, inputs, outputs), metadata)
    )


def cut_along_inputs(stage: DenseStage, random: np.random.Generator) -> None:
    """Make each unit a hinge in one scaled input, as the faces of a box are."""
    units, inputs = np.arange(len(stage.bias)), stage.weights.shape[1]
    stage.weights[:] = 0
    stage.weights[units, units % inputs] = (-1) ** (units // inputs)
    stage.bias[:] = random.uniform(-0.8, 0.8, len(units))


def _network(stack: Stack, inputs: Scaling, outputs: Scaling) -> Network:
    tables = [(stage.weights, stage.bias) for stage in stack.stages]
    first = _rounded(tables[0][0] / inputs.span)
    tables[0] = first, tables[0][1] - first @ inputs.origin
    tables[-1] = tables[-1][0] * outputs.span[:, None], outputs.unscaled(tables[-1][1])
    layers = (
        Layer(stage.sources, Dense(_rounded(weights)), _rounded(bias), stage.curve.name)
        for stage, (weights, bias) in zip(stack.stages, tables, strict=True)
    )
    return Network(len(inputs.span), tuple(layers))


def _rounded(values: Numbers) -> Floats:
    with np.errstate(over="ignore"):
        rounded = values.astype(np.float32)
    if not np.isfinite(rounded).all():
        raise InputError(
            "the weights do not fit in binary32: lower the rate, or rescale the numbers"
        )
    return rounded.astype(np.float64)


def require_trainable(network: Network) -> None:
    numbered = list(enumerate(network.layers, start=1))
    obstacles = [(k, x, "a product of computed values") for k, x in numbered if x.is_product]
    obstacles += [(k, x, x.curve.title) for k, x in numbered if not has_relaxation(x.curve)]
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


def given_trainee(stored: StoredWeights, inputs: Scaling, points: Floats) -> Trainee:
    """It runs in binary64, so a model that is not trained is saved with the bits that it had.

    `points` are where the model is used. They set the size of each weight's steps.
    """
    network = stored.network
    if any(
        0 in layer.sources and (weights != FIXED).any() and (bias == FIXED).any()
        for layer, (weights, bias) in zip(network.layers, stored.places, strict=True)
    ):  # there is no bias to take up a shift
        inputs = Scaling(0 * inputs.origin, np.hypot(inputs.origin, inputs.span))
    stages, scales = [], []
    for layer, places in zip(network.layers, stored.places, strict=True):
        parts = [Scaling.plain(network.widths[s]) if s else inputs for s in layer.sources]
        scale = Scaling(np.hstack([p.origin for p in parts]), np.hstack([p.span for p in parts]))
        weights, bias = (
            layer.map.dense() * scale.span,
            layer.bias + layer.map.dense() @ scale.origin,
        )
        is_free = any((table != FIXED).any() for table in places)
        stages.append(
            DenseStage(layer.sources, weights, bias, layer.curve, layer.parameters.T, is_free)
        )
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

    trainee = Trainee(stack, inputs, Scaling.plain(network.outputs), onnx)
    return replace(trainee, units=_units(stack, stored, inputs.scaled(points)), is_given=True)


def _units(stack: Stack, stored: StoredWeights, points: Floats) -> Numbers:
    """Steps that change each layer's sums by about the same share, however the model is scaled."""
    units, values = np.zeros_like(stack.weights), StackRun(stack, points).values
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
