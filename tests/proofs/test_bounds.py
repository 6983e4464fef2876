"""Both checkers' binary64 bounds against exact arithmetic."""

import math
import random
from fractions import Fraction

import gmpy2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from proofs.subjects import (
    FLOAT32,
    FORMS,
    REAL,
    activate,
    chain,
    claim,
    random_network,
    row,
    run,
    shaped_network,
)

from netproof.checker import rule
from netproof.checker.budget import rounding_budget
from netproof.checker.cell import Cell, adopt, first_cell, is_in_range, renew
from netproof.checker.claim import claims
from netproof.checker.exact import refutes_by_range
from netproof.checker.fast import units as u
from netproof.checker.fast.claim import FlatClaim
from netproof.checker.fast.rule import new_work
from netproof.checker.fast.steps import refutation_bound, tighten
from netproof.model.certificate import hint_bytes
from netproof.model.network import Activation
from netproof.model.rounding import (
    DEFAULT_FUNCTION_ERROR,
    double_above,
    double_below,
    nearest_binary32,
)

seeds = st.integers(0, 2**32 - 1)
scales = st.sampled_from([1e-22, 1e-3, 1.0, 1e5])  # the first makes products underflow
forms = st.sampled_from([*FORMS, "wide"])


def network_of(seed, form, scale):
    if form == "wide":  # more units than the fast checker has lanes
        return random_network(seed, (2, 19, 3, 2), scale=scale)
    return shaped_network(seed, form, scale)


def single(value):
    with gmpy2.context(gmpy2.ieee(32)):
        return float(gmpy2.mpfr(gmpy2.mpq(value.numerator, value.denominator)))


def rounded(value):
    return Fraction(single(value))


def tightened(network, specification, arithmetic, seed):
    """A cell after a TIGHTEN step with arbitrary hints."""
    subject = next(claims(network, specification, frozenset([arithmetic]), DEFAULT_FUNCTION_ERROR))
    subject = FlatClaim.of(subject)
    cell = subject.first_cell()
    assert cell[-1, u.ERROR] < np.inf
    hints = np.random.default_rng(seed).integers(256, size=hint_bytes(len(cell)), dtype=np.uint8)
    tighten(subject.net, cell, new_work(subject.net), hints, 0)
    return subject, cell


def narrowed(subject, seed):
    """The reference checker's cell, after bounds with its own slopes and with arbitrary ones."""
    cell, network = first_cell(subject), subject.network
    assert is_in_range(subject, cell)
    numbers, chosen = np.random.default_rng(seed), np.arange(network.inputs, network.starts[-1], 2)
    for source in range(1, len(network.widths)):
        own = np.arange(*network.starts[source : source + 2])
        cell.is_steep[own] = numbers.integers(2, size=len(own))
        assert renew(subject, cell, source)
        rule.rebound(subject, cell, source, own[numbers.random(len(own)) < 0.7])
        sides = numbers.integers(2 * own[0], 2 * own[-1] + 2, size=6)
        ends, slopes = (
            (cell.lower[chosen, None], cell.upper[chosen, None]),
            numbers.random((len(chosen), 6)),
        )
        choices = rule.Choices(chosen, *ends, slopes, *np.zeros((2, len(chosen), 1)))
        adopt(subject, cell, source, sides, rule.bound_units(subject, cell, source, sides, choices))
    return cell


def assert_contains(cell, z, h):
    table = np.transpose(cell) if isinstance(cell, tuple) else cell
    for bounds, sum_, value in zip(table.tolist(), z, h, strict=True):
        assert bounds[u.LOWER] <= sum_ <= bounds[u.UPPER]
        assert bounds[u.POST_LOWER] <= value <= bounds[u.POST_UPPER]


