import Netproof.Checker.Shape
import Netproof.Rounding.Values
/-! The shape of each activation, and the proofs that both evaluations stay within it. -/
namespace Netproof
open Lean.Grind Std Classical
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

/-- Allow for rounding the result of a curve that is no steeper than `gain`. -/
def Curve.rounded (c : Curve) (gain : Rat) (roundings : Rat := 1) : Curve :=
  { c with relative := roundings * gain / 16777216, absolute := pow2 (-126) / 16777216,
           reach := some (pow2 127 / (gain + 1)) }

def standardDeviation (variance epsilon : Word) : Float32 := (float variance + float epsilon).sqrt

/-- Close to `1 / sqrt square`. `Activation.usable` confirms that it is. -/
def inverseRoot (square : Rat) : Rat :=
  Nat.sqrt (square.den * square.num.toNat * 2 ^ 200) / (square.num * 2 ^ 100)

def standardCurve (f : Format) (rounding : Bool) (variance epsilon : Word) : Curve :=
  if rounding then
    let slope := 1 / toRat (standardDeviation variance epsilon)
    Curve.rounded { slope } slope.abs 2
  else
    let slope := inverseRoot (f.value variance + f.value epsilon)
    { slope, relative := slope / 2 ^ 90 }

def Activation.shape (f : Format) (rounding : Bool) : Activation → Shape
  | .identity => .identity
  | .relu => .relu
  | .leakyRelu slope =>
    let c : Curve := { slope := f.value slope, hinges := [(0, 1 - f.value slope)] }
    .curve (if rounding then c.rounded c.slope.abs else c)
  | .abs => .curve { slope := -1, hinges := [(0, 2)] }
  | .clip low high =>
    let cap := high.toList.map fun b => (f.value b, -1)
    .curve (low.elim { slope := 1, hinges := cap }
      fun a => { base := f.value a, slope := 0, hinges := (f.value a, 1) :: cap })
  | .divide divisor =>
    let c : Curve := { slope := 1 / f.value divisor }
    .curve (if rounding then c.rounded c.slope.abs else c)
  | .standardise variance epsilon => .curve (standardCurve f rounding variance epsilon)

/-- The conditions under which the shape is right in exact arithmetic. -/
def Activation.usable (f : Format) (rounding : Bool) : Activation → Bool
  | .clip (some a) (some b) => f.value a ≤ f.value b
  | .standardise variance epsilon =>
    let c := standardCurve f rounding variance epsilon
    let square := f.value variance + f.value epsilon
    let least := c.slope - c.relative.abs
    let most := c.slope + c.relative.abs
    0 ≤ most ∧ least * least * square ≤ 1 ∧ 1 ≤ most * most * square
  | _ => true

/-- The further conditions in binary32. -/
def Activation.finite : Activation → Bool
  | .leakyRelu slope => finiteWord slope
  | .clip low high => low.all finiteWord && high.all finiteWord
  | .divide divisor => finiteWord divisor && toRat (float divisor) ≠ 0
  | .standardise variance epsilon =>
    (standardDeviation variance epsilon).isFinite && toRat (standardDeviation variance epsilon) ≠ 0
  | _ => true

variable {z h : R}

theorem magnitude_nonneg (a : R) : 0 ≤ magnitude a := by unfold magnitude; grind only

theorem magnitude_neg (a : R) : magnitude (-a) = magnitude a := by unfold magnitude; grind only

theorem magnitude_mul (a b : R) : magnitude (a * b) = magnitude a * magnitude b := by
  rcases Std.le_total (a := 0) (b := a) with sign | sign
  · rw [magnitude_scale sign, show magnitude a = a from if_pos sign]
  · have flipped : 0 ≤ -a := OrderedAdd.neg_nonneg_iff.2 sign
    rw [← magnitude_neg, ← magnitude_neg a, ← Ring.neg_mul, magnitude_scale flipped,
      show magnitude (-a) = -a from if_pos flipped]

theorem relates_of_close {c : Curve} (absolute : 0 ≤ c.absolute)
    (close : magnitude (h - c.value z) ≤ ofRat c.relative.abs * magnitude z) :
    (Shape.curve c).Relates z h := by
  have := (ofRat_le (R := R)).2 absolute
  rw [ofRat_ofNat] at this
  simp only [Shape.Relates]; grind only

theorem relates_of_eq {c : Curve} (absolute : 0 ≤ c.absolute) (exact : h = c.value z) :
    (Shape.curve c).Relates z h := by
  have := OrderedRing.mul_nonneg (magnitude_nonneg (ofRat c.relative : R)) (magnitude_nonneg z)
  exact relates_of_close absolute (by rw [ofRat_abs, magnitude_le]; grind only)

