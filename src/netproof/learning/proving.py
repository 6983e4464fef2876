"""Train until the verifier proves the specification, in both arithmetics."""

from dataclasses import replace
from functools import partial

import numpy as np

from netproof.arithmetic.binary32 import run_reference
from netproof.learning.ranges import require_count
from netproof.learning.samples import Samples, draw_samples, label_of
from netproof.learning.training import Learner, Progress, Recipe, Training
from netproof.model.network import Network
from netproof.model.specification import Specification
from netproof.model.verdict import Arithmetic, Counterexample, Verdict
from netproof.model.verification import Verification
from netproof.search.options import Options
from netproof.search.verifier import verify

_ROUNDS = 12  # of adding a counterexample and training on, before an attempt is given up
_PROOF_SECONDS = 60.0


def train_until_proved(
    specification: Specification,
    recipe: Recipe,
    attempts: int = 30,
    progress: Progress | None = None,
) -> Training:
    """Add each counterexample to the samples, and restart when the samples are not learned.

    If no attempt is proved, the result is the one of least loss, with its verdict.
    """
    require_count("attempts", attempts, 1, 1_000_000)
    random = np.random.default_rng(recipe.seed)
    samples = draw_samples(specification, random)
    drawn, steps = len(samples.labels), 0
    best = None
    for restarts in range(attempts):
        learner = Learner(specification, recipe, random)
        report = progress and partial(_report, progress, f"attempt {restarts + 1} of {attempts}")
        samples, proof = _attempt(learner, specification, samples, report)
        steps += learner.steps
        losses = np.array(learner.losses, dtype=np.float32)
        added = len(samples.labels) - drawn
        latest = Training(learner.network(), specification, losses, steps, restarts, added, proof)
        if latest.proved:
            return latest
        if best is None or latest.loss < best.loss:
            best = latest
    assert best is not None
    verification = _verify(best.network, specification)
    return replace(latest, network=best.network, losses=best.losses, verification=verification)


def _attempt(
    learner: Learner, specification: Specification, samples: Samples, progress: Progress | None
) -> tuple[Samples, Verification | None]:
    """The samples with any counterexamples added, and the proof if one was found."""
    for _ in range(_ROUNDS):
        learner.fit(samples, progress)
        network = learner.network()
        if not _classifies(network, samples):
            break
        verification = _verify(network, specification)
        if verification.verdict is Verdict.HOLDS:
            return samples, verification
        found = _counterexample(verification)
        if found is None:
            break
        label = label_of(specification.regions[found.region])
        samples = samples.adding(np.array(found.input, dtype=np.float64), label)
    return samples, None


def _report(progress: Progress, attempt: str, share: float, words: str) -> None:
    progress(share, f"{attempt}, {words}")


def _classifies(network: Network, samples: Samples) -> bool:
    scores = run_reference(network, samples.points.astype(np.float32))
    return bool((scores.argmax(axis=1) == samples.labels).all())


def _verify(network: Network, specification: Specification) -> Verification:
    options = Options(timeout=_PROOF_SECONDS)
    verification = verify(network, specification, tuple(Arithmetic), options)
    if verification.interrupted:
        raise KeyboardInterrupt
    return verification


def _counterexample(verification: Verification) -> Counterexample | None:
    found = (result.counterexample for result in verification.results.values())
    return next(filter(None, found), None)
