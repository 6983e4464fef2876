"""Nothing that a search says of a loop in continuous time is believed."""

from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from claims.plants import CONTROLLER
from continuous.loops import COPY, plant

import netproof
from netproof.analyses.continuous.verdicts import search_continuous
from netproof.analyses.loading import load_problem
from netproof.checker.claim import Rejected
from netproof.checker.door import Judge
from netproof.claims.continuous import compiler
from netproof.formats.certificates import decode, encode
from netproof.model.discretisation import Breach
from netproof.model.evidence import Evidence
from netproof.model.verdict import Arithmetic
from netproof.search.options import Options
from netproof.search.session import search

REAL = Arithmetic.REAL
SAMPLES = Path(__file__).parent / "samples"
GROWTH = {"x": "x^2"}, {"x": [0.9, 1]}, 0.25, 2  # from 1 it comes to exactly 2
CLAIM = plant(*GROWTH, conditions=["x <= 2.5"])


@pytest.fixture(scope="module")
def proof():
    return netproof.verify(COPY, CLAIM).certificate


def shrunk(boxes, share):
    middles = boxes.mean(axis=-1, keepdims=True)
    return middles + (boxes - middles) * share


@pytest.mark.parametrize(
    ("forge", "reason"),
    [
        (lambda d: replace(d, remainders=shrunk(d.remainders, 0.99)), "too small"),
        (lambda d: replace(d, remainders=0 * d.remainders), "too small"),
        (lambda d: replace(d, tubes=d.starts), "too small"),
        (lambda d: replace(d, starts=shrunk(d.starts, 4)), "too small"),
        (lambda d: replace(d, order=d.order - 1), "too small"),
        (lambda d: replace(d, starts=shrunk(d.starts, 0.01)), "another specification"),
        (lambda d: replace(d, tubes=d.tubes * np.nan), "empty or infinite"),
        (lambda d: replace(d, starts=d.starts[..., ::-1]), "empty or infinite"),
        (lambda d: replace(d, remainders=d.remainders[:, :, :0]), "does not fit"),
        (lambda d: replace(d, substeps=(*d.substeps, 1)), "another number of periods"),
        (lambda d: replace(d, substeps=(0, sum(d.substeps))), "out of range"),
        (lambda d: replace(d, substeps=(10**9, 1)), "out of range"),
        (lambda d: replace(d, order=0), "out of range"),
        (lambda d: replace(d, order=10**6), "out of range"),
        (lambda d: replace(d, horizon=0), "out of range"),
        (lambda d: None, "not about a loop in continuous time"),
    ],
)
def test_a_changed_discretisation_is_rejected(proof, forge, reason):
    forged = replace(proof, discretisation=forge(proof.discretisation))
    assert netproof.check(COPY, CLAIM, proof)
    assert reason in netproof.check(COPY, CLAIM, forged).reason


def searched(problem):
    return search(problem, [REAL], Options(timeout=60), lambda *_: None)


def test_a_sound_proof_on_too_small_a_remainder_is_rejected(proof, monkeypatch):
    """Without its remainders the graph falls short of 2, so it proves a false claim."""
    false = plant(*GROWTH, conditions=["x <= 1.999"])
    chosen = proof.discretisation
    forged = replace(chosen, order=1, remainders=0 * chosen.remainders)
    with monkeypatch.context() as patch:
        patch.setattr(
            compiler.Substeps, "are_sound", lambda _, starts, *__: np.ones(len(starts), bool)
        )
        found = searched(
            load_problem(COPY, false).discretised(
                replace(forged, starts=shrunk(chosen.starts, 100))
            )
        )
    assert (
        found.certificate and "too small" in netproof.check(COPY, false, found.certificate).reason
    )


def test_boxes_that_miss_the_runs_cannot_be_proved(proof):
    """Around 0 the remainder is tiny, and rightly so, but no run is there."""
    chosen = proof.discretisation
    around = np.zeros_like(chosen.starts) + np.array([-1e-3, 1e-3])
    forged = replace(chosen, starts=around, tubes=2 * around, remainders=around / 100)
    reduced = load_problem(COPY, CLAIM).discretised(forged)
    assert searched(reduced).certificate is None
    (region,) = reduced.specification.regions
    claimed = [c for c in region.cases if c not in reduced.enclosing[0]]
    without = replace(reduced.specification, regions=(replace(region, cases=tuple(claimed)),))
    assert searched(reduced.literal(without)).certificate is None