theorem underflow_nonneg : 0 ≤ pow2 (-126) / 16777216 := by decide +kernel

theorem relates_of_eq_rounded {c : Curve} (rounding : Bool) (gain) (absolute : 0 ≤ c.absolute)
    (exact : h = c.value z) : (Shape.curve (if rounding then c.rounded gain else c)).Relates z h := by
  cases rounding
  · exact relates_of_eq absolute exact
  · exact relates_of_eq underflow_nonneg exact

theorem le_of_square_le {a b : R} (nonneg : 0 ≤ b) (squares : a * a ≤ b * b) : a ≤ b := by
  apply Classical.byContradiction; intro greater
  have := OrderedRing.mul_pos (show 0 < a - b by grind only) (show 0 < a + b by grind only)
  grind only

theorem Activation.exact_relates {f rounding} {a : Activation} (usable : a.usable f rounding) (sqrt : R → R)
    (roots : ∀ variance epsilon, a = .standardise variance epsilon →
      let square : R := ofRat (f.value variance + f.value epsilon)
      0 < sqrt square ∧ sqrt square * sqrt square = square) (z : R) :
    (a.shape f rounding).Relates z (a.exact f sqrt z) := by
  cases a with
  | identity => rfl
  | relu => rfl
  | leakyRelu slope =>
    refine relates_of_eq_rounded _ _ Rat.le_refl ?_
    simp only [exact, Curve.value, bends, total, ramp]; push_ofRat; clear roots; grind only
  | abs =>
    refine relates_of_eq Rat.le_refl ?_
    simp only [exact, Curve.value, bends, total, ramp]; push_ofRat; clear roots; grind only
  | clip low high =>
    clear roots
    cases low <;> cases high <;> refine relates_of_eq Rat.le_refl ?_ <;>
      simp only [exact, Option.elim, Option.toList, List.map, Curve.value, bends, total, ramp] <;>
      push_ofRat
    iterate 3 grind only
    have := (ofRat_le (R := R)).2 (decide_eq_true_iff.1 usable)
    clear usable; grind only
  | divide divisor =>
    refine relates_of_eq_rounded _ _ Rat.le_refl ?_
    simp only [exact, Curve.value, bends, total]; push_ofRat
    simp only [Field.div_eq_mul_inv]; clear roots; grind only
  | standardise variance epsilon =>
    obtain ⟨positive, root⟩ := roots _ _ rfl
    obtain ⟨nonneg, least, most⟩ := decide_eq_true_iff.1 usable
    have plain : let c := standardCurve f rounding variance epsilon
        0 ≤ c.absolute ∧ c.base = 0 ∧ c.hinges = [] := by
      cases rounding
      · exact ⟨Rat.le_refl, rfl, rfl⟩
      · exact ⟨underflow_nonneg, rfl, rfl⟩
    refine relates_of_close plain.1 ?_
    simp only [exact, Curve.value, plain.2.1, plain.2.2, bends, total, ofRat_ofNat]
    clear roots usable plain
    generalize standardCurve f rounding variance epsilon = c, f.value variance + f.value epsilon = square at *
    rw [← ofRat_le (R := R)] at nonneg least most
    generalize c.relative.abs = error at *
    push_ofRat at nonneg least most
    generalize sqrt (ofRat square) = r at *
    rw [← root] at least most
    have upper : 1 ≤ (ofRat c.slope + ofRat error) * r :=
      le_of_square_le (OrderedRing.mul_nonneg nonneg (Preorder.le_of_lt positive)) (by grind only)
    have lower : (ofRat c.slope - ofRat error) * r ≤ 1 :=
      le_of_square_le OrderedRing.zero_le_one (by grind only)
    have close : magnitude (r⁻¹ - ofRat c.slope) ≤ ofRat error := by
      rw [← scale_le_iff positive, ← magnitude_scale (Preorder.le_of_lt positive),
        show r * (r⁻¹ - ofRat c.slope) = 1 - r * ofRat c.slope by
          have := Field.mul_inv_cancel (Preorder.ne_of_gt positive); grind only, magnitude_le]
      clear least most root; grind only
    rw [show z / r - (0 + ofRat c.slope * z + 0) = (r⁻¹ - ofRat c.slope) * z by
      rw [Field.div_eq_mul_inv]; clear least most root upper lower close; grind only, magnitude_mul]
    exact OrderedRing.mul_le_mul_of_nonneg_right close (magnitude_nonneg z)

/-- A rounded product with `slope` is within a rounded curve whose value is that product. -/
theorem relates_rounded {c : Curve} {slope roundings : Rat} {y : Float32} (enough : 1 ≤ roundings)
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

