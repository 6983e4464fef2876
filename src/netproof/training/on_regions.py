"""A new network for a claim alone. Samples of the regions that have a class are its rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from netproof.model.specification import Specification
from netproof.training import proving
from netproof.training.claim import TrainingClaim
from netproof.training.fits import Fit, Squared, outputs_at
from netproof.training.given_networks import cut_along_inputs, new_trainee
from netproof.training.learner import Learner
from netproof.training.ranges import require_count
from netproof.training.recipe import FEW_INPUTS, Recipe, RoundProgress
from netproof.training.samples import Samples, boxes, draw_samples, margin_of
from netproof.training.scales import Scaling
from netproof.training.term_probes import probes_for

_ROOM = 0.25
_BATCH = 256
_STUCK_SHARE = 0.05  # with more of the samples wrong, new weights are quicker than training on


def train_on_regions(
    claim: TrainingClaim,
    recipe: Recipe,
    judge: proving.Verifier | None,
    attempts: int,
    progress: RoundProgress | None,
) -> proving.TrainingOutcome:
    """With a judge, start again until an attempt is proved. If none is, the outcome is the one of
    least loss."""
    random = np.random.default_rng(recipe.seed)
    samples = draw_samples(claim.first_run, random)
    if judge is None:
        return proving.train_once(_learner(claim, samples, recipe, random), recipe, progress)
    require_count("attempts", attempts, 1, 1_000_000)
    best, steps, added = None, 0, 0
    for restarts in range(attempts):
        learner = _learner(claim, samples, recipe, random)
        report = proving.labelled(progress, f"attempt {restarts + 1} of {attempts}")
        latest = proving.train_for_proof(
            learner, recipe, judge, report, partial(_is_stuck, learner, samples)
        )
        steps, added = steps + latest.steps, added + latest.counterexamples
        if best is None or latest.verification or latest.losses[-1] < best.losses[-1]:
            best = latest
        if latest.verification:
            break
    assert best is not None
    return replace(best, steps=steps, restarts=restarts, counterexamples=added)


def _learner(
    claim: TrainingClaim, samples: Samples, recipe: Recipe, random: np.random.Generator
) -> Learner:
    specification = claim.first_run
    inputs, outputs = Scaling.of_boxes(*boxes(specification)), _output_scale(specification)
    trainee = new_trainee(inputs, recipe.hidden, outputs, random)
    if recipe.hidden[1:] and specification.inputs <= min(FEW_INPUTS, recipe.hidden[0] // 2):
        cut_along_inputs(trainee.stack.stages[0], random)
    ones, fit = np.ones(specification.outputs, np.float32), None
    if len(samples.labels):
        targets = (samples.labels[:, None] == np.arange(len(ones))).astype(np.float32)
        points = inputs.scaled(samples.points).astype(np.float32)
        fit = Fit(points, Squared(targets, ones), _BATCH, random)
    return Learner(trainee, fit, probes_for(claim, trainee, ones, _ROOM, random))


def _output_scale(specification: Specification) -> Scaling:
    """Classes aim at scores of 0 and 1, or twice the margin. Otherwise the outputs range over the
    thresholds that the claim names."""
    regions, count = specification.regions, specification.outputs
    if any(region.label is not None for region in regions):
        return Scaling.plain(count, max(1.0, 2 * float(max(map(margin_of, regions)))))
    thresholds: list[list[float]] = [[] for _ in range(count)]
    for row in (row for region in regions for case in region.cases for row in case):
        if len(row.outputs) == 1 and not row.inputs:
            thresholds[row.outputs[0][0]].append(float(-row.constant / row.outputs[0][1]))
    low, high = (np.array([[end(t, default=0) for t in thresholds]]) for end in (min, max))
    return Scaling.of_boxes(low, high)


def _is_stuck(learner: Learner, samples: Samples) -> bool:
    if learner.fit is None:
        return learner.probes is not None and learner.probes.is_hopeless(learner.trainee.stack)
    chosen = outputs_at(learner.trainee.stack, learner.fit.points).argmax(axis=1)
    return bool((chosen != samples.labels).mean() > _STUCK_SHARE)
