import Netproof.Curves.Activations
/-! Each activation on `Float32` stays within its shape. -/
namespace Netproof
open Lean.Grind Std Classical
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]
variable {z : R}

/-- A rounded product with `slope` is within a rounded curve whose value is that product. -/
theorem relates_rounded {c : Polyline} {slope roundings : Rat} {y : Float32} (enough : 1 ≤ roundings)
    (value : c.value z = ofRat slope * z) (rounded : Rounded (ofRat slope * z) y)
    (allowed : (Shape.curve (c.rounded slope.abs roundings)).Allows z) :
    y.isFinite ∧ (Shape.curve (c.rounded slope.abs roundings)).Relates z (real y) := by
  have gain := magnitude_nonneg (ofRat slope : R)
  have size := magnitude_nonneg z
  have reach := allowed _ rfl
  rw [show pow2 127 = 2 * pow2 126 from pow2_succ 126] at reach
  push_ofRat at reach
  rw [Field.div_eq_mul_inv, Field.IsOrdered.le_mul_inv_iff_mul_le _ _ (by grind only)] at reach
  obtain ⟨finite, near⟩ := rounded (by rw [magnitude_mul, large]; grind only)
  refine ⟨finite, ?_⟩
  show magnitude (real y - c.value z) ≤
    ofRat (roundings * slope.abs / 16777216).abs * magnitude z + ofRat (pow2 (-126) / 16777216)
  rw [magnitude_mul, small] at near
  have enough := (ofRat_le (R := R)).2 enough
  rw [value]; push_ofRat; push_ofRat at enough
  have := scale_le size (le_magnitude (ofRat roundings * magnitude (ofRat slope) / 16777216 : R)).1
  have := scale_le (OrderedRing.mul_nonneg gain size) enough
  clear allowed rounded reach value
  simp only [Field.div_eq_mul_inv] at *
  grind only

theorem quotient_relates {z d : Float32} {roundings}
    (fz : z.isFinite) (fd : d.isFinite) (nonzero : toRat d ≠ 0)
    (enough : 1 ≤ roundings) :
    let shape := Shape.curve (Polyline.rounded { slope := 1 / toRat d } (1 / toRat d).abs roundings)
    shape.Allows (real z : R) → (z / d).isFinite ∧ shape.Relates (real z : R) (real (z / d)) := by
  refine relates_rounded enough (by simp only [Polyline.value, bends, total, ofRat_ofNat]; grind only) ?_
  rw [real, ← ofRat_mul, Rat.div_def, Rat.one_mul, Rat.mul_comm]
  exact (div_spec fz fd nonzero).rounded

theorem Activation.float32_relates {a : Activation} (usable : a.usable .binary32 true) (words : a.finite)
    {z : Float32} (fz : z.isFinite) (allowed : (a.shape .binary32 true).Allows (real z : R)) :
    (a.float32 z).isFinite ∧ (a.shape .binary32 true).Relates (real z : R) (real (a.float32 z)) := by
  have less {x y : Float32} (fx : x.isFinite) (fy : y.isFinite) : x < y ↔ (real x : R) < real y :=
    (lt_spec fx fy).trans ofRat_lt.symm
  have zero := real_zero (R := R)
  have word {w} (finite : finiteWord w) : ofRat (Format.binary32.value w) = (real (float w) : R) :=
    congrArg ofRat (float_spec finite).2.symm
  -- An activation that does not round agrees with the exact one.
  have unrounded (finite : (a.float32 z).isFinite)
      (same : real (a.float32 z) = a.exact .binary32 id (real z : R))
      (rootless : ∀ v e, a ≠ .standardise v e) :=
    And.intro finite (same ▸ exact_relates usable id (fun v e is => (rootless v e is).elim) (real z : R))
  cases a with
  | identity => exact ⟨fz, rfl⟩
  | relu =>
    have test : z ≤ float 0 ↔ (real z : R) ≤ 0 := zero ▸ (le_spec fz zero_spec.1).trans ofRat_le.symm
    refine unrounded ?_ ?_ nofun <;> simp only [float32, exact, test] <;> split
    all_goals first | exact zero_spec.1 | assumption | rfl
  | leakyRelu slope =>
    by_cases negative : (real z : R) < 0
    · rw [float32, if_pos ((less fz zero_spec.1).2 (zero ▸ negative))]
      refine relates_rounded Rat.le_refl ?_ ?_ allowed
      · simp only [Polyline.value, bends, total, ramp]; push_ofRat
        clear unrounded allowed word less; grind only
      · rw [real, ← ofRat_mul, ← (float_spec words).2]; exact (mul_spec (float_spec words).1 fz).rounded
    · refine unrounded ?_ ?_ nofun <;>
        simp only [float32, exact, less fz zero_spec.1, zero, negative, if_false]
      exact fz
  | abs =>
    refine unrounded (abs_spec fz).1 ?_ nofun
    simp only [float32, exact, real, (abs_spec fz).2, ofRat_abs, magnitude]
    clear unrounded allowed word less; grind only
  | clip low high =>
    obtain ⟨lowFinite, highFinite⟩ := Bool.and_eq_true_iff.1 words
    refine unrounded ?_ ?_ nofun <;> clear unrounded allowed <;> cases low <;> cases high <;>
      (try simp only [Option.all_some] at lowFinite highFinite) <;>
      simp only [float32, exact, Option.elim, apply_ite Float32.isFinite, apply_ite (real (R := R)),
        ite_self, less, word, float_spec, fz, lowFinite, highFinite]
  | divide divisor =>
    obtain ⟨finite, nonzero⟩ := Bool.and_eq_true_iff.1 words
    have := quotient_relates (R := R) fz (float_spec finite).1 (decide_eq_true_iff.1 nonzero) Rat.le_refl
    rw [(float_spec finite).2] at this
    exact this allowed
  | standardise variance epsilon =>
    obtain ⟨finite, nonzero⟩ := Bool.and_eq_true_iff.1 words
    exact quotient_relates fz finite (decide_eq_true_iff.1 nonzero) (by decide +kernel) allowed

end Netproof