theorem quotient_relates {z d : Float32} {roundings} (fz : z.isFinite) (fd : d.isFinite) (nonzero : toRat d ≠ 0)
    (enough : 1 ≤ roundings) :
    let shape := Shape.curve (Curve.rounded { slope := 1 / toRat d } (1 / toRat d).abs roundings)
    shape.Allows (real z : R) → (z / d).isFinite ∧ shape.Relates (real z : R) (real (z / d)) := by
  refine relates_rounded enough (by simp only [Curve.value, bends, total, ofRat_ofNat]; grind only) ?_
  rw [real, ← ofRat_mul, Rat.div_def, Rat.one_mul, Rat.mul_comm]
  exact (div_spec fz fd nonzero).rounded

theorem Activation.float32_relates {a : Activation} (usable : a.usable .binary32 true) (words : a.finite)
    {z : Float32} (fz : z.isFinite) (allowed : (a.shape .binary32 true).Allows (real z : R)) :
    (a.float32 z).isFinite ∧ (a.shape .binary32 true).Relates (real z : R) (real (a.float32 z)) := by
  have less {x y : Float32} (fx : x.isFinite) (fy : y.isFinite) : x < y ↔ (real x : R) < real y :=
    (lt_spec fx fy).trans ofRat_lt.symm
  have zero : (real (float 0) : R) = 0 := (congrArg ofRat zero_spec.2).trans (ofRat_ofNat 0)
  have word {w} (finite : finiteWord w) : ofRat (Format.binary32.value w) = (real (float w) : R) :=
    congrArg ofRat (float_spec finite).2.symm
  -- An activation that does not round agrees with the exact one.
  have unrounded (finite : (a.float32 z).isFinite) (same : real (a.float32 z) = a.exact .binary32 id (real z : R))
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
      · simp only [Curve.value, bends, total, ramp]; push_ofRat
        clear unrounded allowed word less; grind only
      · rw [real, ← ofRat_mul, ← (float_spec words).2]; exact (mul_spec (float_spec words).1 fz).rounded
    · refine unrounded ?_ ?_ nofun <;> simp only [float32, exact, less fz zero_spec.1, zero, negative, if_false]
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

/-- The same shape for values that are multiplied by `grid`. -/
def Shape.scaled (grid : Rat) : Shape → Shape
  | .curve c => .curve { c with
      base := grid * c.base, hinges := c.hinges.map fun hinge => (grid * hinge.1, hinge.2),
      absolute := grid * c.absolute, reach := c.reach.map (grid * ·) }
  | shape => shape

theorem ramp_scale {c : R} (positive : 0 < c) (a : R) : ramp (c * a) = c * ramp a := by
  have sign := scale_le_iff (a := a) (b := 0) positive
  rw [Semiring.mul_zero] at sign
  simp only [ramp, sign]; split <;> simp only [Semiring.mul_zero]

theorem Shape.allows_of_scaled {grid : Rat} (positive : (0 : R) < ofRat grid) {shape : Shape}
    (allowed : (shape.scaled grid).Allows (ofRat grid * z)) : shape.Allows z := by
  cases shape <;> try trivial
  intro reach member
  have := allowed _ (Option.mem_map_of_mem _ member)
  rwa [magnitude_scale (Preorder.le_of_lt positive), ofRat_mul, scale_le_iff positive] at this

theorem Shape.Relates.scaled {grid : Rat} (positive : (0 : R) < ofRat grid) {shape : Shape}
    (related : shape.Relates z h) : (shape.scaled grid).Relates (ofRat grid * z) (ofRat grid * h) := by
  cases shape with
  | identity => exact congrArg _ related
  | relu => exact (congrArg _ related).trans (ramp_scale positive z).symm
  | curve c =>
    have nonneg := Preorder.le_of_lt positive
    have bent : bends (c.hinges.map fun hinge => (grid * hinge.1, hinge.2)) (ofRat grid * z) =
        ofRat grid * bends c.hinges z := by
      rw [bends, bends, total_map, ← total_scale]; congr 1; funext hinge
      rw [ofRat_mul, show ofRat grid * z - ofRat grid * ofRat hinge.1 = ofRat grid * (z - ofRat hinge.1) by
        grind only, ramp_scale positive]
      grind only
    have sides := magnitude_le.1 related
    have := scale_le nonneg sides.1; have := scale_le nonneg sides.2
    simp only [Shape.scaled, Relates, Curve.value, bent, ofRat_mul, magnitude_scale nonneg] at *
    rw [magnitude_le]; clear related sides bent; grind only

end Netproof
