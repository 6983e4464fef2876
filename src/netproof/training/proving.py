"""Rounds of training and of verifying, until the claim is proved."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from netproof.model.verdict import Verdict
from netproof.model.verification import Verification
from netproof.training.learner import Learner
from netproof.training.recipe import Progress, Recipe

Judge = Callable[[bytes], Verification]  # of an ONNX model
ROUNDS = 12
_LATER_RATE = 0.5
_MOST_LATER_STEPS = 1000


@dataclass(frozen=True)
class Outcome:
    onnx: bytes
    losses: list[float]
    steps: int
    restarts: int = 0
    counterexamples: int = 0
    verification: Verification | None = None


def train_once(learner: Learner, recipe: Recipe, progress: Progress | None) -> Outcome:
    learner.run(recipe.steps, recipe.rate, progress)
    return Outcome(learner.subject.onnx(), learner.losses, learner.steps)


def train_for_proof(
    learner: Learner,
    recipe: Recipe,
    judge: Judge,
    progress: Progress | None,
    is_stuck: Callable[[], bool] = lambda: False,
) -> Outcome:
    """The verifier is asked once the probes find no fault. The outcome has a verification only
    if the claim holds."""
    subject, probes, added, proof = learner.subject, learner.probes, 0, None
    assert probes is not None
    steps, rate = recipe.steps, recipe.rate
    for number in range(1, ROUNDS + 1):
        report = labelled(progress, f"round {number}")
        learner.run(steps, rate, report)
        steps, rate = min(steps, _MOST_LATER_STEPS), _LATER_RATE * recipe.rate
        if (probes.slacks(subject.stack) <= 0).any():
            if is_stuck():
                break
            probes.ask_for_more()
            continue
        if report:
            report(1.0, "verifying")
        verification = judge(subject.onnx())
        if verification.verdict is Verdict.HOLDS:
            proof = verification
            break
        added += learn_from(learner, verification)
        probes.ask_for_more(needs_bound=verification.verdict is Verdict.UNKNOWN)
    return Outcome(subject.onnx(), learner.losses, learner.steps, 0, added, proof)


def learn_from(learner: Learner, verification: Verification) -> int:
    """Give the probes its counterexample, if it has one. Returns how many that is."""
    found = next(filter(None, (r.counterexample for r in verification.results.values())), None)
    if found and learner.probes:
        point = learner.subject.inputs.scaled(np.array(found.input, np.float64))
        learner.probes.add(found.region, point)
    return int(found is not None)


def labelled(progress: Progress | None, label: str) -> Progress | None:
    return progress and (lambda share, words: progress(share, f"{label}, {words}"))