def any_order(chance, fused):
    """Sums in a random order and bracketing; a fused product joins its sum unrounded."""

    def add_up(products, bias):
        terms = [p if fused and chance.random() < 0.7 else rounded(p) for p in products] + [bias]
        while len(terms) > 1:
            chance.shuffle(terms)
            terms.append(rounded(terms.pop() + terms.pop()))
        return terms[0]

    return add_up


@given(seeds, scales, forms, st.sampled_from([0, "1/1000", 1]))
def test_intervals_contain_exact_values(seed, scale, form, width):
    network, chance = network_of(seed, form, scale), random.Random(seed)
    box = Fraction(-1, 3), Fraction(-1, 3) + Fraction(width)
    subject, fast = tightened(network, claim(network, box=box), REAL, seed)
    reference = narrowed(subject, seed)
    for _ in range(4):
        x = [chance.choice([*box, sum(box) / 2]) for _ in range(network.inputs)]
        for cell in (fast, reference):
            assert_contains(cell, *run(network, x))


@given(seeds, scales, forms, st.sampled_from([0, 1]), st.booleans())
def test_intervals_and_budget_cover_every_order(seed, scale, form, width, fused):
    network, chance = network_of(seed, form, scale), random.Random(seed)
    box = Fraction(1, 5) - width, Fraction(1, 5)
    specification = claim(network, box=box)
    subject, fast = tightened(network, specification, FLOAT32, seed)
    reference = narrowed(subject, seed)
    (region,) = specification.regions
    budget = rounding_budget(network, region.lower, region.upper).outputs
    for _ in range(3):
        x = [rounded(chance.choice(box)) for _ in range(network.inputs)]
        z, h = run(network, x, any_order(chance, fused), rounded)
        assert_contains(fast, z, h)
        assert_contains(reference, z, h)
        exact = run(network, x)[1]
        assert all(abs(h[i] - exact[i]) <= budget[i] for i in range(-network.outputs, 0))


@given(seeds, scales, forms, st.integers(0, 3), st.booleans())
def test_no_range_step_refutes_a_value_that_some_order_gives(seed, scale, form, first, fused):
    network, chance = network_of(seed, form, scale), random.Random(seed)
    x = [Fraction(chance.randrange(-9, 9), 8)] * network.inputs
    y = run(network, x, any_order(chance, fused), rounded)[1][-1]
    met = claim(network, [row([0, 1], -y)], [row([0, -1], y)], box=(x[0], x[0]))
    subject = next(claims(network, met, frozenset([FLOAT32]), Fraction(0)))
    cell = first_cell(subject)
    assert not any(refutes_by_range(subject, cell, case, 0, first) for case in (0, 1))


def test_the_budget_covers_a_sum_that_rounds_up_at_every_step():
    weights = [1.0] + [2.0**-24 + 2.0**-47] * 30
    network = chain(([weights], [0]))
    subject, cell = tightened(network, claim(network, box=(1, 1)), FLOAT32, 0)
    total = Fraction(0)
    for weight in weights:
        total = rounded(total + Fraction(weight))
    error = total - sum(map(Fraction, weights))
    for last in (cell[-1], np.transpose(first_cell(subject))[-1]):
        assert total <= last[u.UPPER]
        assert 0.9 * last[u.ERROR] < error < last[u.ERROR]


