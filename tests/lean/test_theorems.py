"""Claims of every kind go through Lean itself."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import problems
from lean.examples import LEAST_XOR_MARGIN, claim, every_activation, region, row
from problems import as_model

from netproof.api.check import write_lean_proof
from netproof.api.verify import verify
from netproof.exporting.lean.toolchain import ALLOWED_AXIOMS
from netproof.formats.models import model_of
from netproof.model import certificate as c
from netproof.model.binary32 import run_reference
from netproof.model.maps import Dense
from netproof.model.network import Activation, Layer, Network
from netproof.model.verdict import Arithmetic
from netproof.search.options import Options
from netproof.training.xor import reference_network, xor_specification


def prove(network, specification, certificate, directory):
    outcome = write_lean_proof(as_model(network), specification, certificate, directory)
    assert outcome.checked, outcome.reason
    return [theorem.name for theorem in outcome.theorems]


def kinds(certificate):
    return {k for part in certificate.parts for p in part.proofs for k in p.steps[:, 0].tolist()}


def real_proof_for_lean(network, specification):
    options = Options(is_packed=True)
    return problems.verify(network, specification, [Arithmetic.REAL], options).certificate


def ask(lake, directory, source):
    return lake.run(directory, "env", "lean", "--stdin", source=f"import Claim\n{source}")


def test_the_reference_checkpoint_has_both_theorems(xor):
    assert xor.checked, xor.reason
    assert [t.name for t in xor.theorems] == ["Claim.holds_exactly", "Claim.holds_in_float32"]
    assert set(xor.axioms) <= set(ALLOWED_AXIOMS)


def test_a_tight_bound_at_an_end_that_no_float_has(lake, tmp_path):
    layers = (Layer((0,), Dense([[1.0]]), [0.0], Activation.LEAKY_RELU, [0.375]),)
    network = Network(1, layers)
    tight = region([("-1/3", "1/5")], [row([1], constant="1/8", strict=True)])
    specification = claim(network, tight)
    assert c.REFUTE_EXACTLY in kinds(real_proof_for_lean(network, specification))
    certificate = verify(as_model(network), specification, arithmetic="real").certificate
    assert prove(network, specification, certificate, tmp_path) == ["Claim.holds_exactly"]


def test_the_least_margin_itself_is_proved_over_the_reals(lake, tmp_path):
    network, specification = reference_network(), xor_specification(LEAST_XOR_MARGIN)
    assert c.REFUTE_EXACTLY in kinds(real_proof_for_lean(network, specification))
    certificate = verify(as_model(network), specification, arithmetic="real").certificate
    assert prove(network, specification, certificate, tmp_path) == ["Claim.holds_exactly"]


def close_claim(network):
    """Within about 1/100 of false, on a triangle, with rows that read inputs and a hostile name."""
    box, triangle = [("-1/5", "7/10"), (-1, "1/3")], [row(inputs=["1/3", 1], constant="-1/7")]
    grid = np.mgrid[-0.2:0.7:300j, -1 : 1 / 3 : 300j].reshape(2, -1).T.astype(np.float32)
    points = grid[grid @ [1 / 3, 1] <= 1 / 7]
    values = np.hstack([run_reference(network, points), points])
    cases = []
    for terms in ([1, -1, 0, 0], [Fraction(-2, 3), 1, Fraction(1, 5), 0]):
        least = (values @ np.array(terms, float)).min()
        constant = Fraction(round(-least * 1000) + 10, 1000)
        cases.append([row(terms[:2], terms[2:], constant, strict=bool(cases))])
    name = "-/\n#eval IO.Process.exit 1 /-\r\x85"
    return claim(network, region(box, *cases, constraints=triangle, name=name))


def test_every_activation_with_shortcuts_and_constraints(lake, tmp_path):
    network = every_activation()
    specification = close_claim(network)
    certificate = verify(as_model(network), specification).certificate
    assert kinds(certificate) & {c.SPLIT_BELOW_FIRST, c.SPLIT_ABOVE_FIRST}
    assert len(prove(network, specification, certificate, tmp_path)) == 2

    points = np.random.default_rng(1).normal(size=(200, 2)).astype(np.float32)
    points[:20] *= np.float32(1e-40)
    expected = run_reference(network, points).view(np.uint32).tolist()
    bits = "fun x => (Claim.network.float32 (x.map Netproof.float)).map (·.toBits.toNat)"
    words = points.view(np.uint32).tolist()
    by_kernel = f"example : {words[19:21]}.map ({bits}) = {expected[19:21]} := by decide +kernel"
    natively = f"#guard {words}.map ({bits}) == {expected}"
    roots = "example := Claim.network.exists_roots (rounding := true) (by decide +kernel)"
    assert ask(lake, tmp_path, f"{by_kernel}\n{natively}\n{roots}") == ""


def test_binary64_weights_get_the_exact_theorem(lake, tmp_path):
    network = replace(model_of(every_activation(np.float64)), float32_refusal="binary64 weights")
    specification = claim(network, region([(0, "1/5")] * 2, [row([1, 0], constant=5)]))
    certificate = verify(network, specification, arithmetic="real").certificate
    assert prove(network, specification, certificate, tmp_path) == ["Claim.holds_exactly"]


def test_unit_splits_focus_and_given_multipliers_cut_into_many_theorems(
    lake, tmp_path, monkeypatch
):
    """y = relu(x) - relu(x), which no single linear bound shows to be 0."""
    monkeypatch.setattr("netproof.exporting.lean.packed.proof._MOST_STEPS", 2)
    hidden = Layer((0,), Dense([[1.0], [1.0]]), [0.0, 0.0], Activation.RELU)
    network = Network(1, (hidden, Layer((1,), Dense([[1.0, -1.0]]), [0.0])))
    cases = [row([1], constant="1/8")], [row([-1], constant="1/8")]
    at_most_one = [row(inputs=[1], constant=-1)]
    specification = claim(network, region([(-1, 3)], *cases, constraints=at_most_one))

    def case_proof(case, sign):
        """Split the unit that the case subtracts. Where it is on, both units have slope 1."""
        weight, on = (5, 1.0), [(1, sign), (2, -sign)]
        split = (c.SPLIT_ABOVE_FIRST, 0, [(2 - case, 0.0)])
        return [split, (c.REFUTE, case, [weight, *on]), (c.REFUTE, case, [weight])]

    empty_slice = [(c.SPLIT_ABOVE_FIRST, 0, [(0, 2.0)]), (c.REFUTE, c.EVERY_CASE, [(4, 1.0)])]
    steps = [*empty_slice, (c.FOCUS, 0, []), *case_proof(0, 1.0), *case_proof(1, -1.0)]
    indices, numbers = zip(*(entry for step in steps for entry in step[2]), strict=True)
    proof = c.Proof(
        np.array([(kind, target, len(entries)) for kind, target, entries in steps], np.int32),
        np.array(indices, np.int32),
        np.array(numbers),
        np.zeros((0, c.hint_bytes(4)), np.uint8),
    )
    parts = tuple(c.Part(frozenset([arithmetic]), (proof,)) for arithmetic in Arithmetic)
    certificate = c.Certificate(network.digest, specification.digest, parts, Fraction(0))
    assert len(prove(network, specification, certificate, tmp_path)) == 2
    assert "theorem closed" in (tmp_path / "Claim/Proof.lean").read_text(encoding="utf-8")


def test_the_hypotheses_can_be_met(lake, xor):
    """Both theorems are applied to (1/8, 7/8), which binary32 has exactly."""
    source = """
