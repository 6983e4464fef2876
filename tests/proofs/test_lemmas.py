"""The step that proves a row and then uses it, and the cuts for max pooling that rest on it."""

from contextlib import suppress

import numpy as np
import pytest
from problems import check, verify
from proofs.lemmas import (
    FORGED,
    HONEST,
    RAMP,
    ROW,
    SUBTREE,
    Y,
    above,
    at_most,
    pooled,
    pooled_claim,
    proof,
    refute,
)
from proofs.subjects import BOTH, REAL, forged, mutated, tightened_first

from netproof.checker.claim import Rejected
from netproof.model import certificate as c
from netproof.search.cells import proof_cells
from netproof.search.options import Options


def judge(stated, steps, arithmetics=BOTH, **how):
    return check(RAMP, stated, forged(RAMP, stated, proof(*steps), arithmetics), **how)


@pytest.mark.parametrize("jobs", [1, 2])
def test_one_lemma_closes_two_cases_that_the_rule_alone_cannot(jobs):
    assert judge(above("5/4", "6/5"), HONEST, jobs=jobs) == BOTH
    with pytest.raises(Rejected, match="does not refute"):
        judge(above("5/4", "6/5"), [refute(0, 0), refute(1, 0)], jobs=jobs)


def test_the_fast_checker_hands_it_back():
    stated, steps = above("5/4", "6/5"), tightened_first(proof(*HONEST), ROW)
    assert check(RAMP, stated, forged(RAMP, stated, steps, BOTH)) == BOTH


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("name", FORGED)
def test_a_forged_use_is_rejected(name, jobs):
    with pytest.raises(Rejected):
        judge(above("1/2"), FORGED[name], [REAL], jobs=jobs)


def test_a_lemma_about_one_case_ends_with_that_case():
    focused = [(c.FOCUS, 0), at_most(0.25), refute(0, 0), refute(0, 0)]
    assert judge(above(3, 4), [*focused, refute(1, 0)]) == BOTH
    with pytest.raises(Rejected):
        judge(above(3, "1/2"), [*focused, refute(1, 0, 1)])


@pytest.mark.parametrize(
    "lemma",
    [
        (c.LEMMA, 0, [], []),
        (c.LEMMA, 0, [Y], [1]),
        (c.LEMMA, 0, [ROW, Y], [-1.125, 1]),
        (c.LEMMA, 0, [Y, Y, ROW], [0.5, 0.5, -1.125]),
        (c.LEMMA, 0, [-1, ROW], [1, -1.125]),
        (c.LEMMA, 0, [Y, ROW + 1], [1, -1.125]),
        (c.LEMMA, 1, [Y, ROW], [1, -1.125]),
        (c.LEMMA, 0, [Y, ROW], [1, np.nan]),
    ],
)
def test_a_malformed_row_is_rejected(lemma):
    with pytest.raises(Rejected, match="malformed"):
        judge(above("5/4", "6/5"), [lemma, *HONEST[1:]])


def test_an_exact_range_cannot_name_a_lemma():
    with pytest.raises(Rejected, match="malformed"):
        judge(above("5/4"), [at_most(1.125), *SUBTREE, (c.REFUTE_BY_RANGE, 0, [ROW + 1], 1)])


def test_only_so_many_are_in_force(monkeypatch):
    loose = [at_most(9), refute(c.EVERY_CASE, 0), at_most(9), refute(c.EVERY_CASE, 1), refute(0, 0)]
    assert judge(above(3), loose) == BOTH
    monkeypatch.setattr(c, "MAX_LEMMAS", 1)
    with pytest.raises(Rejected, match="malformed"):
        judge(above(3), loose)


@pytest.mark.parametrize("has_relu", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_cuts_prove_a_max_pool_and_no_mutation_proves_more(seed, has_relu, search_by):
    search_by("BatchedUnits")
    network, least = pooled(seed, has_relu)
    true, false = pooled_claim(network, least - 3), pooled_claim(network, least)
    verified = verify(network, true, BOTH, Options(timeout=30))
    found = verified.certificate.parts[0].proofs[0]
    assert verified and verified.cells < 20 and c.LEMMA in found.steps[:, 0]
    assert len(proof_cells(network, true, verified.certificate, 10)) == 1
    random = np.random.default_rng(seed)
    for attempt in [found, *(mutated(found, random) for _ in range(6))]:
        with suppress(Rejected):
            assert not check(network, false, forged(network, false, attempt))
