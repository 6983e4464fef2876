"""No certificate, however it is changed, proves a false claim."""

import contextlib
import dataclasses
import functools
import itertools
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import problems
import pytest
from problems import margin, verify
from proofs.subjects import (
    BOTH,
    FLOAT32,
    REAL,
    branching,
    chain,
    claim,
    forged,
    mutated,
    proof_of,
    random_network,
    row,
    tightened_first,
)

from netproof.analyses.loading import load_specification
from netproof.checker import walk
from netproof.checker.claim import Rejected, claims
from netproof.checker.fast.steps import link_steps
from netproof.formats.certificates import load_certificate
from netproof.formats.models import load_model
from netproof.model import certificate as c
from netproof.model.errors import InputError
from netproof.model.network import Activation
from netproof.model.specification import Row
from netproof.search.options import Options

SAMPLES = Path(__file__).parent / "samples"
VEE = chain(([[1], [-1]], [-0.375, 0.375]), ([[1, 1]], [0.25]))  # |x - 3/8| + 1/4


@pytest.fixture(params=[False, True], ids=["default", "reference"])
def check(request):
    return functools.partial(problems.check, reference=request.param)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_mutated_certificates_never_prove_a_false_claim(seed, search_by):
    search_by(["any", "CellwiseUnits"][seed % 2])
    network, random = random_network(seed, (2, 5, 4, 2)), np.random.default_rng(seed)

    def at_least(level, strict):
        cases = [row([1, -1], -level, strict)], [row([0, 1], -level, strict)]
        return claim(network, *cases)

    least = margin(network, at_least(0, True), REAL).upper
    proof = proof_of(network, at_least(least - Fraction(seed // 4, 1000), True))
    assert_no_mutant_proves(network, at_least(least, False), proof, random, 60)


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["BatchedUnits", "BatchedInputs"])
@pytest.mark.parametrize("seed", range(1, 4))
def test_mutated_batched_certificates_never_prove_a_false_claim(seed, strategy, search_by):
    network, true, false = branching(seed)
    search_by(strategy)
    proof = proof_of(network, true)
    assert {c.RENEW, c.BOUND, c.REFUTE_BY_SLOPES} <= set(proof.steps[:, 0])
    assert_no_mutant_proves(network, false, proof, np.random.default_rng(seed), 15)


def assert_no_mutant_proves(network, false, proof, random, rounds):
    for count in [0] + [1, 1, 2, 4] * rounds:
        changed = proof
        for _ in range(count):
            changed = mutated(changed, random) if len(changed.steps) else changed
        with pytest.raises(Rejected):
            problems.check(network, false, forged(network, false, changed))


def closes_everything(steps, open_cases):
    """The steps left after one whole cell, or None: the tree's grammar, written recursively."""
    if not steps:
        return None
    (kind, case), *rest = steps
    if kind == c.SPLIT_BELOW_FIRST:
        return closes_everything(closes_everything(rest, open_cases), open_cases)
    if case == c.EVERY_CASE or (kind == c.REFUTE and open_cases == {case}):
        return rest
    if case not in open_cases:
        return None
    if kind == c.FOCUS:
        rest = closes_everything(rest, {case})
    return closes_everything(rest, open_cases - {case})


def test_every_short_tree_that_links_closes_every_case():
    alphabet = [(c.SPLIT_BELOW_FIRST, 0), (c.FOCUS, 0), (c.FOCUS, 1)]
    alphabet += [(c.REFUTE, case) for case in (-1, 0, 1)]
    linked = 0
    for length in range(7):
        for steps in itertools.product(alphabet, repeat=length):
            table = np.array([(*step, 0) for step in steps], np.int32).reshape(-1, 3)
            scratch = np.zeros(length, np.int64), np.full((2, 2), -1), np.zeros((9, 3), np.int64)
            is_whole = closes_everything(list(steps), {0, 1}) == []
            if link_steps(table, 2, *scratch)[1]:
                linked += 1
                assert is_whole, steps
            elif [kind for kind, _ in steps].count(c.FOCUS) < 2:  # it does not nest these
                assert not is_whole, steps
    assert linked > 100


def test_every_short_tree_that_the_reference_walks_closes_every_case(monkeypatch):
    monkeypatch.setattr(walk._Walk, "_settle", lambda _: None)  # leaves only the grammar
    subject = next(claims(VEE, claim(VEE, [], []), BOTH, Fraction(0)))
    monkeypatch.setattr(walk, "first_cell", functools.cache(walk.first_cell))
    alphabet = {(c.SPLIT_BELOW_FIRST, 0): [0], (c.FOCUS, 0): [], (c.FOCUS, 1): []}
    alphabet |= {(c.REFUTE, case): [] for case in (-1, 0, 1)}
    single = {step: c.one_step(4, *step, indices) for step, indices in alphabet.items()}
    walked = 0
    for steps in (s for n in range(1, 6) for s in itertools.product(alphabet, repeat=n)):
        with contextlib.suppress(Rejected):
            walk.check_proof(subject, c.join([single[step] for step in steps]))
            walked += 1
            assert closes_everything(list(steps), {0, 1}) == [], steps
    assert walked > 30


def test_a_negative_row_weight_is_rejected(check):
    false = claim(VEE, [row([1], -10)], box=(0, 1))
    backwards = c.one_step(4, c.REFUTE, 0, [4], [-1.0])
    exactly = c.one_step(4, c.REFUTE_EXACTLY, 0)
    for proof in (backwards, dataclasses.replace(exactly, exact=(((4, Fraction(-1)),),))):
        with pytest.raises(Rejected):
            check(VEE, false, forged(VEE, false, tightened_first(proof, 4)))


def test_no_weight_on_a_strict_row_proves_nothing(check):
    false = claim(VEE, [row([1], -10, strict=True)], box=(0, 1))
    proof = dataclasses.replace(c.one_step(4, c.REFUTE_EXACTLY, 0), exact=((),))
    with pytest.raises(Rejected):
        check(VEE, false, forged(VEE, false, tightened_first(proof, 4)))


@pytest.mark.parametrize(
    ("network", "unsafe", "box"),
    [
        (chain(([[1]], [2**24]), ([[1]], [-(2**24)])), row([1], "-1/8"), ("1/4", "3/4")),
        (chain(([[1]], [0])), row([-1], "0.200000001"), (0, "1/5")),
        (chain(([[2.0**100]], [0]), ([[2.0**50]], [0])), row([1], 0), (1, 2)),
    ],
)
def test_a_real_proof_cannot_be_relabelled_as_float32(network, unsafe, box, check):
    specification = claim(network, [unsafe], box=box)
    proof = proof_of(network, specification)
    for arithmetics in (BOTH, frozenset([FLOAT32])):
        with pytest.raises(Rejected):
            check(network, specification, forged(network, specification, proof, arithmetics))


def test_a_certificate_is_tied_to_its_network_and_claim(check):
    true = claim(VEE, [row([1], 0)])
    certificate = verify(VEE, true, BOTH).certificate
    assert check(VEE, true, certificate) == BOTH
    with pytest.raises(Rejected, match="another specification"):
        check(VEE, claim(VEE, [row([1], 1)]), certificate)
    with pytest.raises(Rejected, match="another network"):
        check(chain(([[1]], [5])), true, certificate)
    with pytest.raises(Rejected, match="claims nothing"):
        check(VEE, true, dataclasses.replace(certificate, parts=()))


@pytest.mark.parametrize(
    ("subject", "version", "kinds", "proved"),
    [
        ("tight", 1, 6, {REAL}),
        ("tight", 2, 11, {REAL}),
        ("convolution", 1, 0, BOTH),
        ("lemma", 3, 0, BOTH),
        ("anchors", 3, 0, BOTH),
    ],
)
def test_a_stored_certificate_still_checks(subject, version, kinds, proved, check):
    network = load_model(SAMPLES / f"{subject}.onnx")
    certificate = load_certificate(path := SAMPLES / f"{subject}.v{version}.cert")
    assert path.read_bytes().startswith(b"netproof certificate %d\n" % version)
    assert set(certificate.parts[0].proofs[0].steps[:, 0]) >= set(range(kinds))
    assert check(network, load_specification(SAMPLES / f"{subject}.toml"), certificate) == proved


def test_the_reference_checker_needs_neither_numba_nor_the_engine():
    program = (
        "import sys; from netproof.cli.main import run; status = run(sys.argv[1:]); "
        "print(status, *(name in sys.modules for name in "
        "('netproof.checker.walk', 'numba', 'netproof.checker.fast')))"
    )
    files = [SAMPLES / f"convolution.{end}" for end in ("onnx", "toml", "v1.cert")]
    command = [sys.executable, "-c", program, "check", "--reference", *files]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert ran.stdout.splitlines()[-1] == "0 True False False"


def test_a_certificate_cannot_choose_a_kinder_function_error(check):
    network = chain(([[1]], [0]), last=Activation.SIGMOID)
    below_one = claim(network, [row([-1], 1)], box=("17.5", "17.6"))  # binary32 gives 1
    certificate = verify(
        network, below_one, [FLOAT32], Options(function_error=Fraction(0))
    ).certificate
    assert check(network, below_one, certificate, function_error=Fraction(0)) == {FLOAT32}
    with pytest.raises(Rejected, match="more accurate"):
        check(network, below_one, certificate)


def test_parts_are_checked_even_if_they_can_be_read_only_once(check):
    false = claim(VEE, [row([1], -10)])
    certificate = forged(VEE, false, c.one_step(4, c.REFUTE, 0))
    with pytest.raises(Rejected, match="does not refute"):
        check(VEE, false, dataclasses.replace(certificate, parts=iter(certificate.parts)))


@pytest.mark.parametrize("index", [-1, 1, 10**10])
def test_a_row_cannot_name_a_missing_output(index):
    with pytest.raises(InputError, match="out of range"):
        claim(VEE, [Row(((index, Fraction(1)),), (), Fraction(0), False)])


def test_a_row_cannot_be_an_iterator():
    with pytest.raises(TypeError):
        claim(VEE, [Row(enumerate([Fraction(1)]), (), Fraction(0), False)])


@pytest.mark.parametrize(
    ("network", "unsafe", "box", "arithmetic"),
    [
        (chain(([[1]], [0]), last="sigmoid"), row([-1], "1/4"), ("-1/10", "1/10"), REAL),
        (chain(([[1]], [0])), row([10**400], 10**308), ("-1/10", 0), REAL),
        (
            chain(([[1]], [0]), last="standardise", parameters=[2.0**127] * 2),
            row([1], -1),
            (2**70, 2**71),
            FLOAT32,
        ),
        (chain(([[0.1]], [0])), row([1], 5), (0, 1), FLOAT32),  # not a binary32 weight
    ],
)
def test_extreme_objects_get_no_false_acceptance(network, unsafe, box, arithmetic, check):
    specification = claim(network, [unsafe], box=box)
    proof = c.one_step(2, c.REFUTE, 0, [2], [1.0])
    for steps in (proof, tightened_first(proof, 2)):
        with pytest.raises(Rejected):
            check(network, specification, forged(network, specification, steps, [arithmetic]))


@pytest.mark.parametrize("curve", ["exp", "softplus"])
def test_a_relative_function_error_of_one_allows_no_float32_proof(curve, check):
    """The least that a runtime may give, `h - error·|h|`, would no longer rise with h."""
    network = chain(([[1]], [0]), last=curve)
    true = claim(network, [row([1], 100)], box=(0, 1))
    half, whole = (
        verify(network, true, BOTH, Options(function_error=Fraction(1, n))) for n in (2, 1)
    )
    assert check(network, true, half.certificate) == BOTH
    assert [whole.results[name].verdict for name in (REAL, FLOAT32)] == ["holds", "unknown"]
    with pytest.raises(Rejected, match="overflow"):
        check(network, true, dataclasses.replace(half.certificate, function_error=Fraction(1)))
