"""Regions that only their linear constraints bound, against z3's optimiser."""

import random
from fractions import Fraction

import pytest
import z3
from specs.claims import read_query

from netproof.claims.logic import regions
from netproof.model.errors import InputError


def region(inputs, rows):
    """Each row is `coefficients·x <= limit`."""
    text = "".join(f"(declare-const X_{i} Real)" for i in range(inputs))
    text += "(declare-const Y_0 Real)(assert (>= Y_0 0))"
    for *coefficients, limit in rows:
        terms = " ".join(f"(* {c} X_{i})" for i, c in enumerate(coefficients))
        text += f"(assert (<= (+ {terms}) {limit}))"
    (found,) = read_query(text).regions
    return found


DIAMOND = [(1, 1, 1), (-1, -1, 1), (3, -3, 1), (-3, 3, 1)]


def test_a_diamond_gets_its_exact_box():
    found = region(2, DIAMOND)
    assert (found.lower, found.upper) == ((Fraction(-2, 3),) * 2, (Fraction(2, 3),) * 2)
    assert len(found.constraints) == 4


def test_a_bound_that_is_stated_or_follows_from_one_row_is_kept():
    found = region(2, [*DIAMOND, (-1, 0, 5)])  # digests depend on it
    assert (found.lower[0], found.upper[1]) == (-5, 6)


def extremes(inputs, rows):
    """Each input's least and greatest value; or 'empty', or 'unbounded'."""
    x, values = z3.RealVector("x", inputs), []
    for sign, variable in ((sign, variable) for variable in x for sign in (-1, 1)):
        solver = z3.Optimize()
        solver.add([sum(c * v for c, v in zip(row, x, strict=False)) <= row[-1] for row in rows])
        goal = solver.maximize(sign * variable)
        if solver.check() == z3.unsat:
            return "empty"
        if "oo" in str(goal.value()):
            return "unbounded"
        values.append(sign * Fraction(str(goal.value())))
    return tuple(values[::2]), tuple(values[1::2])


def test_random_polytopes():
    choose, seen = random.Random(0), set()
    for _ in range(80):
        inputs = choose.randint(2, 3)
        rows = [
            [*choose.choices([-2, -1, 1, 3], k=inputs), choose.randint(-1, 4)]
            for _ in range(choose.randint(1, 9))
        ]
        expected = extremes(inputs, rows)
        seen.add(expected if isinstance(expected, str) else "bounded")
        if isinstance(expected, str):
            words = "unbounded" if expected == "unbounded" else "no input meets"
            with pytest.raises(InputError, match=words):
                region(inputs, rows)
        else:
            found = region(inputs, rows)
            assert (found.lower, found.upper) == expected
    assert seen == {"bounded", "empty", "unbounded"}


def test_too_much_work_is_refused(monkeypatch):
    monkeypatch.setattr(regions, "MAX_PRODUCTS", 20)
    with pytest.raises(InputError, match="give every input a lower and an upper bound"):
        region(2, DIAMOND)