open Netproof Claim
def x : List Rat := [1/8, 7/8]
def rounded := [float 0x3e000000, float 0x3f600000]
theorem inside : region1.Contains x :=
  ⟨.cons (by decide +kernel) (.cons (by decide +kernel) .nil), nofun, nofun, nofun,
    (by decide +kernel : (0 : Rat) ≤ 1)⟩
theorem itself {v : Rat} {y : Float32}
    (h : y.isFinite ∧ ofRat (toRat y) = v ∧ 0 ≤ v ∧ ¬ ofRat (2 ^ 128 - 2 ^ 103) ≤ v) :
    IsNearest v y := by
  rw [IsNearest, magnitude, if_pos h.2.2.1, if_neg h.2.2.2]
  refine ⟨h.1, fun _ _ => ?_⟩
  rw [h.2.1, Rat.sub_self]
  exact Std.le_trans (by decide +kernel) Lean.Grind.OrderedRing.sq_nonneg
theorem nearest : Pointwise IsNearest x rounded :=
  .cons (itself (by decide +kernel)) (.cons (itself (by decide +kernel)) .nil)
example : ∃ sqrt, ∀ case ∈ region1.unsafeCases, ¬ ∀ row ∈ case, row.Met x (network.exact sqrt x) :=
  (network.exists_roots (rounding := true) (by decide +kernel)).imp fun sqrt roots =>
    holds_exactly Rat sqrt roots region1 (.tail _ (.head _)) x inside
example : region1.SafeInFloat32 x (network.float32 rounded) :=
  (holds_in_float32 Rat region1 (.tail _ (.head _)) x inside rounded nearest).1
example : (network.float32 [0.1, 0.9]).map (·.toBits) = [0x3cc15e60, 0x3f79f25b] := by
  decide +kernel
"""
    assert ask(lake, xor.directory, source) == ""


def test_an_input_beyond_the_range_of_binary32_is_nearest_to_infinity(evaluate):
    source = """
example (y : Float32) : IsNearest (2 ^ 128 : Rat) y ↔ y.isInf := by
  rw [IsNearest, magnitude, if_pos (by decide +kernel : (0 : Rat) ≤ 2 ^ 128),
    if_pos (by decide +kernel)]
"""
    assert evaluate(source) == ""
