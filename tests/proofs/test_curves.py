"""Every curve against its definition, in 700 bits. A new curve needs a line in `FORMULAS`."""

import math
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise, product

import gmpy2 as mp
import numpy as np
import pytest
from models.formulas import FORMULAS
from proofs.compiled_curves import Compiled, is_compiled
from proofs.curve_samples import definition, landmarks, samples

from netproof.model.certificate import LARGEST
from netproof.model.curve import TINY, Logistic, Undefined
from netproof.model.curves import CURVES
from netproof.model.smooth import MOST_MARKS, MOST_PARAMETERS, SLOPE_ALLOWANCE, Smooth

SMOOTH = sorted(name for name, curve in CURVES.items() if isinstance(curve, Smooth))
# These two have tests of their own, since an interval that ends at a tie leaves the tie out.
every_curve = pytest.mark.parametrize("name", sorted(CURVES.keys() - {"quantise", "step"}))
every_smooth_curve = pytest.mark.parametrize("name", SMOOTH)


@pytest.fixture(autouse=True)
def precise():
    with mp.context(precision=700), np.errstate(all="ignore"):
        yield


def versions(name):
    """The reference checker's and the fast checker's."""
    return [CURVES[name], *([Compiled(name)] if is_compiled(name) else [])]


@every_curve
def test_it_accepts_the_parameters_that_are_tried(name):
    for p in FORMULAS[name].choices:
        assert len(p) == CURVES[name].parameters <= MOST_PARAMETERS
        assert CURVES[name].accepts(np.array(p)[:, None])


@pytest.mark.slow
@every_curve
def test_values_are_within_the_stated_error(name):
    for s, curve in product(samples(name), versions(name)):
        doubles = [(float(z), h) for z, h in s.points if float(z) == z]
        values = curve.values(np.array([z for z, _ in doubles]), s.interval[2])
        for value, (z, h) in zip(values.tolist(), doubles, strict=True):
            assert abs(value - h) <= replace(s, low=z, high=z).own_error(h) / 2, (s.p, z)
            assert value >= 0 <= h or z < s.curve.nonnegative_from(s.p), (s.p, z)


@pytest.mark.slow
@every_curve
def test_span_and_enclose_are_the_range(name):
    for s in samples(name):
        truth = s.least(1, 0), -s.least(-1, 0)
        if s.is_wild:
            truth = s.curve.limits
        for curve in versions(name):
            for true, (end,) in zip(truth, curve.span(*s.interval), strict=True):
                assert abs(end - true) <= s.own_error(true), (curve, s)
        enclosure = s.curve.enclose(Fraction(s.low), Fraction(s.high), s.p)
        for sign, true, exact in zip((1, -1), truth, enclosure, strict=True):
            room = sign * (true - mp.mpq(exact))
            assert -(s.size + s.reach + 1) / 2**650 <= room <= 2 * s.own_error(s.size), s


@every_curve
def test_at_encloses_rational_points_closely(name):
    for s in samples(name):
        z = (2 * Fraction(s.low) + Fraction(s.high)) / 3
        h, (low, high) = s.f(mp.mpq(z)), map(mp.mpq, s.curve.at(z, s.p))
        size = abs(h) + s.own_error(h) * 2**44
        assert low - size / 2**450 <= h <= high + size / 2**450, s
        assert high - low <= (0 if s.curve.is_rational else max(size, s.reach) / 2**200), s


@pytest.mark.slow
@every_curve
def test_least_is_a_close_lower_bound(name):
    random = np.random.default_rng(1)
    for s in samples(name) * 2:
        g = float(random.choice([1, -1, 1, -1, 0, 1e-8, -300]))
        inner = np.array([random.uniform(s.low, s.high)])
        tangent = float(np.ravel(s.curve.derivative(inner, s.interval[2]))[0])
        own = [float(m[0]) for m in s.curve.slopes(*s.interval[:2], np.True_, s.interval[2])]
        assert all(map(math.isfinite, own)), s
        tangent = tangent if abs(tangent) < LARGEST else 0
        m = (g or 1) * float(random.choice([0, 1e-12, 0.2, -1, 1, 2, *own, tangent, tangent]))
        truth, size = s.least(g, m), abs(g) * s.size + abs(m) * s.reach
        allowed = abs(g) * s.own_error(s.size) + size / 2**50 + TINY
        heights, width = [h for _, h in s.points], s.high - s.low
        rise = abs(g) * (max(heights) - min(heights)) + abs(m) * width
        floor = truth - allowed - size / 10**9 - (abs(g) + abs(m)) * width / 10**11
        for curve in versions(name):
            least = curve.least(np.array([g]), np.array([m]), *s.interval)[0]
            rough = curve.least_for_lines(g, m, *s.interval)[0]
            assert least <= truth + allowed >= rough, (curve, g, m, s)
            is_rough = isinstance(curve, Compiled) and isinstance(s.curve, Logistic)
            assert s.is_wild or is_rough or least >= floor - rise / 10**5, (curve, g, m, s)
            assert s.is_wild or rough >= floor - rise, (curve, g, m, s)


