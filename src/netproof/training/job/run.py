"""One run of `train`: the network is trained, saved, judged and measured."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from netproof.analyses.certify.threshold import evident_threshold
from netproof.analyses.verify import Verified
from netproof.formats.files import write_atomically
from netproof.formats.onnx.labels import labels_of
from netproof.formats.onnx.reader import read_onnx
from netproof.model.forward import outputs_of
from netproof.model.maps import Floats
from netproof.model.network import Network
from netproof.runtimes.model import Model
from netproof.training.examples import Examples, chosen
from netproof.training.job.held_out import measure_held_out, verified_by
from netproof.training.job.inputs import TrainJob
from netproof.training.job.result import OutputChange, Training
from netproof.training.on_data import given_learner, new_learner
from netproof.training.on_regions import train_on_regions
from netproof.training.proving import TrainingOutcome, learn_from, train_for_proof, train_once
from netproof.training.recipe import RoundProgress
from netproof.training.samples import is_in_a_box, points_inside

_CLAIM_SECONDS = 60.0
_EARLY_SHARE = 1 / 6  # of the timeout, while more training could still make the proof easier
_POINTS_INSIDE = 2048


def run(job: TrainJob, progress: RoundProgress | None) -> Training:
    outcome, data, start = _train(job, progress), job.data, job.start
    model = _model(job, outcome.onnx)
    if job.settings.out is not None:  # before the proofs, which may be interrupted
        with job.writes.attempt(job.settings.out):
            write_atomically(Path(job.settings.out), outcome.onnx)
    verification = outcome.verification
    if job.wants_proof and verification is None:
        verification = _judge(job, 1.0, outcome.onnx)
    return Training(
        model,
        job.claim.rows if job.claim else None,
        np.array(outcome.losses, np.float32),
        outcome.steps,
        outcome.restarts,
        outcome.counterexamples,
        verification,
        onnx=outcome.onnx,
        rows=len(job.trained.points) if job.trained else 0,
        columns=data.columns if data else None,
        classes=data.classes if data else None,
        held_out=measure_held_out(job, model, progress or (lambda *_: None)),
        moved=_outputs_moved(job, start.model, model.network) if start else None,
        weights_moved=_weights_moved(start.model.network, model.network) if start else None,
        one_hot=data.groups if data else {},
        radius_wording=job.radius.wording if job.radius else None,
        notes=(
            *(data.notes if data else ()),
            *(verification.notes if verification is not None else ()),
        ),
    )


def _train(job: TrainJob, progress: RoundProgress | None) -> TrainingOutcome:
    claim, recipe, reach = job.claim, job.recipe, job.radius.reach if job.radius else None
    judge = partial(_judge, job, _EARLY_SHARE)
    if job.stored:
        examples = job.trained or Examples(job.points_around(stream=2))
        learner = given_learner(job.stored, examples, reach, claim, recipe.seed)
        if job.is_repair:
            unchanged = train_once(learner, replace(recipe, steps=0), None)
            if verification := judge(unchanged.onnx):
                return replace(unchanged, verification=verification)
            learn_from(learner, verification)
    elif job.trained and job.data:
        learner = new_learner(job.trained, reach, claim, recipe, job.metadata)
    else:
        assert claim is not None
        attempts = job.settings.attempts
        return train_on_regions(
            claim, recipe, judge if job.wants_proof else None, attempts, progress
        )
    if claim is None:
        return train_once(learner, recipe, progress)
    return train_for_proof(learner, recipe, judge, progress)


def _model(job: TrainJob, onnx: bytes) -> Model:
    return job.start.read(onnx) if job.start else read_onnx(onnx, Path())


def _judge(job: TrainJob, share: float, onnx: bytes) -> Verified:
    """The verdict is on the file, as `verify` would read it."""
    assert job.given is not None
    timeout = _CLAIM_SECONDS if job.settings.timeout is None else job.settings.timeout
    return verified_by(job.given.on(_model(job, onnx)), share * timeout, job.settings.assume)


def _outputs_moved(job: TrainJob, start: Model, new: Network) -> dict[str, OutputChange]:
    """How far a trained model is from the one that it started as."""
    moved, threshold = {}, _threshold(job, old := start.network)
    has_classes = _is_classifier(job, start) and (old.outputs > 1 or threshold is not None)
    for name, points in _places(job).items():
        if len(points):
            before, after = outputs_of(old, points), outputs_of(new, points)
            changed = int((chosen(before, threshold) != chosen(after, threshold)).sum())
            change = np.abs(after - before)
            figures = float(change.mean()), float(change.max()), changed if has_classes else None
            moved[name] = OutputChange(len(points), *figures)
            if name == "data" and job.data:
                was, now = (_errors(job.data.examples, y) for y in (before, after))
                worse, better = int((now > was).sum()), int((now < was).sum())
                moved[name] = replace(moved[name], worse=worse, better=better)
    return moved


def _errors(rows: Examples, outputs: Floats) -> Floats:
    """Of each row: whether its class is wrong, or how far its values are."""
    if rows.targets is None:
        return np.asarray(chosen(outputs, rows.threshold) != rows.labels, np.float64)
    return np.asarray(np.abs(outputs - rows.targets).mean(axis=1))


def _threshold(job: TrainJob, network: Network) -> float | None:
    if job.data:
        return job.data.examples.threshold
    threshold = evident_threshold(network) if network.outputs == 1 else None
    return None if threshold is None else float(threshold)


def _weights_moved(old: Network, new: Network) -> float:
    """The length of the change, as a share of that of the tensors that changed."""
    pairs = [
        pair
        for before, after in zip(old.layers, new.layers, strict=True)
        for pair in ((before.map.dense(), after.map.dense()), (before.bias, after.bias))
        if (pair[0] != pair[1]).any()
    ]
    change = sum(float(((after - before) ** 2).sum()) for before, after in pairs)
    return float(np.sqrt(change / (sum(float((before**2).sum()) for before, _ in pairs) or 1)))


def _places(job: TrainJob) -> dict[str, Floats]:
    """The drawn points are not those that were trained on."""
    rows = job.data.examples if job.data else job.trained
    places = {"data": rows.points} if rows else {}
    if job.claim:
        if not rows:
            around = job.points_around(stream=3)
            places["outside"] = around[~is_in_a_box(job.claim.first_run, around)]
        places["inside"] = points_inside(
            job.claim.first_run, _POINTS_INSIDE, job.settings.random(4)
        )
    return places


def _is_classifier(job: TrainJob, model: Model) -> bool:
    regions = job.claim.first_run.regions if job.claim else ()
    has_classes = (job.data and job.data.classes) or labels_of(model).classes
    return bool(has_classes or model.head or any(r.label is not None for r in regions))
