"""Training on rows, from new weights or a user's, and the repair of a model."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from netproof.formats.onnx.weights import StoredWeights
from netproof.model.maps import Floats
from netproof.training.claim import TrainingClaim
from netproof.training.examples import Examples, Reach
from netproof.training.fits import Absolute, CrossEntropy, Fit, Loss, Squared, outputs_at
from netproof.training.given_networks import given_trainee, new_trainee
from netproof.training.learner import Learner, Trainee
from netproof.training.recipe import Recipe
from netproof.training.samples import boxes, points_inside
from netproof.training.scales import Scaling
from netproof.training.term_probes import probes_for

_BATCH, _REPAIR_BATCH = 64, 512
_DECAY = 0.1
_STIFFNESS = 1.5
_ROOM, _REPAIR_ROOM = 0.02, 0.002  # in standard deviations of the outputs
_RADII_IN_A_SPAN = 3
_TYPICAL_POINTS = 2048


def new_learner(
    examples: Examples,
    reach: Reach | None,
    claim: TrainingClaim | None,
    recipe: Recipe,
    metadata: Mapping[str, str],
) -> Learner:
    random, targets = np.random.default_rng(recipe.seed), examples.targets
    outputs = Scaling.plain(examples.outputs) if targets is None else Scaling.of_rows(targets)
    inputs = _input_scale(examples.points, reach, claim)
    trainee = new_trainee(inputs, recipe.hidden, outputs, random, metadata)
    spread = np.ones(len(outputs.span))
    fit = _fit(trainee, examples, reach, spread, random)
    probes = probes_for(claim, trainee, spread, _ROOM, random, is_sparing=True) if claim else None
    return Learner(trainee, fit, probes, _DECAY)


def given_learner(
    stored: StoredWeights,
    examples: Examples,
    reach: Reach | None,
    claim: TrainingClaim | None,
    seed: int,
) -> Learner:
    """With a claim and no radius this is a repair: no row is to get worse, and none need get
    better. Rows without labels keep the model's own outputs."""
    random = np.random.default_rng(seed)
    typical = examples.points[random.permutation(len(examples.points))[:_TYPICAL_POINTS]]
    if claim is not None:
        typical = np.vstack(
            [typical, points_inside(claim.first_run, len(typical) // 8 + 2, random)]
        )
    trainee = given_trainee(stored, _input_scale(examples.points, reach, claim), typical)
    spread = Scaling.of_rows(outputs_at(trainee.stack, trainee.inputs.scaled(typical))).span
    probes = (
        probes_for(claim, trainee, spread, _REPAIR_ROOM, random, is_sparing=True) if claim else None
    )
    if reach or not probes:
        return Learner(trainee, _fit(trainee, examples, reach, spread, random), probes)
    points = trainee.inputs.scaled(examples.points)
    if examples.labels is not None:
        loss = _loss(trainee, examples, spread)
    else:
        own = outputs_at(trainee.stack, points)
        loss = Absolute(own if examples.targets is None else examples.targets, spread)
    fit = Fit(points, loss, _REPAIR_BATCH, random)
    fit = replace(fit, floors=fit.losses(trainee.stack))
    return Learner(trainee, fit, probes, stiffness=_STIFFNESS)


def _input_scale(points: Floats, reach: Reach | None, claim: TrainingClaim | None) -> Scaling:
    """Neither a radius nor a region may be huge in the scaled inputs."""
    least = np.zeros(points.shape[1]) if reach is None else _RADII_IN_A_SPAN * reach.radii
    if claim is not None:
        widths = np.ptp(np.vstack([*boxes(claim.first_run), points[:1]]), axis=0)
        least = np.maximum(least, widths / 8)
    return Scaling.of_rows(points, least)


def _fit(
    trainee: Trainee,
    examples: Examples,
    reach: Reach | None,
    spread: Floats,
    random: np.random.Generator,
) -> Fit:
    inputs, dtype = trainee.inputs, trainee.stack.weights.dtype
    around = reach.scaled(inputs, dtype) if reach else None
    points = inputs.scaled(examples.points).astype(dtype)
    return Fit(points, _loss(trainee, examples, spread), _BATCH, random, around)


def _loss(trainee: Trainee, examples: Examples, spread: Floats) -> Loss:
    dtype = trainee.stack.weights.dtype
    if examples.targets is not None:
        return Squared(trainee.outputs.scaled(examples.targets).astype(dtype), spread.astype(dtype))
    assert examples.labels is not None
    readout, offsets = np.eye(examples.classes, dtype=dtype), np.zeros(examples.classes, dtype)
    if examples.threshold is not None:
        readout, offsets[0] = readout[:, 1:], examples.threshold
    return CrossEntropy(examples.labels, readout, offsets)
