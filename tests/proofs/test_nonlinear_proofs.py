"""Both checkers on graphs with curves and products, against runs in 700 bits."""

import itertools
from fractions import Fraction

import gmpy2 as mp
import numpy as np
import pytest
from models.formulas import FORMULAS
from problems import check
from proofs.subjects import FLOAT32, REAL, claim, forged, row, singles, tightened_first
from proofs.test_forgeries import arbitrary_cell

from netproof.checker import rule
from netproof.checker.cell import Cell, first_cell, is_in_range
from netproof.checker.claim import Rejected, claims
from netproof.checker.fast import claim as fast
from netproof.checker.fast.rule import new_work
from netproof.checker.fast.steps import refutation_bound
from netproof.claims.twins import Twin, Twins
from netproof.model import certificate as c
from netproof.model.binary32 import run_reference
from netproof.model.curves import CURVES
from netproof.model.maps import Dense
from netproof.model.network import Layer, Network
from netproof.model.products import Products
from netproof.model.rounding import DEFAULT_FUNCTION_ERROR
from netproof.model.specification import Region, Specification

PAIRS = Products.of(np.array([[0, 2]]), np.array([[1, 3]]), 4)


@pytest.fixture(autouse=True)
def precise():
    with mp.context(precision=700), np.errstate(all="ignore"):
        yield


def on_box(network, lower, upper, *cases):
    box = (tuple(map(Fraction, ends)) for ends in (lower, upper))
    return Specification(network.inputs, network.outputs, (Region("box", *box, cases),))


def bounds_of_both(network, specification, arithmetic, m):
    """On the only row, with these multipliers for the last units, or the rule's own for NaN."""
    subject = next(claims(network, specification, frozenset([arithmetic]), DEFAULT_FUNCTION_ERROR))
    cell, flat, variables = first_cell(subject), fast.FlatClaim.of(subject), network.starts[-1]
    assert is_in_range(subject, cell) and fast.is_in_range(flat.first_cell())
    units, m = np.arange(variables - len(m), variables)[~np.isnan(m)], m[~np.isnan(m)]
    ends = cell.lower[units, None], cell.upper[units, None]
    choices = rule.Choices(units, *ends, np.zeros((len(m), 1)), m[:, None], np.zeros((len(m), 1)))
    read, g = zip(*subject.terms(*subject.rows(0)), strict=True)
    block = np.array(read), np.array(g, float)[:, None]
    entries = np.r_[units, variables].astype(np.int32), np.r_[m, 1.0]
    return (
        rule.back_substitute(subject, cell, *block, np.zeros(1), choices).finish()[0],
        refutation_bound(flat.net, flat.table, flat.first_cell(), new_work(flat.net), 0, *entries),
    )


def test_a_sum_of_products_is_bounded_closely_from_its_corners():
    """A row is linear in each operand, so it is least at a corner."""
    network, random = Network(4, (Layer((0,), PAIRS, np.zeros(1)),)), np.random.default_rng(0)
    for _ in range(150):
        middle = random.normal(size=4) * random.choice([0, 1e-170, 1e-20, 1, 1, 1e6, 1e28], 4)
        radius = random.random(4) * random.choice([0, 1e-14, 1e-4, 1, 100], 4)
        radius *= np.where(random.random(4) < 0.7, np.abs(middle), 1)
        lower, upper, g = middle - radius, middle + radius, random.choice([1, -1, 1e-9, -300])
        tilt = -g * random.uniform(lower, upper)[[1, 0, 3, 2]] * random.integers(2)
        met = row([g], 0, inputs=tilt)
        corners = itertools.product(*(map(Fraction, ends) for ends in np.c_[lower, upper]))
        values = [(x, x[0] * x[1] + x[2] * x[3]) for x in corners]
        truth = min(met.value(x, [y]) for x, y in values)
        size = abs(g) * max(abs(x[0] * x[1]) + abs(x[2] * x[3]) for x, _ in values)
        gap = 2 * abs(g) * (radius[::2] @ radius[1::2]) + size / 10**12 + 2.0**-280
        specification = on_box(network, lower, upper, (met,))
        for bound in bounds_of_both(network, specification, REAL, np.array([np.nan])):
            assert truth - Fraction(gap) <= bound <= truth, (lower, upper, g, tilt)


