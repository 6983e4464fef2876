"""A slice of work on some goals of one claim. It is pure, so it can run anywhere, or twice."""

import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from netproof.checker.claim import Claim
from netproof.model.network import Floats
from netproof.search.attack import attack, scatter
from netproof.search.goals import Findings, Goal, Lesson, Method, Progress
from netproof.search.input_splitting import InputSplitter
from netproof.search.replay import confirm_near

_ATTACK_SHARE = 0.06  # of the time
_STARTS = 128
_ATTACK_STEPS = 24
_POLISH_STEPS = 40


@dataclass(frozen=True)
class Task:
    claim: Claim
    box: Floats  # [inputs, 2]
    goals: list[Goal]
    lessons: tuple[Lesson, ...]
    seconds: float  # after which it should pause
    time_left: float  # after which it must stop
    seed: int


def try_starts(
    claim: Claim, box: Floats, starts: Floats, random: np.random.Generator, deadline: float
) -> Findings:
    point, slack = attack(claim.net, claim.rows, box, starts, _ATTACK_STEPS, random)
    if slack > 0:
        return {}
    # A deeper point is likelier to survive rounding.
    deeper, _ = attack(claim.net, claim.rows, box, point[None], _POLISH_STEPS, random)
    return confirm_near(claim, deeper, deadline)


def perform(task: Task) -> list[Progress]:
    """Progress on the first few goals: at least one, unless time ran out."""
    claim, began = task.claim, time.monotonic()
    pause, deadline = began + task.seconds, began + task.time_left
    splitter, done = InputSplitter(claim), list[Progress]()
    lessons = task.lessons
    with suppress(TimeoutError):
        for goal in task.goals:
            if goal.method is Method.UNITS:
                from netproof.search.unit_splitting import split_units  # HiGHS is slow to import

                done.append(split_units(claim, goal, lessons, pause, deadline))
                lessons += tuple(done[-1].lessons)
            else:
                done.append(splitter.advance(goal, pause))
            last = done[-1]
            if last.findings or last.is_stuck or last.slack <= 0 or time.monotonic() > pause:
                break
        _attack(task, done, _ATTACK_SHARE * (time.monotonic() - began), deadline)
    return done


def _attack(task: Task, done: list[Progress], seconds: float, deadline: float) -> None:
    if any(progress.findings for progress in done):
        return
    until, random = time.monotonic() + seconds, np.random.default_rng(task.seed)
    nearest = min(done, key=lambda progress: progress.slack)
    if nearest.slack <= 0 or any(progress.goals for progress in done):
        starts = nearest.point[None]
        while not nearest.findings:
            nearest.findings = try_starts(task.claim, task.box, starts, random, deadline)
            if time.monotonic() > until:
                break
            starts = scatter(task.box, _STARTS, random)
            if random.random() < 0.5:  # pockets tend to lie beside low ground
                starts += (nearest.point - starts) * (
                    1 - 2.0 ** random.uniform(-6, 0, (_STARTS, 1))
                )
