"""A ReLU network with drawn weights. Its scales are folded into the first and last layers."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from netproof.formats.onnx.writer import to_onnx
from netproof.model.curves import CURVES
from netproof.model.errors import InputError
from netproof.model.maps import Floats, Numbers
from netproof.model.network import Activation, Layer, Network
from netproof.training.learner import Subject
from netproof.training.scales import Scale
from netproof.training.stack import MOST_WEIGHTS, Stack, Stage


def new_subject(
    inputs: Scale,
    hidden: tuple[int, ...],
    outputs: Scale,
    random: np.random.Generator,
    metadata: Mapping[str, str] | None = None,
) -> Subject:
    """Weights are uniform within 1/sqrt(columns)."""
    shapes = list(pairwise((len(inputs.span), *hidden, len(outputs.span))))
    if (count := sum(columns * units for columns, units in shapes)) > MOST_WEIGHTS:
        raise InputError(f"training takes up to {MOST_WEIGHTS:,} weights, and this has {count:,}")
    stages = []
    for number, (columns, units) in enumerate(shapes):
        weights = random.uniform(-1, 1, (units, columns)) / np.sqrt(columns)
        bias = random.uniform(-1, 1, units) / np.sqrt(columns)
        curve = CURVES[Activation.RELU if number < len(hidden) else Activation.IDENTITY]
        stages.append(Stage((number,), weights, bias, curve, np.zeros((0, units))))
    stack = Stack(len(inputs.span), stages)
    return Subject(
        stack, inputs, outputs, lambda: to_onnx(_network(stack, inputs, outputs), metadata)
    )


def cut_along_inputs(stage: Stage, random: np.random.Generator) -> None:
    """Make each unit a hinge in one scaled input, as the faces of a box are."""
    units, inputs = np.arange(len(stage.bias)), stage.weights.shape[1]
    stage.weights[:] = 0
    stage.weights[units, units % inputs] = (-1) ** (units // inputs)
    stage.bias[:] = random.uniform(-0.8, 0.8, len(units))


def _network(stack: Stack, inputs: Scale, outputs: Scale) -> Network:
    tables = [(stage.weights, stage.bias) for stage in stack.stages]
    first = _rounded(tables[0][0] / inputs.span)
    tables[0] = first, tables[0][1] - first @ inputs.origin
    tables[-1] = tables[-1][0] * outputs.span[:, None], outputs.unscaled(tables[-1][1])
    layers = (
        Layer(stage.sources, _rounded(weights), _rounded(bias), stage.curve.name)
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
