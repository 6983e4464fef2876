"""Claims with whole numbers, groups and choices, against z3 and against runs in binary32."""

import os
from fractions import Fraction

import pytest
from claims.random_choices import Trial, single

import netproof

SEEDS = range(*map(int, os.getenv("NETPROOF_SEEDS", "0 12").split()))
REALS = [Fraction(n, 2) for n in range(-2, 3)]


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_verdicts_agree_with_z3(seed):
    """Levels are near the most that was seen, and exactly at it, where ties decide."""
    trial = Trial(seed)
    points = list(trial.points(REALS))
    points = points[:: len(points) // 150 + 1 | 1]
    most = max(max(trial.values(*point)) for point in points)
    rounded = max(max(trial.values(*point, rounded=single)) for point in points)
    for level in most - Fraction(1, 50), most, most + Fraction(1, 50), most + 3:
        claim, is_true = trial.claim(level), level >= most and trial.is_true(level)
        verified = netproof.verify(trial.model, claim, timeout=0.5 if level == most else 5, jobs=1)
        real, float32 = verified.results.values()
        assert real.verdict in ("holds" if is_true else "violated", "unknown"), claim
        assert not (float32 and rounded > level), claim
        assert level >= most or verified.verdict == "violated", claim
        assert "rejected" not in f"{real.reason} {float32.reason}", claim
        if verified.certificate and verified.cells < 200:
            assert netproof.check(trial.model, claim, verified.certificate, reference=True), claim
        if os.getenv("NETPROOF_SEEDS") and level != most and verified.verdict == "unknown":
            print("undecided", seed, float(level - most), is_true, real.reason, claim)
