"""Intermediate bounds by branch and bound, and the restart that brings them in."""

from fractions import Fraction

import numpy as np
import pytest
from problems import check, verify
from proofs.subjects import BOTH, REAL, branching, claim, least_slack, random_network, row

from netproof.checker import walk
from netproof.checker.claim import Rejected, claim_on
from netproof.model import certificate as c
from netproof.model.network import Activation, Network
from netproof.search.batched import strategies
from netproof.search.batched.intermediate_bounds import CASE_RATES, Narrower, ibp_bounds
from netproof.search.options import Deadline, Options


def narrowed(network, leaves):
    subject = claim_on(network, claim(network).regions[0], [REAL])
    narrower = Narrower(subject, ibp_bounds(subject, 2**-21), 2**-21, Deadline(None))
    for source in range(1, len(network.widths)):
        narrower.narrow_layer(source, np.ones(network.starts[-1], bool), CASE_RATES, leaves)
    return narrower


@pytest.mark.parametrize("seed", range(3))
def test_they_close_in_on_what_z3_finds(seed):
    network = random_network(seed, (3, 7, 4, 1), kinds=[Activation.RELU])
    hidden, units = network.layers[1], np.arange(*network.starts[2:4])
    sums = Network(3, (network.layers[0], type(hidden)(hidden.sources, hidden.map, hidden.bias)))
    plain, branched = (narrowed(network, leaves).cell for leaves in (0, 64))
    is_unstable = (branched.lower[units] < 0) & (branched.upper[units] > 0)
    truth = [
        least_slack(sums, claim(sums, [row(np.eye(4, dtype=int)[n].tolist(), 0)])) for n in range(4)
    ]
    gaps = [np.array(truth, float) - cell.lower[units] for cell in (plain, branched)]
    assert all(Fraction(b) <= t for b, t in zip(branched.lower[units], truth, strict=True))
    assert 0 < gaps[1][is_unstable].sum() < gaps[0][is_unstable].sum() / 2


@pytest.fixture
def restarting(monkeypatch, search_by):
    search_by("BatchedUnits")
    monkeypatch.setattr(strategies, "_FIRST_COST", 0)


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, 2])
def test_a_proof_after_a_restart_is_whole(jobs, request):
    network, true, _ = branching(1, (4, 12, 12, 8, 2), "1/20")
    request.getfixturevalue("restarting")
    verified = verify(network, true, BOTH, Options(timeout=60, jobs=jobs))
    steps = verified.certificate.parts[0].proofs[0].steps
    assert ((steps[:, 0] == c.REFUTE_BY_SLOPES) & (steps[:, 1] == c.EVERY_CASE)).any()
    assert check(network, true, verified.certificate, reference=True, jobs=jobs) == BOTH


@pytest.mark.parametrize("widths", [(4, 40, 2), (4, 12, 12, 8, 2)])
def test_only_a_network_with_bounds_to_gain_is_restarted(widths, request, monkeypatch):
    network, true, _ = branching(1, widths, "1/20")
    request.getfixturevalue("restarting")
    offered, offer = [], strategies._restart
    monkeypatch.setattr(strategies, "_restart", lambda *given: offered.append(offer(*given)))
    assert verify(network, true, [REAL], Options(timeout=60)).verdict == "holds"
    assert {restart is not None for restart in offered} == {len(widths) > 3}


@pytest.mark.parametrize("jobs", [1, 3])
def test_any_bound_that_is_stated_too_tightly_is_rejected(jobs):
    network = random_network(0, (3, 7, 4, 1), kinds=[Activation.RELU])
    count, found = network.starts[-1], c.join(narrowed(network, 8).steps)
    subject = claim_on(network, claim(network, [row([1], 99)]).regions[0], [REAL])
    whole = c.join([found, c.one_step(count, c.REFUTE, 0, [count], 1.0)])
    walk.check_proof(subject, whole, jobs=jobs)
    (stated,) = np.nonzero(np.repeat(whole.steps[:, 0], whole.steps[:, 2]) == c.BOUND)
    assert len(stated) > 4
    for entry in stated:
        whole.numbers[entry] += 0.01
        with pytest.raises(Rejected):
            walk.check_proof(subject, whole, jobs=jobs)
        whole.numbers[entry] -= 0.01
