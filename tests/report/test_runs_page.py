"""The pages of loops and pairs, and names on the page of a plain claim."""

from fractions import Fraction
from pathlib import Path

import numpy as np
from claims.plants import CONTROLLER, cart, grid, states

import netproof
from netproof.api.envelopes import envelopes_of
from netproof.api.loading import load_problem
from netproof.model.verdict import Arithmetic
from netproof.search.options import Options

SAMPLES = Path(__file__).parents[1] / "claims/samples"


def test_the_envelope_holds_every_run_closely():
    graph, claim = load_problem(CONTROLLER, cart(conditions="abs(p) <= 0.6", steps=10))
    (envelope,) = envelopes_of(graph, claim, list(Arithmetic), Options(timeout=10))
    runs = np.array([states(p, v, 10) for p, v in grid(5)], float)
    for trace, values in zip(envelope.traces[1:], runs.T, strict=True):
        gaps = np.array([values.min(1) - trace.bounds[:, 0], trace.bounds[:, 1] - values.max(1)])
        assert gaps.min() >= 0 and gaps.max() < 0.1
    assert set(envelope.traces[1].limits) == {(n, x) for n in range(11) for x in (-0.6, 0.6)}


def test_a_loop_s_page_draws_it_and_lists_the_counterexample(read, tmp_path):
    claim = cart(conditions="p <= 0.51", steps=6, name="<script>$x$")
    reported = netproof.write_report(CONTROLLER, claim, tmp_path / "page.html", timeout=1)
    reader, run = read(tmp_path / "page.html", width=360), reported.counterexample.run
    assert reader.run("return document.querySelector('.envelope img').naturalWidth") > 0
    assert "<script>$x$" in reader.text(".envelope")
    last = reader.text("#counterexample tbody tr:last-child").split()
    assert last[0] == str(len(run) - 1) and Fraction(last[1]) > Fraction(51, 100)
    assert not reader.scrolls_sideways()


def test_a_pair_s_page_shows_both_points(read, tmp_path):
    files = SAMPLES / "controller.onnx", SAMPLES / "pair.toml"
    assert netproof.write_report(*files, tmp_path / "page.html", timeout=1)
    reader = read(tmp_path / "page.html")
    name, first, second = reader.text("#worst .differs").split()
    assert name == "speed" and 0 < Fraction(second) - Fraction(first) <= Fraction(1, 10)
    assert "controller.onnx" in reader.text("#claim")


def test_names_replace_numbers_in_the_explorer(read, tmp_path):
    netproof.write_report(SAMPLES / "controller.onnx", SAMPLES / "named.toml", tmp_path / "p.html")
    reader = read(tmp_path / "p.html", width=360)
    assert reader.cut_off() == []
    text = reader.text("main")
    assert all(name in text for name in ("position", "speed", "push"))
    assert not any(name in text for name in ("x0", "x1", "y0"))
