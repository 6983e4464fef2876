import gzip
import re
from fractions import Fraction

import pytest
from specs.claims import BOX, DECLARATIONS, SAMPLES, read_query

from netproof.analyses.loading import load_specification
from netproof.formats import specifications
from netproof.formats.specifications import read_claim_file
from netproof.formats.wording.rows import case_text, input_texts
from netproof.model.errors import InputError
from netproof.model.specification import Row

PLAIN = DECLARATIONS + (
    "(assert (>= X_0 -1.5))\n(assert (<= X_0 0.2))\n(assert (>= X_1 0))\n(assert (<= X_1 1))\n"
    "(assert (< (- Y_1 Y_0) 0.25))\n"
)
NETWORK = "(vnnlib-version <2.0>)\n(declare-network f (declare-input X real [1,2])\n{})\n"
OUTPUT = "(declare-output Y real [2])"
ONE = NETWORK.format(OUTPUT)
SECOND = "(declare-network g (equal-to f) (declare-input Z real [1,2]) (declare-output W real [2]))"


def test_numbers_are_exact_and_strictness_is_kept():
    (region,) = read_query(PLAIN).regions
    assert (region.lower, region.upper) == ((Fraction(-3, 2), 0), (Fraction(1, 5), 1))
    assert region.cases == ((Row(((0, -1), (1, 1)), (), Fraction(-1, 4), strict=True),),)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("-1.5", "(- 1.5)"),
        ("-1.5", "(-1.5)"),
        ("0.2)", "2E-1)"),
        ("0.2)", "+.2)"),
        ("0.2)", "(/ 1 5))"),
        ("(>= X_1 0)", "(<= 0. X_1)"),
        ("(>= X_1 0)", "(and (and (>= X_1 0)) (> X_1 -1) true)"),
        ("(<= X_1 1)", "(not (> (* 2 |X_1|) 2))"),
        ("(< (- Y_1 Y_0) 0.25)", "(OR (AND ((> (+ y_0 0.25) Y_1))))"),
        ("(declare-const X_0 Real)", '(set-info :a "(;")(declare-fun X_0 () Real)'),
        ("\n", ""),
        ("\n", " ; a comment with ( and é\r\n"),
        ("\n", " ; old Mac line ends\r"),
        (" ", "\t\N{NO-BREAK SPACE}"),
    ],
)
def test_spellings_give_the_same_claim(tmp_path, old, new):
    path = tmp_path / "query.vnnlib"
    path.write_bytes(PLAIN.replace(old, new).encode("utf-8-sig"))
    assert load_specification(path) == read_query(PLAIN)


def test_the_sample_keeps_its_meaning():
    first, second = load_specification(SAMPLES / "version-1.vnnlib").regions
    assert list(input_texts(first)) == ["0 <= x0 <= 0.2", "-1.5 <= x1 <= 0.2", "x1 < 0.2"]
    assert list(input_texts(second)) == ["0 <= x0 <= 0.2", "x1 = 1", "x0 + x1 <= 1.1"]
    assert list(map(case_text, first.cases)) == ["y1 - y0 < 0.25", "2*y0 > 3"]
    assert first.cases[0][0] is second.cases[0][0]


def test_regions_are_marked_as_disjuncts_so_that_one_may_be_empty():
    assert read_query(PLAIN).disjuncts


def test_disjuncts_on_one_box_share_a_region_and_empty_ones_are_noted():
    specification = read_query(
        f"{DECLARATIONS}{BOX}(assert (or (and (<= X_0 0.5) (> Y_0 1)) (and (> X_0 1) (> Y_0 2))"
        "(and (<= X_0 (/ 1 2)) (= Y_1 3)) (and (> Y_0 1) (<= X_0 0.50))))"
    )
    (region,) = specification.regions
    assert list(map(case_text, region.cases)) == ["y0 > 1", "y1 <= 3 and y1 >= 3"]
    assert "X_0 would be above 1 and at most 1" in specification.notes[0]


def test_with_nothing_said_of_the_outputs_every_point_is_unsafe():
    assert read_query(DECLARATIONS + BOX).regions[0].cases == ((),)


def test_a_long_chain_of_pairs_is_not_nesting():
    chain = "".join(f"(or (> Y_0 {k}) " for k in range(2000)) + "(> Y_1 0)" + ")" * 2000
    assert len(read_query(f"{DECLARATIONS}{BOX}(assert {chain})").regions[0].cases) == 2001


@pytest.mark.parametrize("opening", ["(- ", "(not ", "(and true (or false "])
def test_nesting_up_to_the_limit_is_read(opening):
    repeats = 196 // opening.count("(")
    inner = opening * repeats + ("Y_0" if opening == "(- " else "(> Y_0 1)") + ")" * 196
    condition = f"(> {inner} 1)" if opening == "(- " else inner
    (region,) = read_query(f"{DECLARATIONS}{BOX}(assert {condition})").regions
    assert list(map(case_text, region.cases)) == ["y0 > 1"]


def test_version_2_counts_elements_in_row_major_order():
    bounds = "".join(f"(assert (== A[{i}, {j}] {10 * i + j}))" for j in range(3) for i in (1, 0))
    specification = read_query(
        "(vnnlib-version <2.1>)(declare-network g (declare-input A Real [2, 3])"
        f'(declare-hidden H Real [4] "h")(declare-output B Real[])){bounds}(assert (!= B 0.1))'
    )
    (region,) = specification.regions
    assert region.lower == region.upper == (0, 1, 2, 10, 11, 12)
    assert list(map(case_text, region.cases)) == ["y0 < 0.1", "y0 > 0.1"]
    assert specification.float32_query is False