def gated(name, seed):
    """Two inputs that stay within the curve's domain on [0, 1]², and products of its values."""
    random, choices = np.random.default_rng(seed), FORMULAS[name].choices
    middle, spread = {"acosh": (2, 0.2)}.get(
        name, (0.6, 0.05) if CURVES[name].has_domain else (0, 2)
    )
    weights = np.float32(random.uniform(-spread, spread, (4, 2)))
    first = Layer(
        (0,), Dense(weights), np.float32([middle] * 4), name, choices[seed % min(len(choices), 2)]
    )
    operands = Layer((1, 0), Dense(singles(random, 4, 6)), singles(random, 4), "factor")
    products = Products.of(*random.integers(8, size=(2, 3, 2)), 8)
    gates = Layer((2, 1), products, singles(random, 3), ["identity", "relu", "sin"][seed % 3])
    return Network(
        2, (first, operands, gates, Layer((3, 1), Dense(singles(random, 1, 7)), np.zeros(1)))
    )


def exact_output(network, x):
    h = list(map(mp.mpfr, x))
    for layer in network.layers:
        reads = np.array([h[j] for j in network.columns(layer)], object)
        if layer.is_product:
            sums = reads[layer.map.pairs].prod(axis=0).sum(axis=1)
        else:
            sums = layer.map.dense().astype(object) @ reads
        for z, p in zip(sums + layer.bias.astype(object), layer.parameters.tolist(), strict=True):
            h.append(mp.mpfr(FORMULAS[layer.activation].function(z, *map(mp.mpfr, p))))
    return Fraction(*map(int, h[-1].as_integer_ratio()))


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(CURVES.keys() - {"floor", "quantise"}))
def test_the_rule_stays_below_every_run_and_closes_in_on_a_small_box(name):
    for seed, width in enumerate([1, 2**-4, 2**-20, 0]):
        network, random = gated(name, seed), np.random.default_rng(seed)
        lower, sign = np.floor(random.random(2) * (1 - width) * 64) / 64, random.choice([1, -1])
        x = np.float32(lower + width * random.choice([0, 0.5, 1], (4, 2)))
        specification = on_box(network, lower, lower + width, (row([sign], 0),))
        runs = {
            REAL: min(sign * exact_output(network, point) for point in x.tolist()),
            FLOAT32: (sign * run_reference(network, x).astype(float)).min(),
        }
        own = np.full(network.starts[-1] - 2, np.nan)
        given = np.where(random.random(len(own)) < 0.3, random.normal(size=len(own)), own)
        for (arithmetic, least), m in itertools.product(runs.items(), (own, given)):
            for bound in bounds_of_both(network, specification, arithmetic, m):
                assert bound <= least, (seed, arithmetic)
                assert width > 0.01 or bound > least - (1 + abs(least)) / 100, (seed, arithmetic)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(CURVES))
def test_arbitrary_steps_never_prove_a_claim_that_fails_at_one_point(name):
    for seed in range(4):
        network, random = gated(name, seed), np.random.default_rng(seed)
        x, sign = int(random.integers(8)) / 8, int(random.choice([1, -1]))
        met = row([sign], -sign * exact_output(network, [x, x]) - Fraction(1, 2**600))
        false = claim(network, [met], box=(x, x + seed % 3 / 1024))
        proof = c.join(list(arbitrary_cell(network, random, is_cellwise=seed % 2)))
        with pytest.raises(Rejected, match=r"does not refute|too tight|may overflow"):
            check(network, false, forged(network, false, proof))


def change_of(curve, *p):
    """From x and a change to `curve(x + change) - curve(x)`."""
    one = Network(1, (Layer((0,), Dense(np.ones((1, 1))), np.zeros(1), curve, p),))
    sums = np.array([[[1.0, 0.0]], [[1.0, 1.0]], [[0.0, 1.0]]])
    layers = [Layer((0,), Dense(weights), np.zeros(1), is_exact=True) for weights in sums]
    Twins(2, layers).run(one, one, Twin(1, 2, 3), is_same_input=False)
    return Network(2, tuple(layers), rounds_inputs=False)


@pytest.mark.parametrize("reference", [False, True])
@pytest.mark.parametrize("threshold", [5, 20])
def test_a_softplus_is_monotone_only_away_from_its_drop(threshold, reference):
    network, falls = change_of("softplus_up_to", threshold), (row([1], 0, strict=True),)
    variables = network.starts[-1]
    proof = tightened_first(c.one_step(variables, c.REFUTE_BY_RANGE, 0, [variables], 1), variables)
    below, across = (on_box(network, (0, 0), (threshold + end, 0.5), falls) for end in (-1, 1))
    assert check(network, below, forged(network, below, proof), reference=reference) == {REAL}
    with pytest.raises(Rejected, match="does not refute"):
        check(network, across, forged(network, across, proof), reference=reference)


