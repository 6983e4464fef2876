"""Lemmas, bounds by branching and tuned planes, in Lean."""

from fractions import Fraction

import pytest
from problems import as_model, verify
from proofs import lemmas
from proofs.subjects import BOTH, REAL, branching, forged
from proofs.test_planes import below, bilinear

import netproof
from netproof.model import certificate as c
from netproof.search.batched import strategies


def judge(confirms, stated, steps, arithmetics):
    return confirms(
        lemmas.RAMP, stated, forged(lemmas.RAMP, stated, lemmas.proof(*steps), arithmetics)
    )


def test_a_lemma_closes_two_cases(confirms):
    assert len(judge(confirms, lemmas.above("5/4", "6/5"), lemmas.HONEST, BOTH)) == 2


@pytest.mark.parametrize("name", lemmas.FORGED)
def test_a_forged_lemma_is_rejected(confirms, name):
    assert not judge(confirms, lemmas.above("1/2"), lemmas.FORGED[name], [REAL])


def test_the_cuts_of_a_max_pool_pass_for_their_claim_alone(confirms, search_by):
    search_by("BatchedUnits")
    network, least = lemmas.pooled(0)
    true, false = (lemmas.pooled_claim(network, level) for level in (least - 3, least))
    certificate = verify(network, true, BOTH).certificate
    assert c.LEMMA in certificate.parts[0].proofs[0].steps[:, 0]
    assert len(confirms(network, true, certificate)) == 2
    assert not confirms(network, false, certificate)


def test_bounds_by_branching_pass_for_their_claim_alone(confirms, search_by, monkeypatch):
    network, true, false = branching(1, (4, 12, 12, 8, 2), "1/20")
    search_by("BatchedUnits")
    monkeypatch.setattr(strategies, "_FIRST_COST", 0)
    certificate = verify(network, true, BOTH).certificate
    assert len(confirms(network, true, certificate)) == 2
    assert not confirms(network, false, certificate)


def test_a_proof_with_tuned_planes_is_searched_for_again(lake, tmp_path):
    network, least = bilinear(3, side=3, terms=8)
    true, said = below(network, least - Fraction(1, 2)), []
    certificate = verify(network, true, BOTH).certificate
    assert certificate.has_anchors
    proof = netproof.write_lean_proof(
        as_model(network), true, certificate, tmp_path, compiled=True, progress=said.append
    )
    assert proof.checked and "planes" in said[0]
