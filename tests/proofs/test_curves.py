"""Every curve against its definition, in 700 bits. A new curve needs a line in `FORMULAS`."""

import math
from fractions import Fraction
from functools import cache
from itertools import count, islice, pairwise
from typing import NamedTuple

import gmpy2 as mp
import numpy as np
import pytest
from models.formulas import FORMULAS

from netproof.checker.claim import LARGEST
from netproof.model.curve import TINY, Undefined
from netproof.model.curves import CURVES
from netproof.model.smooth import DOUBT, FARTHEST, MOST_MARKS, MOST_PARAMETERS, Smooth

SAMPLES, GRID = 40, 17
SMOOTH = sorted(name for name, curve in CURVES.items() if isinstance(curve, Smooth))
every_curve = pytest.mark.parametrize("name", sorted(CURVES))
every_smooth_curve = pytest.mark.parametrize("name", SMOOTH)


@pytest.fixture(autouse=True)
def precise():
    with mp.context(precision=700), np.errstate(all="ignore"):
        yield


def definition(name, p):
    return lambda z: mp.mpfr(FORMULAS[name].function(mp.mpfr(z), *map(mp.mpfr, p)))


def landmarks(curve, p):
    marks = curve.marks(p) if isinstance(curve, Smooth) else curve.kinks(p)
    return [float(mark) for mark in marks if math.isfinite(mark)]


class Sample(NamedTuple):
    curve: object
    p: list
    f: object
    low: float
    high: float
    points: list  # true (z, h), from end to end

    @property
    def interval(self):
        return np.array([self.low]), np.array([self.high]), np.array(self.p)[:, None]

    @property
    def reach(self):
        return max(-self.low, self.high)

    @property
    def size(self):
        return max(abs(h) for _, h in self.points)

    @property
    def is_wild(self):
        period = getattr(self.curve, "period", 0)
        return period and (self.high - self.low > period or abs(self.low) > FARTHEST)

    def own_error(self, h):
        absolute, by_h, by_z = self.curve.error_scale
        return (absolute + by_h * abs(h) + by_z * self.reach) * self.curve.error + TINY

    def least(self, g, m):
        """The grid's two lowest dips, each followed down by golden sections. It is attained, so
        a bound above it is wrong."""
        heights = [math.inf, *(g * h - m * z for z, h in self.points), math.inf]
        places = [z for z, _ in (self.points[0], *self.points, self.points[-1])]
        dips = [n for n in range(1, len(places) - 1) if heights[n] == min(heights[n - 1 : n + 2])]
        least = min(heights)
        for n in sorted(dips, key=heights.__getitem__)[:2]:
            kept, z, height = [places[n - 1], places[n + 1]], places[n], heights[n]
            for _ in range(32):
                far = int(kept[1] - z > z - kept[0])
                other = z + (kept[far] - z) * 0.382
                if (lower := g * self.f(other) - m * other) < height:
                    kept[1 - far], z, height = z, other, lower
                else:
                    kept[far] = other
            least = min(least, height)
        return least


def intervals(name, random):
    """Points, and tiny, ordinary, saturated and huge intervals; many at or around a landmark."""
    curve, (_, choices, domain) = CURVES[name], FORMULAS[name]
    for n in count():
        p = choices[n % len(choices)]
        if random.random() < 0.4:
            anchor = random.choice([0.0, *landmarks(curve, p), *filter(math.isfinite, domain)])
        else:
            anchor = random.normal() * random.choice([1e-30, 0.01, 1, 1, 4, 30, 1e5, 1e9, 1e55])
        width = random.random() * random.choice([0, 1e-15, 1e-9, 1e-4, 0.1, 1, 3, 10, 100, 1e40])
        width *= random.choice([1, abs(anchor) or 1e-20])
        share = random.choice([0, 1, random.random()])
        yield p, *np.clip([anchor - share * width, anchor + (1 - share) * width], *domain).tolist()


