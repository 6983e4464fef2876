"""The integer programs that Lean's theorems are about, against the runtimes and our C."""

from fractions import Fraction

import numpy as np
import pytest
from lean.examples import network_and_rows, on
from tflite.models import RUNTIMES, SHAPES, Net, every_point, model, run

import netproof
from netproof.exporting.c.program import run_compiled
from netproof.exporting.lean.outcome import NotChecked
from netproof.exporting.lean.programs import program_terms
from netproof.exporting.lean.terms import as_words

ASSUMED = ["exact-integer-sums", "state-reset"]
EVALUATE = """
def evaluate (text : String) : IO Unit := do
  let some ((p : Program), (points : List (List Int))) := parse next text | throw (.userError "")
  for codes in points do
    let ends := [-1, 1].map (p.run · codes)
    IO.println (" ".intercalate (p.outputs.flatMap fun o =>
      ends.map fun run => toString (dequantised o run[o.1]!)))
"""


@pytest.mark.parametrize("shape", SHAPES)
def test_a_program_computes_what_its_runtime_does(evaluate, shape):
    content, source, expected = model(shape), EVALUATE, []
    points = np.random.default_rng(0).permutation(every_point(content, [(-9, 9)] * 2))[:60]
    for runtime in RUNTIMES:
        loaded = netproof.load(content, runtime=runtime)
        network = (loaded.with_softmax if loaded.head else loaded).network
        codes = np.rint(points / network.program.inputs.step).astype(int).tolist()
        program = program_terms(network)[network.runtimes.index(runtime)]
        source += f'#eval evaluate "{as_words((program, codes))}"\n'
        expected.append(run(content, points, runtime))
        if runtime == "tflite-micro":
            assert (run_compiled(network, points, "cc") == expected[-1]).all()
    ends = np.array([float(Fraction(word)) for word in evaluate(source).split()])
    low, high = np.moveaxis(ends.reshape(len(RUNTIMES), len(points), -1, 2), -1, 0)
    assert ((low <= expected) & (expected <= high)).all()
    assert (low[0] == high[0]).all() and (low == high).mean() > 0.99


@pytest.mark.parametrize("shape", ["dense", "gated"])
def test_the_greatest_output_is_confirmed_and_one_code_less_is_not(lake, confirms, tmp_path, shape):
    content, box = model(shape), [(-0.2, 0.1), (0.3, 0.5)]
    box = np.array([(axis.min(), axis.max()) for axis in every_point(content, box).T], float)
    most = Fraction(float(run(content, every_point(content, box), RUNTIMES[0])[:, 0].max()))
    true, false = (on(box, f"y0 {sign} {most}") for sign in ("<=", "<"))
    settings = {"arithmetic": "float32", "assume": ASSUMED}
    certificate = netproof.verify(content, true, **settings).certificate
    proof = netproof.write_lean_proof(
        content, true, certificate, tmp_path / "proof", compiled=True, **settings
    )
    assert proof and "integer program" in proof.theorems[0].meaning, proof.reason
    assert not confirms(*network_and_rows(content, false), certificate)
    refused = netproof.write_lean_proof(content, true, certificate, tmp_path / "other", **settings)
    assert "--compiled" in refused.reason


def test_an_input_that_overflows_a_runtime_s_quantiser_is_not_stated():
    network, claim = network_and_rows(model("dense", ends="float32"), on([1e9, 1e9], "y0 <= 9"))
    with pytest.raises(NotChecked, match="overflows"):
        program_terms(network, claim.regions)


def test_an_input_that_stays_within_one_code_counts_once():
    net = Net([1, 64])
    content = net.file(net.dense(net.x, 2))
    network, claim = network_and_rows(content, on([-1e-6, 1e-6], "y0 <= 1000"))
    assert program_terms(network, claim.regions)


def test_long_sums_count_towards_the_work():
    net = Net([1, 784])
    content = net.file(net.dense(net.x, 32))
    bounds = [[-1, 1]] * 3 + [[0, 0]] * 781
    network, claim = network_and_rows(content, on(bounds, "y0 <= 1000"))
    with pytest.raises(NotChecked, match="too many"):
        program_terms(network, claim.regions)


def test_too_many_codes_are_refused_at_once(tmp_path):
    net = Net([1, 8])
    content, claim = net.file(net.dense(net.x, 2)), on([-1, 1], "y0 <= 1000")
    certificate = netproof.verify(content, claim, assume=ASSUMED).certificate
    proof = netproof.write_lean_proof(
        content, claim, certificate, tmp_path, compiled=True, assume=ASSUMED
    )
    assert "too many" in proof.reason and not list(tmp_path.iterdir())
