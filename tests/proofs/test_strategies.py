"""What every strategy's proofs have in common: they repeat, travel and stream."""

import dataclasses
import itertools
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from problems import check, verify
from proofs.subjects import (
    BOTH,
    REAL,
    STRATEGIES,
    branching,
    chain,
    claim,
    forged,
    proof_of,
    row,
    size_in_bytes,
    tightened_first,
    with_threshold,
)

from netproof.checker import walk
from netproof.checker.claim import claims
from netproof.formats.certificate import pools
from netproof.formats.certificates import encode, load_certificate, save_certificate
from netproof.model import certificate as c
from netproof.model.verdict import Verdict
from netproof.search import frontier, prover
from netproof.search.options import Options


@pytest.mark.parametrize("strategy", [*STRATEGIES, "batched", "any"])
def test_the_same_input_gives_the_same_answer(strategy, search_by):
    network, true, false = branching(1)
    search_by(strategy)
    one, two = (verify(network, true, BOTH) for _ in range(2))
    assert one.verdict is two.verdict is Verdict.HOLDS
    assert encode(one.certificate) == encode(two.certificate)
    false = with_threshold(false, Fraction(1, 50), strict=False)
    one, two = (verify(network, false, BOTH) for _ in range(2))
    assert one.verdict is Verdict.VIOLATED
    assert one.results == two.results


@pytest.mark.slow
@pytest.mark.parametrize("arithmetics", [frozenset([REAL]), BOTH], ids=["real", "both"])
@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("seed", range(1, 4))
def test_a_proof_survives_a_checker_of_another_precision(seed, strategy, arithmetics, search_by):
    network, true, _ = branching(seed)
    search_by(strategy)
    proof = proof_of(network, true, arithmetics)
    (subject,) = claims(network, true, arithmetics, Fraction(0))
    for factor in (0.5, 1.5):  # a rejection raises
        walk.check_proof(
            dataclasses.replace(subject, error_allowance=subject.error_allowance * factor), proof
        )


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_proof_kept_on_disk_is_the_same_proof(strategy, search_by, monkeypatch, tmp_path):
    network, true, _ = branching(1)
    search_by(strategy)
    short = verify(network, true, [REAL]).certificate
    monkeypatch.setattr(frontier, "_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr(frontier, "_BYTES_IN_A_PIECE", 0)
    long = verify(network, true, [REAL]).certificate
    assert isinstance(long.parts[0].proofs[0], c.LongProof)
    save_certificate(long, tmp_path / "long.cert")
    assert encode(load_certificate(tmp_path / "long.cert")) == encode(short)
    monkeypatch.setattr(pools, "BYTES_IN_MEMORY", 0)
    loaded = load_certificate(tmp_path / "long.cert")
    assert isinstance(loaded.parts[0].proofs[0], c.LongProof)
    for reference in (False, True):
        assert check(network, true, loaded, reference=reference) == {REAL}


@pytest.mark.parametrize("reference", [False, True])
def test_a_long_proof_is_written_read_and_checked_in_bounded_memory(
    reference, monkeypatch, tmp_path
):
    monkeypatch.setattr(pools, "BYTES_IN_MEMORY", 0)
    units = 2000
    network = chain((np.ones((units, 1)), np.zeros(units)), (np.ones((1, units)), [0]))
    true, variables = claim(network, [row([1], 1)]), units + 2
    split = c.one_step(variables, c.SPLIT_BELOW_FIRST, 0, [0], [0.0])
    leaf = c.one_step(variables, c.REFUTE, 0, range(1, variables + 1), [0] * (units + 1) + [1])

    def pieces(depth):
        yield split if depth else leaf
        for _ in range(2 * bool(depth)):
            yield from pieces(depth - 1)

    def peak(depth):
        start = tightened_first(c.no_steps(variables), variables)
        proof = c.LongProof(lambda: itertools.chain([start], pieces(depth)))
        tracemalloc.start()
        save_certificate(forged(network, true, proof), tmp_path / "long.cert")
        loaded = load_certificate(tmp_path / "long.cert")
        assert check(network, true, loaded, reference=reference) == {REAL}
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(0)  # imports
    assert peak(7) - peak(5) < (2**7 - 2**5) * size_in_bytes(leaf) / 4


@pytest.mark.parametrize("jobs", [1, 2])
def test_regions_that_wait_for_room_are_all_proved(jobs, monkeypatch):
    network, true, false = branching(1)
    monkeypatch.setattr(prover, "_MOST_OPEN_VARIABLES", 1)
    many = dataclasses.replace(true, regions=true.regions * 5)
    assert verify(network, many, [REAL], Options(jobs=jobs))
    for place in 0, 2, 5:
        regions = (*many.regions[:place], *false.regions, *many.regions[place:])
        verified = verify(
            network, dataclasses.replace(true, regions=regions), [REAL], Options(jobs=jobs)
        )
        assert verified.counterexample.region == place