def test_nothing_can_be_proved_of_the_outline():
    problem = load_problem(COPY, CLAIM)
    (region,) = problem.specification.regions
    easy = replace(problem.specification, regions=(replace(region, cases=region.cases[:1]),))
    assert (
        searched(problem).certificate is None
        and searched(problem.literal(easy)).certificate is None
    )


@pytest.mark.parametrize(
    "change", [{"period": 0.26}, {"derivative": {"x": "x^2 + 1e-9"}}, {"derivative": {"x": "x^3"}}]
)
def test_a_certificate_is_tied_to_its_plant(proof, change):
    assert not netproof.check(COPY, CLAIM | {"loop": CLAIM["loop"] | change}, proof)


def test_it_proves_nothing_of_steps(proof):
    steps = {"state": ["x"], "next": ["x^2"]}
    assert not netproof.check(COPY, CLAIM | {"loop": steps}, proof)


def pushed(start=(0, 1), push=(-1, 1), steps=2, key="conditions", **more):
    return plant(
        {"x": "w"}, {"x": list(start)}, 1, steps, {"w": list(push)}, **{key: ["x <= 2.5"]}, **more
    )


def verdict_on(claim, candidate):
    judge = Judge(load_problem(COPY, claim), Options().granted)
    return judge.verdicts([REAL], Evidence(candidates={REAL: candidate}))[REAL].verdict


@pytest.fixture(scope="module")
def run():
    problem = load_problem(COPY, pushed())
    return search_continuous(
        problem, Judge(problem, Options().granted), [REAL], Options()
    ).candidates[REAL]


def test_a_counterexample_needs_its_own_proof(run, proof):
    assert verdict_on(pushed(), run) == "violated"
    calm = tuple(((Fraction(0),),) for _ in run.breach.disturbances)
    for forged in (
        run._replace(proof=None),
        run._replace(proof=proof),
        run._replace(breach=None),
        run._replace(x=(Fraction(0),)),
        run._replace(region=1),
        run._replace(breach=run.breach._replace(disturbances=calm)),
        run._replace(breach=run.breach._replace(condition=1)),
        run._replace(breach=Breach(0, Fraction(1), run.breach.disturbances[:2])),
        run._replace(breach=Breach(0, Fraction(-1), ())),
    ):
        assert verdict_on(pushed(), forged) == "unknown"


@pytest.mark.parametrize(
    "claim",
    [
        pushed(start=(0, 0.4)),
        pushed(push=(-1, 0.7)),
        pushed(steps=1),
        pushed(steps=3, key="finally"),
        pushed(where=["x^2 <= 0.1"]),
    ],
)
def test_a_true_run_that_the_claim_does_not_cover_is_no_counterexample(run, claim):
    assert verdict_on(claim, run) == "unknown"


def test_a_point_that_fails_only_by_its_remainder_is_no_counterexample(proof):
    problem = load_problem(COPY, CLAIM)
    wide = replace(
        proof.discretisation, remainders=proof.discretisation.remainders + np.array([0, 1])
    )
    point = searched(reduced := problem.discretised(wide)).candidates[REAL]
    for each in problem, reduced:
        assert not Judge(each, Options().granted).replayed(point, REAL)
    with pytest.raises(Rejected):
        problem.reduction_for(replace(proof, discretisation=None))


def test_the_stored_sample_is_accepted():
    assert (SAMPLES / "cart.cert").read_bytes().startswith(b"netproof certificate 5\n")
    for reference in False, True:
        assert netproof.check(
            CONTROLLER, SAMPLES / "cart.toml", SAMPLES / "cart.cert", reference=reference
        )


def test_a_damaged_file_is_refused_or_rejected(proof):
    content = encode(proof)
    start = content.index(b"\n", content.index(b"\n") + 1) + 1
    assert netproof.check(COPY, CLAIM, decode(content))
    damaged = [content[:n] for n in (start, start + 20, start + 60)]
    flips = [n for n in range(start, start + 60) if not 8 <= n - start < 12]  # it has no horizon
    damaged += (content[:n] + bytes([content[n] ^ 0x81]) + content[n + 1 :] for n in flips)
    for each in damaged:
        try:
            assert not netproof.check(COPY, CLAIM, decode(each))
        except netproof.InputError as error:
            assert "certificate" in str(error) or "limit" in str(error)
