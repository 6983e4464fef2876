"""The binary64 functions of NumPy and of the C library are as accurate as docs/trust.md assumes."""

import math

import gmpy2 as mp
import numba
import numpy as np
import pytest

from netproof.formats.formulas import LIBRARY, formula_tree, functions_in
from netproof.model.curves import CURVES
from netproof.model.smooth import erfc

MOST_ULPS = 16
USED = {name for curve in CURVES.values() for name in functions_in(formula_tree(curve))}
NAMES = sorted(USED & {*LIBRARY} - {"power"})


def arguments(count=600):
    """Of every size, ordinary, close to ±1, and close to multiples of π/2."""
    random = np.random.default_rng(0)
    sizes = [
        np.exp2(random.uniform(-1074, 200, count)),
        np.exp2(random.uniform(-12, 10, 2 * count)),
        1 + random.choice([-1, 1], count) * np.exp2(random.uniform(-53, 0, count)),
        np.round(np.exp2(random.uniform(0, 40, count // 4))) * math.pi / 2,
    ]
    return np.concatenate(sizes) * random.choice([-1, 1], sum(map(len, sizes)))


def worst_ulps(truths, values):
    """Where the true value is a finite double; elsewhere the computed one must not be."""
    worst = 0
    for truth, value in zip(truths, values.tolist(), strict=True):
        nearest = float(truth)
        assert math.isfinite(value) == math.isfinite(nearest), truth
        if math.isfinite(value):
            worst = max(worst, abs(value - truth) / math.ulp(nearest))
    return worst


@pytest.fixture(autouse=True)
def precise():
    with mp.context(precision=128), np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("name", NAMES)
def test_a_function_of_one_argument(name):
    """NumPy may have vector code of its own, while the kernels call the C library."""
    x, function = arguments(), erfc if name == "erfc" else getattr(np, name)
    truths = [getattr(mp, LIBRARY[name])(mp.mpfr(z)) for z in x.tolist()]
    assert worst_ulps(truths, function(x)) <= MOST_ULPS
    scalar = math.erfc if name == "erfc" else function
    compiled = numba.cfunc("f8(f8)", error_model="numpy")(lambda z: scalar(z)).ctypes
    assert worst_ulps(truths, np.array(list(map(compiled, x)))) <= MOST_ULPS


def test_powers():
    x, random = arguments(), np.random.default_rng(1)
    p = np.where(x < 0, random.integers(-65, 65, len(x)), random.uniform(-65, 64, len(x)))
    truths = [mp.mpfr(z) ** mp.mpfr(e) for z, e in zip(x.tolist(), p.tolist(), strict=True)]
    compiled = numba.cfunc("f8(f8, f8)", error_model="numpy")(lambda z, e: np.power(z, e)).ctypes
    for values in (np.power(x, p), np.array(list(map(compiled, x, p)))):
        assert worst_ulps(truths, values) <= MOST_ULPS