@given(seeds, scales, forms)
def test_each_rule_is_just_below_the_exact_one(seed, scale, form):
    network, numbers = network_of(seed, form, scale), np.random.default_rng(seed)
    unsafe = row(["1/3", "-7/5"], "1/7", inputs=["2/3"])
    subject, cell = tightened(network, claim(network, [unsafe]), REAL, seed)
    m = [Fraction(value) for value in numbers.normal(size=len(cell))]
    entries = np.array([*map(float, m[network.inputs :]), 1.0])
    indices = np.arange(network.inputs, len(cell) + 1, dtype=np.int32)
    fast = refutation_bound(
        subject.net, subject.table, cell, new_work(subject.net), 0, indices, entries
    )

    g = [Fraction(0)] * len(cell)
    g[0], g[-2], g[-1] = Fraction(2, 3), Fraction(1, 3), Fraction(-7, 5)
    terms = [unsafe.constant]
    ends = [(Fraction(low), Fraction(high)) for low, high in cell[:, [u.LOWER, u.UPPER]]]
    for number, layer in reversed(list(enumerate(network.layers, start=1))):
        for unit, i in enumerate(range(*network.starts[number : number + 2])):
            for j, weight in zip(network.columns(layer), layer.map.dense()[unit], strict=True):
                g[j] += m[i] * Fraction(weight)
            low, high = ends[i]
            corners = [z for z in map(Fraction, [0, *layer.parameters[unit]]) if low < z < high]
            least = min(g[i] * activate(layer, unit, z) - m[i] * z for z in [low, high, *corners])
            terms += [least, m[i] * Fraction(layer.bias[unit])]
    terms += [min(g[i] * end for end in ends[i]) for i in range(network.inputs)]
    assert sum(terms) - sum(map(abs, terms)) / 10**8 <= fast <= sum(terms)

    units = np.arange(network.inputs, len(cell))
    low, high, offsets = cell[units, u.LOWER, None], cell[units, u.UPPER, None], entries[:-1, None]
    pulls = np.array([0, *units[-2:]]), np.array([[2 / 3], [1 / 3], [-7 / 5]])
    choices = rule.Choices(units, low, high, 0 * offsets, offsets, 0 * offsets)
    (plain,) = rule.back_substitute(subject, Cell(*cell.T), *pulls, np.zeros(1), choices).finish()
    assert sum(terms[1:]) - sum(map(abs, terms)) / 10**8 <= plain <= sum(terms[1:])


@pytest.mark.parametrize("kind", [Activation.SIGMOID, Activation.TANH])
@given(st.floats(-60, 60), st.sampled_from([0, 1e-9, 0.1, 3, 100]), st.floats(-2, 2))
def test_smooth_units_stay_above_their_bound(kind, low, width, m):
    network = chain(([[1]], [0]), last=kind)
    box = Fraction(low), Fraction(low + width)
    specification = claim(network, [row([1], 0)], [row([-1], 0)], box=box)
    subject, cell = tightened(network, specification, REAL, 0)
    entries = np.array([1, 2], np.int32), np.array([m, 1.0])
    with gmpy2.context(precision=200):
        points = [gmpy2.mpfr(z) for z in np.linspace(low, low + width, 101).tolist()]
        sigmoid = kind is Activation.SIGMOID
        values = [1 / (1 + gmpy2.exp(-z)) if sigmoid else gmpy2.tanh(z) for z in points]
        assert cell[1, u.POST_LOWER] <= min(values) <= max(values) <= cell[1, u.POST_UPPER]
        assert cell[1, u.POST_UPPER] - max(values) < 1e-9
        for case, g in enumerate([1, -1]):
            work = new_work(subject.net)
            bound = refutation_bound(subject.net, subject.table, cell, work, case, *entries)
            least = min(g * h - m * z for z, h in zip(points, values, strict=True))
            assert bound <= least + min(m * points[0], m * points[-1])


@given(st.integers(-(2**26), 2**26), st.integers(-180, 110), st.sampled_from([0, 1, -1]))
def test_rounding_to_binary32_agrees_with_mpfr(digits, exponent, nudge):
    value = (digits + Fraction(nudge, 3**60)) * Fraction(2) ** exponent
    assert nearest_binary32(value) == single(value)


@given(st.fractions(), st.sampled_from([-1200, -1074, 0, 1020, 1100]))
def test_doubles_bracket_a_number_tightly(fraction, exponent):
    value = fraction * Fraction(2) ** exponent
    below, above = double_below(value), double_above(value)
    assert below <= value <= above
    assert above in (below, math.nextafter(below, math.inf))