def test_all_twins_can_have_their_whole_rounding_error_at_once():
    """x0 + x1 and x0 - x1, in two runs at (1, 1). Each sum may be off by 3 roundings of 2."""
    one = Network(2, (Layer((0,), Dense(np.array([[1.0, 1.0], [1.0, -1.0]])), np.zeros(2)),))
    layers = [Layer((0,), Dense(np.eye(2) * n), np.zeros(2), is_exact=True) for n in (1, 1, 0)]
    outputs = Twins(2, layers).run(one, one, Twin(1, 2, 3), is_same_input=False)
    network = Network(2, tuple(layers[: outputs.difference]), rounds_inputs=False)
    h = [np.ones(2)]
    for layer in network.layers:
        z = layer.map.dense() @ np.concatenate([h[source] for source in layer.sources]) + layer.bias
        h.append(np.abs(z) / 2**24 if layer.activation == "noise" else z)
    assert (h[-1] >= 2 * 3 * 2 / 2**24).all()


@pytest.mark.parametrize("lanes", [1, 3])
def test_the_gradient_of_products_counts_every_term(lanes):
    random = np.random.default_rng(0)
    left, right = random.integers(9, size=(2, 5, 4))
    x, m = random.integers(-9, 9, (12, lanes)) / 1, random.integers(-9, 9, (5, 3)) / 1
    expected = np.zeros((12, 3))
    for (unit, _), a, b in zip(np.ndindex(5, 4), left.flat, right.flat, strict=True):
        expected[a] += m[unit] * x[b]
        expected[b] += m[unit] * x[a]
    columns, g = Products.of(left, right, 12).transposed_at(x, m)
    assert columns.tolist() == sorted({*left.flat, *right.flat}) and (g == expected[columns]).all()


@pytest.mark.parametrize("scale", [1, 2**30])
def test_the_lines_of_a_reciprocal_are_as_close_at_any_scale(scale):
    layers = (Layer((0,), Dense(np.full((1, 1), float(scale))), np.zeros(1), "reciprocal"),)
    stated = claim(network := Network(1, layers), [row([1], 0)], box=(1, "1.01"))
    subject = next(claims(network, stated, frozenset([REAL]), DEFAULT_FUNCTION_ERROR))
    for cell in first_cell(subject), Cell(*fast.FlatClaim.of(subject).first_cell().T):
        lines = (cell.slope_below, cell.shift_below), (cell.slope_above, cell.shift_above)
        below, above = ((slope[1] * 1.005 * scale + shift[1]) * scale for slope, shift in lines)
        assert below <= 1 / 1.005 <= above < below + 1e-4


@pytest.mark.parametrize("lanes", [1, 3])
@pytest.mark.parametrize("seed", range(8))
def test_the_gradient_of_some_products_with_a_multiplier_for_each_operand(seed, lanes):
    random = np.random.default_rng(seed)
    rows, columns = np.arange(12).reshape(3, 1, 4), np.arange(12, 20).reshape(1, 2, 4)
    matrix_product = np.reshape(np.broadcast_arrays(rows, columns), (2, 6, 4))
    pairs = random.integers(20, size=(2, 6, 4)) if seed % 2 else matrix_product
    units, x = np.sort(random.permutation(6)[:3]), random.normal(size=(20, lanes))
    m, expected, g = random.normal(size=(2, 3, 4, 3)), *np.zeros((2, 20, 3))
    np.add.at(expected, pairs[:, units], m * x[pairs[::-1, units]])
    reached, g[reached] = Products.of(*pairs, 20).transposed_at(x, m, units)
    assert (np.diff(reached) > 0).all()
    np.testing.assert_allclose(g, expected, atol=1e-12)


@pytest.mark.parametrize("curve", ["sigmoid", "tanh"])
def test_both_checkers_know_a_logistic_curve_s_range_on_a_vast_interval(curve):
    network = Network(1, (Layer((0,), Dense(np.full((1, 1), 2.0**110)), np.zeros(1), curve),))
    stated = claim(network, [row([-1], 0)], box=(-1, 1))
    for bound in bounds_of_both(network, stated, REAL, np.zeros(1)):
        assert -1 - 1e-9 < bound <= -1
