"""Accuracy and proved accuracy on rows that were not trained on."""

from collections.abc import Iterable
from dataclasses import replace
from decimal import ROUND_CEILING
from fractions import Fraction

import numpy as np

from netproof.analyses.settings import Assumed, arithmetics_for, exact, search_options
from netproof.analyses.verify import Verified, verify
from netproof.claims.numbers import approximate
from netproof.claims.problem import Problem
from netproof.model.forward import outputs_of
from netproof.model.maps import Floats, Integers, Numbers
from netproof.model.network import Network
from netproof.runtimes.model import Model
from netproof.training.examples import Examples, Reach, chosen
from netproof.training.job.inputs import TrainJob
from netproof.training.job.radius import RowRadius
from netproof.training.job.result import HeldOut
from netproof.training.recipe import RoundProgress

_ROW_SECONDS = 1.0
_COVERED = 0.95  # the share of the training rows that the default tolerance is made for
_DUAL_NORMS = {None: 1, 2: 2, 1: np.inf}
_PROBED_ROWS, _NUDGED_NUMBERS = 1000, 2**24


def measure_held_out(job: TrainJob, model: Model, progress: RoundProgress) -> HeldOut | None:
    rows, trained, radius, settings = job.held, job.trained, job.radius, job.settings
    if rows is None or trained is None:
        return None
    count, outputs = len(rows.points), outputs_of(model.network, rows.points)
    if rows.targets is None:
        held = HeldOut(count, int((chosen(outputs, trained.threshold) == rows.labels).sum()))
    else:
        given, errors = settings.tolerance, np.abs(outputs - rows.targets)
        tolerance = (
            _usual_tolerance(model.network, trained, radius) if given is None else exact(given)
        )
        correct = int((errors <= float(tolerance)).all(axis=1).sum())
        held = HeldOut(count, correct, mean_error=float(errors.mean()), tolerance=tolerance)
    if radius:
        held = _certified(job, model, held, radius, progress)
    return replace(held, trained_on=int(np.isin(_keys(rows.points), _keys(trained.points)).sum()))


def verified_by(problem: Problem, timeout: float, assume: Assumed) -> Verified:
    """With the default arithmetics of `verify`. Ctrl-C ends the whole job."""
    options = search_options(timeout, assume=assume)
    found = verify(problem, arithmetics_for(None, problem.specification), options)
    if found.interrupted:
        raise KeyboardInterrupt
    return found


def _keys(points: Floats) -> Integers:
    """A hash of each row, equal for those that the model sees alike, however they were written."""
    rounded = points.astype(np.float32) + np.float32(0)  # which turns -0 into 0
    return np.array([hash(row.tobytes()) for row in rounded])


def _certified(
    job: TrainJob, model: Model, held: HeldOut, radius: RowRadius, progress: RoundProgress
) -> HeldOut:
    from netproof.analyses.certify.run import Certification, CertifySettings  # slow to import

    rows, trained, settings, movement = job.held, job.trained, job.settings, radius.movement
    assert rows is not None and trained is not None
    asked = CertifySettings(
        radius=radius.by_column,
        norm=movement.norm,
        domain=movement.domain,
        integers=movement.kinds.integers,
        one_hot={k: group for k, group in movement.kinds.groups.items() if k not in model.one_hot},
        tolerance=held.tolerance,
        classes=range(trained.classes) if trained.classes else None,
        threshold=trained.threshold if settings.threshold is None else settings.threshold,
        timeout=_ROW_SECONDS if settings.timeout is None else settings.timeout,
        assume=settings.assume,
    )
    labels = np.asarray(rows.labels if rows.targets is None else rows.targets)
    work = Certification(model, _as_cells(model, rows.points), labels, asked)
    found = work.run(lambda done, rows: progress(done / rows, "proving the held-out rows"))
    counts = {name: getattr(found, name) for name in ("correct", "holds", "violated", "unknown")}
    return replace(held, **counts)


def _as_cells(model: Model, points: Floats) -> Numbers:
    """A model that takes text has each category's name in place of its position."""
    named = {i: whole.categories for i, whole in model.whole_inputs.items() if whole.categories}
    cells = points.astype(object) if named else points
    for i, categories in named.items():
        cells[:, i] = np.array(categories, object)[points[:, i].astype(int)]
    return cells


def _usual_tolerance(network: Network, trained: Examples, radius: RowRadius | None) -> Fraction:
    """About what most training rows stay within: the error, and the effect of each input's move."""
    most = min(_PROBED_ROWS, _NUDGED_NUMBERS // network.inputs**2 + 1)
    rows = trained.some(np.arange(0, len(trained.points), len(trained.points) // most + 1))
    outputs = outputs_of(network, rows.points)
    errors = np.abs(outputs - np.asarray(rows.targets))
    if radius:
        errors += _effects(network, rows.points, outputs, radius.reach)
    return Fraction(approximate(float(np.quantile(errors.max(axis=1), _COVERED)), 2, ROUND_CEILING))


def _effects(network: Network, points: Floats, outputs: Floats, reach: Reach) -> Floats:
    """About how far the outputs can move, from what each input's move does alone."""

    def largest(variants: Iterable[Floats]) -> Floats:
        return np.asarray(np.max([np.abs(outputs_of(network, x) - outputs) for x in variants], 0))

    def with_values(inputs: list[int], values: Numbers) -> Floats:
        changed = points.copy()
        changed[:, inputs] = values
        return changed

    steps = (size * (np.arange(network.inputs) == i) for i, size in enumerate(reach.radii))
    each = [largest((points + step, points - step)) for step in steps]
    together = np.linalg.norm(each, _DUAL_NORMS[reach.norm], axis=0)
    for inputs, options in reach.choices:
        together += largest(with_values(inputs, values) for values in options)
    return np.asarray(together)
