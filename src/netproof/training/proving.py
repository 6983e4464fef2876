"""Rounds of training and of verifying, until the claim is proved."""

from collections.abc import Callable
from dataclasses import dataclass

from netproof.analyses.verify import Verified
from netproof.model.verdict import Arithmetic, Verdict
from netproof.training.learner import Learner
from netproof.training.recipe import Recipe, RoundProgress

Verifier = Callable[[bytes], Verified]  # of an ONNX model
ROUNDS = 12
_LATER_RATE = 0.5
_MOST_LATER_STEPS = 1000


@dataclass(frozen=True)
class TrainingOutcome:
    onnx: bytes
    losses: list[float]
    steps: int
    restarts: int = 0
    counterexamples: int = 0
    verification: Verified | None = None


def train_once(learner: Learner, recipe: Recipe, progress: RoundProgress | None) -> TrainingOutcome:
    learner.run(recipe.steps, recipe.rate, progress)
    return TrainingOutcome(learner.trainee.onnx(), learner.losses, learner.steps)


def train_for_proof(
    learner: Learner,
    recipe: Recipe,
    judge: Verifier,
    progress: RoundProgress | None,
    is_stuck: Callable[[], bool] = lambda: False,
) -> TrainingOutcome:
    """The verifier is asked once the probes find no fault. The outcome has a verification only
    if the claim holds."""
    trainee, probes, added, proof = learner.trainee, learner.probes, 0, None
    assert probes is not None
    steps, rate = recipe.steps, recipe.rate
    for number in range(1, ROUNDS + 1):
        report = labelled(progress, f"round {number}")
        learner.run(steps, rate, report)
        steps, rate = min(steps, _MOST_LATER_STEPS), _LATER_RATE * recipe.rate
        if probes.finds_fault(trainee.stack):
            if is_stuck():
                break
            probes.ask_for_more()
            continue
        if report:
            report(1.0, "verifying")
        verification = judge(trainee.onnx())
        if verification.verdict is Verdict.HOLDS:
            proof = verification
            break
        added += learn_from(learner, verification)
        if Arithmetic.REAL not in verification.proved:
            probes.ask_for_more(needs_bound=verification.verdict is Verdict.UNKNOWN)
        elif not probes.ask_for_less_rounding():
            break
    return TrainingOutcome(trainee.onnx(), learner.losses, learner.steps, 0, added, proof)


def learn_from(learner: Learner, verification: Verified) -> int:
    """Give the probes its counterexample, if it has one. Returns how many that is."""
    found = verification.counterexample
    if found and learner.probes:
        learner.probes.add(found)
    return int(found is not None)


def labelled(progress: RoundProgress | None, label: str) -> RoundProgress | None:
    return progress and (lambda share, words: progress(share, f"{label}, {words}"))