@cache
def samples(name):
    """Only those on which the checker uses the curve: its values are defined and in range."""
    curve = CURVES[name]

    def sample(p, low, high):
        special = [-2.0, -0.5, 0.0, 0.5, 2.0, *landmarks(curve, p)]
        if period := getattr(curve, "period", 0):
            special = [mp.const_pi() * (low // period * 2 + n / mp.mpfr(2)) for n in range(9)]
        elif name == "floor":
            jumps = [mp.floor(low) + 1, mp.floor(high)]
            special = [*jumps, *(z - mp.exp2(-200) for z in jumps)]
        f, inner = definition(name, p), [*np.linspace(low, high, GRID).tolist(), *special]
        grid = sorted(map(mp.mpfr, {low, high, *(z for z in inner if low < z < high)}))
        return Sample(curve, p, f, low, high, [(z, f(z)) for z in grid])

    found = (sample(*interval) for interval in intervals(name, np.random.default_rng(0)))
    usable = (
        s for s in found if s.reach <= LARGEST and all(abs(h) <= LARGEST for _, h in s.points)
    )
    return list(islice(usable, SAMPLES))


@every_curve
def test_it_accepts_the_parameters_that_are_tried(name):
    for p in FORMULAS[name].choices:
        assert len(p) == CURVES[name].parameters <= MOST_PARAMETERS
        assert CURVES[name].accepts(np.array(p)[:, None])


@every_curve
def test_values_are_within_the_stated_error(name):
    for s in samples(name):
        doubles = [(float(z), h) for z, h in s.points if float(z) == z]
        values = s.curve.values(np.array([z for z, _ in doubles]), s.interval[2])
        for value, (z, h) in zip(values.tolist(), doubles, strict=True):
            assert abs(value - h) <= s._replace(low=z, high=z).own_error(h) / 2, (s.p, z)
            assert value >= 0 <= h or z < s.curve.nonnegative_from(s.p), (s.p, z)


@every_curve
def test_span_and_enclose_are_the_range(name):
    for s in samples(name):
        truth = s.least(1, 0), -s.least(-1, 0)
        if s.is_wild:
            truth = s.curve.limits
        span = [end[0] for end in s.curve.span(*s.interval)]
        enclosure = s.curve.enclose(Fraction(s.low), Fraction(s.high), s.p)
        for sign, true, rough, exact in zip((1, -1), truth, span, enclosure, strict=True):
            assert abs(rough - true) <= s.own_error(true), s[1:5]
            room = sign * (true - mp.mpq(exact))
            assert -(s.size + s.reach + 1) / 2**650 <= room <= 2 * s.own_error(s.size), s[1:5]


@every_curve
def test_at_encloses_rational_points_closely(name):
    for s in samples(name):
        z = (2 * Fraction(s.low) + Fraction(s.high)) / 3
        h, (low, high) = s.f(mp.mpq(z)), map(mp.mpq, s.curve.at(z, s.p))
        size = abs(h) + s.own_error(h) * 2**44
        assert low - size / 2**450 <= h <= high + size / 2**450, s[1:5]
        assert high - low <= (0 if s.curve.is_rational else max(size, s.reach) / 2**200), s[1:5]


@every_curve
def test_least_is_a_close_lower_bound(name):
    random = np.random.default_rng(1)
    for s in samples(name) * 2:
        g = float(random.choice([1, -1, 1, -1, 0, 1e-8, -300]))
        inner = np.array([random.uniform(s.low, s.high)])
        tangent = float(np.ravel(s.curve.derivative(inner, s.interval[2]))[0])
        own = [float(m[0]) for m in s.curve.slopes(*s.interval[:2], np.True_, s.interval[2])]
        assert all(map(math.isfinite, own)), s[1:5]
        tangent = tangent if abs(tangent) < LARGEST else 0
        m = (g or 1) * float(random.choice([0, 1e-12, 0.2, -1, 1, 2, *own, tangent, tangent]))
        truth, size = s.least(g, m), abs(g) * s.size + abs(m) * s.reach
        allowed = abs(g) * s.own_error(s.size) + size / 2**50 + TINY
        least = s.curve.least(np.array([g]), np.array([m]), *s.interval)[0]
        rough = s.curve.least_for_lines(g, m, *s.interval)[0]
        assert least <= truth + allowed >= rough, (g, m, s[1:5])
        if not s.is_wild:
            heights = [h for _, h in s.points]
            rise = abs(g) * (max(heights) - min(heights)) + abs(m) * (s.high - s.low)
            allowed += size / 10**9 + (abs(g) + abs(m)) * (s.high - s.low) / 10**11
            assert least >= truth - allowed - rise / 10**5, (g, m, s[1:5])
            assert rough >= truth - allowed - rise, (g, m, s[1:5])


@every_curve
def test_slope_range_holds_every_chord_and_is_bent_any_bend(name):
    for s in samples(name):
        (least,), (most,) = s.curve.slope_range(*s.interval)
        near = (s.points[-1][0] - s.points[0][0]) / 2**80
        places = {z + side * near for z, _ in s.points for side in (-1, 0, 1)}
        points = [(z, s.f(z)) for z in sorted(places) if s.low <= z <= s.high]
        chords = [(k - h) / (y - z) for (z, h), (y, k) in pairwise(points)]
        for chord in chords:
            assert least - abs(chord) / 2**50 <= chord <= most + abs(chord) / 2**50, s[1:5]
        if chords and not s.curve.is_bent(*s.interval)[0]:
            assert max(chords) - min(chords) <= abs(chords[0]) / 2**100, s[1:5]


@every_smooth_curve
def test_the_slope_is_within_the_doubt(name):
    for s in samples(name):
        marks = landmarks(s.curve, s.p)
        for z in np.linspace(s.low, s.high, 7)[1:-1].tolist():
            step = mp.mpfr(min(abs(z), 1)) / 2**200
            if s.low < z < s.high and not np.isclose(z, marks, 2.0**-50, 0).any():
                truth = (s.f(z + step) - s.f(z - step)) / (2 * step)
                slope = s.curve.derivative(np.array([z]), s.interval[2])[0]
                assert abs(slope - truth) <= DOUBT * (1 + abs(truth)) / 4, (s.p, z)


@every_smooth_curve
def test_marks_separate_monotone_pieces_that_bend_one_way(name):
    """Up to the marks themselves, within what `error` and `DOUBT` hide."""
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
            assert setback(chords) <= DOUBT / 4, (p, a, b)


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
            span = curve.span(np.array([low]), np.array([high]), np.array(p)[:, None])
            assert not np.isfinite(span).all(), (p, low, high)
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
