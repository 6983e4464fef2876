"""Every kind of step, in Lean."""

import itertools
import re
from fractions import Fraction
from pathlib import Path

import pytest
from lean.examples import LEAST_XOR_MARGIN, network_and_rows, on
from problems import verify
from proofs import lemmas
from proofs.subjects import BOTH, REAL, STRATEGIES, branching, forged
from proofs.test_planes import below, bilinear
from quantised import models

from netproof.model import certificate as c
from netproof.search.batched import strategies
from netproof.search.options import Options
from netproof.training.xor import reference_network, xor_specification

STEPS = Path(__file__).parents[2] / "docs" / "certificates.md"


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


def test_tuned_planes_pass_for_their_claim_alone(confirms):
    network, least = bilinear(3, side=3, terms=8)
    true, false = (below(network, least + room) for room in (-Fraction(1, 2), Fraction(1, 100)))
    certificate = verify(network, true, BOTH).certificate
    assert certificate.has_anchors
    assert len(confirms(network, true, certificate)) == 2
    assert not confirms(network, false, certificate)


def test_lean_takes_every_kind_of_step(confirms, search_by):
    taken = set()

    def take(network, stated, certificate):
        assert confirms(network, stated, certificate)
        proofs = [proof for part in certificate.parts for proof in part.proofs]
        taken.update(kind for proof in proofs for kind in proof.steps[:, 0].tolist())

    model = models.quantised(models.float_model(models.mlp))
    box = [[0.1, 0.2], [-0.1, 0]]
    most = models.run(model, models.every_code(box, [0.001, 0.001]), False)[:, 0].max()
    network, stated = network_and_rows(model, on(box, f"y0 <= {most + 1e-4:.6f}"))
    take(network, stated, forged(network, stated, c.one_step(network.starts[-1], c.RUN_CODES, 0)))
    stated = lemmas.above("5/4", "6/5")
    take(lemmas.RAMP, stated, forged(lemmas.RAMP, stated, lemmas.proof(*lemmas.HONEST)))
    network, stated = network_and_rows(lemmas.RAMP, on([-1, 1], "y0 >= 0"))
    take(network, stated, verify(network, stated, BOTH).certificate)
    network, stated = reference_network(), xor_specification(LEAST_XOR_MARGIN)
    take(network, stated, verify(network, stated, [REAL], Options(is_packed=True)).certificate)
    for strategy, seed in itertools.product(STRATEGIES, (0, 1)):
        search_by(strategy)
        network, stated, _ = branching(seed)
        take(network, stated, verify(network, stated, BOTH).certificate)
    documented = re.findall(r"^\| .*?(\d+) `[A-Z_]+`", STEPS.read_text("utf-8"), re.MULTILINE)
    assert taken == set(range(max(map(int, documented)) + 1))