def test_the_declarations_are_kept_of_version_2_alone():
    (network,) = read_claim_file(SAMPLES / "version-2.vnnlib").query.networks
    assert (network.name, network.inputs[0].shape) == ("f", (1, 2))
    assert read_claim_file(SAMPLES / "version-1.vnnlib").query is None


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("(assert (> Y_0 1)", "line 7: this '(' is never closed"),
        ("\n(assert (> Y_0 1)))", "line 8: this ')' closes nothing"),
        ("# a comment", "line 7: expected '(' but found '#'"),
        ("(assert (or (> Y_0 1)\n(> Y_2 1)))", "line 8: 'Y_2' is not a number or a variable"),
        ("(assert (> Y_0 1) (> Y_1 1))", "assert takes one condition"),
        ("(assert (> Y_0 0,5))", "has a comma"),
        ("(assert (> Y_0 -inf))", "not a finite number"),
        ("(assert (> Y_0))", "needs two terms"),
        ("(assert (> (/ 1 Y_0) 1))", "not linear"),
        ("(assert (> Y_0 (/ 1 0)))", "division by zero"),
        ("(assert (> (abs Y_0) 1))", "'abs' is not supported"),
        ("(assert (> (and) 1))", "'and' is not supported in a term"),
        ("(assert (let ((a 1)) (> Y_0 a)))", "'let'"),
        ("(assert Y_0)", "expected a condition"),
        ("(push 1)", "'push' is not supported"),
        ("(check-sat)(assert (> Y_0 1))", "one query in a file"),
        ("(declare-const X_0 Real)", "declared twice"),
        ("(declare-const X_2 Int)", "'Int' is not supported"),
        ("(declare-const Z Real)", "must be named X_0"),
        ("(declare-const Y_3 Real)", "Y_2 is not declared"),
        ("(declare-const X_2 Real)(assert (> X_2 0))", "X_2 is unbounded: it has no upper bound"),
        ("(assert (> X_0 1))", "the region is empty"),
        ("(assert (< Y_0 Y_0))", "the region is empty"),
        pytest.param("(assert " + "(not " * 300, "limit of 200", id="nesting"),
        pytest.param("(assert (or (> Y_0 1) (> Y_1 1)))" * 60, "limit of 250,000", id="disjuncts"),
        pytest.param(
            "(assert (> Y_0 0))" * 9000 + f"(assert (or {'(> Y_1 0)' * 2000}))",
            "limit of 10,000,000",
            id="comparisons",
        ),
        pytest.param(f"(assert (> Y_0 (* {'1e-999 ' * 9})))", "limit of 8192 bits", id="product"),
    ],
)
def test_a_bad_query_is_refused_with_its_cause(ending, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read_query(DECLARATIONS + BOX + ending)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "nothing is asserted"),
        ("(vnnlib-version <3.0>)", "version is not supported"),
        (NETWORK.format(OUTPUT) * 2, "'f' is declared twice"),
        (NETWORK.format(""), "needs a declare-input and a declare-output"),
        (NETWORK.format(OUTPUT + "(equal-to g)"), "no network of that name is declared above"),
        (ONE + SECOND.replace("Z", "X"), "the same name, X"),
        (ONE + SECOND.replace("[2]", "[3]"), "of the shapes that f has"),
        (ONE + SECOND.replace("real", "float32"), "'float32' with 'real'"),
        (ONE + SECOND.replace("f)", "f) (isomorphic-to f)"), "may have one (equal-to NAME)"),
        (ONE + SECOND + SECOND.replace(" g", " h").replace(" f", " g"), "g itself refers to f"),
        (ONE + "(assert (> Y[0] 0))" + SECOND, "must come before the assertions"),
        (ONE + SECOND + "(assert (<= 0 X[0,0] X[0,1] 1))", "Z[0,0] is unbounded"),
        (NETWORK.format("(declare-output Y float32 [2])"), "'float32' with 'real'"),
        (NETWORK.format(OUTPUT).replace("real", "float64"), "'float64' is not supported"),
        (NETWORK.format("(declare-output X real [2])"), "the same name"),
        (NETWORK.format("(declare-output Y real [99999,99999])"), "line 3: Y must have between"),
        (NETWORK.format("(declare-output Y real)"), "line 3: expected a name, a type and a shape"),
        (NETWORK.format(OUTPUT) + "(assert (> X[0,2] 0))", "does not fit the shape [1, 2]"),
        (NETWORK.format(OUTPUT) + "(assert (> X[1] 0))", "does not fit the shape"),
        (NETWORK.format(OUTPUT) + "(assert (> Y[-1] 0))", "whole numbers"),
        (NETWORK.format(OUTPUT) + "(assert (== X[0,0] 0))", "X[0,1] is unbounded"),
        (
            NETWORK.format(OUTPUT).replace("[1,2]", "[] initialized") + "(assert (== X 0))",
            "initialized",
        ),
    ],
)
def test_a_bad_declaration_or_one_that_we_lack_is_refused_by_name(text, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read_query(text)


def test_gzip_is_read_whatever_the_name(tmp_path):
    path = tmp_path / "query.vnnlib"
    path.write_bytes(gzip.compress(PLAIN.encode()))
    assert load_specification(path) == read_query(PLAIN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot be read"),
        (gzip.compress(PLAIN.encode())[:-9], "cut short"),
        (gzip.compress(b" " * 2**21), "limit of 1 MiB"),
        (PLAIN.encode("utf-16-le"), "save it as UTF-8"),
    ],
    ids=["missing", "truncated", "bomb", "utf-16 with no mark"],
)
def test_an_unreadable_file_is_named(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(specifications, "MAX_VNNLIB_BYTES", 2**20)
    path = tmp_path / "query.vnnlib.gz"
    if content:
        path.write_bytes(content)
    with pytest.raises(InputError, match=f"query.vnnlib.gz: .*{cause}"):
        load_specification(path)
