"""Every curve, as Lean defines it, against MPFR."""

from dataclasses import replace
from fractions import Fraction

import gmpy2 as mp
import numpy as np
import pytest
from lean.examples import claim, region, row
from models.formulas import FORMULAS
from problems import verify
from proofs.curve_samples import definition, landmarks
from proofs.subjects import BOTH

from netproof.exporting.lean.models import named_curve
from netproof.exporting.lean.terms import as_source
from netproof.model.curves import CURVES
from netproof.model.maps import Dense
from netproof.model.network import Layer, Network

BITS = 400
ENCLOSE = f"""
def enclose (name : String) (parameters points : List Rat) : IO Unit := do
  let some curve := Curve.named name parameters | throw (.userError name)
  let .formula f := curve.operation | IO.println ""
  let ends := points.map fun z => (f.enclose (2 ^ {BITS}) (.number (2 ^ {BITS}) z 0)).elim "none"
    fun a => s!"{{a.low}},{{a.high}}"
  IO.println (" ".intercalate ends)
"""
# Where formulas change from one method to another.
EDGES = [0, 2.0**-100, 1e-9, 0.5, 1, 1.5, 3, 20, 255, 256, 257, 6561, 6562, 1e9]


def points_for(name, p):
    random = np.random.default_rng(0).normal(size=12) * np.repeat([0.5, 3, 40], 4)
    return [*EDGES, *(-z for z in EDGES), *landmarks(CURVES[name], p), *random.tolist()]


def test_each_enclosure_holds_the_true_value_and_is_narrow(evaluate):
    asked = [(n, p, points_for(n, p)) for n in CURVES for p in FORMULAS[n].choices]
    calls = []
    for name, p, points in asked:
        curve = named_curve(name, tuple(p))
        lists = " ".join(as_source(list(map(float, it))) for it in (curve.parameters, points))
        calls.append(f'#eval enclose "{curve.name}" {lists}\n')
    lines, formulas = evaluate(ENCLOSE + "".join(calls)).splitlines(), set()
    with mp.context(precision=900):
        for (name, p, points), line in zip(asked, lines, strict=True):
            for z, ends in zip(points, line.split(), strict=bool(line)):
                h, where = definition(name, p)(z), (name, p, z)
                is_ordinary = 1e-3 < abs(z) <= 40 and abs(h) < 1e12 and max(p, default=0) < 100
                if ends == "none":
                    assert not is_ordinary or abs(z) == 1, where
                    continue
                low, high = (mp.mpfr(end) / 2**BITS for end in ends.split(","))
                assert low <= h + (ulps := abs(h) / 2**890) and h - ulps <= high, where
                assert not is_ordinary or high - low <= 1e-12 * max(abs(h), 1), where
                formulas.add(name)
    assert {"exp", "log", "sin", "erf", "atan", "sqrt", "power", "gelu_tanh"} <= formulas


@pytest.mark.parametrize("name", CURVES)
def test_a_true_bound_is_confirmed_and_a_false_one_is_not(confirms, name):
    """The bound is on `f(x) - x/4`, so that it takes lines and not only ranges."""
    (_, (p, *_), domain), random = FORMULAS[name], np.random.default_rng(0)
    low, high = (0.25, 1.5) if name == "reciprocal" else (-0.75, 1.5)
    low, high = max(low, domain[0] + 0.25), min(high, domain[1] - 0.25)
    first = Layer((0,), Dense([[1.0]]), [0.0], name, list(p))
    network = Network(1, (first, Layer((1, 0), Dense([[1.0, -0.25]]), [0.0])))
    points = [low, high, *random.uniform(low, high, 2000)]
    most = Fraction(float(max(definition(name, p)(z) - z / 4 for z in points)))

    def at_most(room):
        return claim(network, region([(low, high)], [row([-1], constant=most + Fraction(room))]))

    certificate = verify(network, at_most("0.002"), BOTH).certificate
    assert len(confirms(network, at_most("0.002"), certificate)) == 2
    assert not confirms(network, at_most("-0.000001"), certificate)


@pytest.mark.parametrize("name", ["sigmoid", "exp", "gelu_exact", "sqrt", "log"])
def test_lean_works_out_the_rounding_of_a_curve_itself(confirms, name):
    """The claim is true of the exact function, but a runtime may be further off."""
    network = Network(1, (Layer((0,), Dense([[1.0]]), [0.0], name),))
    most = Fraction(float(definition(name, [])(0.75))) + Fraction(1, 10**9)
    stated = claim(network, region([("3/4", "3/4")], [row([-1], constant=most)]))
    certificate = verify(network, stated, ["real"]).certificate
    assert confirms(network, stated, certificate)
    for_both = replace(certificate.parts[0], arithmetics=BOTH)
    assert not confirms(network, stated, replace(certificate, parts=(for_both,)))