@pytest.mark.slow
@every_curve
def test_slope_range_holds_every_chord_and_is_unstable_any_bend(name):
    for s in samples(name):
        near = (s.points[-1][0] - s.points[0][0]) / 2**80
        places = {z + side * near for z, _ in s.points for side in (-1, 0, 1)}
        points = [(z, s.f(z)) for z in sorted(places) if s.low <= z <= s.high]
        chords = [(k - h) / (y - z) for (z, h), (y, k) in pairwise(points)]
        for curve in versions(name):
            (least,), (most,) = curve.slope_range(*s.interval)
            for chord in chords:
                assert least - abs(chord) / 2**50 <= chord <= most + abs(chord) / 2**50, (curve, s)
        if chords and not s.curve.is_unstable(*s.interval)[0]:
            assert max(chords) - min(chords) <= abs(chords[0]) / 2**100, s


@every_smooth_curve
def test_the_slope_is_within_the_doubt(name):
    for s in samples(name):
        marks = landmarks(s.curve, s.p)
        for z in np.linspace(s.low, s.high, 7)[1:-1].tolist():
            step = mp.mpfr(min(abs(z), 1)) / 2**200
            if s.low < z < s.high and not np.isclose(z, marks, 2.0**-50, 0).any():
                truth = (s.f(z + step) - s.f(z - step)) / (2 * step)
                for curve in versions(name):
                    slope = curve.derivative(np.array([z]), s.interval[2])[0]
                    allowed = SLOPE_ALLOWANCE * (s.curve.slope_floor + abs(truth)) / 4
                    assert abs(slope - truth) <= allowed, (curve, s.p, z)


@every_smooth_curve
def test_marks_separate_monotone_pieces_that_bend_one_way(name):
    """Up to the marks themselves, within what `error` and `SLOPE_ALLOWANCE` hide."""
    curve, (_, choices, (start, stop)) = CURVES[name], FORMULAS[name]
    for p in choices:
        f, marks = definition(name, p), landmarks(curve, p)
        assert marks == sorted(marks) and len(marks) <= MOST_MARKS
        scale = max(map(abs, marks), default=0) or 1
        ends = marks if curve.period else [max(start, -40 * scale), *marks, min(stop, 40 * scale)]
        for a, b in pairwise(sorted(set(ends))):
            shares = {*np.linspace(0, 1, 100)[1:-1].tolist(), *(2.0**-n for n in range(7, 34, 2))}
            places = [a + (b - a) * mp.mpfr(t) for t in sorted(shares | {1 - t for t in shares})]
            points = [(z, f(z)) for z in places]
            if not all(mp.is_finite(h) for _, h in points):
                continue  # outside the domain
            chords = [(k - h) / (y - z) for (z, h), (y, k) in pairwise(points)]
            hidden = np.dot(curve.error_scale, [1, 0, min(abs(a), abs(b)) or scale]) * curve.error
            assert setback([h for _, h in points]) <= hidden / 4 + 2.0**-100, (p, a, b)
            assert setback(chords) <= SLOPE_ALLOWANCE / 4, (p, a, b)


@every_smooth_curve
def test_it_changes_nothing_that_the_fast_checker_would_not_see(name):
    for method in ("values", "derivative", "span", "slope_range", "slopes", "least"):
        assert getattr(type(CURVES[name]), method) is getattr(Smooth, method)


def setback(values):
    """How far they are from only rising, or only falling."""
    return min(
        max(np.maximum.accumulate(way) - way) for way in map(np.array, (values, values[::-1]))
    )


@every_curve
def test_no_value_outside_the_domain_is_passed_over(name):
    curve, has_gap = CURVES[name], False
    ends = [-1e9, -2.0, -1.0 - 2**-52, -1.0, -1e-300, 0.0, 0.5, 1.0, 1.0 + 2**-52, 30.0]
    for p in FORMULAS[name].choices:
        f = definition(name, p)
        gaps = [z for z in ends[1:] if not mp.is_finite(f(z))]
        has_gap |= bool(gaps)
        for low, high in ((a, b) for a in ends for b in ends if any(a <= z <= b for z in gaps)):
            for version in versions(name):
                span = version.span(np.array([low]), np.array([high]), np.array(p)[:, None])
                assert not np.isfinite(span).all(), (version, p, low, high)
            with pytest.raises(Undefined):
                curve.enclose(Fraction(low), Fraction(high), p)
    assert curve.has_domain == has_gap


@pytest.mark.parametrize(("name", "side"), [("asin", 1), ("acos", 1), ("atanh", 1), ("acosh", -1)])
def test_a_point_next_to_the_end_of_a_domain_stays_on_its_side(name, side):
    step = Fraction(side, 3**900)
    with pytest.raises(Undefined):
        CURVES[name].at(1 + step, [])
    low, high = CURVES[name].at(1 - step, [])
    with mp.context(precision=4000):
        assert mp.mpq(low) < FORMULAS[name].function(mp.mpfr(mp.mpq(1 - step))) < mp.mpq(high)


@pytest.mark.parametrize(
    ("name", "z", "h"),
    [("exp", 0, 1), ("log", 1, 0), ("elu", Fraction(1, 3), Fraction(1, 3)), ("cos", 0, 1)],
)
def test_a_value_that_is_plainly_rational_is_exact(name, z, h):
    assert CURVES[name].at(Fraction(z), FORMULAS[name].choices[0]) == (h, h)
