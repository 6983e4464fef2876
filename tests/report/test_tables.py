"""A loop's counterexample as a table, wherever it is shown."""

import re
from fractions import Fraction

import pytest
from claims.plants import CONTROLLER, cart, windy
from report.texts import words, words_in

import netproof
from netproof.cli import verdicts
from netproof.report.runs import table_of


def staged(condition):
    claim = windy(conditions=condition, steps=4)
    claim["define"] = {"half": "v + 0.05*u", "drift": "0.1*half", "reach": "p*p"}
    claim["loop"]["next"][0] = "p + drift"
    return claim


@pytest.mark.parametrize(
    ("condition", "more"), [("p <= 0.505", []), ("y0 >= 9", []), ("reach <= 0.255", ["reach"])]
)
def test_it_has_the_state_the_outputs_and_what_the_condition_names(capsys, page, condition, more):
    header = " ".join(["step p v w u", *more, ""])
    with pytest.raises(AssertionError) as failure:
        netproof.assert_holds(CONTROLLER, staged(condition))
    verified = netproof.write_report(CONTROLLER, staged(condition), page, timeout=2)
    verdicts.print_verification(verified)
    shown = words(page, "counterexample"), words_in(verified._repr_html_())
    for text in str(failure.value), capsys.readouterr().out, *shown:
        assert header in " ".join(text.split()) and "half" not in text
    example = verdicts.verification_json(verified)["results"]["real"]["counterexample"]
    assert {"half", "drift"} < set(example["run"][0])


def test_a_narrow_terminal_breaks_no_number(capsys, monkeypatch):
    verified = netproof.verify(CONTROLLER, staged("reach <= 0.255"), arithmetic="float32")
    monkeypatch.setattr(verdicts, "line_width", lambda: 30)
    verdicts.print_verification(verified)
    table = re.search(r"^step.*?(?=^Note)", capsys.readouterr().out, re.DOTALL | re.MULTILINE)[0]
    _, rows = table_of(verified.counterexample)
    assert {cell for row in rows for cell in row if cell} <= set(table.split())
    assert table.count("step") > 1 and max(map(len, table.splitlines())) <= 30


def test_the_failing_value_has_the_digits_that_show_it():
    claim = cart(bounds=[0.5, 0.5], conditions="p <= 0.55", steps=1)
    claim["loop"]["next"][0] = "p + 0.1*v + 1e-13"
    _, rows = table_of(netproof.verify(CONTROLLER, claim, arithmetic="real").counterexample)
    assert Fraction(rows[-1][1]) > Fraction("0.55")
