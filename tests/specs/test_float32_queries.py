"""NumPy evaluates each assertion in binary32, on both sides of the threshold that we derive."""

import operator
import random
from fractions import Fraction

import numpy as np
import pytest
from specs.claims import is_unsafe, read_query

from netproof.model.errors import InputError

HEAD = "(vnnlib-version <2.0>)(declare-network f (declare-input X float32 []) (declare-output Y float32 [2]))"  # noqa: E501
BOX = "(assert (>= X 0.0))(assert (<= X 1.0))"
LARGEST = np.finfo(np.float32).max
CONSTANTS = ["0.1", "-0.7", "3", "0.25", "-1", "1", "16777217", "1e-45", "-3e-39", "3.4028235e38"]
RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
RELATIONS |= {"==": operator.eq, "!=": operator.ne}
OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def text_of(node):
    return node if isinstance(node, str) else f"({' '.join(map(text_of, node))})"


def value_of(node, values):
    if isinstance(node, str):
        return values[node] if node in values else np.float32(node)
    operands = [value_of(operand, values) for operand in node[1:]]
    return (OPERATIONS | RELATIONS)[node[0]](*operands) if operands[1:] else -operands[0]


def random_comparison(rng, core):
    for _ in range(rng.randrange(4)):
        k, operation = rng.choice(CONSTANTS), rng.choice("+-*")
        core = rng.choice([(operation, core, k), (operation, k, core), ("-", core)])
    sides = [core, rng.choice([*CONSTANTS, "0", "-3.4028235e38"])]
    return (rng.choice(list(RELATIONS)), *rng.sample(sides, 2))


def neighbours(value):
    around = [np.float32(float(max(-float(LARGEST), min(value, float(LARGEST)))))]
    for _ in range(2):
        around = [np.nextafter(around[0], -LARGEST), *around, np.nextafter(around[-1], LARGEST)]
    return around


def exact(*singles):
    return [Fraction(float(single)) for single in singles]


@pytest.mark.parametrize("seed", range(150))
@np.errstate(all="ignore")
def test_conditions_on_outputs_agree_with_binary32(seed):
    rng = random.Random(seed)
    comparison = random_comparison(rng, (rng.choice("+-"), "Y[0]", "Y[1]"))
    specification = read_query(f"{HEAD}{BOX}(assert {text_of(comparison)})")
    for row in (row for case in specification.regions[0].cases for row in case):
        (_, a), (_, b) = row.outputs
        for first in neighbours(-row.constant / a):
            # The second output makes up the rest, so the exact sum lands on and around a tie.
            for second in [np.float32(0), *neighbours((-row.constant - a * exact(first)[0]) / b)]:
                expected = value_of(comparison, {"Y[0]": first, "Y[1]": second})
                assert is_unsafe(specification, [0], exact(first, second)) == expected


@pytest.mark.parametrize("seed", range(150))
@np.errstate(all="ignore")
def test_a_box_holds_exactly_the_binary32_inputs_that_meet_its_bounds(seed):
    comparison = random_comparison(random.Random(seed), "X")
    everywhere = "(assert (>= X -3.4028235e38))(assert (<= X 3.4028235e38))"
    points = [*neighbours(0), LARGEST, -LARGEST]
    claim = read_query(f"{HEAD}{everywhere}(assert {text_of(comparison)})")
    for end in (end for region in claim.regions for end in region.lower + region.upper):
        assert exact(np.float32(float(end))) == [end]
        points += neighbours(end)
    for x in points:
        assert is_unsafe(claim, exact(x), [0, 0]) == value_of(comparison, {"X": x})


def test_a_constant_is_rounded_once_and_not_through_a_double():
    just_above_a_tie = "1.00000005960464477539062500000000001"
    specification = read_query(f"{HEAD}(assert (== X {just_above_a_tie}))")
    assert specification.regions[0].lower == (1 + Fraction(1, 2**23),)
    assert specification.float32_query is True


@pytest.mark.parametrize(
    ("assertion", "cause"),
    [
        ("(!= (- (* 3 Y[0]) (* 3 Y[0])) 0)", "may be NaN"),
        ("(> (- Y[0] 1 2) 0)", "'-' with 3 operands"),
        ("(> (/ Y[0] 3) 0)", "'/' with 2 operands"),
        ("(> (* 0 (+ Y[0] 1)) 0)", "NaN"),
        ("(> Y[0] 1e39)", "too large for float32"),
        ("(not (> Y[0] 1))", "'not' is not in VNN-LIB 2.0"),
    ],
)
def test_what_has_no_one_finite_value_is_refused(assertion, cause):
    with pytest.raises(InputError, match=cause):
        read_query(f"{HEAD}{BOX}(assert {assertion})")
