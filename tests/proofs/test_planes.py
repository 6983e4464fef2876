"""Anchors, which pick the planes of products."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from problems import check, verify
from proofs.subjects import BOTH, REAL, claim, forged, row, singles, tightened_first

from netproof.checker.claim import Rejected
from netproof.model import certificate as c
from netproof.model.maps import Dense
from netproof.model.network import Layer, Network
from netproof.model.products import Products
from netproof.search.options import Options


def bilinear(seed, side=2, terms=3):
    """A sum of products of a form in some inputs and one in the others, so it is least at a corner;
    and that least on [-1, 2]."""
    random = np.random.default_rng(seed)
    forms = np.kron(np.eye(2), np.ones((terms, side))) * singles(random, 2 * terms, 2 * side)
    bias, weights = singles(random, 2 * terms), singles(random, 1, terms)
    left = np.arange(terms)[:, None]
    layers = (
        Layer((0,), Dense(forms), bias, "factor"),
        Layer((1,), Products.of(left, left + terms, 2 * terms), np.zeros(terms)),
        Layer((2,), Dense(weights), np.zeros(1)),
    )
    exact = np.vectorize(Fraction, otypes=[object])
    corners = (exact(forms) @ x + exact(bias) for x in itertools.product([-1, 2], repeat=2 * side))
    return Network(2 * side, layers), min(
        exact(weights[0]) @ (z[:terms] * z[terms:]) for z in corners
    )


def below(network, level):
    return claim(network, [row([1], -level)], box=(-1, 2))


def ways_to_give(network, anchors):
    """For the reference checker by CHOOSE and by REFUTE, and for the fast one."""
    count, factors = network.starts[-1], np.arange(*network.starts[1:3])
    listed = c.one_step(count, c.REFUTE, 0, [*~factors, count], [*anchors, 1])
    chosen = c.one_step(count, c.CHOOSE, 0, ~factors[::-1])
    by_slopes = c.one_step(count, c.REFUTE_BY_SLOPES, 0, [count], 1, anchors[::-1])
    return c.join([chosen, by_slopes]), listed, tightened_first(listed, count)


def passes(network, level, proof):
    stated = below(network, level)
    try:
        return bool(check(network, stated, forged(network, stated, proof)))
    except Rejected:
        return False


def textbook_bound(network, anchors):
    """From the formula of docs/certificates.md, in plain floats."""
    forms, products, last = network.layers
    middle = forms.map.values.sum(axis=1) / 2 + forms.bias
    radius, g, total = np.abs(forms.map.values).sum(axis=1) * 1.5, np.zeros(forms.units), 0
    for m, a, b in zip(last.map.values[0], *products.map.pairs[..., 0], strict=True):
        t = np.clip(anchors[a] + np.sign(m) * anchors[b], -1, 1)
        g[a] += m * middle[b] + (on_a := t * abs(m) * radius[b])
        g[b] += m * middle[a] + (on_b := t * m * radius[a])
        total -= m * middle[a] * middle[b] + abs(m) * radius[a] * radius[b]
        total -= on_a * middle[a] + on_b * middle[b]
    slopes = g @ forms.map.values
    return Fraction(total + g @ forms.bias + np.minimum(-slopes, 2 * slopes).sum())


@pytest.mark.parametrize("seed", range(12))
def test_any_anchors_give_the_stated_bound_and_never_pass_the_truth(seed):
    network, least = bilinear(seed)
    anchors = np.random.default_rng(seed).choice([0, 0.25, -0.5, 1, -1, 3000], 6)
    bound, step = textbook_bound(network, anchors), Fraction(1, 10**8)
    assert bound <= least + step
    for proof in ways_to_give(network, anchors):
        assert passes(network, bound - step, proof)
        assert not passes(network, bound + step, proof) and not passes(network, least, proof)


@pytest.mark.parametrize("anchor", [np.nan, np.inf, -np.inf])
def test_anchors_that_are_no_numbers_prove_nothing_false(anchor):
    network, least = bilinear(0)
    assert not any(passes(network, least, p) for p in ways_to_give(network, [anchor] * 6))


@pytest.mark.parametrize("kind", [c.REFUTE, c.REFUTE_BY_SLOPES])
def test_an_anchor_must_name_a_variable(kind):
    network, least = bilinear(0)
    count = network.starts[-1]
    plain, stray = (c.one_step(count, kind, 0, ix, 1) for ix in ([count], [~count, count]))
    assert passes(network, least - 100, plain)
    assert not any(passes(network, least - 100, p) for p in (stray, tightened_first(stray, count)))


@pytest.mark.parametrize(("strategy", "room"), [("CellwiseInputs", "1/2"), ("BatchedUnits", 8)])
def test_the_search_tunes_them_and_the_reference_checker_agrees(strategy, room, search_by):
    search_by(strategy)
    network, least = bilinear(3, side=3, terms=8)
    true = below(network, least - Fraction(room))
    verified = verify(network, true, BOTH, Options(timeout=60))
    assert verified and verified.certificate.has_anchors
    assert check(network, true, verified.certificate, reference=True) == BOTH
    assert verify(network, below(network, least + Fraction(1, 8)), [REAL]).verdict == "violated"
